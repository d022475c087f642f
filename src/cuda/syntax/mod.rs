//! The part of CUDA C++ that addresses are made of. All else is opaque, and keeps only its tokens.

mod declarations;
mod expressions;
mod lowering;
mod statements;

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use strum::{Display, EnumString};

use self::lowering::Lowering;
use super::preprocessor::{PreprocessedText, TokenRange};

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, Display)]
pub enum Operator {
    #[strum(serialize = "*")]
    Multiply,
    #[strum(serialize = "/")]
    Divide,
    #[strum(serialize = "%")]
    Remainder,
    #[strum(serialize = "+")]
    Add,
    #[strum(serialize = "-")]
    Subtract,
    #[strum(serialize = "<<")]
    ShiftLeft,
    #[strum(serialize = ">>")]
    ShiftRight,
    #[strum(serialize = "<")]
    Less,
    #[strum(serialize = "<=")]
    LessOrEqual,
    #[strum(serialize = ">")]
    Greater,
    #[strum(serialize = ">=")]
    GreaterOrEqual,
    #[strum(serialize = "==")]
    Equal,
    #[strum(serialize = "!=")]
    NotEqual,
    #[strum(serialize = "&")]
    BitAnd,
    #[strum(serialize = "^")]
    BitXor,
    #[strum(serialize = "|")]
    BitOr,
    #[strum(serialize = "&&")]
    And,
    #[strum(serialize = "||")]
    Or,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString)]
pub enum UnaryOperator {
    #[strum(serialize = "*")]
    Dereference,
    #[strum(serialize = "&")]
    AddressOf,
    #[strum(serialize = "+")]
    Plus,
    #[strum(serialize = "-")]
    Negate,
    #[strum(serialize = "!")]
    Not,
    #[strum(serialize = "~")]
    Complement,
}

#[derive(Clone, Debug)]
pub struct Expression {
    pub tokens: TokenRange,
    pub form: ExpressionKind,
}

#[derive(Clone, Debug)]
pub enum ExpressionKind {
    Integer(i64),
    Null,
    Name(Name),
    Bracketed(Box<Expression>),
    Unary(UnaryOperator, Box<Expression>),
    Binary(Operator, Box<[Expression; 2]>),
    /// `++` and `--` assign too, with no right side.
    Assignment {
        operator: Option<Operator>,
        target: Box<Expression>,
        value: Option<Box<Expression>>,
    },
    Conditional(Box<[Expression; 3]>),
    Comma(Box<[Expression; 2]>),
    Subscript(Box<[Expression; 2]>),
    Member {
        object: Box<Expression>,
        name: String,
        is_through_pointer: bool,
    },
    Call {
        callee: Box<Expression>,
        arguments: Vec<Expression>,
    },
    Launch(Box<KernelLaunch>),
    Cast(Box<TypeName>, Box<Expression>),
    SizeOf(Box<TypeOrValue>),
    List(Vec<Expression>),
    Lambda(Arc<FunctionDefinition>),
    Assembly {
        text: String,
        outputs: Vec<Expression>,
        inputs: Vec<Expression>,
    },
    Opaque,
}

#[derive(Clone, Debug)]
pub struct KernelLaunch {
    pub kernel: Name,
    /// What stands between `<<<` and `>>>`.
    pub configuration: Vec<Expression>,
    pub arguments: Vec<Expression>,
}

#[derive(Clone, Debug)]
pub struct Name {
    /// With its scope and its template arguments.
    pub tokens: TokenRange,
    pub scope: Option<Box<Name>>,
    pub text: String,
    pub arguments: Option<Vec<TypeOrValue>>,
}

/// A bare name may be either, whichever this says.
#[derive(Clone, Debug)]
pub enum TypeOrValue {
    Type(TypeName),
    Value(Expression),
}

#[derive(Clone, Debug)]
pub struct TypeName {
    pub base: BaseType,
    /// In the order in which they wrap the base.
    pub wrappers: Vec<TypeWrapper>,
}

#[derive(Clone, Debug)]
pub enum BaseType {
    Named(Name),
    Record(Arc<Record>),
    Auto,
    Unknown,
}

#[derive(Clone, Debug)]
pub enum TypeWrapper {
    Pointer,
    Reference,
    Array(Option<Expression>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    Plain,
    /// `const` or `constexpr`.
    Constant,
    /// A constant that belongs to a struct and not to its objects, or to an enum.
    StaticConstant,
    Shared,
    /// `extern __shared__`
    Dynamic,
    /// The name is that of a type.
    Alias,
}

/// One name of a declaration.
#[derive(Clone, Debug)]
pub struct Declarator {
    pub name: String,
    pub name_tokens: TokenRange,
    /// The name with its stars and brackets.
    pub tokens: TokenRange,
    /// The type that all names of the declaration share, and the whole of it.
    pub type_tokens: TokenRange,
    pub statement: TokenRange,
    pub storage: Storage,
    /// The operand of each `alignas` or `aligned` attribute.
    pub alignments: Vec<TypeOrValue>,
    pub type_name: TypeName,
    pub value: Option<Expression>,
}

#[derive(Clone, Debug)]
pub struct Statement {
    pub tokens: TokenRange,
    pub action: StatementKind,
}

#[derive(Clone, Debug)]
pub enum StatementKind {
    Block(Vec<Statement>),
    Declare(Vec<Declarator>),
    Evaluate(Expression),
    If {
        condition: Expression,
        then: Box<Statement>,
        otherwise: Option<Box<Statement>>,
    },
    Loop(Box<LoopStatement>),
    /// Statements that may each be skipped.
    Switch {
        value: Expression,
        cases: Vec<Statement>,
    },
    Return(Option<Expression>),
    /// `break` or `continue`
    Leave,
    /// A statement that was not understood, but whose own names end with it.
    Opaque,
    /// One that does not parse, and so may declare any name that it mentions.
    Faulty,
}

#[derive(Clone, Debug)]
pub struct LoopStatement {
    pub start: Option<Statement>,
    pub condition: Option<Expression>,
    pub update: Option<Expression>,
    pub body: Statement,
}

/// A template's parameter. That of a type is an alias, whose default is its type.
pub type TemplateParameter = Declarator;

#[derive(Debug)]
pub struct FunctionDefinition {
    /// With its `template` line.
    pub tokens: TokenRange,
    /// Its name, or the captures of a lambda.
    pub name_tokens: TokenRange,
    pub template: Vec<TemplateParameter>,
    pub parameters: Vec<Declarator>,
    /// None for a lambda.
    pub return_type: Option<TypeName>,
    pub returns_reference: bool,
    pub is_kernel: bool,
    pub body: Statement,
}

#[derive(Debug)]
pub struct Record {
    pub name: Option<String>,
    pub tokens: TokenRange,
    pub template: Vec<TemplateParameter>,
    /// The arguments after its name, if it is a specialisation of a template.
    pub specialised_for: Option<Vec<TypeOrValue>>,
    pub is_union: bool,
    /// The operand of each `alignas` or `aligned` attribute.
    pub alignments: Vec<TypeOrValue>,
    /// Whether it has a constructor or another member function.
    pub has_functions: bool,
    pub members: Vec<Declarator>,
    /// False if the members may not simply follow each other: with a base class, a bit field, a virtual function, a
    /// reference, packing, or text that was not understood.
    pub is_plain: bool,
}

/// What a unit declares outside of functions. Namespaces are ignored, so a name may have several meanings.
#[derive(Default)]
pub struct TopLevelItems {
    pub functions: FxHashMap<String, Vec<Arc<FunctionDefinition>>>,
    /// Variables, constants, and the names of types.
    pub declarators: FxHashMap<String, Vec<Declarator>>,
    /// The names of functions in their definitions and prototypes.
    pub function_names: Vec<TokenRange>,
    /// The names of functions whose definitions were not understood, such as variadic ones.
    pub unread_functions: FxHashSet<String>,
    /// The outermost items, in order.
    pub outermost: Vec<TokenRange>,
    /// Those with a name.
    pub namespaces: Vec<TokenRange>,
}

impl TopLevelItems {
    /// Whether the token at a position names a function where that is defined or declared.
    pub fn is_function_name(&self, position: usize) -> bool {
        self.function_names.iter().any(|name| name.range().contains(&position))
    }

    pub fn parse(text: &PreprocessedText) -> Option<Self> {
        let lowering = Lowering::new(text);
        let tree = lowering.parse()?;
        let mut items = Self::default();
        for node in lowering.children(tree.root_node()) {
            items.outermost.push(lowering.tokens(node));
            lowering.item(node, &[], lowering.tokens(node), &mut items);
        }
        // A friend is defined inside a struct, and yet is an overload of the functions outside.
        for &at in text.mentions("friend") {
            let declaration = text.tokens[at..].iter().take_while(|token| !matches!(&*token.text, "(" | ";" | "{"));
            items.unread_functions.extend(declaration.last().map(|name| name.text.to_string()));
        }
        Some(items)
    }
}
