//! What can be proved of an index. A proof that rests on a named constant becomes a `static_assert`, so that a later
//! change of the constant cannot make the patch wrong in silence. If a flag can change a constant that no assertion can
//! name, there is no proof.

use super::alignment::{AlignmentSource, TrustedConstants, alignment, alignment_by, parts};
use super::draft::RewriteDraft;
use super::spell::{VisibleNames, addend, factor, spell};
use crate::cuda::{NameReach, Operator, Term, TermKind};

impl RewriteDraft<'_> {
    /// Asserts what `condition` makes of a constant's text. False if it needs an assertion and cannot have one.
    fn assert_of(&mut self, term: &Term, condition: impl FnOnce(&str) -> String) -> bool {
        let sight = VisibleNames { before: self.place_of_conditions().start, reach: NameReach::KernelConstant };
        match spell(self.group, term, sight) {
            // The assertion could stop the program's own build, in a file that we do not compile.
            _ if term.is_overridable() && self.group.source.launches.has_instances_elsewhere => return false,
            Some(text) if text.contains(char::is_alphabetic) => self.require(condition(&text)),
            _ => return !term.is_overridable(),
        }
        true
    }

    /// Whether a term is a multiple of a power of two. If so, the patch may rely on it.
    #[must_use]
    pub fn rely_on_alignment(&mut self, term: &Term, power: u32) -> bool {
        if alignment(term) < power || alignment_by(term, TrustedConstants::None) >= power {
            return alignment(term) >= power;
        }
        match parts(term) {
            _ if term.constant().is_some() => self.rely_on_multiple(term, power),
            AlignmentSource::Each(all) => all.into_iter().all(|part| self.rely_on_alignment(part, power)),
            AlignmentSource::Either(a, b) => self.rely_on_alignment(b, power) || self.rely_on_alignment(a, power),
            AlignmentSource::Product(a, b) => {
                let of_b = alignment(&b).min(power);
                self.rely_on_alignment(&b, of_b) && self.rely_on_alignment(&a, power / of_b)
            }
        }
    }

    /// Whether a term is a constant multiple of `number`. If so, the patch may rely on it.
    #[must_use]
    pub fn rely_on_multiple(&mut self, term: &Term, number: u32) -> bool {
        if alignment_by(term, TrustedConstants::None).is_multiple_of(number) {
            return true;
        }
        term.constant().is_some_and(|value| value.checked_rem(number.into()) == Some(0))
            && self.assert_of(term, |text| format!("{} % {number} == 0", factor(text)))
    }

    /// Whether a term is a constant of at most `number`. If so, the patch may rely on it.
    #[must_use]
    pub fn rely_on_at_most(&mut self, term: &Term, number: u32) -> bool {
        term.constant().is_some_and(|value| value <= number.into())
            && self.assert_of(term, |text| format!("{} <= {number}", addend(text)))
    }
}

/// For a constant or the counter of a loop over constants, which are never negative: a number that it stays below.
pub fn limit_of(term: &Term) -> Option<Term> {
    let is_natural = |term: &Term| term.fixed().is_some_and(|value| value >= 0);
    if is_natural(term) {
        return Some(term.with_number(Operator::Add, 1));
    }
    let TermKind::Counter(counter) = term.resolved().shape() else { return None };
    let counts_up = counter.step.0 == Operator::Add && counter.step.1.size().is_some() && is_natural(&counter.start);
    match &counter.test {
        Some((Operator::Less, bound)) if counts_up && bound.size().is_some() => Some(bound.clone()),
        _ => None,
    }
}
