//! An integer of the source: what it is made of, and where each part is written.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::preprocessor::TokenRange;
use super::syntax::Operator;

/// A term with more parts than this is unknown.
const MAX_PARTS: u32 = 400;
const HASH_BITS: i64 = 16;

/// One walk through a function: the kernel's own, or that of a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FunctionVisit(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TermSite {
    pub tokens: TokenRange,
    /// Among the nested macros that expand to just these tokens, how many it lies inside.
    pub macros: usize,
    /// None outside of functions.
    pub visit: Option<FunctionVisit>,
}

/// Where a name means the same as here.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum NameReach {
    Everywhere,
    /// A constant in all of the kernel, such as a template's parameter.
    KernelConstant,
    /// A parameter of the kernel, or a variable of its outermost block.
    Kernel,
    Inner,
}

#[derive(Debug)]
pub struct NameBinding {
    pub text: String,
    pub reach: NameReach,
    /// None for a macro.
    pub declaration: Option<DeclarationSite>,
    was_assigned: AtomicBool,
}

#[derive(Clone, Copy, Debug)]
pub struct DeclarationSite {
    pub name: TokenRange,
    pub statement: TokenRange,
    /// The function that has the name, or else the whole unit.
    pub scope: TokenRange,
}

impl NameBinding {
    pub fn new(text: String, reach: NameReach, declaration: Option<DeclarationSite>) -> Arc<Self> {
        Arc::new(Self { text, reach, declaration, was_assigned: AtomicBool::new(false) })
    }

    /// The same for each mention of one name.
    pub fn key(&self) -> (&str, Option<TokenRange>) {
        (&self.text, self.declaration.map(|declared| declared.name))
    }

    pub fn note_assignment(&self) {
        self.was_assigned.store(true, Ordering::Relaxed);
    }

    /// Whether it keeps the value that it was declared with.
    pub fn is_fixed(&self) -> bool {
        !self.was_assigned.load(Ordering::Relaxed)
    }
}

/// A kernel's parameter, or a member of one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KernelParameter {
    pub position: usize,
    /// As in `.size.x`.
    pub members: String,
    /// In the profiled launch.
    pub value: Option<i64>,
    pub is_unsigned: bool,
}

/// The variable of a loop.
#[derive(Debug)]
pub struct LoopCounter {
    pub id: usize,
    pub start: Term,
    pub step: (Operator, Term),
    /// The loop goes on while the variable compares so.
    pub test: Option<(Operator, Term)>,
}

#[derive(Clone, Debug)]
pub enum TermKind {
    Literal(i64),
    /// A constant that is not written as a number, such as a `sizeof`.
    Given(i64),
    /// A constant with this value here, and perhaps another in a build with other flags or another template argument.
    Overridable(i64),
    SizeOfStruct {
        definition: TokenRange,
        bytes: i64,
        is_overridable: bool,
    },
    Name(Arc<NameBinding>, Term),
    /// In brackets, or cast.
    Same(Term),
    /// What a function returns.
    Result(Term),
    Thread(usize),
    BlockSize(usize),
    Argument(KernelParameter),
    Counter(Arc<LoopCounter>),
    Operation(Operator, Term, Term),
    Choice(Term, Term, Term),
    Unknown(Domain),
}

/// What is known of a value that is otherwise unknown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Domain {
    /// It may be a fraction, or no number at all.
    Any,
    Integer,
    /// An integer that is not negative, in whatever type it is put.
    Natural,
    /// Any value of an unsigned type. It may stand for a negative one, which a sum wraps around to.
    Unsigned,
}

impl TermKind {
    /// Whether nothing in the source limits it: an unknown, or the counter of a loop without a test on it.
    pub fn is_unbounded(&self) -> bool {
        match self {
            Self::Counter(counter) => counter.test.is_none(),
            shape => matches!(shape, Self::Unknown { .. }),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Term {
    shape: Arc<TermKind>,
    /// None for one that was worked out.
    pub site: Option<TermSite>,
    constant: Option<i64>,
    is_overridable: bool,
    parts: u32,
}

impl Term {
    pub fn new(shape: TermKind) -> Self {
        let constant = match &shape {
            TermKind::Literal(value)
            | TermKind::Given(value)
            | TermKind::Overridable(value)
            | TermKind::SizeOfStruct { bytes: value, .. } => Some(*value),
            TermKind::Name(_, inner) | TermKind::Same(inner) | TermKind::Result(inner) => inner.constant,
            TermKind::Operation(operator, a, b) => a.constant.zip(b.constant).and_then(|(a, b)| apply(*operator, a, b)),
            TermKind::Choice(test, yes, no) => test.constant.and_then(|test| if test != 0 { yes } else { no }.constant),
            _ => None,
        };
        let is_overridable =
            matches!(shape, TermKind::Overridable(_) | TermKind::SizeOfStruct { is_overridable: true, .. });
        let mut term = Self { shape: Arc::new(shape), site: None, constant, is_overridable, parts: 1 };
        term.is_overridable |= term.operands().iter().any(|operand| operand.is_overridable);
        match term.operands().iter().map(|operand| operand.parts).sum() {
            MAX_PARTS.. => term.detached(),
            parts => Self { parts: parts + 1, ..term },
        }
    }

    pub fn unknown() -> Self {
        Self::new(TermKind::Unknown(Domain::Any))
    }

    pub fn integer() -> Self {
        Self::new(TermKind::Unknown(Domain::Integer))
    }

    /// An unknown that is not negative.
    pub fn natural() -> Self {
        Self::new(TermKind::Unknown(Domain::Natural))
    }

    /// What is left of a term whose definition another build may replace: its value here, if it is a constant.
    pub fn overridden(&self) -> Self {
        self.constant.map_or_else(Self::unknown, |value| Self::new(TermKind::Overridable(value)))
    }

    /// An unknown integer that is written where this term is.
    pub fn opaque(&self) -> Self {
        Self { site: self.site, ..Self::integer() }
    }

    /// Its value alone, without the places where it is written.
    pub fn detached(&self) -> Self {
        self.fixed().map_or_else(|| self.overridden(), |value| Self::new(TermKind::Given(value)))
    }

    pub fn literal(value: impl Into<i64>) -> Self {
        Self::new(TermKind::Literal(value.into()))
    }

    pub fn with(&self, operator: Operator, right: &Self) -> Self {
        Self::new(TermKind::Operation(operator, self.clone(), right.clone()))
    }

    /// Leaves out a step that changes nothing.
    pub fn with_number(&self, operator: Operator, number: impl Into<i64>) -> Self {
        match (operator, number.into()) {
            (Operator::Multiply | Operator::Divide, 1) | (Operator::Add | Operator::Subtract, 0) => self.clone(),
            (_, number) => self.with(operator, &Self::literal(number)),
        }
    }

    pub fn shape(&self) -> &TermKind {
        &self.shape
    }

    /// Its value in this build and instance, if that is a constant. A proof may only use [`Self::fixed`].
    pub fn constant(&self) -> Option<i64> {
        self.constant
    }

    /// Its value, if that is the same constant in every build.
    pub fn fixed(&self) -> Option<i64> {
        if self.is_overridable { None } else { self.constant }
    }

    pub fn is_overridable(&self) -> bool {
        self.is_overridable
    }

    /// As a length or a count of bytes.
    pub fn size(&self) -> Option<u32> {
        self.constant?.try_into().ok().filter(|&size| size > 0)
    }

    /// The same, if no build can change it.
    pub fn fixed_size(&self) -> Option<u32> {
        if self.is_overridable { None } else { self.size() }
    }

    pub fn operands(&self) -> Vec<&Self> {
        match self.shape() {
            TermKind::Name(_, inner) | TermKind::Same(inner) | TermKind::Result(inner) => vec![inner],
            TermKind::Operation(_, a, b) => vec![a, b],
            TermKind::Choice(test, yes, no) => vec![test, yes, no],
            TermKind::Counter(counter) => {
                [&counter.start, &counter.step.1].into_iter().chain(counter.test.iter().map(|test| &test.1)).collect()
            }
            _ => Vec::new(),
        }
    }

    pub fn has(&self, is_wanted: &impl Fn(&TermKind) -> bool) -> bool {
        is_wanted(self.shape()) || self.operands().into_iter().any(|operand| operand.has(is_wanted))
    }

    /// Whether it is the same in all threads and at all times of a launch.
    pub fn is_uniform(&self) -> bool {
        !self.has(&|shape| matches!(shape, TermKind::Thread(_) | TermKind::Counter(_) | TermKind::Unknown { .. }))
    }

    /// Whether C++ may work it out in floating point, where the rules of integers do not hold.
    pub fn may_be_fraction(&self) -> bool {
        use Operator::{Add, Divide, Multiply, Subtract};
        match self.shape() {
            TermKind::Unknown(domain) => *domain == Domain::Any,
            TermKind::Name(_, inner) | TermKind::Same(inner) | TermKind::Result(inner) => inner.may_be_fraction(),
            TermKind::Operation(Add | Subtract | Multiply | Divide, a, b) | TermKind::Choice(_, a, b) => {
                a.may_be_fraction() || b.may_be_fraction()
            }
            TermKind::Counter(counter) => counter.start.may_be_fraction() || counter.step.1.may_be_fraction(),
            _ => false,
        }
    }

    /// Whether it may be an unsigned number whose highest bit is set, which is negative as a signed one.
    pub fn may_have_top_bit(&self) -> bool {
        match self.shape() {
            TermKind::Unknown(domain) => *domain == Domain::Unsigned,
            TermKind::Operation(Operator::BitAnd, a, b) => a.may_have_top_bit() && b.may_have_top_bit(),
            TermKind::Operation(Operator::Remainder, _, last) => last.may_have_top_bit(),
            TermKind::Operation(Operator::ShiftRight | Operator::Divide, ..) => false,
            // So large a factor is that of a hash, which wraps around.
            TermKind::Operation(Operator::Multiply, a, b) if a.constant.max(b.constant) >= Some(1 << HASH_BITS) => {
                self.constant.is_none()
            }
            TermKind::Operation(Operator::ShiftLeft, _, bits) if bits.constant >= Some(HASH_BITS) => {
                self.constant.is_none()
            }
            TermKind::Choice(_, a, b) => a.may_have_top_bit() || b.may_have_top_bit(),
            _ => self.operands().into_iter().any(Self::may_have_top_bit),
        }
    }

    /// Whether its text can be written twice: it calls nothing, changes nothing and reads no array.
    pub fn is_pure(&self) -> bool {
        match self.shape() {
            TermKind::Name(binding, _) if binding.declaration.is_some() => true,
            TermKind::Unknown { .. } | TermKind::Result(_) => false,
            _ => self.operands().into_iter().all(Self::is_pure),
        }
    }

    pub fn unbracketed(&self) -> &Self {
        match self.shape() {
            TermKind::Same(inner) => inner.unbracketed(),
            _ => self,
        }
    }

    /// Without brackets, and without the names that only stand for another or for a formula.
    pub fn resolved(&self) -> &Self {
        match self.shape() {
            TermKind::Same(inner) => inner.resolved(),
            TermKind::Name(_, inner)
                if !matches!(
                    inner.unbracketed().shape(),
                    TermKind::Literal(_) | TermKind::Given(_) | TermKind::Overridable(_) | TermKind::Unknown { .. }
                ) =>
            {
                inner.resolved()
            }
            _ => self,
        }
    }

    /// Whether both are one formula, and so stay equal when a constant or an argument changes. They may be of different
    /// instances of a template.
    pub fn is_same_as(&self, other: &Self) -> bool {
        match (self.resolved().shape(), other.resolved().shape()) {
            (TermKind::Literal(a) | TermKind::Given(a), TermKind::Literal(b) | TermKind::Given(b)) => a == b,
            // A variable has another value after an assignment, and a parameter in another call.
            (TermKind::Name(a, first), TermKind::Name(b, second)) => {
                let is_one_constant = a.declaration.is_some() && a.reach <= NameReach::KernelConstant
                    || first.constant.is_some() && first.constant == second.constant;
                a.key() == b.key() && (is_one_constant || Arc::ptr_eq(&first.shape, &second.shape))
            }
            (TermKind::BlockSize(a), TermKind::BlockSize(b)) | (TermKind::Thread(a), TermKind::Thread(b)) => a == b,
            (TermKind::Argument(a), TermKind::Argument(b)) => (a.position, &a.members) == (b.position, &b.members),
            (TermKind::Operation(ours, a, b), TermKind::Operation(theirs, c, d)) => {
                ours == theirs && a.is_same_as(c) && b.is_same_as(d)
            }
            _ => false,
        }
    }

    /// Whether both have one value in every build.
    pub fn is_always_equal_to(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.shape, &other.shape)
            || self.is_same_as(other)
            || self.fixed().is_some() && self.fixed() == other.fixed()
    }

    /// The operands of a chain of `+` or of `*`, as far as it is written in one piece.
    pub fn chain(&self, operator: Operator) -> Vec<&Self> {
        match self.unbracketed().shape() {
            TermKind::Operation(own, a, b) if *own == operator => [a.chain(operator), b.chain(operator)].concat(),
            _ => vec![self],
        }
    }
}

pub fn apply(operator: Operator, a: i64, b: i64) -> Option<i64> {
    let shift = || u32::try_from(b).ok();
    match operator {
        Operator::Multiply => a.checked_mul(b),
        Operator::Divide => a.checked_div(b),
        Operator::Remainder => a.checked_rem(b),
        Operator::Add => a.checked_add(b),
        Operator::Subtract => a.checked_sub(b),
        Operator::ShiftLeft => a.checked_shl(shift()?),
        Operator::ShiftRight => a.checked_shr(shift()?),
        Operator::Less => Some((a < b).into()),
        Operator::LessOrEqual => Some((a <= b).into()),
        Operator::Greater => Some((a > b).into()),
        Operator::GreaterOrEqual => Some((a >= b).into()),
        Operator::Equal => Some((a == b).into()),
        Operator::NotEqual => Some((a != b).into()),
        Operator::BitAnd => Some(a & b),
        Operator::BitXor => Some(a ^ b),
        Operator::BitOr => Some(a | b),
        Operator::And => Some((a != 0 && b != 0).into()),
        Operator::Or => Some((a != 0 || b != 0).into()),
    }
}
