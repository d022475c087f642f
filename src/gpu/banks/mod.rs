//! The bank rule: gives the wavefronts that one warp's request takes, on compute capability 5.0 and later.
//!
//! Replay, the layout search and `predict` all count a request's wavefronts here. [`hardware`] is what the GPU does.
//! [`source_page`] is what ncu's Source page reports, which differs only for *wide* loads: those of 8 or 16 bytes a
//! lane.
//!
//! # The rule
//!
//! Shared memory has 32 banks, and consecutive 4-byte words lie in consecutive banks. One wavefront moves at most one
//! word from each bank.
//!
//! 1. The warp is split into phases that ask for 128 bytes each: one phase of 32 lanes for accesses of up to 4 bytes,
//!    two of 16 lanes for 8 bytes, and four of 8 lanes for 16 bytes. A wide load whose lanes share addresses in pairs
//!    has half as many phases.
//! 2. A phase takes as many wavefronts as the most distinct words that it needs from any one bank. For cp.async and
//!    most atomics, lanes on the same word count separately.
//! 3. The request takes the sum over its phases. A compare-and-swap takes twice that.
//!
//! # Invariants
//!
//! - Lanes in different phases never conflict, and the addresses of inactive lanes do not matter.
//! - Adding the same aligned offset to every address changes nothing. So replay can count the wavefronts of a request
//!   whose base address it does not know.
//! - The ideal is never above the wavefronts, so the excess is never negative.
//!
//! # Example
//!
//! ```text
//! lane t loads                        its address   words in the fullest bank   wavefronts   ideal
//! tile[t][0] of float tile[32][32]    128 t         32                          32           1
//! tile[t][0] of float tile[32][33]    132 t         1                           1            1
//! tile[0][0]                          0             1, which all lanes share    1            1
//! row[2 * t] of double row[64]        16 t          2 in each of two phases     4            2
//! ```

use arrayvec::ArrayVec;

use crate::profile::{AccessKind, LANES, SharedOp};

/// The width of one bank, which is the size of a word.
pub const BANK_BYTES: u32 = 4;
/// The bytes that one wavefront can move: a word from each of 32 banks.
pub const WAVEFRONT_BYTES: u32 = 128;

/// A set of lanes, in which bit 0 is lane 0.
pub type LaneMask = u32;

/// Iterates over the lanes in a mask, lowest first.
pub fn lanes(mut mask: LaneMask) -> impl Iterator<Item = usize> + Clone {
    std::iter::from_fn(move || {
        if mask == 0 {
            return None;
        }
        let lane = mask.trailing_zeros() as usize;
        mask &= mask - 1;
        Some(lane)
    })
}

/// Returns the mask of the first `count` lanes.
pub fn first_lanes(count: u32) -> LaneMask {
    LaneMask::MAX.checked_shr(32_u32.saturating_sub(count)).unwrap_or(0)
}

/// Splits the first `lane_count` lanes into consecutive groups of `group_size` lanes.
pub fn lane_groups(group_size: u32, lane_count: u32) -> impl Iterator<Item = LaneMask> {
    (0..lane_count).step_by(group_size as usize).map(move |first| first_lanes(group_size) << first)
}

/// The addresses of one warp's execution of one instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LaneRequest {
    /// Each lane's address in bytes, aligned to the width of the access.
    pub addresses: [u32; LANES],
    /// The lanes that take part. The addresses of the others mean nothing.
    pub active: LaneMask,
}

impl LaneRequest {
    /// Iterates over the addresses of the active lanes, lowest lane first.
    pub fn active_addresses(&self) -> impl Iterator<Item = u32> + Clone {
        lanes(self.active).map(|lane| self.addresses[lane])
    }

    /// Tells whether every active lane `n` in `group` reads what lane `n ^ 1` reads, or every one what `n ^ 2` reads.
    fn pairs_up(&self, group: LaneMask) -> bool {
        [1, 2].into_iter().any(|distance| lanes(self.active & group).all(|lane| self.agrees(lane, lane ^ distance)))
    }

    /// Tells whether `partner` is inactive or has the same address as `lane`.
    fn agrees(&self, lane: usize, partner: usize) -> bool {
        self.active >> partner & 1 == 0 || self.addresses[lane] == self.addresses[partner]
    }
}

/// A group of lanes that the banks serve together. Only lanes of one phase can conflict.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Phase {
    /// The lanes of the phase, whether or not they are active.
    pub lanes: LaneMask,
    /// The wavefronts that it takes to serve the phase once. A compare-and-swap is served twice; see [`passes`].
    pub wavefronts: u32,
}

/// The phases of one request, in the order of their lanes.
pub type Phases = ArrayVec<Phase, 4>;

/// What it takes to serve one request.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RequestCost {
    pub phases: Phases,
    /// The sum of the phases' wavefronts, times the [`passes`] of the kind of access.
    pub wavefronts: u32,
    /// The fewest wavefronts that could move the bytes of the active lanes.
    pub ideal: u32,
    /// What the request adds to the hardware's conflict counter: each phase's wavefronts beyond its first.
    pub conflicts: u32,
}

impl RequestCost {
    /// Returns the wavefronts above the ideal.
    pub fn excess(&self) -> u32 {
        self.wavefronts - self.ideal
    }

    fn new(op: SharedOp, request: &LaneRequest, phases: Phases) -> Self {
        let passes = passes(op.kind);
        let wavefronts = passes * phases.iter().map(|phase| phase.wavefronts).sum::<u32>();
        let bytes = (request.active & first_lanes(op.lanes)).count_ones() * op.bytes;
        let ideal = wavefronts.min(passes * bytes.div_ceil(WAVEFRONT_BYTES));
        let conflicts = phases.iter().map(|phase| phase.wavefronts.saturating_sub(1)).sum();
        Self { phases, wavefronts, ideal, conflicts }
    }
}

/// Returns how many times each phase is served for this kind of access.
pub fn passes(kind: AccessKind) -> u32 {
    if matches!(kind, AccessKind::CompareAndSwap | AccessKind::TrySwap) { 2 } else { 1 }
}

/// Tells whether lanes that access the same word share a wavefront.
pub fn merges_lanes(kind: AccessKind) -> bool {
    kind == AccessKind::Increment || !(kind.is_atomic() || kind.is_copy())
}

/// Serves the lanes of `group` as one phase, which takes a wavefront for each word needed from its fullest bank.
fn serve_phase(op: SharedOp, request: &LaneRequest, group: LaneMask) -> Phase {
    if op.kind == AccessKind::TrySwap {
        // Lanes that lose a bank try again in a later request, so this one never conflicts.
        return Phase { lanes: group, wavefronts: u32::from(request.active & group != 0) };
    }
    // An aligned wide access takes two or four neighbouring banks together. So those banks count as one, called a slot,
    // and a lane's bytes count as one word. For an access of up to 4 bytes, a slot is a single bank.
    let word_shift = op.bytes.max(BANK_BYTES).ilog2();
    let slot_mask = (WAVEFRONT_BYTES >> word_shift) - 1;
    let merges = merges_lanes(op.kind);
    // For each slot, this holds one lane for each wavefront that the slot needs.
    let mut lanes_by_slot: [LaneMask; LANES] = [0; LANES];
    let mut wavefronts = 0;
    for lane in lanes(request.active & group) {
        let word = request.addresses[lane] >> word_shift;
        let slot_lanes = &mut lanes_by_slot[(word & slot_mask) as usize % LANES];
        let shares_wavefront = merges && lanes(*slot_lanes).any(|other| request.addresses[other] >> word_shift == word);
        if !shares_wavefront {
            *slot_lanes |= 1 << lane;
            wavefronts = wavefronts.max(slot_lanes.count_ones());
        }
    }
    Phase { lanes: group, wavefronts }
}

/// Returns an upper bound on the lanes of a request that one wavefront can serve. At best, each bank serves the word
/// that the most lanes want from it.
pub fn most_lanes_at_once(op: SharedOp, request: &LaneRequest) -> u32 {
    let word_bytes = op.bytes.max(BANK_BYTES);
    // A slot is as in `serve_phase`. There are as many slots as a phase has lanes.
    let mut most_by_slot = [0; LANES];
    for word in request.active_addresses().map(|address| address / word_bytes) {
        let lanes_on_word = request.active_addresses().filter(|address| address / word_bytes == word).count() as u32;
        let most = &mut most_by_slot[(word % lanes_per_phase(op)) as usize];
        *most = lanes_on_word.max(*most);
    }
    most_by_slot.iter().sum()
}

/// Returns the number of lanes in one phase. It doubles for a request that [`is_paired`].
fn lanes_per_phase(op: SharedOp) -> u32 {
    WAVEFRONT_BYTES / op.bytes.max(BANK_BYTES)
}

fn is_wide_load(op: SharedOp) -> bool {
    op.kind == AccessKind::Load && op.bytes > BANK_BYTES
}

/// Tells whether the hardware serves a request in half as many phases, because its lanes share addresses in pairs.
pub fn is_paired(op: SharedOp, request: &LaneRequest) -> bool {
    is_wide_load(op) && request.pairs_up(LaneMask::MAX)
}

/// Returns what a request costs on the hardware.
pub fn hardware(op: SharedOp, request: &LaneRequest) -> RequestCost {
    let phase_lanes = if is_paired(op, request) { 2 * lanes_per_phase(op) } else { lanes_per_phase(op) };
    let phases = lane_groups(phase_lanes, op.lanes).map(|group| serve_phase(op, request, group)).collect();
    RequestCost::new(op, request, phases)
}

/// Returns what ncu's Source page reports for a request.
///
/// Unlike the hardware, the page decides separately for each two phases of a wide load whether to merge them, and
/// merges them only where that leaves one wavefront.
pub fn source_page(op: SharedOp, request: &LaneRequest) -> RequestCost {
    if !is_wide_load(op) {
        return hardware(op, request);
    }
    let phase_lanes = lanes_per_phase(op);
    let mut phases = Phases::new();
    for both_phases in lane_groups(2 * phase_lanes, op.lanes) {
        if request.pairs_up(both_phases) {
            let merged = serve_phase(op, request, both_phases);
            if merged.wavefronts == 1 {
                phases.push(merged);
                continue;
            }
        }
        let halves = lane_groups(phase_lanes, op.lanes).filter(|half| half & both_phases != 0);
        phases.extend(halves.map(|half| serve_phase(op, request, half)));
    }
    RequestCost::new(op, request, phases)
}

#[cfg(test)]
mod tests;
