//! Stores to memory under any mask and at any addresses.
//!
//! If all 16 lanes are on, in bounds and evenly spaced, the store is one DMA. Otherwise it is one
//! DMA for each *run* of such lanes, down to one for each lane. Runs go in the order of their
//! lanes, so of two items that store to one place the later wins.

use super::super::emit::{Emit, IntoValue, LANES};
use super::Destination;
use super::interleave::{MAX_WORDS, interleave};
use super::vpm::{MAX_GAP, Orientation, Vpm};
use super::whole::balanced;
use crate::ir::ScalarOp::{
    Add, And, Eq, LeadingZeros, Mul24, Ne, Or, SLe, SLt, SMax, SMin, SShr, Shl, Sub, ULe, UShr,
};
use crate::ir::words::{WORD_BYTES, to_word};
use crate::ir::{Builder, Expr, LoopKind, ReadPort, Value};

/// Stands for the offset of a lane that is off. No region reaches it.
const NOWHERE: i32 = -(1 << 30);
/// The bit of lane 0 in a set of lanes. Lane `i` has the `i`th bit down, so `clz` finds the first.
const FIRST_LANE: u32 = 1 << 31;

#[derive(Clone, Copy)]
pub struct MaskedStore {
    pub vpm: Vpm,
    pub target: Destination,
    /// Where the region starts.
    pub address: Value,
    pub bytes: u32,
    pub stride: Option<Expr>,
    /// Whether all lanes have the same offset.
    pub uniform: bool,
}

/// How the lanes of a run lie in memory.
#[derive(Clone, Copy)]
struct RunShape {
    orientation: Orientation,
    depth: u32,
    /// The bytes from one lane to the next.
    step: Expr,
    gap: Option<Value>,
}

impl MaskedStore {
    /// Stores elements side by side. Narrow ones come one at a time.
    pub fn emit(self, b: &mut Builder, elements: &[Value]) {
        let depth = balanced(elements.len() as u32, self.vpm.staging);
        let mut mask = self.target.mask;
        if self.uniform {
            mask = last_of(b, mask);
        }
        for (first, elements) in (0..).step_by(depth as _).zip(elements.chunks(depth as _)) {
            let offset = b.emit(Add, self.target.offset, first * self.bytes);
            let offset = b.choose(mask, offset, NOWHERE);
            let pattern = self.pattern(b, elements.len() as u32);
            let packed = pattern.orientation == Orientation::Across;
            let size = if packed { self.bytes } else { WORD_BYTES };
            // Lanes that follow one another without a gap leave faster as whole rows.
            let is_dense = !self.uniform
                && (2..=MAX_WORDS).contains(&pattern.depth)
                && b.cpu().known(pattern.step) == Some((pattern.depth * WORD_BYTES) as i32);
            if !is_dense {
                self.vpm.stage(b, elements, size);
            }
            let broken =
                if self.uniform { b.bool(true) } else { self.is_broken(b, offset, pattern) };
            b.either(broken, self.stride.map(|_| false), |b, broken| {
                if is_dense {
                    let words: Vec<_> = elements.iter().map(|&it| to_word(b, it)).collect();
                    let rows = if broken { words } else { interleave(b, &words) };
                    self.vpm.stage(b, &rows, size);
                }
                if broken {
                    self.runs(b, offset, pattern, elements[0]);
                } else {
                    let orientation =
                        if is_dense { Orientation::Across } else { pattern.orientation };
                    let setup =
                        self.vpm.store_setup(b, orientation, self.bytes, LANES, pattern.depth);
                    let address = b.emit(Add, offset, self.address);
                    self.vpm.start_store(b, setup, address, pattern.gap);
                }
                Vec::new()
            });
        }
    }

    fn pattern(self, b: &mut Builder, depth: u32) -> RunShape {
        let length = depth * self.bytes;
        let guess = self.stride.filter(|_| self.vpm.allows(Orientation::Down, self.bytes));
        let gap = guess.map_or(b.cpu().int(0), |stride| {
            let gap = b.cpu().calc(Sub, stride, length);
            let fits = b.cpu().calc(ULe, gap, MAX_GAP);
            b.cpu().pick(fits, gap, 0)
        });
        let step = b.cpu().calc(Add, gap, length);
        if depth == 1
            && b.cpu().known(gap) == Some(0)
            && self.vpm.allows(Orientation::Across, self.bytes)
        {
            RunShape { orientation: Orientation::Across, depth, step, gap: None }
        } else {
            RunShape { orientation: Orientation::Down, depth, step, gap: Some(gap.value(b)) }
        }
    }

    /// Whether the lanes are anything but one run.
    fn is_broken(self, b: &mut Builder, offset: Value, pattern: RunShape) -> Value {
        let span = b.cpu().scale(pattern.step, LANES - 1, pattern.depth * self.bytes);
        let last_start = b.cpu().calc(Sub, self.target.place.length, span);
        let lane = b.lane_index();
        let expected = b.emit(Mul24, lane, pattern.step);
        let start = b.sub(offset, expected);
        // Lane 0 is compared with itself, unless the run would leave the region.
        let first = b.first(offset);
        let first = b.emit(SMin, first, last_start);
        let first = b.emit(SMax, first, 0);
        let differs = b.emit(Ne, start, first);
        let too_short = b.cpu().calc(SLt, last_start, 0);
        let differs = b.emit(Or, differs, too_short);
        b.any(differs)
    }

    fn runs(self, b: &mut Builder, offset: Value, pattern: RunShape, first_element: Value) {
        let (vpm, lane) = (self.vpm, b.lane_index());
        let whole = self.target.place.contains(b, offset, pattern.depth * self.bytes);
        let (stores, offset, skipped, depth) = self.clip(b, offset, whole, pattern.depth);
        let joins =
            if self.uniform { b.bool(false) } else { joins(b, offset, whole, pattern.step) };

        // One reduction gathers two sets of lanes: those that start a run, and below them those
        // that do not continue one.
        let bit = b.emit(UShr, FIRST_LANE, lane);
        let (starter, breaker) = (b.choose(stores, bit, 0), b.emit(UShr, bit, LANES));
        let both = b.or(starter, breaker);
        let both = b.choose(joins, 0, both);
        let sets = b.reduce(Or, both);
        let breaks = b.emit(Shl, sets, LANES + 1);
        let breaks = b.emit(Or, breaks, FIRST_LANE >> (LANES - 1));
        let later_breaks = b.emit(Shl, breaks, lane);
        let followers = b.op(LeadingZeros, &[later_breaks]);
        let length = b.emit(Add, followers, 1);

        // Each lane prepares the DMA of the run that it might start.
        let repacks = pattern.orientation == Orientation::Across && self.bytes < WORD_BYTES;
        let mut setups = vpm.store_setup(b, pattern.orientation, self.bytes, length, depth);
        if !repacks {
            setups = vpm.skip_lanes(b, setups, lane);
            setups = vpm.skip_rows(b, setups, skipped);
        }
        let addresses = b.emit(Add, offset, self.address);
        let sets = b.first(sets);
        let starts = b.emit(And, sets, u32::MAX << LANES);
        let some = b.emit(Ne, starts, 0);
        b.when(some, Some(true), |b| {
            b.repeat(LoopKind::Short, &[starts], |b, starts| {
                let start = b.op(LeadingZeros, starts);
                let down = b.emit(Sub, 0, start);
                let (setup, address) = (b.rotate(setups, down), b.rotate(addresses, down));
                if repacks {
                    // Narrow stores that start inside a VPM word have no record on a real chip.
                    let moved = b.rotate(first_element, down);
                    vpm.stage(b, &[moved], self.bytes);
                } else {
                    b.wait(ReadPort::StoreWait);
                }
                vpm.start_store(b, setup, address, pattern.gap.filter(|_| !self.uniform));
                let bit = b.emit(UShr, FIRST_LANE, start);
                let rest = b.xor(starts[0], bit);
                (vec![rest], b.emit(Ne, rest, 0))
            });
        });
    }

    /// The part of each lane's elements that lies in the region: whether there is one, its offset,
    /// how many elements come before it, and how many it has.
    fn clip(
        self,
        b: &mut Builder,
        offset: Value,
        whole: Value,
        depth: u32,
    ) -> (Value, Value, Value, Value) {
        if depth == 1 {
            return (whole, offset, b.int(0), b.int(1));
        }
        let (length, shift) = (self.target.place.length, self.bytes.ilog2());
        let near = b.emit(SMax, offset, NOWHERE);
        let near = b.emit(SMin, near, length);
        let (start, end) = (b.emit(SMax, near, 0), b.emit(Add, near, depth * self.bytes));
        let end = b.emit(SMin, end, length);
        let (before, inside) = (b.sub(start, near), b.sub(end, start));
        let (skipped, count) = (b.emit(SShr, before, shift), b.emit(SShr, inside, shift));
        (b.emit(SLe, 1, count), start, skipped, count)
    }
}

/// Whether a lane continues the run of the lane before it.
fn joins(b: &mut Builder, offset: Value, whole: Value, step: Expr) -> Value {
    let (lane, next) = (b.lane_index(), b.emit(Add, offset, step));
    let next = b.choose(whole, next, -1);
    let expected = b.rotate(next, 1);
    let (follows, later) = (b.emit(Eq, offset, expected), b.emit(Ne, lane, 0));
    let follows = b.and(follows, whole);
    b.and(follows, later)
}

/// A mask of only the last lane that is on.
fn last_of(b: &mut Builder, mask: Value) -> Value {
    let lane = b.lane_index();
    let candidates = b.choose(mask, lane, -1);
    let last = b.reduce(SMax, candidates);
    b.emit(Eq, lane, last)
}
