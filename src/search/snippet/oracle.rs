//! A reference highlighter that tokenizes the entire text, for property tests and fuzzing.

use std::ops::Range;

use super::highlighter::{Highlighter, MAX_FIRST_HIGHLIGHT_OFFSET, MAX_SNIPPET_BYTES};
use crate::model::Field;
use crate::search::query::{Query, QueryWord, WordPattern};
use crate::text::{AnalyzedToken, analyze_text, mask_escape_sequences};

/// Panics if the highlights of `query` in `text` differ from the reference, or if the snippet's
/// first highlight is after `MAX_FIRST_HIGHLIGHT_OFFSET`.
pub fn check_highlights(query: &Query, text: &str) {
    let text = text.trim();
    let expected_mask = compute_highlight_mask(query, text);
    let mut highlighter = Highlighter::new(query);
    assert_highlights_match(&highlighter.find_highlights(text), &expected_mask);

    let snippet = highlighter.build_snippet(text, Field::Reply, query.words.len());
    let window = highlighter.select_window(text, &mask_escape_sequences(text), query.words.len());
    assert_eq!(snippet.text, text[window.clone()]);
    assert!(snippet.text.len() <= MAX_SNIPPET_BYTES);
    assert_highlights_match(&snippet.highlights, &expected_mask[window]);
    assert!(snippet.highlights.iter().all(|span| snippet.text.get(span.clone()).is_some()));
    let has_early_highlight =
        snippet.highlights.first().is_some_and(|span| span.start <= MAX_FIRST_HIGHLIGHT_OFFSET);
    assert_eq!(has_early_highlight, expected_mask.contains(&true));
}

/// Returns, for each byte of `text`, whether it is in an occurrence of a query word.
fn compute_highlight_mask(query: &Query, text: &str) -> Vec<bool> {
    let (tokens, _) = analyze_text(text);
    let mut mask = vec![false; text.len()];
    for AnalyzedToken { surface_form, term, position, span, .. } in &tokens {
        let find_phrase_end = |terms: &[String]| {
            let term_ends = terms.iter().zip(*position..).map(|(term, position)| {
                let token =
                    tokens.iter().find(|token| token.term == *term && token.position == position);
                token.map(|token| token.span.end)
            });
            term_ends.collect::<Option<Vec<_>>>()?.pop().filter(|_| terms[0] == *term)
        };
        for pattern in query.words.iter().flat_map(QueryWord::patterns) {
            let end = match pattern {
                WordPattern::Term(query_term) => (query_term == term).then_some(span.end),
                WordPattern::Prefix(prefix) => surface_form.starts_with(prefix).then_some(span.end),
                WordPattern::Substring(part) => surface_form.contains(part).then_some(span.end),
                WordPattern::Id(_) => None,
                WordPattern::Phrase { terms, compound_term } => {
                    let compound_end = (compound_term.as_ref() == Some(term)).then_some(span.end);
                    find_phrase_end(terms).max(compound_end)
                }
            };
            mask[span.start..end.unwrap_or(span.start)].fill(true);
        }
    }
    mask
}

fn assert_highlights_match(highlights: &[Range<usize>], expected_mask: &[bool]) {
    assert!(highlights.array_windows().all(|[left, right]| left.end < right.start));
    let is_highlighted = |offset| highlights.iter().any(|span| span.contains(&offset));
    assert_eq!((0..expected_mask.len()).map(is_highlighted).collect::<Vec<_>>(), expected_mask);
}
