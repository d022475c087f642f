//! Describes a conflict that gets no patch: what is in the way, and what its author can do instead.

use super::outcome::Rejection;
use super::verification::Mismatch;
use crate::analysis::explain::{LaunchAnalysis, LineSummary};
use crate::fix::{Adjustment, LayoutFix};
use crate::gpu::Estimate;
use crate::profile::Launch;

/// A conflict that gets no patch, with the reason and any advice.
pub struct Unpatched<'a> {
    pub analysis: &'a LaunchAnalysis<'a>,
    pub obstacle: PatchObstacle<'a>,
    /// The best layout for the conflict's array, whether or not it is still advised.
    pub best: Option<&'a LayoutFix>,
    /// A layout that the author could apply by hand.
    pub advice: Option<&'a LayoutFix>,
    /// The share of the launch's time that the advice saves. Without advice it is that of `best`, or else what the
    /// conflict costs.
    pub time_saved: Option<Estimate>,
}

/// An array that gets no patch.
pub struct RefusedArray<'a> {
    /// The fix that `obstacle` is about.
    pub best: &'a LayoutFix,
    pub obstacle: PatchObstacle<'a>,
    /// The layouts that a build has shown to be wrong or no faster.
    pub refuted: Vec<&'a LayoutFix>,
}

impl<'a> RefusedArray<'a> {
    pub fn new(best: &'a LayoutFix, obstacle: PatchObstacle<'a>) -> Self {
        Self { best, obstacle, refuted: Vec::new() }
    }
}

/// Why a conflict gets no patch.
#[derive(Debug)]
pub enum PatchObstacle<'a> {
    /// The layout could not be written as an edit. Either the source is missing, or `LayoutFix::cautions` has the
    /// reason.
    NotWritten,
    /// No layout was found for these `lines`. The `fruitless` adjustments were compiled, and are not expected to be faster.
    NoLayout { lines: Vec<&'a LineSummary>, fruitless: Vec<&'a Adjustment> },
    /// This file is not under the project's root.
    NotInRoot(String),
    /// This file has changed since it was compiled.
    Changed(String),
    /// Several files under the root are equally like the compiled one.
    Ambiguous(String),
    /// The file to change was generated from a Python string that was not found.
    Generated,
    /// The edit is only made once a compiler has checked it.
    NeedsCompiler,
    /// Together with the kernel's other fixes, the fix would exceed a limit on shared memory or change the same text.
    NoRoom,
    /// Another patch changes the same text, or the same kernel.
    Clash,
    /// This other launch of the same source has no such conflict, and would only pay for the new index arithmetic.
    Bystander(&'a Launch),
    /// The unpatched source does not compile to the profiled kernel.
    Mismatch(Mismatch),
    /// The patch was compiled, and failed a check.
    Rejected(Rejection),
}
