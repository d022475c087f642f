//! A kernel's source: its buffers in shared memory, and every use of each, with the place where it is written.

mod buffer;
mod hidden_uses;
pub mod index;
mod kernel;
mod launches;
mod neighbours;
mod overlap;
mod preprocessor;
mod syntax;
mod term;
mod term_values;
mod types;
mod unit;
mod walk;

pub use self::buffer::{
    AddressStep, Buffer, BufferHome, BufferId, BufferUse, Call, KernelInstance, Pin, StepKind, UseKind, bytes_of,
};
pub use self::kernel::KernelSource;
pub use self::neighbours::{Linkage, Neighbour, Neighbours};
pub use self::overlap::offset;
pub use self::preprocessor::{
    Define, FilePosition, FileSpan, LineRange, PreprocessedText, TokenRange, compared_number, defined_number, included,
    includes, is_identifier, is_identifier_character, tested_macros,
};
pub use self::syntax::{Operator, StatementKind, Storage};
pub use self::term::{DeclarationSite, Domain, FunctionVisit, NameBinding, NameReach, Term, TermKind, TermSite};
pub use self::types::Type;
pub use self::unit::{ProjectContext, TranslationUnit, UnitCache};
pub use self::walk::{CompiledFacts, SourceValue};
