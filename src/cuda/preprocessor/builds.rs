//! What another build of the same source may define differently.
//!
//! A patch must be right whatever flags the file is compiled with. So a macro or a declaration is *overridable* at one
//! of its uses if any of these holds:
//!
//! - A `-D` flag defines it.
//! - It is defined under an `#if` that does not also hold the use, as the default in `#ifndef TILE` is.
//! - A branch that was not compiled defines it too.
//! - The use is in a header that is included in several places, and the header leaves the definition to its includer.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::token::{self, BranchId, ExpansionLayer, FileId, PRELUDE_FILE, Token};
use crate::cuda::index::IndexExpression;

/// nvcc defines these in every pass, so testing for them gives one answer in all builds.
const ALWAYS_DEFINED: [&str; 3] = ["__CUDACC__", "__NVCC__", "__cplusplus"];

pub struct BuildConditions {
    /// For each [`BranchId`], the text of the conditions under which its code is compiled.
    conditions: Vec<Vec<String>>,
    /// For each file that is included in several places, the files that it includes, itself among them.
    own_includes: Vec<Option<FxHashSet<FileId>>>,
    /// The names that uncompiled code declares outside of functions.
    redeclared: FxHashSet<Arc<str>>,
    /// Whether uncompiled code includes one of the user's headers, which may declare anything.
    has_uncompiled_include: bool,
}

impl BuildConditions {
    pub fn new(own_includes: Vec<Option<FxHashSet<FileId>>>) -> Self {
        Self {
            conditions: vec![Vec::new()],
            own_includes,
            redeclared: FxHashSet::default(),
            has_uncompiled_include: false,
        }
    }

    /// Opens a branch inside `outer`. Branches with the same condition are compiled together.
    pub fn open_branch(&mut self, outer: BranchId, condition: String) -> BranchId {
        let mut conditions = self.conditions[outer.0].clone();
        conditions.push(condition);
        self.conditions.push(conditions);
        BranchId(self.conditions.len() - 1)
    }

    /// Whether some build compiles `used` without `defined`.
    pub fn may_lack(&self, defined: &Token, used: &Token) -> bool {
        let of_use = &self.conditions[used.branch.0];
        !self.conditions[defined.branch.0].iter().all(|condition| of_use.contains(condition))
    }

    pub fn is_left_to_includer(&self, defined: &Token, used: &Token) -> bool {
        let own = self.own_includes.get(used.file.0).and_then(Option::as_ref);
        defined.file != PRELUDE_FILE && own.is_some_and(|own| !own.contains(&defined.file))
    }

    /// For a function, type or constant outside of functions. `defined` is its name in its declaration.
    pub fn is_overridable_item(&self, defined: &Token, used: &Token) -> bool {
        self.redeclared.contains(&defined.text)
            || self.has_uncompiled_include && self.may_lack(defined, used)
            || self.is_left_to_includer(defined, used)
    }

    /// Notes what uncompiled lines outside of any function declare.
    pub fn note_uncompiled_items(&mut self, lines: &[Vec<Token>]) {
        let (directives, code): (Vec<_>, Vec<_>) = lines.iter().partition(|line| line[0].is("#"));
        self.has_uncompiled_include |=
            directives.iter().any(|line| line.iter().any(|token| token.text.starts_with('"')) && line[1].is("include"));
        let tokens: Vec<_> = code.into_iter().flatten().collect();
        // Parameters, lengths and the bodies of functions only use names.
        let mut depth = 0_u32;
        for (position, token) in tokens.iter().enumerate() {
            let previous = position.checked_sub(1).map_or("", |before| &*tokens[before].text);
            let next = tokens.get(position + 1).map_or(";", |next| &*next.text);
            match &*token.text {
                "(" | "[" => depth += 1,
                "{" if depth > 0 || matches!(previous, ")" | "const") => depth += 1,
                ")" | "]" | "}" => depth = depth.saturating_sub(1),
                _ if depth == 0
                    && token.is_identifier()
                    && !matches!(previous, "=" | "+" | "-" | "/")
                    && "(=;{},[<:".contains(next) =>
                {
                    self.redeclared.insert(token.text.clone());
                }
                _ => {}
            }
        }
    }
}

/// Whether a flag or another GPU could decide the condition of an `#if`, `#ifdef` or `#elif` differently.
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
    let lines = token::lines(text, FileId(0), ExpansionLayer(0));
    let mut names = Vec::new();
    for (position, line) in lines.iter().enumerate() {
        if let [hash, directive, condition @ ..] = &line[..]
            && hash.is("#")
            && (directive.text.starts_with("if") || directive.text.starts_with("elif"))
            && !is_guard(&lines[position..])
        {
            let is_users = |token: &&Token| {
                token.is_identifier() && !token.text.starts_with('_') && !token.text.contains(char::is_lowercase)
            };
            names.extend(condition.iter().filter(is_users).map(|token| token.text.to_string()));
        }
    }
    names
}

/// The largest integer in the `#if`s of a file that test a macro.
pub fn compared_number(text: &str, name: &str) -> Option<i64> {
    let tests_it = |line: &&Vec<Token>| {
        line[0].is("#")
            && line.get(1).is_some_and(|word| word.is("if") || word.is("elif"))
            && line.iter().any(|token| token.is(name))
    };
    token::lines(text, FileId(0), ExpansionLayer(0))
        .iter()
        .filter(tests_it)
        .flatten()
        .filter_map(|token| token.text.parse().ok())
        .max()
}

/// The integer that a file's `#define` gives a macro.
pub fn defined_number(text: &str, name: &str) -> Option<i64> {
    token::lines(text, FileId(0), ExpansionLayer(0)).iter().find_map(|line| match &line[..] {
        [_, define, own, body @ ..] if define.is("define") && own.is(name) => {
            token::joined(body).parse::<IndexExpression>().ok()?.evaluate(&|_| None).ok()
        }
        _ => None,
    })
}

/// Whether the rest of a file is one `#ifndef X` that begins with `#define X`, as a header's guard is.
pub fn is_guard(lines: &[Vec<Token>]) -> bool {
    let [first, second, inside @ .., _] = lines else { return false };
    let ([_, test, name], [_, define, defined]) = (&first[..], &second[..]) else { return false };
    let depth_after = |depth: u32, line: &Vec<Token>| match &line[..] {
        [hash, directive, ..] if hash.is("#") && directive.text.starts_with("if") => Some(depth + 1),
        [hash, directive, ..] if hash.is("#") && directive.is("endif") => depth.checked_sub(1),
        _ => Some(depth),
    };
    test.is("ifndef")
        && define.is("define")
        && name.text == defined.text
        && inside.iter().try_fold(0, depth_after).is_some()
}
