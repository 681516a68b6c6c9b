//! The methods of integers.

use vc4_core::ir::ScalarOp::{self, *};
use vc4_core::ir::{Type, Value};

use super::call::Call;
use super::number::by_sign;
use super::{Flow, Lowering, val};
use crate::methods::{Arithmetic, IntMethod, Overflow};
use crate::tree::Operator;
use crate::types::Int;

/// A wrapped result, and whether the true one differs.
type Overflowing = (Value, Value);

impl Lowering<'_, '_> {
    fn operands(&self, call: &Call) -> Flow<(Int, Value, Value)> {
        let args = self.scalars(call)?;
        let Some(int) = call.ty().int() else { return self.ill_typed() };
        Ok((int, args[0], args[args.len() - 1]))
    }

    pub(super) fn arithmetic_method(
        &mut self,
        mode: Overflow,
        op: Arithmetic,
        call: &Call,
    ) -> Flow {
        use Arithmetic::{Binary, DivEuclid, RemEuclid};
        let (int, a, b) = self.operands(call)?;
        let divides = matches!(op, Binary(Operator::Div | Operator::Rem) | DivEuclid | RemEuclid);
        if divides && mode != Overflow::Checked {
            self.check_divisor(b);
        }
        if let (Overflow::Saturating, Binary(op @ (Operator::Add | Operator::Sub))) = (mode, op)
            && int.bits < 32
        {
            let exact = self.int_binary(op, Int::I32, a, b);
            let raised = self.with(SMax, exact, int.min());
            return Ok(val([self.with(SMin, raised, int.max())]));
        }
        let (result, mut overflows) = self.overflowing(op, int, a, b)?;
        Ok(match mode {
            Overflow::Wrapping => val([result]),
            Overflow::Overflowing => val([result, overflows]),
            Overflow::Checked => {
                if divides {
                    let by_zero = self.with(Eq, b, 0);
                    overflows = self.op(Or, overflows, by_zero);
                }
                val([self.b.not(overflows), result])
            }
            Overflow::Saturating => {
                let downward = self.overflows_downward(op, int, a, b);
                let [min, max] = [int.min(), int.max()].map(|end| self.like(a, end));
                let end = self.select(downward, min, max);
                val([self.select(overflows, end, result)])
            }
        })
    }

    fn is_negative(&mut self, int: Int, value: Value) -> Value {
        if int.signed { self.with(SLt, value, 0) } else { self.b.bool(false) }
    }

    /// Whether the result, if it overflows, is below the type's range.
    fn overflows_downward(&mut self, op: Arithmetic, int: Int, a: Value, b: Value) -> Value {
        match op {
            Arithmetic::Binary(Operator::Add) => self.is_negative(int, b),
            Arithmetic::AddSigned => self.with(SLt, b, 0),
            Arithmetic::Binary(Operator::Sub) => {
                let upward = self.is_negative(int, b);
                self.with(Xor, upward, 1)
            }
            Arithmetic::Binary(Operator::Mul) => {
                let signs = self.op(Xor, a, b);
                self.is_negative(int, signs)
            }
            Arithmetic::Pow => {
                let (is_negative, low_bit) = (self.is_negative(int, a), self.with(And, b, 1));
                let is_odd = self.with(Ne, low_bit, 0);
                self.op(And, is_negative, is_odd)
            }
            _ => self.b.bool(false),
        }
    }

    fn overflowing(&mut self, op: Arithmetic, int: Int, a: Value, b: Value) -> Flow<Overflowing> {
        Ok(match op {
            Arithmetic::Binary(op) => self.overflowing_binary(op, int, a, b),
            Arithmetic::AddSigned if int.bits < 32 => {
                self.overflowing_binary(Operator::Add, int, a, b)
            }
            Arithmetic::AddSigned => {
                let (sum, carries) = self.overflowing_binary(Operator::Add, int, a, b);
                let is_negative = self.with(SLt, b, 0);
                (sum, self.op(Xor, carries, is_negative))
            }
            Arithmetic::DivEuclid => (self.euclid(int, a, b).0, self.division_overflows(int, a, b)),
            Arithmetic::RemEuclid => (self.euclid(int, a, b).1, self.division_overflows(int, a, b)),
            Arithmetic::Neg => {
                let zero = self.like(a, 0);
                self.overflowing_binary(Operator::Sub, int, zero, a)
            }
            Arithmetic::Abs => {
                let magnitude = self.magnitude(a);
                (self.wrap(int, magnitude), self.with(Eq, a, int.min()))
            }
            Arithmetic::Pow => self.power(int, a, b)?,
        })
    }

    fn overflowing_binary(&mut self, op: Operator, int: Int, a: Value, b: Value) -> Overflowing {
        let result = self.int_binary(op, int, a, b);
        let overflows = match (op, int.signed) {
            (Operator::Div | Operator::Rem, _) => self.division_overflows(int, a, b),
            (Operator::Shl | Operator::Shr, _) => {
                let width = self.like(b, int.bits.into());
                self.op(ULe, width, b)
            }
            _ if int.bits < 32 => {
                let exact = self.int_binary(op, Int::I32, a, b);
                self.op(Ne, exact, result)
            }
            (Operator::Add, false) => self.op(ULt, result, a),
            (Operator::Sub, false) => self.op(ULt, a, b),
            (Operator::Add | Operator::Sub, true) => {
                let other = if op == Operator::Add { result } else { a };
                let (first, second) = (self.op(Xor, a, result), self.op(Xor, b, other));
                let both = self.op(And, first, second);
                self.with(SLt, both, 0)
            }
            _ => {
                let high = self.op(by_sign(int, SMulHigh, UMulHigh), a, b);
                let sign = self.with(SShr, result, (int.bits - 1).into());
                if int.signed { self.op(Ne, high, sign) } else { self.with(Ne, high, 0) }
            }
        };
        (result, overflows)
    }

    fn division_overflows(&mut self, int: Int, a: Value, b: Value) -> Value {
        if !int.signed {
            return self.b.bool(false);
        }
        let (is_min, is_minus_one) = (self.with(Eq, a, int.min()), self.with(Eq, b, -1));
        self.op(And, is_min, is_minus_one)
    }

    /// The absolute value, as an unsigned number.
    fn magnitude(&mut self, value: Value) -> Value {
        let negated = self.negate(Int::I32, value);
        self.op(SMax, value, negated)
    }

    /// The quotient and the remainder.
    fn euclid(&mut self, int: Int, a: Value, b: Value) -> (Value, Value) {
        let quotient = self.int_binary(Operator::Div, int, a, b);
        let remainder = self.int_binary(Operator::Rem, int, a, b);
        if !int.signed {
            return (quotient, remainder);
        }
        let (is_short, sign, size) =
            (self.with(SLt, remainder, 0), self.signum(b), self.magnitude(b));
        let (lowered, raised) = (self.op(Sub, quotient, sign), self.op(Add, remainder, size));
        (self.select(is_short, lowered, quotient), self.select(is_short, raised, remainder))
    }

    fn signum(&mut self, value: Value) -> Value {
        let raised = self.with(SMax, value, -1);
        self.with(SMin, raised, 1)
    }

    fn power(&mut self, int: Int, base: Value, exponent: Value) -> Flow<Overflowing> {
        let no = self.b.bool(false);
        let (mut result, mut square) = ((self.like(base, 1), no), (base, no));
        if let Some(exponent) = self.known(exponent) {
            for bit in 0..u64::BITS - exponent.leading_zeros() {
                if exponent >> bit & 1 == 1 {
                    result = self.sticky_product(int, square, result);
                }
                square = self.sticky_product(int, square, square);
            }
            return Ok(result);
        }
        let state =
            [result.0, result.1, square.0, square.1, exponent].map(|value| self.variable(value));
        self.repeat(|this, leave| {
            let [result, result_overflows, square, square_overflows, rest] =
                state.map(|v| this.b.get(v));
            let (result, square) = ((result, result_overflows), (square, square_overflows));
            let more = this.with(Ne, rest, 0);
            this.require(more, leave, Vec::new());
            let (product, low_bit) =
                (this.sticky_product(int, result, square), this.with(And, rest, 1));
            let (square, is_odd) =
                (this.sticky_product(int, square, square), this.with(Ne, low_bit, 0));
            let next = [
                this.select(is_odd, product.0, result.0),
                this.select(is_odd, product.1, result.1),
                square.0,
                square.1,
                this.with(UShr, rest, 1),
            ];
            for (variable, value) in state.into_iter().zip(next) {
                this.b.set(variable, value);
            }
            Ok(())
        })?;
        Ok((self.b.get(state[0]), self.b.get(state[1])))
    }

    /// A product that also overflows if either factor has.
    fn sticky_product(&mut self, int: Int, a: Overflowing, b: Overflowing) -> Overflowing {
        let (product, overflows) = self.overflowing_binary(Operator::Mul, int, a.0, b.0);
        let earlier = self.op(Or, a.1, b.1);
        (product, self.op(Or, earlier, overflows))
    }

    pub(super) fn int_method(&mut self, method: IntMethod, call: &Call) -> Flow {
        use IntMethod::*;
        let (int, a, b) = self.operands(call)?;
        if matches!(method, DivEuclid | RemEuclid | DivCeil | NextMultipleOf) {
            self.check_divisor(b);
        }
        Ok(val([match method {
            Abs => self.overflowing(Arithmetic::Abs, int, a, b)?.0,
            UnsignedAbs => self.magnitude(a),
            AbsDiff => {
                let [low, high] =
                    [false, true].map(|greatest| self.extreme(greatest, call.ty(), a, b));
                self.op(Sub, high, low)
            }
            Signum => self.signum(a),
            IsNegative => self.is_negative(int, a),
            IsPositive => {
                let zero = self.like(a, 0);
                self.op(SLt, zero, a)
            }
            Pow => self.power(int, a, b)?.0,
            Isqrt => self.square_root(int, a)?,
            Midpoint => self.midpoint(int, a, b),
            DivEuclid => self.euclid(int, a, b).0,
            RemEuclid => self.euclid(int, a, b).1,
            DivCeil => self.div_ceil(a, b),
            NextMultipleOf => {
                let count = self.div_ceil(a, b);
                self.int_binary(Operator::Mul, int, count, b)
            }
            IsMultipleOf => {
                let (remainder, by_zero) = (self.op(URem, a, b), self.with(Eq, b, 0));
                let remainder = self.select(by_zero, a, remainder);
                self.with(Eq, remainder, 0)
            }
            CastSigned => self.cast_int(a, int, int.with_sign(true)),
            CastUnsigned => self.cast_int(a, int, int.with_sign(false)),
            _ => self.bit_method(method, int, a, b),
        }]))
    }

    /// Of unsigned numbers.
    pub(super) fn div_ceil(&mut self, a: Value, b: Value) -> Value {
        let (quotient, remainder) = (self.op(UDiv, a, b), self.op(URem, a, b));
        let extra = self.with(UMin, remainder, 1);
        self.op(Add, quotient, extra)
    }

    fn midpoint(&mut self, int: Int, a: Value, b: Value) -> Value {
        let (common, different) = (self.op(And, a, b), self.op(Xor, a, b));
        let half = self.with(by_sign(int, SShr, UShr), different, 1);
        let floor = self.op(Add, common, half);
        // Signed midpoints round toward zero.
        let (is_negative, odd) = (self.is_negative(int, floor), self.with(And, different, 1));
        let ceiling = self.op(Add, floor, odd);
        self.select(is_negative, ceiling, floor)
    }

    /// Settles the root's bits from the top.
    fn square_root(&mut self, int: Int, value: Value) -> Flow<Value> {
        self.check("the argument of `isqrt` is negative", |this| {
            let is_negative = this.is_negative(int, value);
            this.with(Xor, is_negative, 1)
        });
        let [zero, top] = [0, 1 << (int.bits / 2 - 1)].map(|constant| self.like(value, constant));
        let (root, steps) = (self.variable(zero), self.b.int(int.bits as i32 / 2));
        self.count_to(steps, |this, step| {
            let (settled, step) = (this.b.get(root), this.resize(step, this.b.ty(value), false));
            let bit = this.op(UShr, top, step);
            let trial = this.op(Or, settled, bit);
            let square = this.op(Mul, trial, trial);
            let fits = this.op(ULe, square, value);
            let next = this.select(fits, trial, settled);
            this.b.set(root, next);
            Ok(())
        })?;
        Ok(self.b.get(root))
    }

    /// A count of bits, as a `u32`.
    fn count_bits(&mut self, op: ScalarOp, value: Value) -> Value {
        let count = self.b.op(op, &[value]);
        self.resize(count, Type::I32, false)
    }

    fn bit_method(&mut self, method: IntMethod, int: Int, a: Value, b: Value) -> Value {
        use IntMethod::*;
        let (unsigned, width) = (int.with_sign(false), i128::from(int.bits));
        let mut bits = self.cast_int(a, int, unsigned);
        if matches!(method, LeadingOnes | TrailingOnes | CountZeros) {
            bits = self.complement(unsigned, bits);
        }
        let spare = i128::from(int.bits.max(32)) - width;
        match method {
            CountOnes | CountZeros => self.count_bits(ScalarOp::CountOnes, bits),
            LeadingZeros | LeadingOnes => {
                let zeros = self.count_bits(ScalarOp::LeadingZeros, bits);
                self.with(Sub, zeros, spare)
            }
            TrailingZeros | TrailingOnes => {
                let (inverse, lowered) = (self.complement(unsigned, bits), self.with(Sub, bits, 1));
                let below = self.op(And, inverse, lowered);
                let zeros = self.count_bits(ScalarOp::LeadingZeros, below);
                let register = self.b.int((width + spare) as i32);
                self.op(Sub, register, zeros)
            }
            Ilog2 => {
                self.check("the argument of `ilog2` is not positive", |this| {
                    let zero = this.like(a, 0);
                    this.less(int, zero, a)
                });
                let zeros = self.count_bits(ScalarOp::LeadingZeros, bits);
                self.with(Xor, zeros, width + spare - 1)
            }
            IsPowerOfTwo => {
                let lowered = self.with(Sub, bits, 1);
                let changed = self.op(Xor, bits, lowered);
                self.op(ULt, lowered, changed)
            }
            NextPowerOfTwo => {
                let (lowered, ones) = (self.with(Sub, bits, 1), self.like(bits, -1));
                let zeros = self.b.op(ScalarOp::LeadingZeros, &[lowered]);
                let (mask, one) = (self.op(UShr, ones, zeros), self.like(bits, 1));
                let (power, is_small) =
                    (self.int_binary(Operator::Add, int, mask, one), self.op(ULe, bits, one));
                self.select(is_small, one, power)
            }
            RotateLeft | RotateRight => {
                let count = if method == RotateLeft { self.negate(Int::U32, b) } else { b };
                self.rotate_right(int, bits, count)
            }
            _ => {
                let mut bytes = self.bytes(&unsigned.into(), bits);
                bytes.reverse();
                let mut swapped = self.assemble(unsigned, &bytes);
                if method == ReverseBits {
                    swapped = self.reverse_each_byte(swapped);
                }
                self.cast_int(swapped, unsigned, int)
            }
        }
    }

    fn rotate_right(&mut self, int: Int, bits: Value, count: Value) -> Value {
        let count = self.resize(count, self.b.ty(bits), false);
        if int.bits >= 32 {
            return self.op(RotateRight, bits, count);
        }
        let (copy, count) =
            (self.with(Shl, bits, int.bits.into()), self.with(And, count, (int.bits - 1).into()));
        let doubled = self.op(Or, bits, copy);
        let rotated = self.op(UShr, doubled, count);
        self.wrap(int, rotated)
    }

    fn reverse_each_byte(&mut self, mut value: Value) -> Value {
        const EACH_BYTE: i128 = 0x0101_0101_0101_0101;
        for (distance, lower) in [(4, 0x0f), (2, 0x33), (1, 0x55)] {
            let (low, shifted) =
                (self.with(And, value, lower * EACH_BYTE), self.with(UShr, value, distance));
            let (raised, lowered) =
                (self.with(Shl, low, distance), self.with(And, shifted, lower * EACH_BYTE));
            value = self.op(Or, raised, lowered);
        }
        value
    }
}
