//! The integer built-ins (OpenCL 1.2, section 6.12.3).
//!
//! An 8- or 16-bit operation is exact in an `i32`; the wider ones have to avoid overflow.

use super::Lowerer;
use super::number::by_sign;
use crate::ir::ScalarOp::*;
use crate::ir::Value;
use crate::opencl::builtin::Integer;
use crate::opencl::operator::Binary;
use crate::opencl::types::Scalar;

impl Lowerer<'_> {
    pub(super) fn integer(
        &mut self,
        function: Integer,
        scalar: Scalar,
        arguments: &[Value],
    ) -> Value {
        let [a, b, c] = [0, 1, 2].map(|i| arguments[i % arguments.len()]);
        match function {
            Integer::Abs if !scalar.is_signed() => a,
            Integer::Abs => {
                let negated = self.negate(a, scalar.promoted());
                self.builder.op(SMax, &[a, negated])
            }
            Integer::AbsDiff => {
                let (high, low) = (self.maximum(scalar, a, b), self.minimum(scalar, a, b));
                self.builder.sub(high, low)
            }
            Integer::AddSat => self.add_saturating(scalar, a, b),
            Integer::SubSat => self.subtract_saturating(scalar, a, b),
            Integer::Hadd | Integer::Rhadd => {
                self.average(scalar, a, b, function == Integer::Rhadd)
            }
            Integer::Clz => {
                let bits = self.wrap(a, scalar.unsigned());
                let zeros = self.builder.op(LeadingZeros, &[bits]);
                self.builder.op_with(Sub, zeros, (scalar.promoted().bits() - scalar.bits()).into())
            }
            Integer::Popcount => {
                let bits = self.wrap(a, scalar.unsigned());
                self.builder.op(CountOnes, &[bits])
            }
            Integer::MulHi => self.high_product(scalar, a, b),
            Integer::MadHi => {
                let high = self.high_product(scalar, a, b);
                self.binary(Binary::Add, scalar, high, c)
            }
            Integer::MadSat => self.multiply_add_saturating(scalar, a, b, c),
            // The QPU's multiplier is unsigned. Mending its product for negative operands would cost
            // as much as a full product, which range analysis can also simplify.
            Integer::Mul24 => self.builder.op(by_sign(scalar, Mul, Mul24), &[a, b]),
            Integer::Mad24 => {
                let product = self.integer(Integer::Mul24, scalar, &[a, b]);
                self.builder.add(product, c)
            }
            Integer::Rotate => self.rotate_left(scalar, a, b),
            Integer::Upsample => {
                let doubled = Scalar::integer(2 * scalar.bytes(), scalar.is_signed());
                let high = self.convert_lanes(a, scalar, doubled, None);
                let low = self.convert_lanes(b, scalar.unsigned(), doubled, None);
                let raised = self.builder.op_with(Shl, high, scalar.bits().into());
                self.builder.or(raised, low)
            }
        }
    }

    pub(super) fn minimum(&mut self, scalar: Scalar, a: Value, b: Value) -> Value {
        self.builder.op(by_sign(scalar.promoted(), SMin, UMin), &[a, b])
    }

    pub(super) fn maximum(&mut self, scalar: Scalar, a: Value, b: Value) -> Value {
        self.builder.op(by_sign(scalar.promoted(), SMax, UMax), &[a, b])
    }

    fn add_saturating(&mut self, scalar: Scalar, a: Value, b: Value) -> Value {
        let (least, greatest) = scalar.range();
        let b = match scalar {
            Scalar::UChar => return self.builder.op(BytesAdd, &[a, b]),
            _ if scalar.bits() < 32 => {
                let sum = self.builder.add(a, b);
                return self.saturate(sum, Scalar::Int, scalar, None);
            }
            // `b` is limited to the room that `a` leaves.
            _ if scalar.is_signed() => {
                let (below, above) =
                    (self.builder.op_with(SMin, a, 0), self.builder.op_with(SMax, a, 0));
                let (least, greatest) = (self.like(a, least as i64), self.like(a, greatest as i64));
                let (least, greatest) =
                    (self.builder.sub(least, below), self.builder.sub(greatest, above));
                self.clamp_integer(scalar, b, least, greatest)
            }
            _ => {
                let room = self.builder.not(a);
                self.minimum(scalar, b, room)
            }
        };
        self.builder.add(a, b)
    }

    fn subtract_saturating(&mut self, scalar: Scalar, a: Value, b: Value) -> Value {
        let (least, greatest) = scalar.range();
        let b = match scalar {
            Scalar::UChar => return self.builder.op(BytesSub, &[a, b]),
            Scalar::Char | Scalar::Short => {
                let difference = self.builder.sub(a, b);
                return self.saturate(difference, Scalar::Int, scalar, None);
            }
            Scalar::Int | Scalar::Long => {
                let (below, above) =
                    (self.builder.op_with(SMin, a, -1), self.builder.op_with(SMax, a, -1));
                let (low, high) = (
                    self.builder.op_with(Sub, above, greatest as i64),
                    self.builder.op_with(Sub, below, least as i64),
                );
                self.clamp_integer(scalar, b, low, high)
            }
            _ => self.minimum(scalar, a, b),
        };
        self.builder.sub(a, b)
    }

    pub(super) fn clamp_integer(
        &mut self,
        scalar: Scalar,
        value: Value,
        low: Value,
        high: Value,
    ) -> Value {
        let raised = self.maximum(scalar, value, low);
        self.minimum(scalar, raised, high)
    }

    fn average(&mut self, scalar: Scalar, a: Value, b: Value, rounds_up: bool) -> Value {
        let shift = by_sign(scalar, SShr, UShr);
        if scalar.bits() < 32 {
            let sum = self.builder.add(a, b);
            let sum = self.builder.op_with(Add, sum, rounds_up.into());
            return self.builder.op_with(shift, sum, 1);
        }
        // a + b is 2 (a & b) + (a ^ b), and also 2 (a | b) - (a ^ b).
        let differing = self.builder.xor(a, b);
        let half = self.builder.op_with(shift, differing, 1);
        let base = self.builder.op(if rounds_up { Or } else { And }, &[a, b]);
        self.builder.op(if rounds_up { Sub } else { Add }, &[base, half])
    }

    fn high_product(&mut self, scalar: Scalar, a: Value, b: Value) -> Value {
        if scalar.bits() >= 32 {
            return self.builder.op(by_sign(scalar, SMulHigh, UMulHigh), &[a, b]);
        }
        let product = self.builder.mul(a, b);
        self.builder.op_with(by_sign(scalar, SShr, UShr), product, scalar.bits().into())
    }

    fn multiply_add_saturating(&mut self, scalar: Scalar, a: Value, b: Value, c: Value) -> Value {
        let product = self.builder.mul(a, b);
        let low = self.builder.add(product, c);
        if scalar.bits() < 32 {
            return self.saturate(low, Scalar::integer(4, scalar.is_signed()), scalar, None);
        }
        // The sum in twice the width fits if its high half only extends its low half.
        let sign = |lowerer: &mut Self, value| match scalar.is_signed() {
            true => lowerer.builder.op_with(SShr, value, (scalar.bits() - 1).into()),
            false => lowerer.like(value, 0),
        };
        let (high, addend) = (self.high_product(scalar, a, b), sign(self, c));
        let high = self.builder.add(high, addend);
        let (carries, carried) =
            (self.builder.op(ULt, &[low, product]), self.builder.op_with(Add, high, 1));
        let high = self.builder.select(carries, carried, high);
        let (extension, direction) = (sign(self, low), sign(self, high));
        let (fits, limit) = (
            self.builder.op(Eq, &[high, extension]),
            self.builder.op_with(Xor, direction, scalar.range().1 as i64),
        );
        self.builder.select(fits, low, limit)
    }

    fn rotate_left(&mut self, scalar: Scalar, value: Value, count: Value) -> Value {
        if scalar.bits() >= 32 {
            let right = self.negate(count, scalar);
            return self.builder.op(RotateRight, &[value, right]);
        }
        let bits = self.wrap(value, scalar.unsigned());
        let count = self.builder.op_with(And, count, (scalar.bits() - 1).into());
        let shifted = self.builder.op(Shl, &[bits, count]);
        let overflow = self.builder.op_with(UShr, shifted, scalar.bits().into());
        let rotated = self.builder.or(shifted, overflow);
        self.wrap(rotated, scalar)
    }
}
