//! Detects `closed-library`, for a kernel that has conflicts and belongs to a library without source.

use super::facts::LaunchFacts;
use crate::analysis::explain::figures::Verdict;
use crate::replay::kernel::Library;

/// The conflicts lie in a kernel whose source the user does not have.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ClosedLibrary(pub Library);

impl ClosedLibrary {
    pub(super) fn find(facts: &LaunchFacts<'_>) -> Option<Self> {
        let has_conflicts = facts.figures.verdict == Verdict::AddressConflicts || facts.figures.has_masked_conflicts();
        if has_conflicts { facts.figures.library.map(Self) } else { None }
    }
}
