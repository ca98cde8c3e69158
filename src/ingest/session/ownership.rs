//! Decides which slot owns a turn, and which other slots were written while it ran.
//!
//! Offsets can reset or exceed their transcript, and slot timestamps can be rewritten, so slots are
//! compared by transcript length, then by offset, then by timestamp.

use std::cmp::Reverse;

use super::slot::SlotState;
use crate::source::{SlotPrefix, TranscriptCopy};
use crate::transcript::prompt_file::Fingerprint;
use crate::transcript::{DecodedTurn, Transcript, TranscriptOffset, TranscriptPosition};

/// The slots whose transcripts contain a turn.
#[derive(Clone)]
pub struct ContainingSlots {
    owner: OwnerCandidate,
    /// Whether `owner` is from a compact transcript.
    is_compact: bool,
    oldest_slot_index: usize,
    /// The slots that were written while the turn ran.
    concurrent_slots: Vec<OwnerCandidate>,
}

/// A slot that contains a turn. The candidate that sorts first owns the turn.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct OwnerCandidate {
    later_turn_count: usize,
    transcript_end: TranscriptPosition,
    /// 0 unless the slot's offset shows that the turn started after the previous checkpoint.
    offset: Reverse<u64>,
    /// The slot's rank by time. It counts from the newest slot if the timestamps are inverted.
    chronological_rank: usize,
    slot_index: usize,
    /// Whether the offset shows that the turn started before the previous checkpoint.
    is_before_offset: bool,
}

/// Returns the slot's offset, unless it exceeds the slot's transcript.
pub fn get_valid_offset(
    transcript: &Transcript,
    prefix: &SlotPrefix,
    slots: &[SlotState],
) -> Option<TranscriptOffset> {
    let offset = transcript.convert_offset(slots[prefix.slot_index].transcript_offset())?;
    (!transcript.is_compact && !offset.is_after(prefix.end)).then_some(offset)
}

/// Returns whether a slot with more turns is older than one with fewer, as after a bulk rewrite.
pub fn has_inverted_timestamps(copy: &TranscriptCopy, slots: &[SlotState]) -> bool {
    copy.slot_prefixes.array_windows().any(|[shorter, longer]| {
        (1..longer.turn_count).contains(&shorter.turn_count)
            && slots[shorter.slot_index].created_at() > slots[longer.slot_index].created_at()
    })
}

impl ContainingSlots {
    /// Returns `None` if no slot contains the turn at `turn_index` of `copy`.
    pub fn from_copy(
        copy: &TranscriptCopy,
        turn_index: usize,
        slots: &[SlotState],
        has_inverted_timestamps: bool,
    ) -> Option<Self> {
        let (transcript, turn) = (&copy.transcript, &copy.transcript.turns[turn_index]);
        let start = copy.slot_prefixes.partition_point(|prefix| prefix.turn_count <= turn_index);
        let prefixes = &copy.slot_prefixes[start..];
        let to_candidate = |prefix: &SlotPrefix| {
            let slot_index = prefix.slot_index;
            let is_skipped = get_valid_offset(transcript, prefix, slots)
                .map(|offset| offset.is_after(turn.start_position));
            let offset =
                if is_skipped == Some(false) { slots[slot_index].transcript_offset() } else { 0 };
            OwnerCandidate {
                later_turn_count: prefix.turn_count - turn_index - 1,
                transcript_end: prefix.end,
                offset: Reverse(offset),
                chronological_rank: if has_inverted_timestamps {
                    slots.len() - slot_index
                } else {
                    slot_index
                },
                slot_index,
                is_before_offset: is_skipped == Some(true),
            }
        };
        let list_shortest =
            || prefixes.iter().take_while(|prefix| prefix.end == prefixes[0].end).map(to_candidate);
        let best = list_shortest().min()?;
        // All checkpoints of one turn receive its final transcript, and keep their offsets.
        let get_turn_id =
            |candidate: &OwnerCandidate| slots[candidate.slot_index].slot.metadata.turn_id.as_ref();
        let is_same_turn = |other: &OwnerCandidate| {
            get_turn_id(other).is_some() && get_turn_id(other) == get_turn_id(&best)
        };
        let OwnerCandidate { chronological_rank, slot_index, .. } = list_shortest()
            .filter(is_same_turn)
            .min_by_key(|other| other.chronological_rank)
            .unwrap_or(best);
        // If the turn made more edits after its last checkpoint, the next checkpoint contains them.
        let later_turns = &transcript.turns[turn_index + 1..];
        let detached_count =
            later_turns.iter().take_while(|later| later.is_detached && !turn.is_detached).count();
        let concurrent_count =
            prefixes.partition_point(|prefix| prefix.turn_count <= turn_index + 1 + detached_count);
        let has_later_edits = prefixes[..concurrent_count]
            .last()
            .is_some_and(|prefix| prefix.last_turn_edit_count < turn.edits.len());
        let concurrent_prefixes =
            prefixes.iter().take(concurrent_count + usize::from(has_later_edits));
        Some(Self {
            owner: OwnerCandidate { chronological_rank, slot_index, ..best },
            is_compact: transcript.is_compact,
            oldest_slot_index: prefixes.iter().map(|prefix| prefix.slot_index).min()?,
            concurrent_slots: concurrent_prefixes.map(to_candidate).collect(),
        })
    }

    pub fn merge(&mut self, other: Self) {
        // The lengths of a native and a compact transcript are not comparable.
        let get_coarse_rank =
            |candidate: OwnerCandidate| (candidate.later_turn_count, candidate.slot_index);
        let is_other_preferred = match self.is_compact == other.is_compact {
            true => other.owner < self.owner,
            false => get_coarse_rank(other.owner) < get_coarse_rank(self.owner),
        };
        if is_other_preferred {
            (self.owner, self.is_compact) = (other.owner, other.is_compact);
        }
        self.oldest_slot_index = self.oldest_slot_index.min(other.oldest_slot_index);
        self.concurrent_slots.extend(other.concurrent_slots);
    }

    pub fn oldest_slot_index(&self) -> usize {
        self.oldest_slot_index
    }

    /// Returns the slots whose transcripts end in the turn, or contain the rest of its edits.
    pub fn concurrent_slot_indexes(&self) -> impl Iterator<Item = usize> {
        self.concurrent_slots.iter().map(|candidate| candidate.slot_index)
    }

    /// Returns the owner, then the later slots that were written while the turn ran.
    pub fn to_slot_indexes(&self) -> Vec<usize> {
        let (owner, mut later_slots) = (self.owner, self.concurrent_slots.clone());
        later_slots.retain(|other| {
            other.transcript_end != owner.transcript_end
                || other.chronological_rank > owner.chronological_rank
        });
        later_slots.sort_unstable_by_key(|other| other.chronological_rank);
        [owner].into_iter().chain(later_slots).map(|candidate| candidate.slot_index).collect()
    }
}

/// A search for a turn's owner among the slots that do not contain it.
pub struct EarlierOwnerSearch<'a> {
    pub turn: &'a DecodedTurn,
    pub fingerprint: Option<Fingerprint>,
    pub containing_slots: Option<&'a ContainingSlots>,
    /// Each slot's offset, in the unit of the turn's transcript.
    pub offsets: &'a [Option<TranscriptOffset>],
    /// False if the slots' timestamps contradict their transcripts.
    pub has_reliable_timestamps: bool,
}

impl EarlierOwnerSearch<'_> {
    /// Returns the earlier slot that would contain the turn if its transcript were not missing or
    /// still pending, and removes the turn's entry from that slot's `prompt.txt`.
    pub fn select_owner(&self, slots: &mut [SlotState]) -> Option<usize> {
        let earlier_count =
            self.containing_slots.map_or(slots.len(), ContainingSlots::oldest_slot_index);
        let last_with_records = slots[..earlier_count].iter().rposition(|state| state.has_records);
        let owner_index = (0..earlier_count)
            .filter(|&index| {
                self.is_eligible(index, &slots[index], last_with_records < Some(index))
            })
            .min_by_key(|&index| Reverse(slots[index].transcript_offset()))?;
        if let Some(entry_index) = self.find_prompt_entry(&slots[owner_index]) {
            slots[owner_index].prompt_file.new_entries.remove(entry_index);
        }
        Some(owner_index)
    }

    /// `is_in_gap` is true if no slot from this one up to the containing slots has a transcript.
    fn is_eligible(&self, slot_index: usize, state: &SlotState, is_in_gap: bool) -> bool {
        let turn_time = self.turn.timestamp.map(|time| time.as_millisecond());
        let precedes_slot =
            turn_time.zip(state.created_at()).map(|(turn_time, slot_time)| turn_time <= slot_time);
        let offset = self.offsets.get(slot_index).copied().flatten();
        if precedes_slot == Some(false)
            || offset.is_some_and(|offset| offset.is_after(self.turn.start_position))
        {
            return false;
        }
        match self.containing_slots.map(|slots| slots.owner).filter(|_| !state.has_turns) {
            Some(owner) if owner.is_before_offset && is_in_gap => true,
            Some(owner) if owner.offset.0 > 0 => false,
            _ => {
                let matches_by_time = state.lacks_prompts() && precedes_slot.is_some();
                self.has_reliable_timestamps
                    && (matches_by_time || self.find_prompt_entry(state).is_some())
            }
        }
    }

    fn find_prompt_entry(&self, state: &SlotState) -> Option<usize> {
        let fingerprint = self.fingerprint?;
        state.prompt_file.new_entries.iter().position(|entry| entry.fingerprint == fingerprint)
    }
}
