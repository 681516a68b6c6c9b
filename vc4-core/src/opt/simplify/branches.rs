//! `If`s: decides them, flattens small ones (`if-convert`), and moves out what need not be inside.
//!
//! ```text
//! r = if c { n = add i, 1; t = slt n, e; yield t }   =>   n = add i, 1; t = slt n, e
//!     else { yield false }                                r = and c, t
//! ```
//!
//! That rule leaves a loop with a `break` its counter and its test in plain sight.

use std::collections::BTreeMap;

use super::Simplifier;
use super::emit::FrameKind;
use super::usage::Writes;
use crate::analysis::uses::for_each_inst;
use crate::cost::size::op_cost;
use crate::diagnostic::Span;
use crate::ir::ScalarOp::{self, And, Not, Or, Select};
use crate::ir::{Body, If, Node, Op, Type, Value};

/// The most that both arms and their `select`s may cost for an `If` to be flattened.
const MAX_FLATTENED: u32 = 14;
/// The same where the condition is surely uniform, and a branch skips an arm for all lanes.
const MAX_FLATTENED_UNIFORM: u32 = 6;
/// The most operations that are moved out of an arm for one of its results.
pub const MAX_LIFTED: u32 = 3;
/// The same for the offset of a store that both arms make.
const MAX_LIFTED_OFFSET: u32 = 16;

/// Builds an arm's code, and returns what it yields.
pub type BuildArm<'b, 'a> = &'b mut dyn FnMut(&mut Simplifier<'a>, bool) -> Vec<Value>;

/// Where a result comes from: `outside`, the `If`'s result with some index, or both combined.
enum Source {
    Outside(Value),
    Inside(usize),
    Both(ScalarOp, Value, usize),
}

impl<'a> Simplifier<'a> {
    pub(super) fn branch(&mut self, old: &If) -> Vec<Value> {
        let condition = self.value(old.condition);
        let arm = |holds: bool| if holds { &old.then } else { &old.otherwise };
        if let Some(holds) = self.decided(condition) {
            return self.inline(arm(holds));
        }
        let mut room =
            if self.is_launch(condition) { MAX_FLATTENED_UNIFORM } else { MAX_FLATTENED };
        if self.goals.flatten && self.fits_flat(old, &mut room) {
            let (then, otherwise) = (self.inline(&old.then), self.inline(&old.otherwise));
            self.span = old.span;
            self.shared[condition] |= then.len() > 1;
            let pairs = then.into_iter().zip(otherwise);
            return pairs.map(|(a, b)| self.op(Select, &[condition, a, b])).collect();
        }
        let mut writes = Writes::default();
        for body in [&old.then, &old.otherwise] {
            for_each_inst(&body.nodes, |value| writes.add(self.old[value].op));
        }
        let build = &mut |this: &mut Self, holds| this.inline(arm(holds));
        self.build_if(condition, old.expected, old.span, &writes, build)
    }

    pub(super) fn decided(&self, condition: Value) -> Option<bool> {
        if let Some(bits) = self.ranges[condition].constant() {
            return Some(bits != 0);
        }
        self.frames.iter().find_map(|frame| match frame.kind {
            FrameKind::Arm { condition: known, holds, .. } if self.goals.algebra => {
                self.implied(known, holds, condition, 2)
            }
            _ => None,
        })
    }

    fn fits_flat(&self, old: &If, room: &mut u32) -> bool {
        let spend =
            |room: &mut u32, cost: u32| room.checked_sub(cost).map(|left| *room = left).is_some();
        let mut nodes = old.then.nodes.iter().chain(&old.otherwise.nodes);
        let is_empty = old.then.nodes.is_empty() && old.otherwise.nodes.is_empty();
        is_empty
            || old.expected.is_none()
                && spend(room, 1 + old.results.len() as u32 / 2)
                && nodes.all(|node| match node {
                    Node::Inst(value) => {
                        let op = self.old[*value].op;
                        let is_stable = op.region().is_some_and(|region| self.is_stable(region));
                        (op.can_speculate() || matches!(op, Op::Load(_)) && is_stable)
                            && spend(room, op_cost(op))
                    }
                    Node::If(inner) => self.fits_flat(inner, room),
                    Node::Loop(_) => false,
                })
    }

    /// Appends an `If` whose arms write at most `writes`.
    pub(super) fn build_if(
        &mut self,
        condition: Value,
        expected: Option<bool>,
        span: Span,
        writes: &Writes,
        build: BuildArm<'_, 'a>,
    ) -> Vec<Value> {
        let negated = self.operand_of(condition, Not).filter(|_| self.goals.algebra);
        let (condition, swapped) = (negated.unwrap_or(condition), negated.is_some());
        let expected = expected.map(|usual| usual != swapped);
        self.shared[condition] = true;
        self.forget_all(&Writes::default());
        let before = self.contents.clone();
        let [mut then, mut otherwise] = [true, false].map(|holds| {
            self.open(FrameKind::Arm { condition, holds, rare: expected == Some(!holds) });
            let yields = build(self, holds != swapped);
            self.contents = before.clone();
            self.close(yields)
        });
        self.forget_all(writes);
        self.span = span;

        // Stores that both arms make move after the `If`, and their values become results.
        let count = then.yields.len();
        let stores = self.take_common_stores(&mut then, &mut otherwise);

        // Only the pairs that cannot be worked out outside stay results, each once.
        let mut kept = BTreeMap::new();
        let pairs =
            std::mem::take(&mut then.yields).into_iter().zip(std::mem::take(&mut otherwise.yields));
        let mut keep = |a: Value, b: Value| {
            *kept.entry((a, b)).or_insert_with(|| {
                then.yields.push(a);
                otherwise.yields.push(b);
                then.yields.len() - 1
            })
        };
        let sources: Vec<_> = pairs.map(|(a, b)| self.source(condition, a, b, &mut keep)).collect();
        let mut results = Vec::new();
        for (&a, &b) in then.yields.iter().zip(&otherwise.yields) {
            let range =
                self.ranges.merged(&self.new, condition, self.ranges[a].union(self.ranges[b]));
            let result = self.placeholder(Op::Result, self.new.ty(a), range);
            self.merges[result] = Some([condition, a, b]);
            results.push(result);
        }
        let branch = If { condition, then, otherwise, results: results.clone(), expected, span };
        self.push(Node::If(Box::new(branch)));

        // After it come the values that were asked for, and then the common stores.
        let mut values: Vec<_> = (sources.into_iter())
            .map(|source| match source {
                Source::Outside(value) => value,
                Source::Inside(index) => results[index],
                Source::Both(op, outside, index) => self.op(op, &[results[index], outside]),
            })
            .collect();
        for ((store, offset), value) in stores.into_iter().zip(values.split_off(count)).rev() {
            self.span = self.new[store].span;
            self.access(self.new[store].op, Type::VOID, vec![offset, value]);
        }
        values
    }

    fn source(
        &mut self,
        condition: Value,
        a: Value,
        b: Value,
        keep: &mut impl FnMut(Value, Value) -> usize,
    ) -> Source {
        if a == b {
            return Source::Outside(a);
        }
        if !self.goals.algebra {
            return Source::Inside(keep(a, b));
        }
        let is_bool = self.new.ty(a) == Type::BOOL;
        let is_free = self.is_undefined(a)
            || self.is_undefined(b)
            || is_bool && (self.bits(a).is_some() || self.bits(b).is_some())
            || self.is_launch(condition) && self.is_launch(a) && self.is_launch(b);
        if is_free && self.can_lift(a, MAX_LIFTED) && self.can_lift(b, MAX_LIFTED) {
            let (a, b) = (self.lift(a), self.lift(b));
            return Source::Outside(self.op(Select, &[condition, a, b]));
        }
        // Against the constant that decides an `and` or `or`, either of its operands may leave.
        for (own, other) in [(a, b), (b, a)] {
            let op = match self.bits(other).filter(|_| is_bool) {
                Some(0) => And,
                Some(_) => Or,
                None => continue,
            };
            let Some((p, q)) = self.operands_of(own, op) else { continue };
            if let Some((leaves, stays)) =
                [(q, p), (p, q)].into_iter().find(|&(leaves, _)| self.can_lift(leaves, MAX_LIFTED))
            {
                let index = if own == a { keep(stays, b) } else { keep(a, stays) };
                return Source::Both(op, self.lift(leaves), index);
            }
        }
        Source::Inside(keep(a, b))
    }

    /// Removes the last stores that both arms make to one place, latest first, and yields their
    /// values instead. Returns each store with its offset.
    fn take_common_stores(&mut self, then: &mut Body, otherwise: &mut Body) -> Vec<(Value, Value)> {
        let mut taken = Vec::new();
        while self.goals.flatten
            && let (Some((i, a)), Some((j, b))) =
                (self.last_store(then), self.last_store(otherwise))
            && let (&[offset, x], &[other_offset, y]) =
                (&self.new[a].args[..], &self.new[b].args[..])
            && self.new[a].op == self.new[b].op
            && self.new.ty(x) == self.new.ty(y)
            && self.can_lift(offset, MAX_LIFTED_OFFSET)
            && self.are_alike(offset, other_offset)
        {
            then.nodes.remove(i);
            otherwise.nodes.remove(j);
            then.yields.push(x);
            otherwise.yields.push(y);
            taken.push((a, self.lift(offset)));
            self.reshaped = true;
        }
        taken
    }

    fn last_store(&self, body: &Body) -> Option<(usize, Value)> {
        let is_inert = |node: &Node| {
            matches!(node, Node::Inst(value) if {
                let op = self.new[*value].op;
                op.is_pure() || matches!(op, Op::Load(_)) && op.region().is_some_and(|region| self.is_stable(region))
            })
        };
        let index = body.nodes.iter().rposition(|node| !is_inert(node))?;
        let &value = body.nodes[index].results().first()?;
        matches!(self.new[value].op, Op::Store(_)).then_some((index, value))
    }

    /// Whether `b` is the same computation as `a`, which can be lifted.
    fn are_alike(&self, a: Value, b: Value) -> bool {
        let (x, y) = (&self.new[a], &self.new[b]);
        a == b
            || !self.is_visible(a)
                && (x.op, x.ty) == (y.op, y.ty)
                && x.args.iter().zip(&y.args).all(|(&a, &b)| self.are_alike(a, b))
    }

    /// Whether a value of a closed arm is at most `most` operations on values that are visible.
    pub(super) fn can_lift(&self, value: Value, mut most: u32) -> bool {
        let mut pending = vec![value];
        while let Some(value) = pending.pop() {
            let data = &self.new[value];
            match most.checked_sub(op_cost(data.op).max(1)) {
                _ if self.is_visible(value) => continue,
                Some(left) if matches!(data.op, Op::Scalar(_)) => most = left,
                _ => return false,
            }
            pending.extend(&data.args);
        }
        true
    }

    /// Computes a value of a closed arm again, here.
    pub(super) fn lift(&mut self, value: Value) -> Value {
        let (Op::Scalar(op), false) = (self.new[value].op, self.is_visible(value)) else {
            return value;
        };
        self.reshaped = true;
        let args: Vec<_> =
            self.new[value].args.clone().into_iter().map(|arg| self.lift(arg)).collect();
        let lifted = self.scalar(op, self.new.ty(value), &args);
        self.shared[lifted] = true;
        lifted
    }
}
