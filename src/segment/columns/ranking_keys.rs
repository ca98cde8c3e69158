//! The session and prompt hashes by which rescoring groups docs across segments.

use xxhash_rust::xxh3::xxh3_64;

use crate::model::Turn;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RankingKeys {
    pub session_hash: u32,
    pub prompt_hash: u32,
}

impl RankingKeys {
    /// A turn without a session ID uses its turn ID as `session_hash`.
    pub fn from_turn(turn: &Turn) -> Self {
        let session_hash = turn.session_ids.first().map_or(turn.id.0, |id| xxh3_64(id.as_bytes()));
        let prompt_hash = xxh3_64(turn.prompt.trim().as_bytes());
        Self { session_hash: session_hash as u32, prompt_hash: prompt_hash as u32 }
    }

    pub fn from_bytes(bytes: [u8; 8]) -> Self {
        let packed = u64::from_le_bytes(bytes);
        Self { session_hash: packed as u32, prompt_hash: (packed >> 32) as u32 }
    }

    pub fn to_bytes(self) -> [u8; 8] {
        (u64::from(self.prompt_hash) << 32 | u64::from(self.session_hash)).to_le_bytes()
    }
}
