//! Pads rows: those of a declared dimension, or those that the indexes of a flat array make with a constant pitch.
//!
//! ```text
//! float a[32][32];   a[y][x]          ->   float a[32][33];   a[y][x]
//! float a[64 * 32];  a[y * 32 + 1]    ->   float a[64 * 33];  a[y * 33 + 1]
//! ```
//!
//! A use whose column stays in its row needs only the wider pitch, which `widening` writes. Any other use also needs a
//! carry that skips the padding, which `carry` writes. This file decides which use needs what.

use std::collections::{BTreeMap, BTreeSet};

use super::alignment::{TrustedConstants, alignment, alignment_trusting};
use super::bounds::{is_non_negative, is_within};
use super::buffer_group::{BufferGroup, GroupMember, InstanceTerm};
use super::carry::{CarriedColumn, Carry, write_carries};
use super::dimensions::stays_in_dimension;
use super::draft::RewriteDraft;
use super::growth::BufferGrowth;
use super::outcome::{EditStyle, Rewrite};
use super::pitch::{RowAddend, RowsAndColumn, pitch_factor, pitch_in_member, signed_addends, written_sum};
use super::uses::{adds_written_index, aligned_piece_bytes, column_steps};
use super::widening::{NameKeys, WideningMode};
use crate::cuda::{AddressStep, BufferUse, FileSpan, NameReach, Operator, StepKind, Term, TermKind, UseKind, bytes_of};
use crate::fix::layouts::MATRIX_PITCH_BYTES;
use crate::fix::refusal::{RefusalReason, RewriteResult};
use crate::gpu::banks::WAVEFRONT_BYTES;

/// Adds `pad_elements` to the last dimension of each buffer.
pub fn pad_dimension<'a>(group: &'a BufferGroup<'a>, pad_elements: u32) -> RewriteResult<Rewrite> {
    let mut padder = RowPadder::new(group, pad_elements)?;
    let leaving = padder.leaving_indexes(|member, access| stays_in_dimension(group, member, access, 0));
    for &member in &group.members {
        let is_in_declaration =
            |length: &&Term| length.site.is_some_and(|site| member.buffer.declarator.statement.contains(site.tokens));
        let Some(pitch) = member.last_dimension().filter(is_in_declaration) else {
            return Err(group.refusal_at_declaration(RefusalReason::Declaration, member));
        };
        for length in member.mentions_of_last_dimension() {
            padder.add_pitch(member, 1, length);
        }
        for access in member.accesses() {
            let is_in_row = stays_in_dimension(group, member, access, 0) && !padder.has_index_among(access, &leaving);
            padder.follow_declared_use(RowUse { member, access, pitch, is_in_row })?;
        }
        padder.grow(member, pitch)?;
    }
    let style = if padder.carries.is_empty() { EditStyle::Dimension } else { EditStyle::DimensionWithCarry };
    padder.finish(style)
}

/// Adds `pad_elements` to `pitch`, a constant with which the buffers' indexes make rows.
pub fn pad_pitch<'a>(group: &'a BufferGroup<'a>, pitch: &'a Term, pad_elements: u32) -> RewriteResult<Rewrite> {
    let mut padder = RowPadder::new(group, pad_elements)?;
    let rows = FlatRows { pitch, index_variables: padder.index_variables() };
    let leaving = padder.leaving_indexes(|member, access| rows.stays_in_row(member, access));
    let (mut uses, mut uses_with_rows) = (0, 0);
    for &member in &group.members {
        let member_pitch = rows.pitch_for(member);
        // In `a[stage][i]`, an index that runs on into the next stage finds the same rows there if each stage is a
        // whole number of rows.
        let has_whole_rows = member.last_dimension().is_some_and(|length| pitch_factor(length, pitch, 1).is_some());
        for access in member.accesses() {
            if member.rank() > 1 && !has_whole_rows && !stays_in_dimension(group, member, access, 0) {
                return Err(group.refusal_at_use(RefusalReason::LeavesRow, access));
            }
            let is_in_row = rows.stays_in_row(member, access) && !padder.has_index_among(access, &leaving);
            let row_use = RowUse { member, access, pitch: member_pitch, is_in_row };
            let keeps_rows = padder.follow_flat_use(row_use, &rows.split(member, access))?;
            uses += 1;
            uses_with_rows += usize::from(keeps_rows);
        }
        for length in member.mentions_of_last_dimension() {
            padder.lengthen(member, length, member_pitch)?;
        }
        padder.grow(member, member_pitch)?;
    }
    // If most uses need a carry of their whole index, an index map says the same more briefly.
    if 2 * uses_with_rows < uses {
        return Err(group.refusal_at_declaration(RefusalReason::Index, group.first()));
    }
    padder.finish(EditStyle::Pitch)
}

/// The rows that a pitch makes in a flat array.
struct FlatRows<'a> {
    /// The pitch in the profiled instance.
    pitch: &'a Term,
    /// The variables that serve only in these buffers' indexes, so that a pitch in their definitions may change.
    index_variables: NameKeys<'a>,
}

impl<'a> FlatRows<'a> {
    fn pitch_for(&self, member: GroupMember<'a>) -> &'a Term {
        pitch_in_member(member, self.pitch).unwrap_or(self.pitch)
    }

    fn split(&self, member: GroupMember<'a>, access: &'a BufferUse) -> RowsAndColumn<'a> {
        let is_index_variable = |term: &Term| matches!(term.kind(), TermKind::Name(binding, _) if self.index_variables.contains(&binding.key()));
        RowsAndColumn::of(access, member, self.pitch, &is_index_variable)
    }

    /// Whether the column of a use is proved to stay in its row.
    fn stays_in_row(&self, member: GroupMember<'a>, access: &'a BufferUse) -> bool {
        let Some(bytes) = access.bytes else { return false };
        if access.steps.iter().any(|step| step.kind == StepKind::Drift) {
            return false;
        }
        let column = self.split(member, access).column_bytes();
        let row_bytes = self.pitch_for(member).with_number(Operator::Multiply, member.element_bytes);
        let is_first_element = column.fixed() == Some(0) && bytes == member.element_bytes;
        is_first_element || is_within(&column, bytes, &row_bytes, &access.guards)
    }
}

/// One use of a buffer whose rows are padded.
#[derive(Clone, Copy)]
struct RowUse<'a> {
    member: GroupMember<'a>,
    access: &'a BufferUse,
    /// The length of a row in the member's instance, in elements.
    pitch: &'a Term,
    /// Whether the use stays in its row, and so needs no carry.
    is_in_row: bool,
}

/// Collects the pitches to widen and the carries to add, and writes them once all uses are known.
struct RowPadder<'a> {
    draft: RewriteDraft<'a>,
    /// The number of elements that each row gains.
    pad_elements: u32,
    /// The mentions of the pitch, by their width: how many of the buffer's elements their index counts at once.
    pitches: BTreeMap<u32, Vec<InstanceTerm<'a>>>,
    carries: Vec<Carry<'a>>,
}

impl<'a> RowPadder<'a> {
    fn new(group: &'a BufferGroup<'a>, pad_elements: u32) -> RewriteResult<Self> {
        group.check_size_is_unused()?;
        Ok(Self { draft: RewriteDraft::new(group), pad_elements, pitches: BTreeMap::new(), carries: Vec::new() })
    }

    /// The variables that are never anything but an addend of these buffers' indexes.
    fn index_variables(&self) -> NameKeys<'a> {
        let mut mentions = Vec::new();
        for member in &self.draft.group.members {
            let steps = member.accesses().flat_map(column_steps);
            let addends = steps.flat_map(|step| signed_addends(&step.index, &|_| false));
            mentions.extend(addends.map(|(_, term)| member.term(term.unbracketed())));
        }
        self.draft.exclusive_names(&mentions)
    }

    /// Where the last index of each use that may leave its row is written. If such text is in a macro, helper or
    /// template, all its other uses must get the carry too.
    fn leaving_indexes(&self, stays_in_row: impl Fn(GroupMember<'a>, &'a BufferUse) -> bool) -> BTreeSet<FileSpan> {
        let mut spans = BTreeSet::new();
        for &member in &self.draft.group.members {
            for access in member.accesses() {
                if !stays_in_row(member, access)
                    && let Some(last_step) = column_steps(access).next_back()
                    && let Ok(place) = self.draft.place_of(&last_step.index)
                {
                    spans.insert(place.span);
                }
            }
        }
        spans
    }

    /// Whether an index of the use's column is written at one of `spans`.
    fn has_index_among(&self, access: &BufferUse, spans: &BTreeSet<FileSpan>) -> bool {
        column_steps(access).any(|step| self.draft.place_of(&step.index).is_ok_and(|place| spans.contains(&place.span)))
    }

    /// Notes a mention of the pitch that must be widened.
    fn add_pitch(&mut self, member: GroupMember<'_>, width: u32, pitch: &'a Term) {
        self.pitches.entry(width).or_default().push(member.term(pitch));
    }

    /// Makes a use of an array with declared rows follow the padding.
    fn follow_declared_use(&mut self, row_use: RowUse<'a>) -> RewriteResult {
        let RowUse { access, pitch, .. } = row_use;
        let row_offset = bytes_of(access.steps.iter().filter(|step| step.rank > 0));
        self.keep_use_aligned(row_use, &row_offset)?;
        if row_use.is_in_row {
            return Ok(());
        }
        let step = self.only_column_step(access)?;
        // An index that starts from the first row cannot be negative without leaving the array.
        let is_non_negative = row_offset.fixed() == Some(0) || is_non_negative(&step.index, pitch, &access.guards);
        self.add_carry(row_use, step, CarriedColumn::for_whole(&step.index, is_non_negative))
    }

    /// Makes a use of a flat array follow the padding. Returns true if the index keeps the form `row * pitch + column`
    /// with a wider pitch, and false if the whole index gets a carry instead.
    fn follow_flat_use(&mut self, row_use: RowUse<'a>, split: &RowsAndColumn<'a>) -> RewriteResult<bool> {
        let RowUse { member, access, pitch, .. } = row_use;
        let row_steps: Vec<_> = split.rows.iter().map(|row| row.addend.as_step()).collect();
        let row_offset = bytes_of(row_steps.iter().chain(access.steps.iter().filter(|step| step.rank > 0)));
        self.keep_use_aligned(row_use, &row_offset)?;
        if !row_use.is_in_row {
            let has_rows_and_column = !split.rows.is_empty() && !split.column.is_empty();
            if let Some(last_step) = column_steps(access).next_back()
                && let Some(column) = written_sum(self.draft.group, last_step, split.column.iter())
                && has_rows_and_column
                && is_non_negative(&split.column_bytes(), pitch, &access.guards)
            {
                self.add_carry(row_use, last_step, CarriedColumn::Part(column))?;
            } else {
                self.carry_whole_index(row_use, split)?;
                return Ok(false);
            }
        }
        for row in &split.rows {
            if !self.draft.rely_on_multiple(pitch, row.width) {
                return Err(self.draft.group.refusal_at_use(RefusalReason::Width, access));
            }
            self.add_pitch(member, row.width, row.pitch);
        }
        Ok(true)
    }

    /// Adds a carry for the whole index of a flat array, and leaves the pitch in it as it is.
    fn carry_whole_index(&mut self, row_use: RowUse<'a>, split: &RowsAndColumn<'a>) -> RewriteResult {
        let RowUse { member, access, pitch, .. } = row_use;
        let step = self.only_column_step(access)?;
        // A pitch in a variable's definition may be widened for the variable's other uses, and the carry would then
        // add the padding a second time.
        let is_written_in_index = |row: &RowAddend<'_>| match (step.index.site, row.pitch.site) {
            (Some(index), Some(pitch)) => index.tokens.contains(pitch.tokens),
            _ => false,
        };
        if !split.rows.iter().all(is_written_in_index) {
            return Err(self.draft.group.refusal_at_use(RefusalReason::LeavesRow, access));
        }
        // The only index of an array cannot be negative without leaving the array.
        let is_non_negative = member.rank() == 1 || is_non_negative(&step.index, pitch, &access.guards);
        self.add_carry(row_use, step, CarriedColumn::for_whole(&step.index, is_non_negative))
    }

    /// Refuses a use that would be misaligned once rows move, and widens the leading dimension of a wmma matrix.
    /// `row_offset` is the offset in bytes of the row in which the use starts.
    fn keep_use_aligned(&mut self, row_use: RowUse<'a>, row_offset: &Term) -> RewriteResult {
        let RowUse { member, access, pitch, is_in_row } = row_use;
        let group = self.draft.group;
        let pad_bytes = self.pad_elements.saturating_mul(member.element_bytes);
        let is_aligned = pad_bytes.is_multiple_of(access.alignment);
        let UseKind::Matrix { pitch: leading_dimension, .. } = &access.kind else {
            return if is_aligned { Ok(()) } else { Err(group.refusal_at_use(RefusalReason::Width, access)) };
        };
        // wmma needs a matrix to start at a multiple of 32 bytes, but its pitch only to be a multiple of 16. So a
        // padding of 16 bytes keeps the start aligned if the matrix starts in an even row.
        let starts_in_even_row = is_in_row
            && pitch.size().is_some_and(|pitch| {
                let alignment_of_two_rows = (2 * u64::from(member.element_bytes)) << pitch.trailing_zeros();
                u64::from(alignment(row_offset)) >= alignment_of_two_rows
            });
        let stays_aligned = is_aligned || pad_bytes.is_multiple_of(MATRIX_PITCH_BYTES) && starts_in_even_row;
        if !leading_dimension.is_always_equal_to(pitch) || !stays_aligned {
            return Err(group.refusal_at_use(RefusalReason::Matrix, access));
        }
        self.add_pitch(member, 1, leading_dimension);
        Ok(())
    }

    /// The one step that moves a use within its row. A column that is spread over several steps cannot get a carry.
    fn only_column_step(&self, access: &'a BufferUse) -> RewriteResult<&'a AddressStep> {
        match column_steps(access).collect::<Vec<_>>()[..] {
            [only] => Ok(only),
            _ => Err(self.draft.group.refusal_at_use(RefusalReason::LeavesRow, access)),
        }
    }

    /// Notes a carry for `step`. Refuses if what the use moves in one piece could lie across the end of a row.
    fn add_carry(&mut self, row_use: RowUse<'a>, step: &'a AddressStep, column: CarriedColumn) -> RewriteResult {
        let RowUse { member, access, pitch, .. } = row_use;
        let in_elements = |bytes: Option<u32>| {
            bytes.filter(|bytes| bytes.is_multiple_of(member.element_bytes)).map(|bytes| bytes / member.element_bytes)
        };
        if let Some(piece) = in_elements(aligned_piece_bytes(member, access))
            && let Some(width @ 1..) = in_elements(step.unit)
            && adds_written_index(step)
            && self.draft.rely_on_multiple(pitch, piece.max(1))
            && self.draft.rely_on_multiple(pitch, width)
        {
            self.carries.push(Carry {
                index: member.term(&step.index),
                column,
                width,
                pitch,
                reach: NameReach::Kernel,
            });
            return Ok(());
        }
        Err(self.draft.group.refusal_at_use(RefusalReason::LeavesRow, access))
    }

    /// Makes the declared length of a flat array hold the padded rows. A length that is written as rows gets the wider
    /// pitch, and any other gets a carry.
    fn lengthen(&mut self, member: GroupMember<'a>, length: &'a Term, pitch: &'a Term) -> RewriteResult {
        self.draft.check_declared_here(member, length)?;
        let addends = signed_addends(length, &|_| false);
        match addends.into_iter().map(|(_, term)| pitch_factor(term, pitch, 1)).collect::<Option<Vec<_>>>() {
            Some(factors) => {
                for factor in factors {
                    self.add_pitch(member, 1, factor);
                }
            }
            None => self.carries.push(Carry {
                index: member.term(length),
                column: CarriedColumn::WholeIndex,
                width: 1,
                pitch,
                reach: NameReach::KernelConstant,
            }),
        }
        Ok(())
    }

    /// Makes room for a member's padding. Refuses if the padding would cause conflicts in another instance, as adding
    /// 1 to a pitch of 31 does.
    fn grow(&mut self, member: GroupMember<'a>, pitch: &Term) -> RewriteResult {
        // The more factors of two a pitch has, the fewer banks a column lies in.
        let factors_of_two = |elements: u32| {
            (u64::from(elements) * u64::from(member.element_bytes)).trailing_zeros().min(WAVEFRONT_BYTES.ilog2())
        };
        if !member.is_profiled()
            && let Some(old) = pitch.size()
            && factors_of_two(old.saturating_add(self.pad_elements))
                > factors_of_two(old).max(factors_of_two(self.pad_elements))
        {
            return Err(self.draft.group.refusal_at_declaration(RefusalReason::OtherInstance, member));
        }
        self.draft.grow(member, &BufferGrowth::EachRow { row: pitch.clone(), elements: self.pad_elements })
    }

    fn finish(mut self, style: EditStyle) -> RewriteResult<Rewrite> {
        let group = self.draft.group;
        let mut widths = self.pitches.keys().copied().chain(self.carries.iter().map(|carry| carry.width));
        if widths.any(|width| !self.pad_elements.is_multiple_of(width)) {
            return Err(group.refusal_at_declaration(RefusalReason::Width, group.first()));
        }
        let mode = self.widening_mode()?;
        for (width, pitches) in std::mem::take(&mut self.pitches) {
            self.draft.widen(pitches, self.pad_elements / width, mode, width == 1)?;
        }
        write_carries(&mut self.draft, &self.carries, self.pad_elements)?;
        self.draft.finish(style)
    }

    /// Chooses how the pitch is widened. Its definition must stay if a carry divides by the old pitch's name.
    fn widening_mode(&self) -> RewriteResult<WideningMode> {
        let mut carries_name_old_pitch = false;
        for carry in &self.carries {
            carries_name_old_pitch |= carry.old_pitch_text(&self.draft)?.contains(char::is_alphabetic);
        }
        Ok(if self.carries.is_empty() && self.is_best_set_as_bit() {
            WideningMode::SetBit
        } else if carries_name_old_pitch {
            WideningMode::AddAtMentions
        } else {
            WideningMode::AddAtDefinition
        })
    }

    /// Whether to write `pitch | padding` rather than `pitch + padding`. That is so if the padding is a single bit,
    /// which the profiled pitch lacks and the pitch of another build may have already.
    fn is_best_set_as_bit(&self) -> bool {
        let (mut other_build_may_have_it, mut profiled_lacks_it) = (false, true);
        for (&width, pitches) in &self.pitches {
            let bit = self.pad_elements / width;
            for &InstanceTerm { instance_number, term } in pitches {
                other_build_may_have_it |=
                    term.is_overridable() && alignment_trusting(term, TrustedConstants::Fixed) <= bit;
                profiled_lacks_it &= instance_number > 0 || term.size().is_some_and(|size| size & bit == 0);
            }
        }
        self.pad_elements.is_power_of_two() && other_build_may_have_it && profiled_lacks_it
    }
}
