//! This lays out the picture of `--plot lines`: a table with a row for each source line and a column for each launch.
//! Each tile is coloured by its multiple of the ideal, so a sweep or a before and after can be seen at a glance.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::scene::{CHAR_WIDTH, GRID_COLOUR, LINE_HEIGHT, MARGIN, Pen, Scene};
use crate::analysis::explain::{Diagnosis, LaunchAnalysis, LineSummary};
use crate::profile::file_name;
use crate::render::escape::clipped;
use crate::render::headline;
use crate::render::heat::Heat;
use crate::render::names::ShortNames;
use crate::render::phrases::{self, multiple, or_unknown};
use crate::render::words::{count, duration, percent};

/// The most launches that get a column. The worst are kept.
const MAX_LAUNCHES: usize = 12;
/// The most lines that get a row. Those with the most excess are kept.
const MAX_ROWS: usize = 40;
/// A line of source is cut to this many characters.
const SOURCE_COLUMNS: usize = 110;
/// The height of a line's row, in pixels.
const ROW_HEIGHT: i32 = 26;

/// The picture, if any launch has counts for its lines.
pub fn scene(diagnosis: &Diagnosis<'_>, names: &ShortNames) -> Option<Scene> {
    let worst_first = diagnosis.groups.iter().map(|group| group.worst);
    let mut shown: Vec<_> = worst_first.filter(|&launch| !diagnosis.launches[launch].lines.is_empty()).collect();
    let omitted_launches = shown.len().saturating_sub(MAX_LAUNCHES);
    shown.truncate(MAX_LAUNCHES);
    // The columns are in the order of the inputs, so that "before" stands to the left of "after".
    shown.sort_unstable();
    let launches: Vec<_> = shown.iter().map(|&launch| &diagnosis.launches[launch]).collect();
    let (rows, omitted_rows) = choose_rows(&launches);

    let mut table = LineTableDrawing::new(&launches, &rows, names)?;
    table.draw_headers(names, phrases::has_several_inputs(diagnosis));
    for row in rows {
        table.draw_row(row);
    }
    table.draw_legend();
    if omitted_rows > 0 || omitted_launches > 0 {
        let note =
            format!("The worst are shown; {omitted_rows} more lines and {omitted_launches} more kernels are not.");
        table.scene.text((MARGIN, table.y + 3 * LINE_HEIGHT), &note, Pen::FAINT);
    }
    Some(table.scene)
}

/// Lines with the same key share a row. Source lines are compared by their text alone, so that variants of a kernel and
/// moved code line up. Other lines are also compared by their place.
fn row_key(line: &LineSummary) -> (Option<String>, Option<&str>) {
    let is_source_text = line.place.location().is_some() && line.text.is_some();
    let place = if is_source_text { None } else { Some(line.place.to_string()) };
    (place, line.text.as_deref())
}

/// Picks the line that labels each row, in the order of the source. Also returns how many rows did not fit.
fn choose_rows<'a>(launches: &[&'a LaunchAnalysis<'_>]) -> (Vec<&'a LineSummary>, usize) {
    let mut rows = Vec::new();
    for (column, analysis) in launches.iter().enumerate() {
        rows.extend(analysis.lines.iter().map(|line| (column, line)));
    }
    rows.sort_by_key(|(_, line)| Reverse(line.cost.excess));
    let mut seen = BTreeSet::new();
    rows.retain(|&(_, line)| seen.insert(row_key(line)));
    let omitted = rows.len().saturating_sub(MAX_ROWS);
    rows.truncate(MAX_ROWS);
    rows.sort_by_key(|&(column, line)| {
        // An offset means something only within its kernel, so instructions are kept together by launch.
        let launch = line.place.offset().is_some().then_some(column);
        (line.place.file(), launch, line.place.line(), line.place.offset())
    });
    (rows.into_iter().map(|(_, line)| line).collect(), omitted)
}

fn source_text(line: &LineSummary) -> String {
    clipped(line.text.as_deref().unwrap_or(""), SOURCE_COLUMNS)
}

/// Draws the table from the top down.
struct LineTableDrawing<'a> {
    scene: Scene,
    launches: &'a [&'a LaunchAnalysis<'a>],
    /// The characters that a line's file and number may take.
    place_columns: usize,
    /// The characters that a launch's header may take.
    name_columns: usize,
    /// The pixel at which the first launch's column starts.
    left: i32,
    /// The width of a launch's column, in pixels.
    column_width: i32,
    /// The pixel at which the next row goes.
    y: i32,
}

impl<'a> LineTableDrawing<'a> {
    /// Sizes the columns to their text. There is no table without a row.
    fn new(launches: &'a [&'a LaunchAnalysis<'a>], rows: &[&LineSummary], names: &ShortNames) -> Option<Self> {
        let place_columns = rows.iter().map(|line| line.place.to_string().chars().count()).max()?.min(32);
        let text_columns = rows.iter().map(|line| source_text(line).chars().count()).max()?;
        let name_columns =
            launches.iter().map(|analysis| names.short(analysis.kernel()).chars().count()).max()?.clamp(17, 24);
        Some(Self {
            scene: Scene::default(),
            launches,
            place_columns,
            name_columns,
            left: MARGIN + (place_columns + text_columns + 4).max(24) as i32 * CHAR_WIDTH,
            column_width: (name_columns as i32 + 2) * CHAR_WIDTH,
            y: MARGIN + 2 * LINE_HEIGHT,
        })
    }

    fn column_left(&self, column: usize) -> i32 {
        self.left + column as i32 * self.column_width
    }

    /// Draws the title, and the rows that describe each launch.
    fn draw_headers(&mut self, names: &ShortNames, with_input: bool) {
        let title = "Shared-memory wavefronts as a multiple of the ideal, and each line's share of the excess";
        self.scene.text((MARGIN, MARGIN + 6), title, Pen::BOLD);
        self.draw_header("", Pen::BOLD, |analysis| names.short(analysis.kernel()).to_owned());
        if with_input {
            self.draw_header("input", Pen::FAINT, |analysis| file_name(analysis.input()).to_owned());
        }
        self.draw_header("verdict", Pen::PLAIN, |analysis| headline::verdict(analysis.verdict()).to_owned());
        if self.launches.iter().any(|analysis| analysis.is_predicted()) {
            self.draw_header("counts", Pen::PLAIN, |analysis| {
                String::from(if analysis.is_predicted() { "predicted" } else { "measured" })
            });
        }
        self.draw_header("grid", Pen::FAINT, |analysis| or_unknown(analysis.launch.grid, |grid| grid.to_string()));
        self.draw_header("time", Pen::FAINT, |analysis| or_unknown(analysis.duration_ns(), duration));
        self.draw_header("ncu's counter", Pen::FAINT, |analysis| {
            or_unknown(analysis.figures.hardware_conflicts(), count)
        });
    }

    fn draw_header(&mut self, title: &str, pen: Pen, cell: impl Fn(&LaunchAnalysis<'_>) -> String) {
        self.scene.text((self.left - CHAR_WIDTH, self.y), title, Pen::FAINT.right());
        for (column, analysis) in self.launches.iter().enumerate() {
            let middle = self.column_left(column) + self.column_width / 2;
            self.scene.text((middle, self.y), &clipped(&cell(analysis), self.name_columns), pen.centred());
        }
        self.y += LINE_HEIGHT;
    }

    /// Draws a line's place and text, and a tile for each launch that has that line.
    fn draw_row(&mut self, row: &LineSummary) {
        let (top, middle) = (self.y, self.y + ROW_HEIGHT / 2);
        let right = self.column_left(self.launches.len());
        self.scene.line(vec![(MARGIN, top), (right, top)], GRID_COLOUR, 1);
        self.scene.text((MARGIN, middle), &clipped(&row.place.to_string(), self.place_columns), Pen::FAINT);
        let pen = if row.cost.excess > 0 { Pen::BOLD } else { Pen::PLAIN };
        self.scene.text((MARGIN + (self.place_columns as i32 + 2) * CHAR_WIDTH, middle), &source_text(row), pen);
        for (column, analysis) in self.launches.iter().enumerate() {
            let Some(line) = analysis.lines.iter().find(|line| row_key(line) == row_key(row)) else { continue };
            let share = match line.share {
                Some(share) if line.has_excess() => format!(" · {}", percent(share)),
                _ => String::new(),
            };
            let (corner, size) = ((self.column_left(column) + 2, top + 2), (self.column_width - 4, ROW_HEIGHT - 4));
            self.scene.tile(corner, size, Heat::of(line.cost), &(multiple(line.cost) + &share));
        }
        self.y += ROW_HEIGHT;
    }

    fn draw_legend(&mut self) {
        let width = 9 * CHAR_WIDTH;
        for (step, label) in Heat::LABELS.into_iter().enumerate() {
            let corner = (MARGIN + step as i32 * width, self.y + LINE_HEIGHT);
            self.scene.tile(corner, (width - 3, LINE_HEIGHT + 2), Heat(step), label);
        }
    }
}
