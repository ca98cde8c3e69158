//! The test oracle: a naive scan that shares the analyzer, the query parser and the expansion of
//! phrases with the engine, and a randomized comparison of the two.

mod comparison;
mod doc;
mod expansion;
mod generator;
mod rescoring;
mod scan;
#[cfg(test)]
mod tests;

pub use comparison::SearchCase;
pub use comparison::check_single_search;
#[cfg(test)]
pub use comparison::compare_index_with_scan;
pub use generator::InputGenerator;
