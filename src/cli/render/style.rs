//! Text styles, and the interface of a destination for styled text.

/// The style of a span of text. Each [`TextSink`] maps it to colors and attributes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TextStyle {
    Plain,
    Dim,
    Bold,
    /// Text that matches the query.
    Highlight,
    Id,
    Accent,
    Success,
    Warning,
}

/// A destination for styled text: an output stream, or the line buffer of `browse`.
pub trait TextSink {
    /// Appends `text`, which contains no control characters, to the current line.
    fn write_span(&mut self, style: TextStyle, text: &str);
    fn end_line(&mut self);
}
