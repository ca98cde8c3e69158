//! In-process latency of library calls on an open index.

use std::cell::RefCell;

use anyhow::Result;
use entire_prompts::Request;
use entire_prompts_comparison::peer::PAGE_SIZE;
use entire_prompts_comparison::tantivy::{QueryPlan, TantivyPeer};

use crate::corpus::{Corpus, Engine, extract_clauses};
use crate::markdown::{print_row, print_table_header};
use crate::process::preload_directory;
use crate::timing::{Benchmark, create_call_benchmark, run_benchmark_array, run_benchmarks};

pub fn measure_library(corpus: &Corpus) -> Result<()> {
    preload_directory(&corpus.ensure_index(Engine::Product)?)?;
    measure_ranking(corpus)?;
    measure_pagination(corpus)
}

fn measure_ranking(corpus: &Corpus) -> Result<()> {
    let classes = corpus.load_query_classes()?;
    let tantivy_directory = corpus.ensure_index(Engine::Tantivy)?;
    preload_directory(&tantivy_directory)?;
    let history = corpus.open_history()?;
    let tantivy = &RefCell::new(TantivyPeer::open(&tantivy_directory)?);
    print_table_header(
        "Top 20 and total, in process",
        "tantivy either scores and counts in one pass, or prunes by block-max WAND and counts in a \
         second. The last column compares the match counts of the two engines.",
        "Class | entire-prompts | tantivy, one pass | tantivy, pruned | Against one pass \
         | Against pruned | Our matches against tantivy's",
    );
    for class in classes {
        let requests: Vec<_> = class.queries.iter().map(Request::search).collect();
        let clause_lists: &Vec<_> =
            &class.queries.iter().map(|query| extract_clauses(query)).collect();
        let run_tantivy = |case_index: usize, plan| {
            tantivy.borrow_mut().collect_top_docs(&clause_lists[case_index], plan)
        };
        let (mut product_match_count, mut tantivy_match_count) = (0, 0);
        for (case_index, request) in requests.iter().enumerate() {
            let exact_request = Request { exact_total: true, ..request.clone() };
            product_match_count += history.rank(&exact_request)?.total;
            tantivy_match_count += run_tantivy(case_index, QueryPlan::Pruned)?.0;
        }
        let benchmarks = [
            create_call_benchmark(|case_index| Ok(history.rank(&requests[case_index])?)),
            create_call_benchmark(|case_index| run_tantivy(case_index, QueryPlan::OnePass)),
            create_call_benchmark(|case_index| run_tantivy(case_index, QueryPlan::Pruned)),
        ];
        let [product, one_pass, pruned] =
            run_benchmark_array(corpus.settings, requests.len(), benchmarks)?;
        let time_ratios =
            [product.format_ratio(&one_pass), product.format_ratio(&pruned)].join(" | ");
        let match_ratio =
            format!("{:.2}×", product_match_count as f64 / tantivy_match_count as f64);
        print_row!(class.name, product, one_pass, pruned, time_ratios, match_ratio);
    }
    Ok(())
}

fn measure_pagination(corpus: &Corpus) -> Result<()> {
    let queries = &corpus.load_baseline_queries()?;
    let build_request =
        |case_index: usize, skip| Request { skip, ..Request::search(&queries[case_index]) };
    let keystroke_requests: Vec<_> =
        queries.iter().flat_map(|query| build_keystroke_requests(query)).collect();
    let mut keystroke_requests = keystroke_requests.iter().cycle();

    // Each benchmark has its own `History`, and therefore its own result cache.
    let history = corpus.open_history()?;
    let first_page =
        create_call_benchmark(move |case_index| Ok(history.search(&build_request(case_index, 0))?));
    let history = corpus.open_history()?;
    let uncached_page = create_call_benchmark(move |case_index| {
        Ok(history.search(&build_request(case_index, PAGE_SIZE))?)
    });
    let history = corpus.open_history()?;
    let cached_page: Benchmark = Box::new(move |case_index| {
        history.search(&build_request(case_index, 0))?;
        create_call_benchmark(|_| Ok(history.search(&build_request(case_index, PAGE_SIZE))?))(
            case_index,
        )
    });
    let history = corpus.open_history()?;
    let keystroke = create_call_benchmark(move |_| {
        Ok(history
            .search(keystroke_requests.next().expect("keystroke_requests must not be empty"))?)
    });

    let mut benchmarks = [first_page, uncached_page, cached_page, keystroke];
    let results = run_benchmarks(corpus.settings, queries.len(), &mut benchmarks)?;
    print_table_header(
        "Pages, in process",
        "With 20 results and their snippets.",
        "Call | Time | Against the first",
    );
    let labels =
        ["First page", "Second page", "Second page after the first", "A keystroke in `browse`"];
    for (label, samples) in labels.into_iter().zip(&results) {
        print_row!(label, samples, samples.format_ratio(&results[0]));
    }
    Ok(())
}

/// Returns the request for each keystroke of `query`, with the last word as a prefix.
fn build_keystroke_requests(query: &str) -> impl Iterator<Item = Request> {
    let characters = query.char_indices().filter(|(_, character)| character.is_alphanumeric());
    characters
        .map(|(offset, character)| Request::search(format!("{}{character}*", &query[..offset])))
}
