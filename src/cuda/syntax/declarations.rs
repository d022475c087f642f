//! Lowers types, declarations, functions and structs.

use std::sync::Arc;

use tree_sitter::Node;

use super::lowering::Lowering;
use super::{
    BaseType, Declarator, Expression, ExpressionKind, FunctionDefinition, Record, Storage, TemplateParameter,
    TopLevelItems, TypeName, TypeOrValue, TypeWrapper,
};
use crate::cuda::preprocessor::TokenRange;

/// What a declarator's stars and brackets say.
#[derive(Default)]
struct Unwrapped<'t> {
    wrappers: Vec<TypeWrapper>,
    name: Option<Node<'t>>,
    /// If it declares a function, or looks as if it did.
    parameters: Option<Node<'t>>,
}

impl Lowering<'_> {
    /// `whole` begins with the `template` line that `template` comes from.
    pub fn item(&self, node: Node<'_>, template: &[TemplateParameter], whole: TokenRange, items: &mut TopLevelItems) {
        match node.kind() {
            "namespace_definition" | "linkage_specification" | "declaration_list" | "ERROR" => {
                if node.kind() == "namespace_definition" && node.child_by_field_name("name").is_some() {
                    items.namespaces.push(self.tokens(node));
                }
                for child in self.children(node) {
                    self.inner_item(child, &[], self.tokens(child), items);
                }
            }
            "template_declaration" => {
                let template = self.template(node.child_by_field_name("parameters"));
                if let Some(&child) = self.children(node).last() {
                    self.inner_item(child, &template, whole, items);
                }
            }
            _ => {
                let declared = self.unwrap(node.child_by_field_name("declarator"));
                if let Some(name) = declared.name.and_then(|name| self.name(name))
                    && declared.parameters.is_some()
                    && node.kind() != "template_instantiation"
                {
                    items.function_names.push(name.tokens);
                    let function = self.function(node, &declared, template.to_vec(), whole);
                    if function.is_none() && node.kind() == "function_definition" {
                        items.unread_functions.insert(name.text.clone());
                    }
                    items.functions.entry(name.text).or_default().extend(function.map(Arc::new));
                } else if !self.is_faulty(node) {
                    for declarator in self.declarators(node, template).unwrap_or_default() {
                        items.declarators.entry(declarator.name.clone()).or_default().push(declarator);
                    }
                }
            }
        }
    }

    fn inner_item(&self, node: Node<'_>, template: &[TemplateParameter], whole: TokenRange, items: &mut TopLevelItems) {
        self.nested(|| {
            self.item(node, template, whole, items);
            Some(())
        });
    }

    fn function(
        &self,
        node: Node<'_>,
        declared: &Unwrapped<'_>,
        template: Vec<TemplateParameter>,
        tokens: TokenRange,
    ) -> Option<FunctionDefinition> {
        let body = self.statement(node.child_by_field_name("body")?);
        let head = TokenRange { end: body.tokens.start, ..tokens };
        let list = declared.parameters.map_or(Vec::new(), |list| self.children(list));
        let parameters = list.into_iter().filter(|&each| self.code(each) != "void").map(|each| self.parameter(each));
        let last_of_head = &self.text.tokens[head.range()].last()?.text;
        Some(FunctionDefinition {
            tokens,
            name_tokens: self.tokens(declared.name?),
            template,
            parameters: parameters.collect::<Option<_>>()?,
            return_type: node.child_by_field_name("type").map(|specifier| TypeName {
                base: self.base(Some(specifier), &[]),
                wrappers: declared.wrappers.clone(),
            }),
            returns_reference: matches!(declared.wrappers.last(), Some(TypeWrapper::Reference))
                || &**last_of_head == "&"
                || self
                    .text
                    .words(TokenRange { end: self.tokens(declared.name?).start, ..self.tokens(node) })
                    .any(|word| word == "decltype"),
            is_kernel: self.text.words(head).any(|word| word == "__global__"),
            body,
        })
    }

    pub fn lambda(&self, node: Node<'_>) -> Option<FunctionDefinition> {
        let captures = node.child_by_field_name("captures")?;
        // A capture may declare a name of its own.
        if self.children(captures).iter().any(|each| each.kind().ends_with("initializer")) {
            return None;
        }
        let parameters = node.child_by_field_name("declarator").and_then(|head| head.child_by_field_name("parameters"));
        self.function(
            node,
            &Unwrapped { parameters, name: Some(captures), wrappers: Vec::new() },
            Vec::new(),
            self.tokens(node),
        )
    }

    fn template(&self, list: Option<Node<'_>>) -> Vec<TemplateParameter> {
        let parameter = |node: Node<'_>| {
            let name = match node.kind() {
                "parameter_declaration" | "optional_parameter_declaration" => return self.parameter(node),
                "optional_type_parameter_declaration" => node.child_by_field_name("name"),
                _ => node.named_child(0),
            };
            let default = node.child_by_field_name("default_type").map(|default| self.type_name(default));
            Some(self.alias(node, name.unwrap_or(node), default.unwrap_or(UNKNOWN_TYPE)))
        };
        list.map_or(Vec::new(), |list| self.children(list)).into_iter().filter_map(parameter).collect()
    }

    fn parameter(&self, node: Node<'_>) -> Option<Declarator> {
        if self.is_faulty(node) || node.kind() == "variadic_parameter_declaration" {
            return None;
        }
        let base = self.base(node.child_by_field_name("type"), &[]);
        Some(self.declarator(node, node.child_by_field_name("declarator"), base, self.field(node, "default_value")))
    }

    /// None for what is no declaration, or one that may be something else.
    pub fn declarators(&self, node: Node<'_>, template: &[TemplateParameter]) -> Option<Vec<Declarator>> {
        let specifier = match node.kind() {
            "alias_declaration" => {
                let target =
                    if template.is_empty() { self.type_name(node.child_by_field_name("type")?) } else { UNKNOWN_TYPE };
                return Some(vec![self.alias(node, node.child_by_field_name("name")?, target)]);
            }
            "declaration" | "field_declaration" | "type_definition" => node.child_by_field_name("type")?,
            kind if kind.ends_with("_specifier") => node,
            _ => return None,
        };
        let base = self.base(Some(specifier), template);
        let mut declarators = self.enumerators(specifier);
        if let BaseType::Record(record) = &base
            && let Some(name) = specifier.child_by_field_name("name")
        {
            let alias = self.alias(node, name, TypeName { base: base.clone(), wrappers: Vec::new() });
            declarators.push(Declarator { name: record.name.clone()?, ..alias });
        }
        let mut defaults = self.fields(node, "default_value").into_iter().peekable();
        let mut written = self.fields(node, "declarator").into_iter().peekable();
        while let Some(each) = written.next() {
            let (inner, value) = if each.kind() == "init_declarator" {
                (each.child_by_field_name("declarator")?, each.child_by_field_name("value"))
            } else {
                (
                    each,
                    defaults.next_if(|value| written.peek().is_none_or(|next| value.end_byte() <= next.start_byte())),
                )
            };
            // `float4 v(tile[i]);` reads as the prototype of a function.
            let value = match self.unwrap(Some(inner)).parameters {
                Some(_) if node.kind() == "field_declaration" => continue,
                Some(list) => Some(Expression {
                    tokens: self.tokens(list),
                    form: self.names_in(list).map_or(ExpressionKind::Opaque, ExpressionKind::List),
                }),
                None => value.map(|value| self.expression(value)),
            };
            declarators.push(self.declarator(node, Some(inner), base.clone(), value));
        }
        Some(declarators)
    }

    /// The `(TILE, ROWS)` of `dim3 block(TILE, ROWS);`, which reads as a list of parameters without names.
    fn names_in(&self, parameters: Node<'_>) -> Option<Vec<Expression>> {
        let name = |parameter: Node<'_>| {
            let [only] = self.children(parameter)[..] else { return None };
            Some(Expression { tokens: self.tokens(only), form: ExpressionKind::Name(self.name(only)?) })
        };
        self.children(parameters).into_iter().map(name).collect()
    }

    fn declarator(
        &self,
        statement: Node<'_>,
        node: Option<Node<'_>>,
        base: BaseType,
        value: Option<Expression>,
    ) -> Declarator {
        let Unwrapped { wrappers, name, .. } = self.unwrap(node);
        let whole = self.tokens(statement);
        let type_tokens = statement.child_by_field_name("type").map_or(whole, |specifier| self.tokens(specifier));
        let first_declarator =
            statement.child_by_field_name("declarator").map_or(whole.end, |first| self.tokens(first).start);
        let around_type = [
            TokenRange { end: type_tokens.start, ..whole },
            TokenRange { start: type_tokens.end, end: first_declarator },
        ];
        let has = |keyword| around_type.iter().any(|&tokens| self.text.words(tokens).any(|word| word == keyword));
        let storage = match (has("__shared__"), has("const") || has("constexpr")) {
            _ if has("typedef") => Storage::Alias,
            (true, _) if has("extern") => Storage::Dynamic,
            (true, _) => Storage::Shared,
            (false, true) if has("static") => Storage::StaticConstant,
            (false, true) => Storage::Constant,
            (false, false) => Storage::Plain,
        };
        let before_value = value.as_ref().map_or(whole.end, |value| value.tokens.start);
        let after_type = TokenRange { start: type_tokens.end, end: before_value.max(type_tokens.end) };
        let alignments = [self.alignments(statement, around_type[0]), self.alignments(statement, after_type)].concat();
        let has_attributes =
            !alignments.is_empty() || self.text.words(after_type).any(|word| word.contains("vector_size"));
        // An attribute of a typedef changes the size or alignment of the type that it names.
        let base = if storage == Storage::Alias && has_attributes { BaseType::Unknown } else { base };
        Declarator {
            name: name.map_or("", |name| self.code(name)).to_owned(),
            name_tokens: name.map_or(whole, |name| self.tokens(name)),
            tokens: node.map_or(whole, |node| self.tokens(node)),
            type_tokens,
            statement: whole,
            storage,
            alignments,
            type_name: TypeName { base, wrappers },
            value,
        }
    }

    fn alias(&self, statement: Node<'_>, name: Node<'_>, type_name: TypeName) -> Declarator {
        let (name_tokens, whole) = (self.tokens(name), self.tokens(statement));
        Declarator {
            name: self.code(name).to_owned(),
            name_tokens,
            tokens: name_tokens,
            type_tokens: whole,
            statement: whole,
            storage: Storage::Alias,
            alignments: Vec::new(),
            type_name,
            value: None,
        }
    }

    fn enumerators(&self, specifier: Node<'_>) -> Vec<Declarator> {
        let list = specifier.child_by_field_name("body").filter(|body| body.kind() == "enumerator_list");
        let constant = |node: Node<'_>| {
            let named = self.alias(
                specifier,
                node.child_by_field_name("name")?,
                TypeName { base: BaseType::Auto, wrappers: Vec::new() },
            );
            Some(Declarator { storage: Storage::StaticConstant, value: self.field(node, "value"), ..named })
        };
        list.map_or(Vec::new(), |list| self.children(list)).into_iter().filter_map(constant).collect()
    }

    /// The operands of `alignas` and `aligned` among some tokens of a node. One that cannot be read is opaque.
    fn alignments(&self, node: Node<'_>, tokens: TokenRange) -> Vec<TypeOrValue> {
        let is_keyword =
            |&at: &usize| matches!(&*self.text.tokens[at].text, "alignas" | "_Alignas" | "aligned" | "__aligned__");
        let operand = |keyword: usize| {
            let found = self.bracketed_after(keyword).and_then(|inside| self.node_of(node, inside));
            let opaque =
                Expression { tokens: TokenRange { start: keyword, end: keyword + 1 }, form: ExpressionKind::Opaque };
            found.map_or(TypeOrValue::Value(opaque), |found| self.type_or_value(found))
        };
        tokens.range().filter(is_keyword).map(operand).collect()
    }

    pub fn type_name(&self, node: Node<'_>) -> TypeName {
        let specifier = if node.kind() == "type_descriptor" { node.child_by_field_name("type") } else { Some(node) };
        TypeName {
            base: self.base(specifier, &[]),
            wrappers: self.unwrap(node.child_by_field_name("declarator")).wrappers,
        }
    }

    fn base(&self, specifier: Option<Node<'_>>, template: &[TemplateParameter]) -> BaseType {
        let base = |node: Node<'_>| match node.kind() {
            "placeholder_type_specifier" => Some(BaseType::Auto),
            "struct_specifier" | "union_specifier" | "class_specifier" => match node.child_by_field_name("body") {
                Some(body) => Some(BaseType::Record(Arc::new(self.record(node, body, template)))),
                None => self.name(node.child_by_field_name("name")?).map(BaseType::Named),
            },
            _ => self.name(node).map(BaseType::Named),
        };
        self.nested(|| base(specifier?)).unwrap_or(BaseType::Unknown)
    }

    fn record(&self, node: Node<'_>, body: Node<'_>, template: &[TemplateParameter]) -> Record {
        let mut is_plain = self.children(node).iter().all(|child| child.kind() != "base_class_clause");
        let (mut members, mut has_functions) = (Vec::new(), false);
        for member in self.children(body) {
            let is_bit_field = self.children(member).iter().any(|child| child.kind() == "bitfield_clause");
            is_plain &= !is_bit_field && !member.is_error() && !self.is_faulty(member);
            has_functions |= member.kind() == "template_declaration"
                || self.unwrap(member.child_by_field_name("declarator")).parameters.is_some()
                || member.kind() == "function_definition";
            match self.declarators(member, &[]) {
                // A nameless struct or union is a member without a name.
                Some(named) if named.is_empty() && member.child_by_field_name("declarator").is_none() => {
                    members.extend(self.parameter(member));
                }
                named => members.extend(named.unwrap_or_default()),
            }
        }
        let (tokens, inside) = (self.tokens(node), self.tokens(body));
        let to_semicolon =
            self.text.tokens[inside.end..].iter().take_while(|token| !matches!(&*token.text, ";" | "{")).count();
        let around = [
            TokenRange { end: inside.start, ..tokens },
            TokenRange { start: inside.end, end: inside.end + to_semicolon },
        ];
        let is_unusual = |member: &Declarator| {
            member.type_name.wrappers.iter().any(|wrapper| matches!(wrapper, TypeWrapper::Reference))
                || member.storage == Storage::Plain && self.text.words(member.statement).any(|word| word == "static")
        };
        let moves_members = |word: &str| matches!(word, "virtual" | "packed" | "__packed__");
        is_plain &= !self.text.packs_structs
            && !members.iter().any(is_unusual)
            && !self.text.words(TokenRange { end: around[1].end, ..tokens }).any(moves_members)
            && !self.text.is_split_by_condition(inside);
        let statement = node.parent().unwrap_or(node);
        let name = node.child_by_field_name("name").and_then(|name| self.name(name));
        Record {
            specialised_for: name.as_ref().and_then(|name| name.arguments.clone()),
            name: name.map(|name| name.text),
            tokens,
            template: template.to_vec(),
            is_union: node.kind() == "union_specifier",
            alignments: around.into_iter().flat_map(|tokens| self.alignments(statement, tokens)).collect(),
            has_functions,
            members,
            is_plain,
        }
    }

    fn unwrap<'t>(&self, mut declarator: Option<Node<'t>>) -> Unwrapped<'t> {
        let mut unwrapped = Unwrapped::default();
        while let Some(node) = declarator {
            declarator = node.child_by_field_name("declarator");
            match node.kind().trim_start_matches("abstract_") {
                "pointer_declarator" => unwrapped.wrappers.push(TypeWrapper::Pointer),
                "array_declarator" => unwrapped.wrappers.push(TypeWrapper::Array(self.field(node, "size"))),
                "function_declarator" => unwrapped.parameters = node.child_by_field_name("parameters"),
                "reference_declarator" => {
                    unwrapped.wrappers.push(TypeWrapper::Reference);
                    declarator = node.named_child(0);
                }
                "parenthesized_declarator" | "attributed_declarator" => declarator = node.named_child(0),
                "init_declarator" => {}
                _ => (unwrapped.name, declarator) = (Some(node), None),
            }
        }
        unwrapped
    }
}

const UNKNOWN_TYPE: TypeName = TypeName { base: BaseType::Unknown, wrappers: Vec::new() };
