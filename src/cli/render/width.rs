//! Measures and wraps text in terminal columns, as it is displayed after sanitizing.

use std::ops::Range;

use unicode_width::UnicodeWidthChar;

use super::sanitize;

const TAB_REPLACEMENT: &str = "    ";

/// Returns the display width of `text`.
pub fn measure_text(text: &str) -> usize {
    text.chars().map(measure_char).sum()
}

/// Returns the text to display instead of `character`, if it is a tab or a control character.
#[inline]
pub(super) fn get_display_replacement(character: char) -> Option<&'static str> {
    if character == '\t' { Some(TAB_REPLACEMENT) } else { sanitize::get_replacement(character) }
}

/// Returns the display width of `replacement` or, without one, of `character`.
#[inline]
pub(super) fn measure_replaced_char(character: char, replacement: Option<&str>) -> usize {
    match (replacement, character) {
        (Some(replacement), _) => replacement.chars().count(),
        // The emoji variation selector widens the preceding character by one column.
        (None, ' '..='~' | '\u{fe0f}') => 1,
        (None, _) => character.width().unwrap_or(0),
    }
}

fn measure_char(character: char) -> usize {
    measure_replaced_char(character, get_display_replacement(character))
}

/// Returns the end offset of the longest prefix of `text` that is at most `max_width` wide.
pub fn find_prefix_end(text: &str, max_width: usize) -> usize {
    find_overflow(text.char_indices(), max_width).map_or(text.len(), |(offset, _)| offset)
}

/// Returns the start offset of the longest suffix of `text` that is at most `max_width` wide.
pub fn find_suffix_start(text: &str, max_width: usize) -> usize {
    let overflow = find_overflow(text.char_indices().rev(), max_width);
    overflow.map_or(0, |(offset, character)| offset + character.len_utf8())
}

/// Returns the first of `char_indices` at which the total width exceeds `max_width`.
fn find_overflow(
    mut char_indices: impl Iterator<Item = (usize, char)>,
    max_width: usize,
) -> Option<(usize, char)> {
    let mut total_width = 0;
    char_indices.find(|&(_, character)| {
        total_width += measure_char(character);
        total_width > max_width
    })
}

/// Returns the byte range of each line of `text`, wrapped to `max_width`. A line is broken at the
/// last space in its second half, if there is one.
pub fn wrap_lines(text: &str, max_width: usize) -> impl Iterator<Item = Range<usize>> {
    let mut line_start = 0;
    text.split_inclusive('\n').flat_map(move |line| {
        let mut remaining_range = Some(line_start..line_start + line.trim_end().len());
        line_start += line.len();
        std::iter::from_fn(move || {
            let Range { start, end } = remaining_range.take()?;
            let remainder = &text[start..end];
            let max_len =
                find_prefix_end(remainder, max_width).max(remainder.ceil_char_boundary(1));
            if max_len == remainder.len() {
                return Some(start..end);
            }
            let last_space =
                remainder.as_bytes()[..=max_len].iter().rposition(|&byte| byte == b' ');
            let break_offset = last_space.filter(|&offset| offset > max_len / 2);
            remaining_range = Some(start + break_offset.map_or(max_len, |offset| offset + 1)..end);
            Some(start..start + break_offset.unwrap_or(max_len))
        })
    })
}
