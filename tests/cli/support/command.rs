//! Captures the output of a process.

use std::process::Command;

use serde_json::Value;

/// The exit code and output of a process that has terminated.
#[derive(Debug)]
pub struct CommandOutput {
    /// `None` if a signal terminated the process.
    pub exit_code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl CommandOutput {
    /// Runs `command` to completion.
    pub fn from_command(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        Self {
            exit_code: output.status.code(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }

    /// Asserts that the exit code is 0, and returns stdout.
    #[track_caller]
    pub fn expect_success(self) -> String {
        assert_eq!(self.exit_code, Some(0), "{self:?}");
        self.stdout
    }

    /// Asserts that the exit code is `expected_code`, and returns stderr.
    #[track_caller]
    pub fn expect_failure(self, expected_code: i32) -> String {
        assert_eq!(self.exit_code, Some(expected_code), "{self:?}");
        self.stderr
    }

    /// Asserts that the exit code is 0, and parses stdout.
    #[track_caller]
    pub fn into_json(self) -> Value {
        serde_json::from_str(&self.expect_success()).unwrap()
    }
}
