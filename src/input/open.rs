//! Opens one file, or standard input, and hands it to the reader for its kind.
//!
//! An SQLite database needs random access, so it is opened by path: as a smemlens store, an Nsight Systems export, or
//! tables that hold ncu's pages. Everything else is streamed to `formats::read`.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::Path;

use rusqlite::{Connection, OpenFlags};

use super::folder::{STDIN, files_in};
use super::{FileResult, LoadFailure, triton};
use crate::input::formats::{self, ImportError, Imported, WantedCode, nsys, tables};
use crate::profile::InputForm;
use crate::store::{self, RunChoice, Store};

/// The first bytes of every SQLite database.
const SQLITE_MAGIC: &[u8] = b"SQLite format 3\0";
/// The size of SQLite's file header, which is enough to tell a store from other databases.
const SQLITE_HEADER_BYTES: u64 = 100;

/// The name by which messages and profiles refer to an input.
pub fn name(path: &Path) -> String {
    path.display().to_string()
}

/// The bytes in a file or a folder, for the progress bar. Files of unknown size count as 0.
pub fn size(path: &Path) -> u64 {
    files_in(path, &[]).iter().filter_map(|file| file.metadata().ok()).map(|metadata| metadata.len()).sum()
}

/// Whether `path` is a smemlens store, judging by its header alone.
pub fn is_store(path: &Path) -> bool {
    if !path.is_file() {
        return false;
    }
    let Ok(mut file) = File::open(path) else { return false };
    read_header(&mut file).is_ok_and(|header| header.starts_with(SQLITE_MAGIC) && store::is_store(&header))
}

/// Reads as many bytes as an SQLite header has, or all of a shorter input.
fn read_header(input: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut header = Vec::new();
    input.take(SQLITE_HEADER_BYTES).read_to_end(&mut header)?;
    Ok(header)
}

/// Reads one file, and names its profiles after it. `runs` chooses among a store's runs. Compiled code is read only if
/// `code` is given.
pub(super) fn read(
    path: &Path,
    runs: &[RunChoice],
    code: Option<WantedCode<'_>>,
    progress: &(dyn Fn(u64) + Sync),
) -> FileResult {
    let result = if path == Path::new(STDIN) {
        read_stream(io::stdin(), path, runs, code, progress)
    } else {
        File::open(path).map_err(LoadFailure::from).and_then(|file| read_stream(file, path, runs, code, progress))
    };
    let Imported { mut profiles, damage } = match result {
        Ok(imported) => imported,
        Err(cause) => return FileResult { path: path.to_owned(), profiles: Vec::new(), failure: Some(cause) },
    };
    for profile in &mut profiles {
        if let Some(error) = &damage {
            profile.fault = Some(format!("only a part was imported: {error}"));
        }
        if profile.form == InputForm::Compiled {
            triton::complete(profile, path);
        }
        profile.input = if profile.input.is_empty() { name(path) } else { format!("{} {}", name(path), profile.input) };
    }
    FileResult { path: path.to_owned(), profiles, failure: damage.map(LoadFailure::from) }
}

/// Tells a database from any other input, and reads it.
fn read_stream(
    mut input: impl Read,
    path: &Path,
    runs: &[RunChoice],
    code: Option<WantedCode<'_>>,
    progress: &dyn Fn(u64),
) -> Result<Imported, LoadFailure> {
    let header = read_header(&mut input)?;
    let mut input = ProgressReader { input: Cursor::new(&header).chain(input), progress };
    if !header.starts_with(SQLITE_MAGIC) {
        Ok(formats::read(input, code))
    } else if path != Path::new(STDIN) && path.is_file() {
        read_database(path, &header, runs)
    } else {
        // SQLite cannot read a pipe, so the database goes through a temporary file.
        let mut copy = tempfile::NamedTempFile::new()?;
        io::copy(&mut input, &mut copy)?;
        read_database(copy.path(), &header, runs)
    }
}

/// Tells the three kinds of database apart, and reads the one at `path`.
fn read_database(path: &Path, header: &[u8], runs: &[RunChoice]) -> Result<Imported, LoadFailure> {
    if store::is_store(header) {
        return Ok(Imported { profiles: Store::open(path)?.runs(runs)?, damage: None });
    }
    let database = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY).map_err(ImportError::from)?;
    Ok(if nsys::is_export(&database)? {
        Imported { profiles: vec![nsys::read(&database)?], damage: None }
    } else {
        tables::read(&database)
    })
}

/// Calls `progress` with the number of bytes that each read returns.
struct ProgressReader<'a, R> {
    input: R,
    progress: &'a dyn Fn(u64),
}

impl<R: Read> Read for ProgressReader<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.input.read(buffer)?;
        (self.progress)(count as u64);
        Ok(count)
    }
}
