//! Runs the user's build command in a copy of the source root.

use std::fs;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tempfile::TempDir;

use super::error::CliError;
use super::progress::{Amount, with_progress};
use crate::fix::Replacement;
use crate::load::{self, Links, Project, ProjectError, Selection};
use crate::patch::{BuildError, Builder};
use crate::profile::{Arch, Form, Launch};

/// Stands for the binary to write.
pub const OUTPUT: &str = "{out}";
const MAX_COPIED_BYTES: u64 = 8 << 30;

pub struct Scratch<'a> {
    project: &'a Project,
    command: &'a str,
    arch: Option<Arch>,
    folder: Option<TempDir>,
    /// The files that the last build had patched, with their bytes from before.
    patched: Vec<(PathBuf, &'a [u8])>,
}

impl<'a> Scratch<'a> {
    pub fn new(project: &'a Project, command: &'a str, arch: Option<Arch>) -> Self {
        Self { project, command, arch, folder: None, patched: Vec::new() }
    }

    /// Gives the folder that holds the copy, and the binary's.
    fn prepare(&mut self, replacements: &[Replacement]) -> Result<(PathBuf, PathBuf), CliError> {
        let folder = match &mut self.folder {
            Some(folder) => folder,
            none => none.insert(copy_of(&self.project.root)?),
        };
        let (copy, binary) = (folder.path().join("source"), folder.path().join("out"));
        let changes = self.project.changes(replacements);
        let restored = std::mem::replace(
            &mut self.patched,
            changes.iter().map(|change| (change.file.path.clone(), &change.file.bytes[..])).collect(),
        );
        let writes =
            restored.into_iter().chain(changes.iter().map(|change| (change.file.path.clone(), &change.patched[..])));
        for (path, bytes) in writes {
            let path = copy.join(path);
            fs::remove_file(&path)
                .and_then(|()| fs::write(&path, bytes))
                .map_err(|source| CliError::Write { path, source })?;
        }
        fs::remove_file(&binary).ok();
        Ok((copy, binary))
    }
}

impl Builder for Scratch<'_> {
    fn build(&mut self, replacements: &[Replacement]) -> Result<Vec<Launch>, BuildError> {
        let (copy, binary) = self.prepare(replacements).map_err(|error| BuildError(error.to_string()))?;
        let command = self.command.replace(OUTPUT, &binary.to_string_lossy());
        let run = with_progress(
            "building",
            || Amount::Unknown,
            |_| Command::new("sh").args(["-c", &command]).current_dir(copy).stdin(Stdio::null()).output(),
        );
        let run = run.map_err(|error| BuildError(format!("cannot start a shell: {error}")))?;

        if !run.status.success() {
            let message = String::from_utf8_lossy(&[run.stdout, run.stderr].concat()).into_owned();
            return Err(BuildError(format!("{message}({})", run.status)));
        }
        let loaded = load::load(&[binary], &Selection { arch: self.arch, ..Selection::default() }, &[], &|_| {});
        if let Some(error) = loaded.errors.first() {
            return Err(BuildError(format!("the command must write compiled kernels to {OUTPUT}, but: {error}")));
        }
        Ok(loaded
            .profiles
            .into_iter()
            .filter(|profile| profile.form == Form::Compiled)
            .flat_map(|profile| profile.launches)
            .collect())
    }
}

/// A link is copied as what it points to, so that no build writes through it into the user's files.
fn copy_of(root: &Path) -> Result<TempDir, CliError> {
    let entries = load::entries(root, Links::Followed)?;
    let files = entries.iter().filter(|entry| entry.file_type().is_file());
    if files.filter_map(|entry| entry.metadata().ok()).map(|metadata| metadata.len()).sum::<u64>() > MAX_COPIED_BYTES {
        return Err(ProjectError::TooLarge(root.to_owned()).into());
    }
    let folder =
        TempDir::with_prefix("smemlens-").map_err(|source| CliError::Write { path: std::env::temp_dir(), source })?;
    for entry in entries {
        let target = folder.path().join("source").join(entry.path().strip_prefix(root).unwrap_or(entry.path()));
        let failure = |source| ProjectError::Io { path: entry.path().to_owned(), source };
        if entry.file_type().is_dir() {
            fs::create_dir_all(target).map_err(failure)?;
        } else if entry.file_type().is_file() {
            fs::copy(entry.path(), target).map_err(failure)?;
        }
    }
    Ok(folder)
}
