//! Collects styled text as ratatui lines.

use ratatui::style::{Color, Style};
use ratatui::text::{Line, Span};

use crate::render::{StyledTextWriter, TextSink, TextStyle};

#[derive(Default)]
pub struct LineBuffer {
    /// The completed lines.
    pub lines: Vec<Line<'static>>,
    /// The index of the first line that contains a highlight.
    pub first_highlight_line: Option<usize>,
    current_line: Line<'static>,
    has_color: bool,
}

impl LineBuffer {
    /// Collects the lines that `render` writes, limited to `line_width` columns.
    pub fn from_renderer(
        line_width: u16,
        has_color: bool,
        render: impl FnOnce(&mut StyledTextWriter),
    ) -> Self {
        let mut buffer = Self { has_color, ..Self::default() };
        render(&mut StyledTextWriter::new(&mut buffer, Some(line_width.into())));
        buffer
    }
}

impl TextSink for LineBuffer {
    fn write_span(&mut self, style: TextStyle, text: &str) {
        if style == TextStyle::Highlight {
            self.first_highlight_line.get_or_insert(self.lines.len());
        }
        let span = Span::styled(text.to_owned(), to_ratatui_style(style, self.has_color));
        self.current_line.push_span(span);
    }

    fn end_line(&mut self) {
        self.lines.push(std::mem::take(&mut self.current_line));
    }
}

pub fn to_ratatui_style(style: TextStyle, has_color: bool) -> Style {
    let plain = Style::new();
    match style {
        TextStyle::Plain => plain,
        TextStyle::Dim => plain.dim(),
        TextStyle::Bold => plain.bold(),
        TextStyle::Highlight if has_color => plain.bold().fg(Color::Red),
        TextStyle::Highlight => plain.bold().underlined(),
        _ if !has_color => plain,
        TextStyle::Id => plain.fg(Color::Yellow),
        TextStyle::Accent => plain.fg(Color::Cyan),
        TextStyle::Success => plain.fg(Color::Green),
        TextStyle::Warning => plain.fg(Color::Magenta),
    }
}
