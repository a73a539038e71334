//! The syntax tree. Names are not resolved and constants are not evaluated.

use crate::constant::Constant;
use crate::ir::{Fragment, Language};
use crate::print::Format;
use crate::source::Span;
use crate::table::Instruction;
use crate::types::Passing;

/// A word as the user wrote it, less any `r#`.
#[derive(Clone, Copy, Debug)]
pub struct Name<'s> {
    /// The spelling.
    pub text: &'s str,
    /// Its token.
    pub span: Span,
}

/// The contents of one `kernel!` block or kernel file.
#[derive(Debug, Default)]
pub struct Module<'s> {
    /// The `CONST`s, `DEF`s, `STRUCT`s and `USE`s outside the kernels.
    pub(crate) shared: Vec<Statement<'s>>,
    /// The tokens of each of those.
    pub(crate) shared_spans: Vec<Span>,
    /// What the paths of the `USE`s lead to. The macro adds these to the block.
    pub(crate) imports: Vec<Import<'s>>,
    /// The items that Rust code or other blocks see too.
    pub exports: Vec<Export<'s>>,
    /// The kernels whose signatures parsed.
    pub kernels: Vec<KernelItem<'s>>,
}

/// What precedes an item and passes to the Rust code generated for it.
#[derive(Clone, Debug, Default)]
pub struct Header {
    /// Doc comments and Rust's attributes, each from its `#` to its `]`.
    pub attributes: Vec<Span>,
    /// `pub`, `pub(crate)` and so on; empty if private.
    pub visibility: Span,
}

impl Header {
    /// Each attribute, with the word that follows its `#[`.
    pub fn named_attributes<'s>(&self, source: &'s crate::source::Source) -> impl Iterator<Item = (&'s str, Span)> {
        self.attributes.iter().map(|&span| (source.text(span.start as usize + 2), span))
    }
}

/// A `STRUCT`, a `pub CONST` or a `pub DEF`.
#[derive(Debug)]
pub struct Export<'s> {
    /// Its attributes and visibility.
    pub header: Header,
    /// Its name.
    pub name: Name<'s>,
    /// Which of the module's shared statements it is.
    pub(crate) position: usize,
}

/// An item of another block, with all that it needs of that block.
#[derive(Debug)]
pub(crate) struct Import<'s> {
    /// The path that led to it, with no spaces.
    pub path: String,
    /// Its name in its own block.
    pub name: Name<'s>,
    pub module: Module<'s>,
    pub span: Span,
}

/// One path of a `USE`.
#[derive(Debug)]
pub(crate) struct Use<'s> {
    /// With no spaces.
    pub path: String,
    /// The name that it has here.
    pub name: Name<'s>,
}

#[derive(Debug)]
pub(crate) struct StructItem<'s> {
    pub name: Name<'s>,
    pub fields: Vec<(Header, Name<'s>, TypeExpr<'s>)>,
}

/// One array of an `LDS`, a `GDS` or a `PRIVATE`.
#[derive(Debug)]
pub(crate) struct ArrayItem<'s> {
    pub name: Name<'s>,
    pub ty: TypeExpr<'s>,
    /// The LDS that it is `IN`, and the element of that at which it starts.
    pub within: Option<(Name<'s>, Option<Expr<'s>>)>,
}

/// A kernel.
#[derive(Debug)]
pub struct KernelItem<'s> {
    /// Its attributes and visibility.
    pub header: Header,
    /// Its name.
    pub name: Name<'s>,
    /// Whether it is an `unsafe fn`.
    pub is_unsafe: bool,
    /// All of its tokens.
    pub span: Span,
    /// The tokens of its body, braces included.
    pub body_span: Span,
    pub(crate) group: Option<Vec<Expr<'s>>>,
    pub(crate) is_resident: bool,
    pub(crate) max_registers: Option<Expr<'s>>,
    pub(crate) generics: Vec<Generic<'s>>,
    /// Its parameters.
    pub parameters: Vec<Parameter<'s>>,
    pub(crate) body: Vec<Statement<'s>>,
}

#[derive(Debug)]
pub(crate) enum Generic<'s> {
    Type { name: Name<'s>, values: Vec<TypeExpr<'s>> },
    Const { name: Name<'s>, ty: Option<Name<'s>>, values: Vec<Expr<'s>> },
}

/// A parameter of a kernel.
#[derive(Debug)]
pub struct Parameter<'s> {
    /// Its name.
    pub name: Name<'s>,
    /// By value, or as which kind of buffer.
    pub passing: Passing,
    /// The value's type, or the buffer's element.
    pub(crate) ty: TypeExpr<'s>,
}

#[derive(Debug)]
pub(crate) struct TypeExpr<'s> {
    pub base: Name<'s>,
    /// Set if it has angle brackets.
    pub special: Option<SpecialType<'s>>,
    /// Array lengths, innermost first.
    pub lengths: Vec<Expr<'s>>,
    pub span: Span,
}

#[derive(Debug)]
pub(crate) enum SpecialType<'s> {
    /// `FragA<base>` and the like.
    Fragment(Fragment),
    /// `Tile<base, rows, columns>`.
    Tile(Box<[Expr<'s>; 2]>),
    /// `Gate<arrivals>`, whose base is the word `Gate`.
    Gate(Box<Expr<'s>>),
}

/// `ROLE first..end REGISTERS count { body }`.
#[derive(Debug)]
pub(crate) struct TeamRole<'s> {
    pub first: Expr<'s>,
    pub end: Expr<'s>,
    pub registers: Option<Expr<'s>>,
    pub body: Vec<Statement<'s>>,
}

#[derive(Debug)]
pub(crate) struct Statement<'s> {
    pub kind: StatementKind<'s>,
    /// Its tokens, up to any block.
    pub span: Span,
}

#[derive(Debug)]
pub(crate) enum StatementKind<'s> {
    Instruction(Box<InstructionUse<'s>>),
    Registers(Vec<(Name<'s>, TypeExpr<'s>)>),
    Lds(Vec<ArrayItem<'s>>),
    Gds(Vec<ArrayItem<'s>>),
    Private(Vec<ArrayItem<'s>>),
    Struct(StructItem<'s>),
    Use(Vec<Use<'s>>),
    Raw {
        language: Language,
        format: Format,
        operands: Vec<Expr<'s>>,
        fallback: Vec<Statement<'s>>,
    },
    Const {
        name: Name<'s>,
        ty: Option<TypeExpr<'s>>,
        value: Expr<'s>,
    },
    Def(Def<'s>),
    Call {
        name: Name<'s>,
        arguments: Vec<Expr<'s>>,
    },
    Block(Vec<Statement<'s>>),
    If {
        arms: Vec<Arm<'s>>,
        otherwise: Vec<Statement<'s>>,
    },
    Loop {
        condition: Option<Expr<'s>>,
        body: Vec<Statement<'s>>,
    },
    For(Box<Counted<'s>>),
    Unroll(Box<Counted<'s>>),
    Role(Box<TeamRole<'s>>),
    Break,
    Continue,
    Return,
    /// A slip for one of the last three, which has had its error.
    MistypedExit,
    Print(Format, Vec<Expr<'s>>),
    Assert(Expr<'s>),
    /// A statement that did not parse, and the words in it. It may have declared or written any of them.
    Invalid(Vec<Name<'s>>),
}

#[derive(Debug)]
pub(crate) struct InstructionUse<'s> {
    pub row: &'static Instruction,
    pub is_vector: bool,
    pub mnemonic: Name<'s>,
    pub modifiers: Vec<Name<'s>>,
    pub slot: Option<Expr<'s>>,
    /// As many as the row has.
    pub operands: Vec<Expr<'s>>,
    /// What runs while a `GROUP_MMA` does.
    pub meanwhile: Vec<Statement<'s>>,
}

#[derive(Debug)]
pub(crate) struct Def<'s> {
    pub name: Name<'s>,
    pub parameters: Vec<Name<'s>>,
    pub body: Vec<Statement<'s>>,
}

#[derive(Debug)]
pub(crate) struct Arm<'s> {
    /// From `IF` or `ELSE` to the end of the condition.
    pub span: Span,
    pub condition: Expr<'s>,
    pub body: Vec<Statement<'s>>,
}

#[derive(Debug)]
pub(crate) struct Counted<'s> {
    pub counter: Name<'s>,
    pub start: Expr<'s>,
    pub end: Expr<'s>,
    pub step: Option<Expr<'s>>,
    /// Whether the range has `.rev()`.
    pub is_reversed: bool,
    pub body: Vec<Statement<'s>>,
}

#[derive(Debug)]
pub(crate) struct Expr<'s> {
    pub kind: ExprKind<'s>,
    pub span: Span,
}

#[derive(Debug)]
pub(crate) enum ExprKind<'s> {
    Literal(Constant),
    Name(&'s str),
    /// `u32::MAX`.
    Associated(Name<'s>, Name<'s>),
    Vector(Vec<Expr<'s>>),
    /// `[value; count]`.
    Repeat(Box<Expr<'s>>, Box<Expr<'s>>),
    /// `|index| entry`, as the whole value of a `CONST`.
    Closure(Name<'s>, Box<Expr<'s>>),
    Method(Box<Expr<'s>>, Name<'s>, Vec<Expr<'s>>),
    Field(Box<Expr<'s>>, Name<'s>),
    Index(Box<Expr<'s>>, Box<Expr<'s>>),
    Cast(Box<Expr<'s>>, Name<'s>),
    Unary(UnaryOp, Box<Expr<'s>>),
    Binary(BinaryOp, Box<Expr<'s>>, Box<Expr<'s>>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum UnaryOp {
    Negate,
    Not,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BinaryOp {
    Or,
    And,
    Eq,
    Ne,
    Le,
    Ge,
    Shl,
    Shr,
    Lt,
    Gt,
    BitOr,
    BitXor,
    BitAnd,
    Add,
    Sub,
    Mul,
    Div,
    Rem,
}

impl BinaryOp {
    /// Spelling and Rust's precedence, in the enum's order, which puts longer spellings first.
    #[rustfmt::skip]
    pub const ALL: [(BinaryOp, &str, u8); 18] = {
        use BinaryOp::*;
        [
            (Or, "||", 1), (And, "&&", 2), (Eq, "==", 3), (Ne, "!=", 3), (Le, "<=", 3), (Ge, ">=", 3),
            (Shl, "<<", 7), (Shr, ">>", 7), (Lt, "<", 3), (Gt, ">", 3), (BitOr, "|", 4), (BitXor, "^", 5),
            (BitAnd, "&", 6), (Add, "+", 8), (Sub, "-", 8), (Mul, "*", 9), (Div, "/", 9), (Rem, "%", 9),
        ]
    };

    pub fn spelling(self) -> &'static str {
        BinaryOp::ALL[self as usize].1
    }
}
