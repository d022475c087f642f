//! The attributes in `.nv.info` sections: parameters, bounds on the block, registers.

use rustc_hash::FxHashMap;

use crate::profile::{Dim3, Parameter};

/// `EIATTR_MAX_THREADS`
const MOST_THREADS: u8 = 0x05;
/// `EIATTR_PARAM_CBANK`
const BANK: u8 = 0x0a;
/// `EIATTR_REQNTID`
const REQUIRED_BLOCK: u8 = 0x10;
/// `EIATTR_FRAME_SIZE`
const FRAME: u8 = 0x11;
/// `EIATTR_KPARAM_INFO`
const PARAMETER: u8 = 0x17;
/// `EIATTR_REGCOUNT`
const REGISTERS: u8 = 0x2f;
/// `EIATTR_KPARAM_INFO_V2`, of kernels with over 4 KB of parameters.
const LARGE_PARAMETER: u8 = 0x45;
/// `EICOMPAT_ATTR_CUDA_ACCELERATOR_TARGET`, in `.nv.compat`.
const ARCH_SPECIFIC: u8 = 0x09;
/// The format whose value follows a length; the others take four bytes in all.
const SIZED_VALUE: u8 = 4;

struct Attribute<'a> {
    tag: u8,
    value: &'a [u8],
}

impl Attribute<'_> {
    fn half(&self, at: usize) -> Option<u32> {
        Some(u16::from_le_bytes(*self.value.get(at..)?.first_chunk()?).into())
    }

    fn word(&self, at: usize) -> Option<u32> {
        Some(u32::from_le_bytes(*self.value.get(at..)?.first_chunk()?))
    }

    fn sides(&self) -> Option<Dim3> {
        let sides = [self.word(0)?, self.word(4)?, self.word(8)?];
        (!sides.contains(&0)).then_some(Dim3(sides))
    }

    /// With its position among the others.
    fn parameter(&self) -> Option<(u32, Parameter)> {
        let bytes = if self.tag == PARAMETER { self.half(10)? >> 2 } else { self.half(8)? };
        Some((self.half(4)?, Parameter { offset: self.half(6)?, bytes }))
    }
}

fn attributes(mut section: &[u8]) -> impl Iterator<Item = Attribute<'_>> {
    std::iter::from_fn(move || {
        let &[format, tag, low, high] = section.first_chunk()?;
        let range = if format == SIZED_VALUE { 4..4 + usize::from(u16::from_le_bytes([low, high])) } else { 2..4 };
        let value = section.get(range.clone())?;
        section = &section[range.end..];
        Some(Attribute { tag, value })
    })
}

#[derive(Default)]
pub struct KernelAttributes {
    pub parameters: Vec<Parameter>,
    /// Where they start in constant bank 0.
    pub parameter_base: Option<u32>,
    pub required_block: Option<Dim3>,
    pub most_threads: Option<u64>,
}

pub fn of_kernel(section: &[u8]) -> KernelAttributes {
    let mut kernel = KernelAttributes::default();
    let mut numbered = Vec::new();
    for attribute in attributes(section) {
        match attribute.tag {
            BANK => kernel.parameter_base = attribute.half(4),
            PARAMETER | LARGE_PARAMETER => numbered.extend(attribute.parameter()),
            REQUIRED_BLOCK => kernel.required_block = attribute.sides(),
            MOST_THREADS => kernel.most_threads = attribute.sides().map(Dim3::count),
            _ => {}
        }
    }
    numbered.sort_by_key(|&(ordinal, _)| ordinal);
    KernelAttributes { parameters: numbered.into_iter().map(|(_, parameter)| parameter).collect(), ..kernel }
}

#[derive(Clone, Copy, Default)]
pub struct Resources {
    pub registers: Option<u32>,
    pub stack_bytes: Option<u32>,
}

/// By the index of each function's symbol.
pub fn resources(section: &[u8]) -> FxHashMap<u32, Resources> {
    let mut all: FxHashMap<u32, Resources> = FxHashMap::default();
    for attribute in attributes(section) {
        match (attribute.tag, attribute.word(0)) {
            (REGISTERS, Some(symbol)) => all.entry(symbol).or_default().registers = attribute.word(4),
            (FRAME, Some(symbol)) => all.entry(symbol).or_default().stack_bytes = attribute.word(4),
            _ => {}
        }
    }
    all
}

pub fn is_arch_specific(compatibility: &[u8]) -> bool {
    attributes(compatibility).any(|attribute| attribute.tag == ARCH_SPECIFIC && attribute.half(0) == Some(1))
}
