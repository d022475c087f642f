//! Chooses, from an instruction's chain of inlined calls, the line that a person would edit.

use crate::profile::{FileOrigin, Frame, LineTable, Location, Offset};

/// A function of this many lines or fewer only passes on an address that its caller computed.
const THIN: u32 = 2;

/// Where an instruction comes from.
#[derive(Clone, Debug, Default)]
pub struct CallSite {
    /// Its own line first, then each call that it was inlined into. Empty without line information.
    pub chain: Vec<Location>,
    /// The position in `chain` of the line that it is charged to.
    charged: usize,
}

impl CallSite {
    pub fn charged(&self) -> Option<&Location> {
        self.chain.get(self.charged)
    }

    /// Its own line, if that lies in a wrapper and a call of it is charged.
    pub fn wrapper(&self) -> Option<&Location> {
        if self.charged > 0 { self.chain.first() } else { None }
    }
}

pub fn site(table: &LineTable, offset: Offset) -> CallSite {
    let frames: Vec<&Frame> = table.chain(offset).collect();
    let substantial = |frame: &&Frame| frame.function_lines > THIN;
    let own = |frame: &&Frame| frame.location.origin() != FileOrigin::Toolkit;
    // A library's kernel is often one line that calls the real body, so a thin entry is the last resort.
    let charged = (frames.iter().position(|frame| own(frame) && substantial(frame)))
        .or_else(|| frames.iter().position(substantial))
        .or_else(|| frames.iter().position(own));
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
        site(&table, Offset(0)).charged().unwrap().file.to_string()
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
