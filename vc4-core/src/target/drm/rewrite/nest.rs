//! Nests the guards of unrolled rows, each of which can hold only if the one before did.
//!
//! ```text
//! if y < rows { store p; y += 1; p += pitch }         if y < rows {
//! if y < rows { store p; y += 1; p += pitch }    =>       store p; if y + 1 < rows { store p + pitch }
//!                                                     }
//! ```
//!
//! The later addresses are then affine, as they no longer depend on the earlier guards.

use rustc_hash::FxHashMap;

use crate::ir::{Function, If, Node, Op, ScalarOp, Value};

pub fn nest_repeated_guards(function: &Function) -> Option<Function> {
    let mut nested = function.clone();
    let mut nodes = std::mem::take(nested.nodes_mut());
    let has_changed = nest(&mut nested, &mut nodes, true);
    *nested.nodes_mut() = nodes;
    has_changed.then_some(nested)
}

fn nest(function: &mut Function, nodes: &mut Vec<Node>, yields_nothing: bool) -> bool {
    let guards_the_rest = |&index: &usize| matches!(&nodes[index], Node::If(first) if guards(function, first, &nodes[index + 1..]));
    let first = (0..nodes.len()).filter(|_| yields_nothing).find(guards_the_rest);
    if let Some(index) = first {
        let rest = nodes.split_off(index + 1);
        let Node::If(branch) = &mut nodes[index] else { unreachable!("it was found as one") };
        for (result, value) in branch.results.drain(..).zip(branch.then.yields.drain(..)) {
            // A copy, which the simplifier removes.
            let data = &mut function.values[result];
            (data.op, data.args) =
                (Op::Scalar(ScalarOp::Select), vec![branch.condition, value, value]);
            branch.then.nodes.push(Node::Inst(result));
        }
        branch.otherwise.yields.clear();
        branch.then.nodes.extend(rest);
    }
    let mut has_changed = first.is_some();
    for node in nodes {
        let is_branch = matches!(node, Node::If(_));
        for body in node.bodies_mut() {
            has_changed |= nest(function, &mut body.nodes, is_branch && body.yields.is_empty());
        }
    }
    has_changed
}

/// Whether the nodes after a branch hold more such branches, and do nothing if it is not taken.
fn guards(function: &Function, first: &If, rest: &[Node]) -> bool {
    let (test, mut unchanged) = (&function[first.condition], FxHashMap::<Value, Value>::default());
    let mut is_skipped = |branch: &If| {
        let original = |value: &Value| *unchanged.get(value).unwrap_or(value);
        let own = &function[branch.condition];
        let is_same =
            own.op == test.op && own.args.iter().map(original).eq(test.args.iter().copied());
        let yields: Vec<_> = branch.otherwise.yields.iter().map(original).collect();
        unchanged.extend(branch.results.iter().copied().zip(yields));
        is_same && branch.otherwise.nodes.is_empty()
    };
    matches!(test.op, Op::Scalar(_))
        && !first.results.is_empty()
        && rest.iter().any(|node| matches!(node, Node::If(_)))
        && is_skipped(first)
        && rest.iter().all(|node| match node {
            Node::Inst(value) => !function[*value].op.has_effect(),
            Node::If(branch) => is_skipped(branch),
            Node::Loop(_) => false,
        })
}
