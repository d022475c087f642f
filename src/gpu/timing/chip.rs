//! A GPU as the timing model knows it.

use strum::EnumCount;

use super::constants::FittedConstants;
use super::table::{MEASURED, PIPE_CYCLES};
use crate::profile::Arch;
use crate::sass::Pipe;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Chip {
    /// How long one warp's instruction holds each pipe.
    pub pipe_cycles: [f64; Pipe::COUNT],
    pub fitted: FittedConstants,
    /// Whether `fitted` was measured on this architecture, and not taken over from another.
    pub is_measured: bool,
}

impl Chip {
    /// An architecture that the table lacks takes after the one before it.
    pub fn of(arch: Option<Arch>) -> Self {
        let Arch(number) = arch.unwrap_or(Arch::MEASURED);
        let row = PIPE_CYCLES.partition_point(|&(first, _)| first <= number).saturating_sub(1);
        Self { pipe_cycles: PIPE_CYCLES[row].1, fitted: MEASURED, is_measured: arch == Some(Arch::MEASURED) }
    }
}
