//! Live sessions, transcripts written after their checkpoint, and separate checkpoint repositories.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use serde_json::json;

use crate::support::{CheckpointBuilder, SessionBuilder, TestRepo, antigravity};

const CHECKPOINT_ID: &str = "aaaaaaaaaaa1";
const SESSION_ID: &str = "0b1e4c52-7d1a-4f60-9a55-3c2f8e7d6b41";
const OTHER_SESSION_ID: &str = "9c7d2a10-55e3-4b8f-8c01-6a4e2f9d3b77";

fn build_session_in(repo: &TestRepo, id: &str) -> SessionBuilder {
    SessionBuilder::new(id).with_cwd(repo.path().to_str().unwrap())
}

/// Returns the path of Claude Code's session `id` that runs in `repo`.
fn get_live_session_path(repo: &TestRepo, id: &str) -> PathBuf {
    let slug = repo
        .path()
        .to_str()
        .unwrap()
        .replace(|character: char| !character.is_ascii_alphanumeric(), "-");
    repo.home().join(format!(".claude/projects/{slug}/{id}.jsonl"))
}

fn write_live_session(repo: &TestRepo, session: &SessionBuilder) {
    repo.write_file(get_live_session_path(repo, &session.id), session.to_jsonl());
}

fn append_bytes(file: &Path, bytes: &[u8]) {
    fs::File::options().append(true).open(file).unwrap().write_all(bytes).unwrap();
}

fn build_repo_with_live_source() -> TestRepo {
    let repo = TestRepo::new();
    repo.run_cli(&["sources", "add", "live"]).expect_success();
    repo
}

/// Builds a checkpoint of Antigravity's session `id`, created at 10:30 with an empty transcript.
fn build_checkpoint_without_transcript(id: &str, prompts: &str) -> CheckpointBuilder {
    let metadata =
        json!({"session_id": id, "agent": "Antigravity", "created_at": "2026-03-01T10:30:00Z"});
    CheckpointBuilder::new(CHECKPOINT_ID)
        .add_slot(metadata, &[("full.jsonl", ""), ("prompt.txt", prompts)])
}

#[test]
fn transcript_written_after_checkpoint_is_indexed() {
    let repo = TestRepo::new();
    let file = repo.home().join(antigravity::get_live_session_path(SESSION_ID));
    repo.write_checkpoint(&build_checkpoint_without_transcript(SESSION_ID, ""));
    repo.commit_with_trailer(CHECKPOINT_ID, "Cap retries", &[]);
    assert!(repo.export_turns().is_empty());
    repo.write_file(&file, "");
    assert!(repo.export_turns().is_empty());

    append_bytes(
        &file,
        antigravity::format_turn(0, "2026-03-01T10:00:00Z", "cap them, token=abcd1234efgh")
            .as_bytes(),
    );
    append_bytes(
        &file,
        antigravity::format_turn(1, "2026-03-01T11:00:00Z", "after the checkpoint").as_bytes(),
    );
    let expected = format!("cap them, token=REDACTED | {CHECKPOINT_ID} | Cap retries");
    assert_eq!(repo.export_fields(&["prompt", "checkpoint_id", "commit_message"]), [expected]);

    let metadata = json!({"session_id": SESSION_ID, "created_at": "2026-03-01T11:30:00Z"});
    repo.write_checkpoint(
        &CheckpointBuilder::new("bbbbbbbbbbb2")
            .add_slot(metadata, &[("prompt.txt", "after the checkpoint")]),
    );
    assert_eq!(repo.export_fields(&["source"]), ["transcript", "prompt_file"]);
    repo.assert_index_valid();
    fs::remove_file(&file).unwrap();
    assert_eq!(repo.export_fields(&["prompt"]), ["after the checkpoint"]);
    repo.assert_index_valid();
}

#[test]
fn live_session_is_not_read_for_slot_with_prompts_or_path_like_id() {
    for (id, prompts, expected) in
        [(SESSION_ID, "recorded", &["recorded"][..]), ("../brain/x", "", &[])]
    {
        let repo = TestRepo::new();
        let private_turn = antigravity::format_turn(0, "2026-03-01T10:00:00Z", "private");
        repo.write_file(repo.home().join(antigravity::get_live_session_path(id)), private_turn);
        repo.write_checkpoint(&build_checkpoint_without_transcript(id, prompts));
        assert_eq!(repo.export_fields(&["prompt"]), expected);
    }
}

#[test]
fn live_sessions_are_indexed_only_while_source_is_enabled() {
    let repo = TestRepo::new();
    write_live_session(&repo, &build_session_in(&repo, SESSION_ID).add_prompt("not committed"));
    assert!(repo.export_turns().is_empty());
    repo.run_cli(&["sources", "add", "live"]).expect_success();
    assert_eq!(
        repo.export_fields(&["prompt", "checkpoint_id", "session_id"]),
        [format!("not committed | - | {SESSION_ID}")]
    );
    repo.assert_index_valid();
    repo.run_cli(&["sources", "remove", "live"]).expect_success();
    assert!(repo.export_turns().is_empty());
    repo.assert_index_valid();
}

#[test]
fn only_sessions_of_repository_and_its_worktrees_are_indexed() {
    let repo = build_repo_with_live_source();
    repo.commit_files("Start", &[]);
    let (other_repo, linked_worktree) =
        (repo.create_sibling("app-two"), repo.enter_directory("linked"));
    write_live_session(
        &other_repo,
        &build_session_in(&other_repo, SESSION_ID).add_prompt("of another project"),
    );
    write_live_session(
        &linked_worktree,
        &build_session_in(&linked_worktree, OTHER_SESSION_ID).add_prompt("in the worktree"),
    );
    assert!(repo.export_turns().is_empty());
    repo.run_git(&["worktree", "add", "--quiet", "--detach", "../linked"]);
    assert_eq!(repo.export_fields(&["prompt"]), ["in the worktree"]);
    repo.assert_index_valid();
}

#[test]
fn incrementally_read_session_equals_full_read() {
    let repo = build_repo_with_live_source();
    let mut session =
        build_session_in(&repo, SESSION_ID).add_prompt("recorded").add_reply("Early.");
    repo.write_checkpoint(&CheckpointBuilder::new(CHECKPOINT_ID).add_session(&session));
    for prompt in ["yes", "yes", "last"] {
        session = session
            .add_reply("Late.")
            .add_prompt(prompt)
            .add_reply("Done.")
            .add_edit("a.rs", "x", "y");
    }
    let file = get_live_session_path(&repo, SESSION_ID);
    repo.write_file(&file, "");
    for chunk in session.to_jsonl().as_bytes().chunks(450) {
        append_bytes(&file, chunk);
        repo.assert_index_valid();
        assert_eq!(repo.read_index_status()["gaps"]["unreadable_records"], 0);
    }
    let expected = ["recorded | 0 | ", "yes | 1 | a.rs", "yes | 2 | a.rs", "last | 3 | a.rs"];
    assert_eq!(repo.export_fields(&["prompt", "turn_index", "files_touched"]), expected);
}

#[test]
fn rewriting_or_deleting_live_session_removes_its_turns() {
    let repo = build_repo_with_live_source();
    for prompts in [&["one", "two"][..], &["uno", "dos", "tres"], &["ein"]] {
        write_live_session(
            &repo,
            &prompts.iter().fold(build_session_in(&repo, SESSION_ID), |session, prompt| {
                session.add_prompt(prompt)
            }),
        );
        assert_eq!(repo.export_fields(&["prompt"]), prompts);
    }
    fs::remove_file(get_live_session_path(&repo, SESSION_ID)).unwrap();
    assert!(repo.export_turns().is_empty());
    repo.assert_index_valid();
}

#[test]
fn codex_session_retains_turns_after_compression() {
    let repo = build_repo_with_live_source();
    let header = json!({"type": "session_meta", "payload": {"id": SESSION_ID, "cwd": repo.path()}});
    let prompt = json!({"timestamp": "2026-03-01T10:00:00Z", "type": "event_msg",
        "payload": {"type": "user_message", "message": "cap the retries"}});
    let text = format!("{header}\n{prompt}\n");
    let file = repo
        .home()
        .join(format!(".codex/sessions/2026/03/01/rollout-2026-03-01T10-00-00-{SESSION_ID}.jsonl"));
    repo.write_file(&file, &text);
    let before = repo.export_fields(&["id", "session_id", "prompt"]);
    assert!(before[0].ends_with(&format!("{SESSION_ID} | cap the retries")));
    repo.write_file(
        file.with_extension("jsonl.zst"),
        zstd::encode_all(text.as_bytes(), 0).unwrap(),
    );
    fs::remove_file(file).unwrap();
    assert_eq!(repo.export_fields(&["id", "session_id", "prompt"]), before);
}

#[test]
fn live_turn_retains_id_and_uses_text_from_checkpoint() {
    let repo = build_repo_with_live_source();
    let build_session =
        |text| build_session_in(&repo, SESSION_ID).add_prompt(text).add_reply("Done.");
    write_live_session(&repo, &build_session("log in as ann with swordfish"));
    let id = repo.export_fields(&["id"]).remove(0);
    let redacted = CheckpointBuilder::new(CHECKPOINT_ID)
        .add_session(&build_session("log in as ann with REDACTED"));
    for checkpoint in [redacted.clone(), redacted.clone().without_file("0/full.jsonl")] {
        repo.write_checkpoint(&checkpoint);
        let expected = format!("{id} | log in as ann with REDACTED | {CHECKPOINT_ID}");
        assert_eq!(repo.export_fields(&["id", "prompt", "checkpoint_id"]), [expected]);
    }
    repo.remove_checkpoint(&redacted);
    assert_eq!(repo.export_fields(&["id", "checkpoint_id"]), [format!("{id} | -")]);
    repo.assert_index_valid();
}

#[test]
fn secrets_in_live_session_are_redacted_and_not_searchable() {
    let repo = build_repo_with_live_source();
    let token = format!("ghp_{}", "a1B2".repeat(9));
    let session = build_session_in(&repo, SESSION_ID)
        .add_prompt(&format!("push with {token}"))
        .add_reply(&token);
    write_live_session(&repo, &session);
    assert_eq!(repo.export_fields(&["prompt", "reply"]), ["push with REDACTED | REDACTED"]);
    write_live_session(&repo, &session.add_prompt(&format!("again {token}")));
    assert_eq!(repo.export_fields(&["prompt"]), ["push with REDACTED", "again REDACTED"]);
    assert!(repo.query_prompts(&["search", &token]).is_empty());
}

#[test]
fn separate_checkpoint_repository_is_linked_to_local_commits() {
    let repo = TestRepo::new();
    let checkpoint_repo = repo.create_sibling("history");
    checkpoint_repo.write_checkpoint(
        &CheckpointBuilder::new(CHECKPOINT_ID)
            .add_session(&SessionBuilder::new("s-1").add_prompt("one"))
            .with_author("ann"),
    );
    repo.commit_with_trailer(CHECKPOINT_ID, "Cap retries", &[]);
    repo.run_cli(&["sources", "add", "../history"]).expect_success();
    assert_eq!(
        repo.run_json(&["sources", "list"])["sources"][0]["path"],
        json!(checkpoint_repo.path())
    );
    assert_eq!(
        repo.export_fields(&["prompt", "author", "commit_message"]),
        ["one | ann | Cap retries"]
    );

    let later_session =
        SessionBuilder::new("s-2").with_timestamp("2026-03-02T10:00:00Z").add_prompt("two");
    checkpoint_repo
        .write_checkpoint_ref(&CheckpointBuilder::new("bbbbbbbbbbb2").add_session(&later_session));
    assert_eq!(repo.export_fields(&["prompt"]), ["one", "two"]);

    let moved_path = repo.home().join("away");
    fs::rename(checkpoint_repo.path(), &moved_path).unwrap();
    assert!(repo.export_turns().is_empty());
    assert!(repo.read_index_status()["problems"][0].as_str().unwrap().contains("history"));
    fs::rename(&moved_path, checkpoint_repo.path()).unwrap();
    assert_eq!(repo.export_fields(&["prompt"]), ["one", "two"]);
    repo.assert_index_valid();

    repo.run_cli(&["sources", "remove", "../history"]).expect_success();
    assert!(repo.export_turns().is_empty());
    repo.assert_index_valid();
}

#[test]
fn sources_add_rejects_non_repository_and_own_repository() {
    let repo = TestRepo::new();
    repo.enter_directory("plain");
    assert!(
        repo.run_cli(&["sources", "add", "../plain"])
            .expect_failure(1)
            .contains("no git repository")
    );
    assert!(
        repo.run_cli(&["sources", "add", "."])
            .expect_failure(2)
            .contains("is the indexed repository")
    );
    assert_eq!(repo.run_json(&["sources", "list"])["sources"], json!([]));
}
