//! The vocabulary: what a profiler recorded, whichever file it came from.

mod access;
mod argument;
mod function;
mod ids;
mod launch;
mod metric;
mod prediction;
mod source;

pub use access::{AccessKind, Cost, SharedOp};
pub use argument::{Argument, ArgumentName};
pub use function::{
    ConstantVariable, Execution, Frame, FrameId, Function, FunctionCode, INSTRUCTION_BYTES, LineTable, Offset,
    Parameter, SharedArray, SharedCounts, SourceFile,
};
pub use ids::{AccessId, FunctionId, InstructionId, PerAccess};
pub use launch::{Arch, Dim3, KernelName, Launch, LineCost, NcuRule, Workload};
pub use metric::{Metric, Metrics, SourceMetric};
pub use prediction::{
    Basis, BranchProfile, BranchWeights, LikeLaunch, Misalignment, Overrun, Prediction, PredictionLimit,
    UnknownAddresses,
};
pub use source::{FileOrigin, Location, Provenance, SourceText, Sources, file_name};

/// Lanes in a warp.
pub const LANES: usize = 32;
/// The most threads that a block can have.
pub const MAX_BLOCK_THREADS: u64 = 1024;

/// The launches of one input.
#[derive(Clone, Debug, Default)]
pub struct Profile {
    /// The input, as the user named it.
    pub input: String,
    pub launches: Vec<Launch>,
    pub form: InputForm,
    /// Where the whole application spent its GPU time; only Nsight Systems knows.
    pub timeline: Vec<KernelTime>,
    /// What the reader skipped or had to assume.
    pub warnings: Vec<String>,
    /// Why it may not hold all of its run: the input ends early, or ncu reported an error.
    pub fault: Option<String>,
    /// The kernel of each launch that a filter left out.
    pub filtered_out: Vec<KernelName>,
    pub stored: Option<StoreOrigin>,
    /// Whether the user said where to look for source files.
    pub had_source_roots: bool,
}

/// How a profile entered the store that it was read from.
#[derive(Clone, Debug)]
pub struct StoreOrigin {
    pub input: String,
    pub label: Option<String>,
    pub imported_at: String,
}

/// How much of a run an input holds, which decides what it can be joined with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum InputForm {
    /// A report or a stored run.
    #[default]
    Whole,
    /// A raw, details or summary page: counters of launches, no instructions.
    CounterPage,
    /// A source page: instructions, no grid and no counters.
    SourcePage,
    /// Compiled code: nothing of a run.
    Compiled,
}

impl InputForm {
    pub fn is_page(self) -> bool {
        matches!(self, Self::CounterPage | Self::SourcePage)
    }
}

/// All launches of one kernel in an application's timeline.
#[derive(Clone, Debug)]
pub struct KernelTime {
    pub name: KernelName,
    pub launches: u64,
    pub total_ns: u64,
}

impl KernelTime {
    /// Stands for the kernels of all graphs that were traced as a whole.
    pub const GRAPHS: &str = "(CUDA graphs)";

    pub fn is_of_graphs(&self) -> bool {
        &*self.name.plain == Self::GRAPHS
    }
}

/// Adds counts. No real report nears the limit, but a damaged one must not overflow.
pub fn total(counts: impl IntoIterator<Item = u64>) -> u64 {
    counts.into_iter().fold(0, u64::saturating_add)
}

/// The total, unless a count is missing.
pub fn known_total(counts: impl IntoIterator<Item = Option<u64>>) -> Option<u64> {
    counts.into_iter().try_fold(0_u64, |sum, count| Some(sum.saturating_add(count?)))
}
