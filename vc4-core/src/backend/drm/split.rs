//! Cuts a kernel that has too many live values into stages, each of them a pass.
//!
//! A shader cannot spill. So a value that a later stage needs is computed again there if that is
//! cheap, as a load is, and is otherwise stored to scratch memory by the stage that makes it.
//! A stage's values are one cell of that memory, so one shader serves them all.
//!
//! Needs: the structured form. Leaves: the same kernel, with scratch regions. A loop is never cut.

use cranelift_entity::{EntitySet, SecondaryMap};

use super::kernel::{Kernel, Scratch};
use crate::analysis::uniformity::written_regions;
use crate::analysis::uses::for_each_operand;
use crate::interface::{Param, ParamKind};
use crate::ir::{
    Access, Axis, Body, Builder, Function, Input, Memory, Node, Op, Region, RegionKind, Rewriter,
    Scalar, ScalarOp, Type, Value, for_each_node,
};

/// A value is computed again if that takes at most this many operations.
const MAX_RECOMPUTED: u32 = 8;

/// `None` if no stretch of the kernel keeps more than `budget` values live.
pub(super) fn split(function: &Function, budget: u32) -> Option<Kernel> {
    let mut stages = Stages {
        function,
        budget,
        written: written_regions(function),
        pressure: Vec::new(),
        starts: vec![0],
        born: SecondaryMap::new(),
        touched: SecondaryMap::new(),
        cheap: SecondaryMap::new(),
        slots: SecondaryMap::new(),
        counts: vec![0],
    };
    stages.scan(function.nodes());
    if stages.starts.len() == 1 {
        return None;
    }
    let mut b = Builder::new(function.without_code());
    let scratch: Vec<_> = stages.counts.iter().map(|&words| add_scratch(&mut b, words)).collect();
    let mut writer = Writer {
        rewriter: Rewriter::onto(function, b),
        stages: &stages,
        scratch: &scratch,
        step: 0,
    };
    writer.nodes(function.nodes());
    Some(Kernel { function: writer.rewriter.new.finish(), scratch })
}

/// A *step* is a node outside every loop, or the end of an arm.
struct Stages<'a> {
    function: &'a Function,
    budget: u32,
    written: EntitySet<Region>,
    /// For each step, how many values are live just before it.
    pressure: Vec<u32>,
    /// The first step of each stage.
    starts: Vec<usize>,
    /// The stage that makes each value, unless it floats or is inside a loop.
    born: SecondaryMap<Value, Option<usize>>,
    /// The last step that made or used each value.
    touched: SecondaryMap<Value, usize>,
    /// The operations that it takes to compute a value again, if they are few.
    cheap: SecondaryMap<Value, Option<u32>>,
    /// Where in its stage's cell a value is stored.
    slots: SecondaryMap<Value, Option<u32>>,
    /// The size of each stage's cell.
    counts: Vec<u32>,
}

impl Stages<'_> {
    fn scan(&mut self, nodes: &[Node]) {
        for node in nodes {
            self.step(&operands(self.function, node));
            if let (Node::Loop(_), Some(live)) = (node, self.pressure.last_mut()) {
                *live += own_values(node);
            }
            if let Node::If(branch) = node {
                for body in [&branch.then, &branch.otherwise] {
                    self.scan(&body.nodes);
                    self.step(&body.yields);
                }
            }
            for &result in node.results() {
                self.born[result] = Some(self.starts.len() - 1);
                self.touched[result] = self.pressure.len() - 1;
                self.cheap[result] = self.recomputation(result);
            }
        }
    }

    fn step(&mut self, uses: &[Value]) {
        let (now, start) = (self.pressure.len(), self.starts[self.starts.len() - 1]);
        self.pressure.push(0);
        let mut is_crowded = false;
        for &value in uses.iter().filter(|&&value| self.born[value].is_some()) {
            let since = std::mem::replace(&mut self.touched[value], now);
            for live in if since >= start { &mut self.pressure[since + 1..] } else { &mut [] } {
                *live += 1;
                is_crowded |= *live > self.budget;
            }
        }
        if is_crowded {
            self.starts.push(now);
            self.counts.push(0);
        }
        for &value in uses {
            let earlier = self.born[value].filter(|&stage| stage + 1 < self.starts.len());
            if let Some(stage) =
                earlier.filter(|_| self.cheap[value].is_none() && self.slots[value].is_none())
            {
                self.slots[value] = Some(self.counts[stage]);
                self.counts[stage] += 1;
            }
        }
    }

    fn recomputation(&self, value: Value) -> Option<u32> {
        let data = &self.function[value];
        let is_constant_memory = matches!(data.op, Op::Load(_))
            && data.op.region().is_some_and(|region| !self.written.contains(region));
        let cost =
            |&arg: &Value| if self.function[arg].op.floats() { Some(0) } else { self.cheap[arg] };
        let operands: u32 = data.args.iter().map(cost).sum::<Option<u32>>()?;
        ((data.op.is_pure() || is_constant_memory) && operands < MAX_RECOMPUTED)
            .then_some(operands + 1)
    }
}

/// What a step uses: all that a loop does, but only the condition of an `If`.
fn operands(function: &Function, node: &Node) -> Vec<Value> {
    let mut operands = Vec::new();
    match node {
        Node::If(branch) => operands.push(branch.condition),
        _ => for_each_node(std::slice::from_ref(node), &mut |node| {
            for_each_operand(function, node, |value| operands.push(value));
        }),
    }
    operands.sort();
    operands.dedup();
    operands
}

/// What a loop keeps live beside the values that pass it by: its parameters, and their held results.
fn own_values(node: &Node) -> u32 {
    let mut count = 0;
    for_each_node(std::slice::from_ref(node), &mut |node| {
        if let Node::Loop(repeat) = node {
            count += 2 * repeat.params.len() as u32;
        }
    });
    count
}

fn add_scratch(b: &mut Builder, words: u32) -> Scratch {
    let (name, params) = ("scratch", &mut b.function.signature.params);
    let kind = RegionKind::Param(params.len() as u16);
    params.push(Param {
        name: name.into(),
        type_name: "u32".into(),
        size: 4,
        kind: ParamKind::Write,
    });
    let e = &b.function.expressions;
    let each = e.int(4 * words as i32);
    let mut bytes = e.wide(each);
    for &axis in Axis::ALL {
        let size = e.input(Input::GlobalSize(axis));
        let size = e.wide(size);
        bytes = e.calc(ScalarOp::Mul, bytes, size);
    }
    // So much cannot be allocated, which is the error that the launch should give.
    let bytes = e.calc(ScalarOp::SMin, bytes, i32::MAX);
    let bytes = e.narrow(bytes);
    Scratch { stored_as: b.region(name, kind.clone()), loaded_as: b.region(name, kind), bytes }
}

struct Writer<'a> {
    rewriter: Rewriter<'a>,
    stages: &'a Stages<'a>,
    scratch: &'a [Scratch],
    step: usize,
}

impl Writer<'_> {
    fn nodes(&mut self, nodes: &[Node]) {
        for node in nodes {
            self.bring(&operands(self.stages.function, node));
            if let Node::If(branch) = node {
                let condition = self.rewriter.value(branch.condition);
                let [then, otherwise] =
                    [&branch.then, &branch.otherwise].map(|body| self.body(body));
                self.rewriter.new.span = branch.span;
                let results =
                    self.rewriter.new.push_if(condition, then, otherwise, branch.expected);
                self.rewriter.bind_all(&branch.results, &results);
            } else {
                self.rewriter.nodes(&mut (), std::slice::from_ref(node));
            }
            for &result in node.results() {
                self.park(result);
            }
        }
    }

    fn body(&mut self, body: &Body) -> Body {
        let enclosing = self.rewriter.new.begin_body();
        self.nodes(&body.nodes);
        self.bring(&body.yields);
        let yields = self.rewriter.values(&body.yields);
        self.rewriter.new.end_body(enclosing, yields)
    }

    /// Starts a step, by binding the values of earlier stages that it uses afresh.
    fn bring(&mut self, uses: &[Value]) {
        let stage = self.stages.starts.partition_point(|&start| start <= self.step) - 1;
        self.step += 1;
        for &value in
            uses.iter().filter(|&&value| self.stages.born[value].is_some_and(|born| born < stage))
        {
            let again = match self.place(value) {
                Some((scratch, address)) => {
                    let (ty, b) = (self.stages.function.ty(value), &mut self.rewriter.new);
                    let word = b.inst(Op::Load(word_of(scratch.loaded_as)), Type::I32, &[address]);
                    if ty == Type::BOOL {
                        b.op_with(ScalarOp::Ne, word, 0)
                    } else {
                        b.bitcast(ty.scalar, word)
                    }
                }
                None => self.recompute(value),
            };
            self.rewriter.bind(value, again);
        }
    }

    fn recompute(&mut self, value: Value) -> Value {
        let data = &self.stages.function[value];
        let args: Vec<_> = data.args.iter().map(|&arg| self.recompute(arg)).collect();
        self.rewriter.new.inst(data.op, data.ty, &args)
    }

    fn park(&mut self, value: Value) {
        let Some((scratch, address)) = self.place(value) else { return };
        let (value, b) = (self.rewriter.value(value), &mut self.rewriter.new);
        let (one, zero) = (b.int(1), b.int(0));
        let word = if b.ty(value) == Type::BOOL {
            b.select(value, one, zero)
        } else {
            b.bitcast(Scalar::I32, value)
        };
        b.effect(Op::Store(word_of(scratch.stored_as)), &[address, word]);
    }

    fn place(&mut self, value: Value) -> Option<(Scratch, Value)> {
        let (slot, stage, b) =
            (self.stages.slots[value]?, self.stages.born[value]?, &mut self.rewriter.new);
        let item = b.item_index();
        let cell = b.op_with(ScalarOp::Mul, item, (4 * self.stages.counts[stage]).into());
        Some((self.scratch[stage], b.op_with(ScalarOp::Add, cell, (4 * slot).into())))
    }
}

fn word_of(region: Region) -> Memory {
    Memory { region: Some(region), access: Access::Full }
}
