//! Lowers tree-sitter's statements to [`Statement`]s. A statement that is not understood becomes `Faulty` if it may
//! declare names, and otherwise `Opaque`. Its neighbours are still lowered.

use tree_sitter::Node;

use super::lowering::Lowering;
use super::{LoopStatement, Statement, StatementKind};

impl Lowering<'_> {
    pub fn statement(&self, node: Node<'_>) -> Statement {
        Statement {
            tokens: self.tokens(node),
            kind: self.nested(|| self.statement_kind(node)).unwrap_or(StatementKind::Opaque),
        }
    }

    fn statements(&self, nodes: Vec<Node<'_>>) -> Vec<Statement> {
        nodes.into_iter().map(|node| self.statement(node)).collect()
    }

    /// Lowers what a statement does. Returns `None` for one that is to be `Opaque`.
    fn statement_kind(&self, node: Node<'_>) -> Option<StatementKind> {
        if node.kind() == "compound_statement" {
            return Some(StatementKind::Block(self.statements(self.children(node))));
        } else if self.is_faulty(node) || node.is_error() {
            return Some(StatementKind::Faulty);
        }
        let part = |name| Some(self.statement(node.child_by_field_name(name)?));
        Some(match node.kind() {
            "declaration" | "type_definition" | "alias_declaration" | "struct_specifier" | "union_specifier"
            | "enum_specifier" => self.declarators(node, &[]).map_or(StatementKind::Faulty, StatementKind::Declare),
            "expression_statement" => StatementKind::Evaluate(self.expression(node.named_child(0)?)),
            // The start of a `for` loop may be a bare expression.
            "assignment_expression" | "comma_expression" => StatementKind::Evaluate(self.expression(node)),
            "if_statement" => {
                let otherwise = node.child_by_field_name("alternative").and_then(|clause| clause.named_child(0));
                StatementKind::If {
                    condition: self.field(node, "condition")?,
                    then: Box::new(part("consequence")?),
                    otherwise: otherwise.map(|statement| Box::new(self.statement(statement))),
                }
            }
            "for_statement" | "while_statement" | "do_statement" => StatementKind::Loop(Box::new(LoopStatement {
                start: part("initializer"),
                condition: self.field(node, "condition"),
                update: self.field(node, "update"),
                body: part("body")?,
            })),
            "switch_statement" => {
                let cases = self.statements(self.children(node.child_by_field_name("body")?));
                StatementKind::Switch { value: self.field(node, "condition")?, cases }
            }
            "case_statement" => {
                let label = node.child_by_field_name("value");
                let mut body = self.children(node);
                body.retain(|&child| Some(child) != label);
                StatementKind::Block(self.statements(body))
            }
            "return_statement" => StatementKind::Return(node.named_child(0).map(|value| self.expression(value))),
            "break_statement" | "continue_statement" => StatementKind::Leave,
            "labeled_statement" | "attributed_statement" | "using_declaration" => StatementKind::Faulty,
            _ => return None,
        })
    }
}
