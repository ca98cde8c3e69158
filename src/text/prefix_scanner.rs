//! A vectorized prefilter that skips text in which no token can start with one of several prefixes.

use std::array;

use super::char_class::{is_common_separator, is_joiner, is_token_boundary};

/// The number of offsets tested at once: the SIMD width, in bytes, of every 64-bit CPU.
const LANE_COUNT: usize = 16;
/// The number of leading bytes of a prefix that are compared in all lanes.
const PROBE_LENGTH: usize = 3;
/// Each prefix costs one pass over a block. With more, tokenizing the entire text is faster.
const MAX_PREFIX_COUNT: usize = 24;

/// Searches unnormalized text for possible occurrences of normalized prefixes.
pub struct PrefixScanner {
    patterns: Vec<PrefixPattern>,
}

struct PrefixPattern {
    prefix: Box<[u8]>,
    /// For each probed byte, the bits to ignore, repeated in every lane.
    ignore_masks: [[u8; LANE_COUNT]; PROBE_LENGTH],
    /// For each probed byte, the value that it must have after its ignored bits are set.
    expected_bytes: [[u8; LANE_COUNT]; PROBE_LENGTH],
}

impl PrefixPattern {
    fn new(prefix: &str) -> Self {
        const CASE_BIT: u8 = 0x20;
        let bytes = prefix.as_bytes();
        Self {
            prefix: bytes.into(),
            ignore_masks: array::from_fn(|index| {
                [bytes.get(index).map_or(0xff, |_| CASE_BIT); LANE_COUNT]
            }),
            expected_bytes: array::from_fn(|index| {
                [bytes.get(index).map_or(0xff, |byte| byte | CASE_BIT); LANE_COUNT]
            }),
        }
    }

    /// Ignores ASCII case and the joiners in `text`.
    fn is_prefix_of(&self, text: &[u8]) -> bool {
        let mut letters = text.iter().filter(|&&byte| !is_joiner(byte));
        self.prefix.iter().all(|expected| {
            letters.next().is_some_and(|letter| letter.to_ascii_lowercase() == *expected)
        })
    }
}

impl PrefixScanner {
    /// Each of `prefixes` must be normalized. Text that is not ASCII is always a candidate, so
    /// prefixes that are empty are skipped.
    pub fn new<'a>(prefixes: impl Iterator<Item = &'a str>) -> Self {
        Self {
            patterns: prefixes
                .filter(|prefix| !prefix.is_empty())
                .map(PrefixPattern::new)
                .collect(),
        }
    }

    /// Returns the first candidate at or after `offset`. Every token that starts with one of the
    /// prefixes has a candidate between the token boundaries that enclose it.
    pub fn find_candidate(&self, text: &str, mut offset: usize) -> Option<usize> {
        if self.patterns.len() > MAX_PREFIX_COUNT {
            return (offset..text.len())
                .find(|&offset| !is_token_boundary(text.as_bytes()[offset]));
        }
        while offset < text.len() {
            let bytes = &text.as_bytes()[offset..];
            let mut lane_mask = match bytes.first_chunk() {
                Some(block) => self.probe_block(block),
                None => self
                    .probe_block(&array::from_fn(|index| bytes.get(index).copied().unwrap_or(0))),
            };
            while lane_mask != 0 {
                let lane = lane_mask.trailing_zeros() as usize / 8;
                if self.is_candidate(text, offset + lane) {
                    return Some(offset + lane);
                }
                lane_mask &= lane_mask - 1;
            }
            offset += LANE_COUNT;
        }
        None
    }

    /// Returns a mask with the high bit set in each lane that may be a candidate. It has no
    /// data-dependent branches, so that the compiler vectorizes it.
    #[inline]
    fn probe_block(&self, block: &[u8; LANE_COUNT + PROBE_LENGTH - 1]) -> u128 {
        // Starting from the input bytes sets the high bit of every non-ASCII lane.
        let mut lane_results: [u8; LANE_COUNT] = array::from_fn(|lane| block[lane]);
        for PrefixPattern { ignore_masks, expected_bytes, .. } in &self.patterns {
            for (lane, result) in lane_results.iter_mut().enumerate() {
                let is_equal_at = |index: usize| {
                    block[lane + index] | ignore_masks[index][lane] == expected_bytes[index][lane]
                };
                let is_joiner_at = |index: usize| is_joiner(block[lane + index]);
                let is_match = is_equal_at(0)
                    & (is_joiner_at(1) | (is_equal_at(1) & (is_joiner_at(2) | is_equal_at(2))));
                *result |= 0_u8.wrapping_sub(is_match.into());
            }
        }
        u128::from_le_bytes(lane_results) & (u128::MAX / 0xff * 0x80)
    }

    fn is_candidate(&self, text: &str, offset: usize) -> bool {
        match text.get(offset..).and_then(|suffix| suffix.chars().next()) {
            Some(character) if character.is_ascii() => {
                self.patterns.iter().any(|pattern| pattern.is_prefix_of(&text.as_bytes()[offset..]))
            }
            // Any other non-ASCII character could normalize to the start of a prefix.
            Some(character) => !is_common_separator(character),
            None => false,
        }
    }
}
