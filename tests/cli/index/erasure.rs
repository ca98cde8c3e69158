//! Secrets are never indexed, and removed text is erased from the disk.

use std::fs;

use entire_prompts::sys::fs::path_as_bytes;
use serde_json::json;

use crate::support::{
    CHECKPOINT_BRANCH, CheckpointBuilder, CommandOutput, McpClient, SessionBuilder, TestRepo,
    make_checkpoint_id, wait_until,
};

fn build_checkpoint(seed: usize, prompt: &str) -> CheckpointBuilder {
    let session = SessionBuilder::new(&format!("s-{seed}")).add_prompt(prompt);
    CheckpointBuilder::new(&make_checkpoint_id(seed)).add_session(&session)
}

fn list_segment_names(repo: &TestRepo) -> Vec<String> {
    let entries = fs::read_dir(repo.index_directory()).unwrap();
    let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    names.filter(|name| name.ends_with(".segment")).collect()
}

#[test]
fn checkpoint_text_is_redacted_without_changing_text_based_id() {
    let repo = TestRepo::new();
    let files = [("prompt.txt", "use DB_PASS=swordfish")];
    repo.write_checkpoint(
        &CheckpointBuilder::new(&make_checkpoint_id(0))
            .add_slot(json!({"session_id": "s-1"}), &files),
    );
    assert_eq!(repo.export_fields(&["prompt", "id"]), ["use DB_PASS=REDACTED | 1cc1d4a22d3f7aca"]);
    assert_eq!(repo.run_json(&["search", "swordfish"])["total"], 0);
}

/// Indexes 40 turns of `turn_word_count` words, and then replaces one with the prompt `rewritten`.
/// Returns a function that returns whether the segments with the old text were deleted.
fn rewrite_indexed_turn(repo: &TestRepo, turn_word_count: usize) -> impl Fn() -> bool {
    let checkpoints = Vec::from_iter((0..40).map(|seed| {
        let words = (0..turn_word_count).map(|index| make_checkpoint_id(seed << 16 | index));
        build_checkpoint(seed, &Vec::from_iter(words).join(" "))
    }));
    repo.write_checkpoints(CHECKPOINT_BRANCH, &checkpoints);
    repo.run_cli(&["index"]).expect_success();
    let old_names = list_segment_names(repo);
    repo.write_checkpoint(&build_checkpoint(7, "rewritten"));
    move || !list_segment_names(repo).iter().any(|name| old_names.contains(name))
}

#[test]
fn removed_text_is_erased_from_small_segment_by_search() {
    let repo = TestRepo::new();
    let is_erased = rewrite_indexed_turn(&repo, 1);
    assert_eq!(repo.query_prompts(&["search", "rewritten"]), ["rewritten"]);
    assert!(is_erased());
    repo.assert_index_valid();
}

#[test]
fn removed_text_is_erased_from_large_segment_even_after_executable_is_removed() {
    let repo = TestRepo::new();
    let (is_erased, program) = (rewrite_indexed_turn(&repo, 1500), repo.home().join("copy"));
    let mut copy_command = repo.build_program_command("cp");
    CommandOutput::from_command(
        copy_command.arg(env!("CARGO_BIN_EXE_entire-prompts")).arg(&program),
    )
    .expect_success();
    let mut command = repo.build_program_command(&program);
    command.arg("mcp");
    let mut server = McpClient::from_command(command, "2025-06-18");
    fs::remove_file(program).unwrap();
    assert_eq!(server.call_tool("search", json!({"query": "rewritten"}))["total"], 1);
    assert!(wait_until(is_erased));
    repo.assert_index_valid();
}

#[test]
fn external_index_of_moved_repository_is_pruned() {
    let repo = TestRepo::with_prompts(&["hello"]);
    let (other, parent) = (repo.create_sibling("other"), repo.home().join("indexes"));
    repo.write_file(parent.join("unrelated/repository"), path_as_bytes(&parent.join("absent")));
    let list_turns = |repo: &TestRepo| {
        CommandOutput::from_command(
            repo.build_command(&["list"]).env("ENTIRE_PROMPTS_INDEX_DIR", &parent),
        )
        .expect_success()
    };
    list_turns(&repo);
    list_turns(&other);
    fs::rename(repo.path(), repo.home().join("moved")).unwrap();
    list_turns(&repo.enter_directory("moved"));
    let names = fs::read_dir(&parent)
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut names = Vec::from_iter(names.map(|name| name.split('-').next().unwrap().to_owned()));
    names.sort();
    assert_eq!(names, ["moved", "other", "unrelated"]);
}

#[test]
fn edit_in_middle_of_growing_live_file_is_detected() {
    let repo = TestRepo::new();
    repo.run_cli(&["sources", "add", "live"]).expect_success();
    let (directory, padding) = (repo.path().to_str().unwrap(), "filler ".repeat(2000));
    let slug = directory.replace(|character: char| !character.is_ascii_alphanumeric(), "-");
    let path = repo.home().join(format!(".claude/projects/{slug}/s-1.jsonl"));
    let session = SessionBuilder::new("s-1")
        .with_cwd(directory)
        .add_prompt(&padding)
        .add_prompt("pin alpha")
        .add_prompt(&padding)
        .add_prompt("last");
    repo.write_file(&path, session.to_jsonl());
    assert_eq!(repo.query_prompts(&["search", "pin"]), ["pin alpha"]);
    repo.write_file(&path, session.add_prompt("appended").to_jsonl().replace("alpha", "gamma"));
    assert_eq!(repo.query_prompts(&["search", "pin"]), ["pin gamma"]);
}
