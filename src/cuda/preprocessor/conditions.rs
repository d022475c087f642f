//! Inspects the `#if` and `#define` lines of a file without following them.
//!
//! The preprocessor asks which conditions depend on the build. `analysis::patch` asks which macros and values it should
//! try when it checks that a patch also compiles under other flags.

use super::token::{self, ExpansionLayer, FileId, Token};
use crate::cuda::index::IndexExpression;

/// nvcc defines these macros for both host and device code, so testing for them gives one answer in all builds.
const ALWAYS_DEFINED: [&str; 3] = ["__CUDACC__", "__NVCC__", "__cplusplus"];

/// Whether a `-D` flag or another GPU could decide the condition of an `#if`, `#ifdef` or `#elif` differently.
pub fn depends_on_build(directive: &str, condition: &[Token]) -> bool {
    let mut asks_if_defined = directive.ends_with("def");
    for token in condition.iter().filter(|token| token.is_identifier()) {
        let is_settled = matches!(&*token.text, "defined" | "true" | "false")
            || asks_if_defined && ALWAYS_DEFINED.contains(&&*token.text);
        if !is_settled {
            return true;
        }
        asks_if_defined = token.is("defined");
    }
    false
}

/// The macros that a file's `#if`s test, and that a `-D` flag could therefore set. Its include guard is not among them.
pub fn tested_macros(text: &str) -> Vec<String> {
    let lines = lines_of(text);
    let mut names = Vec::new();
    for (index, line) in lines.iter().enumerate() {
        if let [hash, directive, condition @ ..] = &line[..]
            && hash.is("#")
            && (directive.text.starts_with("if") || directive.text.starts_with("elif"))
            && !is_guard(&lines[index..])
        {
            names.extend(condition.iter().filter(|token| is_users_macro(token)).map(|token| token.text.to_string()));
        }
    }
    names
}

/// Whether a name is in capitals and, unlike the compiler's own, does not begin with `_`.
fn is_users_macro(token: &Token) -> bool {
    token.is_identifier() && !token.text.starts_with('_') && !token.text.contains(char::is_lowercase)
}

/// The largest decimal integer in those `#if`s of a file that test the macro `name`.
pub fn compared_number(text: &str, name: &str) -> Option<i64> {
    let lines = lines_of(text);
    let tests = lines.iter().filter(|line| is_test_of(line, name));
    tests.flatten().filter_map(|token| token.text.parse().ok()).max()
}

fn is_test_of(line: &[Token], name: &str) -> bool {
    line[0].is("#")
        && line.get(1).is_some_and(|word| word.is("if") || word.is("elif"))
        && line.iter().any(|token| token.is(name))
}

/// The first integer that a file's `#define`s give the macro `name` without the help of other macros.
pub fn defined_number(text: &str, name: &str) -> Option<i64> {
    lines_of(text).iter().find_map(|line| match &line[..] {
        [_, directive, defined, body @ ..] if directive.is("define") && defined.is(name) => {
            token::joined(body).parse::<IndexExpression>().ok()?.evaluate(&|_| None).ok()
        }
        _ => None,
    })
}

/// Whether the rest of a file is one `#ifndef X` that begins with `#define X`, as a header's include guard is.
pub fn is_guard(lines: &[Vec<Token>]) -> bool {
    let [first, second, inside @ .., _] = lines else { return false };
    let ([_, test, name], [_, define, defined]) = (&first[..], &second[..]) else { return false };
    test.is("ifndef") && define.is("define") && name.text == defined.text && !closes_outer_conditional(inside)
}

/// Whether some lines have an `#endif` whose `#if` comes before them.
fn closes_outer_conditional(lines: &[Vec<Token>]) -> bool {
    let mut depth = 0_u32;
    for line in lines {
        match &line[..] {
            [hash, directive, ..] if hash.is("#") && directive.text.starts_with("if") => depth += 1,
            [hash, directive, ..] if hash.is("#") && directive.is("endif") => match depth {
                0 => return true,
                _ => depth -= 1,
            },
            _ => {}
        }
    }
    false
}

/// The tokens of each line of a text. The text belongs to no unit, so the file id and layer that its tokens get do not
/// matter.
fn lines_of(text: &str) -> Vec<Vec<Token>> {
    token::lines(text, FileId(0), ExpansionLayer(0))
}
