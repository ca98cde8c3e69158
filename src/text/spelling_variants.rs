//! British and American spellings.

/// Fragments that are interchangeable anywhere in a word. The longer of a pair is first.
#[rustfmt::skip]
const FRAGMENT_PAIRS: &[(&str, &str)] = &[
    ("aeroplan", "airplan"), ("ageing", "aging"), ("aluminium", "aluminum"), ("analogue", "analog"),
    ("armour", "armor"), ("artefact", "artifact"), ("behaviour", "behavior"),
    ("calibre", "caliber"), ("candour", "candor"), ("catalogue", "catalog"), ("centre", "center"),
    ("colour", "color"), ("defence", "defense"), ("dialogue", "dialog"),
    ("endeavour", "endeavor"), ("favour", "favor"), ("fibre", "fiber"),
    ("flavour", "flavor"), ("grey", "gray"), ("harbour", "harbor"), ("honour", "honor"),
    ("humour", "humor"), ("jewellery", "jewelry"), ("labour", "labor"), ("learned", "learnt"),
    ("licenc", "licens"), ("litre", "liter"), ("manoeuvre", "maneuver"), ("metre", "meter"),
    ("mould", "mold"), ("neighbour", "neighbor"), ("odour", "odor"), ("offence", "offense"),
    ("paediatr", "pediatr"), ("practis", "practic"), ("pretence", "pretense"),
    ("rigour", "rigor"), ("rumour", "rumor"), ("saviour", "savior"), ("savour", "savor"),
    ("sceptic", "skeptic"), ("spelled", "spelt"), ("sulphur", "sulfur"), ("theatre", "theater"),
    ("tumour", "tumor"), ("vapour", "vapor"), ("vigour", "vigor"), ("dgement", "dgment"),
    ("centring", "centering"), ("centred", "centered"), ("fulfillment", "fulfilment"),
    ("enrollment", "enrolment"), ("installment", "instalment"), ("dialled", "dialed"),
];

/// The suffixes that can follow the `is`, `iz`, `ys` or `yz` of `normalise` or `analyze`.
const VERB_ENDINGS: &[&str] =
    &["e", "es", "ed", "er", "ers", "ing", "able", "ation", "ations", "ational"];
/// The minimum root length in bytes, which prevents `prise` from matching `prize`.
const MIN_ROOT_LENGTH: usize = 3;

/// Returns the spellings that `word` may have in the other variety of English. Not all are words.
pub fn list_spelling_variants(word: &str) -> Vec<String> {
    let swap_fragments = |word: &str| {
        FRAGMENT_PAIRS.iter().find_map(|&(first, second)| {
            replace_fragment(word, first, second).or_else(|| replace_fragment(word, second, first))
        })
    };
    let (fragment_variant, suffix_variant) = (swap_fragments(word), swap_verb_suffix(word));
    let combined_variant = fragment_variant.as_deref().and_then(swap_verb_suffix);
    [fragment_variant, suffix_variant, combined_variant].into_iter().flatten().collect()
}

fn replace_fragment(word: &str, fragment: &str, replacement: &str) -> Option<String> {
    let start = word
        .as_bytes()
        .windows(fragment.len())
        .position(|bytes| bytes[0] == fragment.as_bytes()[0] && bytes == fragment.as_bytes())?;
    Some([&word[..start], replacement, &word[start + fragment.len()..]].concat())
}

fn swap_verb_suffix(word: &str) -> Option<String> {
    VERB_ENDINGS.iter().find_map(|ending| {
        let verb = word.strip_suffix(ending)?;
        let replacement = match verb.as_bytes().get(MIN_ROOT_LENGTH..)? {
            [.., b'i' | b'y', b's'] => "z",
            [.., b'i' | b'y', b'z'] => "s",
            _ => return None,
        };
        Some([&verb[..verb.len() - 1], replacement, ending].concat())
    })
}
