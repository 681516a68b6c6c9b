//! `unroll`: replaces a loop by a copy of its body for each iteration.
//!
//! The trip count comes from running the loop's test on what is known of its first values, so any
//! counter will do: `stride /= 2` as well as `i += 1`. A loop is unrolled if the result is small,
//! if that lets a private array live in registers, or if the author asks.

use std::collections::BTreeMap;

use super::Simplifier;
use crate::analysis::sites::defined_in;
use crate::analysis::uses::{contains_barrier, contains_loop, nests_loops};
use crate::cost::size::cost;
use crate::ir::{Function, Loop, Node, Op, Scalar, ScalarOp, Type, Unroll, Value, polynomial};

/// A loop this small when unrolled always is.
const TINY: u32 = 96;
/// And one this small is while the kernel still fits the 512-instruction cache.
const SMALL: u32 = 320;
const CACHED: u32 = 640;
/// The most that a loop may come to when a pragma or a private array is the reason.
const LARGE: u32 = 12_000;
/// No loop is unrolled in a kernel that would then cost more than this.
const HUGE: u32 = 24_000;
/// A loop with more levels of loops than this inside it waits for those to be unrolled.
const MAX_INNER_LEVELS: u32 = 3;
/// Iterations that may leave early nest; past this depth the rest stay a loop.
const MAX_DEPTH: usize = 80;

/// What is known of a value in one iteration: `base + constant`, or only the constant.
#[derive(Clone, Copy, PartialEq)]
struct Offset {
    base: Option<Value>,
    constant: u32,
}

/// The arithmetic among some nodes. The result of an `if` counts as a `select`.
fn operations(function: &Function, nodes: &[Node]) -> BTreeMap<Value, (ScalarOp, Vec<Value>)> {
    let mut found = BTreeMap::new();
    for node in nodes {
        match node {
            &Node::Inst(value) if let Op::Scalar(op) = function[value].op => {
                found.insert(value, (op, function[value].args.to_vec()));
            }
            Node::If(branch) => {
                found.extend(branch.results.iter().enumerate().map(|(k, &result)| {
                    let args =
                        vec![branch.condition, branch.then.yields[k], branch.otherwise.yields[k]];
                    (result, (ScalarOp::Select, args))
                }))
            }
            _ => {}
        }
    }
    found
}

impl Simplifier<'_> {
    /// The most trips that a loop makes, if it is to be unrolled.
    pub(super) fn trips_to_unroll(&mut self, old: &Loop, inits: &[Value]) -> Option<u32> {
        if self.old.constant(old.again) == Some(0) {
            return Some(1);
        }
        if !self.goals.unroll || old.kind.unroll() == Unroll::Never {
            return None;
        }
        let nodes = &old.body.nodes;
        if nests_loops(nodes, MAX_INNER_LEVELS + 1) {
            return None;
        }
        let (each, total) = (cost(self.old, nodes).max(1), self.usage.cost + self.growth);
        let is_wanted =
            old.kind.unroll() == Unroll::Full || self.usage.awaits_unrolling(self.old, old);
        let room = match old.kind.unroll() {
            _ if is_wanted => LARGE,
            Unroll::By(times) => times.saturating_mul(each).min(LARGE),
            // Inner loops go first, so that the size is known. Barriers are loops to the target.
            _ if contains_loop(nodes) || contains_barrier(self.old, nodes) => 0,
            _ => (CACHED + each).saturating_sub(total).clamp(TINY, SMALL),
        };
        let most = (room.min(HUGE.saturating_sub(total)) / each).max(1);
        let (trips, _) =
            self.count_trips(old, inits, most).filter(|&(_, is_exact)| is_exact || is_wanted)?;
        self.growth += (trips - 1) * each;
        Some(trips)
    }

    /// Appends the iterations of a loop that is sure to end within `trips` of them.
    pub(super) fn unroll(&mut self, old: &Loop, mut values: Vec<Value>, trips: u32) -> Vec<Value> {
        self.reshaped = true;
        for left in (0..trips).rev() {
            self.bind_all(&old.params, &values);
            values = self.inline(&old.body);
            let again = self.value(old.again);
            match self.decided(again) {
                _ if left == 0 => break,
                Some(true) => {}
                Some(false) => break,
                None => {
                    let writes = self.writes_of(old);
                    let rest = &mut |this: &mut Self, goes_on: bool| match goes_on {
                        false => values.clone(),
                        true if this.frames.len() > MAX_DEPTH => this.rolled(old, &values),
                        true => this.unroll(old, values.clone(), left),
                    };
                    return self.build_if(again, None, old.span, &writes, rest);
                }
            }
        }
        values
    }

    /// The iteration after which the loop surely ends, and whether it surely gets that far.
    fn count_trips(&mut self, old: &Loop, inits: &[Value], most: u32) -> Option<(u32, bool)> {
        // What the test depends on. Values from outside the loop are known once and for all.
        let function = self.old;
        let mut known: BTreeMap<Value, Option<Offset>> = BTreeMap::new();
        let (inside, operations) = (defined_in(old), operations(function, &old.body.nodes));
        let (mut pending, mut carried) = (vec![old.again], Vec::new());
        while let Some(value) = pending.pop() {
            let place = old.params.iter().position(|&param| param == value);
            if known.insert(value, None).is_some() && inside.contains(value) && place.is_none() {
                continue;
            }
            if let Some(k) = place {
                known.insert(value, self.known(inits[k]));
                if !carried.contains(&k) {
                    carried.push(k);
                    pending.push(old.body.yields[k]);
                }
            } else if !inside.contains(value) {
                let new = self.value(value);
                known.insert(value, self.known(new));
            } else if let Some((_, args)) = operations.get(&value) {
                pending.extend(args);
            }
        }
        let steps: Vec<_> = (old.body.nodes.iter().flat_map(Node::results))
            .filter(|value| known.contains_key(value))
            .filter_map(|value| Some((*value, operations.get(value)?)))
            .collect();

        let mut is_exact = true;
        for trips in 1..=most {
            for &(value, (op, operands)) in &steps {
                let args: Vec<_> = operands.iter().map(|arg| known[arg]).collect();
                let operand = function.ty(operands[args.len() - 1]);
                known.insert(value, self.step(*op, operand, function.ty(value), &args));
            }
            match known[&old.again] {
                Some(Offset { base: None, constant: 0 }) => return Some((trips, is_exact)),
                Some(Offset { base: None, .. }) => {}
                _ => is_exact = false,
            }
            let next: Vec<_> =
                carried.iter().map(|&k| (old.params[k], known[&old.body.yields[k]])).collect();
            // Only a test that is an `and` or a choice can yet be decided by one of its parts.
            let test = operations.get(&old.again).map(|it| it.0);
            let may_decide = is_exact || matches!(test, Some(ScalarOp::And | ScalarOp::Select));
            if !may_decide || next.iter().all(|(param, value)| known[param] == *value) {
                break;
            }
            known.extend(next);
        }
        None
    }

    fn known(&self, value: Value) -> Option<Offset> {
        let ty = self.new.ty(value);
        match (self.bits(value), self.with_constant(value, ScalarOp::Add)) {
            _ if !matches!(ty, Type::I32 | Type::F32 | Type::BOOL) => None,
            (Some(constant), _) => Some(Offset { base: None, constant }),
            (_, Some((base, constant))) => Some(Offset { base: Some(base), constant }),
            _ => (ty == Type::I32).then_some(Offset { base: Some(value), constant: 0 }),
        }
    }

    /// Whether a value is surely `offset`, even where a launch value has taken in the constant.
    fn is_same(&self, value: Value, offset: Offset) -> bool {
        let parts = |sum: Value| {
            let (base, addend) = self.with_launch(sum, ScalarOp::Add)?;
            Some((base, self.new.expression(addend)?))
        };
        let distance = offset.base.and_then(parts).zip(parts(value)).and_then(|(from, to)| {
            polynomial::constant_distance(&self.new.expressions, from.1, to.1)
                .filter(|_| from.0 == to.0)
        });
        self.known(value) == Some(offset) || distance == Some(offset.constant as i32)
    }

    fn step(
        &self,
        op: ScalarOp,
        operand: Type,
        ty: Type,
        args: &[Option<Offset>],
    ) -> Option<Offset> {
        use ScalarOp::*;
        let exactly = |constant: u32| Offset { base: None, constant };
        if ty.scalar == Scalar::I64 || ty.is_vector() {
            return None;
        }
        match (op, args) {
            (And, [a, b]) if [a, b].contains(&&Some(exactly(0))) => return Some(exactly(0)),
            (Select, &[Some(condition), a, b]) => {
                return if condition.constant != 0 { a } else { b };
            }
            _ => {}
        }
        let (a, b) = (args[0]?, args[args.len() - 1]?);
        let evaluate = |op: ScalarOp| {
            op.evaluate(operand.scalar, ty.scalar, [a.constant.into(), b.constant.into(), 0]) as u32
        };
        // Nothing is below the lesser of itself and another, as in `y + 1 < min(rows, y + 1)`.
        if let (SLt, Some(bound), 0) = (op, b.base, b.constant)
            && let Some((x, y)) = self.operands_of(bound, SMin)
            && [x, y].iter().any(|&end| self.is_same(end, a))
        {
            return Some(exactly(0));
        }
        match (op, a.base, b.base) {
            (_, None, None) => Some(exactly(evaluate(op))),
            (Add | Sub, base, None) | (Add, None, base) => {
                Some(Offset { base, constant: evaluate(op) })
            }
            (_, Some(base), other) if other == Some(base) => {
                let range = self.ranges[base];
                let (x, y) = (i64::from(a.constant as i32), i64::from(b.constant as i32));
                let stays_above =
                    |low: i64| range.within(low - x.min(y), i64::from(i32::MAX) - x.max(y));
                match op {
                    Sub | Eq | Ne => Some(exactly(evaluate(op))),
                    SLt | SLe if stays_above(i32::MIN.into()) => Some(exactly(evaluate(op))),
                    ULt | ULe if stays_above(0) => {
                        Some(exactly(evaluate(if op == ULt { SLt } else { SLe })))
                    }
                    _ => None,
                }
            }
            _ => None,
        }
    }
}
