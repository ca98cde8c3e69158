//! Runs the binary in a test repository and parses its output.

use std::process::Command;

use serde_json::Value;

use super::command::CommandOutput;
use super::repo::TestRepo;

impl TestRepo {
    /// Returns a command that runs the binary with `args` in this directory.
    pub fn build_command(&self, args: &[&str]) -> Command {
        let mut command = self.build_program_command(env!("CARGO_BIN_EXE_entire-prompts"));
        command.args(args);
        command
    }

    pub fn run_cli(&self, args: &[&str]) -> CommandOutput {
        CommandOutput::from_command(&mut self.build_command(args))
    }

    /// Runs the binary with `args` and `--json`, asserts success, and parses stdout.
    #[track_caller]
    pub fn run_json(&self, args: &[&str]) -> Value {
        self.run_cli(&[args, &["--json"]].concat()).into_json()
    }

    /// Returns the prompts in the results of `search`, `list` or `why`, in result order.
    #[track_caller]
    pub fn query_prompts(&self, args: &[&str]) -> Vec<String> {
        extract_strings(&self.run_json(args)["results"], "prompt")
    }

    /// Returns all turns except subagent turns, untruncated and with replies, oldest first.
    #[track_caller]
    pub fn export_turns(&self) -> Vec<Value> {
        let jsonl = self.run_cli(&["export"]).expect_success();
        jsonl.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// Returns the `fields` of each exported turn, separated by ` | `, with `-` for null.
    #[track_caller]
    pub fn export_fields(&self, fields: &[&str]) -> Vec<String> {
        let format_turn = |turn: &Value| {
            Vec::from_iter(fields.iter().map(|field| format_value(&turn[field]))).join(" | ")
        };
        self.export_turns().iter().map(format_turn).collect()
    }

    #[track_caller]
    pub fn read_index_status(&self) -> Value {
        self.run_json(&["index", "status"])
    }

    /// Refreshes the index, and asserts that it equals a full rebuild.
    #[track_caller]
    pub fn assert_index_valid(&self) {
        self.run_cli(&["index", "update"]).expect_success();
        self.run_cli(&["index", "verify"]).expect_success();
    }
}

/// Returns the string `field` of each object in `array`.
#[track_caller]
pub fn extract_strings(array: &Value, field: &str) -> Vec<String> {
    array.as_array().unwrap().iter().map(|item| item[field].as_str().unwrap().into()).collect()
}

fn format_value(value: &Value) -> String {
    match value {
        Value::Null => "-".into(),
        Value::String(text) => text.clone(),
        Value::Array(items) => Vec::from_iter(items.iter().map(format_value)).join(","),
        other => other.to_string(),
    }
}
