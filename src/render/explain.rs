//! This builds the document that `smemlens explain` prints. For each kernel it gives the verdict, the worst lines with
//! their causes, and the best fix, and at the end the next command. [`Verbosity`] says what else it gives.
//!
//! A kernel that was launched at several grid sizes (a sweep) gets one section with a table of the sizes.

use std::cmp::Reverse;

use rustc_hash::FxHashSet;

use super::document::{ColumnKind, Document, DocumentBlock, Tone};
use super::names::ShortNames;
use super::phrases::{self, is_shown_first};
use super::words::{about_percent, count, counted, percent_range};
use super::{
    arguments, bank_map, cause, findings, fix, headline, hint, instructions, ledger, projection, savings, sweep, triage,
};
use crate::analysis::explain::cause::Cause;
use crate::analysis::explain::{
    CountSource, Diagnosis, Finding, FindingCode, LaunchAnalysis, Ledger, LineGroup, LineSummary, Sweep, Verdict,
    line_groups,
};
use crate::fix::LayoutFix;
use crate::profile::Dim3;

/// The most groups of lines that a short answer explains. One sentence sums up the rest.
const MAX_SHORT_LINES: usize = 3;
/// A short answer explains no further line once it has covered this share of the excess.
const MOST_OF_EXCESS: f64 = 0.8;
/// The most groups of lines that a verbose answer explains.
const MAX_VERBOSE_LINES: usize = 12;
/// The most arrays of a kernel whose fixes are listed.
const MAX_ARRAYS: usize = 4;

/// How much `explain` says.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verbosity {
    Short,
    /// Also more lines with the cost of each, every fix, the split of ncu's counter, and the stalls.
    Verbose,
    /// For a diagnosis that was narrowed to one line: that line's instructions, bank map and fixes.
    OneLine,
}

/// Explains every kernel, worst first. `fix_command` is the command that patches these inputs.
pub fn explain(diagnosis: &Diagnosis<'_>, verbosity: Verbosity, fix_command: &str, width: Option<usize>) -> Document {
    let mut writer = ExplainWriter {
        document: Document::default(),
        shown_findings: FxHashSet::default(),
        grid: diagnosis.grid,
        verbosity,
    };
    let (names, with_input) = (ShortNames::of(diagnosis), phrases::has_several_inputs(diagnosis));
    let mut shown_sweeps = FxHashSet::default();
    for group in &diagnosis.groups {
        let analysis = &diagnosis.launches[group.worst];
        let name = names.short(analysis.kernel());
        match diagnosis.sweep_of(group.worst) {
            // The section of the prediction has this launch's counter.
            _ if analysis.counter_and_code.is_some() && !analysis.is_predicted() => {}
            // Each size of a sweep is a group of its own, and only the first of them gets a section.
            Some(sweep) if !shown_sweeps.insert(sweep.launches[0]) => {}
            Some(sweep) if verbosity != Verbosity::OneLine => writer.sweep(diagnosis, sweep, name, with_input),
            _ => {
                writer.document.heading(name, phrases::launch_description(analysis, group.members.len(), with_input));
                writer.headline(analysis, "");
                if verbosity == Verbosity::OneLine { writer.details(analysis, width) } else { writer.launch(analysis) }
            }
        }
    }
    let mut document = writer.document;
    triage::unprofiled(&mut document, diagnosis, &names);
    sources_read(&mut document, diagnosis);
    if diagnosis.worst_launches().any(may_get_patch) {
        document.depth = 0;
        document.gap();
        document.lead(
            Tone::Strong.of("Next:"),
            "this tries edits on your source, and prints a patch if one passes its checks.",
        );
        document.push(DocumentBlock::Command(fix_command.to_owned()));
    }
    document
}

/// Whether `fix` has an edit to try. Only its checks can tell whether that becomes a patch.
fn may_get_patch(analysis: &LaunchAnalysis<'_>) -> bool {
    let has_layout = analysis.fixes().iter().any(|fix| fix.rewrite.is_some()) && !analysis.has_negligible_fixes();
    let adjustments = analysis.adjustments();
    let has_adjustment = !adjustments.pitches.is_empty() || !adjustments.others.is_empty();
    has_layout || (has_adjustment && analysis.verdict() == Verdict::AddressConflicts && !analysis.savings.is_negligible)
}

/// Lists the source files that were read from disk rather than from the report, if there are any.
pub(super) fn sources_read(document: &mut Document, diagnosis: &Diagnosis<'_>) {
    if !diagnosis.sources_read.is_empty() {
        document.depth = 0;
        document.gap();
        document.say(format!("Source read from disk: {}", diagnosis.sources_read.join(", ")));
    }
}

/// Adds the sections of `explain` to a document.
struct ExplainWriter {
    document: Document,
    /// The findings that have been shown, so that the long explanation of `counter-only` is not repeated for each
    /// kernel.
    shown_findings: FxHashSet<FindingCode>,
    /// A grid size to predict the counts for.
    grid: Option<Dim3>,
    verbosity: Verbosity,
}

impl ExplainWriter {
    /// Writes the verdict with `ending` after its sentence, and indents what follows.
    fn headline(&mut self, analysis: &LaunchAnalysis<'_>, ending: &str) {
        let (verdict, sentence) = headline::headline(analysis);
        self.document.lead(headline::tone(analysis).of(verdict), sentence + ending);
        for finding in analysis.findings.iter().filter(|finding| is_shown_first(finding)) {
            self.finding(finding);
        }
        if let Some(comparison) = analysis.counter_and_code {
            self.document.say(hint::counter_and_code(comparison));
        }
        if let Some(share) = analysis.application_share {
            self.document.say(phrases::application_share(share));
        }
        self.document.depth = 1;
    }

    /// Writes all that follows the headline for a single launch.
    fn launch(&mut self, analysis: &LaunchAnalysis<'_>) {
        self.conflicts(analysis);
        self.ledger(analysis, "");
        self.notes(analysis);
        self.projection(analysis);
    }

    /// Writes the conflicting lines with their causes, and then the fixes.
    fn conflicts(&mut self, analysis: &LaunchAnalysis<'_>) {
        let line_groups = line_groups(&analysis.lines);
        let (shown, rest) = line_groups.split_at(self.lines_to_show(&line_groups));
        let mut previous = None;
        for line_group in shown {
            self.line_group(line_group, self.verbosity == Verbosity::Verbose && line_groups.len() > 1, previous);
            previous = Some(&line_group.sum);
        }
        if !rest.is_empty() {
            self.document.gap();
            self.document.say(other_lines(rest, self.verbosity));
        }
        if line_groups.is_empty() {
            return;
        }
        self.document.gap();
        match self.verbosity {
            Verbosity::Short if analysis.savings.is_negligible => {}
            Verbosity::Short => self.fixes(analysis, analysis.recommended_fixes()),
            Verbosity::Verbose | Verbosity::OneLine => self.fixes(analysis, analysis.fixes().iter().collect()),
        }
    }

    /// How many of the groups of lines, which have the most excess first, to explain.
    fn lines_to_show(&self, line_groups: &[LineGroup<'_>]) -> usize {
        if self.verbosity != Verbosity::Short {
            return line_groups.len().min(MAX_VERBOSE_LINES);
        }
        let (mut shown, mut covered) = (0, 0.0);
        while shown < line_groups.len().min(MAX_SHORT_LINES) && covered < MOST_OF_EXCESS {
            covered += line_groups[shown].sum.share.unwrap_or(0.0);
            shown += 1;
        }
        shown
    }

    /// Writes lines that conflict alike, and their common counts and cause. Of instructions without line information,
    /// only the first is quoted.
    fn line_group(&mut self, line_group: &LineGroup<'_>, with_cost: bool, previous: Option<&LineSummary>) {
        self.document.gap();
        let shown = if line_group.sum.place.location().is_some() { line_group.lines.len() } else { 1 };
        for line in &line_group.lines[..shown] {
            self.source(line);
        }
        let not_shown = &line_group.lines[shown..];
        if let Some(last) = not_shown.last() {
            self.document.say(format!(
                "And {} like it, the last at {}.",
                counted(not_shown.len() as u64, "more instruction"),
                last.place
            ));
        }
        self.counts_and_causes(&line_group.sum, with_cost, previous);
    }

    fn source(&mut self, line: &LineSummary) {
        let text = line.text.as_deref().unwrap_or_default().to_owned();
        self.document.push(DocumentBlock::Source { place: line.place.to_string(), text });
    }

    /// Writes a line's counts and why it conflicts. If `previous`, the line above it, has the same cause, that is not
    /// spelled out again.
    fn counts_and_causes(&mut self, line: &LineSummary, with_cost: bool, previous: Option<&LineSummary>) {
        let time = match line.time_saved {
            Some(cost) if with_cost => format!(" Est. cost {}.", percent_range(cost)),
            _ => String::new(),
        };
        let is_explained = match &*line.parts {
            [only] if only.count_source == CountSource::Measured => {
                only.cause.conflict().is_some() || matches!(only.cause, Cause::DataDependent { .. })
            }
            _ => false,
        };
        if is_explained && previous.is_some_and(|previous| previous.causes().eq(line.causes())) {
            self.document.say(format!("{}{time} Same cause.", cause::summary(line)));
            return;
        }
        self.document.say(format!("{}{time}", cause::summary(line)));
        for part in cause::part_causes(line) {
            self.document.say(part);
        }
    }

    /// Writes the fixes, in which the alternatives for one array must stand together.
    fn fixes(&mut self, analysis: &LaunchAnalysis<'_>, fixes: Vec<&LayoutFix>) {
        for alternatives in fixes.chunk_by(|a, b| a.is_alternative_to(b)).take(MAX_ARRAYS) {
            for (position, fix) in alternatives.iter().enumerate() {
                let text = fix::description(fix) + &savings::saving(analysis.saving_of(&[fix]));
                self.document.lead(Tone::Strong.of(if position == 0 { "Fix:" } else { " or:" }), text);
                self.document.list(fix.cautions.iter().map(fix::caution));
            }
        }
        if self.verbosity != Verbosity::OneLine
            && let Some(together) = savings::together(analysis)
        {
            self.document.say(together);
        }
        if fixes.is_empty() && analysis.has(FindingCode::StridedAccess) && !analysis.has(FindingCode::ClosedLibrary) {
            self.document.say("No padding or swizzle was found that helps all accesses to the array; change which lane takes which element.");
        }
        if let Some(inferred) = arguments::inferred(&analysis.inferred_arguments, analysis.launch) {
            self.document.say(inferred);
        }
    }

    /// Writes what ncu's counter is made of, if that is the answer or was asked for. `prefix` says which size of a sweep that is for.
    fn ledger(&mut self, analysis: &LaunchAnalysis<'_>, prefix: &str) {
        self.document.gap();
        let is_verbose = self.verbosity == Verbosity::Verbose;
        let is_wanted = match analysis.verdict() {
            Verdict::CounterOnly => true,
            Verdict::AddressConflicts => {
                is_verbose || analysis.figures.ledger.as_ref().is_some_and(Ledger::has_large_gap)
            }
            _ => false,
        };
        if !is_wanted {
            return;
        }
        if let Some(ledger) = &analysis.figures.ledger {
            self.document.say(format!("{prefix}{}", ledger::title(ledger)));
            let rows: Vec<_> = ledger::entries(analysis, ledger)
                .into_iter()
                .map(|entry| vec![count(entry.conflicts).into(), entry.words.into()])
                .collect();
            if !rows.is_empty() {
                self.document.depth += 1;
                self.document.table(&[("", ColumnKind::Number), ("", ColumnKind::Words)], rows);
                self.document.depth -= 1;
            }
        }
        let unseen = ledger::unseen_excess(&analysis.figures);
        for sentence in if is_verbose { ledger::evidence(&analysis.figures) } else { Vec::from_iter(unseen) } {
            self.document.say(sentence);
        }
    }

    /// Writes the findings that the headline and the lines have not covered.
    fn notes(&mut self, analysis: &LaunchAnalysis<'_>) {
        for finding in phrases::notes(analysis).filter(|finding| !is_shown_first(finding)) {
            let is_first = self.shown_findings.insert(finding.code());
            let is_same_for_all = finding.code() == FindingCode::CounterOnly && !analysis.has_masked_conflicts();
            // This one remarks on the split of the counter, which a short answer on real conflicts mostly leaves out.
            let is_aside = finding.code() == FindingCode::UnexplainedCounter;
            if is_aside && self.verbosity == Verbosity::Short && analysis.verdict() == Verdict::AddressConflicts {
                continue;
            }
            if is_first || !is_same_for_all {
                self.document.gap();
                self.finding(finding);
            }
        }
    }

    fn finding(&mut self, finding: &Finding) {
        self.document.say(format!("{} [{}]", findings::message(finding), finding.code()));
    }

    /// Writes the counts to expect at `--grid`.
    fn projection(&mut self, analysis: &LaunchAnalysis<'_>) {
        if let Some(at_grid) = self.grid.and_then(|grid| analysis.at_grid(grid)) {
            projection::write(&mut self.document, &at_grid);
        }
    }

    /// Writes one section for all sizes of a sweep: the worst launch in full, and a table of the sizes.
    fn sweep(&mut self, diagnosis: &Diagnosis<'_>, sweep: &Sweep, name: &str, with_input: bool) {
        let launches = || sweep.points.iter().map(|point| &diagnosis.launches[point.launch]);
        // Of equally bad launches, the smallest whose counter is not 0 is the one that made its author wonder.
        let worst = launches().min_by_key(|analysis| {
            let figures = &analysis.figures;
            (analysis.verdict(), Reverse(figures.excess()), figures.hardware_conflicts() == Some(0))
        });
        let Some(shown) = worst else { return };

        self.document.heading(name, sweep::description(diagnosis, sweep, shown, with_input));
        let is_always_ideal = launches().all(|analysis| analysis.figures.excess() == Some(0));
        self.headline(shown, if is_always_ideal { " That holds at every size." } else { "" });
        self.conflicts(shown);
        sweep::table(&mut self.document, sweep);

        self.ledger(shown, &format!("At {}, ", counted(shown.launch.grid.map_or(0, |grid| grid.count()), "block")));
        // A sweep gets every explanation, even one that an earlier kernel has had.
        self.shown_findings.clear();
        self.notes(shown);
        if !shown.has(FindingCode::GrowsWithGrid)
            && let Some(growth) = launches().find_map(|analysis| analysis.finding(FindingCode::GrowsWithGrid))
        {
            self.finding(growth);
        }
        self.projection(shown);
    }

    /// Writes each line with its instructions, its bank map and its fixes, for `--line`.
    fn details(&mut self, analysis: &LaunchAnalysis<'_>, width: Option<usize>) {
        for line in &analysis.lines {
            self.document.gap();
            self.source(line);
            self.counts_and_causes(line, true, None);
            instructions::table(&mut self.document, analysis, line);
            let fixes: Vec<_> = analysis.fixes_of(line).collect();
            self.bank_maps(line, fixes.first().copied(), width);
            self.document.gap();
            if !fixes.is_empty() {
                self.fixes(analysis, fixes);
            }
        }
        self.notes(analysis);
    }

    /// Draws the line's worst request, if replay gave its addresses, as it is and as `fix` would leave it.
    fn bank_maps(&mut self, line: &LineSummary, fix: Option<&LayoutFix>, width: Option<usize>) {
        let Some(picture) = &line.worst_request else { return };
        self.document.gap();
        self.document.say("Its worst request:");
        bank_map::draw(&mut self.document, &picture.map(), width);
        if let Some(after) = fix.and_then(|fix| picture.under(&fix.placement(&picture.request))) {
            self.document.gap();
            self.document.say("The same request after the first fix:");
            bank_map::draw(&mut self.document, &after.map(), width);
        }
    }
}

/// Sums up the lines that are not explained.
fn other_lines(rest: &[LineGroup<'_>], verbosity: Verbosity) -> String {
    let lines = counted(rest.iter().map(|line_group| line_group.lines.len() as u64).sum(), "more line");
    let command = if verbosity == Verbosity::Short { "--verbose" } else { "smemlens heatmap" };
    match rest.iter().map(|line_group| line_group.sum.share).sum::<Option<f64>>() {
        Some(share) if share > 0.0 => {
            format!("The rest of the excess, {}, is on {lines}; see `{command}`.", about_percent(share))
        }
        Some(_) if rest.iter().flat_map(|line_group| &line_group.lines).all(|line| line.hidden_excess() > 0) => {
            format!("Conflicts that the Source page does not show are on {lines}; see `{command}`.")
        }
        _ => format!("There are conflicts on {lines}; see `{command}`."),
    }
}
