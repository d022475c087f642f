//! Writes a term as C, in the names that some other place of the source has in sight.

use super::buffer_group::BufferGroup;
use crate::cuda::{NameBinding, NameReach, Operator, Term, TermKind, TokenRange, is_identifier_character};

const AXES: [&str; 3] = ["x", "y", "z"];

/// The names that can be used at some place: those of at most this reach that are declared before this token.
#[derive(Clone, Copy)]
pub struct VisibleNames {
    pub before: usize,
    pub reach: NameReach,
}

/// None if no text has the term's value there in every build.
pub fn spell(group: &BufferGroup<'_>, term: &Term, sight: VisibleNames) -> Option<String> {
    let spell = |term| spell(group, term, sight);
    let is_in_kernel = sight.reach >= NameReach::Kernel;
    match term.shape() {
        _ if depends_on_signedness(term) => None,
        TermKind::Literal(value)
        | TermKind::Given(value)
        | TermKind::SizeOfStruct { bytes: value, is_overridable: false, .. } => Some(value.to_string()),
        TermKind::Name(binding, _) if is_in_sight(group, binding, sight) => Some(binding.text.clone()),
        // The number would be left behind when the constant is edited.
        TermKind::Name(binding, inner)
            if binding.reach <= NameReach::KernelConstant
                && matches!(inner.unbracketed().shape(), TermKind::Literal(_)) =>
        {
            None
        }
        TermKind::Name(_, inner) | TermKind::Same(inner) | TermKind::Result(inner) => spell(inner),
        TermKind::Argument(argument) if is_in_kernel && !argument.members.is_empty() => {
            let parameter = &group.source.function.parameters.get(argument.position)?.name;
            (!group.is_ambiguous(parameter)).then(|| parameter.clone() + &argument.members)
        }
        TermKind::BlockSize(axis) if is_in_kernel => Some(format!("blockDim.{}", AXES[*axis])),
        TermKind::Thread(axis) if is_in_kernel => Some(format!("threadIdx.{}", AXES[*axis])),
        TermKind::Operation(operator, a, b) => {
            let (left, right) = (spell(a)?, spell(b)?);
            Some(match operator {
                Operator::Add => format!("{} + {}", addend(&left), addend(&right)),
                Operator::Subtract => format!("{} - {}", addend(&left), factor(&right)),
                Operator::Multiply | Operator::Divide | Operator::Remainder => {
                    format!("{} {operator} {}", factor(&left), operand(&right))
                }
                _ => format!("{} {operator} {}", operand(&left), operand(&right)),
            })
        }
        TermKind::Choice(test, yes, no) => {
            Some(format!("{} ? {} : {}", operand(&spell(test)?), spell(yes)?, spell(no)?))
        }
        _ => None,
    }
}

/// Whether an operation may give another result on unsigned operands. A term keeps no casts, and `threadIdx` is unsigned.
fn depends_on_signedness(term: &Term) -> bool {
    use Operator::{Add, BitAnd, BitOr, BitXor, Multiply, ShiftLeft, Subtract};
    let is_signed = |shape: &TermKind| matches!(shape, TermKind::Operation(Subtract, ..) | TermKind::Argument(_));
    let is_unsigned = |shape: &TermKind| {
        matches!(shape, TermKind::Operation(Subtract, ..) | TermKind::Thread(_) | TermKind::BlockSize(_))
    };
    match term.shape() {
        TermKind::Operation(Add | Subtract | Multiply | ShiftLeft | BitAnd | BitOr | BitXor, ..) => false,
        TermKind::Operation(..) => term.constant().is_none() && term.has(&is_signed) && term.has(&is_unsigned),
        _ => false,
    }
}

pub fn is_in_sight(
    group: &BufferGroup<'_>,
    binding: &NameBinding,
    VisibleNames { before, reach }: VisibleNames,
) -> bool {
    let is_declared_in_every_build = match binding.declaration {
        Some(declared) => {
            let is_left =
                |namespace: &TokenRange| namespace.contains(declared.name) && !namespace.range().contains(&before);
            declared.statement.end <= before
                && !group.source.unit.items.namespaces.iter().any(is_left)
                && !group.text.may_lack(declared.name, TokenRange { start: before, end: before + 1 })
        }
        None => group.text.keeps_definition(&binding.text, group.source.function.tokens, before),
    };
    binding.reach <= reach && binding.is_fixed() && is_declared_in_every_build && !group.is_ambiguous(&binding.text)
}

/// Whether C text has only these operators outside its brackets.
fn has_only(text: &str, operators: &str) -> bool {
    let mut depth = 0;
    text.replace("::", ".").chars().all(|c| {
        depth += i32::from(matches!(c, '(' | '[')) - i32::from(matches!(c, ')' | ']'));
        depth > 0 || is_identifier_character(c) || ")]. ".contains(c) || operators.contains(c)
    })
}

fn bracketed_unless(text: &str, operators: &str) -> String {
    if has_only(text, operators) { text.to_owned() } else { format!("({text})") }
}

/// Ready to stand beside any operator.
pub fn operand(text: &str) -> String {
    bracketed_unless(text, "")
}

/// Ready to stand left of `*` or `/`.
pub fn factor(text: &str) -> String {
    bracketed_unless(text, "*/%")
}

/// Ready to stand beside `+`.
pub fn addend(text: &str) -> String {
    bracketed_unless(text, "*/%+-")
}
