//! Runs tree-sitter on a unit's tokens, and reads its nodes.

use std::cell::Cell;

use tree_sitter::{Node, Parser, Tree};

use crate::cuda::preprocessor::{PreprocessedText, TokenRange};

/// Whatever is nested deeper is opaque.
const MAX_DEPTH: usize = 96;

pub struct Lowering<'a> {
    pub text: &'a PreprocessedText,
    /// The tokens, joined.
    code: String,
    /// Where each token starts in `code`.
    starts: Vec<usize>,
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

    pub fn tokens(&self, node: Node<'_>) -> TokenRange {
        let position = |byte| self.starts.partition_point(|&start| start < byte);
        TokenRange { start: position(node.start_byte()), end: position(node.end_byte()) }
    }

    /// The tokens inside the brackets that follow the token at a position.
    pub fn bracketed_after(&self, position: usize) -> Option<TokenRange> {
        let mut depth = 0;
        let closing = self.text.tokens[position + 1..].iter().position(|token| {
            depth += i32::from(token.is("(")) - i32::from(token.is(")"));
            depth <= 0
        })?;
        (closing > 1).then_some(TokenRange { start: position + 2, end: position + 1 + closing })
    }

    /// The node inside `outer` that has just these tokens.
    pub fn node_of<'t>(&self, outer: Node<'t>, tokens: TokenRange) -> Option<Node<'t>> {
        let end = self.starts[tokens.end - 1] + self.text.tokens[tokens.end - 1].text.len();
        let node = outer.named_descendant_for_byte_range(self.starts[tokens.start], end)?;
        (self.tokens(node) == tokens && !node.has_error()).then_some(node)
    }

    pub fn code(&self, node: Node<'_>) -> &str {
        self.code.get(node.byte_range()).unwrap_or_default()
    }

    /// Without keywords and punctuation.
    pub fn children<'t>(&self, node: Node<'t>) -> Vec<Node<'t>> {
        node.named_children(&mut node.walk()).collect()
    }

    pub fn fields<'t>(&self, node: Node<'t>, name: &str) -> Vec<Node<'t>> {
        node.children_by_field_name(name, &mut node.walk()).collect()
    }

    /// Whether the node has a fault outside its blocks, each of which stands or falls alone.
    pub fn is_faulty(&self, node: Node<'_>) -> bool {
        let is_faulty = |child: Node<'_>| {
            let stands_alone = child.kind().ends_with("_statement") || child.kind() == "field_declaration_list";
            child.is_error() || child.is_missing() || !stands_alone && self.is_faulty(child)
        };
        node.has_error() && self.nested(|| Some(node.children(&mut node.walk()).any(is_faulty))).unwrap_or(true)
    }

    /// None if it is nested too deeply.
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
