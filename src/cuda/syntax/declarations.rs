//! Lowers tree-sitter's declarations: the items at file scope, functions, templates, variables and the types that they
//! are written with.

use std::sync::Arc;

use tree_sitter::Node;

use super::lowering::Lowering;
use super::{
    BaseType, Declarator, Expression, ExpressionKind, FunctionDefinition, Storage, TemplateParameter, TopLevelItems,
    TypeName, TypeOrValue, TypeWrapper,
};
use crate::cuda::preprocessor::TokenRange;

/// The type of an alias template, and of a type parameter without a default.
const UNKNOWN_TYPE: TypeName = TypeName { base: BaseType::Unknown, wrappers: Vec::new() };

/// A declarator such as `*rows[4]` or `f(int n)`, taken apart.
#[derive(Default)]
pub struct DeclaratorParts<'t> {
    wrappers: Vec<TypeWrapper>,
    name: Option<Node<'t>>,
    /// The list of parameters, if it declares a function or looks as if it did.
    pub parameters: Option<Node<'t>>,
}

impl Lowering<'_> {
    /// Adds what a node at file scope declares to `items`.
    ///
    /// If the node follows a `template` line, `template` has its parameters and `whole` begins with that line.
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
            _ => self.function_or_declaration(node, template, whole, items),
        }
    }

    fn function_or_declaration(
        &self,
        node: Node<'_>,
        template: &[TemplateParameter],
        whole: TokenRange,
        items: &mut TopLevelItems,
    ) {
        let declared = self.declarator_parts(node.child_by_field_name("declarator"));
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

    /// Like [`Self::item`], one level deeper. An item that is nested too deeply is left out.
    fn inner_item(&self, node: Node<'_>, template: &[TemplateParameter], whole: TokenRange, items: &mut TopLevelItems) {
        self.nested(|| {
            self.item(node, template, whole, items);
            Some(())
        });
    }

    /// Lowers a function or a lambda. Returns `None` for a prototype, and if a parameter is not understood.
    fn function(
        &self,
        node: Node<'_>,
        declared: &DeclaratorParts<'_>,
        template: Vec<TemplateParameter>,
        tokens: TokenRange,
    ) -> Option<FunctionDefinition> {
        let body = self.statement(node.child_by_field_name("body")?);
        let head = TokenRange { end: body.tokens.start, ..tokens };
        let last_of_head = self.text.tokens[head.range()].last()?;
        let name_tokens = self.tokens(declared.name?);
        let mut parameters = Vec::new();
        for parameter in self.children_of(declared.parameters) {
            if self.code(parameter) != "void" {
                parameters.push(self.parameter(parameter)?);
            }
        }
        let return_type = node
            .child_by_field_name("type")
            .map(|specifier| TypeName { base: self.base(Some(specifier), &[]), wrappers: declared.wrappers.clone() });
        // A reference is written as `T& f()` or as `-> T&`, and `decltype` may stand for one.
        let returns_reference = matches!(declared.wrappers.last(), Some(TypeWrapper::Reference))
            || last_of_head.is("&")
            || self.has_word(TokenRange { end: name_tokens.start, ..self.tokens(node) }, "decltype");
        let is_kernel = self.has_word(head, "__global__");
        Some(FunctionDefinition {
            tokens,
            name_tokens,
            template,
            parameters,
            return_type,
            returns_reference,
            is_kernel,
            body,
        })
    }

    /// Lowers a lambda. Returns `None` if a parameter or a capture is not understood.
    pub fn lambda(&self, node: Node<'_>) -> Option<FunctionDefinition> {
        let captures = node.child_by_field_name("captures")?;
        // A capture may declare a name of its own.
        if self.children(captures).iter().any(|capture| capture.kind().ends_with("initializer")) {
            return None;
        }
        let parameters = node.child_by_field_name("declarator").and_then(|head| head.child_by_field_name("parameters"));
        let declared = DeclaratorParts { parameters, name: Some(captures), wrappers: Vec::new() };
        self.function(node, &declared, Vec::new(), self.tokens(node))
    }

    fn template(&self, list: Option<Node<'_>>) -> Vec<TemplateParameter> {
        self.children_of(list).into_iter().filter_map(|node| self.template_parameter(node)).collect()
    }

    fn template_parameter(&self, node: Node<'_>) -> Option<TemplateParameter> {
        let name = match node.kind() {
            "parameter_declaration" | "optional_parameter_declaration" => return self.parameter(node),
            "optional_type_parameter_declaration" => node.child_by_field_name("name"),
            _ => node.named_child(0),
        };
        let default = node.child_by_field_name("default_type").map(|default| self.type_name(default));
        Some(self.alias(node, name.unwrap_or(node), default.unwrap_or(UNKNOWN_TYPE)))
    }

    /// Lowers one parameter. Returns `None` for one with a syntax error and for a parameter pack.
    pub fn parameter(&self, node: Node<'_>) -> Option<Declarator> {
        if self.is_faulty(node) || node.kind() == "variadic_parameter_declaration" {
            return None;
        }
        let base = self.base(node.child_by_field_name("type"), &[]);
        Some(self.declarator(node, node.child_by_field_name("declarator"), base, self.field(node, "default_value")))
    }

    /// Everything that a declaration declares: enumerators, the name of a struct that it defines, and then its own
    /// names. Returns `None` for a node that is no declaration.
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
        declarators.extend(self.written_declarators(node, &base)?);
        Some(declarators)
    }

    /// The names that follow the type of a declaration, each with its initialiser. Member functions are left out.
    fn written_declarators(&self, node: Node<'_>, base: &BaseType) -> Option<Vec<Declarator>> {
        let mut declarators = Vec::new();
        let mut defaults = self.fields(node, "default_value").into_iter().peekable();
        let mut written = self.fields(node, "declarator").into_iter().peekable();
        while let Some(declarator) = written.next() {
            let (inner, value) = if declarator.kind() == "init_declarator" {
                (declarator.child_by_field_name("declarator")?, declarator.child_by_field_name("value"))
            } else {
                // The initialiser of a member is a sibling of its declarator, and comes before the next one.
                let next = written.peek();
                (declarator, defaults.next_if(|value| next.is_none_or(|next| value.end_byte() <= next.start_byte())))
            };
            // `float4 v(tile[i]);` reads as the prototype of a function.
            let value = match self.declarator_parts(Some(inner)).parameters {
                Some(_) if node.kind() == "field_declaration" => continue,
                Some(list) => Some(Expression {
                    tokens: self.tokens(list),
                    kind: self.names_in(list).map_or(ExpressionKind::Opaque, ExpressionKind::List),
                }),
                None => value.map(|value| self.expression(value)),
            };
            declarators.push(self.declarator(node, Some(inner), base.clone(), value));
        }
        Some(declarators)
    }

    /// Reads the `(TILE, ROWS)` of `dim3 block(TILE, ROWS);` as values. tree-sitter takes them for the types of
    /// parameters without names.
    fn names_in(&self, parameters: Node<'_>) -> Option<Vec<Expression>> {
        let name = |parameter: Node<'_>| {
            let [only] = self.children(parameter)[..] else { return None };
            Some(Expression { tokens: self.tokens(only), kind: ExpressionKind::Name(self.name(only)?) })
        };
        self.children(parameters).into_iter().map(name).collect()
    }

    /// Lowers one declarator of a `statement`. `node` is `None` for a parameter or member without a name.
    fn declarator(
        &self,
        statement: Node<'_>,
        node: Option<Node<'_>>,
        base: BaseType,
        value: Option<Expression>,
    ) -> Declarator {
        let DeclaratorParts { wrappers, name, .. } = self.declarator_parts(node);
        let whole = self.tokens(statement);
        let type_tokens = statement.child_by_field_name("type").map_or(whole, |specifier| self.tokens(specifier));
        let first_declarator =
            statement.child_by_field_name("declarator").map_or(whole.end, |first| self.tokens(first).start);
        let around_type = [
            TokenRange { end: type_tokens.start, ..whole },
            TokenRange { start: type_tokens.end, end: first_declarator },
        ];
        let storage = self.storage(around_type);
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

    /// The storage that the specifiers before and after a declaration's type give it.
    fn storage(&self, around_type: [TokenRange; 2]) -> Storage {
        let has = |keyword| around_type.iter().any(|&tokens| self.has_word(tokens, keyword));
        if has("typedef") {
            Storage::Alias
        } else if has("__shared__") {
            if has("extern") { Storage::Dynamic } else { Storage::Shared }
        } else if has("const") || has("constexpr") {
            if has("static") { Storage::StaticConstant } else { Storage::Constant }
        } else {
            Storage::Plain
        }
    }

    /// A declarator that makes `name` the name of a type.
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

    /// The constants of a type specifier that defines an enum. Only those with a written value have one.
    fn enumerators(&self, specifier: Node<'_>) -> Vec<Declarator> {
        let list = specifier.child_by_field_name("body").filter(|body| body.kind() == "enumerator_list");
        let mut constants = Vec::new();
        for enumerator in self.children_of(list) {
            let Some(name) = enumerator.child_by_field_name("name") else { continue };
            let named = self.alias(specifier, name, TypeName { base: BaseType::Auto, wrappers: Vec::new() });
            constants.push(Declarator {
                storage: Storage::StaticConstant,
                value: self.field(enumerator, "value"),
                ..named
            });
        }
        constants
    }

    /// The operands of `alignas` and `aligned` among some tokens of a node. An operand that cannot be read becomes an
    /// opaque expression.
    pub fn alignments(&self, node: Node<'_>, tokens: TokenRange) -> Vec<TypeOrValue> {
        let mut operands = Vec::new();
        for position in tokens.range() {
            if !matches!(&*self.text.tokens[position].text, "alignas" | "_Alignas" | "aligned" | "__aligned__") {
                continue;
            }
            operands.push(match self.bracketed_after(position).and_then(|inside| self.node_of(node, inside)) {
                Some(operand) => self.type_or_value(operand),
                None => TypeOrValue::Value(Expression {
                    tokens: TokenRange::single(position),
                    kind: ExpressionKind::Opaque,
                }),
            });
        }
        operands
    }

    /// Lowers a type that is written without a name, as in a cast or a template argument.
    pub fn type_name(&self, node: Node<'_>) -> TypeName {
        let specifier = if node.kind() == "type_descriptor" { node.child_by_field_name("type") } else { Some(node) };
        TypeName {
            base: self.base(specifier, &[]),
            wrappers: self.declarator_parts(node.child_by_field_name("declarator")).wrappers,
        }
    }

    /// Lowers a type specifier. `template` has the parameters of a struct template that it may define.
    fn base(&self, specifier: Option<Node<'_>>, template: &[TemplateParameter]) -> BaseType {
        self.nested(|| self.known_base(specifier?, template)).unwrap_or(BaseType::Unknown)
    }

    fn known_base(&self, node: Node<'_>, template: &[TemplateParameter]) -> Option<BaseType> {
        Some(match node.kind() {
            "placeholder_type_specifier" => BaseType::Auto,
            "struct_specifier" | "union_specifier" | "class_specifier" => match node.child_by_field_name("body") {
                Some(body) => BaseType::Record(Arc::new(self.record(node, body, template))),
                None => BaseType::Named(self.name(node.child_by_field_name("name")?)?),
            },
            _ => BaseType::Named(self.name(node)?),
        })
    }

    /// Takes a declarator apart from the outside in, which is the order in which it wraps the base type.
    pub fn declarator_parts<'t>(&self, mut declarator: Option<Node<'t>>) -> DeclaratorParts<'t> {
        let mut parts = DeclaratorParts::default();
        while let Some(node) = declarator {
            declarator = node.child_by_field_name("declarator");
            match node.kind().trim_start_matches("abstract_") {
                "pointer_declarator" => parts.wrappers.push(TypeWrapper::Pointer),
                "array_declarator" => parts.wrappers.push(TypeWrapper::Array(self.field(node, "size"))),
                "function_declarator" => parts.parameters = node.child_by_field_name("parameters"),
                "reference_declarator" => {
                    parts.wrappers.push(TypeWrapper::Reference);
                    declarator = node.named_child(0);
                }
                "parenthesized_declarator" | "attributed_declarator" => declarator = node.named_child(0),
                "init_declarator" => {}
                _ => (parts.name, declarator) = (Some(node), None),
            }
        }
        parts
    }
}
