//! Atomics, which the chip lacks.
//!
//! In memory, each is a DMA load and a DMA store under the mutex, and lanes that share an address
//! are combined first. Sixteen successive words take one turn. Local memory belongs to one QPU, so it needs no lock. A small buffer whose
//! old values nobody wants gets a [`Table`] in each program's VPM rows instead.

use super::super::emit::{Emit, LANES, ROW_BYTES};
use super::gather::{Round, in_rounds, read_window, words_to_write};
use super::vpm::{Home, Vpm};
use super::{Destination, Storage};
use crate::ir::ScalarOp::{Add, And, Eq, Ne, SLe, SLt, SMax, SMin, Shl, Sub, UDiv, UShr};
use crate::ir::words::WORD_BYTES;
use crate::ir::{
    AtomicOp, Builder, Expr, LoopKind, Op, ReadPort, ScalarOp, Type, Value, WritePort,
};

/// A program's own copy of a buffer, which starts neutral and is merged into it at the end.
#[derive(Clone, Copy, Debug)]
pub struct Table {
    pub op: ScalarOp,
    /// Its first row in the VPM.
    pub row: Expr,
    /// Whether this launch has room for it: at most 16 rows.
    pub fits: Expr,
}

#[derive(Clone, Copy)]
pub struct Atomic {
    pub vpm: Vpm,
    pub op: AtomicOp,
    /// Whether lanes may be combined.
    pub combine: bool,
    pub result_used: bool,
    /// Whether all lanes have the same offset.
    pub uniform: bool,
}

impl Atomic {
    pub fn emit(
        self,
        b: &mut Builder,
        target: Destination,
        table: Option<Table>,
        operands: &[Value],
    ) -> Value {
        let words = words_to_write(b, target, WORD_BYTES);
        let Some(table) = table else { return self.apply(b, target.place, words, operands) };
        let fits = b.launch(table.fits);
        b.either(fits, None, |b, fits| {
            let home = if fits { Home::Vpm { row: table.row } } else { target.place.home };
            vec![self.apply(b, Storage { home, ..target.place }, words, operands)]
        })[0]
    }

    fn apply(self, b: &mut Builder, place: Storage, words: Value, operands: &[Value]) -> Value {
        let combiner = self.op.combiner().filter(|_| self.combine);
        let in_vpm = matches!(place.home, Home::Vpm { .. });
        if in_vpm && !(self.uniform && combiner.is_some()) {
            return self.lane_by_lane(b, place.home, words, operands);
        }
        let waiting = b.emit(SLe, 0, words);
        let some = b.any(waiting);
        b.either(some, Some(true), |b, some| {
            if !some {
                return vec![b.int(0)];
            }
            let is_scattered = match place.home {
                Home::Ram { .. } if self.combine && !self.uniform => is_scattered(b, words),
                _ => b.bool(true),
            };
            b.either(is_scattered, None, |b, is_scattered| {
                if let (false, Home::Ram { address }) = (is_scattered, place.home) {
                    let (first, count) = (b.first(words), b.int(LANES as i32));
                    let address = word_address(b, address, first);
                    let change = |b: &mut Builder, old| self.new_value(b, old, operands);
                    return vec![update_locked(b, self.vpm, address, count, change)];
                }
                let old = in_rounds(b, words, false, |b, round, result| {
                    let (served, old) = match combiner {
                        Some(op) => self.combined(b, place, round, op, operands[0]),
                        None => self.alone(b, place, round, operands),
                    };
                    (served, b.select(served, old, result))
                });
                vec![b.choose(waiting, old, 0)]
            })
        })[0]
    }

    /// A round for all lanes with the leader's address. Each sees the lanes before it as done.
    fn combined(
        self,
        b: &mut Builder,
        place: Storage,
        round: Round,
        op: ScalarOp,
        operand: Value,
    ) -> (Value, Value) {
        let same = b.emit(Eq, round.words, round.word);
        let mut sums = b.choose(same, operand, op.identity());
        if !self.result_used {
            let total = b.reduce(op, sums);
            return (same, self.update(b, place, round.word, |b, old| b.emit(op, old, total)));
        }
        for distance in [1, 2, 4, 8] {
            let earlier = shift_up(b, sums, distance, op.identity());
            sums = b.emit(op, sums, earlier);
        }
        let (total, before) = (b.broadcast(sums, LANES - 1), shift_up(b, sums, 1, op.identity()));
        let old = self.update(b, place, round.word, |b, old| b.emit(op, old, total));
        (same, b.emit(op, old, before))
    }

    /// A round for the leader only.
    fn alone(
        self,
        b: &mut Builder,
        place: Storage,
        round: Round,
        operands: &[Value],
    ) -> (Value, Value) {
        let operands: Vec<_> =
            operands.iter().map(|&operand| b.broadcast(operand, round.lane)).collect();
        let old = self.update(b, place, round.word, |b, old| self.new_value(b, old, &operands));
        let lane = b.lane_index();
        (b.emit(Eq, lane, round.lane), old)
    }

    /// Replaces one word, and returns what it held.
    fn update(
        self,
        b: &mut Builder,
        place: Storage,
        word: Value,
        change: impl FnOnce(&mut Builder, Value) -> Value,
    ) -> Value {
        let Home::Ram { address } = place.home else {
            let (start, row) = read_window(b, self.vpm, place, word);
            let (lane, position) = (b.lane_index(), b.sub(word, start));
            let old = b.broadcast(row, position);
            let (new, here) = (change(b, old), b.emit(Eq, lane, position));
            let (row, index) = (b.select(here, new, row), b.emit(UShr, word, LANES.ilog2()));
            self.vpm.write_row(b, place.home, index, row);
            return old;
        };
        let (address, one) = (word_address(b, address, word), b.int(1));
        let old = update_locked(b, self.vpm, address, one, change);
        b.first(old)
    }

    /// Sixteen rounds, each of which serves lane 0 and then moves every lane down by one.
    fn lane_by_lane(self, b: &mut Builder, home: Home, words: Value, operands: &[Value]) -> Value {
        let inits = [&[b.int(LANES as i32), b.undefined(Type::I32), words], operands].concat();
        b.repeat(LoopKind::Short, &inits, |b, params| {
            let (lane, word) = (b.lane_index(), b.first(params[2]));
            let valid = b.emit(SMax, word, 0);
            let (index, start) =
                (b.emit(UShr, valid, LANES.ilog2()), b.emit(And, valid, !(LANES - 1)));
            let operands: Vec<_> = params[3..].iter().map(|&operand| b.first(operand)).collect();
            let old = self.vpm.read_row(b, home, index);
            let position = b.sub(word, start);
            let (new, here) = (self.new_value(b, old, &operands), b.emit(Eq, lane, position));
            let new = b.select(here, new, old);
            self.vpm.write_row(b, home, index, new);

            let (down, is_first) = (b.emit(Sub, 0, position), b.emit(Eq, lane, 0));
            let own = b.rotate(old, down);
            let results = b.select(is_first, own, params[1]);
            let mut next = vec![b.emit(Add, params[0], -1)];
            next.extend(
                [results].iter().chain(&params[2..]).map(|&each| b.rotate(each, LANES - 1)),
            );
            let again = b.emit(Ne, next[0], 0);
            (next, again)
        })[1]
    }

    fn new_value(self, b: &mut Builder, old: Value, operands: &[Value]) -> Value {
        match (self.op.combiner(), operands) {
            (Some(op), _) => b.emit(op, old, operands[0]),
            (None, &[expected, new]) => {
                let matches = b.emit(Eq, old, expected);
                b.select(matches, new, old)
            }
            (None, _) => operands[0],
        }
    }
}

impl Table {
    pub fn clear(self, b: &mut Builder, vpm: Vpm, place: Storage) {
        for_each_row(b, place, self.fits, |b, index, _| {
            let neutral = b.int(self.op.identity());
            vpm.write_row(b, Home::Vpm { row: self.row }, index, neutral);
        });
    }

    pub fn merge(self, b: &mut Builder, vpm: Vpm, place: Storage) {
        for_each_row(b, place, self.fits, |b, index, words| {
            let own = vpm.read_row(b, Home::Vpm { row: self.row }, index);
            merge_row(b, vpm, place, self.op, [index, words], own);
        });
    }
}

/// Visits the rows of a buffer in launches where it `fits`, each with its index and its number of words.
pub fn for_each_row(
    b: &mut Builder,
    place: Storage,
    fits: Expr,
    mut visit: impl FnMut(&mut Builder, Value, Value),
) {
    let words = b.cpu().calc(UDiv, place.length, WORD_BYTES);
    let (rows, some) = (b.cpu().div_ceil(words, LANES), b.cpu().calc(SLt, 0, words));
    let exists = b.emit(And, fits, some);
    b.when(exists, None, |b| {
        b.count_to(LoopKind::Short, rows, |b, index| {
            let before = b.emit(Shl, index, LANES.ilog2());
            let left = b.emit(Sub, words, before);
            let count = b.emit(SMin, left, LANES);
            visit(b, index, count);
        });
    });
}

/// Only atomics touch the buffer, so a whole row can be replaced under the mutex.
pub fn merge_row(
    b: &mut Builder,
    vpm: Vpm,
    place: Storage,
    op: ScalarOp,
    [index, words]: [Value; 2],
    own: Value,
) {
    let Home::Ram { address } = place.home else { return };
    let changed = b.emit(Ne, own, op.identity());
    let changed = b.any(changed);
    b.when(changed, None, |b| {
        let offset = b.emit(Shl, index, ROW_BYTES.ilog2());
        let address = b.emit(Add, offset, address);
        update_locked(b, vpm, address, words, |b, old| b.emit(op, old, own));
    });
}

fn word_address(b: &mut Builder, first: Expr, word: Value) -> Value {
    let offset = b.emit(Shl, word, WORD_BYTES.ilog2());
    b.emit(Add, offset, first)
}

/// Whether the lanes have anything but 16 successive words. A lane that is off has a negative one.
fn is_scattered(b: &mut Builder, words: Value) -> Value {
    let (lane, first) = (b.lane_index(), b.first(words));
    let (start, first) = (b.sub(words, lane), b.emit(SMax, first, 0));
    let differs = b.emit(Ne, start, first);
    b.any(differs)
}

/// Replaces some words of memory while no other QPU can, and returns what they held.
fn update_locked(
    b: &mut Builder,
    vpm: Vpm,
    address: Value,
    words: Value,
    change: impl FnOnce(&mut Builder, Value) -> Value,
) -> Value {
    with_mutex(b, |b| {
        let old = vpm.load_words(b, address, words);
        let new = change(b, old);
        vpm.store_words(b, address, words, new);
        b.wait(ReadPort::StoreWait);
        old
    })
}

/// Runs code that starts no DMA of several rows, once this program's earlier stores are out.
pub fn with_mutex(b: &mut Builder, locked: impl FnOnce(&mut Builder) -> Value) -> Value {
    b.wait(ReadPort::StoreWait);
    b.wait(ReadPort::AcquireMutex);
    let result = locked(b);
    b.effect(Op::Write(WritePort::ReleaseMutex), &[]);
    result
}

/// Moves each lane's value up by `distance` lanes, with `fill` in the lanes that are left.
fn shift_up(b: &mut Builder, value: Value, distance: u32, fill: i32) -> Value {
    let (lane, moved) = (b.lane_index(), b.rotate(value, distance));
    let wrapped = b.emit(SLt, lane, distance);
    b.choose(wrapped, fill, moved)
}
