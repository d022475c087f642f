//! Splits ncu's hardware counter of bank conflicts by cause.
//!
//! ncu has two measures of conflicts, and they disagree. The Source page's excess comes from the addresses alone. The
//! hardware counter also counts each time that a shared access loses arbitration to competing L1 traffic, and it misses
//! the excess of some instructions. The [`Ledger`] subtracts the excess that the counter sees from the counter, to tell
//! how much of it a better layout could remove. `figures` and `interference` call it.
//!
//! ```text
//! instruction          excess   of which the counter sees
//! LDS               1,000,000   1,000,000
//! ATOMS.CAS           200,000     100,000   each conflict takes two wavefronts
//! LDGSTS.BYPASS       300,000           0   no shared counter sees cp.async.cg
//!                   1,500,000   1,100,000   unseen_excess = 400,000, noise = 4,000
//!
//! counter     addresses     other
//! 1,150,000   1,100,000    50,000   the remainder is competing traffic
//! 1,102,000   1,102,000         0   a remainder within the noise is shown as 0
//!   700,000     unknown   unknown   the excess is above the counter, so the counter is not split
//! ```
//!
//! Where the counter can be split, `addresses + masked + other` is exactly the counter. `masked` is taken out of the
//! remainder: it is the conflicts of wide loads that the Source page counts into its ideal.

use schemars::JsonSchema;
use serde::Serialize;

use crate::profile::{AccessKind, Launch, Metric, known_total, total};
use crate::sass::Modifier;
use crate::sass::{SharedAccess, SharedAccesses};

/// ncu collects its counters in several runs of the kernel, which differ by up to about this many conflicts.
const PASS_NOISE: u64 = 4000;

/// How far the counter may lie from `visible`, the excess that it sees, and still agree with it: [`PASS_NOISE`], but at
/// most a hundredth of that excess and at least a hundred-thousandth.
pub(super) fn noise(visible: u64) -> u64 {
    PASS_NOISE.min(visible / 100).max(visible / 100_000)
}

/// Accesses that have a counter of their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(rename = "Part")]
pub enum CounterPart {
    Loads,
    Stores,
    Atomics,
    Copies,
    /// ldmatrix, which is among the loads if they were counted.
    Matrices,
}

impl CounterPart {
    /// The parts that together make up the total counter. `Matrices` lies within `Loads`.
    const ALL: [Self; 4] = [Self::Loads, Self::Stores, Self::Atomics, Self::Copies];

    /// The metric that counts this part's conflicts.
    pub fn conflicts(self) -> Metric {
        match self {
            Self::Loads => Metric::LoadConflicts,
            Self::Stores => Metric::StoreConflicts,
            Self::Atomics => Metric::AtomicConflicts,
            Self::Copies => Metric::CopyConflicts,
            Self::Matrices => Metric::MatrixConflicts,
        }
    }

    /// The parts whose counters the input has, without any that lies within another.
    pub fn collected(launch: &Launch) -> Vec<Self> {
        let has = |part: Self| launch.metrics.get(part.conflicts()).is_some();
        let mut parts: Vec<_> = Self::ALL.into_iter().filter(|&part| has(part)).collect();
        if !has(Self::Loads) && has(Self::Matrices) {
            parts.push(Self::Matrices);
        }
        parts
    }

    /// The part that counts a kind of access. None for the accesses that no shared counter sees.
    pub fn of(kind: AccessKind) -> Option<Self> {
        match kind {
            AccessKind::Load | AccessKind::MatrixLoad => Some(Self::Loads),
            AccessKind::Store | AccessKind::MatrixStore => Some(Self::Stores),
            AccessKind::Atomic | AccessKind::Increment | AccessKind::CompareAndSwap | AccessKind::TrySwap => {
                Some(Self::Atomics)
            }
            AccessKind::Copy => Some(Self::Copies),
            AccessKind::BypassCopy | AccessKind::TensorRead => None,
        }
    }
}

/// Why the counter cannot be split.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(rename = "Obscurity")]
pub enum WhyUnsplit {
    /// The input has no Source counts, or none for each instruction where they are needed.
    NotMeasured,
    /// Compare-and-swap loops retry a different number of times in each replay pass.
    Retries,
    /// Some of the excess is no bank conflict, so that it is more than the counter.
    ExcessAboveCounter,
}

/// ncu's hardware counter, by cause. Where both are known, `addresses + masked + other` is the counter.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Ledger {
    pub counter: u64,
    /// Empty if the total was collected; else the parts that `counter` adds up.
    pub parts: Vec<CounterPart>,
    /// Conflicts from the excess.
    pub addresses: Option<u64>,
    /// Conflicts from the addresses of wide loads, which the Source page counts into its ideal.
    pub masked: u64,
    /// Lost arbitration; 0 where the remainder is below the noise between replay passes.
    pub other: Option<u64>,
    pub obscured_by: Option<WhyUnsplit>,
    /// Excess that this counter does not see: of cp.async.cg and wgmma, and half that of compare-and-swap.
    pub unseen_excess: u64,
}

impl Ledger {
    /// Splits the total counter, or else the sum of the parts that were collected. None if the input has neither.
    pub fn total(launch: &Launch, accesses: &SharedAccesses<'_>) -> Option<Self> {
        match launch.metrics.count(Metric::Conflicts) {
            Some(counter) => Some(Self::new(launch, accesses, counter, Vec::new())),
            None => Self::of_parts(launch, accesses, CounterPart::collected(launch)),
        }
    }

    /// Splits the sum of some parts' counters. None if there are no parts, or the input lacks one of them.
    pub fn of_parts(launch: &Launch, accesses: &SharedAccesses<'_>, parts: Vec<CounterPart>) -> Option<Self> {
        let counter = known_total(parts.iter().map(|part| launch.metrics.count(part.conflicts())))?;
        if parts.is_empty() { None } else { Some(Self::new(launch, accesses, counter, parts)) }
    }

    /// Whether the counter and the Source page's excess differ so much that a reader of both would ask why.
    pub fn has_large_gap(&self) -> bool {
        /// A gap is large from this share of the counter on.
        const LARGE_GAP: f64 = 0.25;
        let Some(addresses) = self.addresses else { return self.obscured_by != Some(WhyUnsplit::NotMeasured) };
        let excess = addresses.saturating_add(self.unseen_excess);
        excess.abs_diff(self.counter) as f64 > LARGE_GAP * self.counter as f64
    }

    /// Splits `counter`, which is the sum of `parts`, or the total if there are none.
    fn new(launch: &Launch, accesses: &SharedAccesses<'_>, counter: u64, parts: Vec<CounterPart>) -> Self {
        let excess = launch.cost().map(|cost| cost.excess);
        let visible = visible_excess(excess, accesses, &parts);
        let split = match visible {
            None => Err(WhyUnsplit::NotMeasured),
            Some(_) if has_retries(accesses, &parts) => Err(WhyUnsplit::Retries),
            Some(visible) if visible > counter.saturating_add(noise(visible)) => Err(WhyUnsplit::ExcessAboveCounter),
            Some(visible) if counter.saturating_sub(visible) <= noise(visible) => Ok(counter),
            Some(visible) => Ok(visible),
        };
        let addresses = split.ok();
        let remainder = addresses.map_or(0, |addresses| counter - addresses);
        // Masked conflicts are believed only if they are above the noise and explain over half of the remainder.
        let masked = match masked_conflicts(launch, accesses) {
            Some(masked) if covers(&parts, CounterPart::Loads) && masked > PASS_NOISE.max(remainder / 2) => {
                masked.min(remainder)
            }
            _ => 0,
        };
        Self {
            counter,
            addresses,
            masked,
            other: addresses.is_some().then_some(remainder - masked),
            obscured_by: split.err(),
            unseen_excess: excess.zip(visible).map_or(0, |(excess, visible)| excess.saturating_sub(visible)),
            parts,
        }
    }
}

/// Whether the sum of `parts` includes `part`. An empty list stands for the total counter, which includes all.
fn covers(parts: &[CounterPart], part: CounterPart) -> bool {
    parts.is_empty() || parts.contains(&part)
}

/// How much of one instruction's excess the counters of `parts` see.
fn seen_excess(access: &SharedAccess<'_>, parts: &[CounterPart]) -> u64 {
    match access.kind() {
        Some(AccessKind::MatrixLoad) if covers(parts, CounterPart::Matrices) => access.cost.excess,
        Some(kind) if !CounterPart::of(kind).is_some_and(|part| covers(parts, part)) => 0,
        // A compare-and-swap takes two wavefronts for each conflict.
        Some(AccessKind::CompareAndSwap | AccessKind::TrySwap) => access.cost.excess / 2,
        _ => access.cost.excess,
    }
}

/// How much of a launch's `excess` the counters of `parts` see. None if that cannot be told.
pub(super) fn visible_excess(excess: Option<u64>, accesses: &SharedAccesses<'_>, parts: &[CounterPart]) -> Option<u64> {
    let are_kinds_known = !accesses.is_empty() && accesses.values().all(|access| access.op.is_some());
    if are_kinds_known {
        return Some(total(accesses.values().map(|access| seen_excess(access, parts))));
    }
    // Without the instructions, all excess is taken to be in loads and stores.
    let covers_both = covers(parts, CounterPart::Loads) && covers(parts, CounterPart::Stores);
    excess.filter(|&excess| excess == 0 || covers_both)
}

/// Whether some of the visible excess is in a compare-and-swap loop.
fn has_retries(accesses: &SharedAccesses<'_>, parts: &[CounterPart]) -> bool {
    accesses.values().any(|access| {
        seen_excess(access, parts) > 0
            && access.listing.at(access.id.offset()).is_some_and(|swap| swap.has(Modifier::Spin))
    })
}

/// The masked conflicts: those of wide loads that the Source page does not call excess. The page's ideal ignores that
/// pairs of lanes can share a phase, so it is higher than the hardware's conflict-free wavefronts, and the difference
/// is those conflicts. None if there are no wide loads, or a count is missing.
fn masked_conflicts(launch: &Launch, accesses: &SharedAccesses<'_>) -> Option<u64> {
    let count = |metric| launch.metrics.count(metric);
    let loads =
        || accesses.values().filter(|access| access.kind().and_then(CounterPart::of) == Some(CounterPart::Loads));
    let ideal = known_total(loads().map(|access| access.cost.ideal))?;
    let conflict_free = count(Metric::LoadWavefronts)?.checked_sub(count(Metric::LoadConflicts)?)?;
    let has_wide_loads = loads().any(|access| access.op.is_some_and(|op| op.kind == AccessKind::Load && op.bytes > 4));
    if has_wide_loads { ideal.checked_sub(conflict_free) } else { None }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::profile::{Cost, Execution, Function, FunctionCode, Offset, SharedCounts};
    use crate::sass::accesses;

    /// Splits `counter` for a launch of one instruction with an excess of a million. Returns the conflicts from
    /// addresses, those from other traffic, and the excess that the counter does not see.
    fn split(instruction: &str, counter: f64) -> (Option<u64>, Option<u64>, u64) {
        let function =
            Function { code: FunctionCode::Text { base: 0, lines: vec![instruction.into()] }, ..Function::default() };
        let counts =
            SharedCounts { offset: Offset(0), cost: Cost::from_parts(None, Some(100_000), Some(1_000_000)).unwrap() };
        let execution = Execution { function: Arc::new(function), shared: vec![counts], ..Execution::default() };
        let mut launch = Launch { executions: vec![execution], ..Launch::default() };
        launch.metrics.offer(Metric::Conflicts, counter);
        let ledger = Ledger::total(&launch, &accesses(&launch)).unwrap();
        (ledger.addresses, ledger.other, ledger.unseen_excess)
    }

    #[test]
    fn subtracts_only_what_the_counter_sees() {
        // Each counter is 50,000 above the excess that it sees: all of that of a load, none of that of a cp.async.cg,
        // and half of that of a compare-and-swap.
        assert_eq!(split("LDS R0, [R1]", 1_050_000.0), (Some(1_000_000), Some(50_000), 0));
        assert_eq!(split("LDGSTS.E.BYPASS.128 [R0], [R2.64]", 50_000.0), (Some(0), Some(50_000), 1_000_000));
        assert_eq!(split("ATOMS.CAS R0, [R1], R2, R3", 550_000.0), (Some(500_000), Some(50_000), 500_000));
    }

    #[test]
    fn noise_is_zero_and_a_real_shortfall_is_unknown() {
        // The noise for an excess of a million is 4,000. So a counter that is 1,500 off is all from addresses, and one
        // that is 300,000 short is not split.
        assert_eq!(split("LDS R0, [R1]", 998_500.0), (Some(998_500), Some(0), 0));
        assert_eq!(split("LDS R0, [R1]", 1_001_500.0), (Some(1_001_500), Some(0), 0));
        assert_eq!(split("LDS.128 R0, [R1]", 700_000.0), (None, None, 0));
        // A compare-and-swap loop retries a different number of times in each of ncu's runs, so its counter is not
        // split.
        assert_eq!(split("ATOMS.CAST.SPIN R0, [R1], R2, R3", 900_000.0).1, None);
    }
}
