//! Replays a kernel, finds the cause on each line and searches for fixes. All of that follows from the code and the
//! Source page's counts, so `diagnosis` does it once for all launches that share them.

use std::borrow::Cow;
use std::sync::Arc;

use super::figures::LaunchFigures;
use super::instruction::InstructionSummary;
use super::lines::{LineSummary, lines};
use super::parts::AccessEvidence;
use crate::cuda::UnitCache;
use crate::fix::{self, Adjustments, LayoutFix, PlacedArrays, SeenLaunches};
use crate::gpu::banks::BANK_BYTES;
use crate::profile::{AccessKind, Argument, ArgumentName, Launch, Metric, PerAccess, total};
use crate::replay::evidence::Evidence;
use crate::sass::{SharedAccesses, accesses};

/// How much of the analysis to do. The verdict and the cost of the conflicts are the same at every depth.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum AnalysisDepth {
    /// Work out only what follows from the counts.
    Counts,
    /// Also replay the code, for the cause on each line.
    Causes,
    /// Also search for fixes, and estimate what the best ones save.
    BestFixes,
    /// Also list instructions, and estimate what every fix saves.
    #[default]
    Fixes,
}

/// The part of the answer that launches with the same code, shape and counts have in common.
pub struct KernelAnalysis<'a> {
    pub accesses: SharedAccesses<'a>,
    /// What replay found. It is empty if the depth did not call for replay.
    pub evidence: Evidence,
    pub depth: AnalysisDepth,
    /// The unreported excess of each access: wavefronts that replay shows and the Source page does not.
    pub hidden_excess: Arc<PerAccess<u64>>,
    lines: Vec<LineSummary>,
    /// The instructions and fixes. None below [`AnalysisDepth::BestFixes`].
    pub details: Option<Arc<KernelDetails>>,
}

/// What is worked out from [`AnalysisDepth::BestFixes`] on.
#[derive(Clone, Debug, Default)]
pub struct KernelDetails {
    /// The instructions that touched shared memory, in the order of the code. Only [`AnalysisDepth::Fixes`] lists them.
    pub instructions: Vec<InstructionSummary>,
    /// The proposed layouts. Those of one array are next to each other, the best first.
    pub fixes: Vec<LayoutFix>,
    /// The edits that `fix` may try with a compiler.
    pub adjustments: Adjustments,
    /// What the source shows of how the host launches the kernel.
    pub seen_launches: SeenLaunches,
    /// The arguments that change the distances between the addresses of lanes.
    pub shaping_arguments: Vec<ArgumentName>,
}

impl<'a> KernelAnalysis<'a> {
    /// Analyses `launch`, whose `figures` are given. `arguments` are the kernel arguments that the user gave.
    pub fn new(
        launch: &'a Launch,
        figures: &LaunchFigures,
        depth: AnalysisDepth,
        arguments: &[Argument],
        units: &UnitCache,
    ) -> Self {
        let accesses = accesses(launch);
        let has_excess = accesses.values().any(|access| access.cost.excess > 0 || access.lacks_wavefronts());
        let needs_replay = needs_replay(depth, figures, &accesses);
        let evidence = if needs_replay { Evidence::gather(launch, arguments) } else { Evidence::default() };
        let hidden_excess = find_hidden_excess(launch, &accesses, &evidence);
        // Until they are linked, all arrays seem to start at one address.
        let is_unlinked = launch.prediction.as_ref().is_some_and(|prediction| prediction.is_unlinked);
        let arrays = if depth > AnalysisDepth::Counts && !is_unlinked && (has_excess || !hidden_excess.is_empty()) {
            PlacedArrays::of(launch, &accesses, &evidence, units)
        } else {
            PlacedArrays::default()
        };
        let lines = lines(
            &accesses,
            &AccessEvidence { launch, evidence: &evidence, arrays: &arrays.all, hidden_excess: &hidden_excess },
        );
        let mut details = None;
        if depth >= AnalysisDepth::BestFixes {
            let listed = accesses.values().filter(|_| depth == AnalysisDepth::Fixes);
            // The user has no source to edit for a kernel of a closed library.
            let can_fix = figures.library.is_none();
            let fixes =
                if can_fix { fix::fixes(launch, &accesses, &evidence, &hidden_excess, &arrays) } else { Vec::new() };
            details = Some(Arc::new(KernelDetails {
                instructions: listed.map(|access| InstructionSummary::new(access, launch, &evidence)).collect(),
                adjustments: Adjustments::of(launch, &accesses, &evidence, &arrays, &fixes),
                fixes,
                seen_launches: arrays.source.as_ref().map(SeenLaunches::of).unwrap_or_default(),
                shaping_arguments: evidence.shaping.arguments.clone(),
            }));
        }
        Self { accesses, evidence, depth, hidden_excess: Arc::new(hidden_excess), lines, details }
    }

    /// The lines of one of the launches that share this analysis.
    pub fn lines_of(&self, launch: &Launch) -> Cow<'_, [LineSummary]> {
        // Launches without instructions have no code to tell them apart, so they share an analysis. But each has its
        // own costs by line.
        if launch.executions.is_empty() {
            let access_evidence =
                AccessEvidence { launch, evidence: &self.evidence, arrays: &[], hidden_excess: &self.hidden_excess };
            Cow::Owned(lines(&self.accesses, &access_evidence))
        } else {
            Cow::Borrowed(&self.lines)
        }
    }

    pub fn fixes(&self) -> &[LayoutFix] {
        self.details.as_ref().map_or(&[], |details| &details.fixes)
    }
}

/// Whether replay can add anything to an answer of this depth.
fn needs_replay(depth: AnalysisDepth, figures: &LaunchFigures, accesses: &SharedAccesses<'_>) -> bool {
    let mut with_excess = accesses.values().filter(|access| access.cost.excess > 0).peekable();
    let has_excess = with_excess.peek().is_some();
    // Only replay tells whether the excess of cp.async.cg is harmless, and every answer says so if all of it is.
    let may_be_harmless = with_excess.all(|access| access.kind() == Some(AccessKind::BypassCopy));
    let has_wide_load = || {
        accesses.values().filter_map(|access| access.op).any(|op| op.kind == AccessKind::Load && op.bytes > BANK_BYTES)
    };
    match depth {
        AnalysisDepth::Counts => has_excess && (may_be_harmless || figures.shows_unreported_excess()),
        AnalysisDepth::Causes => has_excess || figures.shows_unreported_excess(),
        AnalysisDepth::BestFixes => has_excess || figures.shows_unreported_excess() || has_wide_load(),
        AnalysisDepth::Fixes => true,
    }
}

/// Finds the unreported excess. It is either masked, in wide loads which the Source page counts as ideal, or in copies
/// for which ncu gave no wavefronts. The masked kind is dropped if the hardware counter shows less than half of it.
fn find_hidden_excess(launch: &Launch, accesses: &SharedAccesses<'_>, evidence: &Evidence) -> PerAccess<u64> {
    let mut hidden = PerAccess::new();
    for access in accesses.values() {
        let Some(op) = access.op else { continue };
        let excess = evidence.hidden_excess(access.id, op, access.lacks_wavefronts());
        if excess > 0 {
            hidden.insert(access.id, excess);
        }
    }
    let masked = total(hidden.iter().filter(|(id, _)| !accesses[id].lacks_wavefronts()).map(|(_, &excess)| excess));
    let counter = launch.metrics.count(Metric::LoadConflicts).or(launch.metrics.count(Metric::Conflicts));
    if counter.is_some_and(|counter| counter < masked / 2) {
        hidden.retain(|id, _| accesses[id].lacks_wavefronts());
    }
    hidden
}
