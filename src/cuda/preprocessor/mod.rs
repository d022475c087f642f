//! A translation unit after the preprocessor, and the way back from its tokens to what is written.

mod builds;
mod directives;
mod macros;
mod token;

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use self::builds::BuildConditions;
pub use self::builds::{compared_number, defined_number, tested_macros};
pub use self::directives::{Define, NOT_COMPILED, included, includes};
use self::directives::{PreprocessedFile, Preprocessor, SkippedText, SkippedTextKind};
use self::token::{FileId, PRELUDE_FILE, joined};
pub use self::token::{OverridableMacro, Token};
use crate::profile::{Arch, FileOrigin, Location, Sources};

/// With more text than this in all its files, a kernel's source is not read.
const MAX_BYTES: usize = 2 << 20;

/// Positions in [`Text::tokens`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TokenRange {
    pub start: usize,
    pub end: usize,
}

impl TokenRange {
    pub fn range(self) -> Range<usize> {
        self.start..self.end
    }

    pub fn contains(self, other: Self) -> bool {
        self.start <= other.start && other.end <= self.end
    }
}

/// Bytes of a file whose lines end in LF.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FileSpan {
    file: FileId,
    pub start: usize,
    pub end: usize,
}

impl FileSpan {
    pub fn contains(self, other: Self) -> bool {
        self.file == other.file && self.start <= other.start && other.end <= self.end
    }

    pub fn before(self) -> Self {
        Self { end: self.start, ..self }
    }

    pub fn after(self) -> Self {
        Self { start: self.end, ..self }
    }
}

/// A place in a file that holds whatever its line ends are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct FilePosition {
    /// Counted from 1.
    pub line: u32,
    /// Bytes of the line's text before it.
    pub column: usize,
}

/// The lines that some tokens are charged to.
#[derive(Clone, Debug)]
pub struct LineRange {
    pub first: Location,
    last: u32,
}

impl LineRange {
    pub fn contain(&self, location: &Location) -> bool {
        (self.first.line..=self.last).contains(&location.line) && location.file == self.first.file
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum HiddenUse {
    Reads,
    MayAssign,
}

pub struct PreprocessedText {
    files: Vec<PreprocessedFile>,
    pub tokens: Vec<Token>,
    /// How many of them come from the main file and what it includes.
    main_tokens: usize,
    /// In the order of their positions.
    asides: Vec<SkippedText>,
    other_builds: BuildConditions,
    pub packs_structs: bool,
    macro_changes: FxHashMap<Arc<str>, Vec<usize>>,
    unbracketed_in_macros: FxHashMap<Arc<str>, Vec<Arc<str>>>,
    /// Where each identifier stands among the tokens.
    mentions: FxHashMap<Arc<str>, Vec<usize>>,
    /// How many tokens begin at a written place.
    copies: FxHashMap<(FileId, usize), usize>,
}

impl PreprocessedText {
    /// The file `main` with what it includes, and then the other files. None if they are too large.
    /// `times_included` counts the `#include`s of a file in the whole project.
    pub fn new(
        sources: &Sources,
        main: &str,
        arch: Option<Arch>,
        defines: &[Define],
        times_included: impl Fn(&str) -> usize,
    ) -> Option<Self> {
        let mut files = Vec::new();
        let mut bytes = 0;
        for (path, source) in sources.0.iter().filter(|(path, _)| is_users_cpp(path)) {
            let last = source.lines.last_key_value().map_or(0, |(&line, _)| line);
            bytes += last as usize + source.lines.values().map(String::len).sum::<usize>();
            if bytes > MAX_BYTES {
                return None;
            }
            let lines: Vec<_> = (1..=last).map(|line| source.lines.get(&line).map_or("", String::as_str)).collect();
            files.push(PreprocessedFile { path: path.clone(), text: lines.join("\n") });
        }
        let main = files.iter().position(|file| &*file.path == main)?;
        let mut preprocessor =
            Preprocessor::new(&files, arch, defines, BuildConditions::new(own_includes(&files, times_included)));
        preprocessor.read(FileId(main), 0);
        let main_tokens = preprocessor.tokens.len();
        for file in 0..files.len() {
            preprocessor.read(FileId(file), 0);
        }
        let Preprocessor { macros, tokens, mut asides, packs_structs, macro_changes, .. } = preprocessor;
        if macros.has_given_up {
            return None;
        }
        asides.sort_by_key(|aside| aside.position);
        let mut text = Self {
            files,
            tokens,
            main_tokens,
            asides,
            other_builds: macros.other_builds,
            packs_structs,
            macro_changes,
            unbracketed_in_macros: macros.unbracketed,
            mentions: FxHashMap::default(),
            copies: FxHashMap::default(),
        };
        for (position, token) in text.tokens.iter().enumerate() {
            if token.is_identifier() {
                text.mentions.entry(token.text.clone()).or_default().push(position);
            }
        }
        for mark in text.tokens.iter().chain(&macros.spelled_out).flat_map(|token| &token.opens) {
            *text.copies.entry((mark.file, mark.offset)).or_default() += 1;
        }
        Some(text)
    }

    pub fn file_texts(&self) -> impl Iterator<Item = &str> {
        self.files.iter().map(|file| &*file.text)
    }

    /// As the compiler sees them.
    pub fn expanded(&self, tokens: TokenRange) -> String {
        joined(&self.tokens[tokens.range()])
    }

    pub fn words(&self, tokens: TokenRange) -> impl Iterator<Item = &str> {
        self.tokens[tokens.range()].iter().map(|token| &*token.text)
    }

    pub fn mentions(&self, name: &str) -> &[usize] {
        self.mentions.get(name).map_or(&[], Vec::as_slice)
    }

    /// A line that is not compiled and mentions `name`: one that stands `within` some tokens, or a macro's definition.
    pub fn aside_with(&self, name: &str, within: impl Fn(usize) -> bool) -> Option<Location> {
        let defines = |aside: &SkippedText| aside.tokens.get(1).is_some_and(|word| word.is("define"));
        let asides = self.asides.iter().filter(|aside| within(aside.position) || defines(aside));
        asides.flat_map(|aside| &aside.tokens).find(|token| token.is(name)).map(|token| self.location_of(token))
    }

    pub fn is_macro(&self, name: &str) -> bool {
        self.macro_changes.contains_key(name)
    }

    /// The operators that a macro's expansion has outside of brackets, as `#define WIDTH TILE + 2` has a `+`.
    pub fn bare_operators(&self, name: &str) -> String {
        let (mut opened, mut waiting, mut operators) = (FxHashSet::default(), vec![name], String::new());
        while let Some(word) = waiting.pop() {
            match self.unbracketed_in_macros.get(word) {
                Some(body) if opened.insert(word) => waiting.extend(body.iter().map(|each| &**each)),
                Some(_) => {}
                None => operators.extend(word.chars().filter(|&c| "+-*/%<>&|^?=".contains(c))),
            }
        }
        operators
    }

    /// The position of a line that is not compiled, and that has all of some words.
    pub fn uncompiled_lines_with<'a>(&'a self, words: &'a [&str]) -> impl Iterator<Item = usize> + 'a {
        let has_all = |aside: &&SkippedText| words.iter().all(|word| aside.tokens.iter().any(|token| token.is(word)));
        self.asides
            .iter()
            .filter(|aside| aside.kind != SkippedTextKind::Condition)
            .filter(has_all)
            .map(|aside| aside.position)
    }

    /// Whether a macro has one definition in all of `within` and in what comes between that and a position.
    pub fn keeps_definition(&self, name: &str, within: TokenRange, position: usize) -> bool {
        let between = within.start.min(position) + 1..within.end.max(position + 1);
        !self.macro_changes.get(name).is_some_and(|changes| changes.iter().any(|at| between.contains(at)))
    }

    fn asides_at(&self, positions: Range<usize>) -> &[SkippedText] {
        let from = |position| self.asides.partition_point(|aside| aside.position < position);
        &self.asides[from(positions.start)..from(positions.end)]
    }

    /// What other builds may do with a name among some tokens, in code that is not parsed. None if they do not mention it.
    pub fn hidden_use(&self, name: &str, within: TokenRange) -> Option<HiddenUse> {
        let mentions = |aside: &&SkippedText| {
            aside.kind != SkippedTextKind::Condition && aside.tokens.iter().any(|token| token.is(name))
        };
        let use_in = |aside: &SkippedText| {
            let is_plain_macro =
                aside.kind == SkippedTextKind::MacroUse && !may_assign(&aside.tokens) && !has_call(&aside.tokens[1..]);
            if is_plain_macro { HiddenUse::Reads } else { HiddenUse::MayAssign }
        };
        self.asides_at(within.range()).iter().filter(mentions).map(use_in).max()
    }

    /// Whether some tokens assign something, or call something.
    pub fn may_have_effects(&self, tokens: TokenRange) -> bool {
        let own = &self.tokens[tokens.range()];
        may_assign(own) || has_call(own)
    }

    /// Whether an `#if` begins or ends among some tokens, or leaves out text right beside them.
    pub fn is_split_by_condition(&self, tokens: TokenRange) -> bool {
        let own = &self.tokens[tokens.range()];
        let is_code = |aside: &SkippedText| aside.is_uncompiled_code();
        own.iter().any(|token| token.branch != own[0].branch)
            || self.asides_at(tokens.start..tokens.end + 1).iter().any(is_code)
    }

    /// Whether another build has the first words of a statement or an item right before a position.
    pub fn follows_unfinished_code(&self, position: usize) -> bool {
        let last = self.asides_at(position..position + 1).iter().rfind(|aside| aside.is_uncompiled_code());
        last.is_some_and(|aside| aside.kind == SkippedTextKind::Uncompiled { is_unfinished: true })
    }

    /// Whether a position is in what the compiler is given, and not in another file that launches its kernels.
    pub fn is_compiled_together(&self, position: usize) -> bool {
        position < self.main_tokens
    }

    /// Whether some build compiles the tokens `used` without the tokens `declared`.
    pub fn may_lack(&self, declared: TokenRange, used: TokenRange) -> bool {
        let both = self.tokens.get(declared.start).zip(self.tokens.get(used.start));
        both.is_some_and(|(declared, used)| self.other_builds.may_lack(declared, used))
    }

    /// Whether another build may give a name, which is `declared` outside of functions, another meaning where it is `used`.
    pub fn is_overridable_item(&self, declared: TokenRange, used: TokenRange) -> bool {
        let both = self.tokens[declared.range()].first().zip(self.tokens[used.range()].first());
        both.is_some_and(|(declared, used)| self.other_builds.is_overridable_item(declared, used))
    }

    /// The use of an overridable macro that the first of some tokens comes from, and all of its tokens.
    pub fn overridable_macro(&self, tokens: TokenRange) -> Option<(&OverridableMacro, TokenRange)> {
        let origin = self.tokens[tokens.range()].first()?.overridable.as_ref()?;
        let is_from_it = |token: &&Token| token.overridable.as_ref().is_some_and(|other| Arc::ptr_eq(origin, other));
        let before = self.tokens[..tokens.start].iter().rev().take_while(is_from_it).count();
        let from_start = self.tokens[tokens.start..].iter().take_while(is_from_it).count();
        Some((origin, TokenRange { start: tokens.start - before, end: tokens.start + from_start }))
    }

    /// Every written text that expands to just these tokens, the outermost first, and whether it is a macro's parameter.
    fn all_spans(&self, tokens: TokenRange) -> Vec<(FileSpan, bool)> {
        let Some([first, ..]) = self.tokens.get(tokens.range()) else { return Vec::new() };
        let (mut spans, mut layers) = (Vec::new(), Vec::new());
        for open in first.opens.iter().rev().filter(|open| open.file != PRELUDE_FILE) {
            if let Some(close) = self.tokens[tokens.end - 1].closes.iter().find(|close| close.layer == open.layer)
                && open.offset < close.offset
                && !layers.contains(&open.layer)
            {
                layers.push(open.layer);
                let is_parameter = open.is_parameter && close.is_parameter;
                spans.push((FileSpan { file: open.file, start: open.offset, end: close.offset }, is_parameter));
            }
        }
        spans
    }

    /// The same, but for those that are only the name of a macro's parameter.
    pub fn spans(&self, tokens: TokenRange) -> Vec<FileSpan> {
        let is_kept = |&(span, is_parameter): &(FileSpan, bool)| !is_parameter || !is_identifier(self.written(span));
        self.all_spans(tokens).into_iter().filter(is_kept).map(|(span, _)| span).collect()
    }

    pub fn span_within(&self, tokens: TokenRange, outer: FileSpan) -> Option<FileSpan> {
        self.all_spans(tokens).into_iter().map(|(span, _)| span).find(|&span| outer.contains(span))
    }

    /// How often the compiler sees the text at the start of a span.
    pub fn copies(&self, span: FileSpan) -> usize {
        self.copies.get(&(span.file, span.start)).copied().unwrap_or(0)
    }

    pub fn written(&self, span: FileSpan) -> &str {
        &self.files[span.file.0].text[span.start..span.end]
    }

    /// What its file has before it.
    pub fn preceding(&self, span: FileSpan) -> &str {
        self.written(FileSpan { start: 0, ..span.before() })
    }

    /// The name of the macro whose definition it lies in.
    pub fn macro_around(&self, span: FileSpan) -> Option<&str> {
        let mut lines = self.preceding(span).rsplit('\n');
        let own = lines.next()?;
        let first = lines.take_while(|line| line.trim_end().ends_with('\\')).last().unwrap_or(own);
        let definition = first.trim_start().strip_prefix('#')?.trim_start().strip_prefix("define")?;
        definition.trim_start().split(|c| !is_identifier_character(c)).next()
    }

    pub fn path(&self, span: FileSpan) -> &Arc<str> {
        &self.files[span.file.0].path
    }

    pub fn positions(&self, span: FileSpan) -> Range<FilePosition> {
        let position = |before: &str| FilePosition {
            line: before.matches('\n').count() as u32 + 1,
            column: before.len() - before.rfind('\n').map_or(0, |end| end + 1),
        };
        position(self.preceding(span))..position(self.preceding(span.after()))
    }

    fn location_of(&self, token: &Token) -> Location {
        Location { file: self.files[token.file.0].path.clone(), line: token.line }
    }

    pub fn lines(&self, tokens: TokenRange) -> LineRange {
        let first = &self.tokens[tokens.start.min(self.tokens.len() - 1)];
        let last = self.tokens[tokens.range()].iter().map(|token| token.line).max();
        LineRange { first: self.location_of(first), last: last.unwrap_or(first.line) }
    }
}

/// For each file that is included in several places, the files that it includes, itself among them.
fn own_includes(files: &[PreprocessedFile], times_included: impl Fn(&str) -> usize) -> Vec<Option<FxHashSet<FileId>>> {
    let paths: Vec<_> = files.iter().map(|file| &*file.path).collect();
    let included_by =
        |file: &PreprocessedFile| includes(&file.text).filter_map(|name| included(name, &file.path, &paths)).collect();
    let direct: Vec<Vec<usize>> = files.iter().map(included_by).collect();
    let closure = |header: usize| {
        let in_unit = direct.iter().flatten().filter(|&&each| each == header).count();
        if in_unit.max(times_included(paths[header])) < 2 {
            return None;
        }
        let (mut reached, mut waiting) = (FxHashSet::default(), vec![header]);
        while let Some(file) = waiting.pop() {
            if reached.insert(FileId(file)) {
                waiting.extend(&direct[file]);
            }
        }
        Some(reached)
    };
    (0..files.len()).map(closure).collect()
}

/// Whether some tokens hold `=`, a compound assignment, `++`, `--`, or an `&` that may take an address.
fn may_assign(tokens: &[Token]) -> bool {
    let mut code: String = tokens.iter().map(|token| &*token.text).collect();
    for comparison in ["==", "!=", "<<=", ">>=", "<=", ">="] {
        code = code.replace(comparison, if comparison.len() == 3 { "=" } else { "" });
    }
    ["=", "++", "--", "(&", ",&"].iter().any(|operator| code.contains(operator))
}

/// Whether some tokens call a function that may take a reference.
fn has_call(tokens: &[Token]) -> bool {
    let is_harmless = |word: &str| {
        word.starts_with("__") || matches!(word, "if" | "while" | "sizeof" | "printf" | "assert" | "min" | "max")
    };
    tokens
        .windows(2)
        .any(|pair| pair[1].is("(") && (pair[0].is(">") || pair[0].is_identifier() && !is_harmless(&pair[0].text)))
}

pub fn is_identifier(text: &str) -> bool {
    text.chars().all(is_identifier_character) && !text.is_empty() && !text.starts_with(|c: char| c.is_ascii_digit())
}

pub fn is_identifier_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

fn is_users_cpp(path: &Arc<str>) -> bool {
    let is_other_language = [".py", ".jl", ".rs", ".cuf", ".f90"].iter().any(|extension| path.ends_with(extension));
    !is_other_language && Location { file: path.clone(), line: 1 }.origin() != FileOrigin::Toolkit
}
