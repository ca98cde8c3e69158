//! An ordered parallel fold.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use crate::error::Result;
use crate::sys::thread::{get_core_count, spawn_or_defer};

/// Calls `process_item` for each item, with one reader and one accumulator for each thread, and
/// returns the accumulators. Items start in order, which a work-stealing pool would not preserve.
/// The first error stops all threads.
pub fn fold_items<Item: Sync, Reader, Accumulator: Default + Send>(
    items: &[Item],
    create_reader: impl Fn() -> Reader + Sync,
    process_item: impl Fn(&Item, &mut Reader, &mut Accumulator) -> Result<()> + Sync,
) -> Result<Vec<Accumulator>> {
    let next_index = AtomicUsize::new(0);
    let run_worker = || {
        let (mut reader, mut accumulator) = (create_reader(), Accumulator::default());
        while let Some(item) = items.get(next_index.fetch_add(1, Ordering::Relaxed)) {
            process_item(item, &mut reader, &mut accumulator)
                .inspect_err(|_| next_index.store(items.len(), Ordering::Relaxed))?;
        }
        Ok(accumulator)
    };
    let thread_count = match items.len() {
        item_count @ (0 | 1) => item_count,
        item_count => get_core_count().min(item_count),
    };
    thread::scope(|scope| {
        let workers = Vec::from_iter((1..thread_count).map(|_| spawn_or_defer(scope, run_worker)));
        let own_result = (thread_count > 0).then(run_worker);
        own_result.into_iter().chain(workers.into_iter().map(|join_worker| join_worker())).collect()
    })
}
