//! Scans a value, and classifies it as a secret, a placeholder or code.

use std::ops::Range;

use gix::bstr::ByteSlice;

pub const REDACTION_MARKER: &str = "REDACTED";

/// A range of byte offsets.
pub type Span = Range<usize>;

/// Bounds each scan that may find no secret, so that the total time is linear.
pub const MAX_SCAN_BYTES: usize = 512;

/// Types, literals and other words that follow a secret's name without being its value.
const NON_SECRET_WORDS: &str = "true false null none nil undefined string str bool boolean int number \
    bytes text any required optional empty hidden masked password passwd pass pwd secret token key \
    value test fake dummy placeholder example include omit same-origin bearer basic write read await \
    new flag flags option options argument parameter instead should because before without stdin \
    base64 base64url sha256 sha512 argon2 argon2id pbkdf2 aes256 oauth2 ed25519 utf-8 varchar";

/// Returns the end of the run of at most `limit` bytes from `start` that satisfy `predicate`.
pub fn scan_forward(
    text: &[u8],
    start: usize,
    limit: usize,
    predicate: impl Fn(u8) -> bool,
) -> usize {
    let bytes = text.get(start..).unwrap_or_default().iter().take(limit);
    start + bytes.take_while(|byte| predicate(**byte)).count()
}

/// Returns the start of the run of at most `limit` bytes before `end` that satisfy `predicate`.
pub fn scan_backward(
    text: &[u8],
    end: usize,
    limit: usize,
    predicate: impl Fn(u8) -> bool,
) -> usize {
    end - text[..end].iter().rev().take(limit).take_while(|byte| predicate(**byte)).count()
}

pub fn skip_bytes(text: &[u8], start: usize, skipped: &[u8]) -> usize {
    scan_forward(text, start, MAX_SCAN_BYTES, |byte| skipped.contains(&byte))
}

pub fn is_token_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-'
}

/// Returns whether a word can start at `offset`, which includes after an escape such as `\n` or `%3D`.
pub fn is_word_start(text: &[u8], offset: usize) -> bool {
    match text[..offset] {
        [.., b'\\', b'n' | b'r' | b't'] | [.., b'%', _, _] | [] => true,
        [.., previous] => !previous.is_ascii_alphanumeric(),
    }
}

/// Returns whether `word` is one of the space-separated `words`, ignoring ASCII case.
pub fn is_one_of(word: &[u8], words: &str) -> bool {
    words.split(' ').any(|candidate| word.eq_ignore_ascii_case(candidate.as_bytes()))
}

/// A value without its quotes.
pub struct ScannedValue<'a> {
    pub span: Span,
    pub bytes: &'a [u8],
    pub is_quoted: bool,
}

impl<'a> ScannedValue<'a> {
    /// Scans the quoted string or the word at `start`. A word also ends at any of `terminators`.
    pub fn scan(text: &'a [u8], start: usize, terminators: &[u8]) -> Self {
        let create_value =
            |span: Span, is_quoted| Self { bytes: &text[span.clone()], span, is_quoted };
        let content_start = match text[start..] {
            [b'\\', b'"', ..] => start + 2,
            [b'"' | b'\'', ..] => start + 1,
            _ => start,
        };
        if content_start > start {
            let line_end = scan_forward(text, content_start, MAX_SCAN_BYTES, |byte| byte != b'\n');
            let (line, quote) = (&text[content_start..line_end], &text[start..content_start]);
            if let Some(length) =
                line.find_iter(quote).find(|index| !line[..*index].ends_with(b"\\"))
            {
                return create_value(content_start..content_start + length, true);
            }
        }
        let is_in_word = |byte: u8| {
            byte.is_ascii_graphic() && !b"\"'`\\".contains(&byte) && !terminators.contains(&byte)
        };
        let mut end = scan_forward(text, content_start, MAX_SCAN_BYTES, is_in_word);
        if end - content_start == MAX_SCAN_BYTES && is_random(&text[content_start..end]) {
            end = scan_forward(text, end, MAX_SCAN_BYTES << 5, is_in_word);
        }
        let end = scan_backward(text, end, end - content_start, |byte| b".,;:)]}".contains(&byte));
        create_value(content_start..end, false)
    }

    /// Returns whether the value is a placeholder for a secret: a variable, a template, a type or
    /// an expression.
    pub fn is_placeholder(&self) -> bool {
        let bytes = self.bytes;
        let is_expression = || {
            let name_end = scan_forward(bytes, 0, usize::MAX, |byte| {
                is_token_byte(byte) || b".:?".contains(&byte)
            });
            let is_member =
                name_end == bytes.len() && (bytes.contains(&b'.') || bytes.contains_str("::"));
            (is_member || matches!(bytes.get(name_end), Some(b'(' | b'[' | b'<')))
                && !is_random(&bytes[..name_end])
        };
        let is_variable = match bytes {
            [b'$', name @ ..] => {
                !is_random(name) || name.starts_with(b"{") || name.starts_with(b"(")
            }
            [b'<' | b'{' | b'[' | b'(', ..] | [b'%', b's' | b'(', ..] | [b'%', .., b'%'] => true,
            [b'/' | b'~' | b'.' | b'&' | b'*' | b'=' | b'-', ..] => !is_random(bytes),
            _ => false,
        };
        let lowercase = bytes.to_ascii_lowercase();
        let is_template = ["your", "xxx", "**", "...", "…", "${", "{{", "://"]
            .iter()
            .any(|part| lowercase.contains_str(part));
        bytes.len() < 3
            || is_variable
            || is_template && !is_random(bytes)
            || bytes.contains_str(REDACTION_MARKER)
            || is_one_of(bytes, NON_SECRET_WORDS)
            || !self.is_quoted && is_expression()
    }
}

/// Returns whether `bytes` alternates between digits and letter cases more often than a name does.
pub fn is_random(bytes: &[u8]) -> bool {
    let is_transition = |[left, right]: &&[u8; 2]| {
        left.is_ascii_alphanumeric()
            && right.is_ascii_alphanumeric()
            && (left.is_ascii_digit() != right.is_ascii_digit()
                || left.is_ascii_lowercase() && right.is_ascii_uppercase())
    };
    let transition_count = bytes.array_windows().filter(is_transition).count();
    transition_count >= 3 && transition_count * 5 >= bytes.len()
}

/// Returns whether `bytes` has an alphanumeric run that is too long for a natural-language word.
pub fn has_long_run(bytes: &[u8]) -> bool {
    bytes.split(|byte| !byte.is_ascii_alphanumeric()).any(|run| run.len() >= 16)
}

/// Returns whether `bytes` has the format of a generated key.
pub fn is_generated_key(bytes: &[u8]) -> bool {
    let has_digit = bytes.iter().any(u8::is_ascii_digit);
    bytes.len() >= 12
        && !bytes.contains(&b' ')
        && (is_random(bytes) || has_digit && has_long_run(bytes))
}

/// Returns whether `bytes` mixes letters with digits or symbols, as a password does and a word does not.
pub fn is_mixed_word(bytes: &[u8]) -> bool {
    let has_symbol = bytes.iter().rev().skip(1).any(|byte| b"!@#$%^&*+".contains(byte));
    let has_letter = bytes.iter().any(u8::is_ascii_alphabetic);
    bytes.len() >= 6 && has_letter && (has_symbol || bytes.iter().any(u8::is_ascii_digit))
        || is_generated_key(bytes)
}
