//! Says whether a layout can be written into one array's source, and how.

use std::cell::RefCell;

use super::edit::{PitchRounding, PitchSwizzle, SourceEdit};
use super::layout::Layout;
use super::outcome::{Refusal, RefusalReason, Rewrite, RewriteResult};
use super::problem::LayoutProblem;
use super::rewrite::{self, BufferGroup, ProfiledFacts};
use crate::profile::Metric;

pub struct LayoutWriter<'a> {
    problem: &'a LayoutProblem<'a>,
    family: &'a Result<BufferGroup<'a>, Refusal>,
    tried: RefCell<Vec<(Layout, SourceEdit, RewriteResult<Rewrite>)>>,
}

/// None without the array's source.
pub fn family<'a>(problem: &LayoutProblem<'a>) -> Option<Result<BufferGroup<'a>, Refusal>> {
    let (source, declaration) = (problem.source?, problem.array.declaration.as_ref()?);
    let conflicted =
        problem.members().filter(|access| access.cost.excess > 0 || problem.hidden.contains_key(&access.id));
    let setting = ProfiledFacts {
        static_bytes: problem.launch.metrics.count(Metric::StaticShared).unwrap_or(0),
        dynamic_bytes: problem.launch.metrics.count(Metric::DynamicShared).unwrap_or(0),
        conflicted_lines: conflicted.flat_map(|access| access.site.chain.iter().cloned()).collect(),
        widest_bytes: problem.ops().iter().map(|op| op.bytes).max().unwrap_or(0),
    };
    let family = BufferGroup::new(source, &declaration.buffers, setting);
    // Another instance may run what this one does not, and one in another file is never compiled and priced.
    let unpriced = if source.launches.has_instances_elsewhere { problem.unvisited_use() } else { None };
    let doubt = declaration
        .doubt
        .clone()
        .or(unpriced.map(|location| Refusal { reason: RefusalReason::UnpricedInstance, location }));
    Some(family.and_then(|family| doubt.map_or(Ok(family), Err)))
}

impl<'a> LayoutWriter<'a> {
    pub fn new(problem: &'a LayoutProblem<'a>, family: &'a Result<BufferGroup<'a>, Refusal>) -> Self {
        Self { problem, family, tried: RefCell::default() }
    }

    /// The ways to say a layout, the most natural first.
    pub fn edits(&self, layout: Layout, rounding: impl FnOnce() -> Option<PitchRounding>) -> Vec<SourceEdit> {
        let plain = SourceEdit::choose(self.problem.array, layout);
        let (SourceEdit::PadFlat { row_bytes, pad_bytes, .. }, Ok(family)) = (&plain, self.family) else {
            return vec![rounding().map_or(plain, SourceEdit::RoundPitch)];
        };
        let element_bytes = family.first().element_bytes;
        let Some((pitch, is_constant)) = rewrite::pitch(family, *row_bytes) else { return vec![plain] };
        let (before, after) = (row_bytes / element_bytes, (row_bytes + pad_bytes) / element_bytes);
        let of_pitch = if !is_constant && let Some(rounding) = rounding() {
            SourceEdit::RoundPitch(rounding)
        } else {
            SourceEdit::PadPitch { pitch, before, after }
        };
        vec![of_pitch, plain]
    }

    /// For each pitch that is set at run time, the cheapest swizzle that can be written.
    pub fn pitch_swizzles(&self) -> Vec<(Layout, SourceEdit, Rewrite)> {
        let written = |swizzle: PitchSwizzle| {
            let (layout, edit) = (swizzle.layout()?, SourceEdit::SwizzleByPitch(swizzle));
            let rewrite = self.write(layout, &edit).ok()?;
            Some((layout, edit, rewrite))
        };
        let pairs = self.family.iter().flat_map(rewrite::pitch_swizzles);
        pairs.filter_map(|pair| pair.into_iter().find_map(written)).collect()
    }

    pub fn write(&self, layout: Layout, edit: &SourceEdit) -> Result<Rewrite, Refusal> {
        if let Some((.., outcome)) = self.tried.borrow().iter().find(|tried| (tried.0, &tried.1) == (layout, edit)) {
            return outcome.clone();
        }
        let outcome = rewrite::rewrite(self.family.as_ref().map_err(Clone::clone)?, layout, edit);
        self.tried.borrow_mut().push((layout, edit.clone(), outcome.clone()));
        outcome
    }
}
