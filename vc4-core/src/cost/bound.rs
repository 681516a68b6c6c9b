//! A pessimistic estimate of how long code takes, in instruction times.
//!
//! It assumes that no load hits a cache, and that every other program wants the memory and the
//! DMA engines at the same moment.

use std::cell::OnceCell;

use cranelift_entity::{EntitySet, SecondaryMap};

use super::{LINE_BYTES, to_float};
use crate::analysis::affine::Affines;
use crate::analysis::loops::{Trips, counters, trips};
use crate::analysis::ranges::Ranges;
use crate::analysis::uniformity::Uniformity;
use crate::builtins::{is_legal, legal_prices};
use crate::cost::size::{cost, op_cost};
use crate::ir::ScalarOp::{
    Add, And, FAdd, FMul, FToUSaturating, Mul, Mul24, RawMax, SMax, SMin, Shl, Sub, ULt, UMax, UMin,
};

use crate::ir::{
    Body, Expr, Expressions, Form, Function, Lane, Loop, LoopKind, Memory, Node, Op, Scalar, Term,
    Value, WritePort, for_each_node,
};

const LANES: u32 = crate::isa::LANES as u32;

const BRANCH: u32 = 4;
/// A shader's loop aims the uniform stream anew and waits for it, and keeps its mask and its debt.
const SHADER_TURN: u32 = 6;
/// What a program waits for a load or a DMA when it has the chip to itself.
const LATENCY: u32 = 12;
/// The memory's time for one cache line.
const LINE: u32 = 3;
/// The size of the second-level cache.
const CACHED_BYTES: u32 = 32 << 10;
/// A DMA engine's time for one memory row, and for sixteen.
const SHORT_DMA: u32 = 20;
const LONG_DMA: u32 = 72;
/// A loop of more operations than this overflows the instruction cache, and is this much slower.
const CACHED_OPERATIONS: u32 = 512;
const UNCACHED_SLOWDOWN: f32 = 2.5;

/// `own + shared * programs`. Both are floats, which cannot wrap.
#[derive(Clone, Copy)]
pub struct Time {
    pub own: Expr,
    pub shared: Expr,
}

/// What to do about loops.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Loops {
    /// Count each at its bound, and the target's own short ones at their longest.
    Longest,
    /// Count each at its bound, and give up at one that has none.
    Bounded,
    /// Count each at its bound, or else at what the ranges of its values allow, which may be far more
    /// than it takes.
    Ranged,
    /// Leave them out.
    Skipped,
}

pub struct Clock<'a> {
    affines: Affines<'a>,
    /// How far apart a value's lanes can be, if that is known.
    spreads: SecondaryMap<Value, Option<u32>>,
    erratic: OnceCell<EntitySet<Value>>,
    ranges: OnceCell<Ranges>,
    legal_prices: OnceCell<SecondaryMap<Value, u32>>,
    /// What a round of a loop takes besides its body and its branch.
    turn: u32,
}

impl Time {
    /// As a saturated integer.
    pub fn slots(self, e: &Expressions, programs: impl Term) -> Expr {
        let programs = to_float(e, programs);
        let shared = e.calc(FMul, self.shared, programs);
        let total = e.calc(FAdd, self.own, shared);
        to_integer(e, total)
    }

    fn combine(self, other: Self, mut combine: impl FnMut(Expr, Expr) -> Expr) -> Self {
        Self { own: combine(self.own, other.own), shared: combine(self.shared, other.shared) }
    }
}

pub fn to_integer(e: &Expressions, time: Expr) -> Expr {
    e.op(FToUSaturating, Scalar::I32, &[time])
}

impl<'a> Clock<'a> {
    pub fn new(function: &'a Function) -> Self {
        let (affines, spreads) = (Affines::new(function), spreads(function));
        let (erratic, ranges, legal_prices) = Default::default();
        Self { affines, spreads, erratic, ranges, legal_prices, turn: 0 }
    }

    pub fn for_shader(shader: &'a Function) -> Self {
        Self { turn: SHADER_TURN, ..Self::new(shader) }
    }

    pub fn function(&self) -> &'a Function {
        self.affines.function
    }

    /// The time of one round of a loop.
    pub fn round(&mut self, repeat: &Loop, loops: Loops, e: &Expressions) -> Option<Time> {
        let mut time = self.nodes(&repeat.body.nodes, repeat.kind == LoopKind::Short, loops, e)?;
        time.own = e.calc(FAdd, time.own, self.turn as f32);
        if cost(self.affines.function, &repeat.body.nodes) > CACHED_OPERATIONS {
            let slowdown = UNCACHED_SLOWDOWN.expr(e);
            time.own = e.calc(FMul, time.own, slowdown);
        }
        Some(time)
    }

    /// The time of a whole loop. That over the chunks counts once.
    pub fn whole(&mut self, repeat: &Loop, loops: Loops, e: &Expressions) -> Option<Time> {
        let count = match self.trips(repeat) {
            _ if repeat.kind == LoopKind::Chunks => 1.0.expr(e),
            _ if [LoopKind::Short, LoopKind::Batches].contains(&repeat.kind)
                && loops == Loops::Longest =>
            {
                to_float(e, LANES)
            }
            Some(trips) => e.pick(trips.valid, to_float(e, trips.count), f32::MAX),
            None if loops == Loops::Ranged => {
                let function = self.affines.function;
                let ranges = self.ranges.get_or_init(|| Ranges::of(function));
                ((ranges.last_round(function, repeat)? + 1) as f32).expr(e)
            }
            None => return None,
        };
        let round = self.round(repeat, loops, e)?;
        Some(round.combine(round, |time, _| e.calc(FMul, time, count)))
    }

    /// A loop that runs while any lane wants to is bound by the tests that all lanes share.
    fn trips(&mut self, repeat: &Loop) -> Option<Trips> {
        let test = &self.affines.function[repeat.again];
        let again = if test.op == Op::Lane(Lane::Any) { test.args[0] } else { repeat.again };
        let body = Body { nodes: Vec::new(), yields: repeat.body.yields.clone() };
        let (params, inits) = (repeat.params.clone(), repeat.inits.clone());
        trips(
            &Loop { params, inits, body, again, results: Vec::new(), ..*repeat },
            &mut self.affines,
        )
    }

    /// In the target's own loops, the DMAs of all rounds together have at most 16 memory rows.
    pub fn nodes(
        &mut self,
        nodes: &[Node],
        in_short_loop: bool,
        loops: Loops,
        e: &Expressions,
    ) -> Option<Time> {
        let function = self.affines.function;
        let (mut own, mut shared, mut nested) = (BRANCH, 0u32, Vec::new());
        for node in nodes {
            match node {
                Node::Inst(value) => {
                    let (alone, together) = self.inst(*value, in_short_loop);
                    (own, shared) = (own.saturating_add(alone), shared.saturating_add(together));
                    nested.extend(self.misses(*value, e));
                }
                Node::If(branch) => {
                    let then = self.nodes(&branch.then.nodes, in_short_loop, loops, e)?;
                    let otherwise = self.nodes(&branch.otherwise.nodes, in_short_loop, loops, e)?;
                    nested.push(then.combine(otherwise, |then, otherwise| {
                        match function[branch.condition].op {
                            Op::Launch(condition) => e.pick(condition, then, otherwise),
                            _ if function.form == Form::Lanes => e.calc(RawMax, then, otherwise),
                            // Some lanes may take each.
                            _ => e.calc(FAdd, then, otherwise),
                        }
                    }));
                }
                Node::Loop(_) if loops == Loops::Skipped => {}
                Node::Loop(repeat) => nested.push(self.whole(repeat, loops, e)?),
            }
        }
        let flat = Time { own: to_float(e, own), shared: to_float(e, shared) };
        Some(
            nested.into_iter().fold(flat, |sum, time| sum.combine(time, |a, b| e.calc(FAdd, a, b))),
        )
    }

    /// What a load of a structured function adds if its lanes may be anywhere in a large region.
    fn misses(&mut self, load: Value, e: &Expressions) -> Option<Time> {
        let function = self.affines.function;
        let Op::Load(Memory { region: Some(region), .. }) = function[load].op else { return None };
        self.erratic.get_or_init(|| erratic(function)).contains(function[load].args[0]).then(|| {
            let is_large = e.calc(ULt, CACHED_BYTES, function.region_length(region));
            Time { own: 0.0.expr(e), shared: e.pick(is_large, (LINE * LANES) as f32, 0.0) }
        })
    }

    fn inst(&self, value: Value, in_short_loop: bool) -> (u32, u32) {
        let data = &self.affines.function[value];
        match data.op {
            Op::Fetch | Op::OrderedFetch | Op::ClampedFetch(_) => {
                let lines =
                    self.spreads[data.args[0]].map_or(LANES, |spread| spread / LINE_BYTES + 1);
                (LATENCY, LINE * lines.min(LANES))
            }
            Op::Load(_) => (LATENCY, 0),
            Op::Write(WritePort::LoadAddress) => (LATENCY, SHORT_DMA),
            Op::Write(WritePort::StoreAddress) => {
                (LATENCY, if in_short_loop { SHORT_DMA } else { LONG_DMA })
            }
            Op::Write(WritePort::ReadSetup) => (BRANCH + 1, 0),
            Op::Write(WritePort::Vpm) => (1, LINE),
            Op::Scalar(op) if !is_legal(op) => {
                let prices = || legal_prices(self.affines.function, price);
                (self.legal_prices.get_or_init(prices)[value], 0)
            }
            op => (price(op), 0),
        }
    }
}

/// An operation that is more than an instruction is dearer than the optimiser takes it to be.
fn price(op: Op) -> u32 {
    (2 * op_cost(op)).saturating_sub(1)
}

/// The values that come from memory, or that a loop carries other than by counting.
fn erratic(function: &Function) -> EntitySet<Value> {
    let mut erratic = EntitySet::with_capacity(function.values.len());
    for_each_node(function.nodes(), &mut |node| match node {
        Node::Inst(value) => {
            let data = &function[*value];
            if matches!(data.op, Op::Load(_)) || data.args.iter().any(|&arg| erratic.contains(arg))
            {
                erratic.insert(*value);
            }
        }
        Node::If(branch) => erratic.extend(branch.results.iter().copied()),
        Node::Loop(repeat) => {
            let counters = counters(function, repeat);
            let is_erratic = |param: &Value| {
                let counter = counters.iter().find(|counter| counter.param == *param);
                counter.is_none_or(|it| erratic.contains(it.init) || erratic.contains(it.step))
            };
            let params: Vec<_> = repeat.params.iter().copied().filter(is_erratic).collect();
            erratic.extend(params.into_iter().chain(repeat.results.iter().copied()));
        }
    });
    erratic
}

fn spreads(function: &Function) -> SecondaryMap<Value, Option<u32>> {
    let uniformity = Uniformity::of(function);
    let mut spreads: SecondaryMap<Value, Option<u32>> = SecondaryMap::new();
    for value in function.values.keys().filter(|&value| uniformity.is_uniform(value)) {
        spreads[value] = Some(0);
    }
    for_each_node(function.nodes(), &mut |node| match node {
        Node::Inst(value) if spreads[*value].is_none() => {
            let data = &function[*value];
            let pair = || spreads[data.args[0]].zip(spreads[data.args[1]]);
            let factor = || u32::try_from(function.constant(data.args[1])?).ok();
            spreads[*value] = match data.op {
                Op::Lane(Lane::Index) => Some(LANES - 1),
                Op::Lane(Lane::Coordinate) => spreads[data.args[0]],
                Op::Scalar(Add | Sub) => pair().and_then(|(a, b)| a.checked_add(b)),
                Op::Scalar(SMin | SMax | UMin | UMax) => pair().map(|(a, b)| a.max(b)),
                Op::Scalar(Mul | Mul24) => {
                    pair().zip(factor()).and_then(|((a, _), by)| a.checked_mul(by))
                }
                Op::Scalar(Shl) => {
                    pair().zip(factor()).and_then(|((a, _), by)| a.checked_mul(1 << (by % 32)))
                }
                Op::Scalar(And) => factor(),
                _ => None,
            };
        }
        Node::Loop(repeat) => {
            for counter in counters(function, repeat) {
                spreads[counter.param] = spreads[counter.init];
            }
        }
        _ => {}
    });
    spreads
}
