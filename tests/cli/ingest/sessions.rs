//! Merging of a session's slots into turns: deduplication, source precedence and checkpoint links.

use serde_json::{Value, json};

use crate::support::{CHECKPOINT_BRANCH, CheckpointBuilder, SessionBuilder, TestRepo, antigravity};

const ID_A: &str = "aaaaaaaaaaa1";
const ID_B: &str = "bbbbbbbbbbb2";
const ID_C: &str = "ccccccccccc3";
const PROMPT_SEPARATOR: &str = "\n\n---\n\n";

fn build_repo(checkpoints: &[CheckpointBuilder]) -> TestRepo {
    let repo = TestRepo::new();
    repo.write_checkpoints(CHECKPOINT_BRANCH, checkpoints);
    repo
}

/// Builds a checkpoint with one slot of session `s-1`, created at 30 minutes past `hour`.
fn build_slot_checkpoint(
    id: &str,
    hour: u32,
    offset: usize,
    files: &[(&str, &str)],
) -> CheckpointBuilder {
    let metadata = json!({"session_id": "s-1", "checkpoint_transcript_start": offset,
        "created_at": format!("2026-03-01T{hour}:30:00Z")});
    CheckpointBuilder::new(id).add_slot(metadata, files)
}

/// Returns each prompt with its checkpoint IDs, abbreviated to `A`, `B` and `C`.
fn export_prompt_checkpoints(repo: &TestRepo) -> Vec<String> {
    let abbreviate_ids =
        |row: &String| row.replace(ID_A, "A").replace(ID_B, "B").replace(ID_C, "C");
    repo.export_fields(&["prompt", "checkpoint_ids"]).iter().map(abbreviate_ids).collect()
}

#[test]
fn turn_metadata_comes_from_transcript_and_falls_back_to_slot() {
    let session =
        SessionBuilder::new("s-1").add_prompt("edit").add_reply("Sure.").add_edit("a.rs", "x", "y");
    let session =
        session.with_branch("topic").with_model("m-2").add_prompt("yes").add_reply("Good.");
    let metadata = json!({"session_id": "s-2", "created_at": "2026-03-02T00:00:00Z", "model": "m-3",
        "branch": "other", "files_touched": ["b.rs"], "agent": "gemini"});
    let prompt_only_checkpoint =
        CheckpointBuilder::new(ID_B).add_slot(metadata, &[("prompt.txt", "bare")]);
    let repo = build_repo(&[
        CheckpointBuilder::new(ID_A).add_session(&session).with_author("ann"),
        prompt_only_checkpoint,
    ]);
    let fields = ["prompt", "author", "agent", "branch", "model", "files_touched", "token_count"];
    let expected = [
        "edit | ann | Claude Code | main | m-1 | a.rs | 240",
        "yes | ann | Claude Code | topic | m-2 |  | 120",
        "bare | dev | Gemini CLI | other | m-3 | b.rs | -",
    ];
    assert_eq!(repo.export_fields(&fields), expected);
}

#[test]
fn turn_lists_checkpoints_created_during_it_and_has_longest_text() {
    let first = SessionBuilder::new("s-1").add_prompt("yes").add_reply("One.");
    let second = first.clone().add_reply("Two.");
    let third = second.clone().add_reply("Committed.").add_prompt("yes");
    let build_checkpoint = |id, session| CheckpointBuilder::new(id).add_session(session);
    let repo = build_repo(&[
        build_checkpoint(ID_C, &first),
        build_checkpoint(ID_B, &second),
        build_checkpoint(ID_A, &third),
    ]);
    assert_eq!(export_prompt_checkpoints(&repo), ["yes | C,B", "yes | A"]);
    assert_eq!(repo.export_turns()[0]["reply"], "One.\n\nTwo.\n\nCommitted.");
}

#[test]
fn turn_is_linked_to_each_of_its_checkpoints_after_finalization() {
    let session = SessionBuilder::new("s-1")
        .add_prompt("plan")
        .add_reply("So.")
        .add_prompt("do it")
        .add_reply("Done.");
    let build_checkpoint = |id, minute: u32, offset: u32| {
        let created_at = format!("2026-03-01T11:0{minute}:00Z");
        let fields = json!({"turn_id": "t-1", "created_at": created_at, "checkpoint_transcript_start": offset});
        CheckpointBuilder::new(id).add_session_with_metadata(&session, fields)
    };
    let repo = build_repo(&[build_checkpoint(ID_A, 1, 0), build_checkpoint(ID_B, 2, 2)]);
    assert_eq!(export_prompt_checkpoints(&repo), ["plan | A", "do it | A,B"]);
}

#[test]
fn newest_redaction_takes_precedence_among_equal_copies() {
    let format_prompt_record =
        |text: &str| SessionBuilder::new("s-1").add_prompt(text).add_reply(text).to_jsonl();
    let format_cursor =
        |text| json!({"role": "user", "message": {"content": [{"type": "text", "text": text}]}});
    let (plain, redacted) = ("log in with hunter2-and-then-some", "log in with REDACTED");
    let transcripts_without_ids = [plain, redacted].map(|text| format_cursor(text).to_string());
    for [old, new] in
        [[format_prompt_record(plain), format_prompt_record(redacted)], transcripts_without_ids]
    {
        let repo = build_repo(&[
            build_slot_checkpoint(ID_A, 10, 0, &[("full.jsonl", &old)]),
            build_slot_checkpoint(ID_B, 11, 0, &[("full.jsonl", &new)]),
        ]);
        assert_eq!(export_prompt_checkpoints(&repo), ["log in with REDACTED | A,B"]);
        assert!(repo.query_prompts(&["search", "hunter2"]).is_empty());
    }
}

#[test]
fn start_offsets_partition_imported_session() {
    let full_session =
        ["one", "two", "three"].iter().fold(SessionBuilder::new("s-1"), |session, prompt| {
            session.add_prompt(prompt).add_reply("Ok.")
        });
    let files = [("full.jsonl", &*full_session.to_jsonl())];
    let repo = build_repo(&[
        build_slot_checkpoint(ID_C, 10, 0, &files),
        build_slot_checkpoint(ID_A, 11, 2, &files),
        build_slot_checkpoint(ID_B, 12, 4, &files),
    ]);
    assert_eq!(export_prompt_checkpoints(&repo), ["one | C", "two | A", "three | B"]);
}

#[test]
fn incremental_slots_are_concatenated() {
    let full_session = SessionBuilder::new("s-1")
        .add_prompt("one")
        .add_reply("Start.")
        .add_reply("End.")
        .add_prompt("two")
        .to_jsonl();
    let (start, remainder) =
        full_session.split_at(full_session.match_indices('\n').nth(1).unwrap().0 + 1);
    let repo = build_repo(&[
        build_slot_checkpoint(ID_A, 10, 0, &[("full.jsonl", start)]),
        build_slot_checkpoint(ID_B, 11, 2, &[("full.jsonl", remainder)]),
    ]);
    assert_eq!(export_prompt_checkpoints(&repo), ["one | A", "two | B"]);
    assert_eq!(repo.export_turns()[0]["reply"], "Start.\n\nEnd.");
}

#[test]
fn prompts_of_pending_transcript_are_assigned_to_earlier_checkpoint() {
    let format_turn = |turn_index: usize, text| {
        antigravity::format_turn(turn_index, &format!("2026-03-01T1{turn_index}:00:00Z"), text)
            + "\n"
    };
    let build_late_checkpoint = |id, hour: u32, offset: usize, transcript: &str| {
        let metadata = json!({"session_id": "s-1", "agent": "Antigravity",
            "checkpoint_transcript_start": offset, "created_at": format!("2026-03-01T{hour}:30:00Z")});
        CheckpointBuilder::new(id)
            .add_slot(metadata, &[("full.jsonl", transcript), ("prompt.txt", "")])
    };
    let full_transcript = format_turn(0, "one") + &format_turn(1, "two") + &format_turn(2, "three");
    for (first, second, offset) in
        [("", "", 0), (&*format_turn(0, "one"), &*format_turn(0, "one"), 2)]
    {
        let repo = build_repo(&[
            build_late_checkpoint(ID_A, 10, 0, first),
            build_late_checkpoint(ID_B, 11, offset, second),
            build_late_checkpoint(ID_C, 12, offset, &full_transcript),
        ]);
        assert_eq!(repo.export_fields(&["checkpoint_id"]), [ID_A, ID_B, ID_C]);
    }
}

#[test]
fn prompt_file_adds_only_prompts_missing_from_transcripts() {
    let plan = format!("the plan{PROMPT_SEPARATOR}its second half");
    let transcript = SessionBuilder::new("s-1").add_prompt("yes").add_prompt(&plan).to_jsonl();
    let lagging_prompts =
        ["yes\n<file>attached</file>", &plan.replace(' ', "\u{a0}"), "not flushed"]
            .join(PROMPT_SEPARATOR);
    let extended_prompts =
        [&lagging_prompts, "<task-notification>x</task-notification>", "new", "yes"]
            .join(PROMPT_SEPARATOR);
    let repo = build_repo(&[
        build_slot_checkpoint(
            ID_A,
            10,
            0,
            &[("full.jsonl", &transcript), ("prompt.txt", &lagging_prompts)],
        )
        .with_file("0/context.md", ""),
        build_slot_checkpoint(ID_B, 11, 2, &[("prompt.txt", &extended_prompts)]),
        build_slot_checkpoint(ID_C, 12, 2, &[("prompt.txt", &extended_prompts)]),
    ]);
    let expected = ["yes | A", &format!("{plan} | A"), "not flushed | A", "new | B", "yes | B,C"];
    assert_eq!(export_prompt_checkpoints(&repo), expected);
    let sources = ["transcript", "transcript", "prompt_file", "prompt_file", "prompt_file"];
    assert_eq!(repo.export_fields(&["source"]), sources);
}

#[test]
fn checkpoint_without_new_prompt_is_linked_to_running_turn() {
    let two_turn_transcript = SessionBuilder::new("s-1")
        .add_prompt("one")
        .add_reply("Done.")
        .add_prompt("two")
        .to_jsonl();
    let (first, _) = two_turn_transcript.split_once('\n').unwrap();
    let repo = build_repo(&[
        build_slot_checkpoint(ID_A, 10, 0, &[("full.jsonl", first)]),
        build_slot_checkpoint(ID_B, 11, 1, &[("prompt.txt", "one")]),
        build_slot_checkpoint(ID_C, 12, 2, &[("full.jsonl", &two_turn_transcript)]),
    ]);
    assert_eq!(export_prompt_checkpoints(&repo), ["one | A,B", "two | C"]);

    let files = [("full.jsonl", &*two_turn_transcript)];
    repo.write_checkpoints(
        CHECKPOINT_BRANCH,
        &[build_slot_checkpoint(ID_B, 11, 1, &files), build_slot_checkpoint(ID_C, 12, 2, &files)],
    );
    assert_eq!(repo.query_prompts(&["list", "--checkpoint", ID_B]), ["two"]);
}

#[test]
fn compact_transcript_is_fallback_and_does_not_duplicate_native_turns() {
    let skill = json!({"type": "user", "isMeta": true, "message": {"content": "A skill's body"}});
    let native = SessionBuilder::new("s-1").add_prompt("one").add_record(skill).to_jsonl();
    let format_line = |second: u32, text| {
        let time = format!("2026-03-01T10:00:0{second}Z");
        format!("{}\n", json!({"v": 1, "type": "user", "ts": time, "content": [{"text": text}]}))
    };
    let compact =
        format_line(0, "one") + &format_line(1, "A skill's body") + &format_line(9, "one");
    let repo = build_repo(&[
        build_slot_checkpoint(ID_A, 10, 0, &[("full.jsonl", &native)]),
        build_slot_checkpoint(ID_B, 11, 2, &[("transcript.jsonl", &compact)]),
    ]);
    assert_eq!(export_prompt_checkpoints(&repo), ["one | A", "one | B"]);
    assert_eq!(repo.export_fields(&["source"]), ["transcript", "compact"]);
}

#[test]
fn forked_sessions_share_turns() {
    let parent =
        SessionBuilder::new("s-1").add_prompt("shared").add_reply("Yes.").add_prompt("shared too");
    let mut fork = parent.clone();
    fork.id = "s-0".into();
    let (first, second) =
        (CheckpointBuilder::new(ID_B).add_session(&parent), fork.add_prompt("own"));
    let repo = build_repo(&[CheckpointBuilder::new(ID_A).add_session(&second)]);
    assert_eq!(export_prompt_checkpoints(&repo), ["shared | A", "shared too | A", "own | A"]);
    repo.write_checkpoint(&first);
    assert_eq!(export_prompt_checkpoints(&repo), ["shared | B", "shared too | B", "own | A"]);
    assert_eq!(repo.query_prompts(&["list", "--session", "s-0"]).len(), 3);
    assert_eq!(repo.query_prompts(&["list", "--session", "s-1"]).len(), 2);
    repo.assert_index_valid();
    repo.remove_checkpoint(&first);
    assert_eq!(repo.export_fields(&["session_id"]), ["s-0"; 3]);
    repo.assert_index_valid();
}

#[test]
fn codex_fork_is_matched_by_text_and_order() {
    let format_record = |time: &str, kind, payload: Value| {
        let time = format!("2026-03-01T{time}Z");
        format!("{}\n", json!({"timestamp": time, "type": kind, "payload": payload}))
    };
    let format_prompt_record = |time, text| {
        format_record(time, "event_msg", json!({"type": "user_message", "message": text}))
    };
    let format_header = |time| format_record(time, "session_meta", json!({"id": "s-1"}));
    let parent = format_header("10:00:00")
        + &format_prompt_record("10:00:01", "yes")
        + &format_prompt_record("10:00:02", "yes");
    let fork =
        format_record("11:00:00", "session_meta", json!({"id": "s-2", "forked_from_id": "s-1"}))
            + &format_header("11:00:00")
            + &format_prompt_record("11:00:00", "yes")
            + &format_prompt_record("11:00:00", "yes")
            + &format_prompt_record("11:05:00", "yes");
    let metadata = json!({"session_id": "s-2", "created_at": "2026-03-01T11:30:00Z"});
    let repo =
        build_repo(&[CheckpointBuilder::new(ID_B).add_slot(metadata, &[("full.jsonl", &fork)])]);
    assert_eq!(export_prompt_checkpoints(&repo), ["yes | B"; 3]);
    repo.write_checkpoint(&build_slot_checkpoint(ID_A, 10, 0, &[("full.jsonl", &parent)]));
    assert_eq!(export_prompt_checkpoints(&repo), ["yes | A", "yes | A", "yes | B"]);
    repo.assert_index_valid();
}

#[test]
fn placeholder_session_id_does_not_merge_unrelated_sessions() {
    let format_cursor = |texts: &[&str]| {
        let format_line = |text| json!({"role": "user", "message": {"content": [{"type": "text", "text": text}]}});
        Vec::from_iter(texts.iter().map(|text| format_line(text).to_string())).join("\n")
    };
    let build_placeholder_checkpoint = |id, hour: u32, texts: &[&str]| {
        let time = format!("2026-03-01T{hour}:00:00Z");
        let metadata = json!({"session_id": "unknown", "created_at": time});
        CheckpointBuilder::new(id).add_slot(metadata, &[("full.jsonl", &format_cursor(texts))])
    };
    let repo = build_repo(&[
        build_placeholder_checkpoint(ID_A, 10, &["one", "yes"]),
        build_placeholder_checkpoint(ID_B, 11, &["one", "yes", "yes"]),
        build_placeholder_checkpoint(ID_C, 12, &["two", "yes"]),
    ]);
    assert_eq!(
        export_prompt_checkpoints(&repo),
        ["one | A", "yes | A", "yes | B", "two | C", "yes | C"]
    );
    assert_eq!(repo.read_index_status()["sessions"], 2);
}

#[test]
fn review_and_subagent_turns_have_distinct_kinds() {
    let review = json!({"kind": "agent_review", "review_prompt": format!("Review{PROMPT_SEPARATOR}this branch")});
    let task = SessionBuilder::new("s-1-task").add_prompt("find the callers").to_jsonl();
    let checkpoint = CheckpointBuilder::new(ID_A)
        .add_session(&SessionBuilder::new("s-1").add_prompt("typed"))
        .add_session_with_metadata(
            &SessionBuilder::new("s-2").with_timestamp("2026-03-02T10:00:00Z"),
            review,
        )
        .with_file("tasks/toolu_1/agent-a1.jsonl", task);
    let repo = build_repo(&[checkpoint]);
    let expected = [
        "typed | session | transcript",
        &format!("Review{PROMPT_SEPARATOR}this branch | agent_review | review_prompt"),
    ];
    assert_eq!(repo.export_fields(&["prompt", "kind", "source"]), expected);
    assert!(repo.query_prompts(&["search", "callers"]).is_empty());
    let actual = &repo.run_json(&["search", "callers", "--kind", "subagent"])["results"][0];
    assert_eq!(
        (&actual["subagent_depth"], &actual["parent_checkpoint_id"]),
        (&json!(1), &json!(ID_A))
    );
}
