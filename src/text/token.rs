//! The output of the tokenizer.

use std::ops::Range;

/// A longer word is split at this length and continues at the next position. A hexadecimal SHA-512
/// hash fits in one token.
pub const MAX_WORD_BYTES: usize = 128;

/// One word of a text.
#[derive(Debug)]
pub struct Token<'a> {
    /// Normalized but not stemmed. From 1 to 255 bytes long.
    pub surface_form: &'a str,
    /// Starts at 0 and never decreases. A stacked token precedes the subword whose position it
    /// shares; the two can have the same stem.
    pub position: u32,
    /// The token's byte range in the original text.
    pub span: Range<usize>,
    /// Whether this token has no position of its own: it is a compound (the concatenation of an
    /// identifier's subwords) or a part (the digits or letters of a subword that has both).
    pub is_stacked: bool,
}
