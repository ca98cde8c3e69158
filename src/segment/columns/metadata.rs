//! The metadata table: key-value entries that ingest persists between refreshes. The newest segment
//! that has a key determines its value.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::segment::codec::corruption::{CorruptionError, DecodeResult};
use crate::segment::codec::table::{SortedTable, SortedTableWriter, TableEntry};
use crate::segment::file::{Section, SectionWriter, WriteError};

/// A key with its value, or with `None` for a tombstone.
pub type MetadataEntry<'a> = (&'a [u8], Option<&'a [u8]>);

/// Entries in key order.
pub type MetadataStream<'a> = Box<dyn Iterator<Item = DecodeResult<MetadataEntry<'a>>> + 'a>;

#[derive(Clone, Copy)]
pub struct MetadataTable<'a>(pub SortedTable<'a>);

impl<'a> MetadataTable<'a> {
    pub fn get_entry(&self, key: &[u8]) -> DecodeResult<Option<MetadataEntry<'a>>> {
        let ordinal = self.0.find_ordinal(key)?;
        ordinal.map(|ordinal| self.0.get_entry(ordinal).map(decode_entry)).transpose()
    }

    pub fn scan_prefix(self, prefix: &[u8]) -> DecodeResult<MetadataStream<'a>> {
        let entries = self.0.iter_entries(self.0.find_prefix_range(prefix)?);
        Ok(Box::new(entries.map(|entry| entry.map(decode_entry))))
    }
}

/// A tombstone is stored as an empty value, and any other value after one marker byte.
fn decode_entry((key, stored_value): TableEntry<'_>) -> MetadataEntry<'_> {
    (key, stored_value.get(1..))
}

/// Visits each key of `streams` once, in order, with its entry from the last stream that has it.
pub fn merge_metadata<'a, E: From<CorruptionError>>(
    mut streams: Vec<MetadataStream<'a>>,
    mut visit: impl FnMut(MetadataEntry<'a>) -> Result<(), E>,
) -> Result<(), E> {
    let stream_count = streams.len();
    let mut read_next = |stream_index: usize| -> DecodeResult<_> {
        let entry = streams[stream_index].next().transpose()?;
        Ok(entry.map(|(key, value)| (Reverse(key), stream_index, value)))
    };
    let mut heap = BinaryHeap::new();
    for stream_index in 0..stream_count {
        heap.extend(read_next(stream_index)?);
    }
    let mut previous_key = None;
    while let Some((Reverse(key), stream_index, value)) = heap.pop() {
        if previous_key.replace(key) != Some(key) {
            visit((key, value))?;
        }
        heap.extend(read_next(stream_index)?);
    }
    Ok(())
}

/// `keep_tombstones` is needed only while an older segment may have their keys.
pub fn write_metadata(
    output: &mut SectionWriter<'_>,
    streams: Vec<MetadataStream<'_>>,
    keep_tombstones: bool,
) -> Result<(), WriteError> {
    let (mut table, mut stored_value) = (SortedTableWriter::new(output), Vec::new());
    merge_metadata(streams, |(key, value)| -> Result<(), WriteError> {
        stored_value.clear();
        match value {
            Some(value) => stored_value.extend([1].iter().chain(value)),
            None if keep_tombstones => {}
            None => return Ok(()),
        }
        Ok(table.push(key, &stored_value)?)
    })?;
    table.finish()?.end_section(Section::Metadata);
    Ok(())
}
