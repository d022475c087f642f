//! Lowers tree-sitter's expressions and names to [`Expression`]s and [`Name`]s. An expression that is not understood
//! becomes opaque.

use std::sync::Arc;

use tree_sitter::Node;

use super::lowering::Lowering;
use super::{Expression, ExpressionKind, KernelLaunch, Name, TypeOrValue};
use crate::cuda::lexical::parse_integer;
use crate::cuda::operator::Operator;
use crate::cuda::preprocessor::TokenRange;

/// The named casts, which tree-sitter parses as calls of templates.
const CASTS: [&str; 3] = ["reinterpret_cast", "static_cast", "const_cast"];

impl Lowering<'_> {
    pub fn expression(&self, node: Node<'_>) -> Expression {
        Expression {
            tokens: self.tokens(node),
            kind: self.nested(|| self.expression_kind(node)).unwrap_or(ExpressionKind::Opaque),
        }
    }

    /// Lowers the child with a field name as an expression.
    pub fn field(&self, node: Node<'_>, name: &str) -> Option<Expression> {
        Some(self.expression(node.child_by_field_name(name)?))
    }

    /// Lowers each child of a list as an expression.
    pub fn expressions(&self, list: Node<'_>) -> Vec<Expression> {
        self.children(list).into_iter().map(|node| self.expression(node)).collect()
    }

    /// Lowers the outermost construct of an expression. Returns `None` if it is not understood.
    fn expression_kind(&self, node: Node<'_>) -> Option<ExpressionKind> {
        let field = |name| self.field(node, name);
        let operator = || Some(self.code(node.child_by_field_name("operator")?));
        Some(match node.kind() {
            "number_literal" => ExpressionKind::Integer(parse_integer(self.code(node))?),
            "true" => ExpressionKind::Integer(1),
            "false" => ExpressionKind::Integer(0),
            "null" => ExpressionKind::Null,
            "identifier" | "qualified_identifier" | "template_function" => ExpressionKind::Name(self.name(node)?),
            "parenthesized_expression" | "condition_clause" => {
                let [inner] = self.children(node)[..] else { return None };
                ExpressionKind::Bracketed(Box::new(self.expression(inner)))
            }
            "unary_expression" | "pointer_expression" => {
                ExpressionKind::Unary(operator()?.parse().ok()?, Box::new(field("argument")?))
            }
            "binary_expression" => {
                ExpressionKind::Binary(operator()?.parse().ok()?, Box::new([field("left")?, field("right")?]))
            }
            "assignment_expression" => {
                let operator = match operator()?.strip_suffix('=')? {
                    "" => None,
                    symbol => Some(symbol.parse().ok()?),
                };
                ExpressionKind::Assignment {
                    operator,
                    target: Box::new(field("left")?),
                    value: Some(Box::new(field("right")?)),
                }
            }
            "update_expression" => {
                let operator = Some(if operator()? == "++" { Operator::Add } else { Operator::Subtract });
                ExpressionKind::Assignment { operator, target: Box::new(field("argument")?), value: None }
            }
            "conditional_expression" => ExpressionKind::Conditional(Box::new([
                field("condition")?,
                field("consequence")?,
                field("alternative")?,
            ])),
            "comma_expression" => ExpressionKind::Comma(Box::new([field("left")?, field("right")?])),
            "subscript_expression" => {
                let [index] = self.children(node.child_by_field_name("indices")?)[..] else { return None };
                ExpressionKind::Subscript(Box::new([field("argument")?, self.expression(index)]))
            }
            "field_expression" => ExpressionKind::Member {
                object: Box::new(field("argument")?),
                name: self.code(node.child_by_field_name("field")?).to_owned(),
                is_through_pointer: operator()? == "->",
            },
            "call_expression" => self.call(node)?,
            "cast_expression" => ExpressionKind::Cast(
                Box::new(self.type_name(node.child_by_field_name("type")?)),
                Box::new(field("value")?),
            ),
            "sizeof_expression" => {
                let operand = node.child_by_field_name("type").or(node.child_by_field_name("value"))?;
                ExpressionKind::SizeOf(Box::new(self.type_or_value(operand)))
            }
            "initializer_list" | "argument_list" => ExpressionKind::List(self.expressions(node)),
            "compound_literal_expression" => ExpressionKind::List(self.expressions(node.child_by_field_name("value")?)),
            "lambda_expression" => ExpressionKind::Lambda(Arc::new(self.lambda(node)?)),
            "gnu_asm_expression" => ExpressionKind::Assembly {
                text: self.code(node.child_by_field_name("assembly_code")?).to_owned(),
                outputs: self.assembly_operands(node, "output_operands")?,
                inputs: self.assembly_operands(node, "input_operands")?,
            },
            _ => return None,
        })
    }

    /// The expressions in one list of an `asm` statement's operands, without their constraints.
    fn assembly_operands(&self, node: Node<'_>, list: &str) -> Option<Vec<Expression>> {
        let operands = self.children_of(node.child_by_field_name(list));
        operands.into_iter().map(|operand| self.field(operand, "value")).collect()
    }

    /// Lowers what tree-sitter takes for a call, which may also be a kernel's launch or a cast.
    fn call(&self, node: Node<'_>) -> Option<ExpressionKind> {
        let function = node.child_by_field_name("function")?;
        let mut arguments = self.expressions(node.child_by_field_name("arguments")?);
        if let Some(configuration) = self.children(node).into_iter().find(|child| child.kind() == "kernel_call_syntax")
        {
            let (kernel, configuration) = (self.name(function)?, self.expressions(configuration));
            return Some(ExpressionKind::Launch(Box::new(KernelLaunch { kernel, configuration, arguments })));
        }
        if function.kind() == "primitive_type" {
            return Some(ExpressionKind::Cast(Box::new(self.type_name(function)), Box::new(arguments.pop()?)));
        }
        let callee = self.expression(function);
        if let ExpressionKind::Name(Name { text, arguments: Some(types), .. }) = &callee.kind
            && let [TypeOrValue::Type(target)] = &types[..]
            && CASTS.contains(&text.as_str())
        {
            return Some(ExpressionKind::Cast(Box::new(target.clone()), Box::new(arguments.pop()?)));
        }
        Some(ExpressionKind::Call { callee: Box::new(callee), arguments })
    }

    /// Lowers the name of a value or a type. Returns `None` for any other node.
    pub fn name(&self, node: Node<'_>) -> Option<Name> {
        let tokens = self.tokens(node);
        let inner = || self.nested(|| self.name(node.child_by_field_name("name")?));
        match node.kind() {
            "qualified_identifier" => {
                let mut name = inner()?;
                // The tree nests to the right, and only the last scope matters.
                if name.scope.is_none() {
                    // The scope of `::name` has an empty name.
                    let outermost = Name {
                        tokens: TokenRange { end: tokens.start, ..tokens },
                        scope: None,
                        text: String::new(),
                        arguments: None,
                    };
                    let written = node.child_by_field_name("scope").and_then(|scope| self.name(scope));
                    name.scope = Some(Box::new(written.unwrap_or(outermost)));
                }
                Some(Name { tokens, ..name })
            }
            "template_function" | "template_type" => {
                let arguments = self.children(node.child_by_field_name("arguments")?);
                let arguments = arguments.into_iter().map(|argument| self.type_or_value(argument)).collect();
                Some(Name { tokens, arguments: Some(arguments), ..inner()? })
            }
            "dependent_type" => self.nested(|| self.name(node.named_child(0)?)),
            kind if kind.ends_with("identifier") || matches!(kind, "primitive_type" | "sized_type_specifier") => {
                Some(Name { tokens, scope: None, text: self.code(node).to_owned(), arguments: None })
            }
            _ => None,
        }
    }

    pub fn type_or_value(&self, node: Node<'_>) -> TypeOrValue {
        if node.kind() == "type_descriptor" {
            TypeOrValue::Type(self.type_name(node))
        } else {
            TypeOrValue::Value(self.expression(node))
        }
    }
}
