use super::facts::Facts;
use crate::diagnose::cause::Cause;
use crate::diagnose::lines::{Line, Place};

/// The banks that lanes meet in come from loaded data.
#[derive(Clone, Debug, PartialEq)]
pub struct DataDependent {
    pub places: Vec<Place>,
}

impl DataDependent {
    pub(super) fn find(facts: &Facts<'_>) -> Option<Self> {
        Some(Self { places: facts.places(concerns)? })
    }
}

pub(super) fn concerns(line: &Line) -> bool {
    line.cause.as_deref() == Some(&Cause::DataDependent)
}
