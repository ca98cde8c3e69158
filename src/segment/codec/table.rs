//! A sorted table of keys and values, in blocks. An entry's index is its ordinal.

use std::io::{self, Write};
use std::ops::Range;

use super::bytes::{ByteReader, write_length_prefixed};
use super::corruption::{DecodeResult, corruption};
use super::records::{RecordArray, RecordArrayWriter};
use super::verifier::Verifier;

/// The number of entries per block. One offset is stored per block.
const BLOCK_LEN: usize = 16;
/// The size of the entry count.
const TRAILER_SIZE: usize = 4;

/// A key and its value.
pub type TableEntry<'a> = (&'a [u8], &'a [u8]);

#[derive(Clone, Copy)]
pub struct SortedTable<'a> {
    blocks: RecordArray<'a>,
    len: usize,
}

impl<'a> SortedTable<'a> {
    pub fn new(bytes: &'a [u8], verifier: Verifier<'a>) -> DecodeResult<Self> {
        let (blocks, trailer) = bytes.split_at(bytes.len().saturating_sub(TRAILER_SIZE));
        let len =
            u32::from_le_bytes(ByteReader::new(verifier.verify(trailer)?).read_array()?) as usize;
        Ok(Self { blocks: RecordArray::new(blocks, len.div_ceil(BLOCK_LEN), verifier)?, len })
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn get_entry(&self, ordinal: usize) -> DecodeResult<TableEntry<'a>> {
        let len = self.len;
        self.iter_entries(ordinal..ordinal.saturating_add(1)).next().unwrap_or_else(|| {
            Err(corruption!("ordinal {ordinal} is out of range for a table of {len} entries"))
        })
    }

    #[inline]
    pub fn iter_keys(self, ordinals: Range<usize>) -> impl Iterator<Item = DecodeResult<&'a [u8]>> {
        self.iter_entries(ordinals).map(|entry| Ok(entry?.0))
    }

    #[inline(always)]
    pub fn iter_entries(
        self,
        ordinals: Range<usize>,
    ) -> impl Iterator<Item = DecodeResult<TableEntry<'a>>> {
        let (mut block, first_ordinal) = (ByteReader::new(&[]), ordinals.start);
        let read_entry = |block: &mut ByteReader<'a>| {
            Ok((block.read_length_prefixed()?, block.read_length_prefixed()?))
        };
        (first_ordinal..ordinals.end.min(self.len)).map(move |ordinal| {
            if ordinal == first_ordinal || ordinal % BLOCK_LEN == 0 {
                block = ByteReader::new(self.blocks.get(ordinal / BLOCK_LEN)?);
                (0..ordinal % BLOCK_LEN).try_for_each(|_| read_entry(&mut block).map(drop))?;
            }
            read_entry(&mut block)
        })
    }

    /// Returns the encoded blocks that contain `ordinals`, for a substring search over all of them.
    pub fn get_raw_blocks(&self, ordinals: Range<usize>) -> DecodeResult<&'a [u8]> {
        self.blocks.get_range(ordinals.start / BLOCK_LEN..ordinals.end.div_ceil(BLOCK_LEN))
    }

    pub fn find_ordinal(&self, key: &[u8]) -> DecodeResult<Option<usize>> {
        let ordinal = self.find_partition_point(0..self.len, |other| other < key)?;
        Ok((ordinal < self.len && self.get_entry(ordinal)?.0 == key).then_some(ordinal))
    }

    pub fn get_value(&self, key: &[u8]) -> DecodeResult<Option<&'a [u8]>> {
        self.find_ordinal(key)?.map(|ordinal| Ok(self.get_entry(ordinal)?.1)).transpose()
    }

    /// Returns the ordinals of the keys that start with `prefix`.
    pub fn find_prefix_range(&self, prefix: &[u8]) -> DecodeResult<Range<usize>> {
        let start = self.find_partition_point(0..self.len, |key| key < prefix)?;
        // Most prefixes match few keys, so an exponential search touches the fewest pages.
        let mut step = 1;
        while start + step < self.len && self.get_entry(start + step)?.0.starts_with(prefix) {
            step *= 2;
        }
        let candidates = start..self.len.min(start + step);
        Ok(start..self.find_partition_point(candidates, |key| key.starts_with(prefix))?)
    }

    /// Returns the first of `ordinals` for whose key `is_before` is false.
    fn find_partition_point(
        &self,
        ordinals: Range<usize>,
        is_before: impl Fn(&[u8]) -> bool,
    ) -> DecodeResult<usize> {
        let block_indexes = ordinals.start.div_ceil(BLOCK_LEN)..ordinals.end.div_ceil(BLOCK_LEN);
        let is_block_before = |block_index| {
            Ok(is_before(ByteReader::new(self.blocks.get(block_index)?).read_length_prefixed()?))
        };
        let end = BLOCK_LEN * try_partition_point(block_indexes, is_block_before)?;
        let last_block = end.saturating_sub(BLOCK_LEN).max(ordinals.start)..end.min(ordinals.end);
        for (ordinal, key) in last_block.clone().zip(self.iter_keys(last_block.clone())) {
            if !is_before(key?) {
                return Ok(ordinal);
            }
        }
        Ok(last_block.end)
    }
}

/// Returns the first index in `range` for which `is_before` is false, by binary search.
pub fn try_partition_point(
    mut range: Range<usize>,
    is_before: impl Fn(usize) -> DecodeResult<bool>,
) -> DecodeResult<usize> {
    while !range.is_empty() {
        let middle = range.start.midpoint(range.end);
        if is_before(middle)? {
            range.start = middle + 1;
        } else {
            range.end = middle;
        }
    }
    Ok(range.start)
}

pub struct SortedTableWriter<W> {
    blocks: RecordArrayWriter<W>,
    block: Vec<u8>,
    len: usize,
}

impl<W: Write> SortedTableWriter<W> {
    pub fn new(output: W) -> Self {
        Self { blocks: RecordArrayWriter::new(output), block: Vec::new(), len: 0 }
    }

    /// `key` must be greater than the previous key.
    pub fn push(&mut self, key: &[u8], value: &[u8]) -> io::Result<()> {
        write_length_prefixed(&mut self.block, key);
        write_length_prefixed(&mut self.block, value);
        self.len += 1;
        if self.len.is_multiple_of(BLOCK_LEN) { self.flush_block() } else { Ok(()) }
    }

    fn flush_block(&mut self) -> io::Result<()> {
        self.blocks.push(&self.block)?;
        self.block.clear();
        Ok(())
    }

    pub fn finish(mut self) -> io::Result<W> {
        if !self.block.is_empty() {
            self.flush_block()?;
        }
        let mut output = self.blocks.finish()?;
        output.write_all(&(self.len as u32).to_le_bytes())?;
        Ok(output)
    }
}

/// Writes a table of `entries`, which must be sorted by key.
pub fn write_table<K: AsRef<[u8]>, V: AsRef<[u8]>>(
    output: impl Write,
    entries: impl IntoIterator<Item = (K, V)>,
) -> io::Result<()> {
    let mut table = SortedTableWriter::new(output);
    entries.into_iter().try_for_each(|(key, value)| table.push(key.as_ref(), value.as_ref()))?;
    table.finish().map(drop)
}

#[cfg(test)]
mod tests {
    use proptest::collection::btree_set;
    use proptest::prelude::*;

    use super::*;
    use crate::testing::build_seeded_config;

    fn build_table(keys: &[String]) -> Vec<u8> {
        let mut bytes = Vec::new();
        write_table(&mut bytes, keys.iter().map(|key| (key, key.repeat(2)))).unwrap();
        bytes
    }

    proptest! {
        #![proptest_config(build_seeded_config(200))]

        #[test]
        fn table_lookups_match_linear_scan(keys in btree_set("[abc]{0,5}", 0..90), query in "[abc]{0,3}") {
            let keys = Vec::from_iter(keys);
            let bytes = build_table(&keys);
            let table = SortedTable::new(&bytes, Verifier::default()).unwrap();
            prop_assert_eq!(table.find_ordinal(query.as_bytes()).unwrap(), keys.binary_search(&query).ok());
            let expected_value = keys.contains(&query).then(|| query.repeat(2).into_bytes());
            prop_assert_eq!(table.get_value(query.as_bytes()).unwrap(), expected_value.as_deref());

            let actual = table.iter_entries(table.find_prefix_range(query.as_bytes()).unwrap());
            let expected = keys.iter().filter(|key| key.starts_with(&query));
            prop_assert_eq!(
                Vec::from_iter(actual.map(|entry| entry.unwrap().1.to_vec())),
                Vec::from_iter(expected.map(|key| key.repeat(2).into_bytes()))
            );
        }
    }
}
