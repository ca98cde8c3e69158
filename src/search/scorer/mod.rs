//! The ranking formulas. To add one, implement [`Scorer`] in a new file and list it in `dispatch`.

mod density;
mod dispatch;
mod relevance;
mod traits;

pub use dispatch::AnyScorer;
pub(super) use dispatch::dispatch_scorer;
pub use relevance::{RelevanceScorer, compute_weight};
pub use traits::{ScoredDoc, Scorer};
