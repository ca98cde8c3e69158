//! Isolates a test that calls the library in-process from the developer's environment.

use std::{env, fs, thread};

use super::process::wait_until;
use super::repo::TestRepo;

/// Set in the child process.
const MARKER_VARIABLE: &str = "ENTIRE_PROMPTS_TEST_IS_ISOLATED";

/// Runs `test_body` in a child process that has a scratch `HOME` and executes only the current
/// test. A deadlock in `test_body` fails with a timeout.
#[track_caller]
pub fn run_isolated(test_body: impl FnOnce()) {
    run_isolated_with_env(&[], test_body);
}

/// Like [`run_isolated`], with `variables` added to the environment of the child process.
#[track_caller]
pub fn run_isolated_with_env(variables: &[(&str, &str)], test_body: impl FnOnce()) {
    if env::var_os(MARKER_VARIABLE).is_some() {
        return test_body();
    }
    let scratch_repo = TestRepo::new();
    let log_path = scratch_repo.home().join("test.log");
    let log_file = fs::File::create(&log_path).unwrap();
    let mut command = scratch_repo.build_program_command(env::current_exe().unwrap());
    command.args(["--exact", thread::current().name().unwrap(), "--nocapture"]);
    command.env(MARKER_VARIABLE, "1").envs(variables.iter().copied());
    let mut child = command.stdout(log_file.try_clone().unwrap()).stderr(log_file).spawn().unwrap();
    let has_exited = wait_until(|| child.try_wait().unwrap().is_some());
    child.kill().unwrap();
    let (status, log) = (child.wait().unwrap(), fs::read_to_string(log_path).unwrap());
    assert!(has_exited, "the test timed out:\n{log}");
    assert!(status.success() && log.contains(" 1 passed"), "{log}");
}
