//! The bounds prover: shows that an offset stays in its row, in every thread and iteration, for any arguments, block
//! and build.
//!
//! A rewriter leaves a column as it is only if this proof succeeds. Otherwise it writes a costlier form, or refuses.
//!
//! The prover computes lower and upper bounds of a term from those of its operands, as interval arithmetic does. But a
//! bound is a [`LinearForm`]: a constant plus multiples of *symbols*. A symbol is an unknown value that all threads
//! share, such as an argument, `blockDim.x`, or an overridable constant, such as a macro that `-D` can set. The
//! conditions of the `if`s and loops around the use, its *guards*, give further bounds. To prove `0 <= offset` and
//! `offset + bytes <= limit`, the prover looks for a lower bound of `offset`, and one of `limit - offset - bytes`, that
//! cannot be negative.
//!
//! # Invariants
//!
//! - Each bound in a list holds on its own. An empty list means that nothing is known, so dropping a bound can lose a
//!   proof but never makes a false one.
//! - The prover is not complete: `false` means "not proved", and never "leaves its row".
//! - [`is_within`] uses no value from the profiled launch or build. [`subscript_fits`] does, and so is not a proof.
//! - Terms are mathematical integers, and overflow is not modelled.
//! - A guard's bound is worked out only from earlier guards, so the recursion ends.
//!
//! # Example
//!
//! ```text
//! for (int k = threadIdx.x; k < dim; k += blockDim.x) row[k] = 0;      with 1-byte elements, and a limit of dim
//!
//! lower bound of k              0                         it starts at threadIdx.x, and its step is not negative
//! upper bound of k              dim - 1                   from the guard k < dim
//! lower bound of dim - k - 1    dim - (dim - 1) - 1 = 0   the symbol cancels
//! ```
//!
//! Neither lower bound is negative, so `k` stays in a row of `dim` elements, whatever `dim` and the block are.

use super::alignment::{TrustedConstants, alignment_trusting};
use crate::cuda::{Domain, Operator, Term, TermKind};
use crate::profile::{Dim3, MAX_BLOCK_THREADS};

/// At most this many bounds are kept for one side of a term, which keeps the work for a long sum small.
const MAX_BOUNDS: usize = 6;
/// A guard's bound is worked out from at most this many earlier guards.
const MAX_EARLIER_FACTS: usize = 6;

/// Whether the `bytes` from `offset` on are proved to lie between 0 and `limit`, wherever the guards hold.
pub fn is_within(offset: &Term, bytes: u32, limit: &Term, guards: &[Term]) -> bool {
    BoundsProver::new(BoundAssumptions::default(), limit, guards).is_within(offset, bytes, limit)
}

/// Whether an offset is proved not to be negative, wherever the guards hold.
///
/// `limit` is the length of the offset's row. It does not bound the offset, but the overridable constants in it are
/// taken not to be negative.
pub fn is_non_negative(offset: &Term, limit: &Term, guards: &[Term]) -> bool {
    let assumptions = BoundAssumptions { may_wrap: true, ..BoundAssumptions::default() };
    BoundsProver::new(assumptions, limit, guards).is_non_negative(offset)
}

/// Whether a subscript stays in its dimension in this build and with this block, for any arguments and data.
pub fn subscript_fits(offset: &Term, bytes: u32, limit: &Term, guards: &[Term], block: Option<Dim3>) -> bool {
    let assumptions = BoundAssumptions { block, is_this_build: true, is_subscript: true, may_wrap: false };
    BoundsProver::new(assumptions, limit, guards).is_within(offset, bytes, limit)
}

/// Whether another build could move the subscript `offset` out of its dimension, whose length is `limit`.
///
/// That is so if a bound of the subscript depends on a *flag* that `limit` does not depend on. A flag is an overridable
/// constant, such as a macro that `-D` can set. An example is `t[y][c]` with `c < W`, in rows of 32.
pub fn outgrows_by_flag(offset: &Term, limit: &Term, guards: &[Term], block: Option<Dim3>) -> bool {
    let assumptions = BoundAssumptions { block, is_subscript: true, ..BoundAssumptions::default() };
    let prover = BoundsProver::new(assumptions, limit, guards);
    prover.depends_on_other_flag(offset, BoundSide::High) || prover.depends_on_other_flag(offset, BoundSide::Low)
}

/// A constant plus multiples of symbols. Its arithmetic saturates.
#[derive(Clone, Debug, Default)]
struct LinearForm {
    constant: i64,
    /// Each symbol with its coefficient, which is never 0.
    multiples: Vec<(Term, i64)>,
}

impl LinearForm {
    fn number(constant: i64) -> Self {
        Self { constant, multiples: Vec::new() }
    }

    fn symbol(term: &Term) -> Self {
        Self { constant: 0, multiples: vec![(term.clone(), 1)] }
    }

    /// The form `self + other * times`.
    fn plus(&self, other: &Self, times: i64) -> Self {
        let mut sum =
            Self { constant: self.constant.saturating_add(other.constant.saturating_mul(times)), ..self.clone() };
        for (symbol, coefficient) in &other.multiples {
            let added = coefficient.saturating_mul(times);
            match sum.multiples.iter_mut().find(|(known, _)| known.is_same_as(symbol)) {
                Some((_, known)) => *known = known.saturating_add(added),
                None => sum.multiples.push((symbol.clone(), added)),
            }
        }
        sum.multiples.retain(|&(_, coefficient)| coefficient != 0);
        sum
    }

    /// The value of a form that has no symbols.
    fn value(&self) -> Option<i64> {
        self.multiples.is_empty().then_some(self.constant)
    }
}

/// The form `a + b * times` for every pair of an `a` from `left` and a `b` from `right`.
fn pairwise_sums(left: &[LinearForm], right: &[LinearForm], times: i64) -> Vec<LinearForm> {
    left.iter().flat_map(|a| right.iter().map(move |b| a.plus(b, times))).collect()
}

/// Each of `bounds` with `number` added.
fn plus_number(bounds: &[LinearForm], number: i64) -> Vec<LinearForm> {
    pairwise_sums(bounds, &[LinearForm::number(number)], 1)
}

/// A list with one constant bound, or an empty list if there is none.
fn constant_bound(value: Option<i64>) -> Vec<LinearForm> {
    value.map(LinearForm::number).into_iter().collect()
}

/// Whether a lower or an upper bound is wanted.
#[derive(Clone, Copy, PartialEq, Eq)]
enum BoundSide {
    Low,
    High,
}

impl BoundSide {
    fn opposite(self) -> Self {
        if self == Self::Low { Self::High } else { Self::Low }
    }
}

/// The fact `low + gap <= high`, which comes from a guard. For example, `k < dim` has a gap of 1.
#[derive(Clone)]
struct Inequality {
    low: Term,
    high: Term,
    gap: i64,
}

/// What the prover takes for granted. The default assumes nothing about the launch or the build.
#[derive(Clone, Copy, Default)]
struct BoundAssumptions {
    /// The block that the kernel is launched with. If it is `None`, any block is possible.
    block: Option<Dim3>,
    /// Whether overridable constants have the values of this build, rather than being symbols.
    is_this_build: bool,
    /// Whether `a % b` is assumed not to be negative. That holds in a subscript, where C++ allows no negative index.
    is_subscript: bool,
    /// Whether an unsigned value may stand for a negative one, as it does in a sum that wraps around.
    may_wrap: bool,
}

/// Bounds terms at one place in the kernel.
#[derive(Clone)]
struct BoundsProver {
    assumptions: BoundAssumptions,
    /// The overridable constants that the row's length is written with. They are taken not to be negative.
    limit_constants: Vec<Term>,
    /// What the guards say.
    facts: Vec<Inequality>,
}

impl BoundsProver {
    fn new(assumptions: BoundAssumptions, limit: &Term, guards: &[Term]) -> Self {
        let mut prover = Self { assumptions, limit_constants: overridable_names(limit), facts: Vec::new() };
        for guard in guards {
            prover.learn(guard, true);
        }
        prover
    }

    /// Records the inequalities that follow when `test` is true, or when it is false.
    fn learn(&mut self, test: &Term, holds: bool) {
        let TermKind::Operation(operator, a, b) = unwrapped(test).kind() else { return };
        let mut add =
            |low: &Term, high: &Term, gap| self.facts.push(Inequality { low: low.clone(), high: high.clone(), gap });
        match (operator, holds) {
            (Operator::Less, true) | (Operator::GreaterOrEqual, false) => add(a, b, 1),
            (Operator::LessOrEqual, true) | (Operator::Greater, false) => add(a, b, 0),
            (Operator::Greater, true) | (Operator::LessOrEqual, false) => add(b, a, 1),
            (Operator::GreaterOrEqual, true) | (Operator::Less, false) => add(b, a, 0),
            (Operator::And, true) | (Operator::Or, false) => {
                self.learn(a, holds);
                self.learn(b, holds);
            }
            // `a == 0` is the negation of `a`.
            (Operator::Equal, _) if b.fixed() == Some(0) => self.learn(a, !holds),
            _ => {}
        }
    }

    fn is_within(&self, offset: &Term, bytes: u32, limit: &Term) -> bool {
        self.is_non_negative(offset)
            && self.is_non_negative(&limit.with(Operator::Subtract, offset).with_number(Operator::Subtract, bytes))
    }

    fn is_non_negative(&self, term: &Term) -> bool {
        self.bounds(term, BoundSide::Low).iter().any(|bound| self.is_non_negative_form(bound))
    }

    fn is_non_negative_form(&self, form: &LinearForm) -> bool {
        form.constant >= 0
            && form
                .multiples
                .iter()
                .all(|(symbol, coefficient)| *coefficient > 0 && self.is_non_negative_symbol(symbol))
    }

    fn is_non_negative_symbol(&self, symbol: &Term) -> bool {
        match unwrapped(symbol).kind() {
            TermKind::BlockSize(_) => true,
            TermKind::Argument(argument) => argument.is_unsigned && !self.assumptions.may_wrap,
            TermKind::Operation(_, a, b) => self.is_non_negative(a) && self.is_non_negative(b),
            _ => self.is_limit_constant(symbol),
        }
    }

    fn is_limit_constant(&self, symbol: &Term) -> bool {
        self.limit_constants.iter().any(|constant| constant.is_same_as(symbol))
    }

    /// Whether every bound on one side of `term` has an overridable constant that the limit does not have. If there is
    /// no bound, the constants of the term itself decide.
    fn depends_on_other_flag(&self, term: &Term, side: BoundSide) -> bool {
        let is_other_flag =
            |symbol: &Term| matches!(symbol.kind(), TermKind::Name(..)) && !self.is_limit_constant(symbol);
        let bounds = self.bounds(term, side);
        if bounds.is_empty() {
            return overridable_names(term).iter().any(is_other_flag);
        }
        bounds.iter().all(|bound| bound.multiples.iter().any(|(symbol, _)| is_other_flag(symbol)))
    }

    /// The value of a term, if it is a constant that the assumptions allow to be used.
    fn constant(&self, term: &Term) -> Option<i64> {
        if self.assumptions.is_this_build { term.constant() } else { term.fixed() }
    }

    /// The least constant upper bound of a term. Returns `None` if there is none, or if the term may be negative.
    fn highest_value(&self, term: &Term) -> Option<i64> {
        let highest = self.bounds(term, BoundSide::High).iter().filter_map(LinearForm::value).min()?;
        self.is_non_negative(term).then_some(highest)
    }

    /// Bounds on one side of a term, each of which holds. The tightest constant comes first, then those with symbols.
    fn bounds(&self, term: &Term, side: BoundSide) -> Vec<LinearForm> {
        if let Some(value) = self.constant(term) {
            return vec![LinearForm::number(value)];
        }
        let mut bounds = self.bounds_from_facts(term, side);
        bounds.extend(self.bounds_from_shape(unwrapped(term), side));

        let constants = bounds.iter().filter_map(LinearForm::value);
        let tightest = match side {
            BoundSide::Low => constants.max(),
            BoundSide::High => constants.map(|bound| self.round_down_to_alignment(bound, term)).min(),
        };
        bounds.retain(|bound| bound.value().is_none());
        tightest.map(LinearForm::number).into_iter().chain(bounds).take(MAX_BOUNDS).collect()
    }

    /// Tightens an upper bound of a term by its alignment: a multiple of 4 that is at most 31 is at most 28.
    fn round_down_to_alignment(&self, bound: i64, term: &Term) -> i64 {
        let trusted = if self.assumptions.is_this_build { TrustedConstants::All } else { TrustedConstants::Fixed };
        bound - bound.rem_euclid(alignment_trusting(term, trusted).into())
    }

    /// The bounds that guards on this very term give.
    fn bounds_from_facts(&self, term: &Term, side: BoundSide) -> Vec<LinearForm> {
        let mut bounds = Vec::new();
        for (position, Inequality { low, high, gap }) in self.facts.iter().enumerate() {
            let (bounded, bound, gap) = if side == BoundSide::High { (low, high, -gap) } else { (high, low, *gap) };
            if is_identical(bounded, term) {
                // Only the facts before this one are kept, so that no fact leads back to itself.
                let facts = self.facts[..position].iter().rev().take(MAX_EARLIER_FACTS).cloned().collect();
                let earlier = Self { facts, limit_constants: self.limit_constants.clone(), ..*self };
                bounds.extend(plus_number(&earlier.bounds(bound, side), gap));
            }
        }
        bounds
    }

    /// The bounds that follow from what the term is made of.
    fn bounds_from_shape(&self, term: &Term, side: BoundSide) -> Vec<LinearForm> {
        match term.kind() {
            TermKind::Thread(_) if side == BoundSide::Low => vec![LinearForm::number(0)],
            TermKind::Thread(axis) => plus_number(&self.bounds(&Term::new(TermKind::BlockSize(*axis)), side), -1),
            TermKind::BlockSize(axis) => {
                let of_any_block = if side == BoundSide::High { MAX_BLOCK_THREADS as i64 } else { 1 };
                let number = self.assumptions.block.map_or(of_any_block, |block| block.0[*axis].into());
                vec![LinearForm::number(number), LinearForm::symbol(term)]
            }
            // A counter is bounded by its start on the side that it moves away from. The loop's condition, which is
            // among the guards, bounds the other side.
            TermKind::Counter(counter) => match (counter.step.0, side) {
                // The step is positive in this build. A `-D` macro could make it negative, but then the loop would
                // never end, so nobody builds it that way.
                (Operator::Add, BoundSide::Low)
                    if counter.step.1.size().is_some()
                        && matches!(counter.test, Some((Operator::Less | Operator::LessOrEqual, _))) =>
                {
                    self.bounds(&counter.start, side)
                }
                (Operator::Add, BoundSide::Low) | (Operator::Subtract, BoundSide::High)
                    if self.is_non_negative(&counter.step.1) =>
                {
                    self.bounds(&counter.start, side)
                }
                // Scaling moves a negative start the other way, so only bounds that are not negative survive it.
                (Operator::Multiply | Operator::ShiftLeft, BoundSide::Low)
                | (Operator::Divide | Operator::ShiftRight, BoundSide::High)
                    if self.is_non_negative(&counter.step.1) =>
                {
                    let mut bounds = self.bounds(&counter.start, side);
                    bounds.retain(|bound| self.is_non_negative_form(bound));
                    let may_multiply_by_zero = counter.step.0 == Operator::Multiply
                        && self.constant(&counter.step.1).is_none_or(|factor| factor == 0);
                    if may_multiply_by_zero && !bounds.is_empty() { vec![LinearForm::number(0)] } else { bounds }
                }
                _ => Vec::new(),
            },
            TermKind::Choice(test, yes, no) => self.bounds_of_choice(test, yes, no, side),
            TermKind::Operation(operator, a, b) => {
                let mut bounds = self.bounds_of_operation(*operator, a, b, side);
                let is_linear = matches!(operator, Operator::Add | Operator::Subtract)
                    || *operator == Operator::Multiply && self.constant(a).or(self.constant(b)).is_some();
                // A value such as `n * m` is a symbol of its own, which can cancel against the same one in the limit.
                if term.is_uniform() && !is_linear {
                    bounds.push(LinearForm::symbol(term));
                }
                bounds
            }
            TermKind::Argument(_) | TermKind::Name(..) => vec![LinearForm::symbol(term)],
            TermKind::Unknown(Domain::Natural) if side == BoundSide::Low => vec![LinearForm::number(0)],
            TermKind::Unknown(Domain::Unsigned) if side == BoundSide::Low && !self.assumptions.may_wrap => {
                vec![LinearForm::number(0)]
            }
            _ => Vec::new(),
        }
    }

    /// The bounds of `test ? yes : no`. The candidates are 0 and the bounds of each branch, and those that hold for
    /// both branches are kept.
    fn bounds_of_choice(&self, test: &Term, yes: &Term, no: &Term, side: BoundSide) -> Vec<LinearForm> {
        let bounds_in_branch = |branch: &Term, holds: bool| {
            let mut inside = self.clone();
            inside.learn(test, holds);
            inside.bounds(branch, side)
        };
        let (of_yes, of_no) = (bounds_in_branch(yes, true), bounds_in_branch(no, false));
        let holds_for_both =
            |bound: &&LinearForm| self.is_implied(bound, &of_yes, side) && self.is_implied(bound, &of_no, side);
        of_yes.iter().chain(&of_no).chain([&LinearForm::number(0)]).filter(holds_for_both).cloned().collect()
    }

    /// Whether one of the `known` bounds is at least as tight as `bound`.
    fn is_implied(&self, bound: &LinearForm, known: &[LinearForm], side: BoundSide) -> bool {
        known.iter().any(|known| match side {
            BoundSide::High => self.is_non_negative_form(&bound.plus(known, -1)),
            BoundSide::Low => self.is_non_negative_form(&known.plus(bound, -1)),
        })
    }

    /// The bounds of `term * times`.
    fn bounds_of_multiple(&self, term: &Term, times: i64, side: BoundSide) -> Vec<LinearForm> {
        let side = if times < 0 { side.opposite() } else { side };
        pairwise_sums(&[LinearForm::default()], &self.bounds(term, side), times)
    }

    /// The bounds of `a operator b`.
    fn bounds_of_operation(&self, operator: Operator, a: &Term, b: &Term, side: BoundSide) -> Vec<LinearForm> {
        use BoundSide::{High, Low};
        match (operator, self.constant(a), self.constant(b), side) {
            (Operator::Add, ..) => pairwise_sums(&self.bounds(a, side), &self.bounds(b, side), 1),
            (Operator::Subtract, ..) => pairwise_sums(&self.bounds(a, side), &self.bounds(b, side.opposite()), -1),
            (Operator::Multiply, Some(times), ..) => self.bounds_of_multiple(b, times, side),
            (Operator::Multiply, _, Some(times), _) => self.bounds_of_multiple(a, times, side),
            (Operator::ShiftLeft, _, Some(bits @ 0..=30), _) => self.bounds_of_multiple(a, 1 << bits, side),
            (Operator::BitAnd, _, Some(mask @ 0..), _) => vec![LinearForm::number(if side == High { mask } else { 0 })],
            (Operator::BitAnd, .., High) if self.is_non_negative(b) => self.bounds(b, side),
            (Operator::Remainder, .., Low) if self.assumptions.is_subscript || self.is_non_negative(a) => {
                vec![LinearForm::number(0)]
            }
            // A divisor that bounds a row is positive, or the row would be empty.
            (Operator::Remainder, .., High) => plus_number(&self.bounds(b, side), -1),

            // No other operator gives a negative result if neither operand is negative.
            (.., Low) => constant_bound((self.is_non_negative(a) && self.is_non_negative(b)).then_some(0)),
            (Operator::Divide, _, Some(divisor @ 1..), High) => {
                constant_bound(self.highest_value(a).map(|highest| highest / divisor))
            }
            (Operator::ShiftRight, _, Some(bits @ 0..=62), High) => {
                constant_bound(self.highest_value(a).map(|highest| highest >> bits))
            }
            (Operator::BitXor | Operator::BitOr, .., High) => {
                constant_bound(self.highest_value(a).zip(self.highest_value(b)).map(|(a, b)| fill_low_bits(a | b)))
            }
            _ => Vec::new(),
        }
    }
}

/// The number with every bit set up to the highest bit of `value`, such as 31 for 17. It is at least 1.
fn fill_low_bits(value: i64) -> i64 {
    i64::MAX >> (value | 1).leading_zeros().saturating_sub(1)
}

/// The names of the overridable constants in a term.
fn overridable_names(term: &Term) -> Vec<Term> {
    let term = unwrapped(term);
    match term.kind() {
        TermKind::Name(..) => vec![term.clone()],
        _ => term.operands().into_iter().flat_map(overridable_names).collect(),
    }
}

/// The term inside any brackets, calls and names. The name of an overridable constant stays, because it is a symbol.
fn unwrapped(term: &Term) -> &Term {
    match term.kind() {
        TermKind::Name(_, inner) if matches!(inner.unbracketed().kind(), TermKind::Overridable(_)) => term,
        TermKind::Name(_, inner) | TermKind::Bracketed(inner) | TermKind::Returned(inner) => unwrapped(inner),
        _ => term,
    }
}

/// Whether two terms have the same value in the same thread and iteration, so that a guard on one bounds the other.
fn is_identical(a: &Term, b: &Term) -> bool {
    match (unwrapped(a).kind(), unwrapped(b).kind()) {
        (a_shape, b_shape) if std::ptr::eq(a_shape, b_shape) => true,
        _ if a.fixed().is_some() => a.fixed() == b.fixed(),
        (TermKind::Thread(a_axis), TermKind::Thread(b_axis)) => a_axis == b_axis,
        (TermKind::Operation(a_operator, a_left, a_right), TermKind::Operation(b_operator, b_left, b_right)) => {
            a_operator == b_operator && is_identical(a_left, b_left) && is_identical(a_right, b_right)
        }
        _ => a.is_uniform() && a.is_same_as(b),
    }
}
