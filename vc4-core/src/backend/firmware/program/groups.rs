//! The chunks of a kernel with barriers or local memory: one group each, run as a loop over its
//! batches for each [segment](super::segments).
//!
//! A cell that differs between items needs a register for each batch. Those are kept as a queue
//! that turns once in each loop, if there are few enough, and otherwise in rows of the VPM or of
//! memory.

use std::collections::{BTreeMap, BTreeSet};

use super::super::emit::{Emit, LANES, Operand};
use super::super::item::Assumptions;
use super::super::ports::{Extent, Home};
use super::Writer;
use super::batch::{Batch, Replica};
use super::chunks::{Dial, for_each_chunk};
use super::segments::{Segment, Segments, Step};
use super::versions::Cursors;
use crate::interface::MAX_GROUP_ITEMS;
use crate::ir::ScalarOp::{Add, Mul, Mul24, SLt, SMin, Shl, Sub, UDiv, ULe, UShr};
use crate::ir::{Body, Builder, Expr, Id, Loop, LoopKind, Node, Op, Type, Value, Variable};

/// The registers that the queues may take.
const QUEUE_REGISTERS: u32 = 32;
/// The batches of a small group.
const FEW_BATCHES: u32 = 4;

enum Cell {
    /// One value for the whole group.
    Single(Variable),
    /// One for each batch, with the current batch's at the front.
    Queue(Vec<Variable>),
    /// A row for each batch.
    Rows(Home),
}

struct Group<'w, 'a> {
    writer: &'w mut Writer<'a>,
    segments: &'w Segments<'a>,
    replica: Replica<'a>,
    cells: BTreeMap<Value, Cell>,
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

/// Writes the loop over the groups. Returns how many there are, and whether they must be small.
pub(super) fn write(
    writer: &mut Writer,
    size: [Expr; 3],
    try_small: bool,
    assumptions: &mut Assumptions,
) -> (Expr, bool) {
    let item = writer.item;
    let segments = &Segments::of(&item.function);
    let names: BTreeSet<Value> = segments.cells.values().copied().collect();
    let varying = names.iter().filter(|&&name| !segments.same.is_uniform(name)).count() as u32;

    let (b, layout) = (&mut writer.b, &mut writer.layout);
    let (known, few) =
        (b.cpu().known(layout.batches), b.cpu().calc(ULe, layout.batches, FEW_BATCHES));
    let small = try_small
        && known.is_none()
        && (1..=QUEUE_REGISTERS / FEW_BATCHES).contains(&varying)
        && assumptions.assume(b.cpu(), few);
    let most =
        known.map_or(if small { FEW_BATCHES } else { MAX_GROUP_ITEMS / LANES }, |n| n as u32);
    let queue = (most == 1 || varying * most <= QUEUE_REGISTERS).then_some(most);
    let mut cell = |name: Value| match queue {
        _ if segments.same.is_uniform(name) => Cell::Single(b.variable(Type::I32)),
        Some(length) => Cell::Queue((0..length).map(|_| b.variable(Type::I32)).collect()),
        None => Cell::Rows(layout.for_each_batch(b.cpu(), 1, assumptions)),
    };
    let cells = names.into_iter().map(|name| (name, cell(name))).collect();

    let dial = |&axis: &_| {
        let axis = axis as usize;
        Dial { chunks: b.cpu().calc(UDiv, item.space.extent[axis], size[axis]), unit: 1 }
    };
    let dials: Vec<_> = item.space.axes.iter().map(dial).collect();
    let cursors = Cursors::new(writer);
    let groups = for_each_chunk(writer, &dials, |writer, position| {
        cursors.start_group(&mut writer.b);
        let (replica, position) = (Replica::new(&item.function), position.to_vec());
        Group { writer, segments, replica, cells, cursors, queue, size, position }
            .steps(&segments.steps);
    });
    (groups, small)
}

impl Group<'_, '_> {
    fn steps(&mut self, steps: &[Step]) {
        for step in steps {
            match step {
                Step::Shared(value) => {
                    // It reads no id but the group's.
                    let (zero, active) = (self.writer.b.int(0), self.writer.b.bool(true));
                    let extent = Extent::Line { items: zero };
                    let batch = Batch { ids: self.group_ids(), active, index: zero, extent };
                    self.replica.nodes(self.writer, &batch, &[Node::Inst(*value)]);
                }
                Step::Segment(segment) => self.segment(segment),
                Step::If(branch, arms) => {
                    let condition = self.outside(branch.condition);
                    let then = self.arm(&arms[0], &branch.then, &branch.results);
                    let otherwise = self.arm(&arms[1], &branch.otherwise, &branch.results);
                    self.writer.b.span = branch.span;
                    let results =
                        self.writer.b.push_if(condition, then, otherwise, branch.expected);
                    self.bind_shared(&branch.results, &results);
                }
                Step::Loop(repeat, steps) => self.iterate(repeat, steps),
            }
        }
    }

    fn arm(&mut self, steps: &[Step], old: &Body, results: &[Value]) -> Body {
        let enclosing = self.writer.b.begin_body();
        self.steps(steps);
        let yields = self.shared_values(&old.yields, results);
        self.writer.b.end_body(enclosing, yields)
    }

    fn iterate(&mut self, repeat: &Loop, steps: &[Step]) {
        let inits = self.shared_values(&repeat.inits, &repeat.params);
        let params = self.writer.b.loop_params(&inits);
        self.bind_shared(&repeat.params, &params);
        let enclosing = self.writer.b.begin_body();
        // A parameter's cell holds its next value by the end of the body.
        let early = repeat.params.contains(&repeat.again).then(|| self.outside(repeat.again));
        self.steps(steps);
        let yields = self.shared_values(&repeat.body.yields, &repeat.params);
        let again = early.unwrap_or_else(|| self.outside(repeat.again));
        let body = self.writer.b.end_body(enclosing, yields);
        self.writer.b.span = repeat.span;
        let results = self.writer.b.push_loop(params, inits, body, again, repeat.kind);
        self.bind_shared(&repeat.results, &results);
    }

    fn shared_values(&mut self, old: &[Value], carriers: &[Value]) -> Vec<Value> {
        let shared = &self.segments.shared;
        let pairs = old.iter().zip(carriers).filter(|&(_, &carrier)| shared.contains(carrier));
        pairs.map(|(&old, _)| self.outside(old)).collect()
    }

    fn bind_shared(&mut self, old: &[Value], new: &[Value]) {
        let shared = old.iter().filter(|&&old| self.segments.shared.contains(old));
        for (&old, &new) in shared.zip(new) {
            self.replica.bind(old, new);
        }
    }

    /// A value for the control flow between segments. All items agree on it, so the first speaks.
    fn outside(&mut self, old: Value) -> Value {
        if !self.segments.cells.contains_key(&old) {
            return self.replica.value(&mut self.writer.b, old);
        }
        let first_batch = self.writer.b.int(0);
        let word = self.read(old, first_batch);
        let word = self.first(word);
        self.unpack_word(word, self.writer.item.function.ty(old))
    }

    fn segment(&mut self, segment: &Segment) {
        let cells = &self.segments.cells;
        let defined =
            segment.nodes.iter().flat_map(Node::results).filter(|value| cells.contains_key(value));
        let exports: Vec<_> =
            defined.map(|&value| (value, value)).chain(segment.assigns.iter().copied()).collect();
        let touched = segment.imports.iter().chain(exports.iter().map(|export| &export.0));
        let queues: BTreeSet<Value> = touched
            .map(|value| cells[value])
            .filter(|name| matches!(self.cells[name], Cell::Queue(_)))
            .collect();

        self.cursors.start_segment(self.writer, &segment.nodes);
        let batches = self.writer.layout.batches;
        // A queue must turn all the way round, even if the group has fewer batches.
        let turns = match self.queue {
            Some(length) if !queues.is_empty() => self.writer.b.cpu().int(length as i32),
            _ => batches,
        };
        self.count_to(LoopKind::Batches, turns, |this, index| {
            let exists = if turns == batches {
                this.writer.b.bool(true)
            } else {
                this.emit(SLt, index, batches)
            };
            this.when(exists, Some(true), |this| this.batch(segment, &exports, index));
            for name in queues.iter() {
                let Cell::Queue(variables) = &this.cells[name] else { continue };
                let b = &mut this.writer.b;
                let mut values: Vec<_> =
                    variables.iter().map(|&variable| b.get(variable)).collect();
                values.rotate_left(1);
                for (&variable, value) in variables.iter().zip(values) {
                    b.set(variable, value);
                }
            }
        });
    }

    /// Runs a segment for one batch. `exports` pairs each value that is kept with its source.
    fn batch(&mut self, segment: &Segment, exports: &[(Value, Value)], index: Value) {
        let (item, batch) = (self.writer.item, self.locate(index));
        for &import in segment.imports.iter() {
            let word = self.read(import, index);
            let value = self.unpack_word(word, item.function.ty(import));
            self.replica.bind(import, value);
        }
        let runs = if item.masks_idle_lanes { batch.active } else { self.writer.b.bool(true) };
        let values = self.either(runs, Some(true), |this, runs| {
            if !runs {
                return exports
                    .iter()
                    .map(|export| this.writer.b.undefined(item.function.ty(export.1)))
                    .collect();
            }
            this.replica.nodes(this.writer, &batch, &segment.recomputed);
            this.replica.nodes(this.writer, &batch, &segment.nodes);
            exports.iter().map(|export| this.replica.value(&mut this.writer.b, export.1)).collect()
        });
        for (export, value) in exports.iter().zip(values) {
            let (b, vpm) = (&mut self.writer.b, self.writer.vpm);
            let word = b.pack_word(value);
            match &self.cells[&self.segments.cells[&export.0]] {
                Cell::Single(variable) => {
                    let word = b.first(word);
                    b.set(*variable, word);
                }
                Cell::Queue(variables) => b.set(variables[0], word),
                Cell::Rows(home) => vpm.write_row(b, *home, index, word),
            }
        }
    }

    fn read(&mut self, old: Value, batch: Value) -> Value {
        let b = &mut self.writer.b;
        match &self.cells[&self.segments.cells[&old]] {
            Cell::Single(variable) => b.get(*variable),
            Cell::Queue(variables) => b.get(variables[0]),
            Cell::Rows(home) => self.writer.vpm.read_row(b, *home, batch),
        }
    }

    fn group_ids(&self) -> Vec<(Op, Value)> {
        let axes = self.writer.item.space.axes.iter();
        axes.zip(&self.position).map(|(&axis, &id)| (Op::Id(Id::Group, axis), id)).collect()
    }

    /// The items of one of the group's batches.
    fn locate(&mut self, index: Value) -> Batch {
        let mut ids = self.group_ids();
        let (axes, b) = (&self.writer.item.space.axes, &mut self.writer.b);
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
        for (dial, &axis) in axes.iter().enumerate() {
            let (size, mut local) = (self.size[axis as usize], rest);
            if dial + 1 < axes.len() {
                rest = divide_small(b, rest, size);
                let earlier = b.emit(Mul24, rest, size);
                local = b.sub(local, earlier);
            }
            let first = b.emit(Mul, self.position[dial], size);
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
