//! 128 bits to an instruction, by the opcode table.

use std::sync::LazyLock;

use super::encoding::{Encoding, MatrixElement, OperandField};
use super::instruction::{Address, Instruction, MatrixProduct, Operand, Predicate, Register, SpecialRegister};
use super::modifier::Modifier;
use super::table::{TABLE, UNLISTED};
use crate::profile::{Arch, INSTRUCTION_BYTES, Offset};

/// Set where an address has a uniform register.
const HAS_UNIFORM: u8 = 91;

pub fn knows(arch: Arch) -> bool {
    matches!(arch.0, 70 | 72 | 75 | 80 | 86..=90 | 100 | 101 | 103 | 110 | 120 | 121)
}

pub fn decode(bits: u128, arch: Arch, offset: Offset) -> Option<Instruction> {
    static BY_CODE: LazyLock<Vec<Vec<&Encoding>>> = LazyLock::new(|| {
        let mut rows = vec![Vec::new(); 1 << 9];
        TABLE.iter().for_each(|row| rows[usize::from(row.code)].push(row));
        rows
    });
    let form = (bits >> 9 & 7) as u8;
    let fits = |row: &&Encoding| {
        row.forms >> form & 1 == 1
            && (row.archs.0..=row.archs.1).contains(&arch.0)
            && bits & row.selector.0 == row.selector.1
    };
    let encoding = BY_CODE[bits as usize & 0x1ff].iter().copied().find(fits).filter(|_| knows(arch))?;
    let word = InstructionWord { bits, arch, form, encoding };

    let mut instruction = Instruction::new(encoding, word.predicate(12, encoding.uniform));
    for &(at, choices) in encoding.picks {
        instruction.modifiers.insert(choices[word.field(at, choices.len().ilog2() as u8) as usize]);
    }
    encoding.fields.iter().for_each(|&field| word.read(field, offset, &mut instruction));
    Some(instruction)
}

/// Stands in for an opcode that the table lacks. It overwrites all that the usual fields could name.
pub fn unlisted(bits: u128, arch: Arch) -> Instruction {
    let word = InstructionWord { bits, arch, form: 0, encoding: &UNLISTED };
    let mut instruction = Instruction::new(&UNLISTED, Predicate::TRUE);
    instruction.modifiers.insert(Modifier::Other);
    for uniform in [false, true] {
        instruction.destinations.push(word.register(16, uniform));
        instruction.sets.extend([81, 84].map(|at| Predicate::new(word.field(at, 3) as u8, uniform, false)));
    }
    instruction
}

struct InstructionWord {
    bits: u128,
    arch: Arch,
    /// Says which of the second and third source is not a register, and what it is.
    form: u8,
    encoding: &'static Encoding,
}

impl InstructionWord {
    fn field(&self, at: u8, width: u8) -> u64 {
        (self.bits >> at & ((1 << width) - 1)) as u64
    }

    fn signed(&self, at: u8, width: u8) -> i64 {
        (self.field(at, width) as i64) << (64 - width) >> (64 - width)
    }

    fn flag(&self, at: u8) -> bool {
        self.field(at, 1) == 1
    }

    fn predicate(&self, at: u8, uniform: bool) -> Predicate {
        Predicate::new(self.field(at, 3) as u8, uniform, self.flag(at + 3))
    }

    fn register(&self, at: u8, uniform: bool) -> Register {
        let width = if uniform && self.arch.0 < 100 { 6 } else { 8 };
        match self.field(at, width) as u8 {
            index if index.count_ones() == u32::from(width) => Register::Zero,
            index if uniform => Register::Uniform(index),
            index => Register::General(index),
        }
    }

    fn operand(&self, at: u8, uniform: bool, sign: u8) -> Operand {
        Operand::Register { register: self.register(at, uniform), negated: self.encoding.negates && self.flag(sign) }
    }

    /// The source in bits 32..64, which alone can be something other than a register.
    fn flexible(&self) -> Operand {
        match self.form {
            2 | 4 => Operand::Immediate(self.signed(32, 32)),
            // sm_120 has no constant operands, and spends their form on 64-bit registers.
            3 if self.arch.0 >= 120 => self.operand(32, self.encoding.uniform, 63),
            3 | 5 if self.flag(HAS_UNIFORM) => Operand::Other,
            3 | 5 => self.constant(Register::Zero, self.encoding.negates && self.flag(63)),
            form => self.operand(32, self.encoding.uniform || form >= 6, 63),
        }
    }

    fn constant(&self, index: Register, negated: bool) -> Operand {
        let offset =
            if self.encoding.uniform && self.arch.0 >= 100 { self.signed(37, 17) } else { self.signed(38, 16) };
        Operand::Constant { bank: self.field(54, 5) as u8, index, offset: offset as i32, negated }
    }

    /// The second and the third source.
    fn pair(&self) -> [Operand; 2] {
        let fixed = self.operand(64, self.encoding.uniform, 75);
        if matches!(self.form, 2 | 3 | 7) { [fixed, self.flexible()] } else { [self.flexible(), fixed] }
    }

    fn short_address(&self, uniform_at: u8) -> Address {
        Address {
            base: self.register(24, false),
            uniform: self.flag(HAS_UNIFORM).then(|| self.register(uniform_at, true)),
            offset: self.signed(40, 24) as i32,
            ..Address::ZERO
        }
    }

    /// A 64-bit address. Its uniform register is an addend, or a descriptor that sm_8x does not print.
    fn long_address(&self, uniform: Option<Register>, is_descriptor: bool, offset: i64) -> Address {
        Address {
            base: self.register(24, false),
            wide: self.flag(HAS_UNIFORM),
            uniform: uniform.filter(|_| !is_descriptor),
            descriptor: uniform.filter(|_| is_descriptor && self.arch.0 >= 90),
            offset: offset as i32,
            ..Address::ZERO
        }
    }

    fn copy_addresses(&self) -> [Address; 2] {
        let (uniform, is_descriptor) = (self.register(64, true), self.flag(76));
        let on_shared = self.form == 6;
        let to = Address {
            base: self.register(16, false),
            uniform: on_shared.then_some(uniform),
            offset: self.signed(44, 20) as i32,
            ..Address::ZERO
        };
        let uniform = if on_shared { is_descriptor.then(|| uniform.after(1)) } else { Some(uniform) };
        [to, self.long_address(uniform, is_descriptor, self.signed(32, 12))]
    }

    fn target(&self, offset: Offset) -> Operand {
        let words =
            if self.arch.0 >= 90 { self.signed(34, 48) << 8 | self.field(16, 8) as i64 } else { self.signed(34, 48) };
        let target = i64::from(offset.0) + i64::from(INSTRUCTION_BYTES) + words * 4;
        target.try_into().map_or(Operand::Other, |target| Operand::Target(Offset(target)))
    }

    fn product(&self, element: MatrixElement) -> MatrixProduct {
        const QUARTERS: [&str; 4] = [".E4M3.E4M3", ".E5M2.E4M3", ".E4M3.E5M2", ".E5M2.E5M2"];
        const BYTES: [[&str; 4]; 2] =
            [[".U8.U8", ".U8.U8.SAT", ".S8.U8", ".S8.U8.SAT"], [".U8.S8", ".U8.S8.SAT", ".S8.S8", ".S8.S8.SAT"]];
        let number = self.field(53, 5) as u16;
        // Products of integers have 8, 16, 24 or 32 columns, or a larger multiple of 16.
        let sparse = |number: u16| if number < 4 { (number + 1) * 8 } else { (number - 1) * 16 };
        let (columns, depth, suffix) = match element {
            MatrixElement::Half => ((number + 1) * 8, if self.flag(58) { 8 } else { 16 }, ""),
            MatrixElement::Quarter => ((number + 1) * 8, 32, QUARTERS[self.field(76, 2) as usize]),
            MatrixElement::Byte => (
                sparse(self.field(53, 6) as u16 / 3),
                32,
                BYTES[usize::from(self.flag(82))][self.field(75, 2) as usize],
            ),
            MatrixElement::Bit => (sparse(number), 256, ".AND.POPC"),
        };
        MatrixProduct { columns, depth, suffix }
    }

    fn tensor_memory_width(&self) -> u8 {
        let of_shape: u32 = if self.flag(87) { 1 } else { [2, 4, 1, 1][self.field(81, 2) as usize] };
        (of_shape << self.field(83, 3)).min(128) as u8
    }

    /// Whether a source of float arithmetic stands for its absolute value.
    fn is_absolute(&self, field: OperandField, source: Operand) -> bool {
        let is_third_flexible = matches!(self.form, 2 | 3 | 7);
        match field {
            _ if !self.encoding.floats || matches!(source, Operand::Immediate(_)) => false,
            OperandField::A => self.flag(73),
            OperandField::B if is_third_flexible => self.flag(74),
            OperandField::C if !is_third_flexible => self.flag(74),
            _ => self.flag(62),
        }
    }

    fn matrices(&self, element: MatrixElement, instruction: &mut Instruction) {
        instruction.product = Some(self.product(element));
        instruction.commits = self.field(84, 3) == 0;
        let a_in_registers = self.form == 6;
        instruction.sources.extend(a_in_registers.then(|| self.operand(24, false, 0)));
        let first = self.register(if a_in_registers { 32 } else { 24 }, true);
        instruction.sources.push(Operand::Matrices { first, transposed: [self.flag(61), self.flag(62)] });
        instruction.sources.push(self.operand(64, false, 0));
        // This predicate's number is stored inverted.
        instruction.tests.push(Predicate::new(7 - self.field(87, 3) as u8, true, self.flag(90)));
    }

    fn read(&self, field: OperandField, offset: Offset, instruction: &mut Instruction) {
        let uniform = self.encoding.uniform;
        let optional = |at| self.flag(HAS_UNIFORM).then(|| self.register(at, true));
        let source = match field {
            OperandField::Destination(at) => return instruction.destinations.push(self.register(at, uniform)),
            OperandField::UniformDestination => return instruction.destinations.push(self.register(16, true)),
            OperandField::Set(at) => {
                return instruction.sets.push(Predicate::new(self.field(at, 3) as u8, uniform, false));
            }
            OperandField::UniformSet => {
                return instruction.sets.push(Predicate::new(self.field(81, 3) as u8, true, false));
            }
            OperandField::Carry(_) if instruction.which(&[Modifier::X, Modifier::Ex]).is_none() => return,
            OperandField::Test(at) | OperandField::Carry(at) => {
                return instruction.tests.push(self.predicate(at, uniform));
            }
            OperandField::UniformTest(at) => return instruction.tests.push(self.predicate(at, true)),
            OperandField::MixedTest => return instruction.tests.push(self.predicate(68, uniform || self.flag(67))),
            OperandField::Matrices(element) => return self.matrices(element, instruction),
            OperandField::TensorMemoryWidth => return instruction.counted_width = Some(self.tensor_memory_width()),
            OperandField::CopyAddresses => {
                return instruction.sources.extend(self.copy_addresses().map(Operand::Memory));
            }
            OperandField::ShuffleControl => {
                let either = |immediate, at, width, register| {
                    if immediate {
                        Operand::Immediate(self.field(at, width) as i64)
                    } else {
                        self.operand(register, false, 0)
                    }
                };
                let controls =
                    [either(matches!(self.form, 4 | 7), 53, 5, 32), either(matches!(self.form, 2 | 7), 40, 13, 64)];
                return instruction.sources.extend(controls);
            }
            OperandField::HighC if !instruction.has(Modifier::Hi) || instruction.has(Modifier::Sx32) => return,
            // `LEA` keeps its shift where others keep this source's sign.
            OperandField::HighC if !matches!(self.form, 2 | 3 | 7) => {
                Operand::Register { register: self.register(64, uniform), negated: false }
            }
            OperandField::A => self.operand(24, uniform, 72),
            OperandField::B => self.pair()[0],
            OperandField::C | OperandField::HighC => self.pair()[1],
            OperandField::Second => self.flexible(),
            OperandField::Register(at) => Operand::Register { register: self.register(at, false), negated: false },
            OperandField::Bits(at, width) => Operand::Immediate(self.field(at, width) as i64),
            OperandField::TruthTable => Operand::Immediate((self.field(72, 5) << 3 | self.field(64, 3)) as i64),
            OperandField::Constant => self.constant(self.register(24, uniform), false),
            OperandField::Special => {
                SpecialRegister::from_repr(self.field(72, 8) as u8).map_or(Operand::Other, Operand::Special)
            }
            OperandField::ShortAddress(at) => Operand::Memory(self.short_address(at)),
            OperandField::ScaledAddress(at) => {
                Operand::Memory(Address { scale: [1, 4, 8, 16][self.field(78, 2) as usize], ..self.short_address(at) })
            }
            OperandField::GenericAddress(at) => {
                let displacement = if self.flag(HAS_UNIFORM) { self.signed(40, 24) } else { self.signed(32, 32) };
                Operand::Memory(self.long_address(optional(at), self.arch.0 >= 80 && self.flag(76), displacement))
            }
            OperandField::AtomicAddress => {
                let is_descriptor = self.arch.0 >= 100 || self.arch.0 >= 80 && self.flag(71);
                Operand::Memory(self.long_address(optional(64), is_descriptor, self.signed(40, 24)))
            }
            OperandField::UniformAddress(at) => {
                Operand::Memory(Address { uniform: Some(self.register(at, true)), ..Address::ZERO })
            }
            OperandField::Target => self.target(offset),
            OperandField::Barrier => Operand::Barrier(self.field(16, 4) as u8),
        };
        instruction.absolute[instruction.sources.len()] = self.is_absolute(field, source);
        instruction.sources.push(source);
    }
}
