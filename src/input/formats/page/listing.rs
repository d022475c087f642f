//! A function, from the instruction rows of a source page.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use crate::input::formats::ImportError;
use crate::input::formats::counts::{MAX_INSTRUCTIONS, PerMetric};
use crate::profile::{
    Frame, FrameId, Function, FunctionCode, INSTRUCTION_BYTES, KernelName, LineTable, Location, Offset, SourceFile,
};
use crate::sass;

pub struct ListedInstruction {
    pub address: u64,
    pub text: String,
    /// None where the page has no column, or no number in it.
    pub counts: PerMetric<Option<u64>>,
    pub place: Option<Location>,
}

/// What the text shows of a function's place in its launch.
pub struct CallRole {
    pub is_callee: bool,
    /// Calls to absolute addresses.
    pub calls: Vec<(Offset, u64)>,
}

fn mnemonic(row: &ListedInstruction) -> &str {
    sass::opcode(&row.text).and_then(|opcode| opcode.split('.').next()).unwrap_or("")
}

impl ListedInstruction {
    /// Whether it addresses shared memory, or may through a generic pointer.
    pub fn may_touch_shared(&self) -> bool {
        let mnemonic = mnemonic(self);
        matches!(
            mnemonic,
            "LD" | "ST" | "ATOM" | "LDS" | "STS" | "ATOMS" | "LDSM" | "STSM" | "LDGSTS" | "STAS" | "REDAS"
        ) || mnemonic.ends_with("GMMA")
    }
}

/// Whether the rows end as code does. They are sorted by address.
pub fn ends_well(rows: &[ListedInstruction]) -> bool {
    rows.last().is_some_and(|last| matches!(mnemonic(last), "NOP" | "BRA" | "EXIT" | "RET" | "BPT"))
}

pub fn has_exit(rows: &[ListedInstruction]) -> bool {
    rows.iter().any(|row| matches!(mnemonic(row), "EXIT" | "RET"))
}

/// Whether instructions are missing between the rows, which are sorted by address. Before sm_70 that cannot be told.
pub fn has_holes(rows: &[ListedInstruction]) -> bool {
    let step = u64::from(INSTRUCTION_BYTES);
    let gaps = || rows.windows(2).map(|pair| pair[1].address - pair[0].address);
    gaps().all(|gap| gap.is_multiple_of(step)) && gaps().any(|gap| gap > step)
}

/// Whether `address` lies among the rows, and some instructions between them are missing.
pub fn has_holes_around(rows: &[ListedInstruction], address: u64) -> bool {
    let addresses: BTreeSet<_> = rows.iter().map(|row| row.address).collect();
    let span = addresses.first().zip(addresses.last());
    span.is_some_and(|(&first, &last)| {
        (first..last).contains(&address) && (last - first) / u64::from(INSTRUCTION_BYTES) >= addresses.len() as u64
    })
}

/// `rows` are sorted by address and not empty; an address may repeat.
pub fn function(name: &KernelName, rows: &[ListedInstruction]) -> Result<(Function, CallRole), ImportError> {
    let base = rows[0].address;
    let length = (rows[rows.len() - 1].address - base) / u64::from(INSTRUCTION_BYTES) + 1;
    let limit = MAX_INSTRUCTIONS.min(4096 + rows.len() * 16) as u64;
    if length > limit {
        return Err(ImportError::limit("instructions between one function's first and last address", limit));
    }
    let offset = |row: &ListedInstruction| Offset((row.address - base) as u32);
    let mut lines = vec![String::new(); length as usize];
    rows.iter().for_each(|row| lines[offset(row).index()].clone_from(&row.text));
    let aligned = rows.iter().all(|row| offset(row).0.is_multiple_of(INSTRUCTION_BYTES));

    let target = |row: &ListedInstruction| u64::from_str_radix(row.text.rsplit_once("0x")?.1, 16).ok();
    let calls =
        rows.iter().filter(|row| row.text.contains("CALL.ABS")).filter_map(|row| Some((offset(row), target(row)?)));
    let has = |wanted| rows.iter().any(|row| mnemonic(row) == wanted);
    let shape = CallRole { is_callee: has("RET") && !has("EXIT"), calls: calls.collect() };
    let code = if aligned { FunctionCode::Text { base, lines } } else { FunctionCode::Absent };
    Ok((Function { name: name.plain.to_string(), code, lines: line_table(rows), ..Function::default() }, shape))
}

fn line_table(rows: &[ListedInstruction]) -> LineTable {
    let instructions: Vec<_> = rows.chunk_by(|a, b| a.address == b.address).collect();
    let mut table = LineTable::default();
    let mut ids: FxHashMap<&Location, FrameId> = FxHashMap::default();
    let mut rows_of: FxHashMap<&Location, usize> = FxHashMap::default();
    rows.iter().filter_map(|row| row.place.as_ref()).for_each(|place| *rows_of.entry(place).or_default() += 1);

    for (position, listed) in instructions.iter().enumerate() {
        // The first instruction of an inlined call is listed under the call too. Its own line is the
        // one that goes on to the next instruction, else one in a header, else the more common.
        let next = instructions.get(position + 1).copied().unwrap_or_default();
        let continues = |place: &Location| !next.is_empty() && next.iter().all(|row| row.place.as_ref() == Some(place));
        let places = listed.iter().filter_map(|row| row.place.as_ref());
        let Some(place) = places.max_by_key(|&place| (place.origin(), continues(place), rows_of[place])) else {
            continue;
        };
        let id = *ids.entry(place).or_insert_with(|| {
            if table.files.iter().all(|file| file.path != place.file) {
                table.files.push(SourceFile { path: place.file.clone(), bytes: None });
            }
            table.frames.push(Frame { location: place.clone(), caller: None, function_lines: 0 });
            FrameId(table.frames.len() as u32 - 1)
        });
        if table.rows.last().is_none_or(|&(_, last)| last != id) {
            table.rows.push((Offset((listed[0].address - rows[0].address) as u32), id));
        }
    }
    table
}
