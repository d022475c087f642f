//! What an expression is, as far as shared memory cares.

use std::sync::Arc;

use crate::cuda::buffer::{AddressStep, BufferId, StepKind};
use crate::cuda::preprocessor::TokenRange;
use crate::cuda::syntax::FunctionDefinition;
use crate::cuda::term::{KernelParameter, NameBinding, Term};
use crate::cuda::types::{Struct, Type};

/// A pointer that has been at more places than this in one buffer may be anywhere in it.
const MAX_PLACES: usize = 2;

#[derive(Clone, Debug)]
pub enum SourceValue {
    /// Also, as an unknown one, whatever has nothing to do with shared memory.
    Number(Term),
    /// A null pointer, or a variable that has no value yet.
    Nothing,
    /// One of these places, as an lvalue.
    Object(Vec<BufferPlace>),
    /// The address of one of them, perhaps cast to an integer.
    Pointer(Vec<BufferPlace>),
    /// An array of such pointers.
    Table(Vec<BufferPlace>),
    /// A kernel's parameter that is a struct, or a member at this offset in it.
    Arguments(KernelParameter, Arc<Struct>, u32),
    /// A `dim3` on the host.
    Extent([Term; 3]),
    Lambda(Arc<FunctionDefinition>, VariableScope),
    Type(Type),
}

/// The names in sight, the innermost last, each with its position among the variables.
pub type VariableScope = Vec<(String, usize)>;

#[derive(Clone)]
pub struct Variable {
    pub binding: Arc<NameBinding>,
    pub variable_type: Type,
    pub is_constant: bool,
    /// Whether code that the walk does not see can change it at any time, so that its value is never known.
    pub has_escaped: bool,
    /// Whether such code, in another build, mentions it.
    pub is_used_unseen: bool,
    pub value: SourceValue,
    /// Where it pointed at each `break`, `continue` or early `return` so far. Later assignments may have been skipped.
    pub left_with: Vec<BufferPlace>,
}

#[derive(Clone, Debug)]
pub struct BufferPlace {
    pub buffer: BufferId,
    /// Of what is there.
    pub place_type: Type,
    pub steps: Vec<AddressStep>,
    /// Whether a cast has given it dimensions that are not the buffer's.
    pub is_reshaped: bool,
    /// Whether a cast has changed its type, and another build may make either type a different one.
    pub has_overridable_cast: bool,
    /// Whether it comes from the name of the `__shared__` variable, and not from that of a part.
    pub names_pool: bool,
    pub inside: Option<MemberPath>,
}

/// A member of the element that the steps lead to.
#[derive(Clone, Debug)]
pub struct MemberPath {
    pub element: Type,
    pub member: String,
    pub expression: TokenRange,
    pub member_bytes: Option<u32>,
    /// Whether the place is an element of a member that is an array.
    pub is_in_array: bool,
}

impl SourceValue {
    pub fn unknown() -> Self {
        Self::Number(Term::unknown())
    }

    pub fn places(&self) -> &[BufferPlace] {
        match self {
            Self::Object(places) | Self::Pointer(places) | Self::Table(places) => places,
            _ => &[],
        }
    }

    pub fn term(&self) -> Term {
        match self {
            Self::Number(term) => term.clone(),
            _ => Term::unknown(),
        }
    }
}

impl BufferPlace {
    pub fn start_of(buffer: BufferId, place_type: Type) -> Self {
        Self {
            buffer,
            place_type,
            steps: Vec::new(),
            is_reshaped: false,
            has_overridable_cast: false,
            names_pool: false,
            inside: None,
        }
    }

    pub fn step(&mut self, kind: StepKind, index: &Term) {
        if !self.has_drifted() {
            let rank = if self.is_reshaped { 0 } else { self.place_type.rank() };
            self.steps.push(AddressStep { kind, index: index.clone(), unit: self.place_type.bytes(), rank });
        }
    }

    pub fn has_drifted_in_other_units(&self) -> bool {
        self.has_drifted() && self.steps.last().is_some_and(|drift| drift.unit != self.place_type.bytes())
    }

    fn has_drifted(&self) -> bool {
        self.steps.last().is_some_and(|step| step.kind == StepKind::Drift)
    }

    fn is_same_as(&self, other: &Self) -> bool {
        let sites = |place: &Self| place.steps.iter().map(|step| (step.kind, step.index.site)).collect::<Vec<_>>();
        self.buffer == other.buffer && (self.has_drifted() || sites(self) == sites(other))
    }
}

/// The places of a pointer that may have either value.
pub fn either(mut places: Vec<BufferPlace>, others: Vec<BufferPlace>) -> Vec<BufferPlace> {
    for mut other in others {
        if let Some(place) = places.iter_mut().find(|place| place.is_same_as(&other)) {
            // One index has another value in another iteration or call.
            for (own, other) in place.steps.iter_mut().zip(&other.steps).filter(|(own, _)| own.kind != StepKind::Drift)
            {
                if !own.index.is_always_equal_to(&other.index) {
                    own.index = own.index.opaque();
                }
            }
            continue;
        }
        if other.has_drifted() || places.iter().filter(|place| place.buffer == other.buffer).count() >= MAX_PLACES {
            places.retain(|place| place.buffer != other.buffer);
            other.steps.clear();
            other.step(StepKind::Drift, &Term::unknown());
        }
        places.push(other);
    }
    places
}
