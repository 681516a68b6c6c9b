//! Finds the local memory that a TMU can read.
//!
//! A TMU gathers 16 words in one instruction, where the VPM takes a round for each pattern, but it
//! must not have seen their cache lines before. So a region that no stage both loads and stores
//! gets *versions*: once it has been read, the next store goes to a copy at addresses that this
//! launch has never used. The copy is skipped if the group overwrites it all.

use std::collections::BTreeMap;

use super::super::emit::ROW_BYTES;
use crate::analysis::affine::Affines;
use crate::analysis::loops::trips;
use crate::analysis::uses::contains;
use crate::binary::firmware::FRESH_BYTES;
use crate::interface::MAX_LOCAL_BYTES;
use crate::ir::Assumptions;
use crate::ir::ScalarOp::{Add, And, Eq, Mul, Or, ULt, UMin};
use crate::ir::{Expr, Expressions, Node, Op, Region, Type, Value};
use crate::stages::{Domain, Flow, Stage, StageGraph};

/// Counts of versions saturate here, where no region fits any more and no product wraps.
const TOO_MANY: u32 = 1 << 14;
const _: () = assert!(TOO_MANY * ROW_BYTES >= FRESH_BYTES && MAX_LOCAL_BYTES <= TOO_MANY);

#[derive(Clone, Copy, Debug)]
pub struct Versions {
    pub rows: Expr,
    /// From one version to the next. A spare row keeps a read-ahead off the next one.
    pub stride: Expr,
    /// Whether each stage that stores to the region fills it.
    pub refilled: Expr,
}

/// What the stages so far do with a region.
struct History {
    was_read: bool,
    /// How many versions a group can need.
    count: Expr,
    refilled: Expr,
}

struct Walk<'a> {
    graph: &'a StageGraph<'a>,
    affines: Affines<'a>,
    e: &'a Expressions,
    domain: &'a Domain,
    lengths: &'a BTreeMap<Region, Expr>,
    /// The regions that still qualify.
    histories: BTreeMap<Region, History>,
}

/// The regions that get versions, and the fresh memory that one group can use up.
pub fn find(
    graph: &StageGraph,
    lengths: &BTreeMap<Region, Expr>,
    domain: &Domain,
    assumptions: &mut Assumptions,
) -> (BTreeMap<Region, Versions>, Expr) {
    let (function, e) = (graph.function, &graph.function.expressions);
    let (one, always) = (e.int(1), e.bool(true));
    // An atomic both loads and stores.
    let has_atomic = |region| {
        contains(
            function,
            function.nodes(),
            |op| matches!(op, Op::Atomic(_, it) if it == Some(region)),
        )
    };
    let locals = lengths.keys().filter(|&&region| function.is_local(region) && !has_atomic(region));
    let histories = locals
        .map(|&region| (region, History { was_read: false, count: one, refilled: always }))
        .collect();
    let mut walk = Walk { graph, affines: Affines::new(function), e, domain, lengths, histories };
    walk.steps(&graph.steps, Some(one));

    let Walk { e, histories, .. } = walk;
    let (mut versions, mut total) = (BTreeMap::new(), e.int(0));
    for (region, History { count, refilled, .. }) in histories {
        let rows = e.div_ceil(lengths[&region], ROW_BYTES);
        let stride = e.scale(rows, ROW_BYTES, ROW_BYTES);
        let with_it = e.scale(count, stride, total);
        let fits = e.calc(ULt, with_it, FRESH_BYTES);
        if assumptions.assume(fits) {
            versions.insert(region, Versions { rows, stride, refilled });
            total = with_it;
        }
    }
    (versions, total)
}

impl Walk<'_> {
    /// Some steps that run at most `times` times for a group.
    fn steps(&mut self, steps: &[Flow], times: Option<Expr>) {
        for step in steps {
            match step {
                Flow::Shared(_) => {}
                Flow::Stage(stage) => self.stage(stage, times),
                Flow::If(_, arms) => arms.iter().for_each(|arm| self.steps(arm, times)),
                Flow::Loop(repeat, body) => {
                    let inner =
                        times.zip(trips(repeat, &mut self.affines)).map(|(times, trips)| {
                            let count = self.e.calc(UMin, trips.count, TOO_MANY);
                            let count = self.e.pick(trips.valid, count, TOO_MANY);
                            let product = self.e.calc(Mul, times, count);
                            self.e.calc(UMin, product, TOO_MANY)
                        });
                    self.steps(body, inner);
                }
            }
        }
    }

    fn stage(&mut self, stage: &Stage, times: Option<Expr>) {
        let accesses = self.graph.accesses(stage);
        for &(region, writes) in &accesses {
            let Some(mut history) = self.histories.remove(&region) else { continue };
            let reads = accesses.contains(&(region, false));
            history.was_read |= reads;
            if writes {
                let Some(times) = times.filter(|_| !reads) else { continue };
                if history.was_read || self.e.known(times) != Some(1) {
                    let (count, fills) =
                        (self.e.calc(Add, history.count, times), self.fills(&stage.nodes, region));
                    history.count = self.e.calc(UMin, count, TOO_MANY);
                    history.refilled = self.e.calc(And, history.refilled, fills);
                }
            }
            self.histories.insert(region, history);
        }
    }

    /// Whether the group surely stores to all of a region: each item a piece, in the order of its
    /// local ids or the reverse.
    fn fills(&mut self, nodes: &[Node], region: Region) -> Expr {
        let (function, e) = (self.affines.function, self.e);
        let store = |node: &Node| match *node {
            Node::Inst(value) => match function[value].op {
                Op::Store(memory) if memory.region == Some(region) => {
                    Some((value, memory.access.bytes(Type::I32)))
                }
                _ => None,
            },
            _ => None,
        };
        let stores: Vec<(Value, u32)> = nodes.iter().filter_map(store).collect();
        let (mut piece, mut terms) = (0, None);
        for (store, bytes) in stores {
            let form = self.affines.of(function[store].args[0]);
            let form = self.domain.restrict(&form, e);
            if e.known(form.constant) == Some(piece)
                && *terms.get_or_insert(form.terms.clone()) == form.terms
            {
                piece += bytes as i32;
            }
        }
        let (axes, never) = (&self.domain.axes, e.bool(false));
        let (Some(terms), Some(size)) =
            (terms.filter(|terms| terms.len() == axes.len()), self.domain.group)
        else {
            return never;
        };
        [axes.clone(), axes.iter().rev().copied().collect()].into_iter().fold(
            never,
            |either, order| {
                let (mut dense, mut step) = (e.bool(true), e.int(piece));
                for axis in order {
                    let own = terms.iter().find(|term| term.0 == self.domain.inner_id(axis));
                    let follows = own.map_or(never, |term| e.calc(Eq, term.1, step));
                    (dense, step) =
                        (e.calc(And, dense, follows), e.calc(Mul, step, size[axis as usize]));
                }
                let all = e.calc(Eq, step, self.lengths[&region]);
                let fills = e.calc(And, dense, all);
                e.calc(Or, either, fills)
            },
        )
    }
}
