//! A pass's [`StoreMap`] in numbers: whether it can be inverted, and what a shader needs to do so.
//!
//! The shader divides a unit's number by each pitch in turn, outermost first, by multiplying floats.
//! That is exact only for small numbers, so numbers count from the start of a frame, and no frame
//! spans two steps of a large pitch.

use std::ops::Range;

use super::Evaluated;
use super::drm::{LEAST_SEGMENTED_STORES, StoreMap};

/// A greater pitch is never divided by.
const LARGE_PITCH: i64 = 1 << 20;
/// The most units of one frame. With a phase below `LARGE_PITCH`, a dividend stays below 2^22.
pub const MAX_FRAME_UNITS: i64 = 1 << 21;

pub struct Lattice {
    /// The unit at the lowest address, counted from the start of the output. It may lie outside.
    lowest: i64,
    cell: i64,
    /// Innermost first.
    pub ranks: Vec<Rank>,
}

#[derive(Clone, Copy)]
pub struct Rank {
    pub level: usize,
    pub pitch: i64,
    pub count: i64,
    /// The units that one step covers, from its lowest to its highest.
    span: i64,
    /// Whether its step changes within a frame.
    moves: bool,
}

/// Where a frame starts in a lattice.
pub struct Start {
    pub phase: i64,
    /// By rank.
    pub steps: Vec<i64>,
}

impl Lattice {
    /// `None` if two points may share a unit, or the levels are not as the shader expects them.
    pub fn solve(map: &StoreMap, values: &Evaluated) -> Option<Self> {
        let (origin, unit) = (i64::from(values.signed(map.origin)), i64::from(map.unit));
        if origin.checked_rem(unit)? != 0 {
            return None;
        }
        let mut lowest = origin / unit;
        let mut ranks = Vec::with_capacity(map.levels.len());
        for (index, level) in map.levels.iter().enumerate() {
            let pitch = i64::from(values.signed(level.pitch));
            let count = i64::from(values.signed(level.count));
            if count < 1 || count > 1 && !map.sorted_at_launch && level.backwards != (pitch < 0) {
                return None;
            }
            lowest = lowest.checked_add(pitch.min(0) * (count - 1))?;
            let pitch = pitch.abs();
            let moves = level.shifts || count > 1 && pitch <= LARGE_PITCH;
            ranks.push(Rank { level: index, pitch, count, span: 0, moves });
        }
        if map.sorted_at_launch {
            ranks.sort_by_key(|rank| (rank.count == 1, rank.pitch));
        }

        let divided =
            ranks.iter().rposition(|rank| rank.moves).map_or(0, |outermost| outermost + 1);
        let mut span = i64::from(map.cell);
        for (index, rank) in ranks.iter_mut().enumerate() {
            if rank.count == 1 && !rank.moves {
                // Inside a rank that moves, its quotient is what tells a gap from a cell.
                rank.moves = index < divided;
                rank.pitch = rank.pitch.max(span);
            }
            if rank.pitch < span || span == 0 {
                return None;
            }
            rank.span = span;
            span = span.checked_add(rank.pitch.checked_mul(rank.count - 1)?)?;
        }
        Some(Self { lowest, cell: map.cell.into(), ranks })
    }

    /// The units from one cell to the next, if cells are long enough to be divided into segments.
    pub fn long_cell_pitch(&self) -> Option<i64> {
        let innermost = self.ranks.iter().find(|rank| rank.count > 1)?;
        (self.cell >= LEAST_SEGMENTED_STORES.into()).then_some(innermost.pitch)
    }

    /// Whether the cells lie side by side.
    pub fn is_dense(&self) -> bool {
        self.ranks.iter().all(|rank| rank.count == 1 || rank.pitch == rank.span)
    }

    /// The stretches of `bounds` that hold cells, cut so that no large step changes within one.
    pub fn stretches(&self, bounds: Range<i64>) -> Vec<Range<i64>> {
        let mut stretches = Vec::new();
        self.collect(&self.ranks, self.lowest, &bounds, &mut stretches);
        stretches
    }

    fn collect(&self, ranks: &[Rank], low: i64, bounds: &Range<i64>, into: &mut Vec<Range<i64>>) {
        match ranks.split_last() {
            Some((outer, inner)) if !outer.moves => {
                let first = (bounds.start - low).div_euclid(outer.pitch).max(0);
                let starts = (first..outer.count).map(|step| low + step * outer.pitch);
                for start in starts.take_while(|&start| start < bounds.end) {
                    self.collect(inner, start, bounds, into);
                }
            }
            outer => {
                let span = outer.map_or(self.cell, |(r, _)| r.span + r.pitch * (r.count - 1));
                let stretch = low.max(bounds.start)..(low + span).min(bounds.end);
                into.extend((!stretch.is_empty()).then_some(stretch));
            }
        }
    }

    /// For a frame whose first wanted unit is `unit`.
    pub fn start(&self, unit: i64) -> Start {
        let mut start = Start { phase: unit - self.lowest, steps: vec![0; self.ranks.len()] };
        for (rank, step) in self.ranks.iter().zip(&mut start.steps).rev() {
            *step = start.phase / rank.pitch;
            start.phase %= rank.pitch;
            if rank.moves {
                break;
            }
        }
        start
    }
}

impl Rank {
    /// The bits of a float `r` for which `n * r`, rounded toward zero, has the integer part
    /// `n / pitch` for every `n` below 2^22.
    pub fn reciprocal(&self) -> u32 {
        if !self.moves {
            return 0;
        }
        let exact = (self.pitch as f64).recip();
        let nearest = exact as f32;
        let above = if f64::from(nearest) < exact { nearest.next_up() } else { nearest };
        // One more step, so as not to count on the multiplier's very last bit.
        above.next_up().to_bits()
    }
}

#[cfg(test)]
mod tests {
    use crate::isa::alu::fmul;

    use super::*;

    #[test]
    fn reciprocals_divide_exactly_on_both_sides_of_every_multiple() {
        let largest = MAX_FRAME_UNITS + LARGE_PITCH;
        for pitch in (1..2000).chain([4095, 65537, 999_983, LARGE_PITCH - 1, LARGE_PITCH]) {
            let reciprocal = Rank { level: 0, pitch, count: 2, span: 1, moves: true }.reciprocal();
            let multiples = [1, 2, 3, largest / pitch / 2, largest / pitch].map(|k| k * pitch);
            for n in multiples.into_iter().flat_map(|n| [n - 1, n]) {
                let quotient = f32::from_bits(fmul((n as f32).to_bits(), reciprocal)) as i64;
                assert_eq!(quotient, n / pitch, "{n} / {pitch}");
            }
        }
    }
}
