//! What was written under a guard that replay does not know. Such a register holds its old value or its new one,
//! but to an instruction under the same guard it is the new one.

use super::value::RegisterValue;
use crate::gpu::banks::LaneMask;
use crate::sass::{Predicate, Register};

#[derive(Clone)]
struct GuardedWrite {
    register: Register,
    guard: Predicate,
    lanes: LaneMask,
    value: RegisterValue,
}

#[derive(Clone, Default)]
pub struct GuardedWrites(Vec<GuardedWrite>);

impl GuardedWrites {
    pub fn add(&mut self, register: Register, guard: Predicate, lanes: LaneMask, value: RegisterValue) {
        self.0.push(GuardedWrite { register, guard, lanes, value });
    }

    pub fn get(&self, register: Register, guard: Predicate, lanes: LaneMask) -> Option<RegisterValue> {
        let write = self.0.iter().find(|write| write.register == register && write.guard == guard)?;
        (lanes & !write.lanes == 0)
            .then_some(RegisterValue { imprecision: write.value.imprecision.within(lanes), ..write.value })
    }

    pub fn forget_register(&mut self, register: Register) {
        self.0.retain(|write| write.register != register);
    }

    pub fn forget_guard(&mut self, changed: Predicate) {
        self.0.retain(|write| (write.guard.index, write.guard.uniform) != (changed.index, changed.uniform));
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }
}
