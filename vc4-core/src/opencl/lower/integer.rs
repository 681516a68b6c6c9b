//! The integer built-ins (OpenCL 1.2, section 6.12.3).

use super::Lowerer;
use crate::builtins::{Folding, IntegerType, Operator};
use crate::ir::ScalarOp::*;
use crate::ir::{Builder, Value};
use crate::opencl::builtin::Integer;
use crate::opencl::types::Scalar;

impl Lowerer<'_> {
    pub(super) fn integer(
        &mut self,
        function: Integer,
        scalar: Scalar,
        arguments: &[Value],
    ) -> Value {
        let [a, b, c] = [0, 1, 2].map(|i| arguments[i % arguments.len()]);
        let (ty, builder) = (scalar.integer_type(), &mut self.builder);
        match function {
            Integer::Abs => ty.magnitude(builder, a),
            Integer::AbsDiff => ty.distance(builder, a, b),
            Integer::AddSat => ty.add_saturating(builder, a, b),
            Integer::SubSat => ty.subtract_saturating(builder, a, b),
            Integer::Hadd | Integer::Rhadd => ty.average(builder, a, b, function == Integer::Rhadd),
            Integer::Clz => ty.leading_zeros(builder, a),
            Integer::Popcount => ty.count_ones(builder, a),
            Integer::MulHi => ty.high_product(builder, a, b),
            Integer::MadHi => {
                let high = ty.high_product(builder, a, b);
                ty.binary(builder, Operator::Add, high, c)
            }
            Integer::MadSat => multiply_add_saturating(builder, ty, [a, b, c]),
            // The QPU's multiplier is unsigned. Mending its product for negative operands would cost
            // as much as a full product, which range analysis can also simplify.
            Integer::Mul24 => builder.op(ty.by_sign(Mul, Mul24), &[a, b]),
            Integer::Mad24 => {
                let product = self.integer(Integer::Mul24, scalar, &[a, b]);
                self.builder.add(product, c)
            }
            Integer::Rotate => ty.rotate_left(builder, a, b),
            Integer::Upsample => {
                let doubled = IntegerType { bits: 2 * ty.bits, ..ty };
                let high = ty.cast(builder, a, doubled);
                let low = scalar.unsigned().integer_type().cast(builder, b, doubled);
                let raised = builder.fold_with(Shl, high, ty.bits.into());
                builder.or(raised, low)
            }
        }
    }
}

fn multiply_add_saturating(builder: &mut Builder, ty: IntegerType, [a, b, c]: [Value; 3]) -> Value {
    let product = builder.mul(a, b);
    let low = builder.add(product, c);
    if ty.bits < 32 {
        return IntegerType { bits: 32, ..ty }.cast_saturating(builder, low, ty);
    }
    // The sum in twice the width fits if its high half only extends its low half.
    let (high, addend) = (ty.high_product(builder, a, b), ty.extension(builder, c));
    let high = builder.add(high, addend);
    let (carries, carried) = (builder.op(ULt, &[low, product]), builder.op_with(Add, high, 1));
    let high = builder.select(carries, carried, high);
    let (extension, direction) = (ty.extension(builder, low), ty.extension(builder, high));
    let (fits, limit) =
        (builder.op(Eq, &[high, extension]), builder.fold_with(Xor, direction, ty.greatest()));
    builder.select(fits, low, limit)
}
