//! A translation unit after the preprocessor, and the way back from its tokens to what is written.

mod directives;
mod macros;
mod token;

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use self::directives::{Aside, File, PRELUDE_FILE, Preprocessor};
pub use self::directives::{NOT_COMPILED, included};
pub use self::token::Token;
use self::token::{FileId, joined};
use crate::profile::{Arch, Location, Origin, Sources};

/// With more text than this in all its files, a kernel's source is not read.
const MAX_BYTES: usize = 2 << 20;

/// Positions in [`Text::tokens`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Tokens {
    pub start: usize,
    pub end: usize,
}

impl Tokens {
    pub fn range(self) -> Range<usize> {
        self.start..self.end
    }

    pub fn contains(self, other: Self) -> bool {
        self.start <= other.start && other.end <= self.end
    }
}

/// Bytes of a file whose lines end in LF.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span {
    file: FileId,
    pub start: usize,
    pub end: usize,
}

impl Span {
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
pub struct Position {
    /// Counted from 1.
    pub line: u32,
    /// Bytes of the line's text before it.
    pub column: usize,
}

/// The lines that some tokens are charged to.
#[derive(Clone, Debug)]
pub struct Lines {
    pub first: Location,
    last: u32,
}

impl Lines {
    pub fn contain(&self, location: &Location) -> bool {
        (self.first.line..=self.last).contains(&location.line) && location.file == self.first.file
    }
}

pub struct Text {
    files: Vec<File>,
    pub tokens: Vec<Token>,
    asides: Vec<Aside>,
    /// Where each identifier stands among the tokens.
    mentions: FxHashMap<Arc<str>, Vec<usize>>,
    /// How many tokens begin at a written place.
    copies: FxHashMap<(FileId, usize), usize>,
}

impl Text {
    /// The file `main` with what it includes, and then the other files. None if they are too large.
    pub fn new(sources: &Sources, main: &str, arch: Option<Arch>) -> Option<Self> {
        let mut files = Vec::new();
        let mut bytes = 0;
        for (path, source) in sources.0.iter().filter(|(path, _)| is_users_cpp(path)) {
            let last = source.lines.last_key_value().map_or(0, |(&line, _)| line);
            bytes += last as usize + source.lines.values().map(String::len).sum::<usize>();
            if bytes > MAX_BYTES {
                return None;
            }
            let lines: Vec<_> = (1..=last).map(|line| source.lines.get(&line).map_or("", String::as_str)).collect();
            files.push(File { path: path.clone(), text: lines.join("\n") });
        }
        let main = files.iter().position(|file| &*file.path == main)?;
        let mut preprocessor = Preprocessor::new(&files, arch);
        for file in std::iter::once(main).chain(0..files.len()) {
            preprocessor.read(FileId(file), 0);
        }
        let Preprocessor { macros, tokens, asides, .. } = preprocessor;
        if macros.has_given_up {
            return None;
        }
        let mut text = Self { files, tokens, asides, mentions: FxHashMap::default(), copies: FxHashMap::default() };
        for (position, token) in text.tokens.iter().enumerate() {
            if token.is_identifier() {
                text.mentions.entry(token.text.clone()).or_default().push(position);
            }
            for mark in &token.opens {
                *text.copies.entry((mark.file, mark.offset)).or_default() += 1;
            }
        }
        Some(text)
    }

    /// As the compiler sees them.
    pub fn expanded(&self, tokens: Tokens) -> String {
        joined(&self.tokens[tokens.range()])
    }

    pub fn words(&self, tokens: Tokens) -> impl Iterator<Item = &str> {
        self.tokens[tokens.range()].iter().map(|token| &*token.text)
    }

    pub fn mentions(&self, name: &str) -> &[usize] {
        self.mentions.get(name).map_or(&[], Vec::as_slice)
    }

    /// A line that is not compiled and mentions `name`: one that stands `within` some tokens, or a macro's definition.
    pub fn aside_with(&self, name: &str, within: impl Fn(usize) -> bool) -> Option<Location> {
        let defines = |aside: &Aside| aside.tokens.get(1).is_some_and(|word| word.is("define"));
        let asides = self.asides.iter().filter(|aside| within(aside.position) || defines(aside));
        asides.flat_map(|aside| &aside.tokens).find(|token| token.is(name)).map(|token| self.location_of(token))
    }

    /// Every written text that expands to just these tokens, the outermost first, and whether it is a macro's parameter.
    fn all_spans(&self, tokens: Tokens) -> Vec<(Span, bool)> {
        let Some([first, ..]) = self.tokens.get(tokens.range()) else { return Vec::new() };
        let (mut spans, mut layers) = (Vec::new(), Vec::new());
        for open in first.opens.iter().rev().filter(|open| open.file != PRELUDE_FILE) {
            if let Some(close) = self.tokens[tokens.end - 1].closes.iter().find(|close| close.layer == open.layer)
                && open.offset < close.offset
                && !layers.contains(&open.layer)
            {
                layers.push(open.layer);
                let is_parameter = open.is_parameter && close.is_parameter;
                spans.push((Span { file: open.file, start: open.offset, end: close.offset }, is_parameter));
            }
        }
        spans
    }

    /// The same, but for those that are only the name of a macro's parameter.
    pub fn spans(&self, tokens: Tokens) -> Vec<Span> {
        let is_kept = |&(span, is_parameter): &(Span, bool)| !is_parameter || !is_identifier(self.written(span));
        self.all_spans(tokens).into_iter().filter(is_kept).map(|(span, _)| span).collect()
    }

    pub fn span_within(&self, tokens: Tokens, outer: Span) -> Option<Span> {
        self.all_spans(tokens).into_iter().map(|(span, _)| span).find(|&span| outer.contains(span))
    }

    /// How often the compiler sees the text at the start of a span.
    pub fn copies(&self, span: Span) -> usize {
        self.copies.get(&(span.file, span.start)).copied().unwrap_or(0)
    }

    pub fn written(&self, span: Span) -> &str {
        &self.files[span.file.0].text[span.start..span.end]
    }

    /// What its file has before it.
    pub fn preceding(&self, span: Span) -> &str {
        self.written(Span { start: 0, ..span.before() })
    }

    /// The name of the macro whose definition it lies in.
    pub fn macro_around(&self, span: Span) -> Option<&str> {
        let mut lines = self.preceding(span).rsplit('\n');
        let own = lines.next()?;
        let first = lines.take_while(|line| line.trim_end().ends_with('\\')).last().unwrap_or(own);
        let definition = first.trim_start().strip_prefix('#')?.trim_start().strip_prefix("define")?;
        definition.trim_start().split(|c| !is_identifier_character(c)).next()
    }

    pub fn path(&self, span: Span) -> &Arc<str> {
        &self.files[span.file.0].path
    }

    pub fn positions(&self, span: Span) -> Range<Position> {
        let position = |before: &str| Position {
            line: before.matches('\n').count() as u32 + 1,
            column: before.len() - before.rfind('\n').map_or(0, |end| end + 1),
        };
        position(self.preceding(span))..position(self.preceding(span.after()))
    }

    fn location_of(&self, token: &Token) -> Location {
        Location { file: self.files[token.file.0].path.clone(), line: token.line }
    }

    pub fn lines(&self, tokens: Tokens) -> Lines {
        let first = &self.tokens[tokens.start.min(self.tokens.len() - 1)];
        let last = self.tokens[tokens.range()].iter().map(|token| token.line).max();
        Lines { first: self.location_of(first), last: last.unwrap_or(first.line) }
    }
}

pub fn is_identifier(text: &str) -> bool {
    text.chars().all(is_identifier_character) && !text.is_empty() && !text.starts_with(|c: char| c.is_ascii_digit())
}

pub fn is_identifier_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

fn is_users_cpp(path: &Arc<str>) -> bool {
    let is_other_language = [".py", ".jl", ".rs", ".cuf", ".f90"].iter().any(|extension| path.ends_with(extension));
    !is_other_language && Location { file: path.clone(), line: 1 }.origin() != Origin::Toolkit
}
