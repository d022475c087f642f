//! Finds the largest power of two that an index is always a multiple of, which is called its alignment.
//!
//! For example, `threadIdx.x * 8 + 4` has the alignment 4. The rewriters need this to keep vectors aligned, and to
//! tell which parts of an index a layout leaves alone. `assertions` makes it safe to rely on a named constant.

use crate::cuda::{Operator, Term, TermKind};

/// Alignments are capped at this value, which is also the alignment of zero.
const HIGHEST_ALIGNMENT: u32 = 1 << 20;

/// The named constants whose values an alignment may rest on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TrustedConstants {
    /// Every constant has the value of this build.
    All,
    /// Only the constants count that no `-D` macro or template argument can change.
    Fixed,
    /// Only plain numbers count, so the result holds even if someone edits a named constant.
    None,
}

/// The alignment of a term in this build.
pub fn alignment(term: &Term) -> u32 {
    alignment_trusting(term, TrustedConstants::All)
}

/// The alignment of a term, as far as it follows from the `trusted` constants.
pub fn alignment_trusting(term: &Term, trusted: TrustedConstants) -> u32 {
    let value = match (trusted, term.kind()) {
        (TrustedConstants::All, _) | (TrustedConstants::None, TermKind::Literal(_) | TermKind::Derived(_)) => {
            term.constant()
        }
        (TrustedConstants::Fixed, _) => term.fixed(),
        (TrustedConstants::None, TermKind::Name(..)) if term.constant().is_some() => return 1,
        (TrustedConstants::None, _) => None,
    };
    if let Some(value) = value {
        return 1 << value.trailing_zeros().min(HIGHEST_ALIGNMENT.ilog2());
    }
    let of_part = |part: &Term| alignment_trusting(part, trusted);
    match alignment_source(term) {
        AlignmentSource::Least(parts) => parts.into_iter().map(of_part).min().unwrap_or(1),
        AlignmentSource::Greater(a, b) => of_part(a).max(of_part(b)),
        AlignmentSource::Product(a, b) => of_part(&a).saturating_mul(of_part(&b)).min(HIGHEST_ALIGNMENT),
    }
}

/// How the alignment of a term follows from those of its parts.
pub enum AlignmentSource<'a> {
    /// It is the least of these alignments, as in a sum. If there are no parts, it is 1.
    Least(Vec<&'a Term>),
    /// It is the greater of two alignments, as in `a & b`.
    Greater(&'a Term, &'a Term),
    /// It is the product of two alignments.
    Product(Term, Term),
}

/// Says how the alignment of `term` follows from those of its operands.
pub fn alignment_source(term: &Term) -> AlignmentSource<'_> {
    use Operator::{Add, BitAnd, BitOr, BitXor, Multiply, Remainder, ShiftLeft, Subtract};
    match term.kind() {
        TermKind::Name(_, inner) | TermKind::Bracketed(inner) | TermKind::Returned(inner) => {
            AlignmentSource::Least(vec![inner])
        }
        TermKind::Counter(counter) if matches!(counter.step.0, Add | Subtract) => {
            AlignmentSource::Least(vec![&counter.start, &counter.step.1])
        }
        TermKind::Choice(_, a, b) | TermKind::Operation(Add | Subtract | BitOr | BitXor | Remainder, a, b) => {
            AlignmentSource::Least(vec![a, b])
        }
        TermKind::Operation(BitAnd, a, b) => AlignmentSource::Greater(a, b),
        TermKind::Operation(Multiply, a, b) => AlignmentSource::Product(a.clone(), b.clone()),
        TermKind::Operation(ShiftLeft, shifted, bits) => {
            let factor = match bits.unbracketed().kind() {
                TermKind::Literal(bits @ 0..=20) => Term::literal(1 << bits),
                // `1 << bits` is itself a shift of a constant, which is not taken apart again.
                _ if bits.constant().is_some() && shifted.constant().is_none() => {
                    Term::literal(1).with(ShiftLeft, bits)
                }
                _ => Term::literal(1),
            };
            AlignmentSource::Product(shifted.clone(), factor)
        }
        _ => AlignmentSource::Least(Vec::new()),
    }
}
