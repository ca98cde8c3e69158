//! Progress events and warnings.

use std::path::{Path, PathBuf};

use crate::error::Error;

/// A progress event or warning, separate from the result of a query.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Notice {
    /// Indexing has completed `done` of `total` work units. It is sent even for short updates.
    Progress {
        /// The number of completed units.
        done: u64,
        /// The total number of units.
        total: u64,
    },
    /// Indexing has read its sources, and is writing or merging segments.
    Writing,
    /// Another process or thread holds the write lock, and this operation is waiting for it.
    Waiting,
    /// The phase that `Progress`, `Writing` or `Waiting` announced has ended.
    Finished,
    /// The index is being rebuilt, for this reason.
    Rebuilding(String),
    /// Another process or thread is updating the index, so the result may be stale.
    Behind,
    /// One of several repositories cannot be read.
    Skipped {
        /// The repository, or the directory that was scanned for repositories.
        repo: PathBuf,
        /// The first line of the error message.
        reason: String,
    },
}

impl Notice {
    /// Creates the notice that `repository` was skipped because of `error`.
    pub(crate) fn from_skipped(repository: &Path, error: &Error) -> Self {
        let reason = error.to_string().lines().next().unwrap_or_default().to_owned();
        Self::Skipped { repo: repository.to_owned(), reason }
    }
}
