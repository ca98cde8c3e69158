//! Finds the indexed spelling corrections of a misspelled word.

use std::cmp::Reverse;

use foldhash::HashMap;
use levenshtein_automata::LevenshteinAutomatonBuilder;

use crate::segment::{DecodeResult, PostingScope, SegmentView, TermPostings};

/// Returns the surface forms within edit distance 1 of `surface_form`, in descending order of doc
/// frequency. Ties are broken by byte order.
pub fn list_neighbors(
    segments: &[SegmentView<'_>],
    automaton_builder: &LevenshteinAutomatonBuilder,
    surface_form: &str,
) -> DecodeResult<Vec<String>> {
    let automaton = automaton_builder.build_dfa(surface_form);
    let mut doc_freqs = HashMap::<_, usize>::default();
    for view in segments {
        view.reader.dictionary().for_each_surface_form(&automaton, |neighbor, postings| {
            let doc_freq = count_docs_with_form(view, &postings, neighbor)?;
            *doc_freqs.entry(String::from_utf8_lossy(neighbor).into_owned()).or_default() +=
                doc_freq;
            Ok(())
        })?;
    }
    let mut neighbors = Vec::from_iter(doc_freqs.into_iter().filter(|&(_, doc_freq)| doc_freq > 0));
    neighbors.sort_by_cached_key(|(neighbor, doc_freq)| (Reverse(*doc_freq), neighbor.clone()));
    Ok(neighbors.into_iter().map(|(neighbor, _)| neighbor).collect())
}

/// Counts the live docs in `postings` that contain the term as `surface_form`.
fn count_docs_with_form(
    view: &SegmentView<'_>,
    postings: &TermPostings<'_>,
    surface_form: &[u8],
) -> DecodeResult<usize> {
    let form = postings
        .read_surface_forms(surface_form)?
        .into_iter()
        .find(|form| form.word == surface_form);
    let Some(turn_ranks) = form.map(|form| form.ranks[PostingScope::TURN.index()]) else {
        return Ok(0);
    };
    let (docs, mut deleted_ranks) = (postings.list(PostingScope::TURN).docs, Vec::new());
    for doc_id in view.deleted_docs.to_vec()? {
        deleted_ranks.extend(docs.rank(doc_id)?);
    }
    let mut doc_freq = turn_ranks.len;
    if !deleted_ranks.is_empty() {
        turn_ranks.for_each(|rank| {
            let is_deleted = deleted_ranks.binary_search(&rank).is_ok();
            doc_freq = doc_freq.saturating_sub(usize::from(is_deleted));
        })?;
    }
    Ok(doc_freq)
}
