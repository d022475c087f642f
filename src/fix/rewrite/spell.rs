//! Writes a term as C, in the names that some other place of the source has in sight.

use super::family::Family;
use crate::source::{
    Binding, HostLaunch, Operator, Reach, Shape, Term, Tokens, TypeOrValue, Value, is_identifier_character,
};

const AXES: [&str; 3] = ["x", "y", "z"];

#[derive(Clone, Copy)]
pub enum Sight<'a> {
    /// Before this token, names of at most this reach.
    Before(usize, Reach),
    Launch(&'a HostLaunch),
}

pub fn spell(family: &Family<'_>, term: &Term, sight: Sight<'_>) -> Option<String> {
    let spell = |term| spell(family, term, sight);
    match (term.shape(), sight) {
        (Shape::Literal(value) | Shape::Given(value) | Shape::SizeOfStruct { bytes: value, .. }, _) => {
            Some(value.to_string())
        }
        (Shape::Same(inner) | Shape::Result(inner), _) => spell(inner),
        (Shape::Name(binding, _), _) if is_in_sight(family, binding, sight) => Some(binding.text.clone()),
        (Shape::Name(binding, inner), Sight::Launch(launch)) => {
            let template = &family.source.function.template;
            let Some(position) = template.iter().position(|parameter| binding.key().1 == Some(parameter.name_tokens))
            else {
                return spell(inner);
            };
            match launch.syntax.kernel.arguments.as_ref()?.get(position)? {
                TypeOrValue::Value(value) => repeatable(family, value.tokens),
                TypeOrValue::Type(_) => {
                    let Value::Number(named) = launch.template.get(position)? else { return None };
                    repeatable(family, named.site?.tokens)
                }
            }
        }
        (Shape::Name(_, inner), _) => spell(inner),
        (Shape::Argument(argument), Sight::Launch(launch)) => Some(
            operand(&repeatable(family, launch.syntax.arguments.get(argument.position)?.tokens)?) + &argument.members,
        ),
        (Shape::Argument(argument), Sight::Before(_, Reach::Kernel)) if !argument.members.is_empty() => {
            Some(family.source.function.parameters.get(argument.position)?.name.clone() + &argument.members)
        }
        (Shape::BlockSize(axis), Sight::Launch(launch)) => {
            Some(format!("dim3({}).{}", repeatable(family, launch.syntax.configuration.get(1)?.tokens)?, AXES[*axis]))
        }
        (Shape::BlockSize(axis), Sight::Before(_, Reach::Kernel)) => Some(format!("blockDim.{}", AXES[*axis])),
        (Shape::Operation(operator, a, b), _) => {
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
        (Shape::Choice(test, yes, no), _) => Some(format!("{} ? {} : {}", spell(test)?, spell(yes)?, spell(no)?)),
        _ => None,
    }
}

pub fn is_in_sight(family: &Family<'_>, binding: &Binding, sight: Sight<'_>) -> bool {
    let (before, reach) = match sight {
        Sight::Before(before, reach) => (before, reach),
        Sight::Launch(launch) if launch.local_names.contains(&binding.text) => return false,
        Sight::Launch(launch) => (launch.syntax.kernel.tokens.start, Reach::Everywhere),
    };
    // A macro is known to be defined only from the kernel on.
    let declared_by =
        binding.declaration.map_or(family.source.function.tokens.start, |declared| declared.statement.end);
    binding.reach <= reach && binding.is_fixed() && declared_by <= before
}

/// The text of an expression of the host's, if it can be evaluated once more.
pub fn repeatable(family: &Family<'_>, tokens: Tokens) -> Option<String> {
    let code = family.text.expanded(tokens);
    let words: Vec<_> = family.text.words(tokens).collect();
    let calls = words.windows(2).any(|pair| {
        pair[1] == "(" && pair[0].ends_with(is_identifier_character) && !matches!(pair[0], "dim3" | "sizeof")
    });
    let written = family.text.written(*family.text.spans(tokens).first()?);
    (!calls && !["++", "--", "="].iter().any(|operator| code.contains(operator))).then(|| written.to_owned())
}

/// Whether C text has only these operators outside its brackets.
fn has_only(text: &str, operators: &str) -> bool {
    let mut depth = 0;
    text.chars().all(|c| {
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
