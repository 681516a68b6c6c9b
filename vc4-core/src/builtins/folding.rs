//! Integer operations that fold constants as they are appended.
//!
//! A front end cannot always wait for the optimiser: a constant index keeps an array out of memory,
//! and a constant divisor needs no check.

use crate::ir::ScalarOp::{self, Add, And, Mul, Or, SignExtend, Sub, Truncate, ZeroExtend};
use crate::ir::{Builder, Scalar, Value};

pub trait Folding {
    /// A constant of the same type as `model`.
    fn like(&mut self, model: Value, constant: i128) -> Value;
    fn fold(&mut self, op: ScalarOp, a: Value, b: Value) -> Value;
    fn fold_with(&mut self, op: ScalarOp, value: Value, constant: i128) -> Value;
    fn fold_select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value;
    /// Changes between 32 and 64 bits.
    fn resize(&mut self, value: Value, to: Scalar, is_signed: bool) -> Value;
}

impl Folding for Builder {
    fn like(&mut self, model: Value, constant: i128) -> Value {
        self.constant(self.ty(model), constant as u64)
    }

    fn fold(&mut self, op: ScalarOp, a: Value, b: Value) -> Value {
        let ty = self.ty(a);
        let result = if op.is_comparison() { ty.with_scalar(Scalar::Bool) } else { ty };
        match (self.function.constant(a), self.function.constant(b), op) {
            (Some(a), Some(b), _) => {
                self.constant(result, op.evaluate(ty.scalar, result.scalar, [a, b, 0]))
            }
            (Some(0), _, Add | Or) => b,
            (Some(1), _, And) if ty.scalar == Scalar::Bool => b,
            (_, Some(0), Add | Sub) | (_, Some(1), Mul) => a,
            _ => self.op(op, &[a, b]),
        }
    }

    fn fold_with(&mut self, op: ScalarOp, value: Value, constant: i128) -> Value {
        let constant = self.like(value, constant);
        self.fold(op, value, constant)
    }

    fn fold_select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        match self.function.constant(condition) {
            Some(0) => if_false,
            Some(_) => if_true,
            None => self.select(condition, if_true, if_false),
        }
    }

    fn resize(&mut self, value: Value, to: Scalar, is_signed: bool) -> Value {
        let from = self.ty(value);
        let op = match (to == Scalar::I64, is_signed) {
            _ if from.scalar == to => return value,
            (false, _) => Truncate,
            (true, true) => SignExtend,
            (true, false) => ZeroExtend,
        };
        match self.function.constant(value) {
            Some(bits) => {
                self.constant(from.with_scalar(to), op.evaluate(from.scalar, to, [bits, 0, 0]))
            }
            None => self.convert(op, to, value),
        }
    }
}
