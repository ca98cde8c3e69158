//! Formats Markdown tables and their values.

use std::time::Duration;

/// Prints a table's heading, description and header row. `columns` are separated by ` | `.
pub fn print_table_header(title: &str, description: &str, columns: &str) {
    let delimiters = "---:|".repeat(columns.matches('|').count());
    println!("\n### {title}\n\n{description}\n\n| {columns} |\n|---|{delimiters}");
}

/// Prints a table row of values that implement `Display`.
macro_rules! print_row {
    ($($cell:expr),+ $(,)?) => {
        println!("| {} |", [$($cell.to_string()),+].join(" | "))
    };
}
pub(crate) use print_row;

pub fn format_duration(duration: Duration) -> String {
    match duration.as_secs_f64() {
        seconds @ 1.0.. => format!("{} s", format_number(seconds)),
        seconds @ 1e-3.. => format!("{} ms", format_number(seconds * 1e3)),
        seconds => format!("{} µs", format_number(seconds * 1e6)),
    }
}

pub fn format_size(bytes: u64) -> String {
    match bytes as f64 {
        bytes @ 1e9.. => format!("{} GB", format_number(bytes / 1e9)),
        bytes @ 1e6.. => format!("{} MB", format_number(bytes / 1e6)),
        bytes => format!("{} kB", format_number(bytes / 1e3)),
    }
}

/// Formats `value` as a multiple of `baseline`, or as a fraction if the ratio is below 0.5.
pub fn format_ratio(value: Duration, baseline: Duration) -> String {
    match value.div_duration_f64(baseline) {
        ratio @ ..0.5 => format!("1/{}", format_number(1.0 / ratio)),
        ratio => format!("{ratio:.2}×"),
    }
}

/// Formats `value` with three significant digits.
fn format_number(value: f64) -> String {
    let precision = [1.0, 10.0, 100.0].into_iter().filter(|&limit| value < limit).count();
    format!("{value:.precision$}")
}
