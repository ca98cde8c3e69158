//! Interleaved timing, so that variation in machine speed affects all benchmarks equally.

use std::fmt;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::markdown::{format_duration, format_ratio};
use crate::process::measure_wall_time;
use crate::settings::Settings;

/// The maximum number of rounds after the warm-up round.
const MAX_ROUND_COUNT: usize = 20;
/// The minimum sample count of a benchmark, even if it exceeds its time budget.
const MIN_SAMPLE_COUNT: usize = 3;

/// Runs the case with the given index, and returns the measured duration.
pub type Benchmark<'a> = Box<dyn FnMut(usize) -> Result<Duration> + 'a>;

/// Creates a benchmark that times a whole process.
pub fn create_process_benchmark<'a>(
    mut create_command: impl FnMut(usize) -> Command + 'a,
) -> Benchmark<'a> {
    Box::new(move |case_index| measure_wall_time(&mut create_command(case_index)))
}

/// Creates a benchmark that times a function call.
pub fn create_call_benchmark<'a, T>(
    mut run_case: impl FnMut(usize) -> Result<T> + 'a,
) -> Benchmark<'a> {
    Box::new(move |case_index| {
        let start = Instant::now();
        std::hint::black_box(run_case(case_index)?);
        Ok(start.elapsed())
    })
}

/// Runs each benchmark on each case for several rounds, shuffling the benchmarks for each case.
pub fn run_benchmarks(
    settings: &Settings,
    case_count: usize,
    benchmarks: &mut [Benchmark<'_>],
) -> Result<Vec<DurationSamples>> {
    let budget = Duration::from_secs_f64(settings.budget_seconds);
    let mut rng = fastrand::Rng::with_seed(settings.seed);
    let mut durations = vec![Vec::new(); benchmarks.len()];
    let is_within_budget = |durations: &Vec<Duration>| {
        durations.len() < MIN_SAMPLE_COUNT || durations.iter().sum::<Duration>() < budget
    };
    let mut active_indexes: Vec<_> = (0..benchmarks.len()).collect();
    for round in 0..=MAX_ROUND_COUNT {
        for case_index in 0..case_count {
            rng.shuffle(&mut active_indexes);
            for &index in &active_indexes {
                durations[index].push(benchmarks[index](case_index)?);
            }
            // Rounds after the warm-up always complete, so that all cases have equal weight.
            if round == 0 || case_index + 1 == case_count {
                active_indexes.retain(|&index| is_within_budget(&durations[index]));
            }
        }
        if round == 0 {
            active_indexes.iter().for_each(|&index| durations[index].clear());
        }
    }
    Ok(durations.into_iter().map(|durations| DurationSamples::new(durations, case_count)).collect())
}

/// Like [`run_benchmarks`], but takes and returns arrays, for destructuring.
pub fn run_benchmark_array<const N: usize>(
    settings: &Settings,
    case_count: usize,
    mut benchmarks: [Benchmark<'_>; N],
) -> Result<[DurationSamples; N]> {
    let mut samples = run_benchmarks(settings, case_count, &mut benchmarks)?.into_iter();
    Ok(benchmarks.map(|_| {
        samples.next().expect("run_benchmarks must return 1 result for each of `benchmarks`")
    }))
}

/// The durations of one benchmark, displayed as the median and the 99th percentile.
pub struct DurationSamples {
    sorted_durations: Vec<Duration>,
    case_count: usize,
}

impl DurationSamples {
    pub fn new(mut durations: Vec<Duration>, case_count: usize) -> Self {
        durations.sort();
        Self { sorted_durations: durations, case_count }
    }

    pub fn median(&self) -> Duration {
        self.compute_percentile(50)
    }

    /// Formats the ratio of this median to that of `baseline`.
    pub fn format_ratio(&self, baseline: &Self) -> String {
        format_ratio(self.median(), baseline.median())
    }

    fn compute_percentile(&self, percent: usize) -> Duration {
        self.sorted_durations[(self.sorted_durations.len() * percent).div_ceil(100) - 1]
    }
}

impl fmt::Display for DurationSamples {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [median, p99] = [self.median(), self.compute_percentile(99)].map(format_duration);
        match self.sorted_durations.len() {
            count if count < self.case_count => write!(formatter, "{median} ({p99}; {count} runs)"),
            _ => write!(formatter, "{median} ({p99})"),
        }
    }
}
