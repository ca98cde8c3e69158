//! The sample sessions in `sessions.json`.

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;

const TURN_DURATION: SignedDuration = SignedDuration::from_mins(7);

/// A fictional session that ends in one commit.
#[derive(Deserialize)]
pub struct SampleSession {
    pub agent: SampleAgent,
    pub author: String,
    pub branch: String,
    /// An RFC 3339 timestamp.
    started_at: String,
    pub commit_subject: String,
    pub turns: Vec<SampleTurn>,
}

#[derive(Clone, Copy, Deserialize)]
pub enum SampleAgent {
    Claude,
    Codex,
}

#[derive(Deserialize)]
pub struct SampleTurn {
    pub prompt: String,
    pub reply: String,
    /// A file path, and the text that the agent appends to that file.
    pub edit: Option<(String, String)>,
}

pub fn load_sessions() -> Vec<SampleSession> {
    serde_json::from_str(include_str!("sessions.json"))
        .expect("sessions.json must deserialize as a list of SampleSession")
}

impl SampleSession {
    pub fn compute_turn_timestamp(&self, turn_index: usize) -> Timestamp {
        let started_at: Timestamp =
            self.started_at.parse().expect("started_at must be an RFC 3339 timestamp");
        started_at + TURN_DURATION * turn_index as i32
    }

    pub fn commit_timestamp(&self) -> Timestamp {
        self.compute_turn_timestamp(self.turns.len())
    }

    pub fn edits(&self) -> impl Iterator<Item = &(String, String)> {
        self.turns.iter().flat_map(|turn| &turn.edit)
    }
}

impl SampleAgent {
    pub fn display_name(self) -> &'static str {
        match self {
            Self::Claude => "Claude Code",
            Self::Codex => "Codex",
        }
    }
}
