//! Writes a term as C for another place in the source, using only the names that are visible there.
//!
//! The rewriter needs this when an edit repeats a value, such as a row's pitch in a launch's shared-memory size.
//! Brackets are left to `cuda`'s printer.

use super::buffer_group::BufferGroup;
use crate::cuda::{NameBinding, NameReach, Operator, Term, TermKind, TokenRange, binary_to_c, choice_to_c};

/// The members of `threadIdx` and `blockDim`, by axis.
const AXES: [&str; 3] = ["x", "y", "z"];

/// Says which names can be used at some place in the source.
#[derive(Clone, Copy)]
pub struct VisibleNames {
    /// A name must be declared before the token at this position.
    pub before: usize,
    /// The narrowest scope whose names are allowed. The names of any wider scope are allowed too.
    pub reach: NameReach,
}

/// *Spells* a term, which is to write it as C text. Returns `None` if no text in the visible names has the term's value
/// in every build.
pub fn spell(group: &BufferGroup<'_>, term: &Term, visible: VisibleNames) -> Option<String> {
    let spell = |term| spell(group, term, visible);
    let is_in_kernel = visible.reach >= NameReach::Kernel;
    match term.kind() {
        _ if depends_on_signedness(term) => None,
        TermKind::Literal(value)
        | TermKind::Derived(value)
        | TermKind::SizeOfStruct { bytes: value, is_overridable: false, .. } => Some(value.to_string()),
        TermKind::Name(binding, _) if is_visible(group, binding, visible) => Some(binding.text.clone()),
        // The name is not visible, and a copy of its number would go stale when the user edits the constant.
        TermKind::Name(binding, inner)
            if binding.reach <= NameReach::KernelConstant
                && matches!(inner.unbracketed().kind(), TermKind::Literal(_)) =>
        {
            None
        }
        TermKind::Name(_, inner) | TermKind::Bracketed(inner) | TermKind::Returned(inner) => spell(inner),
        TermKind::Argument(argument) if is_in_kernel && !argument.members.is_empty() => {
            let parameter = &group.source.function.parameters.get(argument.position)?.name;
            if group.is_ambiguous(parameter) { None } else { Some(parameter.clone() + &argument.members) }
        }
        TermKind::BlockSize(axis) if is_in_kernel => Some(format!("blockDim.{}", AXES[*axis])),
        TermKind::Thread(axis) if is_in_kernel => Some(format!("threadIdx.{}", AXES[*axis])),
        TermKind::Operation(operator, left, right) => Some(binary_to_c(&spell(left)?, *operator, &spell(right)?)),
        TermKind::Choice(test, yes, no) => Some(choice_to_c(&spell(test)?, &spell(yes)?, &spell(no)?)),
        _ => None,
    }
}

/// Whether the term's outermost operation may give another result on unsigned operands. A term keeps no casts and
/// `threadIdx` is unsigned, so the printed text could compute in another type than the source did.
fn depends_on_signedness(term: &Term) -> bool {
    use Operator::{Add, BitAnd, BitOr, BitXor, Multiply, ShiftLeft, Subtract};
    let is_signed = |kind: &TermKind| matches!(kind, TermKind::Operation(Subtract, ..) | TermKind::Argument(_));
    let is_unsigned = |kind: &TermKind| {
        matches!(kind, TermKind::Operation(Subtract, ..) | TermKind::Thread(_) | TermKind::BlockSize(_))
    };
    match term.kind() {
        TermKind::Operation(Add | Subtract | Multiply | ShiftLeft | BitAnd | BitOr | BitXor, ..) => false,
        TermKind::Operation(..) => term.constant().is_none() && term.has(&is_signed) && term.has(&is_unsigned),
        _ => false,
    }
}

/// Whether a name can be written at a place, and has its declared value there in every build.
pub fn is_visible(
    group: &BufferGroup<'_>,
    binding: &NameBinding,
    VisibleNames { before, reach }: VisibleNames,
) -> bool {
    let is_declared_in_every_build = match binding.declaration {
        Some(declared) => {
            let excludes_place =
                |namespace: &TokenRange| namespace.contains(declared.name) && !namespace.range().contains(&before);
            declared.statement.end <= before
                && !group.source.unit.items.namespaces.iter().any(excludes_place)
                && !group.text.may_lack(declared.name, TokenRange { start: before, end: before + 1 })
        }
        None => group.text.keeps_definition(&binding.text, group.source.function.tokens, before),
    };
    binding.reach <= reach && binding.is_fixed() && is_declared_in_every_build && !group.is_ambiguous(&binding.text)
}
