//! The state tables of the checkpoint source.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::digests::TranscriptDigests;
use super::shard::{Backend, CheckpointAddress, Shard, ShardDigests};
use crate::error::Result;
use crate::git::Oid;
use crate::index::IndexStore;
use crate::source::checkpoint_id::CheckpointId;
use crate::source::content::SessionKey;
use crate::source::state::{StateNamespace, StateTable};

pub const NAMESPACE: StateNamespace = StateNamespace(1);

pub static SHARD_STATE: StateTable<(), ShardState> = StateTable::new(NAMESPACE, 0);
pub static TOTALS: StateTable<(), CheckpointTotals> = StateTable::new(NAMESPACE, 1);
pub static CHECKPOINT_RECORDS: StateTable<(Backend, Shard, CheckpointId), CheckpointRecord> =
    StateTable::new(NAMESPACE, 2);
/// The checkpoints that contain each session, in ID order.
pub static SESSION_CHECKPOINTS: StateTable<SessionKey, Vec<CheckpointId>> =
    StateTable::new(NAMESPACE, 3);
pub static SESSION_DIGESTS: StateTable<SessionKey, TranscriptDigests> =
    StateTable::new(NAMESPACE, 4);
/// The absent objects that each checkpoint or session needs.
pub static MISSING_OBJECTS: StateTable<MissingObjectDependent, Vec<Oid>> =
    StateTable::new(NAMESPACE, 5);

/// The inputs that determine whether a shard must be listed again.
#[derive(Default, Serialize, Deserialize)]
pub struct ShardState {
    pub tree_digests: ShardDigests,
    pub packed_ref_digests: ShardDigests,
    pub loose_shards: BTreeSet<Shard>,
    /// The shards to list in every refresh: their listing failed, or depends on more than a digest.
    pub volatile_shards: BTreeSet<(Backend, Shard)>,
    pub deleted_ids: BTreeSet<CheckpointId>,
    /// `None` if `packed_ref_digests` could not be computed.
    pub repositories_digest: Option<u64>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct CheckpointTotals {
    pub checkpoint_count: i64,
    pub malformed_metadata_count: i64,
}

/// One backend's copy of a checkpoint.
#[derive(Clone, Serialize, Deserialize)]
pub struct CheckpointRecord {
    pub address: CheckpointAddress,
    /// Empty if the other backend's copy takes precedence.
    pub session_keys: Vec<SessionKey>,
    pub malformed_metadata_count: u64,
}

/// A checkpoint or session that must be read again when an absent object is added.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum MissingObjectDependent {
    Checkpoint(CheckpointId),
    Session(SessionKey),
}

pub type MissingObjects = BTreeMap<MissingObjectDependent, Vec<Oid>>;

/// Returns the checkpoint's records as of the previous refresh, in the order of [`Backend::ALL`].
pub fn get_records(
    store: &dyn IndexStore,
    id: CheckpointId,
) -> Result<[Option<CheckpointRecord>; 2]> {
    let [ref_record, branch_record] = Backend::ALL
        .map(|backend| CHECKPOINT_RECORDS.get(store, &(backend, backend.get_shard(id), id)));
    Ok([ref_record?, branch_record?])
}
