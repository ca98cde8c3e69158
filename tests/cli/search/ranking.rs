//! The order of results.

use crate::support::{
    CheckpointBuilder, SessionBuilder, TestRepo, extract_strings, make_checkpoint_id,
};

/// Returns the 0-based rank of `expected`, the oldest prompt, among `others`.
fn find_rank(query: &str, expected: &str, others: impl Iterator<Item = String>) -> Option<usize> {
    let others = Vec::from_iter(others);
    let prompts = Vec::from_iter([expected].into_iter().chain(others.iter().map(String::as_str)));
    let results =
        TestRepo::with_prompts(&prompts).query_prompts(&["search", query, "--limit", "0"]);
    assert_eq!(results.len(), prompts.len());
    results.iter().position(|prompt| prompt == expected)
}

#[test]
fn short_partial_match_outranks_long_pasted_prompt() {
    let pasted_prompt = format!("stale {0} lock {0} cleanup", "log line ".repeat(500));
    let repo = TestRepo::with_prompts(&["remove the stale lock", &pasted_prompt, "cleanup"]);
    let page = repo.run_json(&["search", "stale lock cleanup"]);
    assert_eq!(extract_strings(&page["results"], "match")[..2], ["partial", "prompt"]);
    let scores = page["results"].as_array().unwrap().iter().map(|hit| hit["score"].as_f64());
    assert!(scores.rev().is_sorted());
}

#[test]
fn words_in_query_order_outrank_any_number_of_non_adjacent_matches() {
    let expected = format!("{} then run git stash pop", "rebase the branch and ".repeat(20));
    let scattered = (0..300).map(|index| format!("pop git stash {index}"));
    assert_eq!(find_rank("git stash pop", &expected, scattered), Some(0));
}

#[test]
fn exact_form_outranks_any_number_of_words_with_same_stem() {
    let same_stem = (0..300).map(|index| format!("international shipping {index}"));
    assert_eq!(find_rank("internal", "make the session cache internal", same_stem), Some(0));
}

#[test]
fn duplicate_prompts_do_not_displace_distinct_match() {
    let copies = (0..300).map(|_| "run the tests".to_owned());
    let rank = find_rank("tests", "why are the tests so slow on the build server", copies);
    assert!(rank.is_some_and(|rank| rank < 3), "rank is {rank:?}, expected less than 3");
}

#[test]
fn matches_in_same_session_increase_turn_score() {
    let repo = TestRepo::new();
    let older_session = SessionBuilder::new("s-1").add_prompt("mirror a").add_prompt("timeout b");
    let newer_session = SessionBuilder::new("s-2").add_prompt("mirror c").add_prompt("timeout");
    let last_session = SessionBuilder::new("s-3").add_prompt("mirror");
    let checkpoint = CheckpointBuilder::new(&make_checkpoint_id(0)).add_session(&older_session);
    repo.write_checkpoint(&checkpoint.add_session(&newer_session).add_session(&last_session));
    let prompts = repo.query_prompts(&["search", "mirror timeout"]);
    assert_eq!((prompts.len(), &*prompts[4]), (5, "mirror"));
}

#[test]
fn density_counts_each_word_of_a_phrase() {
    let repo = TestRepo::with_prompts(&["stale cache entry found"]);
    for query in ["stale cache", "\"stale cache\"", "staleCache"] {
        let page = repo.run_json(&["search", query, "--rank", "density"]);
        assert_eq!(page["results"][0]["score"], 17.0, "{query}");
    }
}
