//! Renders the status of an index.

use entire_prompts::{Gaps, History, Result, Status, Unrecognized};
use indicatif::DecimalBytes;

use super::style::TextStyle::{Bold, Plain, Success, Warning};
use super::writer::StyledTextWriter;
use super::{messages, turn};

pub fn write_status(writer: &mut StyledTextWriter, status: &Status) {
    let mut write_row =
        |label, style, text: &str| turn::write_table_row(writer, label, style, text);
    write_row("holds", Bold, &format_index_totals(status));
    write_row("agents", Plain, &format_value_counts(&status.agents));
    write_row("sources", Plain, &format_value_counts(&status.sources));
    write_row("kinds", Plain, &format_value_counts(&status.kinds));
    match format_gaps(&status.gaps).as_str() {
        "" => write_row("gaps", Success, "none"),
        gaps => write_row("gaps", Warning, gaps),
    }
    write_row("undecoded", Warning, &format_unrecognized(&status.unrecognized, "\n"));
    write_row("problems", Warning, &status.problems.join("\n"));
    write_row("size", Plain, &format_size(status));
    let Status { generation, format_version, .. } = status;
    let time = turn::format_local_time(status.updated_at);
    write_row(
        "updated",
        Plain,
        &format!("{time}, generation {generation}, format {format_version}"),
    );
    write_row("location", Plain, &status.location.to_string_lossy());
}

pub fn format_index_totals(status: &Status) -> String {
    messages::format_turn_totals(status.turns, status.sessions, status.checkpoints)
}

pub fn format_size(status: &Status) -> String {
    let segments = messages::format_count(status.segments, "segment");
    let size = format!("{} in {segments}", DecimalBytes(status.bytes));
    match status.deleted_turns {
        0 => size,
        count => format!("{size}, with {}", messages::format_count(count, "deleted turn")),
    }
}

/// Appends to the `message` of an empty result which data of `history` could not be decoded, if any.
pub fn append_unrecognized(message: String, history: &History) -> Result<String> {
    Ok(match format_unrecognized(&history.unrecognized()?, "; ").as_str() {
        "" => message,
        counts => format!(
            "{message}\nTurns may be missing: this release cannot decode some data of {counts}."
        ),
    })
}

fn format_unrecognized(unrecognized: &[Unrecognized], separator: &str) -> String {
    let format_entry = |entry: &Unrecognized| {
        let counts = [
            (entry.records, "unrecognized record", ""),
            (entry.sessions_without_turns, "session", " without a recognized prompt"),
        ];
        let version = entry.version.as_deref().unwrap_or("(unknown version)");
        format!("{} {version}: {}", entry.agent, format_nonzero_counts(&counts, ", "))
    };
    Vec::from_iter(unrecognized.iter().map(format_entry)).join(separator)
}

fn format_value_counts(value_counts: &[(String, u64)]) -> String {
    let format_entry =
        |(value, count): &(_, _)| format!("{value} {}", messages::format_number(*count));
    value_counts.iter().map(format_entry).collect::<Vec<_>>().join(", ")
}

/// Returns one line for each nonzero count in `gaps`.
fn format_gaps(gaps: &Gaps) -> String {
    let categories = [
        (gaps.missing_blobs, "missing blob", " (indexed once fetched)"),
        (gaps.unreadable_records, "unreadable record", ""),
        (gaps.unknown_formats, "transcript", " in an unknown format"),
    ];
    format_nonzero_counts(&categories, "\n")
}

/// Each of `counts` has a number, its noun and a suffix.
fn format_nonzero_counts(counts: &[(u64, &str, &str)], separator: &str) -> String {
    let nonzero_counts = counts.iter().filter(|(count, ..)| *count > 0);
    let phrases =
        nonzero_counts.map(|(count, noun, suffix)| messages::format_count(*count, noun) + suffix);
    Vec::from_iter(phrases).join(separator)
}
