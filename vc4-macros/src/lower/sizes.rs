//! Checks that `usize` and `isize` stay within the 32 bits that they have on the GPU.
//!
//! Each condition uses an operand once in a comparison, so that the operands' ranges can prove it.

use vc4_core::builtins::Folding;
use vc4_core::ir::ScalarOp::*;
use vc4_core::ir::Value;

use super::Lowerer;
use crate::tree::Operator;
use crate::types::Int;

impl Lowerer<'_, '_> {
    /// Checks a result, if it is a size. `fits` says whether it is the true one.
    pub(super) fn check_size(&mut self, int: Int, fits: impl FnOnce(&mut Self) -> Value) {
        if int.is_size {
            let name = if int.signed { "an `isize`" } else { "a `usize`" };
            self.check(&format!("{name} overflowed; it has 32 bits on the GPU"), fits);
        }
    }

    pub(super) fn check_size_operator(&mut self, op: Operator, int: Int, a: Value, b: Value) {
        self.check_size(int, |this| match (op, int.signed) {
            (Operator::Add, false) => {
                let room = this.b.op(Not, &[b]);
                this.b.fold(ULe, a, room)
            }
            (Operator::Subtract, false) => this.b.fold(ULe, b, a),
            (Operator::Add | Operator::Subtract, true) => this.signed_sum_fits(op, a, b),
            (Operator::Multiply, false) => this.product_fits(a, b),
            (Operator::Multiply, true) => {
                let [a, b] = [a, b].map(|factor| {
                    let negated = int.ty().negate(&mut this.b, factor);
                    this.b.fold(SMax, factor, negated)
                });
                let (fits, product) = (this.product_fits(a, b), this.b.fold(Mul, a, b));
                let leaves_the_sign = this.b.fold_with(ULe, product, i32::MAX.into());
                this.b.fold(And, fits, leaves_the_sign)
            }
            (Operator::ShiftLeft | Operator::ShiftRight, _) => this.shift_fits(op, int, a, b),
            _ => this.b.bool(true),
        });
    }

    /// For a cast to a size. A negative number may become a `usize`: it is vast at any width.
    pub(super) fn check_size_cast(&mut self, from: Int, to: Int, value: Value) {
        if from.bits > to.bits {
            self.check_size(to, |this| {
                let least = if from.signed { i32::MIN.into() } else { 0 };
                let above = this.b.fold_with(Sub, value, least);
                this.b.fold_with(ULe, above, to.max() - least)
            });
        }
    }

    fn product_fits(&mut self, a: Value, b: Value) -> Value {
        let high = self.b.fold(UMulHigh, a, b);
        self.b.fold_with(Eq, high, 0)
    }

    fn signed_sum_fits(&mut self, op: Operator, a: Value, b: Value) -> Value {
        let (up, down) = (self.b.fold_with(SMax, b, 0), self.b.fold_with(SMin, b, 0));
        let [least, most] = [i32::MIN, i32::MAX].map(|end| self.b.int(end));
        let (least, most) = match op {
            Operator::Add => (self.b.fold(Sub, least, down), self.b.fold(Sub, most, up)),
            _ => (self.b.fold(Add, least, up), self.b.fold(Add, most, down)),
        };
        let (above, below) = (self.b.fold(SLe, least, a), self.b.fold(SLe, a, most));
        self.b.fold(And, above, below)
    }

    fn shift_fits(&mut self, op: Operator, int: Int, a: Value, count: Value) -> Value {
        let is_short = self.b.fold_with(ULt, count, int.bits.into());
        if op == Operator::ShiftRight {
            return is_short;
        }
        let mut fits = is_short;
        for (end, is_most) in [(int.min(), false), (int.max(), true)] {
            let end = self.b.like(a, end);
            let end = int.ty().binary(&mut self.b, Operator::ShiftRight, end, count);
            let [low, high] = if is_most { [a, end] } else { [end, a] };
            let is_inside = self.b.fold(int.ty().by_sign(SLe, ULe), low, high);
            fits = self.b.fold(And, fits, is_inside);
        }
        fits
    }
}
