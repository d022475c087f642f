//! What follows from a launch's code and Source counts, and so holds for every launch that shares them.

use std::borrow::Cow;
use std::sync::Arc;

use super::figures::LaunchFigures;
use super::instruction::InstructionSummary;
use super::lines::{LineSummary, lines};
use super::parts::AccessEvidence;
use crate::cuda::UnitCache;
use crate::fix::{self, LayoutFix, PlacedArrays, SeenLaunches};
use crate::profile::{Argument, ArgumentName, Launch, Metric, PerAccess, total};
use crate::replay::evidence::Evidence;
use crate::sass::{SharedAccess, SharedAccesses, accesses};

/// How much to work out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum AnalysisDepth {
    /// What follows from the counts.
    Counts,
    /// Also replay the code, for the cause on each line.
    Causes,
    /// Also list instructions, and search for fixes.
    #[default]
    Fixes,
}

pub struct KernelAnalysis<'a> {
    pub accesses: SharedAccesses<'a>,
    pub evidence: Evidence,
    pub depth: AnalysisDepth,
    /// Excess that replay shows and the Source page does not.
    pub hidden: Arc<PerAccess<u64>>,
    lines: Vec<LineSummary>,
    pub details: Option<Arc<KernelDetails>>,
}

/// What only [`Depth::Fixes`] works out.
#[derive(Clone, Debug, Default)]
pub struct KernelDetails {
    /// Those that touched shared memory.
    pub instructions: Vec<InstructionSummary>,
    /// Best first.
    pub fixes: Vec<LayoutFix>,
    pub seen_launches: SeenLaunches,
    /// The arguments that change the distances between the addresses of lanes.
    pub shaping_arguments: Vec<ArgumentName>,
}

impl<'a> KernelAnalysis<'a> {
    /// `figures` are those of `launch`.
    pub fn new(
        launch: &'a Launch,
        figures: &LaunchFigures,
        depth: AnalysisDepth,
        arguments: &[Argument],
        units: &UnitCache,
    ) -> Self {
        let accesses = accesses(launch);
        let has_excess = accesses.values().any(|access| access.cost.excess > 0 || access.is_lost());
        let needs_replay = depth == AnalysisDepth::Fixes
            || depth == AnalysisDepth::Causes && (has_excess || figures.has_masked_conflicts());
        let evidence = if needs_replay { Evidence::gather(launch, arguments) } else { Evidence::default() };
        let hidden = hidden_excess(launch, &accesses, &evidence);
        // Until they are linked, all arrays seem to start at one address.
        let is_unlinked = launch.prediction.as_ref().is_some_and(|prediction| prediction.is_unlinked);
        let arrays = if !is_unlinked && (has_excess || !hidden.is_empty()) {
            PlacedArrays::of(launch, &accesses, &evidence, units)
        } else {
            PlacedArrays::default()
        };
        let can_fix = figures.library.is_none();
        let details = || KernelDetails {
            instructions: accesses.values().map(|access| InstructionSummary::new(access, launch, &evidence)).collect(),
            fixes: if can_fix { fix::fixes(launch, &accesses, &evidence, &hidden, &arrays) } else { Vec::new() },
            seen_launches: arrays.source.as_ref().map(SeenLaunches::of).unwrap_or_default(),
            shaping_arguments: evidence.shaping.arguments.clone(),
        };
        Self {
            lines: lines(
                &accesses,
                &AccessEvidence { launch, evidence: &evidence, arrays: &arrays.all, hidden: &hidden },
            ),
            details: (depth == AnalysisDepth::Fixes).then(|| Arc::new(details())),
            accesses,
            evidence,
            depth,
            hidden: Arc::new(hidden),
        }
    }

    /// Those of one of the alike launches.
    pub fn lines_of(&self, launch: &Launch) -> Cow<'_, [LineSummary]> {
        // Launches without instructions count as alike, though each has its own lines.
        if launch.executions.is_empty() {
            let knowledge = AccessEvidence { launch, evidence: &self.evidence, arrays: &[], hidden: &self.hidden };
            Cow::Owned(lines(&self.accesses, &knowledge))
        } else {
            Cow::Borrowed(&self.lines)
        }
    }

    pub fn fixes(&self) -> &[LayoutFix] {
        self.details.as_ref().map_or(&[], |details| &details.fixes)
    }
}

/// Excess that replay shows and the Source page does not. That of loads is dropped if the hardware did not count it.
fn hidden_excess(launch: &Launch, accesses: &SharedAccesses<'_>, evidence: &Evidence) -> PerAccess<u64> {
    let of_access =
        |access: &SharedAccess<'_>| Some((access.id, evidence.hidden_excess(access.id, access.op?, access.is_lost())));
    let mut hidden: PerAccess<u64> =
        accesses.values().filter_map(of_access).filter(|&(_, excess)| excess > 0).collect();
    let masked = total(hidden.iter().filter(|(id, _)| !accesses[id].is_lost()).map(|(_, &excess)| excess));
    let counter = launch.metrics.count(Metric::LoadConflicts).or(launch.metrics.count(Metric::Conflicts));
    if counter.is_some_and(|counter| counter < masked / 2) {
        hidden.retain(|id, _| accesses[id].is_lost());
    }
    hidden
}
