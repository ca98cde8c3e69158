//! Writes a file of tagged sections.

use std::io::{self, Write};

use super::footer::FooterBuilder;
use super::section::Section;
use crate::segment::codec::checksum::CHECKSUM_SIZE;
use crate::segment::codec::corruption::CorruptionError;
use crate::segment::codec::verifier::{PAGE_SIZE, compute_page_checksum};

/// The line ending detects a copy made in text mode.
const MAGIC: &[u8; 8] = b"EPSEG\r\n\x1a";

/// Writes of this size and alignment let Linux cache the file in huge pages, each of which a reader
/// maps with one page fault.
const BUFFER_SIZE: usize = 2 << 20;

#[derive(Debug)]
pub enum WriteError {
    Io(io::Error),
    CorruptInput(CorruptionError),
}

impl From<io::Error> for WriteError {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

impl From<CorruptionError> for WriteError {
    fn from(error: CorruptionError) -> Self {
        Self::CorruptInput(error)
    }
}

/// Bytes written through [`Write`] belong to the section that [`Self::end_section`] names next.
pub struct SectionWriter<'a> {
    output: &'a mut dyn Write,
    buffer: Vec<u8>,
    /// The checksums of the flushed pages.
    page_checksums: Vec<[u8; CHECKSUM_SIZE]>,
    flushed_size: u64,
    section_start: u64,
    footer: FooterBuilder,
}

impl<'a> SectionWriter<'a> {
    pub fn new(output: &'a mut dyn Write) -> io::Result<Self> {
        let mut writer = Self {
            output,
            buffer: Vec::new(),
            page_checksums: Vec::new(),
            flushed_size: 0,
            section_start: 0,
            footer: FooterBuilder::default(),
        };
        writer.write_section(Section::Magic, MAGIC)?;
        Ok(writer)
    }

    /// The number of bytes written to the current section.
    pub fn section_size(&self) -> u64 {
        self.flushed_size + self.buffer.len() as u64 - self.section_start
    }

    /// Ends the current section. An empty one gets no footer entry.
    pub fn end_section(&mut self, section: Section) {
        let size = self.section_size();
        if size > 0 {
            self.section_start += size;
            self.footer.add_entry(section.tag(), size);
        }
    }

    pub fn write_section(&mut self, section: Section, bytes: &[u8]) -> io::Result<()> {
        self.write_all(bytes)?;
        self.end_section(section);
        Ok(())
    }

    /// Writes a section of fixed-size values.
    pub fn write_column<const N: usize>(
        &mut self,
        section: Section,
        mut values: impl Iterator<Item = [u8; N]>,
    ) -> io::Result<()> {
        values.try_for_each(|value| self.write_all(&value))?;
        self.end_section(section);
        Ok(())
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.checksum_buffered_pages();
        self.buffer.extend(self.page_checksums.as_flattened());
        self.end_section(Section::PageChecksums);
        self.buffer.extend(self.footer.into_bytes());
        self.output.write_all(&self.buffer)
    }

    fn checksum_buffered_pages(&mut self) {
        for page in self.buffer.chunks(PAGE_SIZE) {
            self.page_checksums.push(compute_page_checksum(page, self.page_checksums.len()));
        }
    }
}

impl Write for SectionWriter<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_all(bytes).map(|()| bytes.len())
    }

    fn write_all(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        while let Some(filling) = bytes.split_off(..BUFFER_SIZE - self.buffer.len()) {
            self.buffer.extend_from_slice(filling);
            self.checksum_buffered_pages();
            self.output.write_all(&self.buffer)?;
            self.buffer.clear();
            self.flushed_size += BUFFER_SIZE as u64;
        }
        self.buffer.extend_from_slice(bytes);
        Ok(())
    }

    /// Does nothing, which keeps every write aligned to [`BUFFER_SIZE`].
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
