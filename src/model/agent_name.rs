//! Comparison of agent names.

/// Returns the lowercased alphanumeric characters of `name`, so that `Claude Code`, `claude-code`
/// and `CLAUDE_CODE` compare equal. Compare two results with [`Iterator::eq`].
pub fn normalize_agent_name(name: &str) -> impl Iterator<Item = char> + Clone {
    name.chars().flat_map(char::to_lowercase).filter(|character| character.is_alphanumeric())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn normalize_agent_name_ignores_case_and_separators() {
        for name in ["Claude Code", "claude-code", "CLAUDE_CODE", "claude.code"] {
            assert_eq!(String::from_iter(normalize_agent_name(name)), "claudecode");
        }
        assert_eq!(String::from_iter(normalize_agent_name("Éditeur 2")), "éditeur2");
    }
}
