//! The interface between the segment writer and its inputs.

use crate::model::TurnId;
use crate::segment::codec::corruption::DecodeResult;
use crate::segment::columns::ranking_keys::RankingKeys;
use crate::segment::postings::term_writer::TermWriter;
use crate::segment::store::doc::StoredDoc;
use crate::segment::store::text_codec::Codebook;

/// The ID of a doc in its input, and its values in the fixed-size columns.
#[derive(Clone, Copy)]
pub struct DocValues {
    pub doc_id: u32,
    pub timestamp_millis: i64,
    pub turn_id: TurnId,
    pub prompt_length: u32,
    pub ranking_keys: RankingKeys,
}

pub trait SegmentInput: Sync {
    /// The number of docs, including deleted ones.
    fn doc_count(&self) -> usize;

    fn collect_live_docs(&self) -> DecodeResult<Vec<DocValues>>;

    /// The codebook with which the stored docs are encoded.
    fn codebook(&self) -> Codebook<'_>;

    fn get_stored_doc(&self, doc_id: u32) -> DecodeResult<StoredDoc<'_>>;

    /// `doc_id_map` translates this input's doc IDs to those of the output.
    fn open_terms<'a>(&'a self, doc_id_map: &'a [u32]) -> DecodeResult<Box<dyn TermCursor + 'a>>;

    /// Whether [`Self::open_terms`] is cheap enough for several threads to each call it.
    fn is_inverted(&self) -> bool;
}

/// Iterates over the terms of an input in byte order.
pub trait TermCursor {
    /// Replaces `term` with the next term. Returns false at the end.
    fn advance(&mut self, term: &mut Vec<u8>) -> DecodeResult<bool>;

    /// Adds the postings of `term`, the current term, to `output`.
    fn copy_postings(&mut self, term: &[u8], output: &mut TermWriter) -> DecodeResult<()>;
}
