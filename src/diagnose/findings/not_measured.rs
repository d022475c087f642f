use super::facts::Facts;
use crate::diagnose::figures::Verdict;
use crate::diagnose::lines::Place;
use crate::profile::{Form, Location, Metric, Origin, Provenance, Workload, known_total};

/// Other traffic has not come to this share of the shared wavefronts in any kernel that we measured.
const BEYOND_ARBITRATION: f64 = 0.4;

/// The input lacks something that the answer needs.
#[derive(Clone, Debug, PartialEq)]
pub enum NotMeasured {
    LaunchFailed,
    /// No verdict is possible.
    SourceCounters {
        counter: CounterHint,
        form: Form,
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
    /// ncu gave no wavefronts for this many cp.async instructions that ran.
    Copies(u64),
}

/// What the hardware counter suggests by itself.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CounterHint {
    Absent,
    Zero,
    /// The wavefronts to set it beside are unknown.
    Alone {
        conflicts: u64,
    },
    /// `share` is of the shared wavefronts.
    Share {
        conflicts: u64,
        share: f64,
        suggests_addresses: bool,
    },
}

impl NotMeasured {
    pub(super) fn find(facts: &Facts<'_>) -> Vec<Self> {
        match facts.figures.verdict {
            Verdict::NoSharedMemory => Vec::new(),
            _ if facts.launch.prediction.is_some() => lines(facts).into_iter().collect(),
            Verdict::Undetermined if facts.launch.has_failed => vec![Self::LaunchFailed],
            Verdict::Undetermined if facts.figures.lost_copies > 0 => copies(facts).into_iter().collect(),
            Verdict::Undetermined => {
                let is_graph = facts.launch.workload == Workload::Graph;
                vec![Self::SourceCounters { counter: counter_hint(facts), form: facts.profile.form, is_graph }]
            }
            _ => [metrics(facts), lines(facts), copies(facts)].into_iter().flatten().collect(),
        }
    }
}

fn counter_hint(facts: &Facts<'_>) -> CounterHint {
    let count = |metric| facts.launch.metrics.count(metric);
    let parts = [Metric::LoadWavefronts, Metric::StoreWavefronts].map(count);
    match (facts.figures.hardware_conflicts(), count(Metric::Wavefronts).or(known_total(parts))) {
        (None, _) => CounterHint::Absent,
        (Some(0), _) => CounterHint::Zero,
        (Some(conflicts), None | Some(0)) => CounterHint::Alone { conflicts },
        (Some(conflicts), Some(wavefronts)) => {
            let share = (conflicts as f64 / wavefronts as f64).min(1.0);
            CounterHint::Share { conflicts, share, suggests_addresses: share > BEYOND_ARBITRATION }
        }
    }
}

fn metrics(facts: &Facts<'_>) -> Option<NotMeasured> {
    let lacks_counter = facts.figures.ledger.is_none();
    let lacks_throughputs = facts.worth.time_saved.is_none();
    let is_other_page = facts.profile.form.is_page() && facts.launch.metrics.get(Metric::LoadWavefronts).is_none();
    (lacks_counter || lacks_throughputs).then_some(NotMeasured::Metrics {
        lacks_counter,
        lacks_throughputs,
        is_other_page,
    })
}

fn lines(facts: &Facts<'_>) -> Option<NotMeasured> {
    let has_excess = facts.figures.verdict == Verdict::AddressConflicts;
    let is_page = facts.profile.form.is_page();
    if facts.figures.library.is_some() {
        return None;
    }
    let Some(worst) = facts.lines.first() else { return has_excess.then_some(NotMeasured::Instructions) };
    match &worst.place {
        _ if facts.accesses.is_empty() => Some(NotMeasured::OtherFiles),
        Place::Instruction(_) => Some(NotMeasured::LineInformation { is_page }),
        Place::Source(location) if has_excess && is_page && location.origin() != Origin::Program => {
            Some(NotMeasured::CallSites(location.clone()))
        }
        Place::Source(location) if has_excess && worst.text.is_none() && facts.launch.prediction.is_some() => {
            (!facts.profile.had_source_roots).then(|| NotMeasured::SourceFile(location.clone()))
        }
        Place::Source(location) if has_excess && worst.text.is_none() => {
            let was_imported = facts.launch.sources.0.values().any(|text| text.provenance == Provenance::Embedded);
            let can_search = !facts.profile.had_source_roots && location.origin() != Origin::Toolkit;
            Some(NotMeasured::SourceText { location: location.clone(), can_import: !was_imported, can_search })
        }
        Place::Source(_) => None,
    }
}

fn copies(facts: &Facts<'_>) -> Option<NotMeasured> {
    (facts.figures.lost_copies > 0).then_some(NotMeasured::Copies(facts.figures.lost_copies))
}
