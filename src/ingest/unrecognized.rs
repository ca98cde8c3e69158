//! Detects that an agent's format has changed.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::index::MetadataReader;
use crate::source::SessionKey;
use crate::source::state::{StateNamespace, StateTable};
use crate::transcript::Transcript;

pub static UNRECOGNIZED_BY_SESSION: StateTable<SessionKey, Unrecognized> =
    StateTable::new(StateNamespace::INGEST, 6);

/// The data that one version of a known agent wrote and that this release cannot decode.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Unrecognized {
    /// The agent's display name.
    pub agent: String,
    /// The agent's version, if its transcripts record one.
    pub version: Option<String>,
    /// The number of records of an unknown type.
    pub records: u64,
    /// The number of sessions with replies in which no prompt was found.
    pub sessions_without_turns: u64,
}

impl Unrecognized {
    /// Replaces `current` if `transcript` has at least as much unrecognized data.
    pub(super) fn update(current: &mut Option<Self>, transcript: &Transcript) {
        const MAX_VERSION_CHARS: usize = 40;
        let lacks_prompts = transcript.continued_turn.has_activity
            && transcript.turns.is_empty()
            && !transcript.has_machine_prompt;
        let counts = (transcript.unrecognized_record_count, u64::from(lacks_prompts));
        let current_counts =
            current.as_ref().map(|data| (data.records, data.sessions_without_turns));
        if let Some(agent) = transcript.agent
            && counts != (0, 0)
            && Some(counts) >= current_counts
        {
            let version = transcript.session.agent_version.as_ref();
            *current = Some(Self {
                agent: agent.into(),
                version: version.map(|version| version.chars().take(MAX_VERSION_CHARS).collect()),
                records: counts.0,
                sessions_without_turns: counts.1,
            });
        }
    }

    /// Returns the unrecognized data to report. `has_turns` is whether any transcript of the
    /// session has turns.
    pub(super) fn retain_for_session(mut self, has_turns: bool) -> Option<Self> {
        self.sessions_without_turns *= u64::from(!has_turns);
        (self.records + self.sessions_without_turns > 0).then_some(self)
    }
}

/// Returns the totals for each agent and version, in that order.
pub fn read_unrecognized<'a>(
    stores: impl Iterator<Item = &'a dyn MetadataReader>,
) -> Result<Vec<Unrecognized>> {
    let mut totals = BTreeMap::<_, Unrecognized>::new();
    for store in stores {
        let sessions: BTreeMap<_, _> = UNRECOGNIZED_BY_SESSION.scan_prefix(store, ())?;
        for data in sessions.into_values() {
            let entry = totals.entry((data.agent.clone(), data.version.clone()));
            let add_counts = |total: &mut Unrecognized| {
                total.records += data.records;
                total.sessions_without_turns += data.sessions_without_turns;
            };
            entry.and_modify(add_counts).or_insert(data);
        }
    }
    Ok(totals.into_values().collect())
}
