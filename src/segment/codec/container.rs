//! A roaring container: the values of a bitmap in one chunk, as 16-bit offsets.

use super::bitset;
use crate::sys::cpu::run_with_simd;

/// The number of doc IDs in a chunk.
pub const CHUNK_LEN: usize = 1 << 16;
/// The number of words in the bitset of a full chunk.
pub const CHUNK_WORDS: usize = CHUNK_LEN / 64;

/// The offsets of a container, as they are stored.
#[derive(Clone, Copy)]
pub enum ContainerData<'a> {
    /// Sorted 32-bit values, whose low halves are the offsets.
    Inline(&'a [[u8; 4]]),
    /// Sorted offsets.
    Array(&'a [[u8; 2]]),
    Bitset(&'a [[u8; 8]]),
}

#[derive(Clone, Copy)]
pub struct Container<'a> {
    pub chunk: usize,
    /// The cardinality of the bitmap in all earlier chunks.
    pub first_rank: usize,
    pub len: usize,
    pub data: ContainerData<'a>,
}

#[inline(always)]
fn decode_offset<const N: usize>(value: &[u8; N]) -> u16 {
    u16::from_le_bytes([value[0], value[1]])
}

#[inline(always)]
fn decode_word(bytes: &[u8; 8]) -> u64 {
    u64::from_le_bytes(*bytes)
}

#[inline(always)]
fn count_stored_ones(words: &[[u8; 8]]) -> usize {
    words.iter().map(|bytes| u64::from(decode_word(bytes).count_ones())).sum::<u64>() as usize
}

/// Evaluates `$sparse` with `$values` bound to either kind of sorted array, or else `$dense`.
macro_rules! match_data {
    ($container:expr, $values:ident => $sparse:expr, $words:ident => $dense:expr $(,)?) => {
        match $container.data {
            ContainerData::Inline($values) => $sparse,
            ContainerData::Array($values) => $sparse,
            ContainerData::Bitset($words) => $dense,
        }
    };
}

impl<'a> Container<'a> {
    pub fn new_empty(chunk: usize) -> Self {
        Self { chunk, first_rank: 0, len: 0, data: ContainerData::Array(&[]) }
    }

    #[inline]
    pub fn for_each(&self, mut visit: impl FnMut(u16)) {
        match_data!(self,
            values => values.iter().map(decode_offset).for_each(visit),
            words => for (index, bytes) in words.iter().enumerate() {
                bitset::for_each_offset_in_word(index, decode_word(bytes), &mut visit);
            },
        );
    }

    /// Visits the offsets that are also in `set`.
    pub fn for_each_in(&self, set: &[u64], mut visit: impl FnMut(u16)) {
        match_data!(self,
            values => {
                let offsets = values.iter().map(decode_offset);
                offsets.filter(|&offset| bitset::is_bit_set(set, offset)).for_each(visit);
            },
            words => for (index, (word, bytes)) in set.iter().zip(words).enumerate() {
                bitset::for_each_offset_in_word(index, word & decode_word(bytes), &mut visit);
            },
        );
    }

    #[inline(always)]
    pub fn contains(&self, offset: u16) -> bool {
        match_data!(self,
            values => values.binary_search_by_key(&offset, decode_offset).is_ok(),
            words => decode_word(&words[usize::from(offset >> 6)]) >> (offset & 63) & 1 == 1,
        )
    }

    pub fn intersection_len(&self, other: &Container<'_>) -> usize {
        /// Above this many offsets, materializing a bitset is faster than a lookup for each.
        const MAX_LOOKUPS: usize = 64;
        let (smaller, larger) = if self.len < other.len { (self, other) } else { (other, self) };
        if smaller.len > MAX_LOOKUPS {
            let mut set = vec![0; CHUNK_WORDS];
            larger.add_to(&mut set);
            return smaller.count_in(&set);
        }
        let mut count = 0;
        smaller.for_each(|offset| count += usize::from(larger.contains(offset)));
        count
    }

    /// Counts the offsets that are also in `set`.
    pub fn count_in(&self, set: &[u64]) -> usize {
        run_with_simd(
            #[inline(always)]
            || {
                match_data!(self,
                    values => {
                        let offsets = values.iter().map(decode_offset);
                        offsets.filter(|&offset| bitset::is_bit_set(set, offset)).count()
                    },
                    words => {
                        let common = set.iter().zip(words).map(|(word, bytes)| word & decode_word(bytes));
                        common.map(|word| u64::from(word.count_ones())).sum::<u64>() as usize
                    },
                )
            },
        )
    }

    /// Replaces `set` with its union with this container.
    pub fn add_to(&self, set: &mut [u64]) {
        run_with_simd(
            #[inline(always)]
            || {
                match_data!(self,
                    values => scatter_offsets(values, set),
                    words => for (word, bytes) in set.iter_mut().zip(words) {
                        *word |= decode_word(bytes);
                    },
                )
            },
        );
    }

    /// Removes this container's offsets from `set`.
    pub fn remove_from(&self, set: &mut [u64]) {
        match_data!(self,
            values => values.iter().for_each(|value| bitset::clear_bit(set, decode_offset(value))),
            words => for (word, bytes) in set.iter_mut().zip(words) {
                *word &= !decode_word(bytes);
            },
        );
    }

    /// Replaces `set` with its intersection with this container.
    pub fn retain_in(&self, set: &mut [u64]) {
        run_with_simd(
            #[inline(always)]
            || {
                match_data!(self,
                    values => intersect_with_array(values, set),
                    words => for (word, bytes) in set.iter_mut().zip(words) {
                        *word &= decode_word(bytes);
                    },
                )
            },
        );
    }

    /// Adds to `set` the offsets whose impact is at least `min_impact`. `impacts` is indexed by rank
    /// in the whole bitmap.
    pub fn add_competitive_to(&self, set: &mut [u64], impacts: &[u8], min_impact: u8) {
        if min_impact == 0 {
            return self.add_to(set);
        }
        let impacts = impacts.get(self.first_rank..self.first_rank + self.len).unwrap_or_default();
        let mut cursor = self.cursor();
        run_with_simd(
            #[inline(always)]
            || {
                let (blocks, remainder) = impacts.as_chunks();
                let mut last_block = [0; 64];
                last_block[..remainder.len()].copy_from_slice(remainder);
                for (block_index, block) in blocks.iter().chain([&last_block]).enumerate() {
                    let mut mask = compute_threshold_mask(block, min_impact);
                    while mask != 0 {
                        let index = 64 * block_index + mask.trailing_zeros() as usize;
                        if let Some(offset) = cursor.select(index) {
                            bitset::set_bit(set, offset);
                        }
                        mask &= mask - 1;
                    }
                }
            },
        );
    }

    /// For each of the sorted `offsets` that this container has, visits its index in `offsets` and
    /// its rank in the bitmap.
    #[inline]
    pub fn for_each_rank(&self, offsets: &[u16], mut visit: impl FnMut(usize, usize)) {
        run_with_simd(
            #[inline(always)]
            || {
                match_data!(self,
                    values => intersect_sorted(offsets, values, |index, local_rank| {
                        visit(index, self.first_rank + local_rank);
                    }),
                    words => {
                        let mut rank_cache = RankCache::default();
                        for (index, &offset) in offsets.iter().enumerate() {
                            if let Some(local_rank) = rank_cache.rank(words, offset) {
                                visit(index, self.first_rank + local_rank);
                            }
                        }
                    },
                )
            },
        );
    }

    pub fn cursor(self) -> ContainerCursor<'a> {
        ContainerCursor { container: self, rank_cache: RankCache::default() }
    }
}

/// Returns a bit for each impact that is at least `min_impact`. Written so that it auto-vectorizes.
#[inline(always)]
fn compute_threshold_mask(impacts: &[u8; 64], min_impact: u8) -> u64 {
    /// Multiplying by this gathers the lowest bit of each byte into the highest byte.
    const GATHER_MULTIPLIER: u64 = 0x0102_0408_1020_4080;
    let mut flags = [0; 64];
    for (flag, &impact) in flags.iter_mut().zip(impacts) {
        *flag = u8::from(impact >= min_impact);
    }
    let gather_flags = |flags| decode_word(flags).wrapping_mul(GATHER_MULTIPLIER) >> 56;
    let mask_bytes = flags.as_chunks().0.iter().map(gather_flags);
    mask_bytes.enumerate().fold(0, |mask, (index, byte)| mask | byte << (8 * index))
}

#[inline(always)]
fn scatter_offsets<const N: usize>(values: &[[u8; N]], set: &mut [u64]) {
    // In a full chunk no offset is out of bounds, so the compiler removes the bounds checks.
    match set.first_chunk_mut::<CHUNK_WORDS>() {
        Some(set) => scatter_interleaved(values, set),
        None => scatter_interleaved(values, set),
    }
}

/// Interleaves four quarters of `values`, because consecutive stores to one word are serialized.
#[inline(always)]
fn scatter_interleaved<const N: usize>(values: &[[u8; N]], set: &mut [u64]) {
    let quarter_len = values.len() / 4;
    let (quarters, remainder) = values.split_at(4 * quarter_len);
    let [first, second, third, fourth] =
        std::array::from_fn(|index| &quarters[index * quarter_len..][..quarter_len]);
    for index in 0..quarter_len {
        for value in [&first[index], &second[index], &third[index], &fourth[index]] {
            bitset::set_bit(set, decode_offset(value));
        }
    }
    remainder.iter().for_each(|value| bitset::set_bit(set, decode_offset(value)));
}

#[inline(always)]
fn intersect_with_array<const N: usize>(values: &[[u8; N]], set: &mut [u64]) {
    /// The cost of one lookup in `values`, relative to setting one bit.
    const LOOKUP_COST: usize = 10;
    let set_len = bitset::count_ones(set);
    if set_len * LOOKUP_COST >= values.len() {
        let mut value_set = vec![0; set.len()];
        scatter_offsets(values, &mut value_set);
        return bitset::intersect_with(set, &value_set);
    }
    let offsets = bitset::collect_offsets_with_capacity(set, set_len);
    set.fill(0);
    intersect_sorted(&offsets, values, |index, _| bitset::set_bit(set, offsets[index]));
}

/// For each element of both sorted lists, visits its index in `offsets` and its index in `values`.
#[inline(always)]
fn intersect_sorted<const N: usize>(
    offsets: &[u16],
    values: &[[u8; N]],
    mut visit: impl FnMut(usize, usize),
) {
    if offsets.len() <= values.len() {
        find_needles(offsets.iter().copied(), values, decode_offset, visit);
    } else {
        let visit_swapped = |value_index, offset_index| visit(offset_index, value_index);
        find_needles(values.iter().map(decode_offset), offsets, |&offset| offset, visit_swapped);
    }
}

/// For each of the sorted `needles` that is in the sorted `haystack`, visits its index in both.
#[inline(always)]
fn find_needles<T>(
    needles: impl Iterator<Item = u16>,
    haystack: &[T],
    get_key: impl Fn(&T) -> u16,
    mut visit: impl FnMut(usize, usize),
) {
    /// Comparing a whole block has no dependent loads, unlike a binary search.
    const BLOCK_LEN: usize = 64;
    let (blocks, remainder) = haystack.as_chunks::<BLOCK_LEN>();
    let mut block_index = 0;
    for (needle_index, needle) in needles.enumerate() {
        while blocks.get(block_index).is_some_and(|[.., last]| get_key(last) < needle) {
            block_index += 1;
        }
        let is_less = |element: &T| get_key(element) < needle;
        let less_count = match blocks.get(block_index) {
            Some(block) => {
                block.iter().map(|element| u16::from(is_less(element))).sum::<u16>().into()
            }
            None => remainder.partition_point(is_less),
        };
        let haystack_index = BLOCK_LEN * block_index + less_count;
        if haystack.get(haystack_index).map(&get_key) == Some(needle) {
            visit(needle_index, haystack_index);
        }
    }
}

/// The number of set bits before `word_index`, updated incrementally as that index moves.
#[derive(Clone, Copy, Default)]
struct RankCache {
    word_index: usize,
    preceding_count: usize,
}

impl RankCache {
    #[inline(always)]
    fn rank(&mut self, words: &[[u8; 8]], offset: u16) -> Option<usize> {
        let word_index = usize::from(offset >> 6);
        let (word, bit) = (decode_word(&words[word_index]), 1_u64 << (offset & 63));
        if word & bit == 0 {
            return None;
        }
        if word_index >= self.word_index {
            self.preceding_count += count_stored_ones(&words[self.word_index..word_index]);
        } else {
            self.preceding_count -= count_stored_ones(&words[word_index..self.word_index]);
        }
        self.word_index = word_index;
        Some(self.preceding_count + (word & (bit - 1)).count_ones() as usize)
    }

    /// Returns the offset with `local_rank`, which must not decrease between calls.
    #[inline(always)]
    fn select(&mut self, words: &[[u8; 8]], local_rank: usize) -> Option<u16> {
        loop {
            let mut word = decode_word(words.get(self.word_index)?);
            let inclusive_count = self.preceding_count + word.count_ones() as usize;
            if local_rank < inclusive_count {
                (self.preceding_count..local_rank).for_each(|_| word &= word - 1);
                return Some((self.word_index as u16) << 6 | word.trailing_zeros() as u16);
            }
            self.word_index += 1;
            self.preceding_count = inclusive_count;
        }
    }
}

/// Computes ranks in any order. Lookups of nearby offsets are the fastest.
#[derive(Clone, Copy)]
pub struct ContainerCursor<'a> {
    container: Container<'a>,
    rank_cache: RankCache,
}

impl ContainerCursor<'_> {
    pub fn chunk(&self) -> usize {
        self.container.chunk
    }

    /// Returns the rank of `offset` in the bitmap, or `None` if it is absent.
    pub fn rank(&mut self, offset: u16) -> Option<usize> {
        let local_rank = match_data!(self.container,
            values => values.binary_search_by_key(&offset, decode_offset).ok(),
            words => run_with_simd(#[inline(always)] || self.rank_cache.rank(words, offset)),
        );
        Some(self.container.first_rank + local_rank?)
    }

    #[inline(always)]
    fn select(&mut self, local_rank: usize) -> Option<u16> {
        match_data!(self.container,
            values => values.get(local_rank).map(decode_offset),
            words => self.rank_cache.select(words, local_rank),
        )
    }
}
