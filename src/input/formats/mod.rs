//! Bytes to profiles, a module a format. Nothing here opens a file.

mod binary;
mod counts;
mod error;
pub mod nsys;
mod page;
mod report;
mod shape;
pub mod tables;

use std::io::{BufReader, Cursor, Read};

use flate2::read::MultiGzDecoder;

pub use binary::WantedCode;
pub use error::ImportError;

use crate::profile::Profile;

const ZSTD_MAGIC: &[u8] = &[0x28, 0xb5, 0x2f, 0xfd];
const GZIP_MAGIC: &[u8] = &[0x1f, 0x8b];
const ZIP_MAGIC: &[u8] = b"PK\x03\x04";
const LFS_POINTER: &[u8] = b"version https://git-lfs.";
/// Enough for an ELF header.
const HEAD_BYTES: u64 = 64;
const BUFFER_BYTES: usize = 1 << 17;
/// Far above the largest report that ncu can open again.
const MAX_UNPACKED_BYTES: u64 = 64 << 30;
const MAX_LAUNCHES: usize = 500_000;

/// What could be read, and what stopped the reading early.
#[derive(Debug, Default)]
pub struct Imported {
    /// One for each run and kind of page in the input.
    pub profiles: Vec<Profile>,
    pub damage: Option<ImportError>,
}

impl From<ImportError> for Imported {
    fn from(error: ImportError) -> Self {
        Self { profiles: Vec::new(), damage: Some(error) }
    }
}

/// Reads a report, a page of text or, if `code` says which, compiled code; packed or not. The content says what it is.
pub fn read(input: impl Read, code: Option<WantedCode<'_>>) -> Imported {
    let imported = peek(input).and_then(|(head, input)| {
        if head.starts_with(ZSTD_MAGIC) {
            let (head, unpacked) = peek(LimitedReader { input: zstd::Decoder::new(input)?, left: MAX_UNPACKED_BYTES })?;
            unpacked_input(&head, unpacked, code)
        } else if head.starts_with(GZIP_MAGIC) {
            let (head, unpacked) = peek(LimitedReader { input: MultiGzDecoder::new(input), left: MAX_UNPACKED_BYTES })?;
            unpacked_input(&head, unpacked, code)
        } else {
            unpacked_input(&head, input, code)
        }
    });
    imported.unwrap_or_else(Imported::from)
}

fn unpacked_input(head: &[u8], input: impl Read, code: Option<WantedCode<'_>>) -> Result<Imported, ImportError> {
    match head {
        [] => Err(ImportError::Empty),
        _ if head.starts_with(report::MAGIC) => Ok(report::read(BufReader::with_capacity(BUFFER_BYTES, input))),
        _ if report::MAGIC.starts_with(head) => Err(ImportError::CutOff),
        _ if head.starts_with(ZIP_MAGIC) => Err(ImportError::Zip),
        _ if head.starts_with(LFS_POINTER) => Err(ImportError::LfsPointer),
        _ if binary::is_compiled(head) => {
            binary::read(head, BufReader::with_capacity(BUFFER_BYTES, input), code.ok_or(ImportError::Compiled)?)
        }
        _ => Ok(page::read(BufReader::with_capacity(BUFFER_BYTES, encoding_rs_io::DecodeReaderBytes::new(input)))),
    }
}

/// The first bytes, and the whole input again.
fn peek(mut input: impl Read) -> Result<(Vec<u8>, impl Read), ImportError> {
    let mut head = Vec::new();
    input.by_ref().take(HEAD_BYTES).read_to_end(&mut head)?;
    Ok((head.clone(), Cursor::new(head).chain(input)))
}

/// Fails where `Take` would pretend that the input ends.
struct LimitedReader<R> {
    input: R,
    left: u64,
}

impl<R: Read> Read for LimitedReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let count = self.input.read(buffer)?;
        let too_large = || std::io::Error::other(ImportError::limit("unpacked bytes", MAX_UNPACKED_BYTES));
        self.left = self.left.checked_sub(count as u64).ok_or_else(too_large)?;
        Ok(count)
    }
}
