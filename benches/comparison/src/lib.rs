//! The peer search engines, indexing the same text as the product. Each peer matches the turns that
//! contain any word or phrase of a query, counts the matches, and ranks them by BM25.

pub mod peer;
pub mod sqlite;
pub mod tantivy;
pub mod texts;
