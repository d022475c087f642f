//! What was written under a guard that replay does not know. Such a register holds its old value or its new one,
//! but to an instruction under the same guard it is the new one.

use super::value::Value;
use crate::gpu::banks::Mask;
use crate::sass::{Predicate, Register};

#[derive(Clone)]
struct Write {
    register: Register,
    guard: Predicate,
    lanes: Mask,
    value: Value,
}

#[derive(Clone, Default)]
pub struct Guarded(Vec<Write>);

impl Guarded {
    pub fn add(&mut self, register: Register, guard: Predicate, lanes: Mask, value: Value) {
        self.0.push(Write { register, guard, lanes, value });
    }

    pub fn get(&self, register: Register, guard: Predicate, lanes: Mask) -> Option<Value> {
        let write = self.0.iter().find(|write| write.register == register && write.guard == guard)?;
        (lanes & !write.lanes == 0).then_some(Value { doubt: write.value.doubt.within(lanes), ..write.value })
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
