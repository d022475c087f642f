//! Parses a script, and finds the mentions of a name and the places that give it a value.

use std::ops::{Range, RangeInclusive};

use rustc_hash::FxHashMap;
use tree_sitter::{Node, Parser, Point};

use crate::profile::FilePosition;

/// A longer script is not read, since it is not written by hand.
const MAX_SCRIPT_BYTES: usize = 1 << 20;

/// A script with its syntax tree.
pub struct Script<'a> {
    text: &'a str,
    pub root: Node<'a>,
    /// The identifiers with each name, apart from the names of attributes and of keyword arguments.
    variables: FxHashMap<&'a str, Vec<Node<'a>>>,
}

/// A place that gives a variable a value.
#[derive(Clone, Copy)]
pub enum Binding<'a> {
    /// An assignment of this expression.
    Value(Node<'a>),
    /// A loop over this expression.
    Loop(Node<'a>),
    /// A parameter, given by its item in the list of parameters.
    Parameter(Node<'a>),
    /// Anything else, such as `+=` or an import.
    Other,
}

/// Parses `text` and hands it to `read`. Returns `None` if it is too long, or is not valid Python.
pub fn with_script<T>(text: &str, read: impl FnOnce(&Script<'_>) -> T) -> Option<T> {
    if text.len() > MAX_SCRIPT_BYTES {
        return None;
    }
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_python::LANGUAGE.into()).ok()?;
    let tree = parser.parse(text, None).filter(|tree| !tree.root_node().has_error())?;
    let mut script = Script { text, root: tree.root_node(), variables: FxHashMap::default() };
    for parent in descendants(script.root) {
        let label = match parent.kind() {
            "attribute" => parent.child_by_field_name("attribute"),
            "keyword_argument" => parent.child_by_field_name("name"),
            _ => None,
        };
        for name in children(parent).into_iter().filter(|&node| node.kind() == "identifier" && Some(node) != label) {
            script.variables.entry(script.text(name)).or_default().push(name);
        }
    }
    Some(read(&script))
}

impl<'a> Script<'a> {
    pub fn text(&self, node: Node<'_>) -> &'a str {
        &self.text[node.byte_range()]
    }

    /// The text between the start of a node's first line and the node.
    pub fn text_before(&self, node: Node<'_>) -> &'a str {
        &self.text[node.start_byte() - node.start_position().column..node.start_byte()]
    }

    /// The place at which the last line of a node ends.
    pub fn end_of_line(&self, node: Node<'_>) -> FilePosition {
        let rest = self.text[node.end_byte()..].split('\n').next().unwrap_or_default();
        let end = position(node.end_position());
        FilePosition { column: end.column + rest.len(), ..end }
    }

    /// The names of the variables that begin with `start`.
    pub fn variables_like(&self, start: &str) -> Vec<&'a str> {
        self.variables.keys().copied().filter(|name| name.starts_with(start)).collect()
    }

    /// Every identifier within `scope` that has this name.
    pub fn mentions(&self, scope: Node<'a>, name: &str) -> Vec<Node<'a>> {
        let all = self.variables.get(name).into_iter().flatten().copied();
        all.filter(|node| scope.byte_range().contains(&node.start_byte())).collect()
    }

    /// The calls within `scope` whose function ends with `ending`, such as `shared.array`.
    pub fn calls(&self, scope: Node<'a>, ending: &str) -> Vec<Node<'a>> {
        descendants(scope).filter(|&node| self.callee(node).is_some_and(|name| name.ends_with(ending))).collect()
    }

    /// The text of the function, if `node` is a call.
    pub fn callee(&self, node: Node<'_>) -> Option<&'a str> {
        if node.kind() == "call" { Some(self.text(node.child_by_field_name("function")?)) } else { None }
    }

    /// The argument of a call that is given at `position`, or by `keyword`.
    pub fn argument(&self, call: Node<'a>, position: usize, keyword: &str) -> Option<Node<'a>> {
        let arguments = children(call.child_by_field_name("arguments")?);
        let positional = arguments.iter().take_while(|node| !node.kind().ends_with("_splat"));
        let by_position = positional.filter(|node| node.kind() != "keyword_argument").nth(position).copied();
        by_position.or_else(|| arguments.iter().find_map(|&argument| self.keyword_value(argument, keyword)))
    }

    /// The value of `node`, if it is the keyword argument `keyword`.
    pub fn keyword_value(&self, node: Node<'a>, keyword: &str) -> Option<Node<'a>> {
        let is_named = node.kind() == "keyword_argument" && self.text(node.child_by_field_name("name")?) == keyword;
        if is_named { node.child_by_field_name("value") } else { None }
    }

    /// What each call in the script gives to a function's `parameter`. Returns `None` if some call does not show that.
    pub fn arguments_for(&self, parameter: Node<'a>, name: &str) -> Option<Vec<Node<'a>>> {
        let position = children(parameter.parent()?).iter().position(|&other| other == parameter)?;
        let function = self.text(function_around(parameter)?.child_by_field_name("name")?);
        let call_of = |mention: Node<'a>| {
            // A kernel is launched as `kernel[grid](…)`.
            let callee = if has_parent(mention, &["subscript"]) { mention.parent()? } else { mention };
            callee.parent().filter(|_| is_field(callee, "function"))
        };
        let argument = |call: Node<'a>| {
            let is_unpacked = descendants(call).any(|node| node.kind().ends_with("_splat"));
            self.argument(call, position, name).or(parameter.child_by_field_name("value").filter(|_| !is_unpacked))
        };
        self.mentions(self.root, function).into_iter().filter_map(call_of).map(argument).collect()
    }

    /// Whether some statement assigns to an attribute of this name, as `module.TILE = 64` does, or a string has the name.
    pub fn may_set_attribute(&self, name: &str) -> bool {
        descendants(self.root).any(|node| match node.kind() {
            "attribute" => {
                is_field(node, "left")
                    && has_parent(node, &["assignment", "augmented_assignment", "for_statement"])
                    && self.text(node).rsplit('.').next() == Some(name)
            }
            "string_content" => self.text(node) == name,
            _ => false,
        })
    }

    /// All that gives a value to the variable which `identifier` refers to.
    pub fn bindings(&self, identifier: Node<'a>) -> Vec<Binding<'a>> {
        let all = self.mentions(self.root, self.text(identifier));
        let is_redirected = |node: &Node<'_>| has_parent(*node, &["global_statement", "nonlocal_statement"]);
        if all.iter().any(is_redirected) {
            return vec![Binding::Other];
        }
        let bound: Vec<_> = all.iter().filter_map(|&node| Some((function_around(node), binding(node)?))).collect();
        let functions = std::iter::successors(function_around(identifier), |&inner| function_around(inner));
        for scope in functions.map(Some).chain([None]) {
            let in_scope = Vec::from_iter(bound.iter().filter(|(owner, _)| *owner == scope).map(|&(_, how)| how));
            if !in_scope.is_empty() {
                return in_scope;
            }
        }
        Vec::new()
    }

    /// The expression that `node` stands for: the one value of a variable, and otherwise the node itself.
    pub fn definition(&self, node: Node<'a>) -> Node<'a> {
        if node.kind() == "identifier"
            && let [Binding::Value(value)] = self.bindings(node)[..]
        {
            return value;
        }
        node
    }
}

/// How an identifier gives its variable a value, if it does.
fn binding(identifier: Node<'_>) -> Option<Binding<'_>> {
    let parent = identifier.parent()?;
    let right = parent.child_by_field_name("right");
    match parent.kind() {
        "assignment" if is_field(identifier, "left") => Some(right.map_or(Binding::Other, Binding::Value)),
        "for_statement" if is_field(identifier, "left") => right.map(Binding::Loop),
        "augmented_assignment" | "for_in_clause" if is_field(identifier, "left") => Some(Binding::Other),
        "named_expression" if is_field(identifier, "name") => Some(Binding::Other),
        "pattern_list" | "tuple_pattern" => Some(unpacked(identifier, parent).map_or(Binding::Other, Binding::Value)),
        "parameters" => Some(Binding::Parameter(identifier)),
        "typed_parameter" => Some(Binding::Parameter(parent)),
        "default_parameter" | "typed_default_parameter" if is_field(identifier, "name") => {
            Some(Binding::Parameter(parent))
        }
        "dotted_name"
        | "aliased_import"
        | "lambda_parameters"
        | "as_pattern_target"
        | "list_pattern"
        | "list_splat_pattern"
        | "dictionary_splat_pattern" => Some(Binding::Other),
        _ => None,
    }
}

/// The expression that `a, b = 1, 2` gives to one of its `targets`.
fn unpacked<'a>(identifier: Node<'a>, targets: Node<'a>) -> Option<Node<'a>> {
    let assignment = targets.parent().filter(|parent| parent.kind() == "assignment")?;
    let (targets, values) = (children(targets), items(assignment.child_by_field_name("right")?)?);
    let position = targets.iter().position(|&target| target == identifier)?;
    if targets.len() == values.len() { Some(values[position]) } else { None }
}

/// The items of a tuple or a list, unless some are unpacked from another.
pub fn items(node: Node<'_>) -> Option<Vec<Node<'_>>> {
    let items = children(node);
    let is_plain = items.iter().all(|item| item.kind() != "list_splat");
    (matches!(node.kind(), "tuple" | "list" | "expression_list") && is_plain).then_some(items)
}

/// The variable to which a whole expression is assigned.
pub fn assigned_to(value: Node<'_>) -> Option<Node<'_>> {
    let assignment = value.parent().filter(|parent| parent.kind() == "assignment" && is_field(value, "right"))?;
    let is_chained = has_parent(assignment, &["assignment"]);
    assignment.child_by_field_name("left").filter(|left| left.kind() == "identifier" && !is_chained)
}

/// Whether a node is the part of its parent that the grammar calls `field`.
pub fn is_field(node: Node<'_>, field: &str) -> bool {
    node.parent().and_then(|parent| parent.child_by_field_name(field)) == Some(node)
}

pub fn has_parent(node: Node<'_>, kinds: &[&str]) -> bool {
    node.parent().is_some_and(|parent| kinds.contains(&parent.kind()))
}

pub fn function_around(node: Node<'_>) -> Option<Node<'_>> {
    std::iter::successors(node.parent(), Node::parent).find(|outer| outer.kind() == "function_definition")
}

/// The simple statement that a node is in, or the expression at the head of a loop or an `if`.
pub fn statement_around(node: Node<'_>) -> Node<'_> {
    let is_simple = |outer: &Node<'_>| {
        outer.parent().is_some()
            && !children(*outer).iter().any(|child| child.kind() == "block")
            && outer.kind() != "block"
    };
    std::iter::successors(node.parent(), Node::parent).take_while(is_simple).last().unwrap_or(node)
}

/// The children of a node, without punctuation and comments.
pub fn children(node: Node<'_>) -> Vec<Node<'_>> {
    node.named_children(&mut node.walk()).filter(|child| !child.is_extra()).collect()
}

/// A node and all below it, in the order of the text.
pub fn descendants(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    let mut waiting = vec![node];
    std::iter::from_fn(move || {
        let next = waiting.pop()?;
        waiting.extend(children(next).into_iter().rev());
        Some(next)
    })
}

pub fn position(point: Point) -> FilePosition {
    FilePosition { line: point.row as u32 + 1, column: point.column }
}

pub fn span(node: Node<'_>) -> Range<FilePosition> {
    position(node.start_position())..position(node.end_position())
}

pub fn lines(node: Node<'_>) -> RangeInclusive<u32> {
    span(node).start.line..=span(node).end.line
}
