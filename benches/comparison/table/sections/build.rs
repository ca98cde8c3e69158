//! The initial index build.

use std::collections::HashSet;
use std::fs::{self, File};
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use entire_prompts_generator::git::{capture_stdout, create_git_command, run_git};

use crate::corpus::{Corpus, Engine};
use crate::markdown::{format_duration, format_ratio, format_size, print_row, print_table_header};
use crate::process::{ResourceUsage, measure_resource_usage};

/// A build that is faster than this threshold is repeated, because its first run also populates the
/// page cache.
const REPEAT_THRESHOLD: Duration = Duration::from_secs(10);
const MAX_RUN_COUNT: usize = 5;

pub fn measure_initial_build(corpus: &Corpus) -> Result<()> {
    let blob_list = tempfile::NamedTempFile::new_in(&corpus.settings.work_directory)?;
    write_blob_list(corpus.repo, blob_list.path())?;
    let (mut product_runs, mut git_runs, mut tantivy_runs) =
        (Vec::new(), Vec::<ResourceUsage>::new(), Vec::new());
    while product_runs.len() < MAX_RUN_COUNT
        && product_runs.iter().chain(&git_runs).all(|run| run.wall_time < REPEAT_THRESHOLD)
    {
        let mut cat_file = create_git_command(corpus.repo, &["cat-file", "--batch", "--buffer"]);
        git_runs.push(measure_resource_usage(cat_file.stdin(blob_list.reopen()?))?);
        let temp_directory = tempfile::tempdir_in(&corpus.settings.work_directory)?;
        tantivy_runs.push(corpus.build_peer_index(Engine::Tantivy, temp_directory.path())?);
        temp_directory.close()?;
        let mut product = corpus.create_product_command();
        product_runs.push(measure_resource_usage(product.args(["index", "rebuild", "--json"]))?);
    }
    let product = select_median_run(product_runs);
    let baselines = [
        ("`git cat-file --batch` of the checkpoints' blobs", select_median_run(git_runs)),
        ("tantivy, from extracted text", select_median_run(tantivy_runs)),
        ("SQLite FTS5, from extracted text", corpus.read_build_usage(Engine::Sqlite)?),
    ];
    print_table_header(
        "First build",
        "SQLite's figures are from the run that built its cached index.",
        "Build | Time | CPU time | Peak heap | Our time against it | Our CPU time against it",
    );
    let format_usage = |usage: &ResourceUsage| {
        let [wall_time, cpu_time] = [usage.wall_time, usage.cpu_time].map(format_duration);
        [wall_time, cpu_time, format_size(usage.peak_heap_size)].join(" | ")
    };
    print_row!("entire-prompts, from git", format_usage(&product), "", "");
    for (name, baseline) in baselines {
        let wall_time_ratio = format_ratio(product.wall_time, baseline.wall_time);
        let cpu_time_ratio = format_ratio(product.cpu_time, baseline.cpu_time);
        print_row!(name, format_usage(&baseline), wall_time_ratio, cpu_time_ratio);
    }
    Ok(())
}

fn select_median_run(mut runs: Vec<ResourceUsage>) -> ResourceUsage {
    runs.sort_by_key(|run| run.wall_time);
    runs.swap_remove(runs.len() / 2)
}

/// Writes the distinct IDs of the blobs at the tips of the checkpoint refs to `output_path`, in
/// path order.
fn write_blob_list(repo: &Path, output_path: &Path) -> Result<()> {
    let ref_patterns =
        ["refs/entire", "refs/heads/entire/checkpoints", "refs/remotes/*/entire/checkpoints/*"];
    let tips =
        run_git(repo, &[&["for-each-ref", "--format=%(objectname)"], &ref_patterns[..]].concat())?;
    fs::write(output_path, format!("{tips}\n"))?;
    let args = ["rev-list", "--stdin", "--no-walk", "--objects", "--no-object-names"];
    let mut rev_list = create_git_command(repo, &args);
    rev_list.args(["--filter=object:type=blob", "--missing=allow-any"]);
    let object_ids = capture_stdout(rev_list.stdin(File::open(output_path)?))?;
    let tips: HashSet<_> = tips.lines().collect();
    let blob_lines = object_ids.lines().filter(|id| !tips.contains(id)).flat_map(|id| [id, "\n"]);
    Ok(fs::write(output_path, blob_lines.collect::<String>())?)
}
