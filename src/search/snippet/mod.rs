//! Highlights query words in stored text, and selects the snippet to display.

mod highlighter;
mod occurrences;
#[cfg(any(test, feature = "fuzzing"))]
mod oracle;
#[cfg(test)]
mod tests;

pub use highlighter::{Highlighter, Snippet};
#[cfg(any(test, feature = "fuzzing"))]
pub use oracle::check_highlights;
