//! Builds segments in temporary files, for tests and fuzz targets.

use std::io::Write;
use std::path::PathBuf;

use super::codec::bitmap::Bitmap;
use super::file::SectionedFile;
use super::reader::SegmentReader;
use super::view::SegmentView;
use super::writer::{DocBatch, MergeInput, SegmentContents, SegmentInput, write_segment};
use crate::model::Turn;

pub fn build_batch<'a>(turns: impl IntoIterator<Item = &'a Turn>) -> DocBatch {
    let mut batch = DocBatch::default();
    turns.into_iter().for_each(|turn| _ = batch.add_turn(turn));
    batch
}

pub fn encode_segment(contents: SegmentContents<'_, '_>) -> Vec<u8> {
    let mut bytes = Vec::new();
    write_segment(contents, &mut bytes)
        .expect("`write_segment` succeeds for valid `contents.inputs`");
    bytes
}

pub fn open_segment_bytes(bytes: &[u8]) -> SegmentReader {
    let mut file = tempfile::tempfile().expect("a temporary file can be created");
    file.write_all(bytes).expect("the temporary file is writable");
    SectionedFile::open(file, PathBuf::new())
        .and_then(SegmentReader::new)
        .expect("`bytes` is a valid segment")
}

pub fn build_segment<'a>(turns: impl IntoIterator<Item = &'a Turn>) -> SegmentReader {
    let batch = build_batch(turns);
    let inputs: Vec<&dyn SegmentInput> = vec![&batch];
    open_segment_bytes(&encode_segment(SegmentContents { inputs, ..SegmentContents::default() }))
}

/// Returns the encoded merge of `segments`, to which `contents` adds its other fields.
pub fn encode_merged_segment(
    segments: &[SegmentView<'_>],
    contents: SegmentContents<'_, '_>,
) -> Vec<u8> {
    let inputs = segments.iter().map(|&segment| {
        MergeInput::new(segment).expect("`MergeInput::new` succeeds for each of `segments`")
    });
    let inputs = Vec::from_iter(inputs);
    encode_segment(SegmentContents {
        inputs: inputs.iter().map(|input| input as _).collect(),
        ..contents
    })
}

pub fn view_all_docs(reader: &SegmentReader) -> SegmentView<'_> {
    SegmentView { reader, deleted_docs: Bitmap::default() }
}
