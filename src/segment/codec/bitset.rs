//! Word-parallel operations on the uncompressed bitset of one chunk of doc IDs.
//!
//! An offset past the end of `words` is ignored; only a corrupt file produces one.

use std::ops::Range;

use crate::sys::cpu::run_with_simd;

pub fn count_ones(words: &[u64]) -> usize {
    run_with_simd(
        #[inline(always)]
        || words.iter().map(|word| u64::from(word.count_ones())).sum::<u64>() as usize,
    )
}

#[inline(always)]
fn combine_words(words: &mut [u64], other: &[u64], operation: impl Fn(u64, u64) -> u64) {
    run_with_simd(
        #[inline(always)]
        || {
            for (word, other) in words.iter_mut().zip(other) {
                *word = operation(*word, *other);
            }
        },
    );
}

pub fn intersect_with(words: &mut [u64], other: &[u64]) {
    combine_words(words, other, |word, other| word & other);
}

pub fn union_with(words: &mut [u64], other: &[u64]) {
    combine_words(words, other, |word, other| word | other);
}

pub fn difference_with(words: &mut [u64], other: &[u64]) {
    combine_words(words, other, |word, other| word & !other);
}

#[inline(always)]
pub fn set_bit(words: &mut [u64], offset: u16) {
    if let Some(word) = words.get_mut(usize::from(offset >> 6)) {
        *word |= 1 << (offset & 63);
    }
}

#[inline(always)]
pub fn clear_bit(words: &mut [u64], offset: u16) {
    if let Some(word) = words.get_mut(usize::from(offset >> 6)) {
        *word &= !(1 << (offset & 63));
    }
}

#[inline(always)]
pub fn is_bit_set(words: &[u64], offset: u16) -> bool {
    words.get(usize::from(offset >> 6)).is_some_and(|word| word >> (offset & 63) & 1 == 1)
}

/// Clears every bit outside `range`.
pub fn retain_range(words: &mut [u64], range: Range<usize>) {
    let first_word = (range.start / 64).min(words.len());
    let last_word = (range.end / 64).min(words.len());
    words[..first_word].fill(0);
    if let Some(word) = words.get_mut(first_word) {
        *word &= !0 << (range.start % 64);
    }
    if let Some((word, later_words)) = words[last_word..].split_first_mut() {
        *word &= (1 << (range.end % 64)) - 1;
        later_words.fill(0);
    }
}

/// Retains the fewest trailing words that have `count` set bits, and returns their first offset.
pub fn retain_highest(words: &mut [u64], count: usize) -> usize {
    let mut retained_count = 0;
    let reaches_count = |word: &u64| {
        retained_count += word.count_ones() as usize;
        retained_count >= count
    };
    let first_word = run_with_simd(
        #[inline(always)]
        || words.iter().rposition(reaches_count),
    )
    .unwrap_or(0);
    words[..first_word].fill(0);
    64 * first_word
}

/// Returns the offsets of the set bits in ascending order.
pub fn collect_offsets(words: &[u64]) -> Vec<u16> {
    collect_offsets_with_capacity(words, count_ones(words))
}

/// Like [`collect_offsets`], for a caller that has an estimate of their number.
pub fn collect_offsets_with_capacity(words: &[u64], capacity: usize) -> Vec<u16> {
    let mut offsets = Vec::with_capacity(capacity);
    for_each_offset(words, |offset| offsets.push(offset));
    offsets
}

#[inline(always)]
pub fn for_each_offset_in_word(word_index: usize, mut word: u64, visit: &mut impl FnMut(u16)) {
    while word != 0 {
        visit((word_index as u16) << 6 | word.trailing_zeros() as u16);
        word &= word - 1;
    }
}

/// Visits the offsets of the set bits in ascending order.
#[inline]
pub fn for_each_offset(words: &[u64], mut visit: impl FnMut(u16)) {
    run_with_simd(
        #[inline(always)]
        || {
            // One mask of the nonzero words in a block of 64 avoids an unpredictable branch per word.
            for (block_index, block) in words.chunks(64).enumerate() {
                let to_mask_bit = |(index, word): (usize, &u64)| u64::from(*word != 0) << index;
                let mask =
                    block.iter().enumerate().map(to_mask_bit).fold(0, |mask, bit| mask | bit);
                for_each_offset_in_word(0, mask, &mut |index| {
                    let index = usize::from(index);
                    for_each_offset_in_word(block_index * 64 + index, block[index], &mut visit);
                });
            }
        },
    );
}
