use super::facts::Facts;
use crate::analysis::explain::cause::Cause;
use crate::analysis::explain::figures::Verdict;
use crate::analysis::explain::lines::{Line, Place};
use crate::profile::{ConstantVariable, Offset};
use crate::replay::evidence::{Needed, Obstacle};
use crate::replay::kernel::Lack;

/// The counts are measured, but replay could not confirm the addresses behind them.
#[derive(Clone, Debug, PartialEq)]
pub enum Unverified {
    Lacks(Lack),
    NoExecutionCounts,
    UnknownOpcode { offset: Offset, places: Vec<Place> },
    NeedsArguments { needed: Vec<Needed>, constants: Vec<ConstantVariable>, places: Vec<Place> },
    NotReproduced { with_given_arguments: bool, places: Vec<Place> },
}

impl Unverified {
    pub(super) fn find(facts: &Facts<'_>) -> Option<Self> {
        if facts.figures.verdict != Verdict::AddressConflicts {
            return None;
        }
        let evidence = facts.evidence;
        let places = facts.places(concerns);
        Some(match evidence.obstacle {
            Some(Obstacle::Lacks(lack)) => Self::Lacks(lack),
            Some(Obstacle::NoExecutionCounts) => Self::NoExecutionCounts,
            Some(Obstacle::UnknownOpcode(offset)) if evidence.needed.is_empty() => {
                Self::UnknownOpcode { offset, places: places? }
            }
            None if evidence.needed.is_empty() => {
                Self::NotReproduced { with_given_arguments: !evidence.given.is_empty(), places: places? }
            }
            _ => {
                let constants =
                    facts.launch.executions.first().map_or(Vec::new(), |kernel| kernel.function.constants.clone());
                Self::NeedsArguments { needed: evidence.needed.clone(), constants, places: places? }
            }
        })
    }
}

pub(super) fn concerns(line: &Line) -> bool {
    line.causes().any(|cause| matches!(cause, Cause::NeedsArgument | Cause::Unverified(_)))
}
