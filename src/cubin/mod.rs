//! A cubin: its functions, their code, line tables, parameters and shared arrays.

mod lines;
mod ptx;

use std::cell::OnceCell;

use object::read::elf::{ElfFile64, ElfSection64};
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol, RelocationTarget, SectionIndex};
use rustc_hash::FxHashMap;

use crate::profile::{Code, Function, KernelName, Offset, Parameter};

pub use lines::tidy as tidy_path;

type Elf<'a> = ElfFile64<'a, LittleEndian>;

/// The tag in `.nv.info` that describes a parameter.
const PARAMETER_INFO: u8 = 0x17;
/// The format in `.nv.info` whose value follows a length; the others take four bytes in all.
const SIZED_VALUE: u8 = 4;

/// A module of GPU code. Libraries hold thousands of functions, so each is read on demand.
pub struct Cubin {
    bytes: Vec<u8>,
    sequences: OnceCell<FxHashMap<SectionIndex, Vec<lines::Sequence>>>,
}

impl Cubin {
    pub fn new(bytes: Vec<u8>) -> Self {
        Self { bytes, sequences: OnceCell::new() }
    }

    /// The function with this symbol, if the module is readable and holds it.
    pub fn function(&self, symbol: &str) -> Option<Function> {
        let elf = Elf::parse(&*self.bytes).ok()?;
        let text = elf.section_by_name(&format!(".text.{symbol}"))?;
        let sequences = self.sequences.get_or_init(|| lines::sequences(&elf));
        let info = elf.section_by_name(&format!(".nv.info.{symbol}"));
        Some(Function {
            name: KernelName::from_symbol(symbol).plain.to_string(),
            code: Code::Binary(text.data().ok()?.to_vec()),
            lines: lines::table(sequences.get(&text.index()).map_or(&[], Vec::as_slice)),
            arrays: ptx::shared_arrays(&elf, symbol),
            parameters: info.and_then(|info| parameters(info.data().ok()?)).unwrap_or_default(),
            calls: calls(&elf, &text),
        })
    }
}

fn parameters(mut info: &[u8]) -> Option<Vec<Parameter>> {
    let mut found = Vec::new();
    while let Some((&[format, tag, low, high], rest)) = info.split_first_chunk() {
        let length = if format == SIZED_VALUE { u16::from_le_bytes([low, high]) } else { 0 };
        let (value, rest) = rest.split_at_checked(length.into())?;
        if let (PARAMETER_INFO, &[_, _, _, _, n0, n1, at0, at1, _, _, size0, size1]) = (tag, value) {
            let half = |low, high| u32::from(u16::from_le_bytes([low, high]));
            found.push((half(n0, n1), Parameter { offset: half(at0, at1), bytes: half(size0, size1) >> 2 }));
        }
        info = rest;
    }
    found.sort_by_key(|&(ordinal, _)| ordinal);
    Some(found.into_iter().map(|(_, parameter)| parameter).collect())
}

fn calls(elf: &Elf<'_>, text: &ElfSection64<'_, '_, LittleEndian>) -> Vec<(Offset, String)> {
    let call = |(offset, relocation): (u64, object::Relocation)| {
        let RelocationTarget::Symbol(index) = relocation.target() else { return None };
        let callee = elf.symbol_by_index(index).ok()?;
        let elsewhere = callee.kind() == object::SymbolKind::Text && callee.section_index() != Some(text.index());
        let name = KernelName::from_symbol(callee.name().ok().filter(|_| elsewhere)?);
        Some((Offset(offset.try_into().ok()?), name.plain.to_string()))
    };
    text.relocations().filter_map(call).collect()
}
