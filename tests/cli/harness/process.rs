//! Runs the `smemlens` binary from the repository's root and collects what it prints.

use std::collections::BTreeMap;
use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, OnceLock};

use serde_json::Value;

use super::files::SCRATCH_PREFIX;

/// The outcome of one command. Its assertions can be chained, and a failure shows the command and its output.
#[derive(Clone)]
pub struct Run {
    /// The command's arguments, for failure messages.
    arguments: String,
    /// The exit status, or -1 if a signal ended the process.
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    /// Asserts the exit status.
    #[track_caller]
    pub fn assert_status(&self, expected: i32) -> &Self {
        assert_eq!(self.status, expected, "the exit status of {self}");
        self
    }

    /// Asserts that standard output contains `words`.
    #[track_caller]
    pub fn assert_stdout_says(&self, words: &str) -> &Self {
        assert!(self.stdout.contains(words), "{words:?} is not in the stdout of {self}");
        self
    }

    /// Asserts that standard output does not contain `words`.
    #[track_caller]
    pub fn assert_stdout_lacks(&self, words: &str) -> &Self {
        assert!(!self.stdout.contains(words), "{words:?} is in the stdout of {self}");
        self
    }

    /// Asserts that nothing was printed on standard output.
    #[track_caller]
    pub fn assert_no_stdout(&self) -> &Self {
        assert!(self.stdout.is_empty(), "expected no stdout from {self}");
        self
    }

    /// Asserts that standard error contains `words`.
    #[track_caller]
    pub fn assert_stderr_says(&self, words: &str) -> &Self {
        assert!(self.stderr.contains(words), "{words:?} is not in the stderr of {self}");
        self
    }

    /// Asserts exit status 2, which stands for bad input or usage, and that standard error gives this reason.
    #[track_caller]
    pub fn assert_error(&self, reason: &str) -> &Self {
        self.assert_status(2).assert_stderr_says(reason)
    }

    /// Parses standard output as JSON, whatever the exit status.
    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_str(&self.stdout) {
            Ok(answer) => answer,
            Err(error) => panic!("expected JSON ({error}) from {self}"),
        }
    }
}

impl std::fmt::Display for Run {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{}\n--- stdout\n{}--- stderr\n{}", self.arguments, self.stdout, self.stderr)
    }
}

/// Prepares a command whose output depends neither on the terminal nor on whether the machine has CUDA.
pub fn command(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_smemlens"));
    command.args(arguments).current_dir(env!("CARGO_MANIFEST_DIR"));
    for variable in ["COLUMNS", "NO_COLOR", "CLICOLOR_FORCE", "CLICOLOR", "CUDACXX", "CUDA_HOME", "SMEMLENS_LOG"] {
        command.env_remove(variable);
    }
    let path = std::env::var_os("PATH").unwrap_or_default();
    let without_nvcc = std::env::split_paths(&path).filter(|folder| !folder.join("nvcc").exists());
    command.env("PATH", std::env::join_paths(without_nvcc).unwrap());
    command
}

/// Starts a prepared command, gives it `stdin`, and waits for it to end.
pub fn finish(command: &mut Command, stdin: &[u8]) -> Run {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    // The child may refuse its input before reading all of it.
    child.stdin.take().unwrap().write_all(stdin).ok();
    let output = child.wait_with_output().unwrap();
    Run {
        arguments: format!("{:?}", command.get_args().collect::<Vec<_>>()),
        status: output.status.code().unwrap_or(-1),
        stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
        stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
    }
}

/// Runs the binary with these arguments.
///
/// A command that names no scratch folder reads only files that never change, so it runs once and all tests share its
/// outcome. Use [`finish`] to run such a command again.
pub fn run(arguments: &[&str]) -> Run {
    static OUTCOMES: Mutex<BTreeMap<String, Arc<OnceLock<Run>>>> = Mutex::new(BTreeMap::new());

    if arguments.iter().any(|argument| argument.contains(SCRATCH_PREFIX)) {
        return finish(&mut command(arguments), &[]);
    }
    // The map is unlocked before the command runs, so only tests that need the same command wait for each other.
    let outcome = Arc::clone(OUTCOMES.lock().unwrap().entry(format!("{arguments:?}")).or_default());
    outcome.get_or_init(|| finish(&mut command(arguments), &[])).clone()
}

/// Runs the binary with `stdin` on its standard input.
pub fn run_with_stdin(arguments: &[&str], stdin: impl AsRef<[u8]>) -> Run {
    finish(&mut command(arguments), stdin.as_ref())
}

/// Returns the standard output of a command that must succeed.
#[track_caller]
pub fn text(arguments: &[&str]) -> String {
    run(arguments).assert_status(0).stdout.clone()
}

/// Returns the answer of a command that must succeed, with `--format json` added.
#[track_caller]
pub fn json(arguments: &[&str]) -> Value {
    run(&[arguments, &["--format", "json"]].concat()).assert_status(0).json()
}

/// Runs `check` with these arguments.
pub fn check(arguments: &[&str]) -> Run {
    run(&[&["check"], arguments].concat())
}

/// Runs `fix` on a report whose source is under the folder `root`.
pub fn fix(report: &str, root: &str, flags: &[&str]) -> Run {
    run(&[&["fix", report, "--source-root", root], flags].concat())
}

/// Returns the JSON answer of [`fix`], whatever its exit status.
#[track_caller]
pub fn fix_plan(report: &str, root: &str, flags: &[&str]) -> Value {
    fix(report, root, &[flags, &["--format", "json"]].concat()).json()
}
