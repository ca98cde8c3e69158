//! The masked prompt text that a turn ID hashes, if the turn is from an agent's own file and has no
//! key.
//!
//! These patterns are part of the definition of turn IDs and must not change. They are separate
//! from the redaction rules, so that changing a rule changes no ID.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::bytes::{Captures, Regex, RegexBuilder};

/// If a pattern has a capture group, only the group is masked. `NAME` expands to [`SECRET_NAME`].
const SECRET_PATTERNS: &[&str] = &[
    r"-----BEGIN [A-Z ]*PRIVATE KEY(?: BLOCK)?-----(?s:.*?-----END [A-Z ]*-----|[A-Za-z0-9+/=\r\n]*)",
    r"\b(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}\b",
    r"\b(?:gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{22,}|gl(?:pat|dt|rt|ptt)-[\w-]{20,})",
    r"\bsk-(?:(?:ant|proj|svcacct|admin|or)-[\w-]{16,}|[A-Za-z0-9]{20,}[\w-]*)",
    r"\b(?:[sr]k_(?:live|test)|whsec|sbp|sb_secret|lin_api|shp(?:at|ss|ca|pa))_[\w-]{16,}",
    r"\b(?:npm|hf|gsk|dop_v1|ntn|r8)_[A-Za-z0-9]{30,}",
    r"\b(?:xox[abeoprs]|xapp)-[A-Za-z0-9-]{10,}",
    r"\b(?:AIza[\w-]{35,}|ya29\.[\w-]{20,}|GOCSPX-[\w-]{20,}|pypi-AgE[\w-]{30,}|xai-\w{40,})",
    r"\b(?:SG\.[\w-]{20,}\.[\w-]{20,}|hvs\.[\w-]{24,}|AGE-SECRET-KEY-1[A-Z0-9]{50,})",
    r"\beyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]*",
    r"(?:hooks\.slack\.com/services|discord\.com/api/webhooks)/([\w/-]{20,})",
    r"://[^\s/:@]*:([^\s/]+)@",
    r#"(?i:authorization)["']?\s*[:=]\s*["']?(?i:bearer|basic|token) +([\w.~+/=-]{8,})"#,
    r"\bBearer +([\w.~+/=-]{20,})",
    // A secret's name followed by a quoted value, a shell assignment, or a value with a digit.
    r#"NAME["']?[ \t]*[:=][ \t]*(?:"([^"\n]{4,})"|'([^'\n]{4,})')"#,
    r#"NAME=([^\s"'`$<{(=][^\s"'`&]{3,})"#,
    r#"NAME(?:[ \t]*[:=][ \t]*| is )([A-Za-z_+/!@#%*-]{3,}[0-9][^\s"'`,;<>()]*|[^\s"'`,;<>()]*[0-9][^\s"'`,;<>()]{7,})"#,
];

const SECRET_NAME: &str = r"(?i:passw(?:or)?d|passphrase|secret|token|credentials?|(?:api|access|secret|private|account)[_ -]?key)";

/// Replaces each match with `REDACTED`, as Entire does in its copy of the prompt.
pub fn to_id_text(text: &str) -> Cow<'_, str> {
    static SECRET_REGEX: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = SECRET_PATTERNS.join("|").replace("NAME", SECRET_NAME);
        RegexBuilder::new(&pattern).unicode(false).build().unwrap()
    });
    let bytes = text.as_bytes();
    let mask_match = |captures: &Captures| {
        let full_match = captures.get_match();
        let secret = captures.iter().skip(1).flatten().next().unwrap_or(full_match);
        let prefix = &bytes[full_match.start()..secret.start()];
        [prefix, b"REDACTED", &bytes[secret.end()..full_match.end()]].concat()
    };
    match SECRET_REGEX.replace_all(bytes, mask_match) {
        Cow::Borrowed(_) => text.into(),
        Cow::Owned(masked) => String::from_utf8_lossy_owned(masked).into(),
    }
}
