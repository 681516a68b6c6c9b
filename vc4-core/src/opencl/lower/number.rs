//! Arithmetic and comparisons of scalars and vectors that are already values.

use super::{Lowerer, ir_type};
use crate::ir::{self, Math, Op, ScalarOp, Value};
use crate::opencl::operator::{Binary, Comparison};
use crate::opencl::types::{Number, Scalar, Type};

/// The first operation for signed integers, the second for unsigned ones.
pub fn by_sign(scalar: Scalar, signed: ScalarOp, unsigned: ScalarOp) -> ScalarOp {
    if scalar.is_signed() { signed } else { unsigned }
}

impl Lowerer<'_> {
    pub(super) fn lanes(&mut self, vector: Value) -> Vec<Value> {
        (0..self.builder.ty(vector).components)
            .map(|lane| self.builder.extract(vector, lane))
            .collect()
    }

    /// A constant of another value's type.
    pub(super) fn like(&mut self, model: Value, bits: i64) -> Value {
        self.builder.constant(self.builder.ty(model), bits as u64)
    }

    /// The candidate that the low bits of `index` number.
    pub(super) fn choose(&mut self, mut candidates: Vec<Value>, index: Value) -> Value {
        let mut bit = 1;
        while candidates.len() > 1 {
            let masked = self.builder.op_with(ScalarOp::And, index, bit);
            let is_odd = self.is_nonzero(masked);
            let pick = |pair: &[Value]| self.builder.select(is_odd, pair[pair.len() - 1], pair[0]);
            candidates = candidates.chunks(2).map(pick).collect();
            bit *= 2;
        }
        candidates[0]
    }

    /// Brings an `i32` back into the range of a narrow type.
    pub(super) fn wrap(&mut self, value: Value, scalar: Scalar) -> Value {
        match scalar.bits() {
            32.. => value,
            bits if scalar.is_signed() => {
                let raised = self.builder.op_with(ScalarOp::Shl, value, (32 - bits).into());
                self.builder.op_with(ScalarOp::SShr, raised, (32 - bits).into())
            }
            bits => self.builder.op_with(ScalarOp::And, value, (1 << bits) - 1),
        }
    }

    /// A `bool` as C has it: 1 for a scalar, all ones in a vector.
    pub(super) fn truth(&mut self, holds: Value, number: Number) -> Value {
        let ty = ir_type(Type::Number(number));
        let [yes, no] = [if number.lanes == 1 { 1 } else { u64::MAX }, 0]
            .map(|bits| self.builder.constant(ty, bits));
        self.builder.select(holds, yes, no)
    }

    /// The `bool` that `truth` made this value from, if it did.
    pub(super) fn undo_truth(&self, value: Value) -> Option<Value> {
        let function = &self.builder.function;
        let (data, ty) = (&function[value], function.ty(value));
        let &[holds, yes, no] = &data.args[..] else { return None };
        let true_bits = if ty.is_vector() { ty.scalar.mask() } else { 1 };
        let is_truth = data.op == Op::Scalar(ScalarOp::Select)
            && ty.scalar != ir::Scalar::F32
            && function.ty(holds).components == ty.components
            && (function.constant(yes), function.constant(no)) == (Some(true_bits), Some(0));
        is_truth.then_some(holds)
    }

    pub(super) fn is_nonzero(&mut self, value: Value) -> Value {
        let (ty, zero) = (self.builder.ty(value), self.like(value, 0));
        let is_zero = match (ty.scalar, self.builder.function.constant(value)) {
            (ir::Scalar::F32, _) => self.builder.op(ScalarOp::FEq, &[value, zero]),
            (_, Some(bits)) => {
                return self.builder.constant(ty.with_scalar(ir::Scalar::Bool), (bits != 0).into());
            }
            (ir::Scalar::Ptr, _) => {
                self.builder.inst(Op::PointerEq, ir::Type::BOOL, &[value, zero])
            }
            _ => {
                return self
                    .undo_truth(value)
                    .unwrap_or_else(|| self.builder.op(ScalarOp::Ne, &[value, zero]));
            }
        };
        self.builder.not(is_zero)
    }

    pub(super) fn compare(&mut self, how: Comparison, scalar: Scalar, a: Value, b: Value) -> Value {
        use ScalarOp::*;
        let [equal, less, less_equal] = match scalar {
            Scalar::Float => [FEq, FLt, FLe],
            // Narrow unsigned values are never negative, and signed comparisons are the cheaper.
            Scalar::UInt | Scalar::ULong => [Eq, ULt, ULe],
            _ => [Eq, SLt, SLe],
        };
        let tested = self.undo_truth(a).filter(|_| self.builder.function.constant(b) == Some(0));
        match (how, tested) {
            (Comparison::Equal, Some(holds)) => self.builder.not(holds),
            (Comparison::NotEqual, Some(holds)) => holds,
            (Comparison::Equal, _) => self.builder.op(equal, &[a, b]),
            (Comparison::NotEqual, _) if scalar == Scalar::Float => {
                let are_equal = self.builder.op(equal, &[a, b]);
                self.builder.not(are_equal)
            }
            (Comparison::NotEqual, _) => self.builder.op(Ne, &[a, b]),
            (Comparison::Less, _) => self.builder.op(less, &[a, b]),
            (Comparison::LessEqual, _) => self.builder.op(less_equal, &[a, b]),
            (Comparison::Greater, _) => self.builder.op(less, &[b, a]),
            (Comparison::GreaterEqual, _) => self.builder.op(less_equal, &[b, a]),
        }
    }

    pub(super) fn negate(&mut self, value: Value, scalar: Scalar) -> Value {
        if scalar == Scalar::Float {
            return self.builder.op(ScalarOp::FNeg, &[value]);
        }
        let zero = self.like(value, 0);
        self.binary(Binary::Subtract, scalar, zero, value)
    }

    pub(super) fn binary(
        &mut self,
        operator: Binary,
        scalar: Scalar,
        a: Value,
        mut b: Value,
    ) -> Value {
        use ScalarOp::*;
        let op = match (operator, scalar) {
            (Binary::Add, Scalar::Float) => FAdd,
            (Binary::Subtract, Scalar::Float) => FSub,
            (Binary::Multiply, Scalar::Float) => FMul,
            (_, Scalar::Float) if self.options.exact_divide_and_sqrt => FDiv,
            (_, Scalar::Float) => return self.builder.math(Math::Divide, &[a, b]),
            (Binary::Add, _) => Add,
            (Binary::Subtract, _) => Sub,
            (Binary::Multiply, _) => Mul,
            (Binary::Divide, _) => by_sign(scalar, SDiv, UDiv),
            (Binary::Remainder, _) => by_sign(scalar, SRem, URem),
            (Binary::ShiftLeft, _) => Shl,
            (Binary::ShiftRight, _) => by_sign(scalar, SShr, UShr),
            (Binary::And, _) => And,
            (Binary::Or, _) => Or,
            (Binary::Xor, _) => Xor,
        };
        if matches!(op, Shl | SShr | UShr) && scalar.bits() < 32 {
            b = self.builder.op_with(And, b, (scalar.bits() - 1).into());
        }
        let result = self.builder.op(op, &[a, b]);
        if matches!(op, And | Or | Xor | SShr | UShr) { result } else { self.wrap(result, scalar) }
    }
}
