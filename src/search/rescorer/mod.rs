//! The second stage of `Rank::Relevance`, which reorders the top docs of the first. `candidates`
//! selects them, `features` reads their positions and surface forms, and `formula` scores them.

mod candidates;
mod features;
mod formula;

pub use candidates::CANDIDATE_COUNT;
pub use formula::rescore_top_docs;
