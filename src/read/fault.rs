//! Fault injection for tests. An injector covers one directory, so tests can run in parallel.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::error::{ReadError, ReadResult};

/// The state of each injector, by its root directory.
static INJECTORS: Mutex<BTreeMap<PathBuf, InjectorState>> = Mutex::new(BTreeMap::new());

pub const INJECTED_MESSAGE: &str = "injected read failure";

/// Selects the reads that fail.
#[derive(Clone, Debug)]
pub struct ReadFault {
    pub path: PathBuf,
    /// The 0-based indexes of the reads of `path` that fail.
    pub read_indexes: Range<usize>,
}

#[derive(Default)]
struct InjectorState {
    fault: Option<ReadFault>,
    read_counts: BTreeMap<PathBuf, usize>,
}

/// Runs `operation` with `fault` active. Also returns the read count of each path below `root`.
pub fn run_with_fault<T>(
    root: &Path,
    fault: Option<ReadFault>,
    operation: impl FnOnce() -> T,
) -> (T, BTreeMap<PathBuf, usize>) {
    let state = InjectorState { fault, ..InjectorState::default() };
    INJECTORS.lock().unwrap().insert(root.into(), state);
    let result = operation();
    (result, INJECTORS.lock().unwrap().remove(root).unwrap().read_counts)
}

/// Counts a read of `path`, and fails it if the active fault selects it.
pub fn intercept_read(path: &Path) -> ReadResult<()> {
    let mut injectors = INJECTORS.lock().unwrap();
    let Some((_, state)) = injectors.iter_mut().find(|(root, _)| path.starts_with(root)) else {
        return Ok(());
    };
    let read_count = state.read_counts.entry(path.into()).or_default();
    let read_index = std::mem::replace(read_count, *read_count + 1);
    match &state.fault {
        Some(fault) if fault.path == path && fault.read_indexes.contains(&read_index) => {
            Err(ReadError::from_io(path, INJECTED_MESSAGE))
        }
        _ => Ok(()),
    }
}
