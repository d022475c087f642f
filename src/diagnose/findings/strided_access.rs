use std::sync::Arc;

use super::facts::Facts;
use crate::diagnose::cause::{Cause, Conflict};
use crate::diagnose::lines::{Line, Place};

/// Lanes are a fixed distance apart that brings them back to the same banks.
#[derive(Clone, Debug, PartialEq)]
pub struct StridedAccess {
    pub places: Vec<Place>,
    /// That of the first place.
    pub cause: Arc<Cause>,
}

impl StridedAccess {
    pub(super) fn find(facts: &Facts<'_>) -> Option<Self> {
        let cause = facts.lines.iter().find(|line| concerns(line))?.cause.clone()?;
        Some(Self { places: facts.places(concerns)?, cause })
    }
}

pub(super) fn concerns(line: &Line) -> bool {
    matches!(line.conflict(), Some(Conflict::Strided { .. }))
}
