//! Measures the resource usage of processes and controls the page cache. Linux only.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, io, thread};

use anyhow::{Context, Result, bail, ensure};
use entire_prompts_generator::git::capture_stdout;
use nix::fcntl::{PosixFadviseAdvice, posix_fadvise};
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use serde::{Deserialize, Serialize};

pub const INDEX_DIR_VARIABLE: &str = "ENTIRE_PROMPTS_INDEX_DIR";

/// Creates a command with a minimal environment, because a large one slows down process startup.
pub fn create_command(program: impl AsRef<OsStr>) -> Command {
    const INHERITED_VARIABLES: [&str; 3] = ["HOME", "PATH", INDEX_DIR_VARIABLE];
    let variables = env::vars_os()
        .filter(|(name, _)| INHERITED_VARIABLES.iter().any(|inherited| name == inherited));
    let mut command = Command::new(program);
    command.env_clear().envs(variables);
    command
}

/// Copies `program` into `directory`, as an installer would. A file that the linker has just
/// written occupies smaller pages in the page cache, and starts up to 10% slower.
pub fn install_program(program: impl AsRef<Path>, directory: &Path) -> Result<PathBuf> {
    let program = program.as_ref();
    let file_name = program.file_name().with_context(|| format!("{program:?} has no file name"))?;
    let installed_path = directory.join(file_name);
    fs::copy(program, &installed_path)?;
    Ok(installed_path)
}

/// Measures the time from spawning `command` until it has exited.
pub fn measure_wall_time(command: &mut Command) -> Result<Duration> {
    command.stdout(Stdio::null()).stderr(Stdio::null());
    let start = Instant::now();
    let status = command.status().with_context(|| format!("cannot run {command:?}"))?;
    let elapsed = start.elapsed();
    // ripgrep exits with status 1 if nothing matches.
    let is_empty_result = status.code() == Some(1) && command.get_program() == "rg";
    if !status.success() && !is_empty_result {
        // Rerun the command to capture its error message.
        capture_stdout(command.stderr(Stdio::piped()))?;
        bail!("{command:?} failed with {status}, but succeeded when rerun");
    }
    Ok(elapsed)
}

/// The resource usage of a long-running process. The JSON keys are those of cached results.
#[derive(Serialize, Deserialize)]
pub struct ResourceUsage {
    #[serde(rename = "wall")]
    pub wall_time: Duration,
    #[serde(rename = "cpu")]
    pub cpu_time: Duration,
    /// The largest sample of anonymous memory. It excludes mapped files, which are reclaimable.
    #[serde(rename = "heap")]
    pub peak_heap_size: u64,
}

pub fn measure_resource_usage(command: &mut Command) -> Result<ResourceUsage> {
    let (initial_cpu_time, start) = (read_children_cpu_time()?, Instant::now());
    let mut child = command.stdout(Stdio::null()).spawn()?;
    let process_id = child.id();
    let heap_sampler = thread::spawn(move || {
        let samples = std::iter::from_fn(|| {
            thread::sleep(Duration::from_millis(2));
            read_heap_size(process_id).ok()
        });
        samples.max().unwrap_or(0)
    });
    let status = child.wait()?;
    let wall_time = start.elapsed();
    ensure!(status.success(), "{command:?} failed with {status}");
    let peak_heap_size = heap_sampler.join().expect("the heap sampler thread panicked");
    let cpu_time = read_children_cpu_time()? - initial_cpu_time;
    Ok(ResourceUsage { wall_time, cpu_time, peak_heap_size })
}

fn read_children_cpu_time() -> Result<Duration> {
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN)?;
    let micros = (usage.user_time() + usage.system_time()).num_microseconds();
    Ok(Duration::from_micros(micros.try_into()?))
}

/// Returns the resident anonymous memory of a running process, in bytes.
pub fn read_heap_size(process_id: u32) -> Result<u64> {
    Ok(read_proc_field(&format!("/proc/{process_id}/status"), "RssAnon:")? * 1024)
}

/// Returns the number of bytes written by this process and its terminated children.
pub fn read_bytes_written() -> Result<u64> {
    read_proc_field("/proc/self/io", "wchar:")
}

fn read_proc_field(path: &str, label: &str) -> Result<u64> {
    let text = fs::read_to_string(path)?;
    let mut tokens = text.split_whitespace().skip_while(|&token| token != label);
    Ok(tokens.nth(1).with_context(|| format!("{path} has no field {label:?}"))?.parse()?)
}

/// Measures the peak resident set size of `command`, including mapped pages.
pub fn measure_peak_rss(command: &Command) -> Result<u64> {
    let mut wrapper = create_command(env!("CARGO_BIN_EXE_peak-rss"));
    Ok(capture_stdout(wrapper.arg(command.get_program()).args(command.get_args()))?.parse()?)
}

/// Lists the regular files under `root` recursively.
pub fn list_files(root: &Path) -> Result<Vec<PathBuf>> {
    let entries = walkdir::WalkDir::new(root).into_iter().collect::<Result<Vec<_>, _>>()?;
    let files = entries.into_iter().filter(|entry| entry.file_type().is_file());
    Ok(files.map(walkdir::DirEntry::into_path).collect())
}

pub fn compute_directory_size(directory: &Path) -> Result<u64> {
    list_files(directory)?.iter().map(|path| Ok(path.metadata()?.len())).sum()
}

/// Reads the files under `directory` into the page cache.
pub fn preload_directory(directory: &Path) -> Result<()> {
    for path in list_files(directory)? {
        io::copy(&mut io::BufReader::with_capacity(1 << 20, File::open(path)?), &mut io::sink())?;
    }
    Ok(())
}

/// Evicts the files under `directory` from the page cache. This requires no privileges.
pub fn evict_directory(directory: &Path) -> Result<()> {
    for path in list_files(directory)? {
        let file = File::open(path)?;
        file.sync_data()?;
        posix_fadvise(file, 0, 0, PosixFadviseAdvice::POSIX_FADV_DONTNEED)?;
    }
    Ok(())
}
