//! The chunks of a kernel with barriers or local memory: one group each.
//!
//! One QPU runs the whole group, so each stage is a loop over its batches, and a barrier is only the
//! end of one such loop. A parked value that differs between items needs a register for each batch.
//! Those are kept as a queue that turns once in each loop, if there are few enough, and otherwise
//! in rows of the VPM or of memory.

use std::collections::{BTreeMap, BTreeSet};

use cranelift_entity::EntitySet;

use super::super::emit::{Emit, IntoValue, LANES};
use super::super::item::Item;
use super::super::ports::{Extent, Home};
use super::Writer;
use super::batch::Batch;
use super::chunks::{ChunkAxis, for_each_chunk};
use super::versions::Cursors;
use crate::analysis::affine::{Affines, Atom};
use crate::analysis::conditions::common_facts;
use crate::analysis::sites::{Site, sites};
use crate::analysis::uses::for_each_inst;
use crate::interface::MAX_GROUP_ITEMS;
use crate::ir::Assumptions;
use crate::ir::ScalarOp::{Add, Mul, Mul24, SLt, SMax, SMin, Shl, Sub, UDiv, ULe, UShr};
use crate::ir::words::{from_word, to_word};
use crate::ir::{Body, Builder, Expr, Id, Loop, LoopKind, Node, Op, Type, Value, Variable};
use crate::mapping::Replica;
use crate::stages::{Flow, Spot, Stage, StageGraph, guards};

/// The registers that the queues may take.
const QUEUE_REGISTERS: u32 = 32;
/// The batches of a small group.
const FEW_BATCHES: u32 = 4;

/// The groups that a variant serves.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Groups {
    /// Those of so few batches that the parked values fit in registers.
    Small,
    Any,
}

impl Groups {
    pub fn worth_a_variant(item: &Item, graph: &StageGraph) -> Vec<Self> {
        let gains = item.assumptions.allowed
            && item.function.expressions.known(item.layout.batches).is_none()
            && (1..=QUEUE_REGISTERS / FEW_BATCHES).contains(&varying_spots(graph));
        if gains { vec![Self::Small, Self::Any] } else { vec![Self::Any] }
    }
}

fn varying_spots(graph: &StageGraph) -> u32 {
    graph.spots().iter().filter(|spot| !graph.same.is_uniform(spot.0)).count() as u32
}

enum SpotStorage {
    /// One value for the whole group.
    Single(Variable),
    /// One for each batch, with the current batch's at the front.
    Queue(Vec<Variable>),
    /// A row for each batch.
    Rows(Home),
}

struct Group<'w, 'a> {
    writer: &'w mut Writer<'a>,
    graph: &'w StageGraph<'w>,
    sites: Vec<Site<'w>>,
    replica: Replica<'a>,
    parking: BTreeMap<Spot, SpotStorage>,
    cursors: Cursors,
    /// The length of the queues, if there are any.
    queue: Option<u32>,
    size: [Expr; 3],
    /// The group's id along each of the range's axes.
    position: Vec<Value>,
}

impl Emit for Group<'_, '_> {
    fn builder(&mut self) -> &mut Builder {
        &mut self.writer.b
    }
}

/// Writes the loop over the groups, and returns how many there are.
pub fn write(
    writer: &mut Writer,
    graph: &StageGraph,
    size: [Expr; 3],
    groups: Groups,
    assumptions: &mut Assumptions,
) -> Expr {
    let (item, varying) = (writer.item, varying_spots(graph));
    let (b, layout) = (&mut writer.b, &mut writer.layout);
    let known = b.cpu().known(layout.batches);
    let small = groups == Groups::Small
        && assumptions.assume(b.cpu().calc(ULe, layout.batches, FEW_BATCHES));
    let most =
        known.map_or(if small { FEW_BATCHES } else { MAX_GROUP_ITEMS / LANES }, |n| n as u32);
    let queue = (most == 1 || varying * most <= QUEUE_REGISTERS).then_some(most);
    let mut park = |spot: Spot| match queue {
        _ if graph.same.is_uniform(spot.0) => SpotStorage::Single(b.variable(Type::I32)),
        Some(length) => SpotStorage::Queue((0..length).map(|_| b.variable(Type::I32)).collect()),
        None => SpotStorage::Rows(layout.row_for_each_batch(b.cpu(), assumptions)),
    };
    let parking = graph.spots().into_iter().map(|spot| (spot, park(spot))).collect();

    let chunk_axis = |&axis: &_| {
        let axis = axis as usize;
        ChunkAxis {
            chunks: b.cpu().calc(UDiv, item.domain.extent[axis], size[axis]),
            unit: b.cpu().int(1),
        }
    };
    let chunk_axes: Vec<_> = item.domain.axes.iter().map(chunk_axis).collect();
    let cursors = Cursors::new(writer);
    for_each_chunk(writer, &chunk_axes, |writer, position| {
        cursors.start_group(&mut writer.b);
        let (replica, position) = (Replica::new(&item.function), position.to_vec());
        Group {
            writer,
            graph,
            sites: sites(graph.function),
            replica,
            parking,
            cursors,
            queue,
            size,
            position,
        }
        .steps(&graph.steps);
    })
}

impl Group<'_, '_> {
    fn steps(&mut self, steps: &[Flow]) {
        for step in steps {
            match step {
                Flow::Shared(value) => {
                    // It reads no id but the group's.
                    let (zero, active) = (self.writer.b.int(0), self.writer.b.bool(true));
                    let extent = Extent::Line { items: zero };
                    let batch = Batch { ids: self.group_ids(), active, index: zero, extent };
                    batch.copy(self.writer, &mut self.replica, &[Node::Inst(*value)]);
                }
                Flow::Stage(stage) => self.stage(stage),
                Flow::If(branch, arms) => {
                    let condition = self.outside(branch.condition);
                    let then = self.arm(&arms[0], &branch.then, &branch.results);
                    let otherwise = self.arm(&arms[1], &branch.otherwise, &branch.results);
                    self.writer.b.span = branch.span;
                    let results =
                        self.writer.b.push_if(condition, then, otherwise, branch.expected);
                    self.bind_shared(&branch.results, &results);
                }
                Flow::Loop(repeat, steps) => self.iterate(repeat, steps),
            }
        }
    }

    fn arm(&mut self, steps: &[Flow], old: &Body, results: &[Value]) -> Body {
        let enclosing = self.writer.b.begin_body();
        self.steps(steps);
        let yields = self.shared_values(&old.yields, results);
        self.writer.b.end_body(enclosing, yields)
    }

    fn iterate(&mut self, repeat: &Loop, steps: &[Flow]) {
        let inits = self.shared_values(&repeat.inits, &repeat.params);
        let open = self.writer.b.begin_loop(inits);
        self.bind_shared(&repeat.params, &open.params);
        // A parameter's spot holds its next value by the end of the body.
        let early = repeat.params.contains(&repeat.again).then(|| self.outside(repeat.again));
        self.steps(steps);
        let yields = self.shared_values(&repeat.body.yields, &repeat.params);
        let again = early.unwrap_or_else(|| self.outside(repeat.again));
        self.writer.b.span = repeat.span;
        let results = self.writer.b.end_loop(open, yields, again, repeat.kind);
        self.bind_shared(&repeat.results, &results);
    }

    fn shared_values(&mut self, old: &[Value], carriers: &[Value]) -> Vec<Value> {
        let shared = &self.graph.shared;
        let pairs = old.iter().zip(carriers).filter(|&(_, &carrier)| shared.contains(carrier));
        pairs.map(|(&old, _)| self.outside(old)).collect()
    }

    fn bind_shared(&mut self, old: &[Value], new: &[Value]) {
        let shared = old.iter().filter(|&&old| self.graph.shared.contains(old));
        for (&old, &new) in shared.zip(new) {
            self.replica.bind(old, new);
        }
    }

    /// A value for the control flow between stages. All items agree on it, so the first speaks.
    fn outside(&mut self, old: Value) -> Value {
        if !self.graph.parked.contains_key(&old) {
            return self.replica.value(&mut self.writer.b, old);
        }
        let first_batch = self.writer.b.int(0);
        let word = self.read(old, first_batch);
        let word = self.first(word);
        from_word(&mut self.writer.b, word, self.graph.function.ty(old))
    }

    fn stage(&mut self, stage: &Stage) {
        let exports = self.graph.exports(stage);
        let imported = stage.imports.iter().map(|value| self.graph.parked[value]);
        let queues: BTreeSet<Spot> = (imported.chain(exports.iter().map(|export| export.0)))
            .filter(|spot| matches!(self.parking[spot], SpotStorage::Queue(_)))
            .collect();
        let tally = stage.vote.map(|_| {
            let (tally, none) = (self.writer.b.variable(Type::BOOL), self.writer.b.bool(false));
            self.writer.b.set(tally, none);
            tally
        });

        self.cursors.start_stage(self.writer, self.graph.accesses(stage));
        let batches = self.writer.layout.batches;
        // A queue must turn all the way round, even if the group has fewer batches.
        let turns = match self.queue {
            Some(length) if !queues.is_empty() => self.writer.b.cpu().int(length as i32),
            _ if queues.is_empty()
                && exports.iter().all(|it| self.graph.same.is_uniform(it.0.0))
                && tally.is_none() =>
            {
                self.busy_batches(stage)
            }
            _ => batches,
        };
        self.count_to(LoopKind::Batches, turns, |this, index| {
            let exists = if turns == batches || queues.is_empty() {
                this.writer.b.bool(true)
            } else {
                this.emit(SLt, index, batches)
            };
            this.when(exists, Some(true), |this| this.batch(stage, &exports, tally, index));
            for spot in &queues {
                let SpotStorage::Queue(variables) = &this.parking[spot] else { continue };
                let b = &mut this.writer.b;
                let mut values: Vec<_> =
                    variables.iter().map(|&variable| b.get(variable)).collect();
                values.rotate_left(1);
                for (&variable, value) in variables.iter().zip(values) {
                    b.set(variable, value);
                }
            }
        });
        if let Some((vote, tally)) = stage.vote.zip(tally) {
            self.replica.bind(vote, self.writer.b.get(tally));
        }
    }

    /// The batches up to the last in which a guard such as `local_id == 0` lets a stage do anything.
    fn busy_batches(&self, stage: &Stage) -> Expr {
        let (function, e) = (self.graph.function, &self.graph.function.expressions);
        let mut effects = EntitySet::new();
        for_each_inst(&stage.nodes, |value| {
            effects.extend(function[value].op.has_effect().then_some(value))
        });
        let facts =
            common_facts(function, self.sites.iter().filter(|it| effects.contains(it.value)));
        let guards = guards::among(&facts, &mut Affines::new(function));
        let caps: Vec<_> =
            guards.iter().filter_map(|guard| guard.caps(function)).flatten().collect();
        let last = self.writer.item.domain.axes.iter().rev().fold(e.int(0), |outer, &axis| {
            let size = self.size[axis as usize];
            let own = caps.iter().filter(|cap| cap.0 == Atom::Id(Id::Local, axis));
            let last = own.fold(e.calc(Sub, size, 1), |last, cap| e.calc(SMin, last, cap.1));
            e.scale(outer, size, e.calc(SMax, last, 0))
        });
        if caps.is_empty() {
            self.writer.layout.batches
        } else {
            e.calc(Add, e.calc(UDiv, last, LANES), 1)
        }
    }

    /// Runs a stage for one batch. `tally` says whether any item so far has voted.
    fn batch(
        &mut self,
        stage: &Stage,
        exports: &[(Spot, Value)],
        tally: Option<Variable>,
        index: Value,
    ) {
        let (item, batch) = (self.writer.item, self.locate(index));
        for &import in stage.imports.iter() {
            let word = self.read(import, index);
            let value = from_word(&mut self.writer.b, word, item.function.ty(import));
            self.replica.bind(import, value);
        }
        let runs = if item.masks_idle_lanes { batch.active } else { self.writer.b.bool(true) };
        let ballot = stage.vote.map(|vote| item.function[vote].args[0]);
        let outputs: Vec<_> = exports.iter().map(|export| export.1).chain(ballot).collect();
        let values = self.either(runs, Some(true), |this, runs| {
            if runs {
                batch.copy(this.writer, &mut this.replica, &stage.recomputed);
                batch.copy(this.writer, &mut this.replica, &stage.nodes);
            }
            let b = &mut this.writer.b;
            let output = |&old: &Value| match runs {
                true => this.replica.value(b, old),
                false if Some(old) == ballot => b.bool(false),
                false => b.undefined(item.function.ty(old)),
            };
            outputs.iter().map(output).collect()
        });
        if let (Some(tally), Some(&ballot)) = (tally, values.last()) {
            let b = &mut self.writer.b;
            let (before, own) = (b.get(tally), b.any(ballot));
            let after = b.or(before, own);
            b.set(tally, after);
        }
        for (export, value) in exports.iter().zip(values) {
            let (b, vpm) = (&mut self.writer.b, self.writer.vpm);
            let word = to_word(b, value);
            match &self.parking[&export.0] {
                SpotStorage::Single(variable) => {
                    let word = b.first(word);
                    b.set(*variable, word);
                }
                SpotStorage::Queue(variables) => b.set(variables[0], word),
                SpotStorage::Rows(home) => vpm.write_row(b, *home, index, word),
            }
        }
    }

    fn read(&mut self, old: Value, batch: Value) -> Value {
        let b = &mut self.writer.b;
        match &self.parking[&self.graph.parked[&old]] {
            SpotStorage::Single(variable) => b.get(*variable),
            SpotStorage::Queue(variables) => b.get(variables[0]),
            SpotStorage::Rows(home) => self.writer.vpm.read_row(b, *home, batch),
        }
    }

    fn group_ids(&self) -> Vec<(Op, Value)> {
        let axes = self.writer.item.domain.axes.iter();
        axes.zip(&self.position).map(|(&axis, &id)| (Op::Id(Id::Group, axis), id)).collect()
    }

    /// The items of one of the group's batches.
    fn locate(&mut self, index: Value) -> Batch {
        let mut ids = self.group_ids();
        let (axes, b) = (&self.writer.item.domain.axes, &mut self.writer.b);
        let items =
            self.size.iter().fold(b.cpu().int(1), |items, &size| b.cpu().calc(Mul, items, size));
        let is_full = b.cpu().known(items).is_some_and(|items| items % LANES as i32 == 0);
        let (lane, before) = (b.lane_index(), b.emit(Shl, index, LANES.ilog2()));
        let mut rest = b.add(before, lane);
        let (mut active, mut left) = (b.bool(true), LANES.value(b));
        if !is_full {
            let last = b.cpu().calc(Sub, items, 1);
            (active, left) = (b.emit(SLt, rest, items), b.emit(Sub, items, before));
            rest = b.emit(SMin, rest, last);
        }
        for (chunk_axis, &axis) in axes.iter().enumerate() {
            let (size, mut local) = (self.size[axis as usize], rest);
            if chunk_axis + 1 < axes.len() {
                rest = divide_small(b, rest, size);
                let earlier = b.emit(Mul24, rest, size);
                local = b.sub(local, earlier);
            }
            let first = b.emit(Mul, self.position[chunk_axis], size);
            ids.extend([
                (Op::Id(Id::Local, axis), local),
                (Op::Id(Id::Global, axis), b.emit(Add, first, local)),
            ]);
        }
        Batch { ids, active, index, extent: Extent::Line { items: left } }
    }
}

/// The quotient of two numbers that are at most 256, by a 16-bit reciprocal.
fn divide_small(b: &mut Builder, value: Value, divisor: Expr) -> Value {
    const FRACTION_BITS: u32 = 16;
    if b.cpu().known(divisor).is_some_and(|divisor| divisor.count_ones() == 1) {
        return b.emit(UDiv, value, divisor);
    }
    let reciprocal = b.cpu().div_ceil(1 << FRACTION_BITS, divisor);
    let product = b.emit(Mul24, value, reciprocal);
    b.emit(UShr, product, FRACTION_BITS)
}
