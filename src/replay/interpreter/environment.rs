//! What a warp finds outside its registers: its place in the grid, and the constant bank.

use super::argument_words::ArgumentWords;
use super::taint::Taint;
use super::value::{Imprecision, RegisterValue, SHARED_WINDOW};
use crate::profile::{Arch, LANES};
use crate::replay::kernel::{ArgumentWord, Assignment, Kernel};
use crate::sass::{Instruction, Operand, SpecialRegister};

/// Stands in for the high word of the generic addresses of local memory.
const LOCAL_WINDOW: u32 = 0x6b6b_0000;
/// The bank of `__constant__` variables.
const USER_BANK: u8 = 3;
const STACK_TOP: u32 = 0x00ff_fc00;

/// Where constant bank 0 keeps things.
#[derive(Clone, Copy)]
struct ConstantLayout {
    /// The block's three sizes.
    block: u32,
    grid: u32,
    stack: u32,
    /// PTX's `%dynamic_smem_size`.
    dynamic_bytes: u32,
    shared_window: Option<u32>,
    local_window: u32,
    parameters: u32,
}

impl ConstantLayout {
    fn of(arch: Arch) -> Self {
        let classic = Self {
            block: 0,
            grid: 0xc,
            stack: 0x28,
            dynamic_bytes: 0x2c,
            shared_window: Some(0x18),
            local_window: 0x20,
            parameters: 0x160,
        };
        match arch.0 {
            ..90 => classic,
            90..100 => Self { parameters: 0x210, ..classic },
            _ => Self {
                block: 0x360,
                grid: 0x370,
                stack: 0x37c,
                dynamic_bytes: 0x2ac,
                shared_window: None,
                local_window: 0x2f8,
                parameters: 0x380,
            },
        }
    }
}

/// Whether an instruction fetches the generic address of shared memory.
pub fn reads_shared_window(instruction: &Instruction, arch: Arch) -> bool {
    let window = ConstantLayout::of(arch).shared_window;
    instruction.sources.iter().any(|source| match *source {
        Operand::Constant { bank: 0, offset, .. } => window == Some(offset as u32 & !4),
        source => source == Operand::Special(SpecialRegister::SharedWindowHigh),
    })
}

#[derive(Clone, Copy)]
pub struct Environment<'a> {
    pub kernel: &'a Kernel<'a>,
    /// None for a block that stands for all.
    pub block_index: Option<[u32; 3]>,
    pub warp: u32,
    /// Values to try, which go before the kernel's known ones.
    pub assumed: &'a [Assignment],
    pub unknowns: &'a ArgumentWords,
    /// What replay computes with for an argument that it does not know.
    pub placeholder: u32,
}

impl Environment<'_> {
    pub fn special(&self, special: SpecialRegister) -> RegisterValue {
        let per_lane = |value: fn(u32) -> u32| RegisterValue::from_fn(Imprecision::NONE, |lane| value(lane as u32));
        let thread = |axis: usize| {
            RegisterValue::from_fn(Imprecision::NONE, |lane| {
                self.kernel.block.coordinates(u64::from(self.warp) * LANES as u64 + lane as u64)[axis]
            })
        };
        let block = |axis: usize| match self.block_index {
            Some(index) => RegisterValue::exact(index[axis]),
            None if self.kernel.grid.0[axis] == 1 => RegisterValue::exact(0),
            None => RegisterValue::all(0, Imprecision::uniform_offset(Taint::BLOCK)),
        };
        match special {
            SpecialRegister::Lane => per_lane(|lane| lane),
            SpecialRegister::ThreadX => thread(0),
            SpecialRegister::ThreadY => thread(1),
            SpecialRegister::ThreadZ => thread(2),
            SpecialRegister::BlockX => block(0),
            SpecialRegister::BlockY => block(1),
            SpecialRegister::BlockZ => block(2),
            SpecialRegister::SharedWindowHigh => RegisterValue::exact(SHARED_WINDOW),
            SpecialRegister::EqualMask => per_lane(|lane| 1 << lane),
            SpecialRegister::LessMask => per_lane(|lane| !(u32::MAX << lane)),
            SpecialRegister::LessOrEqualMask => per_lane(|lane| u32::MAX >> (31 - lane)),
            SpecialRegister::GreaterMask => per_lane(|lane| u32::MAX << lane << 1),
            SpecialRegister::GreaterOrEqualMask => per_lane(|lane| u32::MAX << lane),
            SpecialRegister::RankInCluster | SpecialRegister::ClusterTable | SpecialRegister::Zero => {
                RegisterValue::exact(0)
            }
        }
    }

    /// The word that holds the `bytes` at `offset`. Its other bytes may be wrong.
    pub fn constant(&self, bank: u8, offset: u32, bytes: u32) -> RegisterValue {
        if bank == USER_BANK {
            return self.argument(ArgumentWord::Constant(offset & !3));
        } else if bank != 0 {
            return RegisterValue::all(0, Imprecision::uniform_offset(Taint::WARP_DATA));
        }
        let layout = ConstantLayout::of(self.kernel.arch);
        if let Some(offset) = offset.checked_sub(self.kernel.functions[0].parameter_base.unwrap_or(layout.parameters)) {
            return self.parameter(offset, bytes);
        }
        let offset = offset & !3;
        let among = |first: u32, values: &[u32]| values.get(offset.checked_sub(first)? as usize / 4).copied();
        let known = among(layout.block, &self.kernel.block.0)
            .or(among(layout.grid, &self.kernel.grid.0))
            .or(among(layout.stack, &[STACK_TOP]))
            .or(among(layout.dynamic_bytes, self.kernel.dynamic_bytes.as_slice()))
            .or(among(layout.local_window, &[0, LOCAL_WINDOW]))
            .or(layout.shared_window.and_then(|first| among(first, &[0, SHARED_WINDOW])));
        known.map_or(RegisterValue::all(0, Imprecision::uniform_offset(Taint::UNCOMPUTED)), RegisterValue::exact)
    }

    fn parameter(&self, offset: u32, bytes: u32) -> RegisterValue {
        let mut packed: Option<(u32, Imprecision)> = None;
        for small in self.kernel.parameters.small_ones(offset, bytes) {
            let part = self.argument(ArgumentWord::Parameter(small.offset));
            let bits = (part.lanes[0] & ((1 << (8 * small.bytes)) - 1)) << (8 * (small.offset & 3));
            let (word, imprecision) = packed.unwrap_or_default();
            packed = Some((word | bits, imprecision | part.imprecision));
        }
        match packed {
            Some((word, imprecision)) => RegisterValue::all(word, imprecision),
            None => self.argument(ArgumentWord::Parameter(offset & !3)),
        }
    }

    fn argument(&self, word: ArgumentWord) -> RegisterValue {
        match self.assumed.iter().chain(&self.kernel.known).find(|known| known.word == word) {
            Some(known) => RegisterValue::exact(known.value),
            None => RegisterValue::all(self.placeholder, Imprecision::uniform_offset(self.unknowns.origin(word))),
        }
    }
}
