//! Works out the least and the greatest value that an integer expression of a script can have.

use std::cell::Cell;

use tree_sitter::Node;

use super::script::{Binding, Script, children};
use crate::profile::{Dim3, LANES};

/// The most subexpressions that are looked at for one question. That also ends the search for a variable whose value
/// depends on itself.
const MAX_STEPS: u32 = 200;
/// Calls that give back the value of their argument.
const CONVERSIONS: [&str; 6] = ["int", "int32", "int64", "uint32", "uint64", "constexpr"];

/// The values from `low` to `high`, both included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bounds {
    pub low: i64,
    pub high: i64,
}

impl Bounds {
    fn exactly(value: i64) -> Self {
        Self { low: value, high: value }
    }

    fn below(end: i64) -> Self {
        Self { low: 0, high: end - 1 }
    }

    fn either(self, other: Self) -> Self {
        Self { low: self.low.min(other.low), high: self.high.max(other.high) }
    }

    fn constant(self) -> Option<i64> {
        (self.low == self.high).then_some(self.low)
    }

    /// The bounds of an operation that is monotonic in each operand.
    fn at_corners(self, other: Self, operation: fn(i64, i64) -> Option<i64>) -> Option<Self> {
        let corners = [(self.low, other.low), (self.low, other.high), (self.high, other.low), (self.high, other.high)];
        joined(corners.map(|(left, right)| operation(left, right).map(Self::exactly)))
    }
}

/// The bounds that hold all `parts`, if there are any and each is known.
fn joined(parts: impl IntoIterator<Item = Option<Bounds>>) -> Option<Bounds> {
    parts.into_iter().collect::<Option<Vec<_>>>()?.into_iter().reduce(Bounds::either)
}

/// What is known of the values in a script.
#[derive(Clone, Copy)]
pub struct ScriptValues<'a, 'b> {
    pub script: &'b Script<'a>,
    /// The block of the launch, which bounds `threadIdx`.
    pub block: Option<Dim3>,
    /// Whether a parameter is taken to have only the values that this script passes. Another script may pass others.
    pub follows_calls: bool,
}

impl<'a> ScriptValues<'a, '_> {
    pub fn bounds(self, node: Node<'a>) -> Option<Bounds> {
        Evaluation { values: self, steps: Cell::new(0) }.bounds(node)
    }

    /// The value of an expression, if it is a constant that is not negative.
    pub fn constant(self, node: Node<'a>) -> Option<u32> {
        self.bounds(node)?.constant()?.try_into().ok()
    }
}

/// One question to [`ScriptValues`], with the work that it has taken so far.
struct Evaluation<'a, 'b> {
    values: ScriptValues<'a, 'b>,
    steps: Cell<u32>,
}

impl<'a> Evaluation<'a, '_> {
    fn bounds(&self, node: Node<'a>) -> Option<Bounds> {
        self.steps.set(self.steps.get() + 1);
        if self.steps.get() > MAX_STEPS {
            return None;
        }
        let text = self.values.script.text(node);
        match node.kind() {
            "integer" => text.replace('_', "").parse().ok().map(Bounds::exactly),
            "parenthesized_expression" => self.bounds(*children(node).first()?),
            "identifier" => joined(self.values.script.bindings(node).into_iter().map(|how| self.bound_by(how, text))),
            "attribute" => self.built_in(text),
            "binary_operator" => self.operation(node),
            "call" if CONVERSIONS.contains(&self.values.script.callee(node)?.rsplit('.').next()?) => {
                self.bounds(self.values.script.argument(node, 0, "")?)
            }
            _ => None,
        }
    }

    fn bound_by(&self, binding: Binding<'a>, name: &str) -> Option<Bounds> {
        let script = self.values.script;
        match binding {
            Binding::Value(value) => self.bounds(value),
            Binding::Loop(sequence) if script.callee(sequence) == Some("range") => {
                self.range(&children(sequence.child_by_field_name("arguments")?))
            }
            Binding::Parameter(parameter) if self.values.follows_calls => {
                joined(script.arguments_for(parameter, name)?.into_iter().map(|argument| self.bounds(argument)))
            }
            Binding::Loop(_) | Binding::Parameter(_) | Binding::Other => None,
        }
    }

    /// The bounds of the items of `range` with these arguments.
    fn range(&self, arguments: &[Node<'a>]) -> Option<Bounds> {
        let (start, end, step) = match *arguments {
            [end] => (Bounds::exactly(0), end, Bounds::exactly(1)),
            [start, end] => (self.bounds(start)?, end, Bounds::exactly(1)),
            [start, end, step] => (self.bounds(start)?, end, self.bounds(step).filter(|step| step.low > 0)?),
            _ => return None,
        };
        let mut high = self.bounds(end)?.high.checked_sub(1)?.max(start.low);
        if let (Some(start), Some(step)) = (start.constant(), step.constant()) {
            high -= high.checked_sub(start)? % step;
        }
        Some(Bounds { low: start.low, high })
    }

    /// The bounds of `cuda.threadIdx.x` and the like.
    fn built_in(&self, text: &str) -> Option<Bounds> {
        let mut parts = text.rsplit('.');
        let (last, variable) = (parts.next()?, parts.next()?);
        if last == "laneid" {
            return Some(Bounds::below(LANES as i64));
        }
        let size = self.values.block?.0[["x", "y", "z"].iter().position(|&axis| axis == last)?].into();
        match variable {
            "threadIdx" => Some(Bounds::below(size)),
            "blockDim" => Some(Bounds::exactly(size)),
            _ => None,
        }
    }

    fn operation(&self, node: Node<'a>) -> Option<Bounds> {
        let operator = node.child_by_field_name("operator")?.kind();
        let right = self.bounds(node.child_by_field_name("right")?);
        let left = self.bounds(node.child_by_field_name("left")?);
        let natural = |bounds: Option<Bounds>| bounds.filter(|bounds| bounds.low >= 0);
        let positive = right.filter(|right| right.low > 0);
        match operator {
            "+" => left?.at_corners(right?, i64::checked_add),
            "-" => left?.at_corners(right?, i64::checked_sub),
            "*" => left?.at_corners(right?, i64::checked_mul),
            "//" => left?.at_corners(positive?, i64::checked_div_euclid),
            "<<" => left?.at_corners(right?, |value, bits| value.checked_mul(power_of_two(bits)?)),
            ">>" => left?.at_corners(right?, |value, bits| value.checked_div_euclid(power_of_two(bits)?)),
            // In Python a remainder has the sign of the divisor.
            "%" => Some(Bounds::below(positive?.high)),
            "&" => Some(Bounds { low: 0, high: natural(right).or(natural(left))?.high }),
            "^" | "|" => {
                let highest = natural(left)?.high.max(natural(right)?.high);
                power_of_two(highest.checked_ilog2().map_or(0, |bit| bit + 1).into()).map(Bounds::below)
            }
            _ => None,
        }
    }
}

fn power_of_two(exponent: i64) -> Option<i64> {
    2_i64.checked_pow(exponent.try_into().ok()?)
}

/// The size of an element whose type is written as `float32`, `"float32"`, `np.int8` or `gl.float8e5`.
pub fn element_bytes(dtype: &str) -> Option<u32> {
    let name = dtype.trim_matches(['"', '\'']).rsplit('.').next()?;
    let bits = ["float", "bfloat", "int", "uint", "complex"].iter().find_map(|kind| name.strip_prefix(kind))?;
    let bits: u32 = bits.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()?;
    [8, 16, 32, 64, 128].contains(&bits).then_some(bits / 8)
}
