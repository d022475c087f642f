//! Conflicts against the size of the grid: the part from addresses, the counter, and the model's range.

use plotters::style::RGBColor;

use super::scene::{CHAR, INK, LINE, MARGIN, Pen, RULE, Scene};
use crate::analysis::explain::{Diagnosis, SweepPoint};
use crate::render::names::ShortNames;
use crate::render::phrases;
use crate::render::words::count;

const ADDRESSES: RGBColor = RGBColor(0xd5, 0x5e, 0x00);
const MODEL: RGBColor = RGBColor(0x00, 0x72, 0xb2);
const RANGE: RGBColor = RGBColor(0xd6, 0xe8, 0xf5);
const SIZE: (i32, i32) = (720, 340);

/// A logarithmic axis in whole decades, with room for zero below its first.
pub struct Axis {
    first: i32,
    last: i32,
}

impl Axis {
    pub fn spanning(values: impl Iterator<Item = f64> + Clone, with_zero: bool) -> Self {
        let decades = values.filter(|&value| value >= 1.0).map(f64::log10);
        let last = decades.clone().fold(1.0, f64::max).ceil() as i32;
        Self { first: (decades.fold(f64::from(last - 1), f64::min).floor() as i32) - i32::from(with_zero), last }
    }

    /// From 0 to 1.
    pub fn place(&self, value: f64) -> f64 {
        ((value.max(0.1).log10() - f64::from(self.first)) / f64::from(self.last - self.first)).max(0.0)
    }

    pub fn ticks(&self, with_zero: bool) -> impl Iterator<Item = (f64, String)> {
        let tick = move |decade| if with_zero && decade == self.first { 0.0 } else { 10_f64.powi(decade) };
        (self.first..=self.last).map(tick).map(|value| (self.place(value), count(value as u64)))
    }
}

/// Blocks and conflicts.
pub fn axes(points: &[SweepPoint]) -> (Axis, Axis) {
    let heights = points.iter().flat_map(|point| {
        let expected = point.expected_counter();
        [
            point.hardware_conflicts.map(|n| n as f64),
            point.addresses.map(|n| n as f64),
            expected.map(|e| e.estimate),
            expected.map(|e| e.high),
        ]
    });
    (Axis::spanning(points.iter().map(|point| point.blocks as f64), false), Axis::spanning(heights.flatten(), true))
}

pub fn scene(diagnosis: &Diagnosis<'_>, names: &ShortNames) -> Option<Scene> {
    let candidates = || {
        diagnosis
            .groups
            .iter()
            .map(|group| group.worst)
            .filter(|&n| diagnosis.points_of(n).iter().any(|point| point.hardware_conflicts.is_some()))
    };
    let launch = candidates().find(|&n| diagnosis.sweep_of(n).is_some()).or(candidates().next())?;
    let (analysis, points) = (&diagnosis.launches[launch], &*diagnosis.points_of(launch));
    let (across, up) = axes(points);

    let mut scene = Scene::default();
    scene.text(
        (MARGIN, MARGIN + 6),
        &format!("{}: bank conflicts by grid size", names.short(analysis.kernel())),
        Pen::BOLD,
    );
    let (verdict, sentence) = phrases::headline(analysis);
    let top = scene.paragraph((MARGIN, MARGIN + 6 + LINE), &format!("{verdict} {sentence}"), 104, Pen::FAINT) + LINE;
    let left = MARGIN + (up.ticks(true).map(|(_, label)| label.len()).max()? as i32 + 1) * CHAR;
    let (x, y) = (
        |place: f64| left + (place * f64::from(SIZE.0)) as i32,
        |place: f64| top + ((1.0 - place) * f64::from(SIZE.1)) as i32,
    );
    let series = |value: &dyn Fn(&SweepPoint) -> Option<f64>| -> Vec<_> {
        points
            .iter()
            .filter_map(|point| Some((x(across.place(point.blocks as f64)), y(up.place(value(point)?)))))
            .collect()
    };

    let mut range = series(&|point| Some(point.expected_counter()?.high));
    range.extend(series(&|point| Some(point.expected_counter()?.low)).into_iter().rev());
    scene.area(range, RANGE);
    for (place, label) in up.ticks(true) {
        scene.line(vec![(x(0.0), y(place)), (x(1.0), y(place))], RULE, 1);
        scene.text((left - CHAR, y(place)), &label, Pen::FAINT.right());
    }
    for (place, label) in across.ticks(false) {
        scene.line(vec![(x(place), y(0.0)), (x(place), y(1.0))], RULE, 1);
        scene.text((x(place), y(0.0) + LINE), &label, Pen::FAINT.centred());
    }
    let title = match diagnosis.sweep_of(launch) {
        Some(_) => "blocks",
        None => "blocks (one size was profiled; the lines extrapolate from it)",
    };
    scene.text((x(0.5), y(0.0) + 2 * LINE), title, Pen::FAINT.centred());
    // Where the two lines coincide, the one from addresses is what matters, so it lies on top.
    scene.line(series(&|point| Some(point.expected_counter()?.estimate)), MODEL, 2);
    scene.line(series(&|point| Some(point.addresses? as f64)), ADDRESSES, 4);
    series(&|point| Some(point.hardware_conflicts? as f64)).into_iter().for_each(|at| scene.dot(at, INK));

    let key = y(0.0) + 3 * LINE + 8;
    let [counter, addresses, model] = [0, 28, 50].map(|column| left + column * CHAR);
    scene.dot((counter + 10, key), INK);
    scene.line(vec![(addresses, key), (addresses + 20, key)], ADDRESSES, 4);
    scene.rectangle((model, key - 7), (20, 14), RANGE);
    scene.line(vec![(model, key), (model + 20, key)], MODEL, 2);
    for (at, label) in [
        (counter, "ncu's counter, measured"),
        (addresses, "from addresses"),
        (model, "with other traffic: estimate and range"),
    ] {
        scene.text((at + 26, key), label, Pen::PLAIN);
    }
    Some(scene)
}
