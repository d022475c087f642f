//! This words the estimates of time. There are two kinds, and each has words of its own.
//!
//! What a kernel's conflicts *cost* is its headline figure, and is the same in every command. What an edit *saves* is
//! usually less, since the edit may leave some excess, add instructions or take more memory.

use super::findings;
use super::fix::array_name;
use super::words::{about_percent, limit, percent_range, saving_range, some_of, whole_percent};
use crate::analysis::explain::{FindingCode, LaunchAnalysis};
use crate::gpu::Estimate;
use crate::gpu::timing::{EstimateBasis, EstimateMethod};

/// The sentences that follow the verdict "Address conflicts": what they cost, and how sure that is.
pub fn time_at_stake(analysis: &LaunchAnalysis<'_>) -> String {
    let savings = &analysis.savings;
    let sentence =
        match (analysis.finding(FindingCode::HiddenConflict), savings.excess_cost, savings.limit_without_excess) {
            (Some(hidden), ..) => findings::message(hidden),
            (None, Some(cost), Some(next)) => {
                format!("They cost {}. Without them, {} is the limit.", of_the_time(cost), limit(next))
            }
            _ if analysis.figures.is_debug_build => "What they cost in a release build is unknown.".into(),
            _ => "What they cost in time was not measured.".into(),
        };
    sentence + &savings.basis.map_or(String::new(), caveat)
}

/// Writes a cost: `about 48% of the time (estimate, 34–57%)`.
pub fn of_the_time(cost: Estimate) -> String {
    format!("{} of the time (estimate, {})", about_percent(cost.estimate), saving_range(cost))
}

/// The kernel's headline figure as a sentence of its own, if it has one.
pub fn cost(analysis: &LaunchAnalysis<'_>) -> Option<String> {
    let cost = analysis.savings.excess_cost.filter(|_| analysis.figures.excess() > Some(0))?;
    Some(format!("Its conflicts cost {}.", of_the_time(cost)))
}

/// What an edit saves, as a sentence with a leading space, or nothing if that is unknown.
pub fn saving(saved: Option<Estimate>) -> String {
    match saved {
        None => String::new(),
        Some(saved) if whole_percent(saved.estimate) < 0 => {
            format!(" No saving is expected (estimate, {}).", saving_range(saved))
        }
        Some(saved) => format!(" Est. saving {}.", percent_range(saved)),
    }
}

/// What the recommended fixes save together, if there are several.
pub fn together(analysis: &LaunchAnalysis<'_>) -> Option<String> {
    let fixes = analysis.recommended_fixes();
    if fixes.len() < 2 {
        return None;
    }
    let saved = analysis.saving_of(&fixes)?;
    let arrays = some_of(fixes.iter().map(|fix| array_name(&fix.array)).collect());
    Some(format!("The best fixes of {arrays} together: est. saving {}.", percent_range(saved)))
}

/// A sentence on what makes the estimates less sure than usual, with a leading space. It is empty if nothing does.
fn caveat(basis: EstimateBasis) -> String {
    let mut reasons = Vec::new();
    if basis.method == EstimateMethod::Formula {
        reasons.push("the input has too little detail to simulate the kernel");
    }
    if !basis.is_calibrated {
        reasons.push("the model was fitted to an H100, not to this GPU");
    }
    if !basis.has_dram_metric {
        reasons.push("the use of DRAM is unknown");
    }
    if reasons.is_empty() { String::new() } else { format!(" The range is wide, since {}.", reasons.join(", and ")) }
}
