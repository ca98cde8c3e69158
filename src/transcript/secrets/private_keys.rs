//! Private keys in PEM format, which may be truncated at either end, indented, quoted or escaped.

use gix::bstr::ByteSlice;

use super::values::{MAX_SCAN_BYTES, Span, scan_backward, scan_forward, skip_bytes};

/// The minimum length of a Base64 run. A shorter run may be a natural-language word.
const MIN_LINE_LENGTH: usize = 16;
const HEADER_NAMES: [&str; 4] = ["Proc-Type:", "DEK-Info:", "Version:", "Comment:"];

fn is_base64_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"+/=".contains(&byte)
}

/// `label` is the `PRIVATE KEY` of a `BEGIN` or `END` line.
pub fn find_private_key(text: &[u8], label: Span) -> Option<Span> {
    let is_label_byte =
        |byte: u8| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b' ';
    let label_start = scan_backward(text, label.start, 32, is_label_byte);
    let label_end = scan_forward(text, label.end, 8, is_label_byte);
    let boundary = scan_backward(text, label_start, 5, |byte| byte == b'-')
        ..scan_forward(text, label_end, 5, |byte| byte == b'-');
    match text[label_start..label.start].fields().next()? {
        _ if boundary.start == label_start => None,
        b"BEGIN" => Some(boundary.start..find_body_end(text, boundary.end)?),
        b"END" => Some(find_body_start(text, boundary.start)?..boundary.end),
        _ => None,
    }
}

/// Returns the end of the body at `start`, including its `END` line, if there is a body.
fn find_body_end(text: &[u8], start: usize) -> Option<usize> {
    let (mut offset, mut body_end, mut short_line_count) = (start, None, 0);
    while short_line_count < 3 {
        let previous_end = offset;
        offset = skip_bytes(text, offset, b" \t\r\n\"',>#.");
        let remainder = &text[offset..];
        if let [b'\\', b'n' | b'r' | b'\\', ..] = remainder {
            offset += 1 + usize::from(remainder[1] != b'\\');
        } else if let Some(label) = remainder.strip_prefix(b"-----END ") {
            let label_end = scan_forward(text, text.len() - label.len(), 40, |byte| {
                byte.is_ascii_uppercase() || byte == b' '
            });
            return body_end.map(|_| scan_forward(text, label_end, 5, |byte| byte == b'-'));
        } else if HEADER_NAMES.iter().any(|name| remainder.starts_with_str(name)) {
            offset = scan_forward(text, offset, MAX_SCAN_BYTES, |byte| !b"\n\\".contains(&byte));
        } else {
            let line_start = offset;
            offset = scan_forward(text, offset, usize::MAX, is_base64_byte);
            let is_long = offset - line_start >= MIN_LINE_LENGTH;
            // The last line of a key is short, but unlike a word of a sentence it fills its line.
            let is_whole_line = offset > line_start
                && short_line_count == 0
                && text[previous_end..line_start] != *b" "
                && !text[previous_end..line_start].contains_str("\n\n")
                && matches!(text.get(offset), None | Some(b'\n' | b'\r' | b'\\' | b'.'));
            body_end = if is_long || is_whole_line { Some(offset) } else { body_end };
            short_line_count += usize::from(!is_long);
        }
    }
    body_end
}

/// Returns the start of the body that ends at `end`, if there is one.
fn find_body_start(text: &[u8], end: usize) -> Option<usize> {
    let (mut offset, mut body_start) = (end, None);
    loop {
        let line_end = scan_backward(text, offset, MAX_SCAN_BYTES, |byte| {
            byte.is_ascii_whitespace() || byte == b'\\'
        });
        let line_start = scan_backward(text, line_end, usize::MAX, is_base64_byte);
        if line_end - line_start >= MIN_LINE_LENGTH {
            body_start = Some(line_start);
        } else if line_start == line_end
            || body_start.is_some()
            || end - line_start > 2 * MIN_LINE_LENGTH
        {
            return body_start;
        }
        offset = line_start;
    }
}
