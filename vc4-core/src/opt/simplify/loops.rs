//! Loops: drops parameters that never change or that repeat others, and frees counters of `break`s.

use std::collections::BTreeMap;

use super::Simplifier;
use super::branches::MAX_LIFTED;
use super::emit::FrameKind;
use super::usage::Writes;
use crate::analysis::loops::counters;
use crate::analysis::ranges::Range;
use crate::analysis::uses::{for_each_inst, for_each_operand, nests_loops};
use crate::ir::{Loop, Node, Op, ScalarOp, Type, Value, ValueData, for_each_node};

/// Hoisting stops once this many values live through a loop. A threaded shader has 36 registers.
const MAX_LIVE_THROUGH: usize = 24;

/// Only this many of a nest's innermost loops are worth a register.
const MAX_HOT_LEVELS: u32 = 4;
/// How many parameters are followed as they pass a value round.
const MAX_ROTATION: u32 = 4;

/// What an old parameter becomes.
#[derive(Clone, Copy)]
enum ParamRole {
    Invariant,
    /// The new parameter with this index.
    Carried(usize),
}

impl Simplifier<'_> {
    pub(super) fn repeat(&mut self, old: &Loop) -> Vec<Value> {
        let inits = self.values(&old.inits);
        match self.trips_to_unroll(old, &inits) {
            Some(trips) => self.unroll(old, inits, trips),
            None => self.rolled(old, &inits),
        }
    }

    pub(super) fn writes_of(&self, old: &Loop) -> Writes {
        let mut writes = Writes::default();
        for_each_inst(&old.body.nodes, |value| writes.add(self.old[value].op));
        writes
    }

    pub(super) fn rolled(&mut self, old: &Loop, old_inits: &[Value]) -> Vec<Value> {
        let writes = self.writes_of(old);
        self.forget_all(&writes);
        let before = self.contents.clone();
        let is_hot = !nests_loops(&old.body.nodes, MAX_HOT_LEVELS);
        let room = if self.goals.hoist && is_hot { self.room_in(old) } else { 0 };
        self.open(FrameKind::Loop { writes, room });
        self.span = old.span;

        // The body, with only the parameters that it really carries.
        let (mut roles, carried) = self.roles(old, old_inits);
        let mut inits: Vec<_> = carried.iter().map(|&k| old_inits[k]).collect();
        let mut params: Vec<_> = (carried.iter().map(|&k| old.params[k]))
            .map(|param| self.placeholder(Op::Param, self.old.ty(param), self.usage.ranges[param]))
            .collect();
        for (k, role) in roles.iter().enumerate() {
            let new =
                if let ParamRole::Carried(index) = *role { params[index] } else { old_inits[k] };
            self.bind(old.params[k], new);
        }
        let all_yields = self.inline(&old.body);
        let again = self.value(old.again);
        self.span = old.span;
        self.reshaped |= self.bits(again) == Some(0);
        let mut yields: Vec<_> = carried.iter().map(|&k| all_yields[k]).collect();

        // A counter that stops at a `break` goes on instead, and its last value leaves on its own.
        for index in 0..carried.len() {
            self.reshaped |= yields[index] == params[index] || yields[index] == inits[index];
            let Some(next) = self.next_count(params[index], yields[index], again) else { continue };
            let last = std::mem::replace(&mut yields[index], next);
            for role in &mut roles {
                if matches!(*role, ParamRole::Carried(found) if found == index) {
                    *role = ParamRole::Carried(yields.len());
                }
            }
            yields.push(last);
            inits.push(self.floating(Op::Undefined, Type::I32));
            params.push(self.placeholder(Op::Param, Type::I32, Range::FULL));
            self.reshaped = true;
        }

        // A value that the iteration before has computed already becomes a parameter.
        let early = self.computed_ahead(&params, &yields);
        let mut body = self.close(yields);
        self.contents = before;
        for (value, next) in early {
            let ValueData { op, ty, args, .. } = self.new[value].clone();
            let Op::Scalar(op) = op else { continue };
            inits.push(self.scalar(op, ty, &substitute(&args, &params, &inits)));
            let data = &mut self.new.values[value];
            (data.op, data.args) = (Op::Param, Vec::new());
            body.nodes.retain(|node| *node != Node::Inst(value));
            params.push(value);
            body.yields.push(next);
        }
        let results: Vec<Value> = (body.yields.iter())
            .map(|&last| {
                let range = self.ranges.merged(&self.new, again, self.ranges[last]);
                self.placeholder(Op::Result, self.new.ty(last), range)
            })
            .collect();
        let values = (0..roles.len()).map(|k| match roles[k] {
            ParamRole::Carried(index) if !self.is_visible(all_yields[k]) => results[index],
            _ => all_yields[k],
        });
        let values: Vec<_> = values.collect();
        let repeat = Loop { params, inits, body, again, results, kind: old.kind, span: old.span };
        self.push(Node::Loop(Box::new(repeat)));
        values
    }

    /// Each old parameter's role, and which of them the new parameters stand for.
    fn roles(&self, old: &Loop, inits: &[Value]) -> (Vec<ParamRole>, Vec<usize>) {
        // Parameters agree if they start alike and take the same value, or the same step.
        let mut courses: Vec<_> = old.body.yields.iter().map(|&next| (false, next)).collect();
        for counter in &counters(self.old, old) {
            courses[counter.index] = (true, counter.step);
        }
        let (mut known, mut carried) = (BTreeMap::new(), Vec::new());
        let role = |k: usize| {
            if self.keeps_first_value(old, inits, k) {
                return ParamRole::Invariant;
            }
            ParamRole::Carried(*known.entry((inits[k], courses[k])).or_insert_with(|| {
                carried.push(k);
                carried.len() - 1
            }))
        };
        ((0..inits.len()).map(role).collect(), carried)
    }

    /// Whether a parameter only ever takes its own first value, or parameters that start with that.
    fn keeps_first_value(&self, old: &Loop, inits: &[Value], first: usize) -> bool {
        let mut k = first;
        for _ in 0..MAX_ROTATION {
            let next = old.body.yields[k];
            if next == old.params[first]
                || next == old.inits[k] && self.bindings[next] == Some(inits[k])
            {
                return true;
            }
            if self.old[next].op != Op::Param {
                break;
            }
            match old.params.iter().position(|&param| param == next) {
                Some(other) if inits[other] == inits[first] => k = other,
                _ => break,
            }
        }
        false
    }

    /// `param` plus a step, if that is what `yielded` is whenever the loop goes on.
    fn next_count(&mut self, param: Value, yielded: Value, again: Value) -> Option<Value> {
        let mut next = yielded;
        while self.goals.algebra && self.new.ty(param) == Type::I32 {
            let choice = self.operand_of(next, ScalarOp::Select).map(|_| &self.new[next].args[..]);
            let Some(&[condition, a, b]) =
                choice.or(self.merges[next].as_ref().map(|args| &args[..]))
            else {
                break;
            };
            next = if self.implied(again, true, condition, 3)? { a } else { b };
        }
        let (base, _) = self.with_launch(next, ScalarOp::Add)?;
        (next != yielded && base == param && self.can_lift(next, MAX_LIFTED))
            .then(|| self.lift(next))
    }

    /// Float operations on parameters that the iteration before has done on its yields, as it has
    /// when a rotated test shares terms with the body. Each comes with that earlier result.
    fn computed_ahead(&self, params: &[Value], yields: &[Value]) -> Vec<(Value, Value)> {
        let room = if self.goals.hoist { MAX_LIVE_THROUGH.saturating_sub(params.len()) } else { 0 };
        let nodes = &self.frames[self.frames.len() - 1].nodes;
        let ahead = |node: &Node| {
            let &Node::Inst(value) = node else { return None };
            let data = &self.new[value];
            let is_input = |arg: &Value| params.contains(arg) || self.new[*arg].op.floats();
            if data.ty != Type::F32
                || !matches!(data.op, Op::Scalar(_))
                || !data.args.iter().all(is_input)
            {
                return None;
            }
            let next = self.find(data.op, data.ty, &substitute(&data.args, params, yields))?;
            (next != value).then_some((value, next))
        };
        nodes.iter().filter_map(ahead).take(room).collect()
    }

    fn room_in(&self, old: &Loop) -> u32 {
        // A value that is already bound and visible is defined outside.
        let mut outside = Vec::new();
        for_each_node(&old.body.nodes, &mut |node| {
            for_each_operand(self.old, node, |value| outside.extend(self.bindings[value]));
        });
        outside.retain(|&value| self.is_visible(value) && !self.new[value].op.floats());
        outside.sort();
        outside.dedup();
        MAX_LIVE_THROUGH.saturating_sub(outside.len() + old.params.len()) as u32
    }
}

fn substitute(args: &[Value], params: &[Value], values: &[Value]) -> Vec<Value> {
    let replaced =
        |arg: &Value| params.iter().position(|param| param == arg).map_or(*arg, |k| values[k]);
    args.iter().map(replaced).collect()
}
