//! What CUDA's own functions do with an address in shared memory.

use super::Walker;
use super::pointers::converted;
use super::value::{BufferPlace, SourceValue};
use crate::cuda::buffer::{Pin, UseKind};
use crate::cuda::syntax::{Name, Operator};
use crate::cuda::term::{NameBinding, NameReach, Term, TermKind};
use crate::cuda::types::Type;

/// A row of a wmma matrix has so many elements in the usual shape, and the first is aligned to so many bytes.
const MATRIX_COLUMNS: u32 = 16;
const MATRIX_ALIGNMENT: u32 = 32;
/// What a lane of cp.async can copy.
pub const COPY_BYTES: [u32; 3] = [4, 8, 16];

const ALIGNED_SIZE: &str = "aligned_size_t";
const ATOMICS: [&str; 11] = ["Add", "Sub", "Exch", "Min", "Max", "Inc", "Dec", "CAS", "And", "Or", "Xor"];

impl Walker<'_> {
    pub(super) fn call_built_in(&mut self, name: &Name, mut arguments: Vec<SourceValue>) -> SourceValue {
        match (&*name.text, &arguments[..]) {
            ("min" | "max", [SourceValue::Number(a), SourceValue::Number(b)]) => {
                let operator = if name.text == "min" { Operator::Less } else { Operator::Greater };
                return SourceValue::Number(Term::new(TermKind::Choice(a.with(operator, b), a.clone(), b.clone())));
            }
            ("__cvta_generic_to_shared" | "cast_smem_ptr_to_uint", [SourceValue::Pointer(places)]) => {
                return self.as_integer(places.clone(), name.tokens);
            }
            ("__isShared", _) => return SourceValue::unknown(),
            (text, [SourceValue::Pointer(places), ..]) if is_atomic(text) => {
                self.access(places, &UseKind::Read);
                self.access(places, &UseKind::Write);
                arguments.remove(0);
            }
            ("load_matrix_sync", [_, SourceValue::Pointer(places), SourceValue::Number(pitch), ..]) => {
                self.access_matrix(places, pitch, false);
                arguments.remove(1);
            }
            ("store_matrix_sync", [SourceValue::Pointer(places), _, SourceValue::Number(pitch), ..]) => {
                self.access_matrix(places, pitch, true);
                arguments.remove(0);
            }
            (
                "__pipeline_memcpy_async" | "memcpy_async",
                [SourceValue::Pointer(places), _, SourceValue::Number(size), ..],
            ) if let Some(bytes) = size.fixed_size().filter(|bytes| COPY_BYTES.contains(bytes))
                && (name.text != "memcpy_async" || is_aligned_copy(places, size)) =>
            {
                self.access_bytes(places, &UseKind::Write, bytes);
                arguments.remove(0);
            }
            (ALIGNED_SIZE, [SourceValue::Number(only)]) => {
                return SourceValue::Number(Term::new(TermKind::Name(
                    NameBinding::new(ALIGNED_SIZE.into(), NameReach::Inner, None),
                    only.clone(),
                )));
            }
            (text, [SourceValue::Number(only)]) if let target @ Type::Scalar { .. } = Type::built_in(text) => {
                return SourceValue::Number(converted(only.clone(), &target));
            }
            _ => {}
        }
        // `i < n && j > (k)` can be misread as the call of a template.
        self.lose_mentioned(name.tokens);
        arguments.into_iter().for_each(|argument| self.pass_by_value(argument));
        SourceValue::unknown()
    }

    pub(super) fn access_bytes(&mut self, places: &[BufferPlace], kind: &UseKind, bytes: u32) {
        for place in places {
            match &place.inside {
                _ if self.instance.buffer(place.buffer).buffer_type.element().is_overridable() => {
                    self.pin(std::slice::from_ref(place), Pin::Overridable)
                }
                Some(inside) if inside.member_bytes < Some(bytes) => {
                    self.pin(std::slice::from_ref(place), Pin::NotFollowed)
                }
                _ => self.record(place, kind.clone(), Some(bytes), bytes),
            }
        }
    }

    fn access_matrix(&mut self, places: &[BufferPlace], pitch: &Term, writes: bool) {
        for place in places {
            let bytes = place
                .place_type
                .bytes()
                .filter(|&bytes| Some(bytes) == self.instance.buffer(place.buffer).element_bytes());
            let kind = if bytes.is_some() {
                UseKind::Matrix { pitch: pitch.clone(), writes }
            } else {
                UseKind::Pin(Pin::NotFollowed)
            };
            self.record(place, kind, bytes.map(|bytes| bytes.saturating_mul(MATRIX_COLUMNS)), MATRIX_ALIGNMENT);
        }
    }
}

fn is_atomic(name: &str) -> bool {
    let operation = name.trim_end_matches("_block").trim_end_matches("_system").strip_prefix("atomic");
    operation.is_some_and(|operation| ATOMICS.contains(&operation))
}

/// `cuda::memcpy_async` takes any address, unless its size comes from `aligned_size_t` or is that of one element.
fn is_aligned_copy(places: &[BufferPlace], size: &Term) -> bool {
    size.has(&|shape| matches!(shape, TermKind::Name(binding, _) if binding.text == ALIGNED_SIZE))
        || places.iter().all(|place| Some(place.place_type.alignment()) == size.size())
}
