//! Chooses the float operations that must give the CPU's results, as the function's [`Floats`] asks.
//!
//! Needs: the structured form, with no float arithmetic folded or rewritten yet.
//! Leaves: `Floats::Native`, under which each operation means what it says.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};

use super::pointers::Targets;
use crate::analysis::uses::for_each_merge;
use crate::ir::{Floats, Function, Math, Node, Op, Region, ScalarOp, Type, Value};

/// How deep two expressions are compared to find `x != x`.
const MAX_COMPARED_DEPTH: u32 = 6;

pub fn lower_floats(function: &mut Function) {
    let exact = match std::mem::take(&mut function.floats) {
        Floats::Native => return,
        Floats::Truncated => Some(sources(function)),
        Floats::Exact => None,
    };
    for value in function.insts() {
        if exact.as_ref().is_none_or(|exact| exact.contains(&Carrier::Value(value))) {
            make_exact(function, value);
        } else if function[value].op == ScalarOp::FDiv.into() {
            function.values[value].op = ScalarOp::FDivOrNan.into();
        }
    }
}

fn make_exact(function: &mut Function, value: Value) {
    use ScalarOp::*;
    let op = match function[value].op {
        Op::Scalar(FAdd) => FAddNearest.into(),
        Op::Scalar(FSub) => FSubNearest.into(),
        Op::Scalar(FMul) => FMulNearest.into(),
        Op::Scalar(FDiv) | Op::Math(Math::Divide) => FDivNearest.into(),
        Op::Scalar(FSqrt) | Op::Math(Math::Sqrt) => FSqrtNearest.into(),
        Op::Math(unit @ (Math::Degrees | Math::Radians)) => {
            let factor = if unit == Math::Degrees { 1f32.to_degrees() } else { 1f32.to_radians() };
            let factor = Op::Constant(factor.to_bits().into());
            let factor = function.floating(factor, function.ty(value));
            function.values[value].args.push(factor);
            FMulNearest.into()
        }
        Op::Math(math) => Op::Math(math.exact()),
        op => op,
    };
    function.values[value].op = op;
}

/// Everything that reaches a sensitive operation.
fn sources(function: &Function) -> BTreeSet<Carrier> {
    let sensitive = function.insts().into_iter().filter(|&value| is_sensitive(function, value));
    let mut pending: Vec<_> = sensitive.map(Carrier::Value).collect();
    let (flows, mut found) = (LazyCell::new(|| Flows::of(function)), BTreeSet::new());
    while let Some(carrier) = pending.pop() {
        if found.insert(carrier) {
            pending.extend(flows.inputs.get(&carrier).into_iter().flatten());
        }
    }
    found
}

/// Whether the last bit of an operand, or its being NaN, can change the whole result.
fn is_sensitive(function: &Function, value: Value) -> bool {
    use ScalarOp::*;
    let args = &function[value].args;
    match function[value].op {
        Op::Scalar(FToS | FToSSaturating | FToUSaturating) => true,
        Op::Math(Math::Floor | Math::Ceil | Math::Trunc | Math::Fmod) => true,
        Op::Scalar(Bitcast) => function.ty(args[0]) == Type::F32,
        Op::Scalar(FEq) => are_alike(function, args[0], args[1], MAX_COMPARED_DEPTH),
        _ => false,
    }
}

fn are_alike(function: &Function, a: Value, b: Value, depth: u32) -> bool {
    let (first, second) = (&function[a], &function[b]);
    let mut pairs = first.args.iter().zip(&second.args);
    a == b
        || depth > 0
            && first.op == second.op
            && !matches!(first.op, Op::Param | Op::Result)
            && pairs.all(|(&a, &b)| are_alike(function, a, b, depth - 1))
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Carrier {
    Value(Value),
    Memory(Region),
}

/// What each value, and the contents of each region, are computed from or chosen by.
struct Flows {
    targets: Targets,
    inputs: BTreeMap<Carrier, Vec<Carrier>>,
    /// The conditions of the nodes around the one being visited.
    conditions: Vec<Value>,
}

impl Flows {
    fn of(function: &Function) -> Self {
        let targets = Targets::of(function);
        let mut flows = Self { targets, inputs: BTreeMap::new(), conditions: Vec::new() };
        flows.visit(function, function.nodes());
        flows
    }

    fn visit(&mut self, function: &Function, nodes: &[Node]) {
        for node in nodes {
            if let &Node::Inst(value) = node {
                self.inst(function, value);
            }
            let Some(condition) = node.condition() else { continue };
            self.conditions.push(condition);
            node.bodies().for_each(|body| self.visit(function, &body.nodes));
            self.conditions.pop();
            for_each_merge(node, |value, sources| self.add(value, sources));
        }
    }

    fn inst(&mut self, function: &Function, value: Value) {
        let data = &function[value];
        // Whoever rounds has allowed for a small error.
        if data.op != Op::Math(Math::Round) {
            self.add(value, &data.args);
        }
        if !matches!(data.op, Op::Load(_) | Op::Store(_) | Op::Atomic(..)) {
            return;
        }
        for memory in self.targets.accessed(data).into_iter().map(Carrier::Memory) {
            if !matches!(data.op, Op::Store(_)) {
                self.inputs.entry(Carrier::Value(value)).or_default().push(memory);
            }
            if !matches!(data.op, Op::Load(_)) {
                let inputs = data.args.iter().chain(&self.conditions).copied();
                self.inputs.entry(memory).or_default().extend(inputs.map(Carrier::Value));
            }
        }
    }

    fn add(&mut self, value: Value, inputs: &[Value]) {
        let inputs = inputs.iter().copied().map(Carrier::Value);
        self.inputs.entry(Carrier::Value(value)).or_default().extend(inputs);
    }
}
