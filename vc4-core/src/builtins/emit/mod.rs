//! Formulas that append IR: `(a >> 8) + b` on [`Int`]s emits a shift and a sum.
//!
//! Each term carries what is known of its value, so a formula is written once, for the general case,
//! and loses the steps that its operands make needless. An operation on constants and launch values
//! alone becomes one itself, and so costs the QPU nothing.

mod bounds;
mod terms;

use std::cell::RefCell;

use cranelift_entity::SecondaryMap;

use crate::analysis::ranges::{Range, Ranges};
use crate::ir::{Builder, Function, LoopKind, Op, Scalar, ScalarOp, Type, Value};
pub use bounds::FloatBounds;
pub use terms::{Bool, Float, Int, TermType, Typed};

/// The fields of an `f32`.
pub const SIGN: i32 = i32::MIN;
pub const EXPONENT: i32 = 0xff << MANTISSA_BITS;
pub const MANTISSA: i32 = HIDDEN_BIT - 1;
pub const HIDDEN_BIT: i32 = 1 << MANTISSA_BITS;
pub const MANTISSA_BITS: i32 = 23;
pub const BIAS: i32 = 127;

/// `2^exponent`, which must be a normal float.
pub const fn two_to(exponent: i32) -> f32 {
    f32::from_bits(((exponent + BIAS) << MANTISSA_BITS) as u32)
}

/// What is known of the values of a function that is being rewritten.
pub struct Facts {
    ranges: Ranges,
    bounds: SecondaryMap<Value, FloatBounds>,
}

impl Facts {
    pub fn of(function: &Function) -> Self {
        let ranges = Ranges::of(function);
        Self { bounds: bounds::analyse(function, &ranges), ranges }
    }

    /// The term for `new`, which is what `old` has become.
    pub fn term<'a>(&self, emitter: &'a Emitter<'a>, old: Value, new: Value) -> Ranged<'a> {
        emitter.operand(new, self.ranges[old], self.bounds[old])
    }
}

pub struct Emitter<'a> {
    builder: RefCell<&'a mut Builder>,
    /// Whether the kernel has `relaxed_math`.
    pub is_relaxed: bool,
}

/// A scalar, and what is known of it.
#[derive(Clone, Copy)]
pub struct Ranged<'a> {
    pub emitter: &'a Emitter<'a>,
    pub value: Value,
    pub range: Range,
    pub bounds: FloatBounds,
}

impl Ranged<'_> {
    pub fn constant(self) -> Option<u32> {
        self.emitter.builder.borrow().function.constant(self.value).map(|bits| bits as u32)
    }

    /// Whether the CPU has it before the launch.
    pub fn is_known(self) -> bool {
        let op = self.emitter.builder.borrow().function[self.value].op;
        matches!(op, Op::Constant(_) | Op::Launch(_))
    }

    pub fn scalar(self) -> Scalar {
        self.emitter.builder.borrow().ty(self.value).scalar
    }
}

impl<'a> Emitter<'a> {
    pub fn new(builder: &'a mut Builder) -> Self {
        Self { is_relaxed: builder.function.relaxed_math, builder: RefCell::new(builder) }
    }

    /// Lends the builder, for what formulas cannot say.
    pub fn build<R>(&self, action: impl FnOnce(&mut Builder) -> R) -> R {
        action(&mut self.builder.borrow_mut())
    }

    /// A value of the kernel's own, of which nothing is known.
    pub fn unknown(&'a self, value: Value) -> Ranged<'a> {
        self.operand(value, Range::FULL, FloatBounds::ANY)
    }

    fn operand(&'a self, value: Value, range: Range, bounds: FloatBounds) -> Ranged<'a> {
        self.term(value, range, if self.is_relaxed { bounds.relaxed() } else { bounds })
    }

    fn term(&'a self, value: Value, range: Range, bounds: FloatBounds) -> Ranged<'a> {
        let term = Ranged { emitter: self, value, range, bounds };
        match term.constant() {
            Some(bits) => {
                Ranged { range: Range::exactly(bits), bounds: FloatBounds::exactly(bits), ..term }
            }
            None if term.scalar() == Scalar::Bool && range.umax > 1 => {
                Ranged { range: Range::BOOL, ..term }
            }
            None => term,
        }
    }

    pub fn constant(&'a self, ty: Scalar, bits: u32) -> Ranged<'a> {
        self.unknown(self.build(|builder| builder.constant(Type::of(ty), bits.into())))
    }

    /// An operation with a result of type `ty`, unless what is known makes it needless.
    pub fn apply(&'a self, op: ScalarOp, ty: Scalar, args: &[Ranged<'a>]) -> Ranged<'a> {
        let padded: [Ranged; 3] = std::array::from_fn(|k| args[k.min(args.len() - 1)]);
        let [a, b, last] = padded;
        if let Some(same) = identity(op, padded) {
            return same;
        }
        let (mut range, mut bounds) = (Range::FULL, FloatBounds::ANY);
        if ty == Scalar::F32 {
            bounds = FloatBounds::of(op, padded.map(|arg| arg.bounds), a.range, a.value == b.value);
        } else if last.scalar() != Scalar::F32 {
            range = Range::of(op, padded.map(|arg| arg.range), ty == Scalar::Bool);
        } else if op == ScalarOp::RawAbove && a.bounds.low > b.bounds.high {
            range = Range::exactly(1);
        } else if op == ScalarOp::RawAbove && a.bounds.high <= b.bounds.low {
            range = Range::exactly(0);
        }
        if let Some(bits) = range.constant() {
            return self.constant(ty, bits);
        }
        let are_known = args.iter().all(|arg| arg.is_known());
        let value = self.build(|builder| {
            if !are_known {
                let values: Vec<_> = args.iter().map(|arg| arg.value).collect();
                return builder.inst(op, Type::of(ty), &values);
            }
            let function = &mut builder.function;
            let operands: Vec<_> =
                args.iter().flat_map(|arg| function.expression(arg.value)).collect();
            let expr = function.expressions.op(op, ty, &operands);
            builder.launch(expr)
        });
        self.term(value, range, bounds)
    }

    /// `usual`, or what `unusual` computes, out of the way, where the condition holds.
    pub fn rarely<T: TermType, const N: usize>(
        &'a self,
        condition: Bool<'a>,
        usual: [Typed<'a, T>; N],
        unusual: impl FnOnce() -> [Typed<'a, T>; N],
    ) -> [Typed<'a, T>; N] {
        self.either(condition, || usual, unusual)
    }

    /// Like [`Self::rarely`], with the usual values computed only where they are wanted.
    pub fn either<T: TermType, const N: usize>(
        &'a self,
        is_unusual: Bool<'a>,
        usual: impl FnOnce() -> [Typed<'a, T>; N],
        unusual: impl FnOnce() -> [Typed<'a, T>; N],
    ) -> [Typed<'a, T>; N] {
        if let Some(holds) = is_unusual.constant() {
            return if holds != 0 { unusual() } else { usual() };
        }
        let enclosing = self.build(Builder::begin_body);
        let then = values(unusual());
        let then = self.build(|builder| builder.end_body(Vec::new(), then));
        let otherwise = values(usual());
        let results = self.build(|builder| {
            let otherwise = builder.end_body(enclosing, otherwise);
            builder.push_if(is_unusual.value, then, otherwise, Some(false))
        });
        self.terms(&results)
    }

    /// Runs `body` on `first`, and then on what it returns for as long as it also returns true.
    pub fn repeat<const N: usize>(
        &'a self,
        first: [Int<'a>; N],
        body: impl FnOnce([Int<'a>; N]) -> ([Int<'a>; N], Bool<'a>),
    ) -> [Int<'a>; N] {
        let open = self.build(|builder| builder.begin_loop(values(first)));
        let (next, again) = body(self.terms(&open.params));
        let results = self
            .build(|builder| builder.end_loop(open, values(next), again.value, LoopKind::ROLLED));
        self.terms(&results)
    }

    fn terms<T: TermType, const N: usize>(&'a self, values: &[Value]) -> [Typed<'a, T>; N] {
        std::array::from_fn(|k| self.term(values[k], Range::FULL, FloatBounds::ANY).into())
    }
}

fn values<T, const N: usize>(terms: [Typed<T>; N]) -> Vec<Value> {
    terms.iter().map(|term| term.value).collect()
}

/// The operand that an operation gives back unchanged, if there is one.
fn identity<'a>(op: ScalarOp, [a, b, c]: [Ranged<'a>; 3]) -> Option<Ranged<'a>> {
    use ScalarOp::*;
    let is = |term: Ranged, bits: u32| term.range.constant() == Some(bits);
    let keeps = |x: Ranged, y: Ranged| match op {
        Add | Or | Xor => is(y, 0),
        And => x.range.zeros | y.range.ones == u32::MAX,
        Mul24 => is(y, 1) && x.range.fits_mul24(),
        SMin => x.range.max <= y.range.min,
        SMax => x.range.min >= y.range.max,
        UMin => x.range.umax <= y.range.umin,
        UMax => x.range.umin >= y.range.umax,
        RawMin => x.bounds.high < y.bounds.low,
        RawMax => x.bounds.low > y.bounds.high,
        FMul => is(y, 1f32.to_bits()) && !x.bounds.may_flush() && !x.bounds.may_be_nan(),
        _ => false,
    };
    match op {
        Select if is(a, 1) || b.value == c.value => Some(b),
        Select if is(a, 0) => Some(c),
        Sub | Shl | UShr | SShr if is(b, 0) => Some(a),
        FAbs if a.bounds.low >= 0 && !a.bounds.may_flush() => Some(a),
        _ if keeps(a, b) => Some(a),
        _ if keeps(b, a) => Some(b),
        _ => None,
    }
}
