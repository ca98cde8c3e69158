//! The UTF-8 byte order mark (BOM), which some Windows programs write at the start of a file.

use std::ops::{Index, RangeFrom};

const BOM: &[u8] = "\u{feff}".as_bytes();

/// Returns `text`, a `str` or a byte slice, without its leading BOMs.
#[inline]
pub fn strip_bom<T>(mut text: &T) -> &T
where
    T: AsRef<[u8]> + Index<RangeFrom<usize>, Output = T> + ?Sized,
{
    while text.as_ref().starts_with(BOM) {
        text = &text[BOM.len()..];
    }
    text
}
