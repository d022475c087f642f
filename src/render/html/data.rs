//! These types are the JSON inside the page, with nearly every figure already in words. `script/data.d.ts` declares the
//! same for the script, so a change here needs one there.

use std::collections::BTreeMap;

use serde::Serialize;

use super::parts::{PartIndex, PartTable};
use crate::analysis::explain::{FindingCode, Verdict};
use crate::render::heat::Heat;
use crate::render::ledger::LedgerEntryKind;
use crate::render::source_diff::DiffText;

/// All the data of the page.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Page<'a> {
    pub summary: String,
    /// Why the page may not show all of the run.
    pub faults: Vec<String>,
    pub warnings: Vec<String>,
    pub sources_read: &'a [&'a str],
    /// The colour of each step of [`Heat`].
    pub heat: Vec<HeatColour>,
    /// The manual page of each finding.
    pub manual: BTreeMap<FindingCode, Vec<String>>,
    pub kernels: Vec<PageKernel>,
    pub application: Option<PageApplication>,
    pub parts: PartTable,
}

/// One colour of the heat scale.
#[derive(Serialize)]
pub struct HeatColour {
    pub rgb: [u8; 3],
    /// Whether text on it must be light.
    pub dark: bool,
}

/// What an Nsight Systems export adds about the application as a whole.
#[derive(Serialize)]
pub struct PageApplication {
    /// The warning that CUDA graphs hide some kernels.
    pub graphs: Option<String>,
    /// The name, share and launches of each heavy kernel that ncu has not profiled.
    pub unprofiled: Vec<[String; 3]>,
    /// The ncu command to profile the heaviest of them.
    pub advice: Option<String>,
}

/// One entry of the list of kernels, which stands for a group of like launches.
#[derive(Serialize)]
pub struct PageKernel {
    /// The name by which a link opens this kernel. It does not depend on the other inputs.
    pub id: String,
    pub name: String,
    /// The kernel's whole name, of which `name` is the short form.
    pub full: PartIndex<str>,
    /// The launch's shape, GPU, time and number.
    pub about: String,
    pub verdict: Verdict,
    /// The verdict in words.
    pub label: String,
    /// The cost or the share of the time that its place in the list rests on.
    pub stake: Option<String>,
    /// What tells it from other launches of the kernel.
    pub origin: String,
    pub order: SortKeys,
    /// The highlighted start of the headline, which `sentence` continues.
    pub lead: &'static str,
    pub sentence: String,
    /// The sentences that set ncu's counter beside what the compiled code predicts.
    pub code: Option<String>,
    /// The sentence on its share of the application's time.
    pub application: Option<String>,
    /// What opens under the entry. There is none once the page is full.
    pub details: Option<PartIndex<PageDetails>>,
}

/// What the list can be sorted by.
#[derive(Serialize)]
pub struct SortKeys {
    /// The estimated cost of the conflicts, as a fraction of the launch's time.
    pub cost: Option<f32>,
    pub excess: Option<u64>,
    /// The duration in nanoseconds.
    pub time: Option<u64>,
}

/// What the page shows of the kernel that is open.
#[derive(Serialize)]
pub struct PageDetails {
    /// Findings that change how all else is to be read.
    pub alerts: Vec<PageNote>,
    pub worst: Option<WorstLine>,
    /// The alternative fixes for each array, the best first.
    pub fixes: Vec<Vec<PageFix>>,
    /// What the best fixes of several arrays save together.
    pub together: Option<String>,
    pub patch: Option<PartIndex<PagePatch>>,
    /// Why `fix` gives no patch for the kernel, or for one of its arrays.
    pub unpatched: Vec<String>,
    /// The sentence on the arguments that replay inferred.
    pub inferred: Option<String>,
    pub notes: Vec<PageNote>,
    pub excerpts: Vec<PartIndex<PageExcerpt>>,
    pub ledger: Option<PageLedger>,
    /// The sentences that follow the ledger.
    pub evidence: Vec<String>,
    pub plot: Option<PartIndex<PagePlot>>,
}

/// A finding. Its code picks its manual page.
#[derive(Serialize)]
pub struct PageNote {
    pub code: FindingCode,
    pub message: String,
}

/// The line with the most excess.
#[derive(Serialize)]
pub struct WorstLine {
    pub place: String,
    pub summary: String,
    pub cause: Option<String>,
}

/// ncu's counter, split by cause.
#[derive(Serialize)]
pub struct PageLedger {
    pub title: String,
    pub entries: Vec<PageLedgerEntry>,
}

/// One part of the counter. `share` is its fraction of the whole.
#[derive(Serialize)]
pub struct PageLedgerEntry {
    pub kind: LedgerEntryKind,
    pub count: String,
    pub share: f64,
    pub words: String,
}

/// The lines to show of one file, or instructions if there is no file.
#[derive(Serialize)]
pub struct PageExcerpt {
    pub file: Option<String>,
    pub rows: Vec<PageExcerptRow>,
    /// The instructions that are listed only on request.
    pub folded: Vec<PageExcerptRow>,
}

/// One row of an excerpt: its number, its text, whether lines were left out before it, and its figures. A page has
/// many, so each is an array without keys.
#[derive(Serialize)]
pub struct PageExcerptRow(pub String, pub PartIndex<str>, pub bool, pub Option<PartIndex<PageLine>>);

/// A line with shared accesses.
#[derive(Serialize)]
pub struct PageLine {
    pub place: String,
    pub heat: Heat,
    pub requests: String,
    /// Its wavefronts as a multiple of the ideal.
    pub multiple: String,
    pub share: f64,
    /// Its share of the launch's excess in words, if it has excess. `share` is the same as a fraction.
    pub percent: Option<String>,
    pub summary: String,
    pub cause: Option<String>,
    /// What its excess costs in time.
    pub cost: Option<String>,
    /// A row of cells for each instruction, in the order of `InstructionCells::into_row`.
    pub instructions: Vec<[String; 7]>,
    /// How many more instructions were left out.
    pub more: usize,
    /// The bank map of its worst request, as the code stands.
    pub now: Option<PartIndex<PageBankMap>>,
    pub fix: Option<LineFix>,
}

/// The fix that is shown for a line.
#[derive(Serialize)]
pub struct LineFix {
    pub change: String,
    /// The bank map of the line's worst request under this fix.
    pub after: Option<PartIndex<PageBankMap>>,
}

/// A layout for one array.
#[derive(Serialize)]
pub struct PageFix {
    /// The change, and what it saves.
    pub text: String,
    pub cautions: Vec<String>,
}

/// The patch that `fix` gives a kernel without a compiler.
#[derive(Serialize)]
pub struct PagePatch {
    /// A summary of its edits, and what they save.
    pub change: String,
    /// How it was checked.
    pub trust: String,
    pub cautions: Vec<String>,
    #[serde(flatten)]
    pub text: DiffText,
}

/// Which lanes of one request each bank serves. `total` gives its wavefronts in words.
#[derive(Serialize)]
pub struct PageBankMap {
    pub total: String,
    pub banks: u32,
    pub phases: Vec<PagePhase>,
}

/// One phase of a request: the lanes that the hardware serves together.
#[derive(Serialize)]
pub struct PagePhase {
    pub title: String,
    pub cells: Vec<PageBankCell>,
}

/// One box of a bank map: its first bank, how many banks it covers, its wavefront, its lanes and its colour.
#[derive(Serialize)]
pub struct PageBankCell(pub u32, pub u32, pub u32, pub Vec<u32>, pub Heat);

/// The plot of conflicts against the grid size. Every position is a fraction of the plot's width or height.
#[derive(Serialize)]
pub struct PagePlot {
    /// The position and label of each tick on the axis of blocks.
    pub across: Vec<(f64, String)>,
    /// The position and label of each tick on the axis of conflicts.
    pub up: Vec<(f64, String)>,
    /// The measured values of ncu's counter.
    pub counter: Vec<[f64; 2]>,
    /// The figures of each point of `counter`, in words.
    pub titles: Vec<String>,
    /// The part of the counter that comes from addresses.
    pub addresses: Vec<[f64; 2]>,
    /// The counter that the model expects, whose range runs from `low` to `high`.
    pub model: Vec<[f64; 2]>,
    pub low: Vec<[f64; 2]>,
    pub high: Vec<[f64; 2]>,
}
