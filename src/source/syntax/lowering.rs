//! Runs tree-sitter on a unit's tokens, and reads its nodes.

use std::cell::Cell;

use tree_sitter::{Node, Parser, Tree};

use crate::source::text::{Text, Tokens};

/// Whatever is nested deeper is opaque.
const MAX_DEPTH: usize = 96;

pub struct Lowering<'a> {
    pub text: &'a Text,
    /// The tokens, joined.
    code: String,
    /// Where each token starts in `code`.
    starts: Vec<usize>,
    depth: Cell<usize>,
}

impl<'a> Lowering<'a> {
    pub fn new(text: &'a Text) -> Self {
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

    pub fn tokens(&self, node: Node<'_>) -> Tokens {
        let position = |byte| self.starts.partition_point(|&start| start < byte);
        Tokens { start: position(node.start_byte()), end: position(node.end_byte()) }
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
