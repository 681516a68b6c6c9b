//! Takes barriers out of control flow that may differ within a group.
//!
//! ```text
//! if c { a; barrier; b }       =>   if c { a }; barrier; if c { b }
//! do { a; barrier } while c    =>   do { if on { a }; barrier; on &= c } while some item is on
//! ```
//!
//! A valid kernel may have such control flow, so long as all items pass the same barriers. Passing
//! more of them does no harm, so the whole group goes through it, and an item that would not be
//! there skips the work.
//!
//! Needs: the structured form, with pointers resolved.
//! Leaves: every condition around a barrier is uniform by [`Uniformity::in_group`].

use crate::analysis::uniformity::Uniformity;
use crate::analysis::uses::synchronises;
use crate::ir::{
    Access, Body, Builder, Function, If, Loop, Memory, Node, Op, RegionKind, Rewrite, Rewriter,
    ScalarOp, Type, Value, for_each_node, rewrite,
};

/// `None` if the group agrees on all such conditions already.
pub fn lower_divergent_barriers(function: &Function) -> Option<Function> {
    if !function.nodes().iter().any(|node| synchronises(function, node)) {
        return None;
    }
    let (same, mut diverges) = (Uniformity::in_group(function), false);
    for_each_node(function.nodes(), &mut |node| {
        diverges |= node.condition().is_some_and(|condition| !same.is_uniform(condition))
            && synchronises(function, node);
    });
    diverges.then(|| rewrite(function, &mut WholeGroup { same }))
}

/// Copies code that the whole group runs, and enters what only a part of it may.
struct WholeGroup {
    same: Uniformity,
}

impl Rewrite for WholeGroup {
    fn branch(&mut self, rewriter: &mut Rewriter, branch: &If) -> Vec<Value> {
        let mut nodes = branch.then.nodes.iter().chain(&branch.otherwise.nodes);
        if self.same.is_uniform(branch.condition)
            || !nodes.any(|node| synchronises(rewriter.old, node))
        {
            return rewriter.copy_if(self, branch);
        }
        let all = rewriter.new.bool(true);
        both_arms(rewriter, branch, all)
    }

    fn repeat(&mut self, rewriter: &mut Rewriter, repeat: &Loop) -> Vec<Value> {
        if self.same.is_uniform(repeat.again)
            || !repeat.body.nodes.iter().any(|node| synchronises(rewriter.old, node))
        {
            return rewriter.copy_loop(self, repeat);
        }
        let all = rewriter.new.bool(true);
        until_all_are_done(rewriter, repeat, all)
    }
}

/// Copies a body for the items that are `on`, and gives what it yields for them.
fn for_some(rewriter: &mut Rewriter, body: &Body, on: Value) -> Vec<Value> {
    let old = rewriter.old;
    let is_plain = |node: &Node| !synchronises(old, node);
    for nodes in body.nodes.chunk_by(|a, b| is_plain(a) && is_plain(b)) {
        let results = match nodes {
            [node, ..] if is_plain(node) => only_if(rewriter, nodes, on),
            [Node::If(branch)] => both_arms(rewriter, branch, on),
            [Node::Loop(repeat)] => until_all_are_done(rewriter, repeat, on),
            barrier => {
                rewriter.nodes(&mut (), barrier);
                continue;
            }
        };
        rewriter.bind_all(&values_of(old, nodes), &results);
    }
    rewriter.values(&body.yields)
}

/// Copies nodes that hold no barrier. Their values are zero for the items that are not `on`.
fn only_if(rewriter: &mut Rewriter, nodes: &[Node], on: Value) -> Vec<Value> {
    let yields = values_of(rewriter.old, nodes);
    let zeros = yields.iter().map(|&value| rewriter.new.constant(rewriter.old.ty(value), 0));
    let skipped = Body { nodes: Vec::new(), yields: zeros.collect() };
    let then = rewriter.body(&mut (), &Body { nodes: nodes.to_vec(), yields });
    rewriter.new.push_if(on, then, skipped, None)
}

fn values_of(function: &Function, nodes: &[Node]) -> Vec<Value> {
    let results = nodes.iter().flat_map(Node::results).copied();
    results.filter(|&value| function.ty(value) != Type::VOID).collect()
}

fn both_arms(rewriter: &mut Rewriter, branch: &If, on: Value) -> Vec<Value> {
    let condition = rewriter.value(branch.condition);
    let opposite = rewriter.new.not(condition);
    let [then, otherwise] =
        [(&branch.then, condition), (&branch.otherwise, opposite)].map(|(body, taken)| {
            let on = rewriter.new.and(on, taken);
            for_some(rewriter, body, on)
        });
    choose(&mut rewriter.new, condition, &then, &otherwise)
}

/// The items vote in a word of local memory: one that wants to go on stores the round's number.
fn until_all_are_done(rewriter: &mut Rewriter, repeat: &Loop, on: Value) -> Vec<Value> {
    let mut inits = rewriter.values(&repeat.inits);
    let b = &mut rewriter.new;
    let region = b.region("vote", RegionKind::Local { bytes: 4 });
    let (vote, zero) = (Memory { region: Some(region), access: Access::Full }, b.int(0));
    b.effect(Op::Barrier, &[]);
    b.effect(Op::Store(vote), &[zero, zero]);
    inits.extend([on, zero]);
    let params = b.loop_params(&inits);
    let (own, &[on, round]) = params.split_last_chunk().expect("two were added");
    let enclosing = b.begin_body();

    rewriter.bind_all(&repeat.params, own);
    let next = for_some(rewriter, &repeat.body, on);
    let (again, b) = (rewriter.value(repeat.again), &mut rewriter.new);
    let mut yields = choose(b, on, &next, own);
    let (on, round) = (b.and(on, again), b.op_with(ScalarOp::Add, round, 1));
    yields.extend([on, round]);

    b.effect(Op::Barrier, &[]);
    let cast = b.body(|b| {
        b.effect(Op::Store(vote), &[zero, round]);
        Vec::new()
    });
    b.push_if(on, cast, Body::default(), None);
    b.effect(Op::Barrier, &[]);
    let latest = b.inst(Op::Load(vote), Type::I32, &[zero]);
    let again = b.op(ScalarOp::Eq, &[latest, round]);
    let body = b.end_body(enclosing, yields);
    let mut results = b.push_loop(params, inits, body, again, repeat.kind);
    results.truncate(repeat.results.len());
    results
}

fn choose(b: &mut Builder, condition: Value, then: &[Value], otherwise: &[Value]) -> Vec<Value> {
    then.iter().zip(otherwise).map(|(&x, &y)| b.select(condition, x, y)).collect()
}
