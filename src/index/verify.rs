//! Verifies an index: its bytes, and its turns against their sources.

use std::sync::Mutex;

use foldhash::HashMap;

use super::snapshot::IndexSnapshot;
use super::store::{IndexStore, MetadataReader};
use crate::error::{Error, Result};
use crate::model::{Turn, TurnId};
use crate::segment::{SectionedFile, TurnDifference, verify_invariants};
use crate::sys::thread::lock_mutex;

/// Returns a message for each file that has a checksum mismatch or, if the checksums match, a
/// violated invariant.
pub fn find_corruption(snapshot: &IndexSnapshot) -> Result<Vec<String>> {
    let mut messages = Vec::new();
    for reader in &snapshot.readers {
        let verify_file = |file: &SectionedFile| file.verify_checksums().map_err(Error::from);
        let mut errors = Vec::from_iter(
            reader.files().filter_map(|file| Some((file, verify_file(file).err()?))),
        );
        if errors.is_empty() {
            errors.extend(reader.files().next().zip(verify_invariants(reader).err()));
        }
        for (file, error) in errors {
            match error {
                Error::Damaged(_) => messages.push(format!("{}: {error}", file.path().display())),
                error => return Err(error),
            }
        }
    }
    Ok(messages)
}

/// A store that appears empty, and compares the turns written to it with those of a snapshot.
pub struct SourceComparison<'a> {
    snapshot: &'a IndexSnapshot,
    /// For each turn of the sources, whether the snapshot has an equal one.
    is_indexed: Mutex<HashMap<TurnId, bool>>,
}

impl<'a> SourceComparison<'a> {
    pub fn new(snapshot: &'a IndexSnapshot) -> Self {
        Self { snapshot, is_indexed: Mutex::default() }
    }

    /// Returns a message for each kind of difference.
    pub fn describe_differences(self) -> Result<Vec<String>> {
        let mut is_indexed = lock_mutex(&self.is_indexed);
        let (mut changed_ids, mut extra_ids) = (Vec::new(), Vec::new());
        for segment in self.snapshot.open_segments()? {
            for doc_id in segment.iter_live_docs()? {
                let id = segment.reader.read_turn_id(doc_id)?;
                match is_indexed.remove(&id) {
                    Some(true) => {}
                    Some(false) => changed_ids.push(id),
                    None => extra_ids.push(id),
                }
            }
        }
        let differences = [
            (is_indexed.keys().copied().collect(), "in the sources and not in the index"),
            (changed_ids, "that differ from their sources"),
            (extra_ids, "in the index twice, or not in the sources"),
        ];
        let format_message = |(ids, description): (Vec<TurnId>, _)| {
            Some(format!("turns {description}: {}, such as {}", ids.len(), ids.iter().min()?))
        };
        Ok(differences.into_iter().filter_map(format_message).collect())
    }
}

impl MetadataReader for SourceComparison<'_> {
    fn get_metadata(&self, _: &[u8]) -> Result<Option<Vec<u8>>> {
        Ok(None)
    }

    fn scan_metadata(&self, _: &[u8]) -> Result<Vec<(Vec<u8>, Vec<u8>)>> {
        Ok(Vec::new())
    }
}

impl IndexStore for SourceComparison<'_> {
    fn get_turn(&self, _: TurnId) -> Result<Option<Turn>> {
        Ok(None)
    }

    fn find_checkpoint_turns(&self, _: &str) -> Result<Vec<Turn>> {
        Ok(Vec::new())
    }

    fn find_turns_in_second(&self, _: i64) -> Result<Vec<Turn>> {
        Ok(Vec::new())
    }

    fn put_turn(&self, turn: &Turn) -> Result<()> {
        let is_equal = matches!(self.snapshot.compare_turn(turn)?, Some((_, TurnDifference::None)));
        lock_mutex(&self.is_indexed).insert(turn.id, is_equal);
        Ok(())
    }

    fn delete_turn(&self, id: TurnId) -> Result<()> {
        lock_mutex(&self.is_indexed).remove(&id);
        Ok(())
    }

    fn put_metadata(&self, _: &[u8], _: Option<&[u8]>) -> Result<()> {
        Ok(())
    }
}
