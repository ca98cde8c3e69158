//! The 32-bit checksums of individual records.

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::corruption::{DecodeResult, corruption};

pub const CHECKSUM_SIZE: usize = 4;

pub fn compute_checksum(bytes: &[u8], seed: u64) -> [u8; CHECKSUM_SIZE] {
    (xxh3_64_with_seed(bytes, seed) as u32).to_le_bytes()
}

/// Appends to `record` the checksum of its contents.
pub fn append_checksum(record: &mut Vec<u8>) {
    record.extend(compute_checksum(record, 0));
}

/// Returns `record` without the checksum that [`append_checksum`] added. `record_name` is for the
/// error message.
pub fn verify_checksum<'a>(record: &'a [u8], record_name: &'static str) -> DecodeResult<&'a [u8]> {
    match record.split_last_chunk() {
        Some((contents, checksum)) if compute_checksum(contents, 0) == *checksum => Ok(contents),
        _ => Err(corruption!("checksum mismatch in {record_name}")),
    }
}
