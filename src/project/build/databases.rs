//! Finds the commands with which the user's build system compiles a file, and gives their flags to `recipes`.
//!
//! A "database" here is any file that records such commands. There are three kinds: `compile_commands.json`,
//! `build.ninja`, and the `flags.make` that CMake writes for each target when it generates makefiles. The commands are
//! only read, never run.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use walkdir::WalkDir;

use super::flags::{Flag, device_code_flags};
use super::ninja;
use crate::input::is_visible;

const COMPILE_COMMANDS: &str = "compile_commands.json";
const BUILD_NINJA: &str = "build.ninja";
const FLAGS_MAKE: &str = "flags.make";
/// The file that marks the top of a CMake build folder.
const CMAKE_CACHE: &str = "CMakeCache.txt";
/// The number of folders above the root in which a build folder or a `compile_commands.json` is looked for.
const MAX_ANCESTORS: usize = 2;
/// The number of levels that a search descends below a folder.
const MAX_DEPTH: usize = 8;
/// The number of files and folders after which the search below one folder stops.
const MAX_ENTRIES: usize = 200_000;

/// Why a database that the user named could not be read.
#[derive(Debug, thiserror::Error)]
#[error("{}: {problem}", .path.display())]
pub struct DatabaseError {
    path: PathBuf,
    problem: String,
}

/// The command with which a build system compiles one source file.
struct CompileCommand {
    file: PathBuf,
    /// The folder in which the command runs. Relative paths in `words` start there.
    directory: PathBuf,
    /// The command line, split as a shell would split it.
    words: Vec<String>,
}

/// An entry of `compile_commands.json`. It has the command either as one line or as a list of arguments.
#[derive(Deserialize)]
struct JsonEntry {
    directory: PathBuf,
    file: PathBuf,
    command: Option<String>,
    arguments: Option<Vec<String>>,
}

/// The compile commands of the user's build, from databases that the user named or that a search finds.
pub struct Databases {
    /// The folder around which the search looks.
    root: PathBuf,
    /// The commands of all the databases. Unless the user named a database, the search fills this on first use.
    commands: OnceCell<Vec<CompileCommand>>,
}

impl Databases {
    /// Uses the databases in and around the source root. They are not searched for until flags are asked for.
    pub fn near(root: &Path) -> Self {
        Self { root: root.to_owned(), commands: OnceCell::new() }
    }

    /// Reads the database at `path`, or every database below it if it is a folder. The user named the path, so it is an
    /// error if there is no database or one cannot be read.
    pub fn at(path: &Path) -> Result<Self, DatabaseError> {
        let files = if path.is_dir() { databases_below(path) } else { vec![path.to_owned()] };
        if files.is_empty() {
            return Err(DatabaseError {
                path: path.to_owned(),
                problem: format!("it has no {COMPILE_COMMANDS} or {BUILD_NINJA}"),
            });
        }
        let mut commands = Vec::new();
        for path in files {
            commands.extend(read_database(&path).map_err(|problem| DatabaseError { path, problem })?);
        }
        Ok(Self { root: path.to_owned(), commands: OnceCell::from(commands) })
    }

    /// Each distinct set of flags that `file` is compiled with. `file` must be a canonical path.
    pub fn flags_of(&self, file: &Path) -> Vec<Vec<Flag>> {
        let is_for_file = |command: &&CompileCommand| {
            command.file.file_name() == file.file_name() && command.file.canonicalize().is_ok_and(|real| real == file)
        };
        let mut flag_sets = Vec::new();
        for command in self.commands.get_or_init(|| search(&self.root)).iter().filter(is_for_file) {
            let flags = device_code_flags(&command.words, &command.directory);
            if !flag_sets.contains(&flags) {
                flag_sets.push(flags);
            }
        }
        flag_sets
    }
}

/// If `folder` is in a CMake build folder, returns the folder of that build's sources.
pub fn source_folder_of_build(folder: &Path) -> Option<PathBuf> {
    let cache = folder.ancestors().find_map(|ancestor| fs::read_to_string(ancestor.join(CMAKE_CACHE)).ok())?;
    let home = cache.lines().find_map(|line| line.strip_prefix("CMAKE_HOME_DIRECTORY:INTERNAL="))?;
    Path::new(home).canonicalize().ok()
}

/// Collects the commands of the databases below the root and in the usual places for build folders. A database that
/// cannot be read is skipped without an error, since the user did not ask for it.
fn search(root: &Path) -> Vec<CompileCommand> {
    let mut files = databases_below(root);
    // The user may be working in a build folder of CMake that lies anywhere.
    let here = std::env::current_dir().unwrap_or_default();
    if let Some(build_folder) = here.ancestors().find(|folder| folder.join(CMAKE_CACHE).is_file()) {
        files.extend(databases_below(build_folder));
    }
    for folder in root.ancestors().skip(1).take(MAX_ANCESTORS) {
        files.push(folder.join(COMPILE_COMMANDS));
        let siblings = fs::read_dir(folder).into_iter().flatten().flatten();
        let builds = siblings.filter(|entry| entry.file_name().to_string_lossy().contains("build"));
        files.extend(builds.flat_map(|entry| databases_below(&entry.path())));
    }
    if let Some(folder) = torch_extensions_folder() {
        files.extend(databases_below(&folder));
    }
    let mut seen = BTreeSet::new();
    files.retain(|file| seen.insert(file.clone()));
    files.iter().flat_map(|file| read_database(file).unwrap_or_default()).collect()
}

/// The folder in which PyTorch builds an extension when a script loads it.
fn torch_extensions_folder() -> Option<PathBuf> {
    if let Some(folder) = std::env::var_os("TORCH_EXTENSIONS_DIR") {
        return Some(folder.into());
    }
    let cache = match std::env::var_os("XDG_CACHE_HOME") {
        Some(folder) => PathBuf::from(folder),
        None => std::env::home_dir()?.join(".cache"),
    };
    Some(cache.join("torch_extensions"))
}

/// Lists the databases below a folder. The newest comes first, since its build is the most likely to be the one that
/// was profiled.
fn databases_below(folder: &Path) -> Vec<PathBuf> {
    let entries = WalkDir::new(folder).max_depth(MAX_DEPTH).sort_by_file_name().into_iter().filter_entry(is_visible);
    let is_database = |entry: &walkdir::DirEntry| {
        [COMPILE_COMMANDS, BUILD_NINJA, FLAGS_MAKE].iter().any(|name| entry.file_name() == *name)
    };
    let mut files: Vec<_> =
        entries.take(MAX_ENTRIES).flatten().filter(is_database).map(walkdir::DirEntry::into_path).collect();
    files.sort_by_cached_key(|file| std::cmp::Reverse(file.metadata().and_then(|metadata| metadata.modified()).ok()));
    files
}

/// Reads the commands of one database, whose file name says which kind it is. An error is a message for the user.
fn read_database(path: &Path) -> Result<Vec<CompileCommand>, String> {
    let path = std::path::absolute(path).map_err(|error| error.to_string())?;
    if !path.is_file() {
        return Err("no such file".into());
    }
    let text = read_text(&path).map_err(|error| error.to_string())?;
    let folder = path.parent().unwrap_or(&path);
    if path.extension().is_some_and(|extension| extension == "ninja") {
        Ok(commands_of_ninja(&text, folder))
    } else if path.ends_with(FLAGS_MAKE) {
        Ok(commands_of_target(&text, folder))
    } else {
        commands_of_json(&text, folder)
    }
}

/// The commands in the text of a `build.ninja` that lies in `folder`.
fn commands_of_ninja(text: &str, folder: &Path) -> Vec<CompileCommand> {
    let mut commands = Vec::new();
    for (input, command) in ninja::commands(text, folder) {
        let words = shell_words(&command);
        commands.push(CompileCommand { file: folder.join(input), directory: folder.to_owned(), words });
    }
    commands
}

/// The commands in the text of a `compile_commands.json` that lies in `folder`.
fn commands_of_json(text: &str, folder: &Path) -> Result<Vec<CompileCommand>, String> {
    let entries: Vec<JsonEntry> =
        serde_json::from_str(text).map_err(|error| format!("it is no compilation database: {error}"))?;
    let mut commands = Vec::new();
    for entry in entries {
        let directory = folder.join(entry.directory);
        let words = entry.arguments.unwrap_or_else(|| shell_words(entry.command.as_deref().unwrap_or_default()));
        commands.push(CompileCommand { file: directory.join(entry.file), directory, words });
    }
    Ok(commands)
}

/// Splits a command line as a shell does. A line with broken quoting gives no words.
fn shell_words(command: &str) -> Vec<String> {
    shlex::split(command).unwrap_or_default()
}

/// Reads a text file as UTF-8, or as UTF-16 if it starts with that byte order mark.
fn read_text(path: &Path) -> std::io::Result<String> {
    std::io::read_to_string(
        encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(false).build(fs::File::open(path)?),
    )
}

/// Makes a command for each source of a CMake target, from `flags`, the text of its `flags.make`. `folder` is
/// `CMakeFiles/TARGET.dir`, whose `DependInfo.cmake` lists the sources between double quotes.
fn commands_of_target(flags: &str, folder: &Path) -> Vec<CompileCommand> {
    let values = flags.lines().filter_map(|line| Some(line.strip_prefix("CUDA_")?.split_once(" = ")?.1));
    let words: Vec<_> = values.flat_map(shell_words).collect();
    let directory = folder.ancestors().nth(2).unwrap_or(folder);
    let sources = read_text(&folder.join("DependInfo.cmake")).unwrap_or_default();
    let files = sources.lines().filter_map(|line| line.trim_start().strip_prefix('"')?.split('"').next());
    files
        .map(|file| CompileCommand { file: file.into(), directory: directory.to_owned(), words: words.clone() })
        .collect()
}
