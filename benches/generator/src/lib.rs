//! Generates checkpoint histories and queries for the benchmarks, deterministically from a seed.

pub mod git;
mod history;
pub mod queries;
mod session;
mod text;

pub use history::{CheckpointLayout, add_checkpoint, generate_history};
pub use session::SessionBuilder;
pub use text::TextGenerator;
