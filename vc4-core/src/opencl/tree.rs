//! The checked program: every name resolved, every expression typed, every conversion explicit.

use std::ops::Range;

use super::builtin::Builtin;
use super::operator::{Comparison, Operator};
use super::token::{Symbol, TokenRange};
use super::types::{Qualifiers, Type, Types};
use crate::ir::Unroll;

#[derive(Default)]
pub struct TranslationUnit {
    pub types: Types,
    pub variables: Vec<Variable>,
    pub functions: Vec<Function>,
}

pub type VariableId = usize;
pub type FunctionId = usize;
/// Numbered within a function.
pub type Label = usize;

pub struct Variable {
    /// `Symbol::EMPTY` for a literal or an unnamed parameter.
    pub name: Symbol,
    pub ty: Type,
    pub qualifiers: Qualifiers,
    pub initializer: Option<Initializer>,
    pub at: TokenRange,
    pub is_address_taken: bool,
    pub is_assigned: bool,
    pub is_restrict: bool,
    pub linkage: Linkage,
}

/// Whether other units may use a definition.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Linkage {
    External,
    /// They may, but each may also have its own.
    Inline,
    Internal,
}

/// Values and their byte offsets, later ones overriding earlier. The rest of the object is zero.
pub type Initializer = Vec<(u32, Expr)>;

pub struct Function {
    pub name: Symbol,
    pub at: TokenRange,
    pub result: Type,
    pub parameters: Vec<VariableId>,
    pub body: Option<Vec<Statement>>,
    pub is_kernel: bool,
    pub group_size: Option<[u32; 3]>,
    /// The attributes that a host program may ask about.
    pub hints: Vec<TokenRange>,
    pub cpu: Option<crate::options::CpuUse>,
    /// The previous function of this name, if they are `overloadable`.
    pub overload: Option<FunctionId>,
    pub is_overloadable: bool,
    pub linkage: Linkage,
}

/// `break`, `continue` and `case` have become labels.
#[derive(Clone)]
pub enum Statement {
    Declare(VariableId),
    Evaluate(Expr),
    If(Expr, Vec<Statement>, Vec<Statement>),
    Loop(Box<Loop>),
    /// Jumps to the label whose values hold the expression's, or else to the last label.
    Switch(Expr, Vec<(Vec<u64>, Label)>, Label),
    Label(Label),
    Goto(Label),
    Return(Option<Expr>),
}

#[derive(Clone)]
pub struct Loop {
    pub condition: Option<Expr>,
    /// Ends with the label for `continue`, and a `for`'s step.
    pub body: Vec<Statement>,
    pub tests_first: bool,
    pub unroll: Unroll,
}

#[derive(Clone)]
pub struct Expr {
    pub kind: ExprKind,
    pub ty: Type,
    /// Those of the object that it designates, if it is an lvalue.
    pub object: Option<Qualifiers>,
    pub at: TokenRange,
}

#[derive(Clone)]
pub enum ExprKind {
    /// Only in a program with errors, which is not lowered.
    Error,
    /// The bits of each component, as `fold` holds them. A constant pointer is null plus an offset.
    Constant(Vec<u64>),

    Variable(VariableId),
    /// A compound literal: a variable that is initialised here.
    Literal(VariableId),
    Dereference(Box<Expr>),
    /// A member of a record, at a byte offset.
    Member(Box<Expr>, u32),
    /// An element of an array, or a component of a vector, by an `int` index.
    Element(Box<Expr>, Box<Expr>),
    /// Components of a vector. Component 3 of a three-component vector is undefined.
    Swizzle(Box<Expr>, Vec<u8>),

    Address(Box<Expr>),
    /// A pointer plus an `int` times a stride in bytes.
    Offset(Box<Expr>, Box<Expr>, i32),
    /// The number of strides from the second pointer to the first.
    Difference(Box<Expr>, Box<Expr>, u32),

    /// To this expression's type, as C's casts do. A scalar fills every component of a vector.
    Convert(Box<Expr>),
    /// The components of these scalars and vectors, in order.
    Collect(Vec<Expr>),
    Negate(Box<Expr>),
    /// The operands have this expression's type.
    Binary(Operator, Box<Expr>, Box<Expr>),
    /// The operands have one type.
    Compare(Comparison, Box<Expr>, Box<Expr>),
    /// `&&` if the flag is set, else `||`, of scalars or pointers.
    Logical(bool, Box<Expr>, Box<Expr>),
    /// With a scalar or pointer as its condition.
    Conditional(Box<[Expr; 3]>),
    Comma(Box<Expr>, Box<Expr>),
    /// Statements, the labels that only they use, and then a value.
    Block(Vec<Statement>, Range<Label>, Box<Expr>),

    Assign(Box<Expr>, Box<Expr>),
    Update(Box<Update>),
    /// In an update's `value`: what the target held, and the operand.
    Old,
    Operand,

    Call(FunctionId, Vec<Expr>),
    Builtin(Builtin, Vec<Expr>),
    /// The numbers that fill the format, and the arguments that are left over.
    Printf(crate::interface::Format, Vec<Expr>, Vec<Expr>),
}

/// `target op= operand`, `++` or `--`, which evaluate the target once.
#[derive(Clone)]
pub struct Update {
    pub target: Expr,
    pub operand: Expr,
    pub value: Expr,
    pub yields_old: bool,
}

impl Expr {
    pub fn new(kind: ExprKind, ty: Type, at: TokenRange) -> Expr {
        Expr { kind, ty, object: None, at }
    }

    pub fn error(at: TokenRange) -> Expr {
        Expr::new(ExprKind::Error, Type::Error, at)
    }

    pub fn constant(&self) -> Option<&[u64]> {
        if let ExprKind::Constant(components) = &self.kind { Some(components) } else { None }
    }
}
