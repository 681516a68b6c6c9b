//! The types of the subset, and their unification.
//!
//! An unknown type is a cell that is filled once. Every accessor looks through filled cells, so a
//! tree built during inference needs no rewriting afterwards.

use std::cell::{Cell, OnceCell};
use std::fmt;
use std::rc::Rc;

use proc_macro2::TokenStream;
use syn::Ident;
use vc4_core::builtins::IntegerType;

/// An integer type. `usize` and `isize` have 32 bits, as on the GPU.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Int {
    pub bits: u32,
    pub signed: bool,
    pub is_size: bool,
}

impl Int {
    pub const U8: Self = Self::new(8, false);
    pub const I32: Self = Self::new(32, true);
    pub const U32: Self = Self::new(32, false);
    pub const USIZE: Self = Self { is_size: true, ..Self::U32 };

    pub const fn new(bits: u32, signed: bool) -> Self {
        Self { bits, signed, is_size: false }
    }

    pub fn named(name: &str) -> Option<Self> {
        let (sign, width) = name.split_at_checked(1)?;
        let signed = match sign {
            "i" => true,
            "u" => false,
            _ => return None,
        };
        match width {
            "size" => Some(Self { signed, ..Self::USIZE }),
            "8" | "16" | "32" | "64" => Some(Self::new(width.parse().ok()?, signed)),
            _ => None,
        }
    }

    pub fn with_sign(self, signed: bool) -> Self {
        Self { signed, ..self }
    }

    /// Its width and sign, which are all that its arithmetic depends on.
    pub fn ty(self) -> IntegerType {
        IntegerType { bits: self.bits, is_signed: self.signed }
    }

    pub fn min(self) -> i128 {
        self.ty().least()
    }

    pub fn max(self) -> i128 {
        self.ty().greatest()
    }

    /// `value as Self`.
    pub fn wrap(self, value: i128) -> i128 {
        (value.wrapping_sub(self.min()) & ((1 << self.bits) - 1)) + self.min()
    }
}

impl fmt::Display for Int {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let sign = if self.signed { 'i' } else { 'u' };
        if self.is_size { write!(f, "{sign}size") } else { write!(f, "{sign}{}", self.bits) }
    }
}

/// What is known of a type that is still being inferred.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum UnknownKind {
    Any,
    Integer,
    Float,
}

/// A type without its arguments, which each variant's comment lists.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Head {
    Unknown(UnknownKind),
    Never,
    Bool,
    Int(Int),
    F32,
    /// Only constants may compute with it.
    F64,
    /// The elements.
    Tuple,
    /// The element and the length.
    Array,
    /// The element.
    Slice,
    /// The referent.
    Ref {
        mutable: bool,
    },
    /// The payload. The `Result` of `try_from` is one too, as its error holds nothing.
    Option,
    /// The generic arguments.
    Struct(usize),
    /// An enum without fields, which is its discriminant.
    Enum(usize, Int),
    /// An enum with fields, and its generic arguments. Its [parts](Ty::fields) are the position of its
    /// variant and then a tuple for each variant. The tuples of the other variants hold zeros.
    Tagged(usize),
    Ordering,
    /// The type of the bounds.
    Range {
        inclusive: bool,
    },
    /// The item. Which iterator it is, lowering knows.
    Iterator,
    /// The parameters, then the result. Which closure it is, lowering knows.
    Closure,
    /// The argument of a const parameter.
    Const(i128),
    /// What a launcher writes as its kernel does: a generic parameter, or a type from outside.
    Parameter,
    Item,
    Group,
    /// The element.
    Scatter,
    /// The element.
    Atomics,
    /// The element and the length.
    GroupMemory,
}

#[derive(Clone)]
pub struct Ty(Rc<TypeNode>);

struct TypeNode {
    head: Cell<Head>,
    args: Vec<Ty>,
    name: Option<Ident>,
    spelling: Spelling,
    /// A struct's fields, with its generic arguments filled in.
    fields: Vec<Ty>,
    solution: OnceCell<Ty>,
    /// The longest chain of solutions that leads here.
    height: Cell<u32>,
}

/// How the unit that is being expanded can write a named type, up to its generic arguments.
#[derive(Clone)]
pub enum Spelling {
    /// By its name alone.
    Own,
    Outside(TokenStream),
    /// It is inside a function, or of another unit and never named here.
    None,
}

impl From<Head> for Ty {
    fn from(head: Head) -> Self {
        Self::new(head, Vec::new())
    }
}

impl From<Int> for Ty {
    fn from(int: Int) -> Self {
        Head::Int(int).into()
    }
}

impl Ty {
    pub fn new(head: Head, args: Vec<Ty>) -> Self {
        Self::build(head, args, None, Spelling::None, Vec::new())
    }

    pub fn named(
        head: Head,
        name: &Ident,
        spelling: Spelling,
        args: Vec<Ty>,
        fields: Vec<Ty>,
    ) -> Self {
        Self::build(head, args, Some(name.clone()), spelling, fields)
    }

    /// A type or a constant of which only these tokens are known.
    pub fn written(tokens: TokenStream) -> Self {
        Self::build(Head::Parameter, Vec::new(), None, Spelling::Outside(tokens), Vec::new())
    }

    fn build(
        head: Head,
        args: Vec<Ty>,
        name: Option<Ident>,
        spelling: Spelling,
        fields: Vec<Ty>,
    ) -> Self {
        Self(Rc::new(TypeNode {
            head: head.into(),
            args,
            name,
            spelling,
            fields,
            solution: OnceCell::new(),
            height: Cell::new(0),
        }))
    }

    pub fn unknown() -> Self {
        Head::Unknown(UnknownKind::Any).into()
    }

    pub fn unit() -> Self {
        Head::Tuple.into()
    }

    pub fn array(element: Ty, length: usize) -> Self {
        Self::new(Head::Array, vec![element, Head::Const(length as i128).into()])
    }

    pub fn wrapped(&self, head: Head) -> Self {
        Self::new(head, vec![self.clone()])
    }

    /// The `Result` of converting to it, which only its name tells from an `Option`.
    pub fn result(&self, span: proc_macro2::Span) -> Self {
        let name = Ident::new("Result", span);
        Self::named(Head::Option, &name, Spelling::None, vec![self.clone()], Vec::new())
    }

    pub fn reference(&self, mutable: bool) -> Self {
        self.wrapped(Head::Ref { mutable })
    }

    fn solved(&self) -> &Ty {
        let mut ty = self;
        while let Some(solution) = ty.0.solution.get() {
            ty = solution;
        }
        ty
    }

    fn node(&self) -> &TypeNode {
        &self.solved().0
    }

    pub fn head(&self) -> Head {
        self.node().head.get()
    }

    pub fn args(&self) -> &[Ty] {
        &self.node().args
    }

    pub fn name(&self) -> Option<&Ident> {
        self.node().name.as_ref()
    }

    pub fn spelling(&self) -> &Spelling {
        &self.node().spelling
    }

    /// The element, referent, payload or item. A type that has none gives itself.
    pub fn inner(&self) -> &Ty {
        self.args().first().unwrap_or(self)
    }

    /// The type behind any number of references.
    pub fn peeled(&self) -> &Ty {
        if self.is_ref() { self.inner().peeled() } else { self }
    }

    /// The length of an array or of group memory, once known.
    pub fn length(&self) -> Option<usize> {
        match self.args().get(1)?.head() {
            Head::Const(length) => length.try_into().ok(),
            _ => None,
        }
    }

    /// The parts of a tuple, struct, enum, range or `Option` (whose first says whether it is `Some`).
    pub fn fields(&self) -> Vec<Ty> {
        match self.head() {
            Head::Tuple => self.args().to_vec(),
            Head::Range { .. } => vec![self.inner().clone(); 2],
            Head::Option => vec![Head::Bool.into(), self.inner().clone()],
            _ => self.node().fields.clone(),
        }
    }

    /// The integer that holds a value of this type, if it is an integer or an enum.
    pub fn int(&self) -> Option<Int> {
        match self.head() {
            Head::Int(int) | Head::Enum(_, int) => Some(int),
            Head::Ordering => Some(Int::I32),
            _ => None,
        }
    }

    pub fn is_ref(&self) -> bool {
        matches!(self.head(), Head::Ref { .. })
    }

    pub fn is_integer(&self) -> bool {
        matches!(self.head(), Head::Int(_) | Head::Unknown(UnknownKind::Integer))
    }

    pub fn is_float(&self) -> bool {
        matches!(self.head(), Head::F32 | Head::F64 | Head::Unknown(UnknownKind::Float))
    }

    pub fn is_number(&self) -> bool {
        self.is_integer() || self.is_float()
    }

    /// Whether it is a number, a `bool` or an enum without fields.
    pub fn is_scalar(&self) -> bool {
        self.is_number() || matches!(self.head(), Head::Bool | Head::Enum(..) | Head::Ordering)
    }

    /// Whether it is a struct or an enum of some unit.
    pub fn is_declared(&self) -> bool {
        matches!(self.head(), Head::Struct(_) | Head::Enum(..) | Head::Tagged(_))
    }

    pub fn holds_reference(&self) -> bool {
        self.is_ref() || self.args().iter().chain(&self.node().fields).any(Ty::holds_reference)
    }

    /// Whether the two are one type, not merely equal ones.
    pub fn is_same(&self, other: &Ty) -> bool {
        std::ptr::eq(self.node(), other.node())
    }

    /// Whether no part of it is unknown.
    pub fn is_known(&self) -> bool {
        !matches!(self.head(), Head::Unknown(_)) && self.args().iter().all(Ty::is_known)
    }

    /// How many names it is written with, unless that or its depth is more than given.
    pub fn parts_within(&self, most: usize, depth: usize) -> Option<usize> {
        let (TypeNode { args, fields, .. }, depth) = (self.node(), depth.checked_sub(1)?);
        let mut left = most.checked_sub(1)?;
        for part in args {
            left -= part.parts_within(left, depth)?;
        }
        for part in fields {
            left -= part.parts_within(left, depth)?;
        }
        Some(most - left)
    }

    /// Whether [`unify`](Self::unify) may succeed. Changes nothing.
    pub fn fits(&self, other: &Ty) -> bool {
        match (self.head(), other.head()) {
            (Head::Unknown(UnknownKind::Any), _) | (_, Head::Unknown(UnknownKind::Any)) => true,
            (Head::Unknown(UnknownKind::Integer), _) => other.is_integer(),
            (Head::Unknown(UnknownKind::Float), _) => other.is_float(),
            (_, Head::Unknown(_)) => other.fits(self),
            _ => self.matches_by(other, Ty::fits),
        }
    }

    /// Makes the two types equal, if they can be.
    pub fn unify(&self, other: &Ty) -> bool {
        match (self.head(), other.head()) {
            _ if self.is_same(other) => true,
            // Of two alike the shorter chain joins the longer, so that none grows long.
            (Head::Unknown(one), Head::Unknown(another)) if one == another => {
                let is_shorter = self.node().height < other.node().height;
                if is_shorter { self.solve(other) } else { other.solve(self) }
            }
            (Head::Unknown(UnknownKind::Any), _) => self.solve(other),
            (_, Head::Unknown(_)) => other.fits(self) && other.solve(self),
            (Head::Unknown(_), _) => self.fits(other) && self.solve(other),
            _ => self.matches_by(other, Ty::unify),
        }
    }

    fn matches_by(&self, other: &Ty, matches: fn(&Ty, &Ty) -> bool) -> bool {
        self.head() == other.head()
            && self.args().len() == other.args().len()
            && self.args().iter().zip(other.args()).all(|(a, b)| matches(a, b))
    }

    fn solve(&self, solution: &Ty) -> bool {
        let (node, solution) = (self.node(), solution.solved());
        solution.0.height.update(|height| height.max(node.height.get() + 1));
        !solution.contains(self) && node.solution.set(solution.clone()).is_ok()
    }

    fn contains(&self, part: &Ty) -> bool {
        self.is_same(part) || self.args().iter().any(|arg| arg.contains(part))
    }

    /// Gives a literal that nothing constrains the type that Rust gives it.
    pub fn fall_back(&self) {
        match self.head() {
            Head::Unknown(UnknownKind::Integer) => self.node().head.set(Head::Int(Int::I32)),
            Head::Unknown(UnknownKind::Float) => self.node().head.set(Head::F64),
            _ => {}
        }
    }
}

impl fmt::Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let args: Vec<_> = self.args().iter().map(Ty::to_string).collect();
        let list = args.join(", ");
        let name = match self.head() {
            Head::Unknown(UnknownKind::Any) => return f.write_str("_"),
            Head::Unknown(UnknownKind::Integer) => return f.write_str("{integer}"),
            Head::Unknown(UnknownKind::Float) => return f.write_str("{float}"),
            Head::Never => return f.write_str("!"),
            Head::Bool => return f.write_str("bool"),
            Head::Int(int) => return int.fmt(f),
            Head::F32 => return f.write_str("f32"),
            Head::F64 => return f.write_str("f64"),
            Head::Const(value) => return value.fmt(f),
            Head::Tuple => return write!(f, "({list})"),
            Head::Array | Head::Slice => return write!(f, "[{}]", args.join("; ")),
            Head::Ref { mutable } => {
                return write!(f, "&{}{list}", if mutable { "mut " } else { "" });
            }
            Head::Iterator => return write!(f, "impl Iterator<Item = {list}>"),
            Head::Closure => return f.write_str("{closure}"),
            Head::Range { inclusive: false } => "Range".to_string(),
            Head::Range { inclusive: true } => "RangeInclusive".to_string(),
            head => self.name().map_or_else(|| format!("{head:?}"), Ident::to_string),
        };
        if args.is_empty() { f.write_str(&name) } else { write!(f, "{name}<{list}>") }
    }
}
