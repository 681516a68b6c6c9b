//! The syntax tree: what was written, before names and types are resolved.

use std::collections::HashSet;

use super::operator::{Infix, Operator};
use super::token::{Symbol, TokenRange};
use super::types::{AddressSpace, Scalar, Type};
use crate::options::CpuUse;

pub struct File {
    pub declarations: Vec<Declaration>,
    /// Words in code that did not parse. It may have declared them, so none is reported as unknown.
    pub doubtful: HashSet<Symbol>,
}

#[derive(Clone, Copy)]
pub struct Name {
    pub symbol: Symbol,
    pub at: TokenRange,
}

pub struct Declaration {
    pub specifiers: Specifiers,
    pub declarators: Vec<(Declarator, Option<Initializer>)>,
    /// If it defines a function, which is then its one declarator.
    pub body: Option<Vec<Statement>>,
}

pub struct Specifiers {
    pub base: BaseType,
    pub storage: Option<StorageClass>,
    pub is_kernel: bool,
    pub qualifiers: Qualifiers,
    pub attributes: Vec<Attribute>,
    pub at: TokenRange,
}

pub enum BaseType {
    Known(Type),
    Typedef(Name),
    Record(Box<Record>),
    Enum(Option<Name>, Option<Vec<(Name, Option<Expr>)>>),
    TypeOf(Box<Operand>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StorageClass {
    Typedef,
    Static,
    Extern,
}

#[derive(Clone, Copy, Default)]
pub struct Qualifiers {
    pub space: Option<AddressSpace>,
    pub is_const: bool,
    pub is_volatile: bool,
    pub is_restrict: bool,
    /// It qualifies a function, but may stand wherever these do.
    pub is_inline: bool,
}

/// Those attributes that mean something here. The parser drops the rest.
pub enum Attribute {
    Packed,
    Aligned(Option<Expr>),
    Overloadable,
    GroupSize(Vec<Expr>, TokenRange),
    /// One that only a host program may ask about.
    Hint(TokenRange),
    Cpu(CpuUse),
    VectorOf(Expr),
    Unroll(Unroll),
}

pub enum Unroll {
    Never,
    Full,
    By(Expr),
}

pub struct Record {
    pub is_union: bool,
    pub tag: Option<Name>,
    pub members: Option<Vec<Declaration>>,
    pub attributes: Vec<Attribute>,
}

pub struct Declarator {
    pub name: Option<Name>,
    /// In the order in which they apply to the base type.
    pub derivations: Vec<Derivation>,
    pub attributes: Vec<Attribute>,
    pub at: TokenRange,
}

pub enum Derivation {
    /// The qualifiers are the pointer's own.
    Pointer(Qualifiers),
    Array(Option<Expr>),
    Function(Vec<TypeName>),
}

/// A type in a cast, or a parameter.
pub struct TypeName {
    pub specifiers: Specifiers,
    pub declarator: Declarator,
}

pub enum Initializer {
    Single(Expr),
    List(Vec<(Vec<Designator>, Initializer)>, TokenRange),
}

pub enum Designator {
    Member(Name),
    Index(Expr),
}

/// Labels are statements of their own.
pub enum Statement {
    Declaration(Box<Declaration>),
    Expression(Expr),
    Block(Vec<Statement>),
    If(Expr, Box<Statement>, Option<Box<Statement>>),
    Loop(Box<Loop>),
    Switch(Expr, Box<Statement>),
    /// `default` has no value.
    Case(Option<Expr>, TokenRange),
    Label(Name),
    Goto(Name),
    Break(TokenRange),
    Continue(TokenRange),
    Return(Option<Expr>, TokenRange),
}

pub struct Loop {
    pub start: Option<Statement>,
    pub condition: Option<Expr>,
    pub step: Option<Expr>,
    pub body: Statement,
    /// False for `do`.
    pub tests_first: bool,
    pub unroll: Option<Unroll>,
}

pub struct Expr {
    pub kind: ExprKind,
    pub at: TokenRange,
}

pub enum ExprKind {
    Name(Symbol),
    Number(Scalar, u64),
    String(Vec<u8>),
    Prefix(Prefix, Box<Expr>),
    /// `++` or `--`; the flag is set for the postfix form.
    Step(Operator, Box<Expr>, bool),
    Infix(Infix, Box<Expr>, Box<Expr>),
    Assign(Option<Operator>, Box<Expr>, Box<Expr>),
    Conditional(Box<[Expr; 3]>),
    Comma(Box<Expr>, Box<Expr>),
    Call(Name, Vec<Expr>),
    Index(Box<Expr>, Box<Expr>),
    /// `p->m` is parsed as `(*p).m`.
    Member(Box<Expr>, Name),
    Cast(Box<TypeName>, Box<Expr>),
    VectorLiteral(Box<TypeName>, Vec<Expr>),
    CompoundLiteral(Box<TypeName>, Box<Initializer>),
    Measure(TypeQuery, Box<Operand>),
    /// GNU's `({ ...; value; })`, which clang also takes in OpenCL C.
    Block(Vec<Statement>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Prefix {
    Plus,
    Minus,
    Complement,
    Not,
    Address,
    Dereference,
}

#[derive(Clone, Copy)]
pub enum TypeQuery {
    Size,
    Alignment,
    VecStep,
}

pub enum Operand {
    Type(TypeName),
    Value(Expr),
}
