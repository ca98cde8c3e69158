//! Benchmark queries by class, read from a file or sampled from a history's prompts.

use std::fs;
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use fastrand::Rng;

const QUERIES_PER_CLASS: usize = 25;
/// The number of most recent prompts to sample queries from.
pub const SAMPLED_PROMPT_COUNT: usize = 5000;

/// Queries with the same structure, such as two words or one phrase.
pub struct QueryClass {
    /// The label of the class in benchmark results.
    pub name: String,
    /// The query strings.
    pub queries: Vec<String>,
}

/// Reads a file with lines of the form `class<TAB>query`.
pub fn read_query_classes(path: &Path) -> Result<Vec<QueryClass>> {
    let text = fs::read_to_string(path)
        .with_context(|| format!("cannot read query file {}", path.display()))?;
    let mut classes: Vec<QueryClass> = Vec::new();
    for line in text.trim_start_matches('\u{feff}').lines().filter(|line| !line.is_empty()) {
        let (name, query) =
            line.split_once('\t').with_context(|| format!("query line {line:?} has no tab"))?;
        match classes.iter_mut().find(|class| class.name == name) {
            Some(class) => class.queries.push(query.into()),
            None => classes.push(QueryClass { name: name.into(), queries: vec![query.into()] }),
        }
    }
    ensure!(!classes.is_empty(), "query file {} is empty", path.display());
    Ok(classes)
}

/// The signature of `History::highlights`. It is a parameter because a dependency on the library
/// would make its unit tests compile it twice.
type HighlightFn = fn(query: &str, text: &str) -> Vec<Range<usize>>;

/// Samples queries from text. Words are sampled by occurrence, so their frequency in queries
/// matches their frequency in the text.
pub struct QuerySampler {
    /// The source of randomness.
    pub rng: Rng,
    find_highlights: HighlightFn,
}

impl QuerySampler {
    /// Creates a sampler that uses `find_highlights` to detect stop words.
    pub fn new(seed: u64, find_highlights: HighlightFn) -> Self {
        Self { rng: Rng::with_seed(seed), find_highlights }
    }

    /// Samples queries of 1, 2, 3 and 5 words and two-word phrases from `prompts`.
    pub fn sample_classes(&mut self, prompts: &[&str]) -> Result<Vec<QueryClass>> {
        ensure!(!prompts.is_empty(), "`prompts` is empty, but sampling requires at least 1 prompt");
        let class_sizes = [("word", 1), ("two", 2), ("three", 3), ("five", 5), ("phrase", 2)];
        let classes = class_sizes.into_iter().map(|(name, word_count)| {
            let queries = (0..100 * QUERIES_PER_CLASS).filter_map(|_| {
                let prompt = prompts[self.rng.usize(..prompts.len())];
                match name {
                    "phrase" => self.sample_phrase(prompt),
                    _ => self.sample_words(prompt, word_count),
                }
            });
            QueryClass { name: name.into(), queries: queries.take(QUERIES_PER_CLASS).collect() }
        });
        Ok(classes.filter(|class| !class.queries.is_empty()).collect())
    }

    /// Samples `word_count` distinct content words of `text`. Returns `None` if it has too few.
    pub fn sample_words(&mut self, text: &str, word_count: usize) -> Option<String> {
        let mut words = split_words(text);
        self.rng.shuffle(&mut words);
        let mut selected_words = Vec::new();
        for word in words {
            if self.is_content_word(&word) && !selected_words.contains(&word) {
                selected_words.push(word);
            }
            if selected_words.len() == word_count {
                return Some(selected_words.join(" "));
            }
        }
        None
    }

    fn sample_phrase(&mut self, text: &str) -> Option<String> {
        let words = split_words(text);
        let [first, second] = self.rng.choice(words.array_windows())?;
        (self.is_content_word(first) && self.is_content_word(second))
            .then(|| format!("\"{first} {second}\""))
    }

    fn is_content_word(&self, word: &str) -> bool {
        // A stop word is not highlighted if the query has another term.
        let query = format!("0 {word}");
        word.len() > 2
            && word.bytes().all(|byte| byte.is_ascii_lowercase())
            && (self.find_highlights)(&query, &query).len() == 2
    }
}

fn split_words(text: &str) -> Vec<String> {
    let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.map(str::to_lowercase).collect()
}
