//! The powers of two that an index is a multiple of.

use crate::cuda::{Operator, Term, TermKind};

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
        TrustedConstants::None if matches!(term.shape(), TermKind::Literal(_) | TermKind::Given(_)) => term.constant(),
        TrustedConstants::None if term.constant().is_some() && matches!(term.shape(), TermKind::Name(..)) => return 1,
        TrustedConstants::None => None,
    };
    match (value, parts(term)) {
        (Some(value), _) => 1 << value.trailing_zeros().min(HIGHEST_ALIGNMENT.ilog2()),
        (None, AlignmentSource::Each(all)) => all.into_iter().map(of).min().unwrap_or(1),
        (None, AlignmentSource::Either(a, b)) => of(a).max(of(b)),
        (None, AlignmentSource::Product(a, b)) => of(&a).saturating_mul(of(&b)).min(HIGHEST_ALIGNMENT),
    }
}

/// What a term's alignment comes from.
pub enum AlignmentSource<'a> {
    Each(Vec<&'a Term>),
    Either(&'a Term, &'a Term),
    Product(Term, Term),
}

pub fn parts(term: &Term) -> AlignmentSource<'_> {
    use Operator::{Add, BitAnd, BitOr, BitXor, Multiply, Remainder, ShiftLeft, Subtract};
    match term.shape() {
        TermKind::Name(_, inner) | TermKind::Same(inner) | TermKind::Result(inner) => {
            AlignmentSource::Each(vec![inner])
        }
        TermKind::Counter(counter) if matches!(counter.step.0, Add | Subtract) => {
            AlignmentSource::Each(vec![&counter.start, &counter.step.1])
        }
        TermKind::Choice(_, a, b) | TermKind::Operation(Add | Subtract | BitOr | BitXor | Remainder, a, b) => {
            AlignmentSource::Each(vec![a, b])
        }
        TermKind::Operation(BitAnd, a, b) => AlignmentSource::Either(a, b),
        TermKind::Operation(Multiply, a, b) => AlignmentSource::Product(a.clone(), b.clone()),
        TermKind::Operation(ShiftLeft, a, b) => AlignmentSource::Product(
            a.clone(),
            match b.unbracketed().shape() {
                TermKind::Literal(bits @ 0..=20) => Term::literal(1 << bits),
                _ if b.constant().is_some() && a.constant().is_none() => Term::literal(1).with(ShiftLeft, b),
                _ => Term::literal(1),
            },
        ),
        _ => AlignmentSource::Each(Vec::new()),
    }
}
