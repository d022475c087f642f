use super::Facts;
use crate::diagnose::answer::Verdict;
use crate::diagnose::words::{counted, percent, some_of};
use crate::profile::{Form, Metric, Origin, Workload, known_total};

manual! {
    /// The input lacks something that the answer needs. Missing is never taken as zero.
    ///
    /// The verdict needs the Source counters. ncu's default set and the hardware counter alone cannot give
    /// it, and ncu collects no Source counters for a graph that it profiles as a whole. Lines need
    /// `-lineinfo`, and their text `--import-source yes` or `--source-root`. The time at stake needs the
    /// use of L1, L2, DRAM and the SM.
    ///
    /// This gets all of it: compile with `nvcc -lineinfo`, then run
    /// `ncu --metrics $(smemlens metrics) --import-source yes -o report ./program`. So does `--set full`.
}

const CAPTURE: &str = "`ncu --set full --import-source yes -o report ./program` (faster: `--metrics $(smemlens metrics)` in place of `--set full`)";
/// Other traffic has not come to this share of the shared wavefronts in any kernel that we measured.
const BEYOND_ARBITRATION: f64 = 0.4;

pub fn check(facts: &Facts<'_>) -> Vec<String> {
    match facts.answer.verdict {
        Verdict::NoSharedMemory => Vec::new(),
        Verdict::Undetermined => vec![undetermined(facts)],
        _ => [counters(facts), lines(facts), copies(facts)].into_iter().flatten().collect(),
    }
}

fn undetermined(facts: &Facts<'_>) -> String {
    let count = |metric| facts.launch.metrics.count(metric);
    let parts = [Metric::LoadWavefronts, Metric::StoreWavefronts].map(count);
    let wavefronts = count(Metric::Wavefronts).or(known_total(parts)).filter(|&wavefronts| wavefronts > 0);
    let hint = match (facts.answer.hardware_conflicts, wavefronts) {
        (None, _) if facts.form == Form::CounterPage => "This page shows neither the excess nor the conflict counter.".to_owned(),
        (None, _) => "Neither the Source counters nor the conflict counter were collected.".to_owned(),
        (Some(0), _) => "The hardware counted no conflict, which suggests that there is none, but the Source counters that would prove it are missing.".to_owned(),
        (Some(counter), None) => format!("The hardware counted {}, but without the Source counters addresses cannot be told from other traffic.", counted(counter, "conflict")),
        (Some(counter), Some(wavefronts)) => {
            let share = (counter as f64 / wavefronts as f64).min(1.0);
            let reading = if share > BEYOND_ARBITRATION { "which suggests address conflicts" } else { "which other L1 traffic alone can cause" };
            format!("The hardware counted {}, {} of the shared wavefronts, {reading}. The Source counters that would tell are missing.", counted(counter, "conflict"), percent(share))
        }
    };
    match (facts.launch.workload, facts.form) {
        (Workload::Graph, _) => format!("{hint} ncu has none for a whole graph: profile its kernels with `ncu --graph-profiling node --set full`."),
        (_, Form::SourcePage) => "This page shows no excess, but it does not cover the whole kernel. Export `--page source --print-source cuda,sass --csv` from a report with `--section SourceCounters`.".into(),
        (_, Form::CounterPage) => format!("{hint} If the report has them, give the report itself; else run {CAPTURE}."),
        (_, Form::Whole) => format!("{hint} Run {CAPTURE}."),
    }
}

fn counters(facts: &Facts<'_>) -> Option<String> {
    let answer = facts.answer;
    let missing = [
        answer.hardware_conflicts.is_none().then_some("ncu's hardware counter"),
        answer.time_saved.is_none().then_some("the throughput figures that give the time at stake"),
    ];
    let missing = Some(some_of(missing.into_iter().flatten().map(str::to_owned).collect()))
        .filter(|missing| !missing.is_empty())?;
    Some(match facts.form {
        Form::SourcePage | Form::CounterPage if facts.launch.metrics.get(Metric::LoadWavefronts).is_none() => {
            format!("This page lacks {missing}. Give the raw page too: `ncu --import REPORT --page raw --csv`.")
        }
        _ => format!("Not collected: {missing}. Run {CAPTURE}."),
    })
}

fn lines(facts: &Facts<'_>) -> Option<String> {
    let worst = facts.answer.lines.first();
    let has_excess = facts.answer.verdict == Verdict::AddressConflicts;
    let page = "`ncu --import REPORT --page source --print-source cuda,sass --csv`";
    match worst.map(|line| (line.location(), &line.text)) {
        None if has_excess => Some(format!(
            "The input has totals but no instructions. For the lines, give the report, or its source page too: {page}."
        )),
        Some(_) if facts.accesses.is_empty() => Some(format!(
            "This view has the lines of one file and no instructions. For all of them, give the report or {page}."
        )),
        Some((None, _)) if facts.form == Form::Whole => {
            Some("No line information, so instructions stand in for lines. Compile with `nvcc -lineinfo`.".into())
        }
        Some((None, _)) => Some(format!(
            "This page has no lines, so instructions stand in for them. Compile with `nvcc -lineinfo`, and export {page}."
        )),
        Some((Some(place), _)) if has_excess && facts.form != Form::Whole && place.origin() != Origin::Program => {
            Some(format!(
                "A page has no chain of inlined calls, so {place} may be a wrapper. The report itself gives the call sites."
            ))
        }
        Some((Some(place), None)) if has_excess => Some(format!(
            "The text of {place} is not in the input. Give `--source-root DIR`, or profile with `ncu --import-source yes`."
        )),
        _ => None,
    }
}

fn copies(facts: &Facts<'_>) -> Option<String> {
    let unmeasured = facts.accesses.iter().filter(|access| access.cost.wavefronts == Some(0)).count();
    (unmeasured > 0).then(|| {
        format!(
            "ncu gave no wavefronts for {} that ran, so their excess is unknown.",
            counted(unmeasured as u64, "cp.async instruction")
        )
    })
}
