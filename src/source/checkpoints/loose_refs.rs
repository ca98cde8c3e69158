//! Detects changes to the loose refs of [`Backend::Refs`](super::shard::Backend::Refs) without reading them.

use std::collections::BTreeMap;

use super::shard::{CHECKPOINT_REF_PREFIX, Shard};
use crate::git::{PathObserver, RefStore};
use crate::read::{ReadError, ReadResult};

#[derive(Default)]
pub struct LooseRefChanges {
    /// The shards that have a directory of loose refs, and whether each may have changed.
    pub shards: BTreeMap<Shard, bool>,
}

impl LooseRefChanges {
    /// Observes the shards among `directory_names`, which are below [`CHECKPOINT_REF_PREFIX`].
    pub fn observe_shards(
        &mut self,
        refs: &RefStore,
        directory_names: &[String],
        observe: PathObserver,
        errors: &mut Vec<ReadError>,
    ) {
        for name in directory_names {
            let prefix = format!("{CHECKPOINT_REF_PREFIX}{name}/");
            let Some((shard, path)) =
                Shard::parse(name.as_bytes()).zip(refs.to_loose_path(&prefix))
            else {
                continue;
            };
            let is_changed = self.shards.entry(shard).or_default();
            *is_changed |= observe(&path);
            let directory = ok_or_record(refs.list_directory(&prefix, &|_| true), errors);
            *is_changed |= directory.is_none();
            // Entire rewrites a checkpoint by overwriting its ref, which leaves the directory unchanged.
            for ref_name in directory.unwrap_or_default().ref_names {
                *is_changed |= observe(&path.join(ref_name));
            }
        }
    }
}

/// Converts `result` to an `Option`, and appends its error to `errors`.
pub fn ok_or_record<T>(result: ReadResult<T>, errors: &mut Vec<ReadError>) -> Option<T> {
    result.map_err(|error| errors.push(error)).ok()
}
