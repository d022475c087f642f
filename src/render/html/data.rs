//! What the page's script shows, already in words. `script/data.d.ts` declares the same for the script.

use std::collections::BTreeMap;

use serde::Serialize;

use super::parts::{PartIndex, PartTable};
use crate::analysis::explain::{FindingCode, Verdict};
use crate::render::heat::Heat;
use crate::render::phrases::LedgerEntryKind;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Page<'a> {
    pub summary: String,
    /// Why the page may not show all of the run.
    pub faults: Vec<String>,
    pub warnings: Vec<String>,
    pub sources_read: &'a [&'a str],
    pub heat: Vec<Colour>,
    /// The manual page of each finding.
    pub manual: BTreeMap<FindingCode, Vec<String>>,
    pub kernels: Vec<PageKernel>,
    pub application: Option<Application>,
    pub parts: PartTable,
}

#[derive(Serialize)]
pub struct Colour {
    pub rgb: [u8; 3],
    pub dark: bool,
}

/// What an Nsight Systems export adds.
#[derive(Serialize)]
pub struct Application {
    pub graphs: Option<String>,
    /// Each kernel's name, share and launches.
    pub unprofiled: Vec<[String; 3]>,
    pub advice: Option<String>,
}

#[derive(Serialize)]
pub struct PageKernel {
    /// For links. It does not depend on the other inputs.
    pub id: String,
    pub name: String,
    pub full: PartIndex<str>,
    pub about: String,
    pub verdict: Verdict,
    pub label: String,
    /// What its place in the list rests on.
    pub stake: Option<String>,
    /// What tells it from other launches of the kernel.
    pub origin: String,
    pub order: SortKeys,
    pub lead: &'static str,
    pub sentence: String,
    pub application: Option<String>,
    /// None once the page is full.
    pub details: Option<PartIndex<PageDetails>>,
}

/// What the list can be sorted by.
#[derive(Serialize)]
pub struct SortKeys {
    pub saving: Option<f32>,
    pub excess: Option<u64>,
    pub time: Option<u64>,
}

#[derive(Serialize)]
pub struct PageDetails {
    /// Findings that change how all else is to be read.
    pub alerts: Vec<PageNote>,
    pub worst: Option<WorstLine>,
    /// For each array, its alternatives.
    pub fixes: Vec<Vec<String>>,
    pub inferred: Option<String>,
    pub notes: Vec<PageNote>,
    pub excerpts: Vec<PartIndex<PageExcerpt>>,
    pub ledger: Option<PageLedger>,
    pub evidence: Vec<String>,
    pub plot: Option<PartIndex<PagePlot>>,
}

#[derive(Serialize)]
pub struct PageNote {
    pub code: FindingCode,
    pub message: String,
}

#[derive(Serialize)]
pub struct WorstLine {
    pub place: String,
    pub summary: String,
    pub cause: Option<String>,
}

#[derive(Serialize)]
pub struct PageLedger {
    pub title: String,
    pub entries: Vec<LedgerEntry>,
}

#[derive(Serialize)]
pub struct LedgerEntry {
    pub kind: LedgerEntryKind,
    pub count: String,
    pub share: f64,
    pub words: String,
}

#[derive(Serialize)]
pub struct PageExcerpt {
    pub file: Option<String>,
    pub rows: Vec<PageExcerptRow>,
    /// The instructions that are listed only on request.
    pub folded: Vec<PageExcerptRow>,
}

/// Its number, its text, whether lines were left out before it, and its figures. There are many, so it has no keys.
#[derive(Serialize)]
pub struct PageExcerptRow(pub String, pub PartIndex<str>, pub bool, pub Option<PartIndex<PageLine>>);

#[derive(Serialize)]
pub struct PageLine {
    pub place: String,
    pub heat: Heat,
    pub requests: String,
    pub multiple: String,
    pub share: f64,
    pub percent: Option<String>,
    pub summary: String,
    pub cause: Option<String>,
    pub saving: Option<String>,
    pub instructions: Vec<[String; 7]>,
    /// The instructions left out.
    pub more: usize,
    pub now: Option<PartIndex<PageBankMap>>,
    pub fix: Option<LineFix>,
}

#[derive(Serialize)]
pub struct LineFix {
    pub change: String,
    pub cautions: Vec<String>,
    pub after: Option<PartIndex<PageBankMap>>,
    /// The kernel's patch, if this fix is part of it.
    pub patch: Option<PartIndex<PagePatch>>,
}

#[derive(Serialize)]
pub struct PagePatch {
    /// Those of a unified diff.
    pub lines: Vec<String>,
    pub trust: &'static str,
}

#[derive(Serialize)]
pub struct PageBankMap {
    pub total: String,
    pub banks: u32,
    pub phases: Vec<PagePhase>,
}

#[derive(Serialize)]
pub struct PagePhase {
    pub title: String,
    pub cells: Vec<PageBankCell>,
}

/// Its first bank, how many it covers, its wavefront, its lanes and its colour.
#[derive(Serialize)]
pub struct PageBankCell(pub u32, pub u32, pub u32, pub Vec<u32>, pub Heat);

/// Places are fractions of the plot's sides.
#[derive(Serialize)]
pub struct PagePlot {
    pub across: Vec<(f64, String)>,
    pub up: Vec<(f64, String)>,
    pub counter: Vec<[f64; 2]>,
    /// One for each point of `counter`.
    pub titles: Vec<String>,
    pub addresses: Vec<[f64; 2]>,
    pub model: Vec<[f64; 2]>,
    pub low: Vec<[f64; 2]>,
    pub high: Vec<[f64; 2]>,
}
