//! The `export` command.

use std::ops::ControlFlow;

use clap::Args;

use super::open::open_history;
use crate::console::JsonLinesWriter;
use crate::error::Result;
use crate::options::{FilterOptions, RepositoryOptions};
use crate::render::json::{TextLimit, TurnJson};

pub const HELP: &str = "\
Examples:
  entire-prompts export > prompts.jsonl
  entire-prompts export --agent codex --after 2026-03-01 | jq -r .prompt";

#[derive(Args, Debug)]
pub struct ExportCommand {
    #[command(flatten)]
    filter_options: FilterOptions,
    #[command(flatten)]
    repository_options: RepositoryOptions,
}

impl ExportCommand {
    pub fn run(self) -> Result {
        let mut output = JsonLinesWriter::new();
        let mut write_result = Ok(());
        open_history(&self.repository_options)?.export(&self.filter_options.into(), |hit| {
            write_result = output.write_value(&TurnJson::new(&hit, TextLimit::Unlimited));
            if write_result.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })?;
        Ok(write_result.and_then(|()| output.flush())?)
    }
}
