//! Runs the user's program under the user's ncu, for `profile` and `tune`.

mod failure;

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use regex::Regex;

pub use self::failure::NcuFailure;
use super::build::Workspace;
use super::process::{self, RunError, Streams};
use super::toolkit::find_in_toolkit;
use crate::analysis::tune::{ProgramRun, TIMED_LAUNCHES};
use crate::cuda::is_identifier;
use crate::profile::Metric;

/// The value of `--filter-mode` that counts launches apart for each kernel and shape.
const PER_SHAPE: &str = "per-launch-config";
/// The options that smemlens sets and that have a short name, which the user may give instead.
const SHORT_NAMES: [(&str, &str); 2] = [("--launch-count", "-c"), ("--kernel-name", "-k")];

/// What a run under ncu collects.
#[derive(Clone, Copy)]
pub enum Capture<'a> {
    /// All that a diagnosis needs, for one launch of each shape of the kernels that may match a pattern.
    Diagnosis(Option<&'a Regex>),
    /// The times of the first launches of each shape, for the kernels with these function names.
    Times(&'a [&'a str]),
}

/// The user's ncu, and the program to run under it.
pub struct Ncu<'a> {
    path: PathBuf,
    /// The user's own arguments for ncu. Each takes the place of ours for the same option.
    arguments: &'a [String],
    program: &'a [OsString],
}

/// A finished run under ncu.
pub struct NcuRun {
    pub run: ProgramRun,
    /// The report, which is removed with this value.
    pub report: Result<PathBuf, NcuFailure>,
    /// The errors that ncu gave about itself, as for a launch that it could not profile.
    pub errors: Vec<String>,
    _workspace: Workspace,
}

/// Why ncu cannot be used at all.
#[derive(Debug, thiserror::Error)]
pub enum NcuError {
    #[error(transparent)]
    Ncu(#[from] NcuFailure),
    #[error(transparent)]
    Run(#[from] RunError),
}

impl<'a> Ncu<'a> {
    /// Takes the ncu at `given`, or else finds one, and makes sure that it has the options that are needed.
    pub fn new(given: Option<&Path>, arguments: &'a [String], program: &'a [OsString]) -> Result<Self, NcuError> {
        let path = given.map(Path::to_owned).or_else(|| find_in_toolkit("ncu")).ok_or(NcuFailure::NotFound)?;
        let help =
            process::run(Command::new(&path).arg("--help").stdin(Stdio::null()), Streams::Captured, None, &mut || {})?;
        let help = String::from_utf8_lossy(&[help.stdout, help.stderr].concat()).into_owned();
        if !help.contains("--metrics") {
            return Err(NcuFailure::Other(help.lines().next().unwrap_or_default().to_owned()).into());
        }
        match ["--import-source", "--filter-mode", PER_SHAPE].into_iter().find(|option| !help.contains(option)) {
            Some(option) => Err(NcuFailure::LacksOption(option).into()),
            None => Ok(Self { path, arguments, program }),
        }
    }

    /// Runs the program. `profiling` is called with the kernel's name for each launch that ncu has profiled.
    pub fn run(
        &self,
        capture: Capture<'_>,
        streams: Streams,
        limit: Option<Duration>,
        profiling: &mut dyn FnMut(&str),
    ) -> Result<NcuRun, RunError> {
        let workspace = Workspace::new()?;
        let (log_path, folder) = (workspace.path().join("log"), workspace.path().join("report"));
        fs::create_dir(&folder)?;
        File::create(&log_path)?;
        let mut command = Command::new(&self.path);
        command.arg("--log-file").arg(&log_path).arg("--export").arg(folder.join("report"));
        for (option, value) in options(capture).into_iter().filter(|(option, _)| !self.is_given(option)) {
            command.args([option, &value]);
        }
        if let Capture::Diagnosis(_) = capture {
            self.ask_cupy_for_source(&mut command, workspace.path());
        }
        command.args(self.arguments).arg("--").args(self.program);
        if streams == Streams::Captured {
            command.stdin(Stdio::null());
        }

        let mut log = GrowingLog { file: File::open(&log_path)?, unread: Vec::new() };
        let run = process::run(&mut command, streams, limit, &mut || log.name_new_kernels(profiling))?;
        // ncu prints an error in its own arguments before it opens the log.
        let printed = [&fs::read(&log_path)?[..], &run.stdout].join(&b'\n');
        let printed = String::from_utf8_lossy(&printed);
        let report = fs::read_dir(&folder)?.flatten().next().map(|entry| entry.path());
        Ok(NcuRun {
            report: report.ok_or_else(|| NcuFailure::of(&printed)),
            errors: failure::errors_of_ncu(&printed).map(str::to_owned).collect(),
            run,
            _workspace: workspace,
        })
    }

    /// Has CuPy keep each kernel's text in a `folder` of ours, where ncu finds it. CuPy saves the text only when it compiles, so
    /// it gets an empty cache.
    fn ask_cupy_for_source(&self, command: &mut Command, folder: &Path) {
        let cache = folder.join("cupy");
        command.env("CUPY_CACHE_DIR", &cache).env("CUPY_CACHE_SAVE_CUDA_SOURCE", "1");
        if !self.is_given("--source-folders") && fs::create_dir(&cache).is_ok() {
            command.arg("--source-folders").arg(cache);
        }
    }

    /// Whether the user has given an option, which ncu would refuse to take twice.
    fn is_given(&self, option: &str) -> bool {
        let short = SHORT_NAMES.iter().find(|(long, _)| *long == option).map(|(_, short)| short);
        self.arguments.iter().any(|argument| {
            argument.split('=').next() == Some(option) || short.is_some_and(|short| argument.starts_with(short))
        })
    }
}

/// The options of ncu for a capture, each with its value.
fn options(capture: Capture<'_>) -> Vec<(&'static str, String)> {
    let mut options = vec![
        // The models were fitted at the clocks that programs really run at.
        ("--clock-control", "none".to_owned()),
        ("--target-processes", "all".to_owned()),
        ("--filter-mode", PER_SHAPE.to_owned()),
        // By any other name, ncu takes all instances of a template for one kernel.
        ("--kernel-name-base", "mangled".to_owned()),
    ];
    let names = match capture {
        Capture::Diagnosis(pattern) => {
            options.push(("--launch-count", "1".to_owned()));
            options.push(("--metrics", Vec::from_iter(Metric::needed()).join(",")));
            options.push(("--import-source", "yes".to_owned()));
            pattern.map_or(Vec::new(), |pattern| {
                pattern.as_str().split('|').map(|name| name.trim_matches(['^', '$'])).collect()
            })
        }
        Capture::Times(functions) => {
            options.push(("--launch-count", TIMED_LAUNCHES.to_string()));
            options.push(("--metrics", Metric::Duration.name().to_owned()));
            // A time takes one pass, so the caches can stay as the program left them.
            options.push(("--cache-control", "none".to_owned()));
            functions.to_vec()
        }
    };
    // A mangled name holds its identifiers as they are. Any other pattern can only be applied to the report.
    if !names.is_empty() && names.iter().all(|name| is_identifier(name)) {
        options.push(("--kernel-name", format!("regex:{}", names.join("|"))));
    }
    options
}

/// The log of an ncu that is still running.
struct GrowingLog {
    file: File,
    /// The start of a line that is not complete yet.
    unread: Vec<u8>,
}

impl GrowingLog {
    fn name_new_kernels(&mut self, profiling: &mut dyn FnMut(&str)) {
        // Progress is not worth stopping a run for.
        self.file.read_to_end(&mut self.unread).ok();
        let complete = self.unread.iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1);
        for line in String::from_utf8_lossy(&Vec::from_iter(self.unread.drain(..complete))).lines() {
            if let Some((name, _)) = line.strip_prefix("==PROF== Profiling \"").and_then(|rest| rest.rsplit_once('"')) {
                profiling(name);
            }
        }
    }
}
