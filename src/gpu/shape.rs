//! The regularity in the addresses of a phase.

use super::banks::{LaneMask, LaneRequest, RequestCost, lanes};

/// The active lanes of the first phase that takes the most wavefronts.
pub fn worst_phase(request: &LaneRequest, service: &RequestCost) -> LaneMask {
    service.phases.iter().rev().max_by_key(|phase| phase.wavefronts).map_or(0, |phase| phase.lanes & request.active)
}

/// Distances are bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AddressShape {
    /// From each lane to the next.
    Stride(i64),
    /// Runs of lanes: `step` from lane to lane within a run, `jump` from the start of one run to the next.
    Runs {
        length: u32,
        step: i64,
        jump: i64,
    },
    Irregular,
}

impl AddressShape {
    pub fn of(request: &LaneRequest, group: LaneMask) -> Self {
        let active = || lanes(group & request.active).map(|lane| (lane as i64, i64::from(request.addresses[lane])));
        let Some((first, start)) = active().next() else { return Self::Irregular };
        let slope = |length: i64, within: bool| {
            let apart =
                |lane: i64| if within { lane % length - first % length } else { lane / length - first / length };
            let along =
                |lane: i64| if within { lane / length == first / length } else { lane % length == first % length };
            active()
                .find(|&(lane, _)| lane != first && along(lane))
                .map(|(lane, address)| (address - start) / apart(lane))
        };
        let fits = |length: i64, step: i64, jump: i64| {
            active().all(|(lane, address)| {
                address - start == (lane % length - first % length) * step + (lane / length - first / length) * jump
            })
        };
        if let Some(stride) = slope(32, true).filter(|&stride| fits(32, stride, 0)) {
            return Self::Stride(stride);
        }
        let in_runs = |length: u32| {
            let (step, jump) = (slope(length.into(), true).unwrap_or(0), slope(length.into(), false)?);
            fits(length.into(), step, jump).then_some(Self::Runs { length, step, jump })
        };
        let mut sorted: Vec<_> = active().map(|(_, address)| address).collect();
        sorted.sort_unstable();
        let lane_count = sorted.len();
        sorted.dedup();
        // Lanes that trade places, as in `t ^ k`, or that wrap around, as in `t % 24`, still lie at a stride.
        let evenly = sorted
            .get(2)
            .map(|third| third - sorted[1])
            .filter(|&stride| sorted.windows(2).all(|pair| pair[1] - pair[0] == stride));
        match evenly {
            Some(stride) if 2 * sorted.len() > lane_count => Self::Stride(stride),
            _ => (2..32).rev().find_map(in_runs).unwrap_or(Self::Irregular),
        }
    }

    /// The distances that may be the pitch of a row.
    pub fn distances(self) -> impl Iterator<Item = u32> {
        let distances = match self {
            Self::Stride(stride) => [stride, 0],
            Self::Runs { step, jump, .. } => [step, jump],
            Self::Irregular => [0, 0],
        };
        distances.into_iter().filter_map(|distance| u32::try_from(distance.abs()).ok()).filter(|&distance| distance > 0)
    }
}

/// Runs of consecutive bytes, all as long and evenly spaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EvenRows {
    pub row_bytes: u32,
    pub pitch: u32,
}

impl EvenRows {
    /// `bytes` are those of each lane.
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
