//! Generates a repository for the benchmarks.

use std::path::PathBuf;

use clap::Parser;
use entire_prompts_generator::{CheckpointLayout, generate_history};

/// Creates a git repository with a checkpoint history of any size
#[derive(Parser)]
struct GenerateArgs {
    /// The directory of the new repository
    repo: PathBuf,
    /// The number of turns
    #[arg(long = "turns", default_value_t = 10_000)]
    turn_count: usize,
    /// The storage layout of the checkpoints
    #[arg(long = "backend", value_name = "BACKEND", value_enum, default_value_t = CheckpointLayout::Branch)]
    layout: CheckpointLayout,
    /// The random seed
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

fn main() -> anyhow::Result<()> {
    let GenerateArgs { repo, turn_count, layout, seed } = GenerateArgs::parse();
    anyhow::ensure!(!repo.exists(), "repository path {} already exists", repo.display());
    generate_history(&repo, layout, turn_count, seed)
}
