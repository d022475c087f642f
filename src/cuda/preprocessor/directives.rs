//! Reads files line by line and follows their `#include`, `#define` and `#if` directives. This is the preprocessor's
//! main loop.
//!
//! Lines of code pile up until the next directive, and are then expanded together, so that a macro's arguments may span
//! lines. Another build may take any branch of an `#if`, so none is thrown away. A branch that is not taken becomes the
//! body of an `if` where it is whole statements in a function, and is otherwise kept as a [`SkippedText`].

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::builds::BuildConditions;
use super::conditions::{depends_on_build, is_guard};
use super::includes::included;
use super::macros::Macros;
use super::skipped::{SkippedText, SkippedTextKind};
use super::token::{self, BranchId, FileId, PRELUDE_FILE, SourceFileText, Token, joined};
use crate::cuda::index::IndexExpression;
use crate::profile::Arch;

/// The made-up name that is the condition of the `if` around a branch which is not taken.
pub const NOT_COMPILED: &str = "__not_compiled";
/// The macros that nvcc predefines, and macros that remove or replace the words of CUDA that the parser has no use for
/// or would stumble over.
const PRELUDE: &str = "#define __CUDACC__ 1\n#define __NVCC__ 1\n#define __cplusplus 201703\n\
    #define __align__(n) alignas(n)\n#define __builtin_align__(n) alignas(n)\n\
    #define __launch_bounds__(...)\n#define __cluster_dims__(...)\n\
    #define __maxnreg__(n)\n#define _Pragma(text)\n#define __host__\n#define __device__\n#define __forceinline__\n\
    #define __noinline__\n#define __inline__\n#define __restrict__\n#define __restrict\n#define __grid_constant__\n\
    #define __volatile__ volatile\n#define __asm__ asm\n";
/// How deeply `#include`s are followed. A deeper file is read later, with those that nothing includes.
const MAX_INCLUDE_DEPTH: usize = 32;

/// A macro as a `-D` flag defines it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Define {
    /// The macro's name, with its parameters if it has any.
    pub name: String,
    pub body: String,
}

impl Define {
    /// Reads what follows `-D`: `NAME` or `NAME=BODY`.
    pub fn from_option(text: &str) -> Self {
        let (name, body) = text.split_once('=').unwrap_or((text, "1"));
        Self { name: name.to_owned(), body: body.to_owned() }
    }
}

/// An `#if` whose `#endif` is yet to come.
struct Conditional {
    state: ConditionalState,
    /// The branch that the `#if` stands in.
    outer: BranchId,
    /// The text of its `#if`, `#elif` and `#else` lines so far, which identifies the current branch.
    directives: String,
    /// Whether another build may decide any of its conditions so far differently.
    depends_on_build: bool,
}

/// How this build treats the current branch of an `#if`.
#[derive(Clone, Copy, PartialEq)]
enum ConditionalState {
    /// The branch is compiled.
    Taken,
    /// The branch is not compiled, but a later one may be.
    Waiting,
    /// No further branch is compiled: an earlier one was, or the whole `#if` is skipped.
    Passed,
}

/// The state of preprocessing one unit. Its public fields become those of a `PreprocessedText`.
pub struct Preprocessor<'a> {
    files: &'a [SourceFileText],
    /// Whether each file has been read, by [`FileId`].
    was_read: Vec<bool>,
    pub macros: Macros,
    /// The code since the last directive, which has yet to be expanded.
    pending: Vec<Token>,
    /// The expanded code so far.
    pub tokens: Vec<Token>,
    pub skipped: Vec<SkippedText>,
    /// For each open brace, whether it is inside a function.
    braces: Vec<bool>,
    /// The branch that the line being read stands in.
    branch: BranchId,
    /// Whether a `#pragma pack` may have moved the members of structs.
    pub packs_structs: bool,
    /// For each macro, how many tokens come before each `#define` and `#undef` of it.
    pub macro_changes: FxHashMap<Arc<str>, Vec<usize>>,
}

impl<'a> Preprocessor<'a> {
    /// A preprocessor that knows the prelude, the `-D` flags in `defines`, and `__CUDA_ARCH__`, which is that of sm_90
    /// if `arch` is unknown. The last two count as overridable.
    pub fn new(
        files: &'a [SourceFileText],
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
            skipped: Vec::new(),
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

    /// Appends a file's tokens, unless it has been read before: every file is treated as if it had an include guard.
    /// `depth` counts the `#include`s that led here.
    pub fn read(&mut self, file: FileId, depth: usize) {
        if depth <= MAX_INCLUDE_DEPTH && !self.was_read[file.0] {
            self.was_read[file.0] = true;
            self.read_text(&self.files[file.0].text, file, depth);
        }
    }

    fn read_text(&mut self, text: &str, file: FileId, depth: usize) {
        let mut open: Vec<Conditional> = Vec::new();
        // The lines of the branch that is being skipped.
        let mut uncompiled: Vec<Vec<Token>> = Vec::new();
        let lines = token::lines(text, file, self.macros.new_layer());
        let guard = guard_line(&lines);
        for (index, mut line) in lines.into_iter().enumerate() {
            for token in &mut line {
                token.branch = self.branch;
            }
            let (directive, rest) = match &line[..] {
                [hash, directive, rest @ ..] if hash.is("#") => (&*directive.text, rest),
                _ => ("", &line[..]),
            };
            if directive == "pragma" {
                self.pragma(rest);
                continue;
            }
            let is_active = is_active(directive, &open);
            if is_active && !directive.is_empty() {
                self.flush();
                if open.last().is_some_and(|conditional| conditional.depends_on_build) {
                    self.note_other_definitions(&uncompiled);
                }
                self.keep_uncompiled(std::mem::take(&mut uncompiled));
            }
            match directive {
                "if" | "ifdef" | "ifndef" => {
                    let state = if is_active { ConditionalState::Waiting } else { ConditionalState::Passed };
                    let start =
                        Conditional { state, outer: self.branch, directives: String::new(), depends_on_build: false };
                    open.push(self.next_branch(start, &line, guard == Some(index)));
                }
                "elif" | "elifdef" | "elifndef" | "else" => {
                    if let Some(conditional) = open.pop() {
                        open.push(self.next_branch(conditional, &line, false));
                    }
                }
                "endif" => {
                    if let Some(conditional) = open.pop() {
                        self.branch = conditional.outer;
                    }
                }
                "define" | "undef" if is_active => self.change_macro(directive, rest),
                "include" if is_active => self.include(&line, file, depth),
                _ => {}
            }
            if !is_active {
                uncompiled.push(line);
            } else if directive.is_empty() {
                self.pending.extend(line);
            } else if directive.starts_with("if") || directive.starts_with("elif") {
                let tokens = self.macros.with_bodies(&line);
                self.skipped.push(SkippedText {
                    kind: SkippedTextKind::Condition,
                    tokens,
                    position: self.tokens.len(),
                });
            }
        }
        self.flush();
        self.keep_uncompiled(uncompiled);
    }

    /// Notes the two pragmas that matter, in whichever branch they are: `pack`, and `pop_macro`, after which a macro
    /// may have any earlier definition.
    fn pragma(&mut self, words: &[Token]) {
        if let [word, _, name, ..] = words
            && word.is("pop_macro")
        {
            self.flush();
            self.macros.note_other_definition(&[Token::invented(name.text.trim_matches('"'), name)]);
        }
        self.packs_structs |= words.first().is_some_and(|word| word.is("pack"));
    }

    /// Follows a `#define` or an `#undef`. `rest` is the line from the macro's name on.
    fn change_macro(&mut self, directive: &str, rest: &[Token]) {
        if let Some(name) = rest.first() {
            self.macro_changes.entry(name.text.clone()).or_default().push(self.tokens.len());
        }
        if directive == "define" { self.macros.define(rest) } else { self.macros.undefine(&joined(rest)) }
    }

    /// Enters the branch that the directive on `line` begins. `is_guard` says that the line opens an include guard,
    /// whose branch every build takes.
    fn next_branch(&mut self, mut conditional: Conditional, line: &[Token], is_guard: bool) -> Conditional {
        let (directive, condition) = (&*line[1].text, &line[2..]);
        // A branch after one that every build takes is in no build.
        let is_reachable = conditional.state == ConditionalState::Waiting || conditional.depends_on_build;
        conditional.depends_on_build |= is_reachable && !is_guard && depends_on_build(directive, condition);
        conditional.directives += &joined(line);
        conditional.state = match conditional.state {
            ConditionalState::Waiting if self.takes_branch(directive, condition) => ConditionalState::Taken,
            ConditionalState::Waiting => ConditionalState::Waiting,
            ConditionalState::Taken | ConditionalState::Passed => ConditionalState::Passed,
        };
        self.branch = if conditional.depends_on_build && conditional.state == ConditionalState::Taken {
            self.macros.other_builds.open_branch(conditional.outer, conditional.directives.clone())
        } else {
            conditional.outer
        };
        conditional
    }

    /// Whether this build takes a branch, given that it has taken no earlier one of the same `#if`.
    fn takes_branch(&mut self, directive: &str, condition: &[Token]) -> bool {
        match directive {
            "ifdef" | "elifdef" => self.macros.is_defined(&joined(condition)),
            "ifndef" | "elifndef" => !self.macros.is_defined(&joined(condition)),
            "else" => true,
            _ => self.holds(condition),
        }
    }

    /// Evaluates the condition of an `#if` or `#elif`. An unknown name is 0, and a condition with an error is false.
    fn holds(&mut self, condition: &[Token]) -> bool {
        let mut asks_if_defined = false;
        let mut without_defined = Vec::new();
        for token in condition {
            if token.is("defined") {
                asks_if_defined = true;
            } else if token.is_identifier() && std::mem::take(&mut asks_if_defined) {
                without_defined
                    .push(Token::invented(if self.macros.is_defined(&token.text) { "1" } else { "0" }, token));
            } else {
                without_defined.push(token.clone());
            }
        }
        let expression = joined(&self.macros.expand(&without_defined)).parse::<IndexExpression>();
        // The uses of overridable macros that this expansion has noted are not in code. `read_text` keeps the whole
        // `#if` line instead.
        self.macros.overridable_uses.clear();
        expression.is_ok_and(|expression| {
            expression.evaluate(&|name| Some((name == "true").into())).is_ok_and(|value| value != 0)
        })
    }

    /// Follows an `#include` line of the file `from`.
    fn include(&mut self, line: &[Token], from: FileId, depth: usize) {
        let paths: Vec<_> = self.files.iter().map(|file| &*file.path).collect();
        match included(&joined(&line[2..]), paths[from.0], &paths) {
            Some(index) if !(self.is_in_function() && self.was_read[index]) => self.read(FileId(index), depth + 1),
            // Inside a function, a file that is missing or has already been read counts as code that is not compiled.
            _ if self.is_in_function() => self.keep_uncompiled(vec![line.to_vec()]),
            _ => {}
        }
    }

    /// Expands the pending code and appends it to the tokens.
    fn flush(&mut self) {
        let (pending, first) = (std::mem::take(&mut self.pending), self.tokens.len());
        for token in self.macros.expand(&pending) {
            if token.is("{") {
                let follows_signature = self.tokens.last().is_some_and(|last| last.is(")") || last.is("const"));
                // In `struct alignas(16) {`, where `alignas` is the fourth token back, the bracket ends no signature.
                let is_aligned_struct = self.tokens.iter().rev().nth(3).is_some_and(|token| token.is("alignas"));
                self.braces.push(self.is_in_function() || follows_signature && !is_aligned_struct);
            } else if token.is("}") {
                self.braces.pop();
            }
            self.tokens.push(token);
        }
        for tokens in std::mem::take(&mut self.macros.overridable_uses) {
            let position = first + self.tokens[first..].partition_point(|token| token.line < tokens[0].line);
            self.skipped.push(SkippedText { kind: SkippedTextKind::MacroUse, tokens, position });
        }
    }

    fn is_in_function(&self) -> bool {
        self.braces.last() == Some(&true)
    }

    /// Keeps the lines of a branch that was not taken: as the body of an `if` where the parser can read them, and
    /// otherwise as skipped text.
    fn keep_uncompiled(&mut self, lines: Vec<Vec<Token>>) {
        // A macro that only other builds define would be misread as a variable or a function.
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
                self.skipped.push(SkippedText { kind, tokens, position: self.tokens.len() });
            }
        }
    }

    /// Notes the macros and items that lines of another build define.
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

/// The index of the line that opens a file's include guard, which can only be its first `#if`.
fn guard_line(lines: &[Vec<Token>]) -> Option<usize> {
    let first_if = lines.iter().position(|line| line.get(1).is_some_and(|word| word.text.starts_with("if")))?;
    is_guard(&lines[first_if..]).then_some(first_if)
}

/// Whether this build sees a line. An `#else`, `#elif` or `#endif` belongs to the branch around its `#if`.
fn is_active(directive: &str, open: &[Conditional]) -> bool {
    let ends_branch = directive.starts_with("el") || directive == "endif";
    let around = &open[..open.len().saturating_sub(ends_branch.into())];
    around.last().is_none_or(|conditional| conditional.state == ConditionalState::Taken)
}

/// Whether some lines look like whole statements, with balanced brackets and no directives.
fn are_statements(lines: &[Vec<Token>]) -> bool {
    let tokens = || lines.iter().flatten();
    let mut depth = 0_u32;
    for token in tokens() {
        match &*token.text {
            "{" | "(" => depth += 1,
            "}" | ")" if depth > 0 => depth -= 1,
            "}" | ")" | "#" => return false,
            _ => {}
        }
    }
    depth == 0
        && tokens().next().is_some_and(|first| !first.is("else"))
        && tokens().last().is_some_and(|last| last.is(";") || last.is("}"))
}
