//! Proves that an offset stays in its row: in every thread and iteration, for any arguments, block and build.
//!
//! A bound is a constant plus multiples of *symbols*, which are values that all threads share and that are unknown:
//! arguments, the block's sides, and constants that a flag can override. In `for (k = t; k < dim; k += blockDim.x)`, the
//! lower bound of `k` is 0 and the upper one `dim - 1`, so `k` stays in a row of `dim` elements whatever that is.

use super::alignment::{TrustedConstants, alignment_by};
use crate::cuda::{Domain, Operator, Term, TermKind};
use crate::profile::{Dim3, MAX_BLOCK_THREADS};

/// Of the bounds that one term may have.
const MAX_BOUNDS: usize = 6;

/// A constant, plus multiples of symbols.
#[derive(Clone, Debug, Default)]
struct LinearForm {
    constant: i64,
    multiples: Vec<(Term, i64)>,
}

impl LinearForm {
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
enum BoundSide {
    Low,
    High,
}

impl BoundSide {
    fn other(self) -> Self {
        if self == Self::Low { Self::High } else { Self::Low }
    }
}

/// `low + gap <= high`
#[derive(Clone)]
struct Inequality {
    low: Term,
    high: Term,
    gap: i64,
}

#[derive(Clone)]
struct BoundsProver {
    assumptions: BoundAssumptions,
    /// The overridable constants that the length of a row is written with, which are taken not to be negative.
    sizes: Vec<Term>,
    facts: Vec<Inequality>,
}

/// What a bound may rest on. The default is nothing, and only that gives a proof.
#[derive(Clone, Copy, Default)]
struct BoundAssumptions {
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
    BoundsProver::new(BoundAssumptions::default(), limit, guards).is_within(offset, bytes, limit)
}

/// Whether an offset in a row of length `limit` is proved not to be negative, wherever the guards hold.
pub fn is_natural(offset: &Term, limit: &Term, guards: &[Term]) -> bool {
    BoundsProver::new(BoundAssumptions { may_wrap: true, ..BoundAssumptions::default() }, limit, guards)
        .is_natural(offset)
}

/// Whether a subscript stays in its dimension in this build, with this block, and for any arguments and data.
pub fn subscript_fits(offset: &Term, bytes: u32, limit: &Term, guards: &[Term], block: Option<Dim3>) -> bool {
    let assumptions = BoundAssumptions { block, is_this_build: true, is_subscript: true, may_wrap: false };
    BoundsProver::new(assumptions, limit, guards).is_within(offset, bytes, limit)
}

/// Whether a flag can raise the highest value of a subscript without raising its dimension.
pub fn outgrows_by_flag(offset: &Term, limit: &Term, guards: &[Term], block: Option<Dim3>) -> bool {
    let prover =
        BoundsProver::new(BoundAssumptions { block, is_subscript: true, ..BoundAssumptions::default() }, limit, guards);
    let is_foreign = |(symbol, multiple): &(Term, i64)| {
        *multiple != 0
            && matches!(symbol.shape(), TermKind::Name(..))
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
    has_foreign(BoundSide::High) || has_foreign(BoundSide::Low)
}

fn collect_overridable_names(term: &Term, names: &mut Vec<Term>) {
    match plain(term).shape() {
        TermKind::Name(..) => names.push(plain(term).clone()),
        _ => plain(term).operands().into_iter().for_each(|operand| collect_overridable_names(operand, names)),
    }
}

impl BoundsProver {
    fn new(assumptions: BoundAssumptions, limit: &Term, guards: &[Term]) -> Self {
        let mut prover = Self { assumptions, sizes: Vec::new(), facts: Vec::new() };
        collect_overridable_names(limit, &mut prover.sizes);
        for guard in guards {
            prover.learn(guard, true);
        }
        prover
    }

    fn learn(&mut self, test: &Term, holds: bool) {
        let TermKind::Operation(operator, a, b) = plain(test).shape() else { return };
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
            (Operator::Equal, _) if b.fixed() == Some(0) => self.learn(a, !holds),
            _ => {}
        }
    }

    fn is_natural(&self, term: &Term) -> bool {
        self.bounds(term, BoundSide::Low).iter().any(|bound| self.is_natural_sum(bound))
    }

    fn is_natural_sum(&self, sum: &LinearForm) -> bool {
        sum.constant >= 0
            && sum.multiples.iter().all(|(symbol, multiple)| *multiple > 0 && self.is_natural_symbol(symbol))
    }

    fn is_natural_symbol(&self, symbol: &Term) -> bool {
        match plain(symbol).shape() {
            TermKind::BlockSize(_) => true,
            TermKind::Argument(argument) => argument.is_unsigned && !self.assumptions.may_wrap,
            TermKind::Operation(_, a, b) => self.is_natural(a) && self.is_natural(b),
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
        self.bounds(term, BoundSide::High).iter().filter_map(LinearForm::value).min().filter(|_| self.is_natural(term))
    }

    /// Each of them holds.
    fn bounds(&self, term: &Term, side: BoundSide) -> Vec<LinearForm> {
        if let Some(value) = self.constant(term) {
            return vec![LinearForm::number(value)];
        }
        let mut bounds = Vec::new();
        for (position, Inequality { low, high, gap }) in self.facts.iter().enumerate() {
            let (own, other, gap) = if side == BoundSide::High { (low, high, -gap) } else { (high, low, *gap) };
            if is_identical(own, term) {
                // Only the facts before it are left, so that none leads back to itself.
                let facts = self.facts[..position].iter().rev().take(MAX_BOUNDS).cloned().collect();
                let earlier = Self { facts, sizes: self.sizes.clone(), ..*self };
                bounds.extend(earlier.bounds(other, side).iter().map(|bound| bound.plus(&LinearForm::number(gap), 1)));
            }
        }
        bounds.extend(self.by_shape(plain(term), side));
        let trusted = if self.assumptions.is_this_build { TrustedConstants::All } else { TrustedConstants::Fixed };
        for bound in bounds.iter_mut().filter(|bound| side == BoundSide::High && bound.multiples.is_empty()) {
            bound.constant -= bound.constant.rem_euclid(alignment_by(term, trusted).into());
        }
        let numbers = bounds.iter().filter_map(LinearForm::value);
        let tightest = if side == BoundSide::High { numbers.min() } else { numbers.max() };
        bounds.retain(|bound| bound.value().is_none());
        tightest.map(LinearForm::number).into_iter().chain(bounds).take(MAX_BOUNDS).collect()
    }

    fn by_shape(&self, term: &Term, side: BoundSide) -> Vec<LinearForm> {
        let shifted =
            |bounds: Vec<LinearForm>, by| bounds.iter().map(|bound| bound.plus(&LinearForm::number(by), 1)).collect();
        match term.shape() {
            TermKind::Thread(_) if side == BoundSide::Low => vec![LinearForm::number(0)],
            TermKind::Thread(axis) => shifted(self.bounds(&Term::new(TermKind::BlockSize(*axis)), side), -1),
            TermKind::BlockSize(axis) => {
                let limit = if side == BoundSide::High { MAX_BLOCK_THREADS as i64 } else { 1 };
                let number = self.assumptions.block.map_or(limit, |block| block.0[*axis].into());
                vec![LinearForm::number(number), LinearForm::size(term)]
            }
            TermKind::Counter(counter) => match (counter.step.0, side) {
                // With a negative step, such a loop would never end, and no flag would be set so.
                (Operator::Add, BoundSide::Low)
                    if counter.step.1.size().is_some()
                        && matches!(counter.test, Some((Operator::Less | Operator::LessOrEqual, _))) =>
                {
                    self.bounds(&counter.start, side)
                }
                (Operator::Add | Operator::Multiply | Operator::ShiftLeft, BoundSide::Low)
                | (Operator::Subtract | Operator::Divide | Operator::ShiftRight, BoundSide::High)
                    if self.is_natural(&counter.step.1) =>
                {
                    self.bounds(&counter.start, side)
                }
                // The loop's condition is among the guards.
                _ => Vec::new(),
            },
            TermKind::Choice(test, yes, no) => self.of_choice(test, [yes, no], side),
            TermKind::Operation(operator, a, b) => {
                let bounds = self.of_operation(*operator, a, b, side);
                let is_linear = matches!(operator, Operator::Add | Operator::Subtract)
                    || *operator == Operator::Multiply && self.constant(a).or(self.constant(b)).is_some();
                bounds.into_iter().chain((term.is_uniform() && !is_linear).then(|| LinearForm::size(term))).collect()
            }
            TermKind::Argument(_) | TermKind::Name(..) => vec![LinearForm::size(term)],
            TermKind::Unknown(Domain::Natural) if side == BoundSide::Low => vec![LinearForm::number(0)],
            TermKind::Unknown(Domain::Unsigned) if side == BoundSide::Low && !self.assumptions.may_wrap => {
                vec![LinearForm::number(0)]
            }
            _ => Vec::new(),
        }
    }

    fn of_choice(&self, test: &Term, branches: [&Term; 2], side: BoundSide) -> Vec<LinearForm> {
        let [yes, no] = [true, false].map(|holds| {
            let mut inside = self.clone();
            inside.learn(test, holds);
            inside.bounds(branches[usize::from(!holds)], side)
        });
        let covers = |outer: &LinearForm, inner: &LinearForm| {
            self.is_natural_sum(&if side == BoundSide::High { outer.plus(inner, -1) } else { inner.plus(outer, -1) })
        };
        let covers_both =
            |bound: &&LinearForm| [&yes, &no].iter().all(|branch| branch.iter().any(|inner| covers(bound, inner)));
        yes.iter().chain(&no).chain([&LinearForm::number(0)]).filter(covers_both).cloned().collect()
    }

    fn of_operation(&self, operator: Operator, a: &Term, b: &Term, side: BoundSide) -> Vec<LinearForm> {
        let sums = |left: Vec<LinearForm>, right: Vec<LinearForm>, times| {
            left.iter().flat_map(|left| right.iter().map(move |right| left.plus(right, times))).collect()
        };
        let scaled = |term, times: i64| {
            sums(vec![LinearForm::default()], self.bounds(term, if times < 0 { side.other() } else { side }), times)
        };
        let number = |value: Option<i64>| value.map(LinearForm::number).into_iter().collect();
        match (operator, self.constant(a), self.constant(b), side) {
            (Operator::Add, ..) => sums(self.bounds(a, side), self.bounds(b, side), 1),
            (Operator::Subtract, ..) => sums(self.bounds(a, side), self.bounds(b, side.other()), -1),
            (Operator::Multiply, Some(times), ..) => scaled(b, times),
            (Operator::Multiply, _, Some(times), _) => scaled(a, times),
            (Operator::ShiftLeft, _, Some(bits @ 0..=30), _) => scaled(a, 1 << bits),
            (Operator::BitAnd, _, Some(mask @ 0..), _) => number(Some(if side == BoundSide::High { mask } else { 0 })),
            (Operator::BitAnd, .., BoundSide::High) if self.is_natural(b) => self.bounds(b, side),
            (Operator::Remainder, .., BoundSide::Low) if self.assumptions.is_subscript || self.is_natural(a) => {
                number(Some(0))
            }
            // A divisor that is a bound of a row is positive, or the row would be empty.
            (Operator::Remainder, .., BoundSide::High) => sums(self.bounds(b, side), vec![LinearForm::number(1)], -1),

            (.., BoundSide::Low) => number((self.is_natural(a) && self.is_natural(b)).then_some(0)),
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
        TermKind::Name(_, inner) if matches!(inner.unbracketed().shape(), TermKind::Overridable(_)) => term,
        TermKind::Name(_, inner) | TermKind::Same(inner) | TermKind::Result(inner) => plain(inner),
        _ => term,
    }
}

/// Whether both have one value at one time.
fn is_identical(a: &Term, b: &Term) -> bool {
    match (plain(a).shape(), plain(b).shape()) {
        (ours, theirs) if std::ptr::eq(ours, theirs) => true,
        _ if a.fixed().is_some() => a.fixed() == b.fixed(),
        (TermKind::Thread(ours), TermKind::Thread(theirs)) => ours == theirs,
        (TermKind::Operation(ours, a, b), TermKind::Operation(theirs, c, d)) => {
            ours == theirs && is_identical(a, c) && is_identical(b, d)
        }
        _ => a.is_uniform() && a.is_same_as(b),
    }
}
