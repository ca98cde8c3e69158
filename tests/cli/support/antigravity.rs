//! Antigravity's transcript, which the agent writes only after a turn has ended.

use serde_json::json;

/// Returns the two JSONL records of the turn at `turn_index`. `timestamp` is in RFC 3339 format.
pub fn format_turn(turn_index: usize, timestamp: &str, prompt: &str) -> String {
    let request = format!("<USER_REQUEST>\n{prompt}\n</USER_REQUEST>");
    let input = json!({"step_index": 2 * turn_index, "source": "USER_EXPLICIT",
        "type": "USER_INPUT", "created_at": timestamp, "content": request});
    let response = json!({"step_index": 2 * turn_index + 1, "source": "MODEL",
        "type": "PLANNER_RESPONSE", "created_at": timestamp, "content": "Done."});
    format!("{input}\n{response}\n")
}

/// Returns the path of the live session `session_id`, relative to the home directory.
pub fn get_live_session_path(session_id: &str) -> String {
    format!(
        ".gemini/antigravity-cli/brain/{session_id}/.system_generated/logs/transcript_full.jsonl"
    )
}
