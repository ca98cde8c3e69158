//! A copied turn is indexed once, under the ID of the original.

use serde_json::{Value, json};

use super::records::*;
use crate::support::TestRepo;

/// Asserts that the turn `shared` of `original` keeps its ID and reply whenever `copy` is indexed too.
#[track_caller]
fn assert_counts_once(original: &[Value], copy: &[Value]) {
    let checkpoints = [build_checkpoint(1, original), build_checkpoint(2, copy)];
    let fields = ["prompt", "id", "session_id", "reply", "agent"];
    let expected = create_repo_with_records(original).export_fields(&fields);
    assert!(expected[0].starts_with("shared | "), "{expected:?}");
    for (order, is_incremental) in [([0, 1], false), ([0, 1], true), ([1, 0], true)] {
        let repo = TestRepo::new();
        for index in order {
            repo.write_checkpoint(&checkpoints[index]);
            if is_incremental {
                repo.assert_index_valid();
            }
        }
        assert_eq!(repo.export_fields(&["prompt"]), ["shared", "own"]);
        assert_eq!(repo.export_fields(&fields)[0], expected[0]);
    }
}

fn build_claude_turn() -> [Value; 2] {
    [build_claude_record(1, "user", "shared"), build_claude_record(2, "assistant", "Done.")]
}

#[test]
fn fork_with_new_ids_shares_turn() {
    let build_document = |id: &str, prompts: &[&str]| {
        let build_message = |(index, text): (usize, _)| {
            json!({
                "info": {"id": format!("{id}-{index}"), "role": "user", "time": {"created": 1_772_359_201_123 + index * 1000}},
                "parts": [{"type": "text", "text": text}],
            })
        };
        [
            json!({"info": {"id": id}, "messages": Vec::from_iter(prompts.iter().enumerate().map(build_message))}),
        ]
    };
    assert_counts_once(&build_document("a", &["shared"]), &build_document("b", &["shared", "own"]));
}

#[test]
fn compact_fork_shares_turn_with_native_original() {
    let build_prompt =
        |second, text| build_compact_record(second, "claude-code", "user", json!(text));
    assert_counts_once(&build_claude_turn(), &[build_prompt(1, "shared"), build_prompt(5, "own")]);
}

#[test]
fn import_by_another_agent_shares_turn() {
    let build_start = |second, id| {
        build_codex_record(
            second,
            "event_msg",
            json!({"type": "task_started", "turn_id": id, "started_at": 1772359201}),
        )
    };
    let import = [
        build_start(30, "external-import-turn-1"),
        build_codex_event(30, "user_message", "shared"),
        build_codex_event(30, "agent_message", "[external_agent_tool_call: zq]\n\nDone."),
        build_start(40, "t-2"),
        build_codex_event(40, "user_message", "own"),
    ];
    assert_counts_once(&build_claude_turn(), &import);
}

#[test]
fn deleting_either_copy_retains_turn_from_remaining_copy() {
    for deleted_id in ["s-1", "s-2"] {
        let repo = create_live_repo();
        let root = repo.path().to_str().unwrap();
        let get_path = |id: &str| {
            repo.home().join(format!(".factory/sessions/{}/{id}.jsonl", root.replace('/', "-")))
        };
        for (id, parent) in [("s-2", Some("s-1")), ("s-1", None)] {
            let header = json!({"type": "session_start", "id": id, "cwd": root, "parent": parent});
            let prompt = build_message_record(1, json!({"role": "user", "content": "shared"}));
            repo.write_file(get_path(id), encode_jsonl(&[header, prompt]));
        }
        assert_eq!(repo.export_fields(&["prompt", "session_id"]), ["shared | s-1"]);
        std::fs::remove_file(get_path(deleted_id)).unwrap();
        repo.assert_index_valid();
        assert_eq!(repo.export_fields(&["prompt"]), ["shared"]);
        assert!(repo.query_prompts(&["list", "--session", deleted_id]).is_empty());
    }
}

#[test]
fn same_prompt_in_same_second_of_unrelated_sessions_is_two_turns() {
    let repo = TestRepo::new();
    for number in [1, 2] {
        let fields = json!({"uuid": format!("u-{number}"), "timestamp": "2026-03-01T10:00:00Z"});
        repo.write_checkpoint(&build_checkpoint(
            number,
            &[extend_record(build_claude_record(0, "user", "lint"), fields)],
        ));
    }
    assert_eq!(repo.export_fields(&["prompt"]), ["lint", "lint"]);
}

#[test]
fn duplicate_appended_records_do_not_change_reply_or_token_count() {
    let [prompt, mut reply] = build_claude_turn();
    reply["message"]["usage"] = json!({"output_tokens": 7});
    let mut records = vec![prompt, reply.clone(), build_claude_record(3, "user", "own")];
    let repo = create_live_repo();
    for record in [reply, build_claude_record(4, "assistant", "Also done.")] {
        write_live_claude_file(&repo, "s-1.jsonl", &records);
        repo.assert_index_valid();
        records.push(record);
    }
    write_live_claude_file(&repo, "s-1.jsonl", &records);
    assert_eq!(
        repo.export_fields(&["prompt", "reply", "token_count"]),
        ["shared | Done. | 7", "own | Also done. | -"]
    );
}
