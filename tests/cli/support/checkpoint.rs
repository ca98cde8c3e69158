//! Builds the files of a checkpoint.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use xxhash_rust::xxh3::xxh3_64;

use super::session::SessionBuilder;

/// Returns a well-formed checkpoint ID that is distinct for each `seed`.
pub fn make_checkpoint_id(seed: usize) -> String {
    format!("{:012x}", xxh3_64(&seed.to_le_bytes()) >> 16)
}

#[derive(Clone)]
pub struct CheckpointBuilder {
    pub id: String,
    /// File contents, keyed by path relative to the checkpoint's directory.
    pub files: BTreeMap<String, Vec<u8>>,
    pub(super) author: String,
    slot_count: usize,
}

impl CheckpointBuilder {
    /// Creates a checkpoint with author `dev`, a root `metadata.json` and no slots.
    pub fn new(id: &str) -> Self {
        let metadata = json!({"checkpoint_id": id, "strategy": "manual-commit", "sessions": []});
        Self { id: id.into(), files: BTreeMap::new(), author: "dev".into(), slot_count: 0 }
            .with_file("metadata.json", metadata.to_string())
    }

    pub fn with_author(self, author: &str) -> Self {
        Self { author: author.into(), ..self }
    }

    /// Adds or replaces the file at `path`.
    pub fn with_file(mut self, path: &str, content: impl AsRef<[u8]>) -> Self {
        self.files.insert(path.into(), content.as_ref().into());
        self
    }

    pub fn without_file(mut self, path: &str) -> Self {
        assert!(self.files.remove(path).is_some(), "checkpoint {} has no file {path}", self.id);
        self
    }

    /// Appends a slot that contains `files`, and `metadata` extended with this checkpoint's ID.
    pub fn add_slot(mut self, mut metadata: Value, files: &[(&str, &str)]) -> Self {
        let slot_index = self.slot_count;
        self.slot_count += 1;
        metadata["checkpoint_id"] = json!(self.id);
        let mut root_metadata: Value =
            serde_json::from_slice(&self.files["metadata.json"]).unwrap();
        let slot_reference = json!({"metadata": format!("/{slot_index}/metadata.json")});
        root_metadata["sessions"].as_array_mut().unwrap().push(slot_reference);
        self = self.with_file("metadata.json", root_metadata.to_string());
        self = self.with_file(&format!("{slot_index}/metadata.json"), metadata.to_string());
        files.iter().fold(self, |checkpoint, (name, content)| {
            checkpoint.with_file(&format!("{slot_index}/{name}"), content)
        })
    }

    /// Appends a slot as Entire writes it for Claude Code, timestamped after the last record.
    pub fn add_session(self, session: &SessionBuilder) -> Self {
        self.add_session_with_metadata(session, json!({}))
    }

    /// Like [`Self::add_session`], with the fields of `overrides` merged into the slot's metadata.
    pub fn add_session_with_metadata(self, session: &SessionBuilder, overrides: Value) -> Self {
        let mut metadata = json!({
            "session_id": session.id,
            "created_at": session.next_timestamp.to_string(),
            "agent": "Claude Code",
            "model": session.model,
            "branch": session.branch,
            "files_touched": session.edited_files,
        });
        metadata.as_object_mut().unwrap().extend(overrides.as_object().unwrap().clone());
        let prompts = session.prompts.join("\n\n---\n\n");
        self.add_slot(metadata, &[("full.jsonl", &session.to_jsonl()), ("prompt.txt", &prompts)])
    }

    /// The name of the per-checkpoint ref.
    pub fn ref_name(&self) -> String {
        format!("refs/entire/checkpoints/{}/{}", &self.id[self.id.len() - 2..], self.id)
    }

    /// The checkpoint's directory in the tree of a checkpoint branch.
    pub(super) fn directory(&self) -> String {
        format!("{}/{}", &self.id[..2], &self.id[2..])
    }
}
