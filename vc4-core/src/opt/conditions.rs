//! `short-circuits`: turns `a && b` and `a || b` into one condition where `b` is cheap and pure.
//!
//! ```text
//! block0: branch a, block1, no
//! block1: b = ...; branch b, yes, no    =>   block0: b = ...; branch and(a, b), yes, no
//! ```
//!
//! A chain whose value goes through a variable, and a small `?:`, become `select`s, so that a
//! loop's whole test is one block and can be rotated. No load is moved: the launch's requirements
//! come later, from the loads that are sure to happen.
//!
//! Needs and leaves: the graph form.

use cranelift_entity::SecondaryMap;

use crate::analysis::graph::Graph;
use crate::cost::size::cost;
use crate::diagnostic::Span;
use crate::ir::{Block, Function, Node, Op, ScalarOp, Terminator, Type, Value, ValueData};

/// The most that is run where the source would have skipped it.
const MAX_COST: u32 = 12;
const MAX_NODES: usize = 48;

pub fn opt_short_circuits(function: &mut Function) {
    let graph = Graph::of(function);
    let mut entries = SecondaryMap::new();
    for &block in &graph.order {
        entries[block] = graph.predecessors[block].len();
    }
    let mut folder = Folder { function, entries, span: Span::NONE };
    for &block in graph.order.iter().rev() {
        while folder.fold(block) {}
    }
}

struct Folder<'a> {
    function: &'a mut Function,
    /// How many edges lead to each block.
    entries: SecondaryMap<Block, usize>,
    span: Span,
}

impl Folder<'_> {
    fn fold(&mut self, block: Block) -> bool {
        let Terminator::Branch { condition, then, otherwise, span } = self.exit(block) else {
            return false;
        };
        self.span = span;
        for (arm, other, taken) in [(then, otherwise, true), (otherwise, then, false)] {
            match self.exit(arm) {
                Terminator::Branch { condition: second, then: yes, otherwise: no, .. }
                    if (yes == other) != (no == other) && self.is_cheap(arm, false) =>
                {
                    self.absorb(block, arm, condition, taken);
                    let op = if no == other { ScalarOp::And } else { ScalarOp::Or };
                    let first = if taken == (no == other) {
                        condition
                    } else {
                        self.append(block, ScalarOp::Not.into(), Type::BOOL, &[condition])
                    };
                    let condition = self.append(block, op.into(), Type::BOOL, &[first, second]);
                    self.entries[other] -= 1;
                    self.function.blocks[block].terminator =
                        Terminator::Branch { condition, then: yes, otherwise: no, span };
                    return true;
                }
                Terminator::Jump(join) if self.is_cheap(arm, true) => {
                    let diamond =
                        self.exit(other) == Terminator::Jump(join) && self.is_cheap(other, true);
                    // An arm that jumps to where others do, as a `break` does, stays an arm.
                    if (join != other && !diamond) || self.entries[join] != 2 || join == block {
                        continue;
                    }
                    self.absorb(block, arm, condition, taken);
                    if join != other {
                        self.absorb(block, other, condition, !taken);
                    }
                    let joined = std::mem::take(&mut self.function.blocks[join]);
                    self.function.blocks[block].nodes.extend(joined.nodes);
                    self.function.blocks[block].terminator = joined.terminator;
                    return true;
                }
                _ => {}
            }
        }
        false
    }

    fn exit(&self, block: Block) -> Terminator {
        self.function.blocks[block].terminator
    }

    fn is_cheap(&self, block: Block, may_set: bool) -> bool {
        let nodes = &self.function.blocks[block].nodes;
        let harmless = |node: &Node| match node {
            Node::Inst(value) => match self.function[*value].op {
                Op::Get(_) => true,
                Op::Set(_) => may_set,
                op => op.can_speculate(),
            },
            _ => false,
        };
        self.entries[block] == 1
            && nodes.len() <= MAX_NODES
            && nodes.iter().all(harmless)
            && cost(self.function, nodes) <= MAX_COST
    }

    /// Moves an arm's code up; its assignments take effect only if the condition is `taken`.
    fn absorb(&mut self, block: Block, arm: Block, condition: Value, taken: bool) {
        for node in std::mem::take(&mut self.function.blocks[arm].nodes) {
            let value = node.results()[0];
            if let Op::Set(variable) = self.function[value].op {
                let (ty, new) = (self.function.variables[variable], self.function[value].args[0]);
                let old = self.append(block, Op::Get(variable), ty, &[]);
                let args = if taken { [condition, new, old] } else { [condition, old, new] };
                self.function.values[value].args[0] =
                    self.append(block, ScalarOp::Select.into(), ty, &args);
            }
            self.function.blocks[block].nodes.push(node);
        }
    }

    fn append(&mut self, block: Block, op: Op, ty: Type, args: &[Value]) -> Value {
        let data = ValueData { op, ty, args: args.to_vec(), span: self.span };
        let value = self.function.values.push(data);
        self.function.blocks[block].nodes.push(Node::Inst(value));
        value
    }
}
