//! Finds the pitch that a flat array's indexes make rows with, and takes an index apart into rows and a column.

use super::buffer_group::{BufferGroup, GroupMember};
use super::spell::{addend, factor, operand};
use crate::cuda::{AddressStep, BufferUse, Operator, Term, TermKind};

/// The factors that the conflicting indexes make rows with, each with the bytes of a row in the profiled launch.
///
/// In `warp * WIDTH * JOBS` neither constant is shown to be a pitch, so a name counts only as the one name in its product.
pub fn pitches<'a>(group: &BufferGroup<'a>) -> Vec<(&'a Term, u32)> {
    let member = group.first();
    let conflicts = |each: &&BufferUse| {
        let mut lines = each.statements.iter().map(|&statement| group.text.lines(statement));
        lines.any(|lines| group.setting.conflicted_lines.iter().any(|line| lines.contain(line)))
    };
    let counts_elements = |step: &&AddressStep| step.rank == 0 && step.unit == Some(member.element_bytes);
    let steps = member.accesses().filter(conflicts).flat_map(|each| &each.steps).filter(counts_elements);
    let mut found = Vec::new();
    for (_, product) in steps.flat_map(|step| addends(&step.index, &|_| true)).filter(|(_, term)| !term.is_uniform()) {
        let uniform = product.chain(Operator::Multiply).into_iter().filter(|factor| factor.is_uniform());
        let (numbers, named): (Vec<_>, Vec<_>) =
            uniform.partition(|factor| matches!(factor.unbracketed().shape(), TermKind::Literal(_)));
        let candidates = match named.len() {
            0 => numbers,
            1 => named,
            _ => continue,
        };
        let row_bytes = |factor| u32::try_from(member.instance.value(factor)?).ok()?.checked_mul(member.element_bytes);
        found.extend(candidates.into_iter().filter_map(|factor| Some((factor, row_bytes(factor)?))));
    }
    found
}

pub fn pitch_of<'a>(group: &BufferGroup<'a>, row_bytes: u32) -> Option<&'a Term> {
    pitches(group).into_iter().find(|&(_, bytes)| bytes == row_bytes).map(|(pitch, _)| pitch)
}

/// The same pitch, with the value that it has in a member's instance.
pub fn pitch_in<'a>(member: GroupMember<'a>, pitch: &Term) -> Option<&'a Term> {
    let indexes = member.accesses().flat_map(|each| &each.steps).flat_map(|step| addends(&step.index, &|_| true));
    indexes.flat_map(|(_, term)| term.chain(Operator::Multiply)).find(|factor| factor.is_same_as(pitch))
}

/// One term of the sum that an index is.
pub struct Addend<'a> {
    pub step: &'a AddressStep,
    /// `Add` or `Subtract`.
    pub sign: Operator,
    pub term: &'a Term,
}

/// An addend that is a number of whole rows.
pub struct RowAddend<'a> {
    pub addend: Addend<'a>,
    /// The factor of it that is the pitch.
    pub pitch: &'a Term,
    /// How many of the buffer's elements its index counts at once.
    pub width: u32,
}

/// The offset of a use, taken apart into whole rows and the rest.
pub struct RowsAndColumn<'a> {
    pub rows: Vec<RowAddend<'a>>,
    pub column: Vec<Addend<'a>>,
}

impl<'a> RowsAndColumn<'a> {
    /// It looks inside the variables that `opens` allows.
    pub fn of(each: &'a BufferUse, member: GroupMember<'_>, pitch: &Term, opens: &dyn Fn(&Term) -> bool) -> Self {
        let mut split = Self { rows: Vec::new(), column: Vec::new() };
        for step in each.steps.iter().filter(|step| step.rank == 0 && !step.is_zero()) {
            let width =
                step.unit.filter(|unit| unit % member.element_bytes == 0).map(|unit| unit / member.element_bytes);
            let addends = addends(&step.index, opens);
            let subtracts = addends.iter().any(|&(sign, _)| sign == Operator::Subtract);
            for (sign, term) in addends {
                let addend = Addend { step, sign, term };
                // `pitch - 1` is the last column, and not the row after.
                if let Some(width) = width
                    && !(subtracts && term.is_same_as(pitch))
                    && let Some(pitch) = row_factor(term, pitch, width)
                {
                    split.rows.push(RowAddend { addend, pitch, width });
                } else {
                    split.column.push(addend);
                }
            }
        }
        split
    }

    pub fn column_bytes(&self) -> Term {
        let bytes = |addend: &Addend<'_>| AddressStep { index: addend.term.clone(), ..addend.step.clone() }.bytes();
        self.column.iter().fold(Term::literal(0), |sum, addend| sum.with(addend.sign, &bytes(addend)))
    }
}

/// The factor of a product that is the pitch, in units of `width` elements.
pub fn row_factor<'a>(product: &'a Term, pitch: &Term, width: u32) -> Option<&'a Term> {
    product.chain(Operator::Multiply).into_iter().find(|factor| match factor.resolved().shape() {
        _ if width == 1 => factor.is_same_as(pitch),
        TermKind::Operation(Operator::Divide, whole, divisor) => {
            whole.is_same_as(pitch) && divisor.fixed() == Some(width.into())
        }
        _ => false,
    })
}

/// Each with its sign. It looks inside the variables that `opens` allows, unless they are the same in all threads.
pub fn addends<'a>(term: &'a Term, opens: &dyn Fn(&Term) -> bool) -> Vec<(Operator, &'a Term)> {
    match term.unbracketed().shape() {
        TermKind::Operation(Operator::Add, a, b) => [addends(a, opens), addends(b, opens)].concat(),
        TermKind::Operation(Operator::Subtract, a, b) => [addends(a, opens), vec![(Operator::Subtract, b)]].concat(),
        TermKind::Name(_, inner) if opens(term.unbracketed()) && !inner.is_uniform() => addends(inner, opens),
        _ => vec![(Operator::Add, term)],
    }
}

/// A sum of addends as it is written inside the index of `step`. None if some of them are written elsewhere.
pub fn written_sum<'a>(
    group: &BufferGroup<'_>,
    step: &AddressStep,
    addends: impl Iterator<Item = &'a Addend<'a>>,
) -> Option<String> {
    let site = step.index.site?;
    let whole = *group.text.spans(site.tokens).get(site.macros)?;
    let mut sum = String::new();
    for Addend { step: own, sign, term } in addends {
        let span =
            group.text.span_within(term.site?.tokens, whole).filter(|_| std::ptr::eq(*own, step) && term.is_pure())?;
        let written = group.text.written(span);
        sum = match (sum.is_empty(), sign) {
            (true, Operator::Add) => written.to_owned(),
            (true, _) => format!("-{}", operand(written)),
            (false, Operator::Add) => format!("{} + {}", addend(&sum), addend(written)),
            (false, _) => format!("{} - {}", addend(&sum), factor(written)),
        };
    }
    Some(sum)
}
