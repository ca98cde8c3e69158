//! Combines the changes that all sources report into the list of sessions to read.

use std::collections::BTreeMap;

use crate::read::ReadError;
use crate::source::{SessionChange, SessionKey};

/// A session to read.
#[derive(Clone, Copy)]
pub struct SessionJob {
    pub key: SessionKey,
    /// Whether its only change may be an append to a standalone transcript.
    pub may_be_append: bool,
}

#[derive(Default)]
pub struct RefreshPlan {
    /// The latest modification time of each session, and whether every change may be an append.
    changed_sessions: BTreeMap<SessionKey, (Option<i64>, bool)>,
    /// The sessions that must not be read in this refresh.
    pub unreadable_sessions: BTreeMap<SessionKey, ReadError>,
}

impl RefreshPlan {
    pub fn add_change(&mut self, key: SessionKey, change: SessionChange) {
        match change {
            SessionChange::Modified { modified_at, may_be_append } => {
                let entry = self.changed_sessions.entry(key).or_insert((None, true));
                *entry = (entry.0.max(modified_at), entry.1 && may_be_append);
            }
            // The other sources may still have content for the session.
            SessionChange::Deleted => self.add_full_read(key),
            SessionChange::Unreadable(error) => {
                self.unreadable_sessions.entry(key).or_insert(error);
                self.add_full_read(key);
            }
        }
    }

    pub fn add_full_read(&mut self, key: SessionKey) {
        self.changed_sessions.entry(key).or_default().1 = false;
    }

    /// Returns the changed sessions and their transitive forks, in approximately chronological
    /// order.
    pub fn take_jobs(
        &mut self,
        fork_parents: &BTreeMap<SessionKey, Vec<SessionKey>>,
    ) -> Vec<SessionJob> {
        let mut sessions = std::mem::take(&mut self.changed_sessions);
        loop {
            let is_affected = |(fork, parents): &(&SessionKey, &Vec<_>)| {
                !sessions.contains_key(*fork)
                    && parents.iter().any(|parent| sessions.contains_key(parent))
            };
            let forks =
                Vec::from_iter(fork_parents.iter().filter(is_affected).map(|(fork, _)| *fork));
            if forks.is_empty() {
                break;
            }
            sessions.extend(forks.into_iter().map(|fork| (fork, (None, false))));
        }
        let mut sessions = Vec::from_iter(sessions);
        sessions.sort_by_key(|(_, (modified_at, _))| modified_at.unwrap_or(i64::MAX));
        sessions
            .into_iter()
            .map(|(key, (_, may_be_append))| SessionJob { key, may_be_append })
            .collect()
    }
}
