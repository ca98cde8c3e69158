//! Replace refs and grafts, which change the history that `git log` shows.

use std::collections::BTreeMap;

use gix::bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use super::objects::{ObjectReader, Oid};
use super::refs::{PathObserver, RefStore};
use super::repository::Repository;
use crate::read::{self, ReadResult};

pub const REPLACE_REF_PREFIX: &str = "refs/replace/";
/// Git's maximum depth for a chain of replace refs.
const MAX_REPLACE_DEPTH: usize = 5;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct CommitReplacements {
    replacement_ids: BTreeMap<Oid, Oid>,
    grafted_parent_ids: BTreeMap<Oid, Vec<Oid>>,
}

impl CommitReplacements {
    pub fn read(
        repository: &Repository,
        refs: &RefStore,
        observe: PathObserver,
    ) -> ReadResult<Self> {
        let mut replacements = Self::default();
        if !repository.config.is_false("core.useReplaceRefs") {
            let mut listing = refs.list_refs(REPLACE_REF_PREFIX, observe);
            listing.errors.pop().map_or(Ok(()), |(_, error)| Err(error))?;
            for (name, target) in listing.targets {
                let id = Oid::from_hex(&name.as_bytes()[REPLACE_REF_PREFIX.len()..]);
                replacements.replacement_ids.extend(id.map(|id| (id, target)));
            }
        }
        // The absent file is not observed: grafts are deprecated, and do not justify a `stat` call.
        let path = repository.common_dir.join("info/grafts");
        if read::path_exists(&path)? {
            observe(&path);
            for line in read::read_file(&path)?.unwrap_or_default().lines() {
                let mut ids = line.fields().map_while(Oid::from_hex);
                replacements.grafted_parent_ids.extend(ids.next().map(|id| (id, ids.collect())));
            }
        }
        Ok(replacements)
    }

    /// Returns the ID of the object that git reads for `id`.
    pub fn resolve_id(&self, id: Oid) -> Oid {
        (0..MAX_REPLACE_DEPTH).fold(id, |id, _| *self.replacement_ids.get(&id).unwrap_or(&id))
    }

    /// Returns the commit's message as `git log` shows it, and appends its parents to `parent_ids`.
    pub fn read_commit<'a>(
        &self,
        id: Oid,
        objects: &'a mut ObjectReader,
        parent_ids: &mut Vec<Oid>,
    ) -> ReadResult<Option<&'a [u8]>> {
        let Some(commit) = objects.read_commit(self.resolve_id(id))? else { return Ok(None) };
        match self.grafted_parent_ids.get(&id) {
            Some(grafted_ids) => parent_ids.extend(grafted_ids),
            None => parent_ids.extend(commit.parent_ids().map(Oid)),
        }
        Ok(Some(commit.message))
    }
}
