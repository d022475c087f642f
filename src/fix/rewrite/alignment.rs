//! The powers of two that an index is a multiple of.

use crate::cuda::{Operator, Shape, Term};

/// Stands for the alignment of zero.
const HIGHEST_ALIGNMENT: u32 = 1 << 20;

/// Which named constants an alignment may rest on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TrustedConstants {
    All,
    /// Those that no flag or template argument can change.
    Fixed,
    None,
}

/// The largest power of two that divides a term in this build.
pub fn alignment(term: &Term) -> u32 {
    alignment_by(term, TrustedConstants::All)
}

pub fn alignment_by(term: &Term, trusted: TrustedConstants) -> u32 {
    let of = |term: &Term| alignment_by(term, trusted);
    let value = match trusted {
        TrustedConstants::All => term.constant(),
        TrustedConstants::Fixed => term.fixed(),
        TrustedConstants::None if matches!(term.shape(), Shape::Literal(_) | Shape::Given(_)) => term.constant(),
        TrustedConstants::None if term.constant().is_some() && matches!(term.shape(), Shape::Name(..)) => return 1,
        TrustedConstants::None => None,
    };
    match (value, parts(term)) {
        (Some(value), _) => 1 << value.trailing_zeros().min(HIGHEST_ALIGNMENT.ilog2()),
        (None, Parts::Each(all)) => all.into_iter().map(of).min().unwrap_or(1),
        (None, Parts::Either(a, b)) => of(a).max(of(b)),
        (None, Parts::Product(a, b)) => of(&a).saturating_mul(of(&b)).min(HIGHEST_ALIGNMENT),
    }
}

/// What a term's alignment comes from.
pub enum Parts<'a> {
    Each(Vec<&'a Term>),
    Either(&'a Term, &'a Term),
    Product(Term, Term),
}

pub fn parts(term: &Term) -> Parts<'_> {
    use Operator::{Add, BitAnd, BitOr, BitXor, Multiply, Remainder, ShiftLeft, Subtract};
    match term.shape() {
        Shape::Name(_, inner) | Shape::Same(inner) | Shape::Result(inner) => Parts::Each(vec![inner]),
        Shape::Counter(counter) if matches!(counter.step.0, Add | Subtract) => {
            Parts::Each(vec![&counter.start, &counter.step.1])
        }
        Shape::Choice(_, a, b) | Shape::Operation(Add | Subtract | BitOr | BitXor | Remainder, a, b) => {
            Parts::Each(vec![a, b])
        }
        Shape::Operation(BitAnd, a, b) => Parts::Either(a, b),
        Shape::Operation(Multiply, a, b) => Parts::Product(a.clone(), b.clone()),
        Shape::Operation(ShiftLeft, a, b) => Parts::Product(
            a.clone(),
            match b.unbracketed().shape() {
                Shape::Literal(bits @ 0..=20) => Term::literal(1 << bits),
                _ if b.constant().is_some() && a.constant().is_none() => Term::literal(1).with(ShiftLeft, b),
                _ => Term::literal(1),
            },
        ),
        _ => Parts::Each(Vec::new()),
    }
}
