//! Turns a few words of each lane into rows that follow one another in memory.
//!
//! ```text
//! x0 x1 ... x15         x0 y0 x1 y1 ... x7  y7
//! y0 y1 ... y15    =>   x8 y8 x9 y9 ... x15 y15
//! ```
//!
//! A DMA could do that, but would take a memory row for each lane. Rotations take a fraction of the
//! time, and each QPU has its own.

use super::super::emit::{Emit, LANES};
use crate::ir::ScalarOp::{And, Eq, Mul24, Ne, URem};
use crate::ir::{Builder, Value};

/// The most words of a lane that can be interleaved.
pub const MAX_WORDS: u32 = 4;
/// Three times this is 1, modulo the number of lanes.
const A_THIRD: u32 = 11;

/// About how many operations it takes.
pub fn cost(words: u32) -> u32 {
    10 * words * u32::from(words > 1)
}

pub fn interleave(b: &mut Builder, words: &[Value]) -> Vec<Value> {
    match words.len() {
        1 => words.to_vec(),
        3 => by_threes(b, words),
        _ => by_exchanges(b, words.to_vec()),
    }
}

/// Each bit of a lane's number in turn changes places with a bit of a row's.
fn by_exchanges(b: &mut Builder, mut rows: Vec<Value>) -> Vec<Value> {
    let lane = b.lane_index();
    for bit in 0..LANES.ilog2() {
        let (distance, partner) = (1u32 << bit, 1 << (bit % rows.len().ilog2()));
        let is_upper = has_bit(b, lane, distance);
        for low in (0..rows.len()).filter(|row| row & partner == 0) {
            let (first, second) = (rows[low], rows[low + partner]);
            let (down, up) = (b.rotate(first, LANES - distance), b.rotate(second, distance));
            rows[low] = b.select(is_upper, up, first);
            rows[low + partner] = b.select(is_upper, second, down);
        }
    }
    rows
}

/// Word `k` of lane `i` belongs in lane `3 * i + k`, which no other word `k` does. So each moves
/// there, by twice each bit of `i`, and every lane then deals its three words out to the rows.
fn by_threes(b: &mut Builder, words: &[Value]) -> Vec<Value> {
    let (lane, mut words) = (b.lane_index(), words.to_vec());
    let source = b.emit(Mul24, lane, A_THIRD);
    for bit in [1, 2, 4] {
        let arrives = has_bit(b, source, bit);
        for word in &mut words {
            let moved = b.rotate(*word, 2 * bit);
            *word = b.select(arrives, moved, *word);
        }
    }
    let words: Vec<_> = (0u32..).zip(words).map(|(index, word)| b.rotate(word, index)).collect();
    let (phase, mut rows) = (b.emit(URem, lane, 3), words.clone());
    for turn in [1, 2] {
        let is_turned = b.emit(Eq, phase, turn as u32);
        for (index, row) in rows.iter_mut().enumerate() {
            *row = b.select(is_turned, words[(index + turn) % 3], *row);
        }
    }
    rows
}

fn has_bit(b: &mut Builder, value: Value, bit: u32) -> Value {
    let masked = b.emit(And, value, bit);
    b.emit(Ne, masked, 0)
}
