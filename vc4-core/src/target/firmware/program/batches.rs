//! The chunks of a kernel without groups: one or more batches, side by side.

use super::super::emit::{Emit, LANES};
use super::super::ports::Extent;
use super::batch::Batch;
use super::chunks::{ChunkAxis, for_each_chunk};
use super::{Chunking, Writer};
use crate::analysis::uniformity::Uniformity;
use crate::ir::Assumptions;
use crate::ir::ScalarOp::{Add, And, SLt, SMax, SMin, Sub, ULe};
use crate::ir::{Builder, Expr, Id, Node, Op, Value};
use crate::mapping::{Points, Replica, side_by_side};

/// Positions are below this, unless a range is longer.
const POSITION_MASK: u32 = (1 << 30) - 1;

/// Writes the loop over the chunks, and returns how many there are.
pub fn write(writer: &mut Writer, chunking: Chunking, assumptions: &mut Assumptions) -> Expr {
    let (item, e) = (writer.item, &writer.b.function.expressions);
    let domain = &item.domain;
    let (mut chunk_axes, mut is_short) = (Vec::new(), true);
    for (index, &axis) in domain.axes.iter().enumerate() {
        let batches = if index == chunking.axis { chunking.batches } else { 1 };
        let (unit, extent) =
            (batches * if index == 0 { LANES } else { 1 }, domain.extent[axis as usize]);
        chunk_axes.push(ChunkAxis { chunks: e.div_ceil(extent, unit), unit });
        let short = e.calc(ULe, extent, POSITION_MASK);
        is_short &= assumptions.assume(short);
    }
    chunking.assume_strides(item, e, assumptions);

    for_each_chunk(writer, &chunk_axes, |writer, positions| {
        // The mask changes nothing, but shows range analysis that no id overflows.
        let mask = |&position: &Value| {
            if is_short { writer.emit(And, position, POSITION_MASK) } else { position }
        };
        let positions: Vec<_> = positions.iter().map(mask).collect();
        let batches: Vec<_> =
            (0..chunking.batches).map(|index| batch(writer, chunking, &positions, index)).collect();
        if let [batch] = &batches[..] {
            let runs = if item.masks_idle_lanes { batch.active } else { writer.b.bool(true) };
            return writer.when(runs, Some(true), |writer| {
                batch.copy(writer, &mut Replica::new(&item.function), item.function.nodes())
            });
        }
        let axis = domain.axes[chunking.axis];
        let differs = |value| item.function[value].op == Op::Id(Id::Global, axis);
        let same = Uniformity::with_sources(&item.function, &differs);
        side_by_side(
            &item.function,
            chunking.batches,
            &same,
            &mut Batches { writer, chunking, batches },
        );
    })
}

fn batch(writer: &mut Writer, chunking: Chunking, positions: &[Value], index: u32) -> Batch {
    let (domain, b) = (&writer.item.domain, &mut writer.b);
    let (lane, mut ids, mut left) = (b.lane_index(), Vec::new(), Vec::new());
    for (chunk_axis, (&axis, &position)) in domain.axes.iter().zip(positions).enumerate() {
        let (low, extent) = (domain.low[axis as usize], domain.extent[axis as usize]);
        let mut id = if chunk_axis == 0 { b.add(position, lane) } else { position };
        if chunk_axis == chunking.axis && index > 0 {
            id = b.emit(Add, id, if chunk_axis == 0 { index * LANES } else { index });
        }
        let last = b.cpu().calc(Sub, extent, 1);
        let last = b.cpu().calc(SMax, last, 0);
        let id = b.emit(SMin, id, last);
        ids.push((Op::Id(Id::Global, axis), b.emit(Add, id, low)));
        left.push(b.emit(Sub, extent, position));
    }
    let extent = match chunking.axis {
        0 => Extent::Line { items: left[0] },
        _ => Extent::Rows { lanes: b.emit(SMin, left[0], LANES), rows: left[1] },
    };
    // Several batches have only whole stores, which go by the extent.
    Batch { ids, active: b.emit(SLt, lane, left[0]), index: b.int(0), extent }
}

struct Batches<'w, 'a> {
    writer: &'w mut Writer<'a>,
    chunking: Chunking,
    batches: Vec<Batch>,
}

impl Points for Batches<'_, '_> {
    fn builder(&mut self) -> &mut Builder {
        &mut self.writer.b
    }

    fn copy(&mut self, point: usize, replica: &mut Replica, nodes: &[Node]) {
        self.batches[point].copy(self.writer, replica, nodes);
    }

    fn is_joint(&self, inst: Value) -> bool {
        !self.writer.item.bursts.at(inst).is_empty()
    }

    fn joint(&mut self, store: Value, replicas: &mut [Replica]) {
        let (item, b) = (self.writer.item, &mut self.writer.b);
        for burst in item.bursts.at(store) {
            let whole = burst.whole.expect("only a kernel with whole stores has several batches");
            let rectangle = self.chunking.rectangle(b.cpu(), whole);
            // The batches fill the DMA's rows, so a column's stores go one at a time.
            for stores in burst.stores.chunks(rectangle.depth as usize) {
                let offset = replicas[0].value(b, item.function[stores[0]].args[0]);
                let elements = |replica: &mut Replica| {
                    stores
                        .iter()
                        .map(|&store| replica.value(b, item.function[store].args[1]))
                        .collect()
                };
                let elements: Vec<_> = replicas.iter_mut().map(elements).collect();
                rectangle.emit(b, self.writer.vpm, offset, &elements, self.batches[0].extent);
            }
        }
    }
}
