//! Runs a program on a pseudo-terminal, and emulates its screen.

use std::fs::File;
use std::io::{self, Read, Write};
use std::num::NonZero;
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::thread;

use portable_pty::{Child, CommandBuilder, PtyPair, PtySize, native_pty_system};

use super::command::CommandOutput;
use super::process::{send_signal, wait_until};

pub struct PtyProcess {
    child: Box<dyn Child + Send + Sync>,
    /// The slave stays open, so that the terminal modes can be read after `child` exits.
    pty: PtyPair,
    input: Box<dyn Write + Send>,
    stdout_pipe: Option<File>,
    emulator: Arc<Mutex<vt100::Parser>>,
}

impl PtyProcess {
    /// Spawns `command` with stdin, stdout and stderr on the terminal.
    pub fn spawn(command: Command, rows: u16, columns: u16) -> Self {
        Self::spawn_with_launcher(&[], command, rows, columns)
    }

    /// Spawns `command` with stdout on a pipe, as a shell's `$(...)` does.
    pub fn spawn_with_piped_stdout(command: Command, rows: u16, columns: u16) -> Self {
        // `portable_pty` cannot redirect a stream, so a shell redirects stdout to a named pipe.
        let directory = tempfile::tempdir().unwrap();
        let fifo_path = directory.path().join("stdout");
        CommandOutput::from_command(Command::new("mkfifo").arg(&fifo_path)).expect_success();
        let launcher = ["sh", "-c", r#"exec "$@" > "$0""#, fifo_path.to_str().unwrap()];
        let mut process = Self::spawn_with_launcher(&launcher, command, rows, columns);
        process.stdout_pipe = Some(File::open(&fifo_path).unwrap());
        process
    }

    /// Spawns `command` prefixed with the arguments in `launcher`. The environment consists of
    /// `TERM` and the variables that `command` sets explicitly.
    fn spawn_with_launcher(launcher: &[&str], command: Command, rows: u16, columns: u16) -> Self {
        let mut builder = CommandBuilder::from_argv(launcher.iter().map(Into::into).collect());
        builder.get_argv_mut().push(command.get_program().into());
        builder.args(command.get_args());
        builder.cwd(command.get_current_dir().unwrap());
        builder.env_clear();
        builder.env("TERM", "xterm");
        for (name, value) in command.get_envs().filter_map(|(name, value)| Some((name, value?))) {
            builder.env(name, value);
        }

        let pty = native_pty_system().openpty(to_pty_size(rows, columns)).unwrap();
        let parser = vt100::Parser::new(to_emulator_size(rows), to_emulator_size(columns), 0);
        let emulator = Arc::new(Mutex::new(parser));
        let (mut output, shared_emulator) =
            (pty.master.try_clone_reader().unwrap(), emulator.clone());
        thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(byte_count @ 1..) = output.read(&mut buffer) {
                shared_emulator.lock().unwrap().process(&buffer[..byte_count]);
            }
        });
        let child = pty.slave.spawn_command(builder).unwrap();
        Self { child, input: pty.master.take_writer().unwrap(), pty, stdout_pipe: None, emulator }
    }

    pub fn send_keys(&mut self, keys: &str) {
        self.input.write_all(keys.as_bytes()).unwrap();
    }

    pub fn resize(&self, rows: u16, columns: u16) {
        let (emulator_rows, emulator_columns) = (to_emulator_size(rows), to_emulator_size(columns));
        self.emulator.lock().unwrap().screen_mut().set_size(emulator_rows, emulator_columns);
        self.pty.master.resize(to_pty_size(rows, columns)).unwrap();
    }

    pub fn screen(&self) -> vt100::Screen {
        self.emulator.lock().unwrap().screen().clone()
    }

    /// Waits until the screen contains `text`, and returns the screen's contents.
    #[track_caller]
    pub fn wait_for_text(&self, text: &str) -> String {
        let is_displayed = wait_until(|| self.screen().contents().contains(text));
        let contents = self.screen().contents();
        assert!(is_displayed, "timed out waiting for {text:?}; the screen contains:\n{contents}");
        contents
    }

    pub fn send_signal(&self, signal: i32) {
        send_signal(self.child.process_id().unwrap(), signal);
    }

    /// Waits for the program to exit, and asserts that it restored the terminal state.
    #[track_caller]
    pub fn wait_for_exit(mut self) -> CommandOutput {
        let stdout =
            self.stdout_pipe.take().map_or_default(|pipe| io::read_to_string(pipe).unwrap());
        let status = self.child.wait().unwrap();
        let is_restored = |screen: vt100::Screen| {
            !screen.alternate_screen() && !screen.hide_cursor() && !screen.bracketed_paste()
        };
        assert!(
            wait_until(|| is_restored(self.screen())),
            "timed out waiting for alternate_screen, hide_cursor and bracketed_paste to be reset"
        );
        let local_flags = self.pty.master.get_termios().unwrap().local_flags.bits();
        assert_ne!(local_flags & libc::ECHO, 0, "ECHO is not set in local_flags {local_flags:#x}");
        let exit_code = status.signal().is_none().then(|| status.exit_code() as i32);
        CommandOutput { exit_code, stdout, stderr: String::new() }
    }
}

impl Drop for PtyProcess {
    fn drop(&mut self) {
        // `kill` signals the process ID even after the child was reaped and the ID reused.
        if let Ok(None) = self.child.try_wait() {
            let _ = self.child.kill().and_then(|()| self.child.wait());
        }
    }
}

/// The emulator requires at least 4 rows and columns, whereas a real terminal can be smaller.
fn to_emulator_size(cell_count: u16) -> NonZero<u16> {
    NonZero::new(cell_count.max(4)).unwrap()
}

fn to_pty_size(rows: u16, columns: u16) -> PtySize {
    PtySize { rows, cols: columns, ..PtySize::default() }
}
