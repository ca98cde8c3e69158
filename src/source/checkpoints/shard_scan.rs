//! Finds the shards that may have changed, and compares their listings with the stored records.

use std::collections::BTreeSet;

use super::catalog::CheckpointCatalog;
use super::shard::{Backend, CheckpointAddress, Shard, ShardDigests};
use super::tables::{CHECKPOINT_RECORDS, ShardState};
use crate::error::Result;
use crate::git::{ObjectReader, Oid};
use crate::source::checkpoint_id::CheckpointId;
use crate::source::context::RefreshContext;
use crate::source::parallel::fold_items;

/// A difference between a backend and its stored record of a checkpoint.
pub struct AddressChange {
    pub id: CheckpointId,
    pub backend: Backend,
    /// `None` if the backend no longer stores the checkpoint.
    pub address: Option<CheckpointAddress>,
}

#[derive(Default)]
pub struct ShardScan {
    pub changes: Vec<AddressChange>,
    /// The absent trees of shards.
    pub missing_object_ids: Vec<Oid>,
    volatile_shards: Vec<(Backend, Shard)>,
}

/// Returns the changes since `previous_state`, and the state for the next refresh.
pub fn scan_shards(
    context: &RefreshContext,
    catalog: &CheckpointCatalog,
    previous_state: &ShardState,
) -> Result<(ShardScan, ShardState)> {
    let mut state = build_shard_state(context, catalog, previous_state);
    let shards = Vec::from_iter(find_stale_shards(catalog, previous_state, &state));
    let partial_scans = fold_items(
        &shards,
        || catalog.commit_roots.database.create_reader(),
        |&shard, objects, scan: &mut ShardScan| {
            scan.compare_shard(context, catalog, shard, objects)
        },
    )?;
    let mut scan = ShardScan::default();
    for partial_scan in partial_scans {
        scan.changes.extend(partial_scan.changes);
        scan.missing_object_ids.extend(partial_scan.missing_object_ids);
        state.volatile_shards.extend(partial_scan.volatile_shards);
    }
    Ok((scan, state))
}

fn build_shard_state(
    context: &RefreshContext,
    catalog: &CheckpointCatalog,
    previous_state: &ShardState,
) -> ShardState {
    let mut repositories_digest = Some(catalog.compute_repositories_digest());
    let is_forced = repositories_digest != previous_state.repositories_digest;
    let packed_ref_digests = catalog.compute_packed_digests(is_forced).unwrap_or_else(|error| {
        context.report_error(error);
        repositories_digest = None;
        None
    });
    ShardState {
        tree_digests: catalog.storage_refs.compute_shard_digests(),
        packed_ref_digests: packed_ref_digests
            .unwrap_or_else(|| previous_state.packed_ref_digests.clone()),
        loose_shards: catalog.loose_refs.shards.keys().copied().collect(),
        volatile_shards: BTreeSet::new(),
        deleted_ids: catalog.deleted_ids.clone(),
        repositories_digest,
    }
}

fn find_stale_shards(
    catalog: &CheckpointCatalog,
    previous: &ShardState,
    current: &ShardState,
) -> BTreeSet<(Backend, Shard)> {
    let is_all_stale = current.repositories_digest != previous.repositories_digest;
    let loose_shards = catalog.loose_refs.shards.iter();
    let changed_loose_shards = loose_shards.filter(|(_, is_changed)| **is_changed || is_all_stale);
    let ref_shards = diff_digests(&current.packed_ref_digests, &previous.packed_ref_digests)
        .chain(current.loose_shards.symmetric_difference(&previous.loose_shards).copied())
        .chain(changed_loose_shards.map(|(shard, _)| *shard));
    let branch_shards = diff_digests(&current.tree_digests, &previous.tree_digests);
    let deleted_ids = current.deleted_ids.symmetric_difference(&previous.deleted_ids);
    (branch_shards.map(|shard| (Backend::Branch, shard)))
        .chain(ref_shards.map(|shard| (Backend::Refs, shard)))
        .chain(
            deleted_ids
                .flat_map(|id| Backend::ALL.map(|backend| (backend, backend.get_shard(*id)))),
        )
        .chain(previous.volatile_shards.iter().copied())
        .collect()
}

fn diff_digests<'a>(
    left: &'a ShardDigests,
    right: &'a ShardDigests,
) -> impl Iterator<Item = Shard> {
    left.keys().chain(right.keys()).copied().filter(|shard| left.get(shard) != right.get(shard))
}

impl ShardScan {
    /// An incomplete listing can add checkpoints, but cannot replace or remove any.
    fn compare_shard(
        &mut self,
        context: &RefreshContext,
        catalog: &CheckpointCatalog,
        (backend, shard): (Backend, Shard),
        objects: &mut ObjectReader,
    ) -> Result<()> {
        let mut listing = catalog.list_shard(backend, shard, objects);
        let missing_ids = objects.take_missing_ids();
        if listing.depends_on_history || !missing_ids.is_empty() || !listing.errors.is_empty() {
            self.volatile_shards.push((backend, shard));
        }
        self.missing_object_ids.extend(missing_ids);
        listing.errors.into_iter().for_each(|error| context.report_error(error));

        let records: Vec<_> = CHECKPOINT_RECORDS.scan_prefix(context.store, (backend, shard))?;
        for ((_, _, id), record) in records {
            let address = listing.addresses.remove(&id);
            let is_unreadable = listing.is_incomplete || listing.unreadable_ids.contains(&id);
            let is_retained = is_unreadable && !catalog.deleted_ids.contains(&id);
            if address != Some(record.address) && !is_retained {
                self.changes.push(AddressChange { id, backend, address });
            }
        }
        for (id, address) in listing.addresses {
            self.changes.push(AddressChange { id, backend, address: Some(address) });
        }
        Ok(())
    }
}
