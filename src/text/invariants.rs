//! The invariants of tokenization, for property tests and fuzzing.

use std::ops::Range;

use super::char_class::is_token_boundary;
use super::escape_sequence::mask_escape_sequences;
use super::stemmer::{list_surface_prefixes, stem_word};
use super::tokenizer::tokenize_text;

/// An owned token with its term.
pub struct AnalyzedToken {
    pub surface_form: String,
    pub term: String,
    pub position: u32,
    pub span: Range<usize>,
    pub is_stacked: bool,
}

/// Returns all tokens of `text`, and its length in positions.
pub fn analyze_text(text: &str) -> (Vec<AnalyzedToken>, u32) {
    let mut tokens = Vec::new();
    let length = tokenize_text(text, |token| {
        tokens.push(AnalyzedToken {
            surface_form: token.surface_form.to_owned(),
            term: stem_word(token.surface_form).into_owned(),
            position: token.position,
            span: token.span,
            is_stacked: token.is_stacked,
        });
    });
    (tokens, length)
}

/// Panics if the tokens of `text` violate an invariant that the index or the highlighter needs.
pub fn check_token_invariants(text: &str) {
    let (tokens, length) = analyze_text(text);
    let mut expected_position = 0;
    for AnalyzedToken { surface_form, term, position, span, is_stacked } in &tokens {
        assert!((1..=255).contains(&surface_form.len()));
        assert!(!text[span.clone()].is_empty());
        assert_eq!(*position, expected_position);
        assert!(list_surface_prefixes(term).any(|prefix| surface_form.starts_with(prefix)));
        expected_position += u32::from(!is_stacked);
    }
    assert_eq!(length, expected_position);
    assert!(tokens.is_sorted_by_key(|token| token.span.start));

    let (mut fragment_forms, mut offset) = (Vec::new(), 0);
    for fragment in mask_escape_sequences(text)
        .split(|character| u8::try_from(character).is_ok_and(is_token_boundary))
    {
        fragment_forms.extend(collect_surface_forms(fragment, offset));
        offset += fragment.len() + 1;
    }
    assert_eq!(
        collect_surface_forms(text, 0),
        fragment_forms,
        "splitting text {text:?} at token boundaries changed its tokens"
    );
}

/// Returns the surface form of each token, with its span shifted by `offset`.
fn collect_surface_forms(text: &str, offset: usize) -> Vec<(String, Range<usize>)> {
    let mut forms = Vec::new();
    tokenize_text(text, |token| {
        forms.push((
            token.surface_form.to_owned(),
            offset + token.span.start..offset + token.span.end,
        ));
    });
    forms
}
