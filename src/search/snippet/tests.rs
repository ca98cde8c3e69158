use proptest::prelude::*;

use super::highlighter::{Highlighter, MAX_END_ADJUSTMENT_BYTES, MAX_SNIPPET_BYTES, Snippet};
use super::oracle::check_highlights;
use crate::model::Field;
use crate::search::query::Query;
use crate::testing::build_seeded_config;
use crate::text::tests::generate_text;

/// Returns the snippet with its highlights in brackets and an ellipsis at each truncated end.
fn render_snippet(query: &str, text: &str) -> String {
    let query = Query::parse(query, &[]).unwrap();
    let Snippet { mut text, highlights, cut_before, cut_after, .. } =
        Highlighter::new(&query).build_snippet(text, Field::Prompt, query.words.len());
    for span in highlights.iter().rev() {
        text.insert(span.end, ']');
        text.insert(span.start, '[');
    }
    let to_ellipsis = |is_truncated| if is_truncated { "…" } else { "" };
    format!("{}{text}{}", to_ellipsis(cut_before), to_ellipsis(cut_after))
}

#[test]
fn highlights_span_original_text_of_matching_tokens() {
    for (query, text, expected) in [
        ("retry backoff", "cap the retries, with backoff", "cap the [retries], with [backoff]"),
        ("cafe file", "İİ CAFE\u{301} ﬁle ｆｉｌｅ", "İİ [CAFE\u{301}] [ﬁle] [ｆｉｌｅ]"),
        ("user", "getUserById user's", "get[User]ById [user's]"),
        ("getuserbyid", "call get_user_by_id()", "call [get_user_by_id]()"),
        ("pre-commit", "precommit, pre commit, pre", "[precommit], [pre commit], pre"),
        ("\"stale lock\"", "lock stale; stale stale locks", "lock stale; stale [stale locks]"),
        ("configurat*", "configure Configuration", "configure [Configuration]"),
        ("登录", "请修复登录页面，登", "请修复[登录]页面，登"),
        ("write", "it wrote", "it [wrote]"),
        ("absent", " nothing here\n", "nothing here"),
    ] {
        assert_eq!(render_snippet(query, text), expected);
    }
}

#[test]
fn documented_query_examples_match() {
    let manual = include_str!("../../../docs/queries.md");
    let (_, table) = manual.split_once("| Query | Matches |").unwrap();
    let rows: Vec<_> = table.lines().skip(2).take_while(|line| !line.is_empty()).collect();
    assert!(rows.len() > 10);
    for row in rows {
        let (examples, _) = row.rsplit_once("` |").unwrap();
        let mut code_spans = examples.split('`').skip(1).step_by(2);
        let query = Query::parse(code_spans.next().unwrap(), &[]).unwrap();
        for text in code_spans {
            let matches_all_words = query.words.iter().all(|word| {
                let single_word_query = Query { words: vec![word.clone()], excluded: Vec::new() };
                !Highlighter::new(&single_word_query).find_highlights(text).is_empty()
            });
            assert!(matches_all_words, "text {text} does not match the query in row {row}");
        }
    }
}

#[test]
fn snippet_starts_near_cluster_with_most_query_words() {
    let filler = "lorem ipsum ".repeat(30_000);
    let text = format!("lock {filler}stale {filler}a stale old lock {filler}");
    let snippet = render_snippet("stale lock", &text);
    assert!(
        snippet.starts_with("…lorem ipsum lorem ipsum a [stale] old [lock] lorem"),
        "{snippet}"
    );
    assert!(snippet.ends_with(" lorem…") || snippet.ends_with(" ipsum…"), "{snippet}");
    assert!(
        (MAX_SNIPPET_BYTES - MAX_END_ADJUSTMENT_BYTES..MAX_SNIPPET_BYTES + 10)
            .contains(&snippet.len())
    );
}

#[test]
fn select_match_window_returns_first_cluster_with_most_distinct_words() {
    let query = Query::parse("retry lock", &[]).unwrap();
    for (text, expected) in [
        ("Retry retries, and much later a lock retry; lock retry", "lock retry"),
        ("retry, and much later a lock", "retry"),
        ("no match", ""),
    ] {
        let snippet = Highlighter::new(&query).build_snippet(text, Field::Prompt, 2);
        let window = snippet.select_match_window(|end| end.saturating_sub(16));
        assert_eq!((Some(window.start), &text[window]), (text.find(expected), expected));
    }
}

proptest! {
    #![proptest_config(build_seeded_config(1000))]

    #[test]
    fn highlighter_matches_full_tokenization_oracle(
        texts in prop::collection::vec(generate_text(), 1..12),
        (start, length, is_quoted) in (any::<prop::sample::Index>(), 1..40usize, any::<bool>()),
    ) {
        let text = texts.concat();
        let text = text.trim();
        let start = text.floor_char_boundary(start.index(text.len() + 1));
        let query_text = &text[start..text.floor_char_boundary(start + length)];
        let query_text =
            if is_quoted { format!("\"{query_text}\"") } else { query_text.to_owned() };
        let Ok(query) = Query::parse(&query_text, &[]) else { return Ok(()) };
        check_highlights(&query, text);
    }
}
