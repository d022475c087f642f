//! Reads the arrays that Gluon's `allocate_shared_memory` declares, and changes the parameters of their swizzle.
//!
//! Gluon's compiler computes every address from the layout. So another swizzle changes no result, as long as the kernel only
//! loads and stores the array, and does not hand it to TMA or a tensor core, or view its bytes in another way.

use std::ops::Range;

use tree_sitter::Node;

use super::edit::{EditResult, ObstacleKind, ScriptEdit};
use super::script::{Script, assigned_to, function_around, has_parent, items, lines, span, statement_around};
use super::values::{ScriptValues, element_bytes};
use super::{ArrayFramework, PythonArray};
use crate::profile::FilePosition;

pub(super) const DECLARING_CALL: &str = "allocate_shared_memory";
/// The parameters of `SwizzledSharedLayout` that come before its order.
const SWIZZLE_PARAMETERS: [&str; 3] = ["vec", "per_phase", "max_phase"];
/// The methods that give another view of an array, in which each element stays where it is.
const VIEWS: [&str; 2] = ["index", "permute"];
/// The most views of one array that are followed.
const MAX_VIEWS: usize = 32;

/// The layout that the author gave an array.
#[derive(Clone, Debug)]
pub struct GluonLayout {
    /// The layout as it is written, on one line and without its module.
    pub text: String,
    /// Its parameters and its order, if it is a `SwizzledSharedLayout` of constants.
    pub swizzle: Option<(GluonSwizzle, Vec<u32>)>,
    /// Where each of [`SWIZZLE_PARAMETERS`] is written, if they can change with no other effect.
    spans: EditResult<[Range<FilePosition>; 3]>,
}

/// Within a row, group `g` of `vec` elements moves to `g ^ (row / per_phase % max_phase)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GluonSwizzle {
    pub vec: u32,
    pub per_phase: u32,
    pub max_phase: u32,
}

impl GluonSwizzle {
    fn parameters(self) -> [u32; 3] {
        [self.vec, self.per_phase, self.max_phase]
    }
}

impl GluonLayout {
    /// The edits that give the layout another swizzle.
    pub fn with_swizzle(&self, swizzle: GluonSwizzle) -> EditResult<Vec<ScriptEdit>> {
        Ok(std::iter::zip(self.spans.clone()?, swizzle.parameters().map(|value| value.to_string())).collect())
    }
}

pub fn arrays(script: &Script<'_>) -> Vec<PythonArray> {
    let values = ScriptValues { script, block: None, follows_calls: true };
    script.calls(script.root, DECLARING_CALL).into_iter().filter_map(|call| array(values, call)).collect()
}

fn array<'a>(values: ScriptValues<'a, '_>, call: Node<'a>) -> Option<PythonArray> {
    let script = values.script;
    let (variable, written_layout) = (assigned_to(call)?, script.argument(call, 2, "layout")?);
    let layout = script.definition(written_layout);
    let swizzle = swizzle(values, layout);
    let shape = items(script.definition(script.argument(call, 1, "shape")?)).unwrap_or_default();
    let mut dimensions = Vec::from_iter(shape.into_iter().map(|length| values.constant(length)));
    if let Some((_, order)) = &swizzle {
        // Dimensions before those of the layout count buffers.
        let of_layout = dimensions.split_off(dimensions.len().saturating_sub(order.len()));
        dimensions.extend(order.iter().rev().map(|&axis| of_layout.get(axis as usize).copied().flatten()));
    }
    let uses = ArrayUses::of(script, variable)?;
    let spans = match uses.other {
        Some(other) => Err(ObstacleKind::WholeUse.at(other)),
        None => parameter_spans(script, written_layout),
    };
    let text = script.text(layout).split_whitespace().collect::<Vec<_>>().join(" ");
    let module = script.callee(layout).and_then(|callee| callee.rfind('.')).map_or(0, |dot| dot + 1);
    let text = text.get(module..).unwrap_or(&text).to_owned();
    Some(PythonArray {
        name: script.text(variable).to_owned(),
        line: *lines(layout).start(),
        statements: uses.all.into_iter().map(|mention| lines(statement_around(mention))).collect(),
        element_bytes: element_bytes(script.text(script.definition(script.argument(call, 0, "element_ty")?))),
        dimensions,
        framework: ArrayFramework::Gluon(GluonLayout { text, swizzle, spans }),
    })
}

/// The expressions of [`SWIZZLE_PARAMETERS`], if `layout` is a `SwizzledSharedLayout`.
fn parameters<'a>(script: &Script<'a>, layout: Node<'a>) -> Option<[Node<'a>; 3]> {
    let parameter = |position: usize| script.argument(layout, position, SWIZZLE_PARAMETERS[position]);
    let is_swizzle = script.callee(layout)?.ends_with("SwizzledSharedLayout");
    if is_swizzle { Some([parameter(0)?, parameter(1)?, parameter(2)?]) } else { None }
}

fn swizzle<'a>(values: ScriptValues<'a, '_>, layout: Node<'a>) -> Option<(GluonSwizzle, Vec<u32>)> {
    let script = values.script;
    let constant = |node| values.constant(node).filter(|value| value.is_power_of_two());
    let [vec, per_phase, max_phase] = parameters(script, layout)?.map(constant);
    let order = items(script.definition(script.argument(layout, 3, "order")?))?;
    let order = order.into_iter().map(|axis| values.constant(axis)).collect::<Option<_>>()?;
    Some((GluonSwizzle { vec: vec?, per_phase: per_phase?, max_phase: max_phase? }, order))
}

fn parameter_spans<'a>(script: &Script<'a>, written_layout: Node<'a>) -> EditResult<[Range<FilePosition>; 3]> {
    let layout = script.definition(written_layout);
    if layout != written_layout {
        let scope = function_around(layout).unwrap_or(script.root);
        let is_other = |mention: &Node<'a>| *mention != written_layout && Some(*mention) != assigned_to(layout);
        if let Some(other) = script.mentions(scope, script.text(written_layout)).into_iter().find(is_other) {
            return Err(ObstacleKind::SharedLayout.at(other));
        }
    }
    let numbers = parameters(script, layout).filter(|nodes| nodes.iter().all(|node| node.kind() == "integer"));
    numbers.map(|nodes| nodes.map(span)).ok_or(ObstacleKind::Declaration.at(layout))
}

/// The uses of an array and of its views.
struct ArrayUses<'a> {
    /// Every mention, the declaration's too, since that may store a first value.
    all: Vec<Node<'a>>,
    /// A use that is no load and no store.
    other: Option<Node<'a>>,
}

impl<'a> ArrayUses<'a> {
    fn of(script: &Script<'a>, variable: Node<'a>) -> Option<Self> {
        let function = function_around(variable)?;
        let (mut uses, mut views) = (Self { all: Vec::new(), other: None }, vec![variable]);
        let mut next = 0;
        while let Some(&view) = views.get(next) {
            next += 1;
            for mention in script.mentions(function, script.text(view)) {
                uses.all.push(mention);
                let mut value = mention;
                while let Some((_, call)) = method_call(script, value).filter(|(method, _)| VIEWS.contains(method)) {
                    value = call;
                }
                let is_access = matches!(method_call(script, value), Some(("load" | "store", _)));
                match assigned_to(value) {
                    Some(name) if views.len() < MAX_VIEWS => views.push(name),
                    _ if is_access || views.contains(&mention) => {}
                    _ => uses.other = uses.other.or(Some(mention)),
                }
            }
        }
        Some(uses)
    }
}

/// The name of the method that is called on `object`, and the call.
fn method_call<'a>(script: &Script<'a>, object: Node<'a>) -> Option<(&'a str, Node<'a>)> {
    let attribute = object.parent().filter(|parent| parent.kind() == "attribute" && has_parent(*parent, &["call"]))?;
    Some((script.text(attribute.child_by_field_name("attribute")?), attribute.parent()?))
}
