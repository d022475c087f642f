//! Decides whether a run passes the gate of `smemlens check`.
//!
//! Each kernel is judged on its faults (out-of-bounds or misaligned accesses), on its conflicts, and if there is a
//! baseline, on its time. Any violation fails the run. A kernel that cannot be judged leaves the run undetermined, so
//! that missing data never passes silently. `render::check` words the result.

use std::sync::Arc;

use serde::Serialize;

use super::diff::{KernelDiff, UnknownKernel, check_pairs, kernel_diff};
use super::matching::{ComparedKernel, RenamedKernel, counterparts};
use super::rate::{KernelChange, change, worse_lines};
use super::time_change::is_same_gpu;
use crate::analysis::explain::cause::Cause;
use crate::analysis::explain::findings::codes_of;
use crate::analysis::explain::{Diagnosis, Finding, FindingCode, LaunchAnalysis, LineSummary, Verdict};
use crate::profile::Location;

/// The limits that a run is held to. By default any excess fails.
#[derive(Default)]
pub struct Gate<'a> {
    /// A line may take this multiple of its ideal.
    pub max_ratio: Option<f64>,
    /// A launch passes if its excess costs less than this fraction of its time, even at the top of the range.
    pub min_saving: Option<f64>,
    /// A kernel may take this fraction more time than in the baseline, whatever the reason.
    pub max_slowdown: Option<f64>,
    /// The findings that the user chose to let pass.
    pub ignore: &'a [FindingCode],
    /// An earlier run. If it is given, only what got worse since that run fails.
    pub baseline: Option<&'a Diagnosis<'a>>,
    /// The kernels that were renamed since the baseline.
    pub pairs: &'a [RenamedKernel],
    /// The errors of inputs that could not be read. With any of these, launches may be missing, so the run cannot pass.
    pub input_errors: &'a [String],
}

/// The outcome of the gate for a whole run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum GateStatus {
    Passed,
    Failed,
    /// Nothing failed, but some launch is missing or lacks the data to judge it.
    Undetermined,
}

/// The outcome of the gate, with the reasons for it.
pub struct GateResult<'a> {
    pub status: GateStatus,
    pub launches: usize,
    /// How many of the launches are compiled code, and not measured.
    pub predicted: usize,
    /// How many of the predicted launches have dynamic shared memory of an unknown size.
    pub unbounded: usize,
    /// How many kernels pass although they have address conflicts.
    pub tolerated: usize,
    pub violations: Vec<GateRemark<'a>>,
    pub undetermined: Vec<GateRemark<'a>>,
    pub input_errors: &'a [String],
}

/// One reason why a kernel fails or cannot be judged. It is about one line, or about the whole kernel.
pub struct GateRemark<'a> {
    pub analysis: &'a LaunchAnalysis<'a>,
    pub reason: RemarkReason<'a>,
    /// Whether the kernel fails and the baseline has no such kernel.
    pub is_new_kernel: bool,
}

/// What a [`GateRemark`] is about.
#[derive(Clone)]
pub enum RemarkReason<'a> {
    /// This line has more excess than the gate allows.
    Line(&'a LineSummary),
    /// This finding fails the kernel, or keeps it from being judged.
    Finding(&'a Finding),
    /// The input has the excess but not the ideal.
    UnknownRatio,
    /// The input is compiled code, which has no measured time to compare with `--min-saving`.
    UnknownSaving,
    /// The baseline lacks the Source counters.
    UnknownBaseline,
    /// The kernel takes more time or more wavefronts than in the baseline.
    Slowdown(Arc<KernelDiff>),
    /// The kernel's time cannot be compared with the baseline's.
    UnknownTimeChange,
}

impl<'a> GateRemark<'a> {
    /// The code under which the remark is reported. For a line, it is that of the most particular finding.
    pub fn code(&self) -> FindingCode {
        match self.reason {
            RemarkReason::Line(line) => codes_of(line).last().unwrap_or(FindingCode::AddressConflict),
            RemarkReason::Finding(finding) => finding.code(),
            RemarkReason::UnknownRatio
            | RemarkReason::UnknownSaving
            | RemarkReason::UnknownBaseline
            | RemarkReason::UnknownTimeChange => FindingCode::NotMeasured,
            RemarkReason::Slowdown(_) => FindingCode::Slowdown,
        }
    }

    pub fn line(&self) -> Option<&'a LineSummary> {
        if let RemarkReason::Line(line) = self.reason { Some(line) } else { None }
    }

    /// The source line at which to annotate the remark, if it has one.
    pub fn location(&self) -> Option<&'a Location> {
        match self.reason {
            RemarkReason::Line(line) => line.place.location(),
            RemarkReason::Finding(finding) => finding.fault()?.places.first()?.location(),
            RemarkReason::Slowdown(_) => self.analysis.lines.first()?.place.location(),
            _ => None,
        }
    }
}

/// What the gate makes of one launch.
enum LaunchOutcome<'a> {
    Passes,
    Fails(Vec<RemarkReason<'a>>),
    Unknown(RemarkReason<'a>),
}

/// Holds every kernel of a run to the gate. Returns an error only if a `--pair` names a kernel that does not exist.
pub fn check<'a>(diagnosis: &'a Diagnosis<'a>, gate: &Gate<'a>) -> Result<GateResult<'a>, UnknownKernel> {
    let old = match gate.baseline {
        Some(baseline) => ComparedKernel::all(baseline, gate.pairs.iter().map(|pair| &pair.before)),
        None => Vec::new(),
    };
    let kernels = ComparedKernel::all(diagnosis, gate.pairs.iter().map(|pair| &pair.after));
    check_pairs(&old, &kernels, gate.pairs)?;
    let predictions = diagnosis.launches.iter().filter_map(|analysis| analysis.launch.prediction.as_ref());
    let mut result = GateResult {
        status: GateStatus::Passed,
        launches: diagnosis.launches.len(),
        predicted: predictions.clone().count(),
        unbounded: predictions.filter(|prediction| prediction.least_dynamic_bytes.is_some()).count(),
        tolerated: 0,
        violations: Vec::new(),
        undetermined: Vec::new(),
        input_errors: gate.input_errors,
    };
    for (&kernel, counterpart) in kernels.iter().zip(counterparts(&old, &kernels, gate.pairs)) {
        result.add_kernel(gate, kernel, counterpart.map(|position| old[position]));
    }
    if !result.violations.is_empty() {
        result.status = GateStatus::Failed;
    } else if !result.undetermined.is_empty() || !gate.input_errors.is_empty() {
        result.status = GateStatus::Undetermined;
    }
    Ok(result)
}

impl<'a> GateResult<'a> {
    /// Judges one kernel, against its `earlier` counterpart in the baseline if it has one, and records the remarks.
    fn add_kernel(&mut self, gate: &Gate<'_>, kernel: ComparedKernel<'a>, earlier: Option<ComparedKernel<'a>>) {
        let is_new_kernel = gate.baseline.is_some() && earlier.is_none();
        let mut of_launches =
            kernel.beside(earlier).map(|(analysis, earlier)| (analysis, gate.judge(analysis, earlier)));
        // Repeated launches would repeat their remarks, so the first that does not pass stands for all.
        let of_conflicts = of_launches.find(|(_, outcome)| !matches!(outcome, LaunchOutcome::Passes));
        let of_time = earlier.map(|earlier| (kernel.worst(), gate.judge_time(earlier, kernel)));
        let earlier_remarks = self.remarks();
        for (analysis, outcome) in of_conflicts.into_iter().chain(of_time) {
            match outcome {
                LaunchOutcome::Passes => {}
                LaunchOutcome::Fails(reasons) => {
                    self.violations.extend(reasons.into_iter().map(|reason| GateRemark {
                        analysis,
                        reason,
                        is_new_kernel,
                    }));
                }
                // A kernel that already has a remark is not listed as undetermined on top of it.
                LaunchOutcome::Unknown(_) if self.remarks() > earlier_remarks => {}
                LaunchOutcome::Unknown(reason) => {
                    self.undetermined.push(GateRemark { analysis, reason, is_new_kernel: false });
                }
            }
        }
        let has_conflicts = kernel.launches().any(|analysis| analysis.verdict() == Verdict::AddressConflicts);
        if has_conflicts && self.remarks() == earlier_remarks {
            self.tolerated += 1;
        }
    }

    /// The number of remarks so far, of both kinds.
    fn remarks(&self) -> usize {
        self.violations.len() + self.undetermined.len()
    }
}

impl Gate<'_> {
    fn ignores(&self, code: FindingCode) -> bool {
        self.ignore.contains(&code)
    }

    /// Whether all of a launch's excess is allowed, because it costs too little or because of an ignored finding.
    fn excuses_launch(&self, analysis: &LaunchAnalysis<'_>) -> bool {
        let is_cheap = self.min_saving.zip(analysis.savings.excess_cost).is_some_and(|(least, cost)| cost.high < least);
        let is_ignored = [FindingCode::HiddenConflict, FindingCode::ClosedLibrary]
            .into_iter()
            .any(|code| analysis.has(code) && self.ignores(code));
        is_cheap || is_ignored || self.ignores(FindingCode::AddressConflict)
    }

    /// Whether an ignored finding covers the line. Ignoring `data-dependent` covers it only if data decides all of its
    /// excess.
    fn excuses(&self, line: &LineSummary) -> bool {
        let is_all_data = line.causes().all(|cause| matches!(cause, Cause::DataDependent { .. }));
        codes_of(line).any(|code| self.ignores(code) && (code != FindingCode::DataDependent || is_all_data))
    }

    /// The outcome for a launch that lacks the data to be judged. It passes only if `not-measured` is ignored.
    fn unknown<'a>(&self, reason: RemarkReason<'a>) -> LaunchOutcome<'a> {
        if self.ignores(FindingCode::NotMeasured) { LaunchOutcome::Passes } else { LaunchOutcome::Unknown(reason) }
    }

    /// Judges one launch on its faults and its conflicts. A launch that does not fail is undetermined if it has a fault
    /// that may not happen, or a gap in its prediction that could hide a conflict.
    fn judge<'a>(
        &self,
        analysis: &'a LaunchAnalysis<'a>,
        earlier: Option<&'a LaunchAnalysis<'a>>,
    ) -> LaunchOutcome<'a> {
        let (mut faults, mut uncertain) = (Vec::new(), None);
        for finding in analysis.findings.iter().filter(|finding| !self.ignores(finding.code())) {
            match finding {
                _ if finding.is_sure_fault() => faults.push(RemarkReason::Finding(finding)),
                _ if finding.fault().is_some() => uncertain = Some(finding),
                Finding::NotPredicted(reason) if reason.is_for_data() && self.ignores(FindingCode::DataDependent) => {}
                Finding::NotPredicted(reason) if reason.hides_conflicts() => uncertain = uncertain.or(Some(finding)),
                _ => {}
            }
        }
        match (self.judge_conflicts(analysis, earlier), uncertain) {
            (LaunchOutcome::Fails(conflicts), _) => LaunchOutcome::Fails([faults, conflicts].concat()),
            _ if !faults.is_empty() => LaunchOutcome::Fails(faults),
            (_, Some(uncertain)) => LaunchOutcome::Unknown(RemarkReason::Finding(uncertain)),
            (outcome, None) => outcome,
        }
    }

    /// Judges a kernel's time against the baseline. Without `max_slowdown`, only an edit that removed conflicts or
    /// split vectors can fail.
    fn judge_time<'a>(&self, earlier: ComparedKernel<'_>, later: ComparedKernel<'_>) -> LaunchOutcome<'a> {
        // A fault is reported by itself, and the time of a faulty kernel means nothing.
        if self.ignores(FindingCode::Slowdown) || later.worst().sure_fault().is_some() {
            return LaunchOutcome::Passes;
        }
        let diff = kernel_diff(Some(earlier), Some(later));
        let fails = match (self.max_slowdown, diff.time_change) {
            (Some(most), Some(time_change)) if is_same_gpu(earlier.worst().launch, later.worst().launch) => {
                -time_change.saved() > most
            }
            (Some(_), _) => return self.unknown(RemarkReason::UnknownTimeChange),
            // More conflicts are judged line by line, in `judge_conflicts`, which applies the gate's limits.
            (None, _) if diff.conflicts == KernelChange::Regressed => false,
            (None, _) => {
                let is_of_layout = diff.conflicts == KernelChange::Improved || !diff.splits.is_empty();
                diff.change == KernelChange::Regressed && is_of_layout
            }
        };
        if fails { LaunchOutcome::Fails(vec![RemarkReason::Slowdown(Arc::new(diff))]) } else { LaunchOutcome::Passes }
    }

    /// Judges the excess of one launch. With an `earlier` launch, only the lines that got worse count.
    fn judge_conflicts<'a>(
        &self,
        analysis: &'a LaunchAnalysis<'a>,
        earlier: Option<&'a LaunchAnalysis<'a>>,
    ) -> LaunchOutcome<'a> {
        let figures = &analysis.figures;
        // This is the reason to give if the launch turns out to lack the data for a judgement.
        let missing = match analysis.finding(FindingCode::NotMeasured) {
            _ if analysis.is_predicted() => RemarkReason::UnknownSaving,
            Some(finding) => RemarkReason::Finding(finding),
            None => RemarkReason::UnknownRatio,
        };
        if figures.verdict == Verdict::Undetermined && !analysis.is_predicted() {
            return self.unknown(missing);
        }
        let Some(conflict) = analysis.finding(FindingCode::AddressConflict) else { return LaunchOutcome::Passes };
        if self.excuses_launch(analysis) {
            return LaunchOutcome::Passes;
        }
        let has_lines = !analysis.lines.is_empty();
        let mut lines: Vec<_> = match earlier.map(|earlier| (earlier, change(earlier, analysis))) {
            None => analysis.conflicted_lines().collect(),
            Some((earlier, KernelChange::Regressed)) => worse_lines(earlier, analysis),
            // A gain elsewhere does not excuse a line that got worse.
            Some((earlier, KernelChange::Improved)) if has_lines && !earlier.lines.is_empty() => {
                worse_lines(earlier, analysis)
            }
            // The total of this compiled code is unknown, but none of its known lines got worse. `judge` reports any
            // gap in the prediction.
            Some((earlier, KernelChange::Unknown)) if analysis.is_predicted() && !earlier.lines.is_empty() => {
                return LaunchOutcome::Passes;
            }
            Some((_, KernelChange::Unknown)) => return self.unknown(RemarkReason::UnknownBaseline),
            Some(_) => return LaunchOutcome::Passes,
        };

        let too_high = |ratio: Option<f64>| self.max_ratio.zip(ratio).is_none_or(|(most, ratio)| ratio > most);
        lines.retain(|line| !self.excuses(line) && too_high(line.ratio()));
        if has_lines && lines.is_empty() {
            return LaunchOutcome::Passes;
        }
        let is_ratio_known = if has_lines {
            lines.iter().all(|line| line.ratio().is_some())
        } else {
            // The launch's own ratio can prove that a line's is too high, but not that none is.
            figures.cost.and_then(|cost| cost.ratio()).is_some_and(|ratio| too_high(Some(ratio)))
        };
        if (self.max_ratio.is_some() && !is_ratio_known)
            || (self.min_saving.is_some() && analysis.savings.excess_cost.is_none())
        {
            self.unknown(missing)
        } else if has_lines {
            LaunchOutcome::Fails(lines.into_iter().map(RemarkReason::Line).collect())
        } else {
            LaunchOutcome::Fails(vec![RemarkReason::Finding(conflict)])
        }
    }
}
