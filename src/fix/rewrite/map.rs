//! Sends every index through a small function.
//!
//! The compiler keeps a vector, and folds an unrolled loop into offsets, only if it sees them added last. So what
//! provably does not change the mapping stays outside the call.

use std::collections::BTreeMap;

use super::alignment::{TrustedConstants, alignment, alignment_by};
use super::buffer_group::{BufferGroup, GroupMember};
use super::draft::{NameScope, RewriteDraft};
use super::facts::limit_of;
use super::growth::BufferGrowth;
use super::spell::{addend, factor};
use crate::cuda::{AddressStep, BufferUse, Operator, StepKind, Term, TermKind, TokenRange, UseKind};
use crate::fix::formula::Formula;
use crate::fix::layout::{Layout, SwizzleKey};
use crate::fix::outcome::{EditStyle, RefusalReason, Rewrite, RewriteResult};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SumHandling {
    TakenApart,
    Whole,
}

struct IndexMapper<'a> {
    sums: SumHandling,
    draft: RewriteDraft<'a>,
    layout: Layout,
    /// In bytes of the profiled instance: what moves in one piece, and after how much the layout repeats.
    run: u32,
    period: u32,
    /// By the bytes that its index counts.
    functions: BTreeMap<u32, String>,
    /// The first tokens that call one.
    first_call: TokenRange,
}

/// How far the steps of a use have come. Whole periods can be added at any time.
enum MappingProgress<'a> {
    Start,
    /// An index of this unit has gone through the function.
    Mapped(&'a Term, u32),
    /// An offset within its run has followed.
    End,
}

pub fn map_indexes<'a>(group: &'a BufferGroup<'a>, layout: Layout, sums: SumHandling) -> RewriteResult<Rewrite> {
    let (run, period) = match layout {
        Layout::Swizzle { row_bytes, chunk_bytes, bits, key } => {
            let key_bits = match key {
                SwizzleKey::Low => bits,
                SwizzleKey::Folded => 2 * bits,
                SwizzleKey::Repeated => 1,
            };
            (chunk_bytes, row_bytes.saturating_mul(1 << key_bits))
        }
        _ => (layout.row_bytes(), layout.row_bytes()),
    };
    let declaration = group.first().buffer.declarator.statement;
    if !period.is_power_of_two() {
        return Err(group.refusal(RefusalReason::Index, declaration));
    }
    let first_call = group.source.function.tokens;
    let mut mapping = IndexMapper {
        sums,
        draft: RewriteDraft::new(group),
        layout,
        run,
        period,
        functions: BTreeMap::new(),
        first_call,
    };
    for &member in &group.members {
        for each in member.accesses() {
            check_width(group, layout, member, each)?;
            // An index that runs on into the next row finds the same layout there, if each row is whole periods long.
            let period_elements = period / group.first().element_bytes;
            if member.rank() > 1
                && !group.keeps_to_dimension(member, each, 0)
                && !member
                    .last_dimension()
                    .is_some_and(|length| mapping.draft.rely_on_multiple(length, period_elements))
            {
                return Err(group.refuse(RefusalReason::LeavesRow, each));
            }
            mapping.map_use(member, each)?;
        }
        mapping.make_room(member)?;
    }
    for (unit, name) in &mapping.functions {
        let body = layout.formula(*unit).to_c("i");
        define(&mut mapping.draft, mapping.first_call, &format!("int {name}(int i) {{ return {body}; }}"))?;
    }
    mapping.draft.finish(EditStyle::IndexMap)
}

/// For an array with rows: column `x` of row `y` moves to `x ^ key(y)`, within groups of so many elements.
pub fn swizzle_columns<'a>(
    group: &'a BufferGroup<'a>,
    layout: Layout,
    key: &Formula,
    multiple: u32,
) -> RewriteResult<Rewrite> {
    let mut draft = RewriteDraft::new(group);
    let (name, mut first_call) = (draft.fresh_name("column", NameScope::File), group.source.function.tokens);
    for &member in &group.members {
        if !member.last_dimension().is_some_and(|length| draft.rely_on_multiple(length, multiple)) {
            return Err(group.refusal(RefusalReason::OtherInstance, member.buffer.declarator.statement));
        }
        for each in member.accesses() {
            check_width(group, layout, member, each)?;
            let subscripts = subscripts(group, member, each)?;
            let (site, whole, spans) = draft.brackets(&subscripts)?;
            let ([.., row, column], [.., row_span, _]) = (&subscripts[..], &spans[..]) else {
                return Err(group.refuse(RefusalReason::Index, each));
            };
            if !row.is_pure() || !whole.contains(draft.place_of(column)?.1) {
                return Err(group.refuse(RefusalReason::Index, each));
            }
            let row = group.text.written(*row_span);
            draft.wrap((member.number, column), &format!("{name}({row}, "), ")")?;
            first_call = first_call.min(site.tokens);
        }
    }
    define(
        &mut draft,
        first_call,
        &format!("int {name}(int row, int column) {{ return column ^ ({}); }}", key.to_c("row")),
    )?;
    draft.finish(EditStyle::IndexMap)
}

/// The indexes of a use that is written as one element of an array, such as `tile[y][x]`.
pub fn written_subscripts<'a>(member: GroupMember<'_>, each: &'a BufferUse) -> Option<Vec<&'a Term>> {
    let (own, rest) = each.steps.split_at_checked(member.rank())?;
    let start =
        |step: &AddressStep| if let StepKind::Subscript(tokens) = step.kind { Some(tokens.start) } else { None };
    let is_plain = own
        .iter()
        .rev()
        .enumerate()
        .all(|(rank, step)| step.rank == rank && start(step).is_some() && start(step) == start(&own[0]))
        && own.last()?.unit == Some(member.element_bytes)
        && rest.iter().all(AddressStep::is_zero);
    is_plain.then(|| own.iter().map(|step| &step.index).collect())
}

/// The same, if each keeps to its dimension.
pub fn subscripts<'a>(
    group: &BufferGroup<'_>,
    member: GroupMember<'_>,
    each: &'a BufferUse,
) -> RewriteResult<Vec<&'a Term>> {
    let keeps_to_rows = || (0..member.rank() - 1).all(|rank| group.keeps_to_dimension(member, each, rank));
    let indexes = written_subscripts(member, each).ok_or_else(|| group.refuse(RefusalReason::Index, each))?;
    if keeps_to_rows() { Ok(indexes) } else { Err(group.refuse(RefusalReason::LeavesRow, each)) }
}

pub fn check_width(
    group: &BufferGroup<'_>,
    layout: Layout,
    member: GroupMember<'_>,
    each: &BufferUse,
) -> RewriteResult {
    if matches!(each.kind, UseKind::Matrix { .. }) {
        return Err(group.refuse(RefusalReason::Matrix, each));
    }
    let whole = group.scaled(layout.whole_bytes(), member);
    let is_whole =
        each.bytes.is_some_and(|bytes| bytes == member.element_bytes || bytes == each.alignment && bytes <= whole);
    // A vector is whole in its group only if the buffer itself starts at a multiple of its width.
    let starts_aligned = each.bytes == Some(member.element_bytes)
        || alignment_by(&member.buffer.offset, TrustedConstants::Fixed) >= each.alignment;
    if is_whole && starts_aligned { Ok(()) } else { Err(group.refuse(RefusalReason::Width, each)) }
}

/// Defines a function that maps an index.
pub fn define(draft: &mut RewriteDraft<'_>, first_call: TokenRange, function: &str) -> RewriteResult {
    let names: Vec<_> = draft.group.profiled_members().map(|member| member.buffer.name.as_str()).collect();
    draft.define(first_call, &format!("Spreads {} over the banks of shared memory.", names.join(", ")), function)
}

impl<'a> IndexMapper<'a> {
    fn is_padding(&self) -> bool {
        matches!(self.layout, Layout::Pad { .. })
    }

    /// The name of the function for an index that counts `unit` bytes in the profiled instance.
    fn function(&mut self, unit: u32, index: &Term) -> String {
        self.first_call = index.site.map_or(self.first_call, |site| site.tokens.min(self.first_call));
        let is_element = unit == self.draft.group.first().element_bytes;
        let ending = if is_element { "index".to_owned() } else { format!("index{unit}") };
        self.functions.entry(unit).or_insert_with(|| self.draft.fresh_name(&ending, NameScope::File)).clone()
    }

    fn map_use(&mut self, member: GroupMember<'a>, each: &'a BufferUse) -> RewriteResult {
        let group = self.draft.group;
        let profiled =
            |bytes: u32| u64::from(bytes) * u64::from(group.first().element_bytes) / u64::from(member.element_bytes);
        let steps: Vec<_> = each.steps.iter().filter(|step| step.rank == 0 && !step.is_zero()).collect();
        let mut progress = MappingProgress::Start;
        for step in steps {
            let unit = step
                .unit
                .and_then(|unit| u32::try_from(profiled(unit)).ok())
                .filter(|unit| unit.is_power_of_two() && self.layout.moves_whole(*unit));
            let (Some(unit), StepKind::Subscript(_) | StepKind::Addition) = (unit, step.kind) else {
                return Err(group.refuse(RefusalReason::Index, each));
            };
            let index = (member.number, &step.index);
            if self.draft.rely_on_alignment(&step.index, self.period / unit) {
                self.map_whole_periods(index, unit)?;
                continue;
            }
            progress = match progress {
                MappingProgress::Start => {
                    self.map_main(index, unit)?;
                    MappingProgress::Mapped(&step.index, unit)
                }
                MappingProgress::Mapped(mapped, mapped_unit) => {
                    let run = alignment(mapped).saturating_mul(mapped_unit).min(self.run);
                    let fits =
                        |limit: &Term| limit.size().is_some_and(|limit| limit <= run / unit) && each.bytes <= step.unit;
                    let limit =
                        limit_of(&step.index).filter(fits).ok_or_else(|| group.refuse(RefusalReason::Index, each))?;
                    if !self.draft.rely_on_alignment(mapped, run / mapped_unit)
                        || !self.draft.rely_on_at_most(&limit, run / unit)
                    {
                        return Err(group.refuse(RefusalReason::Index, each));
                    }
                    self.keep(index)?;
                    MappingProgress::End
                }
                MappingProgress::End => return Err(group.refuse(RefusalReason::Index, each)),
            };
        }
        Ok(())
    }

    fn keep(&mut self, (instance, index): (usize, &Term)) -> RewriteResult {
        let (site, span) = self.draft.place_of(index)?;
        self.draft.request(instance, site, span, Vec::new())
    }

    fn map_whole_periods(&mut self, index: (usize, &Term), unit: u32) -> RewriteResult {
        if !self.is_padding() {
            return self.keep(index);
        }
        let function = self.function(unit, index.1);
        self.draft.wrap(index, &format!("{function}("), ")")
    }

    fn map_main(&mut self, index: (usize, &'a Term), unit: u32) -> RewriteResult {
        let function = self.function(unit, index.1);
        match self.taken_apart(index.1, unit, &function) {
            Some(text) => self.draft.replace(index, |_| text),
            None => self.draft.wrap(index, &format!("{function}("), ")"),
        }
    }

    /// A sum with only its middle part in the call. None if all of it goes there.
    fn taken_apart(&mut self, index: &'a Term, unit: u32, function: &str) -> Option<String> {
        let text = self.draft.group.text;
        let (site, span) =
            self.draft.place_of(index).ok().filter(|_| index.is_pure() && self.sums == SumHandling::TakenApart)?;
        let written = |term: &'a Term| Some((term, addend(text.written(text.span_within(term.site?.tokens, span)?))));
        let addends: Vec<_> = index.chain(Operator::Add).into_iter().map(written).collect::<Option<_>>()?;
        let is_unrolled =
            |term: &Term| !term.has(&|shape| matches!(shape, TermKind::Thread(_) | TermKind::Unknown { .. }));
        let (outer, mut middle): (Vec<_>, Vec<_>) = addends
            .into_iter()
            .partition(|(term, _)| alignment(term) >= self.period / unit && (is_unrolled(term) || !self.is_padding()));
        let mut sum = Vec::new();
        for (term, written) in outer {
            if !self.draft.rely_on_alignment(term, self.period / unit) {
                return None;
            }
            sum.push(if self.is_padding() { format!("{function}({written})") } else { written });
        }
        let tail = self.tail(&mut middle, unit);
        if sum.is_empty() && tail.is_none() {
            return None;
        }
        let middle: Vec<_> = middle.into_iter().map(|(_, written)| written).collect();
        sum.push(format!("{function}({})", middle.join(" + ")));
        sum.extend(tail);
        let sum = sum.join(" + ");
        Some(if self.draft.is_enclosed(site) { sum } else { format!("({sum})") })
    }

    /// Takes from a sum the small offset that stays within one run, or the part of it that does.
    fn tail(&mut self, middle: &mut Vec<(&'a Term, String)>, unit: u32) -> Option<String> {
        let position = middle.iter().rposition(|(term, _)| limit_of(term).is_some()).filter(|_| middle.len() > 1)?;
        let others = middle.iter().enumerate().filter(|&(other, _)| other != position);
        let base = others.map(|(_, (term, _))| Term::clone(term)).reduce(|sum, term| sum.with(Operator::Add, &term))?;
        let run = alignment(&base).min(self.run / unit);
        let limit = limit_of(middle[position].0)?;
        if limit.size()? <= run {
            let power = limit.size()?.next_power_of_two();
            let is_proved = self.draft.rely_on_alignment(&base, power) && self.draft.rely_on_at_most(&limit, power);
            return is_proved.then(|| middle.remove(position).1);
        }
        let vector = run.min(self.draft.group.setting.widest_bytes / unit);
        if vector <= alignment(middle[position].0) || !self.draft.rely_on_alignment(&base, vector) {
            return None;
        }
        let offset = factor(&middle[position].1);
        middle[position].1 = format!("{offset} / {vector} * {vector}");
        Some(format!("{offset} % {vector}"))
    }

    fn make_room(&mut self, member: GroupMember<'a>) -> RewriteResult {
        let group = self.draft.group;
        let element = group.first().element_bytes;
        let lengths = member.statements_of_dimension(0);
        // The price of the layout counts through all rows, and the function starts anew in each.
        if member.rank() > 1
            && member.number == 0
            && !lengths
                .iter()
                .all(|length| length.size().is_some_and(|length| length.is_multiple_of(self.period / element)))
        {
            return Err(group.refusal(RefusalReason::Index, member.buffer.declarator.statement));
        }
        match self.layout {
            Layout::Pad { row_bytes, pad_bytes } => {
                group.refuse_sizes()?;
                for length in lengths {
                    self.draft.check_declared_here(member, length)?;
                    self.map_whole_periods((member.number, length), element)?;
                }
                let row = Term::literal(row_bytes / element);
                self.draft.grow(member, &BufferGrowth::EachRow { row, elements: pad_bytes / element })
            }
            Layout::Swizzle { chunk_bytes, bits, .. } => {
                let swizzled_elements = (chunk_bytes << bits) / element;
                match lengths.first() {
                    None => self.draft.grow(member, &BufferGrowth::ToMultipleOf(swizzled_elements)),
                    Some(length) if self.draft.rely_on_multiple(length, swizzled_elements) => Ok(()),
                    Some(_) => Err(group.refusal(RefusalReason::Declaration, member.buffer.declarator.statement)),
                }
            }
            _ => Err(group.refusal(RefusalReason::Index, member.buffer.declarator.statement)),
        }
    }
}
