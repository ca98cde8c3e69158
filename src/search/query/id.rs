//! Matches IDs by case-insensitive prefix.

use std::ops::RangeInclusive;

use crate::model::TurnId;

/// The number of hexadecimal digits in a [`TurnId`].
const TURN_ID_LENGTH: usize = 16;

/// Returns the turn IDs that start with `prefix`, or `None` if there can be none.
pub fn parse_turn_id_prefix(prefix: &str) -> Option<RangeInclusive<TurnId>> {
    if prefix.len() > TURN_ID_LENGTH || !prefix.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return None;
    }
    let first = format!("{prefix:0<TURN_ID_LENGTH$}").parse().ok()?;
    Some(first..=format!("{prefix:f<TURN_ID_LENGTH$}").parse().ok()?)
}

/// Returns `id` unchanged, in lowercase and in uppercase, because the case varies by kind of ID.
pub fn list_case_variants(id: &str) -> Vec<String> {
    let mut variants = vec![id.to_owned(), id.to_lowercase(), id.to_uppercase()];
    variants.sort_unstable();
    variants.dedup();
    variants
}
