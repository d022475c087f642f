//! Finds the commands with which a build system compiles a file.
//!
//! Three kinds of file have them: `compile_commands.json`, `build.ninja`, and the `flags.make` that CMake writes for each
//! target when it generates makefiles.

use std::cell::OnceCell;
use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use walkdir::WalkDir;

use super::flags::{Flag, shaping_flags};
use super::ninja;

const COMPILE_COMMANDS: &str = "compile_commands.json";
const BUILD_NINJA: &str = "build.ninja";
const FLAGS_MAKE: &str = "flags.make";
const CMAKE_CACHE: &str = "CMakeCache.txt";
/// A build folder may lie beside the root, or beside one of so many folders above it.
const ANCESTORS: usize = 2;
const MAX_DEPTH: usize = 8;
const MAX_ENTRIES: usize = 200_000;

#[derive(Debug, thiserror::Error)]
#[error("{}: {problem}", .path.display())]
pub struct DatabaseError {
    path: PathBuf,
    problem: String,
}

/// How one file is compiled.
struct CompileCommand {
    file: PathBuf,
    directory: PathBuf,
    words: Vec<String>,
}

/// An entry of `compile_commands.json`.
#[derive(Deserialize)]
struct JsonEntry {
    directory: PathBuf,
    file: PathBuf,
    command: Option<String>,
    arguments: Option<Vec<String>>,
}

pub struct Databases {
    root: PathBuf,
    /// They are searched for when they are first needed.
    found: OnceCell<Vec<CompileCommand>>,
}

impl Databases {
    pub fn near(root: &Path) -> Self {
        Self { root: root.to_owned(), found: OnceCell::new() }
    }

    /// `path` is such a file, or a folder that has one.
    pub fn at(path: &Path) -> Result<Self, DatabaseError> {
        let files = if path.is_dir() { files_below(path) } else { vec![path.to_owned()] };
        if files.is_empty() {
            return Err(DatabaseError {
                path: path.to_owned(),
                problem: format!("it has no {COMPILE_COMMANDS} or {BUILD_NINJA}"),
            });
        }
        let mut found = Vec::new();
        for path in files {
            found.extend(read(&path).map_err(|problem| DatabaseError { path, problem })?);
        }
        Ok(Self { root: path.to_owned(), found: OnceCell::from(found) })
    }

    /// Each set of flags that `file` is compiled with. `file` has no links in its path.
    pub fn flags_of(&self, file: &Path) -> Vec<Vec<Flag>> {
        let is_for_file = |command: &&CompileCommand| {
            command.file.file_name() == file.file_name() && command.file.canonicalize().is_ok_and(|real| real == file)
        };
        let mut all = Vec::new();
        for command in self.found.get_or_init(|| search(&self.root)).iter().filter(is_for_file) {
            let flags = shaping_flags(&command.words, &command.directory);
            if !all.contains(&flags) {
                all.push(flags);
            }
        }
        all
    }
}

/// If `folder` is in a build folder of CMake, the folder of that build's sources.
pub fn source_folder_of_build(folder: &Path) -> Option<PathBuf> {
    let cache = folder.ancestors().find_map(|each| fs::read_to_string(each.join(CMAKE_CACHE)).ok())?;
    let home = cache.lines().find_map(|line| line.strip_prefix("CMAKE_HOME_DIRECTORY:INTERNAL="))?;
    Path::new(home).canonicalize().ok()
}

/// One that cannot be read is passed over, since nobody asked for it.
fn search(root: &Path) -> Vec<CompileCommand> {
    let mut files = files_below(root);
    let here = std::env::current_dir().unwrap_or_default();
    files.extend(here.ancestors().find(|folder| folder.join(CMAKE_CACHE).is_file()).into_iter().flat_map(files_below));
    for folder in root.ancestors().skip(1).take(ANCESTORS) {
        files.push(folder.join(COMPILE_COMMANDS));
        let siblings = fs::read_dir(folder).into_iter().flatten().flatten();
        let builds = siblings.filter(|entry| entry.file_name().to_string_lossy().contains("build"));
        files.extend(builds.flat_map(|entry| files_below(&entry.path())));
    }
    // PyTorch builds an extension here when a script loads it.
    let cache =
        std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).or_else(|| Some(std::env::home_dir()?.join(".cache")));
    let extensions =
        std::env::var_os("TORCH_EXTENSIONS_DIR").map(PathBuf::from).or_else(|| Some(cache?.join("torch_extensions")));
    files.extend(extensions.iter().flat_map(|folder| files_below(folder)));
    let mut seen = std::collections::BTreeSet::new();
    files.retain(|file| seen.insert(file.clone()));
    files.iter().flat_map(|file| read(file).unwrap_or_default()).collect()
}

/// The newest first, as the one that was most likely profiled.
fn files_below(folder: &Path) -> Vec<PathBuf> {
    let is_visible =
        |entry: &walkdir::DirEntry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".");
    let entries = WalkDir::new(folder).max_depth(MAX_DEPTH).sort_by_file_name().into_iter().filter_entry(is_visible);
    let is_database = |entry: &walkdir::DirEntry| {
        [COMPILE_COMMANDS, BUILD_NINJA, FLAGS_MAKE].iter().any(|name| entry.file_name() == *name)
    };
    let mut files: Vec<_> =
        entries.take(MAX_ENTRIES).flatten().filter(is_database).map(walkdir::DirEntry::into_path).collect();
    files.sort_by_cached_key(|file| std::cmp::Reverse(file.metadata().and_then(|metadata| metadata.modified()).ok()));
    files
}

fn read(path: &Path) -> Result<Vec<CompileCommand>, String> {
    let path = std::path::absolute(path).map_err(|error| error.to_string())?;
    if !path.is_file() {
        return Err("no such file".into());
    }
    let text = read_text(&path).map_err(|error| error.to_string())?;
    let folder = path.parent().unwrap_or(&path);
    let words = |command: &str| shlex::split(command).unwrap_or_default();
    if path.extension().is_some_and(|extension| extension == "ninja") {
        let command = |(input, command): (String, String)| CompileCommand {
            file: folder.join(input),
            directory: folder.to_owned(),
            words: words(&command),
        };
        return Ok(ninja::commands(&text, folder).into_iter().map(command).collect());
    } else if path.ends_with(FLAGS_MAKE) {
        return Ok(commands_of_target(&text, folder));
    }
    let entries: Vec<JsonEntry> =
        serde_json::from_str(&text).map_err(|error| format!("it is no compilation database: {error}"))?;
    let command = |entry: JsonEntry| {
        let directory = folder.join(entry.directory);
        let words = entry.arguments.unwrap_or_else(|| words(entry.command.as_deref().unwrap_or_default()));
        CompileCommand { file: directory.join(entry.file), directory, words }
    };
    Ok(entries.into_iter().map(command).collect())
}

fn read_text(path: &Path) -> std::io::Result<String> {
    std::io::read_to_string(
        encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(false).build(fs::File::open(path)?),
    )
}

/// `folder` is `CMakeFiles/TARGET.dir`, whose `DependInfo.cmake` has the target's sources between double quotes.
fn commands_of_target(flags: &str, folder: &Path) -> Vec<CompileCommand> {
    let values = flags.lines().filter_map(|line| Some(line.strip_prefix("CUDA_")?.split_once(" = ")?.1));
    let words: Vec<_> = values.flat_map(|value| shlex::split(value).unwrap_or_default()).collect();
    let directory = folder.ancestors().nth(2).unwrap_or(folder);
    let sources = read_text(&folder.join("DependInfo.cmake")).unwrap_or_default();
    let files = sources.lines().filter_map(|line| line.trim_start().strip_prefix('"')?.split('"').next());
    files
        .map(|file| CompileCommand { file: file.into(), directory: directory.to_owned(), words: words.clone() })
        .collect()
}
