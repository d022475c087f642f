//! Finds the swizzle that a question already has, and asks the question without it.

use rustc_hash::FxHashMap;

use super::bindings::BoundValues;
use super::question::{Addresses, Occurrence, Question};
use crate::cuda::index::{IndexExpression, NameLookup};

/// Each is tried by asking the whole question again.
const MAX_XORS: usize = 12;

#[derive(Clone, Debug)]
pub struct OwnSwizzle {
    /// Those of its XORs; none if it is all `Swizzle<B,M,S>`.
    pub keys: Vec<IndexExpression>,
    pub flaw: Option<SwizzleFlaw>,
}

/// Why a swizzle gives wrong results. The numbers count elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SwizzleFlaw {
    Overlap { elements: [u32; 2], place: u32 },
    Disagreement { element: u32, places: [u32; 2] },
}

/// A question without its swizzle.
pub(super) struct UnswizzledQuestion {
    pub question: Question,
    pub requests: Vec<Vec<Occurrence>>,
}

impl Question {
    pub(super) fn has_cute_swizzle(&self) -> bool {
        self.layout_swizzle().is_some() || self.expressions().any(IndexExpression::calls_swizzle)
    }

    fn xors(&self) -> usize {
        self.expressions().map(IndexExpression::xors).sum()
    }

    pub(super) fn without_cute_swizzle(&self) -> Option<Self> {
        if !self.has_cute_swizzle() {
            return None;
        }
        let mut plain = self.clone();
        for expression in plain.expressions_mut() {
            *expression = expression.without_swizzle_calls();
        }
        for (_, addresses) in &mut plain.accesses {
            if let Addresses::At { layout, .. } = addresses {
                layout.swizzle = None;
            }
        }
        Some(plain)
    }

    /// None if it has none. `requests` are its own.
    pub(super) fn without_swizzle(
        &self,
        requests: &[Vec<Occurrence>],
        constants: NameLookup<'_>,
    ) -> Option<(UnswizzledQuestion, OwnSwizzle)> {
        let mut plain = match self.without_cute_swizzle() {
            Some(question) => UnswizzledQuestion { requests: question.requests().ok()?, question },
            None if self.xors() > 0 => UnswizzledQuestion { question: self.clone(), requests: requests.to_vec() },
            None => return None,
        };
        let mut keys = Vec::new();
        while let Some((plainer, key)) = plain.without_one_xor(constants) {
            plain = plainer;
            keys.push(key);
        }
        if keys.is_empty() && !self.has_cute_swizzle() {
            return None;
        }
        let flaw = flaw(&plain.requests, requests, self.element_bytes);
        Some((plain, OwnSwizzle { keys, flaw }))
    }

    /// In the order of `expressions`.
    fn expressions_mut(&mut self) -> Vec<&mut IndexExpression> {
        let indexes = self.accesses.iter_mut().flat_map(|(_, addresses)| match addresses {
            Addresses::Listed(_) => Vec::new(),
            Addresses::Indexed(index) => vec![index],
            Addresses::At { coordinates, .. } => coordinates.leaves_mut(),
        });
        let formulas = self.bindings.iter_mut().filter_map(|binding| match &mut binding.values {
            BoundValues::One(formula) => Some(formula),
            BoundValues::List(_) | BoundValues::Range(_) => None,
        });
        indexes.chain(formulas).collect()
    }
}

impl UnswizzledQuestion {
    /// An operand of an XOR is the key of a swizzle if it varies, and each access always moves one element to one
    /// place by it. A butterfly's `tid ^ step` does not, nor does a column in place of the key.
    fn without_one_xor(&self, constants: NameLookup<'_>) -> Option<(Self, IndexExpression)> {
        if self.question.xors() > MAX_XORS {
            return None;
        }
        for (position, expression) in self.question.expressions().enumerate() {
            for (rest, key) in expression.xor_cuts().filter(|(_, key)| key.evaluate(constants).is_err()) {
                let mut question = self.question.clone();
                *question.expressions_mut()[position] = rest;
                let Ok(requests) = question.requests() else { continue };
                let accesses = || requests.iter().zip(&self.requests);
                let moves_any = accesses().any(|(from, to)| moves(from, to).any(|(_, from, to)| from != to));
                if moves_any && accesses().all(|(from, to)| is_one_map(from, to)) {
                    return Some((Self { question, requests }, key));
                }
            }
        }
        None
    }
}

/// For each active lane of an access, its request and its address in both.
fn moves<'a>(from: &'a [Occurrence], to: &'a [Occurrence]) -> impl Iterator<Item = (&'a Occurrence, u32, u32)> {
    let addresses = |each: &'a Occurrence| each.request.lanes().into_iter().flat_map(|lanes| lanes.active_addresses());
    from.iter().zip(to).flat_map(move |(from, to)| addresses(from).zip(addresses(to)).map(move |(a, b)| (from, a, b)))
}

fn is_one_map(from: &[Occurrence], to: &[Occurrence]) -> bool {
    let active = |each: &Occurrence| each.request.lanes().map(|lanes| lanes.active);
    let mut places = FxHashMap::default();
    from.iter().map(active).eq(to.iter().map(active))
        && moves(from, to).all(|(_, from, to)| *places.entry(from).or_insert(to) == to)
}

/// Values that are compared make arrays of their own, so only the first case is looked at.
fn flaw(plain: &[Vec<Occurrence>], swizzled: &[Vec<Occurrence>], element_bytes: u32) -> Option<SwizzleFlaw> {
    let first = plain.first()?.first()?;
    let (mut places, mut elements) = (FxHashMap::default(), FxHashMap::default());
    let all = plain.iter().zip(swizzled).flat_map(|(from, to)| moves(from, to));
    all.filter(|(each, ..)| each.case().eq(first.case())).find_map(|(_, from, to)| {
        let (element, place) = (from / element_bytes, to / element_bytes);
        match (*places.entry(element).or_insert(place), *elements.entry(place).or_insert(element)) {
            (earlier, _) if earlier != place => Some(SwizzleFlaw::Disagreement { element, places: [earlier, place] }),
            (_, earlier) if earlier != element => Some(SwizzleFlaw::Overlap { elements: [earlier, element], place }),
            _ => None,
        }
    })
}
