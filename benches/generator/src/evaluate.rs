//! Measures the rank at which a binary returns the expected result of each query.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use serde_json::Value;

/// An answer with a greater rank has a reciprocal rank of 0.
const RANK_CUTOFF: usize = 10;
/// The columns that hold no queries.
const KEY_COLUMNS: [&str; 3] = ["store", "turn", "session"];

/// Prints the mean reciprocal rank and the share of first results for each column of queries
#[derive(Parser)]
struct EvaluateArgs {
    /// A tab-separated file with a header. `turn` or `session` has comma-separated IDs of the
    /// answers, `store` optionally names a history, and every other column has queries
    queries: PathBuf,
    /// The directory to search in. `{store}` is replaced with a row's store
    #[arg(default_value = ".")]
    history: String,
    /// The binary to measure
    #[arg(long, default_value = "entire-prompts")]
    product: PathBuf,
    /// Rank sessions, also if the answers are turns
    #[arg(long = "sessions")]
    ranks_sessions: bool,
    /// Also print each query whose answer is not first, with its rank
    #[arg(long = "misses")]
    prints_misses: bool,
    /// More arguments for `search` and `export`, such as `--repo`
    #[arg(last = true)]
    product_args: Vec<String>,
}

impl EvaluateArgs {
    fn run_product(
        &self,
        directory: &str,
        command: &[&str],
        query: Option<&str>,
    ) -> Result<Output> {
        Command::new(&self.product)
            .args(["-C", directory])
            .args(command)
            .args(&self.product_args)
            .args(query.into_iter().flat_map(|query| ["--", query]))
            .output()
            .with_context(|| format!("cannot execute the binary {}", self.product.display()))
    }

    /// Returns the session ID of each turn ID of the history in `directory`.
    fn read_sessions(&self, directory: &str) -> Result<HashMap<String, String>> {
        let output = self.run_product(directory, &["export"], None)?;
        ensure!(
            output.status.success(),
            "`export` failed in directory {directory}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        let turns = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>();
        turns
            .map(
                |turn| Ok(turn.map(|turn| (get_text(&turn["id"]), get_text(&turn["session_id"])))?),
            )
            .collect()
    }

    /// Returns the 1-based rank of the first of `answers`, which are session IDs if `ranks_sessions`.
    fn find_rank(&self, directory: &str, query: &str, answers: &[&str]) -> Result<Option<usize>> {
        let limit = RANK_CUTOFF.to_string();
        let mut command = vec!["search", "--json", "--limit", &limit];
        command.extend(["--group-by", "session"].iter().filter(|_| self.ranks_sessions));
        let output = self.run_product(directory, &command, Some(query))?;
        ensure!(
            output.status.success(),
            "`search` failed for query {query:?}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        let page: Value = serde_json::from_slice(&output.stdout)?;
        let (list, key) = if self.ranks_sessions { ("groups", "key") } else { ("results", "id") };
        let results = page[list].as_array().with_context(|| {
            format!("the JSON output for query {query:?} has no `{list}` array")
        })?;
        let index = results.iter().position(|result| answers.contains(&&*get_text(&result[key])));
        Ok(index.map(|index| index + 1))
    }
}

fn get_text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

/// Returns the header and the rows of the file at `path`.
fn read_table(path: &Path) -> Result<(Vec<String>, Vec<Vec<String>>)> {
    let text = fs::read_to_string(path)
        .with_context(|| format!("cannot read the query file {}", path.display()))?;
    let mut rows = (text.trim_start_matches('\u{feff}').lines())
        .filter(|line| !line.trim().is_empty())
        .map(|line| Vec::from_iter(line.split('\t').map(|cell| cell.trim().to_owned())));
    let header = rows
        .next()
        .with_context(|| format!("the query file {} has no header row", path.display()))?;
    Ok((header, rows.collect()))
}

fn main() -> Result<()> {
    let mut args = EvaluateArgs::parse();
    let (header, rows) = read_table(&args.queries)?;
    let [store_column, turn_column, session_column] =
        KEY_COLUMNS.map(|name| header.iter().position(|other| other == name));
    let answer_column = turn_column
        .or(session_column)
        .with_context(|| format!("the header {header:?} has no `turn` or `session` column"))?;
    args.ranks_sessions |= turn_column.is_none();

    let (mut histories, mut skipped_count) = (HashMap::new(), 0);
    let mut ranks_by_column = vec![Vec::new(); header.len()];
    for row in &rows {
        let get_cell = |column: usize| row.get(column).map_or("", String::as_str);
        let directory = args.history.replace("{store}", store_column.map_or("", get_cell));
        if !histories.contains_key(&directory) {
            histories.insert(directory.clone(), args.read_sessions(&directory)?);
        }
        let sessions = &histories[&directory];
        let resolve_answer = |id: &str| match turn_column {
            Some(_) if args.ranks_sessions => sessions.get(id),
            Some(_) => sessions.get_key_value(id).map(|(turn_id, _)| turn_id),
            None => sessions.values().find(|session_id| *session_id == id),
        };
        let answers = get_cell(answer_column).split(',').map(str::trim).filter_map(resolve_answer);
        let answers = Vec::from_iter(answers.map(String::as_str));
        if answers.is_empty() {
            skipped_count += 1;
            continue;
        }
        for (column, name) in header.iter().enumerate() {
            let query = get_cell(column);
            if !KEY_COLUMNS.contains(&name.as_str()) && !query.is_empty() {
                let rank = args.find_rank(&directory, query, &answers)?;
                if args.prints_misses && rank != Some(1) {
                    let rank = rank.map_or("-".into(), |rank| rank.to_string());
                    eprintln!("{rank}\t{}\t{query}", get_cell(answer_column));
                }
                ranks_by_column[column].push(rank);
            }
        }
    }

    ensure!(
        skipped_count < rows.len(),
        "all {skipped_count} rows were skipped: none has an answer ID that is in the history"
    );
    println!("| Queries | Count | MRR@{RANK_CUTOFF} | First |\n|---|---:|---:|---:|");
    for (name, ranks) in header.iter().zip(ranks_by_column).filter(|(_, ranks)| !ranks.is_empty()) {
        let count = ranks.len() as f64;
        let reciprocal_sum: f64 = ranks.iter().flatten().map(|&rank| 1.0 / rank as f64).sum();
        let first_count = ranks.iter().filter(|&&rank| rank == Some(1)).count() as f64;
        println!(
            "| {name} | {count} | {:.3} | {:.1}% |",
            reciprocal_sum / count,
            100.0 * first_count / count
        );
    }
    if skipped_count > 0 {
        println!(
            "\nSkipped {skipped_count} of {} rows, whose answers are not in the history.",
            rows.len()
        );
    }
    Ok(())
}
