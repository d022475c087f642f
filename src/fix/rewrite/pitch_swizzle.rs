//! Swizzles a flat array whose pitch is known only at run time. It needs no more memory, so no launch changes.
//!
//! With 4-byte elements, a pitch p puts a column in `32 / g` banks, where `g = min(p & -p, 32)`. An XOR within aligned
//! groups of g elements spreads it over all 32. The patch also makes g divide the array's length, which it reads at run
//! time, so that no element leaves the array even if its last row is not whole.

use super::algebra::{difference, quotient};
use super::alignment::{TrustedConstants, alignment_by};
use super::bounds::is_within;
use super::buffer_group::{BufferGroup, GroupMember};
use super::draft::{NameScope, RewriteDraft};
use super::map::check_width;
use super::pitch::{RowAddend, RowsAndColumn, pitch_in, written_sum};
use super::spell::{VisibleNames, addend, factor, operand, spell};
use crate::cuda::{
    AddressStep, BufferHome, BufferUse, FunctionVisit, NameReach, Operator, StepKind, Storage, Term, TokenRange,
};
use crate::fix::edit::{PitchSwizzle, SwizzledIndex};
use crate::fix::outcome::{EditStyle, RefusalReason, Rewrite, RewriteResult};

struct PitchSwizzler<'a> {
    draft: RewriteDraft<'a>,
    /// The name of the lambda that the patch declares.
    function: String,
    /// The statement of the kernel before which it is declared.
    first_use: TokenRange,
}

pub fn swizzle_by_pitch<'a>(
    group: &'a BufferGroup<'a>,
    pitch: &'a Term,
    swizzle: &PitchSwizzle,
) -> RewriteResult<Rewrite> {
    let first = group.first();
    let refusal = || group.refusal(RefusalReason::Declaration, first.buffer.declarator.statement);
    let layout = swizzle.layout().ok_or_else(refusal)?;
    if first.rank() != 1
        || group.profiled_members().count() > 1
        || matches!(first.buffer.home, BufferHome::Member { .. })
    {
        return Err(refusal());
    }
    let draft = RewriteDraft::new(group);
    let is_on_column = swizzle.index == SwizzledIndex::Column;
    let function = draft.fresh_name(if is_on_column { "column" } else { "index" }, NameScope::Kernel);
    let indexes = first.accesses().flat_map(|each| &each.steps).filter_map(|step| step.index.site);
    let first_use =
        draft.kernel_statements().find(|statement| indexes.clone().any(|site| statement.contains(site.tokens)));
    let mut swizzling = PitchSwizzler { draft, function, first_use: first_use.ok_or_else(refusal)? };
    for &member in &group.members {
        let own_pitch = pitch_in(member, pitch).ok_or_else(refusal)?;
        for each in member.accesses() {
            check_width(group, layout, member, each)?;
            if is_on_column {
                swizzling.swizzle_column(member, each, own_pitch)?;
            } else {
                swizzling.swizzle_whole_index(member, each)?;
            }
        }
        swizzling.declare(member, own_pitch, swizzle)?;
    }
    swizzling.draft.finish(EditStyle::IndexMap)
}

impl<'a> PitchSwizzler<'a> {
    /// The steps that move a use, if each is written in the kernel itself, where the new lambda is in sight.
    fn steps(&self, each: &'a BufferUse) -> RewriteResult<Vec<&'a AddressStep>> {
        let group = self.draft.group;
        let after_declaration = TokenRange { start: self.first_use.start, ..group.source.function.tokens };
        let steps: Vec<_> = each.steps.iter().filter(|step| !step.is_zero()).collect();
        for step in &steps {
            if !matches!(step.kind, StepKind::Subscript(_) | StepKind::Addition) {
                return Err(group.refuse(RefusalReason::Index, each));
            } else if !step
                .index
                .site
                .is_some_and(|site| after_declaration.contains(site.tokens) && site.visit == Some(FunctionVisit(0)))
            {
                return Err(group.refuse(RefusalReason::InHelper, each));
            }
        }
        Ok(steps)
    }

    fn swizzle_whole_index(&mut self, member: GroupMember<'a>, each: &'a BufferUse) -> RewriteResult {
        let (group, function) = (self.draft.group, &self.function);
        let step = match self.steps(each)?[..] {
            // Element 0 stays where it is.
            [] => return Ok(()),
            [only] => only,
            _ => return Err(group.refuse(RefusalReason::Index, each)),
        };
        let index = (member.number, &step.index);
        match step.unit {
            Some(unit) if unit == member.element_bytes => self.draft.wrap(index, &format!("{function}("), ")"),
            Some(unit) if Some(unit) == each.bytes && unit.is_multiple_of(member.element_bytes) => {
                let width = unit / member.element_bytes;
                self.draft.wrap(index, &format!("({function}(("), &format!(") * {width}) / {width})"))
            }
            _ => Err(group.refuse(RefusalReason::Width, each)),
        }
    }

    fn swizzle_column(&mut self, member: GroupMember<'a>, each: &'a BufferUse, pitch: &Term) -> RewriteResult {
        let group = self.draft.group;
        let refusal = || group.refuse(RefusalReason::LeavesRow, each);
        let steps = self.steps(each)?;
        let split = RowsAndColumn::of(each, member, pitch, &|_| false);
        let limit = pitch.with_number(Operator::Multiply, member.element_bytes);
        let is_in_row = split.column.is_empty() && each.bytes == Some(member.element_bytes)
            || each.bytes.is_some_and(|bytes| is_within(&split.column_bytes(), bytes, &limit, &each.guards));
        if !is_in_row || steps.iter().any(|step| step.unit != Some(member.element_bytes)) {
            return Err(refusal());
        }
        // Row 0 stays as it is.
        let Some((&last, earlier)) = steps.split_last().filter(|_| !split.rows.is_empty()) else {
            return steps.iter().try_for_each(|step| self.keep(member, step));
        };
        earlier.iter().try_for_each(|step| self.keep(member, step))?;
        let rows: Option<Vec<_>> = split.rows.iter().map(|row| self.row_number(row, last)).collect();
        let own_rows = split.rows.iter().map(|row| &row.addend).filter(|row| std::ptr::eq(row.step, last));
        let (Some(rows), Some(start), Some(column)) =
            (rows, written_sum(group, last, own_rows), written_sum(group, last, split.column.iter()))
        else {
            return Err(refusal());
        };
        let call =
            format!("{}({}, {})", self.function, rows.join(" + "), if column.is_empty() { "0" } else { &column });
        let is_enclosed = self.draft.is_enclosed(self.draft.place_of(&last.index)?.0);
        let text = match (start.is_empty(), is_enclosed) {
            (true, _) => call,
            (false, true) => format!("{} + {call}", addend(&start)),
            (false, false) => format!("({} + {call})", addend(&start)),
        };
        self.draft.replace((member.number, &last.index), |_| text)
    }

    /// Asks that an index stays as it is, since another use of its pointer may want to change it.
    fn keep(&mut self, member: GroupMember<'_>, step: &AddressStep) -> RewriteResult {
        let (site, span) = self.draft.place_of(&step.index)?;
        self.draft.request(member.number, site, span, Vec::new())
    }

    /// The text, at the index of `last`, of the number of rows in an addend.
    fn row_number(&self, row: &RowAddend<'_>, last: &AddressStep) -> Option<String> {
        let group = self.draft.group;
        let (site, whole) = self.draft.place_of(&last.index).ok().filter(|_| row.addend.sign == Operator::Add)?;
        let mut factors = Vec::new();
        for other in
            row.addend.term.chain(Operator::Multiply).into_iter().filter(|other| !std::ptr::eq(*other, row.pitch))
        {
            factors.push(if std::ptr::eq(row.addend.step, last) {
                group.text.written(group.text.span_within(other.site?.tokens, whole)?).to_owned()
            } else {
                spell(group, other, VisibleNames { before: site.tokens.start, reach: NameReach::Kernel })?
            });
        }
        Some(match &factors[..] {
            [] => "1".to_owned(),
            [only] => addend(only),
            all => all.iter().map(|each| operand(each)).collect::<Vec<_>>().join(" * "),
        })
    }

    /// Declares the size of a group and the lambda.
    fn declare(&mut self, member: GroupMember<'a>, pitch: &Term, swizzle: &PitchSwizzle) -> RewriteResult {
        let (group, buffer) = (self.draft.group, member.buffer);
        let refusal = || group.refusal(RefusalReason::Declaration, buffer.declarator.statement);
        let sight = VisibleNames { before: self.first_use.start, reach: NameReach::Kernel };
        let in_kernel = |term: &Term| spell(group, term, sight).ok_or_else(refusal);
        let [bytes, sizes, ways] =
            ["bytes", "sizes", "group"].map(|ending| self.draft.fresh_name(ending, NameScope::Kernel));
        let (name, most) = (&buffer.name, swizzle.largest_group());
        let mut lines = vec![
            format!("// Spreads {name} over the banks of shared memory, whatever its pitch. Elements trade places"),
            "// within aligned groups whose size divides both the pitch and the array's length.".to_owned(),
        ];
        let length = match (member.last_dimension(), buffer.next) {
            (Some(length), _) => Some(length.clone()),
            (None, Some(next)) => {
                let part_bytes = difference(&member.instance.buffer(next).offset, &buffer.offset);
                let is_whole = alignment_by(&part_bytes, TrustedConstants::Fixed) >= member.element_bytes;
                if !is_whole || buffer.buffer_type.element().is_overridable() && !counts_own_elements(member) {
                    return Err(refusal());
                }
                Some(quotient(&part_bytes, &Term::literal(member.element_bytes)))
            }
            (None, None) => None,
        };
        let length = match length {
            Some(length) if length.chain(Operator::Multiply).iter().any(|factor| factor.is_same_as(pitch)) => {
                String::new()
            }
            Some(length) => format!(" | {}", factor(&in_kernel(&length)?)),
            None if member.instance.buffer(buffer.root).declarator.storage == Storage::Dynamic => {
                lines.push(format!("unsigned {bytes};"));
                lines.push(format!("asm(\"mov.u32 %0, %%dynamic_smem_size;\" : \"=r\"({bytes}));"));
                let is_at_start = buffer.offset.fixed() == Some(0);
                if !is_at_start && buffer.buffer_type.element().is_overridable() || group.is_ambiguous(name) {
                    return Err(refusal());
                }
                let own =
                    if is_at_start { bytes } else { format!("({bytes} - {})", factor(&in_kernel(&buffer.offset)?)) };
                format!(" | int({own} / sizeof({name}[0]))")
            }
            None => return Err(refusal()),
        };
        let (pitch, function) = (in_kernel(pitch)?, &self.function);
        lines.push(format!("const int {sizes} = {}{length} | {most}, {ways} = {sizes} & -{sizes};", operand(&pitch)));
        let (parameters, index) = match swizzle.index {
            SwizzledIndex::Column => ("int row, int column", "column"),
            SwizzledIndex::Whole => ("int i", "i"),
        };
        // With the early return, nvcc makes a second copy of a loop for the pitches that need no swizzle.
        lines.extend([
            format!("const auto {function} = [=]({parameters}) {{"),
            format!("    if ({ways} <= {}) return {index};", swizzle.chunk_bytes / swizzle.element_bytes),
            format!("    return {};", swizzle.to_c("row", index, &pitch, &ways)),
            "};".to_owned(),
        ]);
        self.draft.add_before_in_every_instance(member, self.first_use, &lines.join("\n"))
    }
}

/// Whether the next part starts a number of this part's own elements after it, which holds for any type of element.
fn counts_own_elements(member: GroupMember<'_>) -> bool {
    let Some(next) = member.buffer.next.map(|next| member.instance.buffer(next)) else { return false };
    next.parent() == Some(member.id)
        && matches!(&next.home, BufferHome::Part { step: Some(step), .. } if step.unit == Some(member.element_bytes))
}
