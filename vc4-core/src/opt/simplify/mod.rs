//! Rebuilds a function in one walk, improving each instruction as it is appended.
//!
//! An instruction's operands have been simplified before it is, so one walk folds, shares, hoists,
//! flattens and unrolls, and each of these sees what the others have exposed. [`Goals`] says which
//! are wanted. Constants, launch expressions and constant conditions are always folded, and dead
//! code is always removed.
//!
//! Needs and leaves: the structured or lanes form. It makes no operation that the QPU lacks from
//! ones that it has. A branch's condition decides nested branches and nothing else, so every value
//! stays right in lanes that are off.

mod bits;
mod branches;
mod emit;
mod float;
mod integer;
mod logic;
mod loops;
mod memory;
mod unroll;
mod usage;

use cranelift_entity::SecondaryMap;

use super::dead_code::remove_dead_code;
use crate::analysis::ranges::Ranges;
use crate::diagnostic::Span;
use crate::ir::{Body, Function, Node, Op, Value};
use emit::{Frame, FrameId, FrameKind, PureTable};
use memory::Contents;
use usage::Usage;

#[derive(Clone, Copy, Debug, Default)]
pub struct Goals {
    pub algebra: bool,
    pub share: bool,
    pub flatten: bool,
    pub hoist: bool,
    pub unroll: bool,
}

/// Also says whether control flow changed, after which another walk may find more.
pub fn simplify(old: &Function, goals: Goals) -> (Function, bool) {
    let new = old.without_code();
    let mut simplifier = Simplifier {
        old,
        usage: Usage::of(old, goals),
        bindings: SecondaryMap::with_capacity(old.values.len()),
        ranges: Ranges::empty(old),
        new,
        goals,
        frames: vec![Frame { nodes: Vec::new(), serial: 0, kind: FrameKind::Function }],
        frames_opened: 0,
        homes: SecondaryMap::new(),
        shared: SecondaryMap::new(),
        merges: SecondaryMap::new(),
        table: PureTable::new(old.values.len()),
        contents: Contents::default(),
        overwritten: Vec::new(),
        span: old.span,
        in_address: false,
        rules_open: 0,
        growth: 0,
        reshaped: false,
    };
    simplifier.nodes(old.nodes());
    let Simplifier { mut new, mut frames, overwritten, reshaped, .. } = simplifier;
    *new.nodes_mut() = frames.swap_remove(0).nodes;
    remove_dead_code(&mut new, &overwritten);
    (new, reshaped)
}

/// Values are those of `new` unless they are called old.
struct Simplifier<'a> {
    old: &'a Function,
    usage: Usage,
    bindings: SecondaryMap<Value, Option<Value>>,
    new: Function,
    goals: Goals,
    ranges: Ranges,
    /// The bodies that are being built, outermost first.
    frames: Vec<Frame>,
    frames_opened: u32,
    homes: SecondaryMap<Value, FrameId>,
    /// Whether a value has several uses, so that rewriting one does not remove it.
    shared: SecondaryMap<Value, bool>,
    /// For a result of an `If`, the operands of the `select` that it amounts to.
    merges: SecondaryMap<Value, Option<[Value; 3]>>,
    table: PureTable,
    contents: Contents,
    overwritten: Vec<Value>,
    span: Span,
    /// Whether the instruction in hand serves only to compute addresses.
    in_address: bool,
    /// How many rules are rewriting their own results.
    rules_open: u32,
    /// The cost that unrolling has added.
    growth: u32,
    reshaped: bool,
}

impl Simplifier<'_> {
    fn nodes(&mut self, nodes: &[Node]) {
        for node in nodes {
            let results = match node {
                Node::Inst(old) => {
                    let new = self.inst(*old);
                    self.bind(*old, new);
                    continue;
                }
                Node::If(branch) => self.branch(branch),
                Node::Loop(repeat) => self.repeat(repeat),
            };
            self.bind_all(node.results(), &results);
        }
    }

    fn inst(&mut self, old: Value) -> Value {
        let data = &self.old[old];
        let args = self.values(&data.args);
        self.span = data.span;
        self.in_address = self.usage.is_address(old);
        let new = match data.op {
            Op::Scalar(op) => self.scalar(op, data.ty, &args),
            Op::Load(_) | Op::Store(_) | Op::Atomic(..) => self.access(data.op, data.ty, args),
            op => self.other(op, data.ty, &args),
        };
        self.in_address = false;
        new
    }

    /// Appends an old body here, and returns what it yields.
    fn inline(&mut self, body: &Body) -> Vec<Value> {
        self.nodes(&body.nodes);
        self.values(&body.yields)
    }

    fn value(&mut self, old: Value) -> Value {
        if let Some(new) = self.bindings[old] {
            return new;
        }
        let data = &self.old[old];
        assert!(data.op.floats(), "{old} is used before it is defined");
        let new = self.floating(data.op, data.ty);
        self.bindings[old] = Some(new);
        new
    }

    fn values(&mut self, old: &[Value]) -> Vec<Value> {
        let mut new = Vec::with_capacity(old.len());
        for &value in old {
            new.push(self.value(value));
        }
        new
    }

    fn bind(&mut self, old: Value, new: Value) {
        self.bindings[old] = Some(new);
        if self.usage.counts[old] > 1 {
            self.shared[new] = true;
        }
    }

    fn bind_all(&mut self, old: &[Value], new: &[Value]) {
        for (&old, &new) in old.iter().zip(new) {
            self.bind(old, new);
        }
    }
}
