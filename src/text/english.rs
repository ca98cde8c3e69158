//! English-specific analysis: stemming, stop words, clitics and protected words.

use std::borrow::Cow;
use std::iter::once;

use rust_stemmers::{Algorithm, Stemmer};

/// The surface form and term of each word that Porter2 understems or overstems, sorted by form.
#[rustfmt::skip]
pub(super) const STEM_OVERRIDES: &[(&str, &str)] = &[
    ("added", "add"), ("adding", "add"), ("alias", "alias"), ("analyses", "analysi"),
    ("authorization", "authoriz"), ("authorize", "authoriz"), ("authorized", "authoriz"),
    ("authorizes", "authoriz"), ("authorizing", "authoriz"), ("broke", "break"),
    ("broken", "break"), ("built", "build"), ("caught", "catch"), ("children", "child"),
    ("chose", "choos"), ("chosen", "choos"), ("clis", "cli"), ("cpus", "cpu"),
    ("creation", "creat"), ("dbs", "db"), ("diffed", "diff"), ("diffing", "diff"), ("dying", "die"),
    ("embed", "embed"), ("embeds", "embed"), ("failure", "fail"), ("failures", "fail"),
    ("focussed", "focus"), ("found", "find"), ("goes", "go"), ("gpus", "gpu"), ("held", "hold"),
    ("hidden", "hide"), ("hung", "hang"), ("importance", "important"), ("important", "important"),
    ("importantly", "important"), ("indices", "index"), ("ios", "ios"), ("jwts", "jwt"),
    ("kept", "keep"), ("llms", "llm"), ("lost", "lose"), ("lying", "lie"), ("made", "make"),
    ("matrices", "matrix"), ("mcps", "mcp"), ("menus", "menu"), ("modification", "modifi"),
    ("modifications", "modifi"), ("notification", "notifi"), ("notifications", "notifi"),
    ("pdfs", "pdf"), ("pkgs", "pkg"), ("pngs", "png"), ("prs", "pr"), ("queued", "queue"),
    ("queuing", "queue"), ("ran", "run"), ("rebuilt", "rebuild"), ("referenced", "refer"),
    ("referencing", "refer"), ("reran", "rerun"), ("rewritten", "rewrit"), ("rewrote", "rewrit"),
    ("rfcs", "rfc"), ("rpcs", "rpc"), ("sdks", "sdk"), ("sent", "send"), ("shas", "sha"),
    ("shown", "show"), ("skies", "sky"), ("svgs", "svg"), ("taken", "take"), ("threw", "throw"),
    ("thrown", "throw"), ("took", "take"), ("ttls", "ttl"), ("ttys", "tti"), ("tying", "tie"),
    ("uis", "ui"), ("unmarshalled", "unmarsh"), ("unmarshalling", "unmarsh"),
    ("verification", "verifi"), ("vms", "vm"), ("written", "write"), ("wrote", "write"),
];

/// `surface_form` must consist of the letters `a` to `z`.
pub(super) fn stem_word(surface_form: &str) -> Cow<'_, str> {
    match STEM_OVERRIDES.binary_search_by_key(&surface_form, |&(form, _)| form) {
        Ok(index) => STEM_OVERRIDES[index].1.into(),
        Err(_) => Stemmer::create(Algorithm::English).stem(surface_form),
    }
}

/// Returns prefixes such that every surface form with the stem `term` starts with one of them.
pub(super) fn list_surface_prefixes(term: &str) -> impl Iterator<Item = &str> {
    // Porter2 removes a suffix and appends at most one letter: `hoping` becomes `hope`, `retry`
    // becomes `retri`, and `visibility` becomes `visibl`.
    let may_have_appended_letter =
        term.len() > 1 && (term.ends_with(['e', 'i']) || term.ends_with("bl"));
    let regular_prefix = &term[..term.len() - usize::from(may_have_appended_letter)];
    let irregular_forms = STEM_OVERRIDES.iter().filter_map(move |&(form, override_term)| {
        (override_term == term && !form.starts_with(regular_prefix)).then_some(form)
    });
    once(regular_prefix).chain(irregular_forms)
}

/// Returns the terms that do not start with `prefix` but may have a surface form that does. For an
/// ASCII `prefix`, this is the inverse of [`list_surface_prefixes`].
pub fn list_stems_outside_prefix(prefix: &str) -> Vec<String> {
    let is_stemmable = prefix.bytes().all(|byte| byte.is_ascii_lowercase());
    let truncations = (1..prefix.len()).filter(|_| is_stemmable).map(|length| &prefix[..length]);
    let regular_stems = truncations
        .flat_map(|truncated| ["", "e", "i", "l"].map(|appended| [truncated, appended].concat()));
    let override_stems = (STEM_OVERRIDES.iter())
        .filter(|(form, _)| form.starts_with(prefix))
        .map(|&(_, term)| term.into());
    let mut stems: Vec<_> =
        regular_stems.chain(override_stems).filter(|term| !term.starts_with(prefix)).collect();
    stems.sort_unstable();
    stems.dedup();
    stems
}

/// Whether the surface form `word` is dropped from a query that has other words.
#[rustfmt::skip]
pub fn is_stop_word(word: &str) -> bool {
    matches!(
        word,
        "a" | "an" | "the" | "and" | "or" | "but"
            | "about" | "as" | "at" | "by" | "for" | "from" | "in" | "into" | "of" | "on" | "to"
            | "with"
            | "i" | "me" | "my" | "we" | "us" | "our" | "you" | "your" | "he" | "him" | "his"
            | "she" | "her" | "it" | "its" | "they" | "them" | "their" | "this" | "that" | "these"
            | "those" | "there"
            | "am" | "is" | "are" | "was" | "were" | "be" | "been" | "being"
            | "do" | "does" | "did" | "doing"
            | "how" | "what" | "when" | "where" | "which" | "who" | "whom" | "whose" | "why"
    )
}

/// Whether the surface form `word` is low-information: typical of a question's phrasing, not its
/// topic.
#[rustfmt::skip]
pub fn is_filler_word(word: &str) -> bool {
    matches!(
        word,
        "can" | "could" | "would" | "should" | "will" | "have" | "has" | "had" | "having"
            | "not" | "no" | "dont" | "didnt" | "if" | "so" | "then" | "than" | "also" | "just"
            | "some" | "any" | "all" | "one" | "up" | "out" | "ever" | "really" | "please"
            | "get" | "got" | "make" | "made" | "want" | "wanted" | "ask" | "asked" | "say" | "said"
            | "tell" | "told" | "use" | "used" | "let" | "know" | "think" | "remember"
            | "like" | "kind" | "thing" | "things" | "way"
    )
}

/// Whether `suffix`, which follows an apostrophe, is dropped from the token.
pub(super) fn is_clitic(suffix: &str) -> bool {
    matches!(suffix, "s" | "d" | "m" | "ll" | "re" | "ve")
}

/// Product names that are written both with and without an inner uppercase letter. Two subwords
/// would take two positions, so the phrase `"github actions"` would not match `GitHub Actions`.
#[rustfmt::skip]
pub(super) fn is_protected_word(word: &str) -> bool {
    matches!(
        word,
        "chatgpt" | "eslint" | "github" | "gitlab" | "graphql" | "grpc" | "ios" | "ipad" | "iphone"
            | "ipv4" | "ipv6" | "javascript" | "linkedin" | "macos" | "mysql" | "oauth" | "oauth2"
            | "openai" | "openapi" | "opencode" | "powershell" | "pypi" | "sqlite" | "trpc"
            | "typescript" | "youtube"
    )
}
