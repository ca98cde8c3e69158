//! Collects the highest-scoring docs of one segment while scoring as few as possible.
//!
//! Ties are won by the newer doc and batches arrive newest first, so a later doc must exceed the
//! lowest score in a full heap. That threshold rises quickly, and impacts then prune most docs
//! before they are enumerated.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::impact_bounds::{compute_initial_threshold, compute_upper_bounds};
use super::traversal::{CandidateBatch, Collector, traverse_segment};
use crate::search::doc_set::{to_chunk, to_doc_id};
use crate::search::options::Tier;
use crate::search::query::{Clause, SegmentMatcher};
use crate::search::scorer::Scorer;
use crate::segment::{DecodeResult, PostingScope, bitset, bytes};

/// After this many of a batch's best candidates fail verification, the phrase is assumed to be
/// rare, and the remaining candidates are verified in doc ID order.
const MAX_BEST_FIRST_MISSES: usize = 48;
/// Prefetching a posting list with more docs would evict the other lists from the CPU cache.
const MAX_PREFETCHED_DOC_FREQ: usize = 100_000;

/// `(raw_score, doc_id)`. The greater pair ranks first.
pub type RankKey = (u64, u32);

/// A condition on a doc ID of a matcher's segment, which is too expensive to test for every match.
pub type DocPredicate<'a> = &'a dyn Fn(&SegmentMatcher<'_>, u32) -> DecodeResult<bool>;

/// The parameters of a top-k search in one segment.
pub struct TopDocsParams<'a> {
    pub min_tier: Tier,
    pub limit: usize,
    /// Docs with a lower raw score may be omitted.
    pub min_raw_score: u64,
    /// The ascending doc IDs that an earlier pass returned.
    pub skipped_doc_ids: &'a [u32],
    pub predicate: Option<DocPredicate<'a>>,
}

/// Returns the top docs of the segment in descending order.
pub fn collect_segment_top_docs(
    matcher: &SegmentMatcher<'_>,
    scorer: &impl Scorer,
    mut params: TopDocsParams<'_>,
) -> DecodeResult<Vec<RankKey>> {
    let TopDocsParams { min_tier, limit, .. } = params;
    prefetch_prompt_postings(matcher, min_tier);
    let bonus = scorer.compute_prompt_bonus(matcher);
    let bonus = bonus.map(|bonus| if min_tier == Tier::Prompt { bonus } else { 0 });
    if let (Some(bonus), None) = (bonus, params.predicate) {
        let doc_count = limit.saturating_add(params.skipped_doc_ids.len());
        let threshold = compute_initial_threshold(matcher, min_tier, doc_count);
        params.min_raw_score = params.min_raw_score.max(threshold + bonus);
    }
    let heap = TopDocsHeap { entries: BinaryHeap::new(), limit };
    traverse_segment(matcher, min_tier, TopDocsCollector { scorer, params, bonus, heap })
}

/// The `Tier::Prompt` pass reads part of each prompt posting list in every chunk. Those lists are
/// short, so one sequential read of each is faster.
fn prefetch_prompt_postings(matcher: &SegmentMatcher<'_>, min_tier: Tier) {
    if min_tier == Tier::Prompt
        && matcher.filter.is_unrestricted()
        && matcher.clauses.len() > 1
        && matcher.candidate_chunks(min_tier).nth(1).is_some()
    {
        for clause in &matcher.clauses {
            if let Some(postings) = clause.term_postings(PostingScope::PROMPT)
                && postings.docs.len() <= MAX_PREFETCHED_DOC_FREQ
            {
                postings.docs.prefetch();
                bytes::prefetch_bytes(postings.impacts);
            }
        }
    }
}

/// A min-heap of the `limit` highest keys inserted.
struct TopDocsHeap {
    entries: BinaryHeap<Reverse<RankKey>>,
    limit: usize,
}

impl TopDocsHeap {
    /// The lowest key, if the heap is full.
    fn threshold(&self) -> Option<RankKey> {
        self.entries.peek().filter(|_| self.entries.len() == self.limit).map(|lowest| lowest.0)
    }

    fn is_competitive(&self, key: RankKey) -> bool {
        self.threshold() < Some(key)
    }

    fn insert(&mut self, key: RankKey) {
        if self.entries.len() < self.limit {
            self.entries.push(Reverse(key));
        } else if let Some(mut lowest) = self.entries.peek_mut().filter(|lowest| lowest.0 < key) {
            *lowest = Reverse(key);
        }
    }
}

struct TopDocsCollector<'a, S> {
    scorer: &'a S,
    params: TopDocsParams<'a>,
    /// The raw score minus the impact score in this pass. `None` disables pruning.
    bonus: Option<u64>,
    heap: TopDocsHeap,
}

impl<S: Scorer> Collector for TopDocsCollector<'_, S> {
    type Output = Vec<RankKey>;

    fn min_impact_score(&self) -> u64 {
        let Some(bonus) = self.bonus else { return 0 };
        let score_threshold = self.heap.threshold().map_or(0, |(raw_score, _)| raw_score + 1);
        score_threshold.max(self.params.min_raw_score).saturating_sub(bonus)
    }

    fn initial_batch_size(&self) -> Option<usize> {
        Some(self.params.limit.saturating_mul(4).saturating_add(128))
    }

    fn collect_batch(
        &mut self,
        matcher: &SegmentMatcher<'_>,
        mut batch: CandidateBatch,
    ) -> DecodeResult<()> {
        self.remove_skipped_docs(&mut batch);
        let chunk = batch.chunk;
        let mut offsets = bitset::collect_offsets_with_capacity(&batch.bitset, batch.size_hint);
        let Some(bonus) = self.bonus else {
            for offset in offsets {
                self.collect_candidate(matcher, to_doc_id(chunk, offset))?;
            }
            return Ok(());
        };
        let (min_tier, min_score) = (self.params.min_tier, self.min_impact_score());
        let bounds = compute_upper_bounds(matcher, min_tier, chunk, &mut offsets, min_score)?;
        let bound_keys = (bounds.into_iter().zip(offsets))
            .map(|(bound, offset)| (bound + bonus, to_doc_id(chunk, offset)));
        let has_exact_bounds = matcher.clauses.iter().all(Clause::has_exact_bounds);
        if !has_exact_bounds || matcher.needs_positions() || self.params.predicate.is_some() {
            return self.verify_candidates(matcher, bound_keys.collect());
        }
        // The bounds are the exact raw scores.
        bound_keys.rev().for_each(|key| self.heap.insert(key));
        Ok(())
    }

    fn into_output(self) -> Vec<RankKey> {
        self.heap.entries.into_sorted_vec().into_iter().map(|Reverse(key)| key).collect()
    }
}

impl<S: Scorer> TopDocsCollector<'_, S> {
    fn remove_skipped_docs(&self, batch: &mut CandidateBatch) {
        let (doc_ids, chunk) = (self.params.skipped_doc_ids, batch.chunk);
        let start = doc_ids.partition_point(|&doc_id| to_chunk(doc_id) < chunk);
        for &doc_id in doc_ids[start..].iter().take_while(|&&doc_id| to_chunk(doc_id) == chunk) {
            bitset::clear_bit(&mut batch.bitset, doc_id as u16);
        }
    }

    /// Computes exact scores for the docs whose upper bound in `bound_keys` is competitive.
    fn verify_candidates(
        &mut self,
        matcher: &SegmentMatcher<'_>,
        bound_keys: Vec<RankKey>,
    ) -> DecodeResult<()> {
        // Reading positions is expensive, so start with the highest bounds and stop early.
        let (mut queue, mut miss_count) = (BinaryHeap::from(bound_keys), 0);
        while miss_count < MAX_BEST_FIRST_MISSES {
            let Some((_, doc_id)) = queue.pop().filter(|&key| self.heap.is_competitive(key)) else {
                return Ok(());
            };
            miss_count += usize::from(!self.collect_candidate(matcher, doc_id)?);
        }
        // Most of the remaining docs will be verified too, which is faster in posting list order.
        let mut bound_keys = queue.into_vec();
        bound_keys.retain(|&key| self.heap.is_competitive(key));
        bound_keys.sort_unstable_by_key(|&(_, doc_id)| doc_id);
        for key @ (_, doc_id) in bound_keys {
            if self.heap.is_competitive(key) {
                self.collect_candidate(matcher, doc_id)?;
            }
        }
        Ok(())
    }

    /// Scores `doc_id` and inserts it into the heap if it matches. Returns whether it matches.
    fn collect_candidate(
        &mut self,
        matcher: &SegmentMatcher<'_>,
        doc_id: u32,
    ) -> DecodeResult<bool> {
        if let Some(predicate) = self.params.predicate
            && !predicate(matcher, doc_id)?
        {
            return Ok(false);
        }
        // The first pass has ranked the docs of `Tier::Prompt`.
        let result = matcher.match_doc(doc_id, self.params.min_tier)?;
        let is_in_pass = |tier| tier < Tier::Prompt || self.params.min_tier == Tier::Prompt;
        let Some(result) = result.filter(|result| is_in_pass(result.tier)) else {
            return Ok(false);
        };
        self.heap.insert((self.scorer.compute_raw_score(matcher, doc_id, &result)?, doc_id));
        Ok(true)
    }
}
