//! The bank rules of each GPU generation. Those before 5.0 are as NVIDIA documents them, not measured.

use super::banks::{self, BANK_BYTES, LaneMask, LaneRequest, Phase, Phases, RequestCost, lanes, runs};
use crate::profile::{AccessKind, Arch, SharedOp};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Generation {
    /// Compute capability 1.x
    Tesla,
    /// 2.x
    Fermi,
    /// 3.x, whose banks are 8 bytes wide and deal out addresses by 4 bytes or by 8.
    Kepler { eight_byte_mode: bool },
    /// 5.0 and later
    Modern,
}

impl Generation {
    pub fn of(arch: Arch, eight_byte_mode: bool) -> Self {
        match arch.0 / 10 {
            1 => Self::Tesla,
            2 => Self::Fermi,
            3 => Self::Kepler { eight_byte_mode },
            _ => Self::Modern,
        }
    }

    pub fn banks(self) -> u32 {
        if self == Self::Tesla { 16 } else { 32 }
    }

    /// Consecutive bytes that lie in one bank.
    pub fn word_bytes(self) -> u32 {
        if self == (Self::Kepler { eight_byte_mode: true }) { 8 } else { BANK_BYTES }
    }

    pub fn bank(self, address: u32) -> u32 {
        address / self.word_bytes() % self.banks()
    }

    /// Addresses of one bank with the same row are served together.
    pub fn row(self, address: u32) -> u32 {
        address / self.row_bytes()
    }

    fn row_bytes(self) -> u32 {
        self.banks() * if matches!(self, Self::Kepler { .. }) { 8 } else { BANK_BYTES }
    }

    pub fn serve(self, op: SharedOp, request: &LaneRequest) -> RequestCost {
        let whole_warp = match self {
            Self::Modern => return banks::hardware(op, request),
            Self::Tesla => false,
            Self::Fermi => op.bytes <= 4,
            Self::Kepler { .. } => op.bytes <= 8,
        };
        let groups = runs(if whole_warp { 32 } else { 16 }, op.lanes);
        let phases: Phases =
            groups.map(|group| Phase { lanes: group, wavefronts: self.steps(op, request, group) }).collect();
        let least = |phase: &Phase| match self {
            _ if phase.wavefronts == 0 => 0,
            Self::Tesla => op.bytes.div_ceil(BANK_BYTES),
            _ => ((phase.lanes & request.active).count_ones() * op.bytes)
                .div_ceil(self.row_bytes())
                .min(phase.wavefronts),
        };
        let (wavefronts, ideal) = (phases.iter().map(|phase| phase.wavefronts).sum(), phases.iter().map(least).sum());
        RequestCost { phases, wavefronts, ideal, conflicts: wavefronts - ideal }
    }

    fn steps(self, op: SharedOp, request: &LaneRequest, group: LaneMask) -> u32 {
        let addresses = |group: LaneMask| lanes(request.active & group).map(|lane| request.addresses[lane]);
        let words = |group| {
            addresses(group).flat_map(|address| (0..op.bytes).step_by(4).map(move |part| address.wrapping_add(part)))
        };
        match self {
            // A wider access is a request for each of its words.
            Self::Tesla => (0..op.bytes)
                .step_by(4)
                .map(|part| {
                    self.tesla_steps(op.kind, addresses(group).map(|address| address.wrapping_add(part)).collect())
                })
                .sum(),
            Self::Fermi if op.bytes == 16 => {
                let worst = runs(8, op.lanes)
                    .map(|quarter| self.fullest_bank(op.kind, words(quarter & group)))
                    .max()
                    .unwrap_or(0);
                worst + u32::from(worst > 0)
            }
            _ if self.word_bytes() == op.bytes => self.fullest_bank(op.kind, addresses(group)),
            _ => self.fullest_bank(op.kind, words(group)),
        }
    }

    fn fullest_bank(self, kind: AccessKind, addresses: impl Iterator<Item = u32>) -> u32 {
        let mut places: Vec<_> = addresses.map(|address| (self.bank(address), self.row(address))).collect();
        places.sort_unstable();
        if banks::merges_lanes(kind) {
            places.dedup();
        }
        places.chunk_by(|a, b| a.0 == b.0).map(|bank| bank.len() as u32).max().unwrap_or(0)
    }

    /// Each step broadcasts one word and serves one lane at every other bank. Which word is
    /// unspecified; we take the one that most lanes want.
    fn tesla_steps(self, kind: AccessKind, mut waiting: Vec<u32>) -> u32 {
        if kind != AccessKind::Load {
            // Of lanes that store to one address, one does.
            waiting.sort_unstable();
            waiting.dedup_by(|a, b| a == b && kind == AccessKind::Store);
        }
        let mut steps = 0;
        while let Some(&wanted) = waiting.iter().max_by_key(|&&a| waiting.iter().filter(|&&b| a / 4 == b / 4).count()) {
            let mut busy = 0_u32;
            if kind == AccessKind::Load {
                waiting.retain(|address| address / 4 != wanted / 4);
                busy = 1 << self.bank(wanted);
            }
            waiting.retain(|&address| {
                let (before, bank) = (busy, 1 << self.bank(address));
                busy |= bank;
                before & bank != 0
            });
            steps += 1;
        }
        steps
    }
}

#[cfg(test)]
mod tests {
    use super::Generation::*;
    use super::*;

    fn loads(generation: Generation, bytes: u32, index: impl Fn(u32) -> u32) -> (u32, u32) {
        let request =
            LaneRequest { addresses: std::array::from_fn(|lane| index(lane as u32) * bytes), active: LaneMask::MAX };
        let service = generation.serve(SharedOp { kind: AccessKind::Load, bytes, lanes: 32 }, &request);
        (service.wavefronts, service.ideal)
    }

    #[test]
    fn tesla_serves_half_warps_from_16_banks_with_one_broadcast() {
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
