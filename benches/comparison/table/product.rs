//! Builds and runs the `entire-prompts` binary.

use std::path::PathBuf;
use std::process::Command;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use entire_prompts_generator::git::capture_stdout;
use serde_json::Value;

use crate::process::measure_wall_time;

const MANIFEST_PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../Cargo.toml");

/// Builds the release binary and returns its path.
pub fn build_product() -> Result<PathBuf> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--release", "--bin=entire-prompts", "--message-format=json"]);
    cargo.args(["--manifest-path", MANIFEST_PATH]).stderr(std::io::stderr());
    let output = capture_stdout(&mut cargo)?;
    (serde_json::Deserializer::from_str(&output).into_iter::<Value>().flatten())
        .find_map(|message| message["executable"].as_str().map(PathBuf::from))
        .context("the JSON output of `cargo build` has no `executable` field")
}

/// Adds the arguments of an interactive search, which includes highlighting, to `product`.
pub fn add_search_args(mut product: Command, query: &str) -> Command {
    product.args(["search", "--color=always", "--", query]);
    product
}

/// Updates an index twice. By the second update, the modification times of its sources are old
/// enough for the freshness check to rely on them.
pub fn update_index(create_product_command: impl Fn() -> Command) -> Result<()> {
    measure_wall_time(create_product_command().args(["index", "--json"]))?;
    sleep(Duration::from_millis(100));
    measure_wall_time(create_product_command().args(["index", "--json"])).map(drop)
}

/// Measures a search for `unique_word`, which must match exactly one turn.
pub fn measure_unique_search(mut product: Command, unique_word: &str) -> Result<Duration> {
    let start = Instant::now();
    let page = capture_json(product.args(["search", "--json", unique_word]))?;
    let elapsed = start.elapsed();
    ensure!(page["total"] == 1, "expected 1 match for {unique_word:?}, got {page}");
    Ok(elapsed)
}

/// Runs `command` and parses its standard output as JSON.
pub fn capture_json(command: &mut Command) -> Result<Value> {
    Ok(serde_json::from_str(&capture_stdout(command)?)?)
}
