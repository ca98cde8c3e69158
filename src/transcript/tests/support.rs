//! Fixtures and record builders for the transcript tests.

use std::fs;

use serde_json::{Value, json};

use crate::transcript::{Transcript, decode_transcript};

const FIXTURE_DIRECTORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/agents");

/// Returns the file name and contents of each transcript in [`FIXTURE_DIRECTORY`], sorted by name.
pub fn read_fixtures() -> Vec<(String, String)> {
    let mut fixtures: Vec<_> = (fs::read_dir(FIXTURE_DIRECTORY).unwrap())
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .filter(|file_name| file_name.contains(".json"))
        .map(|file_name| (file_name.clone(), read_fixture(&file_name)))
        .collect();
    fixtures.sort();
    fixtures
}

pub fn read_fixture(file_name: &str) -> String {
    fs::read_to_string(format!("{FIXTURE_DIRECTORY}/{file_name}")).unwrap()
}

pub fn collect_prompts(transcript: &Transcript) -> Vec<&str> {
    transcript.turns.iter().map(|turn| turn.prompt.as_str()).collect()
}

pub fn decode_records(records: &[Value]) -> Transcript {
    decode_transcript(
        records.iter().map(|record| format!("{record}\n")).collect::<String>().as_bytes(),
    )
}

/// Builds a Claude Code `user` record.
pub fn build_user_record(text: &str) -> Value {
    json!({"type": "user", "message": {"content": text}})
}

/// Builds a Claude Code `assistant` record.
pub fn build_assistant_record(text: &str) -> Value {
    json!({"type": "assistant", "message": {"content": [{"type": "text", "text": text}]}})
}
