//! A model of an index's contents, and random updates that are applied to both.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use tempfile::TempDir;

use crate::error::Result;
use crate::index::{
    IndexDirectory, IndexSnapshot, IndexStore, IndexUpdate, IndexWriter, MetadataReader,
};
use crate::model::{Turn, TurnId};
use crate::search::naive::InputGenerator;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct IndexModel {
    pub turns: BTreeMap<TurnId, Turn>,
    pub metadata: BTreeMap<Vec<u8>, Vec<u8>>,
}

impl IndexModel {
    pub fn from_directory(directory: &IndexDirectory) -> Result<Self> {
        let snapshot = IndexSnapshot::open(directory)?;
        let mut model = Self {
            metadata: snapshot.scan_metadata(b"")?.into_iter().collect(),
            ..Self::default()
        };
        for segment in snapshot.open_segments()? {
            for doc_id in segment.iter_live_docs()? {
                let turn = segment.reader.read_full_turn(doc_id)?;
                assert_eq!(
                    model.turns.insert(turn.id, turn),
                    None,
                    "a turn ID is live in two docs"
                );
            }
        }
        Ok(model)
    }

    /// Commits `change_count` random changes, among few turn IDs and keys, to the model and the index.
    pub fn apply_random_update(
        &mut self,
        directory: &IndexDirectory,
        generator: &mut InputGenerator<'_>,
        change_count: usize,
    ) -> Result<()> {
        let (writer, base) = (IndexWriter::acquire(directory)?, IndexSnapshot::open(directory)?);
        let memory_budget = generator.choose_from(&[16 << 10, 16 << 20]);
        let update = IndexUpdate::with_memory_budget(directory, &base, memory_budget);
        for _ in 0..change_count {
            let id = TurnId(generator.generate_index(60) as u64 * (u64::MAX / 60));
            let key = vec![generator.generate_index(20) as u8];
            match generator.generate_index(10) {
                0 => drop((self.turns.remove(&id), update.delete_turn(id)?)),
                1 => drop((self.metadata.remove(&key), update.put_metadata(&key, None)?)),
                2 => {
                    let value = vec![7; generator.choose_from(&[0, 1, 200_000])];
                    update.put_metadata(&key, Some(&value))?;
                    self.metadata.insert(key, value);
                }
                operation => {
                    let generated = Turn { id, ..generator.generate_turn(8) };
                    let turn = match (operation, update.get_turn(id)?) {
                        (3, Some(indexed)) => indexed,
                        (4 | 5, Some(indexed)) => Turn { commits: generated.commits, ..indexed },
                        _ => generated,
                    };
                    update.put_turn(&turn)?;
                    self.turns.insert(id, turn);
                }
            }
        }
        update.commit(&writer, Vec::new())
    }

    /// Commits `turns` to the model and the index, with a metadata value of `padding_size` bytes.
    pub fn put_turns(
        &mut self,
        directory: &IndexDirectory,
        turns: &[Turn],
        padding_size: usize,
    ) -> Result<()> {
        let (writer, base) = (IndexWriter::acquire(directory)?, IndexSnapshot::open(directory)?);
        let update = IndexUpdate::new(directory, &base);
        turns.iter().try_for_each(|turn| update.put_turn(turn))?;
        self.turns.extend(turns.iter().map(|turn| (turn.id, turn.clone())));
        let padding = vec![7; padding_size];
        update.put_metadata(b"padding", Some(&padding))?;
        self.metadata.insert(b"padding".into(), padding);
        update.commit(&writer, Vec::new())
    }
}

/// The size of a segment that no later update merges inline.
pub const LARGE_SEGMENT_SIZE: usize = 1 << 20;

pub fn create_directory() -> (TempDir, IndexDirectory) {
    let parent = TempDir::new().unwrap();
    let directory = IndexDirectory::new(parent.path().join("index"), 1);
    (parent, directory)
}

pub fn read_files(directory: &IndexDirectory) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = fs::read_dir(directory.path()).unwrap().map(|entry| entry.unwrap().path());
    paths.map(|path| (path.clone(), fs::read(path).unwrap())).collect()
}

/// Returns `count` random turns of `model`, each with new commit links but the same subjects.
pub fn generate_relinked_turns(
    model: &IndexModel,
    generator: &mut InputGenerator<'_>,
    count: usize,
) -> Vec<Turn> {
    let turns = Vec::from_iter(model.turns.values());
    let relink_turn = |_| {
        let (turn, mut commits) =
            (generator.choose_from(&turns), generator.generate_turn(0).commits);
        commits.retain(|commit| commit.subject.is_empty());
        commits.extend(turn.commits.iter().filter(|commit| !commit.subject.is_empty()).cloned());
        // Some hashes are new to the segment, and sort between those that it has.
        commits.iter_mut().for_each(|commit| commit.hash += generator.choose_from(&["", "0"]));
        Turn { commits, ..turn.clone() }
    };
    (0..count).map(relink_turn).collect()
}
