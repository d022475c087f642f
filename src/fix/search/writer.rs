//! Connects the search to `rewrite`: lists the edits that could express a layout in one array's source, tries to write
//! them, and remembers each result, because the search asks about the same layout more than once.

use std::cell::RefCell;

use log::debug;

use super::problem::LayoutProblem;
use crate::cuda::{KernelInstance, KernelSource};
use crate::fix::arrays::PlacedArray;
use crate::fix::layouts::{Layout, PitchRounding, PitchSwizzle, SourceEdit};
use crate::fix::refusal::{Refusal, RefusalReason, RewriteResult};
use crate::fix::rewrite::{self, BufferGroup, ProfiledFacts, Rewrite};
use crate::profile::Metric;

/// Writes layouts into the source of one array.
pub struct LayoutWriter<'a> {
    problem: &'a LayoutProblem<'a>,
    /// The array's buffers, or the reason why no layout at all can be written for them.
    group: RewriteResult<BufferGroup<'a>>,
    attempts: RefCell<Vec<WriteAttempt>>,
}

/// An edit that has been tried, with its result.
struct WriteAttempt {
    layout: Layout,
    edit: SourceEdit,
    outcome: RewriteResult<Rewrite>,
}

impl<'a> LayoutWriter<'a> {
    /// A writer whose edits are proved for every instance of the kernel. Returns `None` if the array's source is not known.
    pub fn new(problem: &'a LayoutProblem<'a>) -> Option<Self> {
        Self::for_instances(problem, &problem.source?.instances)
    }

    /// A writer that leaves the other instances of a template to the compiled check. Returns `None` unless the source has
    /// others, and that check sees all of them.
    pub fn for_profiled_instance(problem: &'a LayoutProblem<'a>) -> Option<Self> {
        let source = problem.source?;
        if source.instances.len() == 1 || source.launches.has_instances_elsewhere {
            return None;
        }
        Self::for_instances(problem, &source.instances[..1])
    }

    fn for_instances(problem: &'a LayoutProblem<'a>, instances: &'a [KernelInstance]) -> Option<Self> {
        let (Some(source), Some(_)) = (problem.source, &problem.array.declaration) else { return None };
        let group = buffer_group(problem, source, instances);
        if let Err(Refusal { reason, location }) = &group {
            debug!("{problem}: every layout is refused: {reason:?} at {location}");
        }
        Some(Self { problem, group, attempts: RefCell::default() })
    }

    /// Whether the array's buffers could be gathered. If not, every layout is refused for the same reason.
    pub fn has_buffers(&self) -> bool {
        self.group.is_ok()
    }

    /// The length in bytes of each row that the array's conflicting indexes make with a pitch, such as `WIDTH` in
    /// `y * WIDTH + x`.
    pub fn pitches_in_bytes(&self) -> Vec<u32> {
        self.group.iter().flat_map(rewrite::pitches_in_bytes).collect()
    }

    /// The edits that express a layout, the most natural first. There is always at least one.
    ///
    /// `rounding` gives the rule for a pitch that arguments set. It is slow, and is called only where it may apply.
    pub fn edits(&self, layout: Layout, rounding: impl FnOnce() -> Option<PitchRounding>) -> Vec<SourceEdit> {
        let by_declaration = layout.source_edit(self.problem.array);
        let (&SourceEdit::PadFlat { row_bytes, pad_bytes, .. }, Ok(group)) = (&by_declaration, &self.group) else {
            return vec![rounding().map_or(by_declaration, SourceEdit::RoundPitch)];
        };
        // If the indexes of a flat array make such rows with a pitch, widening that is plainer than an index map.
        let Some(pitch) = rewrite::written_pitch(group, row_bytes) else { return vec![by_declaration] };
        let by_pitch = if !pitch.is_constant
            && let Some(rounding) = rounding()
        {
            SourceEdit::RoundPitch(rounding)
        } else {
            let element_bytes = group.first().element_bytes;
            let (before, after) = (row_bytes / element_bytes, (row_bytes + pad_bytes) / element_bytes);
            SourceEdit::PadPitch { pitch: pitch.text, before, after }
        };
        vec![by_pitch, by_declaration]
    }

    /// For each pitch that may differ at run time, the cheapest swizzle that follows it and can be written.
    pub fn pitch_swizzles(&self) -> Vec<(Layout, SourceEdit, Rewrite)> {
        let forms_by_pitch = self.group.iter().flat_map(rewrite::pitch_swizzles);
        forms_by_pitch.filter_map(|forms| forms.into_iter().find_map(|form| self.write_pitch_swizzle(form))).collect()
    }

    fn write_pitch_swizzle(&self, swizzle: PitchSwizzle) -> Option<(Layout, SourceEdit, Rewrite)> {
        let layout = swizzle.layout()?;
        let edit = SourceEdit::SwizzleByPitch(swizzle);
        let rewrite = self.write(layout, &edit).ok()?;
        Some((layout, edit, rewrite))
    }

    /// Writes one edit into the source, or says why that is refused.
    pub fn write(&self, layout: Layout, edit: &SourceEdit) -> RewriteResult<Rewrite> {
        let is_same = |attempt: &&WriteAttempt| attempt.layout == layout && attempt.edit == *edit;
        if let Some(attempt) = self.attempts.borrow().iter().find(is_same) {
            return attempt.outcome.clone();
        }
        let group = self.group.as_ref().map_err(Refusal::clone)?;
        let outcome = rewrite::rewrite(group, layout, edit).and_then(|rewrite| {
            rewrite::check_string_takes(self.problem.string, &rewrite.replacements).map(|()| rewrite)
        });
        if let Err(Refusal { reason, location }) = &outcome {
            debug!("{}: {layout:?} as {edit:?} is refused: {reason:?} at {location}", self.problem);
        }
        self.attempts.borrow_mut().push(WriteAttempt { layout, edit: edit.clone(), outcome: outcome.clone() });
        outcome
    }
}

/// The array's buffers in some instances of the kernel, unless something rules out every patch.
fn buffer_group<'a>(
    problem: &LayoutProblem<'_>,
    source: &'a KernelSource,
    instances: &'a [KernelInstance],
) -> RewriteResult<BufferGroup<'a>> {
    let array: &PlacedArray = problem.array;
    let conflicted =
        problem.members().filter(|access| access.cost.excess > 0 || problem.hidden_excess.contains_key(&access.id));
    let profiled = ProfiledFacts {
        static_bytes: problem.launch.metrics.count(Metric::StaticShared).unwrap_or(0),
        dynamic_bytes: problem.launch.metrics.count(Metric::DynamicShared).unwrap_or(0),
        conflicted_lines: conflicted.flat_map(|access| access.site.chain.iter().cloned()).collect(),
        widest_bytes: problem.ops().iter().map(|op| op.bytes).max().unwrap_or(0),
    };
    let group = BufferGroup::new(source, instances, array.buffers(), profiled)?;
    if let Some(contradiction) = array.declaration.as_ref().and_then(|declaration| declaration.contradiction.clone()) {
        return Err(contradiction);
    }
    // Another instance may run a use that this one does not, and smemlens never compiles and replays an instance that
    // only another file makes.
    if source.launches.has_instances_elsewhere
        && let Some(location) = problem.unvisited_use()
    {
        return Err(Refusal { reason: RefusalReason::UnpricedInstance, location });
    }
    Ok(group)
}
