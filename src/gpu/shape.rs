//! Finds the regularity in a request's addresses, such as one stride from lane to lane.
//!
//! `analysis::explain::classifier` uses the result to say why a request conflicts. The layout search uses it to guess
//! an array's *pitch*: the bytes from the start of one row to the start of the next.

use super::banks::{LaneMask, LaneRequest, RequestCost, lanes};

/// Returns the active lanes of the phase that takes the most wavefronts. Of equal phases, it takes the first.
pub fn worst_phase(request: &LaneRequest, cost: &RequestCost) -> LaneMask {
    let worst = cost.phases.iter().rev().max_by_key(|phase| phase.wavefronts);
    worst.map_or(0, |phase| phase.lanes & request.active)
}

/// How the addresses of a group of lanes are arranged. All distances are in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AddressShape {
    /// The addresses are evenly spaced, at this distance.
    Stride(i64),
    /// The lanes form runs of `length`. Addresses are `step` apart within a run, and the runs start `jump` apart.
    Runs { length: u32, step: i64, jump: i64 },
    /// The addresses fit neither shape, or there are too few to tell.
    Irregular,
}

impl AddressShape {
    /// Finds the shape of the active lanes in `group`. It prefers a stride to runs, and longer runs to shorter ones.
    pub fn of(request: &LaneRequest, group: LaneMask) -> Self {
        let active = group & request.active;
        if active == 0 {
            return Self::Irregular;
        }
        let as_one_run = LaneRuns { request, active, length: 32 };
        if let Some(stride) = as_one_run.step()
            && as_one_run.fits(stride, 0)
        {
            return Self::Stride(stride);
        }
        if let Some(stride) = stride_in_any_order(request, active) {
            return Self::Stride(stride);
        }
        for length in (2..32).rev() {
            let runs = LaneRuns { request, active, length };
            let Some(jump) = runs.jump() else { continue };
            let step = runs.step().unwrap_or(0);
            if runs.fits(step, jump) {
                return Self::Runs { length, step, jump };
            }
        }
        Self::Irregular
    }

    /// Iterates over the shape's distances that are not zero, without their signs. Each may be the pitch of a row.
    pub fn distances(self) -> impl Iterator<Item = u32> {
        let distances = match self {
            Self::Stride(stride) => [stride, 0],
            Self::Runs { step, jump, .. } => [step, jump],
            Self::Irregular => [0, 0],
        };
        distances.into_iter().filter_map(|distance| u32::try_from(distance.abs()).ok()).filter(|&distance| distance > 0)
    }
}

/// Returns the stride of addresses that are evenly spaced once they are sorted, if they are mostly distinct.
///
/// This finds lanes that trade places, as in `t ^ k`, or that wrap around, as in `t % 24`.
fn stride_in_any_order(request: &LaneRequest, active: LaneMask) -> Option<i64> {
    let mut addresses: Vec<_> = lanes(active).map(|lane| i64::from(request.addresses[lane])).collect();
    let lane_count = addresses.len();
    addresses.sort_unstable();
    addresses.dedup();
    if addresses.len() < 3 || 2 * addresses.len() <= lane_count {
        return None;
    }
    let stride = addresses[1] - addresses[0];
    addresses.windows(2).all(|pair| pair[1] - pair[0] == stride).then_some(stride)
}

/// The lanes of a request, seen as consecutive runs of `length` lanes.
struct LaneRuns<'a> {
    request: &'a LaneRequest,
    /// The lanes to look at. There is at least one.
    active: LaneMask,
    length: u32,
}

/// How far a lane is from the first active lane.
struct LaneDisplacement {
    /// The difference between their positions within their runs.
    positions: i64,
    /// The difference between the numbers of their runs.
    runs: i64,
    /// The difference between their addresses.
    bytes: i64,
}

impl LaneRuns<'_> {
    /// Iterates over the active lanes after the first.
    fn displacements(&self) -> impl Iterator<Item = LaneDisplacement> {
        let first = self.active.trailing_zeros() as usize;
        let length = i64::from(self.length);
        lanes(self.active).skip(1).map(move |lane| LaneDisplacement {
            positions: lane as i64 % length - first as i64 % length,
            runs: lane as i64 / length - first as i64 / length,
            bytes: i64::from(self.request.addresses[lane]) - i64::from(self.request.addresses[first]),
        })
    }

    /// Guesses the bytes from lane to lane within a run, from the next active lane in the first one's run.
    fn step(&self) -> Option<i64> {
        let lane = self.displacements().find(|lane| lane.runs == 0)?;
        Some(lane.bytes / lane.positions)
    }

    /// Guesses the bytes from run to run, from the next active lane that has the first one's position in its run.
    fn jump(&self) -> Option<i64> {
        let lane = self.displacements().find(|lane| lane.positions == 0)?;
        Some(lane.bytes / lane.runs)
    }

    /// Tells whether this step and jump give the address of every active lane.
    fn fits(&self, step: i64, jump: i64) -> bool {
        self.displacements().all(|lane| lane.bytes == lane.positions * step + lane.runs * jump)
    }
}

/// Two or more runs of consecutive bytes that have the same length and are evenly spaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EvenRows {
    /// The length of each run.
    pub row_bytes: u32,
    /// The bytes from the start of one run to the start of the next.
    pub pitch: u32,
}

impl EvenRows {
    /// Returns the rows that a request's addresses form, if they are of one length and evenly spaced. Each lane
    /// accesses `bytes` bytes.
    pub fn of(request: &LaneRequest, bytes: u32) -> Option<Self> {
        let mut addresses: Vec<_> = request.active_addresses().collect();
        addresses.sort_unstable();
        let rows: Vec<_> = addresses.chunk_by(|a, b| b - a == bytes).collect();
        let pitch = rows.get(1)?[0] - rows[0][0];
        let is_even = rows.windows(2).all(|pair| pair[1][0] - pair[0][0] == pitch && pair[1].len() == pair[0].len());
        is_even.then_some(Self { row_bytes: rows[0].len() as u32 * bytes, pitch })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shape(active: LaneMask, address: impl Fn(u32) -> u32) -> AddressShape {
        AddressShape::of(
            &LaneRequest { addresses: std::array::from_fn(|lane| address(lane as u32)), active },
            LaneMask::MAX,
        )
    }

    #[test]
    fn tells_strides_from_rows() {
        assert_eq!(shape(0xff0, |t| 4096 - t * 128), AddressShape::Stride(-128));
        assert_eq!(
            shape(LaneMask::MAX, |t| t / 16 * 80 + t % 16 * 4),
            AddressShape::Runs { length: 16, step: 4, jump: 80 }
        );
        assert_eq!(
            shape(LaneMask::MAX, |t| t % 4 * 2048 + t / 4 * 4),
            AddressShape::Runs { length: 4, step: 2048, jump: 4 }
        );
        assert_eq!(shape(LaneMask::MAX, |t| (t ^ 5) * 32), AddressShape::Stride(32));
        assert_eq!(shape(LaneMask::MAX, |t| (t + 8) % 24 * 128), AddressShape::Stride(128));
        assert_eq!(shape(LaneMask::MAX, |t| t * t * 4), AddressShape::Irregular);
    }
}
