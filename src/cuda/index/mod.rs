//! C integer expressions, to turn an index into lane addresses.

mod parse;
mod swizzle;
mod token;
mod tuple;
mod types;

use std::fmt;
use std::ops::Range;

use swizzle::SwizzleSpans;
pub use swizzle::{RULE_OF_SWIZZLE, swizzled};
pub use tuple::Tuple;
pub use types::{informal_type_bytes, type_bytes};

/// A fault, with the bytes of the expression at which it lies.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct IndexError {
    problem: String,
    source_text: String,
    span: Range<usize>,
}

impl IndexError {
    fn new((problem, span): SpannedProblem, text: &str) -> Self {
        Self { problem, source_text: text.to_owned(), span }
    }
}

impl fmt::Display for IndexError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = |span: Range<usize>| self.source_text.get(span).map_or(0, |text| text.chars().count());
        let (indent, marks) = (" ".repeat(width(0..self.span.start)), "^".repeat(width(self.span.clone()).max(1)));
        write!(f, "{}\n    {}\n    {indent}{marks}", self.problem, self.source_text)
    }
}

/// A problem and its place, before the text is attached.
type SpannedProblem = (String, Range<usize>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum IndexOperator {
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
enum IndexNode {
    Number(i64),
    Name(Range<usize>),
    Binary(IndexOperator, Box<[IndexNode; 2]>, Range<usize>),
    Choice(Box<[IndexNode; 3]>),
    /// Casts to 32 bits.
    Signed(Box<IndexNode>),
    Unsigned(Box<IndexNode>),
    /// B, M, S and the offset.
    Swizzle(Box<[IndexNode; 4]>, Range<usize>),
}

/// A parsed expression.
#[derive(Clone, Debug)]
pub struct IndexExpression {
    text: String,
    root: IndexNode,
    marks: SwizzleSpans,
}

/// Gives the value of a name, if it has one.
pub type NameLookup<'a> = &'a dyn Fn(&str) -> Option<i64>;

impl std::str::FromStr for IndexExpression {
    type Err = IndexError;

    fn from_str(text: &str) -> Result<Self, IndexError> {
        let text = text.replace(char::is_whitespace, " ");
        let (root, marks) = parse::parse(&text).map_err(|fault| IndexError::new(fault, &text))?;
        Ok(Self { text, root, marks })
    }
}

impl std::str::FromStr for Tuple<IndexExpression> {
    type Err = IndexError;

    /// The outermost brackets may be left out.
    fn from_str(text: &str) -> Result<Self, IndexError> {
        let text = text.replace(char::is_whitespace, " ");
        let spans = parse::tuple(&text).map_err(|fault| IndexError::new(fault, &text))?;
        spans.try_map(&|span| text[span.clone()].parse())
    }
}

impl fmt::Display for Tuple<IndexExpression> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.to_text(&|leaf| leaf.text().to_owned()))
    }
}

impl From<u32> for IndexExpression {
    fn from(number: u32) -> Self {
        Self { text: number.to_string(), root: IndexNode::Number(number.into()), marks: SwizzleSpans::default() }
    }
}

impl IndexExpression {
    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn evaluate(&self, names: NameLookup<'_>) -> Result<i64, IndexError> {
        self.value(&self.root, names).map_err(|fault| IndexError::new(fault, &self.text))
    }

    /// The factors by which it multiplies, where `constants` alone determine them: candidates for a row's length.
    pub fn factors(&self, constants: NameLookup<'_>) -> Vec<i64> {
        let (mut found, mut pending) = (Vec::new(), vec![&self.root]);
        while let Some(node) = pending.pop() {
            match node {
                IndexNode::Binary(..) if self.value(node, constants).is_ok() => {}
                IndexNode::Binary(operator, sides, _) => {
                    let [left, right] = sides.each_ref().map(|side| self.value(side, constants).ok());
                    match operator {
                        IndexOperator::Multiply => found.extend(left.or(right)),
                        IndexOperator::ShiftLeft => {
                            found.extend(right.filter(|bits| (0..32).contains(bits)).map(|bits| 1 << bits))
                        }
                        _ => {}
                    }
                    pending.extend(&**sides);
                }
                IndexNode::Choice(parts) => pending.extend(&**parts),
                IndexNode::Swizzle(parts, _) => pending.push(&parts[3]),
                IndexNode::Signed(inner) | IndexNode::Unsigned(inner) => pending.push(inner),
                IndexNode::Number(_) | IndexNode::Name(_) => {}
            }
        }
        found
    }

    fn value(&self, node: &IndexNode, names: NameLookup<'_>) -> Result<i64, SpannedProblem> {
        match node {
            IndexNode::Number(number) => Ok(*number),
            IndexNode::Name(span) => {
                let name = &self.text[span.clone()];
                names(name).ok_or_else(|| {
                    (format!("`{name}` has no value; give it one with --let {name}=VALUE"), span.clone())
                })
            }
            IndexNode::Signed(inner) => Ok((self.value(inner, names)? as i32).into()),
            IndexNode::Unsigned(inner) => Ok((self.value(inner, names)? as u32).into()),
            IndexNode::Choice(parts) => {
                self.value(&parts[if self.value(&parts[0], names)? != 0 { 1 } else { 2 }], names)
            }
            IndexNode::Swizzle(parts, span) => {
                let [bits, base, shift, offset] = parts.each_ref().map(|part| self.value(part, names));
                swizzled([bits?, base?, shift?], offset?).ok_or_else(|| (RULE_OF_SWIZZLE.into(), span.clone()))
            }
            IndexNode::Binary(operator, sides, span) => match (operator, self.value(&sides[0], names)?) {
                (IndexOperator::And, 0) => Ok(0),
                (IndexOperator::Or, left) if left != 0 => Ok(1),
                (_, left) => {
                    let right = self.value(&sides[1], names)?;
                    let by_zero = right == 0 && matches!(operator, IndexOperator::Divide | IndexOperator::Remainder);
                    apply(*operator, left, right).ok_or_else(|| {
                        (if by_zero { "division by zero" } else { "the result is out of range" }.into(), span.clone())
                    })
                }
            },
        }
    }
}

fn apply(operator: IndexOperator, left: i64, right: i64) -> Option<i64> {
    let shift = || u32::try_from(right).ok().filter(|&bits| bits < 63);
    Some(match operator {
        IndexOperator::Multiply => left.checked_mul(right)?,
        IndexOperator::Divide => left.checked_div(right)?,
        IndexOperator::Remainder => left.checked_rem(right)?,
        IndexOperator::Add => left.checked_add(right)?,
        IndexOperator::Subtract => left.checked_sub(right)?,
        IndexOperator::ShiftLeft => left.checked_mul(1 << shift()?)?,
        IndexOperator::ShiftRight => left >> shift()?,
        IndexOperator::Less => (left < right).into(),
        IndexOperator::LessOrEqual => (left <= right).into(),
        IndexOperator::Greater => (left > right).into(),
        IndexOperator::GreaterOrEqual => (left >= right).into(),
        IndexOperator::Equal => (left == right).into(),
        IndexOperator::NotEqual => (left != right).into(),
        IndexOperator::BitAnd => left & right,
        IndexOperator::BitXor => left ^ right,
        IndexOperator::BitOr => left | right,
        IndexOperator::And | IndexOperator::Or => (right != 0).into(),
        IndexOperator::Min => left.min(right),
        IndexOperator::Max => left.max(right),
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn value(text: &str) -> Result<i64, IndexError> {
        text.parse::<IndexExpression>()?.evaluate(&|name| matches!(name, "tx" | "threadIdx.x").then_some(5))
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
