//! Pads rows: those of a declared dimension, or those that indexes make with a constant pitch.
//!
//! A use whose column stays in its row needs only the wider pitch. Any other gets a *carry*: with rows of 32 padded by 1,
//! column `c` becomes `c + c / 32`, which skips the padding of each row that it runs through. That is right for any
//! block and argument. A column that may be negative goes through a function that rounds down.

use std::collections::{BTreeMap, BTreeSet};

use super::alignment::{TrustedConstants, alignment_by};
use super::bounds::{is_natural, is_within};
use super::buffer_group::{BufferGroup, GroupMember};
use super::draft::{InstanceTerm, NameScope, RewriteDraft};
use super::growth::BufferGrowth;
use super::pitch::{RowAddend, RowsAndColumn, addends, pitch_in, row_factor, written_sum};
use super::spell::{VisibleNames, addend, factor, operand, spell};
use super::widening::PitchDefinition;
use crate::cuda::{
    AddressStep, BufferUse, FileSpan, NameReach, Operator, StepKind, Term, TermKind, TokenRange, UseKind, bytes_of,
};
use crate::fix::outcome::{EditStyle, RefusalReason, Rewrite, RewriteResult};

/// The leading dimension of wmma is a multiple of this many bytes.
const MATRIX_PITCH_BYTES: u32 = 16;

/// An index that may run across rows.
struct Carry<'a> {
    instance: usize,
    index: &'a Term,
    column: CarriedColumn,
    /// How many of the buffer's elements the index counts at once.
    width: u32,
    pitch: &'a Term,
    /// The widest reach of the names that the pitch may be written with there.
    reach: NameReach,
}

/// What a carry is computed from.
#[derive(PartialEq, Eq)]
enum CarriedColumn {
    WholeIndex,
    /// The text of the addends that are no rows.
    Part(String),
    /// The whole index, which may be negative or cannot be written twice.
    ThroughFunction,
}

struct RowPadder<'a> {
    draft: RewriteDraft<'a>,
    /// What each row gains.
    elements: u32,
    /// The terms to widen, by how many elements of the buffer one of their units has.
    pitches: BTreeMap<u32, Vec<InstanceTerm<'a>>>,
    carries: Vec<Carry<'a>>,
}

pub fn pad_dimension<'a>(group: &'a BufferGroup<'a>, elements: u32) -> RewriteResult<Rewrite> {
    let mut padding = RowPadder::new(group, elements)?;
    let leaving = padding.leaving_indexes(|member, each| group.keeps_to_dimension(member, each, 0));
    for &member in &group.members {
        let refusal = || group.refusal(RefusalReason::Declaration, member.buffer.declarator.statement);
        let pitch = member.last_dimension().ok_or_else(refusal)?;
        if !pitch.site.is_some_and(|site| member.buffer.declarator.statement.contains(site.tokens)) {
            return Err(refusal());
        }
        for length in member.statements_of_dimension(0) {
            padding.widen(member, 1, length);
        }
        for each in member.accesses() {
            let rows = bytes_of(each.steps.iter().filter(|step| step.rank > 0));
            let is_in_row = group.keeps_to_dimension(member, each, 0) && !padding.is_among(each, &leaving);
            padding.keep_aligned(member, each, pitch, is_in_row.then_some(&rows))?;
            if !is_in_row {
                let step = padding.only_step(each)?;
                let is_natural = rows.fixed() == Some(0) || is_natural(&step.index, pitch, &each.guards);
                let column = if is_natural && step.index.is_pure() {
                    CarriedColumn::WholeIndex
                } else {
                    CarriedColumn::ThroughFunction
                };
                padding.carry(member, each, step, column, pitch)?;
            }
        }
        padding.grow(member, pitch)?;
    }
    let style = if padding.carries.is_empty() { EditStyle::Dimension } else { EditStyle::DimensionWithCarry };
    padding.finish(style)
}

pub fn pad_pitch<'a>(group: &'a BufferGroup<'a>, pitch: &'a Term, elements: u32) -> RewriteResult<Rewrite> {
    let mut padding = RowPadder::new(group, elements)?;
    let exclusive = padding.exclusive_variables();
    let is_exclusive =
        |term: &Term| matches!(term.shape(), TermKind::Name(binding, _) if exclusive.contains(&binding.key()));
    let own_pitch = |member| pitch_in(member, pitch).unwrap_or(pitch);
    let stays_in_row = |member: GroupMember<'a>, each: &'a BufferUse| {
        let split = RowsAndColumn::of(each, member, pitch, &is_exclusive);
        let limit = own_pitch(member).with_number(Operator::Multiply, member.element_bytes);
        let is_first = split.column_bytes().fixed() == Some(0) && each.bytes == Some(member.element_bytes);
        each.steps.iter().all(|step| step.kind != StepKind::Drift)
            && (is_first
                || each.bytes.is_some_and(|bytes| is_within(&split.column_bytes(), bytes, &limit, &each.guards)))
    };
    let leaving = padding.leaving_indexes(stays_in_row);
    let mut with_rows = 0;
    for &member in &group.members {
        for each in member.accesses() {
            // An index that runs on into the next stage finds the same rows there, if each stage is whole rows long.
            let has_whole_rows = member.last_dimension().is_some_and(|length| row_factor(length, pitch, 1).is_some());
            if member.rank() > 1 && !has_whole_rows && !group.keeps_to_dimension(member, each, 0) {
                return Err(group.refuse(RefusalReason::LeavesRow, each));
            }
            let split = RowsAndColumn::of(each, member, pitch, &is_exclusive);
            let is_in_row = stays_in_row(member, each) && !padding.is_among(each, &leaving);
            with_rows += usize::from(padding.follow_flat_use(member, each, &split, own_pitch(member), is_in_row)?);
        }
        for length in member.statements_of_dimension(0) {
            padding.lengthen(member, length, own_pitch(member))?;
        }
        padding.grow(member, own_pitch(member))?;
    }
    // Where most indexes have no rows in them, an index map says the same more briefly.
    if 2 * with_rows < group.members.iter().flat_map(|member| member.accesses()).count() {
        return Err(group.refusal(RefusalReason::Index, group.first().buffer.declarator.statement));
    }
    padding.finish(EditStyle::Pitch)
}

/// The steps of a use that move it within a row, or through a flat array.
fn column_steps(each: &BufferUse) -> impl DoubleEndedIterator<Item = &AddressStep> {
    each.steps.iter().filter(|step| step.rank == 0 && !step.is_zero())
}

impl<'a> RowPadder<'a> {
    fn new(group: &'a BufferGroup<'a>, elements: u32) -> RewriteResult<Self> {
        group.refuse_sizes()?;
        Ok(Self { draft: RewriteDraft::new(group), elements, pitches: BTreeMap::new(), carries: Vec::new() })
    }

    /// The variables that only ever are a part of these buffers' indexes.
    fn exclusive_variables(&self) -> BTreeSet<(&'a str, Option<TokenRange>)> {
        let mut mentions = Vec::new();
        for member in &self.draft.group.members {
            let parts = member.accesses().flat_map(column_steps).flat_map(|step| addends(&step.index, &|_| false));
            mentions.extend(parts.map(|(_, term)| (member.number, term.unbracketed())));
        }
        self.draft.exclusive_names(&mentions)
    }

    fn last_index(&self, each: &BufferUse) -> Option<FileSpan> {
        Some(self.draft.place_of(&column_steps(each).next_back()?.index).ok()?.1)
    }

    /// The text of the indexes that may leave their row. In a macro, helper or template, all its uses then get a carry.
    fn leaving_indexes(&self, stays_in_row: impl Fn(GroupMember<'a>, &'a BufferUse) -> bool) -> BTreeSet<FileSpan> {
        let members = self.draft.group.members.iter();
        let leaving = members.flat_map(|&member| member.accesses().map(move |each| (member, each)));
        leaving
            .filter(|&(member, each)| !stays_in_row(member, each))
            .filter_map(|(_, each)| self.last_index(each))
            .collect()
    }

    fn is_among(&self, each: &BufferUse, indexes: &BTreeSet<FileSpan>) -> bool {
        column_steps(each)
            .filter_map(|step| self.draft.place_of(&step.index).ok())
            .any(|(_, span)| indexes.contains(&span))
    }

    fn widen(&mut self, member: GroupMember<'_>, width: u32, pitch: &'a Term) {
        self.pitches.entry(width).or_default().push((member.number, pitch));
    }

    /// Says whether the use keeps its rows as a product with the pitch.
    fn follow_flat_use(
        &mut self,
        member: GroupMember<'a>,
        each: &'a BufferUse,
        split: &RowsAndColumn<'a>,
        pitch: &'a Term,
        is_in_row: bool,
    ) -> RewriteResult<bool> {
        let group = self.draft.group;
        let row_steps: Vec<_> = split
            .rows
            .iter()
            .map(|row| AddressStep { index: row.addend.term.clone(), ..row.addend.step.clone() })
            .collect();
        let rows = bytes_of(row_steps.iter().chain(each.steps.iter().filter(|step| step.rank > 0)));
        self.keep_aligned(member, each, pitch, is_in_row.then_some(&rows))?;
        if !is_in_row {
            let last = column_steps(each).next_back();
            let column = last.and_then(|step| written_sum(group, step, split.column.iter()));
            let has_rows = !split.rows.is_empty() && !split.column.is_empty();
            let (Some(step), Some(column), true) =
                (last, column, has_rows && is_natural(&split.column_bytes(), pitch, &each.guards))
            else {
                let step = self.only_step(each)?;
                // A variable that holds rows gets the wider pitch for its other uses, which the carry would add again.
                let is_in_index = |row: &RowAddend<'_>| {
                    step.index
                        .site
                        .zip(row.pitch.site)
                        .is_some_and(|(index, pitch)| index.tokens.contains(pitch.tokens))
                };
                if !split.rows.iter().all(is_in_index) {
                    return Err(group.refuse(RefusalReason::LeavesRow, each));
                }
                let is_natural = member.rank() == 1 || is_natural(&step.index, pitch, &each.guards);
                let column = if is_natural && step.index.is_pure() {
                    CarriedColumn::WholeIndex
                } else {
                    CarriedColumn::ThroughFunction
                };
                self.carry(member, each, step, column, pitch)?;
                return Ok(false);
            };
            self.carry(member, each, step, CarriedColumn::Part(column), pitch)?;
        }
        for row in &split.rows {
            if !self.draft.rely_on_multiple(pitch, row.width) {
                return Err(group.refuse(RefusalReason::Width, each));
            }
            self.widen(member, row.width, row.pitch);
        }
        Ok(true)
    }

    /// Whether a use stays aligned once rows move. `rows` is the offset of its row in bytes, if it stays in that.
    fn keep_aligned(
        &mut self,
        member: GroupMember<'a>,
        each: &'a BufferUse,
        pitch: &'a Term,
        rows: Option<&Term>,
    ) -> RewriteResult {
        let group = self.draft.group;
        let step_bytes = self.elements.saturating_mul(member.element_bytes);
        let is_aligned = step_bytes.is_multiple_of(each.alignment);
        let UseKind::Matrix { pitch: leading, .. } = &each.kind else {
            return if is_aligned { Ok(()) } else { Err(group.refuse(RefusalReason::Width, each)) };
        };
        // A matrix needs twice the alignment of its rows, which it keeps if it starts in an even row.
        let two_rows = pitch.size().map(|pitch| (2 * u64::from(member.element_bytes)) << pitch.trailing_zeros());
        let is_in_even_row =
            |rows: &Term| two_rows.is_some_and(|bytes| u64::from(alignment_by(rows, TrustedConstants::All)) >= bytes);
        let stays_aligned =
            is_aligned || step_bytes.is_multiple_of(MATRIX_PITCH_BYTES) && rows.is_some_and(is_in_even_row);
        if !leading.is_always_equal_to(pitch) || !stays_aligned {
            return Err(group.refuse(RefusalReason::Matrix, each));
        }
        self.widen(member, 1, leading);
        Ok(())
    }

    /// The one step that moves a use within its row, or through a flat array.
    fn only_step(&self, each: &'a BufferUse) -> RewriteResult<&'a AddressStep> {
        match column_steps(each).collect::<Vec<_>>()[..] {
            [only] => Ok(only),
            _ => Err(self.draft.group.refuse(RefusalReason::LeavesRow, each)),
        }
    }

    fn carry(
        &mut self,
        member: GroupMember<'a>,
        each: &BufferUse,
        step: &'a AddressStep,
        column: CarriedColumn,
        pitch: &'a Term,
    ) -> RewriteResult {
        let group = self.draft.group;
        // What the use moves in one piece must never lie across the end of a row.
        let piece_bytes = each.bytes.filter(|&bytes| bytes == member.element_bytes || bytes == each.alignment);
        let starts_aligned = piece_bytes == Some(member.element_bytes)
            || alignment_by(&member.buffer.offset, TrustedConstants::Fixed) >= each.alignment;
        let in_elements = |bytes: Option<u32>| {
            bytes.filter(|bytes| bytes.is_multiple_of(member.element_bytes)).map(|bytes| bytes / member.element_bytes)
        };
        if let (Some(piece), Some(width @ 1..)) = (in_elements(piece_bytes), in_elements(step.unit))
            && matches!(step.kind, StepKind::Subscript(_) | StepKind::Addition)
            && starts_aligned
            && self.draft.rely_on_multiple(pitch, piece.max(1))
            && self.draft.rely_on_multiple(pitch, width)
        {
            self.carries.push(Carry {
                instance: member.number,
                index: &step.index,
                column,
                width,
                pitch,
                reach: NameReach::Kernel,
            });
            return Ok(());
        }
        Err(group.refuse(RefusalReason::LeavesRow, each))
    }

    /// For the length of an array that holds rows.
    fn lengthen(&mut self, member: GroupMember<'a>, length: &'a Term, pitch: &'a Term) -> RewriteResult {
        self.draft.check_declared_here(member, length)?;
        let in_rows = addends(length, &|_| false).into_iter().map(|(_, term)| row_factor(term, pitch, 1));
        match in_rows.collect::<Option<Vec<_>>>() {
            Some(factors) => factors.into_iter().for_each(|factor| self.widen(member, 1, factor)),
            None => self.carries.push(Carry {
                instance: member.number,
                index: length,
                column: CarriedColumn::WholeIndex,
                width: 1,
                pitch,
                reach: NameReach::KernelConstant,
            }),
        }
        Ok(())
    }

    fn grow(&mut self, member: GroupMember<'a>, pitch: &Term) -> RewriteResult {
        let shared_banks = |pitch: u32| (u64::from(pitch) * u64::from(member.element_bytes)).trailing_zeros().min(7);
        let makes_conflicts = |own: u32| {
            shared_banks(own.saturating_add(self.elements)) > shared_banks(own).max(shared_banks(self.elements))
        };
        if member.number > 0 && pitch.size().is_some_and(makes_conflicts) {
            return Err(self.draft.group.refusal(RefusalReason::OtherInstance, member.buffer.declarator.statement));
        }
        self.draft.grow(member, &BufferGrowth::EachRow { row: pitch.clone(), elements: self.elements })
    }

    /// The text of the old pitch where a carry is written, in the units of its index.
    fn old_pitch(&self, carry: &Carry<'_>) -> RewriteResult<String> {
        let group = self.draft.group;
        let (site, _) = self.draft.place_of(carry.index)?;
        let reach =
            if group.source.function.tokens.contains(site.tokens) { carry.reach } else { NameReach::Everywhere };
        let row = spell(
            group,
            &carry.pitch.with_number(Operator::Divide, carry.width),
            VisibleNames { before: site.tokens.start, reach },
        );
        let row = row.ok_or_else(|| group.refusal(RefusalReason::LeavesRow, site.tokens))?;
        // A flag may define the macro as a product.
        Ok(if carry.pitch.is_overridable() && group.text.is_macro(&row) { format!("({row})") } else { operand(&row) })
    }

    fn write_carry(&mut self, carry: Carry<'_>) -> RewriteResult {
        let (group, row) = (self.draft.group, self.old_pitch(&carry)?);
        let Carry { instance, index, column, width, .. } = carry;
        let (site, span) = self.draft.place_of(index)?;
        let written = group.text.written(span);
        let column = match &column {
            CarriedColumn::WholeIndex => written,
            CarriedColumn::Part(text) => text,
            CarriedColumn::ThroughFunction => {
                let call = format!("{}(", self.draft.fresh_name("column", NameScope::File));
                return self.draft.wrap((instance, index), &call, &format!(", {row}, {})", self.elements / width));
            }
        };
        let mut carry = format!(" + {} / {row}", factor(column));
        if self.elements != width {
            carry += &format!(" * {}", self.elements / width);
        }
        let (mut before, mut after) =
            if addend(written) == written { (String::new(), carry) } else { ("(".into(), format!("){carry}")) };
        if !self.draft.is_enclosed(site) || site.macros > 0 {
            (before, after) = (format!("({before}"), format!("{after})"));
        }
        self.draft.wrap((instance, index), &before, &after)
    }

    fn finish(mut self, style: EditStyle) -> RewriteResult<Rewrite> {
        let group = self.draft.group;
        let widths = self.pitches.keys().copied().chain(self.carries.iter().map(|carry| carry.width));
        if widths.into_iter().any(|width| !self.elements.is_multiple_of(width)) {
            return Err(group.refusal(RefusalReason::Width, group.first().buffer.declarator.statement));
        }
        let old_pitches = self.carries.iter().map(|carry| self.old_pitch(carry)).collect::<RewriteResult<Vec<_>>>()?;
        let is_named = old_pitches.iter().any(|text| text.contains(char::is_alphabetic));
        let pitches = || {
            self.pitches.iter().flat_map(|(&width, all)| all.iter().map(move |&(number, pitch)| (width, number, pitch)))
        };
        let may_have_bit = pitches().any(|(width, _, pitch)| {
            pitch.is_overridable() && alignment_by(pitch, TrustedConstants::Fixed) <= self.elements / width
        });
        let lacks_bit_here = pitches().all(|(width, number, pitch)| {
            number > 0 || pitch.size().is_some_and(|size| size & (self.elements / width) == 0)
        });
        let definition = if self.elements.is_power_of_two() && self.carries.is_empty() && may_have_bit && lacks_bit_here
        {
            PitchDefinition::BitIsSet
        } else if is_named {
            PitchDefinition::MustStay
        } else {
            PitchDefinition::MayChange
        };
        for (width, pitches) in std::mem::take(&mut self.pitches) {
            self.draft.widen(pitches, self.elements / width, definition, width == 1)?;
        }
        let calls = self.carries.iter().filter(|carry| carry.column == CarriedColumn::ThroughFunction);
        if let Some(first_call) = calls.filter_map(|carry| carry.index.site).map(|site| site.tokens).min() {
            let name = self.draft.fresh_name("column", NameScope::File);
            let comment =
                format!("Skips the padding of each row of {} that a column runs through.", group.first().buffer.name);
            let function = format!(
                "int {name}(int column, int length, int padding) {{\n    return column + (column < 0 ? (column + 1) / length - 1 : column / length) * padding;\n}}"
            );
            self.draft.define(first_call, &comment, &function)?;
        }
        for carry in std::mem::take(&mut self.carries) {
            self.write_carry(carry)?;
        }
        self.draft.finish(style)
    }
}
