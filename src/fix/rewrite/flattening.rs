//! Makes an array with rows a flat one whose indexes go through a function, for a layout that crosses its rows.

use std::collections::BTreeSet;

use super::buffer_group::BufferGroup;
use super::draft::{NameScope, RewriteDraft};
use super::growth::BufferGrowth;
use super::map::{check_width, define, written_subscripts};
use super::spell::{VisibleNames, addend, factor, operand, spell};
use crate::cuda::{BufferHome, NameReach, Operator, Term};
use crate::fix::layout::Layout;
use crate::fix::outcome::{EditStyle, RefusalReason, Rewrite, RewriteResult};

pub fn flatten<'a>(group: &'a BufferGroup<'a>, layout: Layout) -> RewriteResult<Rewrite> {
    group.refuse_sizes()?;
    let (mut draft, text, kernel) = (RewriteDraft::new(group), group.text, group.source.function.tokens);
    let (name, element_bytes) = (draft.fresh_name("index", NameScope::File), group.first().element_bytes);
    for &member in &group.members {
        let declarator = &member.buffer.declarator;
        let refusal = || group.refusal(RefusalReason::Declaration, declarator.statement);
        let lengths =
            member.buffer.buffer_type.dimensions().into_iter().collect::<Option<Vec<_>>>().ok_or_else(refusal)?;
        if !matches!(member.buffer.home, BufferHome::Variable) || !layout.row_bytes().is_power_of_two() {
            return Err(refusal());
        }
        let mut mentions = BTreeSet::from([declarator.name_tokens.start]);
        for each in member.accesses() {
            check_width(group, layout, member, each)?;
            let indexes = written_subscripts(member, each).ok_or_else(|| group.refuse(RefusalReason::Index, each))?;
            let (site, whole, spans) = draft.brackets(&indexes)?;
            draft.check_order_is_free(&indexes)?;
            let mut flat = text.written(spans[0]).to_owned();
            for (length, &span) in lengths.iter().zip(&spans).skip(1) {
                let length =
                    spell(group, length, VisibleNames { before: site.tokens.start, reach: NameReach::KernelConstant })
                        .ok_or_else(refusal)?;
                flat = format!("{} * {} + {}", factor(&flat), operand(&length), addend(text.written(span)));
            }
            draft.request(member.number, site, whole, vec![(whole, format!("[{name}({flat})]"))])?;
            mentions.insert(site.tokens.start - 1);
        }
        // Any other mention would have another type.
        if !text.mentions(&declarator.name).iter().copied().filter(|at| kernel.range().contains(at)).eq(mentions) {
            return Err(refusal());
        }
        for length in &lengths {
            draft.check_declared_here(member, length)?;
        }
        let (site, whole, spans) = draft.brackets(&lengths)?;
        let mut size = spans.iter().map(|&span| operand(text.written(span))).collect::<Vec<_>>().join(" * ");
        let elements = lengths.into_iter().cloned().reduce(|product, length| product.with(Operator::Multiply, &length));
        match layout {
            Layout::Pad { row_bytes, pad_bytes } => {
                size = format!("{name}({size})");
                draft.grow(
                    member,
                    &BufferGrowth::EachRow {
                        row: Term::literal(row_bytes / element_bytes),
                        elements: pad_bytes / element_bytes,
                    },
                )?;
            }
            Layout::Swizzle { chunk_bytes, bits, .. }
                if elements.is_some_and(|all| draft.rely_on_multiple(&all, (chunk_bytes << bits) / element_bytes)) => {}
            _ => return Err(refusal()),
        }
        draft.request(member.number, site, whole, vec![(whole, format!("[{size}]"))])?;
    }
    define(
        &mut draft,
        kernel,
        &format!("int {name}(int i) {{ return {}; }}", layout.formula(element_bytes).to_c("i")),
    )?;
    draft.finish(EditStyle::Flattening)
}
