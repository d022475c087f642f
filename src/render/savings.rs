//! This words the estimates of time: what a launch's conflicts cost, and what its fixes save. `headline` puts the total
//! after the verdict, and each fix is followed by its own saving.

use super::findings;
use super::words::{limit, percent, percent_range, saving_range};
use crate::analysis::explain::{FindingCode, LaunchAnalysis};
use crate::fix::LayoutFix;
use crate::gpu::Estimate;
use crate::gpu::timing::{EstimateBasis, EstimateMethod};

/// The sentences that follow the verdict "Address conflicts": what they cost, and how sure that is.
pub fn time_at_stake(analysis: &LaunchAnalysis<'_>) -> String {
    if analysis.has(FindingCode::DebugBuild) {
        return "What they cost in a release build is unknown.".into();
    }
    saving(analysis) + &analysis.savings.basis.map_or(String::new(), caveat)
}

/// Says what the fixes save, and also what the conflicts cost if that is clearly more.
fn saving(analysis: &LaunchAnalysis<'_>) -> String {
    if let Some(hidden) = analysis.finding(FindingCode::HiddenConflict) {
        return findings::message(hidden);
    }
    let savings = &analysis.savings;
    let (Some(cost), Some(saved), Some(next)) = (savings.excess_cost, savings.time_saved, savings.next_limit) else {
        return "What they cost in time was not measured.".into();
    };
    let estimated =
        |share: Estimate| format!("{} of the time (estimate, {})", percent(share.estimate.abs()), saving_range(share));
    let (noun, ending) = match analysis.fixes().chunk_by(LayoutFix::is_alternative_to).count() {
        0 => return format!("Removing them would save about {}; then {} is the limit.", estimated(cost), limit(next)),
        1 => ("fix", "s"),
        _ => ("fixes", ""),
    };

    if !savings.falls_short() {
        let saved = Estimate { estimate: saved.estimate.max(0.0), ..saved };
        format!("The {noun} save{ending} about {}; then {} is the limit.", estimated(saved), limit(next))
    } else if saved.estimate > 0.0 {
        format!("They cost about {}, but the {noun} save{ending} only about {}.", estimated(cost), percent_range(saved))
    } else {
        format!(
            "They cost about {}, but the {noun} would not pay: est. saving {}.",
            estimated(cost),
            percent_range(saved)
        )
    }
}

/// A sentence on what makes the estimates less sure than usual, with a leading space. It is empty if nothing does.
fn caveat(basis: EstimateBasis) -> String {
    let mut reasons = Vec::new();
    if basis.method == EstimateMethod::Formula {
        reasons.push("it rests on the launch's totals alone");
    }
    if !basis.is_calibrated {
        reasons.push("the model was fitted to an H100, not to this GPU");
    }
    if !basis.has_dram_metric {
        reasons.push("the use of DRAM is unknown, and DRAM may hide the saving");
    }
    if reasons.is_empty() { String::new() } else { format!(" The range is widened: {}.", reasons.join("; ")) }
}

/// The saving of one fix, as a sentence with a leading space. It is empty if the saving is unknown.
pub fn of_fix(analysis: &LaunchAnalysis<'_>, fix: &LayoutFix, has_several_arrays: bool) -> String {
    if analysis.has(FindingCode::DebugBuild) {
        return String::new();
    }
    match analysis.saving_of(&[fix]) {
        Some(saved) if has_several_arrays => format!(" Alone, est. saving {}.", percent_range(saved)),
        Some(saved) => format!(" Est. saving {}.", percent_range(saved)),
        None => String::new(),
    }
}
