//! What the page's script shows, already in words. `script/data.d.ts` declares the same for the script.

use std::collections::BTreeMap;

use serde::Serialize;

use super::parts::{Part, Parts};
use crate::analysis::explain::{Code, Verdict};
use crate::render::heat::Heat;
use crate::render::phrases::Entry;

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
    pub manual: BTreeMap<Code, Vec<String>>,
    pub kernels: Vec<Kernel>,
    pub application: Option<Application>,
    pub parts: Parts,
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
pub struct Kernel {
    /// For links. It does not depend on the other inputs.
    pub id: String,
    pub name: String,
    pub full: Part<str>,
    pub about: String,
    pub verdict: Verdict,
    pub label: String,
    /// What its place in the list rests on.
    pub stake: Option<String>,
    /// What tells it from other launches of the kernel.
    pub origin: String,
    pub order: Order,
    pub lead: &'static str,
    pub sentence: String,
    pub application: Option<String>,
    /// None once the page is full.
    pub details: Option<Part<Details>>,
}

/// What the list can be sorted by.
#[derive(Serialize)]
pub struct Order {
    pub saving: Option<f32>,
    pub excess: Option<u64>,
    pub time: Option<u64>,
}

#[derive(Serialize)]
pub struct Details {
    /// Findings that change how all else is to be read.
    pub alerts: Vec<Note>,
    pub worst: Option<WorstLine>,
    /// For each array, its alternatives.
    pub fixes: Vec<Vec<String>>,
    pub inferred: Option<String>,
    pub notes: Vec<Note>,
    pub excerpts: Vec<Part<Excerpt>>,
    pub ledger: Option<Ledger>,
    pub evidence: Vec<String>,
    pub plot: Option<Part<Plot>>,
}

#[derive(Serialize)]
pub struct Note {
    pub code: Code,
    pub message: String,
}

#[derive(Serialize)]
pub struct WorstLine {
    pub place: String,
    pub summary: String,
    pub cause: Option<String>,
}

#[derive(Serialize)]
pub struct Ledger {
    pub title: String,
    pub entries: Vec<LedgerEntry>,
}

#[derive(Serialize)]
pub struct LedgerEntry {
    pub kind: Entry,
    pub count: String,
    pub share: f64,
    pub words: String,
}

#[derive(Serialize)]
pub struct Excerpt {
    pub file: Option<String>,
    pub rows: Vec<Row>,
    /// The instructions that are listed only on request.
    pub folded: Vec<Row>,
}

/// Its number, its text, whether lines were left out before it, and its figures. There are many, so it has no keys.
#[derive(Serialize)]
pub struct Row(pub String, pub Part<str>, pub bool, pub Option<Part<Line>>);

#[derive(Serialize)]
pub struct Line {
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
    pub now: Option<Part<BankMap>>,
    pub fix: Option<LineFix>,
}

#[derive(Serialize)]
pub struct LineFix {
    pub change: String,
    pub cautions: Vec<String>,
    pub after: Option<Part<BankMap>>,
    /// The kernel's patch, if this fix is part of it.
    pub patch: Option<Part<Patch>>,
}

#[derive(Serialize)]
pub struct Patch {
    /// Those of a unified diff.
    pub lines: Vec<String>,
    pub trust: &'static str,
}

#[derive(Serialize)]
pub struct BankMap {
    pub total: String,
    pub banks: u32,
    pub phases: Vec<Phase>,
}

#[derive(Serialize)]
pub struct Phase {
    pub title: String,
    pub cells: Vec<Cell>,
}

/// Its first bank, how many it covers, its wavefront, its lanes and its colour.
#[derive(Serialize)]
pub struct Cell(pub u32, pub u32, pub u32, pub Vec<u32>, pub Heat);

/// Places are fractions of the plot's sides.
#[derive(Serialize)]
pub struct Plot {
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
