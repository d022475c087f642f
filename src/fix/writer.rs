//! Says whether a layout can be written into one array's source, and how.

use std::cell::RefCell;

use super::edit::{Edit, PitchSwizzle, Rounding};
use super::layout::Layout;
use super::outcome::{Outcome, Reason, Refusal, Rewrite};
use super::problem::Problem;
use super::rewrite::{self, Family, Setting};
use crate::profile::Metric;

pub struct Writer<'a> {
    problem: &'a Problem<'a>,
    family: &'a Result<Family<'a>, Refusal>,
    tried: RefCell<Vec<(Layout, Edit, Outcome<Rewrite>)>>,
}

/// None without the array's source.
pub fn family<'a>(problem: &Problem<'a>) -> Option<Result<Family<'a>, Refusal>> {
    let (source, declaration) = (problem.source?, problem.array.declaration.as_ref()?);
    let conflicted =
        problem.members().filter(|access| access.cost.excess > 0 || problem.hidden.contains_key(&access.id));
    let setting = Setting {
        static_bytes: problem.launch.metrics.count(Metric::StaticShared).unwrap_or(0),
        dynamic_bytes: problem.launch.metrics.count(Metric::DynamicShared).unwrap_or(0),
        conflicted_lines: conflicted.flat_map(|access| access.site.chain.iter().cloned()).collect(),
        widest_bytes: problem.ops().iter().map(|op| op.bytes).max().unwrap_or(0),
    };
    let family = Family::new(source, &declaration.buffers, setting);
    // Another instance may run what this one does not, and one in another file is never compiled and priced.
    let unpriced = if source.launches.has_instances_elsewhere { problem.unvisited_use() } else { None };
    let doubt =
        declaration.doubt.clone().or(unpriced.map(|location| Refusal { reason: Reason::UnpricedInstance, location }));
    Some(family.and_then(|family| doubt.map_or(Ok(family), Err)))
}

impl<'a> Writer<'a> {
    pub fn new(problem: &'a Problem<'a>, family: &'a Result<Family<'a>, Refusal>) -> Self {
        Self { problem, family, tried: RefCell::default() }
    }

    /// The ways to say a layout, the most natural first.
    pub fn edits(&self, layout: Layout, rounding: impl FnOnce() -> Option<Rounding>) -> Vec<Edit> {
        let plain = Edit::choose(self.problem.array, layout);
        let (Edit::PadFlat { row_bytes, pad_bytes, .. }, Ok(family)) = (&plain, self.family) else {
            return vec![rounding().map_or(plain, Edit::RoundPitch)];
        };
        let element_bytes = family.first().element_bytes;
        let Some((pitch, is_constant)) = rewrite::pitch(family, *row_bytes) else { return vec![plain] };
        let (before, after) = (row_bytes / element_bytes, (row_bytes + pad_bytes) / element_bytes);
        let of_pitch = if !is_constant && let Some(rounding) = rounding() {
            Edit::RoundPitch(rounding)
        } else {
            Edit::PadPitch { pitch, before, after }
        };
        vec![of_pitch, plain]
    }

    /// For each pitch that is set at run time, the cheapest swizzle that can be written.
    pub fn pitch_swizzles(&self) -> Vec<(Layout, Edit, Rewrite)> {
        let written = |swizzle: PitchSwizzle| {
            let (layout, edit) = (swizzle.layout()?, Edit::SwizzleByPitch(swizzle));
            let rewrite = self.write(layout, &edit).ok()?;
            Some((layout, edit, rewrite))
        };
        let pairs = self.family.iter().flat_map(rewrite::pitch_swizzles);
        pairs.filter_map(|pair| pair.into_iter().find_map(written)).collect()
    }

    pub fn write(&self, layout: Layout, edit: &Edit) -> Result<Rewrite, Refusal> {
        if let Some((.., outcome)) = self.tried.borrow().iter().find(|tried| (tried.0, &tried.1) == (layout, edit)) {
            return outcome.clone();
        }
        let outcome = rewrite::rewrite(self.family.as_ref().map_err(Clone::clone)?, layout, edit);
        self.tried.borrow_mut().push((layout, edit.clone(), outcome.clone()));
        outcome
    }
}
