//! Turns one shared instruction's registers into requests.

use super::registers::Registers;
use super::strided_interval::StridedInterval;
use super::taint::Taint;
use super::trace::{AccessTrace, AddressCertainty};
use super::value::{RegisterValue, SHARED_WINDOW, ballot};
use crate::gpu::banks::{BANK_BYTES, LaneMask, LaneRequest, WAVEFRONT_BYTES, first_lanes, lanes};
use crate::gpu::copies::CopySource;
use crate::gpu::request::Request;
use crate::profile::SharedOp;
use crate::sass::{Action, Address, Instruction, Modifier, Operand};

/// The bits above these name a block of the cluster.
const ADDRESS_BITS: u32 = (1 << 24) - 1;
/// Requests that stand for one in which data picks part of each address.
const SAMPLES: u32 = 8;

/// One execution of a shared instruction.
pub struct AccessExecution {
    op: SharedOp,
    pub address: RegisterValue,
    pub active: LaneMask,
    /// What keeps its addresses from being known, beyond an addend common to the warp.
    pub origins: Taint,
    /// For a generic access, what it depends on whether it goes to shared memory.
    pub space_origins: Taint,
    /// For cp.async, the global addresses and whether it can fill with zeros.
    source: Option<(RegisterValue, bool)>,
}

impl AccessExecution {
    pub fn new(instruction: &Instruction, op: SharedOp, operand: Address, registers: &Registers) -> Self {
        let address = registers.address(operand);
        let mut active = registers.mask & first_lanes(op.lanes);
        let (mut origins, mut space_origins) = (Taint::NONE, Taint::NONE);
        if matches!(instruction.action(), Action::Generic(_)) {
            let window = registers.get(operand.base.after(1));
            active &= ballot(|lane| window.lanes[lane] == SHARED_WINDOW);
            // A loaded pointer has no stand-in, while one that only has a loaded offset keeps its own.
            let is_loaded =
                window.first(registers.mask) == 0 && window.doubt.origins.include(Taint::LANE_DATA | Taint::WARP_DATA);
            if is_loaded || window.doubt.origins.include(Taint::SPACE) {
                space_origins = window.doubt.origins;
            }
            if window.doubt.origins.include(Taint::LANE_DATA | Taint::WARP_DATA) {
                origins = Taint::UNCOMPUTED;
            }
        }
        if address.doubt.loose & active != 0 {
            origins = address.doubt.origins;
        }
        let source = match instruction.source(1) {
            Operand::Memory(source) if op.kind.is_copy() => {
                Some((registers.address(source), instruction.has(Modifier::Zfill)))
            }
            _ => None,
        };
        Self { op, address, active, origins, space_origins, source }
    }

    /// Its lanes, if nothing about their addresses is in doubt.
    pub fn exact_lanes(&self) -> Option<LaneRequest> {
        let is_exact = self.origins == Taint::NONE && self.address.doubt.lanes() & self.active == 0;
        is_exact.then_some(LaneRequest { addresses: self.address.lanes, active: self.active })
    }

    fn lanes(&self, mut addend: impl FnMut(usize) -> u32) -> LaneRequest {
        let mut addresses = [0; 32];
        for lane in lanes(self.active) {
            addresses[lane] = self.address.lanes[lane].wrapping_add(addend(lane)) & ADDRESS_BITS;
        }
        LaneRequest { addresses, active: self.active }
    }

    /// What keeps the global addresses of a cp.async from being known.
    pub fn source_origins(&self) -> Taint {
        match &self.source {
            Some((global, _)) if global.doubt.loose & self.active != 0 => global.doubt.origins,
            _ => Taint::NONE,
        }
    }

    /// Its one request, unless an unknown decides its wavefronts. With `trusts_stand_ins`, a source that only lacks arguments is taken as computed.
    pub fn only_request(&self, trusts_stand_ins: bool) -> Option<(Request, AddressCertainty)> {
        let certainty = if self.origins == Taint::NONE {
            self.certainty()
        } else {
            // Slots that are whole rows of the banks apart leave each lane in its bank.
            self.own_slots().filter(|slack| slack.step.is_multiple_of(WAVEFRONT_BYTES))?;
            AddressCertainty::PickedAlike
        };
        let origins = self.source_origins();
        let is_known = origins == Taint::NONE || trusts_stand_ins && !origins.include(Taint::UNFOLLOWED);
        Some((self.with_source(self.lanes(|_| 0), is_known, 0), certainty))
    }

    fn certainty(&self) -> AddressCertainty {
        if self.address.doubt.lanes() == 0 { AddressCertainty::Exact } else { AddressCertainty::UpToBase }
    }

    fn request(&self, shared: LaneRequest, source_shift: u32) -> Request {
        self.with_source(shared, self.source_origins() == Taint::NONE, source_shift)
    }

    fn with_source(&self, shared: LaneRequest, is_known: bool, source_shift: u32) -> Request {
        let Some((global, can_fill)) = &self.source else { return Request::Lanes(shared) };
        // A copy that can fill keeps its size in the low bits.
        let addresses = global.lanes.map(|address| address.wrapping_add(source_shift) & self.op.bytes.wrapping_neg());
        Request::Copy { shared, source: is_known.then(|| CopySource::new(&addresses, self.active, *can_fill)) }
    }

    /// Says whether the trace has gained a new request. A copy's source is moved by `source_shift` bytes.
    pub fn record(&self, trace: &mut AccessTrace, threads: u32, source_shift: u32) -> bool {
        if let Some(slack) = self.own_slots() {
            self.record_samples(trace, threads, slack);
            return false;
        }
        trace.requests += 1;
        trace.threads += u64::from(threads);
        trace.address_origins |= self.origins;
        trace.source_origins |= self.source_origins();
        if self.active == 0 || self.origins != Taint::NONE {
            return false;
        }
        trace.record(self.request(self.lanes(|_| 0), source_shift), self.certainty())
    }

    /// The range from which data picks each lane's address, if no two lanes can pick the same one.
    fn own_slots(&self) -> Option<StridedInterval> {
        if !self.origins.include(Taint::LANE_DATA) || self.active.count_ones() < 2 {
            return None;
        }
        let slack = self.address.slack(self.active).filter(|slack| slack.most < ADDRESS_BITS)?;
        let banks = lanes(self.active)
            .fold(0, |banks: LaneMask, lane| banks | 1 << (self.address.lanes[lane] / BANK_BYTES % 32));
        if slack.step.is_multiple_of(WAVEFRONT_BYTES) && banks.count_ones() == self.active.count_ones() {
            return Some(slack);
        }
        let meets_another = |lane: usize| {
            let mut later = lanes(self.active).filter(|&other| other > lane);
            later.any(|other| slack.can_meet(self.address.lanes[lane], self.address.lanes[other]))
        };
        (!lanes(self.active).any(meets_another)).then_some(slack)
    }

    /// All lanes pick their first slot, then all their last, and then each any.
    fn record_samples(&self, trace: &mut AccessTrace, threads: u32, slack: StridedInterval) {
        let slots = slack.most / slack.step + 1;
        for sample in 0..SAMPLES {
            let seed = trace.requests << 5;
            let pick = |lane: usize| match sample {
                0 => 0,
                1 => slots - 1,
                _ => scatter(seed + lane as u64) % slots,
            };
            trace.requests += 1;
            trace.threads += u64::from(threads);
            let certainty = if sample < 2 { AddressCertainty::PickedAlike } else { AddressCertainty::PickedApart };
            trace.record(self.request(self.lanes(|lane| pick(lane) * slack.step), 0), certainty);
        }
    }
}

/// The same number for the same seed, with no pattern among neighbours.
pub fn scatter(seed: u64) -> u32 {
    xxhash_rust::xxh3::xxh3_64(&seed.to_le_bytes()) as u32
}
