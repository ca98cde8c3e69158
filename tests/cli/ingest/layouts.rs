//! Every checkpoint storage layout, in every kind of repository.

use serde_json::json;

use crate::support::{
    CHECKPOINT_BRANCH, CheckpointBuilder, SessionBuilder, TestRepo, make_checkpoint_id,
};

const ID_A: &str = "aaaaaaaaaaa1";
const ID_B: &str = "bbbbbbbbbbb2";
const ULID: &str = "01JNBX5QZ0ABCDEFGHJKMNPQ7A";
const ORIGIN_BRANCH: &str = "refs/remotes/origin/entire/checkpoints/v1";

/// Builds a checkpoint with one turn, in a session whose ID is the checkpoint ID.
fn build_checkpoint_with_prompt(id: &str, prompt: &str) -> CheckpointBuilder {
    CheckpointBuilder::new(id)
        .add_session(&SessionBuilder::new(id).add_prompt(prompt).add_reply("Done."))
}

fn export_sorted_prompts(repo: &TestRepo) -> Vec<String> {
    let mut prompts = repo.export_fields(&["prompt"]);
    prompts.sort();
    prompts
}

fn clone_repository(source: &TestRepo, options: &[&str]) -> TestRepo {
    source.run_git(&["config", "uploadpack.allowFilter", "true"]);
    let (clone, url) =
        (source.enter_directory("clone"), format!("file://{}", source.path().display()));
    clone.run_git(&[&["clone", "--quiet"], options, &[&url, "."]].concat());
    clone
}

#[test]
fn checkpoint_in_several_refs_is_indexed_once() {
    let repo = TestRepo::new();
    repo.write_checkpoint_ref(&build_checkpoint_with_prompt(ULID, "only in a ref"));
    repo.write_checkpoints(
        ORIGIN_BRANCH,
        &[
            build_checkpoint_with_prompt(ID_A, "only on origin"),
            build_checkpoint_with_prompt(ID_B, "everywhere"),
        ],
    );
    repo.write_checkpoint(&build_checkpoint_with_prompt(ID_B, "everywhere"));
    repo.write_checkpoint_ref(&build_checkpoint_with_prompt(ID_B, "everywhere"));
    for _ in ["loose", "packed"] {
        assert_eq!(export_sorted_prompts(&repo), ["everywhere", "only in a ref", "only on origin"]);
        assert_eq!(repo.read_index_status()["checkpoints"], 3);
        repo.run_git(&["pack-refs", "--all"]);
    }
    repo.assert_index_valid();
}

#[test]
fn highest_precedence_layout_is_used() {
    let repo = TestRepo::new();
    let refs_by_precedence = [
        CHECKPOINT_BRANCH,
        "refs/entire/checkpoints/v1.1",
        "refs/entire/checkpoints/v2/main",
        "refs/heads/entire/sessions/v1",
        "refs/heads/entire/sessions-legacy",
    ];
    let per_checkpoint_ref = build_checkpoint_with_prompt(ID_A, "").ref_name();
    repo.write_checkpoint_ref(&build_checkpoint_with_prompt(ID_A, &per_checkpoint_ref));
    for name in refs_by_precedence {
        repo.write_checkpoints(name, &[build_checkpoint_with_prompt(ID_A, name)]);
    }
    for name in [per_checkpoint_ref.as_str()].into_iter().chain(refs_by_precedence) {
        assert_eq!(export_sorted_prompts(&repo), [name]);
        repo.run_git(&["update-ref", "-d", name]);
    }
    assert!(export_sorted_prompts(&repo).is_empty());
    repo.assert_index_valid();
}

#[test]
fn stale_branch_does_not_override_finalized_checkpoint() {
    let repo = TestRepo::new();
    repo.write_checkpoint(&build_checkpoint_with_prompt(ID_A, "stale"));
    repo.run_git(&["update-ref", ORIGIN_BRANCH, CHECKPOINT_BRANCH]);
    repo.write_checkpoints(
        ORIGIN_BRANCH,
        &[build_checkpoint_with_prompt(ID_A, "finalized on origin")],
    );
    assert_eq!(export_sorted_prompts(&repo), ["finalized on origin"]);
    repo.write_checkpoint(&build_checkpoint_with_prompt(ID_B, "diverged"));
    assert_eq!(export_sorted_prompts(&repo), ["diverged", "finalized on origin"]);
    repo.write_checkpoint(&build_checkpoint_with_prompt(ID_A, "redacted here"));
    assert_eq!(export_sorted_prompts(&repo), ["diverged", "redacted here"]);
    repo.assert_index_valid();
}

#[test]
fn shadow_branches_and_malformed_refs_are_ignored() {
    let repo = TestRepo::new();
    repo.write_checkpoint(&build_checkpoint_with_prompt(ID_A, "kept"));
    repo.write_checkpoints(
        "refs/heads/entire/1a2b3c4-5d6e7f",
        &[build_checkpoint_with_prompt(ID_B, "not redacted")],
    );
    let wrong_shard_checkpoint = build_checkpoint_with_prompt(ULID, "in the wrong shard");
    repo.write_checkpoint_ref(&wrong_shard_checkpoint);
    repo.run_git(&[
        "update-ref",
        &format!("refs/entire/checkpoints/01/{ULID}"),
        &wrong_shard_checkpoint.ref_name(),
    ]);
    repo.run_git(&["update-ref", "-d", &wrong_shard_checkpoint.ref_name()]);
    repo.run_git(&["switch", "--quiet", "--orphan", "entire/1a2b3c4"]);
    repo.commit_with_trailer(ID_A, "Snapshot", &[]);
    repo.run_git(&["switch", "--quiet", "--orphan", "entire/feature"]);
    repo.commit_with_trailer(ID_A, "Real work", &[]);
    assert_eq!(repo.export_turns()[0]["commits"].as_array().unwrap().len(), 1);
    assert_eq!(repo.export_fields(&["prompt", "commit_message"]), ["kept | Real work"]);
}

#[test]
fn legacy_layout_reads_session_at_checkpoint_root() {
    let repo = TestRepo::new();
    let older = SessionBuilder::new("0b1e4c52-7d1a-4f60-9a55-3c2f8e7d6b41").add_prompt("older");
    let newest =
        SessionBuilder::new("s-2").with_timestamp("2026-03-02T10:00:00Z").add_prompt("newest");
    let dated_id = format!("2026-01-20-{}", older.id);
    let checkpoint = CheckpointBuilder::new(ID_A)
        .with_file("metadata.json", json!({"session_id": "s-2", "session_count": 2}).to_string())
        .with_file("full.jsonl", newest.to_jsonl())
        .with_file("1/metadata.json", json!({"session_id": dated_id}).to_string())
        .with_file("1/full.log", older.to_jsonl());
    repo.write_checkpoints("refs/heads/entire/sessions", &[checkpoint]);
    let expected = [format!("older | {}", older.id), "newest | s-2".into()];
    assert_eq!(repo.export_fields(&["prompt", "session_id"]), expected);
}

#[test]
fn v2_layout_reads_native_transcript_from_separate_ref() {
    let repo = TestRepo::new();
    let compact = json!({"v": 1, "agent": "claude-code", "type": "user",
        "ts": "2026-03-01T10:00:00Z", "content": [{"text": "cap the retries"}]});
    let files = [("transcript.jsonl", &*compact.to_string()), ("prompt.txt", "cap the retries")];
    let main = CheckpointBuilder::new(ID_A).add_slot(json!({"session_id": "s-1"}), &files);
    repo.write_checkpoints("refs/entire/checkpoints/v2/main", &[main]);
    assert_eq!(repo.export_fields(&["prompt", "source"]), ["cap the retries | compact"]);

    let native = SessionBuilder::new("s-1").add_prompt("cap the retries").to_jsonl();
    let archive = CheckpointBuilder::new(ID_A).with_file("0/raw_transcript", native);
    repo.write_checkpoints("refs/entire/checkpoints/v2/full/0000000000001", &[archive]);
    assert_eq!(repo.export_fields(&["prompt", "source"]), ["cap the retries | transcript"]);
    repo.assert_index_valid();
}

#[test]
fn slots_are_discovered_by_name_and_chunks_ordered_numerically() {
    let repo = TestRepo::new();
    let session = (0..12)
        .fold(SessionBuilder::new("s-1"), |session, index| session.add_prompt(&index.to_string()));
    let mut checkpoint =
        CheckpointBuilder::new(ID_A).with_file("7/metadata.json", r#"{"session_id":"s-1"}"#);
    for (chunk, line) in session.to_jsonl().lines().enumerate() {
        let suffix = if chunk == 0 { String::new() } else { format!(".{chunk:03}") };
        checkpoint = checkpoint.with_file(&format!("7/full.jsonl{suffix}"), line);
    }
    repo.write_checkpoint(&checkpoint);
    let expected = Vec::from_iter((0..12).map(|index| format!("{index} | {index} | 7")));
    assert_eq!(repo.export_fields(&["prompt", "turn_index", "session_index"]), expected);
}

#[test]
fn checkpoint_in_deletion_list_is_excluded_despite_ref() {
    let repo = TestRepo::new();
    repo.write_checkpoints(
        ORIGIN_BRANCH,
        &[
            build_checkpoint_with_prompt(ID_A, "deleted"),
            build_checkpoint_with_prompt(ID_B, "kept"),
        ],
    );
    repo.write_checkpoint_ref(&build_checkpoint_with_prompt(ULID, "deleted too"));
    assert_eq!(export_sorted_prompts(&repo).len(), 3);
    let deletion_list_path = ".git/entire-deleted-checkpoints.json";
    repo.write_file(deletion_list_path, json!({"checkpoint_ids": [ID_A, ULID]}).to_string());
    assert_eq!(export_sorted_prompts(&repo), ["kept"]);
    repo.write_file(deletion_list_path, json!({"checkpoint_ids": [ULID]}).to_string());
    assert_eq!(export_sorted_prompts(&repo), ["deleted", "kept"]);
    repo.assert_index_valid();
}

#[test]
fn metadata_encoding_variants_yield_same_turns() {
    let metadata = json!({"session_id": "s-1", "created_at": "2026-03-01T12:00:00.5+02:00",
        "agent": "codex", "model": "m-9", "branch": "topic", "files_touched": ["a.rs"]});
    let with_bom_and_crlf = format!("\u{feff}{metadata:#}\n").replace('\n', "\r\n");
    let unexpected_fields = r#"{"new":{"a":[1]},"kind":7,"checkpoint_transcript_start":"x","#;
    for text in [
        metadata.to_string(),
        with_bom_and_crlf,
        metadata.to_string().replacen('{', unexpected_fields, 1),
    ] {
        let repo = TestRepo::new();
        repo.write_checkpoint(
            &CheckpointBuilder::new(ID_A)
                .with_file("0/metadata.json", text)
                .with_file("0/prompt.txt", "hello"),
        );
        let fields = ["session_id", "created_at", "agent", "model", "branch", "files_touched"];
        assert_eq!(
            repo.export_fields(&fields),
            ["s-1 | 2026-03-01T10:00:00Z | Codex | m-9 | topic | a.rs"]
        );
        assert_eq!(repo.read_index_status()["gaps"]["unreadable_records"], 0);
    }
}

#[test]
fn malformed_files_are_counted_and_do_not_affect_others() {
    let repo = TestRepo::new();
    repo.write_checkpoint(
        &build_checkpoint_with_prompt(ID_A, "broken metadata")
            .with_file("0/metadata.json", "{\"session"),
    );
    repo.write_checkpoint(
        &build_checkpoint_with_prompt(ID_B, "unknown format")
            .with_file("0/full.jsonl", "{\"novel\":1}\n"),
    );
    let mut rows = repo.export_fields(&["prompt", "source", "session_id"]);
    rows.sort();
    let expected = [
        format!("broken metadata | transcript | {ID_A}"),
        format!("unknown format | prompt_file | {ID_B}"),
    ];
    assert_eq!(rows, expected);
    let expected_gaps = json!({"missing_blobs": 0, "unreadable_records": 1, "unknown_formats": 1});
    assert_eq!(repo.read_index_status()["gaps"], expected_gaps);

    repo.write_checkpoints(
        CHECKPOINT_BRANCH,
        &[
            build_checkpoint_with_prompt(ID_A, "repaired"),
            build_checkpoint_with_prompt(ID_B, "understood"),
        ],
    );
    let expected_gaps = json!({"missing_blobs": 0, "unreadable_records": 0, "unknown_formats": 0});
    assert_eq!(repo.read_index_status()["gaps"], expected_gaps);
}

#[test]
fn all_object_and_ref_formats_are_read_and_refreshed() {
    for options in [&[][..], &["--object-format=sha256"], &["--ref-format=reftable"]] {
        let repo = TestRepo::with_init_options(options);
        repo.write_checkpoint(&build_checkpoint_with_prompt(ID_A, "on the branch"));
        let first_commit = repo.commit_with_trailer(ID_A, "First", &[]);
        assert_eq!(repo.export_fields(&["commit_hash"]), [first_commit.as_str()], "{options:?}");

        repo.write_checkpoint_ref(&build_checkpoint_with_prompt(ULID, "in a ref"));
        repo.run_git(&["switch", "--quiet", "--detach"]);
        let detached_commit = repo.commit_with_trailer(ULID, "Detached", &[]);
        assert_eq!(repo.run_json(&["search", "ref"])["results"][0]["commit_hash"], detached_commit);
        repo.assert_index_valid();
    }
}

#[test]
fn linked_worktree_shares_index_and_contributes_head_commits() {
    let repo = TestRepo::new();
    repo.write_checkpoint(&build_checkpoint_with_prompt(ID_A, "made on another branch"));
    repo.commit_files("Start", &[]);
    assert_eq!(repo.export_fields(&["commit_message"]), ["-"]);
    repo.run_git(&["worktree", "add", "--quiet", "--detach", "../linked"]);
    let linked_worktree = repo.enter_directory("linked");
    assert_eq!(export_sorted_prompts(&linked_worktree), ["made on another branch"]);
    linked_worktree.commit_with_trailer(ID_A, "In the worktree", &[]);
    assert_eq!(repo.export_fields(&["commit_message"]), ["In the worktree"]);
    repo.run_git(&["worktree", "remove", "../linked"]);
    assert_eq!(repo.export_fields(&["commit_message"]), ["-"]);
}

#[test]
fn commit_links_are_added_to_bare_shallow_clone_after_unshallow() {
    let source = TestRepo::new();
    source.write_checkpoint(&build_checkpoint_with_prompt(ID_A, "old").with_author("ann"));
    source.commit_with_trailer(ID_A, "Old", &[]);
    source.write_checkpoint(&build_checkpoint_with_prompt(ID_B, "new"));
    source.commit_with_trailer(ID_B, "New", &[]);
    let clone = clone_repository(&source, &["--bare", "--depth=1", "--no-single-branch"]);
    let find_old_turn = || clone.run_json(&["search", "old"])["results"][0].clone();
    assert_eq!(
        (&find_old_turn()["prompt"], &find_old_turn()["commit_message"]),
        (&json!("old"), &json!(null))
    );
    assert_eq!(clone.read_index_status()["gaps"]["missing_blobs"], 0);
    clone.run_git(&["fetch", "--quiet", "--unshallow", "origin", "refs/heads/*:refs/heads/*"]);
    assert_eq!(
        (&find_old_turn()["author"], &find_old_turn()["commit_message"]),
        (&json!("ann"), &json!("Old"))
    );
    clone.assert_index_valid();
}

#[test]
fn partial_clone_triggers_no_fetch_and_indexes_blobs_once_present() {
    let source = TestRepo::new();
    source.commit_files("Start", &[]);
    let session =
        SessionBuilder::new("s-1").add_prompt("cap the retries").add_reply(&"long ".repeat(1000));
    source.write_checkpoint(&CheckpointBuilder::new(ID_A).add_session(&session));
    let resolve_blob_id =
        |name| source.run_git(&["rev-parse", &format!("{CHECKPOINT_BRANCH}:aa/aaaaaaaaa1/{name}")]);
    let clone = clone_repository(&source, &["--filter=blob:none"]);
    let object_counts = clone.run_git(&["count-objects", "-v"]);
    assert!(clone.export_turns().is_empty());
    assert_eq!(clone.read_index_status()["gaps"]["missing_blobs"], 4);
    assert_eq!(clone.run_git(&["count-objects", "-v"]), object_counts);

    for name in ["metadata.json", "0/metadata.json", "0/prompt.txt"] {
        clone.run_git(&["cat-file", "blob", &resolve_blob_id(name)]);
    }
    assert_eq!(clone.export_fields(&["prompt", "source"]), ["cap the retries | prompt_file"]);
    clone.assert_index_valid();
    clone.run_git(&["cat-file", "blob", &resolve_blob_id("0/full.jsonl")]);
    assert_eq!(clone.export_fields(&["prompt", "source"]), ["cap the retries | transcript"]);
    assert_eq!(clone.read_index_status()["gaps"]["missing_blobs"], 0);
    clone.assert_index_valid();
}

#[test]
fn restored_loose_object_is_indexed() {
    let repo = TestRepo::new();
    let session = SessionBuilder::new("s-1").add_prompt("lost and found");
    repo.write_checkpoint(
        &CheckpointBuilder::new(&make_checkpoint_id(0))
            .add_session(&session)
            .without_file("0/prompt.txt"),
    );
    let (hash_object_args, transcript) = (["hash-object", "-w", "--stdin"], session.to_jsonl());
    let blob = repo.run_git_with_input(&hash_object_args, transcript.as_bytes());
    std::fs::remove_file(repo.path().join(".git/objects").join(&blob[..2]).join(&blob[2..]))
        .unwrap();
    assert!(repo.export_turns().is_empty());
    repo.run_git_with_input(&hash_object_args, transcript.as_bytes());
    assert_eq!(export_sorted_prompts(&repo), ["lost and found"]);
}
