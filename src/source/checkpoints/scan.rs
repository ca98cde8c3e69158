//! Reads the checkpoints that were added, rewritten or removed, and finds the sessions affected.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::layout::Checkpoint;
use super::session_id::read_checkpoint;
use super::shard::{Backend, CheckpointAddress};
use super::shard_scan::AddressChange;
use super::tables::{
    CHECKPOINT_RECORDS, CheckpointRecord, CheckpointTotals, SESSION_CHECKPOINTS, get_records,
};
use crate::error::Result;
use crate::git::{ObjectDatabase, ObjectReader, Oid};
use crate::index::IndexStore;
use crate::read::ReadError;
use crate::source::checkpoint_id::CheckpointId;
use crate::source::content::SessionKey;
use crate::source::context::RefreshContext;
use crate::source::parallel::fold_items;
use crate::source::session_source::{SessionChange, SessionResult};
use crate::source::state::{decode_value, encode_value};

/// The checkpoint changes of one refresh.
#[derive(Default)]
pub struct CheckpointScan {
    /// Each changed checkpoint's address and slots, or no bytes if it was removed. They are encoded
    /// because a first build holds every checkpoint here.
    changed_checkpoints: HashMap<CheckpointId, Box<[u8]>>,
    /// The sessions that changed checkpoints contained or contain, sorted.
    memberships: Vec<SessionMembership>,
    pub totals_delta: CheckpointTotals,
    /// The absent objects of each changed checkpoint that has any.
    pub missing_objects: Vec<(CheckpointId, Vec<Oid>)>,
    /// The checkpoints whose records were retained because they could not be read.
    pub unreadable_checkpoints: Vec<UnreadableCheckpoint>,
}

pub struct UnreadableCheckpoint {
    pub id: CheckpointId,
    pub session_keys: Vec<SessionKey>,
    pub error: ReadError,
}

/// A session's presence in the previous or the current copy of a changed checkpoint.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct SessionMembership {
    session_key: SessionKey,
    /// When the slot was written, in Unix milliseconds, or 0 if that is unknown.
    created_at: i64,
    /// `None` for the previous copy.
    checkpoint_id: Option<CheckpointId>,
}

impl CheckpointScan {
    /// Applies `changes`, and also reads the checkpoints in `forced_ids`, changed or not.
    pub fn from_changes(
        context: &RefreshContext,
        database: &ObjectDatabase,
        mut changes: Vec<AddressChange>,
        forced_ids: &[CheckpointId],
    ) -> Result<Self> {
        changes.sort_unstable_by_key(|change| (change.id, change.backend));
        let groups = changes.chunk_by(|left, right| left.id == right.id);
        let mut jobs = Vec::from_iter(groups.map(|group| (group[0].id, group)));
        let is_unchanged = |id: &&_| changes.binary_search_by_key(*id, |change| change.id).is_err();
        jobs.extend(forced_ids.iter().filter(is_unchanged).map(|id| (*id, &[][..])));

        let advance_progress = context.progress.start_scan_phase(jobs.len());
        let partial_scans = fold_items(
            &jobs,
            || database.create_reader(),
            |&(id, changes), objects, scan: &mut Self| {
                advance_progress();
                scan.update_checkpoint(context.store, id, changes, objects)
            },
        )?;
        drop(jobs);
        drop(changes);
        let mut scan = partial_scans.into_iter().reduce(Self::merge).unwrap_or_default();
        scan.memberships.sort_unstable();
        Ok(scan)
    }

    fn update_checkpoint(
        &mut self,
        store: &dyn IndexStore,
        id: CheckpointId,
        changes: &[AddressChange],
        objects: &mut ObjectReader,
    ) -> Result<()> {
        let previous_records = get_records(store, id)?;
        let previous_record = previous_records.iter().flatten().next();
        let mut addresses =
            previous_records.each_ref().map(|record| Some(record.as_ref()?.address));
        for change in changes {
            addresses[change.backend as usize] = change.address;
        }

        // Read first, so that a failure leaves the records unchanged.
        let preferred_address = addresses.into_iter().flatten().next();
        let checkpoint = preferred_address.map(|address| read_checkpoint(id, address, objects));
        let missing_ids = objects.take_missing_ids();
        let checkpoint = match checkpoint.transpose() {
            Ok(checkpoint) => checkpoint,
            Err(error) => {
                let session_keys = previous_record.map(|record| record.session_keys.clone());
                let session_keys = session_keys.unwrap_or_default();
                self.unreadable_checkpoints.push(UnreadableCheckpoint { id, session_keys, error });
                return Ok(());
            }
        };
        self.missing_objects.extend((!missing_ids.is_empty()).then_some((id, missing_ids)));

        if let Some(record) = previous_record {
            self.remove_previous_copy(record);
        }
        let mut preferred_record = match preferred_address.zip(checkpoint) {
            Some((address, checkpoint)) => Some(self.add_current_copy(id, address, &checkpoint)),
            None => {
                self.changed_checkpoints.insert(id, Box::default());
                None
            }
        };
        for (backend, address) in Backend::ALL.into_iter().zip(addresses) {
            let record = address.map(|address| {
                let session_keys = Vec::new();
                let shadowed =
                    CheckpointRecord { address, session_keys, malformed_metadata_count: 0 };
                preferred_record.take().unwrap_or(shadowed)
            });
            if record.is_some() || previous_records[backend as usize].is_some() {
                let key = (backend, backend.get_shard(id), id);
                CHECKPOINT_RECORDS.put(store, &key, record.as_ref())?;
            }
        }
        Ok(())
    }

    fn remove_previous_copy(&mut self, record: &CheckpointRecord) {
        self.totals_delta.checkpoint_count -= 1;
        self.totals_delta.malformed_metadata_count -= record.malformed_metadata_count as i64;
        self.memberships.extend(record.session_keys.iter().map(|&session_key| SessionMembership {
            session_key,
            created_at: 0,
            checkpoint_id: None,
        }));
    }

    fn add_current_copy(
        &mut self,
        id: CheckpointId,
        address: CheckpointAddress,
        checkpoint: &Checkpoint,
    ) -> CheckpointRecord {
        let mut session_keys = Vec::new();
        for slot in &checkpoint.slots {
            let (session_key, created_at) =
                (slot.session_key(), slot.metadata.created_at.unwrap_or(0));
            self.memberships.push(SessionMembership {
                session_key,
                created_at,
                checkpoint_id: Some(id),
            });
            session_keys.push(session_key);
        }
        let malformed_metadata_count = checkpoint.malformed_metadata_count;
        self.totals_delta.checkpoint_count += 1;
        self.totals_delta.malformed_metadata_count += malformed_metadata_count as i64;
        self.changed_checkpoints.insert(id, encode_value(&(address, checkpoint)).as_slice().into());
        CheckpointRecord { address, session_keys, malformed_metadata_count }
    }

    fn merge(mut self, other: Self) -> Self {
        self.changed_checkpoints.extend(other.changed_checkpoints);
        self.memberships.extend(other.memberships);
        self.missing_objects.extend(other.missing_objects);
        self.unreadable_checkpoints.extend(other.unreadable_checkpoints);
        self.totals_delta.checkpoint_count += other.totals_delta.checkpoint_count;
        self.totals_delta.malformed_metadata_count += other.totals_delta.malformed_metadata_count;
        self
    }

    /// Stores the checkpoint list of each affected session, and reports the session.
    pub fn update_sessions(
        &self,
        store: &dyn IndexStore,
        report: &mut dyn FnMut(SessionKey, SessionChange),
    ) -> Result<()> {
        for group in self.memberships.chunk_by(|left, right| left.session_key == right.session_key)
        {
            let SessionMembership { session_key, created_at, .. } = group[group.len() - 1];
            let checkpoint_ids = self.list_session_checkpoints(store, session_key)?;
            let checkpoint_ids = Some(&checkpoint_ids).filter(|ids| !ids.is_empty());
            SESSION_CHECKPOINTS.put(store, &session_key, checkpoint_ids)?;
            let modified_at = (created_at != 0).then_some(created_at);
            let modified = SessionChange::Modified { modified_at, may_be_append: false };
            report(session_key, checkpoint_ids.map_or(SessionChange::Deleted, |_| modified));
        }
        Ok(())
    }

    /// Returns the checkpoints that currently contain the session, in ID order.
    pub fn list_session_checkpoints(
        &self,
        store: &dyn IndexStore,
        key: SessionKey,
    ) -> Result<Vec<CheckpointId>> {
        let previous_ids = SESSION_CHECKPOINTS.get(store, &key)?.unwrap_or_default();
        let unchanged_ids = previous_ids.into_iter().filter(|id| !self.is_changed(*id));
        let start = self.memberships.partition_point(|membership| membership.session_key < key);
        let changed_ids = (self.memberships[start..].iter())
            .take_while(|membership| membership.session_key == key)
            .filter_map(|membership| membership.checkpoint_id);
        Ok(BTreeSet::from_iter(unchanged_ids.chain(changed_ids)).into_iter().collect())
    }

    pub fn is_changed(&self, id: CheckpointId) -> bool {
        self.changed_checkpoints.contains_key(&id)
    }

    /// Returns the current address of the checkpoint's preferred copy.
    pub fn get_address(
        &self,
        store: &dyn IndexStore,
        id: CheckpointId,
    ) -> Result<Option<CheckpointAddress>> {
        match self.changed_checkpoints.get(&id) {
            Some(encoded) if encoded.is_empty() => Ok(None),
            Some(encoded) => decode_value(encoded).map(Some),
            None => Ok(get_records(store, id)?
                .into_iter()
                .flatten()
                .next()
                .map(|record| record.address)),
        }
    }

    /// Returns the current slots of a checkpoint, from the scan if it changed and from git otherwise.
    pub fn load_checkpoint(
        &self,
        store: &dyn IndexStore,
        id: CheckpointId,
        objects: &mut ObjectReader,
    ) -> SessionResult<Checkpoint> {
        if let Some(encoded) = self.changed_checkpoints.get(&id).filter(|bytes| !bytes.is_empty()) {
            return Ok(decode_value::<(CheckpointAddress, Checkpoint)>(encoded)?.1);
        }
        let address = self.get_address(store, id)?;
        Ok(address
            .map(|address| read_checkpoint(id, address, objects))
            .transpose()?
            .unwrap_or_default())
    }
}
