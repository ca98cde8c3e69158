//! The first stage of `Rank::Relevance`: the weighted mean of the impacts, which are computed at
//! index time, plus a bonus if all words are in the prompt.

use super::traits::Scorer;
use crate::search::options::Tier;
use crate::search::query::{MatchResult, QueryWord, SegmentMatcher};
use crate::segment::DecodeResult;
use crate::text::is_filler_word;

/// Weights are fixed-point integers, so that a sum does not depend on the order of its operands.
/// At this scale the smallest weight keeps two digits, and 1,024 of the largest do not overflow.
const WEIGHT_SCALE: f64 = (1_u64 << 30) as f64;
/// The bonus for `Tier::Prompt`, in percent of the maximum impact score.
const PROMPT_BONUS_PERCENT: u64 = 12;

/// Returns the weight, at least 1, of a term of `word` that is in `doc_freq` of `doc_count` docs.
pub fn compute_weight(word: &QueryWord, doc_freq: usize, doc_count: usize) -> u64 {
    let odds = (doc_count.saturating_sub(doc_freq) as f64 + 0.5) / (doc_freq as f64 + 0.5);
    let idf = (1.0 + odds).ln();
    // The exponent 3/4 keeps one rare word, which the target turn often lacks, from dominating the
    // sum.
    let weight = ((idf * idf.sqrt()).sqrt() * WEIGHT_SCALE) as u64;
    let is_filler = word.as_single_token().is_some_and(|(_, form)| is_filler_word(form));
    (weight >> u32::from(is_filler)).max(1)
}

pub struct RelevanceScorer;

impl Scorer for RelevanceScorer {
    #[inline]
    fn compute_prompt_bonus(&self, matcher: &SegmentMatcher<'_>) -> Option<u64> {
        Some(matcher.max_impact_score() * PROMPT_BONUS_PERCENT / 100)
    }

    #[inline]
    fn compute_raw_score(
        &self,
        matcher: &SegmentMatcher<'_>,
        _: u32,
        result: &MatchResult,
    ) -> DecodeResult<u64> {
        let bonus = self.compute_prompt_bonus(matcher).filter(|_| result.tier == Tier::Prompt);
        Ok(result.impact_score + bonus.unwrap_or(0))
    }

    fn normalize_score(&self, matcher: &SegmentMatcher<'_>, raw_score: u64) -> f64 {
        raw_score as f64 / matcher.max_impact_score().max(1) as f64
    }
}
