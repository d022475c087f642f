//! These are the logarithmic axes of the plot of conflicts against the grid size. The picture in `grid` and the HTML
//! page share them, so positions are fractions of an axis and not pixels.

use crate::analysis::explain::SweepPoint;
use crate::render::words::count;

/// A logarithmic axis that spans whole powers of ten.
pub struct LogAxis {
    /// The exponent at the axis's start.
    first: i32,
    /// The exponent at its end.
    last: i32,
    /// Whether the first tick stands for 0, which a logarithmic axis has no place for otherwise.
    starts_at_zero: bool,
}

impl LogAxis {
    /// The axis that covers those `values` that are 1 or more. `starts_at_zero` adds a step below them for 0.
    fn spanning(values: impl Iterator<Item = f64> + Clone, starts_at_zero: bool) -> Self {
        let exponents = values.filter(|&value| value >= 1.0).map(f64::log10);
        let last = exponents.clone().fold(1.0, f64::max).ceil() as i32;
        let lowest = exponents.fold(f64::from(last - 1), f64::min).floor() as i32;
        Self { first: lowest - i32::from(starts_at_zero), last, starts_at_zero }
    }

    /// Where `value` lies, from 0 at the axis's start to 1 at its end. A value below the start is put at the start.
    fn position(&self, value: f64) -> f64 {
        ((value.max(0.1).log10() - f64::from(self.first)) / f64::from(self.last - self.first)).max(0.0)
    }

    /// The position and label of each power of ten.
    pub fn ticks(&self) -> impl Iterator<Item = (f64, String)> {
        (self.first..=self.last).map(|exponent| {
            let value = if self.starts_at_zero && exponent == self.first { 0.0 } else { 10_f64.powi(exponent) };
            (self.position(value), count(value as u64))
        })
    }
}

/// Both axes of the plot: blocks run to the right, and conflicts upwards.
pub struct SweepAxes {
    pub blocks: LogAxis,
    pub conflicts: LogAxis,
}

impl SweepAxes {
    /// The axes that cover the measured and the expected counts of all `points`.
    pub fn spanning(points: &[SweepPoint]) -> Self {
        let conflicts = points.iter().flat_map(|point| {
            let expected = point.expected_counter();
            [
                point.hardware_conflicts.map(|conflicts| conflicts as f64),
                point.addresses.map(|conflicts| conflicts as f64),
                expected.map(|expected| expected.estimate),
                expected.map(|expected| expected.high),
            ]
        });
        Self {
            blocks: LogAxis::spanning(points.iter().map(|point| point.blocks as f64), false),
            conflicts: LogAxis::spanning(conflicts.flatten(), true),
        }
    }

    /// The position on both axes of each point for which `value` gives a number of conflicts.
    pub fn series(
        &self,
        points: &[SweepPoint],
        value: fn(&SweepPoint) -> Option<f64>,
    ) -> impl Iterator<Item = [f64; 2]> {
        points.iter().filter_map(move |point| {
            Some([self.blocks.position(point.blocks as f64), self.conflicts.position(value(point)?)])
        })
    }
}
