//! Writes output files: all whole or none, and never over an input.

use std::fs::{self, File, Metadata};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use same_file::Handle;
use tempfile::NamedTempFile;

use super::error::CliError;
use crate::input::STDIN;

/// A file's whole content, which has yet to take its place.
pub struct StagedFile {
    path: PathBuf,
    content: NamedTempFile,
    /// The ordinary file that it replaces or makes. Without one, the content is poured into `path`.
    replaces: Option<PathBuf>,
}

pub fn refuse_input(path: &Path, inputs: &[PathBuf]) -> Result<(), CliError> {
    // Opening a pipe would wait for its other end.
    let handle = |path: &Path| path.is_file().then(|| Handle::from_path(path).ok()).flatten();
    let Some(output) = handle(path) else { return Ok(()) };
    let mut inputs =
        inputs.iter().filter_map(|input| if input == Path::new(STDIN) { Handle::stdin().ok() } else { handle(input) });
    if inputs.any(|input| input == output) { Err(CliError::WouldOverwrite(path.into())) } else { Ok(()) }
}

impl StagedFile {
    pub fn new(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<Self, CliError> {
        let stage = || {
            let (mut content, replaces) = match fs::metadata(path) {
                Ok(old) if old.is_dir() => return Err(io::ErrorKind::IsADirectory.into()),
                Ok(old) if old.is_file() && !has_other_names(&old) => {
                    let real = path.canonicalize()?;
                    let content = beside(&real)?;
                    let keeps_owner = give_owner(content.as_file(), &old).is_ok();
                    content.as_file().set_permissions(old.permissions())?;
                    (content, keeps_owner.then_some(real))
                }
                Err(_) if !path.is_symlink() => (beside(path)?, Some(path.to_owned())),
                _ => (NamedTempFile::new()?, None),
            };
            let mut buffered = BufWriter::new(content.as_file_mut());
            write(&mut buffered)?;
            buffered.into_inner()?.sync_all()?;
            Ok(Self { path: path.to_owned(), content, replaces })
        };
        stage().map_err(|source| CliError::Write { path: path.into(), source })
    }

    pub fn place(self) -> Result<(), CliError> {
        let Self { path, content, replaces } = self;
        let placed = match replaces {
            Some(real) => content.persist(real).map(drop).map_err(|error| error.error),
            None => File::create(&path).and_then(|mut file| io::copy(&mut content.reopen()?, &mut file)).map(drop),
        };
        placed.map_err(|source| CliError::Write { path, source })
    }
}

pub fn commit(mut files: Vec<StagedFile>) -> Result<(), CliError> {
    // Pouring is the more likely to fail.
    files.sort_by_key(|file| file.replaces.is_some());
    files.into_iter().try_for_each(StagedFile::place)
}

/// Made as an ordinary file is, and not readable by its owner alone.
fn beside(path: &Path) -> io::Result<NamedTempFile> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    tempfile::Builder::new().prefix(".smemlens").make_in(folder, |path| File::create_new(path))
}

#[cfg(unix)]
fn has_other_names(file: &Metadata) -> bool {
    std::os::unix::fs::MetadataExt::nlink(file) > 1
}

#[cfg(unix)]
fn give_owner(file: &File, like: &Metadata) -> io::Result<()> {
    use std::os::unix::fs::{MetadataExt, fchown};
    fchown(file, Some(like.uid()), Some(like.gid()))
}

#[cfg(not(unix))]
fn give_owner(_: &File, _: &Metadata) -> io::Result<()> {
    Ok(())
}

#[cfg(not(unix))]
fn has_other_names(_: &Metadata) -> bool {
    false
}

/// Makes a folder for output files, with any folders above it that are missing.
pub fn create_folder(path: &Path) -> Result<(), CliError> {
    fs::create_dir_all(path).map_err(|source| CliError::Write { path: path.into(), source })
}
