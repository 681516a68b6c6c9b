//! The chunks of a kernel without groups: one or more batches, side by side.
//!
//! The batches share whatever control flow is the same for all of them, so that their stores fuse,
//! equal loads become one, and the scheduler has independent work.

use super::super::emit::{Emit, LANES};
use super::super::item::Assumptions;
use super::super::ports::Extent;
use super::batch::{Batch, Replica};
use super::chunks::{Dial, for_each_chunk};
use super::{Shape, Writer};
use crate::analysis::uniformity::Uniformity;
use crate::ir::ScalarOp::{Add, And, SLt, SMax, SMin, Sub, ULe};
use crate::ir::{Body, Expr, Id, If, Loop, Node, Op, Value};

/// Positions are below this, unless a range is longer.
const POSITION_MASK: u32 = (1 << 30) - 1;

/// Writes the loop over the chunks, and returns how many there are.
pub(super) fn write(writer: &mut Writer, shape: Shape, assumptions: &mut Assumptions) -> Expr {
    let (item, e) = (writer.item, &writer.b.function.expressions);
    let space = &item.space;
    let (mut dials, mut is_short) = (Vec::new(), true);
    for (index, &axis) in space.axes.iter().enumerate() {
        let batches = if index == shape.axis { shape.batches } else { 1 };
        let (unit, extent) =
            (batches * if index == 0 { LANES } else { 1 }, space.extent[axis as usize]);
        dials.push(Dial { chunks: e.div_ceil(extent, unit), unit });
        let short = e.calc(ULe, extent, POSITION_MASK);
        is_short &= assumptions.assume(e, short);
    }
    shape.assume_strides(item, e, assumptions);

    for_each_chunk(writer, &dials, |writer, positions| {
        // The mask changes nothing, but shows range analysis that no id overflows.
        let mask = |&position: &Value| {
            if is_short { writer.emit(And, position, POSITION_MASK) } else { position }
        };
        let positions: Vec<_> = positions.iter().map(mask).collect();
        let batches: Vec<_> =
            (0..shape.batches).map(|index| batch(writer, shape, &positions, index)).collect();
        let mut replicas: Vec<_> = batches.iter().map(|_| Replica::new(&item.function)).collect();
        if let [batch] = &batches[..] {
            let runs = if item.masks_idle_lanes { batch.active } else { writer.b.bool(true) };
            return writer.when(runs, Some(true), |writer| {
                replicas[0].nodes(writer, batch, item.function.nodes())
            });
        }
        let axis = space.axes[shape.axis];
        let differs = |value| item.function[value].op == Op::Id(Id::Global, axis);
        let same = Uniformity::with_sources(&item.function, &differs);
        SideBySide { writer, shape, batches, replicas, same }.nodes(item.function.nodes());
    })
}

fn batch(writer: &mut Writer, shape: Shape, positions: &[Value], index: u32) -> Batch {
    let (space, b) = (&writer.item.space, &mut writer.b);
    let (lane, mut ids, mut left) = (b.lane_index(), Vec::new(), Vec::new());
    for (dial, (&axis, &position)) in space.axes.iter().zip(positions).enumerate() {
        let (low, extent) = (space.low[axis as usize], space.extent[axis as usize]);
        let mut id = if dial == 0 { b.add(position, lane) } else { position };
        if dial == shape.axis && index > 0 {
            id = b.emit(Add, id, if dial == 0 { index * LANES } else { index });
        }
        let last = b.cpu().calc(Sub, extent, 1);
        let last = b.cpu().calc(SMax, last, 0);
        let id = b.emit(SMin, id, last);
        ids.push((Op::Id(Id::Global, axis), b.emit(Add, id, low)));
        left.push(b.emit(Sub, extent, position));
    }
    let extent = match shape.axis {
        0 => Extent::Line { items: left[0] },
        _ => Extent::Rows { lanes: b.emit(SMin, left[0], LANES), rows: left[1] },
    };
    // Several batches have only whole stores, which go by the extent.
    Batch { ids, active: b.emit(SLt, lane, left[0]), index: b.int(0), extent }
}

struct SideBySide<'w, 'a> {
    writer: &'w mut Writer<'a>,
    shape: Shape,
    batches: Vec<Batch>,
    replicas: Vec<Replica<'a>>,
    /// Takes as uniform what is the same in every batch.
    same: Uniformity,
}

impl SideBySide<'_, '_> {
    /// Between the nodes that they share, the batches follow one another, which keeps few values
    /// live.
    fn nodes(&mut self, nodes: &[Node]) {
        let item = self.writer.item;
        let mut done = 0;
        for (index, node) in nodes.iter().enumerate() {
            let is_shared = match node {
                Node::Inst(value) => !item.bursts.at(*value).is_empty(),
                Node::If(branch) => self.same.is_uniform(branch.condition),
                Node::Loop(repeat) => self.same.is_uniform(repeat.again),
            };
            if is_shared {
                self.apart(&nodes[done..index]);
                done = index + 1;
                match node {
                    Node::Inst(value) => self.store(*value),
                    Node::If(branch) => self.branch(branch),
                    Node::Loop(repeat) => self.repeat(repeat),
                }
            }
        }
        self.apart(&nodes[done..]);
    }

    fn apart(&mut self, nodes: &[Node]) {
        for (replica, batch) in self.replicas.iter_mut().zip(&self.batches) {
            replica.nodes(self.writer, batch, nodes);
        }
    }

    fn store(&mut self, store: Value) {
        let (item, b) = (self.writer.item, &mut self.writer.b);
        let span = std::mem::replace(&mut b.span, item.function[store].span);
        for burst in item.bursts.at(store) {
            let whole = burst.whole.expect("only a kernel with whole stores has several batches");
            let rectangle = self.shape.rectangle(b.cpu(), whole);
            // The batches fill the DMA's rows, so a column's stores go one at a time.
            for stores in burst.stores.chunks(rectangle.depth as usize) {
                let offset = self.replicas[0].value(b, item.function[stores[0]].args[0]);
                let elements = |replica: &mut Replica| {
                    stores
                        .iter()
                        .map(|&store| replica.value(b, item.function[store].args[1]))
                        .collect()
                };
                let elements: Vec<_> = self.replicas.iter_mut().map(elements).collect();
                rectangle.emit(b, self.writer.vpm, offset, &elements, self.batches[0].extent);
            }
        }
        b.span = span;
    }

    fn branch(&mut self, branch: &If) {
        let condition = self.replicas[0].value(&mut self.writer.b, branch.condition);
        let then = self.body(&branch.then, &branch.results);
        let otherwise = self.body(&branch.otherwise, &branch.results);
        self.writer.b.span = branch.span;
        let results = self.writer.b.push_if(condition, then, otherwise, branch.expected);
        self.bind(&branch.results, &branch.results, &results);
    }

    fn repeat(&mut self, repeat: &Loop) {
        let inits = self.values(&repeat.inits, &repeat.params);
        let params = self.writer.b.loop_params(&inits);
        self.bind(&repeat.params, &repeat.params, &params);
        let body = self.body(&repeat.body, &repeat.params);
        let again = self.replicas[0].value(&mut self.writer.b, repeat.again);
        self.writer.b.span = repeat.span;
        let results = self.writer.b.push_loop(params, inits, body, again, repeat.kind);
        self.bind(&repeat.results, &repeat.params, &results);
    }

    fn body(&mut self, body: &Body, carriers: &[Value]) -> Body {
        let enclosing = self.writer.b.begin_body();
        self.nodes(&body.nodes);
        let yields = self.values(&body.yields, carriers);
        self.writer.b.end_body(enclosing, yields)
    }

    /// How many values stand for one that a shared node carries.
    fn copies(&self, carrier: Value) -> usize {
        if self.same.is_uniform(carrier) { 1 } else { self.replicas.len() }
    }

    fn values(&mut self, old: &[Value], carriers: &[Value]) -> Vec<Value> {
        let mut new = Vec::new();
        for (&old, &carrier) in old.iter().zip(carriers) {
            let copies = self.copies(carrier);
            new.extend(
                self.replicas[..copies]
                    .iter_mut()
                    .map(|replica| replica.value(&mut self.writer.b, old)),
            );
        }
        new
    }

    fn bind(&mut self, old: &[Value], carriers: &[Value], mut new: &[Value]) {
        for (&old, &carrier) in old.iter().zip(carriers) {
            let (own, rest) = new.split_at(self.copies(carrier));
            for (replica, &new) in self.replicas.iter_mut().zip(own.iter().cycle()) {
                replica.bind(old, new);
            }
            new = rest;
        }
    }
}
