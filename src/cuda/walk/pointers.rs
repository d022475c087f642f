//! Moves, casts, dereferences and joins addresses in shared memory. `expressions` calls these methods for the operators
//! that it meets. An address that cannot be followed is *lost*, which pins its buffer.

use super::Walker;
use super::buffers::LARGE_MEMBER_BYTES;
use super::conversions::converted;
use super::value::{BufferPlace, MemberPath, SourceValue, either};
use crate::cuda::buffer::{Pin, StepKind, UseKind};
use crate::cuda::preprocessor::TokenRange;
use crate::cuda::term::{Term, TermKind};
use crate::cuda::types::Type;

/// The type that an address is taken to point to once it is cast to an integer, since that counts bytes.
const ADDRESS_UNIT: &str = "char";

impl Walker<'_> {
    /// Uses a value as an operand. An array in shared memory becomes a pointer to its first element, and any other
    /// object there is read.
    pub(super) fn read(&mut self, value: SourceValue) -> SourceValue {
        let SourceValue::Object(mut places) = value else { return value };
        if !places.iter().all(|place| matches!(place.place_type, Type::Array(..))) {
            self.access(&places, &UseKind::Read);
            return SourceValue::unknown();
        }
        for place in &mut places {
            if let Type::Array(element, _) = &place.place_type {
                place.place_type = Type::clone(element);
            }
            if let Some(inside) = &mut place.inside {
                inside.is_in_array = true;
            }
        }
        SourceValue::Pointer(places)
    }

    /// Moves each of a pointer's places by an index.
    pub(super) fn moved(&mut self, mut places: Vec<BufferPlace>, kind: StepKind, index: &Term) -> Vec<BufferPlace> {
        for place in &mut places {
            match &place.inside {
                // The pointer has moved by an unknown number of other objects, such as rows, and that drift cannot also
                // stand for a step in its present type.
                None if place.has_drifted_in_other_units() && index.fixed() != Some(0) => {
                    self.pin(std::slice::from_ref(place), Pin::NotFollowed)
                }
                None => place.step(kind, index),
                Some(inside) if inside.is_in_array || index.fixed() == Some(0) => {}
                // A step from a member that is no array leaves it, and relies on the struct's layout.
                Some(_) => self.pin(std::slice::from_ref(place), Pin::NotFollowed),
            }
        }
        places
    }

    /// Converts a value to a type. `written` has the tokens of the cast or the declarator. An address survives as a
    /// pointer or as an integer of at least 32 bits, and is lost otherwise.
    pub(super) fn convert(&mut self, value: SourceValue, target: &Type, written: TokenRange) -> SourceValue {
        match (value, target) {
            (value, Type::Auto) => value,
            (SourceValue::Pointer(places), Type::Pointer(pointee)) => {
                SourceValue::Pointer(self.retyped(places, pointee, written))
            }
            (SourceValue::Pointer(places), Type::Scalar { bytes: 4.., .. }) => self.as_integer(places, written),
            (value @ SourceValue::Pointer(_), _) => {
                self.lose(&value);
                SourceValue::unknown()
            }
            (SourceValue::Number(term), _) => SourceValue::Number(converted(term, target)),
            (value, _) => value,
        }
    }

    /// An address that is cast to an integer. The walk still follows it, as a pointer to bytes.
    pub(super) fn as_integer(&mut self, places: Vec<BufferPlace>, written: TokenRange) -> SourceValue {
        SourceValue::Pointer(self.retyped(places, &Type::built_in(ADDRESS_UNIT), written))
    }

    /// Gives some places the type `target`, and notes in `Buffer::restated` any array lengths that the type repeats.
    /// `written` has the tokens of the cast or the declarator.
    pub(super) fn retyped(
        &mut self,
        mut places: Vec<BufferPlace>,
        target: &Type,
        written: TokenRange,
    ) -> Vec<BufferPlace> {
        if matches!(target, Type::Auto) {
            return places;
        }
        for place in &mut places {
            let lengths: Vec<_> = target.dimensions().into_iter().flatten().cloned().collect();
            let is_written_here = |length: &Term| length.site.is_some_and(|site| written.contains(site.tokens));
            let outgrows_member =
                |inside: &MemberPath| target.bytes().is_none() || target.bytes() > inside.member_bytes;
            // Lengths that come from an alias cannot be edited for this cast alone.
            if !lengths.iter().all(is_written_here) || place.inside.as_ref().is_some_and(outgrows_member) {
                self.pin(std::slice::from_ref(place), Pin::NotFollowed);
            } else if !lengths.is_empty() {
                place.is_reshaped |= !target.is_laid_out_as(&place.place_type);
                self.instance.buffers[place.buffer.0].restated.push(lengths);
            }
            let (old, new) = (place.place_type.element(), target.element());
            let is_same = (old.name(), old.is_overridable()) == (new.name(), new.is_overridable());
            place.has_overridable_cast |= !is_same && (old.is_overridable() || new.is_overridable());
            place.place_type = target.clone();
        }
        places
    }

    /// The object that `.name` selects at some places. `expression` has the tokens of the whole access.
    pub(super) fn member(&mut self, places: Vec<BufferPlace>, name: &str, expression: TokenRange) -> SourceValue {
        let mut members = Vec::new();
        for place in places {
            match &place.place_type {
                Type::Struct(owner) if let Some(member) = owner.member(name) => {
                    members.push(match self.member_buffer(&place, owner, member) {
                        Some(id) => BufferPlace::start_of(id, member.member_type.clone()),
                        None => inside(&place, &member.name, &member.member_type, expression),
                    });
                }
                // The element is a small struct of which only the size is known, as when it comes from the compiled
                // code.
                Type::Scalar { bytes: ..LARGE_MEMBER_BYTES, .. } if !place.steps.is_empty() => {
                    members.push(inside(&place, name, &Type::Unknown, expression));
                }
                _ => self.pin(&[place], Pin::NotFollowed),
            }
        }
        SourceValue::Object(members)
    }

    /// Notes that one pointer may have either of two values, so that their buffers can only change together.
    pub(super) fn tie(&mut self, a: &SourceValue, b: &SourceValue) {
        let statement = self.statements.last().copied().unwrap_or_default();
        for pair in a.places().iter().flat_map(|a| b.places().iter().map(|b| [a.buffer, b.buffer])) {
            if pair[0] != pair[1] && self.instance.ties.iter().all(|(known, _)| *known != pair) {
                self.instance.ties.push((pair, statement));
            }
        }
    }

    /// A value that is `a` where the test holds, and else `b`. Without a test, either may hold anywhere.
    pub(super) fn join(&mut self, a: SourceValue, b: SourceValue, test: Option<&Term>) -> SourceValue {
        self.tie(&a, &b);
        match (a, b, test) {
            (SourceValue::Number(a), SourceValue::Number(b), Some(test)) => {
                SourceValue::Number(Term::new(TermKind::Choice(test.clone(), a, b)))
            }
            (SourceValue::Number(_), SourceValue::Nothing, None)
            | (SourceValue::Nothing, SourceValue::Number(_), None) => SourceValue::unknown(),
            (only, SourceValue::Nothing, _) | (SourceValue::Nothing, only, _) => only,
            (SourceValue::Pointer(a), SourceValue::Pointer(b), _) => SourceValue::Pointer(either(a, b)),
            (SourceValue::Table(a), SourceValue::Table(b), _) => SourceValue::Table(either(a, b)),
            (SourceValue::Object(a), SourceValue::Object(b), _) => SourceValue::Object(either(a, b)),
            (a, b, _) => {
                self.lose(&a);
                self.lose(&b);
                SourceValue::unknown()
            }
        }
    }
}

/// The place of a member within the element at `place`.
fn inside(place: &BufferPlace, member: &str, member_type: &Type, expression: TokenRange) -> BufferPlace {
    let (element, member_bytes) = (place.place_type.clone(), member_type.bytes());
    let path = match &place.inside {
        Some(outer) => MemberPath { is_in_array: false, member_bytes, ..outer.clone() },
        None => MemberPath { element, member: member.to_owned(), expression, member_bytes, is_in_array: false },
    };
    BufferPlace { place_type: member_type.clone(), inside: Some(path), ..place.clone() }
}
