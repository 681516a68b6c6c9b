//! Rewrites scalar 32-bit operations into those that are one QPU instruction or nearly.
//!
//! Needs: a structured or lanes function with no `Math`, `i64` or vector.
//! Leaves: only operations that [`is_legal`], no new control flow, and some dead code.
//!
//! Each replacement gives what `ScalarOp::evaluate` gives, wherever that is specified, whatever the
//! SFU returns within its error band. Under `relaxed_math`, operands are taken to be neither NaN nor
//! denormal, and quotients and roots may be a few floats off.

mod compare;
mod convert;
mod divide;
mod exact;
mod multiply;
mod nearest;

use cranelift_entity::SecondaryMap;

use super::emit::{Emitter, Facts, Float, Int, Ranged};
use super::math;
use crate::ir::{Function, Op, Rewrite, Rewriter, Scalar, ScalarOp, Value, rewrite};

pub fn legalise(function: &Function) -> Function {
    rewrite(function, &mut Legaliser(Facts::of(function)))
}

/// For each instruction, the sum of `price` over the operations that it becomes.
pub fn legal_prices(function: &Function, price: fn(Op) -> u32) -> SecondaryMap<Value, u32> {
    let legaliser = Legaliser(Facts::of(function));
    let mut pass = Pricer { legaliser, price, prices: SecondaryMap::new() };
    rewrite(function, &mut pass);
    pass.prices
}

struct Pricer {
    legaliser: Legaliser,
    price: fn(Op) -> u32,
    prices: SecondaryMap<Value, u32>,
}

impl Rewrite for Pricer {
    fn inst(&mut self, rewriter: &mut Rewriter, value: Value) -> Value {
        let before = rewriter.new.function.values.len();
        let new = self.legaliser.inst(rewriter, value);
        let ops = rewriter.new.function.values.values().skip(before).map(|data| data.op);
        self.prices[value] = ops.filter(|op| !op.floats()).map(self.price).sum();
        new
    }
}

/// Whether instruction selection takes the operation as it is.
pub fn is_legal(op: ScalarOp) -> bool {
    use ScalarOp::*;
    matches!(
        op,
        Add | Sub | Mul24 | SMin | SMax | LeadingZeros | FNeg | FAbs | SToFTowardZero | FToS
    ) || [And..=RotateRight, BytesAdd..=FMul, RawMin..=Bitcast].iter().any(|ops| ops.contains(&op))
}

struct Legaliser(Facts);

impl Rewrite for Legaliser {
    fn inst(&mut self, rewriter: &mut Rewriter, value: Value) -> Value {
        let data = &rewriter.old[value];
        let op = match data.op {
            Op::Scalar(op) if !is_legal(op) => op,
            _ => return rewriter.copy_inst(value),
        };
        let args = rewriter.args(value);
        let emitter = Emitter::new(&mut rewriter.new);
        let term = |k: usize| self.0.term(&emitter, data.args[k], args[k]);
        lower(op, data.ty.scalar, term(0), term(args.len() - 1)).value
    }
}

/// A unary operation has its operand as both `first` and `last`.
fn lower<'a>(op: ScalarOp, ty: Scalar, first: Ranged<'a>, last: Ranged<'a>) -> Ranged<'a> {
    use ScalarOp::*;
    let (a, b): (Int, Int) = (first.into(), last.into());
    let (x, y): (Float, Float) = (first.into(), last.into());
    let as_it_is = || first.emitter.apply(op, ty, &[first, last][..op.arity()]);
    match op {
        _ if first.is_known() && last.is_known() => as_it_is(),
        Mul => *multiply::low(a, b),
        UMulHigh => *multiply::unsigned_high(a, b),
        SMulHigh => *multiply::signed_high(a, b),
        UDiv => *divide::unsigned(a, b).quotient,
        URem => *divide::unsigned(a, b).remainder,
        SDiv => *divide::signed(a, b).quotient,
        SRem => *divide::signed(a, b).remainder,
        UMin | UMax => *unsigned_extreme(op == UMax, a, b),
        CountOnes => *count_ones(a),
        FDiv if x.emitter.is_relaxed => *math::divide(x, y),
        FSqrt if x.emitter.is_relaxed => *math::sqrt(x),
        FDiv => *exact::quotient(x, y),
        FSqrt => *exact::root(x),
        FDivOrNan => *exact::quotient(x, y).unless(nearest::are_zeros(x, y), f32::NAN),
        FAddNearest => *nearest::sum(x, y),
        FSubNearest => *nearest::sum(x, -y),
        FMulNearest => *nearest::product(x, y),
        FDivNearest => *nearest::quotient(x, y),
        FSqrtNearest => *nearest::root(x),
        FMin | FMax => *compare::extreme(op == FMax, x, y),
        FEq => *compare::equal(x, y),
        FLt | FLe => *compare::less(op == FLe, x, y),
        SToFNearest | SToFUp | SToFDown => *convert::from_signed(op, a),
        UToFTowardZero | UToFNearest | UToFUp | UToFDown => *convert::from_unsigned(op, a),
        FToSSaturating => *convert::to_signed(x),
        FToUSaturating => *convert::to_unsigned(x),
        _ => as_it_is(),
    }
}

fn unsigned_extreme<'a>(is_max: bool, a: Int<'a>, b: Int<'a>) -> Int<'a> {
    let have_one_sign = a.range.union(b.range).min >= 0 || a.range.union(b.range).max < 0;
    match (have_one_sign, is_max) {
        (true, true) => a.max(b),
        (true, false) => a.min(b),
        (false, true) => a.ult(b).select(b, a),
        (false, false) => a.ult(b).select(a, b),
    }
}

/// Sums pairs of bits, then nibbles, then bytes.
fn count_ones(x: Int) -> Int {
    let pairs = (x - (x >> 1 & 0x5555_5555)).between(0, x.range.umax.into());
    let nibbles = (pairs & 0x3333_3333) + (pairs >> 2 & 0x3333_3333);
    let bytes = (nibbles + (nibbles >> 4)) & 0x0f0f_0f0f;
    let halves = bytes + (bytes >> 16);
    (halves + (halves >> 8)) & 0x3f
}
