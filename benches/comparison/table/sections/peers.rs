//! Whole-process latency and footprint of the product and its peers.

use std::path::PathBuf;

use anyhow::Result;

use crate::corpus::{Corpus, Engine};
use crate::markdown::{format_size, print_row, print_table_header};
use crate::process::{
    compute_directory_size, evict_directory, measure_peak_rss, measure_wall_time, preload_directory,
};
use crate::timing::{Benchmark, create_process_benchmark, run_benchmark_array};

const ENGINE_COLUMNS: &str = "entire-prompts | tantivy | SQLite FTS5 | ripgrep";

/// Returns the index directory of each engine, in the order of [`Engine::ALL`].
fn ensure_indexes(corpus: &Corpus) -> Result<Vec<PathBuf>> {
    Engine::ALL.into_iter().map(|engine| corpus.ensure_index(engine)).collect()
}

pub fn measure_warm_searches(corpus: &Corpus) -> Result<()> {
    let classes = corpus.load_query_classes()?;
    ensure_indexes(corpus)?.iter().try_for_each(|directory| preload_directory(directory))?;
    let status = corpus.read_status()?;
    print_table_header(
        "Whole process",
        &format!(
            "{} turns in {} segment(s). A total and 20 results. Median (99th percentile).",
            status.turns, status.segments
        ),
        &format!("Class | Empty program | {ENGINE_COLUMNS} | Against empty | Against tantivy"),
    );
    for class in &classes {
        let empty = create_process_benchmark(|_| corpus.settings.create_program_command("empty"));
        let [product, tantivy, sqlite, ripgrep] = Engine::ALL.map(|engine| {
            create_process_benchmark(move |case_index| {
                corpus.create_search_command(engine, &class.queries[case_index])
            })
        });
        let benchmarks = [empty, product, tantivy, sqlite, ripgrep];
        let [empty, product, tantivy, sqlite, ripgrep] =
            run_benchmark_array(corpus.settings, class.queries.len(), benchmarks)?;
        let ratios = [product.format_ratio(&empty), product.format_ratio(&tantivy)].join(" | ");
        print_row!(class.name, empty, product, tantivy, sqlite, ripgrep, ratios);
    }
    Ok(())
}

pub fn measure_cold_searches(corpus: &Corpus) -> Result<()> {
    let (classes, index_directories) = (corpus.load_query_classes()?, &ensure_indexes(corpus)?);
    print_table_header(
        "Whole process, cold",
        "The engine's index is evicted from the page cache before each run.",
        &format!("Class | {ENGINE_COLUMNS} | Against tantivy"),
    );
    for class in &classes {
        let benchmarks = Engine::ALL.map(|engine| -> Benchmark {
            Box::new(move |case_index| {
                evict_directory(&index_directories[engine as usize])?;
                let query = &class.queries[case_index];
                measure_wall_time(&mut corpus.create_search_command(engine, query))
            })
        });
        let [product, tantivy, sqlite, ripgrep] =
            run_benchmark_array(corpus.settings, class.queries.len(), benchmarks)?;
        print_row!(class.name, product, tantivy, sqlite, ripgrep, product.format_ratio(&tantivy));
    }
    Ok(())
}

pub fn measure_footprint(corpus: &Corpus) -> Result<()> {
    let (classes, index_directories) = (corpus.load_query_classes()?, ensure_indexes(corpus)?);
    print_table_header(
        "Disk and memory",
        "Memory is the peak resident set size, including mapped pages, over one query per class.",
        "Engine | On disk | Against tantivy | Memory of a search",
    );
    let tantivy_size = compute_directory_size(&index_directories[Engine::Tantivy as usize])?;
    for (engine, index_directory) in Engine::ALL.into_iter().zip(&index_directories) {
        let mut peak_rss = 0;
        for class in &classes {
            let command = corpus.create_search_command(engine, &class.queries[0]);
            peak_rss = peak_rss.max(measure_peak_rss(&command)?);
        }
        let index_size = compute_directory_size(index_directory)?;
        let size_ratio = format!("{:.2}×", index_size as f64 / tantivy_size as f64);
        print_row!(engine.name(), format_size(index_size), size_ratio, format_size(peak_rss));
    }
    Ok(())
}
