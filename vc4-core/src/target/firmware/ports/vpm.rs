//! Setup words and port sequences for the VPM and its DMA engines (the guide's section 7).
//!
//! A program owns consecutive *rows* of the VPM, each a word for every lane. The first few are
//! *staging* rows, through which DMAs pass. A store is never waited for until the staging rows or
//! the engine are needed again, so it overlaps whatever follows.
//!
//! Each sequence of ports is emitted with nothing in between, which the spiller relies on.

use super::super::emit::{Emit, IntoValue, LANES, ROW_BYTES};
use crate::binary::firmware::{Given, VPM_BLOCK_ROWS};
use crate::ir::ScalarOp::{Add, And, Or, Shl, Sub};
use crate::ir::words::{WORD_BYTES, to_word};
use crate::ir::{Builder, Expr, Op, ReadPort, Term, Type, Value, WritePort};

/// The largest distance from the end of one memory row of a DMA store to the start of the next.
pub const MAX_GAP: u32 = 0xffff;

// Block reads and writes (tables 32 and 33).
const READ_ONE: u32 = 1 << 20;
const BLOCK_STRIDE_SHIFT: u32 = 12;
const BLOCK_HORIZONTAL: u32 = 1 << 11;
const BLOCK_SIZE_SHIFT: u32 = 8;

// DMA stores (tables 34 and 35).
const STORE: u32 = 2 << 30;
const STORE_GAP: u32 = 3 << 30;
const STORE_UNITS_SHIFT: u32 = 23;
const STORE_DEPTH_SHIFT: u32 = 16;
const STORE_HORIZONTAL: u32 = 1 << 14;
const STORE_Y_SHIFT: u32 = 7;
const STORE_X_SHIFT: u32 = 3;

// DMA loads (table 36): one row of words, with a pitch of 64 bytes that is never used.
const LOAD_ONE_ROW: u32 = 1 << 31 | 3 << 24 | 1 << 16 | 1 << 12;
const LOAD_LENGTH_SHIFT: u32 = 20;
const LOAD_VERTICAL: u32 = 1 << 11;
const LOAD_Y_SHIFT: u32 = 4;

/// How a program uses its part of the VPM.
#[derive(Clone, Copy, Debug)]
pub struct Vpm {
    /// The first staging row, counted from the first resident one.
    pub first: Expr,
    pub staging: u32,
    /// Whether the program's "rows" are really columns of a 16 x 16 block. Narrow DMAs are only
    /// known to work horizontally, so this decides which [`Orientation`] they can have.
    pub transposed: bool,
}

/// How staged data lies in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Orientation {
    /// Each staging row is a memory row, with its lanes side by side.
    Across,
    /// Each lane is a memory row, with its elements from successive staging rows side by side.
    Down,
}

/// Where a region's bytes are.
#[derive(Clone, Copy, Debug)]
pub enum Home {
    Ram {
        address: Expr,
    },
    /// From this row on, counted from the first resident one.
    Vpm {
        row: Expr,
    },
}

impl Vpm {
    /// Whether elements of this size can be stored in this orientation.
    pub fn allows(self, orientation: Orientation, bytes: u32) -> bool {
        bytes == WORD_BYTES || self.is_horizontal(orientation)
    }

    fn is_horizontal(self, orientation: Orientation) -> bool {
        (orientation == Orientation::Across) != self.transposed
    }

    /// Waits until the staging rows are free, and fills them. Narrow elements are packed across
    /// the lanes.
    pub fn stage(self, b: &mut Builder, rows: &[Value], bytes: u32) {
        let rows: Vec<_> = rows.iter().map(|&row| to_word(b, row)).collect();
        let setup = self.block_setup(b, self.first, bytes);
        b.wait(ReadPort::StoreWait);
        b.write(WritePort::WriteSetup, setup);
        for row in rows {
            b.write(WritePort::Vpm, row);
        }
    }

    /// The setup for a DMA store of `lanes` lanes, from lane 0 on, and of `depth` staged elements
    /// in each.
    pub fn store_setup(
        self,
        b: &mut Builder,
        orientation: Orientation,
        bytes: u32,
        lanes: impl IntoValue,
        depth: impl IntoValue,
    ) -> Value {
        let (lane_shift, depth_shift) = match orientation {
            Orientation::Across => (STORE_DEPTH_SHIFT, STORE_UNITS_SHIFT),
            Orientation::Down => (STORE_UNITS_SHIFT, STORE_DEPTH_SHIFT),
        };
        let width = if bytes == WORD_BYTES { 0 } else { WORD_BYTES / bytes };
        let direction = if self.is_horizontal(orientation) { STORE_HORIZONTAL } else { 0 };
        let origin = self.origin(b, STORE_Y_SHIFT, STORE_X_SHIFT);
        let mut setup = b.emit(Add, origin, STORE | direction | width);
        let mut fields = [b.emit(Shl, lanes, lane_shift), b.emit(Shl, depth, depth_shift)];
        fields.sort_by_key(|&field| !b.function[field].op.floats());
        for field in fields {
            setup = b.emit(Add, setup, field);
        }
        setup
    }

    /// Moves the start of a store of words on by some lanes.
    pub fn skip_lanes(self, b: &mut Builder, setup: Value, lanes: Value) -> Value {
        let field = b.emit(Shl, lanes, if self.transposed { STORE_Y_SHIFT } else { STORE_X_SHIFT });
        b.add(setup, field)
    }

    /// Moves the start of a store on by some staging rows.
    pub fn skip_rows(self, b: &mut Builder, setup: Value, rows: Value) -> Value {
        let field = b.emit(Shl, rows, if self.transposed { STORE_X_SHIFT } else { STORE_Y_SHIFT });
        b.add(setup, field)
    }

    /// Starts a DMA store, once the last has been waited for. One of several memory rows has a
    /// `gap`, which all QPUs share, so it holds the mutex meanwhile.
    pub fn start_store(self, b: &mut Builder, setup: Value, address: Value, gap: Option<Value>) {
        if let Some(gap) = gap {
            let gap = b.emit(Or, gap, STORE_GAP);
            b.wait(ReadPort::AcquireMutex);
            b.write(WritePort::WriteSetup, gap);
        }
        b.write(WritePort::WriteSetup, setup);
        b.write(WritePort::StoreAddress, address);
        if gap.is_some() {
            b.effect(Op::Write(WritePort::ReleaseMutex), &[]);
        }
    }

    /// Stores the first `words` lanes of a value.
    pub fn store_words(self, b: &mut Builder, address: Value, words: impl IntoValue, value: Value) {
        let setup = self.store_setup(b, Orientation::Across, WORD_BYTES, words, 1);
        self.stage(b, &[value], WORD_BYTES);
        self.start_store(b, setup, address, None);
    }

    /// Loads 1 to 16 words into the first lanes, past every cache.
    pub fn load_words(self, b: &mut Builder, address: Value, words: impl IntoValue) -> Value {
        let origin = self.origin(b, LOAD_Y_SHIFT, 0);
        let direction = if self.transposed { LOAD_VERTICAL } else { 0 };
        let fixed = b.cpu().calc(Add, origin, LOAD_ONE_ROW | direction);
        let length = b.emit(And, words, LANES - 1);
        let length = b.emit(Shl, length, LOAD_LENGTH_SHIFT);
        let setup = b.emit(Add, length, fixed);
        b.wait(ReadPort::StoreWait);
        b.write(WritePort::ReadSetup, setup);
        b.write(WritePort::LoadAddress, address);
        b.wait(ReadPort::LoadWait);
        self.read_row(b, Home::Vpm { row: self.first }, 0)
    }

    /// A whole row of a home. Lane 0 says which.
    pub fn read_row(self, b: &mut Builder, home: Home, index: impl IntoValue) -> Value {
        match home {
            Home::Ram { address } => {
                let address = row_address(b, address, index);
                self.load_words(b, address, LANES)
            }
            Home::Vpm { row } => {
                let setup = self.block_setup(b, row, WORD_BYTES);
                let setup = b.cpu().calc(Add, setup, READ_ONE);
                let setup = b.emit(Add, index, setup);
                b.write(WritePort::ReadSetup, setup);
                b.inst(Op::Read(ReadPort::Vpm), Type::I32, &[])
            }
        }
    }

    pub fn write_row(self, b: &mut Builder, home: Home, index: impl IntoValue, value: Value) {
        match home {
            Home::Ram { address } => {
                let address = row_address(b, address, index);
                self.store_words(b, address, LANES, value);
            }
            Home::Vpm { row } => {
                let setup = self.block_setup(b, row, WORD_BYTES);
                let setup = b.emit(Add, index, setup);
                b.write(WritePort::WriteSetup, setup);
                b.write(WritePort::Vpm, value);
            }
        }
    }

    /// The setup for block accesses from a row on, each a row after the last.
    fn block_setup(self, b: &mut Builder, row: impl Term, bytes: u32) -> Expr {
        let per_word = WORD_BYTES / bytes;
        let direction = if self.transposed { 0 } else { BLOCK_HORIZONTAL };
        let mode = per_word << BLOCK_STRIDE_SHIFT | direction | bytes.ilog2() << BLOCK_SIZE_SHIFT;
        let row = b.cpu().calc(Add, Given::FirstRow, row);
        b.cpu().scale(row, per_word, mode)
    }

    /// The Y and X fields of a DMA that starts at lane 0 of the first staging row.
    fn origin(self, b: &mut Builder, y_shift: u32, x_shift: u32) -> Expr {
        let row = b.cpu().calc(Add, Given::FirstRow, self.first);
        if !self.transposed {
            return b.cpu().calc(Shl, row, y_shift);
        }
        let column = b.cpu().calc(And, row, VPM_BLOCK_ROWS - 1);
        let block = b.cpu().calc(Sub, row, column);
        let x = b.cpu().calc(Shl, column, x_shift);
        b.cpu().scale(block, 1 << y_shift, x)
    }
}

fn row_address(b: &mut Builder, first: Expr, index: impl IntoValue) -> Value {
    let offset = b.emit(Shl, index, ROW_BYTES.ilog2());
    b.emit(Add, offset, first)
}
