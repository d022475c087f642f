use super::facts::LaunchFacts;
use crate::analysis::explain::figures::{Impossibility, Verdict};
use crate::analysis::explain::hint::CounterHint;
use crate::analysis::explain::lines::EditPlace;
use crate::profile::{FileOrigin, InputForm, Location, Metric, Provenance, Workload};

/// The input lacks something that the answer needs.
#[derive(Clone, Debug, PartialEq)]
pub enum NotMeasured {
    LaunchFailed,
    /// Its counts contradict each other.
    Impossible(Impossibility),
    /// Its percentages add up several runs.
    Summed,
    /// No verdict is possible.
    SourceCounters {
        hint: Option<CounterHint>,
        form: InputForm,
        is_graph: bool,
    },
    /// `is_other_page` if another page of the same report has them.
    Metrics {
        lacks_counter: bool,
        lacks_throughputs: bool,
        is_other_page: bool,
    },
    /// There are only totals.
    Instructions,
    /// There are only the lines of one file.
    OtherFiles,
    LineInformation {
        is_page: bool,
    },
    /// A page has no chain of inlined calls, and this line may be a wrapper.
    CallSites(Location),
    /// With the flags that may still bring it.
    SourceText {
        location: Location,
        can_import: bool,
        can_search: bool,
    },
    /// Compiled code holds no text.
    SourceFile(Location),
    /// ncu gave no wavefronts for this many cp.async instructions that ran; a page of totals does not say how many.
    Copies(Option<u64>),
}

impl NotMeasured {
    pub(super) fn find(facts: &LaunchFacts<'_>) -> Vec<Self> {
        match facts.figures.verdict {
            Verdict::NoSharedMemory => Vec::new(),
            _ if facts.launch.prediction.is_some() => lines(facts).into_iter().collect(),
            Verdict::Undetermined if facts.launch.has_failed => vec![Self::LaunchFailed],
            _ if let Some(impossibility) = facts.figures.impossibility => vec![Self::Impossible(impossibility)],
            Verdict::Undetermined if facts.figures.has_lost_copies => copies(facts).into_iter().collect(),
            Verdict::Undetermined => {
                let is_graph = facts.launch.workload == Workload::Graph;
                vec![Self::SourceCounters {
                    hint: CounterHint::of(facts.launch, facts.figures.ledger.as_ref()),
                    form: facts.profile.form,
                    is_graph,
                }]
            }
            _ => [metrics(facts), lines(facts), copies(facts)].into_iter().flatten().collect(),
        }
    }
}

fn metrics(facts: &LaunchFacts<'_>) -> Option<NotMeasured> {
    if facts.launch.is_summed() {
        return Some(NotMeasured::Summed);
    }
    let lacks_counter = facts.figures.ledger.is_none();
    let lacks_throughputs = facts.savings.time_saved.is_none();
    let is_other_page = facts.profile.form.is_page() && facts.launch.metrics.get(Metric::LoadWavefronts).is_none();
    (lacks_counter || lacks_throughputs).then_some(NotMeasured::Metrics {
        lacks_counter,
        lacks_throughputs,
        is_other_page,
    })
}

fn lines(facts: &LaunchFacts<'_>) -> Option<NotMeasured> {
    let has_excess = facts.figures.verdict == Verdict::AddressConflicts;
    let is_page = facts.profile.form.is_page();
    if facts.figures.library.is_some() {
        return None;
    }
    let Some(worst) = facts.lines.first() else { return has_excess.then_some(NotMeasured::Instructions) };
    match &worst.place {
        _ if facts.accesses.is_empty() => Some(NotMeasured::OtherFiles),
        EditPlace::Instruction(_) => Some(NotMeasured::LineInformation { is_page }),
        EditPlace::Source(location) if has_excess && is_page && location.origin() != FileOrigin::Program => {
            Some(NotMeasured::CallSites(location.clone()))
        }
        EditPlace::Source(location) if has_excess && worst.text.is_none() && facts.launch.prediction.is_some() => {
            (!facts.profile.had_source_roots).then(|| NotMeasured::SourceFile(location.clone()))
        }
        EditPlace::Source(location) if has_excess && worst.text.is_none() => {
            let was_imported = facts.launch.sources.0.values().any(|text| text.provenance == Provenance::Embedded);
            let can_search = !facts.profile.had_source_roots && location.origin() != FileOrigin::Toolkit;
            Some(NotMeasured::SourceText { location: location.clone(), can_import: !was_imported, can_search })
        }
        EditPlace::Source(_) => None,
    }
}

fn copies(facts: &LaunchFacts<'_>) -> Option<NotMeasured> {
    let instructions = Some(facts.figures.lost_copies).filter(|&known| known > 0);
    facts.figures.has_lost_copies.then_some(NotMeasured::Copies(instructions))
}
