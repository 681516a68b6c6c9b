//! Finds the values that every item needs.
//!
//! The optimiser lifts loads out from under the conditions that keep them in bounds. So only a load
//! that is needed whichever way each choice goes can be expected to be in bounds.

use cranelift_entity::EntitySet;

use super::uses::for_each_operand;
use crate::ir::ScalarOp::{And, Or, Select};
use crate::ir::{Function, Node, Op, Type, Value};

/// `is_choice` says whether a `select`, a logical operation or an `if` is one that the kernel makes
/// item by item, and may leave an operand or a body unused.
pub fn surely_needed(function: &Function, is_choice: &dyn Fn(&Node) -> bool) -> EntitySet<Value> {
    let mut needed = EntitySet::with_capacity(function.values.len());
    mark(function, function.nodes(), is_choice, &mut needed);
    needed
}

fn mark(
    function: &Function,
    nodes: &[Node],
    is_choice: &dyn Fn(&Node) -> bool,
    needed: &mut EntitySet<Value>,
) {
    for node in nodes.iter().rev() {
        match node {
            Node::Inst(value) => {
                let data = &function[*value];
                let operands = match data.op {
                    op if !op.has_effect() && !needed.contains(*value) => &[],
                    Op::Scalar(Select) if is_choice(node) => &data.args[..1],
                    Op::Scalar(And | Or) if data.ty == Type::BOOL && is_choice(node) => &[],
                    _ => &data.args[..],
                };
                needed.extend(operands.iter().copied());
            }
            Node::If(branch) if is_choice(node) => _ = needed.insert(branch.condition),
            _ => {
                for_each_operand(function, node, |operand| _ = needed.insert(operand));
                node.bodies().for_each(|body| mark(function, &body.nodes, is_choice, needed));
            }
        }
    }
}
