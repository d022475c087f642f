//! A cubin: its functions, their code, line tables, parameters and shared arrays.

mod lines;
mod parameters;
mod ptx;

use std::cell::OnceCell;

use object::read::elf::{ElfFile64, ElfSection64, ElfSymbol64};
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol, RelocationTarget, SectionIndex};
use rustc_hash::FxHashMap;

use crate::profile::{Code, ConstantVariable, Function, KernelName, Offset};

pub use lines::tidy as tidy_path;

type Elf<'a> = ElfFile64<'a, LittleEndian>;

/// Larger variables are tables.
const MAX_CONSTANT_BYTES: u64 = 256;
const MAX_CONSTANTS: usize = 256;

/// A module of GPU code. Libraries hold thousands of functions, so each is read on demand.
pub struct Cubin {
    bytes: Vec<u8>,
    sequences: OnceCell<FxHashMap<SectionIndex, Vec<lines::Sequence>>>,
    constants: OnceCell<Vec<ConstantVariable>>,
}

impl Cubin {
    pub fn new(bytes: Vec<u8>) -> Self {
        Self { bytes, sequences: OnceCell::new(), constants: OnceCell::new() }
    }

    /// The function with this symbol, if the module is readable and holds it.
    pub fn function(&self, symbol: &str) -> Option<Function> {
        let elf = Elf::parse(&*self.bytes).ok()?;
        let text = elf.section_by_name(&format!(".text.{symbol}"))?;
        let sequences = self.sequences.get_or_init(|| lines::sequences(&elf));
        let info = elf.section_by_name(&format!(".nv.info.{symbol}"));
        let parameters = info.and_then(|info| parameters::read(info.data().ok()?)).unwrap_or_default();
        Some(Function {
            name: KernelName::from_symbol(symbol).plain.to_string(),
            code: Code::Binary(text.data().ok()?.to_vec()),
            lines: lines::table(sequences.get(&text.index()).map_or(&[], Vec::as_slice)),
            arrays: ptx::shared_arrays(&elf, symbol),
            parameters: parameters.list,
            parameter_base: parameters.base,
            constants: self.constants.get_or_init(|| constants(&elf)).clone(),
            calls: calls(&elf, &text),
        })
    }
}

fn constants(elf: &Elf<'_>) -> Vec<ConstantVariable> {
    let Some(bank) = elf.section_by_name(".nv.constant3") else { return Vec::new() };
    let variable = |symbol: ElfSymbol64<'_, '_, LittleEndian>| {
        if symbol.section_index() != Some(bank.index()) || !(1..=MAX_CONSTANT_BYTES).contains(&symbol.size()) {
            return None;
        }
        let name = KernelName::from_symbol(symbol.name().ok()?).plain.to_string();
        Some(ConstantVariable { name, offset: symbol.address().try_into().ok()?, bytes: symbol.size() as u32 })
    };
    elf.symbols().filter_map(variable).take(MAX_CONSTANTS).collect()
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
