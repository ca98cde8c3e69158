//! Groups the read errors of a refresh into one report for each cause.

use std::collections::BTreeSet;

use xxhash_rust::xxh3::xxh3_64;

use super::tables::REPORTED_ERRORS;
use crate::error::Result;
use crate::index::IndexStore;
use crate::model::ReadFailure;
use crate::read::ReadError;

pub struct FailureReport {
    pub failure: ReadFailure,
    /// Whether it includes an error that the previous refresh did not have.
    pub is_new: bool,
}

/// Groups `errors`, and stores them for comparison in the next refresh.
pub fn record_failures(
    store: &dyn IndexStore,
    errors: BTreeSet<ReadError>,
) -> Result<Vec<FailureReport>> {
    let hash_error =
        |error: &ReadError| xxh3_64(format!("{}\n{}", error.subject, error.cause).as_bytes());
    let previous_hashes = REPORTED_ERRORS.get(store, &())?.unwrap_or_default();
    let hashes = BTreeSet::from_iter(errors.iter().map(hash_error));
    REPORTED_ERRORS.put(store, &(), (!hashes.is_empty()).then_some(&hashes))?;

    let build_report = |group: &[ReadError]| {
        let ReadError { subject, cause } = &group[0];
        let subject = match group.len() - 1 {
            0 => subject.clone(),
            other_count => format!("{subject} and {other_count} more"),
        };
        FailureReport {
            failure: ReadFailure { subject, cause: cause.to_string() },
            is_new: group.iter().any(|error| !previous_hashes.contains(&hash_error(error))),
        }
    };
    let errors = Vec::from_iter(errors);
    Ok(errors.chunk_by(|left, right| left.cause == right.cause).map(build_report).collect())
}
