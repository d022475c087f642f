//! What each computing instruction does to the registers.

use arrayvec::ArrayVec;

use super::environment::Environment;
use super::registers::Registers;
use super::value::{Doubt, Lanes, Origins, Truth, Value, ballot, doubt_of};
use crate::model::banks::{Mask, lanes};
use crate::profile::LANES;
use crate::sass::Modifier::*;
use crate::sass::{Action, Instruction, Operand, Predicate, Register};

/// Runs an instruction that neither branches nor touches shared memory.
pub fn compute(instruction: &Instruction, registers: &mut Registers, environment: &Environment<'_>) {
    let mut step = Step { instruction, mask: registers.mask, registers, environment };
    if instruction.has(Other) { step.opaque() } else { step.run() }
}

struct Step<'a> {
    instruction: &'a Instruction,
    registers: &'a mut Registers,
    environment: &'a Environment<'a>,
    mask: Mask,
}

/// A 64-bit value.
struct Long {
    low: Value,
    high: Value,
}

impl Long {
    fn lane(&self, lane: usize) -> u64 {
        u64::from(self.high.lanes[lane]) << 32 | u64::from(self.low.lanes[lane])
    }
}

impl Step<'_> {
    fn run(&mut self) {
        let instruction = self.instruction;
        let unsigned = instruction.has(U32);
        match instruction.action() {
            Action::Move | Action::ReadSpecial => self.copy(),
            Action::HalfMultiplyAdd => match (instruction.source(0), instruction.source(1), instruction.source(2)) {
                (Operand::Register { register: Register::Zero, .. }, Operand::ZERO, Operand::Immediate(bits)) => {
                    self.set(0, &Value::exact(bits as u32))
                }
                _ => self.opaque(),
            },
            Action::Add if instruction.has(B64) => self.add_long(),
            Action::Add => self.sum(
                (0..instruction.sources.len())
                    .map(|position| (self.source(position), self.negated(position)))
                    .collect(),
            ),
            Action::MultiplyAdd => self.multiply_add(),
            Action::ShiftAdd => self.shift_add(),
            Action::FunnelShift => self.funnel_shift(),
            Action::Logic => self.logic(),
            Action::PredicateLogic if instruction.tests.len() == 3 => {
                let inputs = [0, 1, 2].map(|position| self.test(position));
                (0..2).for_each(|position| {
                    self.set_truth(position, Truth::logic(self.immediate(position) as u8, inputs))
                });
            }
            Action::Compare => self.compare(),
            Action::Select => {
                let word = |word| self.word(0, word).choose(self.test(0), &self.word(1, word), self.mask);
                let [low, high] = [word(0), if instruction.has(B64) { word(1) } else { Value::exact(0) }];
                self.set_long(&Long { low, high });
            }
            Action::MinMax { after_add } => self.min_max(after_add),
            Action::Permute => self.map(|[a, selector, b]| permute(a, b, selector)),
            Action::Absolute => self.map(|[a]| (a as i32).unsigned_abs()),
            Action::Extend => {
                self.map(|[a, bits]| extend(a, if instruction.has(W) { bits % 32 } else { bits }, !unsigned))
            }
            Action::BitMask if !instruction.has(W) => {
                self.map(|[at, bits]| extend(u32::MAX, bits, false).checked_shl(at).unwrap_or(0))
            }
            Action::CountBits | Action::FindBit => {
                let flip = u32::from(self.negated(0)).wrapping_neg();
                let highest = |a: u32| (if unsigned || a as i32 >= 0 { a } else { !a }).checked_ilog2();
                let place = |bit: u32| if instruction.has(Sh) { 31 - bit } else { bit };
                let counts = instruction.action() == Action::CountBits;
                self.map(
                    |[a]| if counts { (a ^ flip).count_ones() } else { highest(a ^ flip).map_or(u32::MAX, place) },
                );
            }
            Action::ReverseBits => self.map(|[a]| a.reverse_bits()),
            Action::IntToFloat => self.map(|[a]| {
                to_float(if unsigned { a.into() } else { (a as i32).into() }, instruction.has(Rp)).to_bits()
            }),
            Action::Transcendental if !self.negated(0) => self.map(|[a]| f32::from_bits(a).recip().to_bits()),
            Action::FloatToInt if instruction.has(Trunc) && !self.negated(0) => {
                self.map(|[a]| if unsigned { f32::from_bits(a) as u32 } else { f32::from_bits(a) as i32 as u32 });
            }
            Action::PredicatesToRegister => self.pack_predicates(),
            Action::RegisterToPredicates => {
                let (packed, first) = (self.source(0), self.first_packed_bit());
                let doubt = doubt_of(&[&packed], self.mask);
                for predicate in self.packed_predicates() {
                    self.registers.set_truth(
                        predicate,
                        Truth { bits: ballot(|lane| packed.lanes[lane] >> (first + predicate.index) & 1 == 1), doubt },
                    );
                }
            }
            Action::Vote => self.vote(),
            Action::Shuffle => self.shuffle(),
            Action::ToUniform => {
                let value = self.source(0);
                self.set(0, &Value::all(value.first(self.mask), value.doubt));
                self.set_truth(0, Truth { bits: 0, doubt: Doubt::shifted(Origins::UNCOMPUTED) });
            }
            Action::Elect => {
                self.set(0, &Value::exact(self.mask.trailing_zeros()));
                self.set_truth(0, Truth::exact(self.mask & self.mask.wrapping_neg()));
            }
            Action::LoadLocal | Action::StoreLocal => self.spill(),
            Action::Data if instruction.sources.len() == 1 => {
                let doubt = self.registers.loaded_from(&self.source(0)).doubt;
                self.registers.overwrite(instruction, doubt);
            }
            Action::Data => self.registers.overwrite(instruction, Doubt::loose(Origins::DATA)),
            _ => self.opaque(),
        }
    }

    fn word(&self, position: usize, word: u8) -> Value {
        self.registers.word(self.instruction.source(position), word, self.environment)
    }

    fn source(&self, position: usize) -> Value {
        self.word(position, 0)
    }

    fn long(&self, position: usize) -> Long {
        Long { low: self.word(position, 0), high: self.word(position, 1) }
    }

    fn negated(&self, position: usize) -> bool {
        matches!(
            self.instruction.source(position),
            Operand::Register { negated: true, .. } | Operand::Constant { negated: true, .. }
        )
    }

    fn immediate(&self, position: usize) -> u32 {
        if let Operand::Immediate(value) = self.instruction.source(position) { value as u32 } else { 0 }
    }

    fn test(&self, position: usize) -> Truth {
        self.registers.truth(self.instruction.test(position))
    }

    fn set(&mut self, word: u8, value: &Value) {
        if let Some(first) = self.instruction.destinations.first().filter(|_| word < self.instruction.width()) {
            self.registers.set(first.after(word), value);
        }
    }

    fn set_long(&mut self, value: &Long) {
        self.set(0, &value.low);
        self.set(1, &value.high);
    }

    fn sets(&self, position: usize) -> Option<Predicate> {
        self.instruction.sets.get(position).copied().filter(|predicate| !predicate.is_constant())
    }

    fn set_truth(&mut self, position: usize, truth: Truth) {
        self.sets(position).into_iter().for_each(|predicate| self.registers.set_truth(predicate, truth));
    }

    /// Any function of the first `N` sources.
    fn map<const N: usize>(&mut self, function: impl Fn([u32; N]) -> u32) {
        let inputs: [Value; N] = std::array::from_fn(|position| self.source(position));
        let doubt = doubt_of(&inputs.each_ref(), self.mask);
        self.set(0, &Value::from_fn(doubt, |lane| function(inputs.each_ref().map(|input| input.lanes[lane]))));
    }

    fn opaque(&mut self) {
        let mut doubt = Doubt::shifted(Origins::UNCOMPUTED);
        for &source in &self.instruction.sources {
            doubt = doubt
                | if let Operand::Register { register, .. } = source {
                    self.registers.doubt(register)
                } else {
                    Doubt::NONE
                };
        }
        // The sources of most such instructions are not all decoded, so none is taken to be uniform.
        self.registers.overwrite(self.instruction, Doubt::loose(doubt.origins));
    }

    fn copy(&mut self) {
        let words: ArrayVec<Value, 4> = (0..self.instruction.width().min(4)).map(|word| self.word(0, word)).collect();
        for (word, mut value) in (0..).zip(words) {
            if let (Operand::Constant { offset, .. }, bytes @ ..4) =
                (self.instruction.source(0), self.instruction.bytes())
            {
                let signed = self.instruction.which(&[S8, S16]).is_some();
                value.lanes = value.lanes.map(|whole| extend(whole >> (8 * (offset & 3)), 8 * bytes, signed));
            }
            self.set(word, &value);
        }
    }

    /// Adds terms, some negated, and the incoming carries; sets the outgoing ones.
    fn sum(&mut self, terms: ArrayVec<(Value, bool), 4>) {
        let extended = self.instruction.has(X);
        let mut totals: Lanes<u64> = [0; LANES];
        let mut doubt = Doubt::NONE;
        for (term, negated) in &terms {
            let (flip, one) = (u32::from(*negated).wrapping_neg(), u64::from(*negated && !extended));
            totals.iter_mut().zip(term.lanes).for_each(|(total, term)| *total += u64::from(term ^ flip) + one);
            doubt = doubt | term.doubt;
        }
        for carry in (0..self.instruction.tests.len()).filter(|_| extended).map(|position| self.test(position)) {
            totals.iter_mut().enumerate().for_each(|(lane, total)| *total += u64::from(carry.bits >> lane & 1));
            doubt = doubt | carry.doubt;
        }
        let result = Value::from_fn(doubt, |lane| totals[lane] as u32);
        for position in (0..2).filter(|&position| self.sets(position).is_some()).collect::<ArrayVec<_, 2>>() {
            let bits = ballot(|lane| totals[lane] >> 32 > position as u64);
            self.set_truth(position, Truth { bits, doubt: doubt_of(&[&result], self.mask) });
        }
        self.set(0, &result);
    }

    /// The high word of a sum takes a carry that an unknown addend can change.
    fn split(&self, totals: Lanes<u64>, low_doubt: Doubt, high_doubt: Doubt) -> Long {
        let low = Value::from_fn(low_doubt, |lane| totals[lane] as u32);
        Long {
            high: Value::from_fn(doubt_of(&[&low], self.mask) | high_doubt, |lane| (totals[lane] >> 32) as u32),
            low,
        }
    }

    fn add_long(&mut self) {
        let (mut totals, mut low, mut high) = ([0_u64; LANES], Doubt::NONE, Doubt::NONE);
        for position in 0..self.instruction.sources.len() {
            let (term, sign) = (self.long(position), if self.negated(position) { u64::MAX } else { 1 });
            (0..LANES).for_each(|lane| totals[lane] = totals[lane].wrapping_add(term.lane(lane).wrapping_mul(sign)));
            (low, high) = (low | term.low.doubt, high | term.high.doubt);
        }
        self.finish_long(&self.split(totals, low, high));
    }

    /// Replay does not follow the carries of 64-bit sums, which only global addresses use.
    fn finish_long(&mut self, result: &Long) {
        let doubt = Doubt::loose(Origins::UNCOMPUTED | result.high.doubt.origins);
        if self.instruction.has(X) {
            return self.registers.overwrite(self.instruction, doubt);
        }
        if self.instruction.has(Hi) {
            self.set(0, &result.high)
        } else {
            self.set_long(result)
        }
        (0..2).for_each(|position| self.set_truth(position, Truth { bits: 0, doubt }));
    }

    fn multiply_add(&mut self) {
        let (a, b) = (self.source(0), self.source(1));
        let doubt = (a.doubt | b.doubt).scrambled(|| {
            a.is_constant(self.mask) || b.is_constant(self.mask) || a.is_uniform(self.mask) && b.is_uniform(self.mask)
        });
        if self.instruction.which(&[Wide, Hi]).is_none() {
            let product = Value::from_fn(doubt, |lane| a.lanes[lane].wrapping_mul(b.lanes[lane]));
            return self.sum(
                [(product, self.negated(0) != self.negated(1)), (self.source(2), self.negated(2))]
                    .into_iter()
                    .collect(),
            );
        }
        let (c, sign) = (self.long(2), if self.negated(2) { u64::MAX } else { 1 });
        let widen = |word: u32| if self.instruction.has(U32) { u64::from(word) } else { word as i32 as u64 };
        let totals = std::array::from_fn(|lane| {
            widen(a.lanes[lane]).wrapping_mul(widen(b.lanes[lane])).wrapping_add(c.lane(lane).wrapping_mul(sign))
        });
        self.finish_long(&self.split(totals, doubt | c.low.doubt, c.high.doubt));
    }

    fn shift_add(&mut self) {
        let (a, shift) = (self.source(0), self.immediate(self.instruction.sources.len().saturating_sub(1)) % 32);
        let shifted = if self.instruction.has(Hi) {
            let high = if self.instruction.has(Sx32) {
                Value::from_fn(a.doubt, |lane| (a.lanes[lane] as i32 >> 31) as u32)
            } else {
                self.source(2)
            };
            let pair = Long { low: a, high };
            Value::from_fn(doubt_of(&[&pair.low, &pair.high], self.mask), |lane| {
                (pair.lane(lane) << shift >> 32) as u32
            })
        } else {
            Value::from_fn(a.doubt, |lane| a.lanes[lane] << shift)
        };
        self.sum([(shifted, self.negated(0)), (self.source(1), self.negated(1))].into_iter().collect());
    }

    fn funnel_shift(&mut self) {
        let has = |modifier| self.instruction.has(modifier);
        let (pair, amount) = (Long { low: self.source(0), high: self.source(2) }, self.source(1));
        let (most, left, high) = (if has(U64) || has(S64) { 64 } else { 32 }, has(L), has(Hi));
        let (wraps, signed) = (has(W), !has(U32) && !has(U64));
        let doubt = if left && !high && amount.is_constant(self.mask) {
            pair.low.doubt
        } else {
            doubt_of(&[&pair.low, &amount, &pair.high], self.mask)
        };
        let shift = |lane: usize| {
            let bits = if wraps { amount.lanes[lane] % most } else { amount.lanes[lane].min(most) };
            let shifted = match (left, signed) {
                (true, _) => pair.lane(lane).unbounded_shl(bits),
                (false, true) => (pair.lane(lane) as i64).unbounded_shr(bits) as u64,
                (false, false) => pair.lane(lane).unbounded_shr(bits),
            };
            (if high { shifted >> 32 } else { shifted }) as u32
        };
        self.set(0, &Value::from_fn(doubt, shift));
    }

    fn logic(&mut self) {
        let ([a, b, c], table) = ([0, 1, 2].map(|position| self.source(position)), self.immediate(3));
        let rows: [u32; 8] = std::array::from_fn(|row| (table >> row & 1).wrapping_neg());
        let pick = |by: u32, if_clear: u32, if_set: u32| by & if_set | !by & if_clear;
        let result = Value::from_fn(doubt_of(&[&a, &b, &c], self.mask), |lane| {
            let by_c = |row: usize| pick(c.lanes[lane], rows[row], rows[row + 1]);
            pick(a.lanes[lane], pick(b.lanes[lane], by_c(0), by_c(2)), pick(b.lanes[lane], by_c(4), by_c(6)))
        });
        if self.sets(0).is_some() {
            let zero = Truth { bits: ballot(|lane| result.lanes[lane] == 0), doubt: result.doubt };
            self.set_truth(0, !zero.and(!self.test(0)));
        }
        self.set(0, &result);
    }

    fn compare(&mut self) {
        let instruction = self.instruction;
        let bias = if instruction.has(U32) { 0 } else { 1 << 31 };
        let order = |a: &Value, b: &Value, bias: u32| {
            (
                ballot(|lane| a.lanes[lane] ^ bias < b.lanes[lane] ^ bias),
                ballot(|lane| a.lanes[lane] == b.lanes[lane]),
                doubt_of(&[a, b], self.mask),
            )
        };
        let (mut less, mut equal, mut doubt) =
            order(&self.source(0), &self.source(1), if instruction.has(B64) { 0 } else { bias });
        if instruction.has(B64) {
            let (high_less, high_equal, high_doubt) = order(&self.word(0, 1), &self.word(1, 1), bias);
            (less, equal, doubt) = (high_less | high_equal & less, high_equal & equal, doubt | high_doubt);
        }
        let mut bits = match instruction.which(&[Lt, Eq, Le, Gt, Ne, Ge, T]) {
            Some(Lt) => less,
            Some(Eq) => equal,
            Some(Le) => less | equal,
            Some(Gt) => !(less | equal),
            Some(Ne) => !equal,
            Some(Ge) => !less,
            Some(_) => Mask::MAX,
            None => 0,
        };
        if instruction.has(Ex) {
            // Equal high words leave the matter to the low ones.
            let low = self.test(1);
            (bits, doubt) = (equal & low.bits | !equal & bits, doubt | low.doubt);
        }
        let (relation, other) = (Truth { bits, doubt }, self.test(0));
        let combine = |relation: Truth| match instruction.which(&[Or, Xor]) {
            Some(Or) => !(!relation).and(!other),
            Some(_) => Truth::logic(0x3c, [relation, other, Truth::exact(0)]),
            None => relation.and(other),
        };
        self.set_truth(0, combine(relation));
        if self.sets(1).is_some() {
            self.set_truth(1, combine(!relation));
        }
    }

    fn min_max(&mut self, after_add: bool) {
        let signed = |position| {
            let (value, sign) = (self.source(position), if self.negated(position) { u32::MAX } else { 1 });
            Value::from_fn(value.doubt, |lane| value.lanes[lane].wrapping_mul(sign))
        };
        let (a, b, least) = (signed(0), signed(1), self.test(0));
        let c = if self.instruction.sources.len() > 2 { signed(2) } else { b };
        let bias = if self.instruction.has(U32) { 0 } else { 1 << 31 };
        let result = Value::from_fn(doubt_of(&[&a, &b, &c], self.mask) | least.doubt, |lane| {
            let extreme = |x: u32, y: u32| if (x ^ bias < y ^ bias) == (least.bits >> lane & 1 == 1) { x } else { y };
            let (a, b) = (a.lanes[lane], b.lanes[lane]);
            extreme(if after_add { a.wrapping_add(b) } else { extreme(a, b) }, c.lanes[lane])
        });
        (0..2)
            .for_each(|position| self.set_truth(position, Truth { bits: 0, doubt: Doubt::loose(Origins::UNCOMPUTED) }));
        self.set(0, &result);
    }

    fn first_packed_bit(&self) -> u8 {
        [B1, B2, B3].iter().position(|&byte| self.instruction.has(byte)).map_or(0, |byte| 8 * (byte as u8 + 1))
    }

    fn packed_predicates(&self) -> impl Iterator<Item = Predicate> + use<> {
        let (chosen, uniform) = (self.source(1).first(self.mask), self.instruction.is_uniform());
        (0..Predicate::TRUE.index)
            .filter(move |index| chosen >> index & 1 == 1)
            .map(move |index| Predicate::new(index, uniform, false))
    }

    fn pack_predicates(&mut self) {
        let mut packed = self.source(0);
        for predicate in self.packed_predicates() {
            let (truth, bit) = (self.registers.truth(predicate).as_value(), self.first_packed_bit() + predicate.index);
            packed = Value::from_fn(doubt_of(&[&packed, &truth], self.mask), |lane| {
                packed.lanes[lane] & !(1 << bit) | truth.lanes[lane] << bit
            });
        }
        self.set(0, &packed);
    }

    fn vote(&mut self) {
        let truth = self.test(0);
        let doubt = if truth.doubt.lanes() == 0 { Doubt::NONE } else { Doubt::shifted(truth.doubt.origins) };
        let (ayes, has) = (truth.bits & self.mask, |modifier| self.instruction.has(modifier));
        let carried = ayes == self.mask || has(Any) && ayes != 0 || has(Eq) && ayes == 0;
        self.set(0, &Value::all(ayes, doubt));
        self.set_truth(0, Truth { bits: Mask::from(carried).wrapping_neg(), doubt });
    }

    fn shuffle(&mut self) {
        let [value, other, control] = [0, 1, 2].map(|position| self.source(position));
        let mode = self.instruction.which(&[Up, Down, Bfly]);
        let from: Lanes<Option<usize>> = std::array::from_fn(|lane| {
            let (lane, other, segment) =
                (lane as i32, (other.lanes[lane] & 31) as i32, (control.lanes[lane] >> 8 & 31) as i32);
            let bound = lane & segment | (control.lanes[lane as usize] & 31) as i32 & !segment;
            let from = match mode {
                Some(Up) => return Some(lane - other).filter(|&from| from >= bound).map(|from| from as usize),
                Some(Down) => lane + other,
                Some(_) => lane ^ other,
                None => lane & segment | other & !segment,
            };
            (from <= bound).then_some(from as usize)
        });
        let route = (other.doubt | control.doubt).scrambled(|| false);
        let source = |lane: usize| from[lane].unwrap_or(lane);
        let broadcast = lanes(self.mask).all(|lane| source(lane) == source(self.mask.trailing_zeros() as usize));
        let doubt = match value.doubt {
            Doubt { loose: 0, .. } => value.doubt,
            Doubt { origins, .. } if broadcast => Doubt::shifted(origins),
            Doubt { origins, .. } => Doubt::loose(origins),
        };
        self.set_truth(0, Truth { bits: ballot(|lane| from[lane].is_some()), doubt: route });
        self.set(0, &Value::from_fn(doubt | route, |lane| value.lanes[source(lane)]));
    }

    /// Follows whole words at one address for all lanes, which is how registers are spilled.
    fn spill(&mut self) {
        const MOST_WORDS: usize = 4096;
        let (address, bytes) = (self.source(0), self.instruction.bytes());
        let first = address.is_constant(self.mask).then(|| address.first(self.mask));
        let unknown = Value::all(0, Doubt::loose(Origins::UNCOMPUTED));
        for word in 0..bytes.div_ceil(4) as u8 {
            let place = first.map(|first| (first & !3).wrapping_add(4 * u32::from(word)));
            let old =
                *place.and_then(|place| self.registers.local.get(&place)).filter(|_| bytes >= 4).unwrap_or(&unknown);
            match place {
                _ if self.instruction.action() == Action::LoadLocal => {
                    self.set(word, &Value { doubt: old.doubt.within(self.mask), ..old })
                }
                Some(place) if self.registers.local.len() < MOST_WORDS => {
                    let stored = if bytes < 4 {
                        unknown
                    } else {
                        self.word(1, word).choose(Truth::exact(self.mask), &old, self.mask)
                    };
                    self.registers.local.insert(place, stored);
                }
                _ => self.registers.local.clear(),
            }
        }
    }
}

/// The low `bits` of a word, extended by zeros or by their sign.
fn extend(word: u32, bits: u32, signed: bool) -> u32 {
    let spare = 32_u32.saturating_sub(bits);
    let top = word.unbounded_shl(spare);
    if signed { (top as i32).unbounded_shr(spare) as u32 } else { top.unbounded_shr(spare) }
}

/// Each nibble of `selector` picks a byte of `b:a`, or with its high bit that byte's sign.
fn permute(a: u32, b: u32, selector: u32) -> u32 {
    let bytes = (u64::from(b) << 32 | u64::from(a)).to_le_bytes();
    u32::from_le_bytes([0, 4, 8, 12].map(|at| {
        let byte = bytes[(selector >> at & 7) as usize];
        if selector >> at & 8 == 0 { byte } else { (byte as i8 >> 7) as u8 }
    }))
}

fn to_float(exact: f64, round_up: bool) -> f32 {
    let nearest = exact as f32;
    if round_up && f64::from(nearest) < exact { nearest.next_up() } else { nearest }
}
