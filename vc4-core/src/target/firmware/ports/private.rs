//! Private arrays that are indexed at run time.
//!
//! Word `k` of every lane's array makes row `k`, so an access takes one round for each distinct
//! index among the lanes, and needs no rotation.

use super::super::emit::Emit;
use super::Destination;
use super::gather::{in_rounds, words_of, words_to_write};
use super::vpm::{Home, Vpm};
use crate::ir::ScalarOp::{Eq, UShr};
use crate::ir::words::{WORD_BYTES, insert, merge, to_word};
use crate::ir::{Builder, Value};

/// The word that holds each lane's offset, which is in bounds.
pub fn load(b: &mut Builder, vpm: Vpm, target: Destination, uniform: bool) -> Value {
    let read = |b: &mut Builder, word: Value| {
        let row = b.add(word, target.base);
        vpm.read_row(b, target.place.home, row)
    };
    if uniform {
        let word = b.emit(UShr, target.offset, WORD_BYTES.ilog2());
        return read(b, word);
    }
    let words = words_of(b, target.offset, target.mask);
    in_rounds(b, words, is_cheap(target), |b, round, result| {
        let (row, same) = (read(b, round.word), b.emit(Eq, round.words, round.word));
        (same, b.select(same, row, result))
    })
}

pub fn store(
    b: &mut Builder,
    vpm: Vpm,
    target: Destination,
    uniform: bool,
    bytes: u32,
    value: Value,
) {
    let (home, value) = (target.place.home, to_word(b, value));
    let narrow = (bytes < WORD_BYTES).then(|| insert(b, value, target.offset, bytes));
    let write = |b: &mut Builder, word: Value, mask: Value| {
        let row = b.add(word, target.base);
        let mut new = value;
        if narrow.is_some() || b.function.constant(mask).is_none() {
            let old = vpm.read_row(b, home, row);
            new = narrow.map_or(value, |(value, field)| merge(b, field, value, old));
            new = b.choose(mask, new, old);
        }
        vpm.write_row(b, home, row, new);
    };
    if uniform {
        let inside = target.place.contains(b, target.offset, bytes);
        let word = b.emit(UShr, target.offset, WORD_BYTES.ilog2());
        return b.when(inside, Some(true), |b| write(b, word, target.mask));
    }
    let words = words_to_write(b, target, bytes);
    in_rounds(b, words, is_cheap(target), |b, round, state| {
        let same = b.emit(Eq, round.words, round.word);
        write(b, round.word, same);
        (same, state)
    });
}

fn is_cheap(target: Destination) -> bool {
    matches!(target.place.home, Home::Vpm { .. })
}
