//! Unicode normalization that maps each output character to its byte range in the input.

use std::iter::once;

use unicode_normalization::char::{decompose_canonical, is_combining_mark};
use unicode_normalization::{IsNormalized, UnicodeNormalization, is_nfkc_quick};

use super::char_class::{is_common_han, is_common_symbol, to_ascii_joiner};

/// The limit of Unicode's stream-safe text format. It prevents quadratic time on a long sequence of
/// combining marks.
const MAX_COMBINING_MARKS: usize = 30;

/// A normalized character and the byte range of its cluster. It is not case-folded yet, because
/// case determines where identifiers are split.
#[derive(Clone, Copy)]
pub struct NormalizedChar {
    pub value: char,
    pub start: usize,
    pub end: usize,
}

/// An iterator over the normalized characters of a text. Clone it for lookahead.
#[derive(Clone)]
pub struct NormalizedChars<'a> {
    text: &'a str,
    /// The byte offset of the current cluster: a base character and its combining marks.
    cluster_start: usize,
    /// The index of the next character in the current cluster's expansion.
    expansion_index: usize,
}

impl<'a> NormalizedChars<'a> {
    pub fn new(text: &'a str, start: usize) -> Self {
        Self { text, cluster_start: start, expansion_index: 0 }
    }

    /// The current byte offset, or `None` inside an expansion such as that of `½`.
    pub fn offset(&self) -> Option<usize> {
        (self.expansion_index == 0).then_some(self.cluster_start)
    }

    #[inline]
    pub fn next_if(&mut self, predicate: impl FnOnce(char) -> bool) -> Option<NormalizedChar> {
        let mut lookahead = self.clone();
        let next = lookahead.next().filter(|next| predicate(next.value))?;
        *self = lookahead;
        Some(next)
    }

    #[inline]
    pub fn is_next(&self, predicate: impl FnOnce(char) -> bool) -> bool {
        self.clone().next_if(predicate).is_some()
    }

    /// Consumes up to `max_length` ASCII letters and digits, and returns them with their offset.
    #[inline]
    pub fn take_ascii_run(&mut self, max_length: usize) -> (&'a str, usize) {
        let (start, bytes) = (self.cluster_start, &self.text.as_bytes()[self.cluster_start..]);
        let mut length =
            bytes.iter().take(max_length).take_while(|byte| byte.is_ascii_alphanumeric()).count();
        // Combining marks may follow the last character.
        if length > 0 && bytes.get(length).is_some_and(|byte| !byte.is_ascii()) {
            length -= 1;
        }
        self.cluster_start += length;
        (&self.text[start..self.cluster_start], start)
    }

    /// The slow path of `next`, for a cluster that may not be a single ASCII character.
    #[inline(never)]
    fn next_from_cluster(&mut self) -> Option<NormalizedChar> {
        let start = self.cluster_start;
        let mut chars = self.text[start..].chars();
        let base = chars.next()?;
        let marks =
            chars.take(MAX_COMBINING_MARKS).take_while(|&next| is_cluster_extender(base, next));
        let marks_start = start + base.len_utf8();
        let end = marks_start + marks.map(char::len_utf8).sum::<usize>();

        let (value, is_last) = if let Some(joiner) = to_ascii_joiner(base) {
            (joiner, true)
        } else if base.is_ascii() || is_common_symbol(base) {
            (base, true)
        } else if end == marks_start
            && (is_common_han(base) || is_nfkc_quick(once(base)) == IsNormalized::Yes)
        {
            (strip_accent(base), true)
        } else {
            let mut expansion =
                normalize_cluster(&self.text[start..end]).skip(self.expansion_index);
            (expansion.next()?, expansion.next().is_none())
        };
        (self.cluster_start, self.expansion_index) =
            if is_last { (end, 0) } else { (start, self.expansion_index + 1) };
        Some(NormalizedChar { value, start, end })
    }
}

impl Iterator for NormalizedChars<'_> {
    type Item = NormalizedChar;

    #[inline]
    fn next(&mut self) -> Option<NormalizedChar> {
        let (bytes, start) = (self.text.as_bytes(), self.cluster_start);
        let byte = *bytes.get(start)?;
        if byte.is_ascii() && bytes.get(start + 1).is_none_or(u8::is_ascii) {
            self.cluster_start += 1;
            return Some(NormalizedChar { value: byte.into(), start, end: self.cluster_start });
        }
        self.next_from_cluster()
    }
}

/// Yields at least one character if `cluster` is not empty.
fn normalize_cluster(cluster: &str) -> impl Iterator<Item = char> {
    let retained = (cluster.char_indices())
        .filter(|&(offset, character)| offset == 0 || !is_ignorable(character))
        .map(|(_, character)| character);
    let mut drops_marks = false;
    retained.nfkc().map(strip_accent).filter(move |&character| {
        if is_combining_mark(character) {
            return !drops_marks;
        }
        // In Cyrillic, a mark that did not compose into a letter such as `й` indicates stress.
        drops_marks = has_optional_marks(character) || matches!(character, '\u{400}'..='\u{52f}');
        true
    })
}

/// Whether `next` belongs to the cluster that starts with `base`.
fn is_cluster_extender(base: char, next: char) -> bool {
    match next {
        _ if next.is_ascii() || is_common_han(next) || is_common_symbol(next) => false,
        // Hangul vowels and finals and half-width voicing marks compose without being marks.
        '\u{1160}'..='\u{11ff}' | '\u{ff9e}' | '\u{ff9f}' => {
            !is_latin_or_greek(base) && base.is_alphabetic()
        }
        _ => is_ignorable(next) || is_combining_mark(next),
    }
}

/// Soft hyphens, tatweels, zero-width joiners and variation selectors, which affect only rendering.
fn is_ignorable(character: char) -> bool {
    matches!(character, '\u{ad}' | '\u{200c}' | '\u{200d}' | '\u{2060}' | '\u{fe00}'..='\u{fe0f}')
        || matches!(character, '\u{640}' | '\u{e0100}'..='\u{e01ef}')
}

fn is_latin_or_greek(character: char) -> bool {
    matches!(character, '\0'..='\u{3ff}' | '\u{1e00}'..='\u{1fff}')
}

/// The scripts whose accents are stripped. Uppercase Greek omits accents, so case-insensitive
/// matching has to ignore them. Hebrew and Arabic are usually written without vowel marks.
fn has_optional_marks(character: char) -> bool {
    is_latin_or_greek(character) || matches!(character, '\u{5d0}'..='\u{6ff}')
}

fn strip_accent(character: char) -> char {
    let mut base = None;
    if has_optional_marks(character) {
        decompose_canonical(character, |component| _ = base.get_or_insert(component));
    }
    base.unwrap_or(character)
}

/// Calls `emit` with the lowercase form of `letter`, and folds the ligatures and stroked letters
/// that have no Unicode decomposition.
#[inline]
pub fn fold_case(letter: char, mut emit: impl FnMut(char)) {
    if letter.is_ascii() {
        return emit(letter.to_ascii_lowercase());
    }
    for lowercase in letter.to_lowercase() {
        match lowercase {
            'ß' => "ss".chars().for_each(&mut emit),
            'æ' => "ae".chars().for_each(&mut emit),
            'œ' => "oe".chars().for_each(&mut emit),
            'ø' => emit('o'),
            'ł' => emit('l'),
            'đ' => emit('d'),
            'ı' => emit('i'),
            'ё' => emit('е'),
            'ٱ' => emit('ا'),
            'ς' => emit('σ'),
            other => emit(other),
        }
    }
}

/// Returns `text` with the normalization and case folding of a token.
pub fn fold_text(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    let mut folded_text = String::with_capacity(text.len());
    for NormalizedChar { value, .. } in NormalizedChars::new(text, 0) {
        fold_case(value, |folded| folded_text.push(folded));
    }
    folded_text
}
