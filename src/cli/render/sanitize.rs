//! Replaces the characters that could control a terminal.

/// The Unicode control pictures of the C0 controls, in code point order. Each is 3 bytes long.
const CONTROL_PICTURES: &str = "␀␁␂␃␄␅␆␇␈␉␊␋␌␍␎␏␐␑␒␓␔␕␖␗␘␙␚␛␜␝␞␟";

/// Returns the text to display instead of `character`, or `None` if it is safe for a terminal.
pub fn get_replacement(character: char) -> Option<&'static str> {
    match character {
        ' '..='~' => None,
        '\0'..='\x1f' => Some(&CONTROL_PICTURES[3 * character as usize..][..3]),
        '\x7f' => Some("␡"),
        '\u{80}'..='\u{9f}' => Some("\u{fffd}"),
        // Line and paragraph separators.
        '\u{2028}' | '\u{2029}' => Some(" "),
        // Bidirectional marks, overrides and isolates.
        '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
            Some("")
        }
        _ => None,
    }
}

/// Replaces every control character in `text` except line feeds and tabs. CRLF becomes LF.
pub fn sanitize_text(text: &str) -> String {
    let mut sanitized = String::with_capacity(text.len());
    for character in text.replace("\r\n", "\n").chars() {
        match get_replacement(character) {
            Some(replacement) if !matches!(character, '\n' | '\t') => {
                sanitized.push_str(replacement);
            }
            _ => sanitized.push(character),
        }
    }
    sanitized
}
