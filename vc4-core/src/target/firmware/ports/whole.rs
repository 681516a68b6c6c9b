//! Stores that every item makes, at addresses that step evenly: one DMA for as much as the
//! staging rows hold.
//!
//! These need no mask. Only the range's ragged end cuts them short, by a count of lanes or rows.

use super::super::emit::{Emit, IntoValue, LANES, ROW_BYTES};
use super::interleave::{MAX_WORDS, interleave};
use super::vpm::{MAX_GAP, Orientation, Vpm};
use crate::ir::ScalarOp::{Add, And, Eq, Mul, Mul24, SLe, SLt, SMin, Shl, Sub, ULe, UShr};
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
    /// How many elements a staged row has: one for each lane, or as many as fill its words.
    pub width: u32,
    /// The launches in which one DMA can step from batch to batch, unless all can.
    pub fits: Option<Expr>,
}

/// How much of the range is left, from a chunk's first item on. Each count is at least 1.
#[derive(Clone, Copy)]
pub enum Extent {
    /// The batches follow one another.
    Line { items: Value },
    /// The batches lie in successive rows of the range, and have this many items in it, up to a full batch.
    Rows { items: Value, rows: Value },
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

    /// With batches that lie any distance apart.
    pub fn in_rows_of(self, e: &Expressions, batch_stride: Expr) -> Self {
        // The gap is longest after a batch of one item, which stores a byte at least.
        let fits = e.calc(ULe, e.calc(Sub, batch_stride, ROW_BYTES), MAX_GAP + 1 - ROW_BYTES);
        Self { batch_stride, fits: Some(fits), ..self }
    }

    /// If a lane's several elements are a few whole words, and the next lane's follow: how many.
    pub fn words(self, e: &Expressions, vpm: Vpm, neighbours: u32) -> Option<u32> {
        let (own, bytes) = (self.depth * self.bytes, neighbours * self.depth * self.bytes);
        let is_dense = e.known(self.lane_stride) == Some(own as i32)
            && bytes > self.bytes
            && bytes.is_multiple_of(WORD_BYTES)
            && vpm.allows(Orientation::Across, self.bytes);
        Some(bytes / WORD_BYTES).filter(|&words| is_dense && words <= MAX_WORDS)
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

    /// Stores each batch's elements, those of a lane's neighbours one after another. Lane 0 of
    /// `offset` is where the first batch's begin.
    pub fn emit(
        self,
        b: &mut Builder,
        vpm: Vpm,
        offset: Value,
        batches: &[Vec<Value>],
        extent: Extent,
    ) {
        let Some(words) = self.words(b.cpu(), vpm, batches[0].len() as u32 / self.depth) else {
            return self.pieces(b, vpm, offset, batches, extent);
        };
        let in_word = WORD_BYTES / self.bytes;
        let in_rows = |b: &mut Builder, batches: &[Vec<Value>]| {
            let mut rows = Vec::new();
            for elements in batches {
                let elements: Vec<_> =
                    elements.iter().map(|&element| to_word(b, element)).collect();
                let words = elements.chunks(in_word as usize).map(|word| pack(b, word, self.bytes));
                let words: Vec<_> = words.collect();
                rows.extend(interleave(b, &words).into_iter().map(|row| vec![row]));
            }
            rows
        };
        // From here on each element counts as an item.
        let [lane_stride, batch_stride] = [self.bytes, ROW_BYTES].map(|it| b.cpu().int(it as i32));
        let flat = Self { depth: 1, lane_stride, width: LANES * in_word, ..self };
        let (Extent::Line { items } | Extent::Rows { items, .. }) = extent;
        let (line, items) = (Self { batch_stride, ..flat }, b.emit(Mul, items, self.depth));
        match extent {
            Extent::Line { .. } => {
                let rows = in_rows(b, batches);
                line.pieces(b, vpm, offset, &rows, Extent::Line { items });
            }
            Extent::Rows { rows: left, .. } if words == 1 => {
                let rows = in_rows(b, batches);
                flat.pieces(b, vpm, offset, &rows, Extent::Rows { items, rows: left });
            }
            Extent::Rows { rows: left, .. } => {
                for (index, batch) in (0u32..).zip(batches.chunks(1)) {
                    let inside = if index == 0 { b.bool(true) } else { b.emit(SLt, index, left) };
                    b.when(inside, Some(true), |b| {
                        let skipped = b.cpu().calc(Mul, self.batch_stride, index);
                        let (offset, rows) = (b.emit(Add, offset, skipped), in_rows(b, batch));
                        line.pieces(b, vpm, offset, &rows, Extent::Line { items });
                    });
                }
            }
        }
    }

    fn pieces(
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
            let (extent, left) = extent.after(b, first, self.width);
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
        let (items, count) = (extent.items(b, self.width), b.int(rows.len() as i32));
        let rows: Vec<_> = rows.iter().map(|&row| vec![row]).collect();
        self.pieces(b, vpm, offset, &rows, Extent::Rows { items, rows: count });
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
        let (count, size) = (rows.len() as u32, self.bytes * self.width / LANES);
        let (items, height) = (extent.items(b, self.width), extent.rows(b, count));
        let is_one = match (extent, self.fits) {
            (Extent::Line { items }, _) if count > 1 => b.emit(SLe, count * self.width, items),
            (_, Some(fits)) if count > 1 => b.launch(fits),
            _ => b.bool(true),
        };
        let (items, row_bytes) = match extent {
            Extent::Line { .. } if count > 1 => (self.width.value(b), self.batch_stride.value(b)),
            _ => (items, b.emit(Shl, items, self.bytes.ilog2())),
        };
        let setup = vpm.store_setup(b, Orientation::Across, self.bytes, items, height);
        // In a range of one row the gap may be anything, but must still keep to its field.
        let gap = (count > 1).then(|| {
            let gap = b.emit(Sub, self.batch_stride, row_bytes);
            b.emit(And, gap, MAX_GAP)
        });
        vpm.stage(b, rows, size);
        b.either(is_one, Some(true), |b, is_one| {
            match is_one {
                true => vpm.start_store(b, setup, address, gap),
                false => self.row_by_row(b, vpm, address, extent, height),
            }
            Vec::new()
        });
    }

    /// A DMA for each staged row: at the end of a line, or where rows lie too far apart.
    fn row_by_row(self, b: &mut Builder, vpm: Vpm, address: Value, extent: Extent, height: Value) {
        let shift = self.width.ilog2();
        let needed = match extent {
            Extent::Line { items } => {
                let rounded = b.emit(Add, items, self.width - 1);
                b.emit(UShr, rounded, shift)
            }
            Extent::Rows { .. } => height,
        };
        let inits = [b.int(0), address];
        b.repeat(LoopKind::Short, &inits, |b, params| {
            let (row, address) = (params[0], params[1]);
            let items = match extent {
                Extent::Line { items } => {
                    let before = b.emit(Shl, row, shift);
                    Extent::Line { items: b.sub(items, before) }.items(b, self.width)
                }
                Extent::Rows { items, .. } => items,
            };
            let setup = vpm.store_setup(b, Orientation::Across, self.bytes, items, 1);
            let setup = vpm.skip_rows(b, setup, row);
            b.wait(ReadPort::StoreWait);
            vpm.start_store(b, setup, address, None);
            let next = vec![b.emit(Add, row, 1), b.emit(Add, address, self.batch_stride)];
            let again = b.emit(SLt, next[0], needed);
            (next, again)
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
        let lanes = if single { b.int(1) } else { extent.items(b, self.width) };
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
    fn after(self, b: &mut Builder, batches: u32, width: u32) -> (Self, Value) {
        match self {
            Self::Line { items } => {
                let items = b.emit(Sub, items, batches * width);
                (Self::Line { items }, items)
            }
            Self::Rows { items, rows } => {
                let rows = b.emit(Sub, rows, batches);
                (Self::Rows { items, rows }, rows)
            }
        }
    }

    /// Those of the first batch.
    fn items(self, b: &mut Builder, width: u32) -> Value {
        match self {
            Self::Line { items } => b.emit(SMin, items, width),
            Self::Rows { items, .. } => items,
        }
    }

    fn rows(self, b: &mut Builder, most: u32) -> Value {
        match self {
            Self::Rows { rows, .. } if most > 1 => b.emit(SMin, rows, most),
            _ => most.value(b),
        }
    }
}
