//! Groups the lines that an answer reports together: calls that the line table cannot tell apart (see
//! `adjacent_calls`), and instructions without a source line that have the same kind and cause. `render` calls it.

use std::sync::Arc;

use super::lines::{EditPlace, LineSummary};
use super::parts::LinePart;
use crate::profile::known_total;

/// Lines that are reported as one.
pub struct LineGroup<'a> {
    /// The group's lines, in the order of the source.
    pub lines: Vec<&'a LineSummary>,
    /// The figures of all the lines added up, at the place of the one with the most excess.
    pub sum: LineSummary,
}

/// Groups the lines that have any excess, and returns the groups with the most excess first.
pub fn line_groups(lines: &[LineSummary]) -> Vec<LineGroup<'_>> {
    let mut line_groups: Vec<LineGroup<'_>> = Vec::new();
    for line in lines.iter().filter(|line| line.has_excess() || !line.parts.is_empty()) {
        match line_groups.iter_mut().find(|line_group| belong_together(line_group.lines[0], line)) {
            Some(line_group) => line_group.add(line),
            None => line_groups.push(LineGroup { lines: vec![line], sum: line.clone() }),
        }
    }
    for line_group in &mut line_groups {
        line_group.lines.sort_by_key(|line| &line.place);
    }
    line_groups.sort_by_key(|line_group| std::cmp::Reverse(line_group.sum.cost.excess));
    line_groups
}

/// Whether two lines are reported as one. Instructions with a known pattern must also have the same excess per request.
fn belong_together(a: &LineSummary, b: &LineSummary) -> bool {
    match (&a.place, &b.place, &a.totals, &b.totals) {
        (EditPlace::Source(first), EditPlace::Source(second), ..) => {
            first.file == second.file && a.neighbours.contains(&second.line)
        }
        (EditPlace::Instruction(_), EditPlace::Instruction(_), Some(first), Some(second)) => {
            let has_pattern = a.conflicts().next().is_some();
            first.kinds == second.kinds && a.causes().eq(b.causes()) && (!has_pattern || first.rate() == second.rate())
        }
        _ => false,
    }
}

impl<'a> LineGroup<'a> {
    fn add(&mut self, line: &'a LineSummary) {
        self.lines.push(line);
        let sum = &mut self.sum;
        sum.requests = known_total([sum.requests, line.requests]);
        sum.cost = [sum.cost, line.cost].into_iter().sum();
        sum.is_total &= line.is_total;
        // Shares that make up the whole must not miss it by a rounding error.
        sum.share = sum.share.zip(line.share).map(|(a, b)| if a + b > 1.0 - 1e-9 { 1.0 } else { a + b });
        sum.time_saved = None;
        if let (Some(tally), Some(more)) = (&mut sum.totals, &line.totals) {
            Arc::make_mut(tally).add(more);
        }
        let mut parts: Vec<LinePart> = sum.parts.to_vec();
        for part in line.parts.iter() {
            match parts.iter_mut().find(|other| other.count_source == part.count_source && other.cause == part.cause) {
                Some(other) => other.totals.add(&part.totals),
                None => parts.push(part.clone()),
            }
        }
        sum.parts = parts.into();
    }
}
