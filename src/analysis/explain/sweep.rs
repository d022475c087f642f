//! Sets launches of one kernel at several grid sizes side by side, which is called a sweep. Conflicts from addresses
//! stay the same per block, while those from competing traffic appear as the GPU fills. The finding `grows-with-grid`
//! and the plots read these sweeps.

use std::collections::BTreeMap;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;

use super::figures::LaunchFigures;
use crate::gpu::Estimate;
use crate::profile::{Dim3, Launch, Metric, Profile};

/// The excess per block counts as the same at two grid sizes if it differs by at most this share.
const STEADY_TOLERANCE: f64 = 0.01;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Sweep {
    pub kernel: Arc<str>,
    pub block: Dim3,
    /// One for each size, the smallest first.
    pub points: Vec<SweepPoint>,
    /// The first point at which other traffic shows in the counter, if one before it shows none.
    pub onset: Option<usize>,
    /// Positions in `launches` of all its launches.
    pub launches: Vec<usize>,
    /// Whether every size has the same excess in each block.
    #[serde(skip)]
    pub is_steady: bool,
}

/// Of several launches at one size, that with the median counter.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
#[schemars(rename = "Point")]
pub struct SweepPoint {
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
    /// The counter's part from other traffic.
    #[serde(skip)]
    pub observed: Option<u64>,
}

impl SweepPoint {
    fn new(position: usize, launch: &Launch, figures: &LaunchFigures) -> Option<Self> {
        let blocks = launch.grid?.count();
        let other_traffic = figures.interference.arbitration.total;
        Some(Self {
            launch: position,
            blocks,
            waves: launch.metrics.get(Metric::Waves),
            excess: figures.excess(),
            excess_per_block: figures.excess().map(|excess| excess as f64 / blocks as f64),
            hardware_conflicts: figures.hardware_conflicts(),
            addresses: figures.ledger.as_ref().and_then(|ledger| ledger.addresses),
            expected: other_traffic.estimate(),
            observed: other_traffic.observed,
        })
    }

    /// What the counter should read: the part from addresses plus the model's.
    pub fn expected_counter(&self) -> Option<Estimate> {
        let (addresses, Estimate { estimate, low, high }) = (self.addresses? as f64, self.expected?);
        Some(Estimate { estimate: estimate + addresses, low: low + addresses, high: high + addresses })
    }
}

impl Sweep {
    /// Makes a sweep of all launches of one kernel and block. None unless they have several grid sizes.
    fn new(kernel: &Arc<str>, block: Dim3, mut all: Vec<SweepPoint>) -> Option<Self> {
        let launches = all.iter().map(|point| point.launch).collect();
        all.sort_by_key(|point| (point.blocks, point.hardware_conflicts));
        let points: Vec<_> = all.chunk_by(|a, b| a.blocks == b.blocks).map(|same| same[same.len() / 2]).collect();
        if points.len() < 2 {
            return None;
        }
        // Without Source counts, a counter that starts at zero shows that none of it is from addresses.
        let other = |point: &SweepPoint| point.observed.or(point.hardware_conflicts);
        let onset = points
            .iter()
            .position(|point| other(point) != Some(0))
            .filter(|&first| first > 0 && other(&points[first]).is_some());
        let is_like_first = |point: &SweepPoint| {
            let both = point.excess_per_block.zip(points[0].excess_per_block);
            both.is_some_and(|(excess, first)| (excess - first).abs() <= STEADY_TOLERANCE * first)
        };
        let is_steady = points.iter().all(is_like_first);
        Some(Self { kernel: kernel.clone(), block, points, onset, launches, is_steady })
    }
}

/// Stands in for a sweep where only one grid size was profiled. Returns the launch's own point, with the model's
/// estimates for grids from 1/64 to 4 times its size. The result is empty without the hardware counter.
pub fn outlook(launch: &Launch, figures: &LaunchFigures) -> Vec<SweepPoint> {
    let Some(measured) = SweepPoint::new(0, launch, figures).filter(|point| point.hardware_conflicts.is_some()) else {
        return Vec::new();
    };
    let factors = [1.0 / 64.0, 1.0 / 16.0, 0.25, 4.0];
    let mut points: Vec<_> =
        factors.into_iter().filter_map(|factor| projected(measured, factor, launch, figures)).collect();
    points.push(measured);
    points.sort_by_key(|point| point.blocks);
    points
}

/// The model's point for a grid of `factor` times the blocks of the `measured` one.
fn projected(measured: SweepPoint, factor: f64, launch: &Launch, figures: &LaunchFigures) -> Option<SweepPoint> {
    let blocks = (measured.blocks as f64 * factor).round();
    // The number of blocks must fit in a `u32`.
    if !(1.0..4e9).contains(&blocks) {
        return None;
    }
    let projection = figures.interference.project(launch, Dim3([blocks as u32, 1, 1]))?;
    Some(SweepPoint {
        blocks: blocks as u64,
        waves: projection.waves,
        excess: projection.excess,
        hardware_conflicts: None,
        addresses: measured.addresses.map(|addresses| (addresses as f64 * factor) as u64),
        expected: Some(projection.other_traffic?),
        observed: None,
        ..measured
    })
}

/// Finds the kernels that one input profiled at several grid sizes. `figures` are those of `launches`, in their order.
pub fn sweeps(launches: &[(&Profile, &Launch)], figures: &[LaunchFigures]) -> Vec<Sweep> {
    let mut kernels: BTreeMap<_, Vec<SweepPoint>> = BTreeMap::new();
    for (position, ((profile, launch), figures)) in launches.iter().zip(figures).enumerate() {
        if let Some((block, point)) = launch.block.zip(SweepPoint::new(position, launch, figures))
            && launch.prediction.is_none()
        {
            kernels.entry((&profile.input, &launch.name.plain, block, launch.shared_bytes())).or_default().push(point);
        }
    }
    kernels.into_iter().filter_map(|((_, kernel, block, _), points)| Sweep::new(kernel, block, points)).collect()
}
