//! The commit link table: each distinct list of commits, which stored docs reference.
//!
//! Links change without the turn changing, as in a rebase. They are therefore separate from the
//! compressed fields, which a merge can then copy unchanged.

use foldhash::HashMap;
use jiff::Timestamp;

use crate::model::Commit;
use crate::segment::codec::bytes::{ByteReader, get_slice, write_length_prefixed, write_usize};
use crate::segment::codec::checksum::{compute_checksum, verify_checksum};
use crate::segment::codec::compact::{CompactReader, CompactRecord};
use crate::segment::codec::corruption::{DecodeResult, corruption};

/// An empty list is encoded as no bytes.
pub fn encode_commit_links(commits: &[Commit]) -> Vec<u8> {
    let mut bytes = Vec::new();
    if !commits.is_empty() {
        let mut record = CompactRecord::default();
        record.write_list(commits, |record, commit| {
            record.write_string(&commit.hash);
            record.write_string(&commit.subject);
            record.write_number(commit.committed_at.as_second() as u64);
        });
        bytes.reserve_exact(2 + record.binary.len() + record.text.len());
        write_length_prefixed(&mut bytes, &record.binary);
        bytes.extend_from_slice(record.text.as_bytes());
    }
    bytes
}

pub fn decode_commit_links(bytes: &[u8]) -> DecodeResult<Vec<Commit>> {
    if bytes.is_empty() {
        return Ok(Vec::new());
    }
    let mut input = ByteReader::new(bytes);
    let binary = input.read_length_prefixed()?;
    let text = str::from_utf8(input.remaining())
        .map_err(|error| corruption!("invalid commit subject: {error}"))?;
    CompactReader::new(binary, text).read_list(|input| {
        Ok(Commit {
            hash: input.read_string()?,
            subject: input.read_string()?,
            committed_at: Timestamp::from_second(input.read_number()? as i64)
                .map_err(|error| corruption!("invalid commit timestamp: {error}"))?,
        })
    })
}

/// Reads the link reference of `doc_id` from `input`, and returns the record of `table` that it
/// names without accessing that record. Pass the record's bytes to [`verify_link_record`].
pub fn read_link_reference<'t>(
    input: &mut ByteReader<'_>,
    doc_id: u32,
    table: &'t [u8],
) -> DecodeResult<&'t [u8]> {
    let bytes = input.remaining();
    let (offset, size) = (input.read_usize()?, input.read_usize()?);
    let reference = &bytes[..bytes.len() - input.remaining().len()];
    if input.read_array()? != compute_checksum(reference, doc_id.into()) {
        return Err(corruption!(
            "checksum mismatch in the commit link reference of doc_id {doc_id}"
        ));
    }
    get_slice(table, offset, offset.saturating_add(size))
}

/// Returns the encoded links in `record`.
pub fn verify_link_record(record: &[u8]) -> DecodeResult<&[u8]> {
    if record.is_empty() { Ok(record) } else { verify_checksum(record, "a commit link record") }
}

#[derive(Default)]
pub struct CommitLinkTableWriter<'a> {
    table: Vec<u8>,
    /// The offset and size of each list's record. The turns of a checkpoint share one.
    locations: HashMap<&'a [u8], (usize, usize)>,
    reference: Vec<u8>,
}

impl<'a> CommitLinkTableWriter<'a> {
    /// Adds the encoded `links` of `doc_id`, and returns the reference to store with the doc.
    pub fn add_links(&mut self, doc_id: u32, links: &'a [u8]) -> &[u8] {
        let (offset, size) = match links {
            [] => (0, 0),
            _ => *self.locations.entry(links).or_insert_with(|| {
                let offset = self.table.len();
                self.table.extend_from_slice(links);
                self.table.extend(compute_checksum(links, 0));
                (offset, self.table.len() - offset)
            }),
        };
        self.reference.clear();
        write_usize(&mut self.reference, offset);
        write_usize(&mut self.reference, size);
        self.reference.extend(compute_checksum(&self.reference, doc_id.into()));
        &self.reference
    }

    pub fn into_bytes(self) -> Vec<u8> {
        self.table
    }
}
