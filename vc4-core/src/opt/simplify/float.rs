//! Rules for `f32`. Unless the author asked for relaxed math, each keeps the QPU's result to the bit.
//!
//! The QPU's arithmetic flushes denormals and -0 and turns NaN into infinity, so `x * 1` and
//! `x + 0` are `x` only if `x` has been through it already.

use super::Simplifier;
use crate::ir::ScalarOp::{self, *};
use crate::ir::{Op, Type, Value};

const MANTISSA: u32 = (1 << 23) - 1;

impl Simplifier<'_> {
    pub(super) fn float_rules(&mut self, op: ScalarOp, args: &[Value]) -> Option<Value> {
        let relaxed = self.new.relaxed_math;
        let (x, y) = (args[0], args[args.len() - 1]);
        let (negated_x, negated_y) = (self.operand_of(x, FNeg), self.operand_of(y, FNeg));
        if matches!(op, FAdd | FSub | FMul) {
            let plain = [x, y].map(|operand| match self.with_constant(operand, FMul) {
                Some((inner, factor)) if factor == 1f32.to_bits() => inner,
                _ => operand,
            });
            if plain != [x, y] {
                return Some(self.op(op, &plain));
            }
        }
        match (op, self.float(x), self.float(y)) {
            (FDivOrNan, dividend, divisor)
                if [dividend, divisor].into_iter().flatten().any(f32::is_normal) =>
            {
                Some(self.op(FDiv, args))
            }
            (FNeg, ..) => negated_x,
            (FAbs, ..) => negated_x.or(self.operand_of(x, FAbs)).map(|x| self.op(FAbs, &[x])),
            (FMul, _, Some(0.0)) => Some(self.floating(Op::Constant(0), Type::F32)),
            (FMul, _, Some(1.0)) | (FAdd | FSub, _, Some(0.0)) if self.is_normalised(x) => Some(x),
            (FAdd, Some(0.0), _) if self.is_normalised(y) => Some(y),
            (FAdd | FSub, ..) if let Some(y) = negated_y => {
                Some(self.op(if op == FAdd { FSub } else { FAdd }, &[x, y]))
            }
            // They differ only in which of two infinities wins.
            (FAdd, _, constant)
                if let Some(x) = negated_x
                    && (relaxed || constant.is_some_and(f32::is_finite)) =>
            {
                Some(self.op(FSub, &[y, x]))
            }
            (FMul, ..)
                if let Some(x) = negated_x
                    && (self.is_launch(y) || negated_y.is_some()) =>
            {
                let y = self.op(FNeg, &[y]);
                Some(self.op(FMul, &[x, y]))
            }
            (FDiv, _, divisor)
                if divisor.is_some_and(has_exact_reciprocal) || relaxed && self.is_launch(y) =>
            {
                let one = self.floating(Op::Constant(1f32.to_bits().into()), Type::F32);
                let reciprocal = self.op(FDiv, &[one, y]);
                Some(self.op(FMul, &[x, reciprocal]))
            }
            // Sums keep their order even then: the math library rounds by adding large constants.
            (FMul, ..) if relaxed && self.is_launch(y) && !self.shared[x] => {
                let (inner, first) = self.with_launch(x, op)?;
                let both = self.op(op, &[first, y]);
                Some(self.op(op, &[inner, both]))
            }
            _ => None,
        }
    }

    fn float(&self, value: Value) -> Option<f32> {
        self.bits(value).map(f32::from_bits)
    }

    /// Whether arithmetic would leave the value as it is.
    fn is_normalised(&self, value: Value) -> bool {
        self.new.relaxed_math
            || matches!(self.new[value].op, Op::Scalar(op)
                if matches!(op, FAdd | FSub | FMul | FDiv) || (SToFTowardZero..=UToFDown).contains(&op))
    }
}

fn has_exact_reciprocal(value: f32) -> bool {
    value.to_bits() & MANTISSA == 0 && value.is_normal() && value.recip().is_normal()
}
