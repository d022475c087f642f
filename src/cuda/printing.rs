//! Prints C expressions, and decides where they need brackets. The formulas of fixes and the rewriter both print
//! through it.
//!
//! It works on text and not on a tree, because the rewriter also joins pieces of the user's own source. It adds more
//! brackets than C needs: few readers know how C ranks its shifts, comparisons and bit operators, so any compound
//! operand of those is bracketed.

use super::lexical::is_identifier_character;
use super::operator::{Operator, Precedence};

/// The text of `left operator right`, with brackets around each operand that needs them.
pub fn binary_to_c(left: &str, operator: Operator, right: &str) -> String {
    let (left, right) = match operator.precedence() {
        // `a + (b - c)` has the value of `a + b - c`, but `a - (b - c)` needs its brackets.
        Precedence::Sum if operator == Operator::Add => (addend(left), addend(right)),
        Precedence::Sum => (addend(left), factor(right)),
        Precedence::Product => (factor(left), operand(right)),
        _ => (operand(left), operand(right)),
    };
    format!("{left} {operator} {right}")
}

/// The text of `test ? if_true : if_false`.
pub fn choice_to_c(test: &str, if_true: &str, if_false: &str) -> String {
    format!("{} ? {if_true} : {if_false}", operand(test))
}

/// The expression, in brackets if it needs them to stand beside any operator.
pub fn operand(expression: &str) -> String {
    bracketed_unless_only(expression, "")
}

/// The expression, in brackets if it needs them to stand left of `*`, `/` or `%`, or right of `-`.
pub fn factor(expression: &str) -> String {
    bracketed_unless_only(expression, "*/%")
}

/// The expression, in brackets if it needs them to stand beside `+` or left of `-`.
pub fn addend(expression: &str) -> String {
    bracketed_unless_only(expression, "*/%+-")
}

/// Brackets an expression, unless all of its operators outside of brackets are among the characters of `allowed`.
fn bracketed_unless_only(expression: &str, allowed: &str) -> String {
    let mut depth = 0;
    // `::` binds as tightly as `.`, and must not be taken for the colon of `?:`.
    for c in expression.replace("::", ".").chars() {
        depth += i32::from(matches!(c, '(' | '[')) - i32::from(matches!(c, ')' | ']'));
        let is_part_of_operand = depth > 0 || is_identifier_character(c) || ")]. ".contains(c);
        if !is_part_of_operand && !allowed.contains(c) {
            return format!("({expression})");
        }
    }
    expression.to_owned()
}
