//! Lets a rewriter rely on a fact about a constant, such as that `TILE` is a multiple of 4.
//!
//! A fact that rests on a named constant becomes a `static_assert` in the patch, so that a later change of the constant
//! stops the build instead of making the patch wrong. A fact cannot be relied on if another build can change its
//! constant, as with a `-D` macro, and no assertion can name that constant. Each `rely_on_` method returns whether its
//! fact holds and can be relied on, and adds the assertion that this needs.

use super::alignment::{AlignmentSource, TrustedConstants, alignment, alignment_source, alignment_trusting};
use super::draft::RewriteDraft;
use super::spell::{VisibleNames, spell};
use crate::cuda::{NameReach, Term, addend, factor};

impl RewriteDraft<'_> {
    /// Whether `term` is a multiple of the power of two `power`. If so, the patch may rely on it.
    #[must_use]
    pub fn rely_on_alignment(&mut self, term: &Term, power: u32) -> bool {
        if alignment(term) < power {
            return false;
        }
        if alignment_trusting(term, TrustedConstants::None) >= power {
            return true;
        }
        if term.constant().is_some() {
            return self.rely_on_multiple(term, power);
        }
        match alignment_source(term) {
            AlignmentSource::Least(parts) => parts.into_iter().all(|part| self.rely_on_alignment(part, power)),
            AlignmentSource::Greater(a, b) => self.rely_on_alignment(b, power) || self.rely_on_alignment(a, power),
            AlignmentSource::Product(a, b) => {
                let share_of_b = alignment(&b).min(power);
                self.rely_on_alignment(&b, share_of_b) && self.rely_on_alignment(&a, power / share_of_b)
            }
        }
    }

    /// Whether `term` is a multiple of `number`, by its form or as a constant. If so, the patch may rely on it.
    #[must_use]
    pub fn rely_on_multiple(&mut self, term: &Term, number: u32) -> bool {
        if alignment_trusting(term, TrustedConstants::None).is_multiple_of(number) {
            return true;
        }
        term.constant().is_some_and(|value| value.checked_rem(number.into()) == Some(0))
            && self.assert_constant(term, |text| format!("{} % {number} == 0", factor(text)))
    }

    /// Whether `term` is a constant of at most `number`. If so, the patch may rely on it.
    #[must_use]
    pub fn rely_on_at_most(&mut self, term: &Term, number: u32) -> bool {
        term.constant().is_some_and(|value| value <= number.into())
            && self.assert_constant(term, |text| format!("{} <= {number}", addend(text)))
    }

    /// Asserts the `condition` that is made from a constant's text, if that text has a name in it. Returns false if
    /// the constant may differ in another build and cannot be asserted.
    fn assert_constant(&mut self, term: &Term, condition: impl FnOnce(&str) -> String) -> bool {
        // An assertion could stop the program's own build, in a file that smemlens does not compile.
        if term.is_overridable() && self.group.source.launches.has_instances_elsewhere {
            return false;
        }
        let visible = VisibleNames { before: self.place_of_assertion().start, reach: NameReach::KernelConstant };
        match spell(self.group, term, visible) {
            Some(text) if text.contains(char::is_alphabetic) => {
                self.require(condition(&text));
                true
            }
            _ => !term.is_overridable(),
        }
    }
}
