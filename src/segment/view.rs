//! A segment without its deleted docs: the input of a search or a merge.

use super::codec::bitmap::Bitmap;
use super::codec::corruption::DecodeResult;
use super::reader::SegmentReader;
use super::schema::Facet;
use crate::model::TurnId;

#[derive(Clone, Copy)]
pub struct SegmentView<'a> {
    pub reader: &'a SegmentReader,
    pub deleted_docs: Bitmap<'a>,
}

impl SegmentView<'_> {
    pub fn live_doc_count(&self) -> usize {
        (self.reader.doc_count() as usize).saturating_sub(self.deleted_docs.len())
    }

    pub fn is_live(&self, doc_id: u32) -> DecodeResult<bool> {
        Ok(!self.deleted_docs.contains(doc_id)?)
    }

    pub fn count_live_docs(&self, docs: &Bitmap<'_>) -> DecodeResult<usize> {
        Ok(docs.len().saturating_sub(docs.intersection_len(&self.deleted_docs)?))
    }

    pub fn filter_live_docs(&self, doc_ids: Vec<u32>) -> DecodeResult<Vec<u32>> {
        let keep_if_live =
            |doc_id| self.is_live(doc_id).map(|is_live| is_live.then_some(doc_id)).transpose();
        doc_ids.into_iter().filter_map(keep_if_live).collect()
    }

    /// Returns the live doc of `turn_id`.
    pub fn find_doc(&self, turn_id: TurnId) -> DecodeResult<Option<u32>> {
        Ok(self.filter_live_docs(self.reader.find_docs_by_turn_ids(turn_id..=turn_id)?)?.pop())
    }

    /// Returns the live docs whose `facet` has `value`.
    pub fn find_docs_with_value(&self, facet: Facet, value: &str) -> DecodeResult<Vec<u32>> {
        self.filter_live_docs(self.reader.open_facet(facet)?.get_docs_with_value(value)?.to_vec()?)
    }

    pub fn iter_live_docs(&self) -> DecodeResult<impl Iterator<Item = u32> + use<>> {
        let mut deleted = self.deleted_docs.to_vec()?.into_iter().peekable();
        Ok((0..self.reader.doc_count()).filter(move |doc_id| deleted.next_if_eq(doc_id).is_none()))
    }
}
