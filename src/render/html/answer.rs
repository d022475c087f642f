//! What the page shows of one kernel.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use serde_json::Error;

use super::data::{
    LineFix, PageDetails, PageExcerpt, PageExcerptRow, PageLine, PageNote, PagePatch, PagePlot, WorstLine,
};
use super::parts::{PartIndex, PartTable};
use super::pictures;
use crate::analysis::explain::{self, Diagnosis, Finding, LaunchAnalysis};
use crate::analysis::patch::{self, WhyNotInProject};
use crate::fix::LayoutFix;
use crate::render::explain::instruction_cells;
use crate::render::heat::Heat;
use crate::render::phrases::{self, multiple, or_unknown};
use crate::render::words::{count, percent, percent_range};
use crate::render::{self, arguments, cause, excerpt, findings, fix, savings};

/// Once the parts are this large, the kernels further down keep their verdicts and lose their source.
const MAX_PART_BYTES: usize = 6 << 20;
const MAX_INSTRUCTIONS_OF_LINE: usize = 48;
/// Of a kernel without lines; the others are folded away.
const MAX_LISTED_INSTRUCTIONS: usize = 16;
const FROM_PROJECT: &str =
    "Derived from the source, and not compiled. `smemlens fix` writes it, and with `--build` proves it.";
const FROM_REPORT: &str = "A draft from the source in the report alone. Apply that of `smemlens fix`, which also reads your \
                           other files, and so may choose another edit or none.";

/// Says why a compiled file is not among the user's.
pub type WhyNotInProjectLookup<'a> = &'a dyn Fn(&str) -> Option<WhyNotInProject>;

pub struct PageBuilder<'a> {
    diagnosis: &'a Diagnosis<'a>,
    project: Option<WhyNotInProjectLookup<'a>>,
    pub parts: PartTable,
    /// By the first launch of a sweep, since all its launches share one.
    plots: FxHashMap<usize, Option<PartIndex<PagePlot>>>,
}

/// A launch, and the patch that `fix` would derive for it.
struct LaunchWithPatch<'a> {
    analysis: &'a LaunchAnalysis<'a>,
    patched: Vec<&'a LayoutFix>,
    patch: Option<PartIndex<PagePatch>>,
}

impl<'a> PageBuilder<'a> {
    pub fn new(diagnosis: &'a Diagnosis<'a>, project: Option<WhyNotInProjectLookup<'a>>) -> Self {
        Self { diagnosis, project, parts: PartTable::default(), plots: FxHashMap::default() }
    }

    pub fn details(&mut self, launch: usize) -> Result<Option<PartIndex<PageDetails>>, Error> {
        if self.parts.bytes() >= MAX_PART_BYTES {
            return Ok(None);
        }
        let analysis = &self.diagnosis.launches[launch];
        let subject = self.subject(analysis)?;
        let note = |finding: &Finding| PageNote { code: finding.code(), message: findings::message(finding) };
        let (alerts, notes): (Vec<_>, Vec<_>) = phrases::notes(analysis).partition(|each| phrases::is_told_first(each));
        let worst = analysis.lines.first().filter(|line| line.has_any_excess());
        let alternatives = analysis.fixes().chunk_by(LayoutFix::is_alternative_to);
        let has_several_arrays = alternatives.clone().count() > 1;
        let paragraph = |fix: &LayoutFix| fix::paragraph(fix) + &savings::of_fix(analysis, fix, has_several_arrays);
        let excerpts = excerpt::excerpts(analysis).into_iter().map(|excerpt| self.excerpt(&subject, excerpt));
        let details = PageDetails {
            excerpts: excerpts.collect::<Result<_, _>>()?,
            alerts: alerts.into_iter().map(note).collect(),
            worst: worst.map(|line| WorstLine {
                place: line.place.to_string(),
                summary: cause::summary(line),
                cause: cause::of_line(line),
            }),
            fixes: alternatives.map(|fixes| fixes.iter().map(paragraph).collect()).collect(),
            inferred: arguments::inferred(&analysis.inferred_arguments, analysis.launch),
            notes: notes.into_iter().map(note).collect(),
            ledger: pictures::ledger(analysis),
            evidence: phrases::evidence(&analysis.figures),
            plot: self.plot(launch)?,
        };
        self.parts.add(&details).map(Some)
    }

    fn subject(&mut self, analysis: &'a LaunchAnalysis<'a>) -> Result<LaunchWithPatch<'a>, Error> {
        let derived = patch::derive_alone(self.diagnosis, analysis, self.project.unwrap_or(&|_| None));
        let lines = derived.as_ref().and_then(render::patch::preview);
        let trust = if self.project.is_some() { FROM_PROJECT } else { FROM_REPORT };
        let patch = lines.map(|lines| self.parts.add(&PagePatch { lines, trust })).transpose()?;
        Ok(LaunchWithPatch { analysis, patched: derived.map_or(Vec::new(), |derived| derived.fixes), patch })
    }

    fn plot(&mut self, launch: usize) -> Result<Option<PartIndex<PagePlot>>, Error> {
        let owner = self.diagnosis.sweep_of(launch).map_or(launch, |sweep| sweep.launches[0]);
        if let Some(&known) = self.plots.get(&owner) {
            return Ok(known);
        }
        let plot = pictures::plot(&self.diagnosis.points_of(launch)).map(|plot| self.parts.add(&plot)).transpose()?;
        self.plots.insert(owner, plot);
        Ok(plot)
    }

    fn excerpt(
        &mut self,
        subject: &LaunchWithPatch<'_>,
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
        let mut rows = rows.into_iter().map(|row| self.row(subject, row)).collect::<Result<Vec<_>, _>>()?;
        let folded = rows.split_off(listed);
        self.parts.add(&PageExcerpt { file: file.map(str::to_owned), rows, folded })
    }

    fn row(&mut self, subject: &LaunchWithPatch<'_>, row: excerpt::ExcerptRow<'_>) -> Result<PageExcerptRow, Error> {
        let line = row.line.map(|line| self.line(subject, line)).transpose()?;
        Ok(PageExcerptRow(row.number, self.parts.add(&*row.text)?, row.after_gap, line))
    }

    fn line(
        &mut self,
        subject: &LaunchWithPatch<'_>,
        line: &explain::LineSummary,
    ) -> Result<PartIndex<PageLine>, Error> {
        let instructions = subject.analysis.instructions_of(line).take(MAX_INSTRUCTIONS_OF_LINE);
        let instructions: Vec<_> = instructions.map(instruction_cells).collect();
        let now = line.picture.as_ref().map(|picture| self.parts.add(&pictures::bank_map(&picture.map())));
        let line = PageLine {
            place: line.place.to_string(),
            heat: Heat::of(line.cost),
            requests: or_unknown(line.requests, count),
            multiple: multiple(line.cost),
            share: line.share.unwrap_or(0.0),
            percent: line.has_excess().then(|| or_unknown(line.share, percent)),
            summary: cause::summary(line),
            cause: cause::of_line(line),
            saving: line.time_saved.map(percent_range),
            more: line.accesses.len().saturating_sub(instructions.len()),
            instructions,
            now: now.transpose()?,
            fix: self.fix(subject, line)?,
        };
        self.parts.add(&line)
    }

    /// The fix that the patch makes, so that the map shows what the patch does; or else the first.
    fn fix(&mut self, subject: &LaunchWithPatch<'_>, line: &explain::LineSummary) -> Result<Option<LineFix>, Error> {
        let fixes = || subject.analysis.fixes_of(line);
        let patched = fixes().find(|&fix| subject.patched.iter().any(|&patched| std::ptr::eq(patched, fix)));
        let Some(fix) = patched.or(fixes().next()) else { return Ok(None) };
        let after = line.picture.as_ref().and_then(|picture| picture.under(&fix.placement(&picture.request)));
        Ok(Some(LineFix {
            change: fix::change(fix),
            cautions: fix.cautions.iter().map(fix::caution).collect(),
            after: after.map(|after| self.parts.add(&pictures::bank_map(&after.map()))).transpose()?,
            patch: patched.and(subject.patch),
        }))
    }
}
