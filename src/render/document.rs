//! A document is what a command has to say, as headings, sentences and tables without a format. The commands' files
//! build one, and `terminal` or `markdown` writes it.
//!
//! Names, paths and source come from other people's files. A document holds them as they are, and each writer
//! escapes them.

use super::heat::Heat;
use crate::analysis::explain::Verdict;

/// What a piece of text signals. The terminal shows it as a colour or a weight, and Markdown ignores it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Tone {
    #[default]
    Plain,
    Strong,
    Faint,
    Bad,
    Doubtful,
    Good,
    /// The colour of a multiple of the ideal wavefronts.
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

/// A piece of text in one tone.
#[derive(Clone, Debug, Default)]
pub struct TextSpan {
    pub text: String,
    pub tone: Tone,
}

impl Tone {
    /// Sets `text` in this tone.
    pub fn of(self, text: impl Into<String>) -> TextSpan {
        TextSpan { text: text.into(), tone: self }
    }
}

impl<T: Into<String>> From<T> for TextSpan {
    fn from(text: T) -> Self {
        Tone::Plain.of(text)
    }
}

/// What a table's column holds, which decides how it is aligned and cut.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ColumnKind {
    /// Prose, aligned to the left. As the last column, it wraps on a narrow terminal.
    Words,
    /// Figures, aligned to the right.
    Number,
    /// Names or source, which are monospaced and are the first to be cut on a narrow terminal.
    Code,
}

/// One element of a document, which starts on a line of its own.
#[derive(Clone, Debug)]
pub enum DocumentBlock {
    /// The start of a section: a name, such as a kernel's, and details about it.
    Heading { name: String, detail: String },
    /// A paragraph whose `backticks` mark code. `lead`, which may be empty, stands before it in a tone of its own.
    Sentence { lead: TextSpan, text: String },
    /// One entry of a list, with `backticks` as in a sentence.
    Item(String),
    /// A command to paste into a shell, which is neither wrapped nor cut.
    Command(String),
    /// A line of source, with its file and number.
    Source { place: String, text: String },
    /// A table with a title and a kind for each column. The terminal leaves out a header whose titles are all empty.
    Table { columns: Vec<(String, ColumnKind)>, rows: Vec<Vec<TextSpan>> },
    /// Lines whose spacing matters, so that they are never wrapped.
    Drawing(Vec<Vec<TextSpan>>),
    /// An empty line.
    Gap,
}

/// A command's output, as a list of blocks.
#[derive(Debug, Default)]
pub struct Document {
    /// The blocks in order, each with its level of indentation.
    pub(super) blocks: Vec<(usize, DocumentBlock)>,
    /// The level of indentation that the next block gets.
    pub(super) depth: usize,
}

impl Document {
    pub(super) fn push(&mut self, block: DocumentBlock) {
        self.blocks.push((self.depth, block));
    }

    /// Adds an empty line, unless the document is empty or already ends in one.
    pub(super) fn gap(&mut self) {
        if !matches!(self.blocks.last(), None | Some((_, DocumentBlock::Gap))) {
            self.push(DocumentBlock::Gap);
        }
    }

    /// Starts a section, and resets the indentation.
    pub(super) fn heading(&mut self, name: impl Into<String>, detail: impl Into<String>) {
        self.depth = 0;
        self.gap();
        self.push(DocumentBlock::Heading { name: name.into(), detail: detail.into() });
    }

    /// Adds a paragraph.
    pub fn say(&mut self, text: impl Into<String>) {
        self.lead(TextSpan::default(), text);
    }

    /// Adds a paragraph that starts with a highlighted label, such as `Fix:`.
    pub(super) fn lead(&mut self, lead: TextSpan, text: impl Into<String>) {
        self.push(DocumentBlock::Sentence { lead, text: text.into() });
    }

    /// Adds a list, one level further in.
    pub(super) fn list(&mut self, items: impl IntoIterator<Item = String>) {
        let depth = self.depth + 1;
        self.blocks.extend(items.into_iter().map(|item| (depth, DocumentBlock::Item(item))));
    }

    pub fn table(&mut self, columns: &[(&str, ColumnKind)], rows: Vec<Vec<TextSpan>>) {
        self.push(DocumentBlock::Table {
            columns: columns.iter().map(|&(title, column)| (title.to_owned(), column)).collect(),
            rows,
        });
    }
}
