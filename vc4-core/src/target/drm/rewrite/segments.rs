//! Divides a long run of stores into *segments*, of which a pixel runs only the one with its word.
//!
//! ```text
//! v = f(v); store 0, v                  segment { v = f(v); v = g(v); store shared, v }
//! v = g(v); store 1, v       =>         segment { v = f(v); store 0, v; v = g(v); store 1, v }
//! v = h(v); store 2, v                  segment { v = h(load shared); store 2, v }
//! ```
//!
//! A segment has the code that its stores need and no earlier one does. It takes the rest from a
//! pass before, or computes it again if that is cheap. With about the root of `n` segments for `n`
//! words, an item's work falls from `n * n` to `n` times that root.
//!
//! A segment is an `If` on [`Lane::Segment`], and the pass's shader puts its own test there.
//! Segments nest as a tree, so a pixel makes few tests. The runtime gives each row of the frame
//! whole cells, so the pixels of a batch mostly want one segment.
//!
//! Needs: loads that see no store.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::slice::from_ref;

use cranelift_entity::{EntitySet, SecondaryMap};

use super::parking::{CountedBody, Parked, ParkedWords, repeatedly};
use crate::analysis::affine::Affines;
use crate::analysis::sites::sites;
use crate::analysis::uses::{all_operands, contains};
use crate::binary::drm::LEAST_SEGMENTED_STORES;
use crate::cost::size::{cheaper_than_parking, cost};
use crate::ir::ScalarOp::{Sub, ULe};
use crate::ir::{
    Builder, Function, If, Lane, Node, Op, Region, Rewriter, Type, Value, WithoutEffects,
};

const STORES_IN_A_SEGMENT: [usize; 5] = [4, 8, 16, 32, 64];
const FAN_OUT: usize = 4;
/// The operations that test for a segment and jump over it.
const TEST: u64 = 8;

/// Divides the runs in which a word would then take far fewer operations than `word_cost`.
/// `is_later_epoch` tells the regions that another pass of the stage must fill first.
pub fn divide_into_segments(
    stage: &Function,
    word_cost: u32,
    is_later_epoch: impl Fn(Region) -> bool,
) -> Option<Parked> {
    repeatedly(stage, |stage| {
        let (sites, mut affines) = (sites(stage), Affines::new(stage));
        let mut seen = Vec::new();
        for store in sites.iter().filter(|site| !site.is_load()) {
            for depth in 0..=store.path.len() {
                if seen.contains(&store.path[..depth].last()) {
                    continue;
                }
                seen.push(store.path[..depth].last());
                let Some(body) = CountedBody::around(store, depth, &mut affines) else { break };
                // The shared values would be drawn before the pass that they need.
                if contains(stage, body.nodes, |op| op.region().is_some_and(&is_later_epoch)) {
                    continue;
                }
                let run = StoreRun::of(stage, body.nodes);
                if let Some(division) = run.and_then(|run| run.best_division(word_cost)) {
                    return Some(division.write(stage, &body));
                }
            }
        }
        None
    })
}

pub fn is_segment(function: &Function, branch: &If) -> bool {
    function[branch.condition].op == Op::Lane(Lane::Segment)
}

/// A segment's test: whether a number is one from `first` to `last`.
pub fn lies_within(b: &mut Builder, number: Value, [first, last]: [u32; 2]) -> Value {
    let from_first = b.op_with(Sub, number, first.into());
    b.op_with(ULe, from_first, (last - first).into())
}

/// A body with many stores. Its nodes go by their places in it.
struct StoreRun {
    /// The nodes that are stores, or hold some.
    stores: Vec<usize>,
    /// For each node, the values that it takes from the others, and their nodes.
    operands: Vec<Vec<(Value, usize)>>,
    is_cheap: Vec<bool>,
    cost: u64,
}

struct Division {
    segments: Vec<Segment>,
    /// Each value that a later segment loads, with its word.
    shared: BTreeMap<Value, i32>,
}

/// Its nodes, each with the shared values that it is the first to need.
type Segment = BTreeMap<usize, Vec<Value>>;

impl StoreRun {
    fn of(stage: &Function, nodes: &[Node]) -> Option<Self> {
        let stores: Vec<_> = (0..nodes.len())
            .filter(|&place| contains(stage, from_ref(&nodes[place]), Op::has_effect))
            .collect();
        let is_divided = nodes.iter().any(|it| matches!(it, Node::If(it) if is_segment(stage, it)));
        if stores.len() < LEAST_SEGMENTED_STORES as usize || is_divided {
            return None;
        }
        let mut places = SecondaryMap::<Value, Option<usize>>::new();
        let (mut operands, mut costs) = (Vec::new(), Vec::new());
        for (place, node) in nodes.iter().enumerate() {
            let own = all_operands(stage, node).into_iter();
            operands.push(own.filter_map(|value| Some((value, places[value]?))).collect());
            let of_operand = |value: Value| places[value].map_or(Some(0), |place| costs[place]);
            costs.push(match *node {
                Node::Inst(it) => cheaper_than_parking(stage, it, &EntitySet::new(), of_operand),
                _ => None,
            });
            node.results().iter().for_each(|&result| places[result] = Some(place));
        }
        let is_cheap = costs.iter().map(Option::is_some).collect();
        Some(Self { stores, operands, is_cheap, cost: cost(stage, nodes).into() })
    }

    fn best_division(&self, word_cost: u32) -> Option<Division> {
        // A stored word runs a segment. A shared one runs the whole body, unless there are so many
        // that they are divided in their turn.
        let cost = |Division { segments, shared }: &Division| {
            let is_divided = shared.len() >= 2 * LEAST_SEGMENTED_STORES as usize;
            let bodies = if is_divided { 3 * shared.len().isqrt() } else { shared.len() };
            bodies as u64 * self.cost / self.stores.len() as u64
                + self.cost / segments.len() as u64
                + TEST * FAN_OUT as u64 * u64::from(segments.len().ilog(FAN_OUT) + 1)
        };
        let best =
            STORES_IN_A_SEGMENT.into_iter().map(|size| self.divide(size)).min_by_key(cost)?;
        (4 * cost(&best) < 3 * self.cost.min(word_cost.into())).then_some(best)
    }

    fn divide(&self, stores_in_each: usize) -> Division {
        let (mut segments, mut shared) = (Vec::new(), BTreeMap::new());
        let mut is_taken = vec![false; self.operands.len()];
        for stores in self.stores.chunks(stores_in_each) {
            let (mut own, mut pending) = (BTreeSet::new(), stores.to_vec());
            while let Some(place) = pending.pop() {
                if own.insert(place) {
                    let sources = self.operands[place].iter().map(|operand| operand.1);
                    pending.extend(sources.filter(|&it| !is_taken[it] || self.is_cheap[it]));
                }
            }
            let (mut segment, mut loaded) = (Segment::new(), EntitySet::new());
            for &place in &own {
                let loads = segment.entry(place).or_default();
                for &(value, source) in &self.operands[place] {
                    if !own.contains(&source) && loaded.insert(value) {
                        let word = shared.len() as i32;
                        shared.entry(value).or_insert(word);
                        loads.push(value);
                    }
                }
                is_taken[place] = true;
            }
            segments.push(segment);
        }
        Division { segments, shared }
    }
}

impl Division {
    fn write(&self, stage: &Function, body: &CountedBody) -> Parked {
        body.rewrite(stage, |rewriter, parking| {
            let words = self.shared.len() as u32;
            let parked =
                (words > 0).then(|| parking.declare(&mut rewriter.new, "shared values", words));
            if let Some(parked) = parked {
                in_a_segment(rewriter, |rewriter| self.write_shared(rewriter, body.nodes, parked));
            }
            self.write_tree(rewriter, body.nodes, parked, 0..self.segments.len());
            // For the code after the body.
            rewriter.nodes(&mut WithoutEffects, body.nodes);
        })
    }

    fn write_shared(&self, rewriter: &mut Rewriter, nodes: &[Node], parked: ParkedWords) {
        for node in nodes {
            rewriter.nodes(&mut WithoutEffects, from_ref(node));
            for &result in node.results() {
                if let Some(&word) = self.shared.get(&result) {
                    let (word, value) = (rewriter.new.int(word), rewriter.value(result));
                    parked.store(&mut rewriter.new, word, value);
                }
            }
        }
    }

    fn write_tree(
        &self,
        rewriter: &mut Rewriter,
        nodes: &[Node],
        parked: Option<ParkedWords>,
        all: Range<usize>,
    ) {
        let in_each = all.len().div_ceil(FAN_OUT);
        for first in all.clone().step_by(in_each) {
            in_a_segment(rewriter, |rewriter| match first..all.end.min(first + in_each) {
                part if part.len() > 1 => self.write_tree(rewriter, nodes, parked, part),
                _ => self.write_segment(rewriter, nodes, parked, &self.segments[first]),
            });
        }
    }

    fn write_segment(
        &self,
        rewriter: &mut Rewriter,
        nodes: &[Node],
        parked: Option<ParkedWords>,
        segment: &Segment,
    ) {
        for (&place, loads) in segment {
            for (&value, parked) in loads.iter().zip(parked.into_iter().cycle()) {
                let word = rewriter.new.int(self.shared[&value]);
                let loaded = parked.load(&mut rewriter.new, word, rewriter.old.ty(value));
                rewriter.bind(value, loaded);
            }
            rewriter.nodes(&mut (), from_ref(&nodes[place]));
        }
    }
}

fn in_a_segment(rewriter: &mut Rewriter, build: impl FnOnce(&mut Rewriter)) {
    let is_wanted = rewriter.new.inst(Op::Lane(Lane::Segment), Type::BOOL, &[]);
    let open = rewriter.new.begin_if(is_wanted, None);
    build(rewriter);
    rewriter.new.end_if(open, Vec::new(), Vec::new());
}
