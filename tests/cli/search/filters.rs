//! The filters of `search`, `list`, `stats` and `export`.

use serde_json::{Value, json};

use crate::support::{
    CHECKPOINT_BRANCH, CheckpointBuilder, CommandOutput, SessionBuilder, TestRepo, extract_strings,
    make_checkpoint_id,
};

type TurnPredicate<'a> = &'a dyn Fn(&Value) -> bool;

#[test]
fn all_commands_return_exactly_turns_that_pass_filters() {
    let repo = TestRepo::with_sample_history();
    let all_turns = repo.export_turns();
    let edits_file =
        |turn: &Value, file: &str| turn["files_touched"].as_array().unwrap().contains(&json!(file));
    let is_in_sessions = |turn: &Value, session_indexes: &[usize]| {
        session_indexes.iter().any(|index| turn["session_id"] == format!("s-{index}"))
    };
    let cases: &[(&[&str], TurnPredicate)] = &[
        (&["--agent", "CLAUDE"], &|_| true),
        (&["--agent", "claude-code", "--agent", "codex"], &|_| true),
        (&["--branch", "MAIN"], &|turn| turn["branch"] == "main"),
        (&["--branch", "main", "--branch", "feature/login"], &|turn| turn["branch"] != "main-old"),
        (&["--kind", "Agent_Review"], &|turn| is_in_sessions(turn, &[7])),
        (&["--model", "sonnet"], &|turn| turn["model"] == "Sonnet-5"),
        (&["--author", "ops", "--model", "opus"], &|turn| is_in_sessions(turn, &[6, 8, 10])),
        (&["--files", "ui/menu"], &|turn| edits_file(turn, "src/ui/Menu.tsx")),
        (&["--files", "src/*.rs"], &|turn| edits_file(turn, "src/net.rs")),
        (&["--session", "s-11"], &|turn| is_in_sessions(turn, &[11])),
        (&["--checkpoint", &make_checkpoint_id(3)[..6]], &|turn| is_in_sessions(turn, &[3])),
        (&["--commits", "HEAD~1"], &|turn| is_in_sessions(turn, &[8])),
        (&["--commits", "HEAD~3..HEAD"], &|turn| is_in_sessions(turn, &[7, 8, 0])),
        (&["--after", "2026-03-11"], &|turn| is_in_sessions(turn, &[10, 11])),
        (&["--since", "2026-03-02T10:00:00Z", "--until", "2026-03-04"], &|turn| {
            is_in_sessions(turn, &[1, 2])
        }),
    ];
    for (flags, predicate) in cases {
        let matching_turns: Vec<_> =
            all_turns.iter().filter(|turn| predicate(turn)).cloned().collect();
        let expected = extract_strings(&json!(matching_turns), "id");
        assert!(!expected.is_empty());
        let run_with_filters = |args: &[&str]| repo.run_json(&[args, flags].concat());
        for command in [&["list"][..], &["search", "fix"]] {
            let page = run_with_filters(&[command, &["--limit", "0", "--sort", "oldest"]].concat());
            assert_eq!(extract_strings(&page["results"], "id"), expected, "{command:?} {flags:?}");
        }
        assert_eq!(run_with_filters(&["stats"])["turns"], expected.len(), "{flags:?}");
        let exported = repo.run_cli(&[&["export"], *flags].concat()).expect_success();
        assert_eq!(exported.lines().count(), expected.len(), "{flags:?}");
    }
}

#[test]
fn filter_applies_before_ranking() {
    let repo = TestRepo::new();
    let high_scoring_session =
        (0..1000).fold(SessionBuilder::new("s-1"), |session, _| session.add_prompt("retry retry"));
    let codex_records = [
        json!({"type": "session_meta", "payload": {"id": "s-2"}}),
        json!({"type": "event_msg", "payload": {"type": "user_message", "message": "perhaps retry it some day"}}),
    ];
    let codex_records = codex_records.map(|mut line| {
        line["timestamp"] = json!("2026-01-01T00:00:00Z");
        format!("{line}\n")
    });
    let low_scoring_checkpoint = CheckpointBuilder::new(&make_checkpoint_id(1)).add_slot(
        json!({"session_id": "s-2", "agent": "Codex"}),
        &[("full.jsonl", &codex_records.concat())],
    );
    repo.write_checkpoints(
        CHECKPOINT_BRANCH,
        &[
            CheckpointBuilder::new(&make_checkpoint_id(0)).add_session(&high_scoring_session),
            low_scoring_checkpoint,
        ],
    );
    let page = repo.run_json(&["search", "retry", "--agent", "codex"]);
    assert_eq!(page["total"], 1);
    assert_eq!(extract_strings(&page["results"], "prompt"), ["perhaps retry it some day"]);
}

#[test]
fn date_filters_use_local_time_zone() {
    let repo = TestRepo::new();
    let session = SessionBuilder::new("s-1")
        .with_timestamp("2026-03-02T22:00:00-05:00")
        .add_prompt("late at night");
    repo.write_checkpoint(&CheckpointBuilder::new(&make_checkpoint_id(0)).add_session(&session));
    let list_in_zone = |zone| {
        CommandOutput::from_command(
            repo.build_command(&["list", "--after", "2026-03-02", "--before", "2026-03-03"])
                .env("TZ", zone),
        )
        .expect_success()
    };
    assert!(list_in_zone("America/New_York").contains("2026-03-02"));
    assert_eq!(list_in_zone("UTC"), "");
}

#[test]
fn time_filters_accept_relative_dates_and_reject_invalid_values() {
    let repo = TestRepo::new();
    let format_days_ago = |days: i64| {
        (jiff::Timestamp::now() - jiff::SignedDuration::from_hours(24 * days)).to_string()
    };
    let session = SessionBuilder::new("s-1")
        .with_timestamp(&format_days_ago(30))
        .add_prompt("old")
        .with_timestamp(&format_days_ago(5))
        .add_prompt("new");
    repo.write_checkpoint(&CheckpointBuilder::new(&make_checkpoint_id(0)).add_session(&session));
    assert_eq!(repo.query_prompts(&["list", "--after", "2 weeks ago"]), ["new"]);
    assert_eq!(repo.query_prompts(&["list", "--before", "9d"]), ["old"]);
    assert_eq!(repo.query_prompts(&["list", "--before", "yesterday"]), ["new", "old"]);
    assert_eq!(repo.run_json(&["list", "--after", "today"])["total"], 0);
    for invalid_time in ["soon", "2026-13-01", "03/01/2026", ""] {
        repo.run_cli(&["list", "--after", invalid_time]).expect_failure(2);
    }
    assert!(
        repo.run_cli(&["list", "--commits", "nowhere..HEAD"]).expect_failure(1).contains("nowhere")
    );
}

#[test]
fn files_filter_finds_all_matches_among_hundreds_of_paths() {
    let repo = TestRepo::new();
    // Runs of matches and non-matches, with uppercase letters at both ends of short and long paths.
    let build_path = |index: usize| {
        let extension = if index / 150 == 1 { "md" } else { ["rs", "RS"][index % 2] };
        format!("{index:03}{}/file.{extension}", "Deep".repeat(index % 9))
    };
    let add_write_turn = |session: SessionBuilder, index| {
        session.add_prompt("fix it").add_write(&build_path(index), "new")
    };
    let session = (0..400).fold(SessionBuilder::new("s-1"), add_write_turn);
    repo.write_checkpoints(
        CHECKPOINT_BRANCH,
        &[CheckpointBuilder::new(&make_checkpoint_id(1)).add_session(&session)],
    );
    for (filter, expected_total) in [("*.rs", 250), ("file.MD", 150), ("deep", 355), ("399", 1)] {
        assert_eq!(
            repo.run_json(&["list", "--files", filter])["total"],
            expected_total,
            "{filter}"
        );
    }
}
