//! Reads the arrays that Numba's `cuda.shared.array` declares, and lengthens their rows.
//!
//! A longer row changes nothing else if the array is only ever used element by element, and each column stays in the old
//! row. Both are proved here. A negative column counts from the end of the row, so it would move.

use std::ops::Range;

use tree_sitter::Node;

use super::edit::{EditResult, ObstacleKind, ScriptEdit};
use super::script::{
    Script, assigned_to, children, function_around, has_parent, is_field, items, lines, span, statement_around,
    with_script,
};
use super::values::{ScriptValues, element_bytes};
use super::{ArrayFramework, KernelContext, PythonArray};
use crate::profile::FilePosition;

const DECLARING_CALL: &str = "shared.array";

/// The last item of an array's shape.
#[derive(Clone, Debug)]
pub struct RowLength {
    span: Range<FilePosition>,
    value: u32,
    /// The end of the declaration's last line, where a comment can go.
    line_end: FilePosition,
    /// Set if the item is a name, and not a number.
    constant: Option<NamedLength>,
}

/// A constant that is defined outside the kernel.
#[derive(Clone, Debug)]
struct NamedLength {
    name: String,
    /// The end of the last line of its definition.
    line_end: FilePosition,
    indentation: String,
    /// The paddings for which an earlier patch has defined a constant.
    defined_pads: Vec<u32>,
}

impl RowLength {
    /// The edits that add `pad` elements to each row. Numba takes no sum in a shape, so a name gets a second constant.
    pub fn padded(&self, pad: u32, comment: &str) -> Vec<ScriptEdit> {
        let Some(NamedLength { name, line_end, indentation, defined_pads }) = &self.constant else {
            let length = (self.span.clone(), (self.value + pad).to_string());
            return vec![length, (self.line_end..self.line_end, format!("  # {comment}"))];
        };
        let padded = format!("{}{pad}", padded_name_start(name));
        if defined_pads.contains(&pad) {
            return vec![(self.span.clone(), padded)];
        }
        let definition = format!("\n{indentation}{padded} = {name} + {pad}  # {comment}");
        vec![(*line_end..*line_end, definition), (self.span.clone(), padded)]
    }
}

fn padded_name_start(name: &str) -> String {
    if name.contains(char::is_lowercase) { format!("{name}_plus_") } else { format!("{name}_PLUS_") }
}

pub fn arrays(
    script: &Script<'_>,
    KernelContext { name, block, other_scripts }: KernelContext<'_>,
) -> Vec<PythonArray> {
    let values = ScriptValues { script, block, follows_calls: false };
    let declarations = script.calls(script.root, DECLARING_CALL).into_iter();
    declarations.filter_map(|call| Some(NumbaDeclaration::new(values, call)?.array(name, other_scripts))).collect()
}

/// A statement `variable = cuda.shared.array(shape, dtype)`.
struct NumbaDeclaration<'a, 'b> {
    values: ScriptValues<'a, 'b>,
    call: Node<'a>,
    variable: Node<'a>,
    function: Node<'a>,
    /// The expression of each dimension.
    shape: Vec<Node<'a>>,
}

impl<'a, 'b> NumbaDeclaration<'a, 'b> {
    fn new(values: ScriptValues<'a, 'b>, call: Node<'a>) -> Option<Self> {
        let shape = values.script.definition(values.script.argument(call, 0, "shape")?);
        let shape = items(shape).unwrap_or(vec![shape]);
        Some(Self { values, call, variable: assigned_to(call)?, function: function_around(call)?, shape })
    }

    fn array(&self, kernel: &str, other_scripts: &[String]) -> PythonArray {
        PythonArray {
            name: self.values.script.text(self.variable).to_owned(),
            line: *lines(self.call).start(),
            statements: self.uses().into_iter().map(|mention| lines(statement_around(mention))).collect(),
            element_bytes: self.element_bytes(),
            dimensions: self.shape.iter().map(|&length| self.values.constant(length)).collect(),
            framework: ArrayFramework::Numba(self.row_length(kernel, other_scripts)),
        }
    }

    fn element_bytes(&self) -> Option<u32> {
        let script = self.values.script;
        element_bytes(script.text(script.definition(script.argument(self.call, 1, "dtype")?)))
    }

    fn uses(&self) -> Vec<Node<'a>> {
        let mut mentions = self.values.script.mentions(self.function, self.values.script.text(self.variable));
        mentions.retain(|&mention| mention != self.variable);
        mentions
    }

    /// The length of a row, if it can grow with no other effect.
    fn row_length(&self, kernel: &str, other_scripts: &[String]) -> EditResult<RowLength> {
        let (script, not_editable) = (self.values.script, ObstacleKind::Declaration.at(self.call));
        let length = *self.shape.last().ok_or(not_editable)?;
        let value = self.values.constant(length).ok_or(ObstacleKind::UnknownShape.at(self.call))?;
        self.element_bytes().ok_or(ObstacleKind::UnknownShape.at(self.call))?;
        for mention in self.uses() {
            let column = self.column(mention).ok_or(ObstacleKind::WholeUse.at(mention))?;
            if !self.values.bounds(column).is_some_and(|bounds| bounds.low >= 0 && bounds.high < value.into()) {
                return Err(ObstacleKind::LeavesRow.at(mention));
            }
        }
        self.check_room(kernel)?;
        // A shape that has a name of its own may serve other arrays too.
        if !self.call.byte_range().contains(&length.start_byte()) {
            return Err(not_editable);
        }
        let constant = match length.kind() {
            "integer" => None,
            _ => Some(self.named_length(length).ok_or(not_editable)?),
        };
        // Numba reads a global when it compiles, which is long after the script has derived a second constant from it.
        if let Some(NamedLength { name, .. }) = &constant {
            let may_set = |text: &String| with_script(text, |other| other.may_set_attribute(name)) != Some(false);
            if script.may_set_attribute(name) || other_scripts.iter().filter(|text| text.contains(name)).any(may_set) {
                return Err(ObstacleKind::Overridden.at(self.call));
            }
        }
        let line_end = line_end_after(script, self.call).ok_or(not_editable)?;
        Ok(RowLength { span: span(length), value, line_end, constant })
    }

    /// Makes sure that the profiled launch shows all the shared memory that any launch of the kernel has.
    fn check_room(&self, kernel: &str) -> EditResult<()> {
        let script = self.values.script;
        if self.function.child_by_field_name("name").map(|name| script.text(name)) != Some(kernel) {
            return Err(ObstacleKind::UnknownRoom.at(self.call));
        }
        for call in script.calls(self.function, DECLARING_CALL) {
            let other = Self::new(self.values, call).filter(|other| other.element_bytes().is_some());
            let has_length = |length: &Node<'a>| self.values.constant(*length).is_some_and(|length| length > 0);
            if !other.is_some_and(|other| other.shape.iter().all(has_length)) {
                return Err(ObstacleKind::UnknownRoom.at(call));
            }
        }
        script.calls(script.root, "this_grid").first().map_or(Ok(()), |&call| Err(ObstacleKind::Cooperative.at(call)))
    }

    /// The last index, if `mention` is the array in `a[i, j]`, `a[i][j]` or `cuda.atomic.add(a, (i, j), x)`.
    fn column(&self, mention: Node<'a>) -> Option<Node<'a>> {
        let (script, mut indexes, mut indexed) = (self.values.script, Vec::new(), mention);
        while has_parent(indexed, &["subscript"]) && is_field(indexed, "value") {
            indexed = indexed.parent()?;
            indexes.extend(children(indexed).into_iter().skip(1));
        }
        if let Some(call) = mention.parent().and_then(|arguments| arguments.parent())
            && script.callee(call).is_some_and(|callee| callee.contains("atomic."))
            && script.argument(call, 0, "") == Some(mention)
        {
            indexes = items(script.argument(call, 1, "")?)?;
        }
        let is_element = indexes.len() == self.shape.len() && indexes.iter().all(|index| index.kind() != "slice");
        indexes.last().copied().filter(|_| is_element)
    }

    /// The definition of a length that is a name, if another constant can be defined after it.
    fn named_length(&self, length: Node<'a>) -> Option<NamedLength> {
        let script = self.values.script;
        let (name, value) = (script.text(length), script.definition(length));
        let indentation = script.text_before(statement_around(value));
        let is_outside_kernel = !self.function.byte_range().contains(&value.start_byte());
        if !is_outside_kernel || !indentation.trim().is_empty() {
            return None;
        }
        let like_ours = script.variables_like(&padded_name_start(name));
        let defined_pads = like_ours.into_iter().map(|padded| self.pad_of(padded, name)).collect::<Option<_>>()?;
        let line_end = line_end_after(script, value)?;
        Some(NamedLength { name: name.to_owned(), line_end, indentation: indentation.to_owned(), defined_pads })
    }

    /// The number in a name such as `TILE_PLUS_1`, if that is a global which is defined as its name says.
    fn pad_of(&self, padded: &str, name: &str) -> Option<u32> {
        let script = self.values.script;
        let pad = padded.strip_prefix(&padded_name_start(name))?.parse().ok()?;
        let is_sum = |mention: &Node<'a>| {
            let value = script.definition(*mention);
            function_around(value).is_none() && script.text(value) == format!("{name} + {pad}")
        };
        let is_global = script
            .mentions(script.root, name)
            .iter()
            .all(|&mention| function_around(script.definition(mention)).is_none());
        (is_global && script.mentions(script.root, padded).iter().all(is_sum)).then_some(pad)
    }
}

/// The end of the line on which the statement around `node` ends, unless another statement starts on that line.
fn line_end_after(script: &Script<'_>, node: Node<'_>) -> Option<FilePosition> {
    let statement = statement_around(node);
    let next = statement.next_named_sibling().filter(|next| !next.is_extra());
    let is_last = next.is_none_or(|next| next.start_position().row > statement.end_position().row);
    is_last.then(|| script.end_of_line(statement))
}
