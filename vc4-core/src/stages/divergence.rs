//! Takes barriers out of control flow on which the items that go together may differ.
//!
//! ```text
//! if c { a; barrier; b }       =>   if c { a }; barrier; if c { b }
//! do { a; barrier } while c    =>   do { if on { a }; barrier; on &= c } while vote on
//! ```
//!
//! A valid kernel may have such control flow, so long as a group's items pass the same barriers.
//! Passing more of them does no harm, so all items go through it, and one that would not be there
//! skips the work.
//!
//! Needs: the structured form, with pointers resolved.
//! Leaves: every condition around a barrier is the same for the items that go together.

use cranelift_entity::EntitySet;

use super::Together;
use super::rounds::group_rounds;
use crate::analysis::uniformity::{Uniformity, written_regions};
use crate::analysis::uses::{can_repeat, synchronises};
use crate::ir::{
    Body, Builder, Function, If, Loop, Node, Op, Region, Rewrite, Rewriter, Type, Value,
    for_each_node, rewrite, try_rewrite,
};

/// `None` if the items agree on all such conditions already.
pub fn lower_divergent_barriers(function: &Function, together: Together) -> Option<Function> {
    if !function.nodes().iter().any(|node| synchronises(function, node)) {
        return None;
    }
    let mut pass = Converge::new(function, together);
    let mut diverges = false;
    for_each_node(function.nodes(), &mut |node| {
        diverges |= node.condition().is_some_and(|it| pass.diverges(function, it, node.bodies()));
    });
    diverges.then(|| rewrite(function, &mut pass))
}

/// Takes barriers out of every `if` that holds no loop around one. `None` if there is no such `if`.
pub fn flatten_barriers(function: &Function) -> Option<Function> {
    try_rewrite(function, &mut Flatten(Converge::new(function, Together::Group)))
}

struct Flatten(Converge);

impl Rewrite for Flatten {
    fn branch(&mut self, rewriter: &mut Rewriter, branch: &If) -> Vec<Value> {
        let (mut has_barrier, mut in_a_loop) = (false, false);
        for body in [&branch.then, &branch.otherwise] {
            for_each_node(&body.nodes, &mut |node| {
                let waits = synchronises(rewriter.old, node);
                (has_barrier, in_a_loop) =
                    (has_barrier | waits, in_a_loop | (waits && matches!(node, Node::Loop(_))));
            });
        }
        if !has_barrier || in_a_loop {
            return rewriter.copy_if(self, branch);
        }
        rewriter.has_changed = true;
        let all = rewriter.new.bool(true);
        self.0.both_arms(rewriter, branch, all)
    }
}

/// Unrolls the loops around barriers that only the group's size decides, as it does a tree's.
/// It assumes that they end within the rounds that the largest group takes.
pub fn unroll_barrier_loops(function: &Function) -> Option<Function> {
    try_rewrite(function, &mut UnrollRounds(Converge::new(function, Together::Group)))
}

struct UnrollRounds(Converge);

impl Rewrite for UnrollRounds {
    fn repeat(&mut self, rewriter: &mut Rewriter, repeat: &Loop) -> Vec<Value> {
        let has_barrier = repeat.body.nodes.iter().any(|node| synchronises(rewriter.old, node));
        let Some((rounds, ends)) =
            has_barrier.then(|| group_rounds(rewriter.old, repeat)).flatten()
        else {
            return rewriter.copy_loop(self, repeat);
        };
        rewriter.has_changed = true;
        rewriter.new.function.assume(ends);
        let (mut state, mut on) = (rewriter.values(&repeat.inits), rewriter.new.bool(true));
        for _ in 0..rounds {
            (state, on) = self.0.round(rewriter, repeat, &state, on);
        }
        state
    }
}

struct Converge {
    same: Uniformity,
    written: EntitySet<Region>,
}

/// Copies the code that all items run.
impl Rewrite for Converge {
    fn branch(&mut self, rewriter: &mut Rewriter, branch: &If) -> Vec<Value> {
        if !self.diverges(rewriter.old, branch.condition, [&branch.then, &branch.otherwise]) {
            return rewriter.copy_if(self, branch);
        }
        let all = rewriter.new.bool(true);
        self.both_arms(rewriter, branch, all)
    }

    fn repeat(&mut self, rewriter: &mut Rewriter, repeat: &Loop) -> Vec<Value> {
        if !self.diverges(rewriter.old, repeat.again, [&repeat.body]) {
            return rewriter.copy_loop(self, repeat);
        }
        let all = rewriter.new.bool(true);
        self.until_all_are_done(rewriter, repeat, all)
    }
}

impl Converge {
    fn new(function: &Function, together: Together) -> Self {
        Self { same: together.uniformity(function), written: written_regions(function) }
    }

    fn diverges<'a>(
        &self,
        function: &Function,
        condition: Value,
        bodies: impl IntoIterator<Item = &'a Body>,
    ) -> bool {
        let mut nodes = bodies.into_iter().flat_map(|body| &body.nodes);
        !self.same.is_uniform(condition) && nodes.any(|node| synchronises(function, node))
    }

    /// Copies a body for the items that are `on`, and gives what it yields for them.
    fn for_some(&self, rewriter: &mut Rewriter, body: &Body, on: Value) -> Vec<Value> {
        let old = rewriter.old;
        let is_plain = |node: &Node| !synchronises(old, node);
        for nodes in body.nodes.chunk_by(|a, b| is_plain(a) && is_plain(b)) {
            match nodes {
                [node, ..] if is_plain(node) => self.only_if(rewriter, nodes, on),
                [Node::If(branch)] => {
                    let results = self.both_arms(rewriter, branch, on);
                    rewriter.bind_all(&branch.results, &results);
                }
                [Node::Loop(repeat)] => {
                    let results = self.until_all_are_done(rewriter, repeat, on);
                    rewriter.bind_all(&repeat.results, &results);
                }
                barrier => rewriter.nodes(&mut (), barrier),
            }
        }
        rewriter.values(&body.yields)
    }

    /// Copies nodes that hold no barrier. What any item may compute stays outside the condition,
    /// where a later stage can compute it again. The rest is zero for the items that are not `on`.
    fn only_if(&self, rewriter: &mut Rewriter, nodes: &[Node], on: Value) {
        let (old, mut guarded, mut inside) = (rewriter.old, Body::default(), EntitySet::new());
        for node in nodes {
            if let Node::Inst(value) = *node
                && can_repeat(old[value].op, &self.written)
                && !old[value].args.iter().any(|&arg| inside.contains(arg))
            {
                rewriter.nodes(&mut (), std::slice::from_ref(node));
                continue;
            }
            let results = node.results().iter().copied();
            inside.extend(results.clone());
            guarded.yields.extend(results.filter(|&value| old.ty(value) != Type::VOID));
            guarded.nodes.push(node.clone());
        }
        let zeros = guarded.yields.iter().map(|&value| rewriter.new.constant(old.ty(value), 0));
        let skipped = Body { nodes: Vec::new(), yields: zeros.collect() };
        let then = rewriter.body(&mut (), &guarded);
        let results = rewriter.new.push_if(on, then, skipped, None);
        rewriter.bind_all(&guarded.yields, &results);
    }

    fn both_arms(&self, rewriter: &mut Rewriter, branch: &If, on: Value) -> Vec<Value> {
        let condition = rewriter.value(branch.condition);
        let opposite = rewriter.new.not(condition);
        let [then, otherwise] =
            [(&branch.then, condition), (&branch.otherwise, opposite)].map(|(body, taken)| {
                let on = rewriter.new.and(on, taken);
                self.for_some(rewriter, body, on)
            });
        choose(&mut rewriter.new, condition, &then, &otherwise)
    }

    /// One iteration for the items that are `on`. Gives the next parameters, and the items that go on.
    fn round(
        &self,
        rewriter: &mut Rewriter,
        repeat: &Loop,
        params: &[Value],
        on: Value,
    ) -> (Vec<Value>, Value) {
        rewriter.bind_all(&repeat.params, params);
        let next = self.for_some(rewriter, &repeat.body, on);
        let (again, b) = (rewriter.value(repeat.again), &mut rewriter.new);
        (choose(b, on, &next, params), b.and(on, again))
    }

    fn until_all_are_done(&self, rewriter: &mut Rewriter, repeat: &Loop, on: Value) -> Vec<Value> {
        let open = rewriter.open_loop(repeat, &[on]);
        let (&on, own) = open.params.split_last().expect("one was added");
        let ((mut yields, goes_on), b) = (self.round(rewriter, repeat, own, on), &mut rewriter.new);
        yields.push(goes_on);
        let again = b.inst(Op::Vote, Type::BOOL, &[goes_on]);
        let mut results = b.end_loop(open, yields, again, repeat.kind);
        results.pop();
        results
    }
}

fn choose(b: &mut Builder, condition: Value, then: &[Value], otherwise: &[Value]) -> Vec<Value> {
    then.iter().zip(otherwise).map(|(&x, &y)| b.select(condition, x, y)).collect()
}
