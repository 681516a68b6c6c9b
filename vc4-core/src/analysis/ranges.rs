//! The [`Range`] of each value of a structured or lanes function.
//!
//! No fact comes from a branch's condition, so each stays true when code is hoisted or flattened.
//! A counter's range also covers a lane that has left its loop and goes on counting with the rest.
//! An id is taken to be that of an item of the launch.
//!
//! Masks leave the results of a varying `If` or `Loop` undefined in lanes that never entered it. So
//! once a function has a `Fetch`, whose clamp a range could remove, such results have no range.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use super::loops::{Test, counters, tests};
use crate::interface::{MAX_GROUP_ITEMS, ParamKind};
pub use crate::interface::{MUL24_MAX, Range};
use crate::ir::{
    Access, Expr, ExprNode, Function, Id, Input, Lane, Loop, Node, Op, Scalar, ScalarOp, Type,
    Value,
};

/// Index it with a value. One that is not a scalar `i32` or `bool` has [`Range::FULL`].
#[derive(Clone, Debug, Default)]
pub struct Ranges {
    values: SecondaryMap<Value, Range>,
    /// Computed on demand, since the arena also holds those of every other variant.
    expressions: FxHashMap<Expr, Range>,
    /// What the assumptions and requirements say.
    assumed: Vec<(Expr, Range)>,
    /// Whether some value is an address, which must be valid even in lanes that are off.
    has_fetch: bool,
}

const MAX_LENGTH: i64 = (1 << 30) - 1;
const LANES: i64 = crate::isa::LANES as i64;

const PIXELS: i64 = 2048;

impl Ranges {
    pub fn of(function: &Function) -> Self {
        let mut ranges = Self::empty(function);
        ranges.values.resize(function.values.len());
        for (value, data) in &function.values {
            if data.op.floats() {
                ranges.define(function, value);
            }
        }
        ranges.visit(function, function.nodes());
        ranges
    }

    /// Knows no value yet: for a function under construction, with [`Self::define`].
    pub fn empty(function: &Function) -> Self {
        let has_fetch =
            function.values.values().any(|data| matches!(data.op, Op::Fetch | Op::OrderedFetch));
        let mut ranges = Self { has_fetch, ..Self::default() };
        let required = function.requirements.iter().map(|requirement| requirement.condition);
        let mut pending: Vec<_> = required.chain(function.assumptions.iter().copied()).collect();
        while let Some(condition) = pending.pop() {
            ranges.assumed.push((condition, Range::exactly(1)));
            match &function.expressions[condition] {
                ExprNode::Op { op: ScalarOp::And, args, .. } => pending.extend(args),
                ExprNode::Op { op, args, .. } if op.is_comparison() => {
                    ranges.assumed.extend(implied(function, *op, args[0], args[1]));
                }
                _ => {}
            }
        }
        ranges.assumed.sort_by_key(|&(expr, _)| expr);
        ranges
    }

    /// Works out the range of an instruction or floating value from those of its operands.
    pub fn define(&mut self, function: &Function, value: Value) -> Range {
        let data = &function[value];
        let range = self.result(function, data.op, data.ty, &data.args);
        self.values[value] = range;
        range
    }

    pub fn set(&mut self, value: Value, range: Range) {
        self.values[value] = range;
    }

    /// The range of a result of an `If` or `Loop` with this condition, given that of its yields.
    pub fn merged(&self, function: &Function, condition: Value, yields: Range) -> Range {
        let is_uniform = matches!(function[condition].op, Op::Launch(_) | Op::Lane(Lane::Any));
        if self.has_fetch && !is_uniform { Range::FULL } else { yields }
    }

    /// The range that an instruction would have.
    pub fn result(&mut self, function: &Function, op: Op, ty: Type, args: &[Value]) -> Range {
        if ty.components != 1 || !matches!(ty.scalar, Scalar::I32 | Scalar::Bool) {
            return Range::FULL;
        }
        let is_bool = matches!(ty.scalar, Scalar::Bool);
        let range = match op {
            Op::Constant(bits) => Range::exactly(bits as u32),
            Op::Launch(expr) => self.expression(function, expr),
            Op::Scalar(op) if is_integer(function.ty(args[args.len() - 1]).scalar) => {
                let arg = |k: usize| if k < args.len() { self[args[k]] } else { Range::FULL };
                Range::of(op, [arg(0), arg(1), arg(2)], is_bool)
            }
            Op::Id(Id::Local, axis) => self.below(function, Input::GroupSize(axis)),
            Op::Id(_, axis) => self.below(function, Input::GlobalSize(axis)),
            Op::Load(memory) => loaded(memory.access),
            Op::Element(access) => loaded(access),
            Op::Lane(Lane::Index) => Range::between(0, LANES - 1),

            Op::Lane(Lane::PixelX | Lane::PixelY) => Range::between(0, PIXELS - 1),
            Op::Lane(Lane::Coordinate) => {
                let first = self[args[1]].min;
                Range::between(first.into(), self[args[2]].max.max(first).into())
            }
            Op::Lane(Lane::Any | Lane::First | Lane::Rotate | Lane::FromQuad) => self[args[0]],
            _ => Range::FULL,
        };
        if is_bool && range.umax > 1 { Range::BOOL } else { range }
    }

    /// The range of one of the function's launch expressions.
    pub fn expression(&mut self, function: &Function, expr: Expr) -> Range {
        let expressions = &function.expressions;
        let mut pending = vec![expr];
        while let Some(&next) = pending.last() {
            if self.expressions.contains_key(&next) {
                pending.pop();
                continue;
            }
            let node = &expressions[next];
            let ty = node.ty();
            let mut range = match node {
                _ if !is_integer(ty) => Range::FULL,
                ExprNode::Constant { bits, .. } => Range::exactly(*bits as u32),
                ExprNode::Input(input) => input_range(function, *input),
                ExprNode::Op { op, args, .. }
                    if is_integer(expressions.ty(args[args.len() - 1])) =>
                {
                    let (mut known, waiting) = ([Range::FULL; 3], pending.len());
                    for (known, arg) in known.iter_mut().zip(args) {
                        match self.expressions.get(arg) {
                            Some(range) => *known = *range,
                            None => pending.push(*arg),
                        }
                    }
                    if pending.len() > waiting {
                        continue;
                    }
                    Range::of(*op, known, ty == Scalar::Bool)
                }
                _ if ty == Scalar::Bool => Range::BOOL,
                _ => Range::FULL,
            };
            let first = self.assumed.partition_point(|&(about, _)| about.0 < next.0);
            for (_, fact) in self.assumed[first..].iter().take_while(|(about, _)| *about == next) {
                range = range.intersection(*fact);
            }
            self.expressions.insert(next, range);
        }
        self.expressions[&expr]
    }

    /// The range of an input, whether or not the function reads it.
    pub fn input(&self, function: &Function, input: Input) -> Range {
        let node = ExprNode::Input(input);
        let facts = self.assumed.iter().filter(|&&(about, _)| function.expressions[about] == node);
        facts.fold(input_range(function, input), |range, &(_, fact)| range.intersection(fact))
    }

    fn below(&self, function: &Function, size: Input) -> Range {
        Range::between(0, i64::from(self.input(function, size).max) - 1)
    }

    fn visit(&mut self, function: &Function, nodes: &[Node]) {
        for node in nodes {
            match node {
                Node::Inst(value) => {
                    self.define(function, *value);
                }
                Node::If(branch) => {
                    self.visit(function, &branch.then.nodes);
                    self.visit(function, &branch.otherwise.nodes);
                    for (k, &result) in branch.results.iter().enumerate() {
                        let (a, b) = (branch.then.yields[k], branch.otherwise.yields[k]);
                        self.values[result] =
                            self.merged(function, branch.condition, self[a].union(self[b]));
                    }
                }
                Node::Loop(repeat) => {
                    self.enter(function, repeat);
                    self.visit(function, &repeat.body.nodes);
                    for (k, &param) in repeat.params.iter().enumerate() {
                        let next = self[repeat.body.yields[k]];
                        self.values[param] =
                            self[param].intersection(self[repeat.inits[k]].union(next));
                        self.values[repeat.results[k]] = self.merged(function, repeat.again, next);
                    }
                }
            }
        }
    }

    /// The greatest iteration number, counted from 0, that a loop can reach.
    pub fn last_round(&self, function: &Function, repeat: &Loop) -> Option<i64> {
        let counters = counters(function, repeat);
        let last = |test: &Test| {
            let counter = &counters[test.counter];
            self.last_iteration(function, test, counter.init, counter.step)
        };
        tests(function, repeat, &counters).iter().filter_map(last).min()
    }

    /// Bounds the parameters of a loop before its body is seen. A value of the body is still `FULL`.
    fn enter(&mut self, function: &Function, repeat: &Loop) {
        let (counters, last_iteration) =
            (counters(function, repeat), self.last_round(function, repeat));
        for (k, &param) in repeat.params.iter().enumerate() {
            use ScalarOp::{SDiv, SShr, UDiv, UShr};
            let (init, next) = (self[repeat.inits[k]], &function[repeat.body.yields[k]]);
            let shrinks = matches!(next.op, Op::Scalar(SDiv | UDiv | SShr | UShr))
                && next.args[0] == param
                && self[next.args[1]].min > 0;
            if function.ty(param) == Type::BOOL {
                self.values[param] = Range::BOOL;
            } else if shrinks && init.is_non_negative() {
                self.values[param] = Range::between(0, init.max.into());
            }
        }
        for counter in &counters {
            let iterations = last_iteration.map_or(Range::FULL, |last| Range::between(0, last));
            self.values[counter.param] =
                self[counter.init].plus(self[counter.step].times(iterations));
        }
    }

    /// The greatest iteration number that a test lets a loop reach.
    fn last_iteration(
        &self,
        function: &Function,
        test: &Test,
        init: Value,
        step: Value,
    ) -> Option<i64> {
        let step = self[step];
        let lead = test.lead.map_or(Range::exactly(0), |lead| self[lead]);
        let first = self[init].plus(lead);
        let ends = |range: Range| match test.op {
            ScalarOp::ULt | ScalarOp::ULe => (i64::from(range.umin), i64::from(range.umax)),
            _ => (i64::from(range.min), i64::from(range.max)),
        };
        let (first, bound, limits) = (ends(first), ends(self[test.bound]), ends(Range::FULL));
        let (low, high) = (i64::from(step.min), i64::from(step.max));
        if test.op == ScalarOp::Ne {
            // The counter meets only a bound that stays where it is.
            let fixed = function[test.bound].op.floats();
            return match (low, high) {
                (1, 1) if fixed && first.1 <= bound.0 => Some(bound.1 - first.0),
                (-1, -1) if fixed && first.0 >= bound.1 => Some(first.1 - bound.0),
                _ => None,
            };
        }
        let strict = i64::from(matches!(test.op, ScalarOp::SLt | ScalarOp::ULt));
        let (distance, stride) = match test.rising {
            true if low > 0 && bound.1 - strict + high <= limits.1 => {
                (bound.1 - strict - first.0, low)
            }
            false if high < 0 && bound.0 + strict + low >= limits.0 => {
                (first.1 - bound.0 - strict, -high)
            }
            _ => return None,
        };
        Some(if distance < 0 { 0 } else { distance / stride + 1 })
    }
}

impl std::ops::Index<Value> for Ranges {
    type Output = Range;

    fn index(&self, value: Value) -> &Range {
        &self.values[value]
    }
}

/// What a load can give.
pub fn loaded(access: Access) -> Range {
    match access {
        Access::Full => Range::FULL,
        Access::U8 => Range::between(0, u8::MAX.into()),
        Access::I8 => Range::between(i8::MIN.into(), i8::MAX.into()),
        Access::U16 => Range::between(0, u16::MAX.into()),
        Access::I16 => Range::between(i16::MIN.into(), i16::MAX.into()),
    }
}

fn is_integer(scalar: Scalar) -> bool {
    matches!(scalar, Scalar::I32 | Scalar::Bool)
}

fn input_range(function: &Function, input: Input) -> Range {
    let signature = &function.signature;
    // The runtime sees that a buffer starts and ends aligned for its elements, up to a word.
    let whole_elements = |param: u16| {
        let param = signature.params.get(usize::from(param));
        let buffer = param.filter(|param| param.kind != ParamKind::Local && param.size != 0);
        Range::aligned(buffer.map_or(0, |buffer| buffer.alignment().ilog2()))
    };
    match (input, signature.group_size) {
        (Input::Length { param } | Input::Room { param }, _) => {
            Range::between(0, MAX_LENGTH).intersection(whole_elements(param))
        }
        (Input::GlobalSize(_), _) => Range::between(1, i32::MAX.into()),
        (Input::GroupSize(axis), Some(size)) => Range::exactly(size[axis as usize]),
        (Input::GroupSize(_), None) => Range::between(1, MAX_GROUP_ITEMS.into()),
        (Input::Dimensions, _) => Range::between(1, 3),
        (Input::Misalignment { param }, _) => {
            Range::between(0, 3).intersection(whole_elements(param))
        }
        _ => Range::FULL,
    }
}

/// What a true comparison with a constant says of its other operand.
fn implied(function: &Function, op: ScalarOp, a: Expr, b: Expr) -> Option<(Expr, Range)> {
    use ScalarOp::*;
    let expressions = &function.expressions;
    if expressions.ty(a) != Scalar::I32 {
        return None;
    }
    let strict = i64::from(matches!(op, SLt | ULt));
    let (signed, unsigned) = (|bits: u64| i64::from(bits as i32), |bits: u64| bits as i64);
    Some(match (op, expressions.constant(a), expressions.constant(b)) {
        (Eq, _, Some(bits)) => match &expressions[a] {
            ExprNode::Op { op: And, args, .. } => {
                let mask = expressions.constant(args[1])?;
                (args[0], Range::with_bits((mask & !bits) as u32, (mask & bits) as u32))
            }
            _ => (a, Range::exactly(bits as u32)),
        },
        (SLt | SLe, _, Some(high)) => (a, Range::between(i32::MIN.into(), signed(high) - strict)),
        (SLt | SLe, Some(low), _) => (b, Range::between(signed(low) + strict, i32::MAX.into())),
        (ULt | ULe, _, Some(high)) => (a, Range::between(0, unsigned(high) - strict)),
        (ULt | ULe, Some(low), _) => (b, Range::between(unsigned(low) + strict, u32::MAX.into())),
        _ => return None,
    })
}
