//! Tests of machine text removal and `prompt.txt` parsing.

use super::support::{build_user_record, decode_records};
use crate::transcript::agents::ANY_AGENT_FILTER;
use crate::transcript::prompt_file::parse_entries;

#[test]
fn extract_user_text_removes_machine_text() {
    for (text, expected) in [
        ("<system-reminder>zq</system-reminder>", ""),
        (
            "<system_instruction>a</system_instruction>\n<system-instruction>b</system-instruction> go",
            "go",
        ),
        ("fix it\n<system-reminder>\nzq\n</system-reminder>", "fix it"),
        ("<system-reminder>zq</system-reminder>[Request interrupted by user]", ""),
        ("<task-notification>zq</task-notification>\nRead the file.", ""),
        (
            "<command-message>x</command-message>\n<command-name>/plan</command-name>\n<command-args>a <b></command-args>",
            "/plan a <b>",
        ),
        ("<command-name>/clear</command-name><command-args></command-args>", "/clear"),
        ("# Diff comments:\nzq\n## My request for Codex:\ngo", "go"),
        ("<attached_files>zq</attached_files>\n<user_query>go</user_query>", "go"),
        (
            "Implement the following plan:\n\n# P\n\nIf you need specific details from before exiting plan mode, zq",
            "Implement the following plan:\n\n# P",
        ),
        ("Tool loaded.", ""),
    ] {
        assert_eq!(ANY_AGENT_FILTER.extract_user_text(text, false), expected);
    }
}

#[test]
fn extract_user_text_keeps_text_resembling_machine_text() {
    for text in [
        "<Esc> closes it",
        "<div>hi</div>",
        "[Image #1] align this",
        "# Heading\n\ntext",
        "Tool loaded. Why does it say that?",
        "why does <system-reminder> show?",
        "strip `<system-reminder>x</system-reminder>` too",
        "parse this:\n```\n<heartbeat>1</heartbeat>\n```",
    ] {
        assert_eq!(ANY_AGENT_FILTER.extract_user_text(text, false), text);
    }
}

#[test]
fn prompt_file_splits_only_between_messages() {
    let file = [
        "\u{feff}yes",
        "yes",
        "<task-notification>a",
        "b</task-notification>",
        "Base directory for this skill: /s\n\n# Skill",
        "## Step 2\n\n---",
        &format!("# Review\n\nYou are a reviewer.{}", " Be thorough.".repeat(40)),
        "# Plan",
        "## Tests",
        "",
        "commit",
    ]
    .join("\n\n---\n\n");
    for file in [file.replace('\n', "\r\n"), file] {
        let texts: Vec<_> =
            parse_entries(file.as_bytes()).into_iter().map(|entry| entry.text).collect();
        assert_eq!(texts, ["yes", "yes", "# Plan\n\n---\n\n## Tests", "commit"]);
    }
}

#[test]
fn transcript_fingerprints_cover_all_entries_of_its_messages() {
    let slash_command =
        "<command-name>/plan</command-name><command-args>a\n\n---\n\nb</command-args>";
    let summary = "This session is being continued from a previous one.\n\n---\n\nzq";
    let transcript = decode_records(&[
        build_user_record(slash_command),
        build_user_record(summary),
        build_user_record("one  two"),
    ]);
    let file = ["/plan a\n\n---\n\nb", summary, "one\ntwo", "new"].join("\n\n---\n\n");
    let mut new_entries = parse_entries(file.as_bytes());
    new_entries.retain(|entry| !transcript.prompt_fingerprints.contains(&entry.fingerprint));
    assert_eq!(new_entries.iter().map(|entry| &entry.text).collect::<Vec<_>>(), ["new"]);
}
