//! Runs the command that the user gives with `--build`, in a copy of the source root.
//!
//! The root is copied once, for the first build. Each build restores the files that the one before had patched, writes
//! its own patch, runs the command, and loads the kernels that the command wrote to `{out}`. The copy is kept between
//! builds, so that a tool such as `make` only rebuilds what has changed.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use regex::{Captures, Regex};

use super::kernels_in;
use super::workspace::{BuildObserver, Workspace};
use crate::analysis::patch::{BuildError, BuildResult, Builder, MacroChange};
use crate::cuda::Define;
use crate::fix::Replacement;
use crate::profile::{Arch, Launch};
use crate::project::files::file_size;
use crate::project::{self, Links, Project, ProjectError};

/// The placeholder in the user's command for the path of the binary that it must write.
pub const OUTPUT: &str = "{out}";
/// A root whose files have more bytes than this is not copied.
const MAX_COPIED_BYTES: u64 = 8 << 30;
/// A file with more bytes than this is not a script or makefile, so the paths in it are not rewritten.
const MAX_RELOCATED_BYTES: u64 = 64 << 20;

/// The builder that runs the user's own shell command.
pub struct BuildCommand<'a> {
    project: &'a Project,
    command: &'a str,
    /// The folder in which the command runs, relative to the root.
    folder: PathBuf,
    observer: &'a dyn BuildObserver,
    /// The copy of the root, once the first build has made it.
    copy: Option<RootCopy>,
    /// The result of the build without a patch. It is the same for every kernel, so it is made once.
    unpatched: Option<BuildResult>,
    /// The files that the last build patched, with their original bytes.
    patched: Vec<(&'a Path, &'a [u8])>,
}

/// A temporary copy of the source root, in which absolute paths into the original are rewritten to point to the copy.
struct RootCopy {
    workspace: Workspace,
    root: PathBuf,
    /// The pattern that matches the absolute path of the original root.
    original: Regex,
}

impl<'a> BuildCommand<'a> {
    pub fn new(project: &'a Project, command: &'a str, folder: PathBuf, observer: &'a dyn BuildObserver) -> Self {
        Self { project, command, folder, observer, copy: None, unpatched: None, patched: Vec::new() }
    }

    /// Runs the command on the copy, with these replacements and no earlier ones, and loads the kernels that it wrote.
    fn build(&mut self, replacements: &[Replacement], arch: Option<Arch>) -> BuildResult {
        let failure = |error: io::Error| BuildError(format!("cannot copy the source root: {error}"));
        let copy = match &mut self.copy {
            Some(copy) => copy,
            none => none.insert(RootCopy::new(self.project).map_err(failure)?),
        };
        for (path, bytes) in self.patched.drain(..) {
            copy.replace(path, bytes).map_err(failure)?;
        }
        for change in self.project.changes(replacements) {
            copy.replace(&change.file.path, &change.patched).map_err(failure)?;
            self.patched.push((&change.file.path, &change.file.bytes));
        }
        let binary = copy.workspace.path().join("out");
        fs::remove_file(&binary).ok();
        let mut shell = Command::new("sh");
        shell.args(["-c", &copy.relocated(self.command).replace(OUTPUT, &binary.to_string_lossy())]);
        copy.workspace.run(
            shell.current_dir(copy.root.join(&self.folder)),
            &format!("`{}`", self.command),
            self.observer,
        )?;
        kernels_in(&binary, arch).map_err(|error| {
            BuildError(format!("the command must write compiled kernels to {OUTPUT}, but: {}", error.0))
        })
    }
}

impl Builder for BuildCommand<'_> {
    fn unpatched(&mut self, profiled: &Launch) -> BuildResult {
        let built = match self.unpatched.take() {
            Some(built) => built,
            None => self.patched(profiled, &[&[]]).remove(0),
        };
        self.unpatched.insert(built).clone()
    }

    /// The candidates are built one after the other, since they share the copy and what the command keeps in it.
    fn patched(&mut self, profiled: &Launch, candidates: &[&[Replacement]]) -> Vec<BuildResult> {
        let mut built = Vec::new();
        self.observer.building(candidates.len(), &mut |done| {
            for replacements in candidates {
                built.push(self.build(replacements, profiled.arch));
                done();
            }
        });
        built
    }

    /// The command's flags are not known, so neither are its macros.
    fn defines(&self, _: &Launch) -> Vec<Define> {
        Vec::new()
    }

    fn with_macros(&mut self, _: &Launch, _: &[Replacement], _: &[MacroChange]) -> Vec<BuildResult> {
        Vec::new()
    }

    fn is_required(&self) -> bool {
        true
    }
}

impl RootCopy {
    /// Copies the project's root. A link is copied as what it points to, so that no build writes through it into the
    /// user's files.
    fn new(project: &Project) -> io::Result<Self> {
        let mut entries = project::entries(&project.root, Links::Followed).map_err(io::Error::other)?;
        if entries.iter().filter_map(file_size).sum::<u64>() > MAX_COPIED_BYTES {
            return Err(io::Error::other(ProjectError::TooLarge(project.root.clone())));
        }
        let workspace = Workspace::new()?;
        let original = original_root_pattern(project)?;
        let copy = Self { root: workspace.path().join("source"), workspace, original };
        // Files are copied oldest first, so that `make` finds the same targets out of date as in the original.
        entries.sort_by_cached_key(|entry| entry.metadata().ok().and_then(|metadata| metadata.modified().ok()));
        for entry in entries {
            let target = copy.root.join(entry.path().strip_prefix(&project.root).unwrap_or(entry.path()));
            match file_size(&entry) {
                Some(bytes) => copy.add_file(entry.path(), &target, bytes)?,
                None if entry.file_type().is_dir() => fs::create_dir_all(target)?,
                None => {}
            }
        }
        Ok(copy)
    }

    /// Copies a file of `bytes` bytes with its permissions. Text is relocated, because a build folder is full of
    /// absolute paths, which would build the original and write into it.
    fn add_file(&self, original: &Path, target: &Path, bytes: u64) -> io::Result<()> {
        let content = fs::read(original)?;
        match str::from_utf8(&content) {
            Ok(text) if bytes <= MAX_RELOCATED_BYTES => {
                self.workspace.write(target, self.relocated(text).as_bytes())?
            }
            _ => self.workspace.write(target, &content)?,
        }
        fs::set_permissions(target, original.metadata()?.permissions())
    }

    /// Returns `text` with the path of the copy in place of each absolute path of the original root.
    fn relocated(&self, text: &str) -> String {
        let root = self.root.to_string_lossy();
        self.original.replace_all(text, |found: &Captures<'_>| format!("{root}{}", &found["after"])).into_owned()
    }

    /// Overwrites a file of the copy. `path` is relative to the root.
    fn replace(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        // The file may be read-only, or the last build may have removed it.
        fs::remove_file(self.root.join(path)).ok();
        self.workspace.write(&self.root.join(path), bytes)
    }
}

/// A pattern for the absolute path of the project's root. It captures the next character as `after`, which must end
/// the name, so that `/src/app` does not match in `/src/app2`.
fn original_root_pattern(project: &Project) -> io::Result<Regex> {
    let mut names = Vec::new();
    // The shell's name for the root may go through a link, and CMake keeps whichever name it was given.
    if let Some(here) = std::env::var_os("PWD") {
        let by_shell: PathBuf = Path::new(&here).join(&project.root).components().collect();
        if by_shell.canonicalize().is_ok_and(|real| real == project.real_root) {
            names.push(regex::escape(&by_shell.to_string_lossy()));
        }
    }
    names.push(regex::escape(&project.real_root.to_string_lossy()));
    Regex::new(&format!(r"(?:{})(?<after>[^\w.+-]|$)", names.join("|"))).map_err(io::Error::other)
}
