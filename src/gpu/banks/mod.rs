//! Wavefronts of one request, from compute capability 5.0 on.

use arrayvec::ArrayVec;

use crate::profile::{AccessKind, LANES, SharedOp};

pub const BANK_BYTES: u32 = 4;
/// What one wavefront can move: a word from each of 32 banks.
pub const WAVEFRONT_BYTES: u32 = 128;

/// A set of lanes; bit 0 is lane 0.
pub type LaneMask = u32;

/// The lanes in a mask, lowest first.
pub fn lanes(mut mask: LaneMask) -> impl Iterator<Item = usize> + Clone {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize)?;
        mask &= mask - 1;
        Some(lane)
    })
}

/// The mask of the first `count` lanes.
pub fn first_lanes(count: u32) -> LaneMask {
    LaneMask::MAX.checked_shr(32_u32.saturating_sub(count)).unwrap_or(0)
}

/// Consecutive runs of `length` lanes that cover the first `count`.
pub fn runs(length: u32, count: u32) -> impl Iterator<Item = LaneMask> {
    (0..count).step_by(length as usize).map(move |first| first_lanes(length) << first)
}

/// One warp's execution of one instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LaneRequest {
    /// Bytes, each aligned to the width of the access.
    pub addresses: [u32; LANES],
    pub active: LaneMask,
}

impl LaneRequest {
    pub fn active_addresses(&self) -> impl Iterator<Item = u32> + Clone {
        lanes(self.active).map(|lane| self.addresses[lane])
    }

    /// Whether every active lane in `group` reads what lane `n ^ 1` reads, or every one what `n ^ 2` does.
    fn pairs_up(&self, group: LaneMask) -> bool {
        let agrees = |lane: usize, partner: usize| {
            self.active >> partner & 1 == 0 || self.addresses[lane] == self.addresses[partner]
        };
        [1, 2].into_iter().any(|distance| lanes(self.active & group).all(|lane| agrees(lane, lane ^ distance)))
    }
}

/// Lanes that the banks serve together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Phase {
    /// Active or not.
    pub lanes: LaneMask,
    pub wavefronts: u32,
}

pub type Phases = ArrayVec<Phase, 4>;

/// What serving a request takes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RequestCost {
    pub phases: Phases,
    pub wavefronts: u32,
    pub ideal: u32,
    /// What the hardware's conflict counter adds.
    pub conflicts: u32,
}

impl RequestCost {
    pub fn excess(&self) -> u32 {
        self.wavefronts - self.ideal
    }

    fn new(op: SharedOp, request: &LaneRequest, phases: Phases) -> Self {
        let passes = passes(op.kind);
        let wavefronts = passes * phases.iter().map(|phase| phase.wavefronts).sum::<u32>();
        let bytes = (request.active & first_lanes(op.lanes)).count_ones() * op.bytes;
        let conflicts = phases.iter().map(|phase| phase.wavefronts.saturating_sub(1)).sum();
        Self { phases, wavefronts, ideal: wavefronts.min(passes * bytes.div_ceil(WAVEFRONT_BYTES)), conflicts }
    }
}

/// How many times each phase is served.
pub fn passes(kind: AccessKind) -> u32 {
    if matches!(kind, AccessKind::CompareAndSwap | AccessKind::TrySwap) { 2 } else { 1 }
}

/// Whether lanes on one word share a wavefront.
pub fn merges_lanes(kind: AccessKind) -> bool {
    kind == AccessKind::Increment || !(kind.is_atomic() || kind.is_copy())
}

/// The most words that the active lanes of `group` need from one bank.
fn phase(op: SharedOp, request: &LaneRequest, group: LaneMask) -> Phase {
    if op.kind == AccessKind::TrySwap {
        return Phase { lanes: group, wavefronts: u32::from(request.active & group != 0) };
    }
    // An aligned wide access takes neighbouring banks together, so they count as one.
    let unit = op.bytes.max(BANK_BYTES).ilog2();
    let last_slot = (WAVEFRONT_BYTES >> unit) - 1;
    let merges = merges_lanes(op.kind);
    let mut in_slot: [LaneMask; LANES] = [0; LANES];
    let mut wavefronts = 0;
    for lane in lanes(request.active & group) {
        let word = request.addresses[lane] >> unit;
        let others = &mut in_slot[(word & last_slot) as usize % LANES];
        if !merges || lanes(*others).all(|other| request.addresses[other] >> unit != word) {
            *others |= 1 << lane;
            wavefronts = wavefronts.max(others.count_ones());
        }
    }
    Phase { lanes: group, wavefronts }
}

/// A bound on the lanes of a request that one wavefront can serve: those of the most wanted word of each bank.
pub fn most_lanes_at_once(op: SharedOp, request: &LaneRequest) -> u32 {
    let unit = op.bytes.max(BANK_BYTES);
    let mut in_slot = [0; LANES];
    for word in request.active_addresses().map(|address| address / unit) {
        let wanting = request.active_addresses().filter(|address| address / unit == word).count() as u32;
        let slot = &mut in_slot[(word % lanes_per_phase(op)) as usize];
        *slot = wanting.max(*slot);
    }
    in_slot.iter().sum()
}

fn lanes_per_phase(op: SharedOp) -> u32 {
    WAVEFRONT_BYTES / op.bytes.max(BANK_BYTES)
}

fn is_wide_load(op: SharedOp) -> bool {
    op.kind == AccessKind::Load && op.bytes > BANK_BYTES
}

/// Whether the hardware serves it in half as many phases, because lanes share addresses in pairs.
pub fn is_paired(op: SharedOp, request: &LaneRequest) -> bool {
    is_wide_load(op) && request.pairs_up(LaneMask::MAX)
}

/// What the hardware does.
pub fn hardware(op: SharedOp, request: &LaneRequest) -> RequestCost {
    let groups = runs(lanes_per_phase(op) << u32::from(is_paired(op, request)), op.lanes);
    RequestCost::new(op, request, groups.map(|group| phase(op, request, group)).collect())
}

/// What ncu's Source page computes. It merges two phases of a wide load only where that leaves one wavefront.
pub fn source_page(op: SharedOp, request: &LaneRequest) -> RequestCost {
    if !is_wide_load(op) {
        return hardware(op, request);
    }
    let narrow = lanes_per_phase(op);
    let mut phases = Phases::new();
    for double in runs(2 * narrow, op.lanes) {
        match request.pairs_up(double).then(|| phase(op, request, double)) {
            Some(merged) if merged.wavefronts == 1 => phases.push(merged),
            _ => phases
                .extend(runs(narrow, op.lanes).filter(|half| half & double != 0).map(|half| phase(op, request, half))),
        }
    }
    RequestCost::new(op, request, phases)
}

#[cfg(test)]
mod tests;
