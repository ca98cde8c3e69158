//! Thread spawning, joining and locking.

use std::num::NonZero;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::{self, Scope, ScopedJoinHandle};

/// Returns the number of threads that can run in parallel, at least 1.
pub fn get_core_count() -> usize {
    thread::available_parallelism().map_or(1, NonZero::get)
}

/// Joins `thread`, and resumes its panic on the calling thread.
pub fn join_thread<T>(thread: ScopedJoinHandle<'_, T>) -> T {
    thread.join().unwrap_or_else(|payload| std::panic::resume_unwind(payload))
}

/// Starts `task` on a new thread, and returns a function that waits for its result. If no thread can
/// be spawned, that function runs `task` itself.
pub fn spawn_or_defer<'scope, T: Send + 'scope>(
    scope: &'scope Scope<'scope, '_>,
    task: impl FnOnce() -> T + Clone + Send + 'scope,
) -> impl FnOnce() -> T {
    let thread = thread::Builder::new().spawn_scoped(scope, task.clone());
    move || thread.map_or_else(|_| task(), join_thread)
}

/// Locks `mutex`, ignoring poisoning: the panic that caused it already ends the operation.
pub fn lock_mutex<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
