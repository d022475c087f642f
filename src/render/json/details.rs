//! These are a launch's instructions and fixes in the JSON. `triage` does not work them out, so its JSON lacks them.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;

use super::counts::CountsJson;
use crate::analysis::explain::{self, KernelDetails};
use crate::fix::{self, Layout, Replacement};
use crate::gpu::Estimate;
use crate::profile::{Launch, Location, Offset};
use crate::render::fix as wording;
use crate::replay::evidence::ReplayStatus;
use crate::sass;

/// The instructions and fixes of a launch in their JSON form, which repeated launches share. The fixes have no saving
/// yet, because that differs from launch to launch.
pub struct WordedDetails {
    pub instructions: Arc<[InstructionJson]>,
    pub fixes: Arc<[Fix]>,
}

impl WordedDetails {
    pub fn new(details: &KernelDetails, launch: &Launch) -> Self {
        Self {
            instructions: details
                .instructions
                .iter()
                .map(|instruction| InstructionJson::new(instruction, launch))
                .collect(),
            fixes: details.fixes.iter().map(Fix::new).collect(),
        }
    }
}

/// An instruction that touched shared memory.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(rename = "Instruction")]
pub struct InstructionJson {
    pub function: String,
    /// Bytes from the start of the kernel, or of a separately linked callee.
    pub offset: Offset,
    pub opcode: Option<String>,
    /// As nvdisasm prints it.
    pub sass: Option<String>,
    pub requests: Option<u64>,
    #[serde(flatten)]
    pub cost: CountsJson,
    /// The innermost, as ncu has it.
    pub file: Option<Arc<str>>,
    pub line: Option<u32>,
    /// The calls that it was inlined into, from the inside out.
    pub inlined_at: Vec<Location>,
    pub replay: ReplayResult,
}

#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct ReplayResult {
    pub status: ReplayStatus,
    /// As replayed, by the Source page's rule.
    pub wavefronts_per_request: Option<f64>,
}

impl InstructionJson {
    fn new(instruction: &explain::InstructionSummary, launch: &Launch) -> Self {
        let innermost = instruction.chain.first();
        Self {
            function: launch.executions[instruction.id.0.function.index()].function.name.clone(),
            offset: instruction.id.offset(),
            opcode: instruction.sass.as_deref().and_then(sass::opcode).map(str::to_owned),
            sass: instruction.sass.clone(),
            requests: instruction.requests,
            cost: CountsJson::new(instruction.cost, instruction.is_total),
            file: innermost.map(|place| place.file.clone()),
            line: innermost.map(|place| place.line),
            inlined_at: instruction.chain.iter().skip(1).cloned().collect(),
            replay: ReplayResult {
                status: instruction.status,
                wavefronts_per_request: instruction.replayed_wavefronts,
            },
        }
    }
}

/// A change of one array's layout, and what it would do.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Fix {
    #[serde(flatten)]
    layout: Layout,
    /// Null where neither the source nor the cubin names it.
    array: Option<String>,
    /// The array's excess. It and the next three are null only where an unknown decides a prediction.
    excess_before: Option<u64>,
    /// Predicted for the accesses that replay confirmed; the others are taken to stay as they are.
    excess_after: Option<u64>,
    /// Excess that replay shows and the Source page does not: of paired wide loads, and of copies whose counts are lost.
    hidden_before: Option<u64>,
    hidden_after: Option<u64>,
    /// For each block.
    extra_bytes: u32,
    /// Blocks that fit on an SM, before and after.
    blocks_per_sm: Option<[u64; 2]>,
    /// What to do, in words.
    change: String,
    /// The new place of element `i` of the flat array, as a C expression, for the profiled arguments.
    index: String,
    /// The size of an element in `index` and `cute`.
    element_bytes: u32,
    /// The same swizzle in CuTe.
    cute: Option<String>,
    /// Whether some vector accesses become narrower ones.
    splits_vectors: bool,
    /// Instructions that may touch the array and against which the fix could not be checked.
    unchecked: usize,
    cautions: Vec<String>,
    /// The array's addresses in shared memory: the first, and the one past the last.
    byte_range: [u32; 2],
    /// What `smemlens fix` would change. Empty if it has no patch.
    lines_to_edit: Vec<Location>,
    /// The share of the launch's time that this fix alone saves.
    time_saved: Option<Estimate>,
}

impl Fix {
    fn new(fix: &fix::LayoutFix) -> Self {
        let mut lines_to_edit: Vec<_> = fix.replacements().iter().map(Replacement::location).collect();
        lines_to_edit.dedup();
        Self {
            layout: fix.layout,
            array: fix.array.name.clone(),
            excess_before: fix.has_totals.then_some(fix.excess_before),
            excess_after: fix.has_totals.then_some(fix.excess_after),
            hidden_before: fix.has_totals.then_some(fix.hidden_before),
            hidden_after: fix.has_totals.then_some(fix.hidden_after),
            extra_bytes: fix.extra_bytes(),
            blocks_per_sm: fix.blocks_per_sm.map(|blocks| [blocks.before, blocks.after]),
            change: wording::change(fix),
            index: fix.index().to_c("i"),
            element_bytes: fix.element_bytes(),
            cute: fix.cute().map(|swizzle| swizzle.to_string()),
            splits_vectors: fix.splits_vectors(),
            unchecked: fix.unchecked_instructions(),
            cautions: fix.cautions.iter().map(wording::caution).collect(),
            byte_range: [fix.array.addresses.start, fix.array.addresses.end],
            lines_to_edit,
            time_saved: None,
        }
    }

    /// A copy of this fix with the saving that it has in one launch.
    pub(super) fn with_time_saved(&self, time_saved: Option<Estimate>) -> Self {
        Self { time_saved, ..self.clone() }
    }

    /// The array's name, if the source or the cubin gives it.
    pub fn array(&self) -> Option<&str> {
        self.array.as_deref()
    }

    /// What to do, in words for a person. They may change from release to release.
    pub fn change(&self) -> &str {
        &self.change
    }

    /// What to know before doing it, a sentence each.
    pub fn cautions(&self) -> &[String] {
        &self.cautions
    }

    /// The array's excess, unless an unknown decides a prediction of it.
    pub fn excess_before(&self) -> Option<u64> {
        self.excess_before
    }

    /// The excess that is predicted to be left.
    pub fn excess_after(&self) -> Option<u64> {
        self.excess_after
    }

    /// What each block's shared memory grows by.
    pub fn extra_bytes(&self) -> u32 {
        self.extra_bytes
    }
}
