//! Takes guards on the ids out of the kernel and into the range.
//!
//! ```text
//! for x in 0..width { if x < n { body } }    =>    for x in 0..min(width, n) { body }
//! ```
//!
//! A guard qualifies if it covers all of the kernel's effects, and compares one id, scaled and
//! shifted, with a launch value. The body then needs no mask, and its accesses can be checked
//! against their buffers once, at launch.

use super::{Assumptions, Space};
use crate::analysis::affine::{Affines, Atom};
use crate::analysis::conditions::conjuncts;
use crate::ir::ScalarOp::{Add, Eq, Ne, Or, SLe, SLt, SMax, SMin, Sub, ULe, ULt, UMin};
use crate::ir::{
    Expr, ExprNode, Expressions, Function, Id, If, Input, Node, Op, Rewrite, Rewriter, ScalarOp,
    Sweep, Term, Type, Value, rewrite,
};

/// Guards are judged on values this small, so that no sum or difference of two wraps.
const GUARD_LIMIT: i32 = 1 << 29;

/// A condition, and an outcome of it.
pub(super) type Guard = (Value, bool);

pub(super) fn opt_narrow_range(
    function: Function,
    space: &mut Space,
    assumptions: &mut Assumptions,
) -> Function {
    let mut guards = None;
    common_guards(&function, function.nodes(), &mut Vec::new(), &mut guards);
    let mut guards = guards.unwrap_or_default();
    // An excluded id narrows the range only if it is at an end, so those come last.
    guards.sort_by_key(|&(test, _)| matches!(function[test].op, Op::Scalar(Eq | Ne)));
    let e = &function.expressions;
    let mut narrowing = Narrowing { affines: Affines::new(&function), e, assumptions, space };
    guards.retain(|&guard| narrowing.take(guard).is_some());
    if guards.is_empty() { function } else { rewrite(&function, &mut Decided(guards)) }
}

/// Intersects `common` with the conditions under which each effect of some nodes takes place.
fn common_guards(
    function: &Function,
    nodes: &[Node],
    path: &mut Vec<Guard>,
    common: &mut Option<Vec<Guard>>,
) {
    for node in nodes {
        match node {
            Node::Inst(value) if function[*value].op.has_effect() => {
                common.get_or_insert_with(|| path.clone()).retain(|guard| path.contains(guard));
            }
            Node::Inst(_) => {}
            Node::Loop(repeat) => common_guards(function, &repeat.body.nodes, path, common),
            Node::If(branch) => {
                for (body, outcome) in [(&branch.then, true), (&branch.otherwise, false)] {
                    let depth = path.len();
                    path.extend(conjuncts(function, branch.condition, outcome));
                    common_guards(function, &body.nodes, path, common);
                    path.truncate(depth);
                }
            }
        }
    }
}

struct Narrowing<'a> {
    affines: Affines<'a>,
    e: &'a Expressions,
    assumptions: &'a mut Assumptions,
    space: &'a mut Space,
}

/// `start + step * k` for the `k`th id that is left along an axis.
#[derive(Clone, Copy)]
struct Progression {
    axis: usize,
    start: Expr,
    step: i32,
}

impl Narrowing<'_> {
    fn take(&mut self, (test, outcome): Guard) -> Option<()> {
        let data = &self.affines.function[test];
        let (Op::Scalar(op @ (Eq | Ne | SLt | SLe | ULt | ULe)), &[left, right]) =
            (data.op, &data.args[..])
        else {
            return None;
        };
        if self.affines.function.ty(left) != Type::I32 {
            return None;
        }
        let [left, right] = [left, right].map(|side| self.affines.of(side));
        let (varying, bound, on_left) = match (left.as_launch(), right.as_launch()) {
            (None, Some(bound)) => (left, bound, true),
            (Some(bound), None) => (right, bound, false),
            _ => return None,
        };
        let counted = self.space.restrict(&varying, self.e);
        let [(Atom::Id(Id::Global, axis), step)] = counted.terms[..] else { return None };
        let step = self.e.known(step).filter(|&step| (1..GUARD_LIMIT).contains(&step))?;
        let ids = Progression { axis: axis as usize, start: counted.constant, step };
        match op {
            Eq | Ne if step != 1 => None,
            Eq | Ne if (op == Eq) == outcome => self.only(ids, bound),
            Eq | Ne => self.exclude(ids, bound),
            _ => self.order(ids, op, bound, on_left, outcome),
        }
    }

    fn only(&mut self, ids: Progression, value: Expr) -> Option<()> {
        let (e, space) = (self.e, &mut *self.space);
        let position = e.calc(Sub, value, ids.start);
        let inside = e.calc(ULt, position, space.extent[ids.axis]);
        let skipped = e.pick(inside, position, 0);
        space.low[ids.axis] = e.calc(Add, space.low[ids.axis], skipped);
        space.extent[ids.axis] = e.pick(inside, 1, 0);
        Some(())
    }

    /// Takes `id != 0` and `id != n - 1`. Any other excluded id is probably not at an end.
    fn exclude(&mut self, ids: Progression, value: Expr) -> Option<()> {
        const ANY_SIZE: u32 = 1000;
        let (e, space) = (self.e, &mut *self.space);
        let position = e.calc(Sub, value, ids.start);
        let id = e.calc(Add, position, space.low[ids.axis]);
        let typical = |input| if matches!(input, Input::GlobalOffset(_)) { 0 } else { ANY_SIZE };
        if ![0, ANY_SIZE - 1].contains(&e.to_table().evaluate(typical).word(id)) {
            return None;
        }
        let extent = space.extent[ids.axis];
        let last = e.calc(Sub, extent, 1);
        let (is_first, is_last) = (e.calc(Eq, position, 0), e.calc(Eq, position, last));
        let (at_end, inside) = (e.calc(Or, is_first, is_last), e.calc(ULt, position, extent));
        let outside = e.not(inside);
        let harmless = e.calc(Or, at_end, outside);
        self.assumptions.assume(e, harmless).then_some(())?;
        let skipped = e.pick(is_first, 1, 0);
        space.low[ids.axis] = e.calc(Add, space.low[ids.axis], skipped);
        space.extent[ids.axis] = e.pick(inside, last, extent);
        Some(())
    }

    fn order(
        &mut self,
        ids: Progression,
        op: ScalarOp,
        bound: Expr,
        on_left: bool,
        outcome: bool,
    ) -> Option<()> {
        let (unsigned, is_upper) = (matches!(op, ULt | ULe), on_left == outcome);
        let e = self.e;
        let sweep = Sweep {
            constant: ids.start,
            terms: vec![(e.int(ids.step), self.space.extent[ids.axis])],
        };
        // Below a small unsigned bound, a negative value simply fails.
        let lowest = match (unsigned, is_upper) {
            (false, _) => e.int(-GUARD_LIMIT),
            (true, false) => e.int(0),
            (true, true) => {
                let small = e.calc(SLe, 0, bound);
                e.pick(small, -GUARD_LIMIT, 0)
            }
        };
        let within = ExprNode::Within { sweep, low: lowest, high: e.int(GUARD_LIMIT - 1) };
        let within = e.intern(within);
        self.assumptions.assume(e, within).then_some(())?;

        let bound = e.calc(if unsigned { UMin } else { SMin }, bound, GUARD_LIMIT);
        let bound = e.calc(SMax, bound, -GUARD_LIMIT - 1);
        // The first value that is above the guard's dividing line.
        let threshold = e.calc(Add, bound, i32::from(matches!(op, SLe | ULe) == on_left));
        let (kept, negative) = (self.below(ids, threshold), self.below(ids, 0));
        let (e, space) = (self.e, &mut *self.space);
        let (first, end) = match (is_upper, unsigned) {
            (true, true) => (negative, kept),
            (true, false) => (e.int(0), kept),
            (false, _) => (kept, space.extent[ids.axis]),
        };
        space.low[ids.axis] = e.calc(Add, space.low[ids.axis], first);
        space.extent[ids.axis] = e.calc(Sub, end, first);
        Some(())
    }

    /// How many of the ids have values below a threshold.
    fn below(&mut self, ids: Progression, threshold: impl Term) -> Expr {
        let distance = self.e.calc(Sub, threshold, ids.start);
        let distance = self.e.calc(SMax, distance, 0);
        let count = self.e.div_ceil(distance, ids.step);
        self.e.calc(SMin, count, self.space.extent[ids.axis])
    }
}

/// Removes the branches that some guards decide.
pub(super) struct Decided(pub Vec<Guard>);

impl Rewrite for Decided {
    fn inst(&mut self, rewriter: &mut Rewriter, value: Value) -> Value {
        match self.0.iter().find(|guard| guard.0 == value) {
            Some(&(_, outcome)) => rewriter.new.bool(outcome),
            None => rewriter.copy_inst(value),
        }
    }

    fn branch(&mut self, rewriter: &mut Rewriter, branch: &If) -> Vec<Value> {
        for (body, outcome) in [(&branch.then, true), (&branch.otherwise, false)] {
            let needed = conjuncts(rewriter.old, branch.condition, outcome);
            if needed.iter().all(|guard| self.0.contains(guard)) {
                return rewriter.inline(self, body);
            }
        }
        rewriter.copy_if(self, branch)
    }
}
