//! Detects `not-measured`, which tells what a fuller answer needs from the input: the counts for a verdict, the metrics
//! for a saving, or the lines and their text.

use super::facts::LaunchFacts;
use crate::analysis::explain::figures::{Impossibility, Verdict};
use crate::analysis::explain::hint::CounterHint;
use crate::analysis::explain::lines::EditPlace;
use crate::profile::{FileOrigin, InputForm, Launch, Location, Metric, Provenance, Workload};
use crate::python::{is_generated, is_script};

/// The input lacks something that the answer needs.
#[derive(Clone, Debug, PartialEq)]
pub enum NotMeasured {
    /// The launch failed under ncu.
    LaunchFailed,
    /// The launch's counts contradict each other.
    Impossible(Impossibility),
    /// The launch's percentages add up several runs, so they do not tell the time at stake.
    Summed,
    /// The Source counters are missing, so no verdict is possible. `hint` is what the hardware counters suggest.
    SourceCounters { hint: Option<CounterHint>, form: InputForm, is_graph: bool },
    /// The hardware counter or the throughputs are missing. `is_other_page` is set if another page of the report would
    /// have them.
    Metrics { lacks_counter: bool, lacks_throughputs: bool, is_other_page: bool },
    /// The input has totals, but no instructions or lines.
    Instructions,
    /// The input has the lines of one file, and no instructions.
    OtherFiles,
    /// The instructions have no source lines.
    LineInformation { is_page: bool, toolchain: Toolchain },
    /// This line is in a file that was made of a Python string, and that string was not found.
    Script(Location),
    /// An exported page has no chain of inlined calls. This line is outside the program's own files, so it may be in a
    /// helper whose caller is the line to edit.
    CallSites(Location),
    /// The text of the worst line is missing. `can_import` and `can_search` say whether ncu's `--import-source` and our
    /// `--source-root` may still bring it. `may_be_string` is set if Python may have made the file of a string.
    SourceText { location: Location, can_import: bool, can_search: bool, may_be_string: bool },
    /// The input is compiled code, which holds no text, and the file of the worst line was not found.
    SourceFile(Location),
    /// ncu gave no wavefronts for this many cp.async instructions that ran. The number is None for a page of totals,
    /// which does not tell it.
    Copies(Option<u64>),
}

/// What compiled a kernel, as far as that decides how to get line information.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Toolchain {
    /// nvcc, or anything of which the input says nothing.
    Nvcc,
    Numba,
    /// Any other framework in a Python process.
    Python,
}

impl Toolchain {
    pub fn of(launch: &Launch) -> Self {
        match launch.python {
            _ if launch.name.is_from_numba() => Self::Numba,
            Some(_) => Self::Python,
            None => Self::Nvcc,
        }
    }
}

impl NotMeasured {
    pub(super) fn find(facts: &LaunchFacts<'_>) -> Vec<Self> {
        match facts.figures.verdict {
            Verdict::NoSharedMemory => Vec::new(),
            _ if facts.launch.prediction.is_some() => missing_lines(facts).into_iter().collect(),
            Verdict::Undetermined if facts.launch.has_failed => vec![Self::LaunchFailed],
            _ if let Some(impossibility) = facts.figures.impossibility => vec![Self::Impossible(impossibility)],
            Verdict::Undetermined if facts.figures.has_lost_copies => lost_copies(facts).into_iter().collect(),
            Verdict::Undetermined => {
                let is_graph = facts.launch.workload == Workload::Graph;
                vec![Self::SourceCounters {
                    hint: CounterHint::of(facts.launch, facts.figures.ledger.as_ref()),
                    form: facts.profile.form,
                    is_graph,
                }]
            }
            _ => [missing_metrics(facts), missing_lines(facts), lost_copies(facts)].into_iter().flatten().collect(),
        }
    }
}

/// What the input lacks for splitting the hardware counter or estimating a saving, if anything.
fn missing_metrics(facts: &LaunchFacts<'_>) -> Option<NotMeasured> {
    if facts.launch.is_summed() {
        return Some(NotMeasured::Summed);
    }
    let lacks_counter = facts.figures.ledger.is_none();
    let lacks_throughputs = facts.savings.excess_cost.is_none() && !facts.figures.is_debug_build;
    let is_other_page = facts.profile.form.is_page() && facts.launch.metrics.get(Metric::LoadWavefronts).is_none();
    (lacks_counter || lacks_throughputs).then_some(NotMeasured::Metrics {
        lacks_counter,
        lacks_throughputs,
        is_other_page,
    })
}

/// What keeps the answer from showing the worst line and its text, if anything does.
fn missing_lines(facts: &LaunchFacts<'_>) -> Option<NotMeasured> {
    let has_excess = facts.figures.verdict == Verdict::AddressConflicts;
    let is_page = facts.profile.form.is_page();
    if facts.figures.library.is_some() {
        return None;
    }
    let Some(worst) = facts.lines.first() else { return has_excess.then_some(NotMeasured::Instructions) };
    match &worst.place {
        _ if facts.accesses.is_empty() => Some(NotMeasured::OtherFiles),
        EditPlace::Instruction(_) => {
            Some(NotMeasured::LineInformation { is_page, toolchain: Toolchain::of(facts.launch) })
        }
        EditPlace::Source(location) if has_excess && facts.launch.python.is_some() && is_generated(&location.file) => {
            Some(NotMeasured::Script(location.clone()))
        }
        EditPlace::Source(location) if has_excess && is_page && location.origin() != FileOrigin::Program => {
            Some(NotMeasured::CallSites(location.clone()))
        }
        EditPlace::Source(location) if has_excess && worst.text.is_none() && facts.launch.prediction.is_some() => {
            (!facts.profile.had_source_roots).then(|| NotMeasured::SourceFile(location.clone()))
        }
        EditPlace::Source(location) if has_excess && worst.text.is_none() => {
            let was_imported = facts.launch.sources.0.values().any(|text| text.provenance == Provenance::Embedded);
            let can_search = !facts.profile.had_source_roots && location.origin() != FileOrigin::Toolkit;
            let may_be_string = facts.launch.python.is_some() && !is_script(&location.file);
            Some(NotMeasured::SourceText {
                location: location.clone(),
                can_import: !was_imported,
                can_search,
                may_be_string,
            })
        }
        EditPlace::Source(_) => None,
    }
}

fn lost_copies(facts: &LaunchFacts<'_>) -> Option<NotMeasured> {
    let instructions = Some(facts.figures.lost_copies).filter(|&known| known > 0);
    facts.figures.has_lost_copies.then_some(NotMeasured::Copies(instructions))
}
