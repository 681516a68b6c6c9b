//! Arithmetic and comparisons of scalars and vectors that are already values.

use super::{Lowerer, ir_type};
use crate::builtins::Folding;
use crate::ir::{self, Math, Op, ScalarOp, Value};
use crate::opencl::operator::{Comparison, Operator};
use crate::opencl::types::{Number, Scalar, Type};

impl Lowerer<'_> {
    pub(super) fn components(&mut self, vector: Value) -> Vec<Value> {
        (0..self.builder.ty(vector).components)
            .map(|component| self.builder.extract(vector, component))
            .collect()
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

    /// A `bool` as C has it: 1 for a scalar, all ones in a vector.
    pub(super) fn truth(&mut self, holds: Value, number: Number) -> Value {
        let ty = ir_type(Type::Number(number));
        let [yes, no] = [if number.components == 1 { 1 } else { u64::MAX }, 0]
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
        let (ty, zero) = (self.builder.ty(value), self.builder.like(value, 0));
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
        let tested = self.undo_truth(a).filter(|_| self.builder.function.constant(b) == Some(0));
        match (how, tested) {
            (Comparison::Equal, Some(holds)) => self.builder.not(holds),
            (Comparison::NotEqual, Some(holds)) => holds,
            _ if scalar == Scalar::Float => how.of_floats(&mut self.builder, a, b),
            _ => scalar.integer_type().compare(&mut self.builder, how, a, b),
        }
    }

    pub(super) fn negate(&mut self, value: Value, scalar: Scalar) -> Value {
        if scalar == Scalar::Float {
            return self.builder.op(ScalarOp::FNeg, &[value]);
        }
        scalar.integer_type().negate(&mut self.builder, value)
    }

    pub(super) fn binary(
        &mut self,
        operator: Operator,
        scalar: Scalar,
        a: Value,
        b: Value,
    ) -> Value {
        if scalar != Scalar::Float {
            return scalar.integer_type().binary(&mut self.builder, operator, a, b);
        }
        match operator {
            Operator::Add => self.builder.fadd(a, b),
            Operator::Subtract => self.builder.fsub(a, b),
            Operator::Multiply => self.builder.fmul(a, b),
            _ if self.options.exact_divide_and_sqrt => self.builder.op(ScalarOp::FDiv, &[a, b]),
            _ => self.builder.math(Math::Divide, &[a, b]),
        }
    }
}
