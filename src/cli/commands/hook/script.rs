//! Generates and edits the text of hook scripts.
//!
//! Installed hooks persist across upgrades, and are recognized by [`LINE_MARKER`],
//! [`SCRIPT_HEADER`] and the text of [`format_chain_line`]. These must not change.

/// Ends every line that `hook install` adds, so that `hook uninstall` can remove it.
const LINE_MARKER: &str = " # added by entire-prompts\n";
const ENTIRE_MARKER: &str = "Entire CLI hooks";
const SHELL_NAMES: [&str; 6] = ["sh", "bash", "dash", "zsh", "ksh", "ash"];

/// Starts a script that `hook install` created. The second line identifies it.
pub const SCRIPT_HEADER: &str = "#!/bin/sh\n# Created by `entire-prompts hook install`.\n";

/// The repository-local git config key that enables the hook and stores the executable's path. The
/// script stores neither setting, since it may be tracked, or shared by all of the user's
/// repositories.
pub const EXECUTABLE_CONFIG_KEY: &str = "entire-prompts.hook";

/// Returns a line that starts `index` in the background, inherits none of git's pipes and always
/// succeeds.
pub fn format_index_line() -> String {
    let name = env!("CARGO_BIN_NAME");
    // The line tries the absolute path, since the `PATH` of a GUI git client may lack the
    // executable, and then the name, since an upgrade may move it.
    format!(
        "( (program=$(git config --local {EXECUTABLE_CONFIG_KEY}) && (\"$program\" index || {name} index)) \
         </dev/null >/dev/null 2>&1 & ){LINE_MARKER}"
    )
}

/// Returns a line that runs the hook at `path`, relative to the script, if it is executable.
pub fn format_chain_line(path: &str) -> String {
    format!(
        "kept=\"$(dirname \"$0\")/{path}\"; [ ! -x \"$kept\" ] || exec \"$kept\" \"$@\"{LINE_MARKER}"
    )
}

pub fn is_entire_hook(script: &str) -> bool {
    script.contains(ENTIRE_MARKER)
}

pub fn is_shell_script(script: &str) -> bool {
    let Some((first_line, _)) = script.split_once('\n') else { return false };
    let is_shell_path =
        |path: &str| path.rsplit('/').next().is_some_and(|name| SHELL_NAMES.contains(&name));
    first_line
        .strip_prefix("#!")
        .is_some_and(|shebang| shebang.split([' ', '\t']).any(is_shell_path))
}

/// Inserts `line` where no `exit` can precede it and it cannot determine the script's exit status.
pub fn insert_after_shebang(script: &str, line: &str) -> String {
    script.replacen('\n', &format!("\n{line}"), 1)
}

pub fn append_line(script: &str, line: &str) -> String {
    [script, if script.ends_with('\n') { "" } else { "\n" }, line].concat()
}

pub fn remove_marked_lines(script: &str) -> String {
    script.split_inclusive('\n').filter(|line| !line.ends_with(LINE_MARKER)).collect()
}
