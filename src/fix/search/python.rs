//! The search for an array that a Python script declares. Numba's can get longer rows, and Gluon's another swizzle.
//!
//! `python` has proved what each edit needs, or found what is in the way. This file prices the layouts that such an edit
//! can express, and makes a [`Rewrite`] of the best.

use super::ArraySearch;
use super::changes::access_changes;
use super::ranking::{PricedLayout, rank};
use crate::fix::arrays::ScriptDeclaration;
use crate::fix::layouts::{Layout, RowSwizzle, SourceEdit};
use crate::fix::proposal::LayoutFix;
use crate::fix::refusal::{Refusal, RefusalReason, RewriteResult};
use crate::fix::rewrite::{EditStyle, MemoryGrowth, PADDING_PURPOSE, Replacement, Rewrite};
use crate::gpu::occupancy::DEFAULT_LIMIT_BYTES;
use crate::profile::{Location, Metric};
use crate::python::{ArrayFramework, EditObstacle, GluonLayout, ObstacleKind, ScriptEdit};

impl ArraySearch<'_> {
    /// The fixes for the array that is `declared`, the best first.
    pub(super) fn fixes_in_script(&self, declared: &ScriptDeclaration) -> Vec<LayoutFix> {
        match &declared.array.framework {
            ArrayFramework::Numba(_) => self.numba_fixes(declared),
            ArrayFramework::Gluon(layout) => self.gluon_fixes(declared, layout),
        }
    }

    fn layouts(&self) -> impl Iterator<Item = Layout> {
        self.kinds.iter().flat_map(|kind| kind.layouts.iter().copied())
    }

    /// A longer row if that gains enough, and otherwise any other layout as advice.
    fn numba_fixes(&self, declared: &ScriptDeclaration) -> Vec<LayoutFix> {
        let (problem, array) = (self.problem, self.problem.array);
        let longer_rows =
            self.layouts().filter(|layout| matches!(layout.source_edit(array), SourceEdit::PadDimension { .. }));
        let padding = self.workloads.combined.best(longer_rows).map(|(layout, cost)| PricedLayout {
            layout,
            cost,
            edit: layout.source_edit(array),
            outcome: Some(self.pad_rows(declared, layout)),
        });
        let fixes = rank(problem, Vec::from_iter(padding), self.workloads);
        if !fixes.is_empty() {
            return fixes;
        }
        let reason = if array.row_bytes().is_none() && declared.array.dimensions.len() > 1 {
            RefusalReason::UnknownShape
        } else {
            RefusalReason::KindOfEdit
        };
        let refused = |priced| PricedLayout { outcome: Some(Err(declared.refusal(reason))), ..priced };
        rank(
            problem,
            self.kinds.iter().filter_map(|kind| self.best_of_kind(kind)).map(refused).collect(),
            self.workloads,
        )
    }

    fn pad_rows(&self, declared: &ScriptDeclaration, layout: Layout) -> RewriteResult<Rewrite> {
        let (launch, array) = (self.problem.launch, self.problem.array);
        let (ArrayFramework::Numba(row_length), Layout::Pad { pad_bytes, .. }, Some(element_bytes)) =
            (&declared.array.framework, layout, array.element_bytes())
        else {
            return Err(declared.refusal(RefusalReason::KindOfEdit));
        };
        let row_length = row_length.as_ref().map_err(|&obstacle| declared.refusal_for(obstacle))?;
        let most_bytes = layout.extra_bytes(array.bytes()).into();
        let room = launch.shared_bytes().and_then(|bytes| DEFAULT_LIMIT_BYTES.checked_sub(bytes));
        if room.is_none_or(|room| room < most_bytes) {
            return Err(declared.refusal(RefusalReason::Limit));
        } else if launch.metrics.count(Metric::DynamicShared) != Some(0) {
            return Err(declared.refusal(RefusalReason::UnseenLaunch));
        }
        let edits = row_length.padded(pad_bytes / element_bytes, &format!("padded {PADDING_PURPOSE}"));
        Ok(declared.rewrite(EditStyle::Dimension, edits, MemoryGrowth { most_bytes, room, ..MemoryGrowth::default() }))
    }

    /// The best swizzle that Gluon can express. Without one, the best layout of all only shows what there is to gain.
    fn gluon_fixes(&self, declared: &ScriptDeclaration, present: &GluonLayout) -> Vec<LayoutFix> {
        let (problem, array) = (self.problem, self.problem.array);
        let is_plain = present.swizzle.as_ref().is_some_and(|(swizzle, _)| swizzle.max_phase == 1);
        let can_be_expressed = |layout: &Layout| match RowSwizzle::of(*layout) {
            Some(swizzle) if is_plain => array.row_bytes().is_none() || swizzle.in_gluon(array).is_some(),
            _ => matches!(layout, Layout::Reswizzle { .. }),
        };
        let write = |swizzle: RowSwizzle| {
            let parameters = swizzle.in_gluon(array).ok_or(declared.refusal(RefusalReason::UnknownShape))?;
            let edits = present.with_swizzle(parameters).map_err(|obstacle| declared.refusal_for(obstacle))?;
            Ok(declared.rewrite(EditStyle::DeclaredLayout, edits, MemoryGrowth::default()))
        };
        let priced = |(layout, cost), swizzle: Option<RowSwizzle>| PricedLayout {
            layout,
            cost,
            edit: SourceEdit::InGluon(swizzle),
            outcome: swizzle.map(write),
        };
        let best = self.workloads.combined.best(self.layouts().filter(can_be_expressed));
        let best = best.map(|best| priced(best, RowSwizzle::of(best.0)));
        let mut fixes = rank(problem, Vec::from_iter(best), self.workloads);
        if fixes.is_empty() {
            let best = self.workloads.combined.best(self.layouts()).map(|best| priced(best, None));
            fixes = rank(problem, Vec::from_iter(best), self.workloads);
            for fix in &mut fixes {
                fix.cautions.clear();
                fix.changes = access_changes(problem, fix.layout, false);
            }
        }
        fixes
    }
}

impl ScriptDeclaration {
    fn refusal(&self, reason: RefusalReason) -> Refusal {
        Refusal { reason, location: self.location() }
    }

    fn refusal_for(&self, EditObstacle { kind, line }: EditObstacle) -> Refusal {
        let reason = match kind {
            ObstacleKind::WholeUse => RefusalReason::WholeUse,
            ObstacleKind::LeavesRow => RefusalReason::UnboundedColumn,
            ObstacleKind::Declaration => RefusalReason::Declaration,
            ObstacleKind::UnknownShape => RefusalReason::UnknownShape,
            ObstacleKind::Overridden => RefusalReason::OverriddenConstant,
            ObstacleKind::SharedLayout => RefusalReason::SharedLayout,
            ObstacleKind::UnknownRoom => RefusalReason::UnseenLaunch,
            ObstacleKind::Cooperative => RefusalReason::Cooperative,
        };
        Refusal { reason, location: Location { file: self.script.clone(), line } }
    }

    fn rewrite(&self, style: EditStyle, edits: Vec<ScriptEdit>, growth: MemoryGrowth) -> Rewrite {
        let replacements =
            edits.into_iter().map(|(range, text)| Replacement { file: self.script.clone(), range, text });
        let replacements = Replacement::sorted(replacements.collect());
        Rewrite { style, replacements, functions: Vec::new(), growth, shares_bytes: false, is_guessed: false }
    }
}
