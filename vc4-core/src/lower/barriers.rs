//! Refuses a barrier that some of a group's items may miss.

use crate::analysis::uniformity::{Difference, Uniformity};
use crate::diagnostic::Diagnostic;
use crate::ir::{Axis, Block, Function, Node, Op, Terminator, Value, for_each_node};

/// Needs: the structured form, with pointers resolved.
pub fn check_barriers(function: &Function) -> Result<(), Diagnostic> {
    let uniformity = Uniformity::in_group(function);
    let mut error = None;
    for_each_node(function.nodes(), &mut |node| {
        let (condition, span, construct) = match node {
            Node::Inst(_) => return,
            Node::If(branch) => (branch.condition, branch.span, "`if`"),
            Node::Loop(repeat) => (repeat.again, repeat.span, "loop"),
        };
        if error.is_some() || uniformity.is_uniform(condition) {
            return;
        }
        let mut barrier = None;
        for_each_node(std::slice::from_ref(node), &mut |inner| {
            barrier = barrier
                .or(inner.results().iter().find(|&&value| function[value].op == Op::Barrier));
        });
        let Some(&barrier) = barrier else { return };
        let mut found = Diagnostic::error(
            "`barrier` is not reached by every work-item in the group",
        )
        .label(function[barrier].span, "the work-items that get here would wait forever")
        .label(span, "this condition differs between work-items")
        .help(format!(
            "move the barrier after the {construct}, or branch on a value the whole group shares"
        ));
        if let Some((source, what)) = cause(function, &uniformity, condition) {
            found = found.label(function[source].span, format!("because it depends on {what}"));
        }
        error = Some(found);
    });
    error.map_or(Ok(()), Err)
}

/// The graph as it runs when no check fails: a failed item is an error of its own.
pub fn without_failures(function: &Function) -> Function {
    let fails = |block: Block| {
        let mut nodes = function.blocks[block].nodes.iter().flat_map(Node::results);
        nodes.any(|&value| {
            let data = &function[value];
            matches!(data.op, Op::Check(_)) && function.constant(data.args[0]) == Some(0)
        })
    };
    let mut passing = function.clone();
    for data in passing.blocks.values_mut() {
        if let Terminator::Branch { then, otherwise, .. } = data.terminator
            && (fails(then) || fails(otherwise))
        {
            data.terminator = Terminator::Jump(if fails(then) { otherwise } else { then });
        }
    }
    passing
}

/// What an instruction is, if it differs within a group whatever its operands.
fn origin(function: &Function, value: Value) -> Option<&'static str> {
    Some(match Difference::of(function, value, Axis::ALL)? {
        Difference::Position => "the item's position",
        Difference::Atomic => "the result of this atomic operation",
        Difference::PrivateMemory => "this array, of which each item has its own",
    })
}

/// Follows differing operands back to where the difference starts.
fn cause(
    function: &Function,
    uniformity: &Uniformity,
    mut value: Value,
) -> Option<(Value, &'static str)> {
    loop {
        if let Some(what) = origin(function, value) {
            return Some((value, what));
        }
        value = *function[value].args.iter().find(|&&arg| !uniformity.is_uniform(arg))?;
    }
}
