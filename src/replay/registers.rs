//! A warp's registers, read and written as the current instruction's lanes see them.

use rustc_hash::FxHashMap;

use super::environment::Environment;
use super::value::{Doubt, Origins, Truth, Value};
use crate::model::banks::Mask;
use crate::sass::{Address, Instruction, Operand, Predicate, Register};

const UNKNOWN: Doubt = Doubt::loose(Origins::UNCOMPUTED);
/// General registers first, then as many uniform ones.
const FILE: usize = 256;

pub struct Registers {
    values: Vec<Value>,
    predicates: [Truth; 16],
    /// Spilled words by address.
    pub local: FxHashMap<u32, Value>,
    /// Lanes that have not exited.
    pub alive: Mask,
    /// Lanes that run the current instruction.
    pub mask: Mask,
    /// Set where they may or may not run it.
    pub guard_doubt: Doubt,
}

fn index(register: Register) -> Option<usize> {
    match register {
        Register::Zero => None,
        Register::General(index) => Some(index.into()),
        Register::Uniform(index) => Some(FILE + usize::from(index)),
    }
}

fn predicate_index(predicate: Predicate) -> usize {
    usize::from(predicate.index & 7) + 8 * usize::from(predicate.uniform)
}

impl Registers {
    pub fn new() -> Self {
        Self {
            values: vec![Value::all(0, UNKNOWN); 2 * FILE],
            predicates: [Truth { bits: 0, doubt: UNKNOWN }; 16],
            local: FxHashMap::default(),
            alive: 0,
            mask: 0,
            guard_doubt: Doubt::NONE,
        }
    }

    /// For a new warp, and after an instruction that could have written anything.
    pub fn forget(&mut self) {
        self.values.iter_mut().for_each(|value| value.doubt = UNKNOWN);
        self.predicates.iter_mut().for_each(|truth| truth.doubt = UNKNOWN);
        self.local.clear();
    }

    pub fn get(&self, register: Register) -> Value {
        index(register).map_or(Value::exact(0), |index| Value {
            doubt: self.values[index].doubt.within(self.mask),
            ..self.values[index]
        })
    }

    pub fn doubt(&self, register: Register) -> Doubt {
        index(register).map_or(Doubt::NONE, |index| self.values[index].doubt.within(self.mask))
    }

    pub fn truth(&self, predicate: Predicate) -> Truth {
        let stored = self.predicates[predicate_index(predicate)];
        let truth = if predicate.is_constant() {
            Truth::exact(Mask::MAX)
        } else {
            Truth { doubt: stored.doubt.within(self.mask), ..stored }
        };
        if predicate.negated { !truth } else { truth }
    }

    /// One word of an operand, without its sign.
    pub fn word(&self, operand: Operand, word: u8, environment: &Environment<'_>) -> Value {
        match operand {
            Operand::Register { register, .. } => self.get(register.after(word)),
            Operand::Immediate(value) => Value::exact((value >> (32 * word.min(1))) as u32),
            Operand::Special(special) => environment.special(special),
            Operand::Constant { bank, index, offset, .. } => {
                let index = self.get(index);
                if index.is_constant(self.mask) {
                    environment.constant(
                        bank,
                        index.first(self.mask).wrapping_add_signed(offset).wrapping_add(4 * u32::from(word)),
                    )
                } else {
                    self.loaded_from(&index)
                }
            }
            Operand::Memory(address) => self.address(address),
            Operand::Target(_) | Operand::Barrier(_) | Operand::Matrices { .. } | Operand::Other => {
                Value::all(0, UNKNOWN)
            }
        }
    }

    /// The low word of an address.
    pub fn address(&self, address: Address) -> Value {
        let (base, uniform) = (self.get(address.base), self.get(address.uniform.unwrap_or(Register::Zero)));
        let addend = uniform.lanes[0].wrapping_add_signed(address.offset);
        Value::from_fn(base.doubt | uniform.doubt, |lane| {
            base.lanes[lane].wrapping_mul(address.scale.into()).wrapping_add(addend)
        })
    }

    /// Lanes that read one address get one value.
    pub fn loaded_from(&self, address: &Value) -> Value {
        Value::all(0, Doubt::shifted(Origins::DATA).scrambled(|| address.is_uniform(self.mask)))
    }

    pub fn set(&mut self, register: Register, value: &Value) {
        let Some(index) = index(register) else { return };
        let old = &mut self.values[index];
        let everywhere = index >= FILE || self.mask == self.alive;
        let value = if self.guard_doubt.lanes() == 0 {
            *value
        } else {
            value.choose(Truth { bits: Mask::MAX, doubt: self.guard_doubt }, old, self.mask)
        };
        *old = if index >= FILE && value.doubt.loose != 0 {
            Value::all(value.first(self.mask), Doubt::shifted(value.doubt.origins))
        } else if everywhere {
            value
        } else {
            value.choose(Truth::exact(self.mask), old, self.mask)
        };
    }

    pub fn set_truth(&mut self, predicate: Predicate, truth: Truth) {
        let old = &mut self.predicates[predicate_index(predicate)];
        let mask = if predicate.uniform || self.mask == self.alive { Mask::MAX } else { self.mask };
        let bits = if predicate.uniform { Mask::from(truth.bits & self.mask != 0).wrapping_neg() } else { truth.bits };
        *old = Truth {
            bits: bits & mask | old.bits & !mask,
            doubt: (truth.doubt | self.guard_doubt).blend(mask, old.doubt),
        };
    }

    /// Overwrites all that an instruction writes with an unknown.
    pub fn overwrite(&mut self, instruction: &Instruction, doubt: Doubt) {
        let plain = doubt.shifted == 0 && self.mask == self.alive;
        for register in
            instruction.destinations.iter().flat_map(|first| (0..instruction.width()).map(|word| first.after(word)))
        {
            match register {
                // Most instructions end here, and the stand-in of a loose value does not matter.
                Register::General(index) if plain => self.values[usize::from(index)].doubt = doubt,
                _ => self.set(register, &Value::all(0, doubt)),
            }
        }
        instruction.sets.iter().for_each(|&predicate| self.set_truth(predicate, Truth { bits: 0, doubt }));
    }
}
