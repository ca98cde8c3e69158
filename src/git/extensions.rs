//! Rejects unsupported repository formats, which would otherwise be read incorrectly.

use super::config::GitConfig;

/// The repository extensions that do not affect the data that this crate reads.
const IRRELEVANT_EXTENSIONS: [&str; 8] = [
    "compatobjectformat",
    "noop",
    "noop-v1",
    "partialclone",
    "preciousobjects",
    "relativeworktrees",
    "submodulepathconfig",
    "worktreeconfig",
];

/// Returns the first unsupported setting of `config`, as `KEY = VALUE`.
pub fn find_unsupported_setting(config: &GitConfig) -> Option<String> {
    const VERSION_KEY: &str = "core.repositoryFormatVersion";
    let format_setting =
        |key: &str| format!("{key} = {}", config.get_values(key).pop().unwrap_or_default());
    let version = config.get_integer(VERSION_KEY).unwrap_or(0);
    if version > 1 {
        return Some(format_setting(VERSION_KEY));
    }
    config.list_names("extensions").into_iter().find_map(|name| {
        let key = format!("extensions.{name}");
        let has_any_value =
            |values: [&str; 2]| values.iter().any(|value| config.has_value(&key, value));
        let is_supported = match name.to_ascii_lowercase().as_str() {
            "objectformat" => has_any_value(["sha1", "sha256"]),
            "refstorage" => has_any_value(["files", "reftable"]),
            // Git ignores unknown extensions in version 0.
            name => version < 1 || IRRELEVANT_EXTENSIONS.contains(&name),
        };
        (!is_supported).then(|| format_setting(&key))
    })
}
