//! Reads `.ncu-rep` reports. An `.ncu-repz` is the same bytes in a zstd stream, which the caller unpacks.
//!
//! After the magic number, a report is a series of protobuf messages, each preceded by its length as a little-endian
//! `u32`:
//!
//! ```text
//! NVR\0
//! file header
//! block header      the process, more metric names, the payload's size, and how many of each message follow
//!   sources         cubins, function addresses and source files           read by `modules`
//!   results         kernels, then ranges, command lists and graphs        read by `result`
//! block header
//!   …
//! ```
//!
//! A *block* is a chunk of the file, and has nothing to do with a CUDA block. A *source* message describes one module
//! of GPU code, and a *result* message one launch. Results name their metrics by index in the *string table*, the list
//! of the metric names from all block headers so far.
//!
//! One message is in memory at a time, apart from the sources, which any later result may refer to. `wire` walks a
//! message, and `schema` has the field numbers.

mod executions;
mod metrics;
mod modules;
mod nvtx;
mod result;
mod schema;
mod wire;

use std::io::{self, BufRead, Read};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use self::metrics::MetricRole;
use self::modules::ReportModules;
use self::schema::{RESULTS, block};
use self::wire::WireMessage;
use super::limits::KeptCounts;
use super::{ImportError, Imported, MAX_LAUNCHES};
use crate::profile::{Launch, Profile, PythonProcess, file_name};

/// The first bytes of a report.
pub const MAGIC: &[u8] = b"NVR\0";
/// The size of the largest message that is read. The largest cubins in PyTorch are a twentieth of this.
const MAX_MESSAGE_BYTES: u32 = 512 << 20;
/// The most entries in the string table.
const MAX_METRIC_NAMES: usize = 1 << 20;

/// Reads a whole report. If it is damaged, the launches before the damage are returned with the error.
pub fn read(input: impl BufRead) -> Imported {
    let mut report = ReportReader::default();
    let damage = report.read(input).err();
    if report.launches.is_empty() {
        return damage.unwrap_or(ImportError::NoLaunches).into();
    }
    // ncu writes its command line after the launches.
    for process in report.launches.iter_mut().filter_map(|launch| launch.python.as_mut()) {
        process.command_line = report.command_line.clone();
    }
    Imported { profiles: vec![Profile { launches: report.launches, ..Profile::default() }], damage }
}

/// What the blocks read so far have established.
#[derive(Default)]
struct ReportReader {
    /// The role of each metric name, by its index in the string table. Later blocks append to that table.
    roles: Vec<MetricRole>,
    /// The modules of each process. They are kept apart because references and addresses repeat across processes.
    modules: FxHashMap<Option<u32>, ReportModules>,
    /// The id of the process that a block header last named.
    process: Option<u32>,
    /// Whether that process is Python.
    is_python: bool,
    command_line: Arc<str>,
    launches: Vec<Launch>,
    kept_counts: KeptCounts,
}

impl ReportReader {
    fn read(&mut self, mut input: impl BufRead) -> Result<(), ImportError> {
        let (mut header, mut buffer) = (Vec::new(), Vec::new());
        input.read_exact(&mut [0; MAGIC.len()])?;
        // Nothing in the file header is needed.
        next_message(&mut input, &mut header)?;
        while !input.fill_buf()?.is_empty() {
            let header = next_message(&mut input, &mut header)?;
            self.read_header(header)?;
            let mut payload = input.by_ref().take(header.integer(block::PAYLOAD_BYTES).unwrap_or(0));
            self.read_payload(header, &mut payload, &mut buffer)?;
            // Skip whatever else the payload holds, and check that all of it is there.
            io::copy(&mut payload, &mut io::sink())?;
            if payload.limit() > 0 {
                return Err(ImportError::CutOff);
            }
        }
        Ok(())
    }

    /// Takes the process and any new metric names from a block's header.
    fn read_header(&mut self, header: WireMessage<'_>) -> Result<(), ImportError> {
        // The lookups below would pass over damage in silence.
        for field in header.checked_fields() {
            field?;
        }
        let process_in = |field| header.message(field).integer(block::PROCESS_ID);
        self.process = process_in(block::PROCESS).or(process_in(block::SESSION)).map(|id| id as u32).or(self.process);
        if let Some(name) = header.message(block::PROCESS).messages(block::PROCESS_NAME).next() {
            self.is_python = file_name(&name.text()).to_lowercase().starts_with("python");
        }
        if let Some(line) = header.message(block::SESSION).messages(block::COMMAND_LINE).next() {
            self.command_line = line.text().into();
        }
        for name in header.message(block::STRING_TABLE).messages(block::STRINGS) {
            if self.roles.len() == MAX_METRIC_NAMES {
                return Err(ImportError::limit("metric names", MAX_METRIC_NAMES as u64));
            }
            self.roles.push(MetricRole::of(&name.text()));
        }
        Ok(())
    }

    /// Reads as many sources and results as the block's `header` announces.
    fn read_payload(
        &mut self,
        header: WireMessage<'_>,
        payload: &mut impl Read,
        buffer: &mut Vec<u8>,
    ) -> Result<(), ImportError> {
        let modules = self.modules.entry(self.process).or_default();
        for _ in 0..header.integer(block::SOURCES).unwrap_or(0) {
            modules.add(next_message(payload, buffer)?)?;
        }
        for fields in &RESULTS {
            for _ in 0..header.integer(fields.count).unwrap_or(0) {
                if self.launches.len() == MAX_LAUNCHES {
                    return Err(ImportError::limit("launches", MAX_LAUNCHES as u64));
                }
                let launch = result::read_launch(next_message(payload, buffer)?, fields, &self.roles, modules)?;
                for execution in &launch.executions {
                    self.kept_counts.add(execution)?;
                }
                let python = self.is_python.then(PythonProcess::default);
                self.launches.push(Launch { id: self.launches.len() as u32, process: self.process, python, ..launch });
            }
        }
        Ok(())
    }
}

/// Reads a length and that many bytes. The buffer grows only as the bytes arrive, so a false length costs little
/// memory.
fn next_message<'a>(input: &mut impl Read, buffer: &'a mut Vec<u8>) -> Result<WireMessage<'a>, ImportError> {
    const CHUNK_BYTES: usize = 4 << 20;
    let mut length = [0; 4];
    input.read_exact(&mut length)?;
    let length = match u32::from_le_bytes(length) {
        0 => return Err(ImportError::Damaged("a message is empty")),
        length if length > MAX_MESSAGE_BYTES => {
            return Err(ImportError::limit("bytes in one message", MAX_MESSAGE_BYTES.into()));
        }
        length => length as usize,
    };
    for start in (0..length).step_by(CHUNK_BYTES) {
        let end = length.min(start + CHUNK_BYTES);
        buffer.resize(buffer.len().max(end), 0);
        input.read_exact(&mut buffer[start..end])?;
    }
    Ok(WireMessage(&buffer[..length]))
}
