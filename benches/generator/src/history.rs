//! Writes checkpoints and their code commits to a git repository.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use anyhow::Result;
use clap::ValueEnum;
use jiff::{SignedDuration, Timestamp};

use crate::git::{run_fast_import, run_git};
use crate::session::SessionBuilder;
use crate::text::TextGenerator;

const CHECKPOINT_BRANCH: &str = "refs/heads/entire/checkpoints/v1";
const CHECKPOINT_REF_PREFIX: &str = "refs/entire/checkpoints";
const CODE_BRANCH: &str = "refs/heads/main";
/// Each storage commit rewrites a tree of 256 shards, so one commit per checkpoint would use too
/// much disk space.
const MAX_STORAGE_COMMITS: usize = 1000;

/// The storage layout of checkpoints.
#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum CheckpointLayout {
    /// One branch for all checkpoints.
    Branch,
    /// One ref for each checkpoint.
    Refs,
}

/// Returns the storage layout of the existing checkpoints in `repo`.
fn detect_layout(repo: &Path) -> Result<CheckpointLayout> {
    let first_ref = run_git(repo, &["for-each-ref", "--count=1", CHECKPOINT_REF_PREFIX])?;
    Ok(if first_ref.is_empty() { CheckpointLayout::Branch } else { CheckpointLayout::Refs })
}

/// Creates a repository with `turn_count` turns spread over one year, and one code commit for each
/// checkpoint.
pub fn generate_history(
    repo: &Path,
    layout: CheckpointLayout,
    turn_count: usize,
    seed: u64,
) -> Result<()> {
    fs::create_dir_all(repo)?;
    run_git(repo, &["init", "--quiet", "--initial-branch=main"])?;
    let mut generator = TextGenerator::new(seed);
    let start: Timestamp = "2026-01-01T00:00:00Z".parse()?;
    let year = SignedDuration::from_hours(365 * 24);
    let compute_timestamp =
        |turn_index: usize| start + year.mul_f64(turn_index as f64 / turn_count as f64);
    let checkpoints_per_commit = turn_count / 2 / MAX_STORAGE_COMMITS + 1;
    import_checkpoints(repo, layout, checkpoints_per_commit, |writer| {
        let mut written_count = 0;
        while written_count < turn_count {
            let mut session = SessionBuilder::new(&mut generator, "/app");
            for _ in 0..generator.rng.usize(1..=3) {
                let batch =
                    written_count..turn_count.min(written_count + generator.rng.usize(1..=4));
                if batch.is_empty() {
                    break;
                }
                written_count = batch.end;
                for turn_index in batch {
                    let prompt = generator.generate_prompt();
                    session.append_turn(&mut generator, prompt, compute_timestamp(turn_index));
                }
                let timestamp = compute_timestamp(written_count);
                writer.write_checkpoint(&mut generator, &mut session, timestamp)?;
            }
        }
        Ok(())
    })
}

/// Adds a checkpoint with one turn and the current time, and its code commit.
pub fn add_checkpoint(repo: &Path, generator: &mut TextGenerator, prompt: String) -> Result<()> {
    let mut session = SessionBuilder::new(generator, "/app");
    session.append_turn(generator, prompt, Timestamp::now());
    import_checkpoints(repo, detect_layout(repo)?, 1, |writer| {
        writer.write_checkpoint(generator, &mut session, Timestamp::now())
    })
}

fn import_checkpoints(
    repo: &Path,
    layout: CheckpointLayout,
    checkpoints_per_commit: usize,
    write_checkpoints: impl FnOnce(&mut FastImportWriter<'_>) -> io::Result<()>,
) -> Result<()> {
    let format = "--format=%(refname) %(objectname)";
    let tips = run_git(repo, &["for-each-ref", format, CHECKPOINT_BRANCH, CODE_BRANCH])?;

    run_fast_import(repo, |stream| {
        for (ref_name, tip) in tips.lines().filter_map(|line| line.split_once(' ')) {
            writeln!(stream, "reset {ref_name}\nfrom {tip}\n")?;
        }
        let mut writer =
            FastImportWriter { stream, layout, checkpoints_per_commit, code_commits: Vec::new() };
        write_checkpoints(&mut writer)?;
        writer.code_commits.iter().try_for_each(|commit| writer.stream.write_all(commit.as_bytes()))
    })
}

/// Writes a `git fast-import` stream.
struct FastImportWriter<'a> {
    stream: &'a mut dyn Write,
    layout: CheckpointLayout,
    /// The number of checkpoints in each commit of the checkpoint branch.
    checkpoints_per_commit: usize,
    /// The code commits, buffered until the end because files are still appended to the last
    /// storage commit.
    code_commits: Vec<String>,
}

impl FastImportWriter<'_> {
    fn write_checkpoint(
        &mut self,
        generator: &mut TextGenerator,
        session: &mut SessionBuilder,
        timestamp: Timestamp,
    ) -> io::Result<()> {
        let id = format!("{:012x}", generator.rng.u64(..1 << 48));
        let files = session.build_checkpoint_files(&id, timestamp);
        let format_commit = |ref_name: &str, message: &str| {
            let (author, seconds) = (&session.author, timestamp.as_second());
            let committer = format!("committer {author} <{author}@example.com> {seconds} +0000");
            format!("commit {ref_name}\n{committer}\n{}", format_data_command(message))
        };
        let (ref_name, directory) = match self.layout {
            CheckpointLayout::Branch => {
                (CHECKPOINT_BRANCH.into(), format!("{}/{}/", &id[..2], &id[2..]))
            }
            CheckpointLayout::Refs => {
                (format!("{CHECKPOINT_REF_PREFIX}/{}/{id}", &id[10..]), String::new())
            }
        };
        let index = self.code_commits.len();
        if self.layout == CheckpointLayout::Refs
            || index.is_multiple_of(self.checkpoints_per_commit)
        {
            let storage_commit = format_commit(&ref_name, &format!("Checkpoint: {id}\n"));
            self.stream.write_all(storage_commit.as_bytes())?;
        }
        for (path, content) in files {
            let data_command = format_data_command(&content);
            write!(self.stream, "M 100644 inline {directory}{path}\n{data_command}")?;
        }
        let message = format!("Change {index}\n\nEntire-Checkpoint: {id}\n");
        self.code_commits.push(format_commit(CODE_BRANCH, &message));
        Ok(())
    }
}

fn format_data_command(content: &str) -> String {
    format!("data {}\n{content}\n", content.len())
}
