//! Follows `#include`, `#define` and `#if`.
//!
//! The flags of the build are unknown, so no branch is lost. Inside a function, one that is not taken becomes the
//! body of an `if`. Any other is kept as a list of the names that it mentions.

use std::sync::Arc;

use super::macros::Macros;
use super::token::{self, FileId, Token, joined};
use crate::expr::Expr;
use crate::profile::Arch;

/// The condition of the `if` that holds a branch which is not taken.
pub const NOT_COMPILED: &str = "__not_compiled";
/// The file of the macros below, which is no text of the user's.
pub const PRELUDE_FILE: FileId = FileId(usize::MAX);
/// CUDA's own words that the parser has no use for, or would stumble over.
const PRELUDE: &str = "#define __CUDACC__ 1\n#define __NVCC__ 1\n#define __cplusplus 201703\n\
    #define __align__(n) alignas(n)\n#define __launch_bounds__(...)\n#define __cluster_dims__(...)\n\
    #define __maxnreg__(n)\n#define _Pragma(text)\n#define __host__\n#define __device__\n#define __forceinline__\n\
    #define __noinline__\n#define __inline__\n#define __restrict__\n#define __restrict\n#define __grid_constant__\n\
    #define __volatile__ volatile\n#define __asm__ asm\n";
const MAX_INCLUDE_DEPTH: usize = 32;

pub struct File {
    pub path: Arc<str>,
    pub text: String,
}

/// A line that the compiled code does not contain: a condition, or part of a branch that was not taken.
pub struct Aside {
    pub tokens: Vec<Token>,
    /// How many compiled tokens come before it.
    pub position: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Branch {
    Taken,
    /// No branch of its `#if` has been taken yet.
    Waiting,
    Passed,
}

pub struct Preprocessor<'a> {
    files: &'a [File],
    was_read: Vec<bool>,
    pub macros: Macros,
    /// Text that has yet to be expanded.
    pending: Vec<Token>,
    pub tokens: Vec<Token>,
    pub asides: Vec<Aside>,
    /// For each open brace, whether it is inside a function.
    braces: Vec<bool>,
}

impl<'a> Preprocessor<'a> {
    pub fn new(files: &'a [File], arch: Option<Arch>) -> Self {
        let mut preprocessor = Self {
            files,
            was_read: vec![false; files.len()],
            macros: Macros::default(),
            pending: Vec::new(),
            tokens: Vec::new(),
            asides: Vec::new(),
            braces: Vec::new(),
        };
        let prelude = format!("{PRELUDE}#define __CUDA_ARCH__ {}0", arch.map_or(90, |arch| arch.0));
        preprocessor.read_text(&prelude, PRELUDE_FILE, 0);
        preprocessor
    }

    /// Each file is read once, as if it had a guard.
    pub fn read(&mut self, file: FileId, depth: usize) {
        if depth <= MAX_INCLUDE_DEPTH && !std::mem::replace(&mut self.was_read[file.0], true) {
            self.read_text(&self.files[file.0].text, file, depth);
        }
    }

    fn read_text(&mut self, text: &str, file: FileId, depth: usize) {
        let mut branches: Vec<Branch> = Vec::new();
        let mut skipped: Vec<Vec<Token>> = Vec::new();
        for line in token::lines(text, file, self.macros.new_layer()) {
            let is_live = |branches: &[Branch]| branches.last().is_none_or(|&branch| branch == Branch::Taken);
            let [hash, directive, rest @ ..] = &line[..] else {
                if is_live(&branches) {
                    self.pending.extend(line)
                } else {
                    skipped.push(line)
                }
                continue;
            };
            let directive = if hash.is("#") { &*directive.text } else { "" };
            let is_switch = matches!(directive, "elif" | "else" | "endif");
            let is_seen = is_live(&branches[..branches.len().saturating_sub(is_switch.into())]);
            if directive == "pragma" {
                continue;
            } else if is_seen && !directive.is_empty() {
                self.flush();
                self.keep(std::mem::take(&mut skipped));
            }
            match directive {
                "if" | "ifdef" | "ifndef" if is_seen => branches.push(self.branch(directive, rest)),
                "if" | "ifdef" | "ifndef" => branches.push(Branch::Passed),
                "elif" | "else" => match branches.pop() {
                    Some(Branch::Waiting) => branches.push(self.branch(directive, rest)),
                    _ => branches.push(Branch::Passed),
                },
                "endif" => drop(branches.pop()),
                "define" if is_seen => self.macros.define(rest),
                "undef" if is_seen => self.macros.undefine(&joined(rest)),
                "include" if is_seen => self.include(&joined(rest), file, depth),
                _ => {}
            }
            if !is_seen {
                skipped.push(line);
            } else if directive.is_empty() {
                self.pending.extend(line);
            } else if matches!(directive, "if" | "ifdef" | "ifndef" | "elif") {
                self.asides.push(Aside { tokens: line, position: self.tokens.len() });
            }
        }
        self.flush();
        self.keep(skipped);
    }

    fn branch(&mut self, directive: &str, condition: &[Token]) -> Branch {
        let is_taken = match directive {
            "ifdef" => self.macros.is_defined(&joined(condition)),
            "ifndef" => !self.macros.is_defined(&joined(condition)),
            "else" => true,
            _ => self.holds(condition),
        };
        if is_taken { Branch::Taken } else { Branch::Waiting }
    }

    fn holds(&mut self, condition: &[Token]) -> bool {
        let mut asks_if_defined = false;
        let mut settled = Vec::new();
        for token in condition {
            if token.is("defined") {
                asks_if_defined = true;
            } else if token.is_identifier() && std::mem::take(&mut asks_if_defined) {
                settled.push(Token::invented(if self.macros.is_defined(&token.text) { "1" } else { "0" }, token));
            } else {
                settled.push(token.clone());
            }
        }
        let expression = joined(&self.macros.expand(&settled)).parse::<Expr>();
        expression.is_ok_and(|expression| expression.evaluate(&|_| Some(0)).is_ok_and(|value| value != 0))
    }

    fn include(&mut self, written: &str, from: FileId, depth: usize) {
        let paths: Vec<_> = self.files.iter().map(|file| &*file.path).collect();
        if let Some(position) = included(written, paths[from.0], &paths) {
            self.read(FileId(position), depth + 1);
        }
    }

    fn flush(&mut self) {
        let pending = std::mem::take(&mut self.pending);
        for token in self.macros.expand(&pending) {
            if token.is("{") {
                let follows_signature = self.tokens.last().is_some_and(|last| last.is(")") || last.is("const"));
                let is_aligned_struct = self.tokens.iter().rev().nth(3).is_some_and(|token| token.is("alignas"));
                self.braces.push(self.is_in_function() || follows_signature && !is_aligned_struct);
            } else if token.is("}") {
                self.braces.pop();
            }
            self.tokens.push(token);
        }
    }

    fn is_in_function(&self) -> bool {
        self.braces.last() == Some(&true)
    }

    /// Keeps the lines of a branch that was not taken.
    fn keep(&mut self, lines: Vec<Vec<Token>>) {
        let is_between_statements = self.tokens.last().is_some_and(|last| matches!(&*last.text, ";" | "{" | "}"));
        if self.is_in_function() && is_between_statements && are_statements(&lines) {
            let invented = |text| Token::invented(text, &lines[0][0]);
            self.pending.extend(["if", "(", NOT_COMPILED, ")", "{"].map(invented));
            self.pending.extend(lines.concat());
            self.pending.push(invented("}"));
            self.flush();
        } else {
            self.asides.extend(lines.into_iter().map(|tokens| Aside { tokens, position: self.tokens.len() }));
        }
    }
}

fn are_statements(lines: &[Vec<Token>]) -> bool {
    let tokens = || lines.iter().flatten();
    let depth = tokens().try_fold(0_u32, |depth, token| match &*token.text {
        "{" | "(" => Some(depth + 1),
        "}" | ")" => depth.checked_sub(1),
        "#" => None,
        _ => Some(depth),
    });
    depth == Some(0)
        && tokens().next().is_some_and(|first| !first.is("else"))
        && tokens().last().is_some_and(|last| last.is(";") || last.is("}"))
}

/// Which of `paths` an `#include` in the file `from` names: the one beside that file, or else the only one that ends so.
pub fn included(written: &str, from: &str, paths: &[&str]) -> Option<usize> {
    let name = written.trim_matches(['"', '<', '>']).trim_start_matches("../").trim_start_matches("./");
    let ends_so = |path: &str| path.strip_suffix(name).is_some_and(|start| start.is_empty() || start.ends_with('/'));
    let beside = format!("{}{name}", &from[..from.rfind('/').map_or(0, |slash| slash + 1)]);
    let mut found = (0..paths.len()).filter(|&position| ends_so(paths[position]));
    let only = found.next().filter(|_| found.next().is_none());
    paths.iter().position(|path| *path == beside).or(only)
}
