//! Proves that an offset stays in its row: in every thread and iteration, for any arguments, block and build.
//!
//! A bound is a constant plus multiples of *symbols*, which are values that all threads share and that are unknown:
//! arguments, the block's sides, and constants that a flag can override. In `for (k = t; k < dim; k += blockDim.x)`, the
//! lower bound of `k` is 0 and the upper one `dim - 1`, so `k` stays in a row of `dim` elements whatever that is.

use super::alignment::{TrustedConstants, alignment_by};
use crate::cuda::{Domain, Operator, Shape, Term};
use crate::profile::{Dim3, MAX_BLOCK_THREADS};

/// Of the bounds that one term may have.
const MAX_BOUNDS: usize = 6;

/// A constant, plus multiples of symbols.
#[derive(Clone, Debug, Default)]
struct Linear {
    constant: i64,
    multiples: Vec<(Term, i64)>,
}

impl Linear {
    fn number(constant: i64) -> Self {
        Self { constant, multiples: Vec::new() }
    }

    fn size(term: &Term) -> Self {
        Self { constant: 0, multiples: vec![(term.clone(), 1)] }
    }

    fn plus(&self, other: &Self, times: i64) -> Self {
        let mut sum =
            Self { constant: self.constant.saturating_add(other.constant.saturating_mul(times)), ..self.clone() };
        for (size, multiple) in &other.multiples {
            match sum.multiples.iter_mut().find(|(own, _)| own.is_same_as(size)) {
                Some((_, own)) => *own = own.saturating_add(multiple.saturating_mul(times)),
                None => sum.multiples.push((size.clone(), multiple.saturating_mul(times))),
            }
        }
        sum.multiples.retain(|&(_, multiple)| multiple != 0);
        sum
    }

    fn value(&self) -> Option<i64> {
        self.multiples.is_empty().then_some(self.constant)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Side {
    Low,
    High,
}

impl Side {
    fn other(self) -> Self {
        if self == Self::Low { Self::High } else { Self::Low }
    }
}

/// `low + gap <= high`
#[derive(Clone)]
struct Fact {
    low: Term,
    high: Term,
    gap: i64,
}

#[derive(Clone)]
struct Prover {
    assumptions: Assumptions,
    /// The overridable constants that the length of a row is written with, which are taken not to be negative.
    sizes: Vec<Term>,
    facts: Vec<Fact>,
}

/// What a bound may rest on. The default is nothing, and only that gives a proof.
#[derive(Clone, Copy, Default)]
struct Assumptions {
    block: Option<Dim3>,
    /// Whether overridable constants have the values of this build.
    is_this_build: bool,
    /// Whether no remainder is negative, as none is in a subscript that C++ allows.
    is_subscript: bool,
    /// Whether an unsigned value may stand for a negative one, as it does in a sum that wraps around.
    may_wrap: bool,
}

/// Whether `bytes` from `offset` on are proved to lie below `limit`, wherever the guards hold.
pub fn is_within(offset: &Term, bytes: u32, limit: &Term, guards: &[Term]) -> bool {
    Prover::new(Assumptions::default(), limit, guards).is_within(offset, bytes, limit)
}

/// Whether an offset in a row of length `limit` is proved not to be negative, wherever the guards hold.
pub fn is_natural(offset: &Term, limit: &Term, guards: &[Term]) -> bool {
    Prover::new(Assumptions { may_wrap: true, ..Assumptions::default() }, limit, guards).is_natural(offset)
}

/// Whether a subscript stays in its dimension in this build, with this block, and for any arguments and data.
pub fn subscript_fits(offset: &Term, bytes: u32, limit: &Term, guards: &[Term], block: Option<Dim3>) -> bool {
    let assumptions = Assumptions { block, is_this_build: true, is_subscript: true, may_wrap: false };
    Prover::new(assumptions, limit, guards).is_within(offset, bytes, limit)
}

/// Whether a flag can raise the highest value of a subscript without raising its dimension.
pub fn outgrows_by_flag(offset: &Term, limit: &Term, guards: &[Term], block: Option<Dim3>) -> bool {
    let prover = Prover::new(Assumptions { block, is_subscript: true, ..Assumptions::default() }, limit, guards);
    let is_foreign = |(symbol, multiple): &(Term, i64)| {
        *multiple != 0
            && matches!(symbol.shape(), Shape::Name(..))
            && !prover.sizes.iter().any(|size| size.is_same_as(symbol))
    };
    let has_foreign = |side| {
        let bounds = prover.bounds(offset, side);
        if bounds.is_empty() {
            let mut names = Vec::new();
            collect_overridable_names(offset, &mut names);
            return names.into_iter().any(|name| is_foreign(&(name, 1)));
        }
        bounds.iter().all(|bound| bound.multiples.iter().any(is_foreign))
    };
    has_foreign(Side::High) || has_foreign(Side::Low)
}

fn collect_overridable_names(term: &Term, names: &mut Vec<Term>) {
    match plain(term).shape() {
        Shape::Name(..) => names.push(plain(term).clone()),
        _ => plain(term).operands().into_iter().for_each(|operand| collect_overridable_names(operand, names)),
    }
}

impl Prover {
    fn new(assumptions: Assumptions, limit: &Term, guards: &[Term]) -> Self {
        let mut prover = Self { assumptions, sizes: Vec::new(), facts: Vec::new() };
        collect_overridable_names(limit, &mut prover.sizes);
        for guard in guards {
            prover.learn(guard, true);
        }
        prover
    }

    fn learn(&mut self, test: &Term, holds: bool) {
        let Shape::Operation(operator, a, b) = plain(test).shape() else { return };
        let mut add =
            |low: &Term, high: &Term, gap| self.facts.push(Fact { low: low.clone(), high: high.clone(), gap });
        match (operator, holds) {
            (Operator::Less, true) | (Operator::GreaterOrEqual, false) => add(a, b, 1),
            (Operator::LessOrEqual, true) | (Operator::Greater, false) => add(a, b, 0),
            (Operator::Greater, true) | (Operator::LessOrEqual, false) => add(b, a, 1),
            (Operator::GreaterOrEqual, true) | (Operator::Less, false) => add(b, a, 0),
            (Operator::And, true) | (Operator::Or, false) => {
                self.learn(a, holds);
                self.learn(b, holds);
            }
            (Operator::Equal, _) if b.fixed() == Some(0) => self.learn(a, !holds),
            _ => {}
        }
    }

    fn is_natural(&self, term: &Term) -> bool {
        self.bounds(term, Side::Low).iter().any(|bound| self.is_natural_sum(bound))
    }

    fn is_natural_sum(&self, sum: &Linear) -> bool {
        sum.constant >= 0
            && sum.multiples.iter().all(|(symbol, multiple)| *multiple > 0 && self.is_natural_symbol(symbol))
    }

    fn is_natural_symbol(&self, symbol: &Term) -> bool {
        match plain(symbol).shape() {
            Shape::BlockSize(_) => true,
            Shape::Argument(argument) => argument.is_unsigned && !self.assumptions.may_wrap,
            Shape::Operation(_, a, b) => self.is_natural(a) && self.is_natural(b),
            _ => self.sizes.iter().any(|size| size.is_same_as(symbol)),
        }
    }

    fn constant(&self, term: &Term) -> Option<i64> {
        if self.assumptions.is_this_build { term.constant() } else { term.fixed() }
    }

    fn is_within(&self, offset: &Term, bytes: u32, limit: &Term) -> bool {
        self.is_natural(offset)
            && self.is_natural(&limit.with(Operator::Subtract, offset).with_number(Operator::Subtract, bytes))
    }

    /// The least constant above a term that is not negative.
    fn most(&self, term: &Term) -> Option<i64> {
        self.bounds(term, Side::High).iter().filter_map(Linear::value).min().filter(|_| self.is_natural(term))
    }

    /// Each of them holds.
    fn bounds(&self, term: &Term, side: Side) -> Vec<Linear> {
        if let Some(value) = self.constant(term) {
            return vec![Linear::number(value)];
        }
        let mut bounds = Vec::new();
        for (position, Fact { low, high, gap }) in self.facts.iter().enumerate() {
            let (own, other, gap) = if side == Side::High { (low, high, -gap) } else { (high, low, *gap) };
            if is_identical(own, term) {
                // Only the facts before it are left, so that none leads back to itself.
                let facts = self.facts[..position].iter().rev().take(MAX_BOUNDS).cloned().collect();
                let earlier = Self { facts, sizes: self.sizes.clone(), ..*self };
                bounds.extend(earlier.bounds(other, side).iter().map(|bound| bound.plus(&Linear::number(gap), 1)));
            }
        }
        bounds.extend(self.by_shape(plain(term), side));
        let trusted = if self.assumptions.is_this_build { TrustedConstants::All } else { TrustedConstants::Fixed };
        for bound in bounds.iter_mut().filter(|bound| side == Side::High && bound.multiples.is_empty()) {
            bound.constant -= bound.constant.rem_euclid(alignment_by(term, trusted).into());
        }
        let numbers = bounds.iter().filter_map(Linear::value);
        let tightest = if side == Side::High { numbers.min() } else { numbers.max() };
        bounds.retain(|bound| bound.value().is_none());
        tightest.map(Linear::number).into_iter().chain(bounds).take(MAX_BOUNDS).collect()
    }

    fn by_shape(&self, term: &Term, side: Side) -> Vec<Linear> {
        let shifted = |bounds: Vec<Linear>, by| bounds.iter().map(|bound| bound.plus(&Linear::number(by), 1)).collect();
        match term.shape() {
            Shape::Thread(_) if side == Side::Low => vec![Linear::number(0)],
            Shape::Thread(axis) => shifted(self.bounds(&Term::new(Shape::BlockSize(*axis)), side), -1),
            Shape::BlockSize(axis) => {
                let limit = if side == Side::High { MAX_BLOCK_THREADS as i64 } else { 1 };
                let number = self.assumptions.block.map_or(limit, |block| block.0[*axis].into());
                vec![Linear::number(number), Linear::size(term)]
            }
            Shape::Counter(counter) => match (counter.step.0, side) {
                // With a negative step, such a loop would never end, and no flag would be set so.
                (Operator::Add, Side::Low)
                    if counter.step.1.size().is_some()
                        && matches!(counter.test, Some((Operator::Less | Operator::LessOrEqual, _))) =>
                {
                    self.bounds(&counter.start, side)
                }
                (Operator::Add | Operator::Multiply | Operator::ShiftLeft, Side::Low)
                | (Operator::Subtract | Operator::Divide | Operator::ShiftRight, Side::High)
                    if self.is_natural(&counter.step.1) =>
                {
                    self.bounds(&counter.start, side)
                }
                // The loop's condition is among the guards.
                _ => Vec::new(),
            },
            Shape::Choice(test, yes, no) => self.of_choice(test, [yes, no], side),
            Shape::Operation(operator, a, b) => {
                let bounds = self.of_operation(*operator, a, b, side);
                let is_linear = matches!(operator, Operator::Add | Operator::Subtract)
                    || *operator == Operator::Multiply && self.constant(a).or(self.constant(b)).is_some();
                bounds.into_iter().chain((term.is_uniform() && !is_linear).then(|| Linear::size(term))).collect()
            }
            Shape::Argument(_) | Shape::Name(..) => vec![Linear::size(term)],
            Shape::Unknown(Domain::Natural) if side == Side::Low => vec![Linear::number(0)],
            Shape::Unknown(Domain::Unsigned) if side == Side::Low && !self.assumptions.may_wrap => {
                vec![Linear::number(0)]
            }
            _ => Vec::new(),
        }
    }

    fn of_choice(&self, test: &Term, branches: [&Term; 2], side: Side) -> Vec<Linear> {
        let [yes, no] = [true, false].map(|holds| {
            let mut inside = self.clone();
            inside.learn(test, holds);
            inside.bounds(branches[usize::from(!holds)], side)
        });
        let covers = |outer: &Linear, inner: &Linear| {
            self.is_natural_sum(&if side == Side::High { outer.plus(inner, -1) } else { inner.plus(outer, -1) })
        };
        let covers_both =
            |bound: &&Linear| [&yes, &no].iter().all(|branch| branch.iter().any(|inner| covers(bound, inner)));
        yes.iter().chain(&no).chain([&Linear::number(0)]).filter(covers_both).cloned().collect()
    }

    fn of_operation(&self, operator: Operator, a: &Term, b: &Term, side: Side) -> Vec<Linear> {
        let sums = |left: Vec<Linear>, right: Vec<Linear>, times| {
            left.iter().flat_map(|left| right.iter().map(move |right| left.plus(right, times))).collect()
        };
        let scaled = |term, times: i64| {
            sums(vec![Linear::default()], self.bounds(term, if times < 0 { side.other() } else { side }), times)
        };
        let number = |value: Option<i64>| value.map(Linear::number).into_iter().collect();
        match (operator, self.constant(a), self.constant(b), side) {
            (Operator::Add, ..) => sums(self.bounds(a, side), self.bounds(b, side), 1),
            (Operator::Subtract, ..) => sums(self.bounds(a, side), self.bounds(b, side.other()), -1),
            (Operator::Multiply, Some(times), ..) => scaled(b, times),
            (Operator::Multiply, _, Some(times), _) => scaled(a, times),
            (Operator::ShiftLeft, _, Some(bits @ 0..=30), _) => scaled(a, 1 << bits),
            (Operator::BitAnd, _, Some(mask @ 0..), _) => number(Some(if side == Side::High { mask } else { 0 })),
            (Operator::BitAnd, .., Side::High) if self.is_natural(b) => self.bounds(b, side),
            (Operator::Remainder, .., Side::Low) if self.assumptions.is_subscript || self.is_natural(a) => {
                number(Some(0))
            }
            // A divisor that is a bound of a row is positive, or the row would be empty.
            (Operator::Remainder, .., Side::High) => sums(self.bounds(b, side), vec![Linear::number(1)], -1),

            (.., Side::Low) => number((self.is_natural(a) && self.is_natural(b)).then_some(0)),
            (Operator::Divide, _, Some(divisor @ 1..), _) => number(self.most(a).map(|most| most / divisor)),
            (Operator::ShiftRight, _, Some(bits @ 0..=62), _) => number(self.most(a).map(|most| most >> bits)),
            (Operator::BitXor | Operator::BitOr, ..) => number(
                self.most(a).zip(self.most(b)).map(|(a, b)| i64::MAX >> (a | b | 1).leading_zeros().saturating_sub(1)),
            ),
            _ => Vec::new(),
        }
    }
}

/// Without names and brackets, but for the name of an overridable constant.
fn plain(term: &Term) -> &Term {
    match term.shape() {
        Shape::Name(_, inner) if matches!(inner.unbracketed().shape(), Shape::Overridable(_)) => term,
        Shape::Name(_, inner) | Shape::Same(inner) | Shape::Result(inner) => plain(inner),
        _ => term,
    }
}

/// Whether both have one value at one time.
fn is_identical(a: &Term, b: &Term) -> bool {
    match (plain(a).shape(), plain(b).shape()) {
        (ours, theirs) if std::ptr::eq(ours, theirs) => true,
        _ if a.fixed().is_some() => a.fixed() == b.fixed(),
        (Shape::Thread(ours), Shape::Thread(theirs)) => ours == theirs,
        (Shape::Operation(ours, a, b), Shape::Operation(theirs, c, d)) => {
            ours == theirs && is_identical(a, c) && is_identical(b, d)
        }
        _ => a.is_uniform() && a.is_same_as(b),
    }
}
