//! The buffers that get one layout, in every instance of their kernel.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use super::bounds::is_within;
use crate::fix::outcome::{Outcome, Reason, Refusal};
use crate::profile::Location;
use crate::source::{
    Buffer, BufferId, Instance, KernelSource, Operator, Shape, Step, StepKind, Term, Text, Tokens, Use, UseKind,
    bytes_of,
};

/// What the profiled launch adds to the source.
#[derive(Clone, Copy)]
pub struct Setting {
    pub static_bytes: u64,
    pub dynamic_bytes: u64,
    pub static_limit: u64,
    pub block_limit: u64,
    /// The widest instruction that touches the buffers.
    pub widest_bytes: u32,
}

/// One buffer in one instance.
#[derive(Clone, Copy)]
pub struct Member<'a> {
    /// Its position among the kernel's.
    pub number: usize,
    pub instance: &'a Instance,
    pub id: BufferId,
    pub buffer: &'a Buffer,
    pub element_bytes: u32,
}

pub struct Family<'a> {
    pub source: &'a KernelSource,
    pub text: &'a Text,
    pub setting: Setting,
    /// Those of the profiled instance come first.
    pub members: Vec<Member<'a>>,
    /// The answers of `keeps_to_dimension`, by the address of the use and the rank.
    keeps: RefCell<FxHashMap<(*const Use, usize), bool>>,
}

impl<'a> Member<'a> {
    pub fn uses(self) -> impl Iterator<Item = &'a Use> + Clone {
        self.instance.uses_of(self.id)
    }

    pub fn accesses(self) -> impl Iterator<Item = &'a Use> + Clone {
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

impl<'a> Family<'a> {
    pub fn new(source: &'a KernelSource, buffers: &[BufferId], setting: Setting) -> Outcome<Self> {
        let mut family =
            Self { source, text: &source.unit.text, setting, members: Vec::new(), keeps: RefCell::default() };
        for (number, instance) in source.instances.iter().enumerate() {
            for profiled in buffers.iter().map(|&id| source.profiled().buffer(id)) {
                let is_it = |&id: &BufferId| {
                    let buffer = instance.buffer(id);
                    buffer.name == profiled.name && buffer.declarator.name_tokens == profiled.declarator.name_tokens
                };
                let refusal = || family.refusal(Reason::OtherInstance, profiled.declarator.statement);
                let id = instance.ids().find(is_it).ok_or_else(refusal)?;
                let buffer = instance.buffer(id);
                let element_bytes = buffer.element_bytes().filter(|_| buffer.buffer_type.rank() > 0);
                let element_bytes =
                    element_bytes.ok_or_else(|| family.refusal(Reason::Declaration, buffer.declarator.statement))?;
                family.members.push(Member { number, instance, id, buffer, element_bytes });
            }
        }
        for member in &family.members {
            let is_member =
                |id: &BufferId| family.members.iter().any(|other| (other.number, other.id) == (member.number, *id));
            if let Some(&(_, statement)) =
                member.instance.ties.iter().find(|(pair, _)| pair.contains(&member.id) && !pair.iter().all(is_member))
            {
                return Err(family.refusal(Reason::SharedCode, statement));
            }
            for each in member.uses() {
                let is_cast = each.bytes != Some(member.element_bytes)
                    || each.steps.iter().any(|step| step.rank == 0 && step.unit != each.bytes);
                match each.kind {
                    UseKind::Pin(pin) => return Err(family.refuse(Reason::Pinned(pin), each)),
                    _ if is_cast && member.instance.has_unknown_types => {
                        return Err(family.refuse(Reason::OtherInstance, each));
                    }
                    _ => {}
                }
            }
        }
        Ok(family)
    }

    pub fn first(&self) -> Member<'a> {
        self.members[0]
    }

    pub fn profiled_members(&self) -> impl Iterator<Item = Member<'a>> {
        self.members.iter().copied().filter(|member| member.number == 0)
    }

    /// A layout counts elements, so its bytes differ in an instance with another type.
    pub fn scaled(&self, bytes: u32, member: Member<'_>) -> u32 {
        (bytes / self.first().element_bytes).saturating_mul(member.element_bytes)
    }

    pub fn refusal(&self, reason: Reason, tokens: Tokens) -> Refusal {
        Refusal { reason, location: self.location(tokens) }
    }

    /// At the outermost call, which has the buffer's name.
    pub fn refuse(&self, reason: Reason, each: &Use) -> Refusal {
        self.refusal(reason, each.statements.last().copied().unwrap_or_default())
    }

    pub fn location(&self, tokens: Tokens) -> Location {
        self.source.unit.location(tokens)
    }

    pub fn refuse_sizes(&self) -> Outcome {
        for member in &self.members {
            let all = member.instance.lineage(member.id).flat_map(|id| member.instance.uses_of(id));
            if let Some(each) = all.into_iter().find(|each| matches!(each.kind, UseKind::Size)) {
                return Err(self.refuse(Reason::Size, each));
            }
        }
        Ok(())
    }

    /// Whether the steps of one rank keep to their dimension, as C asks and flat loops do not.
    pub fn keeps_to_dimension(&self, member: Member<'_>, each: &Use, rank: usize) -> bool {
        *self.keeps.borrow_mut().entry((each, rank)).or_insert_with(|| keeps_to_dimension(member, each, rank))
    }
}

fn keeps_to_dimension(member: Member<'_>, each: &Use, rank: usize) -> bool {
    let lengths = member.buffer.buffer_type.lengths();
    let limit =
        lengths.iter().rev().take(rank + 1).try_fold(member.element_bytes, |bytes, &length| bytes.checked_mul(length?));
    let own: Vec<&Step> = each.steps.iter().filter(|step| step.rank == rank && !step.is_zero()).collect();
    let (offset, bytes) = (bytes_of(own.iter().copied()), each.bytes.unwrap_or(u32::MAX));
    // In row 0 an index may run on through the whole array, for a larger block or another argument.
    let in_other_rows = |other: &Use| {
        let has = |own: &&Step| {
            other
                .steps
                .iter()
                .any(|step| step.index.site.map(|site| site.tokens) == own.index.site.map(|site| site.tokens))
        };
        own.iter().all(has) && other.steps.iter().any(|step| step.rank == rank + 1 && !step.is_zero())
    };
    let has_row = member.accesses().any(in_other_rows);
    let is_subscript = |step: &Step| matches!(step.kind, StepKind::Subscript(_));
    let is_plain =
        each.steps.iter().filter(|step| step.rank == rank).count() == 1 && each.steps.iter().all(is_subscript);
    if (has_row || is_plain || own.is_empty())
        && limit
            .is_some_and(|limit| is_within(&offset, bytes, &Term::literal(limit), &each.guards, member.instance.block))
    {
        return true;
    }
    // What cannot be proved is left to C's rule, for one subscript that has no stride of its own and is not seen to break it.
    let strides = |shape: &Shape| matches!(shape, Shape::Operation(Operator::Multiply, a, b) if [a, b].iter().any(|factor| factor.is_uniform() && factor.size().is_none_or(|size| Some(size) >= lengths.iter().rev().nth(rank).copied().flatten())));
    let is_outside = |value: i64| limit.is_some_and(|limit| value < 0 || value + i64::from(bytes) > i64::from(limit));
    let is_written_so = each.steps.len() >= member.rank() && each.steps[..member.rank()].windows(2).all(|pair| {
        matches!((pair[0].kind, pair[1].kind), (StepKind::Subscript(outer), StepKind::Subscript(inner)) if outer.start == inner.start)
    });
    let rest_is_zero = each.steps.iter().skip(member.rank()).all(Step::is_zero);
    (has_row || own.is_empty() || member.number > 0)
        && (is_written_so && rest_is_zero || is_plain && own.iter().all(|step| !step.index.has(&strides)))
        && !each.values(&offset, member.instance.samples()).any(is_outside)
}
