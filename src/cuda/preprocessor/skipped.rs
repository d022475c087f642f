//! The text that this build does not compile, and what it may do in another build.
//!
//! Such text is not parsed, so the answers here go by the words that it contains and err on the side of caution. The
//! walk, `hidden_uses` and the rewriter ask before they trust what they have seen.

use std::ops::Range;

use super::PreprocessedText;
use super::spans::TokenRange;
use super::token::Token;
use crate::profile::Location;

/// A line or a macro's expansion that the compiled tokens do not contain, and that matters to another build.
pub struct SkippedText {
    pub kind: SkippedTextKind,
    /// The tokens as they are written, followed by the bodies that their macros have in any build.
    pub tokens: Vec<Token>,
    /// How many compiled tokens come before the text.
    pub position: usize,
}

/// What sort of text was skipped.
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

/// What skipped text may do with a variable that it mentions, the least harmful first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum HiddenUse {
    Reads,
    MayAssign,
}

impl SkippedText {
    /// Whether this is a line of code, and no directive, in a branch that was not taken.
    fn is_uncompiled_code(&self) -> bool {
        matches!(self.kind, SkippedTextKind::Uncompiled { .. }) && !self.tokens[0].is("#")
    }

    /// Whether this is a `#define` line.
    fn is_definition(&self) -> bool {
        self.tokens.get(1).is_some_and(|word| word.is("define"))
    }

    /// Whether the text has a word. A word in an `#if` line does not count, since a condition runs no code.
    fn uses(&self, word: &str) -> bool {
        self.kind != SkippedTextKind::Condition && self.tokens.iter().any(|token| token.is(word))
    }

    /// The worst that the text may do with a name in it. Only a macro without assignments and calls is harmless.
    fn worst_use(&self) -> HiddenUse {
        // The first token is the macro's own name, which is no call.
        if self.kind == SkippedTextKind::MacroUse && !may_assign(&self.tokens) && !has_call(&self.tokens[1..]) {
            HiddenUse::Reads
        } else {
            HiddenUse::MayAssign
        }
    }
}

impl PreprocessedText {
    /// The first mention of `name` in skipped text at a position that `is_relevant` accepts, or in any skipped
    /// `#define`, since that macro may be used anywhere.
    pub fn skipped_mention(&self, name: &str, is_relevant: impl Fn(usize) -> bool) -> Option<Location> {
        let relevant = self.skipped.iter().filter(|text| is_relevant(text.position) || text.is_definition());
        let mention = relevant.flat_map(|text| &text.tokens).find(|token| token.is(name))?;
        Some(self.location_of(mention))
    }

    /// The position of each skipped line or macro expansion that has all of some words.
    pub fn uncompiled_lines_with<'a>(&'a self, words: &'a [&str]) -> impl Iterator<Item = usize> + 'a {
        let code = self.skipped.iter().filter(|text| text.kind != SkippedTextKind::Condition);
        code.filter(|text| words.iter().all(|word| text.uses(word))).map(|text| text.position)
    }

    fn skipped_at(&self, positions: Range<usize>) -> &[SkippedText] {
        let first_from = |position| self.skipped.partition_point(|text| text.position < position);
        &self.skipped[first_from(positions.start)..first_from(positions.end)]
    }

    /// The worst that skipped text among some tokens may do with a name. Returns `None` if it does not mention the
    /// name.
    pub fn hidden_use(&self, name: &str, within: TokenRange) -> Option<HiddenUse> {
        self.skipped_at(within.range()).iter().filter(|text| text.uses(name)).map(SkippedText::worst_use).max()
    }

    /// Whether some compiled tokens may assign or call something.
    pub fn may_have_effects(&self, tokens: TokenRange) -> bool {
        let tokens = &self.tokens[tokens.range()];
        may_assign(tokens) || has_call(tokens)
    }

    /// Whether an `#if` begins or ends among some tokens, or leaves out code among them or right beside them.
    pub fn is_split_by_condition(&self, range: TokenRange) -> bool {
        let tokens = &self.tokens[range.range()];
        tokens.iter().any(|token| token.branch != tokens[0].branch)
            || self.skipped_at(range.start..range.end + 1).iter().any(SkippedText::is_uncompiled_code)
    }

    /// Whether uncompiled code right before a position is unfinished, as `if (…)` or `template <…>` is, so that in
    /// another build it applies to the code at that position.
    pub fn follows_unfinished_code(&self, position: usize) -> bool {
        let last = self.skipped_at(position..position + 1).iter().rfind(|text| text.is_uncompiled_code());
        last.is_some_and(|text| text.kind == SkippedTextKind::Uncompiled { is_unfinished: true })
    }
}

/// Whether some tokens hold `=`, a compound assignment, `++`, `--`, or an `&` that may take an address.
fn may_assign(tokens: &[Token]) -> bool {
    let mut code: String = tokens.iter().map(|token| &*token.text).collect();
    // Comparisons are removed. `<<=` and `>>=` assign, and must be dealt with before `<=` and `>=`.
    for (operator, replacement) in [("==", ""), ("!=", ""), ("<<=", "="), (">>=", "="), ("<=", ""), (">=", "")] {
        code = code.replace(operator, replacement);
    }
    ["=", "++", "--", "(&", ",&"].iter().any(|operator| code.contains(operator))
}

/// Whether some tokens call a function that may take a reference.
fn has_call(tokens: &[Token]) -> bool {
    let is_harmless = |word: &str| {
        word.starts_with("__") || matches!(word, "if" | "while" | "sizeof" | "printf" | "assert" | "min" | "max")
    };
    // A `>` may end the arguments of a template.
    let may_be_callee = |token: &Token| token.is(">") || token.is_identifier() && !is_harmless(&token.text);
    tokens.windows(2).any(|pair| pair[1].is("(") && may_be_callee(&pair[0]))
}
