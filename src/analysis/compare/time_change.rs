//! How a kernel's time has changed.

use super::effects;
use super::matching::ComparedKernel;
use crate::gpu::Estimate;
use crate::profile::Launch;

/// Two runs of one program differ by up to this share of their time.
const NOISE: f64 = 0.03;

/// Shares of the earlier time that are saved; negative for a slowdown.
#[derive(Clone, Copy, Debug)]
pub enum TimeChange {
    Measured {
        saved: f64,
        trend: Trend,
    },
    /// For compiled code.
    Expected {
        saving: Estimate,
        trend: Trend,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trend {
    Slower,
    /// Within the noise, on another GPU, or at another clock.
    Unclear,
    Faster,
}

impl TimeChange {
    /// None unless both have one shape, and so presumably one problem.
    pub fn of(old: ComparedKernel<'_>, new: ComparedKernel<'_>) -> Option<Self> {
        let (before, after) = (old.worst(), new.worst());
        if !effects::is_same_shape(before, after) {
            return None;
        } else if after.is_predicted() {
            let is_comparable = before.launch.arch == after.launch.arch && after.faults().next().is_none();
            let saving = if is_comparable { effects::expected_saving(before, after) } else { None }?;
            // Where addresses are guessed, only what holds for all guesses is a trend.
            let is_clear = after.launch.has_totals() || trend(saving.low) == trend(saving.high);
            return Some(Self::Expected {
                saving,
                trend: if is_clear { trend(saving.estimate) } else { Trend::Unclear },
            });
        }
        let (was, is) =
            (old.duration_ns().filter(|&ns| ns > 0)? as f64, new.duration_ns().filter(|&ns| ns > 0)? as f64);
        let saved = 1.0 - is / was;
        // A clock that was locked in one run alone changes the time and leaves the cycles.
        let in_cycles = cycles(old).zip(cycles(new)).map_or(saved, |(was, is)| 1.0 - is / was);
        let is_clear =
            is_same_gpu(before.launch, after.launch) && saved * in_cycles > 0.0 && in_cycles.abs() > NOISE / 2.0;
        let trend = if is_clear { trend(saved) } else { Trend::Unclear };
        Some(Self::Measured { saved, trend })
    }

    pub fn saved(self) -> f64 {
        match self {
            Self::Measured { saved, .. } => saved,
            Self::Expected { saving, .. } => saving.estimate,
        }
    }

    pub fn trend(self) -> Trend {
        match self {
            Self::Measured { trend, .. } | Self::Expected { trend, .. } => trend,
        }
    }
}

fn trend(saved: f64) -> Trend {
    if saved > NOISE {
        Trend::Faster
    } else if saved < -NOISE {
        Trend::Slower
    } else {
        Trend::Unclear
    }
}

fn cycles(kernel: ComparedKernel<'_>) -> Option<f64> {
    kernel.median(|analysis| Some(analysis.launch.metrics.elapsed_cycles()? as u64)).map(|cycles| cycles as f64)
}

/// Pages may not name their GPU.
pub fn is_same_gpu(a: &Launch, b: &Launch) -> bool {
    a.device.as_ref().zip(b.device.as_ref()).is_none_or(|(a, b)| a == b)
        && a.arch.zip(b.arch).is_none_or(|(a, b)| a == b)
}
