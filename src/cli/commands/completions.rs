//! The `completions` command.

use std::io::{self, Write};

use clap_complete::Shell;

use crate::error::Result;

pub const HELP: &str = "\
Examples:
  source <(entire-prompts completions bash)
  entire-prompts completions zsh > ~/.zfunc/_entire-prompts
  entire-prompts completions fish > ~/.config/fish/completions/entire-prompts.fish";

pub fn print_script(shell: Shell, mut root_command: clap::Command) -> Result {
    // The script is buffered because `generate` panics on a write error.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut root_command, env!("CARGO_BIN_NAME"), &mut script);
    let mut stdout = io::stdout();
    Ok(stdout.write_all(&script).and_then(|()| stdout.flush())?)
}
