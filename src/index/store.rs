//! The interface through which ingest reads and modifies an index.

use crate::error::Result;
use crate::model::{Turn, TurnId};

/// A sorted map of bytes to bytes, in which ingest persists its state between updates.
pub trait MetadataReader: Sync {
    fn get_metadata(&self, key: &[u8]) -> Result<Option<Vec<u8>>>;

    /// Returns the entries whose keys start with `prefix`, in key order.
    fn scan_metadata(&self, prefix: &[u8]) -> Result<Vec<(Vec<u8>, Vec<u8>)>>;
}

/// One atomic update of an index. Reads return the state before the update. The last write to a
/// turn ID or key takes precedence.
pub trait IndexStore: MetadataReader {
    /// Returns the indexed turn with this `id`, including its reply.
    fn get_turn(&self, id: TurnId) -> Result<Option<Turn>>;

    /// Returns the indexed turns whose `checkpoint_ids` contain `checkpoint_id`, including replies.
    fn find_checkpoint_turns(&self, checkpoint_id: &str) -> Result<Vec<Turn>>;

    /// Returns the indexed turns whose timestamp is within this Unix `second`, including replies.
    fn find_turns_in_second(&self, second: i64) -> Result<Vec<Turn>>;

    /// Adds or replaces a turn. Its text is analyzed on the calling thread, unless the indexed turn is
    /// equal or differs only in `commits`.
    fn put_turn(&self, turn: &Turn) -> Result<()>;

    fn delete_turn(&self, id: TurnId) -> Result<()>;

    /// Sets the value of `key`, or deletes it if `value` is `None`. An unchanged value is not written.
    fn put_metadata(&self, key: &[u8], value: Option<&[u8]>) -> Result<()>;
}
