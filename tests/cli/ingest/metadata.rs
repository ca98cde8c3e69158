//! A turn's metadata is read from its transcript, or is marked as inherited.

use serde_json::{Value, json};

use super::records::*;
use crate::support::TestRepo;

#[test]
fn usage_has_same_definition_for_every_agent() {
    let mut claude_reply = build_claude_record(2, "assistant", "Done.");
    claude_reply["message"]["usage"] = json!({
        "input_tokens": 60, "output_tokens": 30, "cache_read_input_tokens": 500,
        "iterations": [{"type": "message", "input_tokens": 60}, {"type": "advisor_message", "input_tokens": 40, "output_tokens": 20}],
    });
    let codex_usage = json!({"input_tokens": 600, "cached_input_tokens": 500, "output_tokens": 50, "reasoning_output_tokens": 40, "total_tokens": 650});
    let gemini_usage =
        json!({"tokens": {"input": 600, "cached": 500, "output": 10, "thoughts": 40}});
    let build_opencode = |output| {
        [
            json!({"info": {"role": "user"}, "parts": [{"type": "text", "text": "go"}]}),
            json!({"info": {"role": "assistant", "tokens": {"total": 650, "input": 100, "output": output, "reasoning": 40, "cache": {"read": 500}}}}),
        ]
    };
    let transcripts = [
        [build_claude_record(1, "user", "go"), claude_reply],
        [
            build_codex_event(1, "user_message", "go"),
            build_codex_record(
                2,
                "event_msg",
                json!({"type": "token_count", "info": {"last_token_usage": codex_usage}}),
            ),
        ],
        [
            build_gemini_message(1, "user", "go"),
            extend_record(build_gemini_message(2, "gemini", "Done."), gemini_usage),
        ],
        [
            build_copilot_event(1, "user.message", json!({"content": "go"})),
            build_copilot_event(
                2,
                "session.usage_record",
                json!({"usage": {"inputTokens": 600, "cacheReadTokens": 500, "outputTokens": 50}}),
            ),
        ],
        [
            build_message_record(1, json!({"role": "user", "content": "go", "timestamp": 1})),
            build_message_record(
                2,
                json!({"role": "assistant", "usage": {"input": 100, "output": 50, "cacheRead": 500}}),
            ),
        ],
        build_opencode(10),
        build_opencode(50),
    ];
    let expected = json!({"input_tokens": 100, "output_tokens": 50, "cache_read_tokens": 500, "cache_write_tokens": null});
    for records in transcripts {
        let turn = &create_repo_with_records(&records).export_turns()[0];
        assert_eq!((&turn["usage"], &turn["token_count"]), (&expected, &json!(150)), "{records:?}");
    }
}

#[test]
fn files_are_inherited_only_by_turn_with_possible_edits() {
    let build_call = |second, name| {
        build_claude_record(second, "assistant", json!([{"type": "tool_use", "name": name}]))
    };
    let repo = create_repo_with_records(&[
        extend_record(build_claude_record(1, "user", "explain it"), json!({"gitBranch": "HEAD"})),
        build_call(2, "Read"),
        build_claude_record(3, "user", "run the generator"),
        build_call(4, "Bash"),
        build_claude_record(5, "user", "/exit"),
    ]);
    repo.commit_with_trailer(
        &build_checkpoint(1, &[]).id,
        "Generate",
        &[("src/net.rs", "generated\n")],
    );
    let select_fields =
        |turn: &Value| json!([turn["files_touched"], turn["inherited_fields"], turn["branch"]]);
    assert_eq!(
        Vec::from_iter(repo.export_turns().iter().map(select_fields)),
        [json!([[], [], "fix-login"]), json!([["src/net.rs"], ["files_touched"], "fix-login"])]
    );
    let causes = &repo.run_json(&["why", "src/net.rs"])["results"];
    assert_eq!((causes.as_array().unwrap().len(), &causes[0]["evidence"]), (1, &json!("commit")));
    assert!(!repo.query_prompts(&["why", "src/net.rs:1"]).contains(&"/exit".into()));
}

#[test]
fn turns_keep_transcript_order_and_invalid_timestamp_affects_no_other_turn() {
    let (first, last) = ("2026-03-01T10:00:00Z", "2026-03-01T10:03:00Z");
    for (timestamps, estimated_index) in [
        ([first, first, first, first], None),
        ([first, "2099-03-01T10:01:00Z", "2026-03-01T10:02:00Z", last], Some(1)),
        ([first, "2026-03-01T10:01:00Z", "2026-02-01T10:00:00Z", last], Some(2)),
        (["1999-03-01T10:00:00Z", first, first, last], Some(0)),
        ([first, "invalid", last, last], Some(1)),
        ([first, first, last, "2099-03-01T10:01:00Z"], Some(3)),
    ] {
        let build_prompt = |(index, timestamp): (u32, _)| {
            extend_record(
                build_claude_record(index, "user", format!("step {index}")),
                json!({"timestamp": timestamp}),
            )
        };
        let repo =
            create_repo_with_records(&Vec::from_iter((0..).zip(timestamps).map(build_prompt)));
        assert_eq!(
            repo.query_prompts(&["list"]),
            ["step 3", "step 2", "step 1", "step 0"],
            "{timestamps:?}"
        );
        for (index, turn) in repo.export_turns().iter().enumerate() {
            let is_estimated =
                turn["inherited_fields"].as_array().unwrap().contains(&json!("created_at"));
            assert_eq!(is_estimated, estimated_index == Some(index), "{timestamps:?}");
            assert_eq!(turn["created_at"] != timestamps[index], is_estimated, "{timestamps:?}");
        }
    }
}

#[test]
fn author_is_human_name_or_null() {
    for author in ["Entire Migration", "Unknown"] {
        let repo = TestRepo::new();
        let checkpoint =
            build_checkpoint(1, &[build_claude_record(1, "user", "go")]).with_author(author);
        repo.write_checkpoint(&checkpoint);
        assert_eq!(repo.export_fields(&["author"]), ["-"]);
        repo.commit_with_trailer(&checkpoint.id, "Go", &[("a.rs", "a")]);
        assert_eq!(
            repo.export_fields(&["author"]),
            [repo.run_git(&["log", "-1", "--format=%an"]).trim()]
        );
    }
}

#[test]
fn title_appended_to_live_file_applies_to_every_turn() {
    let repo = create_live_repo();
    let mut records =
        vec![build_claude_record(1, "user", "one"), build_claude_record(2, "user", "two")];
    for (record, expected) in [
        (json!({"type": "mode"}), "-"),
        (json!({"type": "ai-title", "aiTitle": "Generated"}), "Generated"),
        (json!({"type": "custom-title", "customTitle": "billing\nrework"}), "billing rework"),
        (build_claude_record(3, "user", "three"), "billing rework"),
        (json!({"type": "ai-title", "aiTitle": "Generated again"}), "billing rework"),
    ] {
        records.push(record);
        write_live_claude_file(&repo, "s-1.jsonl", &records);
        let mut titles = repo.export_fields(&["session_title"]);
        titles.dedup();
        assert_eq!(titles, [expected]);
    }
}

#[test]
fn unrecognized_data_is_reported_by_status_and_empty_result() {
    let repo = create_live_repo();
    let mut records = vec![build_claude_record(1, "user", "one")];
    write_live_claude_file(&repo, "s-1.jsonl", &records);
    assert!(!repo.run_cli(&["search", "zebra"]).stderr.contains("decode"));
    records.push(build_claude_record(2, "utterance", "zebra"));
    write_live_claude_file(&repo, "s-1.jsonl", &records);
    repo.write_checkpoint(&build_checkpoint(2, &[build_codex_event(1, "agent_message", "Done.")]));
    let expected = json!([
        {"agent": "Claude Code", "version": "2.1.361", "records": 1, "sessions_without_turns": 0},
        {"agent": "Codex", "version": null, "records": 0, "sessions_without_turns": 1},
    ]);
    assert_eq!(repo.read_index_status()["unrecognized"], expected);
    let message = "Claude Code 2.1.361: 1 unrecognized record";
    assert!(repo.run_cli(&["index", "status"]).expect_success().contains(message));
    assert!(repo.run_cli(&["search", "zebra"]).stderr.contains(message));

    write_live_claude_file(&repo, "s-1.jsonl", &records[..1]);
    assert_eq!(repo.read_index_status()["unrecognized"], json!([expected[1]]));
}

#[test]
fn oh_my_pi_edit_is_attributed_from_call_or_result() {
    let script = "@@:open src/net.rs\n@@:find\nold\n@@:rep\nconst CAP: u8 = 5;\n";
    let details = json!({"path": "src/net.rs", "diff": "-1|old\n+1|const CAP: u8 = 5;"});
    for (input, details) in [(script, json!({})), ("another syntax", details)] {
        let call =
            json!({"type": "toolCall", "id": "t", "name": "edit", "arguments": {"input": input}});
        let repo = create_repo_with_records(&[
            json!({"type": "title"}),
            build_message_record(1, json!({"role": "user", "content": "cap it"})),
            build_message_record(2, json!({"role": "assistant", "content": [call]})),
            build_message_record(
                3,
                json!({"role": "toolResult", "toolCallId": "t", "toolName": "edit", "details": details}),
            ),
        ]);
        repo.commit_with_trailer(
            &build_checkpoint(1, &[]).id,
            "Cap",
            &[("src/net.rs", "const CAP: u8 = 5;\n")],
        );
        assert_eq!(
            repo.run_json(&["why", "src/net.rs:1"])["results"][0]["evidence"],
            "edit",
            "{input}"
        );
    }
}

#[test]
fn secret_in_title_or_commit_subject_is_redacted() {
    let text = format!("rotate ghp_{}", "a1B2c3".repeat(6));
    let repo = create_repo_with_records(&[
        build_claude_record(1, "user", "go"),
        json!({"type": "ai-title", "aiTitle": text}),
    ]);
    repo.commit_with_trailer(&build_checkpoint(1, &[]).id, &text, &[("a.rs", "a")]);
    assert_eq!(
        repo.export_fields(&["session_title", "commit_message"]),
        ["rotate REDACTED | rotate REDACTED"]
    );
}

#[test]
fn text_output_marks_inherited_fields_and_suggests_hidden_kind() {
    let repo = TestRepo::new();
    let checkpoint = build_checkpoint(1, &[]).with_file("0/prompt.txt", "generate\n\n---\n\n/exit");
    repo.write_checkpoint(&checkpoint);
    let output = repo.run_cli(&["show", &checkpoint.id]).expect_success();
    assert!(output.contains(" (inherited)"), "{output}");
    assert!(output.contains("src/net.rs (inherited from the checkpoint)"), "{output}");
    assert!(
        repo.run_cli(&["search", "exit"])
            .stderr
            .contains("With --kind control you would get 1 turn.")
    );
}
