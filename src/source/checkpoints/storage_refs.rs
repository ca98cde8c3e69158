//! The refs of [`Backend::Branch`](super::shard::Backend::Branch), which store many checkpoints each,
//! and the choice between their copies of a checkpoint.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::shard::{CheckpointAddress, Shard, ShardDigests, ShardListing};
use crate::git::{ObjectReader, Oid};
use crate::read::{ReadError, ReadResult};
use crate::source::checkpoint_id::CheckpointId;
use crate::sys::thread::lock_mutex;

/// The kinds of storage ref, in order of precedence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum StorageFormat {
    V1,
    V1Mirror,
    V2,
    V2Transcripts,
    Sessions,
    Legacy,
}

const STORAGE_BRANCHES: [(&str, StorageFormat); 4] = [
    ("entire/checkpoints/v1", StorageFormat::V1),
    ("entire/sessions/v1", StorageFormat::Sessions),
    ("entire/sessions", StorageFormat::Legacy),
    ("entire/sessions-legacy", StorageFormat::Legacy),
];

pub enum BranchKind {
    Code,
    Storage(StorageFormat),
    /// Entire's work tracking branch, or one of its shadow branches, whose files are not redacted.
    Ignored,
}

impl BranchKind {
    /// If `is_remote`, `name` starts with the remote's name, which may contain slashes.
    pub fn from_branch_name(name: &str, is_remote: bool) -> Self {
        let name = match name.rfind("/entire/").filter(|_| is_remote) {
            Some(slash_index) => &name[slash_index + 1..],
            None if is_remote => return Self::Code,
            None => name,
        };
        let is_hex = |text: &str| text.bytes().all(|byte| byte.is_ascii_hexdigit());
        let is_shadow = name.strip_prefix("entire/").is_some_and(|suffix| {
            let (commit_hash, worktree_hash) = suffix.split_once('-').unwrap_or((suffix, "000000"));
            commit_hash.len() >= 7
                && worktree_hash.len() == 6
                && is_hex(commit_hash)
                && is_hex(worktree_hash)
        });
        match STORAGE_BRANCHES.iter().find(|(branch_name, _)| *branch_name == name) {
            Some((_, format)) => Self::Storage(*format),
            None if is_shadow || name == "entire/trails/v1" => Self::Ignored,
            None => Self::Code,
        }
    }
}

struct StorageRef {
    format: StorageFormat,
    tip: Oid,
    /// The name and ID of each shard's trees.
    shard_trees: BTreeMap<Shard, Vec<(Vec<u8>, Oid)>>,
}

/// The storage refs of all repositories, in order of precedence.
#[derive(Default)]
pub struct StorageRefs {
    refs: Vec<StorageRef>,
    merge_base_cache: Mutex<BTreeMap<(Oid, Oid), Option<Oid>>>,
}

impl StorageRefs {
    /// Adds a ref after all others of its format, so a local branch precedes its remote copies.
    pub fn add_ref(&mut self, format: StorageFormat, tip: Oid) {
        let index = self.refs.partition_point(|storage_ref| storage_ref.format <= format);
        self.refs.insert(index, StorageRef { format, tip, shard_trees: BTreeMap::new() });
    }

    /// Reads the root tree of each ref, and returns the errors.
    pub fn read_root_trees(&mut self, objects: &mut ObjectReader) -> Vec<ReadError> {
        self.refs
            .iter_mut()
            .filter_map(|storage_ref| storage_ref.read_root_tree(objects).err())
            .collect()
    }

    pub fn tips(&self) -> BTreeSet<Oid> {
        self.refs.iter().map(|storage_ref| storage_ref.tip).collect()
    }

    pub fn compute_shard_digests(&self) -> ShardDigests {
        let mut digests = ShardDigests::new();
        for storage_ref in &self.refs {
            for (shard, trees) in &storage_ref.shard_trees {
                let digest = digests.entry(*shard).or_default();
                for (_, tree_id) in trees {
                    let seed = *digest ^ storage_ref.format as u64;
                    *digest = xxh3_64_with_seed(tree_id.0.as_bytes(), seed);
                }
            }
        }
        digests
    }

    pub fn list_shard(&self, shard: Shard, objects: &mut ObjectReader) -> ReadResult<ShardListing> {
        let mut depends_on_history = false;
        let mut preferred = BTreeMap::<CheckpointId, (CheckpointAddress, &StorageRef)>::new();
        for storage_ref in &self.refs {
            for (id, tree_id) in storage_ref.list_checkpoints(shard, objects)? {
                let address = match storage_ref.format {
                    StorageFormat::V2 => CheckpointAddress::SplitTrees(tree_id, None),
                    _ => CheckpointAddress::Tree(tree_id),
                };
                match (preferred.entry(id), storage_ref.format) {
                    (Entry::Occupied(mut entry), StorageFormat::V2Transcripts) => {
                        if let CheckpointAddress::SplitTrees(_, transcripts) =
                            &mut entry.get_mut().0
                        {
                            transcripts.get_or_insert(tree_id);
                        }
                    }
                    (Entry::Vacant(_), StorageFormat::V2Transcripts) => {}
                    (Entry::Vacant(entry), _) => drop(entry.insert((address, storage_ref))),
                    (Entry::Occupied(mut entry), format) => {
                        let (current_address, current_ref) = *entry.get();
                        if current_ref.format == format && current_address != address {
                            depends_on_history = true;
                            // The copy that is unchanged since the merge base is the stale one.
                            let tips = (current_ref.tip, storage_ref.tip);
                            if self.find_base_copy(id, tips, objects)? == Some(current_address) {
                                entry.insert((address, storage_ref));
                            }
                        }
                    }
                }
            }
        }
        let addresses = preferred.into_iter().map(|(id, (address, _))| (id, address)).collect();
        Ok(ShardListing { addresses, depends_on_history, ..ShardListing::default() })
    }

    /// Returns the checkpoint's address in the merge base of `tips`.
    fn find_base_copy(
        &self,
        id: CheckpointId,
        tips: (Oid, Oid),
        objects: &mut ObjectReader,
    ) -> ReadResult<Option<CheckpointAddress>> {
        let base = match lock_mutex(&self.merge_base_cache).entry(tips) {
            Entry::Occupied(entry) => *entry.get(),
            Entry::Vacant(entry) => *entry.insert(objects.find_merge_base(tips.0, tips.1)?),
        };
        let Some(base) = base else { return Ok(None) };
        let mut path = id.to_string();
        path.insert(2, '/');
        Ok(objects.resolve_path(base, &path)?.map(CheckpointAddress::Tree))
    }
}

impl StorageRef {
    fn read_root_tree(&mut self, objects: &mut ObjectReader) -> ReadResult<()> {
        let Some(root_id) = objects.read_root_tree_id(self.tip)? else { return Ok(()) };
        for entry in objects.read_tree(root_id)? {
            let entry = entry?;
            if let Some(shard) = Shard::parse(entry.filename).filter(|_| entry.mode.is_tree()) {
                let tree = (entry.filename.to_vec(), Oid(entry.oid.into()));
                self.shard_trees.entry(shard).or_default().push(tree);
            }
        }
        Ok(())
    }

    fn list_checkpoints(
        &self,
        shard: Shard,
        objects: &mut ObjectReader,
    ) -> ReadResult<Vec<(CheckpointId, Oid)>> {
        let mut checkpoints = Vec::new();
        for (id_prefix, tree_id) in self.shard_trees.get(&shard).into_iter().flatten() {
            let mut id_text = id_prefix.clone();
            for entry in objects.read_tree(*tree_id)? {
                let entry = entry?;
                id_text.truncate(id_prefix.len());
                id_text.extend_from_slice(entry.filename);
                let id = CheckpointId::parse(&id_text).filter(|_| entry.mode.is_tree());
                checkpoints.extend(id.map(|id| (id, Oid(entry.oid.into()))));
            }
        }
        Ok(checkpoints)
    }
}
