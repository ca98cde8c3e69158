//! An index in memory, which is cheap to copy and compare.

use std::collections::BTreeMap;
use std::sync::Mutex;

use crate::error::Result;
use crate::index::{IndexStore, MetadataReader};
use crate::model::{Turn, TurnId};
use crate::sys::thread::lock_mutex;

#[derive(Clone, Default)]
pub struct MemoryIndex {
    pub turns: BTreeMap<TurnId, Turn>,
    metadata: BTreeMap<Vec<u8>, Vec<u8>>,
    pub freshness_state: Vec<u8>,
}

/// An update of `base`. As in the real index, reads do not see the update's own writes.
pub struct MemoryUpdate<'a> {
    base: &'a MemoryIndex,
    updated: Mutex<MemoryIndex>,
}

impl<'a> MemoryUpdate<'a> {
    pub fn new(base: &'a MemoryIndex) -> Self {
        Self { base, updated: Mutex::new(base.clone()) }
    }

    pub fn into_index(self, freshness_state: Vec<u8>) -> MemoryIndex {
        MemoryIndex { freshness_state, ..self.updated.into_inner().unwrap() }
    }
}

impl MetadataReader for MemoryUpdate<'_> {
    fn get_metadata(&self, key: &[u8]) -> Result<Option<Vec<u8>>> {
        Ok(self.base.metadata.get(key).cloned())
    }

    fn scan_metadata(&self, prefix: &[u8]) -> Result<Vec<(Vec<u8>, Vec<u8>)>> {
        let entries = self.base.metadata.iter().filter(|(key, _)| key.starts_with(prefix));
        Ok(entries.map(|(key, value)| (key.clone(), value.clone())).collect())
    }
}

impl IndexStore for MemoryUpdate<'_> {
    fn get_turn(&self, id: TurnId) -> Result<Option<Turn>> {
        Ok(self.base.turns.get(&id).cloned())
    }

    fn find_checkpoint_turns(&self, checkpoint_id: &str) -> Result<Vec<Turn>> {
        let is_in_checkpoint =
            |turn: &&Turn| turn.checkpoint_ids.iter().any(|id| id == checkpoint_id);
        Ok(self.base.turns.values().filter(is_in_checkpoint).cloned().collect())
    }

    fn find_turns_in_second(&self, second: i64) -> Result<Vec<Turn>> {
        let is_in_second = |turn: &&Turn| turn.created_at.as_second() == second;
        Ok(self.base.turns.values().filter(is_in_second).cloned().collect())
    }

    fn put_turn(&self, turn: &Turn) -> Result<()> {
        lock_mutex(&self.updated).turns.insert(turn.id, turn.clone());
        Ok(())
    }

    fn delete_turn(&self, id: TurnId) -> Result<()> {
        lock_mutex(&self.updated).turns.remove(&id);
        Ok(())
    }

    fn put_metadata(&self, key: &[u8], value: Option<&[u8]>) -> Result<()> {
        let metadata = &mut lock_mutex(&self.updated).metadata;
        match value {
            Some(value) => metadata.insert(key.into(), value.into()),
            None => metadata.remove(key),
        };
        Ok(())
    }
}
