//! Narrows a run of positions by a condition that lies over the code.
//!
//! `if (x < w && y >= 1)` leaves a smaller box. That makes `out[y * w + x]` invertible on a range
//! that was rounded up, saves a mask, and lets a launch prove the accesses under it in range.

use crate::analysis::affine::{Affine, Affines, Atom};
use crate::analysis::conditions::{Fact, compared, conjuncts};
use crate::ir::ScalarOp::*;
use crate::ir::{
    Body, Expr, Expressions, Function, If, Rewrite, Rewriter, Scalar, Sweep, Value, polynomial,
};

/// The positions from `first` to `last` that are left of `0..size`.
#[derive(Clone, Copy, Debug)]
pub struct Interval {
    pub first: Expr,
    pub last: Expr,
    pub size: Expr,
}

/// A comparison of something that differs between items with a launch value.
pub struct Guard {
    pub fact: Fact,
    /// The operand that differs, and its affine form.
    pub operand: Value,
    pub moving: Affine,
    relation: Relation,
    unsigned: bool,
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

/// What a guard leaves of an interval.
pub struct Narrowed {
    pub interval: Interval,
    /// A position that it rules out too, and which may lie inside the interval.
    pub hole: Option<Expr>,
    /// Whether the comparison is free of wrapping, as all of the above assumes.
    pub valid: Expr,
}

impl Interval {
    pub fn whole(size: Expr, e: &Expressions) -> Self {
        Self { first: e.int(0), last: polynomial::sub(e, size, 1), size }
    }

    pub fn is_whole(self, e: &Expressions) -> bool {
        let whole = Self::whole(self.size, e);
        (self.first, self.last) == (whole.first, whole.last)
    }

    /// Not positive if it is empty.
    pub fn count(self, e: &Expressions) -> Expr {
        polynomial::add(e, polynomial::sub(e, self.last, self.first), 1)
    }
}

/// The guards among some facts. A hole narrows an interval only if it lies at an end, so the
/// guards that settle the ends come first.
pub fn among(facts: &[Fact], affines: &mut Affines) -> Vec<Guard> {
    let mut guards: Vec<_> = facts.iter().filter_map(|&fact| Guard::of(fact, affines)).collect();
    guards.sort_by_key(|guard| guard.relation == Relation::Unequal);
    guards
}

impl Guard {
    fn of(fact @ (condition, holds): Fact, affines: &mut Affines) -> Option<Self> {
        let (op, sides) = compared(affines.function, condition)?;
        let [left, right] = sides.map(|side| affines.of(side));
        let swapped = left.terms.is_empty();
        let (moving, bound) = if swapped { (right, left) } else { (left, right) };
        // Negating a comparison swaps its sides, and makes a strict one loose.
        let strict = i64::from(matches!(op, SLt | ULt) == holds);
        let relation = match op {
            Eq | Ne if (op == Eq) == holds => Relation::Equal,
            Eq | Ne => Relation::Unequal,
            _ if swapped != holds => Relation::AtMost(-strict),
            _ => Relation::AtLeast(strict),
        };
        let (operand, unsigned) = (sides[usize::from(swapped)], matches!(op, ULt | ULe));
        Some(Self { fact, operand, moving, relation, unsigned, bound: bound.as_launch()? })
    }

    /// Whether it only cuts the positions off at a launch value with no constant added, as `x < w` does.
    pub fn is_plain_end(&self, step: i32, e: &Expressions) -> bool {
        let constant = |expr| polynomial::split_constant(e, expr).1;
        self.relation == Relation::AtMost(-1)
            && step == 1
            && constant(self.moving.constant) == 0
            && constant(self.bound) % 4 == 0
    }

    /// For an operand that grows by `step` with each position. The new ends are at least -1.
    pub fn narrow(&self, step: i32, interval: Interval, e: &Expressions) -> Option<Narrowed> {
        let Interval { first, last, size } = interval;
        if self.relation == Relation::Unequal {
            let distance = polynomial::sub(e, self.bound, self.moving.constant);
            let hole = polynomial::mul(e, distance, step);
            let [first, last] = [(first, 1), (last, -1)].map(|(end, inward)| {
                e.pick(e.calc(Eq, hole, end), polynomial::add(e, end, inward), end)
            });
            let interval = Interval { first, last, size };
            let narrowed = Narrowed { interval, hole: Some(hole), valid: e.bool(true) };
            return matches!(step, 1 | -1).then_some(narrowed);
        }
        let ([low, high], valid) = self.limits(step, size, e);
        let (start, stride) = (e.wide(self.moving.constant), i64::from(step).abs());
        // The position at which the operand reaches a limit, with `rounding` added before the division.
        let position = |limit: Expr, rounding: i64| {
            let (from, to) = if step < 0 { (limit, start) } else { (start, limit) };
            let distance = e.calc(SMax, e.calc(Sub, to, from), -1);
            e.narrow(match stride {
                1 => distance,
                _ => e.calc(Sub, e.calc(SDiv, e.calc(Add, distance, stride + rounding), stride), 1),
            })
        };
        let [low, high] = if step < 0 { [high, low] } else { [low, high] };
        let first = low.map_or(first, |low| e.calc(SMax, first, position(low, stride - 1)));
        let last = high.map_or(last, |high| e.calc(SMin, last, position(high, 0)));
        Some(Narrowed { interval: Interval { first, last, size }, hole: None, valid })
    }

    /// For an operand that is a sum of ids, the last value of each at which the guard may hold.
    /// `local_index() == 0` leaves only zero.
    pub fn caps(&self, function: &Function) -> Option<Vec<(Atom, Expr)>> {
        let e = &function.expressions;
        let slack = match self.relation {
            Relation::AtMost(slack) => slack,
            Relation::Equal => 0,
            _ => return None,
        };
        let sweep = self.moving.sweep(function, |_| None)?;
        let rising = self.moving.terms.iter().map(|term| e.calc(SLt, 0, term.1));
        let limits = [e.within(sweep, 0, i32::MAX), e.calc(SLe, 0, self.bound)];
        let valid = e.all(rising.chain(limits).chain([e.calc(SLe, 0, self.moving.constant)]));
        let room = e.calc(Add, e.calc(Sub, self.bound, self.moving.constant), slack);
        let cap = |&(atom, factor): &(Atom, Expr)| {
            (atom, e.pick(valid, e.calc(SDiv, room, factor), i32::MAX))
        };
        Some(self.moving.terms.iter().map(cap).collect())
    }

    /// The least and the greatest `i64` that passes, and the condition for the operand not to wrap.
    fn limits(&self, step: i32, size: Expr, e: &Expressions) -> ([Option<Expr>; 2], Expr) {
        let extend = if self.unsigned { ZeroExtend } else { SignExtend };
        let bound = e.op(extend, Scalar::I64, &[self.bound]);
        let [low, high] = match self.relation {
            Relation::AtMost(slack) => [None, Some(e.calc(Add, bound, slack))],
            Relation::AtLeast(slack) => [Some(e.calc(Add, bound, slack)), None],
            _ => [Some(bound); 2],
        };
        let start = self.moving.constant;
        if e.constant(start) == Some(0) && (step == 1 || step == -1 && !self.unsigned) {
            return ([low, high], e.bool(true));
        }
        let stays_above = |least: i32| {
            e.within(Sweep { constant: start, terms: vec![(e.int(step), size)] }, least, i32::MAX)
        };
        match (self.unsigned, low) {
            (false, _) => ([low, high], stays_above(i32::MIN)),
            (true, Some(_)) => ([low, high], stays_above(0)),
            // A negative number is above any bound that is not negative itself.
            (true, None) => {
                let orders_alike = e.calc(Or, e.calc(SLe, 0, self.bound), stays_above(0));
                ([Some(e.wide(0)), high], e.calc(And, stays_above(i32::MIN), orders_alike))
            }
        }
    }
}

/// Conditions whose outcomes are known. As a pass, it removes them and the branches that they decide.
#[derive(Clone, Default)]
pub struct Decided(pub Vec<Fact>);

impl Decided {
    pub fn outcome(&self, condition: Value) -> Option<bool> {
        self.0.iter().find(|fact| fact.0 == condition).map(|fact| fact.1)
    }

    pub fn implies(&self, function: &Function, (condition, holds): Fact) -> bool {
        conjuncts(function, condition, holds).iter().all(|fact| self.0.contains(fact))
    }

    /// The body that surely runs, if there is one.
    pub fn arm<'a>(&self, function: &Function, branch: &'a If) -> Option<&'a Body> {
        let mut arms = [(&branch.then, true), (&branch.otherwise, false)].into_iter();
        Some(arms.find(|arm| self.implies(function, (branch.condition, arm.1)))?.0)
    }
}

impl Rewrite for Decided {
    fn inst(&mut self, rewriter: &mut Rewriter, value: Value) -> Value {
        match self.outcome(value) {
            Some(outcome) => rewriter.new.bool(outcome),
            None => rewriter.copy_inst(value),
        }
    }

    fn branch(&mut self, rewriter: &mut Rewriter, branch: &If) -> Vec<Value> {
        match self.arm(rewriter.old, branch) {
            Some(body) => rewriter.inline(self, body),
            None => rewriter.copy_if(self, branch),
        }
    }
}
