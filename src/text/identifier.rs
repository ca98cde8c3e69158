//! Splits identifiers. In `get_userId`, `get` and `userId` are *components*, and `get`, `user` and
//! `Id` are *subwords*.

use std::ops::Range;

use arrayvec::{ArrayString, ArrayVec};

use super::char_class::{is_word_continue, is_word_start};
use super::english::{is_clitic, is_protected_word};
use super::normalizer::{NormalizedChar, NormalizedChars, fold_case};
use super::token::{MAX_WORD_BYTES, Token};

/// Fits a component of `MAX_WORD_BYTES` after components whose total is just below that length.
const BUFFER_CAPACITY: usize = 2 * MAX_WORD_BYTES + 16;

/// Calls `visit` with the tokens of the identifier that starts with `first` and continues in
/// `chars`, and advances `position` past them.
pub fn tokenize_identifier(
    mut first: NormalizedChar,
    chars: &mut NormalizedChars<'_>,
    position: &mut u32,
    visit: &mut impl FnMut(Token<'_>),
) {
    let mut buffer = IdentifierBuffer {
        folded_text: ArrayString::new(),
        letters: ArrayVec::new(),
        component_ends: ArrayVec::new(),
    };
    loop {
        buffer.read_component(first, chars);
        if buffer.folded_text.len() >= MAX_WORD_BYTES {
            break;
        }
        let Some(next) = read_next_component_start(&buffer.folded_text, chars) else { break };
        first = next;
    }
    buffer.read_contraction(chars);
    buffer.emit_tokens(position, visit);
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum LetterCase {
    Lower,
    Upper,
    Uncased,
}

impl LetterCase {
    #[inline]
    fn from_char(letter: char) -> Self {
        match letter {
            _ if letter.is_lowercase() => Self::Lower,
            _ if letter.is_uppercase() => Self::Upper,
            _ => Self::Uncased,
        }
    }
}

/// A letter or digit of an identifier.
struct IdentifierChar {
    case: LetterCase,
    /// The byte offset in `IdentifierBuffer::folded_text`.
    folded_offset: u16,
    /// The byte range in the original text.
    span: Range<usize>,
}

/// The characters of one identifier, without the delimiters between its components.
struct IdentifierBuffer {
    folded_text: ArrayString<BUFFER_CAPACITY>,
    letters: ArrayVec<IdentifierChar, BUFFER_CAPACITY>,
    /// The exclusive end of each completed component, as an index into `letters`.
    component_ends: ArrayVec<usize, BUFFER_CAPACITY>,
}

impl IdentifierBuffer {
    fn read_component(&mut self, first: NormalizedChar, chars: &mut NormalizedChars<'_>) {
        let start = self.folded_text.len();
        let max_end = start + MAX_WORD_BYTES;
        let mut next = Some(first);
        while let Some(letter) = next {
            self.push_char(letter);
            let (run, run_start) =
                chars.take_ascii_run(max_end.saturating_sub(self.folded_text.len()));
            self.push_ascii_run(run, run_start);
            next = if self.folded_text.len() < max_end {
                chars.next_if(is_word_continue)
            } else {
                None
            };
        }
        self.read_language_suffix(start, chars);
        self.component_ends.push(self.letters.len());
    }

    #[inline]
    fn push_char(&mut self, NormalizedChar { value, start, end }: NormalizedChar) {
        let (case, folded_offset) = (LetterCase::from_char(value), self.folded_text.len() as u16);
        self.letters.push(IdentifierChar { case, folded_offset, span: start..end });
        fold_case(value, |folded| self.folded_text.push(folded));
    }

    /// Equivalent to `push_char` for each byte of `run`, which starts at input offset `start`.
    #[inline]
    fn push_ascii_run(&mut self, run: &str, start: usize) {
        let folded_start = self.folded_text.len();
        self.letters.extend(run.bytes().enumerate().map(|(index, byte)| IdentifierChar {
            case: LetterCase::from_char(byte.into()),
            folded_offset: (folded_start + index) as u16,
            span: start + index..start + index + 1,
        }));
        self.folded_text.push_str(run);
        self.folded_text[folded_start..].make_ascii_lowercase();
    }

    /// Appends `suffix` to the last character, and extends its span to `end`.
    fn extend_last_letter(&mut self, suffix: &str, end: usize) {
        self.folded_text.push_str(suffix);
        if let Some(last) = self.letters.last_mut() {
            last.span.end = end;
        }
    }

    /// Reads the suffix of `c++`, `c#` or `f#`, but not the `#` of a link such as `main.c#L10`.
    fn read_language_suffix(&mut self, component_start: usize, chars: &mut NormalizedChars<'_>) {
        let component = &self.folded_text[component_start..];
        let mut lookahead = chars.clone();
        let (suffix, last_char) = match (component, lookahead.next()) {
            ("c", Some(NormalizedChar { value: '+', .. })) => {
                ("++", lookahead.next_if(|next| next == '+'))
            }
            ("c" | "f", hash @ Some(NormalizedChar { value: '#', .. })) => {
                ("#", hash.filter(|_| !lookahead.is_next(|next| next.is_ascii_alphabetic())))
            }
            _ => return,
        };
        if let Some(last_char) = last_char {
            self.extend_last_letter(suffix, last_char.end);
            *chars = lookahead;
        }
    }

    /// `don't` becomes `dont`, and `user's` becomes `user`. Any other apostrophe is a separator.
    fn read_contraction(&mut self, chars: &mut NormalizedChars<'_>) {
        let mut lookahead = chars.clone();
        let Some(NormalizedChar { mut end, .. }) = lookahead.next_if(|next| next == '\'') else {
            return;
        };
        let mut suffix = ArrayString::<2>::new();
        while let Some(next) = lookahead.next_if(is_word_continue) {
            if suffix.try_push(next.value.to_ascii_lowercase()).is_err() {
                return;
            }
            end = next.end;
        }
        if &suffix == "t" && self.folded_text.ends_with('n') {
            self.extend_last_letter("t", end);
        } else if is_clitic(&suffix) {
            self.extend_last_letter("", end);
        } else {
            return;
        }
        *chars = lookahead;
    }

    fn emit_tokens(&self, position: &mut u32, visit: &mut impl FnMut(Token<'_>)) {
        let mut emit_token = |range: Range<usize>, is_stacked: bool| {
            let span = self.letters[range.start].span.start..self.letters[range.end - 1].span.end;
            let word = self.slice_text(range);
            if !is_stacked {
                for_each_part(word, |surface_form| {
                    let span = span.clone();
                    visit(Token { surface_form, position: *position, span, is_stacked: true });
                });
            }
            visit(Token { surface_form: word, position: *position, span, is_stacked });
            *position += u32::from(!is_stacked);
        };
        if self.component_ends.len() > 1 && self.folded_text.len() < MAX_WORD_BYTES {
            emit_token(0..self.letters.len(), true);
        }
        let mut start = 0;
        for &component_end in &self.component_ends {
            let component_start = start;
            while start < component_end {
                let end = self.find_subword_end(start, component_end);
                if start == component_start && end < component_end {
                    emit_token(start..component_end, true);
                }
                emit_token(start..end, false);
                start = end;
            }
        }
    }

    /// Returns the folded text of the characters in `range`.
    fn slice_text(&self, range: Range<usize>) -> &str {
        let to_offset = |index: usize| {
            self.letters
                .get(index)
                .map_or(self.folded_text.len(), |letter| letter.folded_offset.into())
        };
        &self.folded_text[to_offset(range.start)..to_offset(range.end)]
    }

    /// Like `find_case_boundary`, but does not split a protected word such as `GitHub`.
    fn find_subword_end(&self, start: usize, component_end: usize) -> usize {
        let end = self.find_case_boundary(start, component_end);
        if end == component_end {
            return end;
        }
        let next_end = self.find_case_boundary(end, component_end);
        if is_protected_word(self.slice_text(start..next_end)) { next_end } else { end }
    }

    /// Returns the index of the first camel case boundary after `start`, or `component_end`.
    fn find_case_boundary(&self, start: usize, component_end: usize) -> usize {
        let letters = &self.letters[..component_end];
        let is_lowercase = |index: usize| {
            letters.get(index).is_some_and(|letter| letter.case == LetterCase::Lower)
        };
        let mut previous_case = letters[start].case;
        for (index, letter) in letters.iter().enumerate().skip(start + 1) {
            if letter.case == LetterCase::Upper {
                // `HTTPServer` is split before `S`, but the plural `URLs` is not split.
                let is_plural =
                    || self.slice_text(index + 1..index + 2) == "s" && !is_lowercase(index + 2);
                if previous_case == LetterCase::Lower || (is_lowercase(index + 1) && !is_plural()) {
                    return index;
                }
            }
            if letter.case != LetterCase::Uncased {
                previous_case = letter.case;
            }
        }
        component_end
    }
}

/// Visits the runs of digits and of letters in a `subword` that has both, and each two adjacent
/// runs: `sha`, `sha256`, `256`, `256sum` and `sum`. Single letters and hashes have no parts.
fn for_each_part(subword: &str, mut visit: impl FnMut(&str)) {
    const MAX_RUN_COUNT: usize = 3;
    /// The length of an abbreviated commit hash.
    const MIN_HASH_LENGTH: usize = 7;
    let bytes = subword.as_bytes();
    if !bytes.iter().any(u8::is_ascii_digit) {
        return;
    }
    let mut offsets = ArrayVec::<usize, { MAX_RUN_COUNT + 1 }>::from_iter([0]);
    for run in bytes.chunk_by(|left, right| left.is_ascii_digit() == right.is_ascii_digit()) {
        if offsets.try_push(offsets[offsets.len() - 1] + run.len()).is_err() {
            return;
        }
    }
    let has_hash_shape = offsets.is_full() || bytes.len() >= MIN_HASH_LENGTH;
    if has_hash_shape && bytes.iter().all(u8::is_ascii_hexdigit) {
        return;
    }
    for (index, &start) in offsets.iter().enumerate() {
        for &end in offsets[index + 1..].iter().take(2) {
            if end - start < bytes.len() && (end - start > 1 || bytes[start].is_ascii_digit()) {
                visit(&subword[start..end]);
            }
        }
    }
}

/// Consumes underscores or one hyphen, and returns the letter that follows. A hyphen between digits
/// ends the identifier, because `10-20` does not equal `1020`.
fn read_next_component_start(
    preceding_text: &str,
    chars: &mut NormalizedChars<'_>,
) -> Option<NormalizedChar> {
    let mut lookahead = chars.clone();
    let is_hyphen = lookahead.next_if(|next| matches!(next, '_' | '-'))?.value == '-';
    while !is_hyphen && lookahead.next_if(|next| next == '_').is_some() {}
    let is_numeric_range =
        |next: char| is_hyphen && next.is_numeric() && preceding_text.ends_with(char::is_numeric);
    let first = lookahead.next_if(|next| is_word_start(next) && !is_numeric_range(next))?;
    *chars = lookahead;
    Some(first)
}
