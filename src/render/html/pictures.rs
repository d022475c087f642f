//! The figures behind the page's pictures.

use super::data::{LedgerEntry, PageBankCell, PageBankMap, PageLedger, PagePhase, PagePlot};
use crate::analysis::explain::{self, LaunchAnalysis, SweepPoint};
use crate::render::banks::phase_title;
use crate::render::heat::Heat;
use crate::render::phrases;
use crate::render::plot::grid::axes;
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

pub fn ledger(analysis: &LaunchAnalysis<'_>) -> Option<PageLedger> {
    let ledger = analysis.figures.ledger.as_ref()?;
    let entry = |(kind, number, words)| LedgerEntry {
        kind,
        count: count(number),
        share: number as f64 / ledger.counter.max(1) as f64,
        words,
    };
    let entries = phrases::ledger_entries(analysis, ledger).into_iter().map(entry).collect();
    Some(PageLedger { title: phrases::ledger_title(ledger), entries })
}

pub fn plot(points: &[SweepPoint]) -> Option<PagePlot> {
    let (across, up) = axes(points);
    let rounded = |place: f64| (place * 1000.0).round() / 1000.0;
    let series = |value: fn(&SweepPoint) -> Option<f64>| -> Vec<_> {
        let place =
            |point: &SweepPoint| Some([across.place(point.blocks as f64), up.place(value(point)?)].map(rounded));
        points.iter().filter_map(place).collect()
    };
    let title = |point: &SweepPoint| {
        Some(format!("{}: {}", counted(point.blocks, "block"), counted(point.hardware_conflicts?, "conflict")))
    };
    let titles: Vec<_> = points.iter().filter_map(title).collect();
    (points.len() > 1 && !titles.is_empty()).then(|| PagePlot {
        across: across.ticks(false).map(|(place, label)| (rounded(place), label)).collect(),
        up: up.ticks(true).map(|(place, label)| (rounded(place), label)).collect(),
        counter: series(|point| Some(point.hardware_conflicts? as f64)),
        titles,
        addresses: series(|point| Some(point.addresses? as f64)),
        model: series(|point| Some(point.expected_counter()?.estimate)),
        low: series(|point| Some(point.expected_counter()?.low)),
        high: series(|point| Some(point.expected_counter()?.high)),
    })
}
