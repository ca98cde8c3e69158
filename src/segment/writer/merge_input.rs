//! A written segment as the input of a merge.

use fst::raw::Fst;

use super::input::{DocValues, SegmentInput, TermCursor};
use crate::segment::codec::bytes::ByteReader;
use crate::segment::codec::corruption::DecodeResult;
use crate::segment::file::Section;
use crate::segment::postings::dictionary::{TermDictionary, TermStream};
use crate::segment::postings::term_writer::TermWriter;
use crate::segment::store::doc::StoredDoc;
use crate::segment::store::text_codec::Codebook;
use crate::segment::view::SegmentView;

pub struct MergeInput<'a> {
    segment: SegmentView<'a>,
    /// The term FST. `None` for a run, which stores a plain term list instead.
    term_fst: Option<Fst<&'a [u8]>>,
}

impl<'a> MergeInput<'a> {
    pub fn new(segment: SegmentView<'a>) -> DecodeResult<Self> {
        let has_fst = !segment.reader.read_section(Section::Terms)?.is_empty();
        let term_fst = has_fst.then(|| segment.reader.dictionary().open_fst()).transpose()?;
        Ok(Self { segment, term_fst })
    }
}

impl SegmentInput for MergeInput<'_> {
    fn doc_count(&self) -> usize {
        self.segment.reader.doc_count() as usize
    }

    fn collect_live_docs(&self) -> DecodeResult<Vec<DocValues>> {
        let reader = self.segment.reader;
        let read_values = |doc_id| {
            Ok(DocValues {
                doc_id,
                timestamp_millis: reader.read_timestamp_millis(doc_id)?,
                turn_id: reader.read_turn_id(doc_id)?,
                prompt_length: reader.read_prompt_length(doc_id)?,
                ranking_keys: reader.read_ranking_keys(doc_id)?,
            })
        };
        self.segment.iter_live_docs()?.map(read_values).collect()
    }

    fn codebook(&self) -> Codebook<'_> {
        self.segment.reader.codebook()
    }

    fn get_stored_doc(&self, doc_id: u32) -> DecodeResult<StoredDoc<'_>> {
        self.segment.reader.get_stored_doc(doc_id)
    }

    fn open_terms<'a>(&'a self, doc_id_map: &'a [u32]) -> DecodeResult<Box<dyn TermCursor + 'a>> {
        let reader = self.segment.reader;
        let terms = match &self.term_fst {
            Some(fst) => TermList::Fst(TermStream::new(fst)?),
            None => TermList::Run(ByteReader::new(reader.read_section(Section::RunTerms)?)),
        };
        Ok(Box::new(SegmentTermCursor {
            dictionary: reader.dictionary(),
            terms,
            record_offset: 0,
            doc_id_map,
        }))
    }

    fn is_inverted(&self) -> bool {
        true
    }
}

struct SegmentTermCursor<'a> {
    dictionary: TermDictionary<'a>,
    terms: TermList<'a>,
    record_offset: u64,
    doc_id_map: &'a [u32],
}

enum TermList<'a> {
    Fst(TermStream<'a>),
    /// Each term, followed by the offset of its record.
    Run(ByteReader<'a>),
}

impl TermCursor for SegmentTermCursor<'_> {
    fn advance(&mut self, term: &mut Vec<u8>) -> DecodeResult<bool> {
        let record_offset = match &mut self.terms {
            TermList::Fst(stream) => stream.read_next(term)?,
            TermList::Run(input) if input.is_empty() => None,
            TermList::Run(input) => {
                input.read_length_prefixed()?.clone_into(term);
                Some(input.read_varint()?)
            }
        };
        self.record_offset = record_offset.unwrap_or_default();
        Ok(record_offset.is_some())
    }

    fn copy_postings(&mut self, term: &[u8], output: &mut TermWriter) -> DecodeResult<()> {
        output.copy_postings(
            term,
            &self.dictionary.read_postings_at(self.record_offset)?,
            self.doc_id_map,
        )
    }
}
