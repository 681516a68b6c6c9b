//! Stores that every item makes, at addresses that step evenly: one DMA for as much as the
//! staging rows hold.
//!
//! These need no mask. Only the range's ragged end cuts them short, by a count of lanes or rows.

use super::super::emit::{Emit, IntoValue, LANES};
use super::vpm::{MAX_GAP, Orientation, Vpm};
use crate::ir::ScalarOp::{Add, Eq, Mul, Mul24, SLe, SLt, SMin, Shl, Sub, ULe, UShr};
use crate::ir::words::{WORD_BYTES, pack, to_word};
use crate::ir::{Builder, Expr, Expressions, LoopKind, ReadPort, Value};

/// The memory that a chunk's batches store to.
#[derive(Clone, Copy, Debug)]
pub struct Rectangle {
    /// Where the region starts.
    pub address: Expr,
    pub bytes: u32,
    /// How many elements each item stores side by side.
    pub depth: u32,
    /// The bytes from one lane's first element to the next lane's.
    pub lane_stride: Expr,
    /// The same from one batch to the next.
    pub batch_stride: Expr,
}

/// How much of the range is left, from a chunk's first item on. Each count is at least 1.
#[derive(Clone, Copy)]
pub enum Extent {
    /// The batches follow one another.
    Line { items: Value },
    /// The batches lie in successive rows of the range, and have this many lanes in it, up to 16.
    Rows { lanes: Value, rows: Value },
}

/// How a rectangle is cut into DMAs.
#[derive(Clone, Copy, Debug)]
pub struct Cut {
    pub orientation: Orientation,
    /// How many batches a DMA takes.
    pub batches: u32,
    /// How many elements of each item it takes.
    pub depth: u32,
}

/// The size of the pieces when `total` is cut evenly into the fewest of at most `most`.
pub fn balanced(total: u32, most: u32) -> u32 {
    total.div_ceil(total.div_ceil(most))
}

impl Rectangle {
    /// Whether the lanes' elements lie side by side.
    pub fn is_contiguous(self, e: &Expressions) -> bool {
        self.depth == 1 && e.known(self.lane_stride) == Some(self.bytes as i32)
    }

    /// Whether every lane stores to the same place.
    pub fn is_single(self, e: &Expressions) -> bool {
        e.known(self.lane_stride) == Some(0)
    }

    pub fn cut(self, e: &Expressions, vpm: Vpm, batches: u32, in_rows: bool) -> Cut {
        let across = vpm.allows(Orientation::Across, self.bytes);
        if across && self.is_single(e) {
            return Cut { orientation: Orientation::Across, batches: 1, depth: self.depth };
        }
        if across && self.is_contiguous(e) {
            return Cut {
                orientation: Orientation::Across,
                batches: balanced(batches, vpm.staging),
                depth: 1,
            };
        }
        let room = vpm.staging * WORD_BYTES / self.bytes;
        let depth = balanced(self.depth, room);
        let continues = e.known(self.batch_stride) == Some((depth * self.bytes) as i32);
        let batches = if in_rows && continues && depth == self.depth {
            balanced(batches, room / depth)
        } else {
            1
        };
        Cut { orientation: Orientation::Down, batches, depth }
    }

    /// Stores each batch's elements. Lane 0 of `offset` is where the first batch's begin.
    pub fn emit(
        self,
        b: &mut Builder,
        vpm: Vpm,
        offset: Value,
        batches: &[Vec<Value>],
        extent: Extent,
    ) {
        let cut =
            self.cut(b.cpu(), vpm, batches.len() as u32, matches!(extent, Extent::Rows { .. }));
        for (first, batches) in
            (0..).step_by(cut.batches as _).zip(batches.chunks(cut.batches as _))
        {
            let (extent, left) = extent.after(b, first);
            let inside = if first == 0 { b.bool(true) } else { b.emit(SLt, 0, left) };
            b.when(inside, Some(true), |b| {
                let skipped = b.cpu().scale(self.batch_stride, first, self.address);
                let address = b.emit(Add, offset, skipped);
                match cut.orientation {
                    Orientation::Down => self.down(b, vpm, address, batches, extent, cut.depth),
                    Orientation::Across if self.is_single(b.cpu()) => {
                        self.single(b, vpm, address, &batches[0])
                    }
                    Orientation::Across => self.across(b, vpm, address, &batches.concat(), extent),
                }
            });
        }
    }

    /// Stores one batch's rows, which have contiguous lanes and lie `batch_stride` apart.
    pub fn emit_column(
        self,
        b: &mut Builder,
        vpm: Vpm,
        offset: Value,
        rows: &[Value],
        extent: Extent,
    ) {
        let row_bytes = LANES * self.bytes;
        let gap = b.cpu().calc(Sub, self.batch_stride, row_bytes);
        let (fits, lanes) = (b.emit(ULe, gap, MAX_GAP - row_bytes), extent.lanes(b));
        let rows: Vec<_> = rows.iter().map(|&row| vec![row]).collect();
        b.either(fits, Some(true), |b, fits| {
            let together = if fits { rows.len() } else { 1 };
            for (first, rows) in (0..).zip(rows.chunks(together)) {
                let skipped = b.cpu().calc(Mul, self.batch_stride, first);
                let (offset, count) = (b.emit(Add, offset, skipped), b.int(rows.len() as i32));
                self.emit(b, vpm, offset, rows, Extent::Rows { lanes, rows: count });
            }
            Vec::new()
        });
    }

    /// All items store the same elements, so each lane can carry one of them.
    fn single(self, b: &mut Builder, vpm: Vpm, address: Value, elements: &[Value]) {
        let (lane, mut row) = (b.lane_index(), to_word(b, elements[0]));
        for (index, &element) in (1..).zip(&elements[1..]) {
            let (here, element) = (b.emit(Eq, lane, index), to_word(b, element));
            row = b.select(here, element, row);
        }
        let setup = vpm.store_setup(b, Orientation::Across, self.bytes, self.depth, 1);
        vpm.stage(b, &[row], self.bytes);
        vpm.start_store(b, setup, address, None);
    }

    fn across(self, b: &mut Builder, vpm: Vpm, address: Value, rows: &[Value], extent: Extent) {
        let count = rows.len() as u32;
        let (lanes, height) = match extent {
            Extent::Line { items } if count > 1 => return self.line(b, vpm, address, rows, items),
            _ => (extent.lanes(b), extent.rows(b, count)),
        };
        let setup = vpm.store_setup(b, Orientation::Across, self.bytes, lanes, height);
        let gap = (count > 1).then(|| {
            let row_bytes = b.emit(Shl, lanes, self.bytes.ilog2());
            b.emit(Sub, self.batch_stride, row_bytes)
        });
        vpm.stage(b, rows, self.bytes);
        vpm.start_store(b, setup, address, gap);
    }

    /// Batches that follow one another in memory. Only the range's last few take a DMA each.
    fn line(self, b: &mut Builder, vpm: Vpm, address: Value, rows: &[Value], items: Value) {
        let count = rows.len() as u32;
        vpm.stage(b, rows, self.bytes);
        let full = b.emit(SLe, count * LANES, items);
        b.either(full, Some(true), |b, full| {
            if full {
                let setup = vpm.store_setup(b, Orientation::Across, self.bytes, LANES, count);
                let gap = b.int(0);
                vpm.start_store(b, setup, address, Some(gap));
                return Vec::new();
            }
            let rounded = b.emit(Add, items, LANES - 1);
            let needed = b.emit(UShr, rounded, LANES.ilog2());
            b.count_to(LoopKind::Short, needed, |b, row| {
                let before = b.emit(Shl, row, LANES.ilog2());
                let left = b.sub(items, before);
                let lanes = b.emit(SMin, left, LANES);
                let setup = vpm.store_setup(b, Orientation::Across, self.bytes, lanes, 1);
                let setup = vpm.skip_rows(b, setup, row);
                let skipped = b.emit(Shl, before, self.bytes.ilog2());
                let address = b.add(address, skipped);
                b.wait(ReadPort::StoreWait);
                vpm.start_store(b, setup, address, None);
            });
            Vec::new()
        });
    }

    /// Several batches come only whole, and then they continue each item's memory row.
    fn down(
        self,
        b: &mut Builder,
        vpm: Vpm,
        address: Value,
        batches: &[Vec<Value>],
        extent: Extent,
        depth: u32,
    ) {
        let single = self.is_single(b.cpu());
        let lanes = if single { b.int(1) } else { extent.lanes(b) };
        let (elements, piece) = (batches.concat(), depth * batches.len() as u32);
        for (first, elements) in (0..).step_by(piece as _).zip(elements.chunks(piece as _)) {
            let rows = extent.rows(b, batches.len() as u32);
            let depth = b.emit(Mul24, rows, (elements.len() / batches.len()) as u32);
            let setup = vpm.store_setup(b, Orientation::Down, self.bytes, lanes, depth);
            let row_bytes = b.emit(Shl, depth, self.bytes.ilog2());
            let gap = (!single).then(|| b.emit(Sub, self.lane_stride, row_bytes));
            let address = b.emit(Add, address, first * self.bytes);
            let words = elements.chunks((WORD_BYTES / self.bytes) as usize);
            let words: Vec<_> = words.map(|word| pack(b, word, self.bytes)).collect();
            vpm.stage(b, &words, WORD_BYTES);
            vpm.start_store(b, setup, address, gap);
        }
    }
}

impl Extent {
    /// What is left after some batches, and the count that must be positive for anything to be.
    fn after(self, b: &mut Builder, batches: u32) -> (Self, Value) {
        match self {
            Self::Line { items } => {
                let items = b.emit(Sub, items, batches * LANES);
                (Self::Line { items }, items)
            }
            Self::Rows { lanes, rows } => {
                let rows = b.emit(Sub, rows, batches);
                (Self::Rows { lanes, rows }, rows)
            }
        }
    }

    fn lanes(self, b: &mut Builder) -> Value {
        match self {
            Self::Line { items } => b.emit(SMin, items, LANES),
            Self::Rows { lanes, .. } => lanes,
        }
    }

    fn rows(self, b: &mut Builder, most: u32) -> Value {
        match self {
            Self::Rows { rows, .. } if most > 1 => b.emit(SMin, rows, most),
            _ => most.value(b),
        }
    }
}
