//! Wording that the terminal, Markdown and the page share.

use crate::diagnose::words::{self, count, counted, duration, limit, percent, rival, rough_range};
use crate::diagnose::{Answer, Code, Finding, Ledger, Obscurity, Report, Verdict};
use crate::fix::Fix;
use crate::profile::{Cost, Workload};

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

pub fn has_several_inputs(report: &Report) -> bool {
    report.launches.iter().any(|answer| answer.input != report.launches[0].input)
}

/// `grid 128×128, block 32×8, H100, 85.8 µs`
pub fn circumstances(answer: &Answer, launches: usize, with_input: bool) -> String {
    let launches = launches * answer.averaged_over.unwrap_or(1) as usize;
    let which = match answer.averaged_over {
        _ if launches == 1 => format!("launch {}", answer.id),
        Some(_) => format!("mean of {launches} launches"),
        None => format!("launch {}, the worst of {}", answer.id, count(launches as u64)),
    };
    let parts = [
        (answer.workload != Workload::Kernel).then(|| "several kernels as one".to_owned()),
        answer.grid.map(|grid| format!("grid {grid}")),
        answer.block.map(|block| format!("block {block}")),
        device(answer),
        answer.duration_ns.map(duration),
        Some(if with_input { format!("{which} of {}", answer.input) } else { which }),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

pub fn device(answer: &Answer) -> Option<String> {
    let model = |name: &str| {
        name.split(' ')
            .filter(|word| !matches!(*word, "NVIDIA" | "GeForce") && !word.ends_with("GB") && !word.starts_with("HBM"))
            .collect::<Vec<_>>()
            .join(" ")
    };
    answer.device.as_deref().map(model).or(answer.arch.map(|arch| arch.to_string()))
}

/// The verdict, and the sentence that follows it.
pub fn headline(answer: &Answer) -> (&'static str, String) {
    match answer.verdict {
        Verdict::AddressConflicts => ("Address conflicts.", stake(answer)),
        Verdict::Undetermined => ("Undetermined:", "this input cannot tell whether the addresses conflict.".into()),
        Verdict::CounterOnly if answer.has_masked_conflicts() => {
            ("Counter only:", "the Source page shows no excess, but its ideal hides conflicts of wide loads.".into())
        }
        Verdict::CounterOnly => (
            "Counter only:",
            "the layout is fine, and there is nothing to fix. Every shared access is at its ideal.".into(),
        ),
        Verdict::ConflictFree if answer.ledger.is_none() => {
            ("Conflict-free:", "every shared access is at its ideal. ncu's counter was not collected.".into())
        }
        Verdict::ConflictFree => {
            ("Conflict-free:", "every shared access is at its ideal, and ncu's counter is 0.".into())
        }
        Verdict::NoSharedMemory => ("No shared memory:", "no instruction touched it.".into()),
    }
}

fn stake(answer: &Answer) -> String {
    if let Some(hidden) = answer.findings.iter().find(|finding| finding.code == Code::HiddenConflict) {
        return hidden.message.clone();
    }
    let Some((saved, next)) = answer.time_saved.zip(answer.next_limit) else {
        return "What they cost in time was not measured.".into();
    };
    let range = format!("estimate, {:.0}–{:.0}%", saved.low * 100.0, saved.high * 100.0);
    format!(
        "Fixing them saves about {} of the time ({range}); then {} is the limit.",
        percent(saved.estimate),
        limit(next)
    )
}

/// The findings that the headline and the lines have not already told.
pub fn notes(answer: &Answer) -> impl Iterator<Item = &Finding> {
    answer.findings.iter().filter(|finding| match finding.code {
        Code::StridedAccess | Code::HiddenConflict => false,
        Code::AddressConflict => answer.lines.is_empty(),
        Code::WideAccess => answer.verdict != Verdict::AddressConflicts,
        _ => true,
    })
}

pub fn fix(fix: &Fix) -> String {
    let cute = fix.cute.as_ref().map_or(String::new(), |cute| {
        format!(" (CuTe: `{cute}`{})", if fix.element_bytes == 1 { " on bytes" } else { "" })
    });
    let left = match fix.excess_after {
        0 if fix.unchecked > 0 => "No excess left in the accesses that were checked".to_owned(),
        0 => "No excess left".to_owned(),
        after => format!("Leaves {} of its {}", count(after), counted(fix.excess_before, "excess wavefront")),
    };
    let memory = match (fix.extra_bytes, fix.blocks_per_sm) {
        (0, _) => "no extra memory".to_owned(),
        (bytes, None) => format!("+{}, occupancy unknown", counted(bytes.into(), "byte")),
        (bytes, Some([before, after])) if before == after => {
            format!("+{}, same occupancy", counted(bytes.into(), "byte"))
        }
        (bytes, Some([before, after])) => {
            format!("+{}, and blocks on an SM drop from {before} to {after}", counted(bytes.into(), "byte"))
        }
    };
    std::iter::once(format!("{}{cute}. {left}, {memory}.", fix.change))
        .chain(fix.cautions.iter().cloned())
        .collect::<Vec<_>>()
        .join(" ")
}

/// A part of the counter.
#[derive(Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Entry {
    Addresses,
    Other,
}

pub fn ledger_title(ledger: &Ledger) -> String {
    let scope: Vec<_> = ledger.parts.iter().map(|part| part.noun()).collect();
    let scope = if scope.is_empty() { String::new() } else { format!(" in {}", scope.join(" and ")) };
    let why = match ledger.obscured_by {
        None => "",
        Some(Obscurity::NotMeasured) => ". This input cannot tell how many come from addresses.",
        Some(Obscurity::Retries) => {
            ". It cannot be split: compare-and-swap loops retry a different number of times in each pass."
        }
        Some(Obscurity::ExcessAboveCounter) => {
            ". It cannot be split: part of the excess is no bank conflict, so the counter does not see it."
        }
    };
    format!("ncu's counter says {}{scope}{why}", counted(ledger.counter, "conflict"))
}

pub fn ledger_entries(answer: &Answer, ledger: &Ledger) -> Vec<(Entry, u64, String)> {
    let Some((addresses, other)) = ledger.addresses.zip(ledger.other) else { return Vec::new() };
    let lost = match answer.arbitration.total.estimate() {
        _ if other == 0 && addresses > 0 => "from other L1 traffic, within the noise between ncu's passes".to_owned(),
        Some(expected) => format!("lost arbitration to other L1 traffic; the model expects {}", rough_range(expected)),
        None => "lost arbitration to other L1 traffic".to_owned(),
    };
    let masked = (ledger.masked > 0).then(|| {
        (
            Entry::Addresses,
            ledger.masked,
            "from the addresses of wide loads, which the Source page counts as ideal".to_owned(),
        )
    });
    let plain = if masked.is_some() { "from the addresses of other accesses" } else { "from addresses" };
    [Some((Entry::Addresses, addresses, plain.to_owned())), masked, Some((Entry::Other, other, lost))]
        .into_iter()
        .flatten()
        .collect()
}

/// What else bears on the counter and the time, a sentence each.
pub fn evidence(answer: &Answer) -> Vec<String> {
    let (arbitration, has_excess) = (answer.arbitration, answer.verdict == Verdict::AddressConflicts);
    let unseen = answer.ledger.as_ref().filter(|ledger| ledger.unseen_excess > 0 && ledger.other.is_some());
    let apart = [("loads", arbitration.loads), ("stores", arbitration.stores)].map(|(name, part)| {
        Some(format!("{name} lost {}, expected {}", count(part.observed?), rough_range(part.estimate()?)))
    });
    let sentences = [
        unseen.map(|ledger| format!("The counter does not see {} of the excess.", count(ledger.unseen_excess))),
        apart[0]
            .as_ref()
            .zip(apart[1].as_ref())
            .filter(|_| answer.verdict == Verdict::CounterOnly)
            .map(|(loads, stores)| format!("Counted apart, in other passes: {loads}; {stores}.")),
        arbitration
            .rival
            .filter(|_| has_excess && arbitration.total.observed > answer.hardware_conflicts.map(|all| all / 10))
            .map(|chief| format!("The chief rival for the banks is {}.", rival(chief))),
        arbitration.counter.map(|direct| {
            format!("The GPU's own arbitration counter, which includes global accesses, says {}.", count(direct))
        }),
        answer.shared_stalls.filter(|_| has_excess).map(|share| {
            format!(
                "{} of the stall samples are short scoreboard or MIO throttle, the waits for shared memory.",
                percent(share)
            )
        }),
    ];
    sentences.into_iter().flatten().collect()
}
