//! A cubin: its functions, their code, line tables, parameters and shared arrays.

mod attributes;
mod lines;
mod ptx;

use std::cell::OnceCell;

use object::read::elf::{ElfFile64, ElfSection64, ElfSymbol64, FileHeader, Sym};
use object::{LittleEndian, Object, ObjectKind, ObjectSection, ObjectSymbol, RelocationTarget, SectionIndex};
use rustc_hash::FxHashMap;

use self::attributes::Resources;
use crate::profile::{Arch, ConstantVariable, Dim3, Function, FunctionCode, KernelName, Offset};

pub use lines::tidy as tidy_path;

type Elf<'a> = ElfFile64<'a, LittleEndian>;
type ElfSection<'a, 'b> = ElfSection64<'a, 'b, LittleEndian>;

/// Larger variables are tables.
const MAX_CONSTANT_BYTES: u64 = 256;
const MAX_CONSTANTS: usize = 256;
const MAX_CALLEES: usize = 256;
/// `STO_CUDA_ENTRY`
const IS_KERNEL: u8 = 0x10;
/// From this version of the ABI on, the header's flags lie differently.
const NEW_ABI: u8 = 8;
/// Where a module has this symbol, each kernel's shared section includes the driver's kilobyte.
const RESERVED_SYMBOL: &str = ".nv.reservedSmem.offset0";
const RESERVED_BYTES: u64 = 1024;

/// A module of GPU code. Libraries hold thousands of functions, so each is read on demand.
pub struct Cubin {
    bytes: Vec<u8>,
    index: OnceCell<CubinIndex>,
}

/// What would take a pass over the module for each function.
struct CubinIndex {
    sections: FxHashMap<String, SectionIndex>,
    resources: FxHashMap<String, Resources>,
    sequences: FxHashMap<SectionIndex, Vec<lines::LineSequence>>,
    constants: Vec<ConstantVariable>,
    arrays: ptx::ArraysByKernel,
    has_reserved_bytes: bool,
}

/// A cubin whose headers have been read.
pub struct ParsedCubin<'a> {
    elf: Elf<'a>,
    index: &'a OnceCell<CubinIndex>,
}

/// What a kernel asks of a launch.
pub struct LaunchRequirements {
    pub registers: Option<u32>,
    pub static_bytes: u64,
    pub required_block: Option<Dim3>,
    pub most_threads: Option<u64>,
}

impl Cubin {
    pub fn new(bytes: Vec<u8>) -> Self {
        Self { bytes, index: OnceCell::new() }
    }

    /// None if it is damaged.
    pub fn open(&self) -> Option<ParsedCubin<'_>> {
        Some(ParsedCubin { elf: Elf::parse(&*self.bytes).ok()?, index: &self.index })
    }
}

impl CubinIndex {
    fn new(elf: &Elf<'_>) -> Self {
        let named = |section: ElfSection<'_, '_>| Some((section.name().ok()?.to_owned(), section.index()));
        let info = elf.section_by_name(".nv.info").and_then(|info| info.data().ok());
        let by_name = |(symbol, resources): (u32, Resources)| {
            Some((elf.symbol_by_index(object::SymbolIndex(symbol as usize)).ok()?.name().ok()?.to_owned(), resources))
        };
        Self {
            sections: elf.sections().filter_map(named).collect(),
            resources: attributes::resources(info.unwrap_or_default()).into_iter().filter_map(by_name).collect(),
            sequences: lines::sequences(elf),
            constants: constants(elf),
            arrays: ptx::shared_arrays(elf),
            has_reserved_bytes: elf.symbol_by_name(RESERVED_SYMBOL).is_some(),
        }
    }
}

impl<'a> ParsedCubin<'a> {
    fn index(&self) -> &CubinIndex {
        self.index.get_or_init(|| CubinIndex::new(&self.elf))
    }

    fn section(&self, name: &str) -> Option<ElfSection<'a, '_>> {
        self.elf.section_by_index(*self.index().sections.get(name)?).ok()
    }

    fn data(&self, name: &str) -> &'a [u8] {
        self.section(name).and_then(|section| section.data().ok()).unwrap_or_default()
    }

    fn flags(&self) -> u32 {
        self.elf.elf_header().e_flags(LittleEndian).0
    }

    fn has_new_abi(&self) -> bool {
        self.elf.elf_header().e_ident.abi_version >= NEW_ABI
    }

    pub fn arch(&self) -> Arch {
        Arch(self.flags().to_le_bytes()[usize::from(self.has_new_abi())].into())
    }

    fn is_arch_specific(&self) -> bool {
        let flag = if self.has_new_abi() { 0x8 } else { 0x800 };
        self.flags() & flag != 0 || attributes::is_arch_specific(self.data(".nv.compat"))
    }

    /// False for the output of `nvcc -rdc=true -c`.
    pub fn is_linked(&self) -> bool {
        self.elf.kind() != ObjectKind::Relocatable
    }

    /// Their symbols, in the order of the source.
    pub fn kernels(&self) -> Vec<&'a str> {
        let is_kernel = |symbol: &ElfSymbol64<'a, '_, LittleEndian>| {
            symbol.elf_symbol().st_other().0 & IS_KERNEL != 0 && symbol.is_definition()
        };
        let mut symbols: Vec<_> =
            self.elf.symbols().filter(is_kernel).filter_map(|symbol| symbol.name().ok()).collect();
        symbols.reverse();
        symbols
    }

    fn resources(&self, symbol: &str) -> Resources {
        self.index().resources.get(symbol).copied().unwrap_or_default()
    }

    pub fn demands(&self, symbol: &str) -> LaunchRequirements {
        let attributes::KernelAttributes { required_block, most_threads, .. } =
            attributes::of_kernel(self.data(&format!(".nv.info.{symbol}")));
        let bytes = self.section(&format!(".nv.shared.{symbol}")).map_or(0, |section| section.size());
        let reserved = if self.index().has_reserved_bytes { RESERVED_BYTES } else { 0 };
        LaunchRequirements {
            registers: self.resources(symbol).registers,
            static_bytes: bytes.saturating_sub(reserved),
            required_block,
            most_threads,
        }
    }

    /// The function with this symbol, if the module holds it.
    pub fn function(&self, symbol: &str) -> Option<Function> {
        let (index, text) = (self.index(), self.section(&format!(".text.{symbol}"))?);
        let kernel = attributes::of_kernel(self.data(&format!(".nv.info.{symbol}")));
        let plain_name = |symbol| KernelName::from_symbol(symbol).plain.to_string();
        Some(Function {
            name: plain_name(symbol),
            code: FunctionCode::Binary(text.data().ok()?.to_vec()),
            lines: lines::table(index.sequences.get(&text.index()).map_or(&[], Vec::as_slice)),
            arrays: index.arrays.get(symbol).cloned().unwrap_or_default(),
            parameters: kernel.parameters,
            parameter_base: kernel.parameter_base,
            constants: index.constants.clone(),
            calls: self.calls(&text).map(|(offset, callee)| (offset, plain_name(callee))).collect(),
            stack_bytes: self.resources(symbol).stack_bytes,
            is_arch_specific: self.is_arch_specific(),
        })
    }

    /// The symbol, and then those of all separately linked functions that it can come to.
    pub fn with_callees(&self, symbol: &'a str) -> Vec<&'a str> {
        let mut symbols = vec![symbol];
        for next in 0..MAX_CALLEES {
            let Some(caller) = symbols.get(next) else { break };
            let Some(text) = self.section(&format!(".text.{caller}")) else { continue };
            for (_, callee) in self.calls(&text) {
                if symbols.len() < MAX_CALLEES && !symbols.contains(&callee) {
                    symbols.push(callee);
                }
            }
        }
        symbols
    }

    fn calls(&self, text: &ElfSection<'a, '_>) -> impl Iterator<Item = (Offset, &'a str)> {
        text.relocations().filter_map(|(offset, relocation)| {
            let RelocationTarget::Symbol(index) = relocation.target() else { return None };
            let callee = self.elf.symbol_by_index(index).ok()?;
            let is_elsewhere =
                callee.kind() == object::SymbolKind::Text && callee.section_index() != Some(text.index());
            is_elsewhere.then_some((Offset(offset.try_into().ok()?), callee.name().ok()?))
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
