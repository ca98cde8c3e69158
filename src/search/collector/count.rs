//! Counts the matches of one segment.

use super::traversal::{CandidateBatch, Collector, traverse_segment};
use crate::search::doc_set::to_doc_id;
use crate::search::query::SegmentMatcher;
use crate::segment::{DecodeResult, bitset};

pub fn count_matches(matcher: &SegmentMatcher<'_>) -> DecodeResult<usize> {
    // If only deletions are excluded, the count for a single term is its live doc frequency.
    if let Some((postings, _)) = matcher.as_unfiltered_term(matcher.min_tier)
        && matcher.filter.excludes_only_deleted_docs()
    {
        return matcher.view.count_live_docs(&postings.docs);
    }
    traverse_segment(matcher, matcher.min_tier, CountCollector { count: 0 })
}

/// Counts matches up to `max_count`, which must be positive. Intended for queries that need
/// positions, where each match is expensive to verify.
pub fn count_matches_up_to(matcher: &SegmentMatcher<'_>, max_count: usize) -> DecodeResult<usize> {
    traverse_segment(matcher, matcher.min_tier, CappedCountCollector { count: 0, max_count })
}

struct CountCollector {
    count: usize,
}

impl Collector for CountCollector {
    type Output = usize;

    fn collect_batch(
        &mut self,
        matcher: &SegmentMatcher<'_>,
        mut batch: CandidateBatch,
    ) -> DecodeResult<()> {
        matcher.retain_matches(&mut batch.bitset, batch.chunk)?;
        self.count += bitset::count_ones(&batch.bitset);
        Ok(())
    }

    fn into_output(self) -> usize {
        self.count
    }
}

struct CappedCountCollector {
    count: usize,
    max_count: usize,
}

impl Collector for CappedCountCollector {
    type Output = usize;

    fn is_complete(&self) -> bool {
        self.count >= self.max_count
    }

    fn collect_batch(
        &mut self,
        matcher: &SegmentMatcher<'_>,
        batch: CandidateBatch,
    ) -> DecodeResult<()> {
        for offset in bitset::collect_offsets(&batch.bitset) {
            let result = matcher.match_doc(to_doc_id(batch.chunk, offset), matcher.min_tier)?;
            self.count += usize::from(result.is_some());
            if self.is_complete() {
                break;
            }
        }
        Ok(())
    }

    fn into_output(self) -> usize {
        self.count
    }
}
