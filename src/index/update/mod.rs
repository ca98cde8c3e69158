//! One update of an index: changes collected from any thread, then published atomically.

mod doc_buffer;
mod metadata_log;

use std::borrow::Cow;
use std::sync::{Arc, Mutex};

use foldhash::HashMap;
use jiff::Timestamp;

use self::doc_buffer::{AddedDocs, DocBuffer};
use self::metadata_log::MetadataLog;
use super::directory::{IndexDirectory, SEGMENT_EXTENSION};
use super::manifest::{Manifest, SegmentMeta};
use super::merge::MergeSpec;
use super::merge_policy::{SegmentStats, select_inline_merge};
use super::snapshot::{IndexSnapshot, SnapshotDocAddress, open_segment};
use super::store::{IndexStore, MetadataReader};
use super::writer::IndexWriter;
use crate::error::Result;
use crate::model::{Turn, TurnId};
use crate::segment::{
    DecodeResult, Facet, LinkUpdates, SectionedFile, SegmentReader, TurnDifference,
    encode_commit_links,
};
use crate::sys::thread::lock_mutex;

/// The total memory budget for the in-memory batches of an update.
const MEMORY_BUDGET: usize = 256 << 20;

/// A change to a doc of the base snapshot.
enum DocChange {
    /// The turn is deleted, or replaced by an added doc that lacks some of its text.
    Removed,
    /// The turn is replaced by an added doc that has all of its text.
    Superseded,
    /// Only the turn's commit links change. The value is the new encoded links.
    Relinked(Vec<u8>),
}

pub struct IndexUpdate<'a> {
    base: &'a IndexSnapshot,
    added_docs: DocBuffer<'a>,
    changed_docs: Mutex<HashMap<TurnId, (SnapshotDocAddress, DocChange)>>,
    metadata: Mutex<MetadataLog>,
}

impl<'a> IndexUpdate<'a> {
    pub fn new(directory: &'a IndexDirectory, base: &'a IndexSnapshot) -> Self {
        Self::with_memory_budget(directory, base, MEMORY_BUDGET)
    }

    pub(super) fn with_memory_budget(
        directory: &'a IndexDirectory,
        base: &'a IndexSnapshot,
        memory_budget: usize,
    ) -> Self {
        let added_docs = DocBuffer::new(directory, memory_budget);
        Self { base, added_docs, changed_docs: Mutex::default(), metadata: Mutex::default() }
    }

    /// Returns whether any turn has been added, changed or deleted.
    pub fn changes_turns(&self) -> bool {
        !self.added_docs.is_empty() || !lock_mutex(&self.changed_docs).is_empty()
    }

    /// Publishes the changes. Writes nothing if there are none and `freshness_state` is unchanged.
    pub fn commit(self, writer: &IndexWriter, freshness_state: Vec<u8>) -> Result<()> {
        let Self { base, added_docs, changed_docs, metadata } = self;
        let added_docs = added_docs.finish()?;
        let (changed_docs, mut metadata) = (lock_mutex(&changed_docs), lock_mutex(&metadata));
        metadata.sort_and_deduplicate();

        let mut manifest =
            Manifest { segments: base.manifest.segments.clone(), freshness_state, ..base.manifest };
        if !base.exists() || added_docs.live_doc_count > 0 || !changed_docs.is_empty() {
            manifest.updated_at_millis = Timestamp::now().as_millisecond();
            // Seeding `generation` from the system time prevents a rebuilt index from reusing a
            // generation.
            let min_generation = if base.exists() { 0 } else { manifest.updated_at_millis as u64 };
            manifest.generation = min_generation.max(manifest.generation + 1);
        } else if metadata.is_empty() {
            return if manifest == base.manifest {
                Ok(())
            } else {
                writer.publish_manifest(&manifest)
            };
        }

        // An older segment can hold a superseded doc of a removed turn, with the same text.
        for (id, _) in
            changed_docs.iter().filter(|(_, (_, change))| matches!(change, DocChange::Removed))
        {
            for (meta, reader) in manifest.segments.iter_mut().zip(&base.readers) {
                meta.has_removed_text =
                    meta.has_removed_text || !reader.find_docs_by_turn_ids(*id..=*id)?.is_empty();
            }
        }

        let mut segments = Vec::new();
        for (segment_index, (meta, reader)) in
            manifest.segments.iter().zip(&base.readers).enumerate()
        {
            let changes =
                changed_docs.values().filter(|(address, _)| address.segment_index == segment_index);
            segments.push(UpdatedSegment::new(
                meta,
                reader,
                changes.map(|(address, change)| (address.doc_id, change)),
            )?);
        }
        manifest.segments = write_segments(writer, segments, &added_docs, &metadata)?;
        writer.publish_manifest(&manifest)
    }
}

/// A segment of the base snapshot, with the update's changes to it.
struct UpdatedSegment<'a> {
    meta: SegmentMeta,
    reader: Cow<'a, Arc<SegmentReader>>,
    /// All link updates of the segment, or `None` if this update adds none.
    link_updates: Option<LinkUpdates<'a>>,
}

impl<'a> UpdatedSegment<'a> {
    fn new(
        meta: &SegmentMeta,
        reader: &'a Arc<SegmentReader>,
        changes: impl Iterator<Item = (u32, &'a DocChange)>,
    ) -> DecodeResult<Self> {
        let (mut deleted_doc_ids, mut new_links) = (Vec::new(), LinkUpdates::new());
        for (doc_id, change) in changes {
            match change {
                DocChange::Removed | DocChange::Superseded => deleted_doc_ids.push(doc_id),
                DocChange::Relinked(links) => _ = new_links.insert(doc_id, links),
            }
        }
        let mut link_updates =
            (!new_links.is_empty()).then(|| reader.read_link_updates()).transpose()?;
        link_updates.iter_mut().for_each(|updates| updates.append(&mut new_links));
        Ok(Self {
            meta: meta.with_deleted_docs(deleted_doc_ids.into_iter())?,
            reader: Cow::Borrowed(reader),
            link_updates,
        })
    }

    fn compute_stats(&self) -> DecodeResult<SegmentStats> {
        let link_update_count = match &self.link_updates {
            Some(updates) => updates.len(),
            None => self.reader.count_link_updates()?,
        };
        Ok(SegmentStats::new(
            &self.meta.open_view(&self.reader)?,
            link_update_count,
            self.meta.has_removed_text,
        ))
    }

    /// Applies `link_updates` through a temporary file, for a segment that the update merges and
    /// that therefore needs no synced file.
    fn apply_link_updates(&mut self, directory: &IndexDirectory) -> Result<()> {
        if let Some(updates) = self.link_updates.take() {
            let file = directory
                .write_temporary_file(|output| self.reader.write_link_updates(&updates, output))?;
            let file = SectionedFile::open(file, directory.path().into())?;
            self.reader =
                Cow::Owned(Arc::new(open_segment(directory, &self.meta)?.with_link_updates(file)));
        }
        Ok(())
    }

    /// Writes `link_updates` to a synced file, for a segment that remains in the index.
    fn persist_link_updates(mut self, writer: &IndexWriter) -> Result<SegmentMeta> {
        if let Some(updates) = &self.link_updates {
            self.meta.link_updates_file = Some(writer.write_link_updates(&self.reader, updates)?);
        }
        Ok(self.meta)
    }
}

/// Writes the additions as one segment, merged with the newest of `segments` if the policy selects
/// them. Returns the segments of the new manifest.
fn write_segments(
    writer: &IndexWriter,
    mut segments: Vec<UpdatedSegment<'_>>,
    added_docs: &AddedDocs,
    metadata: &MetadataLog,
) -> Result<Vec<SegmentMeta>> {
    let stats =
        segments.iter().map(UpdatedSegment::compute_stats).collect::<DecodeResult<Vec<_>>>()?;
    let update_size = added_docs.estimate_segment_size() + metadata.compute_size();
    let mut merged = segments.split_off(select_inline_merge(&stats, update_size));
    merged.iter_mut().try_for_each(|segment| segment.apply_link_updates(&writer.directory))?;

    let published = merged.iter().map(|segment| segment.meta.open_view(&segment.reader));
    let spec = MergeSpec {
        published: &published.collect::<DecodeResult<Vec<_>>>()?,
        runs: &added_docs.open_runs()?,
        batches: &added_docs.batches,
        metadata: Some(Box::new(metadata.iter().map(Ok))),
        has_older_segments: !segments.is_empty(),
    };
    let file = writer.write_new_file(SEGMENT_EXTENSION, |output| spec.write_segment(output))?;
    let retained = segments.into_iter().map(|segment| segment.persist_link_updates(writer));
    retained.chain([Ok(SegmentMeta::new(file, &[]))]).collect()
}

/// Returns whether `turn` contains all the text of `indexed`, as is the case if text was only
/// appended.
fn has_all_text(turn: &Turn, indexed: &Turn) -> bool {
    turn.prompt.starts_with(&indexed.prompt)
        && turn.reply.starts_with(&indexed.reply)
        && (indexed.session_title.is_none() || indexed.session_title == turn.session_title)
}

impl MetadataReader for IndexUpdate<'_> {
    fn get_metadata(&self, key: &[u8]) -> Result<Option<Vec<u8>>> {
        self.base.get_metadata(key)
    }

    fn scan_metadata(&self, prefix: &[u8]) -> Result<Vec<(Vec<u8>, Vec<u8>)>> {
        self.base.scan_metadata(prefix)
    }
}

impl IndexStore for IndexUpdate<'_> {
    fn get_turn(&self, id: TurnId) -> Result<Option<Turn>> {
        self.base.get_turn(id)
    }

    fn find_checkpoint_turns(&self, checkpoint_id: &str) -> Result<Vec<Turn>> {
        self.base.find_turns_with_value(Facet::Checkpoint, checkpoint_id)
    }

    fn find_turns_in_second(&self, second: i64) -> Result<Vec<Turn>> {
        self.base.find_turns_in_second(second)
    }

    fn put_turn(&self, turn: &Turn) -> Result<()> {
        let Some((address, difference)) = self.base.compare_turn(turn)? else {
            return self.added_docs.add_turn(turn);
        };
        let change = match difference {
            TurnDifference::None => None,
            TurnDifference::CommitLinksOnly => {
                Some(DocChange::Relinked(encode_commit_links(&turn.commits)))
            }
            TurnDifference::Contents => Some(match self.base.get_turn(turn.id)? {
                Some(indexed) if has_all_text(turn, &indexed) => DocChange::Superseded,
                _ => DocChange::Removed,
            }),
        };
        match change {
            Some(change) => lock_mutex(&self.changed_docs).insert(turn.id, (address, change)),
            None => lock_mutex(&self.changed_docs).remove(&turn.id),
        };
        if difference == TurnDifference::Contents {
            return self.added_docs.add_turn(turn);
        }
        self.added_docs.remove_turn(turn.id);
        Ok(())
    }

    fn delete_turn(&self, id: TurnId) -> Result<()> {
        if let Some(address) = self.base.find_doc(id)? {
            lock_mutex(&self.changed_docs).insert(id, (address, DocChange::Removed));
        }
        self.added_docs.remove_turn(id);
        Ok(())
    }

    fn put_metadata(&self, key: &[u8], value: Option<&[u8]>) -> Result<()> {
        let is_changed = self.base.get_metadata(key)?.as_deref() != value;
        lock_mutex(&self.metadata).push((key, value), is_changed);
        Ok(())
    }
}
