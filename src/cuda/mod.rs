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

pub use self::buffer::{Buffer, BufferId, Call, Home, Instance, Pin, Step, StepKind, Use, UseKind, bytes_of};
pub use self::kernel::KernelSource;
pub use self::neighbours::{Linkage, Neighbour, Neighbours};
pub use self::overlap::offset;
pub use self::preprocessor::{
    Define, Lines, Position, Span, Text, Tokens, compared_number, defined_number, included, includes, is_identifier,
    is_identifier_character, tested_macros,
};
pub use self::syntax::{Action, Operator, Storage};
pub use self::term::{Binding, Declared, Domain, Reach, Shape, Site, Term, Visit};
pub use self::types::Type;
pub use self::unit::{Surroundings, TranslationUnit, Units};
pub use self::walk::{Known, Value};
