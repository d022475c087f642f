//! One instruction at work: reads its operands and writes its results.

use crate::gpu::banks::{LaneMask, lanes};
use crate::profile::LANES;
use crate::replay::interpreter::environment::Environment;
use crate::replay::interpreter::program::ProgramPosition;
use crate::replay::interpreter::registers::Registers;
use crate::replay::interpreter::strided_interval::StridedInterval;
use crate::replay::interpreter::taint::Taint;
use crate::replay::interpreter::value::{Imprecision, PredicateValue, RegisterValue, imprecision_of};
use crate::sass::{Action, Instruction, Modifier, Operand, Predicate};

pub struct Operation<'a> {
    pub instruction: &'a Instruction,
    pub registers: &'a mut Registers,
    /// The lanes that run it.
    pub mask: LaneMask,
    environment: &'a Environment<'a>,
    at: ProgramPosition,
}

/// A 64-bit value.
pub struct LongValue {
    pub low: RegisterValue,
    pub high: RegisterValue,
}

impl LongValue {
    pub fn lane(&self, lane: usize) -> u64 {
        u64::from(self.high.lanes[lane]) << 32 | u64::from(self.low.lanes[lane])
    }
}

impl<'a> Operation<'a> {
    pub fn new(
        instruction: &'a Instruction,
        at: ProgramPosition,
        registers: &'a mut Registers,
        environment: &'a Environment<'a>,
    ) -> Self {
        Self { instruction, mask: registers.mask, registers, environment, at }
    }

    pub fn has(&self, modifier: Modifier) -> bool {
        self.instruction.has(modifier)
    }

    /// One word of a source that may be several words wide.
    pub fn word(&self, position: usize, word: u8) -> RegisterValue {
        let bytes = if self.instruction.action() == Action::Move { self.instruction.bytes().min(4) } else { 4 };
        self.registers.word(self.instruction.source(position), word, bytes, self.environment)
    }

    pub fn source(&self, position: usize) -> RegisterValue {
        self.word(position, 0)
    }

    pub fn long(&self, position: usize) -> LongValue {
        LongValue { low: self.word(position, 0), high: self.word(position, 1) }
    }

    pub fn is_negated(&self, position: usize) -> bool {
        matches!(
            self.instruction.source(position),
            Operand::Register { negated: true, .. } | Operand::Constant { negated: true, .. }
        )
    }

    pub fn immediate(&self, position: usize) -> u32 {
        match self.instruction.source(position) {
            Operand::Immediate(value) => value as u32,
            _ => 0,
        }
    }

    pub fn test(&self, position: usize) -> PredicateValue {
        self.registers.truth(self.instruction.test(position))
    }

    pub fn set(&mut self, value: &RegisterValue) {
        self.set_word(0, value);
    }

    /// Words past the instruction's width are dropped.
    pub fn set_word(&mut self, word: u8, value: &RegisterValue) {
        if let Some(first) = self.instruction.destinations.first()
            && word < self.instruction.width()
        {
            self.registers.set(first.after(word), value);
        }
    }

    pub fn set_long(&mut self, value: &LongValue) {
        self.set_word(0, &value.low);
        self.set_word(1, &value.high);
    }

    /// The predicate that it writes at this position, unless it discards that result.
    pub fn sets(&self, position: usize) -> Option<Predicate> {
        self.instruction.sets.get(position).copied().filter(|predicate| !predicate.is_constant())
    }

    pub fn set_truth(&mut self, position: usize, truth: PredicateValue) {
        if let Some(predicate) = self.sets(position) {
            self.registers.set_truth(predicate, truth);
        }
    }

    /// Sets the result to any function of the first `N` sources.
    pub fn map<const N: usize>(&mut self, function: impl Fn([u32; N]) -> u32) {
        let inputs: [RegisterValue; N] = std::array::from_fn(|position| self.source(position));
        let imprecision = imprecision_of(&inputs.each_ref(), self.mask);
        self.set(&RegisterValue::from_fn(imprecision, |lane| {
            function(inputs.each_ref().map(|input| input.lanes[lane]))
        }));
    }

    /// Those of a result that replay does not compute.
    pub fn uncomputed(&self) -> Taint {
        Taint::uncomputed_at(self.at)
    }

    /// The doubt of the sources that are registers.
    fn register_imprecision(&self) -> Imprecision {
        let mut imprecision = Imprecision::NONE;
        for source in &self.instruction.sources {
            if let Operand::Register { register, .. } = *source {
                imprecision = imprecision | self.registers.imprecision(register);
            }
        }
        imprecision
    }

    /// Makes every result unknown, for an instruction that replay does not compute.
    pub fn give_up(&mut self) {
        // The sources of most such instructions are not all decoded, so none is taken to be uniform.
        let taint = self.register_imprecision().taint | self.uncomputed();
        self.registers.overwrite(self.instruction, Imprecision::unknown(taint));
    }

    /// Most float arithmetic is on loaded data, where computing a stand-in would only take time.
    pub fn unless_unknown(&mut self, compute: fn(&mut Self)) {
        let imprecision = self.register_imprecision();
        if imprecision.unknown & self.mask == self.mask {
            self.registers.overwrite(self.instruction, Imprecision::unknown(imprecision.taint));
        } else {
            compute(self);
        }
    }

    /// Whether all lanes have the same stand-ins and the same doubt, as with loaded data.
    fn are_lanes_alike(&self) -> bool {
        let is_whole = |lanes: LaneMask| lanes & self.mask == 0 || lanes & self.mask == self.mask;
        (0..self.instruction.sources.len()).map(|position| self.source(position)).all(|value| {
            value.lanes == [value.lanes[0]; LANES]
                && [value.imprecision.uniform_offset, value.imprecision.unknown, value.bounded]
                    .into_iter()
                    .all(is_whole)
        })
    }

    /// Sets a result in which only `unknown_bits` of each lane are in doubt.
    pub fn set_bits(&mut self, result: &RegisterValue, unknown_bits: impl Fn(usize) -> u32) {
        if !result.imprecision.taint.include(Taint::LANE_DATA) {
            return self.set(result);
        }
        let mut unknown = 0;
        let telling = if self.are_lanes_alike() { self.mask & self.mask.wrapping_neg() } else { self.mask };
        for lane in lanes(telling) {
            unknown |= unknown_bits(lane);
            if unknown == u32::MAX {
                return self.set(result);
            }
        }
        let known = RegisterValue::from_fn(result.imprecision, |lane| result.lanes[lane] & !unknown);
        self.set(&known.with_interval(Some(StridedInterval::of_bits(unknown)), self.mask));
    }
}
