//! Lane addresses from SASS. A report holds none, but it holds the code, the block's shape and the
//! true counts: so run the code, and trust only what reproduces the measurement.

mod arguments;
mod compute;
mod environment;
mod flow;
mod machine;
mod program;
mod registers;
mod search;
mod session;
mod shape;
#[cfg(test)]
mod tests;
mod trace;
mod value;

use schemars::JsonSchema;
use serde::Serialize;
use strum::IntoStaticStr;

pub use self::arguments::{Argument, ArgumentName};
pub use self::environment::first_shared_address;
use self::session::Session;
pub use self::shape::{Shape, worst_phase};
pub use self::trace::Pattern;
use crate::profile::{Code, Launch, MAX_BLOCK_THREADS, Offset, Workload};
use crate::sass::Listing;

/// How far replay explains one instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, JsonSchema, IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Status {
    /// Its replayed wavefronts per request are within 1% of the measured ones.
    Verified,
    /// Its addresses, or the lanes that take part, come from loaded data.
    DataDependent,
    /// They come from a kernel argument that could not be inferred.
    NeedsArgument,
    /// wgmma, or a cp.async that no known rule fits.
    NotModelled,
    Unverified,
}

/// Why a launch was not replayed, or not all of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    /// A source page alone, or a range.
    NoShape,
    NoCode,
    UnknownArchitecture,
    UnknownOpcode(Offset),
    NoExecutionCounts,
}

/// One shared instruction, replayed.
#[derive(Clone, Debug)]
pub struct Replayed {
    pub status: Status,
    pub wavefronts_per_request: Option<f64>,
    /// The requests whose addresses are known. Only those of a verified instruction are confirmed.
    pub patterns: Vec<Pattern>,
    /// How many measured requests each replayed one stands for.
    pub weight: f64,
}

impl Replayed {
    /// The requests, if the measurement confirms them.
    pub fn verified(&self) -> &[Pattern] {
        if self.status == Status::Verified { &self.patterns } else { &[] }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Replay {
    /// One for each shared instruction of the launch, in order; none if it was not replayed.
    pub accesses: Vec<Replayed>,
    /// Values that reproduce the counts and fit the launch's shared memory. Others may too.
    pub inferred: Vec<Argument>,
    /// The arguments that would settle the instructions which need one.
    pub needed: Vec<ArgumentName>,
    pub obstacle: Option<Obstacle>,
    pub had_arguments: bool,
}

pub fn replay(launch: &Launch, given: &[Argument]) -> Replay {
    let blocked = |obstacle| Replay { obstacle: Some(obstacle), ..Replay::default() };
    let Some(kernel) =
        launch.executions.first().filter(|_| launch.executions.iter().any(|execution| !execution.shared.is_empty()))
    else {
        return Replay::default();
    };
    let block = launch.block.filter(|block| block.count() <= MAX_BLOCK_THREADS && launch.workload == Workload::Kernel);
    let (Some(grid), Some(block), Some(arch)) = (launch.grid, block, launch.arch) else {
        return blocked(Obstacle::NoShape);
    };
    if Listing::new(&kernel.function.code, Some(arch)).len() == 0 {
        return blocked(if kernel.function.code == Code::Absent {
            Obstacle::NoCode
        } else {
            Obstacle::UnknownArchitecture
        });
    }
    if kernel.executed.is_empty() {
        return blocked(Obstacle::NoExecutionCounts);
    }
    Session::new(launch, grid, block, arch).replay(given)
}
