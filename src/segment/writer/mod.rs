//! Writes a segment from any mix of in-memory batches and segments. A flush and a merge share it.

mod batch;
mod input;
mod inverter;
mod merge_input;
mod segment_writer;
mod term_merger;

pub use batch::DocBatch;
pub use input::SegmentInput;
pub use merge_input::MergeInput;
pub use segment_writer::{SegmentContents, train_run_codebook, write_segment};
