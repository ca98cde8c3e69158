//! Runs git and other subprocesses.

use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};

/// Creates a git command for `repo`, with lazy fetching disabled.
pub fn create_git_command(repo: &Path, args: &[&str]) -> Command {
    let mut command = Command::new("git");
    command.arg("-C").arg(repo).args(args).env("GIT_NO_LAZY_FETCH", "1");
    command
}

/// Runs git in `repo` and returns its trimmed standard output.
pub fn run_git(repo: &Path, args: &[&str]) -> Result<String> {
    capture_stdout(&mut create_git_command(repo, args))
}

/// Runs `command` and returns its trimmed standard output. A nonzero exit status is an error.
pub fn capture_stdout(command: &mut Command) -> Result<String> {
    let output = command.output()?;
    let stderr = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{command:?} failed with {}: {stderr}", output.status);
    Ok(String::from_utf8(output.stdout)?.trim().to_owned())
}

/// Runs `git fast-import` in `repo` on the stream that `write_stream` writes.
pub(crate) fn run_fast_import(
    repo: &Path,
    write_stream: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<()> {
    let args = ["-c", "pack.compression=1", "fast-import", "--quiet"];
    let mut child = create_git_command(repo, &args).stdin(Stdio::piped()).spawn()?;
    let mut stream = BufWriter::new(child.stdin.take().expect("child.stdin must be piped"));
    write_stream(&mut stream)?;
    drop(stream.into_inner()?);
    let status = child.wait()?;
    ensure!(status.success(), "git fast-import in {} failed with {status}", repo.display());
    Ok(())
}
