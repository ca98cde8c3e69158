//! Lays out styled text in terminal columns.

use std::ops::Range;

use entire_prompts::Snippet;

use super::style::{TextSink, TextStyle};
use super::width;

pub const ELLIPSIS: &str = "…";

/// Writes lines to a [`TextSink`]. It sanitizes all text, and truncates a line that is too wide.
pub struct StyledTextWriter<'a> {
    sink: &'a mut dyn TextSink,
    /// The columns available to text. The sink has one more, which is reserved for an ellipsis.
    max_columns: usize,
    column: usize,
    /// Whether the current line was truncated, so that further text on it is discarded.
    is_truncated: bool,
    is_after_space: bool,
}

/// Multiline text to be wrapped.
pub struct Paragraph<'a> {
    /// The prefix that is written at the start of every line.
    pub line_prefix: (TextStyle, &'a str),
    pub style: TextStyle,
    pub text: &'a str,
    /// Sorted, disjoint byte ranges of `text`.
    pub highlights: &'a [Range<usize>],
    pub max_lines: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum WhitespaceMode {
    Preserve,
    Collapse,
}

impl<'a> StyledTextWriter<'a> {
    /// If `line_width` is `None`, text is neither truncated nor wrapped.
    pub fn new(sink: &'a mut dyn TextSink, line_width: Option<usize>) -> Self {
        let max_columns = line_width.map_or(usize::MAX, |width| width.saturating_sub(1));
        Self { sink, max_columns, column: 0, is_truncated: false, is_after_space: true }
    }

    pub fn has_width_limit(&self) -> bool {
        self.max_columns != usize::MAX
    }

    pub fn remaining_columns(&self) -> usize {
        self.max_columns - self.column
    }

    pub fn write_text(&mut self, style: TextStyle, text: &str) -> &mut Self {
        self.write_sanitized(style, text, WhitespaceMode::Preserve);
        self
    }

    /// Writes `text`, truncated with an ellipsis to `max_width` columns.
    pub fn write_truncated(&mut self, style: TextStyle, text: &str, max_width: usize) -> &mut Self {
        if width::measure_text(text) <= max_width {
            return self.write_text(style, text);
        }
        let end = width::find_prefix_end(text, max_width.saturating_sub(1));
        self.write_text(style, &text[..end]).write_text(style, ELLIPSIS)
    }

    /// Writes spaces up to `column`.
    pub fn pad_to_column(&mut self, column: usize) -> &mut Self {
        self.write_text(TextStyle::Plain, &" ".repeat(column.saturating_sub(self.column)))
    }

    pub fn end_line(&mut self) -> &mut Self {
        self.sink.end_line();
        (self.column, self.is_truncated, self.is_after_space) = (0, false, true);
        self
    }

    /// Writes `snippet` on the current line, omitting its start if its matches would not fit.
    pub fn write_snippet(&mut self, style: TextStyle, snippet: &Snippet) -> &mut Self {
        let Snippet { text, highlights, .. } = snippet;
        let start = find_visible_start(snippet, self.remaining_columns());
        if start > 0 || snippet.cut_before {
            self.write_text(TextStyle::Dim, ELLIPSIS);
        }
        let visible_range = start..text.trim_end().len().max(start);
        self.write_highlighted(style, text, visible_range, highlights, WhitespaceMode::Collapse);
        if snippet.cut_after {
            self.write_text(TextStyle::Dim, ELLIPSIS);
        }
        self
    }

    /// Writes `text` as complete, wrapped lines.
    pub fn write_wrapped(&mut self, style: TextStyle, text: &str) {
        let (line_prefix, max_lines) = ((TextStyle::Plain, ""), usize::MAX);
        self.write_paragraph(&Paragraph { line_prefix, style, text, highlights: &[], max_lines });
    }

    pub fn write_paragraph(&mut self, paragraph: &Paragraph) {
        let &Paragraph { style, text, highlights, max_lines, .. } = paragraph;
        let (prefix_style, prefix) = paragraph.line_prefix;
        let text = text.trim_end();
        let text_width = self.remaining_columns().saturating_sub(width::measure_text(prefix));
        let mut lines = width::wrap_lines(text, text_width);
        for line in lines.by_ref().take(max_lines) {
            self.write_text(prefix_style, if line.is_empty() { prefix.trim_end() } else { prefix });
            self.write_highlighted(style, text, line, highlights, WhitespaceMode::Preserve);
            self.end_line();
        }
        if lines.next().is_some() {
            self.write_text(prefix_style, prefix).write_text(TextStyle::Dim, ELLIPSIS).end_line();
        }
    }

    /// Writes `text[range]`, with the parts of `highlights` that overlap `range`.
    fn write_highlighted(
        &mut self,
        style: TextStyle,
        text: &str,
        range: Range<usize>,
        highlights: &[Range<usize>],
        whitespace_mode: WhitespaceMode,
    ) {
        let mut offset = range.start;
        let first_index = highlights.partition_point(|span| span.end <= range.start);
        for span in highlights[first_index..].iter().take_while(|span| span.start < range.end) {
            let (start, end) = (span.start.max(offset), span.end.min(range.end));
            self.write_sanitized(style, &text[offset..start], whitespace_mode);
            self.write_sanitized(TextStyle::Highlight, &text[start..end], whitespace_mode);
            offset = end;
        }
        self.write_sanitized(style, &text[offset..range.end], whitespace_mode);
    }

    fn write_sanitized(&mut self, style: TextStyle, text: &str, whitespace_mode: WhitespaceMode) {
        if self.is_truncated {
            return;
        }
        // `text[span_start..offset]` is measured but not yet written.
        let (mut span_start, mut offset) = (0, 0);
        loop {
            offset += self.advance_over_ascii(&text.as_bytes()[offset..]);
            let Some(character) = text[offset..].chars().next() else { break };
            let is_space = character.is_ascii_whitespace();
            let replacement = match whitespace_mode {
                WhitespaceMode::Collapse if is_space && self.is_after_space => Some(""),
                WhitespaceMode::Collapse if is_space && character != ' ' => Some(" "),
                _ => width::get_display_replacement(character),
            };
            let char_width = width::measure_replaced_char(character, replacement);
            if char_width > self.remaining_columns() {
                self.emit_span(style, &text[span_start..offset]);
                self.emit_span(TextStyle::Dim, ELLIPSIS);
                self.is_truncated = true;
                return;
            }
            self.column += char_width;
            self.is_after_space = is_space;
            if let Some(replacement) = replacement {
                self.emit_span(style, &text[span_start..offset]);
                self.emit_span(style, replacement);
                span_start = offset + character.len_utf8();
            }
            offset += character.len_utf8();
        }
        self.emit_span(style, &text[span_start..]);
    }

    /// Advances `column` over the longest prefix of `bytes` that is printable ASCII, has no
    /// consecutive spaces and fits on the line. Returns the length of that prefix.
    fn advance_over_ascii(&mut self, bytes: &[u8]) -> usize {
        let bytes = &bytes[..bytes.len().min(self.remaining_columns())];
        let is_verbatim = |byte: u8, is_after_space: bool| {
            byte.is_ascii_graphic() | (byte == b' ') & !is_after_space
        };
        let mut prefix_len = 0;
        while bytes.get(prefix_len).is_some_and(|&byte| is_verbatim(byte, self.is_after_space)) {
            // The fold is branchless, so checking 16 bytes compiles to a few SIMD instructions.
            while let Some(block) = bytes[prefix_len..].first_chunk::<17>()
                && (1..17).fold(true, |is_valid, index| {
                    is_valid & is_verbatim(block[index], block[index - 1] == b' ')
                })
            {
                prefix_len += 16;
            }
            self.is_after_space = bytes[prefix_len] == b' ';
            prefix_len += 1;
        }
        self.column += prefix_len;
        prefix_len
    }

    fn emit_span(&mut self, style: TextStyle, text: &str) {
        if !text.is_empty() {
            self.sink.write_span(style, text);
        }
    }
}

/// Returns the offset in `snippet.text` from which its best matches are visible in `line_width`
/// columns: 0 if they already are, and otherwise a word boundary that centers them.
fn find_visible_start(snippet: &Snippet, line_width: usize) -> usize {
    let text = snippet.text.as_str();
    if snippet.highlights.last().is_none_or(|span| span.end < line_width) {
        return 0;
    }
    let max_window_width = line_width - line_width / 6;
    let window =
        snippet.select_match_window(|end| width::find_suffix_start(&text[..end], max_window_width));
    if width::measure_text(&text[..window.end]) < line_width {
        return 0;
    }
    let context_width =
        line_width.saturating_sub(width::measure_text(&text[window.clone()]) + 1) / 2;
    let start = width::find_suffix_start(&text[..window.start], context_width);
    if start == 0 {
        return 0;
    }
    text[start..window.start].find([' ', '\n']).map_or(start, |offset| start + offset + 1)
}
