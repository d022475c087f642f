//! Reads `.debug_line`, with NVIDIA's extension for inlined calls.

use std::sync::Arc;

use gimli::{AttributeValue, DebugLine, DebugLineOffset, EndianSlice, LineInstruction, LineProgramHeader, LineRow};
use object::{Object, ObjectSection, ObjectSymbol, RelocationTarget, SectionIndex};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Elf;
use crate::profile::{Frame, FrameId, LineTable, Location, Offset, SourceFile};

type Slice<'a> = EndianSlice<'a, gimli::LittleEndian>;

/// Followed by the 1-based row of the call site (0: not inlined) and the callee's name.
const INLINED_AT: gimli::DwLne = gimli::DwLne(0x90);

/// The rows of one function.
pub struct LineSequence {
    files: Arc<[SourceFile]>,
    rows: Vec<LineTableRow>,
}

#[derive(Clone, Copy)]
struct LineTableRow {
    offset: Offset,
    file: usize,
    line: u32,
    inlining: Inlining,
}

#[derive(Clone, Copy, Default)]
struct Inlining {
    call_row: u64,
    /// An offset into `.debug_str`, which serves as the source function's identity.
    callee: u64,
}

/// Every sequence, by the section of its code. A damaged program ends the list.
pub fn sequences(elf: &Elf<'_>) -> FxHashMap<SectionIndex, Vec<LineSequence>> {
    let mut found = FxHashMap::default();
    let Some(section) = elf.section_by_name(".debug_line") else { return found };
    let data = section.data().unwrap_or_default();

    // Each sequence sets its address once, and that relocation alone says whose it is.
    let mut relocations: Vec<_> = section.relocations().collect();
    relocations.sort_by_key(|&(at, _)| at);
    let mut starts = relocations.into_iter().map(|(_, relocation)| {
        let RelocationTarget::Symbol(index) = relocation.target() else { return None };
        let symbol = elf.symbol_by_index(index).ok()?;
        Some((symbol.section_index()?, symbol.address().wrapping_add_signed(relocation.addend())))
    });

    let debug_line = DebugLine::new(data, gimli::LittleEndian);
    let mut at = 0;
    while let Ok(program) = debug_line.program(DebugLineOffset(at), 8, None, None) {
        let header = program.header();
        at += header.unit_length() + usize::from(header.format().initial_length_size());
        run(program, &mut starts, &mut found);
    }
    found
}

fn run(
    mut program: gimli::IncompleteLineProgram<Slice<'_>>,
    starts: &mut impl Iterator<Item = Option<(SectionIndex, u64)>>,
    found: &mut FxHashMap<SectionIndex, Vec<LineSequence>>,
) -> Option<()> {
    let header = program.header().clone();
    let files = files(&header);
    let mut instructions = header.instructions();
    let mut state = LineRow::new(&header);
    let (mut start, mut inlining, mut rows) = (None, Inlining::default(), Vec::new());
    while let Some(instruction) = instructions.next_instruction(&header).ok()? {
        match instruction {
            LineInstruction::SetAddress(_) => start = starts.next().flatten(),
            LineInstruction::UnknownExtended(INLINED_AT, mut operands) => {
                let mut next = || gimli::leb128::read::unsigned(&mut operands).ok();
                inlining = Inlining { call_row: next()?, callee: next()? };
            }
            _ => {}
        }
        if !state.execute(instruction, &mut program).ok()? {
            continue;
        }
        if let Some((section, base)) = start {
            if state.end_sequence() {
                let sequence = LineSequence { files: files.clone(), rows: std::mem::take(&mut rows) };
                found.entry(section).or_default().push(sequence);
                inlining = Inlining::default();
            } else {
                rows.push(LineTableRow {
                    offset: Offset(base.wrapping_add(state.address()).try_into().ok()?),
                    file: (state.file_index() as usize).wrapping_sub(usize::from(header.version() < 5)),
                    line: state.line().map_or(0, |line| line.get() as u32),
                    inlining,
                });
            }
        }
        state.reset(&header);
    }
    Some(())
}

fn files(header: &LineProgramHeader<Slice<'_>>) -> Arc<[SourceFile]> {
    let text = |value: AttributeValue<Slice<'_>>| match value {
        AttributeValue::String(text) => text.to_string_lossy().into_owned(),
        _ => String::new(),
    };
    let file = |entry: &gimli::FileEntry<Slice<'_>>| SourceFile {
        path: tidy(&entry.directory(header).map(text).unwrap_or_default(), &text(entry.path_name())).into(),
        bytes: Some(entry.size()).filter(|&bytes| bytes > 0),
    };
    header.file_names().iter().map(file).collect()
}

/// Joins a path and drops its `.` and `..`, as ncu does for the files that it imports.
pub fn tidy(directory: &str, name: &str) -> String {
    let absolute = name.starts_with(['/', '\\']) || name.get(1..2) == Some(":");
    let joined = if absolute || directory.is_empty() { name.to_owned() } else { format!("{directory}/{name}") };
    let mut parts: Vec<&str> = Vec::new();
    for (position, part) in joined.split(['/', '\\']).enumerate() {
        match (part, parts.last()) {
            ("", _) if position > 0 => {}
            (".", _) => {}
            ("..", Some(&last)) if !last.is_empty() && last != ".." => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    parts.join("/")
}

/// The line table of one section of code.
pub fn table(sequences: &[LineSequence]) -> LineTable {
    let mut table = LineTable::default();
    let mut paths = FxHashSet::default();
    for sequence in sequences {
        let function_of = |row: &LineTableRow| (row.inlining.call_row > 0).then_some(row.inlining.callee);
        let lines: FxHashSet<_> = sequence.rows.iter().map(|row| (function_of(row), row.line)).collect();
        let mut function_lines: FxHashMap<_, u32> = FxHashMap::default();
        for (function, _) in lines.into_iter().filter(|&(_, line)| line > 0) {
            *function_lines.entry(function).or_default() += 1;
        }

        let mut known = FxHashMap::default();
        let mut frame_of_row: Vec<Option<FrameId>> = Vec::new();
        for row in &sequence.rows {
            let call_row = (row.inlining.call_row as usize).checked_sub(1);
            let caller = call_row.and_then(|call_row| *frame_of_row.get(call_row)?);
            let frame = sequence.files.get(row.file).map(|file| {
                *known.entry((row.file, row.line, caller)).or_insert_with(|| {
                    if paths.insert(file.path.clone()) {
                        table.files.push(file.clone());
                    }
                    table.frames.push(Frame {
                        location: Location { file: file.path.clone(), line: row.line },
                        caller,
                        function_lines: function_lines.get(&function_of(row)).copied().unwrap_or(0),
                    });
                    FrameId(table.frames.len() as u32 - 1)
                })
            });
            frame_of_row.push(frame);
            table.rows.extend(frame.map(|frame| (row.offset, frame)));
        }
    }
    // Of the rows at one address the last is the innermost, and the only one that owns code.
    table.rows.sort_by_key(|&(offset, _)| offset);
    table.rows.reverse();
    table.rows.dedup_by_key(|&mut (offset, _)| offset);
    table.rows.reverse();
    table
}

#[cfg(test)]
mod tests {
    use super::tidy;

    #[test]
    fn paths_from_any_system_are_joined_and_tidied() {
        assert_eq!(tidy("/usr/cuda/bin/../include", "mma.hpp"), "/usr/cuda/include/mma.hpp");
        assert_eq!(tidy("/build", "/src/./a.cu"), "/src/a.cu");
        assert_eq!(tidy("C:\\Users\\me\\gpu", "..\\a.cu"), "C:/Users/me/a.cu");
        assert_eq!(tidy("", "../a.cu"), "../a.cu");
    }
}
