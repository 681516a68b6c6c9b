//! `strength-reduce`: gives a counter of its own to each multiple of a loop's counters.
//!
//! ```text
//! loop k = 0 { load (k * n + col) * 4; yield k + 1 }   =>   loop p = col * 4 { load p; yield p + 4n }
//! ```
//!
//! Addresses that differ by a constant or launch addend share one counter. A loop whose start and end
//! differ between items by the same amount gets a counter for its test, which is then uniform.
//!
//! Needs and leaves: the structured form, simplified.

use std::collections::BTreeMap;

use cranelift_entity::SecondaryMap;

use crate::analysis::affine::{Affines, Atom};
use crate::analysis::loops::{LoopId, counters};
use crate::analysis::ranges::Ranges;
use crate::analysis::uses::{for_each_operand, use_counts};
use crate::cost::size::op_cost;
use crate::ir::ScalarOp::{self, Add, Mul, Shl, Sub};
use crate::ir::{
    Expr, Expressions, Function, Loop, Node, Op, Rewrite, Rewriter, Value, for_each_node,
    polynomial, rewrite,
};

/// A loop gets no counter once it has this many parameters.
const MAX_PARAMS: usize = 20;

pub fn opt_strength_reduce(function: &Function) -> Function {
    let mut pass = Reducer {
        affines: Affines::new(function),
        ranges: Ranges::of(function),
        counts: use_counts(function),
        reduced: SecondaryMap::new(),
    };
    rewrite(function, &mut pass)
}

struct Reducer<'a> {
    affines: Affines<'a>,
    ranges: Ranges,
    counts: SecondaryMap<Value, u32>,
    /// The new parameter that stands for an old value.
    reduced: SecondaryMap<Value, Option<Value>>,
}

/// A value to which each iteration adds `stride`, and what computing it afresh costs.
#[derive(Clone, Copy)]
struct Linear {
    stride: Expr,
    cost: u32,
}

/// The values that a loop defines. Those that are linear in its iteration have a `Linear`.
type Forms = BTreeMap<Value, Option<Linear>>;

impl Rewrite for Reducer<'_> {
    fn inst(&mut self, rewriter: &mut Rewriter, value: Value) -> Value {
        self.reduced[value].unwrap_or_else(|| rewriter.copy_inst(value))
    }

    fn repeat(&mut self, rewriter: &mut Rewriter, repeat: &Loop) -> Vec<Value> {
        let old = rewriter.old;
        let (forms, order) = forms(old, repeat, &rewriter.new.function.expressions);
        let chosen = self.choose(old, repeat, &forms);
        // The first values are what the first iteration would compute.
        let inits = rewriter.values(&repeat.inits);
        rewriter.bind_all(&repeat.params, &inits);
        for value in order {
            let first = self.inst(rewriter, value);
            rewriter.bind(value, first);
        }
        let mut firsts: Vec<_> = chosen.iter().map(|&(value, _)| rewriter.value(value)).collect();
        let test = self.uniform_test(repeat, &rewriter.new.function.expressions);
        firsts.extend(test.map(|(_, [first, _])| rewriter.new.launch(first)));
        let open = rewriter.open_loop(repeat, &firsts);
        let added = &open.params[repeat.params.len()..];
        for (&(value, _), &param) in chosen.iter().zip(added) {
            self.reduced[value] = Some(param);
        }

        let mut yields = rewriter.inline(self, &repeat.body);
        for (&(_, stride), &param) in chosen.iter().zip(added) {
            let stride = rewriter.new.launch(stride);
            yields.push(rewriter.new.add(param, stride));
        }
        let mut again = rewriter.value(repeat.again);
        if let Some((op, [_, step])) = test {
            let step = rewriter.new.launch(step);
            let difference = rewriter.new.add(added[chosen.len()], step);
            yields.push(difference);
            again = rewriter.new.op_with(op, difference, 0);
        }
        let mut results = rewriter.new.end_loop(open, yields, again, repeat.kind);
        results.truncate(repeat.results.len());
        results
    }
}

impl Reducer<'_> {
    /// For a test of two values that differ between items, the first value and the step of their
    /// difference, if those do not, and the operation that compares it with zero.
    fn uniform_test(&mut self, repeat: &Loop, e: &Expressions) -> Option<(ScalarOp, [Expr; 2])> {
        use ScalarOp::{Ne, SLe, SLt, ULe, ULt};
        const HALF: i64 = (1 << 30) - 1;
        let function = self.affines.function;
        let test = &function[repeat.again];
        let are_above = |low: i64| test.args.iter().all(|&arg| self.ranges[arg].within(low, HALF));
        let op = match test.op {
            _ if test.args.iter().any(|&arg| function[arg].op.floats()) => return None,
            Op::Scalar(Ne) => Ne,
            Op::Scalar(op @ (SLt | SLe)) if are_above(-HALF) => op,
            Op::Scalar(ULt) if are_above(0) => SLt,
            Op::Scalar(ULe) if are_above(0) => SLe,
            _ => return None,
        };
        let (left, right) = (self.affines.of(test.args[0]), self.affines.of(test.args[1]));
        let (difference, iteration) = (left.minus(&right, e), Atom::Iteration(LoopId::of(repeat)));
        let step = difference.coefficient(iteration)?;
        let before_first = polynomial::sub(e, difference.without(iteration).as_launch()?, step);
        Some((op, [before_first, step]))
    }

    /// The linear values that something else needs, and that are cheaper to step than to compute.
    fn choose(&self, function: &Function, repeat: &Loop, forms: &Forms) -> Vec<(Value, Expr)> {
        let linear = |value: Value| forms.get(&value).copied().flatten();
        let mut chosen = Vec::new();
        for_each_node(&repeat.body.nodes, &mut |node| {
            if matches!(*node, Node::Inst(value) if linear(value).is_some()) {
                return;
            }
            let is_access =
                matches!(*node, Node::Inst(value) if function[value].op.region().is_some());
            for_each_operand(function, node, |mut value| {
                let data = &function[value];
                if data.op == Add.into()
                    && function[data.args[1]].op.floats()
                    && self.counts[data.args[0]] > 1
                {
                    value = data.args[0];
                }
                let Some(Linear { stride, cost }) = linear(value) else { return };
                if cost > u32::from(!is_access)
                    && repeat.params.len() + chosen.len() < MAX_PARAMS
                    && !chosen.contains(&(value, stride))
                {
                    chosen.push((value, stride));
                }
            });
        });
        chosen
    }
}

/// Also lists the linear instructions, in order.
fn forms(function: &Function, repeat: &Loop, e: &Expressions) -> (Forms, Vec<Value>) {
    let mut forms: Forms = repeat.params.iter().map(|&param| (param, None)).collect();
    for counter in counters(function, repeat) {
        forms.insert(
            counter.param,
            function.expression(counter.step).map(|stride| Linear { stride, cost: 0 }),
        );
    }
    let (invariant, mut order) = (Linear { stride: e.int(0), cost: 0 }, Vec::new());
    for_each_node(&repeat.body.nodes, &mut |node| {
        forms.extend(node.defined().map(|value| (value, None)));
        let &Node::Inst(value) = node else { return };
        let data = &function[value];
        let (Op::Scalar(op @ (Add | Sub | Mul | Shl)), &[x, y]) = (data.op, &data.args[..]) else {
            return;
        };
        let form = |operand: Value| forms.get(&operand).copied().unwrap_or(Some(invariant));
        let (Some(a), Some(b)) = (form(x), form(y)) else { return };
        let stride = match (op, function.expression(y)) {
            (Add, _) => polynomial::add(e, a.stride, b.stride),
            (Sub, _) => polynomial::sub(e, a.stride, b.stride),
            (Mul, Some(factor)) => polynomial::mul(e, a.stride, factor),
            (_, Some(count)) => {
                let stride = e.calc(Shl, a.stride, count);
                polynomial::normal(e, stride)
            }
            _ => return,
        };
        let cost = a.cost.saturating_add(b.cost).saturating_add(op_cost(data.op));
        forms.insert(value, Some(Linear { stride, cost }));
        order.push(value);
    });
    (forms, order)
}
