//! One progress scale for the two long phases of a refresh: scanning and reading sessions.

use std::sync::atomic::{AtomicU64, Ordering};

/// The approximate cost of reading an item's sessions, relative to scanning the item.
const READ_COST_RATIO: u64 = 9;

pub struct RefreshProgress<'a> {
    report_progress: &'a (dyn Fn(u64, u64) + Sync),
    scanned_item_count: AtomicU64,
}

impl<'a> RefreshProgress<'a> {
    /// `report_progress` receives the completed and total units of work.
    pub fn new(report_progress: &'a (dyn Fn(u64, u64) + Sync)) -> Self {
        Self { report_progress, scanned_item_count: AtomicU64::new(0) }
    }

    /// Returns a function to call once for each of `item_count` scanned items.
    pub fn start_scan_phase(&self, item_count: usize) -> impl Fn() + Sync {
        let start = self.scanned_item_count.fetch_add(item_count as u64, Ordering::Relaxed);
        let total = (start + item_count as u64) * (1 + READ_COST_RATIO);
        let completed = AtomicU64::new(start + 1);
        move || (self.report_progress)(completed.fetch_add(1, Ordering::Relaxed), total)
    }

    /// Returns a function to call once for each of `session_count` sessions.
    pub fn start_read_phase(&self, session_count: usize) -> impl Fn() + Sync {
        let (session_count, completed) = (session_count as u64, AtomicU64::new(1));
        let start = self.scanned_item_count.load(Ordering::Relaxed);
        let span = (start * READ_COST_RATIO).max(session_count);
        move || {
            let completed = completed.fetch_add(1, Ordering::Relaxed);
            (self.report_progress)(start + span * completed / session_count, start + span);
        }
    }
}
