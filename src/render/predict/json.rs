//! This is what `predict --format json` prints.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use super::{iteration, remedy};
use crate::analysis::predict::{ComparedCase, QuestionAnswer, Remedy, RequestWavefronts, RuleBasis, WorstRequest};
use crate::fix::Layout;
use crate::profile::Basis;

/// The whole answer. The figures of the worst access of all stand at its top level.
#[derive(Serialize, JsonSchema)]
pub struct PredictionJson<'a> {
    #[serde(flatten)]
    worst: RequestJson<'a>,
    accesses: Vec<RequestJson<'a>>,
    /// The best padding. There is none if the user's own swizzle would have to be dropped for it.
    padding: Option<PaddingJson<'a>>,
    /// The best swizzle.
    swizzle: Option<SwizzleJson<'a>>,
    /// Every remedy, the best first.
    fixes: Vec<FixJson<'a>>,
    cases: Vec<CaseJson<'a>>,
    /// It is a fraction for an element such as fp4.
    element_bytes: serde_json::Value,
    /// Why the user's own swizzle gives wrong results, if it does.
    swizzle_flaw: Option<String>,
}

/// The worst request of one access.
#[derive(Serialize, JsonSchema)]
struct RequestJson<'a> {
    #[serde(flatten)]
    counts: RequestWavefronts,
    conflicts: u32,
    /// What ncu's Source page would show, whose rule differs for wide loads.
    source_page: Option<RequestWavefronts>,
    /// Always `predicted`, since no count here was measured.
    basis: Basis,
    /// How well the rule behind the count is known.
    rule: RuleBasis,
    index: Option<&'a str>,
    /// The warp and the loop values of that request, in words.
    worst_at: String,
    /// The mean over all warps and loop values, with the listed values of that request.
    mean_wavefronts: f64,
    is_paired: bool,
    lanes_on_one_address: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    sectors: Option<u32>,
}

/// A padding of `pad_elements` after every `row_elements`, with the wavefronts that each access then takes.
#[derive(Serialize, JsonSchema)]
struct PaddingJson<'a> {
    row_elements: u32,
    pad_elements: u32,
    /// Whether the index has rows of that length. If not, the gaps go into a flat array.
    is_row: bool,
    wavefronts: &'a [u32],
}

/// A swizzle, with the wavefronts that each access then takes.
#[derive(Serialize, JsonSchema)]
struct SwizzleJson<'a> {
    /// The new place of element `i`, as a C expression.
    index: String,
    cute: Option<String>,
    wavefronts: &'a [u32],
}

/// A remedy in words, with the wavefronts that each access then takes.
#[derive(Serialize, JsonSchema)]
struct FixJson<'a> {
    change: String,
    /// What to give `--layout`.
    layout: Option<String>,
    replaces_swizzle: bool,
    wavefronts: &'a [u32],
}

/// One combination of the values that `--let` lists, with the worst request of each access. An access that no thread
/// makes is null.
#[derive(Serialize, JsonSchema)]
struct CaseJson<'a> {
    values: BTreeMap<&'a str, i64>,
    accesses: Vec<Option<RequestWavefronts>>,
}

fn padding(remedy: &Remedy) -> Option<PaddingJson<'_>> {
    let Layout::Pad { row_bytes: row_elements, pad_bytes: pad_elements } = remedy.layout? else { return None };
    Some(PaddingJson { row_elements, pad_elements, is_row: remedy.is_row, wavefronts: &remedy.wavefronts })
}

fn swizzle(remedy: &Remedy) -> Option<SwizzleJson<'_>> {
    let layout = remedy.layout.filter(|layout| matches!(layout, Layout::Swizzle { .. }))?;
    Some(SwizzleJson {
        index: layout.formula(1).to_c("i"),
        cute: layout.cute(1).map(|cute| cute.to_string()),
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
    let (remedies, bits) = (&prediction.remedies, prediction.element.bits());
    let element_bytes = if bits < 8 { (f64::from(bits) / 8.0).into() } else { (bits / 8).into() };
    let fix = |remedy: &'a Remedy| FixJson {
        change: remedy::change(prediction, remedy),
        layout: remedy.rewritten.as_ref().map(ToString::to_string),
        replaces_swizzle: remedies.replaced.is_some(),
        wavefronts: &remedy.wavefronts,
    };
    // A program would add `padding` to the index as it stands, so it is given only if no swizzle must go first.
    let best_padding = match remedies.replaced {
        Some(_) => None,
        None => remedies.all.iter().find_map(padding),
    };
    PredictionJson {
        worst: request(&prediction.worst),
        accesses: prediction.accesses.iter().map(request).collect(),
        padding: best_padding,
        swizzle: remedies.all.iter().find_map(swizzle),
        fixes: remedies.all.iter().map(fix).collect(),
        swizzle_flaw: remedies.replaced.as_ref().and_then(|swizzle| swizzle.flaw).map(remedy::flaw),
        cases: prediction.cases.iter().map(case).collect(),
        element_bytes,
    }
}

fn request(worst: &WorstRequest) -> RequestJson<'_> {
    RequestJson {
        counts: worst.counts,
        conflicts: worst.conflicts,
        source_page: worst.source_page,
        basis: Basis::Predicted,
        rule: worst.basis,
        index: worst.index.as_deref(),
        worst_at: iteration::words(worst.warp_iteration.as_ref()),
        mean_wavefronts: worst.mean_wavefronts,
        is_paired: worst.is_paired,
        lanes_on_one_address: worst.on_one_address,
        sectors: worst.sectors,
    }
}
