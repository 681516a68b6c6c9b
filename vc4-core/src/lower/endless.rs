//! Keeps the loops that do nothing, in a kernel that makes checks: one that never ends is an error.
//!
//! Such a loop counts its rounds, and a check looks at the count. Where the loop has a bound the
//! check is proved, and both go. Otherwise the loop runs, until it ends or the target stops it.
//!
//! Needs: the structured form, before dead code is removed.

use std::collections::BTreeSet;

use crate::analysis::proofs::MAX_ROUNDS;
use crate::diagnostic::Span;
use crate::interface::Format;
use crate::ir::{
    Function, Loop, Node, Op, Rewrite, Rewriter, ScalarOp, Value, for_each_node, rewrite,
};

/// `without_dead_code` removes what no effect needs. `None` if every loop is needed.
pub fn keep_idle_loops(
    function: &Function,
    without_dead_code: fn(Function) -> Function,
) -> Option<Function> {
    let mut idle = loops(function);
    idle.first()?;
    // A check may yet be proved, and then needs nothing.
    let mut unchecked = function.clone();
    for data in unchecked.values.values_mut().filter(|data| matches!(data.op, Op::Check(_))) {
        data.op = Op::Undefined;
    }
    idle = &idle - &loops(&without_dead_code(unchecked));
    (!idle.is_empty()).then(|| rewrite(function, &mut Counting { idle }))
}

/// What tells a loop from the others, and stays when its parameters go.
type LoopKey = (Span, Value);

fn loops(function: &Function) -> BTreeSet<LoopKey> {
    let mut found = BTreeSet::new();
    for_each_node(function.nodes(), &mut |node| {
        if let Node::Loop(repeat) = node {
            found.insert((repeat.span, repeat.again));
        }
    });
    found
}

struct Counting {
    idle: BTreeSet<LoopKey>,
}

impl Rewrite for Counting {
    fn repeat(&mut self, rewriter: &mut Rewriter, repeat: &Loop) -> Vec<Value> {
        if !self.idle.contains(&(repeat.span, repeat.again)) {
            return rewriter.copy_loop(self, repeat);
        }
        let zero = rewriter.new.int(0);
        let open = rewriter.open_loop(repeat, &[zero]);
        let (mut yields, b) = (rewriter.inline(self, &repeat.body), &mut rewriter.new);
        let rounds = b.op_with(ScalarOp::Add, open.params[repeat.params.len()], 1);
        let is_in_time = b.op_with(ScalarOp::ULt, rounds, (MAX_ROUNDS / 2).into());
        b.check(Format::text("this loop never ends"), is_in_time, &[]);
        yields.push(rounds);
        rewriter.close_loop(repeat, open, yields)
    }
}
