//! The term dictionary: one FST of terms, one of the surface forms that differ from their terms, and
//! a plain list of all surface forms, in which a substring is found much faster than in an FST.

use fst::raw::{Builder, Fst, Stream};
use fst::{Automaton, Streamer};
use memchr::memmem::Finder;

use super::fst_reader::{FstReader, catch_fst_panic, convert_fst_error};
use super::term::TermPostings;
use crate::segment::codec::bytes::{ByteReader, get_suffix};
use crate::segment::codec::corruption::{DecodeResult, corruption};
use crate::segment::codec::verifier::Verifier;
use crate::segment::file::{Section, SectionWriter, SectionedFile, WriteError};

/// A flag in the FST value of a term that is its own only surface form. The FST of surface forms
/// omits such a term.
const VERBATIM_FLAG: u64 = 1;

/// The delimiter that precedes each word of the word list.
const WORD_SEPARATOR: u8 = b'\n';

#[derive(Clone, Copy)]
pub struct TermDictionary<'a> {
    terms: &'a [u8],
    surface_forms: &'a [u8],
    word_list: &'a [u8],
    postings: &'a [u8],
    verifier: Verifier<'a>,
}

impl<'a> TermDictionary<'a> {
    pub fn new(file: &'a SectionedFile) -> Self {
        Self {
            terms: file.section(Section::Terms),
            surface_forms: file.section(Section::SurfaceForms),
            word_list: file.section(Section::WordList),
            postings: file.section(Section::Postings),
            verifier: file.verifier(),
        }
    }

    /// Opens and verifies the whole FST of terms, for [`TermStream::new`].
    pub fn open_fst(&self) -> DecodeResult<Fst<&'a [u8]>> {
        Fst::new(self.verifier.verify(self.terms)?).map_err(convert_fst_error)
    }

    /// Opens the record at `offset` in the postings section.
    pub fn read_postings_at(&self, offset: u64) -> DecodeResult<TermPostings<'a>> {
        TermPostings::read(
            &mut ByteReader::new(get_suffix(self.postings, offset as usize)?),
            self.verifier,
        )
    }

    /// Returns the offset of the record of `term` in the postings section.
    fn find_offset(&self, term: &str) -> DecodeResult<Option<u64>> {
        let value = FstReader::new(self.terms, self.verifier)?.get_value(term.as_bytes())?;
        Ok(value.map(|value| value >> 1))
    }

    /// Cheaper than [`Self::get_postings`], which verifies the term's lists.
    pub fn contains_term(&self, term: &str) -> DecodeResult<bool> {
        Ok(self.find_offset(term)?.is_some())
    }

    pub fn get_postings(&self, term: &str) -> DecodeResult<Option<TermPostings<'a>>> {
        self.find_offset(term)?.map(|offset| self.read_postings_at(offset)).transpose()
    }

    /// Visits the terms that start with `prefix`. Their records are adjacent, and reading them in
    /// sequence is several times faster than streaming the FST.
    pub fn for_each_term_with_prefix(
        &self,
        prefix: &str,
        mut visit: impl FnMut(TermPostings<'a>) -> DecodeResult<()>,
    ) -> DecodeResult<()> {
        let fst = FstReader::new(self.terms, self.verifier)?;
        let Some((first, last)) = fst.find_prefix_bounds(prefix.as_bytes())? else { return Ok(()) };
        let mut records = ByteReader::new(get_suffix(self.postings, (first >> 1) as usize)?);
        let last_suffix_len = get_suffix(self.postings, (last >> 1) as usize)?.len();
        while records.remaining().len() >= last_suffix_len {
            visit(TermPostings::read(&mut records, self.verifier)?)?;
        }
        Ok(())
    }

    /// Visits each surface form that contains `substring`, at its start if `is_prefix`.
    pub fn for_each_word_containing(
        &self,
        substring: &str,
        is_prefix: bool,
        mut visit: impl FnMut(&'a str) -> DecodeResult<()>,
    ) -> DecodeResult<()> {
        let needle = [&[WORD_SEPARATOR][..usize::from(is_prefix)], substring.as_bytes()].concat();
        let (finder, mut remaining) = (Finder::new(&needle), self.verifier.verify(self.word_list)?);
        while let Some(offset) = finder.find(remaining) {
            let is_separator = |&byte: &u8| byte == WORD_SEPARATOR;
            let start =
                remaining[..=offset].iter().rposition(is_separator).map_or(0, |index| index + 1);
            let length = remaining[start..].iter().take_while(|byte| !is_separator(byte)).count();
            let word = str::from_utf8(&remaining[start..start + length]);
            visit(word.map_err(|error| corruption!("invalid word in the word list: {error}"))?)?;
            remaining = &remaining[start + length..];
        }
        Ok(())
    }

    /// Visits each surface form that `automaton` accepts with its term's postings, in no fixed order.
    pub fn for_each_surface_form(
        &self,
        automaton: impl Automaton,
        mut visit: impl FnMut(&[u8], TermPostings<'a>) -> DecodeResult<()>,
    ) -> DecodeResult<()> {
        for (bytes, expected_flag) in [(self.terms, VERBATIM_FLAG), (self.surface_forms, 0)] {
            for (word, value) in FstReader::new(bytes, self.verifier)?.find_matches(&automaton)? {
                if value & VERBATIM_FLAG == expected_flag {
                    visit(&word, self.read_postings_at(value >> 1)?)?;
                }
            }
        }
        Ok(())
    }
}

/// Streams all terms in byte order.
pub struct TermStream<'a>(Stream<'a>);

impl<'a> TermStream<'a> {
    pub fn new(fst: &'a Fst<&[u8]>) -> DecodeResult<Self> {
        catch_fst_panic(|| Self(fst.stream()))
    }

    /// Replaces `term` with the next term, and returns the offset of its record.
    pub fn read_next(&mut self, term: &mut Vec<u8>) -> DecodeResult<Option<u64>> {
        catch_fst_panic(|| {
            let (next_term, output) = self.0.next()?;
            next_term.clone_into(term);
            Some(output.value() >> 1)
        })
    }
}

pub struct TermDictionaryWriter {
    terms: Builder<Vec<u8>>,
    surface_forms: Vec<(Box<[u8]>, u64)>,
    word_list: Vec<u8>,
}

impl TermDictionaryWriter {
    pub fn new() -> Self {
        Self { terms: Builder::memory(), surface_forms: Vec::new(), word_list: Vec::new() }
    }

    /// Adds `term`, whose record is at `offset` and lists `surface_forms`. Terms must be ascending.
    pub fn add_term(
        &mut self,
        term: &[u8],
        offset: u64,
        surface_forms: Vec<Box<[u8]>>,
    ) -> DecodeResult<()> {
        let flag = if surface_forms.is_empty() { VERBATIM_FLAG } else { 0 };
        let verbatim_word = surface_forms.is_empty().then_some(term);
        for word in surface_forms.iter().map(|word| &**word).chain(verbatim_word) {
            self.word_list.push(WORD_SEPARATOR);
            self.word_list.extend_from_slice(word);
        }
        self.surface_forms.extend(surface_forms.into_iter().map(|word| (word, offset << 1)));
        self.terms.insert(term, offset << 1 | flag).map_err(convert_fst_error)
    }

    pub fn finish(mut self, output: &mut SectionWriter<'_>) -> Result<(), WriteError> {
        output.write_section(Section::WordList, &self.word_list)?;
        self.surface_forms.sort_unstable();
        let surface_forms = Fst::from_iter_map(self.surface_forms).map_err(convert_fst_error)?;
        output.write_section(Section::SurfaceForms, surface_forms.as_bytes())?;
        Ok(output.write_section(Section::Terms, self.terms.into_fst().as_bytes())?)
    }
}
