//! Recovers the address of every lane, which no report holds, by interpreting the kernel's SASS.
//!
//! One interpreter serves two purposes. With a report, `evidence` compares what the interpreter finds with what ncu counted,
//! and trusts only the accesses that agree. For compiled code that was never run, `prediction` counts the whole grid.

// A module imports only from those above it.
pub mod kernel;

pub mod interpreter;

pub mod evidence;

pub mod prediction;
