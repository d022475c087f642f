//! A line of SASS, as nvdisasm and ncu print it, to an instruction.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use super::encoding::{Action, Encoding, OperandField};
use super::instruction::{Address, Instruction, MatrixProduct, Operand, Predicate, Register};
use super::modifier::Modifier;
use super::table::{TABLE, UNLISTED};
use crate::profile::Offset;

/// Suffixes that change nothing that replay computes, such as the aliases of `IMAD`.
const WITHOUT_EFFECT: &[&str] = &[
    "MOV",
    "IADD",
    "SHL",
    "LUT",
    "MMA",
    "FTZ",
    "NTZ",
    "REL",
    "ABS",
    "NOINC",
    "NODEC",
    "RECONVERGENT",
    "RELIABLE",
    "LU",
    "TRAP",
    "1",
];

/// The rows of a mnemonic differ in their operands, so text may have the most of each.
struct Mnemonic {
    encoding: &'static Encoding,
    destinations: usize,
    sets: usize,
}

impl Mnemonic {
    fn new(encoding: &'static Encoding) -> Self {
        let count = |wanted: fn(&&OperandField) -> bool| encoding.fields.iter().filter(wanted).count();
        Self {
            encoding,
            destinations: count(|field| {
                matches!(field, OperandField::Destination(_) | OperandField::UniformDestination)
            }),
            sets: count(|field| matches!(field, OperandField::Set(_) | OperandField::UniformSet)),
        }
    }
}

static MNEMONICS: LazyLock<FxHashMap<&str, Mnemonic>> = LazyLock::new(|| {
    let mut mnemonics = FxHashMap::default();
    for row in TABLE.iter().chain([&UNLISTED]) {
        let other = Mnemonic::new(row);
        let first = mnemonics.entry(row.name).or_insert(Mnemonic::new(row));
        first.sets = first.sets.max(other.sets);
        first.destinations = first.destinations.max(other.destinations.min(1));
    }
    mnemonics
});

/// Branch targets in `line` count from `base`.
pub fn parse(line: &str, base: u64) -> Option<Instruction> {
    let line = line.trim().trim_end_matches(';');
    let (guard, line) = match line.strip_prefix('@') {
        Some(guarded) => {
            guarded.split_once(' ').and_then(|(guard, rest)| Some((predicate(guard)?, rest.trim_start())))?
        }
        None => (Predicate::TRUE, line),
    };
    let (opcode, operands) = line.split_once(' ').unwrap_or((line, ""));
    // nvdisasm prints this flag of a wgmma as an operand, and ncu's pages as a suffix of the last one.
    let commits = operands.strip_suffix("gsb0").map(|rest| rest.trim_end_matches(['.', ',', ' ']));
    let operands = commits.unwrap_or(operands);
    let mut suffixes = opcode.split('.');
    let name = suffixes.next().filter(|name| name.starts_with(|c: char| c.is_ascii_uppercase()))?;
    let mnemonic = MNEMONICS.get(name).or(MNEMONICS.get(UNLISTED.name))?;
    let mut instruction = Instruction::new(mnemonic.encoding, guard);
    instruction.commits = commits.is_some();
    if mnemonic.encoding.name == UNLISTED.name {
        instruction.modifiers.insert(Modifier::Other);
    }
    if mnemonic.encoding.fields.contains(&OperandField::TensorMemoryWidth) {
        instruction.counted_width = Some(tensor_memory_width(suffixes));
    } else {
        for suffix in suffixes {
            add_suffix(&mut instruction, suffix);
        }
    }

    let most_destinations = if instruction.has(Modifier::B256) { 2 } else { mnemonic.destinations };
    let mut outputs = true;
    let mut halves = Vec::new();
    for word in operands.split(',').map(str::trim).filter(|word| !matches!(*word, "" | "PR" | "UPR")) {
        if let Some(predicate) = predicate(word) {
            outputs &= instruction.sets.len() < mnemonic.sets;
            if outputs { instruction.sets.push(predicate) } else { instruction.tests.try_push(predicate).ok()? }
        } else if let Some(register) =
            register(word).filter(|_| outputs && instruction.destinations.len() < most_destinations)
        {
            instruction.destinations.push(register);
        } else if let Some(half) = half_bits(word).filter(|_| instruction.action() == Action::HalfMultiplyAdd) {
            halves.push(half);
        } else {
            outputs = false;
            add_source(&mut instruction, word, base);
        }
    }
    // ncu's pages print the source of a cp.async before its destination, and nvdisasm after.
    if let [Operand::Memory(Address { wide: true, .. }), Operand::Memory(_)] = instruction.sources[..] {
        instruction.sources.swap(0, 1);
    }
    if let [high, low] = halves[..] {
        instruction.sources.try_push(Operand::Immediate(i64::from((high << 16 | low) as i32))).ok()?;
    }
    Some(instruction)
}

fn tensor_memory_width<'a>(suffixes: impl Iterator<Item = &'a str>) -> u8 {
    let factor = |suffix: &str| match suffix {
        "16dp128bit" => 2,
        "16dp256bit" => 4,
        _ => suffix.strip_prefix('x').and_then(|repeats| repeats.parse().ok()).unwrap_or(1),
    };
    suffixes.map(factor).fold(1, u8::saturating_mul)
}

fn add_suffix(instruction: &mut Instruction, suffix: &str) {
    use Modifier::*;
    let modifier = match (instruction.action(), suffix.parse()) {
        _ if WITHOUT_EFFECT.contains(&suffix) => Plain,
        (Action::Shared(_), Err(_)) if suffix.starts_with("64x") => {
            let mut sides = suffix.split('x').skip(1).map(|side| side.parse().ok());
            let sides = sides.next().flatten().zip(sides.next().flatten());
            instruction.product = sides.map(|(columns, depth)| MatrixProduct { columns, depth, suffix: "" });
            Plain
        }
        (Action::Shared(_) | Action::Generic(_), Ok(modifier)) => modifier,
        // Signed is the default, which only newer versions spell out.
        (_, Ok(S32)) => Plain,
        // These have one field for the sign, which `U32` stands for, and another for the size.
        (
            Action::Compare | Action::MinMax { .. } | Action::IntToFloat | Action::FloatToInt,
            Ok(integer @ (U8 | S8 | U16 | S16 | U64 | S64)),
        ) => {
            if matches!(integer, U8 | U16 | U64) {
                instruction.modifiers.insert(U32);
            }
            match integer {
                U8 | S8 => B8,
                U16 | S16 => B16,
                _ => B64,
            }
        }
        (Action::IntToFloat, Ok(F32)) => Plain,
        // The second type of a conversion is that of its source.
        (Action::Opaque, Ok(F64)) if instruction.which(&[F16, Bf16, F32]).is_some() => Plain,
        (
            Action::IntToFloat | Action::FloatToInt | Action::FloatRound | Action::Transcendental,
            Ok(format @ (F16 | Bf16 | F64)),
        ) => {
            instruction.modifiers.insert(Other);
            format
        }
        (_, modifier) => modifier.unwrap_or(Other),
    };
    instruction.modifiers.insert(modifier);
}

fn add_source(instruction: &mut Instruction, word: &str, base: u64) {
    let source = if matches!(instruction.action(), Action::Branch | Action::Call) {
        // A label may come before the address.
        let address = word.rsplit(' ').next().and_then(integer).map(|address| (address as u64).wrapping_sub(base));
        address.and_then(|address| Some(Operand::Target(Offset(address.try_into().ok()?))))
    } else {
        if let Some(byte) = word
            .rsplit_once('.')
            .and_then(|(_, byte)| byte.parse().ok())
            .filter(|_| instruction.action() == Action::RegisterToPredicates)
        {
            instruction.modifiers.insert(byte);
        }
        let long = instruction.action() == Action::Move && instruction.has(Modifier::B64);
        if instruction.encoding.floats {
            float_operand(word, instruction)
        } else {
            operand(word, long, matches!(instruction.action(), Action::Opaque | Action::RegisterToPredicates))
        }
    };
    // Only instructions that replay does not compute have more sources than fit.
    if instruction.sources.try_push(source.unwrap_or(Operand::Other)).is_err() {
        instruction.modifiers.insert(Modifier::Other);
    }
}

fn float_operand(word: &str, instruction: &mut Instruction) -> Option<Operand> {
    if let Some(absolute) = instruction.absolute.get_mut(instruction.sources.len()) {
        *absolute = word.contains('|');
    }
    match word.parse::<f32>() {
        Ok(number) => Some(Operand::Immediate((number.to_bits() as i32).into())),
        Err(_) => operand(&word.replace('|', ""), false, false),
    }
}

/// `loosely` accepts a register with any decoration, where only its being read matters.
fn operand(word: &str, long: bool, loosely: bool) -> Option<Operand> {
    if let Some(value) = integer(word) {
        return Some(Operand::Immediate(if long { value } else { i64::from(value as i32) }));
    }
    let bare = word.trim_start_matches(['-', '~']);
    let negated = bare.len() < word.len();
    if let Some(constant) = bare.strip_prefix("c[") {
        let (bank, place) = constant.split_once(']')?;
        let place = address(place.trim_start())?;
        let index = place.uniform.unwrap_or(place.base);
        return Some(Operand::Constant { bank: integer(bank)?.try_into().ok()?, index, offset: place.offset, negated });
    }
    if let Some(matrices) = word.strip_prefix("gdesc[") {
        let (first, flags) = matrices.split_once(']')?;
        return Some(Operand::Matrices {
            first: register(first)?,
            transposed: [flags.contains("tnspA"), flags.contains("tnspB")],
        });
    }
    if word.ends_with(']') {
        return address(word).map(Operand::Memory);
    }
    if let Some(barrier) = word.strip_prefix('B').and_then(|number| number.parse().ok()) {
        return Some(Operand::Barrier(barrier));
    }
    if let Ok(special) = word.parse() {
        return Some(Operand::Special(special));
    }
    let name = if loosely { bare.trim_start_matches('|').split(['.', '|']).next()? } else { bare };
    match register(name) {
        Some(register) => Some(Operand::Register { register, negated }),
        None => (loosely && word.parse::<f32>().is_ok()).then_some(Operand::Immediate(0)),
    }
}

fn address(word: &str) -> Option<Address> {
    let mut address = Address::ZERO;
    let mut word = word;
    if let Some(described) = word.strip_prefix("desc[") {
        let (descriptor, rest) = described.split_once(']')?;
        (address.descriptor, word) = (Some(register(descriptor)?), rest);
    }
    for term in word.strip_prefix('[')?.strip_suffix(']')?.split('+') {
        let (name, suffix) = term.split_once('.').unwrap_or((term, ""));
        if let Some(offset) = integer(term) {
            address.offset = offset as i32;
        } else if name.starts_with('U') {
            address.uniform = Some(register(name)?);
        } else {
            address.base = register(name)?;
            address.wide = suffix == "64";
            address.scale = suffix.strip_prefix('X').map_or(Some(1), |scale| scale.parse().ok())?;
        }
    }
    Some(address)
}

fn register(word: &str) -> Option<Register> {
    let word = word.trim_end_matches(".reuse");
    match (word.strip_prefix("UR"), word.strip_prefix('R')) {
        (Some("Z"), _) | (_, Some("Z")) => Some(Register::Zero),
        (Some(index), _) => index.parse().ok().map(Register::Uniform),
        (_, index) => index?.parse().ok().map(Register::General),
    }
}

fn predicate(word: &str) -> Option<Predicate> {
    let bare = word.trim_start_matches('!');
    let index = match bare.trim_start_matches('U').strip_prefix('P')? {
        "T" => Predicate::TRUE.index,
        index => index.parse().ok().filter(|&index| index < Predicate::TRUE.index)?,
    };
    Some(Predicate::new(index, bare.starts_with('U'), bare.len() < word.len()))
}

fn integer(word: &str) -> Option<i64> {
    let magnitude = u64::from_str_radix(word.trim_start_matches('-').strip_prefix("0x")?, 16).ok()? as i64;
    Some(if word.starts_with('-') { magnitude.wrapping_neg() } else { magnitude })
}

/// The bits of a finite 16-bit float that is printed exactly.
fn half_bits(word: &str) -> Option<u32> {
    let value = word.parse::<f64>().ok().filter(|value| value.abs() < 65536.0)?;
    let exponent = value.abs().log2().floor().max(-14.0);
    let significand = (value.abs() * (10.0 - exponent).exp2()).round() as u32;
    Some(u32::from(value.is_sign_negative()) << 15 | ((exponent + 14.0) as u32 * 1024 + significand))
}
