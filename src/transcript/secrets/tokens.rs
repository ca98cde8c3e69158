//! Tokens whose own format identifies them.

use super::values::{
    MAX_SCAN_BYTES, ScannedValue, Span, has_long_run, is_generated_key, is_random, is_token_byte,
    is_word_start, scan_backward, scan_forward,
};

/// Tokens that consist of one of some prefixes and a body.
pub struct TokenFormat {
    /// The space-separated token prefixes.
    pub prefixes: &'static str,
    min_body_length: usize,
    /// The bytes of a body besides letters, digits, `_` and `-`.
    extra_bytes: &'static [u8],
    kind: PrefixKind,
}

#[derive(PartialEq)]
enum PrefixKind {
    /// The prefix is unique to tokens, so even a truncated token is recognized.
    Distinctive,
    /// The prefix also occurs in ordinary identifiers.
    Ambiguous,
    /// The part of a URL before the token, which is not masked.
    Url,
}

pub static TOKEN_FORMATS: [TokenFormat; 7] = [
    TokenFormat {
        prefixes: "ghp_ gho_ ghu_ ghr_ github_pat_ sk-ant- sk-proj- sk-svcacct- sk-admin- sk-or- \
            sk_live_ sk_test_ rk_live_ rk_test_ whsec_ sb_secret_ lin_api_ shpat_ shpss_ shpca_ shppa_ \
            xoxa- xoxb- xoxc- xoxe- xoxp- xoxr- xoxs- xapp- AIza GOCSPX- pypi-AgE AGE-SECRET-KEY-1 \
            dop_v1_ doo_v1_ dckr_pat_ sq0atp- sq0csp- PMAK- NRAK- tskey- nvapi- pplx- tvly- lsv2_ \
            glsa_ figd_ pscale_pw_ pscale_tkn_ xkeysib- rubygems_",
        min_body_length: 8,
        extra_bytes: b"",
        kind: PrefixKind::Distinctive,
    },
    TokenFormat {
        prefixes: "ghs_ glpat- gldt- glrt- glptt- ya29. hvs. hvb. dp.pt. dp.st. sk.eyJ",
        min_body_length: 12,
        extra_bytes: b".",
        kind: PrefixKind::Distinctive,
    },
    TokenFormat {
        prefixes: "AKIA ASIA ABIA ACCA",
        min_body_length: 16,
        extra_bytes: b"",
        kind: PrefixKind::Distinctive,
    },
    TokenFormat {
        // The last two are the Base64 encodings of the starts of PEM and OpenSSH files.
        prefixes: "sntrys_ sntryu_ ATATT3 fm2_ glc_ ops_eyJ xoxd- LS0tLS1CRUdJTi b3BlbnNzaC1rZXktdjE",
        min_body_length: 20,
        extra_bytes: b"+/=%",
        kind: PrefixKind::Distinctive,
    },
    TokenFormat {
        prefixes: "sk- sk_ npm_ hf_ gsk_ ntn_ r8_ sbp_ xai- re_ nfp_ vcp_ pul- dapi csk- pcsk_ secret_",
        min_body_length: 20,
        extra_bytes: b"",
        kind: PrefixKind::Ambiguous,
    },
    TokenFormat {
        prefixes: "eyJ SG. AQ. 1//0",
        min_body_length: 30,
        extra_bytes: b".",
        kind: PrefixKind::Ambiguous,
    },
    TokenFormat {
        prefixes: "hooks.slack.com/services/ hooks.slack.com/triggers/ discord.com/api/webhooks/ \
            discordapp.com/api/webhooks/",
        min_body_length: 20,
        extra_bytes: b"/",
        kind: PrefixKind::Url,
    },
];

impl TokenFormat {
    pub fn find_token(&self, text: &[u8], prefix: Span) -> Option<Span> {
        if !is_word_start(text, prefix.start) {
            return None;
        }
        let is_body_byte = |byte| is_token_byte(byte) || self.extra_bytes.contains(&byte);
        let body = &text[prefix.end..scan_forward(text, prefix.end, MAX_SCAN_BYTES, is_body_byte)];
        let is_token = body.len() >= self.min_body_length
            && match self.kind {
                PrefixKind::Ambiguous => {
                    has_long_run(body) && is_generated_key(body)
                        || body.len() >= 32 && is_random(body)
                }
                _ => has_long_run(body) || is_random(body),
            };
        is_token.then(|| {
            let end = scan_forward(text, prefix.end, usize::MAX, is_body_byte);
            let start = if self.kind == PrefixKind::Url { prefix.end } else { prefix.start };
            start..scan_backward(text, end, usize::MAX, |byte| byte == b'.')
        })
    }
}

pub fn find_bearer_token(text: &[u8], scheme: Span) -> Option<Span> {
    let value = ScannedValue::scan(text, scheme.end, b",;");
    (is_generated_key(value.bytes) && !value.is_placeholder()).then_some(value.span)
}

/// The format is the bot's decimal ID, `:AA` and a key.
pub fn find_telegram_token(text: &[u8], separator: Span) -> Option<Span> {
    let start = scan_backward(text, separator.start, 16, |byte| byte.is_ascii_digit());
    let end = scan_forward(text, separator.end, MAX_SCAN_BYTES, is_token_byte);
    (separator.start - start >= 6 && end - separator.end >= 20).then_some(start..end)
}

/// The format is the encoded ID, timestamp and signature, with dots between them.
pub fn find_discord_token(text: &[u8], timestamp_start: Span) -> Option<Span> {
    let (first_dot, second_dot) = (timestamp_start.start, timestamp_start.start + 7);
    if text.get(second_dot) != Some(&b'.') {
        return None;
    }
    let start = scan_backward(text, first_dot, 32, is_token_byte);
    let end = scan_forward(text, second_dot + 1, MAX_SCAN_BYTES, is_token_byte);
    let has_lengths = (24..=28).contains(&(first_dot - start)) && end - second_dot > 27;
    (has_lengths && b"MNO".contains(&text[start]) && is_generated_key(&text[start..end]))
        .then_some(start..end)
}
