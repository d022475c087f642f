//! Finds arrays that can only change their layout together.
//!
//! One index in the source may serve several arrays, in a helper function or through a pointer that may point to
//! either. An edit of that index moves all of them. For each such set `buffers` adds a *joint array*, which stands for
//! all of them. The search later chooses between changing the joint array and changing its arrays one by one.

use std::collections::BTreeSet;

use super::array::{AlikeArray, PlacedArray};
use crate::cuda::{FileSpan, KernelSource};

/// Arrays with equal elements and rows that are connected by shared source text.
struct SharingArrays<'a> {
    arrays: Vec<&'a PlacedArray>,
    /// The pieces of source text that the function `index_spans` finds for all of `arrays`.
    index_spans: BTreeSet<FileSpan>,
}

/// One joint array for each set of `arrays` that shares an index. Each of `arrays` must have a declaration.
pub fn joint_arrays(source: &KernelSource, arrays: &[PlacedArray]) -> Vec<PlacedArray> {
    let mut sets: Vec<SharingArrays<'_>> = Vec::new();
    for array in arrays {
        let mut merged = SharingArrays { arrays: vec![array], index_spans: index_spans(source, array) };
        let is_connected = |set: &mut SharingArrays<'_>| {
            have_same_shape(set.arrays[0], array) && !merged.index_spans.is_disjoint(&set.index_spans)
        };
        let connected: Vec<_> = sets.extract_if(.., is_connected).collect();
        for set in connected {
            merged.arrays.splice(..0, set.arrays);
            merged.index_spans.extend(set.index_spans);
        }
        sets.push(merged);
    }
    sets.iter().filter(|set| set.arrays.len() > 1).map(|set| join(&set.arrays)).collect()
}

fn have_same_shape(a: &PlacedArray, b: &PlacedArray) -> bool {
    (a.element_bytes(), a.row_bytes()) == (b.element_bytes(), b.row_bytes())
}

/// Where the source writes the array's indexes, and the lengths that pointers and references to it repeat.
fn index_spans(source: &KernelSource, array: &PlacedArray) -> BTreeSet<FileSpan> {
    let (instance, id) = (source.profiled(), array.buffers()[0]);
    let steps = instance.uses_of(id).flat_map(|buffer_use| &buffer_use.steps);
    let indexes = steps.filter(|step| !step.is_zero()).map(|step| &step.index);
    let terms = indexes.chain(instance.buffer(id).restated.iter().flatten());
    terms.filter_map(|term| source.unit.text.spans(term.site?.tokens).first().copied()).collect()
}

/// The first of `arrays`, with the others as its alike arrays and with the accesses of all.
fn join(arrays: &[&PlacedArray]) -> PlacedArray {
    let mut joint = arrays[0].clone();
    for other in &arrays[1..] {
        joint.alike_arrays.push(AlikeArray { name: other.name.clone(), addresses: other.addresses.clone() });
        joint.alike_arrays.extend(other.alike_arrays.iter().cloned());
        joint.accesses.extend(&other.accesses);
        joint.suspects.extend(&other.suspects);
        if let (Some(declaration), Some(other)) = (&mut joint.declaration, &other.declaration) {
            declaration.buffers.extend(&other.buffers);
            if declaration.contradiction.is_none() {
                declaration.contradiction = other.contradiction.clone();
            }
        }
    }
    for accesses in [&mut joint.accesses, &mut joint.suspects] {
        accesses.sort_unstable();
        accesses.dedup();
    }
    joint
}
