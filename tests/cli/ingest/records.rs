//! Builds the records of each agent. `second` determines a record's ID and timestamp.

use serde_json::{Value, json};

use crate::support::{CheckpointBuilder, TestRepo, make_checkpoint_id};

pub fn format_timestamp(second: u32) -> String {
    format!("2026-03-01T10:00:{second:02}.250Z")
}

pub fn encode_jsonl(records: &[Value]) -> String {
    records.iter().map(|record| format!("{record}\n")).collect()
}

/// Returns `record` with the members of `fields` added.
pub fn extend_record(mut record: Value, fields: Value) -> Value {
    record.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    record
}

pub fn build_claude_record(second: u32, role: &str, content: impl Into<Value>) -> Value {
    json!({
        "type": role, "uuid": format!("u-{second}"), "timestamp": format_timestamp(second),
        "sessionId": "s-1", "version": "2.1.361", "message": {"role": role, "content": content.into()},
    })
}

pub fn build_codex_record(second: u32, record_type: &str, payload: Value) -> Value {
    json!({"timestamp": format_timestamp(second), "type": record_type, "payload": payload})
}

pub fn build_codex_event(second: u32, event_type: &str, message: &str) -> Value {
    build_codex_record(second, "event_msg", json!({"type": event_type, "message": message}))
}

pub fn build_copilot_event(second: u32, event_type: &str, data: Value) -> Value {
    json!({"type": event_type, "data": data, "id": format!("e-{second}"), "timestamp": format_timestamp(second)})
}

pub fn build_gemini_message(second: u32, message_type: &str, text: &str) -> Value {
    json!({"id": format!("m-{second}"), "timestamp": format_timestamp(second), "type": message_type, "content": [{"text": text}]})
}

/// Builds a `message` record of Pi, Oh My Pi or Droid.
pub fn build_message_record(second: u32, message: Value) -> Value {
    json!({"type": "message", "id": format!("m-{second}"), "timestamp": format_timestamp(second), "message": message})
}

pub fn build_compact_record(second: u32, agent: &str, role: &str, content: Value) -> Value {
    json!({"v": 1, "agent": agent, "type": role, "ts": format_timestamp(second), "content": content})
}

/// Builds a checkpoint of the session `s-{number}`, whose commit changed `src/net.rs`.
pub fn build_checkpoint(number: usize, records: &[Value]) -> CheckpointBuilder {
    let metadata = json!({
        "session_id": format!("s-{number}"), "created_at": format!("2026-03-01T11:0{number}:00Z"),
        "branch": "fix-login", "files_touched": ["src/net.rs"],
    });
    CheckpointBuilder::new(&make_checkpoint_id(number))
        .add_slot(metadata, &[("full.jsonl", &encode_jsonl(records))])
}

pub fn create_repo_with_records(records: &[Value]) -> TestRepo {
    let repo = TestRepo::new();
    repo.write_checkpoint(&build_checkpoint(1, records));
    repo
}

/// Writes `records` as the live Claude Code file `name`, with the repository as working directory.
pub fn write_live_claude_file(repo: &TestRepo, name: &str, records: &[Value]) {
    let root = repo.path().to_str().unwrap();
    let mut slug = root.replace(|character: char| !character.is_ascii_alphanumeric(), "-");
    if slug.len() > 200 {
        slug.replace_range(200.., "-1a2b3c");
    }
    let records = Vec::from_iter(
        records.iter().map(|record| extend_record(record.clone(), json!({"cwd": root}))),
    );
    repo.write_file(
        repo.home().join(format!(".claude/projects/{slug}/{name}")),
        encode_jsonl(&records),
    );
}

pub fn create_live_repo() -> TestRepo {
    let repo = TestRepo::new();
    repo.run_cli(&["sources", "add", "live"]).expect_success();
    repo
}
