//! A prediction for programs.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{moment, remedy};
use crate::analysis::predict::{ComparedCase, QuestionAnswer, Remedy, RequestWavefronts, RuleBasis, WorstRequest};
use crate::fix::Layout;

#[derive(Serialize)]
pub struct PredictionJson<'a> {
    #[serde(flatten)]
    worst: RequestJson<'a>,
    accesses: Vec<RequestJson<'a>>,
    padding: Option<PaddingJson<'a>>,
    swizzle: Option<SwizzleJson<'a>>,
    /// The better first.
    fixes: Vec<FixJson<'a>>,
    cases: Vec<CaseJson<'a>>,
    element_bytes: u32,
    /// Why the asker's swizzle gives wrong results.
    swizzle_flaw: Option<String>,
}

#[derive(Serialize)]
struct RequestJson<'a> {
    #[serde(flatten)]
    counts: RequestWavefronts,
    conflicts: u32,
    source_page: Option<RequestWavefronts>,
    basis: RuleBasis,
    index: Option<&'a str>,
    worst_at: String,
    mean_wavefronts: f64,
    is_paired: bool,
    lanes_on_one_address: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    sectors: Option<u32>,
}

#[derive(Serialize)]
struct PaddingJson<'a> {
    row_elements: u32,
    pad_elements: u32,
    is_row: bool,
    wavefronts: &'a [u32],
}

#[derive(Serialize)]
struct SwizzleJson<'a> {
    /// The place of element `i`.
    index: String,
    cute: Option<String>,
    wavefronts: &'a [u32],
}

#[derive(Serialize)]
struct FixJson<'a> {
    change: String,
    /// What to give `--layout`.
    layout: Option<String>,
    replaces_swizzle: bool,
    wavefronts: &'a [u32],
}

#[derive(Serialize)]
struct CaseJson<'a> {
    values: BTreeMap<&'a str, i64>,
    accesses: Vec<Option<RequestWavefronts>>,
}

fn padding(remedy: &Remedy, element_bytes: u32) -> Option<PaddingJson<'_>> {
    let Layout::Pad { row_bytes, pad_bytes } = remedy.layout? else { return None };
    Some(PaddingJson {
        row_elements: row_bytes / element_bytes,
        pad_elements: pad_bytes / element_bytes,
        is_row: remedy.is_row,
        wavefronts: &remedy.wavefronts,
    })
}

fn swizzle(remedy: &Remedy, element_bytes: u32) -> Option<SwizzleJson<'_>> {
    let layout = remedy.layout.filter(|layout| matches!(layout, Layout::Swizzle { .. }))?;
    Some(SwizzleJson {
        index: layout.formula(element_bytes).to_c("i"),
        cute: layout.cute(element_bytes).map(|cute| cute.to_string()),
        wavefronts: &remedy.wavefronts,
    })
}

fn case(case: &ComparedCase) -> CaseJson<'_> {
    CaseJson {
        values: case.values.iter().map(|counter| (counter.name.as_str(), counter.value)).collect(),
        accesses: case.worst.iter().map(|worst| worst.as_ref().map(RequestWavefronts::of)).collect(),
    }
}

pub fn json<'a>(prediction: &'a QuestionAnswer) -> PredictionJson<'a> {
    let request = |worst: &'a WorstRequest| RequestJson {
        counts: worst.counts,
        conflicts: worst.conflicts,
        source_page: worst.source_page,
        basis: worst.basis,
        index: worst.index.as_deref(),
        worst_at: moment::words(worst.moment.as_ref()),
        mean_wavefronts: worst.mean_wavefronts,
        is_paired: worst.is_paired,
        lanes_on_one_address: worst.on_one_address,
        sectors: worst.sectors,
    };
    let (remedies, element_bytes) = (&prediction.remedies, prediction.element_bytes);
    let fix = |remedy: &'a Remedy| FixJson {
        change: remedy::change(prediction, remedy),
        layout: remedy.rewritten.as_ref().map(ToString::to_string),
        replaces_swizzle: remedies.replaced.is_some(),
        wavefronts: &remedy.wavefronts,
    };
    // A program would add this padding to the index as it is.
    let mut additions = remedies.all.iter().filter(|_| remedies.replaced.is_none());
    PredictionJson {
        worst: request(&prediction.worst),
        accesses: prediction.accesses.iter().map(request).collect(),
        padding: additions.find_map(|remedy| padding(remedy, element_bytes)),
        swizzle: remedies.all.iter().find_map(|remedy| swizzle(remedy, element_bytes)),
        fixes: remedies.all.iter().map(fix).collect(),
        swizzle_flaw: remedies.replaced.as_ref().and_then(|own| own.flaw).map(remedy::flaw),
        cases: prediction.cases.iter().map(case).collect(),
        element_bytes,
    }
}
