//! What can be proved of an index. A proof that rests on a named constant becomes a `static_assert`, so that a later
//! change of the constant cannot make the patch wrong in silence.

use super::alignment::{Parts, alignment, alignment_by, parts};
use super::draft::Draft;
use super::spell::{Sight, addend, factor, spell};
use crate::source::{Operator, Reach, Shape, Term};

impl Draft<'_> {
    fn constant_text(&self, term: &Term) -> Option<String> {
        let sight = Sight::Before(self.place_of_conditions().start, Reach::KernelConstant);
        spell(self.family, term, sight).filter(|text| text.contains(char::is_alphabetic))
    }

    /// Whether a term is a multiple of a power of two. If so, the patch may rely on it.
    pub fn rely_on_alignment(&mut self, term: &Term, power: u32) -> bool {
        if alignment(term) < power || alignment_by(term, false) >= power {
            return alignment(term) >= power;
        }
        match parts(term) {
            _ if term.constant().is_some() => self.rely_on_multiple(term, power),
            Parts::Each(all) => all.into_iter().all(|part| self.rely_on_alignment(part, power)),
            Parts::Either(a, b) => self.rely_on_alignment(b, power) || self.rely_on_alignment(a, power),
            Parts::Product(a, b) => {
                let of_b = alignment(&b).min(power);
                self.rely_on_alignment(&b, of_b) && self.rely_on_alignment(&a, power / of_b)
            }
        }
    }

    /// Whether a term is a constant multiple of `number`. If so, the patch may rely on it.
    pub fn rely_on_multiple(&mut self, term: &Term, number: u32) -> bool {
        let holds = term.constant().is_some_and(|value| value % i64::from(number) == 0);
        if let Some(text) =
            self.constant_text(term).filter(|_| holds && !alignment_by(term, false).is_multiple_of(number))
        {
            self.require(format!("{} % {number} == 0", factor(&text)));
        }
        holds || number == 1
    }

    pub fn rely_on_at_most(&mut self, term: &Term, number: u32) {
        if let Some(text) = self.constant_text(term) {
            self.require(format!("{} <= {number}", addend(&text)));
        }
    }
}

/// For a constant or the counter of a loop over constants, which are never negative: a number that it stays below.
pub fn limit_of(term: &Term) -> Option<Term> {
    let is_natural = |term: &Term| term.constant().is_some_and(|value| value >= 0);
    if is_natural(term) {
        return Some(term.with_number(Operator::Add, 1));
    }
    let Shape::Counter(counter) = term.resolved().shape() else { return None };
    let counts_up = counter.step.0 == Operator::Add && is_natural(&counter.step.1) && is_natural(&counter.start);
    match &counter.test {
        Some((Operator::Less, bound)) if counts_up && is_natural(bound) => Some(bound.clone()),
        _ => None,
    }
}
