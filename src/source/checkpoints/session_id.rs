//! Assigns a session ID to each slot that has none, or only a placeholder.

use super::layout::{Checkpoint, StoredSlot, read_layout};
use super::metadata::is_placeholder_id;
use super::shard::CheckpointAddress;
use super::transcripts::read_chunked_file;
use crate::git::ObjectReader;
use crate::read::ReadResult;
use crate::source::checkpoint_id::CheckpointId;
use crate::source::content::hash_id_parts;
use crate::transcript::{self, PromptKey, prompt_file};

/// Reads the checkpoint at `address`. Each of its slots has a session ID.
pub fn read_checkpoint(
    id: CheckpointId,
    address: CheckpointAddress,
    objects: &mut ObjectReader,
) -> ReadResult<Checkpoint> {
    let mut read_slots = || -> ReadResult<Checkpoint> {
        let mut checkpoint = read_layout(id, address, objects)?;
        for slot in checkpoint.slots.iter_mut().filter(|slot| slot.metadata.session_id.is_none()) {
            let unique_id = || synthesize_session_id(&[&id.to_string(), &slot.number.to_string()]);
            slot.metadata.session_id =
                Some(infer_session_id(slot, objects)?.unwrap_or_else(unique_id));
        }
        Ok(checkpoint)
    };
    read_slots().map_err(|error| error.with_parent(format_args!("checkpoint {id}")))
}

/// Returns the transcript's own session ID, or else one that all slots with the same first prompt share.
fn infer_session_id(slot: &StoredSlot, objects: &mut ObjectReader) -> ReadResult<Option<String>> {
    let mut bytes = Vec::new();
    for chunks in slot.transcript_files() {
        if !read_chunked_file(chunks, objects, &mut bytes)? {
            continue;
        }
        let transcript = transcript::decode_transcript(&bytes);
        let synthesized_id = transcript.turns.first().map(|turn| match &turn.key {
            PromptKey::Global(key) | PromptKey::Local(key) => {
                synthesize_session_id(&[key, &turn.prompt])
            }
            PromptKey::None => synthesize_session_id(&[&turn.prompt]),
        });
        let recorded_id = transcript.session.id.filter(|id| !is_placeholder_id(id));
        if let Some(session_id) = recorded_id.or(synthesized_id) {
            return Ok(Some(session_id));
        }
    }
    let Some(blob_id) = slot.prompt_file else { return Ok(None) };
    let fragments = objects.read_blob(blob_id)?.map(prompt_file::parse_entries).unwrap_or_default();
    Ok(fragments.first().map(|fragment| synthesize_session_id(&[&fragment.text])))
}

fn synthesize_session_id(parts: &[&str]) -> String {
    format!("unnamed-{:016x}", hash_id_parts(parts))
}
