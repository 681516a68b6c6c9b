//! Assumes that a loop from 0 up to an argument runs at least once, in the fast variant.
//!
//! That saves its guard, and a second home for each of its results.

use crate::analysis::loops::{counters, tests};
use crate::ir::Assumptions;
use crate::ir::ScalarOp::{Ne, SLt, ULt};
use crate::ir::{Expr, ExprNode, Function, Input, Node, Op, for_each_node, rewrite};
use crate::stages::guards::Decided;

pub fn opt_enter_loops(function: &Function, assumptions: &mut Assumptions) -> Option<Function> {
    let mut entries = Vec::new();
    for_each_node(function.nodes(), &mut |node| {
        let Node::If(branch) = node else { return };
        let Op::Launch(condition) = function[branch.condition].op else { return };
        let e = &function.expressions;
        let ExprNode::Op { op: SLt | ULt | Ne, args, .. } = &e[condition] else { return };
        let is_argument = |&&arg: &&Expr| matches!(e[arg], ExprNode::Input(Input::Argument { .. }));
        let Some(&end) = args.iter().find(is_argument) else { return };
        let ends_there = |node: &Node| {
            let Node::Loop(repeat) = node else { return false };
            let tests = tests(function, repeat, &counters(function, repeat));
            tests.iter().any(|test| test.rising && function[test.bound].op == Op::Launch(end))
        };
        if args.iter().any(|&arg| e.constant(arg) == Some(0))
            && branch.then.nodes.iter().any(ends_there)
        {
            entries.push((branch.condition, condition));
        }
    });
    entries.retain(|entry| assumptions.assume(entry.1));
    let guards: Vec<_> = entries.into_iter().map(|(test, _)| (test, true)).collect();
    (!guards.is_empty()).then(|| rewrite(function, &mut Decided(guards)))
}
