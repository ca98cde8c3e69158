//! `hook install` and `hook uninstall`, in combination with other hooks.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::support::{CommandOutput, TestRepo, wait_until};

const HOOK_PATH: &str = ".git/hooks/post-commit";
const BACKUP_PATH: &str = ".git/hooks/post-commit.pre-entire";
const USER_HOOK_SCRIPT: &str = "#!/bin/sh -e\necho \"user $(basename \"$0\")\" >> ../log\nexit 0";

type HookSetup<'a> = &'a dyn Fn(&TestRepo);

fn write_script(repo: &TestRepo, path: &str, text: &str) {
    repo.write_file(path, text);
    fs::set_permissions(repo.path().join(path), fs::Permissions::from_mode(0o750)).unwrap();
}

/// Modifies the hook as `entire enable` does.
fn enable_entire(repo: &TestRepo) {
    let (hook, backup) = (repo.path().join(HOOK_PATH), repo.path().join(BACKUP_PATH));
    if fs::read_to_string(&hook).is_ok_and(|text| !text.contains("Entire CLI hooks"))
        && !backup.exists()
    {
        fs::rename(hook, &backup).unwrap();
    }
    let chained_call =
        if backup.exists() { "\"$(dirname \"$0\")/post-commit.pre-entire\" \"$@\"\n" } else { "" };
    write_script(
        repo,
        HOOK_PATH,
        &format!("#!/bin/sh\n# Entire CLI hooks\necho entire >> ../log\n{chained_call}"),
    );
}

/// Commits, waits until the index exists, and returns the log of the other hooks.
#[track_caller]
fn commit_and_index(repo: &TestRepo) -> String {
    let (index, log) = (repo.index_directory(), repo.home().join("log"));
    let _ = (fs::remove_dir_all(&index), fs::remove_file(&log));
    repo.commit_files("Work", &[]);
    assert!(
        wait_until(|| index.join("manifest").exists()),
        "timed out waiting for a manifest in {index:?}"
    );
    assert_eq!(repo.run_json(&["index"])["turns"], 1);
    fs::read_to_string(log).unwrap_or_default()
}

/// Returns the name, mode and content of each file in the hooks directory.
fn snapshot_hooks(repo: &TestRepo) -> Vec<(String, u32, Option<Vec<u8>>)> {
    let entries = fs::read_dir(repo.path().join(".git/hooks")).unwrap().map(Result::unwrap);
    let mut hook_files: Vec<_> = entries
        .map(|entry| {
            (
                entry.file_name().into_string().unwrap(),
                entry.metadata().unwrap().permissions().mode(),
                fs::read(entry.path()).ok(),
            )
        })
        .collect();
    hook_files.sort();
    hook_files
}

#[test]
fn install_preserves_existing_hook_and_uninstall_restores_it() {
    let awk_script = "#!/usr/bin/awk -f\nBEGIN { print \"awk\" >> \"../log\" }\n";
    let cases: [(HookSetup, &str); 7] = [
        (&|_| {}, ""),
        (&|repo| write_script(repo, HOOK_PATH, USER_HOOK_SCRIPT), "user post-commit\n"),
        (&|repo| write_script(repo, HOOK_PATH, awk_script), "awk\n"),
        (&|repo| repo.write_file(HOOK_PATH, USER_HOOK_SCRIPT), ""),
        (&enable_entire, "entire\n"),
        (
            &|repo| (write_script(repo, HOOK_PATH, awk_script), enable_entire(repo)).1,
            "entire\nawk\n",
        ),
        (
            &|repo| {
                write_script(repo, "shared.sh", USER_HOOK_SCRIPT);
                symlink("../../shared.sh", repo.path().join(HOOK_PATH)).unwrap();
            },
            "user post-commit\n",
        ),
    ];
    for (set_up_hooks, log) in cases {
        let repo = TestRepo::with_prompts(&["hello"]);
        set_up_hooks(&repo);
        let before_install = snapshot_hooks(&repo);
        repo.run_cli(&["hook", "install"]).expect_success();
        let after_first_install = snapshot_hooks(&repo);
        repo.run_cli(&["hook", "install"]).expect_success();
        assert_eq!(snapshot_hooks(&repo), after_first_install);
        assert_eq!(commit_and_index(&repo), log);
        assert!(repo.run_cli(&["hook", "uninstall"]).expect_success().starts_with("Removed"));
        assert_eq!(snapshot_hooks(&repo), before_install);
        assert!(
            repo.run_cli(&["hook", "uninstall"]).expect_success().starts_with("There was no hook")
        );
    }
}

#[test]
fn hook_runs_when_installed_before_or_after_entire_enable() {
    for (is_entire_installed_first, has_user_hook) in
        [(false, false), (false, true), (true, false), (true, true)]
    {
        let repo = TestRepo::with_prompts(&["hello"]);
        if has_user_hook {
            write_script(&repo, HOOK_PATH, USER_HOOK_SCRIPT);
        }
        if is_entire_installed_first {
            enable_entire(&repo);
        }
        repo.run_cli(&["hook", "install"]).expect_success();
        enable_entire(&repo);
        let log = if has_user_hook { "entire\nuser post-commit.pre-entire\n" } else { "entire\n" };
        assert_eq!(commit_and_index(&repo), log);
        repo.run_cli(&["hook", "uninstall"]).expect_success();
        assert_eq!(
            fs::read_to_string(repo.path().join(BACKUP_PATH)).ok().as_deref(),
            has_user_hook.then_some(USER_HOOK_SCRIPT)
        );
    }
}

#[test]
fn install_uses_core_hooks_path_from_subdirectory() {
    let repo = TestRepo::with_prompts(&["hello"]);
    repo.run_git(&["config", "core.hooksPath", "it's hooks"]);
    repo.enter_directory("app/src").run_cli(&["hook", "install"]).expect_success();
    assert!(repo.path().join("it's hooks/post-commit").exists());
    commit_and_index(&repo);
}

#[test]
fn commit_does_not_wait_for_binary_or_require_it() {
    let repo = TestRepo::with_prompts(&["hello"]);
    let program = repo.home().join("it's $(here)");
    CommandOutput::from_command(
        repo.build_program_command("cp").arg(env!("CARGO_BIN_EXE_entire-prompts")).arg(&program),
    )
    .expect_success();
    CommandOutput::from_command(repo.build_program_command(&program).args(["hook", "install"]))
        .expect_success();
    // This stub blocks on the FIFO until the commit has finished.
    CommandOutput::from_command(repo.build_program_command("mkfifo").arg("../fifo"))
        .expect_success();
    write_script(&repo, program.to_str().unwrap(), "#!/bin/sh\nread line < ../fifo\n");
    repo.commit_files("Work", &[]);
    repo.write_file("../fifo", "open\n");
    fs::remove_file(program).unwrap();
    let commit = CommandOutput::from_command(repo.build_program_command("git").args([
        "commit",
        "--quiet",
        "--allow-empty",
        "-m",
        "More",
    ]));
    assert_eq!((commit.exit_code, commit.stderr.as_str()), (Some(0), ""));
}

#[test]
fn shared_hook_has_no_machine_path_and_indexes_only_repositories_that_installed_it() {
    let repo = TestRepo::with_prompts(&["hello"]);
    let (unrelated, hooks) = (repo.create_sibling("unrelated"), repo.home().join("hooks"));
    repo.run_git(&["config", "--global", "core.hooksPath", hooks.to_str().unwrap()]);
    repo.run_cli(&["hook", "install"]).expect_success();
    let script = fs::read_to_string(hooks.join("post-commit")).unwrap();
    assert!(!script.contains(env!("CARGO_BIN_EXE_entire-prompts")), "{script}");
    // Without the `&`, the script has finished when the shell exits.
    let run_hook = |repo: &TestRepo| {
        repo.build_program_command("sh")
            .args(["-c", &script.replace(" & )", " )")])
            .status()
            .unwrap();
        repo.index_directory().exists()
    };
    assert!(!run_hook(&unrelated));
    assert!(run_hook(&repo));
}
