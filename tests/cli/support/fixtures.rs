//! The transcripts in `tests/fixtures/agents`, which encode one session in each agent's format.

use std::fs;

use serde_json::json;

use super::checkpoint::{CheckpointBuilder, make_checkpoint_id};

/// Returns the file stem and the content of each fixture.
pub fn read_agent_fixtures() -> Vec<(String, String)> {
    let directory = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/agents");
    let read_fixture = |entry: fs::DirEntry| {
        let name = entry.file_name().into_string().unwrap();
        Some((name.split_once(".json")?.0.into(), fs::read_to_string(entry.path()).unwrap()))
    };
    fs::read_dir(directory).unwrap().flatten().filter_map(read_fixture).collect()
}

/// Builds a checkpoint for `transcript` with minimal metadata and an incorrect agent name.
pub fn build_checkpoint_with_transcript(transcript: &str) -> CheckpointBuilder {
    let metadata = json!({
        "session_id": "s-1",
        "created_at": "2026-03-01T11:00:00Z",
        "agent": "Some Agent",
        "files_touched": ["src/net.rs"],
    });
    CheckpointBuilder::new(&make_checkpoint_id(0)).add_slot(metadata, &[("full.jsonl", transcript)])
}
