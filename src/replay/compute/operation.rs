//! One instruction at work: reads its operands and writes its results.

use crate::model::banks::Mask;
use crate::replay::environment::Environment;
use crate::replay::registers::Registers;
use crate::replay::value::{Doubt, Origins, Truth, Value, doubt_of};
use crate::sass::{Instruction, Modifier, Operand, Predicate};

pub struct Operation<'a> {
    pub instruction: &'a Instruction,
    pub registers: &'a mut Registers,
    /// The lanes that run it.
    pub mask: Mask,
    environment: &'a Environment<'a>,
}

/// A 64-bit value.
pub struct Long {
    pub low: Value,
    pub high: Value,
}

impl Long {
    pub fn lane(&self, lane: usize) -> u64 {
        u64::from(self.high.lanes[lane]) << 32 | u64::from(self.low.lanes[lane])
    }
}

impl<'a> Operation<'a> {
    pub fn new(instruction: &'a Instruction, registers: &'a mut Registers, environment: &'a Environment<'a>) -> Self {
        Self { instruction, mask: registers.mask, registers, environment }
    }

    pub fn has(&self, modifier: Modifier) -> bool {
        self.instruction.has(modifier)
    }

    /// One word of a source that may be several words wide.
    pub fn word(&self, position: usize, word: u8) -> Value {
        self.registers.word(self.instruction.source(position), word, self.environment)
    }

    pub fn source(&self, position: usize) -> Value {
        self.word(position, 0)
    }

    pub fn long(&self, position: usize) -> Long {
        Long { low: self.word(position, 0), high: self.word(position, 1) }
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

    pub fn test(&self, position: usize) -> Truth {
        self.registers.truth(self.instruction.test(position))
    }

    pub fn set(&mut self, value: &Value) {
        self.set_word(0, value);
    }

    /// Words past the instruction's width are dropped.
    pub fn set_word(&mut self, word: u8, value: &Value) {
        if let Some(first) = self.instruction.destinations.first()
            && word < self.instruction.width()
        {
            self.registers.set(first.after(word), value);
        }
    }

    pub fn set_long(&mut self, value: &Long) {
        self.set_word(0, &value.low);
        self.set_word(1, &value.high);
    }

    /// The predicate that it writes at this position, unless it discards that result.
    pub fn sets(&self, position: usize) -> Option<Predicate> {
        self.instruction.sets.get(position).copied().filter(|predicate| !predicate.is_constant())
    }

    pub fn set_truth(&mut self, position: usize, truth: Truth) {
        if let Some(predicate) = self.sets(position) {
            self.registers.set_truth(predicate, truth);
        }
    }

    /// Sets the result to any function of the first `N` sources.
    pub fn map<const N: usize>(&mut self, function: impl Fn([u32; N]) -> u32) {
        let inputs: [Value; N] = std::array::from_fn(|position| self.source(position));
        let doubt = doubt_of(&inputs.each_ref(), self.mask);
        self.set(&Value::from_fn(doubt, |lane| function(inputs.each_ref().map(|input| input.lanes[lane]))));
    }

    /// Makes every result unknown, for an instruction that replay does not compute.
    pub fn give_up(&mut self) {
        let mut origins = Origins::UNCOMPUTED;
        for source in &self.instruction.sources {
            if let Operand::Register { register, .. } = *source {
                origins |= self.registers.doubt(register).origins;
            }
        }
        // The sources of most such instructions are not all decoded, so none is taken to be uniform.
        self.registers.overwrite(self.instruction, Doubt::loose(origins));
    }
}
