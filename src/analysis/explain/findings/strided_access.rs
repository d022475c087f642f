//! Detects `strided-access`, on lines whose conflict `classifier` found to be regular.

use super::facts::LaunchFacts;
use crate::analysis::explain::cause::{Cause, Conflict};
use crate::analysis::explain::lines::{EditPlace, LineSummary};

/// Lanes are a fixed distance apart that brings them back to the same banks.
#[derive(Clone, Debug, PartialEq)]
pub struct StridedAccess {
    pub places: Vec<EditPlace>,
    /// The strided cause on the first of the lines, as an example.
    pub cause: Cause,
}

impl StridedAccess {
    pub(super) fn find(facts: &LaunchFacts<'_>) -> Option<Self> {
        let cause = facts.lines.iter().flat_map(LineSummary::causes).find(|cause| is_strided(cause))?.clone();
        Some(Self { places: facts.places(concerns)?, cause })
    }
}

/// Whether the line has a strided conflict.
pub(super) fn concerns(line: &LineSummary) -> bool {
    line.causes().any(is_strided)
}

fn is_strided(cause: &Cause) -> bool {
    matches!(cause.conflict(), Some(Conflict::Strided { .. }))
}
