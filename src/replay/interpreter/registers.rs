//! A warp's registers, read and written as the current instruction's lanes see them.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::environment::Environment;
use super::guarded_writes::GuardedWrites;
use super::partial_writes::PartialWrites;
use super::strided_interval::StridedInterval;
use super::taint::Taint;
use super::value::{Imprecision, PerLane, PredicateValue, RegisterValue};
use crate::gpu::banks::LaneMask;
use crate::sass::{Address, Instruction, Modifier, Operand, Predicate, Register};

const UNKNOWN: Imprecision = Imprecision::unknown(Taint::UNCOMPUTED);
/// General registers first, then as many uniform ones.
const FILE: usize = 256;

/// A place that holds a value from one round of a loop to the next.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Slot {
    Register(usize),
    Predicate(usize),
    Spilled(u32),
}

#[derive(Clone)]
pub struct Registers {
    values: Vec<RegisterValue>,
    written: Vec<PartialWrites>,
    predicates: [PredicateValue; 16],
    written_predicates: [PartialWrites; 16],
    /// Spilled words by address.
    pub local: FxHashMap<u32, RegisterValue>,
    /// Lanes that have not exited.
    pub alive: LaneMask,
    /// Lanes that run the current instruction.
    pub mask: LaneMask,
    /// Set where they may or may not run it.
    pub guard_doubt: Imprecision,
    /// The guard that is in doubt.
    pub guard: Predicate,
    guarded: GuardedWrites,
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
            values: vec![RegisterValue::all(0, UNKNOWN); 2 * FILE],
            predicates: [PredicateValue { bits: 0, imprecision: UNKNOWN }; 16],
            written: vec![PartialWrites::default(); 2 * FILE],
            written_predicates: [PartialWrites::default(); 16],
            local: FxHashMap::default(),
            alive: 0,
            mask: 0,
            guard_doubt: Imprecision::NONE,
            guard: Predicate::TRUE,
            guarded: GuardedWrites::default(),
        }
    }

    /// For a new warp, and after an instruction that could have written anything.
    pub fn forget(&mut self) {
        for value in &mut self.values {
            (value.imprecision, value.bounded) = (UNKNOWN, 0);
        }
        for truth in &mut self.predicates {
            truth.imprecision = UNKNOWN;
        }
        self.written.fill(PartialWrites::default());
        self.written_predicates.fill(PartialWrites::default());
        self.local.clear();
        self.guarded.clear();
    }

    /// The values that are not loose in all running lanes. Loose lanes read 0.
    pub fn known(&self) -> BTreeMap<Slot, PerLane> {
        let registers = self.values.iter().enumerate().map(|(index, value)| (Slot::Register(index), *value));
        let predicates =
            self.predicates.iter().enumerate().map(|(index, truth)| (Slot::Predicate(index), truth.as_value()));
        let spilled = self.local.iter().map(|(&address, value)| (Slot::Spilled(address), *value));
        let known =
            registers.chain(predicates).chain(spilled).filter(|(_, value)| self.mask & !value.imprecision.unknown != 0);
        let firm = |value: RegisterValue| {
            std::array::from_fn(|lane| if value.imprecision.unknown >> lane & 1 == 1 { 0 } else { value.lanes[lane] })
        };
        known.map(|(slot, value)| (slot, firm(value))).collect()
    }

    /// Adds to each lane of a slot, or with nothing to add makes it unknown.
    pub fn skip_ahead(&mut self, slot: Slot, addend: Option<PerLane>) {
        self.guarded.clear();
        let value = match slot {
            Slot::Register(index) => {
                if addend.is_none() {
                    self.written[index] = PartialWrites::default();
                }
                &mut self.values[index]
            }
            Slot::Spilled(address) => self.local.entry(address).or_insert(RegisterValue::all(0, UNKNOWN)),
            Slot::Predicate(index) => {
                if addend.is_none() {
                    (self.predicates[index].imprecision, self.written_predicates[index]) =
                        (UNKNOWN, PartialWrites::default());
                }
                return;
            }
        };
        match addend {
            Some(addend) => value.lanes = std::array::from_fn(|lane| value.lanes[lane].wrapping_add(addend[lane])),
            None => (value.imprecision, value.bounded) = (UNKNOWN, 0),
        }
    }

    pub fn get(&self, register: Register) -> RegisterValue {
        self.under_guard(register).unwrap_or_else(|| self.stored(register))
    }

    pub fn imprecision(&self, register: Register) -> Imprecision {
        self.under_guard(register).map_or_else(|| self.stored_imprecision(register), |value| value.imprecision)
    }

    fn under_guard(&self, register: Register) -> Option<RegisterValue> {
        if self.guard_doubt.lanes() == 0 { None } else { self.guarded.get(register, self.guard, self.mask) }
    }

    fn stored(&self, register: Register) -> RegisterValue {
        index(register).map_or(RegisterValue::exact(0), |index| RegisterValue {
            imprecision: self.stored_imprecision(register),
            ..self.values[index]
        })
    }

    fn stored_imprecision(&self, register: Register) -> Imprecision {
        index(register)
            .map_or(Imprecision::NONE, |index| self.written[index].narrow(self.values[index].imprecision, self.mask))
    }

    pub fn truth(&self, predicate: Predicate) -> PredicateValue {
        let stored = self.predicates[predicate_index(predicate)];
        let truth = if predicate.is_constant() {
            PredicateValue::exact(LaneMask::MAX)
        } else {
            PredicateValue {
                imprecision: self.written_predicates[predicate_index(predicate)].narrow(stored.imprecision, self.mask),
                ..stored
            }
        };
        if predicate.negated { !truth } else { truth }
    }

    /// One word of an operand, without its sign. Of a constant, only `bytes` are wanted.
    pub fn word(&self, operand: Operand, word: u8, bytes: u32, environment: &Environment<'_>) -> RegisterValue {
        match operand {
            Operand::Register { register, .. } => self.get(register.after(word)),
            Operand::Immediate(value) => RegisterValue::exact((value >> (32 * word.min(1))) as u32),
            Operand::Special(special) => environment.special(special),
            Operand::Constant { bank, index, offset, .. } => {
                let index = self.get(index);
                if index.is_constant(self.mask) {
                    environment.constant(
                        bank,
                        index.first(self.mask).wrapping_add_signed(offset).wrapping_add(4 * u32::from(word)),
                        bytes,
                    )
                } else {
                    self.loaded_from(&index)
                }
            }
            Operand::Memory(address) => self.address(address),
            Operand::Target(_) | Operand::Barrier(_) | Operand::Matrices { .. } | Operand::Other => {
                RegisterValue::all(0, UNKNOWN)
            }
        }
    }

    /// The low word of an address.
    pub fn address(&self, address: Address) -> RegisterValue {
        let (base, uniform) = (self.get(address.base), self.get(address.uniform.unwrap_or(Register::Zero)));
        let addend = uniform.lanes[0].wrapping_add_signed(address.offset);
        let sum = |lane: usize| base.lanes[lane].wrapping_mul(address.scale.into()).wrapping_add(addend);
        let interval = base.interval(self.mask).and_then(|interval| interval.times(address.scale.into()));
        RegisterValue::from_fn(base.imprecision | uniform.imprecision, sum).with_interval(interval, self.mask)
    }

    /// Lanes that read one address get one value.
    pub fn loaded_from(&self, address: &RegisterValue) -> RegisterValue {
        let is_uniform = address.is_uniform(self.mask);
        RegisterValue::all(
            0,
            if is_uniform {
                Imprecision::uniform_offset(Taint::WARP_DATA)
            } else {
                Imprecision::unknown(Taint::LANE_DATA)
            },
        )
    }

    pub fn set(&mut self, register: Register, value: &RegisterValue) {
        let Some(index) = index(register) else { return };
        self.guarded.forget_register(register);
        let guarded;
        let value = if self.guard_doubt.lanes() == 0 {
            value
        } else {
            self.guarded.add(register, self.guard, self.mask, *value);
            guarded = value.choose(
                PredicateValue { bits: LaneMask::MAX, imprecision: self.guard_doubt },
                &self.stored(register),
                self.mask,
            );
            &guarded
        };
        let stored = &mut self.values[index];
        if index >= FILE && value.imprecision.unknown != 0 {
            *stored = RegisterValue::all(value.first(self.mask), Imprecision::uniform_offset(value.imprecision.taint));
        } else if index >= FILE || self.mask == self.alive {
            *stored = *value;
            self.written[index] = PartialWrites::default();
        } else {
            let blended = value.choose(PredicateValue::exact(self.mask), stored, self.mask);
            *stored = RegisterValue { bounded: value.bounded & self.mask, interval: value.interval, ..blended };
            self.written[index].add(self.mask, value.imprecision.taint);
        }
    }

    pub fn set_truth(&mut self, predicate: Predicate, truth: PredicateValue) {
        self.guarded.forget_guard(predicate);
        let old = &mut self.predicates[predicate_index(predicate)];
        let mask = if predicate.uniform || self.mask == self.alive { LaneMask::MAX } else { self.mask };
        let imprecision = truth.imprecision | self.guard_doubt;
        self.written_predicates[predicate_index(predicate)].add(mask, imprecision.taint);
        let bits =
            if predicate.uniform { LaneMask::from(truth.bits & self.mask != 0).wrapping_neg() } else { truth.bits };
        *old = PredicateValue {
            bits: bits & mask | old.bits & !mask,
            imprecision: imprecision.blend(mask, old.imprecision),
        };
    }

    pub fn set_unknown(&mut self, register: Register, imprecision: Imprecision) {
        match register {
            // Most instructions end here, and the stand-in of a loose value does not matter.
            Register::General(index) if imprecision.uniform_offset == 0 && self.mask == self.alive => {
                self.guarded.forget_register(register);
                let value = &mut self.values[usize::from(index)];
                (value.imprecision, value.bounded) = (imprecision, 0);
                self.written[usize::from(index)] = PartialWrites::default();
            }
            _ => self.set(register, &RegisterValue::all(0, imprecision)),
        }
    }

    /// Overwrites all that an instruction writes with an unknown.
    pub fn overwrite(&mut self, instruction: &Instruction, imprecision: Imprecision) {
        for register in instruction.overwritten() {
            self.set_unknown(register, imprecision);
        }
        for &predicate in &instruction.sets {
            self.set_truth(predicate, PredicateValue { bits: 0, imprecision });
        }
    }

    /// Gives a load its result. An unsigned byte or half is known to be small.
    pub fn load(&mut self, instruction: &Instruction, imprecision: Imprecision) {
        self.overwrite(instruction, imprecision);
        if let (Some(size), Some(&register)) =
            (instruction.which(&[Modifier::U8, Modifier::U16]), instruction.destinations.first())
        {
            let interval = StridedInterval::of_bits(if size == Modifier::U8 { 0xff } else { 0xffff });
            self.set(register, &RegisterValue::all(0, imprecision).with_interval(Some(interval), self.mask));
        }
    }
}
