//! The tokens of C++ text, each with the places where it is written.

use std::sync::{Arc, LazyLock};

use regex::Regex;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FileId(pub usize);

/// The file of the macros that the compiler and its flags define, which is no text of the user's.
pub const PRELUDE_FILE: FileId = FileId(usize::MAX);

/// A branch of an `#if` that another build may decide differently. The default is outside of any.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct BranchId(pub usize);

/// One use of a macro that another build may define differently.
#[derive(Debug)]
pub struct OverridableMacro {
    pub name: Arc<str>,
    pub has_parameters: bool,
}

/// A file's own text, one expansion of a macro's body, or one copy of an argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ExpansionLayer(pub u32);

/// Where something that is written begins or ends: a token, a use of a macro, or a macro's parameter.
#[derive(Clone, Copy, Debug)]
pub struct SpellingMark {
    pub layer: ExpansionLayer,
    pub file: FileId,
    pub offset: usize,
    pub is_parameter: bool,
}

#[derive(Clone, Debug)]
pub struct Token {
    pub text: Arc<str>,
    /// Punctuation is one character a token, so this tells `<<` from `< <`.
    pub follows_space: bool,
    /// The line that the compiler charges it to, which for a macro's body is that of its use.
    pub file: FileId,
    pub line: u32,
    pub branch: BranchId,
    /// The outermost such use that it comes from.
    pub overridable: Option<Arc<OverridableMacro>>,
    /// What begins with it and what ends with it, the innermost first.
    pub opens: Vec<SpellingMark>,
    pub closes: Vec<SpellingMark>,
}

impl Token {
    /// One that is written nowhere.
    pub fn invented(text: &str, beside: &Self) -> Self {
        Self {
            text: text.into(),
            follows_space: true,
            opens: Vec::new(),
            closes: Vec::new(),
            overridable: None,
            ..*beside
        }
    }

    pub fn is(&self, text: &str) -> bool {
        &*self.text == text
    }

    pub fn is_identifier(&self) -> bool {
        self.text.starts_with(|c: char| c.is_alphabetic() || c == '_') && !self.text.ends_with(['"', '\''])
    }
}

pub fn joined(tokens: &[Token]) -> String {
    let mut text = String::new();
    for token in tokens {
        if token.follows_space && !text.is_empty() {
            text.push(' ');
        }
        text.push_str(&token.text);
    }
    text
}

/// The tokens of each logical line that has any.
pub fn lines(text: &str, file: FileId, layer: ExpansionLayer) -> Vec<Vec<Token>> {
    static PIECE: LazyLock<Regex> = LazyLock::new(|| {
        let pieces = [
            r"//(?:\\\n|[^\n])*|/\*(?s:.*?)(?:\*/|\z)|\\[ \t]*\n|\n",
            r#"R"[A-Za-z_]*\((?s:.*?)\)[A-Za-z_]*"|"(?:\\(?s:.)|[^"\\\n])*"|'(?:\\.|[^'\\\n])+'"#,
            r"\.?[0-9](?:[eEpP][+-]|'[0-9]|[0-9A-Za-z_.])*|[0-9A-Za-z_$]+|[^ \t\r\x0b\x0c]",
        ];
        Regex::new(&pieces.join("|")).expect("valid")
    });
    let (mut lines, mut tokens) = (Vec::new(), Vec::new());
    let (mut line, mut previous_end) = (1, None);
    for piece in PIECE.find_iter(text) {
        let text = piece.as_str();
        if text == "\n" && !tokens.is_empty() {
            lines.push(std::mem::take(&mut tokens));
        } else if !["\n", "//", "/*", "\\"].iter().any(|start| text.starts_with(start)) {
            let mark = |offset| vec![SpellingMark { layer, file, offset, is_parameter: false }];
            let follows_space = previous_end != Some(piece.start());
            let (opens, closes) = (mark(piece.start()), mark(piece.end()));
            tokens.push(Token {
                text: text.into(),
                follows_space,
                file,
                line,
                branch: BranchId::default(),
                overridable: None,
                opens,
                closes,
            });
            previous_end = Some(piece.end());
        }
        line += text.matches('\n').count() as u32;
    }
    if !tokens.is_empty() {
        lines.push(tokens);
    }
    lines
}
