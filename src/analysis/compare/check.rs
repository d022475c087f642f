//! Whether a run passes the gate.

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

/// By default any excess fails.
#[derive(Default)]
pub struct Gate<'a> {
    /// A line may take this multiple of its ideal.
    pub max_ratio: Option<f64>,
    /// A launch passes if its excess costs less than this fraction of its time, even at the top of the range.
    pub min_saving: Option<f64>,
    /// A kernel may take this fraction more time than in the baseline, whatever the reason.
    pub max_slowdown: Option<f64>,
    pub ignore: &'a [FindingCode],
    /// If given, only what got worse since then fails.
    pub baseline: Option<&'a Diagnosis<'a>>,
    pub pairs: &'a [RenamedKernel],
    /// Why launches may be missing. With any of these, nothing passes.
    pub input_errors: &'a [String],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum GateStatus {
    Passed,
    Failed,
    /// Nothing failed, but some launch is missing or lacks the data to judge it.
    Undetermined,
}

pub struct GateResult<'a> {
    pub status: GateStatus,
    pub launches: usize,
    /// How many of them are compiled code.
    pub predicted: usize,
    /// How many of those have dynamic shared memory of an unknown size.
    pub unbounded: usize,
    /// Kernels that pass although they have address conflicts.
    pub tolerated: usize,
    pub violations: Vec<GateRemark<'a>>,
    pub undetermined: Vec<GateRemark<'a>>,
    pub input_errors: &'a [String],
}

/// About one line of a kernel, or about all of it.
pub struct GateRemark<'a> {
    pub analysis: &'a LaunchAnalysis<'a>,
    pub reason: RemarkReason<'a>,
    /// Whether it fails because the baseline has no such kernel.
    pub is_new_kernel: bool,
}

#[derive(Clone)]
pub enum RemarkReason<'a> {
    Line(&'a LineSummary),
    Finding(&'a Finding),
    /// The input has the excess but not the ideal.
    UnknownRatio,
    /// Compiled code has no time to save.
    UnknownSaving,
    /// The baseline lacks the Source counters.
    UnknownBaseline,
    /// It takes more time or more wavefronts than in the baseline.
    Slowdown(Arc<KernelDiff>),
    /// Its time cannot be compared with the baseline's.
    UnknownTimeChange,
}

impl<'a> GateRemark<'a> {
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

pub fn check<'a>(diagnosis: &'a Diagnosis<'a>, gate: &Gate<'a>) -> Result<GateResult<'a>, UnknownKernel> {
    let old = gate
        .baseline
        .map(|baseline| ComparedKernel::all(baseline, gate.pairs.iter().map(|pair| &pair.before)))
        .unwrap_or_default();
    let kernels = ComparedKernel::all(diagnosis, gate.pairs.iter().map(|pair| &pair.after));
    check_pairs(&old, &kernels, gate.pairs)?;
    let (mut violations, mut undetermined, mut tolerated) = (Vec::new(), Vec::new(), 0);
    for (&kernel, counterpart) in kernels.iter().zip(counterparts(&old, &kernels, gate.pairs)) {
        let is_new_kernel = gate.baseline.is_some() && counterpart.is_none();
        let earlier = counterpart.map(|position| old[position]);
        let mut of_launches =
            kernel.beside(earlier).map(|(analysis, earlier)| (analysis, gate.judge(analysis, earlier)));
        // Alike launches would repeat each other, so the first that does not pass speaks for all.
        let of_conflicts = of_launches.find(|(_, judgement)| !matches!(judgement, LaunchOutcome::Passes));
        let of_time = earlier.map(|earlier| (kernel.worst(), gate.judge_time(earlier, kernel)));
        let known = violations.len() + undetermined.len();
        for (analysis, judgement) in of_conflicts.into_iter().chain(of_time) {
            match judgement {
                LaunchOutcome::Passes => {}
                LaunchOutcome::Fails(reasons) => {
                    violations.extend(reasons.into_iter().map(|reason| GateRemark { analysis, reason, is_new_kernel }));
                }
                LaunchOutcome::Unknown(_) if violations.len() + undetermined.len() > known => {}
                LaunchOutcome::Unknown(reason) => {
                    undetermined.push(GateRemark { analysis, reason, is_new_kernel: false })
                }
            }
        }
        let has_conflicts = kernel.launches().any(|analysis| analysis.verdict() == Verdict::AddressConflicts);
        tolerated += usize::from(has_conflicts && violations.len() + undetermined.len() == known);
    }
    let status = match (violations.is_empty(), undetermined.is_empty() && gate.input_errors.is_empty()) {
        (false, _) => GateStatus::Failed,
        (true, false) => GateStatus::Undetermined,
        (true, true) => GateStatus::Passed,
    };
    let predicted = diagnosis.launches.iter().filter(|analysis| analysis.is_predicted()).count();
    let lacks_size = |analysis: &&LaunchAnalysis<'_>| {
        analysis.launch.prediction.as_ref().is_some_and(|prediction| prediction.least_dynamic_bytes.is_some())
    };
    let unbounded = diagnosis.launches.iter().filter(lacks_size).count();
    Ok(GateResult {
        status,
        unbounded,
        launches: diagnosis.launches.len(),
        predicted,
        tolerated,
        violations,
        undetermined,
        input_errors: gate.input_errors,
    })
}

impl Gate<'_> {
    fn ignores(&self, code: FindingCode) -> bool {
        self.ignore.contains(&code)
    }

    /// That data decides one part of a line's excess does not excuse the rest.
    fn excuses(&self, line: &LineSummary) -> bool {
        let is_all_data = line.causes().all(|cause| matches!(cause, Cause::DataDependent { .. }));
        codes_of(line).any(|code| self.ignores(code) && (code != FindingCode::DataDependent || is_all_data))
    }

    fn unknown<'a>(&self, reason: RemarkReason<'a>) -> LaunchOutcome<'a> {
        if self.ignores(FindingCode::NotMeasured) { LaunchOutcome::Passes } else { LaunchOutcome::Unknown(reason) }
    }

    fn judge<'a>(
        &self,
        analysis: &'a LaunchAnalysis<'a>,
        earlier: Option<&'a LaunchAnalysis<'a>>,
    ) -> LaunchOutcome<'a> {
        let (mut faults, mut doubt) = (Vec::new(), None);
        for finding in analysis.findings.iter().filter(|finding| !self.ignores(finding.code())) {
            match finding {
                _ if finding.is_sure_fault() => faults.push(RemarkReason::Finding(finding)),
                _ if finding.fault().is_some() => doubt = Some(finding),
                Finding::NotPredicted(lack) if lack.is_for_data() && self.ignores(FindingCode::DataDependent) => {}
                Finding::NotPredicted(lack) if lack.hides_conflicts() => doubt = doubt.or(Some(finding)),
                _ => {}
            }
        }
        match (self.judge_conflicts(analysis, earlier), doubt) {
            (LaunchOutcome::Fails(conflicts), _) => LaunchOutcome::Fails([faults, conflicts].concat()),
            _ if !faults.is_empty() => LaunchOutcome::Fails(faults),
            (_, Some(doubt)) => LaunchOutcome::Unknown(RemarkReason::Finding(doubt)),
            (judgement, None) => judgement,
        }
    }

    /// Without a limit, only a change to the use of shared memory can fail.
    fn judge_time<'a>(&self, earlier: ComparedKernel<'_>, later: ComparedKernel<'_>) -> LaunchOutcome<'a> {
        // A fault is told by itself, and has no time.
        if self.ignores(FindingCode::Slowdown) || later.worst().sure_fault().is_some() {
            return LaunchOutcome::Passes;
        }
        let diff = kernel_diff(Some(earlier), Some(later));
        let fails = match (self.max_slowdown, diff.time_change) {
            (Some(most), Some(time_change)) if is_same_gpu(earlier.worst().launch, later.worst().launch) => {
                -time_change.saved() > most
            }
            (Some(_), _) => return self.unknown(RemarkReason::UnknownTimeChange),
            // More conflicts are judged line by line, with what the flags allow.
            (None, _) if diff.conflicts == KernelChange::Regressed => false,
            (None, _) => {
                let is_of_layout = diff.conflicts == KernelChange::Improved || !diff.splits.is_empty();
                diff.change == KernelChange::Regressed && is_of_layout
            }
        };
        if fails { LaunchOutcome::Fails(vec![RemarkReason::Slowdown(Arc::new(diff))]) } else { LaunchOutcome::Passes }
    }

    fn judge_conflicts<'a>(
        &self,
        analysis: &'a LaunchAnalysis<'a>,
        earlier: Option<&'a LaunchAnalysis<'a>>,
    ) -> LaunchOutcome<'a> {
        let figures = &analysis.figures;
        let missing = match analysis.finding(FindingCode::NotMeasured) {
            _ if analysis.is_predicted() => RemarkReason::UnknownSaving,
            Some(finding) => RemarkReason::Finding(finding),
            None => RemarkReason::UnknownRatio,
        };
        if figures.verdict == Verdict::Undetermined && !analysis.is_predicted() {
            return self.unknown(missing);
        }
        let Some(conflict) = analysis.finding(FindingCode::AddressConflict) else { return LaunchOutcome::Passes };
        let is_cheap = self.min_saving.zip(analysis.savings.excess_cost).is_some_and(|(least, cost)| cost.high < least);
        let is_excused = [FindingCode::HiddenConflict, FindingCode::ClosedLibrary]
            .into_iter()
            .any(|code| analysis.has(code) && self.ignores(code));
        if is_cheap || is_excused || self.ignores(FindingCode::AddressConflict) {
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
        if self.max_ratio.is_some() && !is_ratio_known
            || self.min_saving.is_some() && analysis.savings.excess_cost.is_none()
        {
            self.unknown(missing)
        } else if has_lines {
            LaunchOutcome::Fails(lines.into_iter().map(RemarkReason::Line).collect())
        } else {
            LaunchOutcome::Fails(vec![RemarkReason::Finding(conflict)])
        }
    }
}
