//! What the functions of C and CUDA do with their arguments: atomics, wmma's loads and stores, asynchronous copies,
//! `min` and `max`.
//!
//! `calls` comes here for the functions that take all their arguments by value. An address that is passed in any way
//! that is not listed here is *lost*, which pins its buffer.

use super::Walker;
use super::conversions::converted;
use super::value::{BufferPlace, SourceValue};
use crate::cuda::buffer::{Pin, UseKind};
use crate::cuda::operator::Operator;
use crate::cuda::syntax::Name;
use crate::cuda::term::{NameBinding, NameReach, Term, TermKind};
use crate::cuda::types::Type;

/// The elements in a row of a wmma matrix of the usual shape.
const MATRIX_COLUMNS: u32 = 16;
/// The alignment in bytes that wmma needs of a matrix's first element.
const MATRIX_ALIGNMENT: u32 = 32;
/// The sizes in bytes that one lane of `cp.async` can copy.
pub const COPY_BYTES: [u32; 3] = [4, 8, 16];

/// The type with which a call of `cuda::memcpy_async` promises that its addresses are aligned.
const ALIGNED_SIZE: &str = "aligned_size_t";
/// What follows `atomic` in the names of CUDA's atomic functions.
const ATOMICS: [&str; 11] = ["Add", "Sub", "Exch", "Min", "Max", "Inc", "Dec", "CAS", "And", "Or", "Xor"];

impl Walker<'_> {
    /// Walks a call of a function of C or CUDA, whose arguments have been evaluated. Loads from shared memory among
    /// them are already recorded.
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
                // The name stays in the term, where `is_aligned_copy` looks for it.
                let binding = NameBinding::new(ALIGNED_SIZE.into(), NameReach::Inner, None);
                return SourceValue::Number(Term::new(TermKind::Name(binding, only.clone())));
            }
            (text, [SourceValue::Number(only)]) if let target @ Type::Scalar { .. } = Type::built_in(text) => {
                return SourceValue::Number(converted(only.clone(), &target));
            }
            _ => {}
        }
        // `i < n && j > (k)` can be misread as the call of a template, so any address among the name's tokens is lost.
        self.lose_mentioned(name.tokens);
        // An address that was understood above has been removed, and is not lost here.
        for argument in arguments {
            self.pass_by_value(argument);
        }
        SourceValue::unknown()
    }

    /// Records an access of a fixed number of bytes, whatever the type at each place is. It becomes a pin if another
    /// build may have elements of another size, or if it may reach beyond a member.
    pub(super) fn access_bytes(&mut self, places: &[BufferPlace], kind: &UseKind, bytes: u32) {
        for place in places {
            if self.instance.buffer(place.buffer).buffer_type.element().is_overridable() {
                self.pin(std::slice::from_ref(place), Pin::Overridable);
            } else if place
                .inside
                .as_ref()
                .is_some_and(|inside| inside.member_bytes.is_none_or(|member| member < bytes))
            {
                self.pin(std::slice::from_ref(place), Pin::NotFollowed);
            } else {
                self.record(place, kind.clone(), Some(bytes), bytes);
            }
        }
    }

    /// Records a load or store of wmma. The pitch counts elements, so the buffer is pinned unless the pointer's
    /// elements have the same size as its own.
    fn access_matrix(&mut self, places: &[BufferPlace], pitch: &Term, writes: bool) {
        for place in places {
            match place.place_type.bytes() {
                Some(bytes) if self.instance.buffer(place.buffer).element_bytes() == Some(bytes) => {
                    let kind = UseKind::Matrix { pitch: pitch.clone(), writes };
                    self.record(place, kind, Some(bytes.saturating_mul(MATRIX_COLUMNS)), MATRIX_ALIGNMENT);
                }
                _ => self.record(place, UseKind::Pin(Pin::NotFollowed), None, MATRIX_ALIGNMENT),
            }
        }
    }
}

fn is_atomic(name: &str) -> bool {
    let operation = name.trim_end_matches("_block").trim_end_matches("_system").strip_prefix("atomic");
    operation.is_some_and(|operation| ATOMICS.contains(&operation))
}

/// Whether a `cuda::memcpy_async` is one aligned copy. That function takes any address, so its size must come from
/// `aligned_size_t` or be the alignment of the element.
fn is_aligned_copy(places: &[BufferPlace], size: &Term) -> bool {
    size.has(&|kind| matches!(kind, TermKind::Name(binding, _) if binding.text == ALIGNED_SIZE))
        || places.iter().all(|place| Some(place.place_type.alignment()) == size.size())
}
