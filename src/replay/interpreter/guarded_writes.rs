//! Remembers what was written under a guard whose value is unknown.
//!
//! A register that is written under such a guard holds either its old value or its new one, so in general it is
//! imprecise. But an instruction under the same guard runs only if the write did, and so is sure to see the new value.
//! `registers` looks here first.
//!
//! ```text
//! @P0 SHF.L.U32 R1, R0, 0x3, RZ     P0 is unknown, so R1 may or may not be R0 << 3
//! @P0 LDS R9, [R1]                  this address is exact all the same
//! ```

use super::value::RegisterValue;
use crate::gpu::banks::LaneMask;
use crate::sass::{Predicate, Register};

/// A value that `lanes` wrote to `register` if `guard` held.
#[derive(Clone)]
struct GuardedWrite {
    register: Register,
    guard: Predicate,
    lanes: LaneMask,
    value: RegisterValue,
}

/// The guarded writes whose register and guard have not been overwritten since.
#[derive(Clone, Default)]
pub struct GuardedWrites(Vec<GuardedWrite>);

impl GuardedWrites {
    /// Records that `lanes` wrote `value` to `register` if `guard` held.
    pub fn add(&mut self, register: Register, guard: Predicate, lanes: LaneMask, value: RegisterValue) {
        self.0.push(GuardedWrite { register, guard, lanes, value });
    }

    /// The value that `lanes` are sure to find in `register` under `guard`, if they all wrote it under that guard.
    pub fn get(&self, register: Register, guard: Predicate, lanes: LaneMask) -> Option<RegisterValue> {
        let write = self.0.iter().find(|write| write.register == register && write.guard == guard)?;
        if lanes & !write.lanes != 0 {
            return None;
        }
        Some(RegisterValue { imprecision: write.value.imprecision.within(lanes), ..write.value })
    }

    /// Drops the write to a register that is being overwritten.
    pub fn forget_register(&mut self, register: Register) {
        self.0.retain(|write| write.register != register);
    }

    /// Drops the writes under a predicate that is being overwritten, whether or not their guard negates it.
    pub fn forget_guard(&mut self, changed: Predicate) {
        self.0.retain(|write| (write.guard.index, write.guard.uniform) != (changed.index, changed.uniform));
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }
}
