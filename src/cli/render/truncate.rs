//! Truncates text to a number of characters.

/// Returns the first `max_chars` characters of `text`.
pub fn take_prefix(text: &str, max_chars: usize) -> &str {
    if text.len() <= max_chars {
        return text;
    }
    let mut remaining_chars = text.chars();
    max_chars.checked_sub(1).and_then(|last_index| remaining_chars.nth(last_index));
    &text[..text.len() - remaining_chars.as_str().len()]
}

/// Returns at most the last `max_chars` characters of `reply`, starting at a line or word boundary
/// if their first third has one. The end of a reply contains the agent's summary, and the question
/// that a following "yes" answers.
pub fn take_reply_suffix(reply: &str, max_chars: usize) -> &str {
    let Some((offset, character)) = reply.char_indices().nth_back(max_chars) else { return reply };
    let suffix = &reply[offset + character.len_utf8()..];
    let first_third = take_prefix(suffix, max_chars / 3);
    let boundary = first_third.find('\n').or_else(|| first_third.find(' '));
    suffix[boundary.unwrap_or(0)..].trim_start()
}
