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
    pub taint: Taint,
    /// For a generic access, what it depends on whether it goes to shared memory.
    pub space_taint: Taint,
    /// For cp.async, the global addresses and whether it can fill with zeros.
    source: Option<(RegisterValue, bool)>,
}

impl AccessExecution {
    pub fn new(instruction: &Instruction, op: SharedOp, operand: Address, registers: &Registers) -> Self {
        let address = registers.address(operand);
        let mut active = registers.mask & first_lanes(op.lanes);
        let (mut taint, mut space_taint) = (Taint::NONE, Taint::NONE);
        if matches!(instruction.action(), Action::Generic(_)) {
            let window = registers.get(operand.base.after(1));
            active &= ballot(|lane| window.lanes[lane] == SHARED_WINDOW);
            // A loaded pointer has no stand-in, while one that only has a loaded offset keeps its own.
            let is_loaded = window.first(registers.mask) == 0
                && window.imprecision.taint.include(Taint::LANE_DATA | Taint::WARP_DATA);
            if is_loaded || window.imprecision.taint.include(Taint::SPACE) {
                space_taint = window.imprecision.taint;
            }
            if window.imprecision.taint.include(Taint::LANE_DATA | Taint::WARP_DATA) {
                taint = Taint::UNCOMPUTED;
            }
        }
        if address.imprecision.unknown & active != 0 {
            taint = address.imprecision.taint;
        }
        let source = match instruction.source(1) {
            Operand::Memory(source) if op.kind.is_copy() => {
                Some((registers.address(source), instruction.has(Modifier::Zfill)))
            }
            _ => None,
        };
        Self { op, address, active, taint, space_taint, source }
    }

    /// Its lanes, if nothing about their addresses is in doubt.
    pub fn exact_lanes(&self) -> Option<LaneRequest> {
        let is_exact = self.taint == Taint::NONE && self.address.imprecision.lanes() & self.active == 0;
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
    pub fn source_taint(&self) -> Taint {
        match &self.source {
            Some((global, _)) if global.imprecision.unknown & self.active != 0 => global.imprecision.taint,
            _ => Taint::NONE,
        }
    }

    /// Its one request, unless an unknown decides its wavefronts. With `trusts_stand_ins`, a source that only lacks arguments is taken as computed.
    pub fn only_request(&self, trusts_placeholders: bool) -> Option<(Request, AddressCertainty)> {
        let certainty = if self.taint == Taint::NONE {
            self.certainty()
        } else {
            // Slots that are whole rows of the banks apart leave each lane in its bank.
            self.own_slots().filter(|interval| interval.step.is_multiple_of(WAVEFRONT_BYTES))?;
            AddressCertainty::PickedAlike
        };
        let taint = self.source_taint();
        let is_known = taint == Taint::NONE || trusts_placeholders && !taint.include(Taint::UNFOLLOWED);
        Some((self.with_source(self.lanes(|_| 0), is_known, 0), certainty))
    }

    fn certainty(&self) -> AddressCertainty {
        if self.address.imprecision.lanes() == 0 { AddressCertainty::Exact } else { AddressCertainty::UpToBase }
    }

    fn request(&self, shared: LaneRequest, source_shift: u32) -> Request {
        self.with_source(shared, self.source_taint() == Taint::NONE, source_shift)
    }

    fn with_source(&self, shared: LaneRequest, is_known: bool, source_shift: u32) -> Request {
        let Some((global, can_fill)) = &self.source else { return Request::Lanes(shared) };
        // A copy that can fill keeps its size in the low bits.
        let addresses = global.lanes.map(|address| address.wrapping_add(source_shift) & self.op.bytes.wrapping_neg());
        Request::Copy { shared, source: is_known.then(|| CopySource::new(&addresses, self.active, *can_fill)) }
    }

    /// Says whether the trace has gained a new request. A copy's source is moved by `source_shift` bytes.
    pub fn record(&self, trace: &mut AccessTrace, threads: u32, source_shift: u32) -> bool {
        if let Some(interval) = self.own_slots() {
            self.record_samples(trace, threads, interval);
            return false;
        }
        trace.requests += 1;
        trace.threads += u64::from(threads);
        trace.address_taint |= self.taint;
        trace.source_taint |= self.source_taint();
        if self.active == 0 || self.taint != Taint::NONE {
            return false;
        }
        trace.record(self.request(self.lanes(|_| 0), source_shift), self.certainty())
    }

    /// The range from which data picks each lane's address, if no two lanes can pick the same one.
    fn own_slots(&self) -> Option<StridedInterval> {
        if !self.taint.include(Taint::LANE_DATA) || self.active.count_ones() < 2 {
            return None;
        }
        let interval = self.address.interval(self.active).filter(|interval| interval.most < ADDRESS_BITS)?;
        let banks = lanes(self.active)
            .fold(0, |banks: LaneMask, lane| banks | 1 << (self.address.lanes[lane] / BANK_BYTES % 32));
        if interval.step.is_multiple_of(WAVEFRONT_BYTES) && banks.count_ones() == self.active.count_ones() {
            return Some(interval);
        }
        let meets_another = |lane: usize| {
            let mut later = lanes(self.active).filter(|&other| other > lane);
            later.any(|other| interval.can_meet(self.address.lanes[lane], self.address.lanes[other]))
        };
        (!lanes(self.active).any(meets_another)).then_some(interval)
    }

    /// All lanes pick their first slot, then all their last, and then each any.
    fn record_samples(&self, trace: &mut AccessTrace, threads: u32, interval: StridedInterval) {
        let slots = interval.most / interval.step + 1;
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
            trace.record(self.request(self.lanes(|lane| pick(lane) * interval.step), 0), certainty);
        }
    }
}

/// The same number for the same seed, with no pattern among neighbours.
pub fn scatter(seed: u64) -> u32 {
    xxhash_rust::xxh3::xxh3_64(&seed.to_le_bytes()) as u32
}
