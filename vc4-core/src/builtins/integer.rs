//! Integers of 8 to 64 bits, as both front ends write them in the IR's `i32` and `i64`.
//!
//! An 8- or 16-bit integer is always kept extended to 32 bits, by its own sign. So its sums are
//! exact and need only be wrapped or clamped, while wider ones have to watch for overflow. Every
//! function takes vectors too.

use super::{Comparison, Folding, Operator};
use crate::ir::ScalarOp::{self, *};
use crate::ir::{Builder, Scalar, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IntegerType {
    pub bits: u32,
    pub is_signed: bool,
}

impl IntegerType {
    pub const I32: Self = Self { bits: 32, is_signed: true };

    pub fn least(self) -> i128 {
        if self.is_signed { -(1 << (self.bits - 1)) } else { 0 }
    }

    pub fn greatest(self) -> i128 {
        (1 << (self.bits - u32::from(self.is_signed))) - 1
    }

    fn unsigned(self) -> Self {
        Self { is_signed: false, ..self }
    }

    fn is_narrow(self) -> bool {
        self.bits < 32
    }

    /// The type that holds it in the IR.
    pub fn scalar(self) -> Scalar {
        if self.bits == 64 { Scalar::I64 } else { Scalar::I32 }
    }

    /// The signed or the unsigned form of an operation.
    pub fn by_sign(self, signed: ScalarOp, unsigned: ScalarOp) -> ScalarOp {
        if self.is_signed { signed } else { unsigned }
    }

    /// The same for an ordering. A narrow value orders alike either way, and signed is cheaper.
    fn by_order(self, signed: ScalarOp, unsigned: ScalarOp) -> ScalarOp {
        if self.is_narrow() { signed } else { self.by_sign(signed, unsigned) }
    }

    // Conversions.

    /// Keeps the low bits that this type has, and extends them.
    pub fn wrap(self, builder: &mut Builder, value: Value) -> Value {
        match (self.bits, self.is_signed) {
            (32.., _) => value,
            (_, false) => builder.fold_with(And, value, self.greatest()),
            (bits, true) => {
                let raised = builder.fold_with(Shl, value, (32 - bits).into());
                builder.fold_with(SShr, raised, (32 - bits).into())
            }
        }
    }

    pub fn cast(self, builder: &mut Builder, value: Value, to: Self) -> Value {
        let value = builder.resize(value, to.scalar(), self.is_signed);
        let fits = to.least() <= self.least() && self.greatest() <= to.greatest();
        if fits { value } else { to.wrap(builder, value) }
    }

    pub fn cast_saturating(self, builder: &mut Builder, mut value: Value, to: Self) -> Value {
        if self.least() < to.least() {
            value = builder.fold_with(SMax, value, to.least());
        }
        if self.greatest() > to.greatest() {
            value = builder.fold_with(self.by_order(SMin, UMin), value, to.greatest());
        }
        builder.resize(value, to.scalar(), self.is_signed)
    }

    /// The nearest value of this type toward zero from a float, and 0 for NaN.
    pub fn saturate_float(self, builder: &mut Builder, float: Value) -> Value {
        if !self.is_narrow() {
            let op = self.by_sign(FToSSaturating, FToUSaturating);
            return builder.convert(op, self.scalar(), float);
        }
        // Clamping first keeps the one-instruction conversion in range. It takes NaN to the low end.
        let [low, high] = [self.least(), self.greatest()].map(|end| (end as f32).to_bits().into());
        let raised = builder.op_with(FMax, float, low);
        let mut clamped = builder.op_with(RawMin, raised, high);
        if self.is_signed {
            let (size, zero) = (builder.op(FAbs, &[float]), builder.like(float, 0));
            let is_nan = builder.op_with(RawAbove, size, f32::INFINITY.to_bits().into());
            clamped = builder.select(is_nan, zero, clamped);
        }
        builder.convert(FToS, Scalar::I32, clamped)
    }

    // Order.

    pub fn compare(self, builder: &mut Builder, how: Comparison, a: Value, b: Value) -> Value {
        let (op, [a, b]) =
            how.select([Eq, Ne, self.by_order(SLt, ULt), self.by_order(SLe, ULe)], a, b);
        builder.fold(op, a, b)
    }

    pub fn is_negative(self, builder: &mut Builder, value: Value) -> Value {
        if self.is_signed {
            return builder.fold_with(SLt, value, 0);
        }
        builder.constant(builder.ty(value).with_scalar(Scalar::Bool), 0)
    }

    pub fn minimum(self, builder: &mut Builder, a: Value, b: Value) -> Value {
        builder.fold(self.by_order(SMin, UMin), a, b)
    }

    pub fn maximum(self, builder: &mut Builder, a: Value, b: Value) -> Value {
        builder.fold(self.by_order(SMax, UMax), a, b)
    }

    pub fn clamp(self, builder: &mut Builder, value: Value, low: Value, high: Value) -> Value {
        let raised = self.maximum(builder, value, low);
        self.minimum(builder, raised, high)
    }

    // Arithmetic.

    /// The wrapping operation. A shift's count may have any width, and is taken modulo this type's.
    pub fn binary(
        self,
        builder: &mut Builder,
        operator: Operator,
        a: Value,
        mut b: Value,
    ) -> Value {
        if matches!(operator, Operator::ShiftLeft | Operator::ShiftRight) {
            b = self.shift_count(builder, b);
        }
        let (op, may_overflow) = match operator {
            Operator::Add => (Add, true),
            Operator::Subtract => (Sub, true),
            Operator::Multiply => (Mul, true),
            Operator::Divide => (self.by_sign(SDiv, UDiv), true),
            Operator::Remainder => (self.by_sign(SRem, URem), true),
            Operator::ShiftLeft => (Shl, true),
            Operator::ShiftRight => (self.by_sign(SShr, UShr), false),
            Operator::And => (And, false),
            Operator::Or => (Or, false),
            Operator::Xor => (Xor, false),
        };
        let result = builder.fold(op, a, b);
        if may_overflow { self.wrap(builder, result) } else { result }
    }

    pub fn negate(self, builder: &mut Builder, value: Value) -> Value {
        let zero = builder.like(value, 0);
        self.binary(builder, Operator::Subtract, zero, value)
    }

    /// The absolute value, as an unsigned number.
    pub fn magnitude(self, builder: &mut Builder, value: Value) -> Value {
        if !self.is_signed {
            return value;
        }
        let negated = Self::I32.negate(builder, value);
        builder.fold(SMax, value, negated)
    }

    /// How far apart two numbers are, as an unsigned number.
    pub fn distance(self, builder: &mut Builder, a: Value, b: Value) -> Value {
        let (high, low) = (self.maximum(builder, a, b), self.minimum(builder, a, b));
        builder.fold(Sub, high, low)
    }

    /// Half of the true sum.
    pub fn average(self, builder: &mut Builder, a: Value, b: Value, rounds_up: bool) -> Value {
        let shift = self.by_sign(SShr, UShr);
        if self.is_narrow() {
            let sum = builder.fold(Add, a, b);
            let sum = builder.fold_with(Add, sum, rounds_up.into());
            return builder.fold_with(shift, sum, 1);
        }
        // a + b is 2 (a & b) + (a ^ b), and also 2 (a | b) - (a ^ b).
        let differing = builder.fold(Xor, a, b);
        let half = builder.fold_with(shift, differing, 1);
        let base = builder.fold(if rounds_up { Or } else { And }, a, b);
        builder.fold(if rounds_up { Sub } else { Add }, base, half)
    }

    /// The upper half of the true product.
    pub fn high_product(self, builder: &mut Builder, a: Value, b: Value) -> Value {
        if !self.is_narrow() {
            return builder.fold(self.by_sign(SMulHigh, UMulHigh), a, b);
        }
        let product = builder.fold(Mul, a, b);
        builder.fold_with(self.by_sign(SShr, UShr), product, self.bits.into())
    }

    // Overflow.

    /// The wrapped sum, difference or product, and whether the true one differs.
    pub fn overflowing(
        self,
        builder: &mut Builder,
        operator: Operator,
        a: Value,
        b: Value,
    ) -> (Value, Value) {
        let result = self.binary(builder, operator, a, b);
        let overflows = match (operator, self.is_signed) {
            _ if self.is_narrow() => {
                let exact = Self::I32.binary(builder, operator, a, b);
                builder.fold(Ne, exact, result)
            }
            (Operator::Add, false) => builder.fold(ULt, result, a),
            (Operator::Subtract, false) => builder.fold(ULt, a, b),
            (Operator::Add | Operator::Subtract, true) => {
                let other = if operator == Operator::Add { result } else { a };
                let (first, second) = (builder.fold(Xor, a, result), builder.fold(Xor, b, other));
                let both = builder.fold(And, first, second);
                self.is_negative(builder, both)
            }
            _ => {
                let (high, fitting) =
                    (self.high_product(builder, a, b), self.extension(builder, result));
                builder.fold(Ne, high, fitting)
            }
        };
        (result, overflows)
    }

    /// The upper half of a value in twice its width.
    pub fn extension(self, builder: &mut Builder, value: Value) -> Value {
        match self.is_signed {
            true => builder.fold_with(SShr, value, (self.bits - 1).into()),
            false => builder.like(value, 0),
        }
    }

    pub fn add_saturating(self, builder: &mut Builder, a: Value, b: Value) -> Value {
        match (self.bits, self.is_signed) {
            (8, false) => builder.fold(BytesAdd, a, b),
            (..32, _) => {
                let sum = builder.fold(Add, a, b);
                Self::I32.cast_saturating(builder, sum, self)
            }
            // Limiting `b` to the room that `a` leaves is shorter than testing a long sum.
            (64, false) => {
                let room = builder.fold_with(Xor, a, -1);
                let b = self.minimum(builder, b, room);
                builder.fold(Add, a, b)
            }
            _ => {
                let (sum, downward) =
                    (self.overflowing(builder, Operator::Add, a, b), self.is_negative(builder, b));
                self.saturate(builder, sum, downward)
            }
        }
    }

    pub fn subtract_saturating(self, builder: &mut Builder, a: Value, b: Value) -> Value {
        match (self.bits, self.is_signed) {
            (8, false) => builder.fold(BytesSub, a, b),
            (16, false) => {
                let b = self.minimum(builder, a, b);
                builder.fold(Sub, a, b)
            }
            (..32, _) => {
                let difference = builder.fold(Sub, a, b);
                Self::I32.cast_saturating(builder, difference, self)
            }
            _ => {
                let difference = self.overflowing(builder, Operator::Subtract, a, b);
                let upward = self.is_negative(builder, b);
                let downward = builder.fold_with(Xor, upward, 1);
                self.saturate(builder, difference, downward)
            }
        }
    }

    /// A wrapped result or, if it overflowed, the end of the range that it passed.
    pub fn saturate(
        self,
        builder: &mut Builder,
        (result, overflows): (Value, Value),
        downward: Value,
    ) -> Value {
        let [least, greatest] =
            [self.least(), self.greatest()].map(|end| builder.like(result, end));
        let end = builder.fold_select(downward, least, greatest);
        builder.fold_select(overflows, end, result)
    }

    // Bits. A count of them has the value's own type in the IR.

    pub fn count_ones(self, builder: &mut Builder, value: Value) -> Value {
        let bits = self.cast(builder, value, self.unsigned());
        builder.op(CountOnes, &[bits])
    }

    pub fn leading_zeros(self, builder: &mut Builder, value: Value) -> Value {
        let bits = self.cast(builder, value, self.unsigned());
        let zeros = builder.op(LeadingZeros, &[bits]);
        builder.fold_with(Sub, zeros, (self.scalar().bits() - self.bits).into())
    }

    pub fn rotate_left(self, builder: &mut Builder, value: Value, count: Value) -> Value {
        if !self.is_narrow() {
            let back = Self::I32.negate(builder, count);
            return self.rotate_right(builder, value, back);
        }
        let (bits, count) =
            (self.cast(builder, value, self.unsigned()), self.shift_count(builder, count));
        let shifted = builder.fold(Shl, bits, count);
        let overflow = builder.fold_with(UShr, shifted, self.bits.into());
        let rotated = builder.fold(Or, shifted, overflow);
        self.wrap(builder, rotated)
    }

    pub fn rotate_right(self, builder: &mut Builder, value: Value, count: Value) -> Value {
        let (bits, count) =
            (self.cast(builder, value, self.unsigned()), self.shift_count(builder, count));
        if !self.is_narrow() {
            return builder.fold(RotateRight, bits, count);
        }
        let copy = builder.fold_with(Shl, bits, self.bits.into());
        let doubled = builder.fold(Or, bits, copy);
        let rotated = builder.fold(UShr, doubled, count);
        self.wrap(builder, rotated)
    }

    /// The IR's own shifts take their count modulo 32 or 64.
    fn shift_count(self, builder: &mut Builder, count: Value) -> Value {
        let count = builder.resize(count, self.scalar(), false);
        if self.is_narrow() { builder.fold_with(And, count, (self.bits - 1).into()) } else { count }
    }
}
