//! The two storage backends, and the shards into which each divides its checkpoints.

use std::collections::{BTreeMap, BTreeSet};

use gix::bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use crate::git::Oid;
use crate::read::ReadError;
use crate::source::checkpoint_id::{CROCKFORD_DIGITS, CheckpointId};

/// The prefix of the refs of [`Backend::Refs`], and of some storage refs.
pub const CHECKPOINT_REF_PREFIX: &str = "refs/entire/checkpoints/";

/// A storage backend for checkpoints. The variants are in order of precedence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Backend {
    /// One ref for each checkpoint.
    Refs,
    /// Many checkpoints in the tree of one storage ref.
    Branch,
}

impl Backend {
    pub const ALL: [Self; 2] = [Self::Refs, Self::Branch];

    /// Returns the shard of `id`: its last two digits in a ref's name, its first two in a tree.
    pub fn get_shard(self, id: CheckpointId) -> Shard {
        let start = match self {
            Self::Refs => id.digit_count() - 2,
            Self::Branch => 0,
        };
        Shard([start, start + 1].map(|index| id.get_digit(index).to_ascii_uppercase()))
    }
}

/// The two digits of an ID that name its directory. They are in uppercase, since `7a` and `7A` are
/// one directory on a case-insensitive file system.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Shard([u8; 2]);

impl Shard {
    pub fn parse(directory_name: &[u8]) -> Option<Self> {
        let digits =
            <[u8; 2]>::try_from(directory_name).ok()?.map(|byte| byte.to_ascii_uppercase());
        digits.iter().all(|digit| CROCKFORD_DIGITS.contains(digit)).then_some(Self(digits))
    }

    pub fn to_directory_names(self) -> Vec<String> {
        let uppercase = self.0.to_str_lossy().into_owned();
        let mut names = vec![uppercase.to_ascii_lowercase(), uppercase];
        names.dedup();
        names
    }
}

/// A digest of the contents of each shard.
pub type ShardDigests = BTreeMap<Shard, u64>;

/// The address of one copy of a checkpoint. Equal addresses have equal contents.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum CheckpointAddress {
    /// The tip of the checkpoint's own ref.
    Commit(Oid),
    /// The checkpoint's tree in a storage ref.
    Tree(Oid),
    /// The checkpoint's tree in `v2/main`, and the tree with its native transcripts.
    SplitTrees(Oid, Option<Oid>),
}

/// The checkpoints in one shard of one backend.
#[derive(Default)]
pub struct ShardListing {
    pub addresses: BTreeMap<CheckpointId, CheckpointAddress>,
    /// Whether two storage refs have different copies of a checkpoint, so that their histories were
    /// compared.
    pub depends_on_history: bool,
    /// The checkpoints whose refs could not be read.
    pub unreadable_ids: BTreeSet<CheckpointId>,
    /// Whether a read failure may have omitted the preferred copy of any checkpoint.
    pub is_incomplete: bool,
    pub errors: Vec<ReadError>,
}
