//! Narrows a pass's axes by the conditions that its stores lie under.
//!
//! `if (x < w && y >= 1)` leaves a smaller box. That is what makes `out[y * w + x]` invertible on a
//! range that was rounded up, and lets a launch prove the loads under the guard in range.

use crate::analysis::affine::Affine;
use crate::ir::{Expr, Expressions, Function, Op, ScalarOp, Sweep, Type, Value, polynomial};

/// A comparison of `sign * position + addend` with a launch value.
pub(super) struct Guard {
    relation: Relation,
    unsigned: bool,
    negative: bool,
    addend: Expr,
    bound: Expr,
}

#[derive(Clone, Copy, PartialEq)]
enum Relation {
    /// At most the bound plus this.
    AtMost(i64),
    AtLeast(i64),
    Equal,
    Unequal,
}

/// What a guard leaves of an axis.
pub(super) struct Narrowed {
    pub first: Expr,
    pub last: Expr,
    /// A position that it rules out too, and which may lie between the two.
    pub hole: Option<Expr>,
    /// Whether the comparison is free of wrapping, as all of the above assumes.
    pub valid: Expr,
}

/// The operands of an integer comparison.
pub(super) fn compared(function: &Function, condition: Value) -> Option<(ScalarOp, [Value; 2])> {
    match (function[condition].op, &function[condition].args[..]) {
        (Op::Scalar(op), &[a, b]) if op.is_comparison() && function.ty(a) == Type::I32 => {
            Some((op, [a, b]))
        }
        _ => None,
    }
}

impl Guard {
    /// `moving` is the comparison's left operand, unless `swapped`. `factor` is its one coefficient.
    pub fn new(
        (op, holds): (ScalarOp, bool),
        swapped: bool,
        (moving, factor): (&Affine, i32),
        bound: Expr,
    ) -> Option<Self> {
        use ScalarOp::*;
        // Negating a comparison swaps its sides, and makes a strict one loose.
        let strict = i64::from(matches!(op, SLt | ULt) == holds);
        let relation = match op {
            Eq | Ne if (op == Eq) == holds => Relation::Equal,
            Eq | Ne => Relation::Unequal,
            _ if swapped != holds => Relation::AtMost(-strict),
            _ => Relation::AtLeast(strict),
        };
        let unsigned = matches!(op, ULt | ULe);
        (factor.abs() == 1).then_some(Self {
            relation,
            unsigned,
            negative: factor < 0,
            addend: moving.constant,
            bound,
        })
    }

    pub fn makes_a_hole(&self) -> bool {
        self.relation == Relation::Unequal
    }

    /// Whether it only cuts the axis off at a launch value with no constant added, as `x < w` does.
    pub fn is_plain_end(&self, e: &Expressions) -> bool {
        let constant = |expr| polynomial::split_constant(e, expr).1;
        self.relation == Relation::AtMost(-1)
            && !self.negative
            && constant(self.addend) == 0
            && constant(self.bound) % 4 == 0
    }

    /// `size` is how many positions the axis had at first. Bounds stay in `-1..=size`.
    pub fn narrow(&self, [first, last]: [Expr; 2], size: Expr, e: &Expressions) -> Narrowed {
        use ScalarOp::*;
        if self.relation == Relation::Unequal {
            let (from, to) =
                if self.negative { (self.bound, self.addend) } else { (self.addend, self.bound) };
            let hole = polynomial::sub(e, to, from);
            let [first, last] = [(first, 1), (last, -1)].map(|(end, inward)| {
                let (is_end, next) = (e.calc(Eq, hole, end), polynomial::add(e, end, inward));
                e.pick(is_end, next, end)
            });
            return Narrowed { first, last, hole: Some(hole), valid: e.bool(true) };
        }
        let (mut low, mut high) = (None, None);
        let bound = e.op(
            if self.unsigned { ZeroExtend } else { SignExtend },
            crate::ir::Scalar::I64,
            &[self.bound],
        );
        let step = e.int(if self.negative { -1 } else { 1 });
        let sweep = Sweep { constant: self.addend, terms: vec![(step, size)] };
        let [least, zero, most] = [i32::MIN, 0, i32::MAX].map(|value| e.int(value));
        let never_wraps = e.constant(self.addend) == Some(0) && !(self.negative && self.unsigned);
        let mut valid = match self.relation {
            _ if never_wraps => e.bool(true),
            Relation::AtLeast(_) if self.unsigned => e.within(sweep.clone(), zero, most),
            _ => e.within(sweep.clone(), least, most),
        };
        match self.relation {
            Relation::AtMost(slack) => high = Some(e.calc(Add, bound, slack)),
            Relation::AtLeast(slack) => low = Some(e.calc(Add, bound, slack)),
            _ => (low, high) = (Some(bound), Some(bound)),
        }
        if self.unsigned && low.is_none() && !never_wraps {
            // A negative number is above any bound that is not negative itself.
            low = Some(e.wide(zero));
            let (is_small, is_positive) =
                (e.calc(SLe, zero, self.bound), e.within(sweep, zero, most));
            let orders_alike = e.calc(ScalarOp::Or, is_small, is_positive);
            valid = e.calc(And, valid, orders_alike);
        }
        let addend = e.wide(self.addend);
        let [low, high] = if self.negative { [high, low] } else { [low, high] }.map(|end| {
            let (from, to) = if self.negative { (end?, addend) } else { (addend, end?) };
            let position = e.calc(Sub, to, from);
            let position = e.calc(SMax, position, -1);
            let position = e.calc(SMin, position, i32::MAX);
            Some(e.narrow(position))
        });
        Narrowed {
            first: low.map_or(first, |low| e.calc(SMax, first, low)),
            last: high.map_or(last, |high| e.calc(SMin, last, high)),
            hole: None,
            valid,
        }
    }
}
