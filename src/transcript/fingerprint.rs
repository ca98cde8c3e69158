//! Whitespace-insensitive hashes of prompts and IDs.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

/// A hash of a text without its whitespace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Fingerprint(pub u64);

impl Fingerprint {
    pub(super) fn from_text(text: &str) -> Self {
        // A prompt can have no-break spaces in `prompt.txt` and ASCII spaces in the transcript.
        if text.contains('\u{a0}') {
            return Self::from_text(&text.replace('\u{a0}', ""));
        }
        let mut bytes = text.as_bytes().to_vec();
        let mut retained_len = 0;
        // Branchless, because a branch would be mispredicted at every word boundary.
        for &byte in text.as_bytes() {
            bytes[retained_len] = byte;
            retained_len += usize::from(byte > b' ');
        }
        Self(xxh3_64(&bytes[..retained_len]))
    }
}
