//! Functions for `#[serde(serialize_with)]`.

use std::ops::{Range, RangeInclusive};

use entire_prompts::{Commit, TurnId};
use jiff::Timestamp;
use serde::{Serialize, Serializer};

/// Serializes `entries` as an object, preserving their order.
pub fn serialize_as_map<S: Serializer>(
    entries: &[(String, impl Serialize)],
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_map(entries.iter().map(|(key, value)| (key, value)))
}

pub fn serialize_turn_id<S: Serializer>(id: &TurnId, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(id)
}

/// Serializes `timestamp` in RFC 3339 format, without fractional seconds.
pub fn serialize_timestamp<S: Serializer>(
    timestamp: &Timestamp,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&format_args!("{timestamp:.0}"))
}

pub fn serialize_commit_hashes<S: Serializer>(
    commits: &[Commit],
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(commits.iter().map(|commit| &commit.hash))
}

pub fn serialize_byte_ranges<S: Serializer>(
    ranges: &[Range<usize>],
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(ranges.iter().map(|range| (range.start, range.end)))
}

pub fn serialize_line_ranges<S: Serializer>(
    ranges: &[RangeInclusive<u32>],
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(ranges.iter().map(|range| (range.start(), range.end())))
}
