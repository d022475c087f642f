//! Changes an array of structs, and leaves the struct itself alone: it may be a format in global memory too.

use std::collections::BTreeSet;

use super::buffer_group::{BufferGroup, GroupMember};
use super::draft::RewriteDraft;
use super::growth::BufferGrowth;
use super::map::subscripts;
use crate::cuda::{BufferHome, BufferUse, StepKind, Term, TermSite, TokenRange, Type};
use crate::fix::outcome::{EditStyle, RefusalReason, Rewrite, RewriteResult};

/// Each element gets a struct around it that has the padding.
pub fn pad_elements<'a>(group: &'a BufferGroup<'a>, pad_bytes: u32) -> RewriteResult<Rewrite> {
    let mut draft = RewriteDraft::new(group);
    for &member in &group.members {
        for (each, site) in elements(group, member)? {
            if !pad_bytes.is_multiple_of(each.alignment) || each.bytes > Some(member.element_bytes) {
                return Err(group.refuse(RefusalReason::Width, each));
            }
            let span = draft.span(site)?;
            draft.request(member.number, site, span, vec![(span.after(), ".value".to_owned())])?;
        }
        let span = draft.span_of(member.buffer.declarator.type_tokens)?;
        draft.add(span, format!("struct {{ {} value; char padding[{pad_bytes}]; }}", group.text.written(span)));
        draft.grow(member, &BufferGrowth::EachElement(pad_bytes))?;
    }
    draft.finish(EditStyle::PaddedElement)
}

pub fn struct_of_arrays<'a>(group: &'a BufferGroup<'a>, field_bytes: u32) -> RewriteResult<Rewrite> {
    let (mut draft, text) = (RewriteDraft::new(group), group.text);
    for &member in &group.members {
        for (each, subscript) in elements(group, member)? {
            let is_direct = |(_, tokens): &&(String, TokenRange)| {
                *tokens == TokenRange { end: subscript.tokens.end + 2, ..subscript.tokens }
            };
            let (field, tokens) =
                each.member.as_ref().filter(is_direct).ok_or_else(|| group.refuse(RefusalReason::Width, each))?;
            let site = TermSite { tokens: *tokens, ..subscript };
            let span = draft.span(site)?;
            let part = |start, end| {
                text.span_within(TokenRange { start, end }, span)
                    .ok_or_else(|| group.refuse(RefusalReason::SharedCode, each))
            };
            let (name, old) = (part(tokens.start, tokens.start + 1)?, part(tokens.end - 2, tokens.end)?);
            draft.request(
                member.number,
                site,
                span,
                vec![(name.after(), format!(".{field}")), (old, String::new())],
            )?;
        }
        let declarator = &member.buffer.declarator;
        let refusal = || group.refusal(RefusalReason::Declaration, declarator.statement);
        let Type::Struct(definition) = member.buffer.buffer_type.element() else { return Err(refusal()) };
        let length = text.written(draft.place_of(member.last_dimension().ok_or_else(refusal)?)?.1);
        let is_plain = definition
            .definition
            .as_ref()
            .is_none_or(|record| record.template.is_empty() && !record.is_union && record.is_plain);
        let mut fields = String::new();
        for (position, field) in (0..).zip(&definition.members) {
            let Type::Scalar { name, bytes, is_overridable: false } = &field.member_type else { return Err(refusal()) };
            if *bytes != field_bytes
                || field.offset != Some(position * field_bytes)
                || !is_plain
                || group.members.len() > 1
            {
                return Err(refusal());
            }

            fields += &format!("{name} {}[{length}]; ", field.name);
        }
        draft.add(draft.span_of(declarator.type_tokens)?, format!("struct {{ {fields}}}"));
        draft.add(draft.span_of(declarator.tokens)?, declarator.name.clone());
    }
    draft.finish(EditStyle::StructOfArrays)
}

/// Each use with its `array[i]`, if the array is declared alone and is never mentioned in another way.
fn elements<'a>(group: &BufferGroup<'a>, member: GroupMember<'a>) -> RewriteResult<Vec<(&'a BufferUse, TermSite)>> {
    group.refuse_sizes()?;
    let declarator = &member.buffer.declarator;
    let mut elements = Vec::new();
    for each in member.accesses() {
        let index: &Term = subscripts(group, member, each)?[0];
        if let (StepKind::Subscript(tokens), Some(site)) = (each.steps[0].kind, index.site) {
            elements.push((each, TermSite { tokens, ..site }));
        }
    }
    let kernel = group.source.function.body.tokens;
    let starts: BTreeSet<_> =
        elements.iter().map(|(_, site)| site.tokens.start).chain([declarator.name_tokens.start]).collect();
    let mentions = group.text.mentions(&declarator.name).iter().copied().filter(|at| kernel.range().contains(at));
    let is_alone =
        declarator.type_tokens.end == declarator.tokens.start && declarator.tokens.end + 1 == declarator.statement.end;
    let is_written_once =
        group.text.spans(declarator.statement).first().is_some_and(|&span| group.text.macro_around(span).is_none());
    if matches!(member.buffer.home, BufferHome::Variable)
        && member.rank() == 1
        && member.last_dimension().is_some()
        && is_alone
        && is_written_once
        && mentions.eq(starts)
    {
        Ok(elements)
    } else {
        Err(group.refusal(RefusalReason::Declaration, declarator.statement))
    }
}
