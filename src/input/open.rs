//! Opens one input and hands it to the reader for its kind.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::Path;

use rusqlite::{Connection, OpenFlags};

use super::folder::{STDIN, files_in};
use super::{LoadFailure, triton};
use crate::input::formats::{self, ImportError, Imported, WantedCode, nsys, tables};
use crate::profile::{InputForm, Profile};
use crate::store::{self, RunChoice, Store};

const SQLITE_MAGIC: &[u8] = b"SQLite format 3\0";
const SQLITE_HEADER_BYTES: u64 = 100;

pub fn name(path: &Path) -> String {
    path.display().to_string()
}

/// Bytes in a file or a folder; 0 where that is unknown.
pub fn size(path: &Path) -> u64 {
    files_in(path, &[]).iter().filter_map(|file| file.metadata().ok()).map(|metadata| metadata.len()).sum()
}

pub fn is_store(path: &Path) -> bool {
    path.is_file()
        && File::open(path)
            .and_then(|mut file| header(&mut file))
            .is_ok_and(|header| header.starts_with(SQLITE_MAGIC) && store::is_store(&header))
}

fn header(input: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut header = Vec::new();
    input.take(SQLITE_HEADER_BYTES).read_to_end(&mut header).map(|_| header)
}

/// The profiles that could be read, and what stopped the reading.
pub(super) fn read(
    path: &Path,
    runs: &[RunChoice],
    code: Option<WantedCode<'_>>,
    progress: &(dyn Fn(u64) + Sync),
) -> (Vec<Profile>, Option<LoadFailure>) {
    let result = if path == Path::new(STDIN) {
        read_stream(io::stdin(), path, runs, code, progress)
    } else {
        File::open(path).map_err(LoadFailure::from).and_then(|file| read_stream(file, path, runs, code, progress))
    };
    let Imported { mut profiles, damage } = match result {
        Ok(imported) => imported,
        Err(cause) => return (Vec::new(), Some(cause)),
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
    (profiles, damage.map(LoadFailure::from))
}

fn read_stream(
    mut input: impl Read,
    path: &Path,
    runs: &[RunChoice],
    code: Option<WantedCode<'_>>,
    progress: &dyn Fn(u64),
) -> Result<Imported, LoadFailure> {
    let header = header(&mut input)?;
    let mut input = ProgressReader { input: Cursor::new(&header).chain(input), progress };
    if !header.starts_with(SQLITE_MAGIC) {
        Ok(formats::read(input, code))
    } else if path != Path::new(STDIN) && path.is_file() {
        read_database(path, &header, runs)
    } else {
        // SQLite cannot read a pipe.
        let mut copy = tempfile::NamedTempFile::new()?;
        io::copy(&mut input, &mut copy)?;
        read_database(copy.path(), &header, runs)
    }
}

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

struct ProgressReader<'a, R> {
    input: R,
    progress: &'a dyn Fn(u64),
}

impl<R: Read> Read for ProgressReader<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.input.read(buffer).inspect(|&count| (self.progress)(count as u64))
    }
}
