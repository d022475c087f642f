//! The values that the walk computes, and the variables that hold them.
//!
//! A value says only as much of an expression as matters to shared memory. A pointer is a list of the places that it
//! may point to.

use std::sync::Arc;

use crate::cuda::buffer::{AddressStep, BufferId, StepKind};
use crate::cuda::preprocessor::TokenRange;
use crate::cuda::syntax::FunctionDefinition;
use crate::cuda::term::{KernelParameter, NameBinding, Term};
use crate::cuda::types::{Struct, Type};

/// How many places in one buffer are listed for a pointer. With more, it *drifts*: it may be anywhere in the buffer.
const MAX_PLACES: usize = 2;

/// The value of an expression, a variable or a template argument.
#[derive(Clone, Debug)]
pub enum SourceValue {
    /// An integer. An unknown one also stands for anything that has nothing to do with shared memory.
    Number(Term),
    /// A null pointer, or a variable that has no value yet.
    Nothing,
    /// The object at one of these places, as an lvalue that has not been read yet.
    Object(Vec<BufferPlace>),
    /// The address of one of these places, perhaps cast to an integer.
    Pointer(Vec<BufferPlace>),
    /// An array of pointers, each to one of these places.
    Table(Vec<BufferPlace>),
    /// A kernel's parameter that is a struct, or a struct inside one at this offset in bytes.
    Arguments(KernelParameter, Arc<Struct>, u32),
    /// A `dim3`, such as a launch's block size.
    Extent([Term; 3]),
    /// A lambda, with the variables that it sees.
    Lambda(Arc<FunctionDefinition>, VariableScope),
    /// A type, as the meaning of an alias or of a template's parameter.
    Type(Type),
}

/// The index of a variable among all those of a walk.
pub type VariableId = usize;

/// The names in sight, the innermost last. A reference has the id of the variable that it refers to.
pub type VariableScope = Vec<(String, VariableId)>;

/// An assignment to a variable.
#[derive(Clone)]
pub struct VariableChange {
    pub variable: VariableId,
    /// The value that the assignment replaced.
    pub before: SourceValue,
}

/// An argument of a call.
#[derive(Clone)]
pub struct PassedArgument {
    pub value: SourceValue,
    /// The variable that the argument is the name of, which a callee that takes a reference may assign.
    pub variable: Option<VariableId>,
}

/// A local variable, a parameter or a template's parameter.
#[derive(Clone)]
pub struct Variable {
    pub binding: Arc<NameBinding>,
    pub variable_type: Type,
    pub is_constant: bool,
    /// Whether code that the walk does not see can change it at any time, so that a number in it is never known.
    pub has_escaped: bool,
    /// Whether text that only another build compiles mentions it.
    pub is_used_unseen: bool,
    pub value: SourceValue,
    /// Where it pointed at each `break`, `continue` or early `return` so far. Later assignments may have been skipped.
    pub places_at_jumps: Vec<BufferPlace>,
}

/// A place in a buffer.
#[derive(Clone, Debug)]
pub struct BufferPlace {
    pub buffer: BufferId,
    /// The type of the object at the place, after any casts.
    pub place_type: Type,
    /// The way from the start of the buffer to the place.
    pub steps: Vec<AddressStep>,
    /// Whether a cast has given it dimensions that are not the buffer's.
    pub is_reshaped: bool,
    /// Whether a cast has changed its type, and another build may make either type a different one.
    pub has_overridable_cast: bool,
    /// Whether the place is derived from the name of the `__shared__` variable itself, and not from a part's pointer or
    /// a member.
    pub names_pool: bool,
    /// Set if the place is within the element that the steps lead to.
    pub inside: Option<MemberPath>,
}

/// A member of an element of a buffer, as in `points[i].x`.
#[derive(Clone, Debug)]
pub struct MemberPath {
    /// The type of the element.
    pub element: Type,
    /// The name of the outermost member.
    pub member: String,
    /// The tokens of the expression that selects the outermost member.
    pub expression: TokenRange,
    /// The size of the innermost member, if it is known.
    pub member_bytes: Option<u32>,
    /// Whether the place is an element of a member that is an array.
    pub is_in_array: bool,
}

impl SourceValue {
    /// A value of which nothing is known, and that holds no address which the walk follows.
    pub fn unknown() -> Self {
        Self::Number(Term::unknown())
    }

    /// The places in shared memory that the value may refer to.
    pub fn places(&self) -> &[BufferPlace] {
        match self {
            Self::Object(places) | Self::Pointer(places) | Self::Table(places) => places,
            _ => &[],
        }
    }

    /// Whether an unknown can take the value's place without the walk losing sight of an address, a type or a lambda.
    pub fn can_be_forgotten(&self) -> bool {
        self.places().is_empty() && !matches!(self, Self::Type(_) | Self::Lambda(..))
    }

    /// The value as an integer, which is unknown unless it is a number.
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

    /// Moves the place by `index` objects of its type. A place that has drifted may be anywhere already, and stays as
    /// it is.
    pub fn step(&mut self, kind: StepKind, index: &Term) {
        if !self.has_drifted() {
            let rank = if self.is_reshaped { 0 } else { self.place_type.rank() };
            self.steps.push(AddressStep { kind, index: index.clone(), unit: self.place_type.bytes(), rank });
        }
    }

    /// Whether the place has drifted by objects of another size than its present type has.
    pub fn has_drifted_in_other_units(&self) -> bool {
        self.has_drifted() && self.steps.last().is_some_and(|drift| drift.unit != self.place_type.bytes())
    }

    fn has_drifted(&self) -> bool {
        self.steps.last().is_some_and(|step| step.kind == StepKind::Drift)
    }

    /// Whether this place can stand for another: it has drifted in the same buffer, or has steps that are written at
    /// the same sites.
    fn covers(&self, other: &Self) -> bool {
        let sites = |place: &Self| place.steps.iter().map(|step| (step.kind, step.index.site)).collect::<Vec<_>>();
        self.buffer == other.buffer && (self.has_drifted() || sites(self) == sites(other))
    }

    /// Makes each index unknown that has another value in `other`, as it may in another iteration or call.
    fn forget_indexes_that_differ_from(&mut self, other: &Self) {
        for (step, other_step) in self.steps.iter_mut().zip(&other.steps) {
            if step.kind != StepKind::Drift && !step.index.is_always_equal_to(&other_step.index) {
                step.index = step.index.opaque();
            }
        }
    }
}

/// The places of a pointer that may have either of two values.
pub fn either(mut places: Vec<BufferPlace>, others: Vec<BufferPlace>) -> Vec<BufferPlace> {
    for mut other in others {
        if let Some(place) = places.iter_mut().find(|place| place.covers(&other)) {
            place.forget_indexes_that_differ_from(&other);
            continue;
        }
        if other.has_drifted() || places.iter().filter(|place| place.buffer == other.buffer).count() >= MAX_PLACES {
            // One place that may be anywhere in the buffer replaces all others there.
            places.retain(|place| place.buffer != other.buffer);
            other.steps.clear();
            other.step(StepKind::Drift, &Term::unknown());
        }
        places.push(other);
    }
    places
}
