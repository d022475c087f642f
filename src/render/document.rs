//! What a command has to say, before it is written for a terminal or as Markdown.
//!
//! Names, paths and source come from other people's files. A document holds them as they are, and
//! each writer keeps them inert.

use std::borrow::Cow;

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::heat::Heat;
use super::inert::unmarked;
use crate::analysis::explain::Verdict;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Tone {
    #[default]
    Plain,
    Strong,
    Faint,
    Bad,
    Doubtful,
    Good,
    Heat(Heat),
}

impl From<Verdict> for Tone {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::AddressConflicts => Self::Bad,
            Verdict::Undetermined => Self::Doubtful,
            Verdict::CounterOnly | Verdict::ConflictFree | Verdict::NoSharedMemory => Self::Good,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct TextSpan {
    pub text: String,
    pub tone: Tone,
}

impl Tone {
    pub fn of(self, text: impl Into<String>) -> TextSpan {
        TextSpan { text: text.into(), tone: self }
    }
}

impl<T: Into<String>> From<T> for TextSpan {
    fn from(text: T) -> Self {
        Tone::Plain.of(text)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ColumnKind {
    Words,
    Number,
    /// Names or source: monospaced, and the first to be cut on a narrow terminal.
    Code,
}

#[derive(Clone, Debug)]
pub enum DocumentBlock {
    /// Starts a section.
    Heading {
        name: String,
        detail: String,
    },
    /// A sentence whose `backticks` mark code. `lead` stands before it, and later lines hang under it.
    Sentence {
        lead: TextSpan,
        text: String,
    },
    /// A line of source, and its place.
    Source {
        place: String,
        text: String,
    },
    /// A header of empty titles is left out.
    Table {
        columns: Vec<(String, ColumnKind)>,
        rows: Vec<Vec<TextSpan>>,
    },
    /// Lines whose spacing matters.
    Drawing(Vec<Vec<TextSpan>>),
    Gap,
}

#[derive(Debug, Default)]
pub struct Document {
    /// Each with its depth of indentation.
    pub(super) blocks: Vec<(usize, DocumentBlock)>,
    pub(super) depth: usize,
}

impl Document {
    pub(super) fn push(&mut self, block: DocumentBlock) {
        self.blocks.push((self.depth, block));
    }

    pub(super) fn gap(&mut self) {
        if !matches!(self.blocks.last(), None | Some((_, DocumentBlock::Gap))) {
            self.push(DocumentBlock::Gap);
        }
    }

    pub(super) fn heading(&mut self, name: impl Into<String>, detail: impl Into<String>) {
        self.depth = 0;
        self.gap();
        self.push(DocumentBlock::Heading { name: name.into(), detail: detail.into() });
    }

    pub fn say(&mut self, text: impl Into<String>) {
        self.lead(TextSpan::default(), text);
    }

    pub(super) fn lead(&mut self, lead: TextSpan, text: impl Into<String>) {
        self.push(DocumentBlock::Sentence { lead, text: text.into() });
    }

    pub fn table(&mut self, columns: &[(&str, ColumnKind)], rows: Vec<Vec<TextSpan>>) {
        self.push(DocumentBlock::Table {
            columns: columns.iter().map(|&(title, column)| (title.to_owned(), column)).collect(),
            rows,
        });
    }
}

/// Replaces what would move a terminal's cursor, reorder its text or command a CI runner.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_active = |c: char| {
        c.is_control()
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{2028}' | '\u{2029}' | '\u{fffe}' | '\u{ffff}')
    };
    if text.contains(is_active) {
        unmarked(&text.replace('\t', "    ").replace(is_active, "\u{fffd}"), "# ").into_owned().into()
    } else {
        unmarked(text, "# ")
    }
}

/// Printable text of at most `width` columns.
pub fn clipped(text: &str, width: usize) -> String {
    let text = printable(text);
    if text.width() <= width {
        return text.into_owned();
    }
    let mut used = 1;
    let fits = |c: &char| {
        used += c.width().unwrap_or(0);
        used <= width
    };
    text.chars().take_while(fits).chain((width > 0).then_some('…')).collect()
}
