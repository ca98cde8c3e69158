//! Criterion benchmarks of the library.
//!
//! `BENCH_REPO` names a repository and `BENCH_QUERIES` a query file. By default both are generated.

use std::env;
use std::error::Error;
use std::path::PathBuf;
use std::time::Duration;

use criterion::{Criterion, Throughput};
use entire_prompts::{History, Request};
use entire_prompts_generator::queries::{
    QueryClass, QuerySampler, SAMPLED_PROMPT_COUNT, read_query_classes,
};
use entire_prompts_generator::{CheckpointLayout, TextGenerator, generate_history};

const DEFAULT_TURN_COUNT: usize = 20_000;
const SEED: u64 = 1;

fn main() -> Result<(), Box<dyn Error>> {
    let mut criterion = Criterion::default()
        .warm_up_time(Duration::from_secs(1))
        .measurement_time(Duration::from_secs(3))
        .configure_from_args();

    let temp_directory = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    let repo = match env::var_os("BENCH_REPO") {
        Some(repo) => PathBuf::from(repo),
        None => {
            generate_history(
                temp_directory.path(),
                CheckpointLayout::Branch,
                DEFAULT_TURN_COUNT,
                SEED,
            )?;
            temp_directory.path().into()
        }
    };
    let history = History::open(repo)?;
    // This search also builds the index, before any measurement.
    let page = history.search(&Request { limit: SAMPLED_PROMPT_COUNT, ..Request::default() })?;
    let prompts: Vec<_> = page.hits.iter().map(|hit| hit.turn.prompt.as_str()).collect();
    let classes = match env::var_os("BENCH_QUERIES") {
        Some(path) => read_query_classes(path.as_ref())?,
        None => QuerySampler::new(SEED, History::highlights).sample_classes(&prompts)?,
    };

    for class in &classes {
        bench_search(&mut criterion, class, &history);
    }
    bench_highlights(&mut criterion);
    criterion.final_summary();
    Ok(())
}

/// Each iteration runs the next query of `class`.
fn bench_search(criterion: &mut Criterion, class: &QueryClass, history: &History) {
    let requests: Vec<_> = class.queries.iter().map(Request::search).collect();
    let mut requests = requests.iter().cycle();
    let mut next_request = || requests.next().expect("class.queries must contain at least 1 query");
    let mut group = criterion.benchmark_group(&class.name);
    group.bench_function("top 20 and total", |bencher| {
        bencher.iter(|| history.rank(next_request()).expect("History::rank failed"));
    });
    group.bench_function("with stored fields and snippets", |bencher| {
        bencher.iter(|| history.search(next_request()).expect("History::search failed"));
    });
    group.finish();
}

fn bench_highlights(criterion: &mut Criterion) {
    let mut generator = TextGenerator::new(SEED);
    let text: String = (0..200).map(|_| generator.generate_reply()).collect();
    let mut group = criterion.benchmark_group("highlights");
    group.throughput(Throughput::Bytes(text.len() as u64));
    for query in ["deadlock", "the", "\"stale lock\" retry*"] {
        group.bench_function(query, |bencher| bencher.iter(|| History::highlights(query, &text)));
    }
    group.finish();
}
