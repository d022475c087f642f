//! What follows from a launch's code and Source counts, and so holds for every launch that shares them.

use std::sync::Arc;

use super::figures::saving;
use super::instruction::Instruction;
use super::lines::{Line, lines};
use crate::correlate::{Accesses, accesses};
use crate::evidence::Evidence;
use crate::fix::{self, Fix};
use crate::kernel::Argument;
use crate::profile::Launch;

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
    lines: Vec<Line>,
    pub details: Option<Arc<Details>>,
}

/// What only [`Depth::Fixes`] works out.
#[derive(Debug)]
pub struct Details {
    /// Those that touched shared memory.
    pub instructions: Vec<Instruction>,
    /// Best first.
    pub fixes: Vec<Fix>,
}

impl<'a> Study<'a> {
    pub fn new(launch: &'a Launch, depth: Depth, arguments: &[Argument]) -> Self {
        let accesses = accesses(launch);
        let has_excess = accesses.values().any(|access| access.cost.excess > 0);
        let needs_replay = depth == Depth::Fixes || depth == Depth::Causes && has_excess;
        let evidence = if needs_replay { Evidence::gather(launch, arguments) } else { Evidence::default() };
        let arrays = if has_excess { fix::arrays(launch, &accesses, &evidence) } else { Vec::new() };
        let details = || Details {
            instructions: accesses.values().map(|access| Instruction::new(access, &evidence)).collect(),
            fixes: fix::fixes(launch, &accesses, &evidence, &arrays),
        };
        Self {
            lines: lines(launch, &accesses, &evidence, &arrays),
            details: (depth == Depth::Fixes).then(|| Arc::new(details())),
            accesses,
            evidence,
        }
    }

    /// The lines of one of the alike launches, each with the time that it costs there.
    pub fn lines_of(&self, launch: &Launch) -> Vec<Line> {
        let timed = |line: Line| {
            if !line.has_excess() {
                return line;
            }
            let saving = saving(launch, line.cost.excess, line.accesses.iter().map(|id| &self.accesses[id]));
            Line { time_saved: saving.map(|saving| saving.share), ..line }
        };
        // Launches without instructions count as alike, though each has its own lines.
        let own = if launch.executions.is_empty() {
            lines(launch, &self.accesses, &self.evidence, &[])
        } else {
            self.lines.clone()
        };
        own.into_iter().map(timed).collect()
    }
}
