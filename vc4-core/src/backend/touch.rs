//! Part of `prefetch`: has a TMU bring into the cache what the uniform stream is going to read.
//!
//! ```text
//! loop p {                                   loop p {
//!     a0..a7 = fetch p..p + 28                   t = fetch p + 28 + [0, n, 2n, ...]
//!     b0..b7 = fetch p + n..p + n + 28    =>     a0..a6 = fetch p..p + 24;  a7 = first_lane t
//!     ...                                        b0..b7 = fetch p + n..p + n + 28
//! ```
//!
//! The stream reads only two words ahead, so a QPU waits for each line that it takes from memory.
//! One fetch has a lane for the last word of each stretch, and moves an iteration ahead with the rest.
//! A stretch that is longer than a cache line counts as one for each line.
//!
//! Needs and leaves: the lanes form.

use std::collections::BTreeMap;

use cranelift_entity::SecondaryMap;

use crate::analysis::affine::Affines;
use crate::analysis::uniformity::Uniformity;
use crate::cost::crowds_the_caches;
use crate::ir::polynomial::{self, split_constant};
use crate::ir::words::WORD_BYTES;
use crate::ir::{
    Expr, Function, Lane, Node, Op, Rewrite, Rewriter, ScalarOp, Type, Value, for_each_node,
};
use crate::isa::LANES;

/// Fewer stretches than this wait too seldom, and shorter ones do not come through the stream.
const FEWEST_STRETCHES: usize = 4;
const FEWEST_WORDS: usize = 4;
const LINE_WORDS: usize = 16;

/// `None` if no loop reads many stretches.
pub fn opt_touch(function: &Function, uniformity: &Uniformity) -> Option<Function> {
    let (mut affines, mut plans) = (Affines::new(function), Vec::new());
    for_each_node(function.nodes(), &mut |node| {
        if let Node::Loop(repeat) = node {
            plans.extend(plan(&mut affines, uniformity, &repeat.body.nodes));
        }
    });
    plans.first()?;
    let (mut rewriter, mut pass) = (Rewriter::new(function), Touches(SecondaryMap::new()));
    for (leader, distances) in plans {
        let b = &mut rewriter.new;
        let (lane, mut spread) = (b.lane(Lane::Index, &[]), b.int(0));
        for (index, distance) in (1..).zip(distances) {
            let (is_here, distance) = (b.op_with(ScalarOp::Eq, lane, index), b.launch(distance));
            spread = b.select(is_here, distance, spread);
        }
        pass.0[leader] = Some(spread);
    }
    rewriter.nodes(&mut pass, function.nodes());
    Some(rewriter.new.finish())
}

/// The last fetch of a body's first stretch, and how far on those of the others are.
fn plan(
    affines: &mut Affines,
    uniformity: &Uniformity,
    body: &[Node],
) -> Option<(Value, Vec<Expr>)> {
    let (function, e) = (affines.function, &affines.function.expressions);
    let mut families: BTreeMap<_, BTreeMap<_, (Value, Expr)>> = BTreeMap::new();
    let mut varying = Vec::new();
    for node in body {
        let &Node::Inst(value) = node else { return None };
        if function[value].op != Op::Fetch {
            continue;
        }
        let form = affines.of(function[value].args[0]);
        if uniformity.is_uniform(value) {
            let family = families.entry(form.terms).or_default();
            family.insert(split_constant(e, form.constant), (value, form.constant));
        } else {
            varying.push(form.constant);
        }
    }
    let words = Vec::from_iter(families.into_values().max_by_key(BTreeMap::len)?);
    let stretches = words.chunk_by(|(a, _), (b, _)| a.0 == b.0 && b.1.abs_diff(a.1) <= WORD_BYTES);
    let long = stretches.filter(|stretch| stretch.len() >= FEWEST_WORDS);
    let lines = long.flat_map(|stretch| stretch.rchunks(LINE_WORDS));
    let mut ends: Vec<_> = lines.map(|line| line[line.len() - 1].1).collect();
    ends.sort();
    ends.truncate(LANES);
    let (&(leader, start), others) =
        ends.split_first().filter(|_| ends.len() >= FEWEST_STRETCHES)?;
    // Where the stretches and the lanes' own loads all crowd a few sets of the cache, touching only
    // adds to memory's work.
    let pitches = [(*varying.get(1)?, varying[0]), (others[0].1, start)];
    let crowded = e.all(pitches.map(|(a, b)| crowds_the_caches(e, polynomial::sub(e, a, b))));
    (e.constant(crowded) != Some(1)).then_some(())?;
    let distance = |end: &(Value, Expr)| e.pick(crowded, 0, polynomial::sub(e, end.1, start));
    Some((leader, others.iter().map(distance).collect()))
}

/// For each fetch that becomes a touch, what its lanes add to its address.
struct Touches(SecondaryMap<Value, Option<Value>>);

impl Rewrite for Touches {
    fn inst(&mut self, rewriter: &mut Rewriter, value: Value) -> Value {
        let Some(spread) = self.0[value] else { return rewriter.copy_inst(value) };
        let (address, b) = (rewriter.args(value)[0], &mut rewriter.new);
        let addresses = b.add(address, spread);
        let words = b.inst(Op::Fetch, Type::I32, &[addresses]);
        b.lane(Lane::First, &[words])
    }
}
