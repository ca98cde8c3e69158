//! The interface between a ranking formula and the collectors.

use crate::search::options::Tier;
use crate::search::query::{MatchResult, SegmentMatcher};
use crate::segment::DecodeResult;

/// A matching doc with its score.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ScoredDoc {
    /// An index into the segments that were searched.
    pub segment_index: usize,
    pub doc_id: u32,
    pub tier: Tier,
    pub score: f64,
    /// The exact sort key from which `score` is derived.
    pub(in crate::search) raw_score: u64,
}

/// A ranking formula.
///
/// Docs are ordered by an integer *raw score*, so that rounding cannot affect the order. A doc's
/// *impact score* is the sum of weight × impact over the clauses that it matches. Posting lists
/// bound the impact score without a per-doc evaluation, which makes pruning possible.
pub trait Scorer {
    /// `Some(bonus)` guarantees that a raw score is the doc's impact score, plus `bonus` in
    /// `Tier::Prompt`. `None` disables pruning, and guarantees that `Tier::Prompt` ranks first.
    fn compute_prompt_bonus(&self, matcher: &SegmentMatcher<'_>) -> Option<u64>;

    /// Returns the raw score of `doc_id`, for which `matcher` returned `result`.
    fn compute_raw_score(
        &self,
        matcher: &SegmentMatcher<'_>,
        doc_id: u32,
        result: &MatchResult,
    ) -> DecodeResult<u64>;

    /// Converts `raw_score` to the score that is reported to the user.
    fn normalize_score(&self, matcher: &SegmentMatcher<'_>, raw_score: u64) -> f64;

    /// Matches and scores the candidate `doc_id`. Returns `None` if it is not a match.
    fn score_candidate(
        &self,
        matcher: &SegmentMatcher<'_>,
        doc_id: u32,
    ) -> DecodeResult<Option<ScoredDoc>> {
        let Some(result) = matcher.match_doc(doc_id, matcher.min_tier)? else { return Ok(None) };
        let raw_score = self.compute_raw_score(matcher, doc_id, &result)?;
        Ok(Some(self.build_scored_doc(matcher, doc_id, result.tier, raw_score)))
    }

    fn build_scored_doc(
        &self,
        matcher: &SegmentMatcher<'_>,
        doc_id: u32,
        tier: Tier,
        raw_score: u64,
    ) -> ScoredDoc {
        let score = self.normalize_score(matcher, raw_score);
        ScoredDoc { segment_index: matcher.segment_index, doc_id, tier, score, raw_score }
    }
}
