//! Holds a [`Launch`]: everything that is known about one run of a kernel, or about several kernels that ncu measured
//! as one: a profiling range of several launches, or a CUDA graph.
//!
//! Every reader in `input` produces these, whatever its format, and everything after it works from them. An input may
//! lack nearly any part, so most fields are optional or can be empty.

mod arch;
mod dim3;
mod kernel_name;

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;
use strum::{Display, EnumString, IntoStaticStr};

pub use self::arch::Arch;
pub use self::dim3::Dim3;
pub use self::kernel_name::KernelName;
use super::{
    AccessId, Basis, CodeDigest, Cost, Execution, FunctionCode, Location, Metric, Metrics, Prediction, Sources,
    UnknownAddresses, total,
};

/// The highest believable utilisation of L1, DRAM or the like, as a fraction of its peak. It is above 1
/// because ncu collects its counters in several passes, which can disagree.
const HIGHEST_REAL_USE: f64 = 1.2;

/// What ncu measured as one unit.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, JsonSchema, Display, EnumString, IntoStaticStr,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Workload {
    #[default]
    Kernel,
    Range,
    CommandList,
    Graph,
}

/// One of ncu's own rules about shared memory that gave a warning for a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display, EnumString)]
pub enum NcuRule {
    /// The rule that reads the hardware's conflict counter.
    #[strum(serialize = "SharedMemoryConflicts")]
    Counter,
    /// The rule that reads the Source page's excess wavefronts.
    #[strum(serialize = "UncoalescedSharedAccess")]
    Source,
}

/// The wavefronts of one source line, from a page that shows lines without their instructions.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LineCost {
    pub location: Location,
    pub cost: Cost,
}

/// A run of Python.
#[derive(Clone, Debug, Default)]
pub struct PythonProcess {
    /// The command line that ncu was given. It is empty if the report lacks it.
    pub command_line: Arc<str>,
}

impl PythonProcess {
    /// Whether the command line names a script that may be the one at the absolute `path`.
    pub fn may_run(&self, path: &str) -> bool {
        let words = self.command_line.split([' ', '"', '\'']).map(|word| word.trim_start_matches(['.', '/']));
        words
            .filter(|word| !word.is_empty())
            .any(|word| path.strip_suffix(word).is_some_and(|rest| rest.ends_with('/')))
    }
}

/// One result of a profiling run, or one launch of compiled code with predicted counts.
#[derive(Clone, Debug, Default)]
pub struct Launch {
    /// The launch's position in its input, as ncu numbers it.
    pub id: u32,
    pub workload: Workload,
    pub name: KernelName,
    /// The id of the process that made the launch.
    pub process: Option<u32>,
    /// Set if a report says that this process was Python.
    pub python: Option<PythonProcess>,
    pub grid: Option<Dim3>,
    pub block: Option<Dim3>,
    /// The name of the GPU.
    pub device: Option<Arc<str>>,
    pub arch: Option<Arch>,
    /// The NVTX ranges that were open, outermost first.
    pub nvtx: Vec<String>,
    /// On a summary page, the number of launches that the figures are the mean of.
    pub averaged_over: Option<u32>,
    /// Whether the launch failed under ncu, which then gives NaN for its time.
    pub has_failed: bool,
    /// The figures for the launch as a whole.
    pub metrics: Metrics,
    /// ncu's own rules about shared memory that gave a warning for the launch.
    pub ncu_rules: Vec<NcuRule>,
    /// The code and counts of each function: the kernel and then its callees, or a range's kernels. This is empty if
    /// the input has no Source counters.
    pub executions: Vec<Execution>,
    /// The digest of the kernel's code, if a report has the code but no Source counters.
    pub uncounted_code: Option<CodeDigest>,
    /// The cost of each source line, where the input has lines but no instructions.
    pub line_costs: Vec<LineCost>,
    /// What the counts assume, if the launch comes from compiled code. Then none of its figures is measured.
    pub prediction: Option<Arc<Prediction>>,
    /// The text of the source files that its code refers to.
    pub sources: Arc<Sources>,
}

impl Launch {
    /// Returns the code of the kernel itself, without its callees.
    pub fn code(&self) -> Option<&FunctionCode> {
        self.executions.first().map(|kernel| &kernel.function.code)
    }

    /// Returns the file that defines the kernel, if any of its shared accesses has line information.
    pub fn kernel_file(&self) -> Option<&Arc<str>> {
        Some(&self.kernel_line()?.file)
    }

    /// Returns a line of the kernel's own body, if any of its shared accesses has line information.
    pub fn kernel_line(&self) -> Option<&Location> {
        let kernel = self.executions.first()?;
        let outermost = kernel.shared.iter().find_map(|counts| kernel.function.lines.chain(counts.offset).last());
        Some(&outermost?.location)
    }

    /// Returns the Source page's totals for the launch, from the most complete figures that the input has.
    pub fn cost(&self) -> Option<Cost> {
        match self.cost_of_instructions() {
            Some(cost) if cost.wavefronts.is_some() => Some(cost),
            excess_alone => self.cost_from_metrics().or(excess_alone).or_else(|| self.cost_of_lines()),
        }
    }

    fn cost_of_instructions(&self) -> Option<Cost> {
        if self.executions.is_empty() {
            return None;
        }
        Some(self.executions.iter().flat_map(|execution| &execution.shared).map(|counts| counts.cost).sum())
    }

    fn cost_from_metrics(&self) -> Option<Cost> {
        let count = |metric| self.metrics.count(metric);
        Cost::from_parts(count(Metric::SourceWavefronts), count(Metric::SourceIdeal), count(Metric::SourceExcess))
    }

    /// Sums `line_costs`, if they hold any excess. They cover only one file, so they can prove excess but not its
    /// absence.
    fn cost_of_lines(&self) -> Option<Cost> {
        let cost: Cost = self.line_costs.iter().map(|line| line.cost).sum();
        (cost.excess > 0).then_some(cost)
    }

    /// Tells whether `name` is the kernel's, with or without its template arguments, or is the launch's id.
    pub fn is_called(&self, name: &str) -> bool {
        self.name.unqualified() == KernelName::new(name, None).unqualified()
            || self.name.function() == name
            || name.parse() == Ok(self.id)
    }

    /// Returns whether the launch's counts are measured or predicted.
    pub fn basis(&self) -> Basis {
        if self.prediction.is_some() { Basis::Predicted } else { Basis::Measured }
    }

    /// Tells whether the launch's totals are known. A prediction's totals are not, if they depend on a value that
    /// replay does not know.
    pub fn has_totals(&self) -> bool {
        self.prediction.as_ref().is_none_or(|prediction| prediction.is_whole())
    }

    /// Tells whether it is known how often an access runs. In a prediction, that may depend on an unknown value.
    pub fn knows_count_of(&self, access: AccessId) -> bool {
        self.prediction.as_ref().is_none_or(|prediction| !prediction.guessed_counts.contains(&access))
    }

    /// Returns why the wavefronts of a predicted access are unknown, if they are.
    pub fn unknown_addresses(&self, access: AccessId) -> Option<UnknownAddresses> {
        self.prediction.as_ref()?.unknown_addresses.get(&access).copied()
    }

    /// Returns how many instructions the launch's warps executed, if that is known.
    pub fn instructions_executed(&self) -> Option<u64> {
        if self.prediction.as_ref().is_some_and(|prediction| !prediction.counts_instructions) {
            return None;
        }
        let counted = total(self.executions.iter().flat_map(|execution| execution.executed.iter().copied()));
        if counted > 0 { Some(counted) } else { self.metrics.count(Metric::InstructionsExecuted) }
    }

    /// Tells whether the figures are sums over several runs, as `ReportMergeTool -a sum` leaves them. That shows in a
    /// unit that is used well beyond its peak, or in a kernel that started several times for each warp.
    pub fn is_summed(&self) -> bool {
        let uses = [Metric::L1Use, Metric::L2Use, Metric::DramUse, Metric::SmUse, Metric::IssueUse];
        uses.into_iter().any(|metric| self.metrics.fraction(metric) > Some(HIGHEST_REAL_USE))
            || (self.prediction.is_none() && self.started_repeatedly())
    }

    /// Tells whether the kernel's first instruction, which every warp executes once, ran several times for each warp.
    fn started_repeatedly(&self) -> bool {
        let starts = self.executions.first().and_then(|kernel| kernel.executed.first());
        let (Some(&starts), Some(warps)) = (starts, self.warps()) else { return false };
        starts > warps && starts.is_multiple_of(warps)
    }

    /// Returns the warps in the grid.
    pub fn warps(&self) -> Option<u64> {
        Some(self.grid?.count().saturating_mul(self.block?.warps()))
    }

    /// Returns the static and dynamic shared memory of one block, without the driver's part.
    pub fn shared_bytes(&self) -> Option<u64> {
        let count = |metric| self.metrics.count(metric);
        Some(count(Metric::StaticShared)?.saturating_add(count(Metric::DynamicShared)?))
    }
}
