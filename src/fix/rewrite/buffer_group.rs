//! The buffers that get one layout, in every instance of their kernel.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use super::bounds::{is_within, outgrows_by_flag, subscript_fits};
use super::parts::use_across_parts;
use crate::cuda::{
    AddressStep, Buffer, BufferId, BufferUse, KernelInstance, KernelSource, Operator, PreprocessedText, StepKind, Term,
    TermKind, TokenRange, UseKind, bytes_of,
};
use crate::fix::outcome::{Refusal, RefusalReason, RewriteResult};
use crate::profile::Location;

/// What the profiled launch adds to the source.
#[derive(Clone)]
pub struct ProfiledFacts {
    pub static_bytes: u64,
    pub dynamic_bytes: u64,
    /// The lines on which accesses to the buffers have excess, with those of the calls that lead there.
    pub conflicted_lines: Vec<Location>,
    /// The widest instruction that touches the buffers.
    pub widest_bytes: u32,
}

/// One buffer in one instance.
#[derive(Clone, Copy)]
pub struct GroupMember<'a> {
    /// Its position among the kernel's.
    pub number: usize,
    pub instance: &'a KernelInstance,
    pub id: BufferId,
    pub buffer: &'a Buffer,
    pub element_bytes: u32,
}

pub struct BufferGroup<'a> {
    pub source: &'a KernelSource,
    pub text: &'a PreprocessedText,
    pub setting: ProfiledFacts,
    /// Those of the profiled instance come first.
    pub members: Vec<GroupMember<'a>>,
    /// The answers of `keeps_to_dimension`, by the address of the use and the rank.
    keeps: RefCell<FxHashMap<(*const BufferUse, usize), bool>>,
}

impl<'a> GroupMember<'a> {
    pub fn uses(self) -> impl Iterator<Item = &'a BufferUse> + Clone {
        self.instance.uses_of(self.id)
    }

    pub fn accesses(self) -> impl Iterator<Item = &'a BufferUse> + Clone {
        self.uses().filter(|each| each.is_access())
    }

    pub fn rank(self) -> usize {
        self.buffer.buffer_type.rank()
    }

    /// None for the open length of a part.
    pub fn last_dimension(self) -> Option<&'a Term> {
        self.buffer.buffer_type.dimensions().pop()?
    }

    /// Each place that states the dimension so many from the last.
    pub fn statements_of_dimension(self, from_last: usize) -> Vec<&'a Term> {
        let declared = self.buffer.buffer_type.dimensions().into_iter().rev().nth(from_last).flatten();
        declared
            .into_iter()
            .chain(self.buffer.restated.iter().filter_map(|lengths| lengths.iter().rev().nth(from_last)))
            .collect()
    }
}

impl<'a> BufferGroup<'a> {
    pub fn new(source: &'a KernelSource, buffers: &[BufferId], setting: ProfiledFacts) -> RewriteResult<Self> {
        let mut group =
            Self { source, text: &source.unit.text, setting, members: Vec::new(), keeps: RefCell::default() };
        for (number, instance) in source.instances.iter().enumerate() {
            for profiled in buffers.iter().map(|&id| source.profiled().buffer(id)) {
                let is_it = |&id: &BufferId| {
                    let buffer = instance.buffer(id);
                    buffer.name == profiled.name && buffer.declarator.name_tokens == profiled.declarator.name_tokens
                };
                let refusal = || group.refusal(RefusalReason::OtherInstance, profiled.declarator.statement);
                let id = instance.ids().find(is_it).ok_or_else(refusal)?;
                for each in instance.uses_of(id) {
                    if let UseKind::Pin(pin) = each.kind {
                        return Err(group.refuse(RefusalReason::Pinned(pin), each));
                    }
                }
                let buffer = instance.buffer(id);
                let element_bytes = buffer.element_bytes().filter(|_| buffer.buffer_type.rank() > 0);
                let element_bytes = element_bytes
                    .ok_or_else(|| group.refusal(RefusalReason::Declaration, buffer.declarator.statement))?;
                group.members.push(GroupMember { number, instance, id, buffer, element_bytes });
            }
        }
        for member in &group.members {
            let is_member =
                |id: &BufferId| group.members.iter().any(|other| (other.number, other.id) == (member.number, *id));
            if let Some(&(_, statement)) =
                member.instance.ties.iter().find(|(pair, _)| pair.contains(&member.id) && !pair.iter().all(is_member))
            {
                return Err(group.refusal(RefusalReason::SharedCode, statement));
            }
        }
        if let Some(each) = group.members.iter().find_map(|member| use_across_parts(member.instance, member.id)) {
            return Err(group.refuse(RefusalReason::LeavesPart, each));
        }
        Ok(group)
    }

    pub fn first(&self) -> GroupMember<'a> {
        self.members[0]
    }

    pub fn profiled_members(&self) -> impl Iterator<Item = GroupMember<'a>> {
        self.members.iter().copied().filter(|member| member.number == 0)
    }

    /// Whether a name means more than one thing in the kernel, its helpers or its launches.
    pub fn is_ambiguous(&self, name: &str) -> bool {
        let of_instances = self.source.instances.iter().flat_map(|instance| &instance.ambiguous_names);
        of_instances.chain(&self.source.launches.ambiguous_names).any(|each| each == name)
    }

    /// A layout counts elements, so its bytes differ in an instance with another type.
    pub fn scaled(&self, bytes: u32, member: GroupMember<'_>) -> u32 {
        (bytes / self.first().element_bytes).saturating_mul(member.element_bytes)
    }

    pub fn refusal(&self, reason: RefusalReason, tokens: TokenRange) -> Refusal {
        Refusal { reason, location: self.location(tokens) }
    }

    /// At the outermost call, which has the buffer's name.
    pub fn refuse(&self, reason: RefusalReason, each: &BufferUse) -> Refusal {
        self.refusal(reason, each.statements.last().copied().unwrap_or_default())
    }

    pub fn location(&self, tokens: TokenRange) -> Location {
        self.source.unit.location(tokens)
    }

    pub fn refuse_sizes(&self) -> RewriteResult {
        for member in &self.members {
            let all = member.instance.lineage(member.id).flat_map(|id| member.instance.uses_of(id));
            if let Some(each) = all.into_iter().find(|each| matches!(each.kind, UseKind::Size)) {
                return Err(self.refuse(RefusalReason::Size, each));
            }
        }
        Ok(())
    }

    /// Whether the steps of one rank keep to their dimension, as C asks and flat loops do not.
    pub fn keeps_to_dimension(&self, member: GroupMember<'_>, each: &BufferUse, rank: usize) -> bool {
        *self.keeps.borrow_mut().entry((each, rank)).or_insert_with(|| keeps_to_dimension(member, each, rank))
    }
}

/// C++ requires a subscript to stay in its dimension, and yet programs run on into the next row, as in `tile[0][i]`. So
/// one that is not proved to stay is left to that rule only if the block alone could take it outside, and no block that
/// the kernel is seen to be launched with does.
fn keeps_to_dimension(member: GroupMember<'_>, each: &BufferUse, rank: usize) -> bool {
    let Some(length) = member.buffer.buffer_type.dimensions().into_iter().rev().nth(rank).flatten() else {
        return false;
    };
    let own: Vec<&AddressStep> = each.steps.iter().filter(|step| step.rank == rank && !step.is_zero()).collect();
    let (offset, bytes, limit) = if rank == 0 {
        let Some(bytes) = each.bytes else { return false };
        (bytes_of(own.iter().copied()), bytes, length.with_number(Operator::Multiply, member.element_bytes))
    } else {
        let in_rows: Vec<_> = own.iter().map(|&step| AddressStep { unit: Some(1), ..step.clone() }).collect();
        (bytes_of(&in_rows), 1, length.clone())
    };
    if own.is_empty() && (rank > 0 || bytes == member.element_bytes) || is_within(&offset, bytes, &limit, &each.guards)
    {
        return true;
    }
    let instance = member.instance;
    let mut blocks =
        instance.seen_blocks.iter().copied().map(Some).chain(instance.seen_blocks.is_empty().then_some(None));
    let fits = |block| subscript_fits(&offset, bytes, &limit, &each.guards, block);
    let is_outside = |value: i64| value < 0 || limit.constant().is_none_or(|limit| value + i64::from(bytes) > limit);
    // Samples stand in for a proof only if nothing but the thread and counted loops decides the subscript.
    let is_closed = !offset.has(&|shape| shape.is_unbounded() || matches!(shape, TermKind::Argument(_)));
    (own.is_empty() || is_in_a_row(member, each, &own, rank))
        && !outgrows_by_flag(&offset, &limit, &each.guards, instance.seen_blocks.first().copied())
        && (blocks.all(fits) || is_closed && !each.values(&offset, instance.samples(None)).any(is_outside))
}

/// Whether the steps of one rank start from a row that was chosen, and not from the start of the whole array.
fn is_in_a_row(member: GroupMember<'_>, each: &BufferUse, steps: &[&AddressStep], rank: usize) -> bool {
    let site = |step: &AddressStep| step.index.site.map(|site| site.tokens);
    let chooses_row = |other: &BufferUse| {
        steps.iter().all(|own| other.steps.iter().any(|step| site(step) == site(own)))
            && other.steps.iter().any(|step| step.rank == rank + 1 && !step.is_zero())
    };
    let start =
        |step: &AddressStep| if let StepKind::Subscript(tokens) = step.kind { Some(tokens.start) } else { None };
    let has_all_subscripts = each.steps.len() == member.rank()
        && each.steps.iter().all(|step| start(step).is_some() && start(step) == start(&each.steps[0]));
    has_all_subscripts || member.accesses().any(chooses_row)
}
