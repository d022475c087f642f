//! Annotated source in the terminal.

use super::document::{Document, DocumentBlock, TextSpan, Tone};
use super::excerpt::{ExcerptRow, excerpts};
use super::explain::{instruction_cells, sources_read};
use super::findings;
use super::heat::Heat;
use super::names::ShortNames;
use super::phrases::{self, multiple, or_unknown};
use super::words::{count, percent};
use crate::analysis::explain::{Diagnosis, LaunchAnalysis};

const BAR: usize = 8;
/// Under this width the source needs the room more than the count of requests does.
const ROOMY: usize = 72;

pub fn heatmap(diagnosis: &Diagnosis<'_>, with_sass: bool, width: Option<usize>) -> Document {
    let mut document = Document::default();
    let (names, with_input) = (ShortNames::of(diagnosis), phrases::has_several_inputs(diagnosis));
    for group in &diagnosis.groups {
        let analysis = &diagnosis.launches[group.worst];
        document
            .heading(names.short(analysis.kernel()), phrases::circumstances(analysis, group.members.len(), with_input));
        let (verdict, sentence) = phrases::headline(analysis);
        document.lead(Tone::from(analysis.verdict()).of(verdict), sentence);
        for excerpt in excerpts(analysis) {
            let widest =
                |text: fn(&ExcerptRow<'_>) -> String| excerpt.rows.iter().map(|row| text(row).len()).max().unwrap_or(0);
            let requests = widest(|row| row.line.map_or(String::new(), |line| or_unknown(line.requests, count)))
                .max("requests".len());
            let layout = ColumnWidths {
                number: widest(|row| row.number.clone()).max(4),
                requests: width.is_none_or(|width| width >= ROOMY).then_some(requests),
            };
            let title = excerpt.file.unwrap_or("instructions");
            let mut lines = vec![layout.row(
                TextSpan::default(),
                ["requests", "× ideal", "excess"].map(String::from),
                "line",
                Tone::Faint,
                title,
            )];
            for row in &excerpt.rows {
                layout.add(&mut lines, analysis, row, with_sass);
            }
            document.gap();
            document.push(DocumentBlock::Drawing(lines));
        }
        for finding in phrases::caveats(analysis) {
            document.gap();
            document.say(findings::message(finding));
        }
    }
    sources_read(&mut document, diagnosis);
    document
}

/// The widths of the columns that vary.
struct ColumnWidths {
    number: usize,
    requests: Option<usize>,
}

impl ColumnWidths {
    fn row(
        &self,
        bar: TextSpan,
        [requests, multiple, share]: [String; 3],
        number: &str,
        tone: Tone,
        text: &str,
    ) -> Vec<TextSpan> {
        let requests = self.requests.map_or(String::new(), |width| format!("{requests:>width$} "));
        vec![
            bar.tone.of(format!("{:<BAR$} ", bar.text)),
            tone.of(format!("{requests}{multiple:>7} {share:>6} ")),
            Tone::Faint.of(format!("{number:>0$} │ ", self.number)),
            tone.of(text),
        ]
    }

    fn add(
        &self,
        lines: &mut Vec<Vec<TextSpan>>,
        analysis: &LaunchAnalysis<'_>,
        row: &ExcerptRow<'_>,
        with_sass: bool,
    ) {
        if row.after_gap {
            lines.push(self.row(TextSpan::default(), Default::default(), "⋮", Tone::Faint, ""));
        }
        let Some(line) = row.line else {
            return lines.push(self.row(TextSpan::default(), Default::default(), &row.number, Tone::Faint, &row.text));
        };
        let (bar, share, tone) = match line.cost.excess {
            0 => ("▏".to_owned(), String::new(), Tone::Plain),
            _ => (
                "█".repeat(line.share.map_or(1, |share| (share * BAR as f64).round() as usize).clamp(1, BAR)),
                or_unknown(line.share, percent),
                Tone::Strong,
            ),
        };
        let figures = [or_unknown(line.requests, count), multiple(line.cost), share];
        lines.push(self.row(Tone::Heat(Heat::of(line.cost)).of(bar), figures, &row.number, tone, &row.text));
        if !with_sass || line.place.location().is_none() {
            return;
        }
        for instruction in analysis.instructions_of(line) {
            let [offset, sass, requests, _, multiple, replay, _] = instruction_cells(instruction);
            let text = format!("    {offset}  {sass}  ({replay})");
            lines.push(self.row(
                TextSpan::default(),
                [requests, multiple, String::new()],
                "",
                Tone::Heat(Heat::of(instruction.cost)),
                &text,
            ));
        }
    }
}
