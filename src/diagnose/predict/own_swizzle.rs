//! Finds the swizzle that a question already has, and asks the question without it.

use rustc_hash::FxHashMap;

use super::bindings::Values;
use super::question::{Addresses, Occurrence, Question};
use crate::expr::{Expr, Names, Operand};

#[derive(Clone, Debug)]
pub enum OwnSwizzle {
    /// `Swizzle<B,M,S>` in an index or a layout.
    Cute,
    /// An XOR with these keys.
    Xor(Vec<Expr>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Within {
    Indexes,
    Bindings,
}

impl Question {
    pub(super) fn without_cute_swizzle(&self) -> Option<Self> {
        let is_called = self.indexes().chain(self.formulas()).any(Expr::calls_swizzle);
        if !is_called && self.layout().is_none_or(|layout| layout.swizzle.is_none()) {
            return None;
        }
        let cut = Expr::without_swizzle_calls;
        let mut plain = self.changed(Within::Indexes, &cut).changed(Within::Bindings, &cut);
        for (_, addresses) in &mut plain.accesses {
            if let Addresses::At { layout, .. } = addresses {
                layout.swizzle = None;
            }
        }
        Some(plain)
    }

    /// An XOR is a swizzle if its key varies and it always moves one element to one place. That of a butterfly,
    /// `tid ^ step`, takes a thread to another element in each round.
    pub(super) fn without_xor_swizzle(
        &self,
        requests: &[Vec<Occurrence>],
        constants: Names<'_>,
    ) -> Option<(Self, OwnSwizzle)> {
        let attempt = |within, operand| {
            let expressions: Vec<_> = match within {
                Within::Indexes => self.indexes().collect(),
                Within::Bindings => self.formulas().collect(),
            };
            let keys: Vec<_> = expressions.iter().flat_map(|expression| expression.xor_operands(operand)).collect();
            if keys.iter().all(|key| key.evaluate(constants).is_ok()) {
                return None;
            }
            let plain = self.changed(within, &|expression| expression.without_xor_operands(operand));
            is_one_map(&plain.requests().ok()?, requests).then_some((plain, OwnSwizzle::Xor(keys)))
        };
        [Within::Indexes, Within::Bindings]
            .into_iter()
            .find_map(|within| attempt(within, Operand::Right).or_else(|| attempt(within, Operand::Left)))
    }

    fn changed(&self, within: Within, change: &dyn Fn(&Expr) -> Expr) -> Self {
        let mut changed = self.clone();
        match within {
            Within::Indexes => {
                for (_, addresses) in &mut changed.accesses {
                    match addresses {
                        Addresses::Listed(_) => {}
                        Addresses::Indexed(index) => *index = change(index),
                        Addresses::At { coordinates, .. } => *coordinates = coordinates.map(&change),
                    }
                }
            }
            Within::Bindings => {
                for binding in &mut changed.bindings {
                    if let Values::One(formula) = &mut binding.values {
                        *formula = change(formula);
                    }
                }
            }
        }
        changed
    }
}

/// Whether each address of `from` always stands for the same one of `to`.
fn is_one_map(from: &[Vec<Occurrence>], to: &[Vec<Occurrence>]) -> bool {
    let mut places = FxHashMap::default();
    let mut agrees = |(from, to): (&Occurrence, &Occurrence)| {
        from.request.lanes().zip(to.request.lanes()).is_some_and(|(from, to)| {
            let mut pairs = from.active_addresses().zip(to.active_addresses());
            from.active == to.active && pairs.all(|(from, to)| *places.entry(from).or_insert(to) == to)
        })
    };
    from.iter().zip(to).all(|(from, to)| from.len() == to.len() && from.iter().zip(to).all(&mut agrees))
}
