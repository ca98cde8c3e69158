//! Variants of a word, expansions of a word that matches nothing, labels and IDs.

use entire_prompts::{History, Request};
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::json;

use crate::support::{
    CheckpointBuilder, SessionBuilder, TestRepo, make_checkpoint_id, run_isolated,
};

#[test]
fn spelling_variants_match_each_other() {
    let spellings: &[&[&str]] = &[
        &["websocket", "web socket", "web-socket", "WebSockets"],
        &["login", "log in"],
        &["250ms", "250 ms"],
        &["colours", "color"],
        &["normalise", "normalization"],
        &["analysed", "analyze"],
        &["ошибка", "ошибками"],
        &["счёт", "счет"],
        &["كَتَبَ", "كتب"],
        &["الملف", "ملف"],
        &["שָׁלוֹם", "שלום"],
        &["\x1b[1;31mfatal\x1b[0m", "fatal"],
    ];
    let repo = TestRepo::with_prompts(&spellings.concat());
    for group in spellings {
        for query in *group {
            let page = repo.run_json(&["search", "--all-words", query]);
            assert_eq!(
                (&page["total"], &page["corrections"]),
                (&json!(group.len()), &json!({})),
                "{query}"
            );
            let mut hits = page["results"].as_array().unwrap().iter();
            assert!(hits.all(|hit| hit["highlights"] != json!([])), "{query}: {page}");
        }
    }
}

#[test]
fn digit_and_letter_runs_match_as_separate_tokens() {
    let repo = TestRepo::with_prompts(&["v4.7.1 250ms sha256sum", "4.7.1 250 sha256"]);
    for query in ["4.7.1", "250", "sha256"] {
        assert_eq!(repo.run_json(&["search", query])["total"], 2, "{query}");
    }
}

#[test]
fn unmatched_word_is_expanded_and_reported() {
    let prompts = [
        "authentication",
        "the deserializer leaks",
        "登录页面报错了",
        "로그인 실패",
        "config.load()",
    ];
    let repo = TestRepo::with_prompts(&prompts);
    for (query, replacement, prompt_index) in [
        ("auth", "auth*", 0),
        ("serializ", "*serializ*", 1),
        ("laeks", "leaks", 1),
        ("登录报错", "登录 报错", 2),
        ("로그인을", "로그인", 3),
        ("fig.loa", "*fig* loa*", 4),
    ] {
        let page = repo.run_json(&["search", query]);
        assert_eq!(page["corrections"], json!({query: replacement}));
        assert_eq!(
            (&page["total"], &page["results"][0]["prompt"]),
            (&json!(1), &json!(prompts[prompt_index]))
        );
        assert_ne!(page["results"][0]["highlights"], json!([]), "{query}");
    }
    assert_eq!(repo.query_prompts(&["search", "auth", "--not", "auth"]), [prompts[0]]);
}

#[test]
fn word_is_expanded_if_it_occurs_only_outside_filter_or_scope() {
    let repo = TestRepo::new();
    let first = SessionBuilder::new("s-1").add_prompt("authentication");
    let second = SessionBuilder::new("s-2").add_prompt("hello").add_reply("auth");
    let checkpoint = CheckpointBuilder::new(&make_checkpoint_id(0));
    repo.write_checkpoint(&checkpoint.add_session(&first).add_session(&second));
    assert_eq!(repo.query_prompts(&["search", "auth"]), ["hello"]);
    for flag in ["--session=s-1", "--in=prompt"] {
        assert_eq!(repo.query_prompts(&["search", "auth", flag]), ["authentication"], "{flag}");
    }
}

#[test]
fn unmatched_phrase_is_unquoted_if_query_has_other_words() {
    let repo = TestRepo::with_prompts(&["cannot open the lock file"]);
    let output = repo.run_cli(&["search", "cannot open \"build.lock\""]);
    assert!(
        output.stderr.contains("without quotes") && output.stdout.contains("lock file"),
        "{output:?}"
    );
    assert_eq!(repo.run_json(&["search", "\"build.lock\""])["total"], 0);
}

#[test]
fn search_matches_labels_ids_and_normalized_filter_values() {
    let (repo, checkpoint_id) = (TestRepo::new(), make_checkpoint_id(0));
    let session_id = "7c1f9a52-3b7e-4d11-9a55-0e2f6b8c4d10";
    let session = SessionBuilder::new(session_id).add_prompt("split it").add_edit(
        "src/café/ledger.rs",
        "a",
        "b",
    );
    repo.write_checkpoint(&CheckpointBuilder::new(&checkpoint_id).add_session(&session));
    assert_eq!(repo.run_json(&["search", "invoices"])["total"], 0);
    let message = format!("Rework invoices\n\nEntire-Checkpoint: {checkpoint_id}");
    repo.run_git(&["commit", "--allow-empty", "-m", &message]);

    let turn = &repo.run_json(&["list"])["results"][0];
    let [turn_id, commit_hash] = ["id", "commit_hash"].map(|key| turn[key].as_str().unwrap());
    let labels = ["invoices", "ledger.rs"];
    for query in
        [session_id, &checkpoint_id, turn_id, commit_hash, &commit_hash[..7]].iter().chain(&labels)
    {
        assert_eq!(repo.run_json(&["search", query])["results"][0]["match"], "turn", "{query}");
    }
    for label in labels {
        assert_eq!(repo.run_json(&["search", "split", "--not", label])["total"], 1, "{label}");
        assert_eq!(repo.run_json(&["search", label, "--in", "prompt"])["total"], 0, "{label}");
    }
    for path in ["CAFE/", "cafe\u{301}", "**/ｃafé/*.rs"] {
        assert_eq!(repo.run_json(&["list", "--files", path])["total"], 1, "{path}");
    }
}

#[test]
fn every_prompt_substring_with_three_alphanumeric_characters_has_a_result() {
    let word =
        "[a-z]{2,9}(ing|ies|ed)?|[a-zA-Z0-9]{3,14}|[а-яё]{3,9}|[ا-غ]{3,7}|[一-丠]{2,6}|[a-zéß]{4}";
    let words = prop::collection::vec((word, "[ ._/-]|::| the "), 1..4);
    let mut runner = TestRunner::deterministic();
    let prompts = Vec::from_iter((0..40).map(|_| {
        let words = words.new_tree(&mut runner).unwrap().current();
        String::from_iter(words.into_iter().flat_map(<[String; 2]>::from)).trim().to_owned()
    }));
    run_isolated(|| {
        let repo = TestRepo::with_prompts(&Vec::from_iter(prompts.iter().map(String::as_str)));
        let history = History::open(repo.path()).unwrap();
        for prompt in &prompts {
            let characters = Vec::from_iter(prompt.chars());
            for excerpt in (3..12).flat_map(|length| characters.windows(length)) {
                if excerpt.iter().filter(|character| character.is_alphanumeric()).count() >= 3 {
                    let request = Request {
                        prompts_only: true,
                        ..Request::search(String::from_iter(excerpt))
                    };
                    assert!(
                        history.rank(&request).unwrap().total > 0,
                        "{:?} in {prompt:?}",
                        request.query
                    );
                }
            }
        }
    });
}
