//! Ranges of expanded tokens, spans of bytes in the files, and the mapping from a range to its spans.
//!
//! The walk and the rewriter speak of ranges of expanded tokens. To make an edit, the rewriter asks here for the
//! written text that expands to just those tokens.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use super::PreprocessedText;
use super::token::{FileId, PRELUDE_FILE, Token};
use crate::cuda::lexical::{is_identifier, is_identifier_character};
use crate::profile::{FilePosition, Location};

/// A range of positions in [`PreprocessedText::tokens`]. The end is exclusive.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TokenRange {
    pub start: usize,
    pub end: usize,
}

impl TokenRange {
    /// The range of the one token at a position.
    pub fn single(position: usize) -> Self {
        Self { start: position, end: position + 1 }
    }

    pub fn range(self) -> Range<usize> {
        self.start..self.end
    }

    pub fn contains(self, other: Self) -> bool {
        self.start <= other.start && other.end <= self.end
    }
}

/// A range of bytes in a file's text, counted as if its lines ended in LF.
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

    /// The empty span at the start, for an insertion there.
    pub fn before(self) -> Self {
        Self { end: self.start, ..self }
    }

    /// The empty span at the end, for an insertion there.
    pub fn after(self) -> Self {
        Self { start: self.end, ..self }
    }
}

/// The lines that the compiler attributes some tokens to.
#[derive(Clone, Debug)]
pub struct LineRange {
    pub first: Location,
    last: u32,
}

impl LineRange {
    /// Whether a location is one of these lines.
    pub fn contains(&self, location: &Location) -> bool {
        (self.first.line..=self.last).contains(&location.line) && location.file == self.first.file
    }

    /// Whether any of the locations is one of these lines.
    pub fn contains_any(&self, locations: &BTreeSet<Location>) -> bool {
        locations.range(&self.first..).next().is_some_and(|next| self.contains(next))
    }
}

/// A written text that expands to some tokens.
struct WrittenSpan {
    span: FileSpan,
    /// Whether it begins and ends with a parameter in a macro's body.
    is_parameter: bool,
}

impl PreprocessedText {
    /// Every written text that expands to just these tokens, the outermost first. There is one for each
    /// `ExpansionLayer` that has both a mark which opens at the first token and a mark which closes at the last.
    fn all_spans(&self, tokens: TokenRange) -> Vec<WrittenSpan> {
        let Some([first, ..]) = self.tokens.get(tokens.range()) else { return Vec::new() };
        let last = &self.tokens[tokens.end - 1];
        let (mut spans, mut layers) = (Vec::new(), Vec::new());
        for open in first.opens.iter().rev().filter(|open| open.file != PRELUDE_FILE) {
            if let Some(close) = last.closes.iter().find(|close| close.layer == open.layer)
                && open.offset < close.offset
                && !layers.contains(&open.layer)
            {
                layers.push(open.layer);
                let span = FileSpan { file: open.file, start: open.offset, end: close.offset };
                spans.push(WrittenSpan { span, is_parameter: open.is_parameter && close.is_parameter });
            }
        }
        spans
    }

    /// Every written text that expands to just these tokens, the outermost first. The bare name of a macro's parameter
    /// is left out, since its argument is the better place for an edit.
    pub fn spans(&self, tokens: TokenRange) -> Vec<FileSpan> {
        let is_bare_parameter = |found: &WrittenSpan| found.is_parameter && is_identifier(self.written(found.span));
        self.all_spans(tokens).into_iter().filter(|found| !is_bare_parameter(found)).map(|found| found.span).collect()
    }

    /// The outermost text inside `outer` that expands to just these tokens. It may be a macro's parameter.
    pub fn span_within(&self, tokens: TokenRange, outer: FileSpan) -> Option<FileSpan> {
        self.all_spans(tokens).into_iter().map(|found| found.span).find(|&span| outer.contains(span))
    }

    /// How often the compiler sees the text at the start of a span. An edit there changes every copy.
    pub fn copies(&self, span: FileSpan) -> usize {
        self.copies.get(&(span.file, span.start)).copied().unwrap_or(0)
    }

    /// The position of each token that is compiled from text in a span. For an empty span, the text is what follows it.
    pub fn positions_of_copies(&self, span: FileSpan) -> impl Iterator<Item = usize> {
        let bytes = span.start..span.end.max(span.start + 1);
        let is_copy =
            move |token: &Token| token.opens.iter().any(|mark| mark.file == span.file && bytes.contains(&mark.offset));
        (0..self.tokens.len()).filter(move |&position| is_copy(&self.tokens[position]))
    }

    /// The span from the end of `span` to the last character of its line that is no space.
    pub fn rest_of_line(&self, span: FileSpan) -> FileSpan {
        let rest = self.files[span.file.0].text[span.end..].lines().next().unwrap_or_default();
        FileSpan { end: span.end + rest.trim_end().len(), ..span.after() }
    }

    /// The macro `name`, and each macro whose definition mentions it, directly or through others.
    pub fn macros_built_on<'a>(&'a self, name: &'a str) -> Vec<&'a str> {
        let mut names = vec![name];
        let mut next = 0;
        while let Some(&mentioned) = names.get(next) {
            next += 1;
            for (file, source) in self.files.iter().enumerate() {
                for (start, _) in source.text.match_indices(mentioned) {
                    if let Some(outer) = self.macro_around(FileSpan { file: FileId(file), start, end: start })
                        && is_identifier(outer)
                        && !names.contains(&outer)
                    {
                        names.push(outer);
                    }
                }
            }
        }
        names
    }

    /// The text of a span, as it stands in its file.
    pub fn written(&self, span: FileSpan) -> &str {
        &self.files[span.file.0].text[span.start..span.end]
    }

    /// All the text of a span's file before the span.
    pub fn preceding(&self, span: FileSpan) -> &str {
        self.written(FileSpan { start: 0, ..span.before() })
    }

    /// The name of the macro whose definition a span lies in.
    pub fn macro_around(&self, span: FileSpan) -> Option<&str> {
        let mut lines_upwards = self.preceding(span).rsplit('\n');
        let span_line = lines_upwards.next()?;
        let first_line = lines_upwards.take_while(|line| line.trim_end().ends_with('\\')).last().unwrap_or(span_line);
        let definition = first_line.trim_start().strip_prefix('#')?.trim_start().strip_prefix("define")?;
        definition.trim_start().split(|c| !is_identifier_character(c)).next()
    }

    /// The path of a span's file.
    pub fn path(&self, span: FileSpan) -> &Arc<str> {
        &self.files[span.file.0].path
    }

    /// The line and column at which a span starts and ends.
    pub fn positions(&self, span: FileSpan) -> Range<FilePosition> {
        let position = |byte| {
            let (line, line_start) = self.files[span.file.0].line_of(byte);
            FilePosition { line, column: byte - line_start }
        };
        position(span.start)..position(span.end)
    }

    pub(super) fn location_of(&self, token: &Token) -> Location {
        Location { file: self.files[token.file.0].path.clone(), line: token.line }
    }

    /// The lines that the compiler attributes some tokens to, which for a macro's body are those of its use.
    pub fn lines(&self, tokens: TokenRange) -> LineRange {
        let first = self.first_line(tokens);
        let last = self.tokens[tokens.range()].iter().map(|token| token.line).max();
        LineRange { last: last.unwrap_or(first.line), first }
    }

    /// The first of those lines.
    pub fn first_line(&self, tokens: TokenRange) -> Location {
        self.location_of(&self.tokens[tokens.start.min(self.tokens.len() - 1)])
    }
}
