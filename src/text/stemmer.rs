//! Selects the stemmer of a word by its script.

use std::borrow::Cow;

use rust_stemmers::{Algorithm, Stemmer};

use super::english;

/// Returns the term under which `surface_form` is indexed.
pub fn stem_word(surface_form: &str) -> Cow<'_, str> {
    if surface_form.bytes().all(|byte| byte.is_ascii_lowercase()) {
        return english::stem_word(surface_form);
    }
    // Hashes, numbers and words that mix scripts have no suffixes.
    let stem = detect_algorithm(surface_form)
        .map(|algorithm| Stemmer::create(algorithm).stem(surface_form));
    stem.filter(|stem| detect_algorithm(stem).is_some()).unwrap_or(surface_form.into())
}

/// Returns the stemmer for a word that is written entirely in one non-Latin script. The Greek
/// stemmer is not used, because it panics on some words.
fn detect_algorithm(word: &str) -> Option<Algorithm> {
    let mut algorithms = word.chars().map(|letter| match letter {
        'а'..='я' => Some(Algorithm::Russian),
        '\u{621}'..='\u{64a}' => Some(Algorithm::Arabic),
        '\u{b82}'..='\u{bd7}' => Some(Algorithm::Tamil),
        _ => None,
    });
    let first = algorithms.next()?;
    first.filter(|_| algorithms.all(|algorithm| algorithm == first))
}

/// Returns prefixes such that every surface form with the stem `term` starts with one of them. The
/// prefix is empty, and the form not ASCII, if the stemmer can change the start of a word.
pub fn list_surface_prefixes(term: &str) -> impl Iterator<Item = &str> {
    let may_change_start =
        matches!(detect_algorithm(term), Some(Algorithm::Arabic | Algorithm::Tamil));
    english::list_surface_prefixes(if may_change_start { "" } else { term })
}
