//! The full answer: the verdict first, then the evidence.

use rustc_hash::FxHashSet;

use super::document::{Block, Column, Document, Span, Tone};
use super::names::Names;
use super::phrases::{self, or_unknown};
use super::{banks, triage};
use crate::diagnose::words::{count, counted, percent, percent_range, ratio, rough_range};
use crate::diagnose::{Answer, Code, Instruction, Line, Point, Projection, Report, Sweep, Verdict};
use crate::fix::Fix;

/// The rest are summed up in a sentence.
const MAX_LINES: usize = 6;
const MAX_ARRAYS: usize = 4;

/// `in_detail` is for a report that was narrowed to a line: it adds instructions and the bank map.
pub fn explain(report: &Report, in_detail: bool, width: Option<usize>) -> Document {
    let mut story = Story { document: Document::default(), told: FxHashSet::default() };
    let (names, with_input) = (Names::of(report), phrases::has_several_inputs(report));
    let mut swept = FxHashSet::default();
    for group in &report.groups {
        let answer = &report.launches[group.worst];
        let name = names.short(&answer.kernel);
        match report.sweep_of(group.worst) {
            Some(sweep) if !swept.insert(sweep.launches[0]) => {}
            Some(sweep) if !in_detail => story.sweep(report, sweep, name, with_input),
            _ => {
                story.document.heading(name, phrases::circumstances(answer, group.members.len(), with_input));
                story.headline(answer, "");
                if in_detail { story.details(answer, width) } else { story.launch(answer) }
            }
        }
    }
    triage::unprofiled(&mut story.document, report, &names);
    sources_read(&mut story.document, report);
    story.document
}

pub(super) fn sources_read(document: &mut Document, report: &Report) {
    if !report.sources_read.is_empty() {
        document.depth = 0;
        document.gap();
        document.say(format!("Source read from disk: {}", report.sources_read.join(", ")));
    }
}

struct Story {
    document: Document,
    /// Explanations that are the same for every kernel, and have been given.
    told: FxHashSet<Code>,
}

impl Story {
    fn headline(&mut self, answer: &Answer, ending: &str) {
        let (verdict, sentence) = phrases::headline(answer);
        self.document.lead(Tone::from(answer.verdict).of(verdict), sentence + ending);
        if let Some(share) = answer.application_share {
            self.document.say(format!("This kernel takes {} of the application's kernel time.", percent(share)));
        }
        self.document.depth = 1;
    }

    fn launch(&mut self, answer: &Answer) {
        self.conflicts(answer);
        self.ledger(answer, "");
        self.notes(answer);
        answer.at_grid.iter().for_each(|projection| self.projection(projection));
    }

    fn conflicts(&mut self, answer: &Answer) {
        let lines: Vec<_> = answer.conflicted_lines().collect();
        let mut last_cause = None;
        for line in lines.iter().take(MAX_LINES) {
            self.line(line, lines.len() > 1, last_cause.replace(&line.cause) == Some(&line.cause));
        }
        if let Some(rest) = lines.get(MAX_LINES..).filter(|rest| !rest.is_empty()) {
            self.document.gap();
            let share = percent(rest.iter().map(|line| line.share).sum());
            self.document.say(format!(
                "The last {share} of the excess is on {}; `smemlens heatmap` shows all.",
                counted(rest.len() as u64, "more line")
            ));
        }
        if lines.len() > 1 {
            self.document.gap();
        }
        self.fixes(answer, answer.fixes.iter().flat_map(|fixes| fixes.iter()).collect());
    }

    fn line(&mut self, line: &Line, with_time: bool, cause_repeats: bool) {
        self.document.gap();
        self.document.push(Block::Source { place: line.label(), text: line.text.clone().unwrap_or_default() });
        let time = line
            .time_saved
            .filter(|_| with_time)
            .map_or(String::new(), |saved| format!(" Fixed alone, est. saving {}.", percent_range(saved)));
        let is_explained = line
            .codes
            .iter()
            .any(|code| matches!(code, Code::StridedAccess | Code::DataDependent | Code::InactiveLanes));
        let cause_repeats = cause_repeats && is_explained;
        let same = if cause_repeats { " Same cause." } else { "" };
        self.document.say(format!("{}{time}{same}", line.summary));
        line.cause.iter().filter(|_| !cause_repeats).for_each(|cause| self.document.say(cause));
    }

    fn fixes(&mut self, answer: &Answer, fixes: Vec<&Fix>) {
        for alternatives in fixes.chunk_by(|a, b| a.start == b.start).take(MAX_ARRAYS) {
            for (position, fix) in alternatives.iter().enumerate() {
                self.document.lead(Tone::Strong.of(if position == 0 { "Fix:" } else { " or:" }), phrases::fix(fix));
            }
        }
        if fixes.is_empty() && answer.has(Code::StridedAccess) {
            self.document.say("No padding or swizzle was found that helps all accesses to the array; change which lane takes which element.");
        }
        if !answer.inferred_arguments.is_empty() {
            let values: Vec<_> = answer
                .inferred_arguments
                .iter()
                .map(|argument| format!("--arg {}={}", argument.name, argument.value))
                .collect();
            self.document.say(format!("Inferred from the counts and the shared size: `{}` (arguments count from 0). If that is wrong, give the true value.", values.join(" ")));
        }
    }

    fn ledger(&mut self, answer: &Answer, when: &str) {
        let is_news = matches!(answer.verdict, Verdict::AddressConflicts | Verdict::CounterOnly);
        self.document.gap();
        if let Some(ledger) = answer.ledger.as_ref().filter(|_| is_news) {
            self.document.say(format!("{when}{}", phrases::ledger_title(ledger)));
            let rows: Vec<_> = phrases::ledger_entries(answer, ledger)
                .into_iter()
                .map(|(_, number, words)| vec![count(number).into(), words.into()])
                .collect();
            if !rows.is_empty() {
                self.document.depth += 1;
                self.document.table(&[("", Column::Number), ("", Column::Words)], rows);
                self.document.depth -= 1;
            }
        }
        phrases::evidence(answer).into_iter().filter(|_| is_news).for_each(|sentence| self.document.say(sentence));
    }

    fn notes(&mut self, answer: &Answer) {
        for finding in phrases::notes(answer) {
            if self.told.insert(finding.code) || finding.code != Code::CounterOnly || answer.has_masked_conflicts() {
                self.document.gap();
                self.document.say(format!("{} [{}]", finding.message, finding.code));
            }
        }
    }

    fn projection(&mut self, projection: &Projection) {
        let waves = projection.waves.map_or(String::new(), |waves| format!(" ({waves:.2} waves)"));
        let excess = projection.excess.map_or("an unknown excess".into(), |excess| counted(excess, "excess wavefront"));
        let other = projection.other_traffic.map_or("an unknown number of".into(), rough_range);
        self.document.gap();
        self.document.lead(
            Tone::Strong.of(format!("At grid {}{waves}:", projection.grid)),
            format!("expect {excess} from addresses, and {other} conflicts from other traffic."),
        );
        self.document.say(format!("This estimate assumes {}.", projection.assumptions.join("; ")));
    }

    fn sweep(&mut self, report: &Report, sweep: &Sweep, name: &str, with_input: bool) {
        let all = || sweep.points.iter().map(|point| &report.launches[point.launch]);
        // The first size that shows the worst verdict is the one that made its author wonder.
        let Some(shown) = all().min_by_key(|answer| {
            (answer.verdict, std::cmp::Reverse(answer.excess), answer.hardware_conflicts == Some(0))
        }) else {
            return;
        };
        let parts = [
            Some(format!("block {}", sweep.block)),
            phrases::device(shown),
            Some(counted(sweep.launches.len() as u64, "launch")),
            with_input.then(|| shown.input.clone()),
        ];
        self.document.heading(name, parts.into_iter().flatten().collect::<Vec<_>>().join(", "));
        self.headline(
            shown,
            if all().all(|answer| answer.excess == Some(0)) { " That holds at every size." } else { "" },
        );
        self.conflicts(shown);

        let row = |point: &Point| -> Vec<Span> {
            let cells = [
                count(point.blocks),
                or_unknown(point.waves, |waves| format!("{waves:.2}")),
                or_unknown(point.excess_per_block, ratio),
                or_unknown(point.hardware_conflicts, count),
            ];
            cells.into_iter().chain([or_unknown(point.expected, rough_range)]).map(Span::from).collect()
        };
        let numbers = ["blocks", "waves", "excess per block", "ncu's counter"].map(|title| (title, Column::Number));
        self.document.gap();
        self.document.table(
            &[&numbers[..], &[("expected from other traffic", Column::Words)]].concat(),
            sweep.points.iter().map(row).collect(),
        );

        self.ledger(shown, &format!("At {}, ", counted(shown.grid.map_or(0, |grid| grid.count()), "block")));
        self.told.clear();
        self.notes(shown);
        if !shown.has(Code::GrowsWithGrid) {
            let growth = all().flat_map(|answer| &answer.findings).find(|finding| finding.code == Code::GrowsWithGrid);
            growth.into_iter().for_each(|finding| self.document.say(format!("{} [{}]", finding.message, finding.code)));
        }
        Projection::nearest(all()).into_iter().for_each(|projection| self.projection(projection));
    }

    fn details(&mut self, answer: &Answer, width: Option<usize>) {
        for line in &answer.lines {
            self.line(line, true, false);
            self.document.gap();
            let titles = [
                ("offset", Column::Number),
                ("instruction", Column::Code),
                ("requests", Column::Number),
                ("wavefronts each", Column::Number),
                ("of ideal", Column::Number),
                ("replay", Column::Words),
                ("from", Column::Code),
            ];
            self.document.table(
                &titles,
                answer
                    .instructions_of(line)
                    .map(|instruction| instruction_cells(instruction).map(Span::from).into())
                    .collect(),
            );
            let fixes: Vec<_> = answer.fixes_of(line).collect();
            if let Some(picture) = &line.picture {
                self.document.gap();
                self.document.say("Its worst request:");
                banks::draw(&mut self.document, &picture.map(), width);
                if let Some(after) = fixes.first().and_then(|fix| picture.under(fix.layout, fix.start)) {
                    self.document.gap();
                    self.document.say("The same request after the first fix:");
                    banks::draw(&mut self.document, &after.map(), width);
                }
            }
            self.document.gap();
            if !fixes.is_empty() {
                self.fixes(answer, fixes);
            }
        }
        self.notes(answer);
    }
}

/// Offset, text, requests, wavefronts for each, multiple of the ideal, replay, and chain of calls.
pub(super) fn instruction_cells(instruction: &Instruction) -> [String; 7] {
    [
        instruction.offset.to_string(),
        or_unknown(instruction.sass.clone(), String::from),
        or_unknown(instruction.requests, count),
        or_unknown(instruction.wavefronts_per_request(), ratio),
        phrases::multiple(instruction.cost),
        <&str>::from(instruction.replay.status).to_owned(),
        instruction.chain().map(|place| place.to_string()).collect::<Vec<_>>().join(" ← "),
    ]
}
