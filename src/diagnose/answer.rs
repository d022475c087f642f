//! The answer for one launch. Its fields are the JSON's; unknown is null.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;
use strum::IntoStaticStr;

use super::findings::{Code, Finding};
use super::interference::{Arbitration, Projection};
use super::ledger::Ledger;
use super::picture::Picture;
use super::sweep::Point;
use crate::fix::Fix;
use crate::model::Estimate;
use crate::model::time::Limit;
use crate::profile::{Arch, Cost, Dim3, KernelName, Location, Offset, Sources, Workload};
use crate::replay::{Argument, Status};

/// Whether a launch's bank conflicts are real.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, JsonSchema, IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Verdict {
    /// Some instruction takes more wavefronts than its ideal.
    AddressConflicts,
    /// The input lacks the counts that would tell.
    Undetermined,
    /// Every access is at its ideal, yet the hardware counted conflicts.
    CounterOnly,
    /// Every access is at its ideal, and the hardware counted none or was not asked.
    ConflictFree,
    /// No instruction touched shared memory.
    NoSharedMemory,
}

/// What is known of one launch.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Answer {
    pub(crate) input: String,
    /// Its position in that input, as ncu numbers it.
    pub(crate) id: u32,
    /// Demangled, with template arguments, without parameters.
    pub(crate) kernel: Arc<str>,
    pub(crate) workload: Workload,
    pub(crate) grid: Option<Dim3>,
    pub(crate) block: Option<Dim3>,
    pub(crate) device: Option<Arc<str>>,
    /// 90 is sm_90.
    pub(crate) arch: Option<Arch>,
    pub(crate) nvtx: Vec<String>,
    /// On a summary page, how many launches the figures are the mean of.
    pub(crate) averaged_over: Option<u32>,
    pub(crate) duration_ns: Option<u64>,
    /// The kernel's share of all kernel time in an Nsight Systems export.
    pub(crate) application_share: Option<f64>,
    pub(crate) registers: Option<u64>,
    /// For each block, without the driver's share.
    pub(crate) shared_bytes: Option<u64>,
    /// The most warps that can be resident, as a fraction of the SM's.
    pub(crate) occupancy: Option<f64>,
    /// Blocks, in units of what the GPU holds at once.
    pub(crate) waves: Option<f64>,
    pub(crate) verdict: Verdict,
    /// Shared instructions executed, counted by warp.
    pub(crate) requests: Option<u64>,
    pub(crate) wavefronts: Option<u64>,
    pub(crate) ideal: Option<u64>,
    /// Wavefronts minus ideal: the only part that a layout can change.
    pub(crate) excess: Option<u64>,
    /// ncu's hardware counter.
    pub(crate) hardware_conflicts: Option<u64>,
    pub(crate) ledger: Option<Ledger>,
    pub(crate) arbitration: Arbitration,
    /// The fraction of the duration that removing the excess saves.
    pub(crate) time_saved: Option<Estimate>,
    /// What bounds the kernel once the excess is gone.
    pub(crate) next_limit: Option<Limit>,
    /// The share of stall samples in short scoreboard and MIO throttle.
    pub(crate) shared_stalls: Option<f64>,
    pub(crate) findings: Vec<Finding>,
    /// Lines that touched shared memory, the most excess first.
    pub(crate) lines: Vec<Line>,
    /// Kernel arguments that replay had to infer.
    pub(crate) inferred_arguments: Vec<Argument>,
    /// With `--grid`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) at_grid: Option<Projection>,
    /// Those that touched shared memory. `triage` leaves them out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) instructions: Option<Arc<[Instruction]>>,
    /// Best first. `triage` leaves them out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) fixes: Option<Arc<[Fix]>>,
    /// This launch among the model's counts at other sizes, for plotting.
    #[serde(skip)]
    pub(crate) outlook: Vec<Point>,
    #[serde(skip)]
    pub(crate) name: KernelName,
    #[serde(skip)]
    pub(crate) sources: Arc<Sources>,
}

impl Answer {
    /// Whether its wide loads have conflicts that the Source page counts as ideal.
    pub(crate) fn has_masked_conflicts(&self) -> bool {
        self.ledger.as_ref().is_some_and(|ledger| ledger.masked > 0)
    }

    /// The kernel's name, with template arguments and without parameters.
    pub fn kernel(&self) -> &str {
        &self.kernel
    }

    /// Whether its conflicts are real.
    pub fn verdict(&self) -> Verdict {
        self.verdict
    }

    /// Wavefronts above the ideal, if they were measured.
    pub fn excess(&self) -> Option<u64> {
        self.excess
    }

    /// The estimated fraction of the duration that removing the excess saves.
    pub fn time_saved(&self) -> Option<Estimate> {
        self.time_saved
    }

    pub(crate) fn cost(&self) -> Option<Cost> {
        Cost::from_parts(self.wavefronts, self.ideal, self.excess)
    }

    pub(crate) fn excess_per_request(&self) -> Option<f64> {
        Some(self.excess? as f64 / self.requests.filter(|&requests| requests > 0)? as f64)
    }

    pub(crate) fn conflicted_lines(&self) -> impl Iterator<Item = &Line> {
        self.lines.iter().filter(|line| line.cost.excess > 0)
    }

    pub(crate) fn has(&self, code: Code) -> bool {
        self.findings.iter().any(|finding| finding.code == code)
    }

    pub(crate) fn instructions_of<'a>(&'a self, line: &'a Line) -> impl Iterator<Item = &'a Instruction> {
        self.instructions
            .iter()
            .flat_map(|all| all.iter())
            .filter(|instruction| line.accesses.binary_search(&instruction.position).is_ok())
    }

    /// The fixes for the arrays that a line conflicts on, the best first.
    pub(crate) fn fixes_of<'a>(&'a self, line: &'a Line) -> impl Iterator<Item = &'a Fix> {
        let conflicted: Vec<_> = self
            .instructions_of(line)
            .filter(|instruction| instruction.cost.excess > 0)
            .map(|instruction| instruction.position)
            .collect();
        self.fixes
            .iter()
            .flat_map(|all| all.iter())
            .filter(move |fix| conflicted.iter().any(|access| fix.members.contains(access)))
    }

    pub(super) fn focus(&mut self, wanted: &impl Fn(Option<&Location>, Option<Offset>) -> bool) {
        let mut lines = std::mem::take(&mut self.lines);
        lines.retain(|line| {
            let holds = |each: &Instruction| {
                wanted(None, Some(each.offset)) || each.chain().any(|place| wanted(Some(&place), None))
            };
            wanted(line.location().as_ref(), None) || self.instructions_of(line).any(holds)
        });
        self.instructions = Some(lines.iter().flat_map(|line| self.instructions_of(line)).cloned().collect());
        self.lines = lines;
    }
}

/// A line that a person would edit. Without line information, each instruction is one.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Line {
    pub file: Option<Arc<str>>,
    pub line: Option<u32>,
    /// The instruction's offset, where it stands in for a line.
    pub offset: Option<Offset>,
    /// The source text, or else that instruction.
    pub text: Option<String>,
    pub requests: Option<u64>,
    #[serde(flatten)]
    pub cost: Cost,
    /// Its fraction of the launch's excess.
    pub share: f64,
    /// What removing its excess alone saves.
    pub time_saved: Option<Estimate>,
    /// The counts, in words.
    pub summary: String,
    /// Why it has excess, in words.
    pub cause: Option<String>,
    /// The findings that concern it.
    pub codes: Vec<Code>,
    /// Positions among the launch's instructions, sorted.
    #[serde(skip)]
    pub accesses: Vec<usize>,
    /// Its worst verified request.
    #[serde(skip)]
    pub picture: Option<Arc<Picture>>,
}

impl Line {
    pub fn location(&self) -> Option<Location> {
        Some(Location { file: self.file.clone()?, line: self.line? })
    }

    /// `transpose.cu:19`, or the offset of the instruction.
    pub fn label(&self) -> String {
        self.location().map_or_else(|| self.offset.unwrap_or_default().to_string(), |location| location.to_string())
    }
}

/// An instruction that touched shared memory.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Instruction {
    pub function: String,
    /// Bytes from the start of the kernel, or of a separately linked callee.
    pub offset: Offset,
    pub opcode: Option<String>,
    /// As nvdisasm prints it.
    pub sass: Option<String>,
    pub requests: Option<u64>,
    #[serde(flatten)]
    pub cost: Cost,
    /// The innermost, as ncu has it.
    pub file: Option<Arc<str>>,
    pub line: Option<u32>,
    /// The calls that it was inlined into, from the inside out.
    pub inlined_at: Vec<Location>,
    pub replay: ReplayResult,
    #[serde(skip)]
    pub position: usize,
}

impl Instruction {
    pub fn chain(&self) -> impl Iterator<Item = Location> {
        let own = self.file.clone().zip(self.line).map(|(file, line)| Location { file, line });
        own.into_iter().chain(self.inlined_at.iter().cloned())
    }

    pub fn wavefronts_per_request(&self) -> Option<f64> {
        Some(self.cost.wavefronts? as f64 / self.requests.filter(|&requests| requests > 0)? as f64)
    }
}

#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct ReplayResult {
    pub status: Status,
    /// As replayed, by the Source page's rule.
    pub wavefronts_per_request: Option<f64>,
}
