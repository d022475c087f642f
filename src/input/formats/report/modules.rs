//! The code and source files that one process loaded.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::schema::source;
use super::wire::WireMessage;
use crate::input::formats::ImportError;
use crate::profile::{Function, KernelName, Provenance, SourceText, Sources};
use crate::sass::cubin::{Cubin, tidy_path};

/// Any later launch may need any cubin, so all stay in memory.
const MAX_KEPT_BYTES: u64 = 1 << 30;
/// A generated file can be huge, and its text is only for showing.
const MAX_SOURCE_BYTES: usize = 4 << 20;

/// The number by which results name a module.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct ModuleId(pub u64);

#[derive(Default)]
struct ReportModule {
    cubin: Option<Cubin>,
    functions: FxHashMap<String, Arc<Function>>,
}

#[derive(Default)]
pub struct ReportModules {
    modules: FxHashMap<ModuleId, ReportModule>,
    symbols: FxHashMap<u64, (ModuleId, String)>,
    sources: Arc<Sources>,
    kept_bytes: u64,
}

impl ReportModules {
    /// One module can come in several messages: the binary first, more addresses later.
    pub fn add(&mut self, message: WireMessage<'_>) -> Result<(), ImportError> {
        self.kept_bytes += message.0.len() as u64;
        if self.kept_bytes > MAX_KEPT_BYTES {
            return Err(ImportError::limit("bytes of code and source", MAX_KEPT_BYTES));
        }
        let reference = ModuleId(message.integer(source::REFERENCE).unwrap_or(0));
        let binary = message.message(source::BINARY).0;
        if !binary.is_empty() {
            self.modules.insert(
                reference,
                ReportModule { cubin: Some(Cubin::new(binary.to_vec())), ..ReportModule::default() },
            );
        }
        for function in message.message(source::RELOCATIONS).messages(source::FUNCTION) {
            let symbol = function.message(source::FUNCTION_SYMBOL).text().into_owned();
            self.symbols
                .extend(function.integer(source::FUNCTION_ADDRESS).map(|address| (address, (reference, symbol))));
        }
        for file in message.message(source::FILES).messages(source::FILE) {
            let content = file.message(source::FILE_CONTENT);
            if (1..=MAX_SOURCE_BYTES).contains(&content.0.len()) {
                let text = SourceText::whole(&content.text(), Provenance::Embedded);
                let path = tidy_path("", &file.message(source::FILE_NAME).text());
                if self.sources.0.get(path.as_str()).is_none_or(|known| **known != text) {
                    Arc::make_mut(&mut self.sources).0.insert(path.into(), Arc::new(text));
                }
            }
        }
        Ok(())
    }

    pub fn sources(&self) -> Arc<Sources> {
        self.sources.clone()
    }

    /// The module and symbol of the function that starts at `address`.
    pub fn symbol_at(&self, address: u64) -> Option<(ModuleId, KernelName)> {
        self.symbols.get(&address).map(|(reference, symbol)| (*reference, KernelName::from_symbol(symbol)))
    }

    /// A function whose module is missing or unreadable still has a name, and its counts still hold.
    pub fn function(&mut self, reference: ModuleId, name: &KernelName) -> Arc<Function> {
        let symbol = name.mangled.as_deref().unwrap_or_default();
        let module = self.modules.entry(reference).or_default();
        if let Some(function) = module.functions.get(symbol) {
            return function.clone();
        }
        let function = module.cubin.as_ref().and_then(|cubin| cubin.open()?.function(symbol)).unwrap_or_default();
        let function = Arc::new(Function { name: name.plain.to_string(), ..function });
        module.functions.insert(symbol.to_owned(), function.clone());
        function
    }
}
