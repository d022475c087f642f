//! Moves, casts and follows addresses in shared memory.

use super::Walker;
use super::value::{BufferPlace, MemberPath, SourceValue, either};
use crate::cuda::buffer::{Buffer, BufferHome, BufferId, Pin, StepKind, UseKind};
use crate::cuda::preprocessor::TokenRange;
use crate::cuda::syntax::Operator;
use crate::cuda::term::{Domain, Term, TermKind};
use crate::cuda::types::{NumberKind, Struct, StructMember, Type};

/// In an array of structs, a member this large is a buffer of its own.
const LARGE_MEMBER_BYTES: u32 = 256;
/// An integer that holds an address counts bytes.
const ADDRESS_UNIT: &str = "char";

impl Walker<'_> {
    /// An array becomes a pointer to its first element, and any other object is read.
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

    pub(super) fn moved(&mut self, mut places: Vec<BufferPlace>, kind: StepKind, index: &Term) -> Vec<BufferPlace> {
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

    pub(super) fn as_integer(&mut self, places: Vec<BufferPlace>, written: TokenRange) -> SourceValue {
        SourceValue::Pointer(self.retyped(places, &Type::built_in(ADDRESS_UNIT), written))
    }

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

    pub(super) fn member(&mut self, places: Vec<BufferPlace>, name: &str, expression: TokenRange) -> SourceValue {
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
        SourceValue::Object(members)
    }

    fn member_of(
        &mut self,
        place: &BufferPlace,
        owner: &Struct,
        member: &StructMember,
        expression: TokenRange,
    ) -> BufferPlace {
        let parent = self.instance.buffer(place.buffer);
        let is_large =
            |member: &StructMember| member.member_type.bytes().is_none_or(|bytes| bytes >= LARGE_MEMBER_BYTES);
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
                    TermKind::Overridable(offset.into())
                } else {
                    TermKind::Given(offset.into())
                }),
            )
        });
        if id == self.instance.buffers.len() {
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
        }
        BufferPlace::start_of(BufferId(id), member.member_type.clone())
    }

    pub(super) fn tie(&mut self, a: &SourceValue, b: &SourceValue) {
        let statement = self.statements.last().copied().unwrap_or_default();
        for pair in a.places().iter().flat_map(|a| b.places().iter().map(|b| [a.buffer, b.buffer])) {
            if pair[0] != pair[1] && self.instance.ties.iter().all(|(known, _)| *known != pair) {
                self.instance.ties.push((pair, statement));
            }
        }
    }

    /// A value that is `a` where the test holds, and else `b`.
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

fn inside(place: &BufferPlace, member: &str, member_type: &Type, expression: TokenRange) -> BufferPlace {
    let (element, member_bytes) = (place.place_type.clone(), member_type.bytes());
    let inside = match &place.inside {
        Some(outer) => MemberPath { is_in_array: false, member_bytes, ..outer.clone() },
        None => MemberPath { element, member: member.to_owned(), expression, member_bytes, is_in_array: false },
    };
    BufferPlace { place_type: member_type.clone(), inside: Some(inside), ..place.clone() }
}

/// The value of a number once it is stored in, or cast to, a type.
pub fn converted(term: Term, target: &Type) -> Term {
    let (Some(kind), Some(bytes)) = (target.number_kind(), target.bytes()) else {
        // A type that is unknown, or another in some build, may round the number or make a float of it.
        return if matches!(target, Type::Auto) { term } else { term.overridden() };
    };
    let is_opaque = matches!(term.unbracketed().shape(), TermKind::Unknown(Domain::Integer)) || term.may_be_fraction();
    let fits = |value: i64| (0..1 << (8 * bytes.min(4) - u32::from(kind == NumberKind::Signed))).contains(&value);
    match kind {
        NumberKind::Float => Term::unknown(),
        NumberKind::Bool if term.fixed().is_none_or(|value| !(0..=1).contains(&value)) && !is_test(&term) => {
            term.with_number(Operator::NotEqual, 0)
        }
        NumberKind::Unsigned if bytes >= 4 && is_opaque => Term::new(TermKind::Unknown(Domain::Unsigned)),
        NumberKind::Signed if term.may_be_fraction() || term.may_have_top_bit() => Term::integer(),
        _ if kind == NumberKind::Bool || bytes >= 4 || term.fixed().is_some_and(fits) => term,
        _ if bytes == 2 && matches!(term.resolved().shape(), TermKind::Thread(_)) => term,
        NumberKind::Unsigned => Term::integer().with_number(Operator::BitAnd, (1 << (8 * bytes)) - 1),
        _ => Term::integer(),
    }
}

/// Whether a term is a comparison or a logical operation, whose value is 0 or 1.
fn is_test(term: &Term) -> bool {
    use Operator::{And, Equal, Greater, GreaterOrEqual, Less, LessOrEqual, NotEqual, Or};
    matches!(
        term.resolved().shape(),
        TermKind::Operation(And | Or | Equal | NotEqual | Less | LessOrEqual | Greater | GreaterOrEqual, ..)
    )
}
