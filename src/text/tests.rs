//! Analyzer tests, and a generator of edge-case text for the tests of other modules.

use proptest::prelude::*;
use unicode_normalization::UnicodeNormalization;

use super::char_class::is_common_symbol;
use super::english::{STEM_OVERRIDES, list_stems_outside_prefix};
use super::invariants::check_token_invariants;
use super::stemmer::{list_surface_prefixes, stem_word};
use super::token::MAX_WORD_BYTES;
use super::tokenizer::tokenize_text;
use super::version::ANALYZER_VERSION;
use crate::testing::build_seeded_config;

/// Generates random concatenations of fragments that exercise every analyzer rule.
pub fn generate_text() -> impl Strategy<Value = String> {
    #[rustfmt::skip]
    const FRAGMENTS: &[&str] = &[
        " ", " ", " ", "\n", "_", "-", ".", "'", "’", "\"", "*", "+", "#", "s", "t", "n", "c", "7",
        "retry", "Retries", "added", "ADD", "wrote", "write", "get", "User", "ID", "Git", "Hub",
        "don't", "é", "e\u{301}", "\u{301}", "İ", "ß", "ﬁ", "ｆ", "＿", "½", "ﷺ", "Σ", "й", "登", "录",
        "が", "ｶﾞ", "한", "\u{1161}", "ก", "\u{e49}", "\u{200d}", "\u{ad}", "🎉", "。", "→", "‑",
        "\x1b", "\x1b[1;31m", "ошибками", "ё", "ال", "كَتَبَ", "ات", "மரங்கள்", "இ",
    ];
    let fragment = prop_oneof![
        40 => prop::sample::select(FRAGMENTS).prop_map(str::to_owned),
        2 => any::<char>().prop_map(String::from),
        1 => (prop::sample::select(FRAGMENTS), 1..150usize)
            .prop_map(|(text, count)| text.repeat(count)),
    ];
    prop::collection::vec(fragment, 0..24).prop_map(|fragments| fragments.concat())
}

/// Uses the notation of `format/analyzer.md`: `term:position`, in brackets for a compound token.
fn format_terms(text: &str) -> String {
    let mut terms = Vec::new();
    tokenize_text(text, |token| {
        let term = format!("{}:{}", stem_word(token.surface_form), token.position);
        terms.push(if token.is_stacked { format!("[{term}]") } else { term });
    });
    terms.join(" ")
}

#[test]
fn tokenize_matches_specification_examples() {
    let specification = include_str!("../../format/analyzer.md");
    assert!(specification.contains(&format!("This is version {ANALYZER_VERSION}.")));
    let (_, table) = specification.split_once("## Examples").unwrap();
    let rows: Vec<_> = table.lines().filter_map(|line| line.strip_prefix("| `")).collect();
    assert!(rows.len() > 20);
    for row in rows {
        let (text, expected) = row.strip_suffix("` |").unwrap().split_once("` | `").unwrap();
        assert_eq!(format_terms(text), expected, "text {text}");
    }
}

#[test]
fn word_over_max_length_continues_at_next_position() {
    let longest = "7".repeat(MAX_WORD_BYTES);
    assert_eq!(
        format_terms(&format!("{longest} {longest}{longest}89")),
        format!("{longest}:0 {longest}:1 {longest}:2 89:3")
    );
}

#[test]
fn ignorable_characters_do_not_split_words() {
    assert_eq!(
        format_terms("da\u{ad}ta 1\u{fe0f}\u{20e3} می\u{200c}شود"),
        format_terms("data 1 میشود")
    );
}

#[test]
fn escape_sequences_are_not_tokens() {
    let text = "\x1b[1;31merror\x1b(B\x1b[m: \x1b]8;;file://a\x07link\x1b]8;;\x1b\\ \x1b[ 7";
    assert_eq!(format_terms(text), "error:0 link:1 7:2");
}

#[test]
fn common_symbols_never_normalize_to_word_characters() {
    for symbol in ('\0'..=char::MAX).filter(|&character| is_common_symbol(character)) {
        let is_word_char =
            |character: char| character.is_alphanumeric() || "_-'+#".contains(character);
        assert!(!symbol.nfkc().any(is_word_char), "{symbol}");
        assert!(!unicode_normalization::char::is_combining_mark(symbol), "{symbol}");
    }
}

#[test]
fn stem_overrides_map_inflections_to_same_stem() {
    assert!(STEM_OVERRIDES.is_sorted());
    for inflections in [
        "add adds added adding",
        "alias aliases aliased",
        "authorize authorization authorizing",
        "choose chose chosen choosing",
        "create created creation",
        "fail failed failure failures",
        "tty ttys",
        "verify verified verification",
        "embed embeds embedded embedding",
        "queue queues queued queuing queueing",
        "reference references referenced",
        "rewrite rewrites rewrote rewritten",
        "unmarshal unmarshals unmarshaled unmarshalling",
        "write writing wrote written",
    ] {
        let stems: Vec<_> = inflections.split(' ').map(stem_word).collect();
        assert!(stems.iter().all(|term| *term == stems[0]), "{stems:?}");
    }
    for (word, unrelated_word) in
        [("added", "ad"), ("important", "import"), ("authorize", "author")]
    {
        assert_ne!(stem_word(word), stem_word(unrelated_word));
    }
}

proptest! {
    #![proptest_config(build_seeded_config(1000))]

    #[test]
    fn tokens_satisfy_invariants(text in generate_text()) {
        check_token_invariants(&text);
    }

    #[test]
    fn nfc_and_nfd_text_produce_same_terms(text in generate_text()) {
        // A mark would compose with the last letter of an escape sequence.
        let text = super::mask_escape_sequences(&text);
        // A cluster is limited to `MAX_COMBINING_MARKS`, which natural language never exceeds.
        prop_assume!(unicode_normalization::is_nfd_stream_safe(&text.nfd().collect::<String>()));
        let (nfc_text, nfd_text): (String, String) = (text.nfc().collect(), text.nfd().collect());
        prop_assert_eq!(format_terms(&nfc_text), format_terms(&nfd_text));
    }

    /// Full-width text never takes the ASCII fast path.
    #[test]
    fn ascii_fast_path_matches_slow_path(text in generate_text()) {
        let text: String = text.chars().filter(|&next| next.is_ascii() && next != '\x1b').collect();
        let to_full_width = |ascii: char| match ascii.is_ascii_graphic() {
            true => char::from_u32(u32::from(ascii) + 0xfee0).unwrap(),
            false => ascii,
        };
        let full_width_text: String = text.chars().map(to_full_width).collect();
        prop_assert_eq!(format_terms(&full_width_text), format_terms(&text));
    }

    #[test]
    fn surface_prefixes_and_stem_expansion_cover_every_word(
        morphemes in prop::collection::vec(prop::sample::select(&[
            "a", "b", "d", "e", "k", "l", "op", "r", "s", "t", "vis", "y", "ed", "ies", "ing", "ly",
            "bility", "ivity", "ational", "ization", "ency", "ator", "ness", "logy", "at", "ous",
        ][..]), 1..5),
    ) {
        let word = morphemes.concat();
        let term = stem_word(&word).into_owned();
        let has_surface_prefix =
            list_surface_prefixes(&term).any(|prefix| word.starts_with(prefix));
        prop_assert!(has_surface_prefix, "word {}", word);
        for prefix in (1..=word.len()).map(|len| &word[..len]) {
            let is_reachable =
                term.starts_with(prefix) || list_stems_outside_prefix(prefix).contains(&term);
            prop_assert!(is_reachable, "word {}, prefix {}", word, prefix);
        }
    }
}
