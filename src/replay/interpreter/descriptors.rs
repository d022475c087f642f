//! The requests of wgmma and TMA, which name a place in shared memory and no lanes.

use arrayvec::ArrayVec;

use super::registers::Registers;
use crate::gpu::request::Request;
use crate::profile::AccessKind;
use crate::sass::{Action, Instruction, Operand};

/// A descriptor's low bits hold its matrix's address, in units of 16 bytes.
const DESCRIPTOR_START: u32 = (1 << 14) - 1;

/// Leaves out those whose start is unknown.
pub fn requests_without_lanes(instruction: &Instruction, registers: &Registers) -> ArrayVec<Request, 2> {
    let mut requests = ArrayVec::new();
    if registers.mask == 0 {
        return requests;
    }
    match instruction.action() {
        Action::Shared(AccessKind::TensorRead) => {
            // A's descriptor comes before B's, and is unused where A lies in registers.
            let (first, words): (_, &[u8]) = match (instruction.source(0), instruction.source(1)) {
                (Operand::Matrices { first, .. }, _) => (first, &[0, 2]),
                (_, Operand::Matrices { first, .. }) => (first, &[2]),
                _ => return requests,
            };
            for &word in words {
                if let Some(descriptor) = registers.get(first.after(word)).constant(registers.mask) {
                    requests.push(Request::Descriptor { start: (descriptor & DESCRIPTOR_START) << 4 });
                }
            }
        }
        Action::BulkCopy { has_tensor_map } => {
            // Its other address is a global one, which is never known.
            let known = |source: &Operand| match *source {
                Operand::Memory(address) => registers.address(address).constant(registers.mask),
                _ => None,
            };
            if let Some(start) = instruction.sources.iter().find_map(known) {
                requests.push(Request::Bulk { start, has_tensor_map });
            }
        }
        _ => {}
    }
    requests
}
