//! Finds all occurrences of many keywords, ignoring ASCII case.

use aho_corasick::Anchored;
use aho_corasick::automaton::Automaton;
use aho_corasick::dfa::DFA;

use super::values::Span;

/// The number of text ranges scanned in parallel. Interleaving them hides the load latency of each
/// DFA transition.
const LANE_COUNT: usize = 6;

pub struct KeywordScanner(DFA);

impl KeywordScanner {
    pub fn new(keywords: impl Iterator<Item = &'static str>) -> Self {
        let automaton =
            DFA::builder().ascii_case_insensitive(true).prefilter(false).build(keywords);
        Self(automaton.expect("`keywords` do not exceed the DFA size limits"))
    }

    /// Returns the span and the keyword index of each occurrence, in order of their ends.
    pub fn find_occurrences(&self, text: &[u8]) -> Vec<(Span, usize)> {
        let automaton = &self.0;
        // Lanes overlap, so that each occurrence is within one.
        let stride = text.len().saturating_sub(automaton.max_pattern_len()) / LANE_COUNT;
        let lane_length = text.len() - stride * (LANE_COUNT - 1);
        let start_state =
            automaton.start_state(Anchored::No).expect("the DFA supports `Anchored::No`");
        let (mut states, mut match_states) = ([start_state; LANE_COUNT], Vec::new());
        for offset in 0..lane_length {
            for (lane_index, state) in states.iter_mut().enumerate() {
                let index = lane_index * stride + offset;
                *state = automaton.next_state(Anchored::No, *state, text[index]);
                if automaton.is_special(*state) {
                    match_states.push((index + 1, *state));
                }
            }
        }
        let mut occurrences = Vec::new();
        for (end, state) in match_states.into_iter().filter(|(_, state)| automaton.is_match(*state))
        {
            let keywords =
                (0..automaton.match_len(state)).map(|index| automaton.match_pattern(state, index));
            occurrences
                .extend(keywords.map(|keyword| {
                    (end - automaton.pattern_len(keyword)..end, keyword.as_usize())
                }));
        }
        occurrences.sort_unstable_by_key(|(span, keyword_index)| (span.end, *keyword_index));
        occurrences.dedup();
        occurrences
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn find_occurrences_finds_keyword_once_at_every_offset() {
        let scanner = KeywordScanner::new(["secret", "ret"].into_iter());
        for (start, suffix_length) in
            (0..40).flat_map(|start| (0..40).map(move |length| (start, length)))
        {
            let text = format!("{}Secret{}", " ".repeat(start), " ".repeat(suffix_length));
            let expected = [(start..start + 6, 0), (start + 3..start + 6, 1)];
            assert_eq!(scanner.find_occurrences(text.as_bytes()), expected);
        }
    }
}
