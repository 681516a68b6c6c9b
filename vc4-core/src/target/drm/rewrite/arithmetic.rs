//! Makes an index affine that adds with `|` or multiplies with `mul24`, in launches where those are
//! the plain operations.

use crate::analysis::affine::{Affine, Affines};
use crate::analysis::sample::SampleLaunch;
use crate::interface::MUL24_MAX;
use crate::ir::ScalarOp::{Add, And, Mul, Mul24, Or, Sub, Xor};
use crate::ir::{Expr, Function, Op, Type, Value};

/// For guessing how a usual launch takes an index apart.
pub const SMALL_LAUNCH: SampleLaunch = SampleLaunch::with_all(8);

pub fn may_be_arithmetic(op: Op) -> bool {
    matches!(op, Op::Scalar(Or | Xor | Mul24))
}

/// The function with one value as a sum or a product, if its operands are affine.
pub fn as_arithmetic(value: Value, affines: &mut Affines) -> Option<Function> {
    let (function, e) = (affines.function, &affines.function.expressions);
    let data =
        Some(&function[value]).filter(|it| may_be_arithmetic(it.op) && it.ty == Type::I32)?;
    let [a, b] = [0, 1].map(|side| affines.of(data.args[side]));
    let is_up_to =
        |form: &Affine, most: Expr| Some(e.within(form.sweep(function, |_| None)?, 0, most));
    let fits_below = |high: &Affine, low: &Affine| {
        let bits = high.terms.iter().fold(high.constant, |bits, term| e.calc(Or, bits, term.1));
        let lowest = e.calc(And, bits, e.calc(Sub, 0, bits));
        is_up_to(low, e.calc(Sub, lowest, 1))
    };
    let (op, condition) = if data.op == Op::Scalar(Mul24) {
        let most = e.int(MUL24_MAX as i32);
        (Mul, e.all([is_up_to(&a, most)?, is_up_to(&b, most)?]))
    } else {
        let orders = [fits_below(&a, &b), fits_below(&b, &a)].into_iter().flatten();
        let condition = orders.reduce(|one, other| e.calc(Or, one, other))?;
        (Add, Some(condition).filter(|&it| e.evaluate(it, SMALL_LAUNCH.inputs()) != 0)?)
    };
    let mut plain = function.clone();
    plain.values[value].op = Op::Scalar(op);
    plain.assume(condition);
    Some(plain)
}
