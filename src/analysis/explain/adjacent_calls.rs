//! Finds calls of one inlined wrapper that the line table cannot tell apart.
//!
//! Where such calls follow each other in the code, the table has no row between them, so the later ones are charged to
//! the first one's line. `lines` marks these lines as neighbours, and `line_groups` reports them together.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::profile::Location;
use crate::sass::{SharedAccess, SharedAccesses};

/// Calls that are more lines apart than this have other code between them.
const MAX_GAP: u32 = 2;

/// For each line with such a call, the numbers of all the lines that share their figures, sorted.
pub fn neighbours(accesses: &SharedAccesses<'_>) -> BTreeMap<Location, Arc<[u32]>> {
    let mut by_wrapper: BTreeMap<&Location, BTreeMap<&Location, Vec<&SharedAccess<'_>>>> = BTreeMap::new();
    for access in accesses.values() {
        if let (Some(wrapper), Some(call)) = (access.site.wrapper(), access.site.charged()) {
            by_wrapper.entry(wrapper).or_default().entry(call).or_default().push(access);
        }
    }
    let mut neighbours = BTreeMap::new();
    for calls in by_wrapper.into_values() {
        let calls: Vec<_> = calls.into_iter().collect();
        for run in calls.chunk_by(|(a, _), (b, _)| a.file == b.file && b.line - a.line <= MAX_GAP) {
            let is_uneven = run.iter().any(|(_, members)| members.len() != run[0].1.len());
            if is_uneven && has_merged_rows(run.iter().flat_map(|(_, members)| members)) {
                let numbers: Arc<[u32]> = run.iter().map(|(call, _)| call.line).collect();
                neighbours.extend(run.iter().map(|&(call, _)| (call.clone(), numbers.clone())));
            }
        }
    }
    neighbours
}

/// Whether some rows of the line table hold more of the accesses than others do.
fn has_merged_rows<'a>(accesses: impl Iterator<Item = &'a &'a SharedAccess<'a>>) -> bool {
    let mut in_row: BTreeMap<_, usize> = BTreeMap::new();
    for access in accesses {
        let row = access.execution.function.lines.row(access.id.offset());
        *in_row.entry((access.id.0.function, row)).or_default() += 1;
    }
    in_row.values().min() != in_row.values().max()
}
