//! Chooses, from an instruction's chain of inlined calls, the line that a person would edit.
//!
//! An access often lies in a one-line wrapper or in a CUDA header, while its address is computed by the caller. So the
//! instruction is charged to the innermost frame that is the user's own code and more than a wrapper:
//!
//! ```text
//! ldsm.cuh:4      in a function of 1 line      a wrapper, passed over
//! gemm.cu:57      in a function of 6 lines     charged
//! gemm.cu:120     in the kernel
//! ```
//!
//! A *frame* is one line of the chain. If no frame is both the user's and more than a wrapper, the next choices are the
//! innermost that is no wrapper, the innermost of the user's, and the innermost of all.

use crate::profile::{FileOrigin, Frame, LineTable, Location, Offset};

/// A function with code on this many lines or fewer is taken to pass on an address that its caller computed.
const MAX_WRAPPER_LINES: u32 = 2;

/// Where in the source an instruction comes from.
#[derive(Clone, Debug, Default)]
pub struct CallSite {
    /// The instruction's own line, then each call that it was inlined into. Empty without line information.
    pub chain: Vec<Location>,
    /// The position in `chain` of the line that the instruction is charged to.
    charged: usize,
}

impl CallSite {
    /// The line that the instruction is charged to, if there is line information.
    pub fn charged(&self) -> Option<&Location> {
        self.chain.get(self.charged)
    }

    /// The instruction's own line, if a caller's line is charged instead.
    pub fn wrapper(&self) -> Option<&Location> {
        if self.charged > 0 { self.chain.first() } else { None }
    }
}

/// Finds the chain of the instruction at `offset`, and the line to charge.
pub fn call_site(table: &LineTable, offset: Offset) -> CallSite {
    let frames: Vec<&Frame> = table.chain(offset).collect();
    let is_substantial = |frame: &&Frame| frame.function_lines > MAX_WRAPPER_LINES;
    let is_users = |frame: &&Frame| frame.location.origin() != FileOrigin::Toolkit;
    // A library's kernel is often one line that calls the real body, so the user's own wrapper is the last resort.
    let charged = frames
        .iter()
        .position(|frame| is_users(frame) && is_substantial(frame))
        .or_else(|| frames.iter().position(is_substantial))
        .or_else(|| frames.iter().position(is_users));
    CallSite { chain: frames.iter().map(|frame| frame.location.clone()).collect(), charged: charged.unwrap_or(0) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::profile::FrameId;

    /// The file charged for a chain of files and function sizes, outermost first.
    fn charged(chain: &[(&str, u32)]) -> String {
        let frame = |(depth, &(file, function_lines)): (u32, &(&str, u32))| Frame {
            location: Location { file: file.into(), line: 1 },
            caller: depth.checked_sub(1).map(FrameId),
            function_lines,
        };
        let rows = vec![(Offset(0), FrameId(chain.len() as u32 - 1))];
        let table = LineTable { frames: (0..).zip(chain).map(frame).collect(), rows, files: Vec::new() };
        call_site(&table, Offset(0)).charged().unwrap().file.to_string()
    }

    #[test]
    fn passes_wrappers_and_the_toolkit_but_not_a_librarys_body() {
        let toolkit = "/usr/local/cuda/include/cub/block_scan.cuh";
        assert_eq!(charged(&[("kernel.cu", 30), ("wrapper.cuh", 1)]), "kernel.cu");
        assert_eq!(charged(&[("kernel.cu", 30), ("helper.cuh", 6), ("wrapper.cuh", 1)]), "helper.cuh");
        assert_eq!(charged(&[("kernel.cu", 30), (toolkit, 40)]), "kernel.cu");
        assert_eq!(charged(&[("entry.h", 2), ("body.h", 50), ("ldsm.h", 2)]), "body.h");
        assert_eq!(charged(&[("entry.cu", 1), (toolkit, 40)]), toolkit);
    }
}
