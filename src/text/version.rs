//! The analyzer's identity. The manifest records both constants, and an index is searched only if
//! both match.

/// Increment this whenever the terms or positions of any text change. That includes a change to
/// the tables of `unicode-normalization` or to the rules of `rust-stemmers`.
pub const ANALYZER_VERSION: u32 = 2;

/// The major, minor and update version of the Unicode tables in `std`, which define letters, digits
/// and case. They change with the toolchain, independently of `ANALYZER_VERSION`.
pub const UNICODE_VERSION: (u8, u8, u8) = char::UNICODE_VERSION;

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the version that `Cargo.toml` pins `dependency` to. Panics if it is not pinned.
    fn read_pinned_version(dependency: &str) -> &'static str {
        let (_, declaration) = include_str!("../../Cargo.toml").rsplit_once(dependency).unwrap();
        let requirement = declaration.split('"').nth(1).unwrap();
        (requirement.strip_prefix('='))
            .unwrap_or_else(|| panic!("{dependency} must be pinned, but requires {requirement}"))
    }

    /// Does not check `UNICODE_VERSION`: the manifest records it, so any toolchain is valid.
    #[test]
    fn dependency_versions_match_those_specified_for_analyzer_version() {
        let (major, minor, update) = unicode_normalization::UNICODE_VERSION;
        let expected_row = format!(
            "| {ANALYZER_VERSION} | {} | {major}.{minor}.{update} | {} |",
            read_pinned_version("unicode-normalization"),
            read_pinned_version("rust-stemmers"),
        );
        let row_prefix = format!("| {ANALYZER_VERSION} |");
        let specification = include_str!("../../format/analyzer.md");
        let rows: Vec<_> =
            specification.lines().filter(|row| row.starts_with(&row_prefix)).collect();
        assert_eq!(
            rows,
            [expected_row],
            "a dependency that determines terms differs from format/analyzer.md: increment \
             ANALYZER_VERSION and add a row for it"
        );
    }
}
