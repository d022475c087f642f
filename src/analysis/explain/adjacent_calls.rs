//! Finds calls of one inlined wrapper that the compiler's line table cannot tell apart. A wrapper is a helper function
//! whose accesses are charged to, that is reported at, the line that calls it.
//!
//! A row of the table gives one source line to a run of instructions. Where calls of a wrapper follow each other in the
//! code, no new row starts between them, so the later ones are charged to the first one's line. `lines` marks these
//! lines as neighbours, and `line_groups` reports them together.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::profile::Location;
use crate::sass::{SharedAccess, SharedAccesses};

/// Calls that are more lines apart than this have other code between them.
const MAX_GAP: u32 = 2;

/// Maps each line whose call cannot be told from those next to it to the sorted numbers of all those lines, its own
/// included.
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
            // Each call of one wrapper should have the same number of accesses. If not, one call may have been given
            // those of another.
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
