//! The methods of integers.

use vc4_core::builtins::Folding;
use vc4_core::ir::ScalarOp::{self, *};
use vc4_core::ir::{Scalar, Value};

use super::call::MethodCall;
use super::{Flow, Lowerer, val};
use crate::methods::{Arithmetic, IntMethod, Overflow};
use crate::tree::{Comparison, Operator};
use crate::types::Int;

/// A wrapped result, and whether the true one differs.
type Overflowing = (Value, Value);

impl Lowerer<'_, '_> {
    fn operands(&self, call: &MethodCall) -> Flow<(Int, Value, Value)> {
        let args = self.scalars(call)?;
        let Some(int) = call.ty().int() else { return self.ill_typed() };
        Ok((int, args[0], args[args.len() - 1]))
    }

    pub(super) fn arithmetic_method(
        &mut self,
        mode: Overflow,
        op: Arithmetic,
        call: &MethodCall,
    ) -> Flow {
        use Arithmetic::{Binary, DivEuclid, RemEuclid};
        let (int, a, b) = self.operands(call)?;
        let divides =
            matches!(op, Binary(Operator::Divide | Operator::Remainder) | DivEuclid | RemEuclid);
        if divides && mode != Overflow::Checked {
            self.check_divisor(b);
        }
        match (mode, op) {
            (Overflow::Saturating, Binary(Operator::Add)) => {
                return Ok(val([int.ty().add_saturating(&mut self.b, a, b)]));
            }
            (Overflow::Saturating, Binary(Operator::Subtract)) => {
                return Ok(val([int.ty().subtract_saturating(&mut self.b, a, b)]));
            }
            _ => {}
        }
        let (result, mut overflows) = self.overflowing(op, int, a, b)?;
        Ok(match mode {
            Overflow::Wrapping => val([result]),
            Overflow::Overflowing => val([result, overflows]),
            Overflow::Checked => {
                if divides {
                    let by_zero = self.b.fold_with(Eq, b, 0);
                    overflows = self.b.fold(Or, overflows, by_zero);
                }
                val([self.b.not(overflows), result])
            }
            Overflow::Saturating => {
                let downward = self.overflows_downward(op, int, a, b);
                val([int.ty().saturate(&mut self.b, (result, overflows), downward)])
            }
        })
    }

    /// Whether the result, if it overflows, is below the type's range.
    fn overflows_downward(&mut self, op: Arithmetic, int: Int, a: Value, b: Value) -> Value {
        match op {
            Arithmetic::AddSigned => self.b.fold_with(SLt, b, 0),
            Arithmetic::Binary(Operator::Multiply) => {
                let signs = self.b.fold(Xor, a, b);
                int.ty().is_negative(&mut self.b, signs)
            }
            Arithmetic::Pow => {
                let (is_negative, low_bit) =
                    (int.ty().is_negative(&mut self.b, a), self.b.fold_with(And, b, 1));
                let is_odd = self.b.fold_with(Ne, low_bit, 0);
                self.b.fold(And, is_negative, is_odd)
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
                let is_negative = self.b.fold_with(SLt, b, 0);
                (sum, self.b.fold(Xor, carries, is_negative))
            }
            Arithmetic::DivEuclid => (self.euclid(int, a, b).0, self.division_overflows(int, a, b)),
            Arithmetic::RemEuclid => (self.euclid(int, a, b).1, self.division_overflows(int, a, b)),
            Arithmetic::Neg => {
                let zero = self.b.like(a, 0);
                self.overflowing_binary(Operator::Subtract, int, zero, a)
            }
            Arithmetic::Abs => {
                let magnitude = int.ty().magnitude(&mut self.b, a);
                (int.ty().wrap(&mut self.b, magnitude), self.b.fold_with(Eq, a, int.min()))
            }
            Arithmetic::Pow => self.power(int, a, b)?,
        })
    }

    /// The result of a method that does not say how it overflows.
    fn plainly(&mut self, op: Arithmetic, int: Int, a: Value, b: Value) -> Flow<Value> {
        let (result, overflows) = self.overflowing(op, int, a, b)?;
        self.check_size(int, |this| this.b.not(overflows));
        Ok(result)
    }

    fn overflowing_binary(&mut self, op: Operator, int: Int, a: Value, b: Value) -> Overflowing {
        let overflows = match op {
            Operator::Divide | Operator::Remainder => self.division_overflows(int, a, b),
            Operator::ShiftLeft | Operator::ShiftRight => {
                let width = self.b.like(b, int.bits.into());
                self.b.fold(ULe, width, b)
            }
            _ => return int.ty().overflowing(&mut self.b, op, a, b),
        };
        (int.ty().binary(&mut self.b, op, a, b), overflows)
    }

    pub(super) fn check_division(&mut self, int: Int, a: Value, b: Value) {
        self.check_divisor(b);
        self.check("attempt to divide with overflow", |this| {
            let overflows = this.division_overflows(int, a, b);
            this.b.fold_with(Xor, overflows, 1)
        });
    }

    fn division_overflows(&mut self, int: Int, a: Value, b: Value) -> Value {
        if !int.signed {
            return self.b.bool(false);
        }
        let (is_min, is_minus_one) =
            (self.b.fold_with(Eq, a, int.min()), self.b.fold_with(Eq, b, -1));
        self.b.fold(And, is_min, is_minus_one)
    }

    /// The quotient and the remainder.
    fn euclid(&mut self, int: Int, a: Value, b: Value) -> (Value, Value) {
        let quotient = int.ty().binary(&mut self.b, Operator::Divide, a, b);
        let remainder = int.ty().binary(&mut self.b, Operator::Remainder, a, b);
        if !int.signed {
            return (quotient, remainder);
        }
        let (is_short, sign, size) = (
            self.b.fold_with(SLt, remainder, 0),
            self.signum(b),
            int.ty().magnitude(&mut self.b, b),
        );
        let (lowered, raised) =
            (self.b.fold(Sub, quotient, sign), self.b.fold(Add, remainder, size));
        (
            self.b.fold_select(is_short, lowered, quotient),
            self.b.fold_select(is_short, raised, remainder),
        )
    }

    fn signum(&mut self, value: Value) -> Value {
        let raised = self.b.fold_with(SMax, value, -1);
        self.b.fold_with(SMin, raised, 1)
    }

    fn power(&mut self, int: Int, base: Value, exponent: Value) -> Flow<Overflowing> {
        let no = self.b.bool(false);
        let (mut result, mut square) = ((self.b.like(base, 1), no), (base, no));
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
            let more = this.b.fold_with(Ne, rest, 0);
            this.require(more, leave, Vec::new());
            let (product, low_bit) =
                (this.sticky_product(int, result, square), this.b.fold_with(And, rest, 1));
            let (square, is_odd) =
                (this.sticky_product(int, square, square), this.b.fold_with(Ne, low_bit, 0));
            let next = [
                this.b.fold_select(is_odd, product.0, result.0),
                this.b.fold_select(is_odd, product.1, result.1),
                square.0,
                square.1,
                this.b.fold_with(UShr, rest, 1),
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
        let (product, overflows) = self.overflowing_binary(Operator::Multiply, int, a.0, b.0);
        let earlier = self.b.fold(Or, a.1, b.1);
        (product, self.b.fold(Or, earlier, overflows))
    }

    pub(super) fn int_method(&mut self, method: IntMethod, call: &MethodCall) -> Flow {
        use IntMethod::*;
        let (int, a, b) = self.operands(call)?;
        if matches!(method, DivEuclid | RemEuclid | DivCeil | NextMultipleOf) {
            self.check_division(int, a, b);
        }
        Ok(val([match method {
            Abs => self.plainly(Arithmetic::Abs, int, a, b)?,
            UnsignedAbs => int.ty().magnitude(&mut self.b, a),
            AbsDiff => int.ty().distance(&mut self.b, a, b),
            Signum => self.signum(a),
            IsNegative => int.ty().is_negative(&mut self.b, a),
            IsPositive => {
                let zero = self.b.like(a, 0);
                self.b.fold(SLt, zero, a)
            }
            Pow => self.plainly(Arithmetic::Pow, int, a, b)?,
            Isqrt => self.square_root(int, a)?,
            Midpoint => self.midpoint(int, a, b),
            DivEuclid => self.euclid(int, a, b).0,
            RemEuclid => self.euclid(int, a, b).1,
            DivCeil => self.div_ceil(a, b),
            NextMultipleOf => {
                let count = self.div_ceil(a, b);
                self.check_size_operator(Operator::Multiply, int, count, b);
                int.ty().binary(&mut self.b, Operator::Multiply, count, b)
            }
            IsMultipleOf => {
                let (remainder, by_zero) = (self.b.fold(URem, a, b), self.b.fold_with(Eq, b, 0));
                let remainder = self.b.fold_select(by_zero, a, remainder);
                self.b.fold_with(Eq, remainder, 0)
            }
            CastSigned => int.ty().cast(&mut self.b, a, int.with_sign(true).ty()),
            CastUnsigned => int.ty().cast(&mut self.b, a, int.with_sign(false).ty()),
            CountOnes | CountZeros | LeadingZeros | LeadingOnes | TrailingZeros | TrailingOnes
            | Ilog2 => self.count_bits(method, int, a),
            IsPowerOfTwo => {
                let lowered = self.b.fold_with(Sub, a, 1);
                let changed = self.b.fold(Xor, a, lowered);
                self.b.fold(ULt, lowered, changed)
            }
            NextPowerOfTwo => {
                self.check_size(int, |this| this.b.fold_with(ULe, a, int.max() / 2 + 1));
                self.next_power_of_two(int, a)
            }
            RotateLeft => int.ty().rotate_left(&mut self.b, a, b),
            RotateRight => int.ty().rotate_right(&mut self.b, a, b),
            SwapBytes | ReverseBits => self.reverse(int, a, method == ReverseBits),
        }]))
    }

    /// Of unsigned numbers.
    pub(super) fn div_ceil(&mut self, a: Value, b: Value) -> Value {
        let (quotient, remainder) = (self.b.fold(UDiv, a, b), self.b.fold(URem, a, b));
        let extra = self.b.fold_with(UMin, remainder, 1);
        self.b.fold(Add, quotient, extra)
    }

    fn midpoint(&mut self, int: Int, a: Value, b: Value) -> Value {
        let floor = int.ty().average(&mut self.b, a, b, false);
        // Signed midpoints round toward zero.
        let (is_negative, different) =
            (int.ty().is_negative(&mut self.b, floor), self.b.fold(Xor, a, b));
        let odd = self.b.fold_with(And, different, 1);
        let ceiling = self.b.fold(Add, floor, odd);
        self.b.fold_select(is_negative, ceiling, floor)
    }

    /// Settles the root's bits from the top.
    fn square_root(&mut self, int: Int, value: Value) -> Flow<Value> {
        self.check("the argument of `isqrt` is negative", |this| {
            let is_negative = int.ty().is_negative(&mut this.b, value);
            this.b.fold_with(Xor, is_negative, 1)
        });
        let [zero, top] = [0, 1 << (int.bits / 2 - 1)].map(|constant| self.b.like(value, constant));
        let (root, steps) = (self.variable(zero), self.b.int(int.bits as i32 / 2));
        self.count_to(steps, |this, step| {
            let (settled, step) = (this.b.get(root), this.b.resize(step, int.ty().scalar(), false));
            let bit = this.b.fold(UShr, top, step);
            let trial = this.b.fold(Or, settled, bit);
            let square = this.b.fold(Mul, trial, trial);
            let fits = this.b.fold(ULe, square, value);
            let next = this.b.fold_select(fits, trial, settled);
            this.b.set(root, next);
            Ok(())
        })?;
        Ok(self.b.get(root))
    }

    /// The methods that count bits, each of which gives a `u32`.
    fn count_bits(&mut self, method: IntMethod, int: Int, value: Value) -> Value {
        use IntMethod::*;
        let unsigned = int.with_sign(false);
        let mut bits = int.ty().cast(&mut self.b, value, unsigned.ty());
        if matches!(method, LeadingOnes | TrailingOnes | CountZeros) {
            bits = self.complement(unsigned, bits);
        }
        let register_bits = int.ty().scalar().bits();
        let register_zeros = |this: &mut Self, value| {
            let zeros = this.b.op(ScalarOp::LeadingZeros, &[value]);
            this.b.resize(zeros, Scalar::I32, false)
        };
        let count = match method {
            CountOnes | CountZeros => unsigned.ty().count_ones(&mut self.b, bits),
            LeadingZeros | LeadingOnes => unsigned.ty().leading_zeros(&mut self.b, bits),
            TrailingZeros | TrailingOnes => {
                let (inverse, lowered) =
                    (self.complement(unsigned, bits), self.b.fold_with(Sub, bits, 1));
                let below = self.b.fold(And, inverse, lowered);
                let (zeros, all) = (register_zeros(self, below), self.b.int(register_bits as i32));
                self.b.fold(Sub, all, zeros)
            }
            _ => {
                self.check("the argument of `ilog2` is not positive", |this| {
                    let zero = this.b.like(value, 0);
                    int.ty().compare(&mut this.b, Comparison::Less, zero, value)
                });
                let zeros = register_zeros(self, bits);
                self.b.fold_with(Xor, zeros, (register_bits - 1).into())
            }
        };
        self.b.resize(count, Scalar::I32, false)
    }

    /// Of an unsigned number.
    fn next_power_of_two(&mut self, int: Int, value: Value) -> Value {
        let (lowered, ones) = (self.b.fold_with(Sub, value, 1), self.b.like(value, -1));
        let zeros = self.b.op(ScalarOp::LeadingZeros, &[lowered]);
        let (mask, one) = (self.b.fold(UShr, ones, zeros), self.b.like(value, 1));
        let power = int.ty().binary(&mut self.b, Operator::Add, mask, one);
        let is_small = self.b.fold(ULe, value, one);
        self.b.fold_select(is_small, one, power)
    }

    /// Reverses the order of the bytes, and with `each_bit` of the bits within them too.
    fn reverse(&mut self, int: Int, value: Value, each_bit: bool) -> Value {
        let unsigned = int.with_sign(false);
        let bits = int.ty().cast(&mut self.b, value, unsigned.ty());
        let mut bytes = self.bytes(&unsigned.into(), bits);
        bytes.reverse();
        let mut reversed = self.assemble(unsigned, &bytes);
        if each_bit {
            reversed = self.reverse_each_byte(reversed);
        }
        unsigned.ty().cast(&mut self.b, reversed, int.ty())
    }

    fn reverse_each_byte(&mut self, mut value: Value) -> Value {
        const EACH_BYTE: i128 = 0x0101_0101_0101_0101;
        for (distance, lower) in [(4, 0x0f), (2, 0x33), (1, 0x55)] {
            let (low, shifted) = (
                self.b.fold_with(And, value, lower * EACH_BYTE),
                self.b.fold_with(UShr, value, distance),
            );
            let (raised, lowered) = (
                self.b.fold_with(Shl, low, distance),
                self.b.fold_with(And, shifted, lower * EACH_BYTE),
            );
            value = self.b.fold(Or, raised, lowered);
        }
        value
    }
}
