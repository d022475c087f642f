//! This draws the bank map of one request in characters, for `explain --line` and `predict`. Each column is a bank,
//! each row is a wavefront, and each cell names the lane that is served there. Here lanes 0 and 16 conflict in bank 0,
//! and so do lanes 1 and 17 in bank 2:
//!
//! ```text
//! bank  0  1  2  3
//! lane  0  ·  1  ·
//!      16    17
//! ```

use super::document::{Document, DocumentBlock, TextSpan, Tone};
use super::heat::Heat;
use super::words::counted;
use crate::analysis::explain::{BankMap, PhaseMap};

/// The most wavefronts that are drawn for a bank. If it needs more, its last row says how many are left.
const MAX_ROWS: u32 = 8;
/// The characters in one bank's column.
const CELL_WIDTH: usize = 3;
/// The characters before the first column, which hold `bank` or `lane`.
const LABEL_WIDTH: usize = 5;
/// The most lanes of a broadcast that are listed.
const MAX_BROADCAST_LANES: usize = 8;

/// The title of the phase at `position`, such as `phase 2, lanes 16–31: 4 wavefronts`. An only phase has no number.
pub fn phase_title(map: &BankMap, position: usize) -> String {
    let phase = &map.phases[position];
    let number = if map.phases.len() > 1 { format!("phase {}, ", position + 1) } else { String::new() };
    format!("{number}lanes {}–{}: {}", phase.first_lane, phase.last_lane, counted(phase.wavefronts.into(), "wavefront"))
}

/// Draws each phase of the request. A terminal that is too narrow for all banks gets them in rows of 16.
pub fn draw(document: &mut Document, map: &BankMap, width: Option<usize>) {
    let fits = width.is_none_or(|width| 2 * document.depth + LABEL_WIDTH + CELL_WIDTH * map.banks as usize <= width);
    let banks_per_row = if fits { map.banks } else { 16 };
    let mut lines = Vec::new();
    for (position, phase) in map.phases.iter().enumerate() {
        lines.push(vec![Tone::Strong.of(phase_title(map, position))]);
        for first in (0..map.banks).step_by(banks_per_row as usize) {
            lines.extend(grid(phase, first..first + banks_per_row));
        }
        if let Some(note) = broadcast_note(phase) {
            lines.push(vec![Tone::Faint.of(note)]);
        }
    }
    document.push(DocumentBlock::Drawing(lines));
}

/// Explains the `*` of a cell that serves several lanes, if the phase has one.
fn broadcast_note(phase: &PhaseMap) -> Option<String> {
    let mut broadcasts = phase.cells.iter().filter(|cell| cell.lanes.len() > 1);
    let first = broadcasts.next()?;
    let mut lanes: Vec<_> = first.lanes.iter().take(MAX_BROADCAST_LANES).map(u32::to_string).collect();
    if first.lanes.len() > MAX_BROADCAST_LANES {
        lanes.push("…".into());
    }
    let others = match broadcasts.count() {
        0 => String::new(),
        more => format!(", and so for {more} more"),
    };
    Some(format!("* broadcast: lanes {} share a wavefront{others}", lanes.join(" ")))
}

/// The header and the rows for some of the banks.
fn grid(phase: &PhaseMap, banks: std::ops::Range<u32>) -> Vec<Vec<TextSpan>> {
    let numbers: String = banks.clone().map(|bank| format!("{bank:>2} ")).collect();
    let mut lines = vec![vec![Tone::Faint.of(format!("bank {numbers}"))]];
    let height = banks.clone().map(|bank| ways_of_bank(phase, bank)).max().unwrap_or(0);
    for depth in 0..height.clamp(1, MAX_ROWS) {
        let mut line = vec![Tone::Faint.of(if depth == 0 { "lane " } else { "     " })];
        line.extend(banks.clone().map(|bank| grid_cell(phase, bank, depth)));
        lines.push(line);
    }
    lines
}

/// The wavefronts that `bank` takes part in. The cell of a wide access covers several banks.
fn ways_of_bank(phase: &PhaseMap, bank: u32) -> u32 {
    phase.cells.iter().filter(|cell| (cell.bank..cell.bank + cell.span).contains(&bank)).count() as u32
}

/// The characters for `bank` in the wavefront numbered `depth`. A wide access has its lane in its first bank, and a
/// line across the others.
fn grid_cell(phase: &PhaseMap, bank: u32, depth: u32) -> TextSpan {
    let mut in_wavefront = phase.cells.iter().filter(|cell| cell.depth == depth);
    let Some(cell) = in_wavefront.find(|cell| (cell.bank..cell.bank + cell.span).contains(&bank)) else {
        return Tone::Faint.of(if depth == 0 { " · " } else { "   " });
    };
    let ways = ways_of_bank(phase, bank);
    let text = if cell.bank != bank {
        let is_last_bank = cell.bank + cell.span == bank + 1;
        String::from(if is_last_bank { "── " } else { "───" })
    } else if depth + 1 == MAX_ROWS && ways > MAX_ROWS {
        format!("{:<CELL_WIDTH$}", format!("+{}", ways - depth))
    } else if cell.lanes.len() > 1 {
        format!("{:>2}*", cell.lanes[0])
    } else if cell.span > 1 {
        format!("{:>2}─", cell.lanes[0])
    } else {
        format!("{:>2} ", cell.lanes[0])
    };
    Tone::Heat(Heat::of_ways(ways)).of(text)
}
