//! Verifies a file's page checksums lazily, so that a query pays only for the pages that it reads.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use memmap2::Mmap;

use super::bytes::get_slice;
use super::checksum::{CHECKSUM_SIZE, compute_checksum};
use super::corruption::{DecodeResult, corruption};

/// The number of bytes that one checksum covers. Verifying an aligned page touches no other page.
pub const PAGE_SIZE: usize = 4096;

/// The number of pages whose state is allocated together.
const GROUP_PAGE_COUNT: usize = 4096;

type GroupBitset = [AtomicU64; GROUP_PAGE_COUNT / 64];

/// Includes `page_index`, so that a page written to the wrong offset is detected.
pub fn compute_page_checksum(page: &[u8], page_index: usize) -> [u8; CHECKSUM_SIZE] {
    // A seed would make XXH3 derive a new secret for each page.
    (u32::from_le_bytes(compute_checksum(page, 0)) ^ page_index as u32).to_le_bytes()
}

/// The set of pages whose checksums matched. It is allocated in groups on demand, because zeroing a
/// bit for every page of a large file would take a measurable share of a search.
struct VerifiedPages(Box<[OnceLock<Box<GroupBitset>>]>);

impl VerifiedPages {
    fn new(page_count: usize) -> Self {
        Self((0..page_count.div_ceil(GROUP_PAGE_COUNT)).map(|_| OnceLock::new()).collect())
    }

    #[inline]
    fn contains(&self, page_index: usize) -> bool {
        let group = self.0.get(page_index / GROUP_PAGE_COUNT).and_then(OnceLock::get);
        group.is_some_and(|group| {
            let word = group[page_index % GROUP_PAGE_COUNT / 64].load(Ordering::Relaxed);
            word >> (page_index % 64) & 1 == 1
        })
    }

    fn insert(&self, page_index: usize) {
        let create_group = || Box::new([const { AtomicU64::new(0) }; _]);
        let group = self.0[page_index / GROUP_PAGE_COUNT].get_or_init(create_group);
        group[page_index % GROUP_PAGE_COUNT / 64]
            .fetch_or(1 << (page_index % 64), Ordering::Relaxed);
    }
}

/// The page checksums of one mapped file.
pub struct PageChecksums {
    mmap: Arc<Mmap>,
    /// The offset of the checksums. They cover all bytes before it, so the last page may be partial.
    checksums_start: usize,
    verified_pages: VerifiedPages,
}

impl PageChecksums {
    /// `range` is the location of the checksums in `mmap`.
    pub fn new(mmap: Arc<Mmap>, range: Range<usize>) -> DecodeResult<Self> {
        let (page_count, size) = (range.start.div_ceil(PAGE_SIZE), range.len());
        if size != page_count * CHECKSUM_SIZE || size == 0 {
            return Err(corruption!(
                "checksum section size is {size} bytes, expected {CHECKSUM_SIZE} bytes for each of {page_count} pages"
            ));
        }
        let verified_pages = VerifiedPages::new(page_count);
        Ok(Self { mmap, checksums_start: range.start, verified_pages })
    }

    /// Verifies every page, including those verified earlier.
    pub fn verify_all_pages(&self) -> DecodeResult<()> {
        (0..self.checksums_start.div_ceil(PAGE_SIZE)).try_for_each(|index| self.verify_page(index))
    }

    #[inline(never)]
    fn verify_page(&self, page_index: usize) -> DecodeResult<()> {
        let (pages, checksums) = self.mmap.split_at(self.checksums_start);
        let page = pages.chunks(PAGE_SIZE).nth(page_index);
        let actual = page.map(|page| compute_page_checksum(page, page_index));
        if actual.is_none() || actual.as_ref() != checksums.as_chunks().0.get(page_index) {
            let offset = page_index * PAGE_SIZE;
            return Err(corruption!("checksum mismatch in the page at offset {offset}"));
        }
        self.verified_pages.insert(page_index);
        Ok(())
    }
}

/// Verifies slices of one file. The default accepts any slice, for data with its own checksums.
#[derive(Clone, Copy, Default)]
pub struct Verifier<'a>(Option<&'a PageChecksums>);

impl<'a> Verifier<'a> {
    pub fn new(checksums: &'a PageChecksums) -> Self {
        Self(Some(checksums))
    }

    /// Returns `bytes`, a slice of the file, after verifying the pages that it overlaps.
    #[inline(always)]
    pub fn verify(self, bytes: &[u8]) -> DecodeResult<&[u8]> {
        if let Some(checksums) = self.0.filter(|_| !bytes.is_empty()) {
            let start = bytes.as_ptr().addr() - checksums.mmap.as_ptr().addr();
            for page_index in start / PAGE_SIZE..(start + bytes.len()).div_ceil(PAGE_SIZE) {
                if !checksums.verified_pages.contains(page_index) {
                    checksums.verify_page(page_index)?;
                }
            }
        }
        Ok(bytes)
    }

    /// Returns `bytes[start..end]`, verified.
    #[inline(always)]
    pub fn verify_range(self, bytes: &[u8], start: usize, end: usize) -> DecodeResult<&[u8]> {
        self.verify(get_slice(bytes, start, end)?)
    }
}
