use std::mem::discriminant;

use super::facts::LaunchFacts;
use crate::analysis::explain::cause::{Conflict, CopyConflict};
use crate::analysis::explain::lines::{EditPlace, LineSummary};
use crate::analysis::explain::parts::{CountSource, LinePart};
use crate::profile::AccessKind;

/// A cp.async takes more wavefronts than its bytes need. There is one for each thing to do about it.
#[derive(Clone, Debug, PartialEq)]
pub struct CpAsyncExcess {
    pub places: Vec<EditPlace>,
    pub blame: Blame,
    /// Whether ncu counted the excess, or only the rule gives it.
    pub is_measured: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Blame {
    Known(CopyConflict),
    /// The shared addresses conflict as a store's would.
    SharedBanks,
    Unknown,
}

impl Blame {
    fn of(part: &LinePart) -> Option<Self> {
        if !part.tally.kinds.keys().flatten().any(|kind| kind.is_copy()) {
            return None;
        }
        Some(match part.cause.conflict() {
            Some(&Conflict::Copy(conflict)) => Self::Known(conflict),
            Some(_) => Self::SharedBanks,
            None => Self::Unknown,
        })
    }

    fn calls_for_the_same_as(self, other: Self) -> bool {
        match (self, other) {
            (Self::Known(a), Self::Known(b)) => {
                discriminant(&a.fault) == discriminant(&b.fault) && a.is_harmless() == b.is_harmless()
            }
            _ => self == other,
        }
    }
}

impl CpAsyncExcess {
    pub(super) fn find(facts: &LaunchFacts<'_>) -> Vec<Self> {
        let mut findings: Vec<Self> = Vec::new();
        for line in facts.lines.iter().filter(|line| concerns(line)) {
            // What is said of one part, above all that it is harmless, must not cover for another.
            let blames = || line.parts.iter().filter_map(Blame::of);
            let is_harmless = |blame: &Blame| matches!(blame, Blame::Known(conflict) if conflict.is_harmless());
            let blame = blames().find(|blame| !is_harmless(blame)).or(blames().next()).unwrap_or(Blame::Unknown);
            let is_measured = line.has_excess_in(AccessKind::is_copy);
            match findings
                .iter_mut()
                .find(|finding| finding.is_measured == is_measured && finding.blame.calls_for_the_same_as(blame))
            {
                Some(finding) => finding.places.push(line.place.clone()),
                None => findings.push(Self { places: vec![line.place.clone()], blame, is_measured }),
            }
        }
        findings
    }
}

pub(super) fn concerns(line: &LineSummary) -> bool {
    line.has_excess_in(AccessKind::is_copy) || line.parts.iter().any(|part| part.counted == CountSource::Lost)
}
