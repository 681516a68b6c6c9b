//! Counts into a small buffer, as a histogram does, in registers.
//!
//! Lane `i` of register `j` counts word `16 * j + i`. An item's word belongs to another lane, so two
//! words of 4-bit counts go once round all the lanes, and pick up what is meant for the lane at
//! which they end.

use super::super::emit::{Emit, LANES};
use super::atomics::{for_each_row, merge_row};
use super::gather::words_to_write;
use super::{Destination, Storage, Vpm};
use crate::ir::ScalarOp::{Add, And, Eq, SLt, Shl, Sub, ULt, UShr};
use crate::ir::words::WORD_BYTES;
use crate::ir::{Builder, Type, Value, Variable};

const COUNT_BITS: u32 = 4;
const COUNTS_IN_WORD: u32 = u32::BITS / COUNT_BITS;
/// The lower count of each byte.
const EVEN_COUNTS: u32 = 0x0f0f_0f0f;
const REGISTERS: u32 = 2 * COUNTS_IN_WORD;

pub struct Tally(Vec<Variable>);

impl Tally {
    /// The largest buffer that it can count into.
    pub const MAX_BYTES: u32 = REGISTERS * LANES * WORD_BYTES;

    pub fn new(b: &mut Builder) -> Self {
        let (counts, zero): (Vec<_>, _) =
            ((0..REGISTERS).map(|_| b.variable(Type::I32)).collect(), b.int(0));
        counts.iter().for_each(|&count| b.set(count, zero));
        Self(counts)
    }

    /// Adds one for each lane that is on.
    pub fn count(&self, b: &mut Builder, target: Destination) {
        let (word, lane) = (words_to_write(b, target, WORD_BYTES), b.lane_index());
        let row = b.emit(UShr, word, LANES.ilog2());
        let position = b.emit(Shl, row, COUNT_BITS.ilog2());
        let (one, distance) = (b.emit(Shl, 1, position), b.sub(word, lane));
        let ones = [0, COUNTS_IN_WORD].map(|first| {
            let row = b.emit(Sub, row, first);
            let is_here = b.emit(ULt, row, COUNTS_IN_WORD);
            b.choose(is_here, one, 0)
        });
        let distance = b.emit(And, distance, LANES - 1);
        let mut travelling = [b.int(0); 2];
        // Its bit reaches the sign in the item's round. A comparison would need an immediate, and
        // so could not share an instruction with a rotation.
        let mut turn = b.emit(Shl, 1 << (LANES - 1), distance);
        for _ in 1..LANES {
            turn = b.add(turn, turn);
            let joins = b.emit(SLt, turn, 0);
            for (counts, &one) in travelling.iter_mut().zip(&ones) {
                let more = b.add(*counts, one);
                let counts_now = b.select(joins, more, *counts);
                *counts = b.rotate(counts_now, 1);
            }
        }
        // A sixteenth would not fit in four bits, so a lane's own is added once they are bytes.
        let stays = b.emit(Eq, distance, 0);
        let halves = self.0.chunks(COUNTS_IN_WORD as usize);
        for ((arrived, one), totals) in travelling.into_iter().zip(ones).zip(halves) {
            let own = b.choose(stays, one, 0);
            let bytes = [0, COUNT_BITS].map(|shift| {
                let [arrived, own] = [arrived, own].map(|counts| {
                    let moved = b.emit(UShr, counts, shift);
                    b.emit(And, moved, EVEN_COUNTS)
                });
                b.add(arrived, own)
            });
            for (index, &total) in (0..).zip(totals) {
                let moved = b.emit(UShr, bytes[index as usize % 2], index / 2 * u8::BITS);
                let (count, before) = (b.emit(And, moved, u32::from(u8::MAX)), b.get(total));
                let after = b.add(before, count);
                b.set(total, after);
            }
        }
    }

    /// Adds the counts to the buffer. The registers move up as a queue, so that one loop serves all.
    pub fn merge(&self, b: &mut Builder, vpm: Vpm, place: Storage) {
        let always = b.cpu().bool(true);
        for_each_row(b, place, always, |b, index, words| {
            let counts: Vec<Value> = self.0.iter().map(|&count| b.get(count)).collect();
            merge_row(b, vpm, place, Add, [index, words], counts[0]);
            self.0.iter().zip(&counts[1..]).for_each(|(&count, &next)| b.set(count, next));
        });
    }
}
