//! This lays out the picture of `--plot grid`: one kernel's conflicts against the size of its grid. It shows ncu's
//! counter as dots, the part from addresses as a line, and the counter that the model expects as a line in a band.

use plotters::style::RGBColor;

use super::axes::SweepAxes;
use super::scene::{CHAR_WIDTH, GRID_COLOUR, LINE_HEIGHT, MARGIN, Pen, Pixel, Scene, TEXT_COLOUR};
use crate::analysis::explain::{Diagnosis, SweepPoint};
use crate::render::headline::headline;
use crate::render::names::ShortNames;

const ADDRESSES_COLOUR: RGBColor = RGBColor(0xd5, 0x5e, 0x00);
const MODEL_COLOUR: RGBColor = RGBColor(0x00, 0x72, 0xb2);
const RANGE_COLOUR: RGBColor = RGBColor(0xd6, 0xe8, 0xf5);
/// The width of the area between the axes, in pixels.
const CHART_WIDTH: i32 = 720;
/// The height of the area between the axes, in pixels.
const CHART_HEIGHT: i32 = 340;
/// The characters in a line of the headline above the chart.
const TEXT_COLUMNS: usize = 104;

/// The picture, if any launch has both a grid size and ncu's counter.
pub fn scene(diagnosis: &Diagnosis<'_>, names: &ShortNames) -> Option<Scene> {
    let launch = launch_to_plot(diagnosis)?;
    let (analysis, points) = (&diagnosis.launches[launch], &*diagnosis.points_of(launch));

    let mut scene = Scene::default();
    let title = format!("{}: bank conflicts by grid size", names.short(analysis.kernel()));
    scene.text((MARGIN, MARGIN + 6), &title, Pen::BOLD);
    let (verdict, sentence) = headline(analysis);
    let headline = format!("{verdict} {sentence}");
    let top = scene.paragraph((MARGIN, MARGIN + 6 + LINE_HEIGHT), &headline, TEXT_COLUMNS, Pen::FAINT) + LINE_HEIGHT;

    let axes = SweepAxes::spanning(points);
    let label_columns = axes.conflicts.ticks().map(|(_, label)| label.len()).max()?;
    let chart = SweepChart { points, axes, left: MARGIN + (label_columns as i32 + 1) * CHAR_WIDTH, top };
    let axis_title = match diagnosis.sweep_of(launch) {
        Some(_) => "blocks",
        None => "blocks (one size was profiled; the lines extrapolate from it)",
    };
    chart.draw_expected_range(&mut scene);
    chart.draw_axes(&mut scene, axis_title);
    chart.draw_counts(&mut scene);
    chart.draw_legend(&mut scene);
    Some(scene)
}

/// The position of the worst launch that has a counter to plot. One that is part of a sweep is preferred.
fn launch_to_plot(diagnosis: &Diagnosis<'_>) -> Option<usize> {
    let has_counter =
        |&launch: &usize| diagnosis.points_of(launch).iter().any(|point| point.hardware_conflicts.is_some());
    let candidates = || diagnosis.groups.iter().map(|group| group.worst).filter(has_counter);
    candidates().find(|&launch| diagnosis.sweep_of(launch).is_some()).or_else(|| candidates().next())
}

/// The points to plot, and the pixel at which the area between the axes starts.
struct SweepChart<'a> {
    points: &'a [SweepPoint],
    axes: SweepAxes,
    left: i32,
    top: i32,
}

impl SweepChart<'_> {
    /// The pixel for a position, from 0 to 1, on the axis of blocks.
    fn x(&self, position: f64) -> i32 {
        self.left + (position * f64::from(CHART_WIDTH)) as i32
    }

    /// The pixel for a position, from 0 to 1, on the axis of conflicts.
    fn y(&self, position: f64) -> i32 {
        self.top + ((1.0 - position) * f64::from(CHART_HEIGHT)) as i32
    }

    fn series(&self, value: fn(&SweepPoint) -> Option<f64>) -> Vec<Pixel> {
        self.axes.series(self.points, value).map(|[blocks, conflicts]| (self.x(blocks), self.y(conflicts))).collect()
    }

    fn draw_expected_range(&self, scene: &mut Scene) {
        let mut outline = self.series(|point| Some(point.expected_counter()?.high));
        outline.extend(self.series(|point| Some(point.expected_counter()?.low)).into_iter().rev());
        scene.area(outline, RANGE_COLOUR);
    }

    fn draw_axes(&self, scene: &mut Scene, title: &str) {
        let (right, bottom) = (self.x(1.0), self.y(0.0));
        for (position, label) in self.axes.conflicts.ticks() {
            let y = self.y(position);
            scene.line(vec![(self.left, y), (right, y)], GRID_COLOUR, 1);
            scene.text((self.left - CHAR_WIDTH, y), &label, Pen::FAINT.right());
        }
        for (position, label) in self.axes.blocks.ticks() {
            let x = self.x(position);
            scene.line(vec![(x, bottom), (x, self.top)], GRID_COLOUR, 1);
            scene.text((x, bottom + LINE_HEIGHT), &label, Pen::FAINT.centred());
        }
        scene.text((self.x(0.5), bottom + 2 * LINE_HEIGHT), title, Pen::FAINT.centred());
    }

    fn draw_counts(&self, scene: &mut Scene) {
        // Where the two lines coincide, the one from addresses is what matters, so it lies on top.
        scene.line(self.series(|point| Some(point.expected_counter()?.estimate)), MODEL_COLOUR, 2);
        scene.line(self.series(|point| Some(point.addresses? as f64)), ADDRESSES_COLOUR, 4);
        for centre in self.series(|point| Some(point.hardware_conflicts? as f64)) {
            scene.dot(centre, TEXT_COLOUR);
        }
    }

    fn draw_legend(&self, scene: &mut Scene) {
        let y = self.y(0.0) + 3 * LINE_HEIGHT + 8;
        let [counter, addresses, model] = [0, 28, 50].map(|column| self.left + column * CHAR_WIDTH);
        scene.dot((counter + 10, y), TEXT_COLOUR);
        scene.line(vec![(addresses, y), (addresses + 20, y)], ADDRESSES_COLOUR, 4);
        scene.rectangle((model, y - 7), (20, 14), RANGE_COLOUR);
        scene.line(vec![(model, y), (model + 20, y)], MODEL_COLOUR, 2);
        scene.text((counter + 26, y), "ncu's counter, measured", Pen::PLAIN);
        scene.text((addresses + 26, y), "from addresses", Pen::PLAIN);
        scene.text((model + 26, y), "with other traffic: estimate and range", Pen::PLAIN);
    }
}
