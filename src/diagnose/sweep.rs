//! Launches of one kernel at several grid sizes, side by side.

use std::collections::BTreeMap;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;

use super::answer::Answer;
use super::interference::{Interference, Projection};
use crate::model::Estimate;
use crate::profile::Dim3;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Sweep {
    pub kernel: Arc<str>,
    pub block: Dim3,
    /// One for each size, the smallest first.
    pub points: Vec<Point>,
    /// The first point at which other traffic shows in the counter, if one before it shows none.
    pub onset: Option<usize>,
    /// Positions in `launches` of all its launches.
    pub launches: Vec<usize>,
}

/// Of several launches at one size, that with the median counter.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct Point {
    /// Its position in `launches`.
    pub launch: usize,
    pub blocks: u64,
    pub waves: Option<f64>,
    pub excess: Option<u64>,
    pub excess_per_block: Option<f64>,
    pub hardware_conflicts: Option<u64>,
    /// The counter's part from addresses.
    pub addresses: Option<u64>,
    /// The model's count from other traffic.
    pub expected: Option<Estimate>,
}

impl Point {
    pub fn new(launch: usize, answer: &Answer) -> Option<Self> {
        let blocks = answer.grid?.count();
        Some(Self {
            launch,
            blocks,
            waves: answer.waves,
            excess: answer.excess,
            excess_per_block: answer.excess.map(|excess| excess as f64 / blocks as f64),
            hardware_conflicts: answer.hardware_conflicts,
            addresses: answer.ledger.as_ref().and_then(|ledger| ledger.addresses),
            expected: answer.arbitration.total.estimate(),
        })
    }

    /// What the counter should read: the part from addresses plus the model's.
    pub fn expected_counter(&self) -> Option<Estimate> {
        let (addresses, Estimate { estimate, low, high }) = (self.addresses? as f64, self.expected?);
        Some(Estimate { estimate: estimate + addresses, low: low + addresses, high: high + addresses })
    }
}

impl Sweep {
    /// Whether every size has the same excess in each block.
    pub fn is_steady(&self) -> bool {
        let first = self.points[0].excess_per_block;
        self.points
            .iter()
            .all(|point| point.excess_per_block.zip(first).is_some_and(|(a, b)| (a - b).abs() <= 0.01 * b))
    }
}

/// A launch's own point, with estimates for smaller and larger grids around it.
pub fn outlook(answer: &Answer, interference: &Interference<'_>) -> Vec<Point> {
    let Some(own) = Point::new(0, answer).filter(|point| point.hardware_conflicts.is_some()) else { return Vec::new() };
    let at = |factor: f64| {
        let blocks = (own.blocks as f64 * factor).round();
        let projection = interference.project(Dim3([blocks as u32, 1, 1])).filter(|_| (1.0..4e9).contains(&blocks))?;
        let addresses = own.addresses.map(|addresses| (addresses as f64 * factor) as u64);
        let Projection { waves, excess, other_traffic: expected, .. } = projection;
        Some(Point {
            blocks: blocks as u64,
            waves,
            excess,
            hardware_conflicts: None,
            addresses,
            expected: Some(expected?),
            ..own
        })
    };
    let mut points: Vec<_> = [1.0 / 64.0, 1.0 / 16.0, 0.25, 4.0].into_iter().filter_map(at).chain([own]).collect();
    points.sort_by_key(|point| point.blocks);
    points
}

pub fn sweeps(answers: &[Answer]) -> Vec<Sweep> {
    let mut kernels: BTreeMap<_, Vec<Point>> = BTreeMap::new();
    for (position, answer) in answers.iter().enumerate() {
        if let Some((block, point)) = answer.block.zip(Point::new(position, answer)) {
            kernels.entry((&answer.input, &answer.kernel, block, answer.shared_bytes)).or_default().push(point);
        }
    }
    let sweep = |((_, kernel, block, _), mut all): ((_, &Arc<str>, _, _), Vec<Point>)| {
        let launches = all.iter().map(|point| point.launch).collect();
        all.sort_by_key(|point| (point.blocks, point.hardware_conflicts));
        let points: Vec<_> = all.chunk_by(|a, b| a.blocks == b.blocks).map(|same| same[same.len() / 2]).collect();
        // Without Source counts, a counter that starts at zero shows that none of it is from addresses.
        let other = |point: &Point| answers[point.launch].arbitration.total.observed.or(point.hardware_conflicts);
        let onset = points
            .iter()
            .position(|point| other(point) != Some(0))
            .filter(|&first| first > 0 && other(&points[first]).is_some());
        (points.len() > 1).then(|| Sweep { kernel: kernel.clone(), block, points, onset, launches })
    };
    kernels.into_iter().filter_map(sweep).collect()
}
