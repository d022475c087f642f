//! Gives the bank rule of each GPU generation, so that `predict` can answer for old GPUs too.
//!
//! From compute capability 5.0 on, the rule is the measured one in [`banks`]. The earlier rules follow the CUDA
//! Programming Guide, and were not measured.

use super::banks::{self, BANK_BYTES, LaneMask, LaneRequest, Phase, Phases, RequestCost, lane_groups, lanes};
use crate::profile::{AccessKind, Arch, SharedOp};

/// A group of architectures that share one bank rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Generation {
    /// Compute capability 1.x, which has 16 banks and serves half a warp at a time.
    Tesla,
    /// Compute capability 2.x.
    Fermi,
    /// Compute capability 3.x. Its banks are 8 bytes wide, and the mode says whether the bank changes every 8 bytes
    /// or every 4.
    Kepler { eight_byte_mode: bool },
    /// Compute capability 5.0 and later.
    Modern,
}

impl Generation {
    /// Returns the generation of an architecture. `eight_byte_mode` matters only for Kepler.
    pub fn of(arch: Arch, eight_byte_mode: bool) -> Self {
        match arch.0 / 10 {
            1 => Self::Tesla,
            2 => Self::Fermi,
            3 => Self::Kepler { eight_byte_mode },
            _ => Self::Modern,
        }
    }

    /// Returns the number of banks.
    pub fn banks(self) -> u32 {
        if self == Self::Tesla { 16 } else { 32 }
    }

    /// Returns how many consecutive bytes lie in one bank.
    pub fn word_bytes(self) -> u32 {
        if self == (Self::Kepler { eight_byte_mode: true }) { 8 } else { BANK_BYTES }
    }

    /// Returns the bank that holds an address.
    pub fn bank(self, address: u32) -> u32 {
        address / self.word_bytes() % self.banks()
    }

    /// Returns the row of banks that holds an address. Two addresses in one bank conflict if their rows differ.
    pub fn row(self, address: u32) -> u32 {
        address / self.row_bytes()
    }

    /// Returns the bytes that all banks together can deliver at once.
    fn row_bytes(self) -> u32 {
        let bank_bytes = if matches!(self, Self::Kepler { .. }) { 8 } else { BANK_BYTES };
        self.banks() * bank_bytes
    }

    /// Returns what a request costs on this generation.
    pub fn serve(self, op: SharedOp, request: &LaneRequest) -> RequestCost {
        let phase_lanes = match self {
            Self::Modern => return banks::hardware(op, request),
            Self::Fermi if op.bytes <= 4 => 32,
            Self::Kepler { .. } if op.bytes <= 8 => 32,
            Self::Tesla | Self::Fermi | Self::Kepler { .. } => 16,
        };
        let phases: Phases = lane_groups(phase_lanes, op.lanes)
            .map(|group| Phase { lanes: group, wavefronts: self.phase_wavefronts(op, request, group) })
            .collect();
        let wavefronts = phases.iter().map(|phase| phase.wavefronts).sum();
        let ideal = phases.iter().map(|phase| self.phase_ideal(op, request, phase)).sum();
        RequestCost { phases, wavefronts, ideal, conflicts: wavefronts - ideal }
    }

    /// Returns the wavefronts that a phase would take without conflicts.
    fn phase_ideal(self, op: SharedOp, request: &LaneRequest, phase: &Phase) -> u32 {
        if phase.wavefronts == 0 {
            0
        } else if self == Self::Tesla {
            op.bytes.div_ceil(BANK_BYTES)
        } else {
            let bytes = (phase.lanes & request.active).count_ones() * op.bytes;
            bytes.div_ceil(self.row_bytes()).min(phase.wavefronts)
        }
    }

    /// Returns the wavefronts of the phase that serves the lanes of `group`.
    fn phase_wavefronts(self, op: SharedOp, request: &LaneRequest, group: LaneMask) -> u32 {
        match self {
            Self::Tesla => {
                // A wider access is a separate request for each of its words.
                let mut wavefronts = 0;
                for offset in (0..op.bytes).step_by(4) {
                    let words = lane_addresses(request, group).map(|address| address.wrapping_add(offset));
                    wavefronts += self.tesla_wavefronts(op.kind, words.collect());
                }
                wavefronts
            }
            Self::Fermi if op.bytes == 16 => {
                // A half-warp takes one wavefront more than the worse of its two quarters.
                let worst_quarter = lane_groups(8, op.lanes)
                    .map(|quarter| self.fullest_bank(op.kind, word_addresses(op, request, quarter & group)))
                    .max()
                    .unwrap_or(0);
                worst_quarter + u32::from(worst_quarter > 0)
            }
            _ if self.word_bytes() == op.bytes => self.fullest_bank(op.kind, lane_addresses(request, group)),
            _ => self.fullest_bank(op.kind, word_addresses(op, request, group)),
        }
    }

    /// Returns the most accesses that any one bank must serve in turn.
    fn fullest_bank(self, kind: AccessKind, addresses: impl Iterator<Item = u32>) -> u32 {
        let mut banks_and_rows: Vec<_> = addresses.map(|address| (self.bank(address), self.row(address))).collect();
        banks_and_rows.sort_unstable();
        if banks::merges_lanes(kind) {
            banks_and_rows.dedup();
        }
        banks_and_rows.chunk_by(|a, b| a.0 == b.0).map(|in_bank| in_bank.len() as u32).max().unwrap_or(0)
    }

    /// Serves the `waiting` addresses as compute capability 1.x does, and returns the wavefronts that this takes.
    ///
    /// Each wavefront of a load broadcasts one word, and serves one lane at every other bank. NVIDIA does not say which
    /// word is broadcast, so this takes the one that the most lanes want.
    fn tesla_wavefronts(self, kind: AccessKind, mut waiting: Vec<u32>) -> u32 {
        if kind != AccessKind::Load {
            waiting.sort_unstable();
        }
        if kind == AccessKind::Store {
            // Of the lanes that store to one address, only one does.
            waiting.dedup();
        }
        let mut wavefronts = 0;
        while let Some(broadcast) = most_wanted_address(&waiting) {
            let mut busy_banks = 0_u32;
            if kind == AccessKind::Load {
                waiting.retain(|address| address / 4 != broadcast / 4);
                busy_banks = 1 << self.bank(broadcast);
            }
            waiting.retain(|&address| {
                let bank = 1 << self.bank(address);
                let must_wait = busy_banks & bank != 0;
                busy_banks |= bank;
                must_wait
            });
            wavefronts += 1;
        }
        wavefronts
    }
}

/// Iterates over the addresses of the active lanes in `group`.
fn lane_addresses(request: &LaneRequest, group: LaneMask) -> impl Iterator<Item = u32> {
    lanes(request.active & group).map(|lane| request.addresses[lane])
}

/// Iterates over the address of every 4-byte word that the active lanes in `group` access.
fn word_addresses(op: SharedOp, request: &LaneRequest, group: LaneMask) -> impl Iterator<Item = u32> {
    lane_addresses(request, group)
        .flat_map(move |address| (0..op.bytes).step_by(4).map(move |offset| address.wrapping_add(offset)))
}

/// Returns an address in the 4-byte word that holds the most of `addresses`.
fn most_wanted_address(addresses: &[u32]) -> Option<u32> {
    addresses.iter().copied().max_by_key(|address| addresses.iter().filter(|&other| other / 4 == address / 4).count())
}

#[cfg(test)]
mod tests {
    use super::Generation::*;
    use super::*;

    /// Returns the wavefronts and the ideal when lane `t` loads element `index(t)` of `bytes` bytes.
    fn loads(generation: Generation, bytes: u32, index: impl Fn(u32) -> u32) -> (u32, u32) {
        let request =
            LaneRequest { addresses: std::array::from_fn(|lane| index(lane as u32) * bytes), active: LaneMask::MAX };
        let cost = generation.serve(SharedOp { kind: AccessKind::Load, bytes, lanes: 32 }, &request);
        (cost.wavefronts, cost.ideal)
    }

    #[test]
    fn tesla_serves_half_warps_from_16_banks_with_one_broadcast() {
        // Each half-warp takes at least one wavefront, and 16 if a stride of 16 words puts all its lanes in one bank.
        assert_eq!(loads(Tesla, 4, |t| t), (2, 2));
        assert_eq!(loads(Tesla, 4, |t| 16 * t), (32, 2));
        assert_eq!(loads(Tesla, 4, |t| 17 * t), (2, 2));
        assert_eq!(loads(Tesla, 4, |_| 5), (2, 2));
        assert_eq!(loads(Tesla, 1, |t| t), (8, 2), "consecutive bytes conflict four ways");
        assert_eq!(loads(Tesla, 8, |t| t), (8, 4), "consecutive doubles conflict two ways");
    }

    #[test]
    fn fermi_broadcasts_any_number_of_words() {
        assert_eq!(loads(Fermi, 1, |t| t), (1, 1));
        assert_eq!(loads(Fermi, 4, |t| 16 * t), (16, 1));
        assert_eq!(loads(Fermi, 8, |t| t), (2, 2));
        assert_eq!(loads(Fermi, 16, |t| t), (4, 4), "each half-warp takes one more than its worst quarter");
    }

    #[test]
    fn kepler_has_two_modes() {
        let (four, eight) = (Kepler { eight_byte_mode: false }, Kepler { eight_byte_mode: true });
        assert_eq!(loads(four, 4, |t| 2 * t), (1, 1), "words i and i + 32 share a row");
        assert_eq!(loads(four, 4, |t| 2 * t + 32), (2, 1), "but only within an aligned segment");
        assert_eq!(loads(four, 4, |t| 32 * t), (16, 1));
        assert_eq!(loads(eight, 8, |t| t), (1, 1));
        assert_eq!(loads(eight, 8, |t| 32 * t), (32, 1));
        assert_eq!(loads(eight, 4, |t| 2 * t + 32), (1, 1));
    }
}
