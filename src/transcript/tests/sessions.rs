//! Tests of state that spans records (prompt queues, forks and subagents), and of agent detection.

use serde_json::{Value, json};

use super::support::{build_assistant_record, build_user_record, collect_prompts, decode_records};
use crate::transcript::canonicalize_agent_name;

fn build_queue_record(operation: &str, content: Option<&str>) -> Value {
    json!({"type": "queue-operation", "operation": operation, "content": content})
}

fn build_codex_record(record_type: &str, payload: Value) -> Value {
    json!({"timestamp": "2026-03-01T10:00:00Z", "type": record_type, "payload": payload})
}

fn build_codex_event(text: &str) -> Value {
    build_codex_record("event_msg", json!({"type": "user_message", "message": text}))
}

fn build_codex_item(text: &str) -> Value {
    let content = json!([{"type": "input_text", "text": text}]);
    build_codex_record(
        "response_item",
        json!({"type": "message", "role": "user", "content": content}),
    )
}

#[test]
fn queued_prompt_yields_one_turn_for_each_delivery_path() {
    let build_attachment = |text| json!({"type": "attachment", "attachment": {"type": "queued_command", "prompt": text}});
    let transcript = decode_records(&[
        build_user_record("start"),
        build_queue_record("enqueue", Some("canceled")),
        build_queue_record("popAll", None),
        build_queue_record("enqueue", Some("submitted")),
        build_queue_record("dequeue", None),
        build_user_record("submitted"),
        build_queue_record("enqueue", Some("inserted")),
        build_queue_record("enqueue", Some("attached")),
        build_queue_record("remove", None),
        build_queue_record("remove", None),
        build_assistant_record("Working."),
        build_attachment("attached"),
        build_attachment("only attached"),
        build_queue_record("enqueue", Some("attached first")),
        build_queue_record("enqueue", Some("inserted")),
        build_attachment("attached first"),
        build_queue_record("remove", None),
        build_queue_record("dequeue", None),
        build_user_record("inserted"),
    ]);
    let expected = [
        "start",
        "submitted",
        "inserted",
        "attached",
        "only attached",
        "attached first",
        "inserted",
    ];
    assert_eq!(collect_prompts(&transcript), expected);
}

#[test]
fn queued_prompt_without_dequeue_record_yields_turn() {
    let transcript = decode_records(&[
        build_user_record("start"),
        build_queue_record("enqueue", Some("never dequeued")),
        build_assistant_record("Started."),
        build_user_record("next"),
        build_queue_record("remove", None),
        json!({"type": "attachment", "attachment": {"type": "queued_command", "prompt": "never dequeued"}}),
        build_queue_record("enqueue", Some("sent without dequeue")),
        build_user_record("sent without dequeue"),
        build_queue_record("enqueue", Some("still queued")),
    ]);
    let expected = ["start", "never dequeued", "next", "sent without dequeue", "still queued"];
    assert_eq!(collect_prompts(&transcript), expected);
    assert_eq!(transcript.turns[0].reply, "Started.");
}

#[test]
fn sidechain_prompt_yields_turn_only_in_subagent_transcript() {
    let mut sidechain_record = build_user_record("look around");
    sidechain_record["isSidechain"] = json!(true);
    assert_eq!(
        collect_prompts(&decode_records(&[build_user_record("go"), sidechain_record.clone()])),
        ["go"]
    );
    assert_eq!(decode_records(&[sidechain_record]).turns[0].subagent_depth, 1);
}

#[test]
fn codex_item_and_event_of_same_prompt_yield_one_turn() {
    let records = [
        build_codex_item("yes"),
        build_codex_event("yes"),
        build_codex_event("yes"),
        build_codex_item("yes"),
        build_codex_item("a"),
        build_codex_event("b"),
    ];
    let transcript = decode_records(&records);
    assert_eq!(collect_prompts(&transcript), ["yes", "yes", "a", "b"]);
    assert_ne!(transcript.turns[0].key, transcript.turns[1].key);
}

#[test]
fn codex_fork_sets_copied_from_on_inherited_turns() {
    let source = json!({"subagent": {"thread_spawn": {"parent_thread_id": "01", "depth": 2}}});
    let build_task_record =
        |id| build_codex_record("event_msg", json!({"type": "task_started", "turn_id": id}));
    let transcript = decode_records(&[
        build_codex_record(
            "session_meta",
            json!({"id": "03", "forked_from_id": "01", "source": source}),
        ),
        build_codex_record("session_meta", json!({"id": "01"})),
        build_task_record("02"),
        build_codex_event("copied"),
        build_task_record("04"),
        build_codex_event("its own"),
    ]);
    let copied_from: Vec<_> =
        transcript.turns.iter().map(|turn| turn.copied_from.as_deref()).collect();
    assert_eq!(copied_from, [Some("01"), None]);
    let session = transcript.session;
    assert_eq!(
        (session.id.unwrap(), session.parent_id.unwrap(), session.subagent_depth),
        ("03".into(), "01".into(), 2)
    );
}

#[test]
fn decode_supports_kiro_ide_schema() {
    let build_message = |role, text| json!({"message": {"role": role, "content": text}});
    let transcript = decode_records(&[
        json!({"history": [build_message("user", "go"), build_message("assistant", "Gone.")]}),
    ]);
    let turn = &transcript.turns[0];
    assert_eq!((transcript.agent, &*turn.prompt, &*turn.reply), (Some("Kiro"), "go", "Gone."));
}

#[test]
fn agent_aliases_canonicalize_to_display_name() {
    for alias in ["claude", "claude-code", "Claude Code", "CLAUDE_CODE"] {
        assert_eq!(canonicalize_agent_name(alias), Some("Claude Code"));
    }
    assert_eq!(canonicalize_agent_name("factoryai-droid"), Some("Factory AI Droid"));
    assert_eq!(canonicalize_agent_name("omp"), Some("Oh My Pi"));
    assert_eq!(["Agent", "compact", ""].map(canonicalize_agent_name), [None; 3]);
}
