//! Subtracts and divides terms so that what they share cancels, and the result is short enough to write down.

use crate::cuda::{Operator, Term};

/// Without the addends that both have.
pub fn difference(whole: &Term, part: &Term) -> Term {
    let mut left = whole.chain(Operator::Add);
    let mut subtracted = part.chain(Operator::Add);
    subtracted.retain(|term| match left.iter().position(|other| other.is_same_as(term)) {
        Some(position) if left.len() > 1 => {
            left.remove(position);
            false
        }
        _ => term.fixed() != Some(0),
    });
    let sum = left.into_iter().cloned().reduce(|sum, term| sum.with(Operator::Add, &term)).unwrap_or(Term::literal(0));
    subtracted.into_iter().fold(sum, |sum, term| sum.with(Operator::Subtract, term))
}

/// Without a division where a factor cancels.
pub fn quotient(dividend: &Term, divisor: &Term) -> Term {
    let mut factors: Vec<_> = dividend.chain(Operator::Multiply).into_iter().cloned().collect();
    let number = |term: &Term| term.size().filter(|&size| term.is_same_as(&Term::literal(size)));
    let cancelled =
        factors.iter().enumerate().rev().find_map(|(position, factor)| match number(factor).zip(number(divisor)) {
            Some((factor, divisor)) => factor.is_multiple_of(divisor).then_some((position, factor / divisor)),
            None => factor.is_same_as(divisor).then_some((position, 1)),
        });
    let Some((position, left)) = cancelled else {
        return if number(divisor) == Some(1) { dividend.clone() } else { dividend.with(Operator::Divide, divisor) };
    };
    factors.remove(position);
    let product = factors.into_iter().reduce(|product, factor| product.with(Operator::Multiply, &factor));
    product.map_or(Term::literal(left), |product| product.with_number(Operator::Multiply, left))
}
