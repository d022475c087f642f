//! What follows from a launch's code and Source counts, and so holds for every launch that shares them.

use std::borrow::Cow;
use std::sync::Arc;

use super::figures::Figures;
use super::instruction::Instruction;
use super::lines::{Line, lines};
use super::parts::Knowledge;
use crate::cuda::Units;
use crate::fix::{self, Arrays, Fix, SeenLaunches};
use crate::profile::{Argument, ArgumentName, Launch, Metric, PerAccess, total};
use crate::replay::evidence::Evidence;
use crate::sass::{Access, Accesses, accesses};

/// How much to work out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Depth {
    /// What follows from the counts.
    Counts,
    /// Also replay the code, for the cause on each line.
    Causes,
    /// Also list instructions, and search for fixes.
    #[default]
    Fixes,
}

pub struct Study<'a> {
    pub accesses: Accesses<'a>,
    pub evidence: Evidence,
    pub depth: Depth,
    /// Excess that replay shows and the Source page does not.
    pub hidden: Arc<PerAccess<u64>>,
    lines: Vec<Line>,
    pub details: Option<Arc<Details>>,
}

/// What only [`Depth::Fixes`] works out.
#[derive(Clone, Debug, Default)]
pub struct Details {
    /// Those that touched shared memory.
    pub instructions: Vec<Instruction>,
    /// Best first.
    pub fixes: Vec<Fix>,
    pub seen_launches: SeenLaunches,
    /// The arguments that change the distances between the addresses of lanes.
    pub shaping_arguments: Vec<ArgumentName>,
}

impl<'a> Study<'a> {
    /// `figures` are those of `launch`.
    pub fn new(launch: &'a Launch, figures: &Figures, depth: Depth, arguments: &[Argument], units: &Units) -> Self {
        let accesses = accesses(launch);
        let has_excess = accesses.values().any(|access| access.cost.excess > 0 || access.is_lost());
        let needs_replay =
            depth == Depth::Fixes || depth == Depth::Causes && (has_excess || figures.has_masked_conflicts());
        let evidence = if needs_replay { Evidence::gather(launch, arguments) } else { Evidence::default() };
        let hidden = hidden_excess(launch, &accesses, &evidence);
        // Until they are linked, all arrays seem to start at one address.
        let is_unlinked = launch.prediction.as_ref().is_some_and(|prediction| prediction.is_unlinked);
        let arrays = if !is_unlinked && (has_excess || !hidden.is_empty()) {
            Arrays::of(launch, &accesses, &evidence, units)
        } else {
            Arrays::default()
        };
        let can_fix = figures.library.is_none();
        let details = || Details {
            instructions: accesses.values().map(|access| Instruction::new(access, launch, &evidence)).collect(),
            fixes: if can_fix { fix::fixes(launch, &accesses, &evidence, &hidden, &arrays) } else { Vec::new() },
            seen_launches: arrays.source.as_ref().map(SeenLaunches::of).unwrap_or_default(),
            shaping_arguments: evidence.shaping.arguments.clone(),
        };
        Self {
            lines: lines(&accesses, &Knowledge { launch, evidence: &evidence, arrays: &arrays.all, hidden: &hidden }),
            details: (depth == Depth::Fixes).then(|| Arc::new(details())),
            accesses,
            evidence,
            depth,
            hidden: Arc::new(hidden),
        }
    }

    /// Those of one of the alike launches.
    pub fn lines_of(&self, launch: &Launch) -> Cow<'_, [Line]> {
        // Launches without instructions count as alike, though each has its own lines.
        if launch.executions.is_empty() {
            let knowledge = Knowledge { launch, evidence: &self.evidence, arrays: &[], hidden: &self.hidden };
            Cow::Owned(lines(&self.accesses, &knowledge))
        } else {
            Cow::Borrowed(&self.lines)
        }
    }

    pub fn fixes(&self) -> &[Fix] {
        self.details.as_ref().map_or(&[], |details| &details.fixes)
    }
}

/// Excess that replay shows and the Source page does not. That of loads is dropped if the hardware did not count it.
fn hidden_excess(launch: &Launch, accesses: &Accesses<'_>, evidence: &Evidence) -> PerAccess<u64> {
    let of_access =
        |access: &Access<'_>| Some((access.id, evidence.hidden_excess(access.id, access.op?, access.is_lost())));
    let mut hidden: PerAccess<u64> =
        accesses.values().filter_map(of_access).filter(|&(_, excess)| excess > 0).collect();
    let masked = total(hidden.iter().filter(|(id, _)| !accesses[id].is_lost()).map(|(_, &excess)| excess));
    let counter = launch.metrics.count(Metric::LoadConflicts).or(launch.metrics.count(Metric::Conflicts));
    if counter.is_some_and(|counter| counter < masked / 2) {
        hidden.retain(|id, _| accesses[id].is_lost());
    }
    hidden
}
