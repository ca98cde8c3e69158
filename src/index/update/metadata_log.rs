//! The metadata writes of an update. A first build has millions, so they share one buffer.

use crate::segment::MetadataEntry;

#[derive(Default)]
pub struct MetadataLog {
    buffer: Vec<u8>,
    writes: Vec<MetadataWrite>,
}

#[derive(Clone, Copy)]
struct MetadataWrite {
    /// The offset of the key in the buffer. The value follows the key.
    offset: usize,
    key_len: u32,
    value_len: Option<u32>,
    /// Whether the value differs from the indexed value. If false, this write only cancels earlier
    /// writes to the key.
    is_changed: bool,
}

impl MetadataWrite {
    fn read_entry(self, buffer: &[u8]) -> MetadataEntry<'_> {
        let (key, remaining) = buffer[self.offset..].split_at(self.key_len as usize);
        (key, self.value_len.map(|len| &remaining[..len as usize]))
    }
}

impl MetadataLog {
    pub fn push(&mut self, (key, value): MetadataEntry<'_>, is_changed: bool) {
        let value = value.filter(|_| is_changed);
        let (key_len, value_len) = (key.len() as u32, value.map(|value| value.len() as u32));
        self.writes.push(MetadataWrite {
            offset: self.buffer.len(),
            key_len,
            value_len,
            is_changed,
        });
        self.buffer.extend_from_slice(key);
        self.buffer.extend_from_slice(value.unwrap_or_default());
    }

    /// Sorts by key, and retains the last write of each key if it changes the value.
    pub fn sort_and_deduplicate(&mut self) {
        let get_key = |write: &MetadataWrite| write.read_entry(&self.buffer).0;
        // The sort is stable, and `dedup` retains the first of equal elements.
        self.writes.reverse();
        self.writes.sort_by_key(get_key);
        self.writes.dedup_by_key(|write| get_key(write));
        self.writes.retain(|write| write.is_changed);
    }

    pub fn is_empty(&self) -> bool {
        self.writes.is_empty()
    }

    /// Returns the total size of the keys and values.
    pub fn compute_size(&self) -> u64 {
        self.writes
            .iter()
            .map(|write| u64::from(write.key_len) + u64::from(write.value_len.unwrap_or(0)))
            .sum()
    }

    pub fn iter(&self) -> impl Iterator<Item = MetadataEntry<'_>> {
        self.writes.iter().map(|write| write.read_entry(&self.buffer))
    }
}
