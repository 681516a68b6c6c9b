//! Moves indexed stores out of branches, for arrays that `promote` is about to put in registers.
//!
//! ```text
//! if c { store region0[i], x }   =>   j, y = if c { yield i, x } else { yield NOWHERE, undefined }
//!                                     store region0[j], y
//! ```
//!
//! Such a store gives every word a new value. Inside a branch the old ones would stay live for the
//! other side, and the array would take twice its size in registers.
//!
//! Needs: the structured form. Leaves: stores that may lie outside their array, which only
//! `promote` understands.

use crate::analysis::uses::for_each_inst;
use crate::ir::{Builder, Function, If, Node, Op, Region, Value};

/// An offset that is no word's.
const NOWHERE: i32 = -4;

pub fn sink_indexed_stores(function: &Function, is_promoted: impl Fn(Region) -> bool) -> Function {
    let mut b = Builder::new(function.clone());
    let mut nodes = function.nodes().to_vec();
    sink_in(&mut b, &mut nodes, &is_promoted);
    *b.function.nodes_mut() = nodes;
    b.function
}

fn sink_in(b: &mut Builder, nodes: &mut Vec<Node>, is_promoted: &impl Fn(Region) -> bool) {
    for mut node in std::mem::take(nodes) {
        node.bodies_mut().for_each(|body| sink_in(b, &mut body.nodes, is_promoted));
        let mut sunk = Vec::new();
        if let Node::If(branch) = &mut node {
            for is_then in [true, false] {
                let arm = if is_then { &mut branch.then } else { &mut branch.otherwise };
                for store in take_last_stores(&b.function, &mut arm.nodes, is_promoted) {
                    yield_operands(b, branch, is_then, store);
                    sunk.push(Node::Inst(store));
                }
            }
        }
        nodes.push(node);
        nodes.extend(sunk);
    }
}

/// Removes the indexed stores after which nothing that stays accesses their array.
fn take_last_stores(
    function: &Function,
    nodes: &mut Vec<Node>,
    is_promoted: &impl Fn(Region) -> bool,
) -> Vec<Value> {
    let (mut taken, mut accessed) = (Vec::new(), Vec::new());
    for index in (0..nodes.len()).rev() {
        if let Node::Inst(value) = nodes[index]
            && let op @ Op::Store(_) = function[value].op
            && op.region().is_some_and(|region| is_promoted(region) && !accessed.contains(&region))
            && function.constant(function[value].args[0]).is_none()
        {
            nodes.remove(index);
            taken.insert(0, value);
        } else {
            for_each_inst(&nodes[index..=index], |value| {
                accessed.extend(function[value].op.region())
            });
        }
    }
    taken
}

/// Has the branch give a store its offset and its value.
fn yield_operands(b: &mut Builder, branch: &mut If, is_then: bool, store: Value) {
    let operands = b.function[store].args.clone();
    let idle = [b.int(NOWHERE), b.undefined(b.ty(operands[1]))];
    let (own, other) = match is_then {
        true => (&mut branch.then, &mut branch.otherwise),
        false => (&mut branch.otherwise, &mut branch.then),
    };
    own.yields.extend(&operands);
    other.yields.extend(idle);
    let results = b.placeholders(Op::Result, &operands);
    branch.results.extend(&results);
    b.function.values[store].args = results;
}
