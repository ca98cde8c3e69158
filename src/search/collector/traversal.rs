//! The chunk-wise traversal of a segment, with threshold pruning.

use crate::search::options::Tier;
use crate::search::query::SegmentMatcher;
use crate::segment::container::CHUNK_LEN;
use crate::segment::{DecodeResult, bitset};

/// The factor by which the batch size grows each time that a chunk exceeds it.
const BATCH_GROWTH_FACTOR: usize = 4;

/// Consumes the candidates of one segment, in batches from the highest doc IDs to the lowest.
pub trait Collector {
    type Output;

    /// Docs whose impact score is below this threshold may be omitted from later batches. It must
    /// never decrease.
    fn min_impact_score(&self) -> u64 {
        0
    }

    /// The approximate number of candidates in the first batch, or `None` for one batch per chunk.
    /// A small batch raises `min_impact_score` before the rest of the chunk is enumerated.
    fn initial_batch_size(&self) -> Option<usize> {
        None
    }

    /// Whether the traversal can terminate early.
    fn is_complete(&self) -> bool {
        false
    }

    fn collect_batch(
        &mut self,
        matcher: &SegmentMatcher<'_>,
        batch: CandidateBatch,
    ) -> DecodeResult<()>;

    fn into_output(self) -> Self::Output;
}

/// Candidates from one chunk. They pass the filter, but their positions have not been checked.
pub struct CandidateBatch {
    pub chunk: usize,
    pub bitset: Vec<u64>,
    /// The approximate number of candidates, for preallocation. 0 if they were not counted.
    pub size_hint: usize,
}

/// Passes the candidates of `min_tier` or higher to `collector`, and returns its output.
pub fn traverse_segment<C: Collector>(
    matcher: &SegmentMatcher<'_>,
    min_tier: Tier,
    mut collector: C,
) -> DecodeResult<C::Output> {
    let mut batch_size = collector.initial_batch_size();
    for chunk in matcher.candidate_chunks(min_tier).rev() {
        // The chunk offsets from `end_offset` upwards have been collected.
        let mut end_offset = CHUNK_LEN;
        while end_offset > 0 {
            let bitset = matcher.find_candidates(min_tier, chunk, collector.min_impact_score())?;
            let mut batch = CandidateBatch { chunk, bitset, size_hint: 0 };
            let remaining_offsets = 0..std::mem::take(&mut end_offset);
            if let Some(batch_size) = &mut batch_size {
                bitset::retain_range(&mut batch.bitset, remaining_offsets);
                let candidate_count = bitset::count_ones(&batch.bitset);
                if candidate_count == 0 {
                    break;
                }
                if candidate_count > *batch_size {
                    end_offset = bitset::retain_highest(&mut batch.bitset, *batch_size);
                }
                if end_offset > 0 {
                    *batch_size = batch_size.saturating_mul(BATCH_GROWTH_FACTOR);
                }
                batch.size_hint = candidate_count.min(*batch_size);
            }
            collector.collect_batch(matcher, batch)?;
            if collector.is_complete() {
                return Ok(collector.into_output());
            }
        }
    }
    Ok(collector.into_output())
}
