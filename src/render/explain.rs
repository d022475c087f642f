//! The full answer: the verdict first, then the evidence.

use rustc_hash::FxHashSet;

use super::document::{ColumnKind, Document, DocumentBlock, TextSpan, Tone};
use super::names::ShortNames;
use super::phrases::{self, is_told_first, or_unknown};
use super::words::{count, counted, percent, percent_range, ratio, rough_range};
use super::{arguments, banks, cause, findings, fix, savings, triage};
use crate::analysis::explain::cause::Cause;
use crate::analysis::explain::{
    CountSource, Diagnosis, Finding, FindingCode, InstructionSummary, LaunchAnalysis, LineGroup, LineSummary, Sweep,
    SweepPoint, Verdict, line_groups, nearest_projection,
};
use crate::fix::LayoutFix;
use crate::profile::Dim3;

/// The rest are summed up in a sentence.
const MAX_LINES: usize = 6;
const MAX_ARRAYS: usize = 4;

/// `in_detail` is for a report that was narrowed to a line: it adds instructions and the bank map.
pub fn explain(diagnosis: &Diagnosis<'_>, in_detail: bool, width: Option<usize>) -> Document {
    let mut story = ExplainWriter { document: Document::default(), told: FxHashSet::default(), grid: diagnosis.grid };
    let (names, with_input) = (ShortNames::of(diagnosis), phrases::has_several_inputs(diagnosis));
    let mut swept = FxHashSet::default();
    for group in &diagnosis.groups {
        let analysis = &diagnosis.launches[group.worst];
        let name = names.short(analysis.kernel());
        match diagnosis.sweep_of(group.worst) {
            Some(sweep) if !swept.insert(sweep.launches[0]) => {}
            Some(sweep) if !in_detail => story.sweep(diagnosis, sweep, name, with_input),
            _ => {
                story.document.heading(name, phrases::circumstances(analysis, group.members.len(), with_input));
                story.headline(analysis, "");
                if in_detail { story.details(analysis, width) } else { story.launch(analysis) }
            }
        }
    }
    triage::unprofiled(&mut story.document, diagnosis, &names);
    sources_read(&mut story.document, diagnosis);
    story.document
}

pub(super) fn sources_read(document: &mut Document, diagnosis: &Diagnosis<'_>) {
    if !diagnosis.sources_read.is_empty() {
        document.depth = 0;
        document.gap();
        document.say(format!("Source read from disk: {}", diagnosis.sources_read.join(", ")));
    }
}

struct ExplainWriter {
    document: Document,
    /// Explanations that are the same for every kernel, and have been given.
    told: FxHashSet<FindingCode>,
    /// A grid size to predict the counts for.
    grid: Option<Dim3>,
}

impl ExplainWriter {
    fn headline(&mut self, analysis: &LaunchAnalysis<'_>, ending: &str) {
        let (verdict, sentence) = phrases::headline(analysis);
        self.document.lead(Tone::from(analysis.verdict()).of(verdict), sentence + ending);
        for finding in analysis.findings.iter().filter(|finding| is_told_first(finding)) {
            self.finding(finding);
        }
        if let Some(share) = analysis.application_share {
            self.document.say(phrases::application_share(share));
        }
        self.document.depth = 1;
    }

    fn launch(&mut self, analysis: &LaunchAnalysis<'_>) {
        self.conflicts(analysis);
        self.ledger(analysis, "");
        self.notes(analysis);
        self.projection([analysis].into_iter());
    }

    fn conflicts(&mut self, analysis: &LaunchAnalysis<'_>) {
        let line_groups = line_groups(&analysis.lines);
        let mut previous = None;
        for line_group in line_groups.iter().take(MAX_LINES) {
            self.line_group(line_group, line_groups.len() > 1, previous);
            previous = Some(&line_group.sum);
        }
        if let Some(rest) = line_groups.get(MAX_LINES..).filter(|rest| !rest.is_empty()) {
            self.document.gap();
            let share: Option<f64> = rest.iter().map(|line_group| line_group.sum.share).sum();
            let share = share.map_or("rest".into(), |share| format!("last {}", percent(share)));
            let lines = counted(rest.iter().map(|line_group| line_group.lines.len() as u64).sum(), "more line");
            self.document.say(format!("The {share} of the excess is on {lines}; `smemlens heatmap` shows all."));
        }
        if line_groups.len() > 1 {
            self.document.gap();
        }
        if !line_groups.is_empty() {
            self.fixes(analysis, analysis.fixes().iter().collect());
        }
    }

    fn line_group(&mut self, line_group: &LineGroup<'_>, with_time: bool, previous: Option<&LineSummary>) {
        self.document.gap();
        let shown = if line_group.sum.place.location().is_some() { line_group.lines.len() } else { 1 };
        for line in &line_group.lines[..shown] {
            self.source(line);
        }
        if let [_, .., last] = line_group.lines[shown - 1..] {
            self.document.say(format!(
                "And {} alike, up to {}.",
                count((line_group.lines.len() - shown) as u64),
                last.place
            ));
        }
        self.counts_and_causes(&line_group.sum, with_time, previous);
    }

    fn source(&mut self, line: &LineSummary) {
        let text = line.text.as_deref().unwrap_or_default().to_owned();
        self.document.push(DocumentBlock::Source { place: line.place.to_string(), text });
    }

    fn counts_and_causes(&mut self, line: &LineSummary, with_time: bool, previous: Option<&LineSummary>) {
        let time = match line.time_saved {
            Some(saved) if with_time => format!(" Fixed alone, est. saving {}.", percent_range(saved)),
            _ => String::new(),
        };
        let is_explained = match &*line.parts {
            [only] if only.counted == CountSource::Measured => {
                only.cause.conflict().is_some() || matches!(only.cause, Cause::DataDependent { .. })
            }
            _ => false,
        };
        if is_explained && previous.is_some_and(|previous| previous.causes().eq(line.causes())) {
            self.document.say(format!("{}{time} Same cause.", cause::summary(line)));
            return;
        }
        self.document.say(format!("{}{time}", cause::summary(line)));
        for part in cause::of_parts(line) {
            self.document.say(part);
        }
    }

    fn fixes(&mut self, analysis: &LaunchAnalysis<'_>, fixes: Vec<&LayoutFix>) {
        let has_several_arrays = fixes.iter().any(|fix| !fix.is_alternative_to(fixes[0]));
        for alternatives in fixes.chunk_by(|a, b| a.is_alternative_to(b)).take(MAX_ARRAYS) {
            for (position, fix) in alternatives.iter().enumerate() {
                let saved = savings::of_fix(analysis, fix, has_several_arrays);
                self.document
                    .lead(Tone::Strong.of(if position == 0 { "Fix:" } else { " or:" }), fix::paragraph(fix) + &saved);
            }
        }
        if fixes.iter().any(|fix| fix.rewrite.is_some()) {
            self.document.say("`smemlens fix` prints the patch.");
        }
        if fixes.is_empty() && analysis.has(FindingCode::StridedAccess) && !analysis.has(FindingCode::ClosedLibrary) {
            self.document.say("No padding or swizzle was found that helps all accesses to the array; change which lane takes which element.");
        }
        if let Some(inferred) = arguments::inferred(&analysis.inferred_arguments, analysis.launch) {
            self.document.say(inferred);
        }
    }

    fn ledger(&mut self, analysis: &LaunchAnalysis<'_>, when: &str) {
        self.document.gap();
        if !matches!(analysis.verdict(), Verdict::AddressConflicts | Verdict::CounterOnly) {
            return;
        }
        if let Some(ledger) = &analysis.figures.ledger {
            self.document.say(format!("{when}{}", phrases::ledger_title(ledger)));
            let rows: Vec<_> = phrases::ledger_entries(analysis, ledger)
                .into_iter()
                .map(|(_, number, words)| vec![count(number).into(), words.into()])
                .collect();
            if !rows.is_empty() {
                self.document.depth += 1;
                self.document.table(&[("", ColumnKind::Number), ("", ColumnKind::Words)], rows);
                self.document.depth -= 1;
            }
        }
        for sentence in phrases::evidence(&analysis.figures) {
            self.document.say(sentence);
        }
    }

    fn notes(&mut self, analysis: &LaunchAnalysis<'_>) {
        for finding in phrases::notes(analysis).filter(|finding| !is_told_first(finding)) {
            if self.told.insert(finding.code())
                || finding.code() != FindingCode::CounterOnly
                || analysis.has_masked_conflicts()
            {
                self.document.gap();
                self.finding(finding);
            }
        }
    }

    fn finding(&mut self, finding: &Finding) {
        self.document.say(format!("{} [{}]", findings::message(finding), finding.code()));
    }

    /// From the launch whose own grid is closest in size.
    fn projection<'a>(&mut self, launches: impl Iterator<Item = &'a LaunchAnalysis<'a>>) {
        let Some(projection) = self.grid.and_then(|grid| nearest_projection(launches, grid)) else { return };
        let waves = projection.waves.map_or(String::new(), |waves| format!(" ({waves:.2} waves)"));
        let excess = projection.excess.map_or("an unknown excess".into(), |excess| counted(excess, "excess wavefront"));
        let other = projection.other_traffic.map_or("an unknown number of".into(), rough_range);
        self.document.gap();
        self.document.lead(
            Tone::Strong.of(format!("At grid {}{waves}:", projection.grid)),
            format!("expect {excess} from addresses, and {other} conflicts from other traffic."),
        );
        self.document
            .say(format!("This estimate assumes {}.", phrases::assumptions(projection.calibration).join("; ")));
    }

    fn sweep(&mut self, diagnosis: &Diagnosis<'_>, sweep: &Sweep, name: &str, with_input: bool) {
        let all = || sweep.points.iter().map(|point| &diagnosis.launches[point.launch]);
        // The first size that shows the worst verdict is the one that made its author wonder.
        let Some(shown) = all().min_by_key(|analysis| {
            (
                analysis.verdict(),
                std::cmp::Reverse(analysis.figures.excess()),
                analysis.figures.hardware_conflicts() == Some(0),
            )
        }) else {
            return;
        };
        let parts = [
            Some(format!("block {}", sweep.block)),
            phrases::device(shown),
            Some(counted(sweep.launches.len() as u64, "launch")),
            with_input.then(|| shown.input().to_owned()),
        ];
        self.document.heading(name, parts.into_iter().flatten().collect::<Vec<_>>().join(", "));
        self.headline(
            shown,
            if all().all(|analysis| analysis.figures.excess() == Some(0)) { " That holds at every size." } else { "" },
        );
        self.conflicts(shown);

        let row = |point: &SweepPoint| -> Vec<TextSpan> {
            let cells = [
                count(point.blocks),
                or_unknown(point.waves, |waves| format!("{waves:.2}")),
                or_unknown(point.excess_per_block, ratio),
                or_unknown(point.hardware_conflicts, count),
            ];
            cells.into_iter().chain([or_unknown(point.expected, rough_range)]).map(TextSpan::from).collect()
        };
        let numbers = ["blocks", "waves", "excess per block", "ncu's counter"].map(|title| (title, ColumnKind::Number));
        self.document.gap();
        self.document.table(
            &[&numbers[..], &[("expected from other traffic", ColumnKind::Words)]].concat(),
            sweep.points.iter().map(row).collect(),
        );

        self.ledger(shown, &format!("At {}, ", counted(shown.launch.grid.map_or(0, |grid| grid.count()), "block")));
        self.told.clear();
        self.notes(shown);
        if !shown.has(FindingCode::GrowsWithGrid)
            && let Some(growth) = all().find_map(|analysis| analysis.finding(FindingCode::GrowsWithGrid))
        {
            self.finding(growth);
        }
        self.projection(all());
    }

    fn details(&mut self, analysis: &LaunchAnalysis<'_>, width: Option<usize>) {
        for line in &analysis.lines {
            self.document.gap();
            self.source(line);
            self.counts_and_causes(line, true, None);
            self.document.gap();
            let titles = [
                ("offset", ColumnKind::Number),
                ("instruction", ColumnKind::Code),
                ("requests", ColumnKind::Number),
                ("wavefronts each", ColumnKind::Number),
                ("of ideal", ColumnKind::Number),
                ("replay", ColumnKind::Words),
                ("from", ColumnKind::Code),
            ];
            self.document.table(
                &titles,
                analysis
                    .instructions_of(line)
                    .map(|instruction| instruction_cells(instruction).map(TextSpan::from).into())
                    .collect(),
            );
            let fixes: Vec<_> = analysis.fixes_of(line).collect();
            if let Some(picture) = &line.picture {
                self.document.gap();
                self.document.say("Its worst request:");
                banks::draw(&mut self.document, &picture.map(), width);
                if let Some(after) = fixes.first().and_then(|fix| picture.under(&fix.placement(&picture.request))) {
                    self.document.gap();
                    self.document.say("The same request after the first fix:");
                    banks::draw(&mut self.document, &after.map(), width);
                }
            }
            self.document.gap();
            if !fixes.is_empty() {
                self.fixes(analysis, fixes);
            }
        }
        self.notes(analysis);
    }
}

/// Offset, text, requests, wavefronts for each, multiple of the ideal, replay, and chain of calls.
pub(super) fn instruction_cells(instruction: &InstructionSummary) -> [String; 7] {
    [
        instruction.id.offset().to_string(),
        or_unknown(instruction.sass.clone(), String::from),
        or_unknown(instruction.requests, count),
        or_unknown(instruction.wavefronts_per_request, ratio),
        phrases::multiple(instruction.cost),
        <&str>::from(instruction.status).to_owned(),
        instruction.chain.iter().map(|place| place.to_string()).collect::<Vec<_>>().join(" ← "),
    ]
}
