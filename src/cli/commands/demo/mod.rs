//! The `demo` command.

mod repository;
mod sample;
mod transcript;

use entire_prompts::{History, Request};

use crate::console::Console;
use crate::error::{CliError, Result};
use crate::render::page::write_page;
use crate::render::why::write_why;
use crate::render::{StyledTextWriter, TextStyle};
use crate::reporter;

pub const HELP: &str = "\
Example:
  cd \"$(entire-prompts demo --json | jq -r .path)\" && entire-prompts browse";

const SEARCH_QUERY: &str = "retry backoff";
const WHY_PATH: &str = "src/retry.rs";
const WHY_LINE: u32 = 3;

const SUGGESTED_COMMANDS: &str = "\
entire-prompts search stale lock
entire-prompts list --commits main..cache --sort oldest
entire-prompts show HEAD
entire-prompts stats
entire-prompts browse";

pub fn run_demo(console: &Console) -> Result {
    let directory = tempfile::Builder::new().prefix("entire-prompts-demo-").tempdir();
    let directory = directory.map_err(CliError::with_path(&std::env::temp_dir()))?;
    repository::create_repository(directory.path(), &sample::load_sessions())?;
    let mut history = History::open(directory.path())?;
    reporter::register_listeners(&mut history);
    let request = Request::search(SEARCH_QUERY);
    let page = history.search(&request)?;
    let why = history.why(WHY_PATH.as_ref(), Some(WHY_LINE..=WHY_LINE))?;

    let path = directory.keep().to_string_lossy().into_owned();
    console.print_result(&serde_json::json!({"path": path}), |writer| {
        writer
            .write_wrapped(TextStyle::Plain, "Created a sample repository with invented sessions.");
        write_command_line(writer, &format!("search {SEARCH_QUERY}"));
        write_page(writer, &page, &request);
        write_command_line(writer, &format!("why {WHY_PATH}:{WHY_LINE}"));
        write_why(writer, &why, false);
        writer.end_line().write_wrapped(TextStyle::Bold, "Try next:");
        writer.write_wrapped(TextStyle::Plain, &format!("cd {path}\n{SUGGESTED_COMMANDS}"));
    })
}

fn write_command_line(writer: &mut StyledTextWriter, args: &str) {
    writer.end_line().write_wrapped(TextStyle::Bold, &format!("$ entire-prompts {args}"));
}
