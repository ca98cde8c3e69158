//! A part of a source that exists but could not be read.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A session, or another part of a source, that could not be read. Its indexed turns are retained,
/// and the next query retries it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ReadFailure {
    /// The data that could not be read, such as `session 4f0c9a1b` or a directory's path.
    pub subject: String,
    /// The message of the underlying error.
    pub cause: String,
}

impl fmt::Display for ReadFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cannot read {}: {}", self.subject, self.cause)
    }
}
