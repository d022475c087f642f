//! Runs the user's build command in a copy of the source root.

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
use crate::project::{self, Links, Project, ProjectError};

/// Stands for the binary to write.
pub const OUTPUT: &str = "{out}";
const MAX_COPIED_BYTES: u64 = 8 << 30;
/// A larger file is no script or makefile.
const MAX_RELOCATED_BYTES: u64 = 64 << 20;

pub struct BuildCommand<'a> {
    project: &'a Project,
    command: &'a str,
    /// Where the command runs, from the root.
    folder: PathBuf,
    observer: &'a dyn BuildObserver,
    copy: Option<RootCopy>,
    unpatched: Option<BuildResult>,
    /// The files that the last build had patched, with their bytes from before.
    patched: Vec<(&'a Path, &'a [u8])>,
}

/// A copy of the root in which no path leads back to the original.
struct RootCopy {
    workspace: Workspace,
    root: PathBuf,
    /// Matches the absolute path of the original.
    original: Regex,
}

impl<'a> BuildCommand<'a> {
    pub fn new(project: &'a Project, command: &'a str, folder: PathBuf, observer: &'a dyn BuildObserver) -> Self {
        Self { project, command, folder, observer, copy: None, unpatched: None, patched: Vec::new() }
    }

    fn build(&mut self, replacements: &[Replacement], arch: Option<Arch>) -> BuildResult {
        let failure = |error: io::Error| BuildError(format!("cannot copy the source root: {error}"));
        let copy = match &mut self.copy {
            Some(copy) => copy,
            none => none.insert(RootCopy::of(self.project).map_err(failure)?),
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
        let built = self.unpatched.take().unwrap_or_else(|| self.patched(profiled, &[&[]]).remove(0));
        self.unpatched.insert(built).clone()
    }

    /// One after the other, since they share the copy and what the command keeps in it.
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
    /// A link is copied as what it points to, so that no build writes through it into the user's files.
    fn of(project: &Project) -> io::Result<Self> {
        let mut entries = project::entries(&project.root, Links::Followed).map_err(io::Error::other)?;
        let size =
            |entry: &walkdir::DirEntry| entry.metadata().ok().filter(fs::Metadata::is_file).map(|file| file.len());
        if entries.iter().filter_map(size).sum::<u64>() > MAX_COPIED_BYTES {
            return Err(io::Error::other(ProjectError::TooLarge(project.root.clone())));
        }
        let workspace = Workspace::new()?;
        // The shell's name for the root may go through a link, and CMake keeps whichever it was given.
        let by_shell =
            std::env::var_os("PWD").map(|here| Path::new(&here).join(&project.root).components().collect::<PathBuf>());
        let names = by_shell
            .iter()
            .filter(|path| path.canonicalize().is_ok_and(|real| real == project.real_root))
            .chain([&project.real_root]);
        let names: Vec<_> = names.map(|path| regex::escape(&path.to_string_lossy())).collect();
        let original =
            Regex::new(&format!(r"(?:{})(?<after>[^\w.+-]|$)", names.join("|"))).map_err(io::Error::other)?;
        let copy = Self { root: workspace.path().join("source"), workspace, original };
        // In the order of their ages, so that `make` finds the same targets out of date as in the original.
        entries.sort_by_cached_key(|entry| entry.metadata().ok().and_then(|metadata| metadata.modified().ok()));
        for entry in entries {
            let target = copy.root.join(entry.path().strip_prefix(&project.root).unwrap_or(entry.path()));
            match size(&entry) {
                Some(bytes) => copy.add_file(entry.path(), &target, bytes)?,
                None if entry.file_type().is_dir() => fs::create_dir_all(target)?,
                None => {}
            }
        }
        Ok(copy)
    }

    /// A build folder is full of absolute paths, which would build the original and write into it.
    fn add_file(&self, original: &Path, target: &Path, bytes: u64) -> io::Result<()> {
        let content = fs::read(original)?;
        match str::from_utf8(&content).ok().filter(|_| bytes <= MAX_RELOCATED_BYTES) {
            Some(text) => self.workspace.write(target, self.relocated(text).as_bytes())?,
            None => self.workspace.write(target, &content)?,
        }
        fs::set_permissions(target, original.metadata()?.permissions())
    }

    fn relocated(&self, text: &str) -> String {
        let root = self.root.to_string_lossy();
        self.original.replace_all(text, |found: &Captures<'_>| format!("{root}{}", &found["after"])).into_owned()
    }

    fn replace(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        // The file may be read-only, or the last build may have removed it.
        fs::remove_file(self.root.join(path)).ok();
        self.workspace.write(&self.root.join(path), bytes)
    }
}
