//! The lane-to-bank map in characters: a column a bank, a row a wavefront.

use super::document::{Document, DocumentBlock, TextSpan, Tone};
use super::heat::Heat;
use super::words::counted;
use crate::analysis::explain::{BankMap, PhaseMap};

/// Deeper piles end in a row that says how many more there are.
const MAX_ROWS: u32 = 8;
const CELL: usize = 3;
const MARGIN: usize = 5;

pub fn phase_title(map: &BankMap, position: usize) -> String {
    let phase = &map.phases[position];
    let number = if map.phases.len() > 1 { format!("phase {}, ", position + 1) } else { String::new() };
    format!("{number}lanes {}–{}: {}", phase.first_lane, phase.last_lane, counted(phase.wavefronts.into(), "wavefront"))
}

pub fn draw(document: &mut Document, map: &BankMap, width: Option<usize>) {
    let fits = width.is_none_or(|width| 2 * document.depth + MARGIN + CELL * map.banks as usize <= width);
    let per_row = if fits { map.banks } else { 16 };
    let mut lines = Vec::new();
    for (position, phase) in map.phases.iter().enumerate() {
        lines.push(vec![Tone::Strong.of(phase_title(map, position))]);
        for first in (0..map.banks).step_by(per_row as usize) {
            lines.extend(grid(phase, first..first + per_row));
        }
        let broadcasts: Vec<_> = phase.cells.iter().filter(|cell| cell.lanes.len() > 1).collect();
        if let Some(first) = broadcasts.first() {
            let lanes: Vec<_> = first
                .lanes
                .iter()
                .take(8)
                .map(u32::to_string)
                .chain((first.lanes.len() > 8).then(|| "…".into()))
                .collect();
            let others = if broadcasts.len() > 1 {
                format!(", and so for {} more", broadcasts.len() - 1)
            } else {
                String::new()
            };
            lines.push(vec![
                Tone::Faint.of(format!("* broadcast: lanes {} share a wavefront{others}", lanes.join(" "))),
            ]);
        }
    }
    document.push(DocumentBlock::Drawing(lines));
}

fn grid(phase: &PhaseMap, banks: std::ops::Range<u32>) -> Vec<Vec<TextSpan>> {
    let pile = |bank: u32| phase.cells.iter().filter(move |cell| (cell.bank..cell.bank + cell.span).contains(&bank));
    let height = banks.clone().map(|bank| pile(bank).count() as u32).max().unwrap_or(0).max(1);
    let cell = |bank: u32, depth: u32| {
        let (count, cell) = (pile(bank).count() as u32, pile(bank).find(|cell| cell.depth == depth));
        let text = match cell {
            None => return Tone::Faint.of(if depth == 0 { " · " } else { "   " }),
            Some(cell) if cell.bank != bank => if cell.bank + cell.span == bank + 1 { "── " } else { "───" }.to_owned(),
            Some(_) if depth + 1 == MAX_ROWS && count > MAX_ROWS => format!("{:<CELL$}", format!("+{}", count - depth)),
            Some(cell) => format!(
                "{:>2}{}",
                cell.lanes[0],
                if cell.lanes.len() > 1 {
                    '*'
                } else if cell.span > 1 {
                    '─'
                } else {
                    ' '
                }
            ),
        };
        Tone::Heat(Heat::of_ways(count)).of(text)
    };
    let row = |depth: u32| {
        std::iter::once(Tone::Faint.of(if depth == 0 { "lane " } else { "     " }))
            .chain(banks.clone().map(|bank| cell(bank, depth)))
            .collect()
    };
    let header =
        Tone::Faint.of(format!("bank {}", banks.clone().map(|bank| format!("{bank:>2} ")).collect::<String>()));
    std::iter::once(vec![header]).chain((0..height.min(MAX_ROWS)).map(row)).collect()
}
