//! Entire's JSON files. Every field is optional, and a field of the wrong type is ignored.

use jiff::Timestamp;

use crate::source::checkpoint_id::CheckpointId;
use crate::source::content::SlotMetadata;
use crate::transcript::Json;

/// Parses a `metadata.json`. Returns `None` unless `bytes` is a JSON object.
pub fn parse_slot_metadata(bytes: &[u8]) -> Option<SlotMetadata> {
    let json = Json::parse_lossy(bytes).ok().filter(Json::is_object)?;
    let get_text = |key| to_non_blank_string(&json[key]);
    let get_offset = |key| match json[key] {
        Json::Number(_) => json[key].to_u64().filter(|offset| *offset > 0),
        _ => None,
    };
    let first_agent = json["agents"].as_array().first().unwrap_or(&json["agents"]);
    let created_at = json["created_at"].as_str().parse::<Timestamp>().ok();
    Some(SlotMetadata {
        session_id: get_text("session_id").and_then(normalize_session_id),
        // Go serializes an unset time as the year 1.
        created_at: created_at.map(|time| time.as_millisecond()).filter(|millis| *millis > 0),
        agent: (get_text("agent").or_else(|| first_agent.to_non_empty_string()))
            .filter(|name| !["Agent", "Unknown"].contains(&name.as_str())),
        model: get_text("model"),
        branch: get_text("branch"),
        kind: get_text("kind"),
        review_prompt: get_text("review_prompt"),
        turn_id: get_text("turn_id"),
        files_touched: json["files_touched"]
            .as_array()
            .iter()
            .filter_map(to_non_blank_string)
            .collect(),
        transcript_offset: get_offset("checkpoint_transcript_start")
            .or_else(|| get_offset("transcript_lines_at_start"))
            .unwrap_or(0),
    })
}

/// Parses `entire-deleted-checkpoints.json`. Returns `None` unless `bytes` is a JSON object.
pub fn parse_deleted_ids(bytes: &[u8]) -> Option<Vec<CheckpointId>> {
    let json = Json::parse_lossy(bytes).ok().filter(Json::is_object)?;
    let ids = json["checkpoint_ids"].as_array().iter();
    Some(ids.filter_map(|id| CheckpointId::parse(id.as_str())).collect())
}

fn to_non_blank_string(value: &Json) -> Option<String> {
    Some(value.as_str()).filter(|text| !text.trim().is_empty()).map(String::from)
}

/// Strips the date prefix of early Entire releases. Returns `None` for a placeholder.
fn normalize_session_id(mut session_id: String) -> Option<String> {
    const DATE_PATTERN: &[u8] = b"0000-00-00-";
    const UUID_LENGTH: usize = 36;
    let pattern = session_id.bytes().map(|byte| if byte.is_ascii_digit() { b'0' } else { byte });
    // Only a date before a complete UUID is a prefix: some agents' own IDs start with a date.
    if session_id.len() == DATE_PATTERN.len() + UUID_LENGTH
        && pattern.take(DATE_PATTERN.len()).eq(DATE_PATTERN.iter().copied())
    {
        session_id.drain(..DATE_PATTERN.len());
    }
    (!is_placeholder_id(&session_id)).then_some(session_id)
}

/// Returns whether unrelated sessions share `session_id`.
pub fn is_placeholder_id(session_id: &str) -> bool {
    matches!(session_id, "unknown" | "session" | "REDACTED")
}
