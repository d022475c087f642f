//! Tokens to a tree, by precedence climbing.

use std::ops::Range;

use super::swizzle::SwizzleSpans;
use super::token::{IndexToken, tokens};
use super::tuple::Tuple;
use super::{IndexNode, IndexOperator, SpannedProblem};

const MAX_BYTES: usize = 1000;
const MAX_DEPTH: u32 = 64;

/// The level from which no operator can be taken for the end of a template's arguments.
const SUMS: usize = 8;

/// The loosest first.
const LEVELS: [&[(&str, IndexOperator)]; 10] = [
    &[("||", IndexOperator::Or)],
    &[("&&", IndexOperator::And)],
    &[("|", IndexOperator::BitOr)],
    &[("^", IndexOperator::BitXor)],
    &[("&", IndexOperator::BitAnd)],
    &[("==", IndexOperator::Equal), ("!=", IndexOperator::NotEqual)],
    &[
        ("<", IndexOperator::Less),
        ("<=", IndexOperator::LessOrEqual),
        (">", IndexOperator::Greater),
        (">=", IndexOperator::GreaterOrEqual),
    ],
    &[("<<", IndexOperator::ShiftLeft), (">>", IndexOperator::ShiftRight)],
    &[("+", IndexOperator::Add), ("-", IndexOperator::Subtract)],
    &[("*", IndexOperator::Multiply), ("/", IndexOperator::Divide), ("%", IndexOperator::Remainder)],
];

pub fn parse(text: &str) -> Result<(IndexNode, SwizzleSpans), SpannedProblem> {
    if text.len() > MAX_BYTES {
        return Err(too_long());
    }
    let mut parser = IndexParser::new(text)?;
    let root = parser.choice()?;
    parser.end()?;
    Ok((root, parser.marks))
}

/// The bytes of each expression in a nested list.
pub fn tuple(text: &str) -> Result<Tuple<Range<usize>>, SpannedProblem> {
    let mut parser = IndexParser::new(text)?;
    let mut parts = parser.list()?;
    parser.end()?;
    Ok(if parts.len() == 1 { parts.remove(0) } else { Tuple::Many(parts) })
}

fn too_long() -> SpannedProblem {
    (format!("the expression is longer than {MAX_BYTES} bytes"), 0..0)
}

struct IndexParser<'a> {
    tokens: Vec<(IndexToken<'a>, Range<usize>)>,
    at: usize,
    depth: u32,
    marks: SwizzleSpans,
}

fn unsigned(node: IndexNode) -> IndexNode {
    if let IndexNode::Unsigned(_) = node { node } else { IndexNode::Unsigned(Box::new(node)) }
}

/// As in C, one unsigned operand makes the other unsigned, and the result too unless it is a truth value.
fn binary(operator: IndexOperator, left: IndexNode, right: IndexNode, span: Range<usize>) -> IndexNode {
    use IndexOperator::*;
    let node = |sides| IndexNode::Binary(operator, Box::new(sides), span);
    match (operator, [&left, &right].map(|side| matches!(side, IndexNode::Unsigned(_)))) {
        (And | Or, _) | (ShiftLeft | ShiftRight, [false, _]) | (_, [false, false]) => node([left, right]),
        (Less | LessOrEqual | Greater | GreaterOrEqual | Equal | NotEqual, _) => node([left, right].map(unsigned)),
        _ => unsigned(node([left, right].map(unsigned))),
    }
}

impl<'a> IndexParser<'a> {
    fn new(text: &'a str) -> Result<Self, SpannedProblem> {
        Ok(Self { tokens: tokens(text)?, at: 0, depth: 0, marks: SwizzleSpans::default() })
    }

    fn end(&self) -> Result<(), SpannedProblem> {
        match self.peek() {
            (IndexToken::End, _) => Ok(()),
            (_, span) => Err(("expected an operator".into(), span)),
        }
    }

    /// The bytes from `start` to the end of the last token taken.
    fn since(&self, start: usize) -> Range<usize> {
        start..self.tokens[self.at.min(self.tokens.len()) - 1].1.end
    }

    fn peek(&self) -> (IndexToken<'a>, Range<usize>) {
        self.tokens[self.at.min(self.tokens.len() - 1)].clone()
    }

    fn next(&mut self) -> (IndexToken<'a>, Range<usize>) {
        let token = self.peek();
        self.at += 1;
        token
    }

    fn accept(&mut self, symbol: &'static str) -> bool {
        let found = self.peek().0 == IndexToken::Symbol(symbol);
        self.at += usize::from(found);
        found
    }

    fn expect(&mut self, symbol: &'static str) -> Result<(), SpannedProblem> {
        if self.accept(symbol) { Ok(()) } else { Err((format!("expected `{symbol}`"), self.peek().1)) }
    }

    fn nested<T>(&mut self, rule: fn(&mut Self) -> Result<T, SpannedProblem>) -> Result<T, SpannedProblem> {
        if self.depth == MAX_DEPTH {
            return Err((format!("the expression is nested more than {MAX_DEPTH} deep"), self.peek().1));
        }
        self.depth += 1;
        let node = rule(self);
        self.depth -= 1;
        node
    }

    fn list(&mut self) -> Result<Vec<Tuple<Range<usize>>>, SpannedProblem> {
        let mut parts = vec![self.item()?];
        while self.accept(",") {
            parts.push(self.item()?);
        }
        Ok(parts)
    }

    /// Brackets make a list only if a comma stands in them.
    fn item(&mut self) -> Result<Tuple<Range<usize>>, SpannedProblem> {
        let (first, start) = (self.at, self.peek().1.start);
        if self.accept("(") {
            let parts = self.nested(Self::list)?;
            if !matches!(parts[..], [Tuple::One(_)]) {
                return self.expect(")").map(|()| Tuple::Many(parts));
            }
            self.at = first;
        }
        self.choice()?;
        Ok(Tuple::One(self.since(start)))
    }

    fn choice(&mut self) -> Result<IndexNode, SpannedProblem> {
        let condition = self.operators(0)?;
        if !self.accept("?") {
            return Ok(condition);
        }
        let if_true = self.nested(Self::choice)?;
        self.expect(":")?;
        Ok(IndexNode::Choice(Box::new([condition, if_true, self.nested(Self::choice)?])))
    }

    /// A run of operators from level `loosest` on.
    fn operators(&mut self, loosest: usize) -> Result<IndexNode, SpannedProblem> {
        let start = self.peek().1.start;
        let mut left = self.operand()?;
        loop {
            let (token, span) = self.peek();
            let in_level = |(level, operators): (usize, &&[(&'static str, IndexOperator)])| {
                operators
                    .iter()
                    .find(|(symbol, _)| token == IndexToken::Symbol(symbol))
                    .map(|&(_, operator)| (level, operator))
            };
            let Some((level, operator)) = LEVELS.iter().enumerate().skip(loosest).find_map(in_level) else {
                return Ok(left);
            };
            let left_bytes = self.since(start);
            if left_bytes.len() > MAX_BYTES {
                return Err(too_long());
            }
            self.at += 1;
            let right_start = self.peek().1.start;
            left = binary(operator, left, self.operators(level + 1)?, span);
            if operator == IndexOperator::BitXor {
                self.marks.xors.push([left_bytes, self.since(right_start)]);
            }
        }
    }

    fn starts_swizzle(&self) -> bool {
        let token = |ahead: usize| self.tokens.get(self.at + ahead).map(|(token, _)| *token);
        match token(0) {
            Some(IndexToken::Name("Swizzle" | "Sw")) => token(1) == Some(IndexToken::Symbol("<")),
            Some(IndexToken::Name("cute")) => token(1) == Some(IndexToken::Symbol("::")),
            _ => false,
        }
    }

    /// `Swizzle<B,M,S>`, then `{}`, `()`, `::apply` or nothing, and the offset in brackets.
    fn swizzle(&mut self) -> Result<IndexNode, SpannedProblem> {
        let start = self.peek().1.start;
        if self.peek().0 == IndexToken::Name("cute") {
            self.at += 2;
        }
        if let (IndexToken::Name("Swizzle" | "Sw"), _) = self.peek() {
            self.at += 1;
        }
        let mut parameter = |before| self.expect(before).and_then(|()| self.operators(SUMS));
        let [bits, base, shift] = [parameter("<")?, parameter(",")?, parameter(",")?];
        self.expect(">")?;
        let call = self.tokens.get(self.at..self.at + 2).map(|pair| [pair[0].0, pair[1].0]);
        match call {
            Some([IndexToken::Symbol("{}"), _]) => self.at += 1,
            Some(
                [IndexToken::Symbol("("), IndexToken::Symbol(")")]
                | [IndexToken::Symbol("::"), IndexToken::Name("apply")],
            ) => self.at += 2,
            _ => {}
        }
        let name = self.since(start);
        self.marks.calls.push(name.clone());
        self.expect("(")?;
        let offset = self.choice()?;
        self.expect(")").map(|()| IndexNode::Swizzle(Box::new([bits, base, shift, offset]), name))
    }

    fn operand(&mut self) -> Result<IndexNode, SpannedProblem> {
        if self.starts_swizzle() {
            return self.nested(Self::swizzle);
        }
        let (token, span) = self.next();
        let (operator, left) = match token {
            IndexToken::Number(number) => return Ok(IndexNode::Number(number)),
            IndexToken::Unsigned(number) => return Ok(unsigned(IndexNode::Number(number))),
            IndexToken::Name(name @ ("min" | "max")) if self.accept("(") => {
                let left = self.nested(Self::choice)?;
                self.expect(",")?;
                let node = binary(
                    if name == "min" { IndexOperator::Min } else { IndexOperator::Max },
                    left,
                    self.nested(Self::choice)?,
                    span,
                );
                return self.expect(")").map(|()| node);
            }
            IndexToken::Name(_) => return Ok(IndexNode::Name(span)),
            IndexToken::Symbol("(")
                if matches!(self.peek().0, IndexToken::Name("int" | "unsigned" | "uint32_t" | "size_t")) =>
            {
                let cast = match self.next().0 {
                    IndexToken::Name("int") => |node| IndexNode::Signed(Box::new(node)),
                    IndexToken::Name("size_t") => |node| node,
                    _ => unsigned,
                };
                self.at += usize::from(self.peek().0 == IndexToken::Name("int"));
                self.expect(")")?;
                return self.nested(Self::operand).map(cast);
            }
            IndexToken::Symbol("(") => {
                let inner = self.nested(Self::choice)?;
                return self.expect(")").map(|()| inner);
            }
            IndexToken::Symbol("+") => (IndexOperator::Add, 0),
            IndexToken::Symbol("-") => (IndexOperator::Subtract, 0),
            IndexToken::Symbol("~") => (IndexOperator::BitXor, -1),
            IndexToken::Symbol("!") => (IndexOperator::Equal, 0),
            IndexToken::Symbol(_) | IndexToken::End => return Err(("expected a number, a name or `(`".into(), span)),
        };
        Ok(binary(operator, IndexNode::Number(left), self.nested(Self::operand)?, span))
    }
}
