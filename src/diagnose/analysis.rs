//! All that is known of one launch. It holds data; `render` has the words.

use std::sync::Arc;

use super::figures::{Figures, Verdict, load};
use super::findings::{self, Code, Facts, Finding};
use super::instruction::Instruction;
use super::interference::Projection;
use super::lines::Line;
use super::study::{Details, Study};
use super::sweep::Sweep;
use crate::evidence::Needed;
use crate::fix::Fix;
use crate::model::occupancy::blocks_per_sm;
use crate::model::{Estimate, time};
use crate::profile::{Argument, Dim3, Launch, Location, Metric, Offset, Profile, total};

/// What an index map adds to a request: a shift and an XOR or an addition, unless the compiler hoists them.
const MAP_INSTRUCTIONS: f64 = 1.0;

#[derive(Clone, Debug)]
pub struct Analysis<'a> {
    pub profile: &'a Profile,
    pub launch: &'a Launch,
    pub figures: Figures,
    /// Those that touched shared memory, the most excess first.
    pub lines: Vec<Line>,
    /// In the order of their codes.
    pub findings: Vec<Finding>,
    pub details: Option<Arc<Details>>,
    /// Kernel arguments that replay had to infer.
    pub inferred_arguments: Vec<Argument>,
    /// Those that would settle a conflict.
    pub needed_arguments: Vec<Needed>,
    /// The kernel's share of all kernel time in an Nsight Systems export.
    pub application_share: Option<f64>,
}

/// A launch, and what the other launches and inputs say of it.
pub struct Subject<'a, 'b> {
    pub profile: &'a Profile,
    pub launch: &'a Launch,
    pub figures: &'b Figures,
    pub sweep: Option<&'b Sweep>,
    pub application_share: Option<f64>,
}

impl<'a> Analysis<'a> {
    pub fn new(subject: Subject<'a, '_>, study: &Study<'_>) -> Self {
        let Subject { profile, launch, figures, sweep, application_share } = subject;
        let Study { accesses, evidence, details, .. } = study;
        let lines = study.lines_of(launch);
        let facts = Facts { launch, profile, figures, lines: &lines, accesses, evidence, sweep };
        let (findings, needed_arguments) = (findings::find(&facts), facts.needed_arguments());

        Self {
            profile,
            launch,
            figures: figures.clone(),
            lines,
            findings,
            details: details.clone(),
            inferred_arguments: launch
                .prediction
                .as_ref()
                .map_or(&evidence.inferred, |prediction| &prediction.inferred)
                .clone(),
            needed_arguments,
            application_share,
        }
    }

    pub fn input(&self) -> &'a str {
        &self.profile.input
    }

    /// With template arguments, without parameters.
    pub fn kernel(&self) -> &'a Arc<str> {
        &self.launch.name.plain
    }

    /// Whether its counts come from its code, and not from ncu.
    pub fn is_predicted(&self) -> bool {
        self.launch.prediction.is_some()
    }

    pub fn verdict(&self) -> Verdict {
        self.figures.verdict
    }

    pub fn duration_ns(&self) -> Option<u64> {
        self.launch.metrics.count(Metric::Duration)
    }

    /// Both parts of the counter at a grid size that was not profiled.
    pub fn at_grid(&self, grid: Dim3) -> Option<Projection> {
        if self.is_predicted() { None } else { self.figures.interference.project(self.launch, grid) }
    }

    pub fn conflicted_lines(&self) -> impl Iterator<Item = &Line> {
        self.lines.iter().filter(|line| line.has_excess())
    }

    /// Whether the counter or replay shows conflicts of wide loads that the Source page counts as ideal.
    pub fn has_masked_conflicts(&self) -> bool {
        self.figures.has_masked_conflicts() || self.lines.iter().any(Line::has_masked_conflicts)
    }

    pub fn finding(&self, code: Code) -> Option<&Finding> {
        self.findings.iter().find(|finding| finding.code() == code)
    }

    pub fn has(&self, code: Code) -> bool {
        self.finding(code).is_some()
    }

    /// Whether some access is sure to leave the block's shared memory.
    pub fn is_out_of_bounds(&self) -> bool {
        self.findings.iter().any(|finding| matches!(finding, Finding::OutOfBounds(overrun) if overrun.is_sure))
    }

    pub fn fixes(&self) -> &[Fix] {
        self.details.as_ref().map_or(&[], |details| &details.fixes)
    }

    /// What some of its fixes save together, after what they cost in arithmetic and in occupancy.
    pub fn saving_of(&self, fixes: &[&Fix]) -> Option<Estimate> {
        let sum = |figure: &dyn Fn(&Fix) -> u64| total(fixes.iter().map(|fix| figure(fix)));
        let mapped_requests = sum(&|fix| if fix.edit.is_index_map() { fix.requests } else { 0 });
        let added = self
            .launch
            .instructions_executed()
            .map_or(0.0, |all| MAP_INSTRUCTIONS * mapped_requests as f64 / all as f64);
        let blocks = |extra_bytes| Some(blocks_per_sm(self.launch, extra_bytes)? as f64);
        let occupancy =
            blocks(sum(&Fix::extra_launch_bytes)).zip(blocks(0)).map_or(1.0, |(after, before)| after / before);
        let load = load(self.launch, sum(&Fix::gain) as f64, sum(&|fix| fix.copy_excess) as f64)?;
        Some(if added == 0.0 && occupancy == 1.0 {
            time::saving(load).share
        } else {
            time::saving_of_edit(time::Edit { load, instructions: 1.0 + added, occupancy })
        })
    }

    pub fn instructions_of(&self, line: &Line) -> impl Iterator<Item = &Instruction> {
        let all = self.details.iter().flat_map(|details| &details.instructions);
        all.filter(|instruction| line.accesses.binary_search(&instruction.id).is_ok())
    }

    /// The fixes for the arrays that a line conflicts on, the best first.
    pub fn fixes_of(&self, line: &Line) -> impl Iterator<Item = &Fix> {
        let conflicted =
            self.instructions_of(line).filter(|instruction| instruction.cost.excess > 0 || line.hidden_excess() > 0);
        let conflicted: Vec<_> = conflicted.map(|instruction| instruction.id).collect();
        self.fixes().iter().filter(move |fix| conflicted.iter().any(|access| fix.array.members.contains(access)))
    }

    /// With only the lines whose instructions come from, or were inlined at, a `wanted` place.
    pub(super) fn focused(self, wanted: &impl Fn(Option<&Location>, Option<Offset>) -> bool) -> Self {
        let is_wanted = |instruction: &Instruction| {
            wanted(None, Some(instruction.id.offset()))
                || instruction.chain.iter().any(|place| wanted(Some(place), None))
        };
        let is_kept = |line: &&Line| wanted(line.place.location(), None) || self.instructions_of(line).any(is_wanted);
        let lines: Vec<_> = self.lines.iter().filter(is_kept).cloned().collect();
        let instructions = lines.iter().flat_map(|line| self.instructions_of(line)).cloned().collect();
        let details = Details { instructions, fixes: self.fixes().to_vec() };
        Self { lines, details: Some(Arc::new(details)), ..self }
    }
}

/// The projection to `grid` from the launch whose own grid is closest in size.
pub fn nearest_projection<'a>(launches: impl Iterator<Item = &'a Analysis<'a>>, grid: Dim3) -> Option<Projection> {
    let distance = |own: Dim3| (grid.count() as f64 / own.count() as f64).ln().abs();
    let sized = launches.filter_map(|analysis| Some((distance(analysis.launch.grid?), analysis)));
    let (_, nearest) = sized.min_by(|(a, _), (b, _)| a.total_cmp(b))?;
    nearest.at_grid(grid)
}
