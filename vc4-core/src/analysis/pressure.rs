//! Estimates, on the low side, the registers that a structured or lanes function needs, in its present order.

use cranelift_entity::EntitySet;

use super::sites::defined_in;
use super::uses::for_each_operand;
use crate::diagnostic::Span;
use crate::ir::{Body, Function, Node, Op, ScalarOp, Type, Value, for_each_node};

/// The most values that are live at once, and a place where they are. Conditions are left out,
/// since they may live in the flags.
pub fn peak(function: &Function) -> (usize, Span) {
    let mut scan =
        LiveScan { function, live: EntitySet::new(), count: 0, peak: (0, function.span) };
    scan.nodes(function.nodes());
    scan.peak
}

/// Walks backward.
struct LiveScan<'a> {
    function: &'a Function,
    live: EntitySet<Value>,
    count: usize,
    peak: (usize, Span),
}

impl LiveScan<'_> {
    fn used(&mut self, value: Value) {
        let data = &self.function[value];
        if !data.op.floats() && data.ty != Type::BOOL {
            self.count += usize::from(self.live.insert(value));
        }
    }

    fn defined(&mut self, values: &[Value]) {
        self.count -= values.iter().filter(|&&value| self.live.remove(value)).count();
    }

    fn body(&mut self, body: &Body) {
        body.yields.iter().for_each(|&value| self.used(value));
        self.nodes(&body.nodes);
    }

    fn nodes(&mut self, nodes: &[Node]) {
        let function = self.function;
        for node in nodes.iter().rev() {
            self.defined(node.results());
            match node {
                Node::Inst(value) => {
                    // The first choice of a `select` is often computed straight into the second's register.
                    let (data, mut args) = (&function[*value], &function[*value].args[..]);
                    if data.op == Op::Scalar(ScalarOp::Select) {
                        args = &args[2..];
                    }
                    args.iter().for_each(|&arg| self.used(arg));
                    if self.count > self.peak.0 {
                        let span = Some(function[*value].span).filter(|&span| span != Span::NONE);
                        self.peak = (self.count, span.unwrap_or(self.peak.1));
                    }
                }
                Node::If(branch) => {
                    let after = (self.live.clone(), self.count);
                    self.body(&branch.then);
                    let for_then = std::mem::replace(&mut self.live, after.0);
                    self.count = after.1;
                    self.body(&branch.otherwise);
                    for_then.iter().for_each(|value| self.used(value));
                }
                Node::Loop(repeat) => {
                    // What it takes from outside is needed again in the next iteration.
                    let inside = defined_in(repeat);
                    for_each_node(&repeat.body.nodes, &mut |node| {
                        for_each_operand(function, node, |operand| {
                            if !inside.contains(operand) {
                                self.used(operand);
                            }
                        });
                    });
                    self.body(&repeat.body);
                    self.defined(&repeat.params);
                    repeat.inits.iter().for_each(|&init| self.used(init));
                }
            }
        }
    }
}
