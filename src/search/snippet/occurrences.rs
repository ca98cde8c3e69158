//! Finds a query's patterns in a text, and tokenizes only the fragments that could contain one.
//! A fragment is the text between two token boundaries.

use std::ops::Range;

use foldhash::HashMap;

use crate::search::query::{Query, WordPattern};
use crate::text::{
    PrefixScanner, Token, is_token_boundary, list_surface_prefixes, stem_word, tokenize_text,
};

/// One occurrence of a query word.
pub struct Occurrence {
    pub span: Range<usize>,
    /// An index into `Query::words`.
    pub word_index: usize,
}

/// An incremental scan over one text at a time.
pub struct OccurrenceScanner {
    prefix_scanner: PrefixScanner,
    token_matcher: TokenMatcher,
    /// The byte offset up to which the text has been scanned.
    offset: usize,
    /// The position of the next token. Skipped tokens are not counted, which is safe because no
    /// text is skipped during a partial phrase match.
    position: u32,
}

impl OccurrenceScanner {
    pub fn new(query: &Query) -> Self {
        let token_matcher = TokenMatcher::new(query);
        let initial_prefixes = token_matcher.prefixes.iter().filter(|prefix| prefix.starts_pattern);
        let prefix_scanner = PrefixScanner::new(initial_prefixes.map(|prefix| &*prefix.text));
        Self { prefix_scanner, token_matcher, offset: 0, position: 0 }
    }

    /// Prepares the scanner for another text.
    pub fn reset(&mut self) {
        (self.offset, self.position) = (0, 0);
        self.token_matcher.partial_phrases.clear();
        self.token_matcher.occurrences.clear();
    }

    /// The occurrences found so far, in the order in which they were completed.
    pub fn occurrences(&self) -> &[Occurrence] {
        &self.token_matcher.occurrences
    }

    /// Tokenizes the next relevant fragment. Returns false once all occurrences that start before
    /// `end_offset` have been found.
    pub fn advance(&mut self, text: &str, end_offset: usize) -> bool {
        let (bytes, partial_phrases) = (text.as_bytes(), &self.token_matcher.partial_phrases);
        if self.offset >= end_offset
            && !partial_phrases.iter().any(|phrase| phrase.start_offset < end_offset)
        {
            return false;
        }
        let candidate_offset = if partial_phrases.is_empty() {
            let scanned_text = &text[..find_next_boundary(bytes, end_offset)];
            self.prefix_scanner.find_candidate(scanned_text, self.offset)
        } else {
            (self.offset..bytes.len()).find(|&offset| !is_token_boundary(bytes[offset]))
        };
        let Some(candidate_offset) = candidate_offset else {
            self.offset = self.offset.max(end_offset);
            self.token_matcher.partial_phrases.clear();
            return false;
        };
        let preceding_bytes = bytes[self.offset..candidate_offset].iter().rev();
        let start = candidate_offset
            - preceding_bytes.take_while(|&&byte| !is_token_boundary(byte)).count();
        self.offset = find_next_boundary(bytes, candidate_offset + 1);

        let base_position = self.position;
        self.position += tokenize_text(&text[start..self.offset], |token| {
            let span = start + token.span.start..start + token.span.end;
            let position = base_position + token.position;
            self.token_matcher.match_token(Token { span, position, ..token });
        });
        self.token_matcher.partial_phrases.retain(|phrase| phrase.next_position >= self.position);
        true
    }
}

fn find_next_boundary(bytes: &[u8], start: usize) -> usize {
    (start..bytes.len()).find(|&offset| is_token_boundary(bytes[offset])).unwrap_or(bytes.len())
}

/// A token can match only if its surface form starts with one of these prefixes, or contains a
/// substring pattern.
struct SurfacePrefix {
    text: String,
    /// False for the second and later terms of a phrase.
    starts_pattern: bool,
}

/// A phrase whose leading terms have matched.
#[derive(Clone, Copy)]
struct PartialPhrase {
    pattern_index: usize,
    start_offset: usize,
    next_term_index: usize,
    next_position: u32,
}

/// Matches a token stream against the patterns of a query.
struct TokenMatcher {
    /// Each pattern with the index of its query word.
    patterns: Vec<(usize, WordPattern)>,
    /// Whether a token can match without starting with one of `prefixes`.
    has_unanchored_pattern: bool,
    prefixes: Vec<SurfacePrefix>,
    /// Stemming a word costs more than tokenizing a line, and a page repeats the same few words.
    stem_cache: HashMap<Box<str>, Box<str>>,
    partial_phrases: Vec<PartialPhrase>,
    occurrences: Vec<Occurrence>,
}

impl TokenMatcher {
    fn new(query: &Query) -> Self {
        let patterns: Vec<_> = (query.words.iter().enumerate())
            .flat_map(|(index, word)| word.patterns().map(move |pattern| (index, pattern.clone())))
            .collect();
        let mut prefixes = Vec::new();
        let mut add_prefix = |text: &str, starts_pattern| {
            prefixes.push(SurfacePrefix { text: text.to_owned(), starts_pattern });
        };
        for (_, pattern) in &patterns {
            match pattern {
                WordPattern::Prefix(text) | WordPattern::Substring(text) => add_prefix(text, true),
                WordPattern::Id(_) => {}
                WordPattern::Term(term) => {
                    list_surface_prefixes(term).for_each(|prefix| add_prefix(prefix, true));
                }
                WordPattern::Phrase { terms, compound_term } => {
                    for (index, term) in terms.iter().enumerate() {
                        list_surface_prefixes(term)
                            .for_each(|prefix| add_prefix(prefix, index == 0));
                    }
                    if let Some(term) = compound_term {
                        list_surface_prefixes(term).for_each(|prefix| add_prefix(prefix, true));
                    }
                }
            }
        }
        let has_unanchored_pattern = prefixes.iter().any(|prefix| prefix.text.is_empty())
            || patterns.iter().any(|(_, pattern)| matches!(pattern, WordPattern::Substring(_)));
        Self {
            patterns,
            has_unanchored_pattern,
            prefixes,
            stem_cache: HashMap::default(),
            partial_phrases: Vec::new(),
            occurrences: Vec::new(),
        }
    }

    fn match_token(&mut self, token: Token<'_>) {
        let Self { patterns, prefixes, stem_cache, partial_phrases, occurrences, .. } = self;
        let (surface_form, position, span) = (token.surface_form, token.position, token.span);
        // Comparing the first byte avoids most `memcmp` calls.
        let has_prefix = |SurfacePrefix { text, .. }: &SurfacePrefix| {
            surface_form.as_bytes()[0] == text.as_bytes()[0] && surface_form.starts_with(text)
        };
        if !self.has_unanchored_pattern && !prefixes.iter().any(has_prefix) {
            return;
        }
        let term: &str = match stem_cache.get(surface_form) {
            Some(cached_term) => cached_term,
            None => stem_cache.entry(surface_form.into()).or_insert(stem_word(surface_form).into()),
        };

        // A compound token shares the position of its first subword, so a mismatch at
        // `next_position` does not end a partial phrase yet.
        partial_phrases.retain_mut(|phrase| {
            let PartialPhrase { pattern_index, start_offset, next_term_index, next_position } =
                *phrase;
            if let &(word_index, WordPattern::Phrase { ref terms, .. }) = &patterns[pattern_index]
                && next_position == position
                && terms[next_term_index] == term
            {
                if next_term_index + 1 == terms.len() {
                    occurrences.push(Occurrence { span: start_offset..span.end, word_index });
                    return false;
                }
                phrase.next_term_index += 1;
                phrase.next_position += 1;
            }
            next_position >= position
        });
        for (pattern_index, &(word_index, ref pattern)) in patterns.iter().enumerate() {
            let is_match = match pattern {
                WordPattern::Term(query_term) => query_term == term,
                WordPattern::Prefix(prefix) => surface_form.starts_with(prefix),
                WordPattern::Substring(substring) => surface_form.contains(substring),
                WordPattern::Id(_) => false,
                WordPattern::Phrase { terms, compound_term } => {
                    if terms[0] == term {
                        partial_phrases.push(PartialPhrase {
                            pattern_index,
                            start_offset: span.start,
                            next_term_index: 1,
                            next_position: position + 1,
                        });
                    }
                    compound_term.as_deref() == Some(term)
                }
            };
            if is_match {
                occurrences.push(Occurrence { span: span.clone(), word_index });
            }
        }
    }
}
