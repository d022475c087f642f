//! Fits the timing model's constants and rewrites their source file. Run it through `scripts/fit-timing`.
//!
//! This is a tool for maintainers, and no example of the library's use. The work is done in `src/fit_timing.rs`.

use std::process::ExitCode;

fn main() -> ExitCode {
    let arch = std::env::args().nth(1);
    match smemlens::fit_timing(arch.as_deref()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
