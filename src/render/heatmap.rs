//! This builds the document that `smemlens heatmap` prints: the source around each kernel's shared accesses, with a bar
//! and figures beside each line that has one. `excerpt` picks the lines.

use super::document::{Document, DocumentBlock, TextSpan, Tone};
use super::excerpt::{Excerpt, ExcerptRow, excerpts};
use super::explain::sources_read;
use super::heat::Heat;
use super::instructions::InstructionCells;
use super::names::ShortNames;
use super::phrases::{self, multiple, or_unknown};
use super::words::{count, percent};
use super::{cause, findings, headline};
use crate::analysis::explain::{Diagnosis, LaunchAnalysis};

/// The characters in the bar of a line that has all of the excess.
const BAR_WIDTH: usize = 8;
/// A terminal of fewer columns loses the count of requests, since the source needs the room more.
const MIN_WIDTH_FOR_REQUESTS: usize = 72;

/// Annotates the source of every kernel. `with_sass` lists each line's instructions under it.
pub fn heatmap(diagnosis: &Diagnosis<'_>, with_sass: bool, width: Option<usize>) -> Document {
    let mut document = Document::default();
    let (names, with_input) = (ShortNames::of(diagnosis), phrases::has_several_inputs(diagnosis));
    for group in &diagnosis.groups {
        let analysis = &diagnosis.launches[group.worst];
        document.heading(
            names.short(analysis.kernel()),
            phrases::launch_description(analysis, group.members.len(), with_input),
        );
        let (verdict, sentence) = headline::headline(analysis);
        document.lead(headline::tone(analysis).of(verdict), sentence);
        for excerpt in excerpts(analysis) {
            document.gap();
            document.push(annotated_excerpt(analysis, &excerpt, with_sass, width));
            let mut caveats = Vec::from_iter(excerpt.rows.iter().filter_map(|row| cause::shared_figures(row.line?)));
            caveats.dedup();
            for caveat in caveats {
                document.say(caveat);
            }
        }
        for finding in phrases::caveats(analysis) {
            document.gap();
            document.say(findings::message(finding));
        }
    }
    sources_read(&mut document, diagnosis);
    document
}

fn annotated_excerpt(
    analysis: &LaunchAnalysis<'_>,
    excerpt: &Excerpt<'_>,
    with_sass: bool,
    width: Option<usize>,
) -> DocumentBlock {
    let widths = ColumnWidths::fitting(excerpt, width);
    let titles = ["requests", "× ideal", "excess"].map(String::from);
    let file = excerpt.file.unwrap_or("instructions");
    let mut lines = vec![widths.row(TextSpan::default(), titles, "line", Tone::Faint, file)];
    for row in &excerpt.rows {
        widths.add_rows(&mut lines, analysis, row, with_sass);
    }
    DocumentBlock::Drawing(lines)
}

/// The widths, in characters, of the columns that differ from one excerpt to the next.
struct ColumnWidths {
    line_number: usize,
    /// There is none if the terminal is too narrow for this column.
    requests: Option<usize>,
}

impl ColumnWidths {
    fn fitting(excerpt: &Excerpt<'_>, width: Option<usize>) -> Self {
        let (mut line_number, mut requests) = ("line".len(), "requests".len());
        for row in &excerpt.rows {
            line_number = line_number.max(row.number.len());
            if let Some(line) = row.line {
                requests = requests.max(or_unknown(line.requests, count).len());
            }
        }
        let has_room = width.is_none_or(|width| width >= MIN_WIDTH_FOR_REQUESTS);
        Self { line_number, requests: has_room.then_some(requests) }
    }

    /// Lays out one row: the bar, the three figures, the line's number and its text.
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
            bar.tone.of(format!("{:<BAR_WIDTH$} ", bar.text)),
            tone.of(format!("{requests}{multiple:>7} {share:>6} ")),
            Tone::Faint.of(format!("{number:>0$} │ ", self.line_number)),
            tone.of(text),
        ]
    }

    /// Adds a line of the excerpt, with a mark before it if lines were skipped, and its instructions after it if they
    /// are asked for.
    fn add_rows(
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
            lines.push(self.row(TextSpan::default(), Default::default(), &row.number, Tone::Faint, &row.text));
            return;
        };
        let (bar, share, tone) = match line.cost.excess {
            0 => ("▏".to_owned(), String::new(), Tone::Plain),
            _ => (
                "█".repeat(
                    line.share.map_or(1, |share| (share * BAR_WIDTH as f64).round() as usize).clamp(1, BAR_WIDTH),
                ),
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
            let InstructionCells { offset, sass, requests, multiple_of_ideal, replay_status, .. } =
                InstructionCells::new(instruction);
            let text = format!("    {offset}  {sass}  ({replay_status})");
            lines.push(self.row(
                TextSpan::default(),
                [requests, multiple_of_ideal, String::new()],
                "",
                Tone::Heat(Heat::of(instruction.cost)),
                &text,
            ));
        }
    }
}
