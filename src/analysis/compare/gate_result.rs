//! Holds what `check` found: the status of the run, and a remark for each line or kernel that fails or cannot be judged.
//! `render::check` words it.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;

use super::conflicts::LineDoubt;
use super::diff::KernelDiff;
use crate::analysis::explain::findings::codes_of;
use crate::analysis::explain::{Finding, FindingCode, LaunchAnalysis, LineSummary};
use crate::profile::{Launch, Location, Profile};

/// The outcome of the gate for a whole run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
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
    /// How many kernels pass although they have address conflicts that cost time.
    pub tolerated: usize,
    /// Whether the run was compared with a baseline.
    pub has_baseline: bool,
    /// How many kernels pass although a line got worse, because they gained much more elsewhere.
    pub outweighed: usize,
    /// A launch of each kernel that only the baseline has. A new kernel may be one of these, renamed.
    pub vanished: Vec<&'a Launch>,
    /// The compiled inputs that have no usable code for some of their kernels. Each one's `fault` says which.
    pub incomplete_code: Vec<&'a Profile>,
    pub violations: Vec<GateRemark<'a>>,
    pub undetermined: Vec<GateRemark<'a>>,
    pub input_errors: &'a [String],
}

/// One reason why a kernel fails or cannot be judged. It is about one line, or about the whole kernel.
pub struct GateRemark<'a> {
    pub analysis: &'a LaunchAnalysis<'a>,
    pub reason: RemarkReason<'a>,
    /// Whether there is a baseline, and it has no such kernel.
    pub is_new_kernel: bool,
}

/// What a [`GateRemark`] is about.
#[derive(Clone)]
pub enum RemarkReason<'a> {
    /// This line has more excess than the gate allows.
    Line(&'a LineSummary),
    /// This line conflicts as it did in the baseline, but more often. `growth` is its excess as a multiple of that in
    /// the baseline, if both are known.
    BusierLine { line: &'a LineSummary, growth: Option<f64> },
    /// This line may be worse than in the baseline.
    DoubtfulLine(&'a LineSummary, LineDoubt),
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

impl<'a> RemarkReason<'a> {
    pub(super) fn line(&self) -> Option<&'a LineSummary> {
        match *self {
            Self::Line(line) | Self::BusierLine { line, .. } | Self::DoubtfulLine(line, _) => Some(line),
            _ => None,
        }
    }
}

impl<'a> GateRemark<'a> {
    /// The code under which the remark is reported. For a line, it is that of the most particular finding.
    pub fn code(&self) -> FindingCode {
        match self.reason {
            RemarkReason::Line(line) | RemarkReason::BusierLine { line, .. } => {
                codes_of(line).last().unwrap_or(FindingCode::AddressConflict)
            }
            RemarkReason::DoubtfulLine(..) => FindingCode::NotPredicted,
            RemarkReason::Finding(finding) => finding.code(),
            RemarkReason::UnknownRatio
            | RemarkReason::UnknownSaving
            | RemarkReason::UnknownBaseline
            | RemarkReason::UnknownTimeChange => FindingCode::NotMeasured,
            RemarkReason::Slowdown(_) => FindingCode::Slowdown,
        }
    }

    pub fn line(&self) -> Option<&'a LineSummary> {
        self.reason.line()
    }

    /// Whether the remark is about compiled code that is only assumed to have the block of a profiled launch.
    pub fn assumes_block(&self) -> bool {
        let prediction = self.analysis.launch.prediction.as_ref();
        prediction.and_then(|prediction| prediction.like.as_ref()).is_some_and(|like| like.gave_block)
    }

    /// The source line at which to annotate the remark, if it has one.
    pub fn location(&self) -> Option<&'a Location> {
        match self.reason {
            RemarkReason::Finding(finding) => finding.fault()?.places.first()?.location(),
            RemarkReason::Slowdown(_) => self.analysis.lines.first()?.place.location(),
            _ => self.line()?.place.location(),
        }
    }
}
