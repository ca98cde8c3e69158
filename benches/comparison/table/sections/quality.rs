//! Mean reciprocal rank of the default ranking and of `--rank density`.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use anyhow::Result;
use entire_prompts::{Error, Filters, History, Rank, Request, TurnId};
use entire_prompts_generator::queries::QuerySampler;

use crate::corpus::Corpus;
use crate::markdown::{print_row, print_table_header};
use crate::settings::Settings;

/// A relevant turn with a greater rank has a reciprocal rank of 0.
const RANK_CUTOFF: usize = 10;
/// The maximum number of queries in each query set of a repository.
const MAX_QUERY_COUNT: usize = 1000;
const QUERY_SET_NAMES: [&str; 4] =
    ["Subject", "Subject, unquoted", "3 words of it", "2 words of a prompt"];

/// A query and its relevance judgments.
struct JudgedQuery {
    query: String,
    relevant_turns: Vec<TurnId>,
}

#[derive(Clone, Copy, Default)]
struct ReciprocalRankSums {
    query_count: usize,
    default_sum: f64,
    density_sum: f64,
}

pub fn measure_ranking_quality(settings: &Settings) -> Result<()> {
    println!("\n## Ranking quality");
    print_table_header(
        "Mean reciprocal rank in the top 10",
        "Default ranking / `--rank density` (queries). For a commit subject, relevant turns are \
         those linked to the commit. The second and third columns exclude commits whose subject a \
         reply quotes. For two words of a prompt, the relevant turn is that prompt's.",
        &format!("Repository | {}", QUERY_SET_NAMES.join(" | ")),
    );
    let mut total_sums = [ReciprocalRankSums::default(); QUERY_SET_NAMES.len()];
    for repo in &settings.repos {
        let history = Corpus::new(settings, repo)?.open_history()?;
        let mut repo_sums = [ReciprocalRankSums::default(); QUERY_SET_NAMES.len()];
        let query_sets = build_query_sets(&history, settings.seed)?;
        for (set_index, queries) in query_sets.iter().enumerate() {
            for query in queries {
                let default_score = compute_reciprocal_rank(&history, query, Rank::Relevance)?;
                let density_score = compute_reciprocal_rank(&history, query, Rank::Density)?;
                for sums in [&mut repo_sums[set_index], &mut total_sums[set_index]] {
                    sums.query_count += 1;
                    sums.default_sum += default_score;
                    sums.density_sum += density_score;
                }
            }
        }
        print_row!(repo.display(), repo_sums.map(format_means).join(" | "));
    }
    print_row!("All", total_sums.map(format_means).join(" | "));
    let ratios = total_sums.map(|sums| format!("{:.2}×", sums.default_sum / sums.density_sum));
    print_row!("Default against density", ratios.join(" | "));
    Ok(())
}

fn format_means(sums: ReciprocalRankSums) -> String {
    match sums.query_count as f64 {
        0.0 => String::new(),
        count => {
            format!("{:.2} / {:.2} ({count})", sums.default_sum / count, sums.density_sum / count)
        }
    }
}

fn compute_reciprocal_rank(history: &History, query: &JudgedQuery, rank: Rank) -> Result<f64> {
    let request = Request { rank, limit: RANK_CUTOFF, ..Request::search(&query.query) };
    let hits = match history.search(&request) {
        // A subject can consist entirely of punctuation.
        Err(Error::Usage(_)) => Vec::new(),
        page => page?.hits,
    };
    let index = hits.iter().position(|hit| query.relevant_turns.contains(&hit.turn.id));
    Ok(index.map_or(0.0, |index| 1.0 / (index + 1) as f64))
}

/// The turns linked to the commits that share one subject.
#[derive(Default)]
struct SubjectTurns {
    turn_ids: Vec<TurnId>,
    is_quoted_in_reply: bool,
}

/// Returns one query set for each of [`QUERY_SET_NAMES`].
fn build_query_sets(
    history: &History,
    seed: u64,
) -> Result<[Vec<JudgedQuery>; QUERY_SET_NAMES.len()]> {
    let mut sampler = QuerySampler::new(seed, History::highlights);
    let mut turns_by_subject = BTreeMap::<String, SubjectTurns>::new();
    let [mut subjects, mut unquoted_subjects, mut subject_words, mut prompt_words] =
        QUERY_SET_NAMES.map(|_| Vec::new());
    history.export(&Filters::default(), |hit| {
        let turn = hit.turn;
        for commit in turn.commits {
            let is_quoted = turn.reply.contains(strip_pull_request_number(&commit.subject));
            let subject_turns = turns_by_subject.entry(commit.subject).or_default();
            subject_turns.turn_ids.push(turn.id);
            subject_turns.is_quoted_in_reply |= is_quoted;
        }
        let query = sampler.sample_words(&turn.prompt, 2);
        prompt_words
            .extend(query.map(|query| JudgedQuery { query, relevant_turns: vec![turn.id] }));
        ControlFlow::Continue(())
    })?;
    for (subject, SubjectTurns { turn_ids, is_quoted_in_reply }) in turns_by_subject {
        let build_query = |query| JudgedQuery { query, relevant_turns: turn_ids.clone() };
        // Quotation marks in a subject must not be parsed as a phrase query.
        let subject = subject.replace('"', " ");
        if !is_quoted_in_reply {
            subject_words.extend(sampler.sample_words(&subject, 3).map(build_query));
            unquoted_subjects.push(build_query(subject.clone()));
        }
        subjects.push(build_query(subject));
    }
    Ok([subjects, unquoted_subjects, subject_words, prompt_words]
        .map(|queries| sampler.rng.choose_multiple(queries, MAX_QUERY_COUNT)))
}

/// Removes the ` (#123)` that a squash merge appends to the subject that the agent wrote.
fn strip_pull_request_number(subject: &str) -> &str {
    subject.rsplit_once(" (#").map_or(subject, |(original_subject, _)| original_subject)
}
