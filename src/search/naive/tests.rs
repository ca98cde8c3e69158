use proptest::prelude::*;
use xxhash_rust::xxh3::xxh3_64;

use super::comparison::{
    SearchCase, TestHistory, TestSegment, check_single_search, compare_search,
};
use super::doc::NaiveDoc;
use super::generator::InputGenerator;
use crate::model::Turn;
use crate::testing::build_seeded_config;

proptest! {
    #![proptest_config(build_seeded_config(100))]

    #[test]
    fn search_matches_naive_scan(seed: [u8; 8]) {
        let mut generator = InputGenerator::new(&seed);
        let segment_sizes: Vec<usize> = (0..generator.generate_index(4))
            .map(|_| generator.choose_from(&[0, 3, 20, 60, 400]))
            .collect();
        let max_prompt_words = generator.choose_from(&[1, 2, 6, 30, 50]);
        let history = TestHistory::new(&mut generator, &segment_sizes, max_prompt_words);
        (0..24).for_each(|_| history.compare_search(&mut generator));
    }
}

#[test]
fn search_matches_naive_scan_in_fuzzing_histories() {
    (0..2000_u32)
        .for_each(|index| check_single_search(&xxh3_64(&index.to_le_bytes()).to_le_bytes()));
}

/// The posting lists span several chunks and have dense bitset containers.
#[test]
fn search_matches_naive_scan_across_chunks() {
    let mut generator = InputGenerator::new(b"");
    let history = TestHistory::new(&mut generator, &[75_000, 300], 3);
    (0..30).for_each(|_| history.compare_search(&mut generator));
}

/// Almost no doc contains all words, so `Tier::Partial` has thousands of candidates.
#[test]
fn search_matches_naive_scan_for_long_queries() {
    compare_word_queries(20_000, 9, 12);
}

/// Above 200,000 docs, rescoring has fewer candidates and no session bonus.
#[test]
fn search_matches_naive_scan_without_extended_rescoring() {
    compare_word_queries(200_001, 2, 4);
}

fn compare_word_queries(turn_count: usize, word_count: usize, query_count: usize) {
    let mut generator = InputGenerator::new(b"");
    let turns: Vec<Turn> = (0..turn_count).map(|_| generator.generate_turn(4)).collect();
    let segment = TestSegment::new(&turns, &[]);
    let docs: Vec<_> = turns.into_iter().map(NaiveDoc::new).collect();
    for _ in 0..query_count {
        let words: Vec<_> =
            (0..word_count).map(|_| generator.generate_query_word().replace('"', "")).collect();
        let case = SearchCase { query_text: words.join(" "), ..SearchCase::default() };
        compare_search(&mut generator, &case, &docs, &[segment.view()]);
    }
}
