//! Detects `unverified`, which tells why a launch's measured conflicts have no cause from replay.

use super::facts::LaunchFacts;
use crate::analysis::explain::cause::Cause;
use crate::analysis::explain::figures::Verdict;
use crate::analysis::explain::lines::{EditPlace, LineSummary};
use crate::profile::{ConstantVariable, Offset};
use crate::replay::evidence::{NeededArgument, ReplayObstacle};
use crate::replay::kernel::MissingForReplay;

/// The counts are measured, but replay could not confirm the addresses behind them.
#[derive(Clone, Debug, PartialEq)]
pub enum Unverified {
    /// The input lacks something that replay needs.
    Lacks(MissingForReplay),
    /// The input does not say how often each instruction ran.
    NoExecutionCounts,
    /// The interpreter does not know the instruction at `offset`.
    UnknownOpcode { offset: Offset, places: Vec<EditPlace> },
    /// The addresses depend on arguments whose values cannot be inferred from the counts.
    NeedsArguments { needed: Vec<NeededArgument>, constants: Vec<ConstantVariable>, places: Vec<EditPlace> },
    /// Replay ran, but did not reproduce the measured counts.
    NotReproduced { with_given_arguments: bool, places: Vec<EditPlace> },
}

impl Unverified {
    pub(super) fn find(facts: &LaunchFacts<'_>) -> Option<Self> {
        if facts.figures.verdict != Verdict::AddressConflicts {
            return None;
        }
        let evidence = facts.evidence;
        let places = facts.places(concerns);
        Some(match evidence.obstacle {
            Some(ReplayObstacle::Lacks(lack)) => Self::Lacks(lack),
            Some(ReplayObstacle::NoExecutionCounts) => Self::NoExecutionCounts,
            Some(ReplayObstacle::UnknownOpcode(offset)) if evidence.needed.is_empty() => {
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

/// Whether the line has excess whose addresses replay could not confirm.
pub(super) fn concerns(line: &LineSummary) -> bool {
    line.causes().any(|cause| matches!(cause, Cause::NeedsArgument | Cause::Unverified(_)))
}
