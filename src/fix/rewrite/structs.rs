//! Changes an array of structs, and leaves the struct itself alone, since it may describe global memory too.
//!
//! ```text
//! as it is            Point p[256];                                        p[i].x
//! padded elements     struct { Point value; char padding[4]; } p[256];     p[i].value.x
//! struct of arrays    struct { float x[256]; float y[256]; } p;            p.x[i]
//! ```

use std::collections::BTreeSet;

use super::buffer_group::{BufferGroup, GroupMember};
use super::draft::RewriteDraft;
use super::growth::BufferGrowth;
use super::outcome::{EditStyle, Rewrite};
use super::uses::checked_subscripts;
use crate::cuda::{BufferHome, BufferUse, StepKind, TermSite, TokenRange, Type};
use crate::fix::refusal::{RefusalReason, RewriteResult};

/// A use of one element, with the site of its `array[i]`.
struct ElementUse<'a> {
    access: &'a BufferUse,
    site: TermSite,
}

/// Wraps each element in a struct that ends in `pad_bytes` of padding.
pub fn pad_elements<'a>(group: &'a BufferGroup<'a>, pad_bytes: u32) -> RewriteResult<Rewrite> {
    let mut draft = RewriteDraft::new(group);
    for &member in &group.members {
        for ElementUse { access, site } in element_uses(group, member)? {
            if !pad_bytes.is_multiple_of(access.alignment) || access.bytes > Some(member.element_bytes) {
                return Err(group.refusal_at_use(RefusalReason::Width, access));
            }
            let place = draft.place_of_site(site)?;
            draft.request(member.instance_number, place, vec![(place.span.after(), ".value".to_owned())])?;
        }
        let type_span = draft.span_of(member.buffer.declarator.type_tokens)?;
        draft.add(
            type_span,
            format!("struct {{ {} value; char padding[{pad_bytes}]; }}", group.text.written(type_span)),
        );
        draft.grow(member, &BufferGrowth::EachElement(pad_bytes))?;
    }
    draft.finish(EditStyle::PaddedElement)
}

/// Turns an array of structs, whose fields must all be scalars of `field_bytes`, into a struct of arrays.
pub fn struct_of_arrays<'a>(group: &'a BufferGroup<'a>, field_bytes: u32) -> RewriteResult<Rewrite> {
    let mut draft = RewriteDraft::new(group);
    for &member in &group.members {
        for element_use in element_uses(group, member)? {
            move_field_before_subscript(&mut draft, member, &element_use)?;
        }
        let fields = field_arrays(&draft, member, field_bytes)?;
        let declarator = &member.buffer.declarator;
        draft.add(draft.span_of(declarator.type_tokens)?, format!("struct {{ {fields}}}"));
        draft.add(draft.span_of(declarator.tokens)?, declarator.name.clone());
    }
    draft.finish(EditStyle::StructOfArrays)
}

/// Turns `array[i].field` into `array.field[i]`. Refuses a use of a whole element.
fn move_field_before_subscript(
    draft: &mut RewriteDraft<'_>,
    member: GroupMember<'_>,
    &ElementUse { access, site }: &ElementUse<'_>,
) -> RewriteResult {
    let group = draft.group;
    // The two tokens after the subscript are the dot and the field's name.
    let with_field = TokenRange { end: site.tokens.end + 2, ..site.tokens };
    let field = match &access.member {
        Some((field, tokens)) if *tokens == with_field => field,
        _ => return Err(group.refusal_at_use(RefusalReason::Width, access)),
    };
    let place = draft.place_of_site(TermSite { tokens: with_field, ..site })?;
    let span_of = |start, end| group.text.span_within(TokenRange { start, end }, place.span);
    let (Some(array_name), Some(old_field)) =
        (span_of(with_field.start, with_field.start + 1), span_of(site.tokens.end, with_field.end))
    else {
        return Err(group.refusal_at_use(RefusalReason::SharedCode, access));
    };
    let edits = vec![(array_name.after(), format!(".{field}")), (old_field, String::new())];
    draft.request(member.instance_number, place, edits)
}

/// The declarations of one array for each field of the member's struct, such as `float x[256]; float y[256]; `.
fn field_arrays(draft: &RewriteDraft<'_>, member: GroupMember<'_>, field_bytes: u32) -> RewriteResult<String> {
    let group = draft.group;
    let refusal = || group.refusal_at_declaration(RefusalReason::Declaration, member);
    let Type::Struct(element) = member.buffer.buffer_type.element() else { return Err(refusal()) };
    let length = group.text.written(draft.place_of(member.last_dimension().ok_or_else(refusal)?)?.span);
    let is_plain = element
        .definition
        .as_ref()
        .is_none_or(|record| record.template.is_empty() && !record.is_union && record.is_plain);
    let mut fields = String::new();
    for (position, field) in (0..).zip(&element.members) {
        let Type::Scalar { name, bytes, is_overridable: false } = &field.member_type else { return Err(refusal()) };
        let is_as_priced = *bytes == field_bytes && field.offset == Some(position * field_bytes);
        if !is_as_priced || !is_plain || group.members.len() > 1 {
            return Err(refusal());
        }
        fields += &format!("{name} {}[{length}]; ", field.name);
    }
    Ok(fields)
}

/// All uses of a member. Refuses unless the array is declared alone and is only ever mentioned as `array[i]`.
fn element_uses<'a>(group: &BufferGroup<'a>, member: GroupMember<'a>) -> RewriteResult<Vec<ElementUse<'a>>> {
    group.check_size_is_unused()?;
    let mut uses = Vec::new();
    for access in member.accesses() {
        let index = checked_subscripts(group, member, access)?[0];
        if let (StepKind::Subscript(tokens), Some(site)) = (access.steps[0].kind, index.site) {
            uses.push(ElementUse { access, site: TermSite { tokens, ..site } });
        }
    }
    let (declarator, body) = (&member.buffer.declarator, group.source.function.body.tokens);
    let known_mentions: BTreeSet<_> =
        uses.iter().map(|element_use| element_use.site.tokens.start).chain([declarator.name_tokens.start]).collect();
    let mentions = group.text.mentions(&declarator.name).iter().copied().filter(|token| body.range().contains(token));
    if has_plain_declaration(group, member) && mentions.eq(known_mentions) {
        Ok(uses)
    } else {
        Err(group.refusal_at_declaration(RefusalReason::Declaration, member))
    }
}

/// Whether a member is declared as `Type name[length];`, in a statement of its own and outside of any macro.
fn has_plain_declaration(group: &BufferGroup<'_>, member: GroupMember<'_>) -> bool {
    let declarator = &member.buffer.declarator;
    let is_alone =
        declarator.type_tokens.end == declarator.tokens.start && declarator.tokens.end + 1 == declarator.statement.end;
    let is_outside_macros =
        group.text.spans(declarator.statement).first().is_some_and(|&span| group.text.macro_around(span).is_none());
    matches!(member.buffer.home, BufferHome::Variable)
        && member.rank() == 1
        && member.last_dimension().is_some()
        && is_alone
        && is_outside_macros
}
