//! Who uses the values of a structured function, and what its nodes contain.

use cranelift_entity::{EntitySet, SecondaryMap};

use crate::ir::{Function, Node, Op, Region, Value, for_each_node};

/// Visits what a node itself uses, its bodies' yields included, but not their nodes.
pub fn for_each_operand(function: &Function, node: &Node, mut visit: impl FnMut(Value)) {
    visit_operands(function, node, &mut visit);
}

fn visit_operands(function: &Function, node: &Node, visit: &mut dyn FnMut(Value)) {
    let lists: [&[Value]; 3] = match node {
        Node::Inst(value) => [&function[*value].args, &[], &[]],
        Node::If(branch) => {
            [std::slice::from_ref(&branch.condition), &branch.then.yields, &branch.otherwise.yields]
        }
        Node::Loop(repeat) => {
            [&repeat.inits, &repeat.body.yields, std::slice::from_ref(&repeat.again)]
        }
    };
    for list in lists {
        for &value in list {
            visit(value);
        }
    }
}

/// All that a node and those in it use.
pub fn all_operands(function: &Function, node: &Node) -> Vec<Value> {
    let mut operands = Vec::new();
    for_each_node(std::slice::from_ref(node), &mut |node| {
        for_each_operand(function, node, |value| operands.push(value));
    });
    operands.sort();
    operands.dedup();
    operands
}

/// Visits each result and parameter of an `If` or a `Loop`, with the values that decide it.
pub fn for_each_merge(node: &Node, mut visit: impl FnMut(Value, &[Value])) {
    match node {
        Node::Inst(_) => {}
        Node::If(branch) => {
            for (k, &result) in branch.results.iter().enumerate() {
                visit(
                    result,
                    &[branch.condition, branch.then.yields[k], branch.otherwise.yields[k]],
                );
            }
        }
        Node::Loop(repeat) => {
            for (k, &next) in repeat.body.yields.iter().enumerate() {
                visit(repeat.params[k], &[repeat.inits[k], next]);
                visit(repeat.results[k], &[repeat.again, next]);
            }
        }
    }
}

/// Visits each result and parameter of an `If` or a `Loop`, once with each value that it may take.
pub fn for_each_handover(node: &Node, mut visit: impl FnMut(Value, Value)) {
    let mut pair =
        |to: &[Value], from: &[Value]| to.iter().zip(from).for_each(|it| visit(*it.0, *it.1));
    node.bodies().for_each(|body| pair(node.results(), &body.yields));
    if let Node::Loop(repeat) = node {
        pair(&repeat.params, &repeat.inits);
        pair(&repeat.params, &repeat.body.yields);
    }
}

/// Visits each instruction of some nodes, nested ones included, in program order.
pub fn for_each_inst(nodes: &[Node], mut visit: impl FnMut(Value)) {
    for_each_node(nodes, &mut |node| {
        if let Node::Inst(value) = node {
            visit(*value);
        }
    });
}

/// Whether some instruction of these nodes has an operation that passes a test.
pub fn contains(function: &Function, nodes: &[Node], test: impl Fn(Op) -> bool) -> bool {
    let mut found = false;
    for_each_inst(nodes, |value| found = found || test(function[value].op));
    found
}

pub fn contains_barrier(function: &Function, nodes: &[Node]) -> bool {
    contains(function, nodes, |op| op == Op::Barrier)
}

/// Whether a node is a barrier or a vote, or holds one.
pub fn synchronises(function: &Function, node: &Node) -> bool {
    contains(function, std::slice::from_ref(node), |op| matches!(op, Op::Barrier | Op::Vote))
}

/// Whether an operation gives the same anywhere in a kernel that writes only these regions.
pub fn can_repeat(op: Op, written: &EntitySet<Region>) -> bool {
    op.can_speculate() || op.region().is_some_and(|region| !written.contains(region))
}

pub fn contains_loop(nodes: &[Node]) -> bool {
    nests_loops(nodes, 1)
}

/// Whether some nodes hold loops that are nested at least `levels` deep.
pub fn nests_loops(nodes: &[Node], levels: u32) -> bool {
    levels == 0
        || nodes.iter().any(|node| {
            let left = levels - u32::from(matches!(node, Node::Loop(_)));
            node.bodies().any(|body| nests_loops(&body.nodes, left))
        })
}

/// How often each value is used.
pub fn use_counts(function: &Function) -> SecondaryMap<Value, u32> {
    let mut counts = SecondaryMap::new();
    counts.resize(function.values.len());
    for_each_node(function.nodes(), &mut |node| {
        for_each_operand(function, node, |value| counts[value] += 1);
    });
    counts
}
