//! A string interner that assigns consecutive IDs and stores all strings in one allocation.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

#[derive(Default)]
pub struct Interner {
    arena: String,
    end_offsets: Vec<usize>,
    table: HashTable<InternerEntry>,
    hasher: RandomState,
}

struct InternerEntry {
    /// [`InlineString::NONE`] if the string is too long to inline.
    key: InlineString,
    id: u32,
}

/// A string of up to 15 bytes, padded with zeros and followed by its length. Nearly every word fits,
/// so a lookup needs neither a second cache miss nor a call to `memcmp`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct InlineString([u8; 16]);

impl InlineString {
    const MAX_LEN: usize = 15;
    const NONE: Self = Self([u8::MAX; 16]);

    /// `readable` is empty or starts with `string`. If it has 16 bytes, the copy is branchless.
    #[inline(always)]
    pub fn new(string: &str, readable: &[u8]) -> Option<Self> {
        let len = Some(string.len()).filter(|&len| len <= Self::MAX_LEN)?;
        let bytes = readable.first_chunk().copied().unwrap_or_else(|| {
            let mut padded = [0; 16];
            padded[..len].copy_from_slice(string.as_bytes());
            padded
        });
        let masked = u128::from_le_bytes(bytes) & ((1 << (8 * len)) - 1);
        Some(Self((masked | (len as u128) << (8 * Self::MAX_LEN)).to_le_bytes()))
    }

    #[inline(always)]
    fn compute_hash(self, hasher: &RandomState) -> u64 {
        hasher.hash_one(u128::from_le_bytes(self.0))
    }

    fn as_str(&self) -> &str {
        str::from_utf8(&self.0[..self.0[Self::MAX_LEN].into()])
            .expect("an `InlineString` is created from valid UTF-8")
    }
}

impl Interner {
    pub fn len(&self) -> usize {
        self.end_offsets.len()
    }

    pub fn heap_size(&self) -> usize {
        self.arena.capacity() + 8 * self.end_offsets.capacity() + self.table.allocation_size()
    }

    pub fn intern(&mut self, string: &str) -> u32 {
        if let Some(key) = InlineString::new(string, &[]) {
            return self.intern_inline(key);
        }
        let hash = self.hasher.hash_one(string);
        let is_equal =
            |entry: &InternerEntry| entry.key == InlineString::NONE && self.get(entry.id) == string;
        let existing_id = self.table.find(hash, is_equal).map(|entry| entry.id);
        existing_id.unwrap_or_else(|| self.insert(hash, InlineString::NONE, string))
    }

    #[inline(always)]
    pub fn intern_inline(&mut self, key: InlineString) -> u32 {
        let hash = key.compute_hash(&self.hasher);
        let existing_id = self.table.find(hash, |entry| entry.key == key).map(|entry| entry.id);
        existing_id.unwrap_or_else(|| self.insert(hash, key, key.as_str()))
    }

    #[inline(never)]
    fn insert(&mut self, hash: u64, key: InlineString, string: &str) -> u32 {
        let (mut table, id) = (std::mem::take(&mut self.table), self.len() as u32);
        let rehash_entry = |entry: &InternerEntry| match entry.key {
            InlineString::NONE => self.hasher.hash_one(self.get(entry.id)),
            key => key.compute_hash(&self.hasher),
        };
        table.insert_unique(hash, InternerEntry { key, id }, rehash_entry);
        self.table = table;
        self.arena.push_str(string);
        self.end_offsets.push(self.arena.len());
        id
    }

    pub fn get(&self, id: u32) -> &str {
        let start = id.checked_sub(1).map_or(0, |previous| self.end_offsets[previous as usize]);
        &self.arena[start..self.end_offsets[id as usize]]
    }

    /// Returns the IDs in the byte order of their strings, and each ID's ordinal in that order.
    pub fn compute_sort_order(&self) -> (Vec<u32>, Vec<u32>) {
        let mut sorted: Vec<_> = (0..self.len() as u32).map(|id| (self.get(id), id)).collect();
        sorted.sort_unstable();
        let mut ordinals = vec![0; self.len()];
        for (ordinal, &(_, id)) in (0..).zip(&sorted) {
            ordinals[id as usize] = ordinal;
        }
        (sorted.into_iter().map(|(_, id)| id).collect(), ordinals)
    }
}
