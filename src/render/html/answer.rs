//! This builds what the page shows when a kernel is opened: its fixes, notes, annotated source, bank maps, patch and
//! plot. `overview` calls it for each kernel, worst first, and each piece goes into the page's table of parts.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use serde_json::Error;

use super::data::{
    LineFix, PageDetails, PageExcerpt, PageExcerptRow, PageFix, PageLine, PageNote, PagePlot, WorstLine,
};
use super::parts::{PartIndex, PartTable};
use super::patches::PagePatches;
use super::pictures;
use crate::analysis::explain::{self, Diagnosis, Finding, LaunchAnalysis};
use crate::fix::{Layout, LayoutFix};
use crate::render::heat::Heat;
use crate::render::instructions::InstructionCells;
use crate::render::phrases::{self, multiple, or_unknown};
use crate::render::words::{count, percent, percent_range};
use crate::render::{arguments, cause, excerpt, findings, fix, ledger, savings};

/// Once the parts take this many bytes, the kernels further down keep their verdicts and get no details.
const MAX_PART_BYTES: usize = 6 << 20;
/// The most instructions that are listed under one line.
const MAX_INSTRUCTIONS_OF_LINE: usize = 48;
/// The most instructions that a kernel without line information shows at first. The others are folded away.
const MAX_LISTED_INSTRUCTIONS: usize = 16;

/// Builds the details of one kernel after another, and collects their parts.
pub struct PageBuilder<'a> {
    diagnosis: &'a Diagnosis<'a>,
    patches: &'a PagePatches,
    pub parts: PartTable,
    /// The plots made so far. All launches of a sweep share one, which is kept under the first of them.
    plots_by_launch: FxHashMap<usize, Option<PartIndex<PagePlot>>>,
}

/// A launch, and the patch that `fix` would derive for it.
struct LaunchWithPatch<'a> {
    analysis: &'a LaunchAnalysis<'a>,
    /// The layout that the patch gives each array, with the array's first address.
    layouts: &'a [(u32, Layout)],
}

impl<'a> PageBuilder<'a> {
    pub fn new(diagnosis: &'a Diagnosis<'a>, patches: &'a PagePatches) -> Self {
        Self { diagnosis, patches, parts: PartTable::default(), plots_by_launch: FxHashMap::default() }
    }

    /// Adds the details of the launch at position `launch` in the diagnosis, unless the page is full.
    pub fn details(&mut self, launch: usize) -> Result<Option<PartIndex<PageDetails>>, Error> {
        if self.parts.bytes() >= MAX_PART_BYTES {
            return Ok(None);
        }
        let analysis = &self.diagnosis.launches[launch];
        let outcome = self.patches.of(analysis);
        let kernel = LaunchWithPatch { analysis, layouts: outcome.map_or(&[], |outcome| &outcome.layouts) };
        let patch =
            outcome.and_then(|outcome| outcome.patch.as_ref()).map(|patch| self.parts.add(patch)).transpose()?;
        let note = |finding: &Finding| PageNote { code: finding.code(), message: findings::message(finding) };
        let (alerts, notes): (Vec<_>, Vec<_>) =
            phrases::notes(analysis).partition(|finding| phrases::is_shown_first(finding));
        let worst = analysis.lines.first().filter(|line| line.has_any_excess());
        let alternatives = analysis.fixes().chunk_by(LayoutFix::is_alternative_to);
        let worded = |fix: &LayoutFix| PageFix {
            text: fix::description(fix) + &savings::saving(analysis.saving_of(&[fix])),
            cautions: fix.cautions.iter().map(fix::caution).collect(),
        };
        let excerpts = excerpt::excerpts(analysis).into_iter().map(|excerpt| self.excerpt(&kernel, excerpt));
        let details = PageDetails {
            excerpts: excerpts.collect::<Result<_, _>>()?,
            alerts: alerts.into_iter().map(note).collect(),
            worst: worst.map(|line| WorstLine {
                place: line.place.to_string(),
                summary: cause::summary(line),
                cause: cause::of_line(line),
            }),
            fixes: alternatives.map(|fixes| fixes.iter().map(worded).collect()).collect(),
            together: savings::together(analysis),
            patch,
            unpatched: outcome.map_or(Vec::new(), |outcome| outcome.reasons.clone()),
            inferred: arguments::inferred(&analysis.inferred_arguments, analysis.launch),
            notes: notes.into_iter().map(note).collect(),
            ledger: pictures::ledger(analysis),
            evidence: ledger::evidence(&analysis.figures),
            plot: self.plot(launch)?,
        };
        self.parts.add(&details).map(Some)
    }

    /// Adds the plot of the launch's conflicts against the grid size, unless its sweep has one already.
    fn plot(&mut self, launch: usize) -> Result<Option<PartIndex<PagePlot>>, Error> {
        let owner = self.diagnosis.sweep_of(launch).map_or(launch, |sweep| sweep.launches[0]);
        if let Some(&known) = self.plots_by_launch.get(&owner) {
            return Ok(known);
        }
        let plot = pictures::plot(&self.diagnosis.points_of(launch)).map(|plot| self.parts.add(&plot)).transpose()?;
        self.plots_by_launch.insert(owner, plot);
        Ok(plot)
    }

    /// Adds one file's lines. A long list of instructions without lines is sorted by excess, and only its worst are
    /// shown at first.
    fn excerpt(
        &mut self,
        kernel: &LaunchWithPatch<'_>,
        excerpt: excerpt::Excerpt<'_>,
    ) -> Result<PartIndex<PageExcerpt>, Error> {
        let excerpt::Excerpt { file, mut rows } = excerpt;
        let mut listed = rows.len();
        if file.is_none() && listed > MAX_LISTED_INSTRUCTIONS {
            rows.sort_by_key(|row| Reverse(row.line.map(|line| (line.cost.excess, line.hidden_excess()))));
            let conflicted =
                rows.iter().take_while(|row| row.line.is_some_and(explain::LineSummary::has_any_excess)).count();
            listed = conflicted.min(MAX_LISTED_INSTRUCTIONS);
        }
        let mut rows = rows.into_iter().map(|row| self.row(kernel, row)).collect::<Result<Vec<_>, _>>()?;
        let folded = rows.split_off(listed);
        self.parts.add(&PageExcerpt { file: file.map(str::to_owned), rows, folded })
    }

    fn row(&mut self, kernel: &LaunchWithPatch<'_>, row: excerpt::ExcerptRow<'_>) -> Result<PageExcerptRow, Error> {
        let line = row.line.map(|line| self.line(kernel, line)).transpose()?;
        Ok(PageExcerptRow(row.number, self.parts.add(&*row.text)?, row.after_gap, line))
    }

    /// Adds the figures, instructions, bank map and fix of a line with shared accesses.
    fn line(
        &mut self,
        kernel: &LaunchWithPatch<'_>,
        line: &explain::LineSummary,
    ) -> Result<PartIndex<PageLine>, Error> {
        let instructions = kernel.analysis.instructions_of(line).take(MAX_INSTRUCTIONS_OF_LINE);
        let instructions: Vec<_> =
            instructions.map(|instruction| InstructionCells::new(instruction).into_row()).collect();
        let current_map =
            line.worst_request.as_ref().map(|picture| self.parts.add(&pictures::bank_map(&picture.map())));
        let line = PageLine {
            place: line.place.to_string(),
            heat: Heat::of(line.cost),
            requests: or_unknown(line.requests, count),
            multiple: multiple(line.cost),
            share: line.share.unwrap_or(0.0),
            percent: line.has_excess().then(|| or_unknown(line.share, percent)),
            summary: cause::summary(line),
            cause: cause::of_line(line),
            cost: line.time_saved.map(percent_range),
            more: line.accesses.len().saturating_sub(instructions.len()),
            instructions,
            now: current_map.transpose()?,
            fix: self.fix(kernel, line)?,
        };
        self.parts.add(&line)
    }

    /// Picks the fix to show for a line. That is the one in the patch, so that the bank map shows what the patch does,
    /// or else the best.
    fn fix(&mut self, kernel: &LaunchWithPatch<'_>, line: &explain::LineSummary) -> Result<Option<LineFix>, Error> {
        let fixes = || kernel.analysis.fixes_of(line);
        let patched = fixes().find(|&fix| kernel.layouts.contains(&(fix.array.addresses.start, fix.layout)));
        let Some(fix) = patched.or(fixes().next()) else { return Ok(None) };
        let after = line.worst_request.as_ref().and_then(|picture| picture.under(&fix.placement(&picture.request)));
        Ok(Some(LineFix {
            change: fix::change(fix),
            after: after.map(|after| self.parts.add(&pictures::bank_map(&after.map()))).transpose()?,
        }))
    }
}
