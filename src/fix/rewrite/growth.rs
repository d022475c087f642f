//! Makes everything around a buffer follow when a rewriter makes that buffer larger.
//!
//! What must follow depends on where the buffer lives. After a variable of its own, the other variables must stay
//! aligned. Around a member of a struct, the struct grows, and so must describe no other memory. After a part of a
//! pool, the later parts move. In each case `launches` then checks that the new total fits.
//!
//! A parameter called `member` is a [`GroupMember`], which is any buffer that gets the layout. A member of a struct is
//! called that in full.

use super::algebra::{combine, difference, quotient};
use super::alignment::{TrustedConstants, alignment_trusting};
use super::buffer_group::GroupMember;
use super::draft::RewriteDraft;
use super::launches::AddedBytes;
use super::spell::{VisibleNames, spell};
use crate::cuda::{
    Buffer, BufferHome, BufferId, BufferUse, KernelInstance, Linkage, NameReach, Operator, Pin, StepKind, Term,
    TermKind, TokenRange, Type, UseKind, addend, offset,
};
use crate::fix::layouts::WIDEST_ACCESS_BYTES;
use crate::fix::refusal::{Refusal, RefusalReason, RewriteResult};

/// The alignment in bytes that TMA needs, which is also assumed for a use that `cuda` cannot follow.
const STRICTEST_ALIGNMENT: u32 = 128;

/// How a buffer grows.
pub enum BufferGrowth {
    /// It gains `elements` after each row of `row` elements.
    EachRow { row: Term, elements: u32 },
    /// It gains this many bytes after each element.
    EachElement(u32),
    /// It must hold whole groups of this many elements. Unless it is known to do so, it gains one more group.
    ToMultipleOf(u32),
}

impl BufferGrowth {
    /// The bytes that a buffer of `length` elements gains.
    fn extra_bytes(&self, length: &Term, element_bytes: u32) -> Term {
        match self {
            Self::EachRow { row, elements } => {
                quotient(length, row).with_number(Operator::Multiply, elements * element_bytes)
            }
            Self::EachElement(bytes) => length.with_number(Operator::Multiply, *bytes),
            Self::ToMultipleOf(elements) => Term::literal(elements * element_bytes),
        }
    }

    /// What the last part of dynamic memory gains, whose length only the launch knows.
    fn added_to_last_part(&self, element_bytes: u32) -> AddedBytes {
        match self {
            Self::EachRow { row, elements } => {
                AddedBytes::EachRow { row_bytes: multiplied(row, element_bytes), pad_bytes: elements * element_bytes }
            }
            Self::EachElement(bytes) => {
                AddedBytes::EachRow { row_bytes: Term::literal(element_bytes), pad_bytes: *bytes }
            }
            Self::ToMultipleOf(elements) => AddedBytes::Bytes(Term::literal(elements * element_bytes)),
        }
    }
}

impl<'a> RewriteDraft<'a> {
    /// Makes room for a member to grow. The caller edits the member's own declaration.
    pub fn grow(&mut self, member: GroupMember<'a>, growth: &BufferGrowth) -> RewriteResult {
        match member.buffer.home {
            BufferHome::Member { .. } => self.grow_struct_member(member, growth),
            BufferHome::Variable if !member.is_dynamic() => self.grow_static_variable(member, growth, 1),
            BufferHome::Variable | BufferHome::Part { .. } => self.grow_part(member, growth),
        }
    }

    /// The bytes that a buffer with declared lengths gains, as a term and as its value in this build.
    fn declared_extra_bytes(&self, member: GroupMember<'_>, growth: &BufferGrowth) -> RewriteResult<(Term, u64)> {
        let unknown = Term::unknown();
        let lengths = member.buffer.buffer_type.dimensions().into_iter().map(|length| length.unwrap_or(&unknown));
        let elements = combine(Operator::Multiply, lengths).unwrap_or_else(Term::unknown);
        let extra = growth.extra_bytes(&elements, member.element_bytes);
        match extra.constant().and_then(|bytes| u64::try_from(bytes).ok()) {
            Some(bytes) => Ok((extra, bytes)),
            None => Err(self.group.refusal_at_declaration(RefusalReason::Declaration, member)),
        }
    }

    /// Grows the static variable that is the member, or that holds it `copies` times.
    fn grow_static_variable(&mut self, member: GroupMember<'_>, growth: &BufferGrowth, copies: u32) -> RewriteResult {
        let instance = member.instance;
        let (extra, extra_bytes) = self.declared_extra_bytes(member, growth)?;
        self.grow_static(member, extra_bytes * u64::from(copies))?;
        // Another array may be aligned for its vectors only because this one ends where it does.
        let fragile = instance.ids().filter(|&id| id != member.id && is_aligned_by_chance(instance, id));
        let needed = needed_alignment(instance, fragile).min(WIDEST_ACCESS_BYTES);
        self.check_growth_keeps_alignment(member, &extra.with_number(Operator::Multiply, copies), needed)
    }

    /// Refuses unless `extra_bytes` is a multiple of `needed`, so that whatever moves by it stays aligned.
    fn check_growth_keeps_alignment(
        &mut self,
        member: GroupMember<'_>,
        extra_bytes: &Term,
        needed: u32,
    ) -> RewriteResult {
        let is_aligned = match extra_bytes.fixed() {
            Some(bytes) => bytes % i64::from(needed) == 0,
            None => self.rely_on_alignment(extra_bytes, needed),
        };
        if is_aligned { Ok(()) } else { Err(self.group.refusal_at_declaration(RefusalReason::Width, member)) }
    }

    /// Grows a member of a struct, and with it each struct around it.
    fn grow_struct_member(&mut self, member: GroupMember<'a>, growth: &BufferGrowth) -> RewriteResult {
        let instance = member.instance;
        // The lineage is the member and then each buffer around it, of which the first few are structs.
        let lineage: Vec<_> = instance.lineage(member.id).map(|id| instance.buffer(id)).collect();
        let structs = &lineage[1..=lineage.iter().take_while(|buffer| buffer.is_member()).count()];
        for owner in structs {
            self.check_struct_describes_only_this(member, owner, &lineage)?;
        }

        // The other members of the struct move, and so do this buffer's own copies in an array of structs.
        let copy_counts: Vec<_> = lineage.iter().filter_map(|buffer| copies_in_parent(buffer)).collect();
        let siblings = instance.ids().filter(|&id| id != member.id && instance.buffer(id).root == member.buffer.root);
        let mut moved: Vec<_> =
            siblings.clone().filter(|&id| instance.buffer(id).declarator.alignments.is_empty()).collect();
        if copy_counts.iter().any(|&count| count > 1) {
            moved.push(member.id);
        }
        let (extra, extra_bytes) = self.declared_extra_bytes(member, growth)?;
        self.check_growth_keeps_alignment(member, &extra, needed_alignment(instance, moved))?;

        let (outermost, copies) = (structs[structs.len() - 1], copy_counts.iter().product());
        if !member.is_dynamic() && matches!(outermost.home, BufferHome::Variable) {
            return self.grow_static_variable(member, growth, copies);
        }
        // A struct in dynamic memory can grow only if nothing else is used there, since nothing else would move.
        let is_in_struct = |id: BufferId| instance.lineage(id).any(|id| std::ptr::eq(instance.buffer(id), outermost));
        let is_alone = siblings.filter(|&id| !is_in_struct(id)).all(|id| instance.uses_of(id).next().is_none());
        if member.is_dynamic()
            && is_alone
            && let Type::Struct(element) = outermost.buffer_type.element()
            && let (Some(record), Some(bytes)) = (&element.definition, element.bytes)
        {
            let extra_bytes = (extra_bytes * u64::from(copies)).next_multiple_of(element.alignment.into());
            return self.grow_dynamic(member, &AddedBytes::SizeOf { definition: record.tokens, bytes, extra_bytes });
        }
        Err(self.group.refusal_at(RefusalReason::Declaration, outermost.declarator.statement))
    }

    /// Refuses unless the struct that is the type of `owner` describes nothing but these bytes of shared memory.
    fn check_struct_describes_only_this(
        &self,
        member: GroupMember<'_>,
        owner: &Buffer,
        lineage: &[&Buffer],
    ) -> RewriteResult {
        let (group, instance) = (self.group, member.instance);
        let refusal = |tokens| group.refusal_at(RefusalReason::SharedType, tokens);
        let Type::Struct(element) = owner.buffer_type.element() else {
            return Err(refusal(owner.declarator.statement));
        };
        // Two variables of one struct make two buffers from one declaration, and both would change.
        let is_same_field = |other: &&Buffer| other.declarator.name_tokens == member.buffer.declarator.name_tokens;
        let (Some(record), 1) = (&element.definition, instance.buffers.iter().filter(is_same_field).count()) else {
            return Err(refusal(owner.declarator.statement));
        };
        // In `typedef struct {…} Frame, *FramePtr;` the second name uses the struct without mentioning the first.
        let mut after_body = group.text.tokens[record.tokens.end..].iter().take_while(|token| !token.is(";"));
        if after_body.any(|token| token.is(",")) {
            return Err(refusal(record.tokens));
        }

        // The struct may be named in its definition and its aliases, where this memory is declared, in the parameters
        // of the kernel's helpers, and in a `sizeof` that only sizes dynamic memory.
        let helpers = instance.calls.iter().filter(|call| call.caller.is_some());
        let parameters = helpers.flat_map(|call| &call.function.parameters);
        let aliases = group.source.unit.items.declarators.get(&element.name).into_iter().flatten();
        let declarators = lineage.iter().map(|buffer| &buffer.declarator).chain(parameters).chain(aliases);
        let allowed: Vec<_> = declarators.map(|declarator| declarator.statement).chain([record.tokens]).collect();
        let is_allowed = |token: usize| {
            allowed.iter().any(|tokens| tokens.range().contains(&token))
                || member.is_dynamic() && self.only_sizes_dynamic_memory(token)
        };
        for name in record.name.iter().chain([&element.name]).filter(|name| !name.is_empty()) {
            if let Some(&token) = group.text.mentions(name).iter().find(|&&token| !is_allowed(token)) {
                return Err(refusal(TokenRange { start: token, end: token + 1 }));
            }
            let file = group.location(record.tokens).file;
            if let Some(location) = group.source.unit.mention_out_of_sight(name, &file, Linkage::Included) {
                return Err(Refusal { reason: RefusalReason::SharedType, location });
            }
        }
        Ok(())
    }

    /// Grows a part of a pool, or all of dynamic memory, and moves the parts after it.
    fn grow_part(&mut self, member: GroupMember<'a>, growth: &BufferGrowth) -> RewriteResult {
        let GroupMember { instance, buffer, element_bytes, .. } = member;
        let length = buffer.next.map(|next| {
            quotient(&difference(&instance.buffer(next).offset, &buffer.offset), &Term::literal(element_bytes))
        });
        if let BufferGrowth::ToMultipleOf(elements) = *growth
            && self.rely_on_whole_groups(member, length.as_ref(), elements)
        {
            return Ok(());
        }
        if !member.is_dynamic() {
            return Err(self.group.refusal_at(RefusalReason::Declaration, member.root().declarator.statement));
        }
        if buffer.buffer_type.element().is_overridable() {
            return Err(self.group.refusal_at_declaration(RefusalReason::Pinned(Pin::Overridable), member));
        }
        let (Some(next), Some(length)) = (buffer.next, length) else {
            return self.grow_dynamic(member, &growth.added_to_last_part(element_bytes));
        };
        let is_later =
            |id: BufferId| instance.buffer(id).root == buffer.root && offset(instance, id) >= offset(instance, next);
        let needed = needed_alignment(instance, instance.ids().filter(|&id| is_later(id)));
        let mut extra = growth.extra_bytes(&length, element_bytes);
        if !self.rely_on_alignment(&extra, needed) {
            extra = rounded_up(&extra, needed);
        }
        self.grow_dynamic(member, &AddedBytes::Bytes(extra.clone()))?;
        for later in instance.ids().filter(|&id| is_later(id)).map(|id| instance.buffer(id)) {
            // A part that is carved from another later part moves with that one.
            if !later.parent().is_some_and(is_later) {
                self.move_part(member, later, &extra)?;
            }
        }
        Ok(())
    }

    /// Whether a part holds whole groups of `group_elements` as it is. If so, the patch may rely on it. `length` is
    /// `None` for the last part, which ends where its pool does.
    fn rely_on_whole_groups(&mut self, member: GroupMember<'_>, length: Option<&Term>, group_elements: u32) -> bool {
        if let Some(length) = length {
            return self.rely_on_alignment(length, group_elements);
        }
        let (launches, group_bytes) = (&self.group.source.launches, group_elements * member.element_bytes);
        let is_whole_groups = |bytes: &Term| alignment_trusting(bytes, TrustedConstants::Fixed) >= group_bytes;
        let pool_is_whole_groups = if member.is_dynamic() {
            launches.are_all_seen() && launches.seen.iter().all(|launch| is_whole_groups(&launch.dynamic_bytes))
        } else {
            is_whole_groups(&member.root().buffer_type.size())
        };
        pool_is_whole_groups
            && !member.buffer.buffer_type.element().is_overridable()
            && self.rely_on_alignment(&member.buffer.offset, group_bytes)
    }

    /// Moves the start of `part` by `bytes`, by adding to the index in its declaration.
    fn move_part(&mut self, member: GroupMember<'_>, part: &Buffer, bytes: &Term) -> RewriteResult {
        let group = self.group;
        let refusal = || group.refusal_at(RefusalReason::Declaration, part.declarator.statement);
        let BufferHome::Part { step: Some(step), .. } = &part.home else { return Err(refusal()) };
        let place = self.place_of(&step.index)?;
        let unit = step.unit.ok_or_else(refusal)?;
        if step.kind == StepKind::Subtraction
            || !alignment_trusting(bytes, TrustedConstants::Fixed).is_multiple_of(unit)
        {
            return Err(refusal());
        }
        let visible = VisibleNames { before: part.declarator.name_tokens.start, reach: NameReach::Kernel };
        let distance = spell(group, &quotient(bytes, &Term::literal(unit)), visible).ok_or_else(refusal)?;
        let written = group.text.written(place.span);
        let is_read_once = group.text.copies(place.span) == 1 && group.text.macro_around(place.span).is_none();
        if addend(written) != written || !is_read_once || !part.declarator.statement.contains(place.site.tokens) {
            return Err(refusal());
        }
        self.append_addend(member, place.span, format!(" + {}", addend(&distance)))
    }
}

/// How many times a member of a struct occurs in the buffer around it. Returns `None` for any other buffer.
fn copies_in_parent(buffer: &Buffer) -> Option<u32> {
    match buffer.home {
        BufferHome::Member { copies, .. } => Some(copies),
        BufferHome::Variable | BufferHome::Part { .. } => None,
    }
}

/// Whether the uses of a buffer need more alignment than its type or any `alignas` gives it.
fn is_aligned_by_chance(instance: &KernelInstance, id: BufferId) -> bool {
    let is_declared_aligned = instance.lineage(id).any(|id| !instance.buffer(id).declarator.alignments.is_empty());
    !is_declared_aligned && needed_alignment(instance, [id]) > instance.buffer(id).buffer_type.alignment()
}

/// The strictest alignment in bytes that any use of `buffers` needs.
fn needed_alignment(instance: &KernelInstance, buffers: impl IntoIterator<Item = BufferId>) -> u32 {
    let of_use = |buffer_use: &BufferUse| match buffer_use.kind {
        UseKind::Pin(Pin::Overlap | Pin::UnknownPlace) => buffer_use.alignment,
        UseKind::Pin(_) => STRICTEST_ALIGNMENT,
        _ => buffer_use.alignment,
    };
    buffers.into_iter().flat_map(|id| instance.uses_of(id)).map(of_use).max().unwrap_or(1)
}

/// The term `term * number`, as a single number if `term` is one.
fn multiplied(term: &Term, number: u32) -> Term {
    match term.kind() {
        TermKind::Literal(value) => Term::literal(value.saturating_mul(number.into())),
        _ => term.with_number(Operator::Multiply, number),
    }
}

/// The term that rounds `term` up to a multiple of `number`.
fn rounded_up(term: &Term, number: u32) -> Term {
    let quotient = term.with_number(Operator::Add, number - 1).with_number(Operator::Divide, number);
    quotient.with_number(Operator::Multiply, number)
}
