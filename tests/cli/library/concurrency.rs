//! Concurrent and reentrant queries on one `History`.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Barrier, Mutex, Weak};
use std::{fs, thread};

use entire_prompts::{Error, Filters, History, Notice, Request};

use crate::support::{
    CheckpointBuilder, SessionBuilder, TestRepo, make_checkpoint_id, run_isolated,
};

const THREAD_COUNT: usize = 4;
const TURNS_PER_CHECKPOINT: usize = 3;

fn add_checkpoint(repo: &TestRepo, seed: usize) {
    let session = SessionBuilder::new(&format!("session-{seed}"));
    let session = (0..TURNS_PER_CHECKPOINT)
        .fold(session, |session, index| session.add_prompt(&format!("needle {seed} {index}")));
    repo.write_checkpoint(&CheckpointBuilder::new(&make_checkpoint_id(seed)).add_session(&session));
}

fn build_repo() -> TestRepo {
    let repo = TestRepo::new();
    add_checkpoint(&repo, 0);
    repo
}

fn count_matches(history: &History) -> entire_prompts::Result<usize> {
    Ok(history.search(&Request::search("needle"))?.total as usize)
}

fn run_on_threads(task: impl Fn() + Sync) {
    thread::scope(|scope| (0..THREAD_COUNT).for_each(|_| drop(scope.spawn(&task))));
}

#[test]
fn history_is_send_and_sync() {
    fn assert_send_and_sync<T: Send + Sync>() {}
    assert_send_and_sync::<History>();
}

#[test]
fn concurrent_searches_are_fresh_and_consistent_while_repository_changes() {
    const CHECKPOINT_COUNT: usize = 12;
    thread_local!(static IS_STALE: Cell<bool> = const { Cell::new(false) });
    run_isolated(|| {
        let (repo, written_count) = (build_repo(), AtomicUsize::new(1));
        let mut history = History::open(repo.path()).unwrap();
        history.on_notice(|notice| IS_STALE.set(IS_STALE.get() || notice == Notice::Behind));
        let search_until_complete = || {
            let mut previous_total = 0;
            while previous_total < CHECKPOINT_COUNT * TURNS_PER_CHECKPOINT {
                let min_total = written_count.load(Ordering::SeqCst) * TURNS_PER_CHECKPOINT;
                // A nonzero `skip` reads through the result cache.
                let request = Request { skip: 1, limit: 0, ..Request::search("needle") };
                let page = history.search(&request).unwrap();
                let total = page.total as usize;
                assert!(IS_STALE.take() || total >= min_total, "{total} < {min_total}");
                assert!(total >= previous_total && total.is_multiple_of(TURNS_PER_CHECKPOINT));
                let distinct_ids = BTreeSet::from_iter(page.hits.iter().map(|hit| hit.turn.id));
                assert_eq!(distinct_ids.len(), total - 1);
                previous_total = total;
            }
        };
        thread::scope(|scope| {
            scope.spawn(|| run_on_threads(search_until_complete));
            for seed in 1..CHECKPOINT_COUNT {
                add_checkpoint(&repo, seed);
                written_count.fetch_add(1, Ordering::SeqCst);
                if seed.is_multiple_of(5) {
                    repo.run_cli(&["index", "compact"]).expect_success();
                }
            }
        });
        assert_eq!(history.verify().unwrap(), Vec::<String>::new());
    });
}

#[test]
fn export_callbacks_run_concurrently() {
    run_isolated(|| {
        let repo = build_repo();
        let (history, barrier) = (History::open(repo.path()).unwrap(), Barrier::new(THREAD_COUNT));
        run_on_threads(|| {
            // The barrier is released only if all threads are inside a query at the same time.
            let wait_for_other_threads = |_| {
                barrier.wait();
                ControlFlow::Continue(())
            };
            history.export(&Filters::default(), wait_for_other_threads).unwrap();
        });
    });
}

#[test]
fn export_keeps_its_snapshot_while_callback_refreshes_index() {
    run_isolated(|| {
        let repo = build_repo();
        let (history, mut visited_count) = (History::open(repo.path()).unwrap(), 0);
        let modify_and_query = |_| {
            visited_count += 1;
            add_checkpoint(&repo, visited_count);
            assert_eq!(
                count_matches(&history).unwrap(),
                (visited_count + 1) * TURNS_PER_CHECKPOINT
            );
            repo.run_cli(&["index", "compact"]).expect_success();
            ControlFlow::Continue(())
        };
        history.export(&Filters::default(), modify_and_query).unwrap();
        assert_eq!(visited_count, TURNS_PER_CHECKPOINT);
    });
}

#[test]
fn query_in_listener_reads_published_index_without_deadlock() {
    run_isolated(|| {
        let repo = build_repo();
        let nested_results = Arc::new(Mutex::new(Vec::new()));
        let history = Arc::new_cyclic(|weak_history: &Weak<History>| {
            let (weak_history, nested_results) = (weak_history.clone(), nested_results.clone());
            let mut history = History::open(repo.path()).unwrap();
            history.on_notice(move |notice| {
                // Held during the query, so a recursive notice would deadlock.
                let mut nested_results = nested_results.lock().unwrap();
                nested_results.push((notice, count_matches(&weak_history.upgrade().unwrap())));
            });
            history
        });
        let take_result_during_write = || {
            let mut results = std::mem::take(&mut *nested_results.lock().unwrap()).into_iter();
            results.find(|(notice, _)| *notice == Notice::Writing).unwrap().1
        };

        assert_eq!(count_matches(&history).unwrap(), TURNS_PER_CHECKPOINT);
        std::assert_matches!(
            take_result_during_write(),
            Err(Error::Io { source, .. }) if source.kind() == ErrorKind::WouldBlock
        );

        add_checkpoint(&repo, 1);
        assert_eq!(count_matches(&history).unwrap(), 2 * TURNS_PER_CHECKPOINT);
        assert_eq!(take_result_during_write().unwrap(), TURNS_PER_CHECKPOINT);
    });
}

#[test]
fn concurrent_searches_rebuild_corrupt_index_once() {
    run_isolated(|| {
        let (repo, rebuild_count) = (build_repo(), Arc::new(AtomicUsize::new(0)));
        let mut history = History::open(repo.path()).unwrap();
        let shared_count = rebuild_count.clone();
        history.on_notice(move |notice| {
            shared_count
                .fetch_add(matches!(notice, Notice::Rebuilding(_)).into(), Ordering::SeqCst);
        });
        history.update().unwrap();
        fs::write(repo.index_directory().join("manifest"), "corrupt").unwrap();
        run_on_threads(|| assert_eq!(count_matches(&history).unwrap(), TURNS_PER_CHECKPOINT));
        assert_eq!(rebuild_count.load(Ordering::SeqCst), 1);
    });
}
