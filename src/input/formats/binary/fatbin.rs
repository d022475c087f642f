//! Fat binaries, which hold a module for each of several architectures. They are found by their first bytes, so
//! that the file around them can be of any format and need not fit in memory.

use std::io::{self, BufRead, Read};

use crate::input::formats::ImportError;
use crate::profile::Arch;

/// The magic number, the version and the size of the header.
pub const START: [u8; 8] = [0x50, 0xed, 0x55, 0xba, 1, 0, 16, 0];
pub const MAX_MODULE_BYTES: u64 = 512 << 20;
/// The part of an entry's header that all versions have.
const HEADER_BYTES: usize = 64;
const CUBIN: u64 = 2;
const ARCH_SPECIFIC: u64 = 0x10_0000;
const LZ4: u64 = 0x2000;
const ZSTD: u64 = 0x8000;
/// No LZ4 block unpacks to more than this multiple of its size.
const LZ4_RATIO: u64 = 255;

#[derive(Clone, Copy)]
struct FatbinHeader([u8; HEADER_BYTES]);

impl FatbinHeader {
    fn number(self, at: usize, bytes: usize) -> u64 {
        self.0[at..at + bytes].iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte))
    }

    fn is_cubin(self) -> bool {
        self.number(0, 2) == CUBIN
    }

    fn own_bytes(self) -> u64 {
        self.number(4, 4)
    }

    /// With padding.
    fn payload_bytes(self) -> u64 {
        self.number(8, 8)
    }

    fn packed_bytes(self) -> u64 {
        self.number(16, 4)
    }

    fn arch(self) -> Arch {
        Arch(self.number(28, 2) as u16)
    }

    fn has(self, flag: u64) -> bool {
        self.number(40, 8) & flag != 0
    }

    fn unpacked_bytes(self) -> u64 {
        self.number(56, 8)
    }
}

#[derive(Default)]
pub struct FatbinContents {
    /// The cubin of the highest rank.
    pub chosen: Option<Vec<u8>>,
    pub cubins: Vec<Arch>,
    /// The architectures of PTX and of other code that still needs compiling.
    pub uncompiled: Vec<Arch>,
}

/// Reads up to the end of the next [`START`]. False at the end of the input.
pub fn find_next(input: &mut impl BufRead) -> io::Result<bool> {
    while input.skip_until(START[0])? > 0 {
        let mut matched = 1;
        while matched < START.len() && input.fill_buf()?.first() == Some(&START[matched]) {
            input.consume(1);
            matched += 1;
        }
        if matched == START.len() {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Reads what follows [`START`].
pub fn read<R: Ord>(input: &mut impl Read, rank: impl Fn(Arch) -> R) -> Result<FatbinContents, ImportError> {
    let mut length = [0; 8];
    input.read_exact(&mut length)?;
    let mut entries = input.take(u64::from_le_bytes(length));
    let mut contents = FatbinContents::default();
    let mut best: Option<((R, bool), FatbinHeader, Vec<u8>)> = None;
    while entries.limit() > 0 {
        let mut header = FatbinHeader([0; HEADER_BYTES]);
        entries.read_exact(&mut header.0)?;
        let rest_of_header = header.own_bytes().checked_sub(HEADER_BYTES as u64).ok_or(DAMAGED)?;
        if rest_of_header.saturating_add(header.payload_bytes()) > entries.limit() {
            return Err(DAMAGED);
        }
        copy(&mut entries, rest_of_header, &mut io::sink())?;
        let archs = if header.is_cubin() { &mut contents.cubins } else { &mut contents.uncompiled };
        if !archs.contains(&header.arch()) {
            archs.push(header.arch());
        }
        let own_rank = (rank(header.arch()), header.has(ARCH_SPECIFIC));
        if header.is_cubin() && best.as_ref().is_none_or(|(best_rank, ..)| own_rank > *best_rank) {
            if header.payload_bytes().max(header.unpacked_bytes()) > MAX_MODULE_BYTES {
                return Err(too_large());
            }
            let mut payload = Vec::new();
            copy(&mut entries, header.payload_bytes(), &mut payload)?;
            best = Some((own_rank, header, payload));
        } else {
            copy(&mut entries, header.payload_bytes(), &mut io::sink())?;
        }
    }
    if let Some((_, header, payload)) = best {
        contents.chosen = Some(unpacked(header, payload).ok_or(DAMAGED)?);
    }
    Ok(contents)
}

const DAMAGED: ImportError = ImportError::DamagedCode("a fat binary does not hold what its header says");

pub fn too_large() -> ImportError {
    ImportError::limit("bytes in one cubin", MAX_MODULE_BYTES)
}

fn copy(input: &mut impl Read, bytes: u64, output: &mut impl io::Write) -> Result<(), ImportError> {
    if io::copy(&mut input.take(bytes), output)? < bytes { Err(ImportError::CutOff) } else { Ok(()) }
}

fn unpacked(header: FatbinHeader, payload: Vec<u8>) -> Option<Vec<u8>> {
    if !header.has(LZ4 | ZSTD) {
        return Some(payload);
    }
    let packed = payload.get(..header.packed_bytes() as usize)?;
    if header.has(ZSTD) {
        zstd::bulk::decompress(packed, header.unpacked_bytes() as usize).ok()
    } else {
        lz4_flex::block::decompress(packed, header.unpacked_bytes().min(header.packed_bytes() * LZ4_RATIO) as usize)
            .ok()
    }
}
