//! Digests of a session's large transcripts. With them, a new checkpoint of a long session requires
//! reading only its own transcript, not every earlier one.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::git::Oid;

/// Reading a smaller file costs about as much as storing its digest.
const BLOCK_BYTES: usize = 256 << 10;

/// The length and digest of each file, keyed by a hash of its chunk IDs.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct TranscriptDigests(BTreeMap<u64, (usize, u64)>);

impl TranscriptDigests {
    /// Returns the length of the file in `chunks`, if it is known to be a prefix of `bytes`.
    pub fn find_prefix_length(
        &self,
        chunks: &[Oid],
        bytes: &[u8],
        hasher: &mut PrefixHasher,
    ) -> Option<usize> {
        let (length, digest) = *self.0.get(&hash_chunk_ids(chunks))?;
        (hasher.hash_prefix(bytes.get(..length)?) == digest).then_some(length)
    }

    pub fn insert_file(&mut self, chunks: &[Oid], bytes: &[u8], hasher: &mut PrefixHasher) {
        if bytes.len() >= BLOCK_BYTES {
            self.0.insert(hash_chunk_ids(chunks), (bytes.len(), hasher.hash_prefix(bytes)));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// Hashes prefixes of one file. It caches the digest at each block boundary, so that no whole block
/// is hashed twice.
#[derive(Default)]
pub struct PrefixHasher {
    block_digests: Vec<u64>,
}

impl PrefixHasher {
    fn hash_prefix(&mut self, prefix: &[u8]) -> u64 {
        let digests = &mut self.block_digests;
        let (blocks, remainder) = prefix.as_chunks::<BLOCK_BYTES>();
        for block in blocks.iter().skip(digests.len()) {
            digests.push(xxh3_64_with_seed(block, digests.last().copied().unwrap_or(0)));
        }
        xxh3_64_with_seed(remainder, digests[..blocks.len()].last().copied().unwrap_or(0))
    }
}

fn hash_chunk_ids(chunks: &[Oid]) -> u64 {
    chunks.iter().fold(0, |seed, chunk_id| xxh3_64_with_seed(chunk_id.0.as_bytes(), seed))
}
