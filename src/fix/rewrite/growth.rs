//! What must follow when a buffer grows: the parts after it, the struct around it, and the limits.

use super::algebra::{difference, quotient};
use super::alignment::{TrustedConstants, alignment_by};
use super::buffer_group::GroupMember;
use super::draft::RewriteDraft;
use super::launches::AddedBytes;
use super::spell::{VisibleNames, addend, spell};
use crate::cuda::{
    Buffer, BufferHome, BufferId, BufferUse, KernelInstance, Linkage, NameReach, Operator, Pin, StepKind, Storage,
    Term, TermKind, TokenRange, Type, UseKind, offset,
};
use crate::fix::outcome::{Refusal, RefusalReason, RewriteResult};

/// What TMA and whatever we cannot follow may need.
const STRICTEST_ALIGNMENT: u32 = 128;

pub enum BufferGrowth {
    /// So many elements after each row of `row`.
    EachRow { row: Term, elements: u32 },
    /// In bytes.
    EachElement(u32),
    /// Its length must become a multiple of so many elements.
    ToMultipleOf(u32),
}

impl BufferGrowth {
    /// In bytes, for a buffer of `length` elements.
    fn extra(&self, length: &Term, element_bytes: u32) -> Term {
        match self {
            Self::EachRow { row, elements } => {
                quotient(length, row).with_number(Operator::Multiply, elements * element_bytes)
            }
            Self::EachElement(bytes) => length.with_number(Operator::Multiply, *bytes),
            Self::ToMultipleOf(elements) => Term::literal(elements * element_bytes),
        }
    }

    /// For the last part of dynamic memory, whose length only the launch knows.
    fn of_last_part(&self, element_bytes: u32) -> AddedBytes {
        match self {
            Self::EachRow { row, elements } => {
                AddedBytes::EachRow { row_bytes: times(row, element_bytes), pad_bytes: elements * element_bytes }
            }
            Self::EachElement(bytes) => {
                AddedBytes::EachRow { row_bytes: Term::literal(element_bytes), pad_bytes: *bytes }
            }
            Self::ToMultipleOf(elements) => AddedBytes::Bytes(Term::literal(elements * element_bytes)),
        }
    }
}

impl<'a> RewriteDraft<'a> {
    pub fn grow(&mut self, member: GroupMember<'a>, growth: &BufferGrowth) -> RewriteResult {
        let GroupMember { instance, buffer, .. } = member;
        let is_dynamic = instance.buffer(buffer.root).declarator.storage == Storage::Dynamic;
        match buffer.home {
            BufferHome::Member { .. } => self.grow_member(member, growth, is_dynamic),
            BufferHome::Variable if !is_dynamic => self.grow_variable(member, growth, 1),
            _ => self.grow_part(member, growth, is_dynamic),
        }
    }

    /// A length that a typedef gives belongs to others too.
    pub fn check_declared_here(&self, member: GroupMember<'_>, length: &Term) -> RewriteResult {
        let statement = member.buffer.declarator.statement;
        let is_restated = member.buffer.restated.iter().flatten().any(|each| each.site == length.site);
        match length.site {
            Some(site) if is_restated || statement.contains(site.tokens) => Ok(()),
            _ => Err(self.group.refusal(RefusalReason::Declaration, statement)),
        }
    }

    /// In bytes, for a buffer whose dimensions are all declared.
    fn declared_extra(&self, member: GroupMember<'_>, growth: &BufferGrowth) -> RewriteResult<(Term, u64)> {
        let lengths =
            member.buffer.buffer_type.dimensions().into_iter().map(|length| length.cloned().unwrap_or(Term::unknown()));
        let elements = lengths.reduce(|product, length| product.with(Operator::Multiply, &length));
        let extra = growth.extra(&elements.unwrap_or(Term::unknown()), member.element_bytes);
        match extra.constant().and_then(|bytes| u64::try_from(bytes).ok()) {
            Some(bytes) => Ok((extra, bytes)),
            None => Err(self.group.refusal(RefusalReason::Declaration, member.buffer.declarator.statement)),
        }
    }

    fn grow_variable(&mut self, member: GroupMember<'_>, growth: &BufferGrowth, copies: u32) -> RewriteResult {
        let instance = member.instance;
        let (extra, bytes) = self.declared_extra(member, growth)?;
        self.grow_static(member, bytes * u64::from(copies))?;
        // Another array may be aligned for its vectors only because this one ends where it does.
        let is_declared_aligned =
            |id| instance.lineage(id).any(|id| !instance.buffer(id).declarator.alignments.is_empty());
        let is_aligned_by_chance = |&id: &BufferId| {
            id != member.id
                && !is_declared_aligned(id)
                && needed_alignment(instance, [id].into_iter()) > instance.buffer(id).buffer_type.alignment()
        };
        let needed = needed_alignment(instance, instance.ids().filter(is_aligned_by_chance)).min(16);
        self.keep_aligned(member, &extra.with_number(Operator::Multiply, copies), needed)
    }

    fn keep_aligned(&mut self, member: GroupMember<'_>, extra_bytes: &Term, needed: u32) -> RewriteResult {
        let is_aligned = match extra_bytes.fixed() {
            Some(bytes) => bytes % i64::from(needed) == 0,
            None => self.rely_on_alignment(extra_bytes, needed),
        };
        if is_aligned {
            Ok(())
        } else {
            Err(self.group.refusal(RefusalReason::Width, member.buffer.declarator.statement))
        }
    }

    fn grow_member(&mut self, member: GroupMember<'a>, growth: &BufferGrowth, is_dynamic: bool) -> RewriteResult {
        let (group, instance) = (self.group, member.instance);
        let lineage: Vec<_> = instance.lineage(member.id).map(|id| instance.buffer(id)).collect();
        let copies =
            |buffer: &&Buffer| if let BufferHome::Member { copies, .. } = buffer.home { Some(copies) } else { None };
        let owners = &lineage[1..=lineage.iter().map_while(copies).count()];
        for owner in owners {
            self.check_struct_is_ours(member, owner, &lineage, is_dynamic)?;
        }
        let siblings = instance.ids().filter(|&id| id != member.id && instance.buffer(id).root == member.buffer.root);
        let unaligned = siblings.clone().filter(|&id| instance.buffer(id).declarator.alignments.is_empty());
        let needed = needed_alignment(
            instance,
            unaligned.chain(lineage.iter().filter_map(copies).any(|count| count > 1).then_some(member.id)),
        );
        let (extra, extra_bytes) = self.declared_extra(member, growth)?;
        self.keep_aligned(member, &extra, needed)?;
        let (outermost, all_copies) = (owners[owners.len() - 1], lineage.iter().filter_map(copies).product());
        let is_inside = |id: BufferId| instance.lineage(id).any(|id| std::ptr::eq(instance.buffer(id), outermost));
        let has_company = siblings.filter(|&id| !is_inside(id)).any(|id| instance.uses_of(id).next().is_some());
        match outermost.buffer_type.element() {
            _ if !is_dynamic && matches!(outermost.home, BufferHome::Variable) => {
                self.grow_variable(member, growth, all_copies)
            }
            Type::Struct(definition)
                if is_dynamic
                    && !has_company
                    && let Some((record, bytes)) = definition.definition.as_ref().zip(definition.bytes) =>
            {
                let extra_bytes = (extra_bytes * u64::from(all_copies)).next_multiple_of(definition.alignment.into());
                self.grow_dynamic(member, &AddedBytes::SizeOf { definition: record.tokens, bytes, extra_bytes })
            }
            _ => Err(group.refusal(RefusalReason::Declaration, outermost.declarator.statement)),
        }
    }

    /// Whether the struct of `owner` describes nothing but these bytes of shared memory.
    fn check_struct_is_ours(
        &self,
        member: GroupMember<'_>,
        owner: &Buffer,
        lineage: &[&Buffer],
        is_dynamic: bool,
    ) -> RewriteResult {
        let (group, instance) = (self.group, member.instance);
        let refusal = |tokens| group.refusal(RefusalReason::SharedType, tokens);
        let is_twin = |other: &&Buffer| other.declarator.name_tokens == member.buffer.declarator.name_tokens;
        let Type::Struct(own) = owner.buffer_type.element() else { return Err(refusal(owner.declarator.statement)) };
        let Some(record) = own.definition.as_ref().filter(|_| instance.buffers.iter().filter(is_twin).count() == 1)
        else {
            return Err(refusal(owner.declarator.statement));
        };
        // In `typedef struct {…} Frame, *FramePtr;` the second name uses the struct without mentioning the first.
        let mut after_body = group.text.tokens[record.tokens.end..].iter().take_while(|token| !token.is(";"));
        if after_body.any(|token| token.is(",")) {
            return Err(refusal(record.tokens));
        }
        let helpers =
            instance.calls.iter().filter(|call| call.caller.is_some()).flat_map(|call| &call.function.parameters);
        let declarators = lineage.iter().map(|buffer| &buffer.declarator).chain(helpers);
        let aliases = group.source.unit.items.declarators.get(&own.name).into_iter().flatten();
        let allowed: Vec<_> = declarators.chain(aliases).map(|each| each.statement).chain([record.tokens]).collect();
        for name in record.name.iter().chain([&own.name]).filter(|name| !name.is_empty()) {
            let is_allowed = |at: usize| {
                allowed.iter().any(|tokens| tokens.range().contains(&at)) || is_dynamic && self.only_reserves(at)
            };
            if let Some(&at) = group.text.mentions(name).iter().find(|&&at| !is_allowed(at)) {
                return Err(refusal(TokenRange { start: at, end: at + 1 }));
            }
            if let Some(location) =
                group.source.unit.mention_out_of_sight(name, &group.location(record.tokens).file, Linkage::Included)
            {
                return Err(Refusal { reason: RefusalReason::SharedType, location });
            }
        }
        Ok(())
    }

    fn grow_part(&mut self, member: GroupMember<'a>, growth: &BufferGrowth, is_dynamic: bool) -> RewriteResult {
        let GroupMember { instance, buffer, element_bytes, .. } = member;
        let length = buffer.next.map(|next| {
            quotient(&difference(&instance.buffer(next).offset, &buffer.offset), &Term::literal(element_bytes))
        });
        if let BufferGrowth::ToMultipleOf(elements) = *growth
            && self.is_multiple_already(member, length.as_ref(), elements)
        {
            return Ok(());
        }
        if !is_dynamic {
            return Err(self
                .group
                .refusal(RefusalReason::Declaration, instance.buffer(buffer.root).declarator.statement));
        }
        if buffer.buffer_type.element().is_overridable() {
            return Err(self.group.refusal(RefusalReason::Pinned(Pin::Overridable), buffer.declarator.statement));
        }
        let (Some(next), Some(length)) = (buffer.next, length) else {
            return self.grow_dynamic(member, &growth.of_last_part(element_bytes));
        };
        let is_later =
            |id: BufferId| instance.buffer(id).root == buffer.root && offset(instance, id) >= offset(instance, next);
        let needed = needed_alignment(instance, instance.ids().filter(|&id| is_later(id)));
        let mut extra = growth.extra(&length, element_bytes);
        if !self.rely_on_alignment(&extra, needed) {
            extra = extra
                .with_number(Operator::Add, needed - 1)
                .with_number(Operator::Divide, needed)
                .with_number(Operator::Multiply, needed);
        }
        self.grow_dynamic(member, &AddedBytes::Bytes(extra.clone()))?;
        for later in instance.ids().filter(|&id| is_later(id)).map(|id| instance.buffer(id)) {
            if !later.parent().is_some_and(is_later) {
                self.shift(member, later, &extra)?;
            }
        }
        Ok(())
    }

    fn is_multiple_already(&mut self, member: GroupMember<'_>, length: Option<&Term>, elements: u32) -> bool {
        if let Some(length) = length {
            return self.rely_on_alignment(length, elements);
        }
        let (source, bytes) = (self.group.source, elements * member.element_bytes);
        let is_multiple = |size: &Term| alignment_by(size, TrustedConstants::Fixed) >= bytes;
        let pool = member.instance.buffer(member.buffer.root);
        let is_whole = match pool.declarator.storage {
            Storage::Dynamic => {
                source.launches.are_all_seen()
                    && source.launches.seen.iter().all(|launch| is_multiple(&launch.dynamic_bytes))
            }
            _ => is_multiple(&pool.buffer_type.size()),
        };
        is_whole
            && !member.buffer.buffer_type.element().is_overridable()
            && self.rely_on_alignment(&member.buffer.offset, bytes)
    }

    /// Moves the start of a part by some bytes.
    fn shift(&mut self, member: GroupMember<'_>, part: &Buffer, bytes: &Term) -> RewriteResult {
        let group = self.group;
        let refusal = || group.refusal(RefusalReason::Declaration, part.declarator.statement);
        let BufferHome::Part { step: Some(step), .. } = &part.home else { return Err(refusal()) };
        let (site, span) = self.place_of(&step.index)?;
        let unit = step
            .unit
            .filter(|&unit| {
                step.kind != StepKind::Subtraction && alignment_by(bytes, TrustedConstants::Fixed).is_multiple_of(unit)
            })
            .ok_or_else(refusal)?;
        let sight = VisibleNames { before: part.declarator.name_tokens.start, reach: NameReach::Kernel };
        let extra = addend(&spell(group, &quotient(bytes, &Term::literal(unit)), sight).ok_or_else(refusal)?);
        let written = group.text.written(span);
        let is_plain = group.text.copies(span) == 1 && group.text.macro_around(span).is_none();
        if addend(written) != written || !is_plain || !part.declarator.statement.contains(site.tokens) {
            return Err(refusal());
        }
        self.append(member, span, format!(" + {extra}"))
    }
}

fn needed_alignment(instance: &KernelInstance, buffers: impl Iterator<Item = BufferId>) -> u32 {
    let of_use = |each: &BufferUse| match each.kind {
        UseKind::Pin(Pin::Overlap | Pin::UnknownPlace) => each.alignment,
        UseKind::Pin(_) => STRICTEST_ALIGNMENT,
        _ => each.alignment,
    };
    buffers.flat_map(|id| instance.uses_of(id)).map(of_use).max().unwrap_or(1)
}

fn times(term: &Term, number: u32) -> Term {
    match term.shape() {
        TermKind::Literal(value) => Term::literal(value.saturating_mul(number.into())),
        _ => term.with_number(Operator::Multiply, number),
    }
}
