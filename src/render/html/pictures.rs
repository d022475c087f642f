//! This works out the figures from which the page's script draws its three pictures: a bank map, the ledger's bar, and
//! the plot of conflicts against the grid size.

use super::data::{PageBankCell, PageBankMap, PageLedger, PageLedgerEntry, PagePhase, PagePlot};
use crate::analysis::explain::{self, LaunchAnalysis, SweepPoint};
use crate::render::bank_map::phase_title;
use crate::render::heat::Heat;
use crate::render::ledger;
use crate::render::plot::axes::SweepAxes;
use crate::render::words::{count, counted};

pub fn bank_map(map: &explain::BankMap) -> PageBankMap {
    let phases = map.phases.iter().enumerate().map(|(position, phase)| {
        let cells = phase.cells.iter();
        let cells = cells
            .map(|cell| PageBankCell(cell.bank, cell.span, cell.depth, cell.lanes.clone(), Heat::of_ways(cell.ways)));
        PagePhase { title: phase_title(map, position), cells: cells.collect() }
    });
    PageBankMap { total: counted(map.wavefronts.into(), "wavefront"), banks: map.banks, phases: phases.collect() }
}

/// The parts of ncu's counter, if it was collected.
pub fn ledger(analysis: &LaunchAnalysis<'_>) -> Option<PageLedger> {
    let ledger = analysis.figures.ledger.as_ref()?;
    let entries = ledger::entries(analysis, ledger).into_iter().map(|entry| PageLedgerEntry {
        kind: entry.kind,
        count: count(entry.conflicts),
        share: entry.conflicts as f64 / ledger.counter.max(1) as f64,
        words: entry.words,
    });
    Some(PageLedger { title: ledger::title(ledger), entries: entries.collect() })
}

/// The plot of `points`. There is none unless they have two sizes or more, and a measured counter.
pub fn plot(points: &[SweepPoint]) -> Option<PagePlot> {
    let titles: Vec<_> = points.iter().filter_map(point_title).collect();
    if points.len() < 2 || titles.is_empty() {
        return None;
    }
    let axes = SweepAxes::spanning(points);
    let series = |value: fn(&SweepPoint) -> Option<f64>| -> Vec<_> {
        axes.series(points, value).map(|position| position.map(rounded)).collect()
    };
    Some(PagePlot {
        across: axes.blocks.ticks().map(|(position, label)| (rounded(position), label)).collect(),
        up: axes.conflicts.ticks().map(|(position, label)| (rounded(position), label)).collect(),
        counter: series(|point| Some(point.hardware_conflicts? as f64)),
        titles,
        addresses: series(|point| Some(point.addresses? as f64)),
        model: series(|point| Some(point.expected_counter()?.estimate)),
        low: series(|point| Some(point.expected_counter()?.low)),
        high: series(|point| Some(point.expected_counter()?.high)),
    })
}

fn point_title(point: &SweepPoint) -> Option<String> {
    Some(format!("{}: {}", counted(point.blocks, "block"), counted(point.hardware_conflicts?, "conflict")))
}

/// Keeps three decimals of a position, since more would only make the page larger.
fn rounded(position: f64) -> f64 {
    (position * 1000.0).round() / 1000.0
}
