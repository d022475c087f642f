//! Follows `#include`, `#define` and `#if`.
//!
//! The flags of the build are unknown, so no branch is lost. Inside a function, one that is not taken becomes the
//! body of an `if`. Any other is kept as a list of the names that it mentions.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::builds::{BuildConditions, depends_on_build, is_guard};
use super::macros::Macros;
use super::token::{self, BranchId, FileId, PRELUDE_FILE, Token, joined};
use crate::cuda::index::IndexExpression;
use crate::profile::Arch;

/// The condition of the `if` that holds a branch which is not taken.
pub const NOT_COMPILED: &str = "__not_compiled";
/// CUDA's own words that the parser has no use for, or would stumble over.
const PRELUDE: &str = "#define __CUDACC__ 1\n#define __NVCC__ 1\n#define __cplusplus 201703\n\
    #define __align__(n) alignas(n)\n#define __builtin_align__(n) alignas(n)\n#define __launch_bounds__(...)\n#define __cluster_dims__(...)\n\
    #define __maxnreg__(n)\n#define _Pragma(text)\n#define __host__\n#define __device__\n#define __forceinline__\n\
    #define __noinline__\n#define __inline__\n#define __restrict__\n#define __restrict\n#define __grid_constant__\n\
    #define __volatile__ volatile\n#define __asm__ asm\n";
const MAX_INCLUDE_DEPTH: usize = 32;

pub struct PreprocessedFile {
    pub path: Arc<str>,
    pub text: String,
}

/// A macro as a `-D` flag defines it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Define {
    /// With its parameters, if it has any.
    pub name: String,
    pub body: String,
}

/// Text that the compiled code does not contain, and that matters to another build.
pub struct SkippedText {
    pub kind: SkippedTextKind,
    pub tokens: Vec<Token>,
    /// How many compiled tokens come before it.
    pub position: usize,
}

impl SkippedText {
    pub fn is_uncompiled_code(&self) -> bool {
        matches!(self.kind, SkippedTextKind::Uncompiled { .. }) && !self.tokens[0].is("#")
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SkippedTextKind {
    /// An `#if` or `#elif` line.
    Condition,
    /// A line of a branch that was not taken.
    Uncompiled {
        /// Whether it is code that goes on in the next line, as a `template <…>` or an `if (…)` does.
        is_unfinished: bool,
    },
    /// All that a use of an overridable macro may expand to.
    MacroUse,
}

/// An `#if` whose `#endif` is yet to come.
struct Conditional {
    state: ConditionalState,
    /// The branch around it.
    outer: BranchId,
    /// Its directives so far, which name the present branch.
    directives: String,
    depends_on_build: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum ConditionalState {
    Taken,
    /// No branch of its `#if` has been taken yet.
    Waiting,
    Passed,
}

pub struct Preprocessor<'a> {
    files: &'a [PreprocessedFile],
    was_read: Vec<bool>,
    pub macros: Macros,
    /// Text that has yet to be expanded.
    pending: Vec<Token>,
    pub tokens: Vec<Token>,
    pub asides: Vec<SkippedText>,
    /// For each open brace, whether it is inside a function.
    braces: Vec<bool>,
    branch: BranchId,
    /// Whether a `#pragma pack` may have moved the members of structs.
    pub packs_structs: bool,
    /// For each macro, how many tokens come before each `#define` and `#undef` of it.
    pub macro_changes: FxHashMap<Arc<str>, Vec<usize>>,
}

impl<'a> Preprocessor<'a> {
    pub fn new(
        files: &'a [PreprocessedFile],
        arch: Option<Arch>,
        defines: &[Define],
        other_builds: BuildConditions,
    ) -> Self {
        let mut preprocessor = Self {
            files,
            was_read: vec![false; files.len()],
            macros: Macros::new(other_builds),
            pending: Vec::new(),
            tokens: Vec::new(),
            asides: Vec::new(),
            braces: Vec::new(),
            branch: BranchId::default(),
            packs_structs: false,
            macro_changes: FxHashMap::default(),
        };
        preprocessor.read_text(PRELUDE, PRELUDE_FILE, 0);
        let target = Define { name: "__CUDA_ARCH__".into(), body: format!("{}0", arch.map_or(90, |arch| arch.0)) };
        for Define { name, body } in defines.iter().chain([&target]) {
            let layer = preprocessor.macros.new_layer();
            let tokens = token::lines(&format!("{name} {body}"), PRELUDE_FILE, layer).concat();
            preprocessor.macros.define(&tokens);
            preprocessor.macros.note_other_definition(&tokens);
        }
        preprocessor
    }

    /// Each file is read once, as if it had a guard.
    pub fn read(&mut self, file: FileId, depth: usize) {
        if depth <= MAX_INCLUDE_DEPTH && !std::mem::replace(&mut self.was_read[file.0], true) {
            self.read_text(&self.files[file.0].text, file, depth);
        }
    }

    fn read_text(&mut self, text: &str, file: FileId, depth: usize) {
        let mut open: Vec<Conditional> = Vec::new();
        let mut skipped: Vec<Vec<Token>> = Vec::new();
        let lines = token::lines(text, file, self.macros.new_layer());
        let guard = lines.iter().position(|line| line.get(1).is_some_and(|word| word.text.starts_with("if")));
        let guard = guard.filter(|&position| is_guard(&lines[position..]));
        for (position, mut line) in lines.into_iter().enumerate() {
            line.iter_mut().for_each(|token| token.branch = self.branch);
            let (directive, rest) = match &line[..] {
                [hash, directive, rest @ ..] if hash.is("#") => (&*directive.text, rest),
                _ => ("", &line[..]),
            };
            let is_switch = directive.starts_with("el") || directive == "endif";
            let around = &open[..open.len().saturating_sub(is_switch.into())];
            let is_seen = around.last().is_none_or(|conditional| conditional.state == ConditionalState::Taken);
            if directive == "pragma" {
                if let [word, _, name, ..] = rest
                    && word.is("pop_macro")
                {
                    self.flush();
                    self.macros.note_other_definition(&[Token::invented(name.text.trim_matches('"'), name)]);
                }
                self.packs_structs |= rest.first().is_some_and(|word| word.is("pack"));
                continue;
            } else if is_seen && !directive.is_empty() {
                self.flush();
                if open.last().is_some_and(|conditional| conditional.depends_on_build) {
                    self.note_other_definitions(&skipped);
                }
                self.keep(std::mem::take(&mut skipped));
            }
            match directive {
                "if" | "ifdef" | "ifndef" => {
                    let state = if is_seen { ConditionalState::Waiting } else { ConditionalState::Passed };
                    let start =
                        Conditional { state, outer: self.branch, directives: String::new(), depends_on_build: false };
                    open.push(self.next_branch(start, &line, guard == Some(position)));
                }
                "elif" | "elifdef" | "elifndef" | "else" => {
                    if let Some(conditional) = open.pop() {
                        open.push(self.next_branch(conditional, &line, false));
                    }
                }
                "endif" => self.branch = open.pop().map_or(self.branch, |conditional| conditional.outer),
                "define" | "undef" if is_seen => {
                    if let Some(name) = rest.first() {
                        self.macro_changes.entry(name.text.clone()).or_default().push(self.tokens.len());
                    }
                    if directive == "define" { self.macros.define(rest) } else { self.macros.undefine(&joined(rest)) }
                }
                "include" if is_seen => self.include(&line, file, depth),
                _ => {}
            }
            if !is_seen {
                skipped.push(line);
            } else if directive.is_empty() {
                self.pending.extend(line);
            } else if directive.starts_with("if") || directive.starts_with("elif") {
                let tokens = self.macros.with_bodies(&line);
                self.asides.push(SkippedText { kind: SkippedTextKind::Condition, tokens, position: self.tokens.len() });
            }
        }
        self.flush();
        self.keep(skipped);
    }

    /// Enters the branch that the directive on `line` begins.
    fn next_branch(&mut self, mut conditional: Conditional, line: &[Token], is_guard: bool) -> Conditional {
        let (directive, condition) = (&*line[1].text, &line[2..]);
        // A branch after one that every build takes is in no build.
        let is_reachable = conditional.state == ConditionalState::Waiting || conditional.depends_on_build;
        conditional.depends_on_build |= is_reachable && !is_guard && depends_on_build(directive, condition);
        conditional.directives += &joined(line);
        conditional.state = if conditional.state == ConditionalState::Waiting {
            self.branch(directive, condition)
        } else {
            ConditionalState::Passed
        };
        self.branch = if conditional.depends_on_build && conditional.state == ConditionalState::Taken {
            self.macros.other_builds.open_branch(conditional.outer, conditional.directives.clone())
        } else {
            conditional.outer
        };
        conditional
    }

    fn branch(&mut self, directive: &str, condition: &[Token]) -> ConditionalState {
        let is_taken = match directive {
            "ifdef" | "elifdef" => self.macros.is_defined(&joined(condition)),
            "ifndef" | "elifndef" => !self.macros.is_defined(&joined(condition)),
            "else" => true,
            _ => self.holds(condition),
        };
        if is_taken { ConditionalState::Taken } else { ConditionalState::Waiting }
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
        let expression = joined(&self.macros.expand(&settled)).parse::<IndexExpression>();
        self.macros.overridable_uses.clear();
        expression.is_ok_and(|expression| {
            expression.evaluate(&|name| Some((name == "true").into())).is_ok_and(|value| value != 0)
        })
    }

    fn include(&mut self, line: &[Token], from: FileId, depth: usize) {
        let paths: Vec<_> = self.files.iter().map(|file| &*file.path).collect();
        match included(&joined(&line[2..]), paths[from.0], &paths) {
            Some(position) if !(self.is_in_function() && self.was_read[position]) => {
                self.read(FileId(position), depth + 1)
            }
            // A part of a function that we do not have is like one that is not compiled.
            _ if self.is_in_function() => self.keep(vec![line.to_vec()]),
            _ => {}
        }
    }

    fn flush(&mut self) {
        let (pending, first) = (std::mem::take(&mut self.pending), self.tokens.len());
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
        for tokens in std::mem::take(&mut self.macros.overridable_uses) {
            let position = first + self.tokens[first..].partition_point(|token| token.line < tokens[0].line);
            self.asides.push(SkippedText { kind: SkippedTextKind::MacroUse, tokens, position });
        }
    }

    fn is_in_function(&self) -> bool {
        self.braces.last() == Some(&true)
    }

    /// Keeps the lines of a branch that was not taken.
    fn keep(&mut self, lines: Vec<Vec<Token>>) {
        let is_unexpanded = |token: &Token| self.macros.is_only_in_other_builds(&token.text);
        let is_between_statements = self.tokens.last().is_some_and(|last| matches!(&*last.text, ";" | "{" | "}"));
        if self.is_in_function()
            && is_between_statements
            && are_statements(&lines)
            && !lines.iter().flatten().any(is_unexpanded)
        {
            let invented = |text| Token::invented(text, &lines[0][0]);
            self.pending.extend(["if", "(", NOT_COMPILED, ")", "{"].map(invented));
            self.pending.extend(lines.concat());
            self.pending.push(invented("}"));
            self.flush();
        } else {
            for line in lines {
                let tokens = self.macros.with_bodies(&line);
                let is_unfinished = !line[0].is("#") && line.last().is_some_and(|last| !last.is(";") && !last.is("}"));
                let kind = SkippedTextKind::Uncompiled { is_unfinished };
                self.asides.push(SkippedText { kind, tokens, position: self.tokens.len() });
            }
        }
    }

    fn note_other_definitions(&mut self, lines: &[Vec<Token>]) {
        for line in lines {
            if let [hash, directive, rest @ ..] = &line[..]
                && hash.is("#")
                && (directive.is("define") || directive.is("undef"))
            {
                self.macros.note_other_definition(rest);
            }
        }
        if !self.is_in_function() {
            self.macros.other_builds.note_uncompiled_items(lines);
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

/// What follows each `#include` in a file's text, whichever branch it is in.
pub fn includes(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter_map(|line| {
        let rest = line.trim_start().strip_prefix('#')?.trim_start().strip_prefix("include")?;
        rest.split(['"', '<', '>']).nth(1)
    })
}
