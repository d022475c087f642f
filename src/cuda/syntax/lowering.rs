//! Runs tree-sitter on a unit's tokens, and maps its nodes back to ranges of tokens.
//!
//! To *lower* a node is to turn it into the types of `mod.rs`. The other files of this folder give [`Lowering`] a
//! method for each kind of node.

use std::cell::Cell;

use tree_sitter::{Node, Parser, Tree};

use crate::cuda::preprocessor::{PreprocessedText, TokenRange};

/// How deeply nodes are lowered. Whatever is nested deeper is opaque, which protects the stack.
const MAX_DEPTH: usize = 96;

/// The text that tree-sitter parses, with what is needed to read its tree.
pub struct Lowering<'a> {
    pub text: &'a PreprocessedText,
    /// The tokens joined into one text, with about one statement on a line.
    code: String,
    /// The byte at which each token starts in `code`.
    starts: Vec<usize>,
    /// How many calls of [`Self::nested`] are under way.
    depth: Cell<usize>,
}

impl<'a> Lowering<'a> {
    pub fn new(text: &'a PreprocessedText) -> Self {
        let (mut code, mut starts) = (String::new(), Vec::new());
        for token in &text.tokens {
            if token.follows_space {
                code.push(if code.ends_with([';', '{', '}']) { '\n' } else { ' ' });
            }
            starts.push(code.len());
            code.push_str(&token.text);
        }
        Self { text, code, starts, depth: Cell::new(0) }
    }

    pub fn parse(&self) -> Option<Tree> {
        let mut parser = Parser::new();
        parser.set_language(&tree_sitter_cuda::LANGUAGE.into()).ok()?;
        parser.parse(&self.code, None)
    }

    /// The tokens that a node covers.
    pub fn tokens(&self, node: Node<'_>) -> TokenRange {
        let position = |byte| self.starts.partition_point(|&start| start < byte);
        TokenRange { start: position(node.start_byte()), end: position(node.end_byte()) }
    }

    /// The tokens inside the round brackets that follow the token at a position, if there are any.
    pub fn bracketed_after(&self, position: usize) -> Option<TokenRange> {
        let mut depth = 0;
        let closing = self.text.tokens[position + 1..].iter().position(|token| {
            depth += i32::from(token.is("(")) - i32::from(token.is(")"));
            depth <= 0
        })?;
        (closing > 1).then_some(TokenRange { start: position + 2, end: position + 1 + closing })
    }

    /// The node inside `outer` that has just these tokens and no error.
    pub fn node_of<'t>(&self, outer: Node<'t>, tokens: TokenRange) -> Option<Node<'t>> {
        let end = self.starts[tokens.end - 1] + self.text.tokens[tokens.end - 1].text.len();
        let node = outer.named_descendant_for_byte_range(self.starts[tokens.start], end)?;
        (self.tokens(node) == tokens && !node.has_error()).then_some(node)
    }

    /// The text of a node.
    pub fn code(&self, node: Node<'_>) -> &str {
        self.code.get(node.byte_range()).unwrap_or_default()
    }

    /// The named children of a node, which leaves out keywords and punctuation.
    pub fn children<'t>(&self, node: Node<'t>) -> Vec<Node<'t>> {
        node.named_children(&mut node.walk()).collect()
    }

    /// The named children of a node that may be missing.
    pub fn children_of<'t>(&self, node: Option<Node<'t>>) -> Vec<Node<'t>> {
        node.map(|node| self.children(node)).unwrap_or_default()
    }

    /// Whether a word is among some tokens.
    pub fn has_word(&self, tokens: TokenRange, word: &str) -> bool {
        self.text.words(tokens).any(|written| written == word)
    }

    /// All children that the grammar gives one field name.
    pub fn fields<'t>(&self, node: Node<'t>, name: &str) -> Vec<Node<'t>> {
        node.children_by_field_name(name, &mut node.walk()).collect()
    }

    /// Whether a node has a syntax error of its own. An error in an inner statement or in a struct's body does not
    /// count, since each of those is judged by itself.
    pub fn is_faulty(&self, node: Node<'_>) -> bool {
        if !node.has_error() {
            return false;
        }
        let has_faulty_child = || Some(node.children(&mut node.walk()).any(|child| self.spoils_parent(child)));
        self.nested(has_faulty_child).unwrap_or(true)
    }

    /// Whether a child has a syntax error that counts as its parent's own.
    fn spoils_parent(&self, child: Node<'_>) -> bool {
        let stands_alone = child.kind().ends_with("_statement") || child.kind() == "field_declaration_list";
        child.is_error() || child.is_missing() || !stands_alone && self.is_faulty(child)
    }

    /// Lowers something one level deeper. Returns `None` past [`MAX_DEPTH`].
    pub fn nested<T>(&self, lower: impl FnOnce() -> Option<T>) -> Option<T> {
        let depth = self.depth.get();
        if depth > MAX_DEPTH {
            return None;
        }
        self.depth.set(depth + 1);
        let lowered = lower();
        self.depth.set(depth);
        lowered
    }
}
