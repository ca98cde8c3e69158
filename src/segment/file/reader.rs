//! A memory-mapped file of tagged sections.

use std::fs::File;
use std::io::ErrorKind;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use memmap2::Mmap;

use super::footer::read_footer;
use super::section::Section;
use crate::error::{Error, Result};
use crate::segment::codec::corruption::{DecodeResult, corruption};
use crate::segment::codec::table::SortedTable;
use crate::segment::codec::verifier::{PageChecksums, Verifier};
use crate::sys;
use crate::sys::fs::RetainedFile;

/// Opening maps the file and reads only its footer.
pub struct SectionedFile {
    file: Option<RetainedFile>,
    path: PathBuf,
    mmap: Arc<Mmap>,
    page_checksums: PageChecksums,
    /// Indexed by tag. An absent section is empty, and a section with an unknown tag is skipped.
    section_ranges: [Range<usize>; Section::TAG_LIMIT],
}

impl SectionedFile {
    pub fn open(file: File, path: PathBuf) -> Result<Self> {
        // SAFETY: the file is written once, under a unique name, and afterwards only unlinked. Other
        // users cannot access its directory, and its bytes are validated as they are read.
        let mmap = Arc::new(unsafe { Mmap::map(&file) }.map_err(Error::wrap_io(&path))?);
        let mut section_ranges = [const { 0..0 }; Section::TAG_LIMIT];
        read_footer(&mmap, |entry| {
            if let Some(range) = section_ranges.get_mut(entry.tag) {
                *range = entry.range;
            }
        })?;
        let checksums_range = section_ranges[Section::PageChecksums.tag()].clone();
        let page_checksums = PageChecksums::new(mmap.clone(), checksums_range)?;
        Ok(Self { file: RetainedFile::try_new(file), path, mmap, page_checksums, section_ranges })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn size(&self) -> u64 {
        self.mmap.len() as u64
    }

    /// Whether the file still has its mapped size. Reading a truncated mapping raises `SIGBUS`.
    pub fn has_mapped_size(&self) -> bool {
        let metadata =
            self.file.as_ref().map_or_else(|| self.path.metadata(), |file| file.0.metadata());
        metadata.is_ok_and(|metadata| metadata.len() == self.size())
    }

    /// The bytes are not verified: pass what is read to [`Self::verifier`], unless it has its own
    /// checksum.
    #[inline]
    pub fn section(&self, section: Section) -> &[u8] {
        &self.mmap[self.section_ranges[section.tag()].clone()]
    }

    #[inline]
    pub fn verifier(&self) -> Verifier<'_> {
        Verifier::new(&self.page_checksums)
    }

    /// Returns all of `section`, verified.
    pub fn read_section(&self, section: Section) -> DecodeResult<&[u8]> {
        self.verifier().verify(self.section(section))
    }

    pub fn open_table(&self, section: Section) -> DecodeResult<SortedTable<'_>> {
        SortedTable::new(self.section(section), self.verifier())
    }

    /// Returns a handle to `section` that keeps the mapping alive.
    pub fn share_section(&self, section: Section) -> MappedBytes {
        MappedBytes { mmap: self.mmap.clone(), range: self.section_ranges[section.tag()].clone() }
    }

    /// Copies `mapped_slice`, a slice of this file's mapping, with `pread`. For scattered records,
    /// the system call costs less than a page fault.
    pub fn read_slice(&self, mapped_slice: &[u8]) -> Result<Vec<u8>> {
        let Some(RetainedFile(file)) = &self.file else { return Ok(mapped_slice.into()) };
        let offset = mapped_slice.as_ptr().addr() - self.mmap.as_ptr().addr();
        let mut buffer = vec![0; mapped_slice.len()];
        match sys::fs::read_exact_at(file, &mut buffer, offset as u64) {
            Ok(()) => Ok(buffer),
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => {
                Err(corruption!("the file was truncated before the record at offset {offset}")
                    .into())
            }
            Err(error) => Err(Error::wrap_io(&self.path)(error)),
        }
    }

    /// Verifies the footer and every page, which reads the whole file.
    pub fn verify_checksums(&self) -> DecodeResult<()> {
        read_footer(&self.mmap, drop)?;
        self.page_checksums.verify_all_pages()
    }
}

/// A reference-counted range of a mapping.
#[derive(Clone)]
pub struct MappedBytes {
    mmap: Arc<Mmap>,
    range: Range<usize>,
}

impl AsRef<[u8]> for MappedBytes {
    fn as_ref(&self) -> &[u8] {
        &self.mmap[self.range.clone()]
    }
}

#[cfg(test)]
mod tests {
    use std::assert_matches;
    use std::io::Write;

    use super::*;
    use crate::segment::codec::verifier::{PAGE_SIZE, compute_page_checksum};
    use crate::segment::file::footer::FooterBuilder;

    fn create_file(sections: &[(usize, &[u8])]) -> tempfile::NamedTempFile {
        let (mut file, mut footer) =
            (tempfile::NamedTempFile::new().unwrap(), FooterBuilder::default());
        let body = Vec::from_iter(sections.iter().flat_map(|(_, bytes)| bytes.iter().copied()));
        let pages = body.chunks(PAGE_SIZE).zip(0..);
        let checksums =
            Vec::from_iter(pages.flat_map(|(page, index)| compute_page_checksum(page, index)));
        for (tag, bytes) in sections.iter().chain([&(Section::PageChecksums.tag(), &checksums[..])])
        {
            file.write_all(bytes).unwrap();
            footer.add_entry(*tag, bytes.len() as u64);
        }
        file.write_all(&footer.into_bytes()).unwrap();
        file
    }

    #[test]
    fn open_skips_unknown_tags_and_treats_absent_sections_as_empty() {
        let file = create_file(&[(9000, b"unknown"), (Section::Terms.tag(), b"terms")]);
        let file = SectionedFile::open(file.into_file(), PathBuf::new()).unwrap();
        assert_eq!(file.section(Section::Terms), b"terms");
        assert_eq!(file.section(Section::Postings), b"");
        file.verify_checksums().unwrap();
    }

    #[test]
    fn verifier_rejects_only_slices_that_overlap_a_corrupt_page() {
        let file = create_file(&[(Section::Terms.tag(), &[7; 3 * PAGE_SIZE - 1])]);
        let mut bytes = std::fs::read(file.path()).unwrap();
        bytes[PAGE_SIZE + 9] ^= 1;
        std::fs::write(file.path(), bytes).unwrap();
        let file = SectionedFile::open(file.into_file(), PathBuf::new()).unwrap();
        let (terms, verifier) = (file.section(Section::Terms), file.verifier());
        let ranges = [
            0..PAGE_SIZE,
            0..PAGE_SIZE + 1,
            2 * PAGE_SIZE - 1..terms.len(),
            2 * PAGE_SIZE..terms.len(),
        ];
        assert_eq!(
            ranges.map(|range| verifier.verify(&terms[range]).is_ok()),
            [true, false, false, true]
        );
        assert!(file.verify_checksums().is_err());
    }

    #[test]
    fn open_reports_failed_mmap_as_io_error() {
        let file = create_file(&[(Section::Terms.tag(), b"terms")]);
        let write_only = File::options().write(true).open(file.path()).unwrap();
        let error = SectionedFile::open(write_only, file.path().into()).err();
        assert_matches!(error, Some(Error::Io { path, .. }) if path == file.path());
    }

    #[test]
    fn read_slice_distinguishes_io_error_from_truncation() {
        let file = create_file(&[(Section::Terms.tag(), b"terms")]);
        let mut mapped = SectionedFile::open(file.reopen().unwrap(), PathBuf::new()).unwrap();
        file.as_file().set_len(0).unwrap();
        assert_matches!(mapped.read_slice(mapped.section(Section::Terms)), Err(Error::Damaged(_)));
        mapped.file = RetainedFile::try_new(File::options().write(true).open(file.path()).unwrap());
        assert_matches!(mapped.read_slice(mapped.section(Section::Terms)), Err(Error::Io { .. }));
    }
}
