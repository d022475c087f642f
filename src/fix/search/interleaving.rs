//! Looks for a conflict that is better fixed by giving each thread other elements than by any layout.
//!
//! In `for (i = 0; i < 8; i++) a[threadIdx.x * 8 + i]` each thread takes 8 neighbouring elements, so the lanes are 8
//! apart. With `a[threadIdx.x + i * lanes]` they would be neighbours. That changes what each thread computes, so it is
//! never a patch: `ranking` adds it as a caution when the best layout leaves much of the excess.

use super::problem::LayoutProblem;
use crate::cuda::{BufferUse, KernelSource, Operator, Term, TermKind};
use crate::fix::proposal::Interleaving;
use crate::profile::Location;

/// The interleaving for the array's worst access, if its index has the form `lane * run + step`.
pub fn find_interleaving(problem: &LayoutProblem<'_>) -> Option<Interleaving> {
    let (source, &id) = (problem.source?, problem.array.buffers().first()?);
    let worst = problem.worst_member()?;
    // If the compiler has made a vector of the neighbouring elements, they are best left together.
    if worst.op.map(|op| op.bytes) != problem.array.element_bytes() {
        return None;
    }
    let location = worst.site.charged()?;
    for buffer_use in source.profiled().uses_of(id) {
        if source.unit.text.lines(buffer_use.statements[0]).contains(location)
            && let Some(last_step) = buffer_use.steps.last()
        {
            let addends = last_step.index.chain(Operator::Add);
            let found = addends.iter().find_map(|product| interleave(source, buffer_use, product, &addends, location));
            if found.is_some() {
                return found;
            }
        }
    }
    None
}

/// The interleaving of an index that is the sum of `addends`, if `product` has the form `lane * run` and another addend
/// is a loop counter that runs up to `run`.
fn interleave(
    source: &KernelSource,
    buffer_use: &BufferUse,
    product: &Term,
    addends: &[&Term],
    location: &Location,
) -> Option<Interleaving> {
    let [first, second] = product.chain(Operator::Multiply)[..] else { return None };
    let (lane, run) = if first.constant().is_some() { (second, first) } else { (first, second) };
    if !lane.has(&|shape| matches!(shape, TermKind::Thread(0))) {
        return None;
    }
    let step = addends.iter().find(|addend| counts_up_to(addend, run))?;
    let lanes = buffer_use.values(lane, source.profiled().samples(None)).max()?.saturating_add(1);
    let text = &source.unit.text;
    let written = |term: &Term| Some(text.written(*text.spans(term.site?.tokens).first()?).to_owned());
    Some(Interleaving {
        location: location.clone(),
        lane: written(lane)?,
        run: written(run)?,
        step: written(step)?,
        lanes,
    })
}

/// Whether `term` is the counter of a loop whose condition compares it with `limit`.
fn counts_up_to(term: &Term, limit: &Term) -> bool {
    let TermKind::Counter(counter) = term.resolved().kind() else { return false };
    counter.test.as_ref().is_some_and(|(_, bound)| bound.is_same_as(limit))
}
