//! Finds the requests of wgmma and TMA instructions, which name a place in shared memory and have no address for each
//! lane.
//!
//! `execution` adds them to the trace, where they show which arrays the hardware reads or writes in a layout of its
//! own.

use arrayvec::ArrayVec;

use super::registers::Registers;
use crate::gpu::request::Request;
use crate::profile::AccessKind;
use crate::sass::{Action, Instruction, Operand};

/// The bits of a wgmma descriptor that hold its matrix's address, in units of 16 bytes.
const DESCRIPTOR_START_MASK: u32 = (1 << 14) - 1;

/// The requests that an instruction makes without lanes, leaving out those whose start is unknown. A wgmma makes up to
/// two, a TMA copy one, and any other instruction none.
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
                    requests.push(Request::Descriptor { start: (descriptor & DESCRIPTOR_START_MASK) << 4 });
                }
            }
        }
        Action::BulkCopy { has_tensor_map } => {
            // The instruction's other address is a global one, which is never known, so the exact one is shared.
            let exact_address = |source: &Operand| match *source {
                Operand::Memory(address) => registers.address(address).constant(registers.mask),
                _ => None,
            };
            if let Some(start) = instruction.sources.iter().find_map(exact_address) {
                requests.push(Request::Bulk { start, has_tensor_map });
            }
        }
        _ => {}
    }
    requests
}
