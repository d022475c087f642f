//! Writes `table.rs` from the reports in `validation/timing`. `scripts/fit-timing` runs it.

use std::collections::BTreeMap;
use std::fmt::Write;

use rayon::prelude::*;

use super::change::LaunchChange;
use super::chip::Chip;
use super::constants::FittedConstants;
use super::estimator::TimeEstimator;
use super::formula::{ChangedTotals, UnitLoad};
use super::simulation::Simulation;
use super::work::LaunchWork;
use crate::analysis::explain::{DiagnosisOptions, diagnose};
use crate::fix::{self, LayoutFix};
use crate::gpu::Estimate;
use crate::profile::{Arch, Launch, Metric, Metrics, PerAccess, Profile};

/// Each round of the search multiplies and divides each constant by one of these.
const FACTORS: [f64; 5] = [1.5, 1.25, 1.12, 1.25, 1.06];
/// A smaller gain is noise, and would only carry a constant away from its start.
const LEAST_GAIN: f64 = 0.002;
/// The random mixes are many, and less like real kernels.
const WEIGHT_OF_MIX: f64 = 0.3;
/// How much a miss of the duration itself counts, beside a miss of the saving.
const WEIGHT_OF_FIT: f64 = 0.25;
/// A larger miss has a cause that no constant mends.
const WORST_MISS: f64 = 0.3;
/// More than the four in five that a range should hold, since kernels that it has not seen miss by more.
const COVERAGE: f64 = 0.9;

type ConstantValues = BTreeMap<String, f64>;

/// A launch, and the same problem after an edit.
struct TimedPair {
    before: Launch,
    after: LaunchWork,
    saved: f64,
    weight: f64,
    /// Whether the edit removed the excess and did no harm.
    is_fix: bool,
    /// The fixes that we print for it.
    printed: LaunchChange,
}

fn rows(table: &str) -> impl Iterator<Item = Vec<&str>> {
    table.lines().skip(1).map(|row| row.split('\t').collect())
}

fn read(path: &str) -> Profile {
    crate::input::load(&[path.into()], &Default::default(), &[], &|_| {}).profiles.remove(0)
}

fn chip(values: &ConstantValues) -> Chip {
    let fitted: FittedConstants = serde_json::from_value(serde_json::to_value(values).unwrap()).unwrap();
    Chip { fitted, ..Chip::of(Some(Arch::MEASURED)) }
}

fn simulate(launch: &Launch, chip: Chip) -> Option<Simulation> {
    Simulation::of(launch, &PerAccess::new(), chip)
}

fn pairs() -> Vec<TimedPair> {
    let mut pairs = Vec::new();
    let chip = Chip::of(Some(Arch::MEASURED));
    for row in rows(include_str!("../../../validation/timing/pairs.tsv")) {
        let (before, after) = ([read(row[0])], read(row[1]));
        let diagnosis = diagnose(&before, &DiagnosisOptions::default(), &|_| {});
        let [first_before, first_after, step, count] = [2, 3, 4, 5].map(|column| row[column].parse::<usize>().unwrap());
        for position in (0..count).map(|pair| pair * step) {
            let (old, new) = (&diagnosis.launches[first_before + position], &after.launches[first_after + position]);
            let (Some(_), Some(edited)) = (simulate(old.launch, chip), simulate(new, chip)) else { continue };
            let time = |launch: &Launch| launch.metrics.get(Metric::Duration).unwrap();
            let excess = |launch: &Launch| launch.cost().unwrap().excess;
            let best: Vec<_> = old.fixes().chunk_by(LayoutFix::is_alternative_to).map(|fixes| &fixes[0]).collect();
            pairs.push(TimedPair {
                before: old.launch.clone(),
                after: edited.work,
                saved: 1.0 - time(new) / time(old.launch),
                weight: if row[0].contains("mixes") { WEIGHT_OF_MIX } else { 1.0 },
                is_fix: excess(new) < excess(old.launch) / 10 && !old.kernel().starts_with("harm_"),
                printed: fix::change(&best),
            });
        }
    }
    pairs
}

impl TimedPair {
    /// A slowdown is measured against the longer time.
    fn miss(&self, estimate: Estimate) -> f64 {
        ((estimate.estimate - self.saved).abs() / (1.0 - self.saved).max(1.0)).min(WORST_MISS)
    }

    fn by_printed_fix(&self, chip: Chip) -> Estimate {
        TimeEstimator::on(chip, &self.before, &PerAccess::new()).unwrap().price(&self.printed).share
    }

    /// By the formula: with the stall samples, and as from a page that lacks them.
    fn by_formula(&self, chip: Chip) -> [Estimate; 2] {
        let mut page = Launch { metrics: Metrics::default(), ..self.before.clone() };
        for (metric, value) in self.before.metrics.iter().filter(|&(metric, _)| metric != Metric::Samples) {
            page.metrics.set(metric, value);
        }
        let removed = self.before.cost().unwrap().excess as f64;
        let totals = ChangedTotals { removed, removed_of_copies: 0.0, instructions: 1.0, occupancy: 1.0 };
        [&self.before, &page].map(|launch| UnitLoad::of(launch).unwrap().saving(totals, &chip.fitted).share)
    }
}

fn weighted_mean(pairs: &[&TimedPair], figure: impl Fn(&TimedPair) -> f64 + Sync) -> f64 {
    let each: Vec<_> = pairs.par_iter().map(|pair| pair.weight * figure(pair)).collect();
    each.iter().sum::<f64>() / pairs.iter().map(|pair| pair.weight).sum::<f64>()
}

/// Moves one constant of the stage at a time, for as long as that helps.
fn descend(values: &mut ConstantValues, stage: &str, loss: impl Fn(Chip) -> f64) {
    let mut best = loss(chip(values));
    for factor in FACTORS {
        for row in rows(include_str!("../../../validation/timing/priors.tsv")).filter(|row| row[1] == stage) {
            let factor = factor.powf(row[3].parse().unwrap());
            let start = best;
            for factor in [factor, factor.recip()] {
                loop {
                    let mut tried = values.clone();
                    tried.insert(row[0].into(), rounded(values[row[0]] * factor));
                    let now = loss(chip(&tried));
                    if now >= best * (1.0 - LEAST_GAIN) {
                        break;
                    }
                    (best, *values) = (now, tried);
                }
                if best < start {
                    break;
                }
            }
        }
    }
    println!("{stage}: loss {best:.4}");
}

/// Widens a range until it holds the truth often enough.
fn widen(values: &mut ConstantValues, constant: &str, coverage: impl Fn(Chip) -> f64) {
    for thousandths in (20..300).step_by(5) {
        values.insert(constant.into(), f64::from(thousandths) / 1000.0);
        if coverage(chip(values)) >= COVERAGE {
            return;
        }
    }
}

fn holds(range: Estimate, truth: f64) -> f64 {
    f64::from((range.low..=range.high).contains(&truth))
}

/// To three digits.
fn rounded(value: f64) -> f64 {
    format!("{value:.2e}").parse().unwrap()
}

fn table(values: &ConstantValues) -> String {
    let chips: Vec<_> = rows(include_str!("../../../validation/timing/chips.tsv")).collect();
    let mut text = format!(
        "//! Written by `scripts/fit-timing`.\n\nuse super::constants::Fitted;\n\n\
         /// On an H100.\npub const MEASURED: Fitted = {:#?};\n\n\
         /// From each architecture on, how long an instruction holds each pipe.\n\
         pub const PIPE_CYCLES: [(u16, [f64; 6]); {}] = [\n",
        chip(values).fitted,
        chips.len()
    );
    for row in chips {
        let cycles: Vec<f64> = row[1..].iter().map(|cell| cell.parse().unwrap()).collect();
        writeln!(text, "    ({}, {cycles:?}),", row[0]).unwrap();
    }
    text + "];\n"
}

#[test]
#[ignore = "takes minutes, and rewrites a source file"]
fn write_table() {
    let pairs = pairs();
    let all: Vec<_> = pairs.iter().collect();
    let real: Vec<_> = pairs.iter().filter(|pair| pair.weight == 1.0).collect();
    let fixes: Vec<_> = pairs.iter().filter(|pair| pair.is_fix).collect();
    let printed: Vec<_> =
        real.iter().copied().filter(|pair| pair.is_fix && !pair.printed.accesses.is_empty()).collect();
    let mapped: Vec<_> = printed.iter().copied().filter(|pair| pair.printed.has_map()).collect();
    let priors = rows(include_str!("../../../validation/timing/priors.tsv"));
    let mut values: ConstantValues = priors.map(|row| (row[0].into(), row[2].parse().unwrap())).collect();

    descend(&mut values, "model", |chip| {
        weighted_mean(&all, |pair| {
            let simulation = simulate(&pair.before, chip).unwrap();
            pair.miss(simulation.saving(&pair.after).share) + WEIGHT_OF_FIT * simulation.fit.ln().abs()
        })
    });
    descend(&mut values, "map", |chip| weighted_mean(&mapped, |pair| pair.miss(pair.by_printed_fix(chip))));
    descend(&mut values, "formula", |chip| {
        weighted_mean(&fixes, |pair| {
            pair.by_formula(chip).map(|estimate| pair.miss(estimate)).iter().sum::<f64>() / 2.0
        })
    });
    widen(&mut values, "spread", |chip| {
        let of_edits = weighted_mean(&real, |pair| {
            holds(simulate(&pair.before, chip).unwrap().saving(&pair.after).share, pair.saved)
        });
        let of_printed = weighted_mean(&printed, |pair| holds(pair.by_printed_fix(chip), pair.saved.max(0.0)));
        of_edits.min(of_printed)
    });
    widen(&mut values, "formula_spread", |chip| {
        weighted_mean(&fixes, |pair| {
            pair.by_formula(chip).map(|range| holds(range, pair.saved.max(0.0))).iter().sum::<f64>() / 2.0
        })
    });
    std::fs::write("src/gpu/timing/table.rs", table(&values)).unwrap();
}
