//! Reads the attributes in a cubin's `.nv.info` sections: parameters, bounds on the block, and registers.
//!
//! A section is a series of records, which `cuobjdump -elf` prints under the names given below:
//!
//! ```text
//! format (1 byte)   tag (1 byte)   a 16-bit value
//! 4                 tag (1 byte)   a 16-bit length, and then a value of that many bytes
//! ```
//!
//! `.nv.info.SYMBOL` describes one kernel. In the module's `.nv.info`, a value starts with the index of a function's
//! symbol.

use rustc_hash::FxHashMap;

use crate::profile::{Dim3, Parameter};

/// `EIATTR_MAX_THREADS`: the sizes along x, y and z, whose product is the most threads in a block.
const MAX_THREADS: u8 = 0x05;
/// `EIATTR_PARAM_CBANK`: where the parameters lie in constant bank 0.
const PARAMETER_BANK: u8 = 0x0a;
/// `EIATTR_REQNTID`: the sizes along x, y and z that the block must have.
const REQUIRED_BLOCK: u8 = 0x10;
/// `EIATTR_FRAME_SIZE`: the bytes of a function's stack frame.
const FRAME_SIZE: u8 = 0x11;
/// `EIATTR_KPARAM_INFO`: one parameter's position, offset and size.
const PARAMETER: u8 = 0x17;
/// `EIATTR_REGCOUNT`: a function's registers for each thread.
const REGISTERS: u8 = 0x2f;
/// `EIATTR_KPARAM_INFO_V2`: one parameter of a kernel that has more than 4 KB of them.
const LARGE_PARAMETER: u8 = 0x45;
/// `EICOMPAT_ATTR_CUDA_ACCELERATOR_TARGET`, in `.nv.compat`: 1 for code such as that for `sm_90a`.
const ARCH_SPECIFIC: u8 = 0x09;
/// The format of a record whose value follows a length. A record of any other format takes four bytes in all.
const SIZED_VALUE: u8 = 4;

/// One record of a section.
struct InfoAttribute<'a> {
    tag: u8,
    value: &'a [u8],
}

impl InfoAttribute<'_> {
    fn u16_at(&self, offset: usize) -> Option<u32> {
        Some(u16::from_le_bytes(*self.value.get(offset..)?.first_chunk()?).into())
    }

    fn u32_at(&self, offset: usize) -> Option<u32> {
        Some(u32::from_le_bytes(*self.value.get(offset..)?.first_chunk()?))
    }

    /// The value as three sides of a block, unless one is zero.
    fn sides(&self) -> Option<Dim3> {
        let sides = [self.u32_at(0)?, self.u32_at(4)?, self.u32_at(8)?];
        (!sides.contains(&0)).then_some(Dim3(sides))
    }

    /// The value as a parameter, with its position in the kernel's signature.
    fn parameter(&self) -> Option<(u32, Parameter)> {
        // The position is at byte 4 and the offset at byte 6. The size is the upper 14 bits of the 16 at byte 10 or, in
        // a `LARGE_PARAMETER`, the 16 at byte 8.
        let bytes = if self.tag == PARAMETER { self.u16_at(10)? >> 2 } else { self.u16_at(8)? };
        Some((self.u16_at(4)?, Parameter { offset: self.u16_at(6)?, bytes }))
    }
}

/// The records of a section, up to the first that is cut off.
fn attributes(mut section: &[u8]) -> impl Iterator<Item = InfoAttribute<'_>> {
    std::iter::from_fn(move || {
        let &[format, tag, low, high] = section.first_chunk()?;
        let range = if format == SIZED_VALUE { 4..4 + usize::from(u16::from_le_bytes([low, high])) } else { 2..4 };
        let value = section.get(range.clone())?;
        section = &section[range.end..];
        Some(InfoAttribute { tag, value })
    })
}

/// What a kernel's own section says of it.
#[derive(Default)]
pub struct KernelAttributes {
    /// The parameters, in the order of the signature.
    pub parameters: Vec<Parameter>,
    /// The byte offset of the parameters in constant bank 0.
    pub parameter_base: Option<u32>,
    pub required_block: Option<Dim3>,
    pub most_threads: Option<u64>,
}

/// Reads a kernel's `.nv.info.SYMBOL` section.
pub fn kernel_attributes(section: &[u8]) -> KernelAttributes {
    let mut kernel = KernelAttributes::default();
    let mut numbered = Vec::new();
    for attribute in attributes(section) {
        match attribute.tag {
            PARAMETER_BANK => kernel.parameter_base = attribute.u16_at(4),
            PARAMETER | LARGE_PARAMETER => numbered.extend(attribute.parameter()),
            REQUIRED_BLOCK => kernel.required_block = attribute.sides(),
            MAX_THREADS => kernel.most_threads = attribute.sides().map(Dim3::count),
            _ => {}
        }
    }
    numbered.sort_by_key(|&(ordinal, _)| ordinal);
    KernelAttributes { parameters: numbered.into_iter().map(|(_, parameter)| parameter).collect(), ..kernel }
}

/// What each thread of a function needs.
#[derive(Clone, Copy, Default)]
pub struct Resources {
    pub registers: Option<u32>,
    pub stack_bytes: Option<u32>,
}

/// Reads the module's `.nv.info` section. The result is keyed by the index of each function's symbol.
pub fn resources(section: &[u8]) -> FxHashMap<u32, Resources> {
    let mut all: FxHashMap<u32, Resources> = FxHashMap::default();
    for attribute in attributes(section) {
        match (attribute.tag, attribute.u32_at(0)) {
            (REGISTERS, Some(symbol)) => all.entry(symbol).or_default().registers = attribute.u32_at(4),
            (FRAME_SIZE, Some(symbol)) => all.entry(symbol).or_default().stack_bytes = attribute.u32_at(4),
            _ => {}
        }
    }
    all
}

/// Whether the `.nv.compat` section marks the code as specific to one architecture.
pub fn is_arch_specific(compatibility: &[u8]) -> bool {
    attributes(compatibility).any(|attribute| attribute.tag == ARCH_SPECIFIC && attribute.u16_at(0) == Some(1))
}
