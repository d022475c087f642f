//! Builds small kernels from lines of SASS text, for the tests of the interpreter and of `compute`.

use crate::profile::{Arch, Dim3, Function, FunctionCode};
use crate::replay::kernel::{Kernel, Parameters};

/// A function that starts at address 0, so that line `n` is the branch target `0x10 * n`.
pub fn function(lines: &[&str]) -> Function {
    let lines = lines.iter().map(|&line| line.to_owned()).collect();
    Function { code: FunctionCode::Text { base: 0, lines }, ..Function::default() }
}

/// A launch of one block of `threads` threads on sm_86, whose first argument is `c[0x0][0x160]`.
pub fn kernel(function: &Function, threads: u32) -> Kernel<'_> {
    Kernel {
        dynamic_bytes: None,
        functions: vec![function],
        arch: Arch(86),
        grid: Dim3([1; 3]),
        block: Dim3([threads, 1, 1]),
        shared_bytes: None,
        parameters: Parameters::default(),
        known: Vec::new(),
    }
}
