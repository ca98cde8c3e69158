//! The `hook install` and `hook uninstall` commands.

mod directory;
mod script;

use std::path::{Path, PathBuf};

use clap::Subcommand;
use entire_prompts::{GitCommand, sys};
use serde_json::json;

use self::directory::HooksDirectory;
use super::open::open_current_history;
use crate::console::Console;
use crate::error::Result;

pub const HELP: &str = "\
The hook is optional: it only runs in advance the update that the next command would run.
It preserves any existing post-commit hook, including Entire's, and respects core.hooksPath.

Examples:
  entire-prompts hook install
  entire-prompts hook uninstall";

#[derive(Debug, Subcommand)]
pub enum HookCommand {
    /// Add a line to the post-commit hook
    #[command(after_help = HELP)]
    Install,
    /// Restore the hooks to their state before the installation
    #[command(after_help = HELP)]
    Uninstall,
}

impl HookCommand {
    #[cold]
    pub fn run(self, console: &Console) -> Result {
        // Outside a repository, this returns the same error as every other command.
        let common_dir = &open_current_history()?.location().common_dir;
        let path = find_hooks_directory()?;
        let directory = HooksDirectory::new(&path);
        let message_prefix = match self {
            Self::Install => {
                directory.install_hook().map(|()| "Installed the post-commit hook in")?
            }
            Self::Uninstall if directory.uninstall_hook()? => "Removed the post-commit hook from",
            Self::Uninstall => "There was no hook for entire-prompts in",
        };
        let is_installed = matches!(self, Self::Install);
        configure_hook(common_dir, is_installed)?;
        let result_json = json!({"installed": is_installed, "hooks": path.to_string_lossy()});
        console.print_message(&result_json, &format!("{message_prefix} {}", path.display()))
    }
}

/// Enables or disables the hook for the repository at `common_dir` alone.
fn configure_hook(common_dir: &Path, is_enabled: bool) -> Result {
    let create_command = || GitCommand::with_git_dir(common_dir).args(["config", "--local"]);
    let key = script::EXECUTABLE_CONFIG_KEY;
    if is_enabled {
        create_command().args(["--replace-all", key]).args([std::env::current_exe()?]).run()?;
    } else if create_command().args(["--get", key]).run_query()?.is_some() {
        create_command().args(["--unset-all", key]).run()?;
    }
    Ok(())
}

fn find_hooks_directory() -> Result<PathBuf> {
    let args = ["rev-parse", "--path-format=absolute", "--git-path", "hooks"];
    let stdout = GitCommand::from_environment().args(args).run()?;
    Ok(sys::fs::path_from_bytes(stdout.strip_suffix(b"\n").unwrap_or(&stdout)).to_owned())
}
