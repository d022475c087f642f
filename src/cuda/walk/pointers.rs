//! Moves, casts and follows addresses in shared memory.

use super::Walker;
use super::value::{Inside, Place, Value, either};
use crate::cuda::buffer::{Buffer, BufferId, Home, Pin, StepKind, UseKind};
use crate::cuda::preprocessor::Tokens;
use crate::cuda::syntax::Operator;
use crate::cuda::term::{Domain, Shape, Term};
use crate::cuda::types::{Member, NumberKind, Struct, Type};

/// In an array of structs, a member this large is a buffer of its own.
const LARGE_MEMBER_BYTES: u32 = 256;
/// An integer that holds an address counts bytes.
const ADDRESS_UNIT: &str = "char";

impl Walker<'_> {
    /// An array becomes a pointer to its first element, and any other object is read.
    pub(super) fn read(&mut self, value: Value) -> Value {
        let Value::Object(mut places) = value else { return value };
        if !places.iter().all(|place| matches!(place.place_type, Type::Array(..))) {
            self.access(&places, &UseKind::Read);
            return Value::unknown();
        }
        for place in &mut places {
            if let Type::Array(element, _) = &place.place_type {
                place.place_type = Type::clone(element);
            }
            if let Some(inside) = &mut place.inside {
                inside.is_in_array = true;
            }
        }
        Value::Pointer(places)
    }

    pub(super) fn moved(&mut self, mut places: Vec<Place>, kind: StepKind, index: &Term) -> Vec<Place> {
        for place in &mut places {
            match &place.inside {
                // A pointer that drifts through rows says nothing of a step within one.
                None if place.has_drifted_in_other_units() && index.fixed() != Some(0) => {
                    self.pin(std::slice::from_ref(place), Pin::NotFollowed)
                }
                None => place.step(kind, index),
                Some(inside) if inside.is_in_array || index.fixed() == Some(0) => {}
                Some(_) => self.pin(std::slice::from_ref(place), Pin::NotFollowed),
            }
        }
        places
    }

    /// `written` are the tokens of the cast or the declarator.
    pub(super) fn convert(&mut self, value: Value, target: &Type, written: Tokens) -> Value {
        match (value, target) {
            (value, Type::Auto) => value,
            (Value::Pointer(places), Type::Pointer(pointee)) => Value::Pointer(self.retyped(places, pointee, written)),
            (Value::Pointer(places), Type::Scalar { bytes: 4.., .. }) => self.as_integer(places, written),
            (value @ Value::Pointer(_), _) => {
                self.lose(&value);
                Value::unknown()
            }
            (Value::Number(term), _) => Value::Number(converted(term, target)),
            (value, _) => value,
        }
    }

    pub(super) fn as_integer(&mut self, places: Vec<Place>, written: Tokens) -> Value {
        Value::Pointer(self.retyped(places, &Type::built_in(ADDRESS_UNIT), written))
    }

    pub(super) fn retyped(&mut self, mut places: Vec<Place>, target: &Type, written: Tokens) -> Vec<Place> {
        if matches!(target, Type::Auto) {
            return places;
        }
        for place in &mut places {
            let lengths: Vec<_> = target.dimensions().into_iter().flatten().cloned().collect();
            let is_written_here = |length: &Term| length.site.is_some_and(|site| written.contains(site.tokens));
            let outgrows_member = |inside: &Inside| target.bytes().is_none() || target.bytes() > inside.member_bytes;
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

    pub(super) fn member(&mut self, places: Vec<Place>, name: &str, expression: Tokens) -> Value {
        let mut members = Vec::new();
        for place in places {
            match &place.place_type {
                Type::Struct(owner) if let Some(member) = owner.member(name) => {
                    members.push(self.member_of(&place, owner, member, expression));
                }
                // The compiler gave the size of a struct that is declared elsewhere.
                Type::Scalar { bytes: ..LARGE_MEMBER_BYTES, .. } if !place.steps.is_empty() => {
                    members.push(inside(&place, name, &Type::Unknown, expression));
                }
                _ => self.pin(&[place], Pin::NotFollowed),
            }
        }
        Value::Object(members)
    }

    fn member_of(&mut self, place: &Place, owner: &Struct, member: &Member, expression: Tokens) -> Place {
        let parent = self.instance.buffer(place.buffer);
        let is_large = |member: &Member| member.member_type.bytes().is_none_or(|bytes| bytes >= LARGE_MEMBER_BYTES);
        let copies = if place.steps.is_empty() {
            Some(1)
        } else {
            parent.buffer_type.bytes().zip(owner.bytes).map(|(all, one)| all / one)
        };
        let is_buffer = place.inside.is_none()
            && parent.buffer_type.element().name() == Some(&owner.name)
            && (parent.buffer_type.rank() == 0 || owner.members.iter().any(is_large));
        let (true, Some(declarator), Some(copies)) = (is_buffer, &member.declarator, copies) else {
            return inside(place, &member.name, &member.member_type, expression);
        };
        let is_it = |buffer: &Buffer| {
            buffer.parent() == Some(place.buffer) && buffer.declarator.name_tokens == declarator.name_tokens
        };
        let id = self.instance.buffers.iter().position(is_it).unwrap_or(self.instance.buffers.len());
        let offset = member.offset.map_or(Term::unknown(), |offset| {
            parent.offset.with(
                Operator::Add,
                &Term::new(if owner.is_overridable {
                    Shape::Overridable(offset.into())
                } else {
                    Shape::Given(offset.into())
                }),
            )
        });
        if id == self.instance.buffers.len() {
            self.instance.buffers.push(Buffer {
                name: format!("{}.{}", parent.name, member.name),
                declarator: declarator.clone(),
                home: Home::Member { of: place.buffer, copies },
                root: parent.root,
                offset,
                buffer_type: member.member_type.clone(),
                restated: Vec::new(),
                next: None,
                is_reused: false,
            });
        }
        Place::start_of(BufferId(id), member.member_type.clone())
    }

    pub(super) fn tie(&mut self, a: &Value, b: &Value) {
        let statement = self.statements.last().copied().unwrap_or_default();
        for pair in a.places().iter().flat_map(|a| b.places().iter().map(|b| [a.buffer, b.buffer])) {
            if pair[0] != pair[1] && self.instance.ties.iter().all(|(known, _)| *known != pair) {
                self.instance.ties.push((pair, statement));
            }
        }
    }

    /// A value that is `a` where the test holds, and else `b`.
    pub(super) fn join(&mut self, a: Value, b: Value, test: Option<&Term>) -> Value {
        self.tie(&a, &b);
        match (a, b, test) {
            (Value::Number(a), Value::Number(b), Some(test)) => {
                Value::Number(Term::new(Shape::Choice(test.clone(), a, b)))
            }
            (Value::Number(_), Value::Nothing, None) | (Value::Nothing, Value::Number(_), None) => Value::unknown(),
            (only, Value::Nothing, _) | (Value::Nothing, only, _) => only,
            (Value::Pointer(a), Value::Pointer(b), _) => Value::Pointer(either(a, b)),
            (Value::Table(a), Value::Table(b), _) => Value::Table(either(a, b)),
            (Value::Object(a), Value::Object(b), _) => Value::Object(either(a, b)),
            (a, b, _) => {
                self.lose(&a);
                self.lose(&b);
                Value::unknown()
            }
        }
    }
}

fn inside(place: &Place, member: &str, member_type: &Type, expression: Tokens) -> Place {
    let (element, member_bytes) = (place.place_type.clone(), member_type.bytes());
    let inside = match &place.inside {
        Some(outer) => Inside { is_in_array: false, member_bytes, ..outer.clone() },
        None => Inside { element, member: member.to_owned(), expression, member_bytes, is_in_array: false },
    };
    Place { place_type: member_type.clone(), inside: Some(inside), ..place.clone() }
}

/// The value of a number once it is stored in, or cast to, a type.
pub fn converted(term: Term, target: &Type) -> Term {
    let (Some(kind), Some(bytes)) = (target.number_kind(), target.bytes()) else {
        // A type that is unknown, or another in some build, may round the number or make a float of it.
        return if matches!(target, Type::Auto) { term } else { term.overridden() };
    };
    let is_opaque = matches!(term.unbracketed().shape(), Shape::Unknown(Domain::Integer)) || term.may_be_fraction();
    let fits = |value: i64| (0..1 << (8 * bytes.min(4) - u32::from(kind == NumberKind::Signed))).contains(&value);
    match kind {
        NumberKind::Float => Term::unknown(),
        NumberKind::Bool if term.fixed().is_none_or(|value| !(0..=1).contains(&value)) && !is_test(&term) => {
            term.with_number(Operator::NotEqual, 0)
        }
        NumberKind::Unsigned if bytes >= 4 && is_opaque => Term::new(Shape::Unknown(Domain::Unsigned)),
        NumberKind::Signed if term.may_be_fraction() || term.may_have_top_bit() => Term::integer(),
        _ if kind == NumberKind::Bool || bytes >= 4 || term.fixed().is_some_and(fits) => term,
        _ if bytes == 2 && matches!(term.resolved().shape(), Shape::Thread(_)) => term,
        NumberKind::Unsigned => Term::integer().with_number(Operator::BitAnd, (1 << (8 * bytes)) - 1),
        _ => Term::integer(),
    }
}

/// Whether a term is a comparison or a logical operation, whose value is 0 or 1.
fn is_test(term: &Term) -> bool {
    use Operator::{And, Equal, Greater, GreaterOrEqual, Less, LessOrEqual, NotEqual, Or};
    matches!(
        term.resolved().shape(),
        Shape::Operation(And | Or | Equal | NotEqual | Less | LessOrEqual | Greater | GreaterOrEqual, ..)
    )
}
