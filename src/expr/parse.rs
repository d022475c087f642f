//! Tokens to a tree, by precedence climbing.

use std::ops::Range;

use super::token::{Token, tokens};
use super::{Binary, Fault, Node};

const MAX_BYTES: usize = 1000;
const MAX_DEPTH: u32 = 64;

/// The loosest first.
const LEVELS: [&[(&str, Binary)]; 10] = [
    &[("||", Binary::Or)],
    &[("&&", Binary::And)],
    &[("|", Binary::BitOr)],
    &[("^", Binary::BitXor)],
    &[("&", Binary::BitAnd)],
    &[("==", Binary::Equal), ("!=", Binary::NotEqual)],
    &[("<", Binary::Less), ("<=", Binary::LessOrEqual), (">", Binary::Greater), (">=", Binary::GreaterOrEqual)],
    &[("<<", Binary::ShiftLeft), (">>", Binary::ShiftRight)],
    &[("+", Binary::Add), ("-", Binary::Subtract)],
    &[("*", Binary::Multiply), ("/", Binary::Divide), ("%", Binary::Remainder)],
];

pub fn parse(text: &str) -> Result<Node, Fault> {
    if text.len() > MAX_BYTES {
        return Err((format!("the expression is longer than {MAX_BYTES} bytes"), 0..0));
    }
    let mut parser = Parser { tokens: tokens(text)?, at: 0, depth: 0 };
    let root = parser.choice()?;
    match parser.next() {
        (Token::End, _) => Ok(root),
        (_, span) => Err(("expected an operator".into(), span)),
    }
}

struct Parser<'a> {
    tokens: Vec<(Token<'a>, Range<usize>)>,
    at: usize,
    depth: u32,
}

fn unsigned(node: Node) -> Node {
    if let Node::Unsigned(_) = node { node } else { Node::Unsigned(Box::new(node)) }
}

/// As in C, one unsigned operand makes the other unsigned, and the result too unless it is a truth value.
fn binary(operator: Binary, left: Node, right: Node, span: Range<usize>) -> Node {
    use Binary::*;
    let node = |sides| Node::Binary(operator, Box::new(sides), span);
    match (operator, [&left, &right].map(|side| matches!(side, Node::Unsigned(_)))) {
        (And | Or, _) | (ShiftLeft | ShiftRight, [false, _]) | (_, [false, false]) => node([left, right]),
        (Less | LessOrEqual | Greater | GreaterOrEqual | Equal | NotEqual, _) => node([left, right].map(unsigned)),
        _ => unsigned(node([left, right].map(unsigned))),
    }
}

impl<'a> Parser<'a> {
    fn peek(&self) -> (Token<'a>, Range<usize>) {
        self.tokens[self.at.min(self.tokens.len() - 1)].clone()
    }

    fn next(&mut self) -> (Token<'a>, Range<usize>) {
        let token = self.peek();
        self.at += 1;
        token
    }

    fn accept(&mut self, symbol: &'static str) -> bool {
        let found = self.peek().0 == Token::Symbol(symbol);
        self.at += usize::from(found);
        found
    }

    fn expect(&mut self, symbol: &'static str) -> Result<(), Fault> {
        if self.accept(symbol) { Ok(()) } else { Err((format!("expected `{symbol}`"), self.peek().1)) }
    }

    fn nested(&mut self, rule: fn(&mut Self) -> Result<Node, Fault>) -> Result<Node, Fault> {
        if self.depth == MAX_DEPTH {
            return Err((format!("the expression is nested more than {MAX_DEPTH} deep"), self.peek().1));
        }
        self.depth += 1;
        let node = rule(self);
        self.depth -= 1;
        node
    }

    fn choice(&mut self) -> Result<Node, Fault> {
        let condition = self.operators(0)?;
        if !self.accept("?") {
            return Ok(condition);
        }
        let if_true = self.nested(Self::choice)?;
        self.expect(":")?;
        Ok(Node::Choice(Box::new([condition, if_true, self.nested(Self::choice)?])))
    }

    /// A run of operators from level `loosest` on.
    fn operators(&mut self, loosest: usize) -> Result<Node, Fault> {
        let mut left = self.operand()?;
        loop {
            let (token, span) = self.peek();
            let in_level = |(level, operators): (usize, &&[(&'static str, Binary)])| {
                operators
                    .iter()
                    .find(|(symbol, _)| token == Token::Symbol(symbol))
                    .map(|&(_, operator)| (level, operator))
            };
            let Some((level, operator)) = LEVELS.iter().enumerate().skip(loosest).find_map(in_level) else {
                return Ok(left);
            };
            self.at += 1;
            left = binary(operator, left, self.operators(level + 1)?, span);
        }
    }

    fn operand(&mut self) -> Result<Node, Fault> {
        let (token, span) = self.next();
        let (operator, left) = match token {
            Token::Number(number) => return Ok(Node::Number(number)),
            Token::Unsigned(number) => return Ok(unsigned(Node::Number(number))),
            Token::Name(name @ ("min" | "max")) if self.accept("(") => {
                let left = self.nested(Self::choice)?;
                self.expect(",")?;
                let node = binary(
                    if name == "min" { Binary::Min } else { Binary::Max },
                    left,
                    self.nested(Self::choice)?,
                    span,
                );
                return self.expect(")").map(|()| node);
            }
            Token::Name(_) => return Ok(Node::Name(span)),
            Token::Symbol("(") if matches!(self.peek().0, Token::Name("int" | "unsigned" | "uint32_t" | "size_t")) => {
                let cast = match self.next().0 {
                    Token::Name("int") => |node| Node::Signed(Box::new(node)),
                    Token::Name("size_t") => |node| node,
                    _ => unsigned,
                };
                self.at += usize::from(self.peek().0 == Token::Name("int"));
                self.expect(")")?;
                return self.nested(Self::operand).map(cast);
            }
            Token::Symbol("(") => {
                let inner = self.nested(Self::choice)?;
                return self.expect(")").map(|()| inner);
            }
            Token::Symbol("+") => (Binary::Add, 0),
            Token::Symbol("-") => (Binary::Subtract, 0),
            Token::Symbol("~") => (Binary::BitXor, -1),
            Token::Symbol("!") => (Binary::Equal, 0),
            Token::Symbol(_) | Token::End => return Err(("expected a number, a name or `(`".into(), span)),
        };
        Ok(binary(operator, Node::Number(left), self.nested(Self::operand)?, span))
    }
}
