//! Reports the library's progress, notices and read failures on standard error.

use std::collections::BTreeSet;
use std::io::{self, IsTerminal};
use std::sync::Mutex;
use std::thread;
use std::time::Duration;

use entire_prompts::sys::thread::lock_mutex;
use entire_prompts::{History, Notice, ReadFailure};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use crate::console;
use crate::render::messages;

const PROGRESS_BAR_DELAY: Duration = Duration::from_millis(400);
/// If standard error is not a terminal, one line replaces the progress bar, after this delay.
const LOG_LINE_DELAY: Duration = Duration::from_secs(10);
const TICK_INTERVAL: Duration = Duration::from_millis(100);

const INDEXING_TEMPLATE: &str = "{spinner} Indexing {bar:30} {percent}%  {elapsed}";
const WRITING_TEMPLATE: &str = "{spinner} Writing the index  {elapsed}";

static STATE: Mutex<ReporterState> =
    Mutex::new(ReporterState { progress_bar: None, reported_failures: BTreeSet::new() });

struct ReporterState {
    /// The progress bar of the running operation. It is hidden until its delay has elapsed.
    progress_bar: Option<ProgressBar>,
    /// The `Display` text of each [`ReadFailure`] that this process has printed.
    reported_failures: BTreeSet<String>,
}

pub fn register_listeners(history: &mut History) {
    history.on_notice(report_notice);
    history.on_read_failure(report_read_failure);
}

/// Prints each of the index's `problems` that was not already printed as a read failure.
pub fn report_problems(problems: &[String]) {
    let state = lock_mutex(&STATE);
    for problem in problems.iter().filter(|problem| !state.reported_failures.contains(*problem)) {
        console::print_diagnostic(problem);
    }
}

fn report_notice(notice: Notice) {
    let progress_bar = &mut lock_mutex(&STATE).progress_bar;
    match notice {
        Notice::Progress { done, total } => {
            let bar = progress_bar.get_or_insert_with(|| start_progress_bar(INDEXING_TEMPLATE));
            bar.set_length(total);
            bar.set_position(done);
        }
        Notice::Writing => {
            let bar = progress_bar.get_or_insert_with(|| start_progress_bar(WRITING_TEMPLATE));
            bar.set_style(create_progress_style(WRITING_TEMPLATE));
        }
        notice => {
            if let Some(bar) = progress_bar.take() {
                bar.finish_and_clear();
            }
            if let Some(message) = messages::format_notice(&notice) {
                console::print_diagnostic(&message);
            }
        }
    }
}

fn report_read_failure(failure: &ReadFailure) {
    let mut state = lock_mutex(&STATE);
    if state.reported_failures.insert(failure.to_string()) {
        let print_failure = || console::print_diagnostic(&messages::format_read_failure(failure));
        match &state.progress_bar {
            Some(bar) => bar.suspend(print_failure),
            None => print_failure(),
        }
    }
}

fn start_progress_bar(template: &str) -> ProgressBar {
    let bar = ProgressBar::hidden().with_style(create_progress_style(template));
    let delayed_bar = bar.clone();
    // If the thread cannot be spawned, the operation still completes, without visible progress.
    let _ = thread::Builder::new().spawn(move || show_after_delay(&delayed_bar));
    bar
}

fn show_after_delay(bar: &ProgressBar) {
    let is_terminal = io::stderr().is_terminal();
    thread::sleep(if is_terminal { PROGRESS_BAR_DELAY } else { LOG_LINE_DELAY });
    // The lock keeps `report_notice` from finishing `bar` between the check and the output.
    let _state_guard = lock_mutex(&STATE);
    match (bar.is_finished(), is_terminal) {
        (true, _) => {}
        (false, true) => {
            bar.set_draw_target(ProgressDrawTarget::stderr());
            bar.enable_steady_tick(TICK_INTERVAL);
        }
        (false, false) => console::print_diagnostic("Indexing…"),
    }
}

fn create_progress_style(template: &str) -> ProgressStyle {
    let style = ProgressStyle::with_template(template)
        .expect("`template` must be a valid progress template");
    style.progress_chars("█▌░")
}
