//! Whether a run passes the gate.

use std::sync::Arc;

use serde::Serialize;

use super::diff::{Change, UnknownKernel, change, check_pairs, worse_lines};
use super::matching::{Kernel, Pair, counterparts};
use crate::diagnose::{Answer, Code, Line, Report, Verdict};
use crate::profile::Location;

/// By default any excess fails.
#[derive(Default)]
pub struct Gate<'a> {
    /// A line may take this multiple of its ideal.
    pub max_ratio: Option<f64>,
    /// A launch passes if fixing it would save less than this fraction of its time.
    pub min_saving: Option<f64>,
    pub ignore: &'a [Code],
    /// If given, only what got worse since then fails.
    pub baseline: Option<&'a Report>,
    pub pairs: &'a [Pair],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Passed,
    Failed,
    /// Nothing failed, but some launch lacks the data to judge it.
    Undetermined,
}

#[derive(Debug, Serialize)]
pub struct Outcome {
    schema: u32,
    pub status: Status,
    pub launches: usize,
    /// Kernels that pass although they have address conflicts.
    pub tolerated: usize,
    pub violations: Vec<Remark>,
    pub undetermined: Vec<Remark>,
}

/// About one line of a kernel, or about all of it.
#[derive(Debug, Serialize)]
pub struct Remark {
    pub input: String,
    pub id: u32,
    pub kernel: Arc<str>,
    #[serde(flatten)]
    pub location: Option<Location>,
    pub code: Code,
    pub message: String,
}

impl Remark {
    fn new(answer: &Answer, code: Code, location: Option<Location>, message: String) -> Self {
        Self { input: answer.input.clone(), id: answer.id, kernel: answer.kernel.clone(), location, code, message }
    }

    fn of_launch(answer: &Answer, code: Code) -> Self {
        let message =
            answer.findings.iter().find(|finding| finding.code == code).map(|finding| finding.message.clone());
        Self::new(
            answer,
            code,
            None,
            message.unwrap_or_else(|| "The input has the excess but not the ideal, so its ratio is unknown.".into()),
        )
    }

    fn of_line(answer: &Answer, line: &Line) -> Self {
        let fix = answer.fixes_of(line).next().map(|fix| format!("Fix: {}.", fix.change));
        let place = line.location().is_none().then(|| format!("At {}:", line.label()));
        let sentences: Vec<_> =
            [place, Some(line.summary.clone()), line.cause.clone(), fix].into_iter().flatten().collect();
        Self::new(
            answer,
            line.codes.last().copied().unwrap_or(Code::AddressConflict),
            line.location(),
            sentences.join(" "),
        )
    }
}

pub fn check(report: &Report, gate: &Gate<'_>) -> Result<Outcome, UnknownKernel> {
    let old = gate
        .baseline
        .map(|baseline| Kernel::all(baseline, gate.pairs.iter().map(|pair| &pair.before)))
        .unwrap_or_default();
    let kernels = Kernel::all(report, gate.pairs.iter().map(|pair| &pair.after));
    check_pairs(&old, &kernels, gate.pairs)?;
    let (mut violations, mut undetermined, mut tolerated) = (Vec::new(), Vec::new(), 0);
    for (kernel, earlier) in kernels.iter().zip(counterparts(&old, &kernels, gate.pairs)) {
        // Alike launches would repeat each other, so the first that fails speaks for all.
        let mut judged = kernel.beside(earlier.map(|n| old[n])).map(|(answer, earlier)| gate.judge(answer, earlier));
        match judged.find(|judgement| !judgement.as_ref().is_ok_and(Vec::is_empty)) {
            Some(Ok(remarks)) => violations.extend(remarks),
            Some(Err(remark)) => undetermined.push(*remark),
            None => {
                tolerated += usize::from(kernel.launches().any(|answer| answer.verdict == Verdict::AddressConflicts))
            }
        }
    }
    let status = match (violations.is_empty(), undetermined.is_empty()) {
        (false, _) => Status::Failed,
        (true, false) => Status::Undetermined,
        (true, true) => Status::Passed,
    };
    Ok(Outcome { schema: report.schema, status, launches: report.launches.len(), tolerated, violations, undetermined })
}

impl Gate<'_> {
    /// A launch's violations, or why it cannot be judged.
    fn judge(&self, answer: &Answer, earlier: Option<&Answer>) -> Result<Vec<Remark>, Box<Remark>> {
        let ignores = |code| self.ignore.contains(&code);
        let unknown = |remark: Remark| if ignores(Code::NotMeasured) { Ok(Vec::new()) } else { Err(Box::new(remark)) };
        if answer.verdict == Verdict::Undetermined {
            return unknown(Remark::of_launch(answer, Code::NotMeasured));
        }
        let is_cheap = self.min_saving.zip(answer.time_saved).is_some_and(|(least, saved)| saved.estimate < least);
        let is_hidden = answer.has(Code::HiddenConflict) && ignores(Code::HiddenConflict);
        if answer.verdict != Verdict::AddressConflicts || is_cheap || is_hidden || ignores(Code::AddressConflict) {
            return Ok(Vec::new());
        }
        let mut lines: Vec<_> = match earlier.map(|earlier| (earlier, change(earlier, answer))) {
            None => answer.conflicted_lines().collect(),
            Some((earlier, Change::Regressed)) => worse_lines(earlier, answer),
            // A gain elsewhere does not excuse a line that got worse.
            Some((earlier, Change::Improved)) if !earlier.lines.is_empty() && !answer.lines.is_empty() => {
                worse_lines(earlier, answer)
            }
            Some((_, Change::Unknown)) => {
                return unknown(Remark::new(
                    answer,
                    Code::NotMeasured,
                    None,
                    "It has address conflicts, and the baseline lacks the Source counters to compare them with.".into(),
                ));
            }
            Some(_) => return Ok(Vec::new()),
        };

        let too_high = |ratio: Option<f64>| self.max_ratio.zip(ratio).is_none_or(|(most, ratio)| ratio > most);
        lines.retain(|line| !line.codes.iter().any(|&code| ignores(code)) && too_high(line.cost.ratio()));
        // Without lines, the launch's own ratio can prove that one is too high, but not that none is.
        let whole = answer.lines.is_empty();
        let is_proven = answer.cost().and_then(|cost| cost.ratio()).is_some_and(|ratio| too_high(Some(ratio)));
        let lacks_ratio =
            self.max_ratio.is_some() && (whole && !is_proven || lines.iter().any(|line| line.cost.ratio().is_none()));
        if (whole || !lines.is_empty()) && (lacks_ratio || self.min_saving.is_some() && answer.time_saved.is_none()) {
            return unknown(Remark::of_launch(answer, Code::NotMeasured));
        }
        let of_lines = lines.into_iter().map(|line| Remark::of_line(answer, line));
        let mut remarks: Vec<_> =
            of_lines.chain(whole.then(|| Remark::of_launch(answer, Code::AddressConflict))).collect();
        if self.baseline.is_some() && earlier.is_none() {
            remarks.iter_mut().for_each(|remark| remark.message.push_str(" The kernel is not in the baseline."));
        }
        Ok(remarks)
    }
}
