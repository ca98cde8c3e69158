//! Repositories that are populated with sample histories.

use serde_json::json;

use super::checkpoint::{CheckpointBuilder, make_checkpoint_id};
use super::fast_import::CHECKPOINT_BRANCH;
use super::repo::TestRepo;
use super::session::SessionBuilder;

const WORDS: [&str; 7] = ["cache", "retry", "lock", "parser", "timeout", "schema", "widget"];
const FILES: [&str; 3] = ["src/net.rs", "src/ui/Menu.tsx", "docs/guide.md"];

impl TestRepo {
    /// Creates a repository with one checkpoint of one session that has `prompts`, oldest first.
    pub fn with_prompts(prompts: &[&str]) -> Self {
        let repo = Self::new();
        let session =
            prompts.iter().copied().fold(SessionBuilder::new("s-1"), SessionBuilder::add_prompt);
        repo.write_checkpoint(
            &CheckpointBuilder::new(&make_checkpoint_id(0)).add_session(&session),
        );
        repo
    }

    /// Creates a history that varies in every field used for filtering or grouping: sessions `s-0`
    /// to `s-11`, one per day from 2026-03-01, each with five turns and one checkpoint. All
    /// checkpoints except the last three have a commit, and the first has two.
    pub fn with_sample_history() -> Self {
        let repo = Self::new();
        repo.write_checkpoints(
            CHECKPOINT_BRANCH,
            &(0..12).map(build_sample_checkpoint).collect::<Vec<_>>(),
        );
        for session_index in (0..9).chain([0]) {
            repo.commit_with_trailer(
                &make_checkpoint_id(session_index),
                &format!("Change {session_index}"),
                &[],
            );
        }
        repo
    }
}

fn build_sample_checkpoint(session_index: usize) -> CheckpointBuilder {
    let mut session = SessionBuilder::new(&format!("s-{session_index}"))
        .with_timestamp(&format!("2026-03-{:02}T10:00:00Z", session_index + 1))
        .with_branch(["main", "Feature/Login", "main-old"][session_index % 3])
        .with_model(["opus-4", "Sonnet-5"][session_index % 2]);
    for turn_index in 0..5 {
        let select_word =
            |stride: usize| WORDS[(session_index + turn_index * stride) % WORDS.len()];
        session = session.add_prompt(&format!(
            "fix {} {} n{session_index}x{turn_index}",
            select_word(1),
            select_word(3)
        ));
        for file in FILES.iter().cycle().skip(session_index).take(turn_index % 3) {
            session = session.add_edit(file, "old", "new");
        }
        session = session.add_reply(&format!("Fixed the {}.", select_word(2)));
    }
    let metadata = if session_index == 7 { json!({"kind": "agent_review"}) } else { json!({}) };
    CheckpointBuilder::new(&make_checkpoint_id(session_index))
        .with_author(["dev one", "Ops Two"][session_index / 6])
        .add_session_with_metadata(&session, metadata)
}
