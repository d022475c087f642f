//! This is one source line of a launch in the JSON: its counts, and the same sentences that `explain` prints for it.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;

use super::counts::CountsJson;
use crate::analysis::explain::{self, FindingCode, findings};
use crate::gpu::Estimate;
use crate::profile::Offset;
use crate::render::cause;

/// A line that a person would edit. Without line information, each instruction is one.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Line {
    pub(crate) file: Option<Arc<str>>,
    pub(crate) line: Option<u32>,
    /// The instruction's offset, where it stands in for a line.
    pub(crate) offset: Option<Offset>,
    /// The source text, or else that instruction.
    pub(crate) text: Option<Arc<str>>,
    pub(crate) requests: Option<u64>,
    #[serde(flatten)]
    pub(crate) cost: CountsJson,
    /// Excess that replay shows and the Source page does not; null where replay found none or did not run.
    pub(crate) hidden_excess: Option<u64>,
    /// The lines, with this one, whose calls the line table cannot tell apart. Only their sum is sure.
    pub(crate) shares_figures_with: Arc<[u32]>,
    /// Its fraction of the launch's excess. It is null only in a predicted launch.
    pub(crate) share: Option<f64>,
    /// What removing its excess alone saves.
    pub(crate) time_saved: Option<Estimate>,
    /// The counts, in words.
    pub(crate) summary: String,
    /// Why it has excess, in words.
    pub(crate) cause: Option<String>,
    /// The findings that concern it.
    pub(crate) codes: Vec<FindingCode>,
}

impl Line {
    pub(super) fn new(line: &explain::LineSummary) -> Self {
        Self {
            file: line.place.file().cloned(),
            line: line.place.line(),
            offset: line.place.offset(),
            text: line.text.clone(),
            requests: line.requests,
            cost: CountsJson::new(line.cost, line.is_total),
            hidden_excess: Some(line.hidden_excess()).filter(|&excess| excess > 0 && line.is_total),
            shares_figures_with: line.neighbours.clone(),
            share: line.share,
            time_saved: line.time_saved,
            summary: cause::summary(line),
            cause: cause::of_line(line),
            codes: findings::codes_of(line).collect(),
        }
    }

    /// The path that the compiler saw, if the kernel has line information.
    pub fn file(&self) -> Option<&str> {
        self.file.as_deref()
    }

    /// Its number in that file, counted from 1.
    pub fn line(&self) -> Option<u32> {
        self.line
    }

    /// The source text, or without line information the instruction.
    pub fn text(&self) -> Option<&str> {
        self.text.as_deref()
    }

    /// Its wavefronts above the ideal, unless an unknown decides a prediction of them.
    pub fn excess(&self) -> Option<u64> {
        self.cost.excess
    }

    /// Why it has excess, in words for a person. They may change from release to release.
    pub fn cause(&self) -> Option<&str> {
        self.cause.as_deref()
    }
}
