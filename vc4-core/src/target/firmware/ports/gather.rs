//! Loads and stores at any words of a home that is read 16 words at a time: local memory in the
//! VPM, and memory that this launch may have written, which no cache may serve.
//!
//! They go in *rounds*. Each takes the first lane that is not yet served, reads the words around
//! its address, and serves with it every lane that has the same address or continues it.

use super::super::emit::{Emit, LANES};
use super::vpm::{Home, Vpm};
use super::{Destination, Storage};
use crate::ir::ScalarOp::{Add, And, Eq, Ne, SLe, SMax, SMin, Shl, Sub, ULt, UShr};
use crate::ir::words::{WORD_BYTES, insert, merge, to_word};
use crate::ir::{Builder, LoopKind, Type, Value};

/// Stands for the word of a lane that is off or has been served.
pub const SERVED: i32 = -1;

/// One round.
#[derive(Clone, Copy)]
pub struct Round {
    /// The lane that leads it.
    pub lane: Value,
    /// That lane's word, or 0 if it has been served.
    pub word: Value,
    /// Each lane's word.
    pub words: Value,
}

/// Serves every lane. `serve` returns the lanes that it served and the next `state`.
///
/// Finding the first lane takes a dozen instructions. Where a wasted round is `cheap`, the first
/// is led by lane 0 on a guess; otherwise some lane must be waiting.
pub fn in_rounds(
    b: &mut Builder,
    words: Value,
    cheap: bool,
    mut serve: impl FnMut(&mut Builder, Round, Value) -> (Value, Value),
) -> Value {
    let leader = if cheap { b.int(0) } else { first_waiting(b, words) };
    let state = b.undefined(Type::I32);
    b.repeat(LoopKind::Short, &[leader, words, state], |b, params| {
        let (lane, words) = (params[0], params[1]);
        let word = b.broadcast(words, lane);
        let word = b.emit(SMax, word, 0);
        let (served, state) = serve(b, Round { lane, word, words }, params[2]);
        let words = b.choose(served, SERVED, words);
        let waiting = b.emit(SLe, 0, words);
        let more = b.any(waiting);
        let next = b.either(more, Some(false), |b, more| {
            vec![if more { first_waiting(b, words) } else { b.int(-1) }]
        });
        (vec![next[0], words, state], b.emit(SLe, 0, next[0]))
    })[2]
}

fn first_waiting(b: &mut Builder, words: Value) -> Value {
    let (lane, waiting) = (b.lane_index(), b.emit(SLe, 0, words));
    let candidates = b.choose(waiting, lane, LANES - 1);
    let first = b.reduce(SMin, candidates);
    b.first(first)
}

/// The index of each lane's word, or [`SERVED`] for a lane that is off.
pub fn words_of(b: &mut Builder, offset: Value, mask: Value) -> Value {
    let word = b.emit(UShr, offset, WORD_BYTES.ilog2());
    b.choose(mask, word, SERVED)
}

/// The same for a write, which lanes outside the region do not make.
pub fn words_to_write(b: &mut Builder, target: Destination, bytes: u32) -> Value {
    let inside = target.place.contains(b, target.offset, bytes);
    let words = words_of(b, target.offset, target.mask);
    b.choose(inside, words, SERVED)
}

/// The word that holds each lane's offset, which is in bounds.
pub fn load(b: &mut Builder, vpm: Vpm, target: Destination, uniform: bool) -> Value {
    let place = target.place;
    if uniform {
        let word = b.emit(UShr, target.offset, WORD_BYTES.ilog2());
        let (start, window) = read_window(b, vpm, place, word);
        let position = b.sub(word, start);
        return b.broadcast(window, position);
    }
    let words = words_of(b, target.offset, target.mask);
    in_rounds(b, words, matches!(place.home, Home::Vpm { .. }), |b, round, result| {
        let (start, window) = read_window(b, vpm, place, round.word);
        let (in_line, distance) = line_up(b, round, start);
        let moved = b.rotate(window, distance);
        let (same, shared) = (b.emit(Eq, round.words, round.word), b.broadcast(moved, round.lane));
        let result = b.select(in_line, moved, result);
        (b.or(in_line, same), b.select(same, shared, result))
    })
}

/// A store to a home in the VPM.
pub fn store(b: &mut Builder, vpm: Vpm, target: Destination, bytes: u32, value: Value) {
    let (words, value) = (words_to_write(b, target, bytes), to_word(b, value));
    let narrow = (bytes < WORD_BYTES).then(|| insert(b, value, target.offset, bytes));
    in_rounds(b, words, true, |b, round, state| {
        let (start, old) = read_window(b, vpm, target.place, round.word);
        let (in_line, distance) = line_up(b, round, start);
        let back = b.emit(Sub, 0, distance);
        let (served, new) = if let Some((value, field)) = narrow {
            let field = b.choose(in_line, field, 0);
            let (value, field) = (b.rotate(value, back), b.rotate(field, back));
            (in_line, merge(b, field, value, old))
        } else {
            let hit = b.choose(in_line, 1, 0);
            let (value, hit) = (b.rotate(value, back), b.rotate(hit, back));
            // Not `round.word`: a leader that is off stores nothing, and so overwrites no one.
            let stored = b.broadcast(round.words, round.lane);
            let (hit, overwritten) = (b.emit(Ne, hit, 0), b.emit(Eq, round.words, stored));
            (b.or(in_line, overwritten), b.select(hit, value, old))
        };
        let row = b.emit(UShr, round.word, LANES.ilog2());
        vpm.write_row(b, target.place.home, row, new);
        (served, state)
    });
}

/// Up to 16 words of a region that include `word`, and the index of the first of them.
pub fn read_window(b: &mut Builder, vpm: Vpm, place: Storage, word: Value) -> (Value, Value) {
    match place.home {
        Home::Vpm { .. } => {
            let row = b.emit(UShr, word, LANES.ilog2());
            (b.emit(And, word, !(LANES - 1)), vpm.read_row(b, place.home, row))
        }
        Home::Ram { address } => {
            let end = b.cpu().calc(Add, place.length, place.misalignment);
            let total = b.cpu().div_ceil(end, WORD_BYTES);
            let total = b.cpu().calc(SMax, total, 1);
            let left = b.emit(Sub, total, word);
            let count = b.emit(SMin, left, LANES);
            let base = b.cpu().calc(Sub, address, place.misalignment);
            let offset = b.emit(Shl, word, WORD_BYTES.ilog2());
            let address = b.emit(Add, offset, base);
            (word, vpm.load_words(b, address, count))
        }
    }
}

/// The lanes whose words lie in a window just as the leader's does, and the rotation that brings
/// the window's words to them.
fn line_up(b: &mut Builder, round: Round, start: Value) -> (Value, Value) {
    let (lane, position) = (b.lane_index(), b.sub(round.words, start));
    let leader_position = b.sub(round.word, start);
    let (distance, own_distance) = (b.sub(round.lane, leader_position), b.sub(lane, position));
    let (alike, inside) = (b.emit(Eq, own_distance, distance), b.emit(ULt, position, LANES));
    (b.and(alike, inside), distance)
}
