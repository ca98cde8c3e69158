//! An LRU cache of rankings, so that subsequent pages of a search need no new search.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::ranking::RankedResults;
use super::spec::SearchSpec;
use super::view::ViewKey;
use crate::sys::thread::lock_mutex;

const MAX_ENTRY_COUNT: usize = 8;
const MAX_ENTRY_BYTES: usize = 1 << 20;
const TIME_TO_LIVE: Duration = Duration::from_secs(45);

struct CachedRanking {
    spec: SearchSpec,
    results: Arc<RankedResults>,
    created_at: Instant,
}

#[derive(Default)]
struct ResultCacheState {
    /// The view that `entries` are valid for. `None` until the first insertion.
    view_key: Option<ViewKey>,
    /// Ordered from least to most recently used.
    entries: Vec<CachedRanking>,
}

/// Each call carries its own [`ViewKey`], because concurrent queries can read different snapshots.
#[derive(Default)]
pub struct ResultCache(Mutex<ResultCacheState>);

impl ResultCache {
    /// Returns whether [`Self::insert`] has never been called.
    pub fn is_unused(&self) -> bool {
        lock_mutex(&self.0).view_key.is_none()
    }

    /// Returns the results of `spec` on the view `view_key`, if they are cached to at least `depth`.
    pub fn get(
        &self,
        view_key: &ViewKey,
        spec: &SearchSpec,
        depth: usize,
        now: Instant,
    ) -> Option<Arc<RankedResults>> {
        let mut state = lock_mutex(&self.0);
        if state.view_key.as_ref() != Some(view_key) {
            return None;
        }
        state.entries.retain(|entry| now - entry.created_at < TIME_TO_LIVE);
        let index = state.entries.iter().position(|entry| entry.spec == *spec)?;
        state.entries[index..].rotate_left(1);
        let results = &state.entries.last()?.results;
        results.covers_depth(depth).then(|| results.clone())
    }

    /// Caches `results` unless they are too large, and evicts all entries of a different view.
    pub fn insert(
        &self,
        view_key: ViewKey,
        spec: SearchSpec,
        results: &Arc<RankedResults>,
        now: Instant,
    ) {
        let mut state = lock_mutex(&self.0);
        if state.view_key.as_ref() != Some(&view_key) {
            *state = ResultCacheState { view_key: Some(view_key), entries: Vec::new() };
        }
        state.entries.retain(|entry| entry.spec != spec);
        if results.estimate_size() + spec.estimate_size() <= MAX_ENTRY_BYTES {
            if state.entries.len() == MAX_ENTRY_COUNT {
                state.entries.remove(0);
            }
            state.entries.push(CachedRanking { spec, results: results.clone(), created_at: now });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::history::types::Request;
    use crate::search::DocFilter;

    fn build_key(generation: u64) -> ViewKey {
        ViewKey(vec![generation])
    }

    fn build_spec(index: usize) -> SearchSpec {
        SearchSpec::new(&Request::search(format!("word{index}")), DocFilter::default())
    }

    fn build_full_cache(now: Instant) -> ResultCache {
        let cache = ResultCache::default();
        let results = Arc::new(RankedResults { depth: 40, total: 90, ..RankedResults::default() });
        for index in 0..MAX_ENTRY_COUNT {
            cache.insert(build_key(1), build_spec(index), &results, now);
        }
        cache
    }

    #[test]
    fn insert_evicts_least_recently_used_entry() {
        let now = Instant::now();
        let cache = build_full_cache(now);
        let get_results = |index| cache.get(&build_key(1), &build_spec(index), 40, now);
        cache.insert(build_key(1), build_spec(8), &get_results(0).unwrap(), now);
        let cached_indexes = (0..9).filter(|&index| get_results(index).is_some());
        assert_eq!(cached_indexes.collect::<Vec<_>>(), [0, 2, 3, 4, 5, 6, 7, 8]);
    }

    #[test]
    fn entry_expires_45_seconds_after_insertion_despite_use() {
        let start_time = Instant::now();
        let cache = build_full_cache(start_time);
        let to_instant = |seconds| start_time + Duration::from_secs(seconds);
        let get_results =
            |index, seconds| cache.get(&build_key(1), &build_spec(index), 40, to_instant(seconds));
        cache.insert(build_key(1), build_spec(1), &get_results(0, 44).unwrap(), to_instant(44));
        assert!(get_results(0, 45).is_none());
        assert!(get_results(1, 88).is_some());
    }

    #[test]
    fn get_misses_for_changed_view_greater_depth_and_oversized_entry() {
        let now = Instant::now();
        let cache = build_full_cache(now);
        assert!(cache.get(&build_key(1), &build_spec(0), 41, now).is_none());
        let results = cache.get(&build_key(1), &build_spec(0), 40, now).unwrap();
        assert!(cache.get(&build_key(2), &build_spec(0), 40, now).is_none());

        let request = Request::search(" ".repeat(MAX_ENTRY_BYTES + 1));
        let oversized_spec = SearchSpec::new(&request, DocFilter::default());
        cache.insert(build_key(2), oversized_spec.clone(), &results, now);
        assert!(cache.get(&build_key(2), &oversized_spec, 40, now).is_none());
    }

    #[test]
    fn get_misses_for_entry_inserted_from_stale_view() {
        let now = Instant::now();
        let cache = build_full_cache(now);
        let results = cache.get(&build_key(1), &build_spec(0), 40, now).unwrap();
        cache.insert(build_key(2), build_spec(1), &results, now);
        assert!(cache.get(&build_key(2), &build_spec(0), 40, now).is_none());
        cache.insert(build_key(1), build_spec(0), &results, now);
        assert!(cache.get(&build_key(2), &build_spec(0), 40, now).is_none());
    }
}
