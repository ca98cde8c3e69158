//! Buffers the docs that an update adds, in one batch per core. A full batch is spilled to disk as
//! a run.

use std::sync::{Mutex, OnceLock};
use std::thread;

use foldhash::HashMap;

use crate::error::Result;
use crate::index::directory::IndexDirectory;
use crate::index::manifest::{FileMeta, SegmentMeta};
use crate::model::{Turn, TurnId};
use crate::segment::{
    Codebook, DecodeResult, DocBatch, SectionedFile, SegmentContents, SegmentReader, SegmentView,
    train_run_codebook, write_segment,
};
use crate::sys::thread::{get_core_count, lock_mutex, spawn_or_defer};

/// The maximum batch count. With more batches, each would be too small to produce an efficient run.
const MAX_BATCH_COUNT: usize = 8;

/// Batch IDs are assigned in order, and a run keeps the ID of its batch.
#[derive(Clone, Copy, PartialEq)]
struct BatchDocAddress {
    batch_id: u32,
    doc_id: u32,
}

#[derive(Default)]
struct BufferState {
    /// The latest version of each added turn.
    addresses: HashMap<TurnId, BatchDocAddress>,
    next_batch_id: u32,
    runs: Vec<(u32, SegmentReader)>,
}

impl BufferState {
    fn delete_superseded_docs(&self, batch_id: u32, batch: &mut DocBatch) {
        batch.retain_docs(|id, doc_id| {
            self.addresses.get(&id) == Some(&BatchDocAddress { batch_id, doc_id })
        });
    }

    /// Returns the docs of a run whose turns were replaced or removed after it was spilled.
    fn find_superseded_docs(&self, batch_id: u32, run: &SegmentReader) -> DecodeResult<Vec<u32>> {
        let is_superseded =
            |id: &TurnId| self.addresses.get(id).is_none_or(|address| address.batch_id != batch_id);
        let superseded = (0..).zip(run.iter_turn_ids()?).filter(|(_, id)| is_superseded(id));
        Ok(superseded.map(|(doc_id, _)| doc_id).collect())
    }
}

pub struct DocBuffer<'a> {
    directory: &'a IndexDirectory,
    /// The batches with their IDs. A thread uses any batch that is not locked.
    batches: Vec<Mutex<(u32, DocBatch)>>,
    batch_memory_budget: usize,
    /// Shared by all runs, so that merging them copies stored fields without recompression.
    codebook: OnceLock<DecodeResult<Codebook<'static>>>,
    state: Mutex<BufferState>,
}

impl<'a> DocBuffer<'a> {
    pub fn new(directory: &'a IndexDirectory, memory_budget: usize) -> Self {
        let batch_count = get_core_count().min(MAX_BATCH_COUNT);
        Self {
            directory,
            batches: (0..batch_count as u32)
                .map(|batch_id| Mutex::new((batch_id, DocBatch::default())))
                .collect(),
            batch_memory_budget: memory_budget / batch_count,
            codebook: OnceLock::new(),
            state: Mutex::new(BufferState {
                next_batch_id: batch_count as u32,
                ..BufferState::default()
            }),
        }
    }

    pub fn add_turn(&self, turn: &Turn) -> Result<()> {
        let unlocked = self.batches.iter().find_map(|slot| slot.try_lock().ok());
        let fallback = &self.batches[turn.id.0 as usize % self.batches.len()];
        let (batch_id, batch) = &mut *unlocked.unwrap_or_else(|| lock_mutex(fallback));
        let address = BatchDocAddress { batch_id: *batch_id, doc_id: batch.add_turn(turn) };
        lock_mutex(&self.state).addresses.insert(turn.id, address);
        if batch.estimate_peak_memory() > self.batch_memory_budget {
            *batch_id = self.spill_batch(*batch_id, std::mem::take(batch))?;
        }
        Ok(())
    }

    /// Undoes any earlier [`Self::add_turn`] of `id`.
    pub fn remove_turn(&self, id: TurnId) {
        lock_mutex(&self.state).addresses.remove(&id);
    }

    /// Returns the ID for the next batch.
    fn spill_batch(&self, batch_id: u32, mut batch: DocBatch) -> Result<u32> {
        lock_mutex(&self.state).delete_superseded_docs(batch_id, &mut batch);
        let codebook = self.codebook.get_or_init(|| train_run_codebook(&batch)).clone()?;
        let contents =
            SegmentContents { inputs: vec![&batch], is_run: true, codebook, ..Default::default() };
        let file = self.directory.write_temporary_file(|output| write_segment(contents, output))?;
        let run = SegmentReader::new(SectionedFile::open(file, self.directory.path().into())?)?;
        let mut state = lock_mutex(&self.state);
        state.runs.push((batch_id, run));
        state.next_batch_id += 1;
        Ok(state.next_batch_id - 1)
    }

    pub fn is_empty(&self) -> bool {
        lock_mutex(&self.state).addresses.is_empty()
    }

    pub fn finish(self) -> Result<AddedDocs> {
        let take_batch = |slot| std::mem::take(&mut *lock_mutex(slot));
        if !lock_mutex(&self.state).runs.is_empty() {
            // Only runs can be merged on several cores, so the remaining batches are spilled too.
            thread::scope(|scope| {
                let spill_batch = |(batch_id, batch)| self.spill_batch(batch_id, batch).map(drop);
                let spawn_spill =
                    |slot| spawn_or_defer(scope, move || spill_batch(take_batch(slot)));
                Vec::from_iter(self.batches.iter().map(spawn_spill))
                    .into_iter()
                    .try_for_each(|join_spill| join_spill())
            })?;
        }
        let mut state = lock_mutex(&self.state);
        let mut added_docs =
            AddedDocs { live_doc_count: state.addresses.len(), ..AddedDocs::default() };
        for (batch_id, mut batch) in
            self.batches.iter().map(take_batch).filter(|(_, batch)| !batch.is_empty())
        {
            state.delete_superseded_docs(batch_id, &mut batch);
            added_docs.batches.push(batch);
        }
        for (batch_id, run) in std::mem::take(&mut state.runs) {
            let meta =
                SegmentMeta::new(FileMeta::default(), &state.find_superseded_docs(batch_id, &run)?);
            added_docs.runs.push((meta, run));
        }
        Ok(added_docs)
    }
}

#[derive(Default)]
pub struct AddedDocs {
    pub live_doc_count: usize,
    pub batches: Vec<DocBatch>,
    runs: Vec<(SegmentMeta, SegmentReader)>,
}

impl AddedDocs {
    pub fn open_runs(&self) -> DecodeResult<Vec<SegmentView<'_>>> {
        self.runs.iter().map(|(meta, run)| meta.open_view(run)).collect()
    }

    pub fn estimate_segment_size(&self) -> u64 {
        let run_sizes = self.runs.iter().map(|(_, run)| run.size());
        self.batches.iter().map(DocBatch::estimate_segment_size).chain(run_sizes).sum()
    }
}
