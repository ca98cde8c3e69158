//! Selects a scorer at run time, with static dispatch.

use super::density::DensityScorer;
use super::relevance::RelevanceScorer;
use super::traits::Scorer;
use crate::search::options::Rank;
use crate::search::query::{MatchResult, ResolvedQuery, SegmentMatcher};
use crate::segment::DecodeResult;

/// The scorer of a [`Rank`]. Its `Scorer` methods branch on every call; an inner loop uses
/// `dispatch_scorer!` to branch once.
pub enum AnyScorer<'a> {
    Relevance(RelevanceScorer),
    Density(DensityScorer<'a>),
}

impl<'a> AnyScorer<'a> {
    pub fn new(rank: Rank, resolved: &'a ResolvedQuery<'a>) -> DecodeResult<Self> {
        Ok(match rank {
            Rank::Relevance => Self::Relevance(RelevanceScorer),
            Rank::Density => Self::Density(DensityScorer::new(resolved)?),
        })
    }
}

/// Evaluates `$body` with `$scorer` bound to the concrete scorer in `$any_scorer`. `AnyScorer` must
/// be in scope.
macro_rules! dispatch_scorer {
    ($any_scorer:expr, $scorer:ident => $body:expr) => {
        match $any_scorer {
            AnyScorer::Relevance($scorer) => $body,
            AnyScorer::Density($scorer) => $body,
        }
    };
}
pub(in crate::search) use dispatch_scorer;

impl Scorer for AnyScorer<'_> {
    fn compute_prompt_bonus(&self, matcher: &SegmentMatcher<'_>) -> Option<u64> {
        dispatch_scorer!(self, scorer => scorer.compute_prompt_bonus(matcher))
    }

    #[inline]
    fn compute_raw_score(
        &self,
        matcher: &SegmentMatcher<'_>,
        doc_id: u32,
        result: &MatchResult,
    ) -> DecodeResult<u64> {
        dispatch_scorer!(self, scorer => scorer.compute_raw_score(matcher, doc_id, result))
    }

    #[inline]
    fn normalize_score(&self, matcher: &SegmentMatcher<'_>, raw_score: u64) -> f64 {
        dispatch_scorer!(self, scorer => scorer.normalize_score(matcher, raw_score))
    }
}
