//! The chunks of a kernel without groups: a block of items in each lane, side by side.
//!
//! The items of a block share the most if their ids plainly differ by constants, so a block must
//! lie inside the range as a whole. Along an axis that is no multiple of the block, the second chunk
//! therefore starts early, and the first stores only what comes before it.

use super::super::emit::{Emit, IntoValue, LANES};
use super::super::item::Item;
use super::super::ports::Extent;
use super::batch::Batch;
use super::chunks::{ChunkAxis, for_each_chunk};
use super::{Chunking, Writer};
use crate::analysis::affine::{Affines, Atom};
use crate::binary::firmware::MAX_PROGRAMS;
use crate::cost::crowds_the_caches;
use crate::ir::ScalarOp::{Add, And, Eq, Mul, SLe, SLt, SMax, SMin, Sub, UDiv, ULe, URem};
use crate::ir::{Assumptions, Builder, Expr, Expressions, Id, Lane, Node, Op, Value};
use crate::mapping::{Points, Replica, side_by_side};

/// Positions are below this, unless a range is longer.
const POSITION_MASK: u32 = (1 << 30) - 1;
/// With fewer chunks, large blocks would leave QPUs idle for much of the launch.
const FEWEST_CHUNKS: u32 = 2 * MAX_PROGRAMS;

/// How the chunks cover one of the range's axes.
#[derive(Clone, Copy)]
struct Cover {
    extent: Expr,
    /// The items of a chunk, and how many of them lie inside the range or outside it together.
    unit: u32,
    block: u32,
    /// How many items early the chunks after the first start.
    early: Expr,
}

impl Cover {
    fn new(e: &Expressions, extent: Expr, unit: u32, block: u32) -> Self {
        let mut early = e.int(0);
        if block > 1 {
            // The first chunk's last block reaches past what it stores, but not past the range.
            let spare = e.calc(URem, extent, block);
            let first = e.calc(SMin, e.calc(Add, spare, unit - block), e.calc(Sub, extent, block));
            early = e.pick(e.calc(Eq, spare, 0), early, e.calc(Sub, unit, first));
        }
        Self { extent, unit, block, early }
    }

    /// A chunk's first item, and how many it may store from there on.
    fn span(self, b: &mut Builder, position: Value) -> [Value; 2] {
        if self.block == 1 {
            return [position, b.emit(Sub, self.extent, position)];
        }
        let start = b.emit(Sub, position, self.early);
        let (end, start) = (b.emit(Add, start, self.unit), b.emit(SMax, start, 0));
        let end = b.emit(SMin, end, self.extent);
        [start, b.sub(end, start)]
    }

    /// The id of a block's first item. A block past the range's end is the last one again.
    fn first_of_block(self, b: &mut Builder, wanted: Value) -> Value {
        let last = b.cpu().calc(SMax, b.cpu().calc(Sub, self.extent, self.block), 0);
        let (id, zero, last) = (b.emit(SMin, wanted, last), b.int(0), last.value(b));
        b.lane(Lane::Coordinate, &[id, zero, last])
    }
}

/// Writes the loop over the chunks, and returns how many there are.
pub fn write(writer: &mut Writer, chunking: Chunking, assumptions: &mut Assumptions) -> Expr {
    let (item, e) = (writer.item, &writer.b.function.expressions.clone());
    let (mut covers, mut chunk_axes, mut is_short) = (Vec::new(), Vec::new(), true);
    for (index, &axis) in item.domain.axes.iter().enumerate() {
        let batches = if index == chunking.axis { chunking.batches } else { 1 };
        let (unit, block) = match index {
            0 => (batches * LANES * chunking.neighbours, chunking.neighbours),
            _ => (batches, if chunking.overlaps { batches } else { 1 }),
        };
        let extent = item.domain.extent[axis as usize];
        let cover = Cover::new(e, extent, unit, block);
        let chunks = e.div_ceil(e.calc(Add, extent, cover.early), unit);
        chunk_axes.push(ChunkAxis { chunks, unit: e.int(unit as i32) });
        covers.push(cover);
        is_short &= assumptions.assume(e.calc(ULe, extent, POSITION_MASK));
        if block > 1 {
            assumptions.assume(e.calc(SLe, block, extent));
        }
    }
    chunking.assume_strides(item, e, assumptions);

    let (axes, chunk_axes): (Vec<_>, Vec<_>) =
        in_order(item, chunking, chunk_axes).into_iter().unzip();
    let chunks = for_each_chunk(writer, &chunk_axes, |writer, digits| {
        let mut positions = vec![writer.b.int(0); covers.len()];
        for (&axis, &digit) in axes.iter().zip(digits) {
            positions[axis] = writer.b.add(positions[axis], digit);
        }
        let span = |(cover, position): (&Cover, Value)| {
            // The mask changes nothing, but shows range analysis that no id overflows.
            let position =
                if is_short { writer.emit(And, position, POSITION_MASK) } else { position };
            cover.span(&mut writer.b, position)
        };
        let spans: Vec<_> = covers.iter().zip(positions).map(span).collect();
        let points: Vec<_> = (0..chunking.points())
            .map(|index| point(writer, chunking, &covers, &spans, index))
            .collect();
        if let [batch] = &points[..] {
            let runs = if item.masks_idle_lanes { batch.active } else { writer.b.bool(true) };
            return writer.when(runs, Some(true), |writer| {
                batch.copy(writer, &mut Replica::new(&item.function), item.function.nodes())
            });
        }
        let (same, mut block) = (chunking.agreement(item), Block { writer, chunking, points });
        side_by_side(&item.function, chunking.points(), &same, &mut block);
    });
    if chunking.needs_room(item) {
        assumptions.assume(e.calc(ULe, FEWEST_CHUNKS, chunks));
    }
    chunks
}

/// The digits of a chunk's number, the lowest first, each with the axis that it moves along.
fn in_order(item: &Item, chunking: Chunking, axes: Vec<ChunkAxis>) -> Vec<(usize, ChunkAxis)> {
    let e = &item.function.expressions;
    let mut digits: Vec<_> = axes.into_iter().enumerate().collect();
    let Some(widest) = chunking.strip else { return digits };
    let (row, down) = (digits.remove(0).1, digits.remove(chunking.axis.max(1) - 1));
    if widest == 1 {
        return [down, (0, row)].into_iter().chain(digits).collect();
    }
    // All strips are equally wide, so a row that cannot be shared out evenly stays whole.
    let width = (2..=widest).fold(row.chunks, |other, width| {
        e.pick(e.calc(Eq, e.calc(URem, row.chunks, width), 0), width, other)
    });
    let width = e.pick(has_crowded_rows(item, chunking), row.chunks, width);
    let strips = e.calc(UDiv, row.chunks, e.calc(SMax, width, 1));
    let strips = ChunkAxis { chunks: strips, unit: e.calc(Mul, width, row.unit) };
    [(0, ChunkAxis { chunks: width, ..row }), down, (0, strips)].into_iter().chain(digits).collect()
}

/// Whether the rows that a block's batches load would evict those of the blocks below it.
fn has_crowded_rows(item: &Item, chunking: Chunking) -> Expr {
    let (function, mut affines) = (&item.function, Affines::new(&item.function));
    let [lanes, batches] = [0, chunking.axis].map(|it| Atom::Id(Id::Global, item.domain.axes[it]));
    let fetches = function.insts().into_iter().filter(|&value| function[value].op == Op::Fetch);
    let shared = (fetches.map(|fetch| affines.of(function[fetch].args[0])))
        .find_map(|form| form.coefficient(batches).filter(|_| form.coefficient(lanes).is_none()));
    let e = &function.expressions;
    shared.map_or(e.bool(false), |pitch| crowds_the_caches(e, pitch))
}

/// One item of each lane's block. Neighbours follow one another, batch by batch.
fn point(
    writer: &mut Writer,
    chunking: Chunking,
    covers: &[Cover],
    spans: &[[Value; 2]],
    index: u32,
) -> Batch {
    let (domain, b) = (&writer.item.domain, &mut writer.b);
    let (batch, neighbour) = (index / chunking.neighbours, index % chunking.neighbours);
    let (lane, mut ids, mut active) = (b.lane_index(), Vec::new(), b.bool(true));
    for (index, (&axis, cover)) in domain.axes.iter().zip(covers).enumerate() {
        let ([start, left], batch) = (spans[index], if index == chunking.axis { batch } else { 0 });
        let (wanted, within) = if index == 0 {
            let place = b.emit(Mul, lane, cover.block);
            let place = b.emit(Add, place, batch * LANES * cover.block);
            let own = b.emit(Add, place, neighbour);
            active = b.emit(SLt, own, left);
            (b.add(start, place), neighbour)
        } else if cover.block > 1 {
            (start, batch)
        } else {
            (b.emit(Add, start, batch), 0)
        };
        let (first, skipped) = (cover.first_of_block(b, wanted), domain.low[axis as usize]);
        let further = b.cpu().calc(Add, skipped, within);
        ids.push((Op::Id(Id::Global, axis), b.emit(Add, first, further)));
    }
    let extent = match chunking.axis {
        0 => Extent::Line { items: spans[0][1] },
        axis => {
            let items = b.emit(SMin, spans[0][1], covers[0].unit);
            Extent::Rows { items, rows: spans[axis][1] }
        }
    };
    // Several rows have only whole stores, which go by the extent.
    Batch { ids, active, index: b.int(0), extent }
}

struct Block<'w, 'a> {
    writer: &'w mut Writer<'a>,
    chunking: Chunking,
    points: Vec<Batch>,
}

impl Points for Block<'_, '_> {
    fn builder(&mut self) -> &mut Builder {
        &mut self.writer.b
    }

    fn copy(&mut self, point: usize, replica: &mut Replica, nodes: &[Node]) {
        self.points[point].copy(self.writer, replica, nodes);
    }

    fn is_joint(&self, inst: Value) -> bool {
        !self.writer.item.bursts.at(inst).is_empty()
    }

    fn joint(&mut self, store: Value, replicas: &mut [Replica]) {
        let (item, b, neighbours) =
            (self.writer.item, &mut self.writer.b, self.chunking.neighbours);
        for burst in item.bursts.at(store) {
            let rectangle = self.chunking.rectangle(b.cpu(), burst);
            let rectangle = rectangle.expect("only a kernel with whole stores has blocks");
            // The batches fill the DMA's rows, so a column's stores go one at a time.
            for stores in burst.stores.chunks(rectangle.depth as usize) {
                let offset = replicas[0].value(b, item.function[stores[0]].args[0]);
                let mut batches = vec![Vec::new(); self.chunking.batches as usize];
                for (point, replica) in replicas.iter_mut().enumerate() {
                    let element = |&store: &Value| replica.value(b, item.function[store].args[1]);
                    batches[point / neighbours as usize].extend(stores.iter().map(element));
                }
                rectangle.emit(b, self.writer.vpm, offset, &batches, self.points[0].extent);
            }
        }
    }
}
