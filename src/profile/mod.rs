//! The data model that the whole program shares: what a profiler recorded, whichever file it came from.
//!
//! The readers in `input` and the store produce these types, and every later stage reads them. This folder imports from
//! no other. The types nest as follows:
//!
//! ```text
//! Profile              one run, read from one input
//!   Launch             one kernel launch, range or graph: its sizes, launch-wide Metrics and Sources
//!     Execution        what one function did in that launch: counts for each instruction
//!       Function       its code and line table, shared by all launches of the same code
//!       SharedCounts   the Cost, in wavefronts, of one instruction that touched shared memory
//! ```
//!
//! Inputs differ in how much they hold, so most figures are optional. `None` means "not collected", never zero.

mod access;
mod argument;
mod function;
mod ids;
mod launch;
mod metric;
mod module_kernel;
mod prediction;
mod source;

pub use access::{AccessKind, Cost, SharedOp};
pub use argument::{Argument, ArgumentName};
pub use function::{
    ConstantVariable, Execution, Frame, FrameId, Function, FunctionCode, INSTRUCTION_BYTES, LineTable, Offset,
    Parameter, SharedArray, SharedCounts, SourceFile,
};
pub use ids::{AccessId, FunctionId, InstructionId, PerAccess};
pub use launch::{Arch, Dim3, KernelName, Launch, LineCost, NcuRule, PythonProcess, Workload};
pub use metric::{Metric, Metrics, SourceMetric};
pub use module_kernel::{CodeDigest, ModuleKernel, SymbolDigest};
pub use prediction::{
    Basis, BranchProfile, BranchWeights, LikeLaunch, Misalignment, Overrun, Prediction, PredictionLimit,
    UnknownAddresses,
};
pub use source::{FileOrigin, FilePosition, Location, Provenance, SourceText, Sources, file_name};

/// The number of lanes in a warp.
pub const LANES: usize = 32;
/// The most threads that a block can have.
pub const MAX_BLOCK_THREADS: u64 = 1024;

/// The launches of one run, as one input recorded them.
#[derive(Clone, Debug, Default)]
pub struct Profile {
    /// The name of the input, as the user gave it.
    pub input: String,
    /// When the input was last written, if it is a file.
    pub written: Option<std::time::SystemTime>,
    pub launches: Vec<Launch>,
    pub form: InputForm,
    /// Where the whole application spent its GPU time. Only an Nsight Systems export fills this in.
    pub timeline: Vec<KernelTime>,
    /// Messages for the user about what the reader skipped or had to assume.
    pub warnings: Vec<String>,
    /// Why the profile may not hold all of its run: the input ends early, or ncu reported an error.
    pub fault: Option<String>,
    /// The kernel of each launch that a filter left out.
    pub filtered_out: Vec<KernelName>,
    /// Where the run came from, if the profile was read from a store.
    pub stored: Option<StoreOrigin>,
    /// Whether the user said where to look for source files.
    pub had_source_roots: bool,
}

/// How a profile entered the store that it was read from.
#[derive(Clone, Debug)]
pub struct StoreOrigin {
    /// The name of the input that was imported.
    pub input: String,
    /// The name that the user gave the run.
    pub label: Option<String>,
    pub imported_at: String,
}

/// How much of a run an input holds, which decides what it can be joined with. Joining takes inputs in the order of
/// these variants.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum InputForm {
    /// A report or a stored run, which holds everything that was collected.
    #[default]
    Whole,
    /// A raw, details or summary page: counters of launches, no instructions.
    CounterPage,
    /// A source page: instructions, no grid and no counters.
    SourcePage,
    /// Compiled code, which holds instructions and no measurement.
    Compiled,
}

impl InputForm {
    /// Whether the input is one of ncu's exported pages, which each hold only a part of a run.
    pub fn is_page(self) -> bool {
        matches!(self, Self::CounterPage | Self::SourcePage)
    }
}

/// The number and total time of one kernel's launches in an application's timeline.
#[derive(Clone, Debug)]
pub struct KernelTime {
    pub name: KernelName,
    pub launches: u64,
    pub total_ns: u64,
}

impl KernelTime {
    /// The name of the entry that sums up all CUDA graphs that were traced as a whole, and not kernel by kernel.
    pub const GRAPHS: &str = "(CUDA graphs)";

    /// Whether this is the entry named [`Self::GRAPHS`], and not a real kernel.
    pub fn is_of_graphs(&self) -> bool {
        &*self.name.plain == Self::GRAPHS
    }
}

/// Adds counts, saturating at `u64::MAX`. No real report nears that limit, but a damaged one must not overflow.
pub fn total(counts: impl IntoIterator<Item = u64>) -> u64 {
    counts.into_iter().fold(0, u64::saturating_add)
}

/// Adds counts as [`total`] does, but returns `None` if any of them is missing.
pub fn known_total(counts: impl IntoIterator<Item = Option<u64>>) -> Option<u64> {
    counts.into_iter().try_fold(0_u64, |sum, count| Some(sum.saturating_add(count?)))
}
