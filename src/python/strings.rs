//! Finds the CUDA C++ in a script's strings, and tells which edits such a string can take.
//!
//! The C++ front end and nvcc are given a *view* of a string: its code, at the lines and columns that it has in the script,
//! with nothing around it. So a place in the view is the same place in the script, and a patch needs no translation.

use std::collections::BTreeMap;
use std::ops::{Range, RangeInclusive};

use tree_sitter::Node;

use super::script::{
    Script, assigned_to, children, descendants, function_around, has_parent, is_field, position, with_script,
};
use crate::profile::{FilePosition, SourceText};

/// Functions and methods that change no more than a string's white space or its encoding.
const HARMLESS_CALLS: [&str; 7] = ["dedent", "cleandoc", "strip", "lstrip", "rstrip", "encode", "str"];
/// Functions that make other text of a string that they are given.
const BUILDING_CALLS: [&str; 8] =
    ["Template", "from_string", "format", "join", "sub", "replace", "append", "Formatter"];
const EDITING_METHODS: [&str; 4] = [".replace", ".format", "substitute", ".sub"];
/// The most names through which a string is followed.
const MAX_NAMES: u32 = 4;

/// A string of a script that holds a kernel.
#[derive(Clone, Debug)]
pub struct CudaString {
    /// How many such strings come before it in the script.
    position: usize,
    /// The place of its text, without the quotes.
    span: Range<FilePosition>,
    /// Each line of its text as it stands in the script, with escapes decoded.
    lines: Vec<StringLine>,
    quotes: String,
    is_raw: bool,
    /// Whether the script fills it in or joins it with other text, so that the compiler gets other code.
    pub is_built: bool,
}

#[derive(Clone, Debug, Default)]
struct StringLine {
    text: String,
    /// The column in the script of the first escape. From there on, the columns of the view are others.
    first_escape: Option<usize>,
    /// Whether a backslash joins the next line to it, so that the compiler sees the two as one.
    is_continued: bool,
}

impl CudaString {
    /// All strings of a script that define a kernel.
    pub fn all_in(script: &str) -> Vec<Self> {
        let read = |script: &Script<'_>| {
            let strings = descendants(script.root).filter(|node| node.kind() == "string");
            // A string that is a whole statement is a comment.
            let is_comment = |node| has_parent(node, &["expression_statement", "block", "module"]);
            let kernels = strings.filter(|&node| script.text(node).contains("__global__") && !is_comment(node));
            let strings = kernels.filter_map(|node| Self::new(script, node)).enumerate();
            strings.map(|(position, string)| Self { position, ..string }).collect()
        };
        if script.contains("__global__") { with_script(script, read).unwrap_or_default() } else { Vec::new() }
    }

    /// The string that a script gets by reading a whole file.
    pub fn of_file(text: &SourceText) -> Self {
        let lines =
            Vec::from_iter(text.lines.values().map(|line| StringLine { text: line.clone(), ..StringLine::default() }));
        let span = FilePosition { line: 1, column: 0 }..FilePosition { line: lines.len() as u32, column: 0 };
        Self { position: 0, span, lines, quotes: "\"\"\"".to_owned(), is_raw: true, is_built: false }
    }

    /// This same string, in the text of its script after a patch.
    pub fn in_patched(&self, script: &str) -> Option<Self> {
        // A patch of an earlier string may have added lines, but no strings.
        Self::all_in(script).into_iter().nth(self.position)
    }

    fn new<'a>(script: &Script<'a>, node: Node<'a>) -> Option<Self> {
        let parts = children(node);
        let (open, close) = (*parts.first()?, *parts.last()?);
        let (opening, quotes) = (script.text(open), script.text(close));
        let is_raw = opening.contains(['r', 'R']);
        let is_formatted = opening.contains(['f', 'F']);
        let span = position(open.end_position())..position(close.start_position());
        let text = script.text(node).strip_prefix(opening)?.strip_suffix(quotes)?;
        let mut lines = Vec::new();
        for (index, line) in text.split('\n').enumerate() {
            let column = if index == 0 { span.start.column } else { 0 };
            lines.push(if is_raw {
                StringLine { text: line.into(), ..StringLine::default() }
            } else {
                decoded(line, column)?
            });
        }
        let is_built = is_formatted || is_built_upon(script, node, MAX_NAMES);
        Some(Self { position: 0, span, lines, quotes: quotes.to_owned(), is_raw, is_built })
    }

    pub fn line_numbers(&self) -> RangeInclusive<u32> {
        self.span.start.line..=self.span.end.line
    }

    /// The lines of the string's value, each with the number of the script's line on which its code starts.
    pub(super) fn value_lines(&self) -> Vec<(u32, String)> {
        let mut value: Vec<(u32, String)> = Vec::new();
        let mut is_continuation = false;
        for (number, line) in self.line_numbers().zip(&self.lines) {
            match value.last_mut().filter(|_| is_continuation) {
                Some((start, text)) if text.trim().is_empty() => (*start, *text) = (number, line.text.clone()),
                Some((_, text)) => text.push_str(&line.text),
                None => value.push((number, line.text.clone())),
            }
            is_continuation = line.is_continued;
        }
        value
    }

    /// The string's code at the lines and columns that it has in the script.
    pub fn view(&self) -> BTreeMap<u32, String> {
        let mut view = BTreeMap::from_iter((1..self.span.start.line).map(|number| (number, String::new())));
        for (number, line) in self.line_numbers().zip(&self.lines) {
            let column = if number == self.span.start.line { self.span.start.column } else { 0 };
            // C joins lines at a backslash just as Python does.
            let ending = if line.is_continued && !line.text.trim().is_empty() { "\\" } else { "" };
            view.insert(number, format!("{}{}{ending}", " ".repeat(column), line.text));
        }
        view
    }

    /// Whether the view is the whole code that was compiled. `generated` is that code, if it is known, and may add only
    /// `#include` lines.
    pub fn is_all_of(&self, generated: Option<&SourceText>) -> bool {
        let is_code = |line: &&str| !line.is_empty() && !line.starts_with("#include");
        let own = self.value_lines();
        let own = own.iter().map(|(_, line)| line.trim()).filter(is_code);
        !self.is_built
            && generated.is_none_or(|text| text.lines.values().map(|line| line.trim()).filter(is_code).eq(own))
    }

    /// Whether putting `text` in place of a range of the script has the same effect on the string's value.
    pub fn can_take(&self, range: &Range<FilePosition>, text: &str) -> bool {
        let is_inside = self.span.start <= range.start && range.end <= self.span.end;
        let has_true_column = |place: FilePosition| {
            let line = &self.lines[(place.line - self.span.start.line) as usize];
            line.first_escape.is_none_or(|escape| place.column <= escape)
        };
        let quote = &self.quotes[..1];
        let stays_in_string = match self.quotes.len() {
            1 => !text.contains(quote) && !text.contains('\n'),
            _ => !text.contains(&self.quotes) && !text.starts_with(quote) && !text.ends_with(quote),
        };
        let has_escape = if self.is_raw { text.ends_with('\\') } else { text.contains('\\') };
        is_inside && has_true_column(range.start) && has_true_column(range.end) && stays_in_string && !has_escape
    }
}

/// Decodes a line of a string that is not raw. Returns `None` for an escape that stands for a line break or a code.
fn decoded(text: &str, column: usize) -> Option<StringLine> {
    let mut line = StringLine { first_escape: text.find('\\').map(|offset| column + offset), ..StringLine::default() };
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        if character != '\\' {
            line.text.push(character);
            continue;
        }
        match characters.next() {
            None => line.is_continued = true,
            Some(same @ ('\\' | '"' | '\'')) => line.text.push(same),
            Some('t') => line.text.push('\t'),
            Some(_) => return None,
        }
    }
    Some(line)
}

/// Whether the script makes other text of the value of `node`. It is followed through at most `names` variables.
fn is_built_upon<'a>(script: &Script<'a>, mut node: Node<'a>, names: u32) -> bool {
    let is_call_of = |call: Option<Node<'_>>, functions: &[&str]| {
        let name = call.and_then(|call| script.callee(call)?.rsplit('.').next());
        name.is_some_and(|name| functions.contains(&name))
    };
    while let Some(parent) = node.parent() {
        node = match parent.kind() {
            "parenthesized_expression" | "list" | "tuple" | "keyword_argument" => parent,
            "attribute" | "argument_list" if is_call_of(parent.parent(), &HARMLESS_CALLS) => {
                parent.parent().unwrap_or(parent)
            }
            "argument_list" if is_own_function(script, parent.parent()) => return edits_any_text(script),
            "argument_list" => return is_call_of(parent.parent(), &BUILDING_CALLS),
            "pair" | "return_statement" => return edits_any_text(script),
            "assignment" if is_field(node, "right") => {
                let Some(variable) = assigned_to(node).filter(|_| !is_in_class(parent)) else {
                    return edits_any_text(script);
                };
                let scope = function_around(variable).unwrap_or(script.root);
                let mut uses = script.mentions(scope, script.text(variable)).into_iter();
                return names == 0 || uses.any(|mention| is_built_upon(script, mention, names - 1));
            }
            "attribute"
            | "binary_operator"
            | "augmented_assignment"
            | "concatenated_string"
            | "interpolation"
            | "subscript" => return true,
            _ => return false,
        };
    }
    false
}

/// Whether a script edits some text. That is assumed to be the string, once it has gone where it cannot be followed.
fn edits_any_text(script: &Script<'_>) -> bool {
    EDITING_METHODS.iter().any(|method| !script.calls(script.root, method).is_empty())
}

fn is_own_function(script: &Script<'_>, call: Option<Node<'_>>) -> bool {
    let name = call.and_then(|call| script.callee(call)).unwrap_or_default();
    script.mentions(script.root, name).into_iter().any(|mention| has_parent(mention, &["function_definition"]))
}

/// Whether a statement stands in the body of a class, so that what it assigns is used as an attribute.
fn is_in_class(statement: Node<'_>) -> bool {
    let mut definitions =
        std::iter::successors(statement.parent(), Node::parent).filter(|outer| outer.kind().ends_with("_definition"));
    definitions.next().is_some_and(|inner| inner.kind() == "class_definition")
}

/// The strings of a script that define a macro, such as `"-DTILE=32"`. Those that the script fills in are left out.
pub fn macro_options(script: &str) -> Vec<String> {
    let read = |script: &Script<'_>| {
        let strings = descendants(script.root).filter(|node| node.kind() == "string").map(children);
        let plain =
            strings.filter_map(|parts| if let [_, text, _] = parts[..] { Some(script.text(text)) } else { None });
        plain.filter(|text| text.starts_with("-D") && !text.contains(['{', '%', ' '])).map(str::to_owned).collect()
    };
    with_script(script, read).unwrap_or_default()
}
