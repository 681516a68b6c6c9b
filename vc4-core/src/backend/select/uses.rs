//! Who uses each value, which decides what may be folded into its user.
//!
//! A *run* is a stretch of instructions with no control flow: it becomes one machine block.

use cranelift_entity::SecondaryMap;

use crate::ir::{Body, Function, Lane, Node, Op, ScalarOp, Value};

pub struct Uses {
    /// The value under any bitcasts, which are free. Uses are counted on it.
    sources: SecondaryMap<Value, Option<Value>>,
    table: SecondaryMap<Value, Use>,
    run: u32,
    position: u32,
}

#[derive(Clone, Copy, Default)]
pub struct Use {
    pub count: u32,
    /// Whether some use is in another run.
    pub escapes: bool,
    /// Whether some user needs it in a register, and cannot take it as flags or compute it in place.
    pub is_read: bool,
    pub defined_at: u32,
    pub last_used_at: u32,
    run: u32,
}

impl Uses {
    pub fn of(function: &Function) -> Self {
        let table = SecondaryMap::with_capacity(function.values.len());
        let mut uses = Self { sources: SecondaryMap::new(), table, run: 0, position: 0 };
        uses.nodes(function, function.nodes());
        uses
    }

    pub fn source(&self, value: Value) -> Value {
        self.sources[value].unwrap_or(value)
    }

    pub fn get(&self, value: Value) -> Use {
        self.table[value]
    }

    fn nodes(&mut self, function: &Function, nodes: &[Node]) {
        for node in nodes {
            self.position += 1;
            match node {
                Node::Inst(value) => self.inst(function, *value),
                Node::If(branch) => {
                    self.note(branch.condition, true);
                    self.body(function, &branch.then);
                    self.body(function, &branch.otherwise);
                    self.run += 1;
                }
                Node::Loop(repeat) => {
                    for &init in &repeat.inits {
                        self.note(init, false);
                    }
                    self.body(function, &repeat.body);
                    self.note(repeat.again, true);
                    self.run += 1;
                }
            }
        }
    }

    fn body(&mut self, function: &Function, body: &Body) {
        self.run += 1;
        self.nodes(function, &body.nodes);
        self.position += 1;
        for &value in &body.yields {
            self.note(value, false);
        }
    }

    fn inst(&mut self, function: &Function, value: Value) {
        use ScalarOp::*;
        let data = &function[value];
        self.table[value] = Use { defined_at: self.position, run: self.run, ..Use::default() };
        let absorbs = match data.op {
            Op::Scalar(Bitcast) => return self.sources[value] = Some(self.source(data.args[0])),
            Op::Scalar(Select | SfuRecip | SfuRsqrt | SfuExp2 | SfuLog2) => true,
            Op::Scalar(Eq | Ne) => function.constant(data.args[1]) == Some(0),
            Op::Lane(Lane::Any | Lane::First | Lane::Rotate)
            | Op::Fetch
            | Op::OrderedFetch
            | Op::Write(_) => true,
            _ => false,
        };
        for &arg in &data.args {
            self.note(arg, absorbs);
        }
    }

    fn note(&mut self, value: Value, absorbed: bool) {
        let source = self.source(value);
        let entry = &mut self.table[source];
        entry.count += 1;
        entry.escapes |= entry.run != self.run;
        entry.is_read |= !absorbed;
        entry.last_used_at = self.position;
    }
}
