//! Rules for `i32` arithmetic and comparisons.
//!
//! Constant and launch addends move outward, where they gather into one. They leave a value that
//! has other uses, or pass a multiplication, only in an address, whose addend a target gets free.

use super::Simplifier;
use crate::analysis::ranges::Range;
use crate::ir::ScalarOp::{self, *};
use crate::ir::{Op, Value};

impl Simplifier<'_> {
    pub(super) fn integer_rules(&mut self, op: ScalarOp, x: Value, y: Value) -> Option<Value> {
        if let Some(chosen) = self.through_select(op, x, y) {
            return Some(chosen);
        }
        if matches!(op, Add | And | Or | Xor | SMin | SMax | UMin | UMax)
            && self.is_launch(y)
            && let Some((inner, first)) = self.with_launch(x, op)
            && (op == Add || !self.shared[x] || self.bits(y).and(self.bits(first)).is_some())
        {
            let both = self.op(op, &[first, y]);
            return Some(self.op(op, &[inner, both]));
        }
        match op {
            Add => self.add_rules(x, y),
            Sub => self.sub_rules(x, y),
            Mul => self.mul_rules(x, y),
            Mul24 if self.ranges[x].fits_mul24() && self.bits(y) == Some(1) => Some(x),
            UDiv | SDiv | URem | SRem => self.division_rules(op, x, y),
            SMin | SMax | UMin | UMax => self.extreme_rules(op, x, y),
            Eq | Ne | SLt | SLe | ULt | ULe => self.comparison_rules(op, x, y),
            _ => self.bit_rules(op, x, y),
        }
    }

    /// `op(select(c, k1, k2), k)` is a choice between two constants.
    fn through_select(&mut self, op: ScalarOp, x: Value, y: Value) -> Option<Value> {
        let (choice, other) = if self.bits(y).is_some() { (x, y) } else { (y, x) };
        let (condition, a, b) = self.choice_of_constants(choice)?;
        if self.bits(other).is_some() && (op.is_comparison() || !self.shared[choice]) {
            let [a, b] = [a, b].map(|k| self.op(op, &if choice == x { [k, y] } else { [x, k] }));
            return Some(self.op(Select, &[condition, a, b]));
        }
        // Truth values that C keeps as integers.
        let (second, c, d) = self.choice_of_constants(other)?;
        (matches!(op, And | Or | Xor) && (a, b) == (c, d) && self.bits(b) == Some(0)).then(|| {
            let condition = self.op(op, &[condition, second]);
            self.op(Select, &[condition, a, b])
        })
    }

    fn choice_of_constants(&self, value: Value) -> Option<(Value, Value, Value)> {
        let condition = self.operand_of(value, Select)?;
        let args = &self.new[value].args;
        self.bits(args[1]).and(self.bits(args[2])).map(|_| (condition, args[1], args[2]))
    }

    /// A sum's launch addend and the rest, where taking it apart costs nothing.
    fn loose_addend(&self, value: Value) -> Option<(Value, Value)> {
        self.with_launch(value, Add).filter(|_| self.in_address || !self.shared[value])
    }

    fn negation_of(&self, value: Value) -> Option<Value> {
        let (zero, negated) = self.operands_of(value, Sub)?;
        (self.bits(zero) == Some(0)).then_some(negated)
    }

    fn negate(&mut self, value: Value) -> Value {
        let zero = self.int(0);
        self.op(Sub, &[zero, value])
    }

    fn add_rules(&mut self, x: Value, y: Value) -> Option<Value> {
        if self.bits(y) == Some(0) {
            return Some(x);
        }
        if self.is_launch(y) {
            let (first, taken) = self.operands_of(x, Sub)?;
            return (self.is_launch(first) && !self.in_address).then(|| {
                let both = self.op(Add, &[first, y]);
                self.op(Sub, &[both, taken])
            });
        }
        for (a, b) in [(x, y), (y, x)] {
            if let Some((rest, addend)) = self.loose_addend(a) {
                let sum = self.op(Add, &[rest, b]);
                return Some(self.op(Add, &[sum, addend]));
            }
            if let Some(negated) = self.negation_of(a) {
                return Some(self.op(Sub, &[b, negated]));
            }
            if let Some((whole, _)) = self.operands_of(a, Sub).filter(|&(_, taken)| taken == b) {
                return Some(whole);
            }
        }
        None
    }

    fn sub_rules(&mut self, x: Value, y: Value) -> Option<Value> {
        if x == y {
            return Some(self.int(0));
        }
        if self.is_launch(y) {
            let negated = self.negate(y);
            return Some(self.op(Add, &[x, negated]));
        }
        if let Some(negated) = self.negation_of(y) {
            return Some(self.op(Add, &[x, negated]));
        }
        match self.operands_of(x, Add) {
            Some((a, b)) if a == y => return Some(b),
            Some((a, b)) if b == y => return Some(a),
            _ => {}
        }
        if let Some((rest, addend)) = self.loose_addend(x) {
            let difference = self.op(Sub, &[rest, y]);
            return Some(self.op(Add, &[difference, addend]));
        }
        if let Some((rest, addend)) = self.loose_addend(y) {
            let difference = self.op(Sub, &[x, rest]);
            return Some(self.op(Sub, &[difference, addend]));
        }
        (self.in_address && self.is_launch(x) && self.bits(x) != Some(0)).then(|| {
            let negated = self.negate(y);
            self.op(Add, &[negated, x])
        })
    }

    fn mul_rules(&mut self, x: Value, y: Value) -> Option<Value> {
        match self.bits(y) {
            Some(u32::MAX) => return Some(self.negate(x)),
            Some(k) if k.is_power_of_two() => {
                return Some(self.op_with(Shl, x, k.trailing_zeros()));
            }
            _ if !self.is_launch(y) => return None,
            _ => {}
        }
        if let Some((rest, addend)) = self.with_launch(x, Add)
            && self.in_address
            && (self.ranges[rest].fits_mul24() || !self.ranges[x].fits_mul24())
        {
            let [rest, addend] = [rest, addend].map(|part| self.op(Mul, &[part, y]));
            return Some(self.op(Add, &[rest, addend]));
        }
        if let Some((inner, count)) = self.with_constant(x, Shl) {
            let factor = self.op_with(Shl, y, count);
            return self.with_factor(x, inner, y, factor);
        }
        let (inner, first) = self.with_launch(x, Mul)?;
        let factor = self.op(Mul, &[first, y]);
        self.with_factor(x, inner, first, factor)
    }

    /// `inner * factor` in place of a product of `replaced`, unless that loses a `mul24`.
    pub(super) fn with_factor(
        &mut self,
        replaced: Value,
        inner: Value,
        old_factor: Value,
        factor: Value,
    ) -> Option<Value> {
        let as_cheap = self.ranges[factor].fits_mul24() || !self.ranges[old_factor].fits_mul24();
        (as_cheap && !self.shared[replaced]).then(|| self.op(Mul, &[inner, factor]))
    }

    fn division_rules(&mut self, op: ScalarOp, x: Value, y: Value) -> Option<Value> {
        let (a, b) = (self.ranges[x], self.ranges[y]);
        let power = self.bits(y).filter(|k| k.is_power_of_two());
        match (op, power) {
            (UDiv, Some(k)) => Some(self.op_with(UShr, x, k.trailing_zeros())),
            (URem, Some(k)) => Some(self.op_with(And, x, k - 1)),
            (URem, _) if a.umax < b.umin => Some(x),
            (SDiv | SRem, _) if a.is_non_negative() && b.is_non_negative() => {
                Some(self.op(if op == SDiv { UDiv } else { URem }, &[x, y]))
            }
            (SDiv, Some(k)) if b.min > 0 && a.low_zeros() >= k.trailing_zeros() => {
                Some(self.op_with(SShr, x, k.trailing_zeros()))
            }
            _ => None,
        }
    }

    fn extreme_rules(&mut self, op: ScalarOp, x: Value, y: Value) -> Option<Value> {
        let (a, b) = (self.ranges[x], self.ranges[y]);
        let (below, above) = match op {
            SMin | SMax => (a.max <= b.min, b.max <= a.min),
            _ => (a.umax <= b.umin, b.umax <= a.umin),
        };
        if x == y || below || above {
            return Some(if below == matches!(op, SMin | UMin) { x } else { y });
        }
        (matches!(op, UMin | UMax) && a.is_non_negative() && b.is_non_negative())
            .then(|| self.op(if op == UMin { SMin } else { SMax }, &[x, y]))
    }

    /// For two sums with one value, the launch addends, if those compare as the sums do.
    fn comparable_addends(&mut self, op: ScalarOp, x: Value, y: Value) -> Option<[Value; 2]> {
        let sums = [self.with_launch(x, Add), self.with_launch(y, Add)];
        let base = sums[0].map_or(x, |sum| sum.0);
        if base != sums[1].map_or(y, |sum| sum.0) {
            return None;
        }
        let addends = sums.map(|sum| sum.map_or_else(|| self.int(0), |sum| sum.1));
        let lowest = if matches!(op, ULt | ULe) { 0 } else { i64::from(i32::MIN) };
        let cannot_wrap = |&addend: &Value| {
            let Range { min, max, .. } = self.ranges[addend];
            self.ranges[base].within(lowest - i64::from(min), i64::from(i32::MAX) - i64::from(max))
        };
        (matches!(op, Eq | Ne) || addends.iter().all(cannot_wrap)).then_some(addends)
    }

    fn comparison_rules(&mut self, op: ScalarOp, x: Value, y: Value) -> Option<Value> {
        if x == y {
            return Some(self.bool(matches!(op, Eq | SLe | ULe)));
        }
        if let Some(addends) = self.comparable_addends(op, x, y) {
            let signed = match op {
                ULt => SLt,
                ULe => SLe,
                _ => op,
            };
            return Some(self.op(signed, &addends));
        }
        // A product fits if one factor is at most what the other leaves room for.
        if let (Eq, Some((a, factor)), Some(0)) = (op, self.with_launch(x, UMulHigh), self.bits(y))
        {
            let (all, factor) = (self.int(u32::MAX), self.op_with(UMax, factor, 1));
            let most = self.op(UDiv, &[all, factor]);
            return Some(self.op(ULe, &[a, most]));
        }
        // `y < min(rows, y + 4)` is `y < rows`.
        if let (SLt | SLe, Some((a, b))) = (op, self.operands_of(y, SMin)) {
            for (near, other) in [(a, b), (b, a)] {
                let Some(addends) = self.comparable_addends(op, x, near) else { continue };
                let is_below = self.op(op, &addends);
                if self.bits(is_below) == Some(1) {
                    return Some(self.op(op, &[x, other]));
                }
            }
        }
        match (op, self.bits(x), self.bits(y)) {
            (ULt, Some(0), _) => return Some(self.op(Ne, &[y, x])),
            (ULe, _, Some(0)) => return Some(self.op(Eq, &[x, y])),
            (Eq | Ne, ..) if self.is_launch(y) && !self.shared[x] => {}
            _ => return None,
        }
        if let Some((rest, addend)) = self.with_launch(x, Add) {
            let moved = self.op(Sub, &[y, addend]);
            return Some(self.op(op, &[rest, moved]));
        }
        let data = &self.new[x];
        (matches!(data.op, Op::Scalar(Sub | Xor)) && self.bits(y) == Some(0))
            .then(|| [data.args[0], data.args[1]])
            .map(|operands| self.op(op, &operands))
    }
}
