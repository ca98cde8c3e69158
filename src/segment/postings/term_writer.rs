//! Encodes the record of one term.

use std::ops::Range;

use super::positions::PositionsWriter;
use super::surface_forms::{SurfaceForm, SurfaceFormsWriter};
use super::term::{HAS_SURFACE_FORMS, TermPostings, get_list_flag};
use crate::segment::codec::bitmap::write_bitmap_parts;
use crate::segment::codec::bytes::write_usize;
use crate::segment::codec::corruption::{DecodeResult, corruption};
use crate::segment::schema::{PostingScope, ScopeArray};

/// The value in a doc ID mapping for a doc that is not written to the output.
pub const DELETED_DOC_ID: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Posting {
    doc_id: u32,
    impact: u8,
    /// The start and end index in [`TermWriter::gaps`].
    gap_range: (u32, u32),
}

/// Collects the postings of one term from any inputs, in any order. Its buffers are reused between
/// terms.
#[derive(Default)]
pub struct TermWriter {
    lists: ScopeArray<Vec<Posting>>,
    /// The position gaps of all postings.
    pub gaps: Vec<u32>,
    pub surface_forms: SurfaceFormsWriter,
    positions_writer: PositionsWriter,
    doc_ids: ScopeArray<Vec<u32>>,
    bitmap_headers: ScopeArray<Vec<u8>>,
    body: Vec<u8>,
}

impl TermWriter {
    pub fn clear(&mut self) {
        self.lists.iter_mut().for_each(Vec::clear);
        self.gaps.clear();
        self.surface_forms.clear();
    }

    /// Whether no doc contains the term.
    pub fn is_empty(&self) -> bool {
        self.lists[PostingScope::TURN.index()].is_empty()
    }

    /// `gap_range` indexes [`Self::gaps`].
    #[inline]
    pub fn add_posting(
        &mut self,
        scope: PostingScope,
        doc_id: u32,
        impact: u8,
        gap_range: Range<usize>,
    ) {
        let gap_range = (gap_range.start as u32, gap_range.end as u32);
        self.lists[scope.index()].push(Posting { doc_id, impact, gap_range });
    }

    /// Adds another segment's `postings` of `term`, with doc IDs translated by `doc_id_map`.
    pub fn copy_postings(
        &mut self,
        term: &[u8],
        postings: &TermPostings<'_>,
        doc_id_map: &[u32],
    ) -> DecodeResult<()> {
        let map_doc_id = |doc_id: u32| *doc_id_map.get(doc_id as usize).unwrap_or(&DELETED_DOC_ID);
        for ((input, doc_ids), output) in
            postings.lists.iter().zip(&mut self.doc_ids).zip(&mut self.lists)
        {
            doc_ids.clear();
            input.docs.for_each(|doc_id| doc_ids.push(map_doc_id(doc_id)))?;
            let (mut start, mut docs) = (self.gaps.len() as u32, doc_ids.iter().zip(input.impacts));
            input.positions.read_all_gaps(&mut self.gaps, |end| {
                let gap_range = (std::mem::replace(&mut start, end as u32), end as u32);
                let live_doc = docs.next().filter(|(doc_id, _)| **doc_id != DELETED_DOC_ID);
                output.extend(live_doc.map(|(&doc_id, &impact)| Posting {
                    doc_id,
                    impact,
                    gap_range,
                }));
            })?;
        }
        for SurfaceForm { word, ranks } in postings.read_surface_forms(term)? {
            let form_index = self.surface_forms.intern_form(&word);
            let outputs = self.surface_forms.doc_ids_mut(form_index);
            for ((output, doc_ids), ranks) in outputs.iter_mut().zip(&self.doc_ids).zip(ranks) {
                ranks.for_each(|rank| {
                    output.extend(doc_ids.get(rank).filter(|doc_id| **doc_id != DELETED_DOC_ID));
                })?;
            }
        }
        Ok(())
    }

    /// Appends the record of `term` to `output`.
    pub fn write_record(&mut self, term: &[u8], output: &mut Vec<u8>) -> DecodeResult<()> {
        let mut flags = 0;
        self.body.clear();
        for (scope_index, postings) in self.lists.iter_mut().enumerate() {
            // The inputs are sorted runs, which the stable sort merges.
            postings.sort_by_key(|posting| posting.doc_id);
            let (doc_ids, header) =
                (&mut self.doc_ids[scope_index], &mut self.bitmap_headers[scope_index]);
            doc_ids.clear();
            doc_ids.extend(postings.iter().map(|posting| posting.doc_id));
            if !doc_ids.is_sorted_by(|a, b| a < b) {
                return Err(corruption!("term `{}` has a duplicate doc_id", term.escape_ascii()));
            }
            if !postings.is_empty() {
                flags |= get_list_flag(scope_index);
                header.clear();
                write_bitmap_parts(doc_ids, header, &mut self.body);
                self.body.extend(postings.iter().map(|posting| posting.impact));
            }
        }

        let forms_start = self.body.len();
        self.surface_forms.write_forms(term, &self.doc_ids, &mut self.body);
        let forms_size = self.body.len() - forms_start;
        write_usize(output, if forms_size > 0 { flags | HAS_SURFACE_FORMS } else { flags });
        for (postings, header) in self.lists.iter().zip(&self.bitmap_headers) {
            if !postings.is_empty() {
                let positions_start = self.body.len();
                let gap_ranges = postings.iter().map(|posting| posting.gap_range);
                self.positions_writer.write_positions(gap_ranges, &self.gaps, &mut self.body);
                output.extend_from_slice(header);
                write_usize(output, self.body.len() - positions_start);
            }
        }
        if forms_size > 0 {
            write_usize(output, forms_size);
        }
        output.extend_from_slice(&self.body);
        Ok(())
    }
}
