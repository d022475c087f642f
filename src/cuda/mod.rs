//! The front end for CUDA C++. It finds a kernel's buffers in shared memory and every use of each, with the place where
//! the use is written, so that `fix` can rewrite the source.
//!
//! It needs no compiler and no system headers. It reads the part of C++ that addresses are made of and assumes the
//! worst of the rest: a buffer whose address reaches code that it cannot read is *pinned*, which means that no patch
//! may change its layout. A patch must also be right in every other *build*, which is the same source compiled with
//! other `-D` flags or for another GPU, and under other template arguments. So whatever those may define differently is
//! marked *overridable*.
//!
//! The data flows through these steps:
//!
//! 1. `preprocessor` turns files into tokens that remember where they are written.
//! 2. `syntax` parses the tokens with tree-sitter and lowers the result to a small tree. `unit` caches both steps.
//! 3. `launches` walks the host code to find the template arguments and block sizes that the kernel is launched with.
//! 4. `walk` evaluates the kernel symbolically, once for each set of template arguments. An integer becomes a `Term`
//!    (`term.rs`), a type is laid out by `types.rs`, and the result is a `KernelInstance` (`buffer.rs`).
//! 5. `hidden_uses` and `overlap` pin the buffers that unread code may use or that share bytes.
//!
//! `KernelSource` in `kernel` runs steps 3 to 5 and is the entry point. `neighbours` searches the project's other
//! files, and `term_values` evaluates terms for sample threads. Apart from all this, `index` parses and evaluates
//! single integer expressions. `operator`, `lexical` and `printing` hold the rules of C that all parts share.
//!
//! In this folder, *the walk* is the evaluation of steps 3 and 4, and *the rewriter* is `fix::rewrite`, which edits the
//! source. A *unit* is a translation unit. A *position* is an index into its preprocessed tokens, and a *mention* is a
//! token that spells a given name.

mod buffer;
mod hidden_uses;
pub mod index;
mod kernel;
mod launches;
mod lexical;
mod neighbours;
mod operator;
mod overlap;
mod preprocessor;
mod printing;
mod syntax;
mod term;
mod term_values;
#[cfg(test)]
mod tests;
mod types;
mod unit;
mod walk;

pub use self::buffer::{
    AddressStep, Buffer, BufferHome, BufferId, BufferUse, Call, Division, KernelInstance, Pin, StepKind, UseKind,
    bytes_of,
};
pub use self::kernel::KernelSource;
pub use self::lexical::{is_identifier, is_identifier_character};
pub use self::neighbours::{Linkage, Neighbour, Neighbours};
pub use self::operator::Operator;
pub use self::overlap::offset;
pub use self::preprocessor::{
    Define, FileSpan, LineRange, PreprocessedText, TokenRange, compared_number, defined_number, included, includes,
    tested_macros,
};
pub use self::printing::{addend, binary_to_c, choice_to_c, factor, operand};
pub use self::syntax::{StatementKind, Storage, TemplateParameter};
pub use self::term::{
    DeclarationSite, Domain, FunctionVisit, LoopCounter, NameBinding, NameReach, Term, TermKind, TermSite,
};
pub use self::term_values::TermSample;
pub use self::types::Type;
pub use self::unit::{ProjectContext, TranslationUnit, UnitCache};
pub use self::walk::{CompiledFacts, SourceValue};
