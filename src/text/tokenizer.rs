//! Splits text into tokens, with a fast path for simple ASCII words.

use arrayvec::ArrayString;

use super::char_class::{is_token_boundary, is_unigram, is_word_start, may_start_word};
use super::escape_sequence::mask_escape_sequences;
use super::identifier::tokenize_identifier;
use super::normalizer::NormalizedChars;
use super::token::{MAX_WORD_BYTES, Token};

/// Calls `visit` with each token of `text` in order, and returns the number of positions.
pub fn tokenize_text(text: &str, mut visit: impl FnMut(Token<'_>)) -> u32 {
    let text = &*mask_escape_sequences(text);
    let bytes = text.as_bytes();
    let (mut offset, mut position) = (0, 0);
    let mut lowercase_buffer = ArrayString::<MAX_WORD_BYTES>::new();
    while let Some(&first_byte) = bytes.get(offset) {
        if !may_start_word(first_byte) {
            offset += 1;
            continue;
        }
        // The bound keeps a very long word from being rescanned for each of its tokens.
        let window = &bytes[..bytes.len().min(offset + MAX_WORD_BYTES + 1)];
        let end = match first_byte {
            b'0'..=b'9' => find_run_end(window, offset + 1, b'0', b'9'),
            _ => find_run_end(window, offset + 1, b'a', b'z'),
        };
        if !first_byte.is_ascii() || end - offset > MAX_WORD_BYTES || !is_boundary_at(bytes, end) {
            offset = tokenize_slow_path(text, offset, &mut position, &mut visit);
            continue;
        }
        let mut word = &text[offset..end];
        if first_byte.is_ascii_uppercase() {
            lowercase_buffer.clear();
            lowercase_buffer.push_str(word);
            lowercase_buffer[..1].make_ascii_lowercase();
            word = &lowercase_buffer;
        }
        visit(Token { surface_form: word, position, span: offset..end, is_stacked: false });
        position += 1;
        offset = end + 1;
    }
    position
}

/// Whether `offset` is at a token boundary or at the end of `bytes`.
#[inline]
fn is_boundary_at(bytes: &[u8], offset: usize) -> bool {
    bytes.get(offset).is_none_or(|&byte| is_token_boundary(byte))
}

/// Returns the end of the run of ASCII bytes from `first` to `last` that starts at `offset`. Tests
/// eight bytes per step (SWAR), because a branch per byte would be mispredicted once per word.
#[inline(always)]
fn find_run_end(bytes: &[u8], mut offset: usize, first: u8, last: u8) -> usize {
    const LOW_BITS: u64 = u64::MAX / 0xff;
    const HIGH_BITS: u64 = LOW_BITS * 0x80;
    while let Some(&block) = bytes[offset..].first_chunk() {
        let block = u64::from_le_bytes(block);
        let mask_at_least = |min: u8| (block | HIGH_BITS) - LOW_BITS * u64::from(min);
        let run_mask = mask_at_least(first) & !mask_at_least(last + 1);
        let terminator_mask = (block | !run_mask) & HIGH_BITS;
        if terminator_mask != 0 {
            return offset + terminator_mask.trailing_zeros() as usize / 8;
        }
        offset += 8;
    }
    let is_in_run = |byte: &&u8| (first..=last).contains(byte);
    offset + bytes[offset..].iter().take_while(is_in_run).count()
}

/// Applies all analyzer rules from `start`, and returns the offset at which the fast path resumes.
#[inline(never)]
fn tokenize_slow_path(
    text: &str,
    start: usize,
    position: &mut u32,
    visit: &mut impl FnMut(Token<'_>),
) -> usize {
    let mut chars = NormalizedChars::new(text, start);
    while let Some(first) = chars.next() {
        if is_word_start(first.value) {
            tokenize_identifier(first, &mut chars, position, visit);
        } else if is_unigram(first.value) {
            let mut buffer = [0; 4];
            let word = first.value.encode_utf8(&mut buffer);
            let span = first.start..first.end;
            visit(Token { surface_form: word, position: *position, span, is_stacked: false });
            *position += 1;
        }
        if let Some(end) = chars.offset()
            && text.as_bytes().get(end).is_none_or(u8::is_ascii)
        {
            return end;
        }
    }
    text.len()
}
