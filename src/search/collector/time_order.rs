//! Streams the matches of all segments in timestamp order.

use std::cmp::Ordering;

use crate::search::doc_set::to_doc_id;
use crate::search::query::SegmentMatcher;
use crate::search::scorer::{AnyScorer, ScoredDoc, Scorer};
use crate::segment::{DecodeResult, bitset};

/// Orders by descending timestamp, then by ascending turn ID. Within a segment that is descending
/// doc ID order, so no column is read.
pub fn compare_newest_first(
    matchers: &[SegmentMatcher<'_>],
    left: &ScoredDoc,
    right: &ScoredDoc,
) -> Ordering {
    if left.segment_index == right.segment_index {
        return right.doc_id.cmp(&left.doc_id);
    }
    let get_reader = |scored_doc: &ScoredDoc| matchers[scored_doc.segment_index].view.reader;
    let read_timestamp =
        |scored_doc| get_reader(scored_doc).read_timestamp_millis(scored_doc.doc_id).ok();
    let read_turn_id = |scored_doc| get_reader(scored_doc).read_turn_id(scored_doc.doc_id).ok();
    (read_timestamp(right).cmp(&read_timestamp(left)))
        .then_with(|| read_turn_id(left).cmp(&read_turn_id(right)))
        .then(left.segment_index.cmp(&right.segment_index))
}

pub fn sort_by_time(
    matchers: &[SegmentMatcher<'_>],
    newest_first: bool,
    scored_docs: &mut [ScoredDoc],
) {
    scored_docs.sort_by(|left, right| {
        let ordering = compare_newest_first(matchers, left, right);
        if newest_first { ordering } else { ordering.reverse() }
    });
}

/// A k-way merge of the matches of all segments. It buffers one chunk per segment.
pub struct TimeOrderedMatches<'m, 'a> {
    matchers: &'m [SegmentMatcher<'a>],
    scorer: &'m AnyScorer<'a>,
    newest_first: bool,
    /// Indexed by segment index.
    cursors: Vec<CandidateCursor<'m, 'a>>,
    /// The next match of each segment that is not exhausted.
    heads: Vec<ScoredDoc>,
}

impl<'m, 'a> TimeOrderedMatches<'m, 'a> {
    pub(in crate::search) fn new(
        matchers: &'m [SegmentMatcher<'a>],
        scorer: &'m AnyScorer<'a>,
        newest_first: bool,
    ) -> DecodeResult<Self> {
        let cursors =
            matchers.iter().map(|matcher| CandidateCursor::new(matcher, newest_first)).collect();
        let mut matches = Self { matchers, scorer, newest_first, cursors, heads: Vec::new() };
        (0..matchers.len()).try_for_each(|segment_index| matches.advance_segment(segment_index))?;
        Ok(matches)
    }

    pub fn next_match(&mut self) -> DecodeResult<Option<ScoredDoc>> {
        let heads = self.heads.iter().enumerate();
        let compare = |left: &(_, &ScoredDoc), right: &(_, &ScoredDoc)| {
            compare_newest_first(self.matchers, left.1, right.1)
        };
        let next = if self.newest_first { heads.min_by(compare) } else { heads.max_by(compare) };
        let Some((head_index, _)) = next else { return Ok(None) };
        let scored_doc = self.heads.swap_remove(head_index);
        self.advance_segment(scored_doc.segment_index)?;
        Ok(Some(scored_doc))
    }

    /// Adds the next match of a segment to `heads`, if there is one.
    fn advance_segment(&mut self, segment_index: usize) -> DecodeResult<()> {
        let cursor = &mut self.cursors[segment_index];
        while let Some(doc_id) = cursor.next_candidate()? {
            if let Some(scored_doc) = self.scorer.score_candidate(cursor.matcher, doc_id)? {
                self.heads.push(scored_doc);
                break;
            }
        }
        Ok(())
    }
}

/// Iterates over the candidates of one segment, whose doc IDs are in timestamp order.
struct CandidateCursor<'m, 'a> {
    matcher: &'m SegmentMatcher<'a>,
    newest_first: bool,
    /// A stack: the next chunk is last.
    pending_chunks: Vec<usize>,
    chunk: usize,
    /// The candidates of `chunk` that have not been returned.
    bitset: Vec<u64>,
    /// The number of exhausted words of `bitset`, counted from the end where iteration starts.
    exhausted_words: usize,
}

impl<'m, 'a> CandidateCursor<'m, 'a> {
    fn new(matcher: &'m SegmentMatcher<'a>, newest_first: bool) -> Self {
        let mut pending_chunks: Vec<_> = matcher.candidate_chunks(matcher.min_tier).collect();
        if !newest_first {
            pending_chunks.reverse();
        }
        let bitset = Vec::new();
        Self { matcher, newest_first, pending_chunks, chunk: 0, bitset, exhausted_words: 0 }
    }

    fn next_candidate(&mut self) -> DecodeResult<Option<u32>> {
        loop {
            while self.exhausted_words < self.bitset.len() {
                let word_index = if self.newest_first {
                    self.bitset.len() - 1 - self.exhausted_words
                } else {
                    self.exhausted_words
                };
                let word = self.bitset[word_index];
                if word == 0 {
                    self.exhausted_words += 1;
                    continue;
                }
                let bit = if self.newest_first { word.ilog2() } else { word.trailing_zeros() };
                let offset = (word_index as u16) << 6 | bit as u16;
                bitset::clear_bit(&mut self.bitset, offset);
                return Ok(Some(to_doc_id(self.chunk, offset)));
            }
            let Some(chunk) = self.pending_chunks.pop() else { return Ok(None) };
            self.bitset = self.matcher.find_candidates(self.matcher.min_tier, chunk, 0)?;
            (self.chunk, self.exhausted_words) = (chunk, 0);
        }
    }
}
