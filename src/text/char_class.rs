//! Character and byte classes.

use unicode_normalization::char::is_combining_mark;

/// Returns the ASCII equivalent of a typographic apostrophe or hyphen.
#[inline]
pub fn to_ascii_joiner(character: char) -> Option<char> {
    match character {
        '’' | '‘' | 'ʼ' | '´' => Some('\''),
        '\u{2010}' | '\u{2011}' => Some('-'),
        _ => None,
    }
}

/// Whether the tokenizer can drop `byte` from between two letters of a token. It has no branches,
/// so that callers can be vectorized.
#[inline]
pub const fn is_joiner(byte: u8) -> bool {
    (byte == b'_') | (byte == b'-') | (byte == b'\'')
}

/// Whether `character` is punctuation or a symbol that is frequent in agents' output. Recognizing
/// these without the Unicode tables saves a short search several page faults.
pub fn is_common_symbol(character: char) -> bool {
    match character {
        '\u{2010}'..='\u{2027}' => true,   // dashes, quotes, bullets
        '\u{2190}'..='\u{23ff}' => true,   // arrows, operators, technical signs
        '\u{2500}'..='\u{2775}' => true,   // box drawing, shapes, dingbats
        '\u{1f300}'..='\u{1faff}' => true, // emoji
        '\u{a0}' | '§' | '·' | '×' => true,
        '、' | '。' | '「' | '」' | '！' | '（' | '）' | '，' | '：' | '；' | '？' => {
            true
        }
        _ => false,
    }
}

/// Whether `character` is a common symbol that is never part of a token and never joins two words.
pub fn is_common_separator(character: char) -> bool {
    is_common_symbol(character) && to_ascii_joiner(character).is_none()
}

pub fn is_common_han(character: char) -> bool {
    matches!(character, '\u{4e00}'..='\u{9fff}')
}

/// Whether `character` is a token by itself, as in scripts without spaces between words.
pub fn is_unigram(character: char) -> bool {
    let is_unspaced_script = match character {
        ..'\u{e00}' => false,
        '\u{e00}'..='\u{eff}' => true,   // Thai, Lao
        '\u{1000}'..='\u{109f}' => true, // Myanmar
        '\u{1100}'..='\u{11ff}' => true, // Hangul jamo
        '\u{1780}'..='\u{17ff}' => true, // Khmer
        '\u{3005}'..='\u{9fff}' => true, // kana, Bopomofo, Han
        '\u{ac00}'..='\u{d7ff}' => true, // Hangul syllables
        '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{3ffff}' => true, // rare Han
        _ => false,
    };
    is_unspaced_script
        && (is_common_han(character) || character.is_alphanumeric() || is_combining_mark(character))
}

#[inline]
pub fn is_word_start(character: char) -> bool {
    character.is_ascii_alphanumeric()
        || (!character.is_ascii() && is_word_continue(character) && !is_combining_mark(character))
}

#[inline]
pub fn is_word_continue(character: char) -> bool {
    if character.is_ascii() || is_common_symbol(character) {
        return character.is_ascii_alphanumeric();
    }
    !is_unigram(character) && (character.is_alphanumeric() || is_combining_mark(character))
}

/// Whether `byte` is ASCII alphanumeric or not ASCII.
#[inline]
pub fn may_start_word(byte: u8) -> bool {
    MAY_START_WORD[usize::from(byte)]
}

/// Whether no token depends on context across `byte`, so that the text on each side of it can be
/// tokenized independently.
#[inline]
pub fn is_token_boundary(byte: u8) -> bool {
    IS_TOKEN_BOUNDARY[usize::from(byte)]
}

/// Builds a lookup table of `$predicate` for every byte value.
macro_rules! build_byte_table {
    (|$byte:ident| $predicate:expr) => {{
        let mut table = [false; 256];
        let mut index = 0;
        while index < table.len() {
            let $byte = index as u8;
            table[index] = $predicate;
            index += 1;
        }
        table
    }};
}

static MAY_START_WORD: [bool; 256] =
    build_byte_table!(|byte| byte.is_ascii_alphanumeric() || !byte.is_ascii());
static IS_TOKEN_BOUNDARY: [bool; 256] = build_byte_table!(|byte| {
    !MAY_START_WORD[byte as usize] && !is_joiner(byte) && !matches!(byte, b'+' | b'#')
});
