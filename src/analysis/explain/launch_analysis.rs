//! Holds the whole answer for one launch: its figures, lines, findings, fixes and savings. `diagnosis` builds it from
//! the earlier steps; `render`, `compare` and `patch` read it.

use std::sync::Arc;

use super::counter_and_code::CounterAndCode;
use super::figures::{LaunchFigures, Verdict};
use super::findings::cp_async_excess::has_only_harmless_excess;
use super::findings::not_measured::NotMeasured;
use super::findings::{self, Finding, FindingCode, LaunchFacts};
use super::hint::CounterHint;
use super::instruction::InstructionSummary;
use super::kernel_analysis::{KernelAnalysis, KernelDetails};
use super::lines::LineSummary;
use super::projection::{GridProjection, ProfiledSize, project};
use super::savings::{LaunchSavings, removal};
use super::sweep::Sweep;
use crate::fix::{self, Adjustments, LayoutFix, SeenLaunches};
use crate::gpu::Estimate;
use crate::gpu::timing::{NEGLIGIBLE, TimeEstimator};
use crate::profile::{Argument, Dim3, Launch, Location, Metric, Offset, PerAccess, Profile};
use crate::replay::evidence::NeededArgument;
use crate::sass::accesses;

/// All that is known of one launch.
#[derive(Clone, Debug)]
pub struct LaunchAnalysis<'a> {
    pub profile: &'a Profile,
    pub launch: &'a Launch,
    pub figures: LaunchFigures,
    pub savings: Arc<LaunchSavings>,
    /// The lines that touched shared memory, the most excess first.
    pub lines: Vec<LineSummary>,
    /// The findings that apply, in the order of their codes.
    pub findings: Vec<Finding>,
    /// The instructions and fixes, which are worked out from `AnalysisDepth::BestFixes` on.
    pub details: Option<Arc<KernelDetails>>,
    /// Kernel arguments that replay had to infer.
    pub inferred_arguments: Vec<Argument>,
    /// Kernel arguments whose values the user must give before a conflict's cause or a predicted count can be known.
    pub needed_arguments: Vec<NeededArgument>,
    /// The kernel's share of all kernel time in an Nsight Systems export.
    pub application_share: Option<f64>,
    /// Set for a launch that has only ncu's counter, and for the prediction of it, if the inputs also hold its code.
    pub counter_and_code: Option<CounterAndCode>,
    /// The unreported excess of each access, which the timing model needs.
    hidden_excess: Arc<PerAccess<u64>>,
    /// All sizes at which the kernel was profiled, if there are several.
    profiled_sizes: Option<Arc<[ProfiledSize]>>,
}

/// A launch, and what the other launches and inputs say of it.
pub struct LaunchContext<'a, 'b> {
    pub profile: &'a Profile,
    pub launch: &'a Launch,
    pub figures: &'b LaunchFigures,
    pub savings: Arc<LaunchSavings>,
    pub sweep: Option<&'b Sweep>,
    pub application_share: Option<f64>,
}

impl<'a> LaunchAnalysis<'a> {
    pub fn new(context: LaunchContext<'a, '_>, kernel_analysis: &KernelAnalysis<'_>) -> Self {
        let LaunchContext { profile, launch, figures, savings, sweep, application_share } = context;
        let KernelAnalysis { accesses, evidence, details, .. } = kernel_analysis;
        let mut lines = kernel_analysis.lines_of(launch).into_owned();
        for (line, &saved) in lines.iter_mut().filter(|line| line.has_excess()).zip(&savings.of_lines) {
            line.time_saved = Some(saved);
        }
        let facts =
            LaunchFacts { launch, profile, figures, savings: &savings, lines: &lines, accesses, evidence, sweep };
        let (findings, needed_arguments) = (findings::find(&facts), facts.needed_arguments());

        let inferred_arguments = match &launch.prediction {
            Some(prediction) => prediction.inferred.clone(),
            None => evidence.inferred.clone(),
        };

        Self {
            profile,
            launch,
            figures: figures.clone(),
            lines,
            findings,
            details: details.clone(),
            inferred_arguments,
            needed_arguments,
            application_share,
            counter_and_code: None,
            savings,
            hidden_excess: kernel_analysis.hidden_excess.clone(),
            profiled_sizes: sweep.map(|sweep| sweep.sizes.clone()),
        }
    }

    /// The name of the input that the launch comes from.
    pub fn input(&self) -> &'a str {
        &self.profile.input
    }

    /// The kernel's name, with template arguments and without parameters.
    pub fn kernel(&self) -> &'a Arc<str> {
        &self.launch.name.plain
    }

    /// Whether the launch's counts come from its code, and not from ncu.
    pub fn is_predicted(&self) -> bool {
        self.launch.prediction.is_some()
    }

    pub fn verdict(&self) -> Verdict {
        self.figures.verdict
    }

    /// Whether the verdict is address conflicts, and the excess is not all harmless.
    pub fn has_harmful_conflicts(&self) -> bool {
        self.verdict() == Verdict::AddressConflicts && !has_only_harmless_excess(&self.lines)
    }

    /// Whether all excess is in copies that fetch nothing twice, and L1 is not so busy that even those cost much time.
    pub fn is_harmless(&self) -> bool {
        const MOST_COST: f64 = 0.1;
        has_only_harmless_excess(&self.lines) && self.savings.excess_cost.is_none_or(|cost| cost.estimate < MOST_COST)
    }

    pub fn duration_ns(&self) -> Option<u64> {
        self.launch.metrics.count(Metric::Duration)
    }

    /// Projects the kernel's counts to `grid`, from all sizes at which it was profiled. None for compiled code.
    pub fn at_grid(&self, grid: Dim3) -> Option<GridProjection> {
        match &self.profiled_sizes {
            Some(sizes) => project(sizes, grid),
            None if self.is_predicted() => None,
            None => project(&[ProfiledSize::new(self.launch, &self.figures)?], grid),
        }
    }

    /// The lines with excess. A line that has only unreported excess is not among them.
    pub fn conflicted_lines(&self) -> impl Iterator<Item = &LineSummary> {
        self.lines.iter().filter(|line| line.has_excess())
    }

    /// Whether the counter or replay shows masked conflicts: those of wide loads, which the Source page counts as
    /// ideal.
    pub fn has_masked_conflicts(&self) -> bool {
        self.figures.has_masked_conflicts() || self.lines.iter().any(LineSummary::has_masked_conflicts)
    }

    /// What the hardware counters suggest, if they are all that the input has.
    pub fn counter_hint(&self) -> Option<&CounterHint> {
        self.findings.iter().find_map(|finding| match finding {
            Finding::NotMeasured(NotMeasured::SourceCounters { hint, .. }) => hint.as_ref(),
            _ => None,
        })
    }

    pub fn finding(&self, code: FindingCode) -> Option<&Finding> {
        self.findings.iter().find(|finding| finding.code() == code)
    }

    pub fn has(&self, code: FindingCode) -> bool {
        self.finding(code).is_some()
    }

    /// The findings which say that some access leaves the block's shared memory or is misaligned.
    pub fn faults(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.fault().is_some())
    }

    /// The code of the first fault that happens whatever the unknown arguments and data are.
    pub fn sure_fault(&self) -> Option<FindingCode> {
        self.findings.iter().find(|finding| finding.is_sure_fault()).map(Finding::code)
    }

    /// Whether the fixes are for arrays that Numba or Gluon declares, so that nvcc cannot compile them.
    pub fn is_written_in_python(&self) -> bool {
        self.fixes().iter().any(|fix| fix.array.in_script.is_some())
    }

    /// The proposed layouts. Those of one array are next to each other, the best first.
    pub fn fixes(&self) -> &[LayoutFix] {
        self.details.as_ref().map_or(&[], |details| &details.fixes)
    }

    /// The fixes that save most together, the most valuable first.
    pub fn recommended_fixes(&self) -> Vec<&LayoutFix> {
        self.savings.recommended.iter().map(|&position| &self.fixes()[position]).collect()
    }

    /// The edits that `fix` may try with a compiler.
    pub fn adjustments(&self) -> &Adjustments {
        static NONE: Adjustments = Adjustments { pitches: Vec::new(), others: Vec::new(), launch_bounds: None };
        self.details.as_ref().map_or(&NONE, |details| &details.adjustments)
    }

    /// What the source shows of how the host launches this kernel.
    pub fn seen_launches(&self) -> &SeenLaunches {
        static NONE: SeenLaunches = SeenLaunches {
            launches: Vec::new(),
            is_complete: false,
            may_be_cooperative: false,
            queries_occupancy: false,
        };
        self.details.as_ref().map_or(&NONE, |details| &details.seen_launches)
    }

    /// Builds the timing model of this launch. The model holds all of the kernel's code, so it is not kept.
    fn estimator(&self) -> Option<TimeEstimator<'a>> {
        TimeEstimator::of(self.launch, &self.hidden_excess)
    }

    /// The share of the launch's time that some of its fixes save together, after what they cost in arithmetic and in
    /// occupancy.
    pub fn saving_of(&self, fixes: &[&LayoutFix]) -> Option<Estimate> {
        let position = |fix: &LayoutFix| self.fixes().iter().position(|known| std::ptr::eq(known, fix));
        match fixes {
            [only] if let Some(saved) = position(only).and_then(|position| self.savings.of_fixes[position]) => {
                Some(saved)
            }
            _ if self.is_recommendation(fixes) && self.verdict() == Verdict::AddressConflicts => {
                self.savings.time_saved
            }
            _ => Some(self.estimator()?.price(&fix::combined_change(fixes)).share),
        }
    }

    fn is_recommendation(&self, fixes: &[&LayoutFix]) -> bool {
        let recommended = self.recommended_fixes();
        let is_recommended = |&fix: &&LayoutFix| recommended.iter().any(|&other| std::ptr::eq(other, fix));
        !fixes.is_empty() && fixes.len() == recommended.len() && fixes.iter().all(is_recommended)
    }

    /// Whether the recommended fixes are surely too small a gain for a patch. It is false if their saving is unknown.
    pub fn has_negligible_fixes(&self) -> bool {
        /// The top of the range must be below this share of the time too.
        const MOST_AT_BEST: f64 = 0.1;
        let fixes = self.recommended_fixes();
        !fixes.is_empty()
            && self.saving_of(&fixes).is_some_and(|saved| saved.estimate < NEGLIGIBLE && saved.high < MOST_AT_BEST)
    }

    /// The share of the launch's time that the excess of some of its lines costs.
    pub fn cost_of(&self, lines: &[&LineSummary]) -> Option<Estimate> {
        if lines.len() == self.conflicted_lines().count() {
            return self.savings.excess_cost;
        }
        Some(self.estimator()?.price(&removal(lines, &accesses(self.launch))).share)
    }

    /// The shared instructions of a line. There are none below `AnalysisDepth::Fixes`.
    pub fn instructions_of(&self, line: &LineSummary) -> impl Iterator<Item = &InstructionSummary> {
        let all = self.details.as_ref().map_or(&[][..], |details| &details.instructions);
        let positions = line.accesses.iter().map(move |id| all.binary_search_by_key(id, |instruction| instruction.id));
        positions.flatten().map(move |position| &all[position])
    }

    /// The fixes for the arrays that a line conflicts on, the best first.
    pub fn fixes_of(&self, line: &LineSummary) -> impl Iterator<Item = &LayoutFix> {
        let conflicted =
            self.instructions_of(line).filter(|instruction| instruction.cost.excess > 0 || line.hidden_excess() > 0);
        let conflicted: Vec<_> = conflicted.map(|instruction| instruction.id).collect();
        self.fixes().iter().filter(move |fix| conflicted.iter().any(|access| fix.array.accesses.contains(access)))
    }

    /// Keeps only the lines whose instructions come from, or were inlined at, a `wanted` place.
    pub(super) fn focused(self, wanted: &impl Fn(Option<&Location>, Option<Offset>) -> bool) -> Self {
        let is_wanted = |instruction: &InstructionSummary| {
            wanted(None, Some(instruction.id.offset()))
                || instruction.chain.iter().any(|place| wanted(Some(place), None))
        };
        let is_kept =
            |line: &&LineSummary| wanted(line.place.location(), None) || self.instructions_of(line).any(is_wanted);
        let lines: Vec<_> = self.lines.iter().filter(is_kept).cloned().collect();
        let mut instructions: Vec<_> = lines.iter().flat_map(|line| self.instructions_of(line)).cloned().collect();
        instructions.sort_by_key(|instruction| instruction.id);
        let details = KernelDetails { instructions, ..self.details.as_deref().cloned().unwrap_or_default() };
        Self { lines, details: Some(Arc::new(details)), ..self }
    }
}
