//! Splits ncu's hardware counter into what the addresses cause and the rest.

use schemars::JsonSchema;
use serde::Serialize;

use crate::profile::{AccessKind, Launch, Metric, known_total, total};
use crate::sass::Modifier;
use crate::sass::{SharedAccess, SharedAccesses};

/// Counters from different replay passes differ by up to about this much.
const PASS_NOISE: u64 = 4000;

/// How far the counter may lie from the excess that it sees and still agree with it: [`PASS_NOISE`],
/// but at most a hundredth of that excess and at least a hundred-thousandth.
fn noise(visible: u64) -> u64 {
    PASS_NOISE.min(visible / 100).max(visible / 100_000)
}

/// Accesses that have a counter of their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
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
    const ALL: [Self; 4] = [Self::Loads, Self::Stores, Self::Atomics, Self::Copies];

    pub fn conflicts(self) -> Metric {
        match self {
            Self::Loads => Metric::LoadConflicts,
            Self::Stores => Metric::StoreConflicts,
            Self::Atomics => Metric::AtomicConflicts,
            Self::Copies => Metric::CopyConflicts,
            Self::Matrices => Metric::MatrixConflicts,
        }
    }

    /// Those whose counters the input has, none of them within another.
    pub fn collected(launch: &Launch) -> Vec<Self> {
        let has = |part: Self| launch.metrics.get(part.conflicts()).is_some();
        let matrices = (!has(Self::Loads)).then_some(Self::Matrices);
        Self::ALL.into_iter().chain(matrices).filter(|&part| has(part)).collect()
    }

    /// None for the accesses that no shared counter sees.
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
    pub fn total(launch: &Launch, accesses: &SharedAccesses<'_>) -> Option<Self> {
        match launch.metrics.count(Metric::Conflicts) {
            Some(counter) => Some(Self::new(launch, accesses, counter, Vec::new())),
            None => Self::of_parts(launch, accesses, CounterPart::collected(launch)),
        }
    }

    pub fn of_parts(launch: &Launch, accesses: &SharedAccesses<'_>, parts: Vec<CounterPart>) -> Option<Self> {
        let counter = known_total(parts.iter().map(|part| launch.metrics.count(part.conflicts())))?;
        (!parts.is_empty()).then(|| Self::new(launch, accesses, counter, parts))
    }

    fn new(launch: &Launch, accesses: &SharedAccesses<'_>, counter: u64, parts: Vec<CounterPart>) -> Self {
        let covers = |part: CounterPart| parts.is_empty() || parts.contains(&part);
        let seen = |access: &SharedAccess<'_>| match access.kind() {
            Some(AccessKind::MatrixLoad) if covers(CounterPart::Matrices) => access.cost.excess,
            Some(kind) if !CounterPart::of(kind).is_some_and(covers) => 0,
            // It takes two wavefronts for each that conflicts.
            Some(AccessKind::CompareAndSwap | AccessKind::TrySwap) => access.cost.excess / 2,
            _ => access.cost.excess,
        };
        let excess = launch.cost().map(|cost| cost.excess);
        let kinds_known = !accesses.is_empty() && accesses.values().all(|access| access.op.is_some());
        let covers_both = covers(CounterPart::Loads) && covers(CounterPart::Stores);
        let visible = if kinds_known {
            Some(total(accesses.values().map(seen)))
        } else {
            excess.filter(|&excess| excess == 0 || covers_both)
        };
        let retries = accesses.values().any(|access| {
            seen(access) > 0 && access.listing.at(access.id.offset()).is_some_and(|swap| swap.has(Modifier::Spin))
        });

        let split = match visible {
            None => Err(WhyUnsplit::NotMeasured),
            Some(_) if retries => Err(WhyUnsplit::Retries),
            Some(visible) if visible > counter.saturating_add(noise(visible)) => Err(WhyUnsplit::ExcessAboveCounter),
            Some(visible) if counter.saturating_sub(visible) <= noise(visible) => Ok((counter, 0)),
            Some(visible) => Ok((visible, counter - visible)),
        };
        let rest = split.map_or(0, |(_, rest)| rest);
        let masked = masked(launch, accesses)
            .filter(|&masked| covers(CounterPart::Loads) && masked > PASS_NOISE.max(rest / 2))
            .map_or(0, |masked| masked.min(rest));
        Self {
            counter,
            addresses: split.ok().map(|(addresses, _)| addresses),
            masked,
            other: split.ok().map(|_| rest - masked),
            obscured_by: split.err(),
            unseen_excess: excess.zip(visible).map_or(0, |(excess, visible)| excess.saturating_sub(visible)),
            parts,
        }
    }
}

/// The Source page's ideal for wide loads ignores that pairs of lanes can share a phase. What it
/// grants beyond the hardware's conflict-free wavefronts are conflicts that it does not call excess.
fn masked(launch: &Launch, accesses: &SharedAccesses<'_>) -> Option<u64> {
    let count = |metric| launch.metrics.count(metric);
    let loads =
        || accesses.values().filter(|access| access.kind().and_then(CounterPart::of) == Some(CounterPart::Loads));
    let ideal = known_total(loads().map(|access| access.cost.ideal))?;
    let masked = ideal.checked_sub(count(Metric::LoadWavefronts)?.checked_sub(count(Metric::LoadConflicts)?)?)?;
    loads().any(|access| access.op.is_some_and(|op| op.kind == AccessKind::Load && op.bytes > 4)).then_some(masked)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::profile::{Cost, Execution, Function, FunctionCode, Offset, SharedCounts};
    use crate::sass::accesses;

    /// Addresses, other traffic, and unseen excess for one instruction with an excess of a million.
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
        assert_eq!(split("LDS R0, [R1]", 1_050_000.0), (Some(1_000_000), Some(50_000), 0));
        assert_eq!(split("LDGSTS.E.BYPASS.128 [R0], [R2.64]", 50_000.0), (Some(0), Some(50_000), 1_000_000));
        assert_eq!(split("ATOMS.CAS R0, [R1], R2, R3", 550_000.0), (Some(500_000), Some(50_000), 500_000));
    }

    #[test]
    fn noise_is_zero_and_a_real_shortfall_is_unknown() {
        assert_eq!(split("LDS R0, [R1]", 998_500.0), (Some(998_500), Some(0), 0));
        assert_eq!(split("LDS R0, [R1]", 1_001_500.0), (Some(1_001_500), Some(0), 0));
        assert_eq!(split("LDS.128 R0, [R1]", 700_000.0), (None, None, 0));
        assert_eq!(split("ATOMS.CAST.SPIN R0, [R1], R2, R3", 900_000.0).1, None);
    }
}
