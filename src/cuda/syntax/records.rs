//! Lowers the definition of a struct, class or union to a [`Record`], and decides whether its layout can be worked out.

use tree_sitter::Node;

use super::lowering::Lowering;
use super::{Declarator, Record, Storage, TemplateParameter, TypeWrapper};
use crate::cuda::preprocessor::TokenRange;

impl Lowering<'_> {
    /// Lowers the specifier `node`, whose members are in `body`.
    pub fn record(&self, node: Node<'_>, body: Node<'_>, template: &[TemplateParameter]) -> Record {
        let mut is_plain = !self.has_child(node, "base_class_clause");
        let (mut members, mut has_functions) = (Vec::new(), false);
        for member in self.children(body) {
            is_plain &= !self.has_child(member, "bitfield_clause") && !member.is_error() && !self.is_faulty(member);
            has_functions |= self.may_be_function(member);
            match self.declarators(member, &[]) {
                // A nameless struct or union is a member without a name.
                Some(named) if named.is_empty() && member.child_by_field_name("declarator").is_none() => {
                    members.extend(self.parameter(member));
                }
                named => members.extend(named.unwrap_or_default()),
            }
        }

        // Attributes may stand before the braces, and between them and the semicolon.
        let (tokens, braces) = (self.tokens(node), self.tokens(body));
        let trailing = self.text.tokens[braces.end..].iter().take_while(|token| !matches!(&*token.text, ";" | "{"));
        let before = TokenRange { end: braces.start, ..tokens };
        let after = TokenRange { start: braces.end, end: braces.end + trailing.count() };
        let moves_members = |word: &str| matches!(word, "virtual" | "packed" | "__packed__");
        is_plain &= !self.text.packs_structs
            && !members.iter().any(|member| self.is_reference_or_static(member))
            && !self.text.words(TokenRange { end: after.end, ..tokens }).any(moves_members)
            && !self.text.is_split_by_condition(braces);

        let statement = node.parent().unwrap_or(node);
        let name = node.child_by_field_name("name").and_then(|name| self.name(name));
        Record {
            specialised_for: name.as_ref().and_then(|name| name.arguments.clone()),
            name: name.map(|name| name.text),
            tokens,
            template: template.to_vec(),
            is_union: node.kind() == "union_specifier",
            alignments: [self.alignments(statement, before), self.alignments(statement, after)].concat(),
            has_functions,
            members,
            is_plain,
        }
    }

    fn has_child(&self, node: Node<'_>, kind: &str) -> bool {
        self.children(node).iter().any(|child| child.kind() == kind)
    }

    fn may_be_function(&self, member: Node<'_>) -> bool {
        matches!(member.kind(), "template_declaration" | "function_definition")
            || self.declarator_parts(member.child_by_field_name("declarator")).parameters.is_some()
    }

    /// Whether a member is a reference or a static variable, neither of which takes the bytes of its type.
    fn is_reference_or_static(&self, member: &Declarator) -> bool {
        member.type_name.wrappers.iter().any(|wrapper| matches!(wrapper, TypeWrapper::Reference))
            || member.storage == Storage::Plain && self.has_word(member.statement, "static")
    }
}
