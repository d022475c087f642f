//! C integer expressions, to turn an index into lane addresses.

mod parse;
mod swizzle;
mod token;
mod tuple;
mod types;

use std::fmt;
use std::ops::Range;

use swizzle::Marks;
pub use swizzle::{RULE_OF_SWIZZLE, swizzled};
pub use tuple::Tuple;
pub use types::{informal_type_bytes, type_bytes};

/// A fault, with the bytes of the expression at which it lies.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct ExprError {
    problem: String,
    source_text: String,
    span: Range<usize>,
}

impl ExprError {
    fn new((problem, span): Fault, text: &str) -> Self {
        Self { problem, source_text: text.to_owned(), span }
    }
}

impl fmt::Display for ExprError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = |span: Range<usize>| self.source_text.get(span).map_or(0, |text| text.chars().count());
        let (indent, marks) = (" ".repeat(width(0..self.span.start)), "^".repeat(width(self.span.clone()).max(1)));
        write!(f, "{}\n    {}\n    {indent}{marks}", self.problem, self.source_text)
    }
}

/// A problem and its place, before the text is attached.
type Fault = (String, Range<usize>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Binary {
    Multiply,
    Divide,
    Remainder,
    Add,
    Subtract,
    ShiftLeft,
    ShiftRight,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Equal,
    NotEqual,
    BitAnd,
    BitXor,
    BitOr,
    And,
    Or,
    Min,
    Max,
}

#[derive(Clone, Debug)]
enum Node {
    Number(i64),
    Name(Range<usize>),
    Binary(Binary, Box<[Node; 2]>, Range<usize>),
    Choice(Box<[Node; 3]>),
    /// Casts to 32 bits.
    Signed(Box<Node>),
    Unsigned(Box<Node>),
    /// B, M, S and the offset.
    Swizzle(Box<[Node; 4]>, Range<usize>),
}

/// A parsed expression.
#[derive(Clone, Debug)]
pub struct Expr {
    text: String,
    root: Node,
    marks: Marks,
}

/// Gives the value of a name, if it has one.
pub type Names<'a> = &'a dyn Fn(&str) -> Option<i64>;

impl std::str::FromStr for Expr {
    type Err = ExprError;

    fn from_str(text: &str) -> Result<Self, ExprError> {
        let text = text.replace(char::is_whitespace, " ");
        let (root, marks) = parse::parse(&text).map_err(|fault| ExprError::new(fault, &text))?;
        Ok(Self { text, root, marks })
    }
}

impl std::str::FromStr for Tuple<Expr> {
    type Err = ExprError;

    /// The outermost brackets may be left out.
    fn from_str(text: &str) -> Result<Self, ExprError> {
        let text = text.replace(char::is_whitespace, " ");
        let spans = parse::tuple(&text).map_err(|fault| ExprError::new(fault, &text))?;
        spans.try_map(&|span| text[span.clone()].parse())
    }
}

impl fmt::Display for Tuple<Expr> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.to_text(&|leaf| leaf.text().to_owned()))
    }
}

impl From<u32> for Expr {
    fn from(number: u32) -> Self {
        Self { text: number.to_string(), root: Node::Number(number.into()), marks: Marks::default() }
    }
}

impl Expr {
    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn evaluate(&self, names: Names<'_>) -> Result<i64, ExprError> {
        self.value(&self.root, names).map_err(|fault| ExprError::new(fault, &self.text))
    }

    /// The factors by which it multiplies, where `constants` alone determine them: candidates for a row's length.
    pub fn factors(&self, constants: Names<'_>) -> Vec<i64> {
        let (mut found, mut pending) = (Vec::new(), vec![&self.root]);
        while let Some(node) = pending.pop() {
            match node {
                Node::Binary(..) if self.value(node, constants).is_ok() => {}
                Node::Binary(operator, sides, _) => {
                    let [left, right] = sides.each_ref().map(|side| self.value(side, constants).ok());
                    match operator {
                        Binary::Multiply => found.extend(left.or(right)),
                        Binary::ShiftLeft => {
                            found.extend(right.filter(|bits| (0..32).contains(bits)).map(|bits| 1 << bits))
                        }
                        _ => {}
                    }
                    pending.extend(&**sides);
                }
                Node::Choice(parts) => pending.extend(&**parts),
                Node::Swizzle(parts, _) => pending.push(&parts[3]),
                Node::Signed(inner) | Node::Unsigned(inner) => pending.push(inner),
                Node::Number(_) | Node::Name(_) => {}
            }
        }
        found
    }

    fn value(&self, node: &Node, names: Names<'_>) -> Result<i64, Fault> {
        match node {
            Node::Number(number) => Ok(*number),
            Node::Name(span) => {
                let name = &self.text[span.clone()];
                names(name).ok_or_else(|| {
                    (format!("`{name}` has no value; give it one with --let {name}=VALUE"), span.clone())
                })
            }
            Node::Signed(inner) => Ok((self.value(inner, names)? as i32).into()),
            Node::Unsigned(inner) => Ok((self.value(inner, names)? as u32).into()),
            Node::Choice(parts) => self.value(&parts[if self.value(&parts[0], names)? != 0 { 1 } else { 2 }], names),
            Node::Swizzle(parts, span) => {
                let [bits, base, shift, offset] = parts.each_ref().map(|part| self.value(part, names));
                swizzled([bits?, base?, shift?], offset?).ok_or_else(|| (RULE_OF_SWIZZLE.into(), span.clone()))
            }
            Node::Binary(operator, sides, span) => match (operator, self.value(&sides[0], names)?) {
                (Binary::And, 0) => Ok(0),
                (Binary::Or, left) if left != 0 => Ok(1),
                (_, left) => {
                    let right = self.value(&sides[1], names)?;
                    let by_zero = right == 0 && matches!(operator, Binary::Divide | Binary::Remainder);
                    apply(*operator, left, right).ok_or_else(|| {
                        (if by_zero { "division by zero" } else { "the result is out of range" }.into(), span.clone())
                    })
                }
            },
        }
    }
}

fn apply(operator: Binary, left: i64, right: i64) -> Option<i64> {
    let shift = || u32::try_from(right).ok().filter(|&bits| bits < 63);
    Some(match operator {
        Binary::Multiply => left.checked_mul(right)?,
        Binary::Divide => left.checked_div(right)?,
        Binary::Remainder => left.checked_rem(right)?,
        Binary::Add => left.checked_add(right)?,
        Binary::Subtract => left.checked_sub(right)?,
        Binary::ShiftLeft => left.checked_mul(1 << shift()?)?,
        Binary::ShiftRight => left >> shift()?,
        Binary::Less => (left < right).into(),
        Binary::LessOrEqual => (left <= right).into(),
        Binary::Greater => (left > right).into(),
        Binary::GreaterOrEqual => (left >= right).into(),
        Binary::Equal => (left == right).into(),
        Binary::NotEqual => (left != right).into(),
        Binary::BitAnd => left & right,
        Binary::BitXor => left ^ right,
        Binary::BitOr => left | right,
        Binary::And | Binary::Or => (right != 0).into(),
        Binary::Min => left.min(right),
        Binary::Max => left.max(right),
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn value(text: &str) -> Result<i64, ExprError> {
        text.parse::<Expr>()?.evaluate(&|name| matches!(name, "tx" | "threadIdx.x").then_some(5))
    }

    #[test]
    fn follows_c() {
        for (text, expected) in [
            ("1 + 2 * 3", 7),
            ("1 << 2 + 1", 8),
            ("6 & 3 ^ 1 | 8", 11),
            ("-7 / 2", -3),
            ("-7 % 4", -3),
            ("~tx & 0xfu", 10),
            ("tx < 6 ? 1 : tx > 9 ? 2 : 3", 1),
            ("0 && 1 / 0", 0),
            ("min(tx, 3) + max(1, 2)", 5),
            ("!tx == 0", 1),
            ("10 - 3 - 2", 5),
            ("(int)threadIdx.x * 010", 40),
            ("0b11", 3),
            ("tx - 6 < 8u", 0),
            ("(unsigned int)(tx - 6) % 32", 31),
            ("(int)(tx - 6u) / 1", -1),
            ("-8 >> 1u", -4),
            ("Swizzle<2,0,2>(tx * 2)", 8),
            ("cute::Swizzle<1,1,1>::apply(tx)", 7),
            ("Sw<_1,0,1+1>{}(tx) + Swizzle<0,0,0>()(_16)", 20),
        ] {
            assert_eq!(value(text), Ok(expected), "{text}");
        }
    }

    #[test]
    fn errors_point_at_the_place() {
        assert_eq!(
            value("tx * * 2").unwrap_err().to_string(),
            "expected a number, a name or `(`\n    tx * * 2\n         ^"
        );
        assert!(value("tx + pitch").unwrap_err().to_string().ends_with("\n         ^^^^^"));
        assert!(value("4 / (tx - 5)").unwrap_err().to_string().starts_with("division by zero"));
        assert!(value(&"(".repeat(400)).unwrap_err().to_string().contains("deep"));
        assert!(value(&"1+".repeat(9000)).unwrap_err().to_string().contains("longer"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn an_error_marks_bytes_of_its_text(text in "(tx|min|Sw<|cute::|\\{\\}|[-+*/%<>=!~&|^?:(),é 0-9x]|9223372036854775807){0,24}") {
            if let Err(error) = value(&text) {
                prop_assert!(error.source_text.get(error.span).is_some());
            }
        }
    }
}
