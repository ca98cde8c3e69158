//! The manifest, which lists the files of an index. `format/index.md` specifies it.

use std::path::PathBuf;

use bincode::config::{self, Config};
use serde::{Deserialize, Serialize};

use super::directory::{IndexDirectory, LINK_UPDATES_EXTENSION, SEGMENT_EXTENSION};
use crate::error::Result;
use crate::segment::bitmap::write_bitmap;
use crate::segment::bytes::ByteReader;
use crate::segment::codec::checksum::{append_checksum, verify_checksum};
use crate::segment::codec::corruption::corruption;
use crate::segment::{Bitmap, DecodeResult, SegmentReader, SegmentView};

const MAGIC: [u8; 8] = *b"EPIDX\r\n\x1a";

fn get_bincode_config() -> impl Config {
    // Without a limit, a stored length would determine the size of an allocation.
    config::standard().with_limit::<{ 256 << 20 }>()
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    /// Incremented when turns change, and only then.
    pub generation: u64,
    /// The time at which `generation` last changed.
    pub updated_at_millis: i64,
    /// The segments, oldest first.
    pub segments: Vec<SegmentMeta>,
    /// Opaque to the index. Stored after the other fields, since serde would decode it byte by byte.
    #[serde(skip)]
    pub freshness_state: Vec<u8>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FileMeta {
    /// The file ID, which determines the file name and is never reused.
    pub id: u64,
    pub size: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SegmentMeta {
    pub file: FileMeta,
    pub link_updates_file: Option<FileMeta>,
    deleted_docs: Vec<u8>,
    /// Whether a deleted doc contains text that was removed from its source, which a merge must
    /// erase.
    pub has_removed_text: bool,
}

impl SegmentMeta {
    /// `deleted_doc_ids` must be sorted.
    pub fn new(file: FileMeta, deleted_doc_ids: &[u32]) -> Self {
        let mut deleted_docs = Vec::new();
        write_bitmap(deleted_doc_ids, &mut deleted_docs);
        Self { file, link_updates_file: None, deleted_docs, has_removed_text: false }
    }

    /// Returns a copy of this segment's metadata in which `doc_ids` are also deleted.
    pub fn with_deleted_docs(&self, doc_ids: impl Iterator<Item = u32>) -> DecodeResult<Self> {
        let mut deleted_doc_ids = Bitmap::from_bytes(&self.deleted_docs)?.to_vec()?;
        deleted_doc_ids.extend(doc_ids);
        deleted_doc_ids.sort_unstable();
        Ok(Self {
            link_updates_file: self.link_updates_file,
            has_removed_text: self.has_removed_text,
            ..Self::new(self.file, &deleted_doc_ids)
        })
    }

    pub fn has_same_files(&self, other: &Self) -> bool {
        (self.file, self.link_updates_file) == (other.file, other.link_updates_file)
    }

    pub fn get_file_paths(&self, directory: &IndexDirectory) -> impl Iterator<Item = PathBuf> {
        let link_updates_path = self
            .link_updates_file
            .map(|file| directory.get_file_path(file.id, LINK_UPDATES_EXTENSION));
        [directory.get_file_path(self.file.id, SEGMENT_EXTENSION)]
            .into_iter()
            .chain(link_updates_path)
    }

    /// `reader` must be the reader of this segment.
    pub fn open_view<'a>(&'a self, reader: &'a SegmentReader) -> DecodeResult<SegmentView<'a>> {
        Ok(SegmentView { reader, deleted_docs: Bitmap::from_bytes(&self.deleted_docs)? })
    }
}

impl Manifest {
    pub fn to_bytes(&self, directory: &IndexDirectory) -> Vec<u8> {
        let mut bytes = MAGIC.to_vec();
        directory.versions.write_to(&mut bytes);
        bincode::serde::encode_into_std_write(self, &mut bytes, get_bincode_config())
            .expect("writing to a `Vec` cannot fail");
        bytes.extend_from_slice(&self.freshness_state);
        append_checksum(&mut bytes);
        bytes
    }

    pub fn from_bytes(bytes: &[u8], directory: &IndexDirectory) -> Result<Self> {
        let mut input = ByteReader::new(verify_checksum(bytes, "the manifest")?);
        let magic = input.read_array()?;
        if magic != MAGIC {
            return Err(corruption!(
                "the manifest's magic number is {magic:02x?}, expected {MAGIC:02x?}"
            )
            .into());
        }
        directory.versions.check_against(&mut input, directory.path())?;
        let (manifest, decoded_size) =
            bincode::serde::decode_from_slice(input.remaining(), get_bincode_config())
                .map_err(|error| corruption!("cannot decode the manifest: {error}"))?;
        Ok(Self { freshness_state: input.remaining()[decoded_size..].to_vec(), ..manifest })
    }
}
