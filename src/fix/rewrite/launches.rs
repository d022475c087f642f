//! Lets shared memory grow only where no launch that fitted before can fail.
//!
//! That is so if the kernel has no dynamic shared memory, or if every launch is seen and asks for a constant amount.
//! Even then no total may pass the limit of any GPU that it was under.

use super::buffer_group::GroupMember;
use super::draft::RewriteDraft;
use super::spell::{VisibleNames, addend, operand, spell};
use crate::cuda::{
    Buffer, BufferHome, DeclarationSite, KernelInstance, NameBinding, NameReach, Operator, Storage, Term, TermKind,
    TokenRange,
};
use crate::fix::outcome::{Refusal, RefusalReason, RewriteResult};
use crate::gpu::occupancy::room_below_next_limit;
use crate::profile::total;

/// What a buffer in dynamic shared memory adds to each launch.
pub enum AddedBytes {
    /// Nothing needs an edit if each size is written with the `sizeof` of this struct, which grows by `extra_bytes`.
    SizeOf {
        definition: TokenRange,
        bytes: u32,
        extra_bytes: u64,
    },
    Bytes(Term),
    /// For the last part, which ends where the memory does: so many bytes for each row that the launch has room for.
    EachRow {
        row_bytes: Term,
        pad_bytes: u32,
    },
}

impl<'a> RewriteDraft<'a> {
    /// For a buffer in static shared memory that grows by `extra_bytes`.
    pub fn grow_static(&mut self, member: GroupMember<'_>, extra_bytes: u64) -> RewriteResult {
        let source = self.group.source;
        let has_dynamic_memory = self.group.setting.dynamic_bytes > 0
            || source.launches.unread_may_have_dynamic_size
            || member.instance.buffers.iter().any(|buffer| buffer.declarator.storage == Storage::Dynamic)
            || source.launches.seen.iter().any(|launch| launch.dynamic_bytes.fixed() != Some(0));
        let sizes = if has_dynamic_memory { self.constant_sizes()? } else { Vec::new() };
        for dynamic_bytes in sizes.into_iter().map(|(_, bytes)| bytes).chain([0]) {
            self.take_room(member, dynamic_bytes, extra_bytes)?;
        }
        self.growth.most_bytes += if member.number == 0 { extra_bytes } else { 0 };
        Ok(())
    }

    /// Makes every launch, opt-in and query of the occupancy ask for more dynamic shared memory.
    pub fn grow_dynamic(&mut self, member: GroupMember<'_>, addition: &AddedBytes) -> RewriteResult {
        let group = self.group;
        // PTX's `%dynamic_smem_size` and `%total_smem_size` would change.
        if group.text.file_texts().any(|text| text.contains("%dynamic_smem_size") || text.contains("%total_smem_size"))
        {
            return Err(group.refusal(RefusalReason::Size, group.source.function.tokens));
        }
        let (mut most_bytes, mut edited) = (0, Vec::new());
        for (size, bytes) in self.constant_sizes()? {
            let tokens = size.site.map_or(group.source.function.tokens, |site| site.tokens);
            let refusal = || group.refusal(RefusalReason::Launch, tokens);
            let extra_bytes = addition.bytes_for(bytes).ok_or_else(refusal)?;
            self.take_room(member, bytes, extra_bytes)?;
            most_bytes = extra_bytes.max(most_bytes);
            if let AddedBytes::SizeOf { definition: own, .. } = addition {
                if !size.has(&|shape| matches!(shape, TermKind::SizeOfStruct { definition, .. } if definition == own)) {
                    return Err(refusal());
                }
                continue;
            }
            let span = self.span_of(size.site.ok_or_else(refusal)?.tokens)?;
            if edited.contains(&span) {
                continue;
            }
            edited.push(span);
            let written = group.text.written(span);
            // The size in a macro's body may be that of other kernels too.
            if group.text.copies(span) > 1 || group.text.macro_around(span).is_some() || addend(written) != written {
                return Err(refusal());
            }
            let on_host = |term| {
                spell(group, term, VisibleNames { before: tokens.start, reach: NameReach::Everywhere })
                    .ok_or_else(refusal)
            };
            let text = match addition {
                AddedBytes::EachRow { row_bytes, pad_bytes } => {
                    format!("{} / {} * {pad_bytes}", operand(written), operand(&on_host(row_bytes)?))
                }
                AddedBytes::Bytes(bytes) => addend(&on_host(bytes)?),
                AddedBytes::SizeOf { .. } => continue,
            };
            self.append(member, span, format!(" + {text}"))?;
        }
        if member.number == 0 {
            self.growth.most_bytes += most_bytes;
            self.growth.dynamic_bytes += addition.bytes_for(group.setting.dynamic_bytes).unwrap_or(most_bytes);
        }
        Ok(())
    }

    /// Each statement of the kernel's dynamic shared size, with its value, if all are seen and constant.
    fn constant_sizes(&self) -> RewriteResult<Vec<(&'a Term, u64)>> {
        let (group, source) = (self.group, self.group.source);
        if !source.launches.are_all_seen() {
            let location = source.launches.unread.clone().unwrap_or_else(|| group.location(source.function.tokens));
            return Err(Refusal { reason: RefusalReason::UnseenLaunch, location });
        }
        let of_launches = source.launches.seen.iter().map(|launch| (launch.kernel.tokens, &launch.dynamic_bytes));
        let others =
            source.launches.size_statements.iter().filter_map(|each| Some((each.kernel, each.bytes.as_ref()?)));
        let with_value = |(kernel, size): (TokenRange, &'a Term)| {
            let bytes = size.fixed().and_then(|bytes| u64::try_from(bytes).ok());
            Ok((size, bytes.ok_or_else(|| group.refusal(RefusalReason::RunTimeSize, kernel))?))
        };
        let sizes = of_launches.chain(others).map(with_value).collect::<RewriteResult<Vec<_>>>()?;
        // What the host does with a variable is not all followed, so one counts only if it serves these sizes alone.
        let is_variable = |declared: DeclarationSite| {
            !group.text.words(declared.statement).any(|word| word.starts_with("const") || word == "enum")
        };
        let variables = self.parts_of_sizes().into_iter().filter_map(|part| match part.shape() {
            TermKind::Name(binding, _)
                if binding.declaration.is_some_and(is_variable) && binding.reach != NameReach::KernelConstant =>
            {
                Some(binding)
            }
            _ => None,
        });
        match variables.into_iter().find_map(|binding| self.use_beside_sizes(binding)) {
            Some(tokens) => Err(group.refusal(RefusalReason::RunTimeSize, tokens)),
            None => Ok(sizes),
        }
    }

    /// Every term that some statement of the dynamic shared size is made of.
    pub fn parts_of_sizes(&self) -> Vec<&'a Term> {
        let launches = &self.group.source.launches;
        let others = launches.size_statements.iter().filter_map(|each| each.bytes.as_ref());
        launches.seen.iter().map(|launch| &launch.dynamic_bytes).chain(others).flat_map(with_parts).collect()
    }

    /// A mention of a name that is no part of a statement of the dynamic shared size.
    pub fn use_beside_sizes(&self, binding: &NameBinding) -> Option<TokenRange> {
        let declared = binding.declaration?;
        let is_name = |part: &&Term| matches!(part.shape(), TermKind::Name(..));
        let read: Vec<_> =
            self.parts_of_sizes().into_iter().filter(is_name).filter_map(|part| Some(part.site?.tokens)).collect();
        let is_other = |at: &&usize| {
            declared.scope.range().contains(at)
                && !read.iter().chain([&declared.name]).any(|own| own.range().contains(at))
        };
        self.group.text.mentions(&binding.text).iter().find(is_other).map(|&at| TokenRange { start: at, end: at + 1 })
    }

    /// Whether the name of a struct at a position is in a `sizeof` that only says how much dynamic memory to ask for.
    pub fn only_reserves(&self, at: usize) -> bool {
        let parts = self.parts_of_sizes();
        let is_here = |part: &Term| {
            matches!(part.shape(), TermKind::SizeOfStruct { .. })
                && part.site.is_some_and(|site| site.tokens.range().contains(&at))
        };
        let serves_sizes_alone = |part: &&Term| match part.shape() {
            TermKind::Name(binding, _) => self.use_beside_sizes(binding).is_none(),
            TermKind::Operation(operator, ..) => matches!(operator, Operator::Add | Operator::Multiply),
            _ => true,
        };
        let mut around = parts.iter().copied().filter(|part| with_parts(part).into_iter().any(is_here)).peekable();
        around.peek().is_some() && around.all(|part| serves_sizes_alone(&part))
    }

    /// Notes how far a launch with so many dynamic bytes can grow, and refuses if that is less than `extra_bytes`.
    fn take_room(&mut self, member: GroupMember<'_>, dynamic_bytes: u64, extra_bytes: u64) -> RewriteResult {
        // Too much static memory alone stops the compiler. Beside dynamic memory it makes a launch fail instead.
        let is_sure = |size: &Term| size.fixed().is_some();
        let may_have_more = self.group.text.uncompiled_lines_with(&["__shared__"]).next().is_some();
        if dynamic_bytes > 0 && (may_have_more || !static_sizes(member.instance).iter().all(is_sure)) {
            return Err(self.group.refusal(RefusalReason::Limit, member.buffer.declarator.statement));
        }
        let declared = |instance| total(static_sizes(instance).iter().filter_map(Term::size).map(u64::from));
        let undeclared = self.group.setting.static_bytes.saturating_sub(declared(self.group.source.profiled()));
        let static_bytes = declared(member.instance) + undeclared;
        if self.group.source.launches.may_be_cooperative {
            return Err(self.group.refusal(RefusalReason::Cooperative, member.buffer.declarator.statement));
        }
        self.growth.has_dynamic_memory |= dynamic_bytes > 0;
        let room = room_below_next_limit(static_bytes + dynamic_bytes);
        self.growth.room = Some(self.growth.room.map_or(room, |other| other.min(room)));
        if extra_bytes > room {
            return Err(self.group.refusal(RefusalReason::Limit, member.buffer.declarator.statement));
        }
        Ok(())
    }
}

fn static_sizes(instance: &KernelInstance) -> Vec<Term> {
    let is_static =
        |each: &&Buffer| matches!(each.home, BufferHome::Variable) && each.declarator.storage == Storage::Shared;
    instance.buffers.iter().filter(is_static).map(|each| each.buffer_type.size()).collect()
}

/// A term and all that it is made of.
fn with_parts(term: &Term) -> Vec<&Term> {
    std::iter::once(term).chain(term.operands().into_iter().flat_map(with_parts)).collect()
}

impl AddedBytes {
    /// What it adds to a launch of `size` bytes. None unless that is the same constant in every build.
    fn bytes_for(&self, size: u64) -> Option<u64> {
        let constant = |term: &Term| u64::try_from(term.fixed()?).ok();
        match self {
            Self::SizeOf { bytes, extra_bytes, .. } => Some(size.checked_div((*bytes).into())? * extra_bytes),
            Self::Bytes(bytes) => constant(bytes),
            Self::EachRow { row_bytes, pad_bytes } => {
                Some(size.checked_div(constant(row_bytes)?)? * u64::from(*pad_bytes))
            }
        }
    }
}
