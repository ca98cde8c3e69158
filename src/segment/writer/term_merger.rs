//! Merges the terms of several inputs on worker threads, and writes them in order.
//!
//! Every worker iterates over all terms, and encodes every nth batch of them. The writer receives the
//! batches round-robin, so the output does not depend on the number of workers.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::io::{self, Write};
use std::sync::mpsc::{Receiver, channel, sync_channel};
use std::thread::{self, Scope};

use super::input::SegmentInput;
use crate::segment::codec::bytes::{write_length_prefixed, write_varint};
use crate::segment::codec::corruption::DecodeResult;
use crate::segment::file::{Section, SectionWriter, WriteError};
use crate::segment::postings::dictionary::TermDictionaryWriter;
use crate::segment::postings::term_writer::TermWriter;
use crate::sys::thread::get_core_count;

const TERMS_PER_BATCH: usize = 256;
/// The maximum number of batches that a worker queues during a merge, which must bound its memory.
const MERGE_CHANNEL_CAPACITY: usize = 96;
/// The maximum number of batches that a worker queues during a flush, whose encoded terms are
/// smaller than its in-memory input.
const FLUSH_CHANNEL_CAPACITY: usize = 512;
/// Each worker holds the postings of the most frequent term in memory.
const MAX_WORKER_COUNT: usize = 4;

/// The records of consecutive terms.
#[derive(Default)]
struct EncodedTermBatch {
    terms: Vec<EncodedTerm>,
    records: Vec<u8>,
}

struct EncodedTerm {
    term: Box<[u8]>,
    /// The offset of its record in [`EncodedTermBatch::records`].
    record_offset: usize,
    surface_forms: Vec<Box<[u8]>>,
}

impl EncodedTermBatch {
    fn add_term(&mut self, term: &[u8], writer: &mut TermWriter) -> DecodeResult<()> {
        let record_offset = self.records.len();
        writer.write_record(term, &mut self.records)?;
        let surface_forms = writer.surface_forms.words().map(Box::from).collect();
        self.terms.push(EncodedTerm { term: term.into(), record_offset, surface_forms });
        Ok(())
    }
}

pub struct TermMerger(Vec<Receiver<DecodeResult<EncodedTermBatch>>>);

impl TermMerger {
    /// `doc_id_maps` translates the doc IDs of each input to those of the output.
    pub fn spawn_workers<'scope>(
        scope: &'scope Scope<'scope, '_>,
        inputs: &'scope [&dyn SegmentInput],
        doc_id_maps: &'scope [Vec<u32>],
    ) -> Self {
        let (worker_count, capacity) = if inputs.iter().all(|input| input.is_inverted()) {
            (get_core_count().min(MAX_WORKER_COUNT), MERGE_CHANNEL_CAPACITY)
        } else {
            (1, FLUSH_CHANNEL_CAPACITY)
        };
        let spawn_worker = |worker_index| {
            let (sender, receiver) = sync_channel(capacity);
            thread::Builder::new().spawn_scoped(scope, move || {
                let is_assigned = |batch_index| batch_index % worker_count == worker_index;
                let send_batch = |batch| sender.send(Ok(batch)).is_ok();
                let result = encode_batches(inputs, doc_id_maps, is_assigned, send_batch);
                result.or_else(|error| sender.send(Err(error))).ok();
            })?;
            Ok(receiver)
        };
        Self((0..worker_count).map(spawn_worker).collect::<io::Result<_>>().unwrap_or_else(|_| {
            // If a thread cannot be spawned, this one encodes all batches in advance.
            let (sender, receiver) = channel();
            let result = encode_batches(
                inputs,
                doc_id_maps,
                |_| true,
                |batch| sender.send(Ok(batch)).is_ok(),
            );
            result.or_else(|error| sender.send(Err(error))).ok();
            vec![receiver]
        }))
    }

    /// Writes the postings and the term dictionary.
    pub fn write_with_dictionary(self, output: &mut SectionWriter<'_>) -> Result<(), WriteError> {
        let mut dictionary = TermDictionaryWriter::new();
        self.write_postings(output, |encoded, offset| {
            dictionary.add_term(&encoded.term, offset, encoded.surface_forms)
        })?;
        dictionary.finish(output)
    }

    /// Writes the postings and a plain list of terms, which is much faster to build than the FSTs.
    pub fn write_with_term_list(self, output: &mut SectionWriter<'_>) -> Result<(), WriteError> {
        let mut term_list = Vec::new();
        self.write_postings(output, |encoded, offset| {
            write_length_prefixed(&mut term_list, &encoded.term);
            write_varint(&mut term_list, offset);
            Ok(())
        })?;
        Ok(output.write_section(Section::RunTerms, &term_list)?)
    }

    /// Visits each term with the offset of its record in the section.
    fn write_postings(
        self,
        output: &mut SectionWriter<'_>,
        mut visit: impl FnMut(EncodedTerm, u64) -> DecodeResult<()>,
    ) -> Result<(), WriteError> {
        for batch in self.0.iter().cycle().map_while(|receiver| receiver.recv().ok()) {
            let EncodedTermBatch { terms, records } = batch?;
            for encoded in terms {
                let offset = output.section_size() + encoded.record_offset as u64;
                visit(encoded, offset)?;
            }
            output.write_all(&records)?;
        }
        output.end_section(Section::Postings);
        Ok(())
    }
}

/// Encodes the batches whose index satisfies `is_assigned`, until `send_batch` returns false.
fn encode_batches(
    inputs: &[&dyn SegmentInput],
    doc_id_maps: &[Vec<u32>],
    is_assigned: impl Fn(usize) -> bool,
    send_batch: impl Fn(EncodedTermBatch) -> bool,
) -> DecodeResult<()> {
    let (mut cursors, mut heap) = (Vec::new(), BinaryHeap::new());
    for (input, doc_id_map) in inputs.iter().zip(doc_id_maps) {
        let (mut cursor, mut term) = (input.open_terms(doc_id_map)?, Vec::new());
        if cursor.advance(&mut term)? {
            heap.push(Reverse((term, cursors.len())));
            cursors.push(cursor);
        }
    }

    let (mut writer, mut current_term) = (TermWriter::default(), Vec::new());
    for is_assigned in (0..).map(is_assigned) {
        let mut batch = EncodedTermBatch::default();
        for _ in 0..TERMS_PER_BATCH {
            let Some(Reverse((term, _))) = heap.peek() else { break };
            current_term.clone_from(term);
            writer.clear();
            while let Some(mut top) = heap.peek_mut().filter(|top| top.0.0 == current_term) {
                let Reverse((term, cursor_index)) = &mut *top;
                if is_assigned {
                    cursors[*cursor_index].copy_postings(term, &mut writer)?;
                }
                if !cursors[*cursor_index].advance(term)? {
                    PeekMut::pop(top);
                }
            }
            if !writer.is_empty() {
                batch.add_term(&current_term, &mut writer)?;
            }
        }
        if is_assigned && !send_batch(batch) || heap.is_empty() {
            break;
        }
    }
    Ok(())
}
