//! Creates buffers: for `__shared__` variables, for the parts that pointers carve from a pool, and for the members of
//! structs.
//!
//! A *pool* is dynamic shared memory, or a flat array of bytes that is cast to other types. In
//!
//! ```text
//! extern __shared__ float pool[];
//! float* a = pool;
//! float* b = pool + 1024;
//! ```
//!
//! `a` is only another name for the start of the pool, and `b` is a part at an offset of 4,096 bytes. `overlap` later
//! works out where each part ends.

use std::sync::Arc;

use super::Walker;
use super::value::{BufferPlace, SourceValue};
use crate::cuda::buffer::{Buffer, BufferHome, BufferId, Pin, bytes_of};
use crate::cuda::operator::Operator;
use crate::cuda::syntax::{Declarator, Storage};
use crate::cuda::term::{Term, TermKind};
use crate::cuda::types::{Struct, StructMember, Type};

/// In an array of structs, the members are buffers of their own if one of them has at least this many bytes.
pub const LARGE_MEMBER_BYTES: u32 = 256;

impl Walker<'_> {
    /// The object that a `__shared__` variable names. Its buffer is created when the walk first meets it.
    pub(super) fn shared_variable(&mut self, declarator: &Declarator) -> SourceValue {
        let is_same = |buffer: &Buffer| buffer.declarator.name_tokens == declarator.name_tokens;
        let id = match self.instance.buffers.iter().position(is_same) {
            Some(index) => BufferId(index),
            None => self.add_variable_buffer(declarator),
        };
        let start = BufferPlace::start_of(id, self.instance.buffer(id).buffer_type.clone());
        SourceValue::Object(vec![BufferPlace { names_pool: true, ..start }])
    }

    fn add_variable_buffer(&mut self, declarator: &Declarator) -> BufferId {
        let id = BufferId(self.instance.buffers.len());
        let first_dynamic =
            self.instance.buffers.iter().position(|buffer| buffer.declarator.storage == Storage::Dynamic);
        // All `extern __shared__` arrays start at one address, so the later ones are parts of the first.
        let (home, root) = match first_dynamic.map(BufferId) {
            Some(pool) if declarator.storage == Storage::Dynamic => (BufferHome::Part { of: pool, step: None }, pool),
            _ => (BufferHome::Variable, id),
        };
        let declared = self.resolve(&declarator.type_name);
        let buffer_type = self.completed(declared, declarator);
        self.instance.buffers.push(Buffer {
            name: declarator.name.clone(),
            declarator: declarator.clone(),
            home,
            root,
            offset: Term::literal(0),
            buffer_type,
            restated: Vec::new(),
            next: None,
            is_reused: false,
        });
        id
    }

    /// Completes an array's type from its size in the compiled code, if just one length or the element's size is
    /// unknown.
    fn completed(&self, declared: Type, declarator: &Declarator) -> Type {
        let mut namesakes = self.compiled.arrays.iter().filter(|array| array.name == declarator.name);
        let (Some(array), None) = (namesakes.next(), namesakes.next()) else { return declared };
        let Some(bytes) = array.bytes else { return declared };
        let sizes: Vec<_> = declared.lengths().into_iter().chain([declared.element().bytes()]).collect();
        let known = sizes.iter().flatten().fold(1_u32, |product, &size| product.saturating_mul(size));
        if sizes.iter().filter(|size| size.is_none()).count() != 1 || bytes == 0 || !bytes.is_multiple_of(known) {
            declared
        } else if declared.element().bytes().is_none() && !matches!(declared.element(), Type::Struct(_)) {
            let name = self.text.expanded(declarator.type_tokens).into();
            declared.with_element(Type::Scalar { name, bytes: bytes / known, is_overridable: true })
        } else {
            with_unknown_length_set(&declared, bytes / known)
        }
    }

    /// The value that a variable starts with, given the `value` of its initialiser. If the variable begins a part of a
    /// pool, this creates the part and returns its start. Any other value is returned unchanged.
    pub(super) fn carved(&mut self, value: SourceValue, declarator: &Declarator) -> SourceValue {
        let [place] = value.places() else { return value };
        if !self.begins_part(&value, place) {
            return value;
        }
        let is_reference = matches!(value, SourceValue::Object(_));
        let part_type = match &place.place_type {
            array @ Type::Array(..) if is_reference => array.clone(),
            element => Type::Array(Arc::new(element.clone()), None),
        };
        let is_whole_parent = place.steps.iter().all(|step| step.is_zero())
            && part_type.is_laid_out_as(&self.instance.buffer(place.buffer).buffer_type)
            && !place.has_overridable_cast;
        let id = if is_whole_parent {
            self.rename_unused_pool(place.buffer, &declarator.name);
            place.buffer
        } else {
            self.add_part(place, part_type, declarator)
        };
        let start = vec![BufferPlace::start_of(id, place.place_type.clone())];
        if is_reference { SourceValue::Object(start) } else { SourceValue::Pointer(start) }
    }

    /// Whether a variable with this value, at its only `place`, begins a part. It must be a pointer, or a reference to
    /// an array or a struct, that the kernel's outermost block sets to a place in a pool without a thread's index.
    fn begins_part(&self, value: &SourceValue, place: &BufferPlace) -> bool {
        let parent = self.instance.buffer(place.buffer);
        let root = self.instance.buffer(parent.root);
        let is_byte_array = root.element_bytes() == Some(1) && root.buffer_type.rank() == 1;
        let is_pool =
            root.declarator.storage == Storage::Dynamic || is_byte_array && place.place_type.bytes() != Some(1);
        let can_span_part = match value {
            SourceValue::Pointer(_) => true,
            SourceValue::Object(_) => matches!(place.place_type, Type::Struct(_) | Type::Array(..)),
            _ => false,
        };
        is_pool
            && self.is_in_kernel()
            && self.open_blocks == 1
            && !parent.is_member()
            && can_span_part
            && place.inside.is_none()
            && place.place_type.bytes().is_some()
            && !bytes_of(&place.steps).has(&|kind| matches!(kind, TermKind::Thread(_) | TermKind::Counter(_)))
    }

    /// Gives a pool that is still unused the name of the first pointer to its start, which the code will use for it.
    fn rename_unused_pool(&mut self, id: BufferId, name: &str) {
        let buffer = self.instance.buffer(id);
        if buffer.name == self.instance.buffer(buffer.root).declarator.name
            && self.instance.uses_of(id).next().is_none()
        {
            self.instance.buffers[id.0].name = name.to_owned();
        }
    }

    /// Creates the part that a declaration begins at a place.
    fn add_part(&mut self, place: &BufferPlace, buffer_type: Type, declarator: &Declarator) -> BufferId {
        let restated = self.take_lengths_written_in(declarator);
        let parent = self.instance.buffer(place.buffer);
        let moved = bytes_of(&place.steps);
        let offset = if parent.offset.fixed() == Some(0) { moved } else { parent.offset.with(Operator::Add, &moved) };
        let step = place.steps.iter().rfind(|step| !step.is_zero()).cloned();
        let id = BufferId(self.instance.buffers.len());
        self.instance.buffers.push(Buffer {
            name: declarator.name.clone(),
            declarator: declarator.clone(),
            home: BufferHome::Part { of: place.buffer, step },
            root: parent.root,
            offset,
            buffer_type,
            restated,
            next: None,
            is_reused: false,
        });
        // If the part has rows whose length this declaration does not state, that length is written elsewhere, where a
        // patch cannot change it for this part alone.
        if place.place_type.rank() > 0 && self.instance.buffer(id).restated.is_empty() {
            self.instance.pin(id, Pin::NotFollowed, declarator.statement);
        }
        id
    }

    /// Removes from `Buffer::restated`, and returns, the array lengths that a part's declarator and initialiser state.
    /// They were noted for the pool, because the initialiser is evaluated before the part exists.
    fn take_lengths_written_in(&mut self, declarator: &Declarator) -> Vec<Vec<Term>> {
        let end = declarator.value.as_ref().map_or(declarator.tokens.end, |value| value.tokens.end);
        let written = declarator.tokens.start..end;
        let is_written_here =
            |lengths: &mut Vec<Term>| lengths[0].site.is_some_and(|site| written.contains(&site.tokens.start));
        let mut taken = Vec::new();
        for buffer in &mut self.instance.buffers {
            taken.extend(buffer.restated.extract_if(.., is_written_here));
        }
        taken
    }

    /// The buffer for a member of the struct at a place, which is created on its first use.
    ///
    /// Returns `None` if the member is only a piece of an element, as in an array of small structs.
    pub(super) fn member_buffer(
        &mut self,
        place: &BufferPlace,
        owner: &Struct,
        member: &StructMember,
    ) -> Option<BufferId> {
        let parent = self.instance.buffer(place.buffer);
        let copies = if place.steps.is_empty() { 1 } else { parent.buffer_type.bytes()? / owner.bytes? };
        let is_large =
            |member: &StructMember| member.member_type.bytes().is_none_or(|bytes| bytes >= LARGE_MEMBER_BYTES);
        let is_buffer = place.inside.is_none()
            && parent.buffer_type.element().name() == Some(&owner.name)
            && (parent.buffer_type.rank() == 0 || owner.members.iter().any(is_large));
        if !is_buffer {
            return None;
        }
        let declarator = member.declarator.as_ref()?;
        let is_same = |buffer: &Buffer| {
            buffer.parent() == Some(place.buffer) && buffer.declarator.name_tokens == declarator.name_tokens
        };
        if let Some(index) = self.instance.buffers.iter().position(is_same) {
            return Some(BufferId(index));
        }
        let offset = match member.offset.map(i64::from) {
            Some(bytes) if owner.is_overridable => {
                parent.offset.with(Operator::Add, &Term::new(TermKind::Overridable(bytes)))
            }
            Some(bytes) => parent.offset.with(Operator::Add, &Term::new(TermKind::Derived(bytes))),
            None => Term::unknown(),
        };
        let id = BufferId(self.instance.buffers.len());
        self.instance.buffers.push(Buffer {
            name: format!("{}.{}", parent.name, member.name),
            declarator: declarator.clone(),
            home: BufferHome::Member { of: place.buffer, copies },
            root: parent.root,
            offset,
            buffer_type: member.member_type.clone(),
            restated: Vec::new(),
            next: None,
            is_reused: false,
        });
        Some(id)
    }
}

/// A copy of an array type in which the first length of unknown value is `length`. That value is marked as overridable,
/// since it holds for this build only.
fn with_unknown_length_set(array: &Type, length: u32) -> Type {
    let Type::Array(element, Some(written)) = array else { return array.clone() };
    if written.size().is_some() {
        return Type::Array(Arc::new(with_unknown_length_set(element, length)), Some(written.clone()));
    }
    let mut given = Term::new(TermKind::Overridable(length.into()));
    given.site = written.site;
    Type::Array(element.clone(), Some(given))
}
