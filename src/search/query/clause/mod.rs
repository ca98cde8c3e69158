//! A clause evaluates one query word in one segment.
//!
//! Posting lists and impacts alone give a superset of a clause's docs and an upper bound of their
//! impact scores. Both are exact except for a phrase, which also needs positions.

mod phrase;
mod term;
mod union;
mod word;

pub use phrase::PhraseClause;
pub use term::{MAX_IMPACT, TermClause};
pub use union::PostingsUnion;
pub use word::{Clause, ClauseKind};
