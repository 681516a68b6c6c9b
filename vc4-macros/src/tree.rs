//! The typed tree that inference hands to lowering: one function, for one set of generic arguments.
//!
//! Names are resolved, constants are evaluated, and all that Rust does silently (borrowing,
//! dereferencing, making a slice of an array) is spelled out. `while`, `return` and `?` have become
//! `loop`, `break` and `match`.

use std::rc::Rc;

use proc_macro2::Span;
use vc4_core::binary::{Format, Stream};

pub use vc4_core::builtins::{Comparison, Operator};

use crate::methods::Builtin;
use crate::parse::unit::Key;
use crate::types::Ty;

/// A function, a closure or a constant's initialiser.
pub struct Body {
    pub params: Vec<Pat>,
    pub value: Expr,
}

/// A variable, numbered within its function. Closures share their function's numbering.
pub type Local = usize;

/// The target of a `break` or `continue`, numbered like a [`Local`].
pub type Label = usize;

/// A function with its generic arguments, those of its `impl` first.
#[derive(Clone)]
pub struct FunctionInstance {
    pub function: usize,
    pub generics: Vec<Ty>,
}

/// A value known at compile time.
#[derive(Clone, PartialEq, PartialOrd)]
pub enum Constant {
    /// An integer, a `bool` or an enum's discriminant.
    Int(i128),
    Float(f64),
    /// An array's elements or a type's [fields](Ty::fields). `None` has only its first field.
    Parts(Rc<Vec<Constant>>),
    /// A number or a `bool` that only rustc knows, so that the launcher passes it. It is never a part.
    Passed(Key),
}

pub struct Expr {
    pub kind: ExprKind,
    pub ty: Ty,
    pub span: Span,
}

pub enum ExprKind {
    Constant(Constant),
    /// A float literal, rounded once for each type that it may turn out to have.
    Float(f32, f64),
    /// All zeros, `false` and `None`.
    Zero,
    Local(Local),
    /// An array, tuple, struct, range, variant or `Some`: its parts by position, in the order in which they
    /// are evaluated, and the value that gives the others, which are else zero.
    Aggregate(Vec<(usize, Expr)>, Option<Box<Expr>>),
    Repeat(Box<Expr>),
    Field(Box<Expr>, usize),
    Index(Box<Expr>, Box<Expr>),
    Subslice(Box<Expr>, Box<RangeEnds>),
    /// `get` with a range.
    TrySubslice(Box<Expr>, Box<RangeEnds>),
    Deref(Box<Expr>),
    Borrow(Box<Expr>),
    /// An array as a slice.
    Unsize(Box<Expr>),
    Negate(Box<Expr>),
    Not(Box<Expr>),
    Binary(Operator, Box<Expr>, Box<Expr>),
    Compare(Comparison, Box<Expr>, Box<Expr>),
    And(Box<Expr>, Box<Expr>),
    Or(Box<Expr>, Box<Expr>),
    Cast(Box<Expr>),
    Assign(Option<Operator>, Box<Expr>, Box<Expr>),
    Block(Vec<Stmt>, Option<Box<Expr>>),
    Labelled(Label, Box<Expr>),
    If(Box<Expr>, Box<Expr>, Option<Box<Expr>>),
    /// The `let` in a condition.
    Matches(Box<Pat>, Box<Expr>),
    Match(Box<Expr>, Vec<Arm>),
    Loop(Label, Box<Expr>),
    For(Label, Box<Pat>, Box<Expr>, Box<Expr>),
    Break(Label, Box<Expr>),
    Continue(Label),
    Call(FunctionInstance, Vec<Expr>),
    Closure(Rc<Closure>),
    CallClosure(Box<Expr>, Vec<Expr>),
    /// A method of the standard library or the runtime. The receiver comes first.
    Builtin(Builtin, Vec<Expr>),
    Assert {
        condition: Box<Expr>,
        message: Box<Message>,
        debug_only: bool,
    },
    Panic(Box<Message>),
    Print(Stream, Box<Message>),
}

/// See [`crate::parse::format`]. Each operand is a reference.
pub struct Message {
    pub template: Format,
    pub uses: Vec<usize>,
    pub operands: Vec<Expr>,
}

pub struct Closure {
    pub body: Body,
    /// Whether it can reach anything that changes.
    pub may_mutate: bool,
}

pub struct RangeEnds {
    pub start: Option<Expr>,
    pub end: Option<Expr>,
    pub inclusive: bool,
}

pub enum Stmt {
    Let { pat: Pat, value: Option<Expr>, otherwise: Option<Expr> },
    Expr(Expr),
}

pub struct Arm {
    pub pat: Pat,
    pub guard: Option<Expr>,
    pub body: Expr,
}

pub struct Pat {
    pub kind: PatKind,
    pub ty: Ty,
    pub span: Span,
}

pub enum PatKind {
    Wild,
    Bind {
        local: Local,
        mutable: bool,
        by_ref: bool,
        inner: Option<Box<Pat>>,
    },
    /// Parts of an array, tuple, struct, enum or `Option`, by position.
    Parts(Vec<(usize, Pat)>),
    Slice {
        front: Vec<Pat>,
        back: Vec<Pat>,
        exact: bool,
    },
    Deref(Box<Pat>),
    /// Comparisons of the value with constants, all of which must hold.
    Tests(Vec<(Comparison, Expr)>),
    /// Alternatives that bind nothing.
    Or(Vec<Pat>),
}

impl Expr {
    pub fn new(kind: ExprKind, ty: impl Into<Ty>, span: Span) -> Self {
        Self { kind, ty: ty.into(), span }
    }

    pub fn int(value: i128, ty: impl Into<Ty>, span: Span) -> Self {
        Self::new(ExprKind::Constant(Constant::Int(value)), ty, span)
    }

    pub fn aggregate(parts: Vec<Expr>, ty: Ty, span: Span) -> Self {
        Self::new(ExprKind::Aggregate(parts.into_iter().enumerate().collect(), None), ty, span)
    }

    /// A value of an enum with fields. `fields` are as in [`ExprKind::Aggregate`].
    pub fn variant(position: usize, fields: Vec<(usize, Expr)>, ty: Ty, span: Span) -> Self {
        let types = ty.fields();
        let tag = Self::int(position as i128, types[0].clone(), span);
        let payload =
            Self::new(ExprKind::Aggregate(fields, None), types[1 + position].clone(), span);
        Self::new(ExprKind::Aggregate(vec![(0, tag), (1 + position, payload)], None), ty, span)
    }

    /// Puts this expression inside another at the same place in the source.
    pub fn wrap(self, kind: impl FnOnce(Box<Expr>) -> ExprKind, ty: Ty) -> Self {
        let span = self.span;
        Self::new(kind(Box::new(self)), ty, span)
    }

    pub fn borrowed(self, mutable: bool) -> Self {
        let ty = self.ty.reference(mutable);
        self.wrap(ExprKind::Borrow, ty)
    }

    pub fn dereferenced(self) -> Self {
        let ty = self.ty.inner().clone();
        self.wrap(ExprKind::Deref, ty)
    }

    /// What is behind any number of references.
    pub fn peeled(mut self) -> Self {
        while self.ty.is_ref() {
            self = self.dereferenced();
        }
        self
    }

    /// Whether it names storage, rather than making a temporary.
    pub fn is_place(&self) -> bool {
        match &self.kind {
            ExprKind::Local(_) | ExprKind::Deref(_) => true,
            ExprKind::Field(base, _)
            | ExprKind::Index(base, _)
            | ExprKind::Subslice(base, _)
            | ExprKind::Unsize(base) => base.is_place(),
            _ => false,
        }
    }
}
