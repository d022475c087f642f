//! Recovers the address of every lane, which no report holds, by interpreting the kernel's SASS.
//!
//! `kernel` takes the code, the grid and the known arguments out of a launch, and `interpreter` runs them. That one
//! interpreter serves two purposes. With a report, `evidence` compares what it finds with what ncu counted, and trusts
//! only the accesses that agree. For compiled code that was never run, `prediction` counts the whole grid.

// A module imports only from those above it.
pub mod kernel;

pub mod interpreter;

pub mod evidence;

pub mod prediction;
