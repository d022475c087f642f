//! Wording that the terminal, Markdown and the page share.

use super::capture;
use super::names::ShortNames;
use super::savings::stake;
use super::words::{self, count, counted, duration, percent, rival, rough_range};
use crate::analysis::explain::{
    Calibration, Diagnosis, Expectation, Finding, FindingCode, LaunchAnalysis, LaunchFigures, Ledger, Unprofiled,
    Verdict, WhyUnsplit,
};
use crate::profile::{Cost, Prediction, Profile, Workload};

/// Stands in a table for what was not measured.
pub const UNKNOWN: &str = "?";

pub fn or_unknown<T>(value: Option<T>, words: impl FnOnce(T) -> String) -> String {
    value.map_or_else(|| UNKNOWN.to_owned(), words)
}

pub fn multiple(cost: Cost) -> String {
    or_unknown(cost.ratio(), |ratio| format!("{}×", words::ratio(ratio)))
}

pub fn verdict(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::AddressConflicts => "address conflicts",
        Verdict::Undetermined => "undetermined",
        Verdict::CounterOnly => "counter only",
        Verdict::ConflictFree => "conflict-free",
        Verdict::NoSharedMemory => "no shared memory",
    }
}

/// The verdict, and that it is not measured if it is not.
pub fn label(analysis: &LaunchAnalysis<'_>) -> String {
    let verdict = match analysis.sure_fault() {
        Some(FindingCode::Misaligned) => "misaligned",
        Some(_) => "out of bounds",
        None => verdict(analysis.verdict()),
    };
    if analysis.sure_fault().is_some() || analysis.is_predicted() && analysis.verdict() != Verdict::Undetermined {
        format!("{verdict} (predicted)")
    } else {
        verdict.into()
    }
}

/// The findings that say what the figures lack or do not mean.
pub fn caveats<'a>(analysis: &'a LaunchAnalysis<'_>) -> impl Iterator<Item = &'a Finding> {
    let codes = [
        FindingCode::NotMeasured,
        FindingCode::DebugBuild,
        FindingCode::NotPredicted,
        FindingCode::OutOfBounds,
        FindingCode::Misaligned,
    ];
    analysis.findings.iter().filter(move |finding| codes.contains(&finding.code()))
}

pub fn has_several_inputs(diagnosis: &Diagnosis<'_>) -> bool {
    diagnosis.launches.iter().any(|analysis| analysis.input() != diagnosis.launches[0].input())
}

/// `grid 128×128, block 32×8, H100, 85.8 µs`
pub fn circumstances(analysis: &LaunchAnalysis<'_>, launches: usize, with_input: bool) -> String {
    let launches = launches * analysis.launch.averaged_over.unwrap_or(1) as usize;
    let which = match analysis.launch.averaged_over {
        _ if let Some(prediction) = &analysis.launch.prediction => {
            origin(prediction, with_input.then(|| analysis.input()))
        }
        _ if launches == 1 => format!("launch {}", analysis.launch.id),
        Some(_) => format!("mean of {launches} launches"),
        None => format!("launch {}, the worst of {}", analysis.launch.id, count(launches as u64)),
    };
    let parts = [
        (analysis.launch.workload != Workload::Kernel).then(|| "several kernels as one".to_owned()),
        analysis.launch.grid.map(|grid| format!("grid {grid}")),
        analysis.launch.block.map(|block| format!("block {block}")),
        device(analysis),
        analysis.duration_ns().map(duration),
        Some(if with_input && !analysis.is_predicted() { format!("{which} of {}", analysis.input()) } else { which }),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

fn origin(prediction: &Prediction, input: Option<&str>) -> String {
    let input = input.map_or(String::new(), |input| format!(" from {input}"));
    let like =
        prediction.like.as_ref().map_or(String::new(), |like| format!(", like launch {} of {}", like.id, like.input));
    format!("predicted{input}{like}")
}

pub fn device(analysis: &LaunchAnalysis<'_>) -> Option<String> {
    let model = |name: &str| {
        // As in A100-SXM4-80GB.
        name.split(' ')
            .map(|word| word.split_once('-').filter(|_| word.ends_with("GB")).map_or(word, |(chip, _)| chip))
            .filter(|word| !matches!(*word, "NVIDIA" | "GeForce") && !word.ends_with("GB") && !word.starts_with("HBM"))
            .collect::<Vec<_>>()
            .join(" ")
    };
    analysis.launch.device.as_deref().map(model).or(analysis.launch.arch.map(|arch| arch.to_string()))
}

/// The verdict, and the sentence that follows it.
pub fn headline(analysis: &LaunchAnalysis<'_>) -> (&'static str, String) {
    if analysis.is_predicted() { predicted_headline(analysis) } else { measured_headline(analysis) }
}

fn predicted_headline(analysis: &LaunchAnalysis<'_>) -> (&'static str, String) {
    match analysis.verdict() {
        Verdict::AddressConflicts => {
            let total = |excess| format!("The grid takes {}. ", counted(excess, "excess wavefront"));
            let total = analysis.figures.excess().map_or(String::new(), total);
            ("Address conflicts, predicted.", format!("{total}What they cost in time needs a profile."))
        }
        Verdict::Undetermined => {
            ("Undetermined:", "the code alone cannot tell whether all addresses are free of conflicts.".into())
        }
        Verdict::NoSharedMemory => ("No shared memory:", "no instruction is predicted to touch it.".into()),
        _ if analysis.has_masked_conflicts() => {
            ("No excess, predicted:", "but the Source page's ideal hides conflicts of wide loads.".into())
        }
        _ => ("Conflict-free, predicted:", "every shared access is at its ideal.".into()),
    }
}

fn measured_headline(analysis: &LaunchAnalysis<'_>) -> (&'static str, String) {
    match analysis.verdict() {
        Verdict::AddressConflicts => ("Address conflicts.", stake(analysis)),
        Verdict::Undetermined if analysis.launch.has_failed => ("Undetermined:", "ncu measured nothing.".into()),
        Verdict::Undetermined if analysis.figures.impossibility.is_some() => {
            ("Undetermined:", "ncu's counts cannot be right.".into())
        }
        Verdict::Undetermined if analysis.figures.has_lost_copies => {
            ("Undetermined:", "ncu lost the counts of a cp.async. What it did count has no excess.".into())
        }
        Verdict::Undetermined => ("Undetermined:", "this input cannot tell whether the addresses conflict.".into()),
        Verdict::CounterOnly if analysis.has_masked_conflicts() => {
            ("Counter only:", "the Source page shows no excess, but its ideal hides conflicts of wide loads.".into())
        }
        Verdict::CounterOnly => (
            "Counter only:",
            "the layout is fine, and there is nothing to fix. Every shared access is at its ideal.".into(),
        ),
        Verdict::ConflictFree if analysis.figures.ledger.is_none() => {
            ("Conflict-free:", "every shared access is at its ideal. ncu's counter was not collected.".into())
        }
        Verdict::ConflictFree => {
            ("Conflict-free:", "every shared access is at its ideal, and ncu's counter is 0.".into())
        }
        Verdict::NoSharedMemory => ("No shared memory:", "no instruction touched it.".into()),
    }
}

/// The findings that the headline and the lines have not already told.
pub fn notes<'a>(analysis: &'a LaunchAnalysis<'_>) -> impl Iterator<Item = &'a Finding> {
    analysis.findings.iter().filter(|finding| match finding.code() {
        FindingCode::StridedAccess | FindingCode::HiddenConflict => false,
        FindingCode::AddressConflict => analysis.lines.is_empty(),
        // Their advice is for the kernel's author.
        FindingCode::DataDependent
        | FindingCode::AtomicContention
        | FindingCode::CpAsyncExcess
        | FindingCode::InactiveLanes
        | FindingCode::Unverified => !analysis.has(FindingCode::ClosedLibrary),
        FindingCode::WideAccess => analysis.verdict() != Verdict::AddressConflicts,
        _ => true,
    })
}

/// Whether it changes how all else is to be read.
pub fn is_told_first(finding: &Finding) -> bool {
    finding.code() == FindingCode::DebugBuild || finding.fault().is_some()
}

pub fn application_share(share: f64) -> String {
    format!("This kernel takes {} of the application's kernel time.", percent(share))
}

pub fn assumptions(calibration: Option<Calibration>) -> Vec<&'static str> {
    let mut assumptions = vec!["equal work in each block, which a grid-stride loop breaks"];
    assumptions.extend(calibration.map(|calibration| match calibration {
        Calibration::Corrected => "the same error of the model as at the profiled size",
        Calibration::Uncorrected => "the model as it is, since this launch counted too little to correct it",
    }));
    assumptions.push("the same GPU, block size and cache hit rates");
    assumptions
}

/// Its name, its share and its launches.
pub fn unprofiled_cells(kernel: &Unprofiled, names: &ShortNames) -> [String; 3] {
    [names.short(&kernel.kernel).into(), percent(kernel.share), count(kernel.launches)]
}

pub fn start_with(heaviest: &Unprofiled) -> String {
    format!("Start with `{}`.", capture::least_of(&heaviest.function))
}

pub fn graphs(share: f64) -> String {
    format!(
        "CUDA graphs take {} of the GPU time, and the export does not name their kernels, so any share may be too low. \
         Run `nsys profile` with `--cuda-graph-trace=node`.",
        percent(share)
    )
}

/// What the readers skipped or had to assume.
pub fn warnings(profiles: &[Profile]) -> Vec<String> {
    let mut warnings = Vec::new();
    for profile in profiles {
        warnings.extend(profile.warnings.iter().map(|warning| format!("{}: {warning}", profile.input)));
    }
    warnings
}

/// A part of the counter.
#[derive(Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum LedgerEntryKind {
    Addresses,
    Other,
}

pub fn ledger_title(ledger: &Ledger) -> String {
    let scope: Vec<_> = ledger.parts.iter().copied().map(words::counter_part).collect();
    let scope = if scope.is_empty() { String::new() } else { format!(" in {}", scope.join(" and ")) };
    let why = match ledger.obscured_by {
        None => "",
        Some(WhyUnsplit::NotMeasured) => ". This input cannot tell how many come from addresses.",
        Some(WhyUnsplit::Retries) => {
            ". It cannot be split: compare-and-swap loops retry a different number of times in each pass."
        }
        Some(WhyUnsplit::ExcessAboveCounter) => {
            ". It cannot be split: part of the excess is no bank conflict, so the counter does not see it."
        }
    };
    format!("ncu's counter says {}{scope}{why}", counted(ledger.counter, "conflict"))
}

pub fn ledger_entries(analysis: &LaunchAnalysis<'_>, ledger: &Ledger) -> Vec<(LedgerEntryKind, u64, String)> {
    let Some((addresses, other)) = ledger.addresses.zip(ledger.other) else { return Vec::new() };
    let lost = match analysis.figures.interference.arbitration.total.estimate() {
        _ if other == 0 && addresses > 0 => "from other L1 traffic, within the noise between ncu's passes".to_owned(),
        Some(expected) => format!("lost arbitration to other L1 traffic; the model expects {}", rough_range(expected)),
        None => "lost arbitration to other L1 traffic".to_owned(),
    };
    let masked = (ledger.masked > 0).then(|| {
        (
            LedgerEntryKind::Addresses,
            ledger.masked,
            "from the addresses of wide loads, which the Source page counts as ideal".to_owned(),
        )
    });
    let plain = if masked.is_some() { "from the addresses of other accesses" } else { "from addresses" };
    [
        Some((LedgerEntryKind::Addresses, addresses, plain.to_owned())),
        masked,
        Some((LedgerEntryKind::Other, other, lost)),
    ]
    .into_iter()
    .flatten()
    .collect()
}

/// What else bears on the counter and the time, a sentence each.
pub fn evidence(figures: &LaunchFigures) -> Vec<String> {
    let arbitration = figures.interference.arbitration;
    let has_excess = figures.verdict == Verdict::AddressConflicts;
    let mut sentences = Vec::new();
    if let Some(Ledger { unseen_excess: unseen @ 1.., other: Some(_), .. }) = figures.ledger {
        sentences.push(format!("The counter does not see {} of the excess.", count(unseen)));
    }
    let lost =
        |part: Expectation| Some(format!("lost {}, expected {}", count(part.observed?), rough_range(part.estimate()?)));
    if figures.verdict == Verdict::CounterOnly
        && let (Some(loads), Some(stores)) = (lost(arbitration.loads), lost(arbitration.stores))
    {
        sentences.push(format!("Counted apart, in other passes: loads {loads}; stores {stores}."));
    }
    if has_excess
        && arbitration.total.observed > figures.hardware_conflicts().map(|all| all / 10)
        && let Some(chief) = arbitration.rival
    {
        sentences.push(format!("The chief rival for the banks is {}.", rival(chief)));
    }
    if let Some(direct) = arbitration.counter {
        let direct = count(direct);
        sentences.push(format!("The GPU's own arbitration counter, which includes global accesses, says {direct}."));
    }
    if has_excess && let Some(share) = figures.shared_stalls {
        sentences.push(format!(
            "{} of the stall samples are short scoreboard or MIO throttle, the waits for shared memory.",
            percent(share)
        ));
    }
    sentences
}
