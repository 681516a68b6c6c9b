//! Finds a triangle's pixels in one tile, and groups their quads into batches.
//!
//! Nothing published says which quads share a QPU, what an absent quad's lanes hold, or which
//! triangle owns a shared edge. Each varies with the seed.

use std::ops::Range;

use vc4_core::isa::SAMPLES;

use super::geometry::{PIXEL, ScreenPoint, Triangle};
use crate::emulator::random::Random;
use crate::emulator::tile::{Batch, TILE, tile_side};

/// Where in its pixel the one sample is, in sixteenths.
const CENTRE: [ScreenPoint; 1] = [[PIXEL / 2; 2]];
/// Where the four are. The chip's own pattern is not published, so this is the usual one.
const ROTATED_GRID: [ScreenPoint; SAMPLES] = [[6, 2], [14, 6], [2, 10], [10, 14]];

pub(super) struct Rasteriser {
    grouping: Grouping,
    absent: Absent,
    /// Pixels exactly on an edge go to the triangle on its left, not its right.
    mirrored_ties: bool,
    /// The width and height of a tile.
    side: usize,
    samples: &'static [ScreenPoint],
    /// Whether a pixel's only sample sets all four of its flags, not just the first.
    sets_every_flag: bool,
    /// The tile's quads, as column and row, in the order in which they are visited.
    order: Vec<[usize; 2]>,
    last: Batch,
    random: Random,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Grouping {
    /// 4 × 4 pixels, the shape of the chip's smallest tiles of memory.
    Squares,
    Rows,
    Columns,
    /// Any quads of the triangle, and sometimes fewer than four.
    Scattered,
}

/// What the lanes of a quad that is not there read.
#[derive(Clone, Copy)]
enum Absent {
    /// The coordinates of an earlier quad, and no flags.
    Unflagged,
    /// Any coordinates, and no flags.
    Junk,
    /// The coordinates and the flags of an earlier quad.
    Stale,
}

impl Rasteriser {
    pub fn new(seed: u64, multisampled: bool, mut random: Random) -> Self {
        let side = tile_side(multisampled);
        let across = side / 2;
        let grouping = [Grouping::Squares, Grouping::Rows, Grouping::Columns, Grouping::Scattered]
            [(seed % 4) as usize];
        let quad = |index: usize| match grouping {
            Grouping::Squares => {
                let (square, squares_across) = (index / 4, across / 2);
                [
                    square % squares_across * 2 + index % 2,
                    square / squares_across * 2 + index / 2 % 2,
                ]
            }
            Grouping::Columns => [index / across, index % across],
            Grouping::Rows | Grouping::Scattered => [index % across, index / across],
        };
        let mut order: Vec<_> = (0..across * across).map(quad).collect();
        if grouping == Grouping::Scattered {
            random.shuffle(&mut order);
        }
        Self {
            grouping,
            absent: [Absent::Unflagged, Absent::Junk, Absent::Stale][(seed % 3) as usize],
            mirrored_ties: seed % 2 == 1,
            side,
            samples: if multisampled { &ROTATED_GRID } else { &CENTRE },
            sets_every_flag: !multisampled && seed.is_multiple_of(2),
            order,
            last: Batch::EMPTY,
            random,
        }
    }

    /// Hands `emit` the batches that shade `triangle` within `window` and `tile`. Returns how many
    /// quads they have.
    pub fn batches(
        &mut self,
        triangle: &Triangle,
        window: &[Range<i64>; 2],
        tile: [usize; 2],
        mut emit: impl FnMut(Batch),
    ) -> u64 {
        let origin = tile.map(|at| (at * self.side) as i64);
        // For each sample and row, a bit for each pixel that has the sample in the triangle.
        let mut rows = [[0u64; TILE]; SAMPLES];
        let below = |x: i64| ((1u128 << (x - origin[0]).clamp(0, self.side as i64)) - 1) as u64;
        for (rows, &sample) in rows.iter_mut().zip(self.samples) {
            for (row, y) in rows[..self.side].iter_mut().zip(origin[1]..) {
                if window[1].contains(&y) {
                    let span = self.span(&triangle.corners, sample, y, window[0].clone());
                    *row = below(span.end) & !below(span.start);
                }
            }
        }
        if rows == [[0; TILE]; SAMPLES] {
            return 0;
        }
        let empty = Batch { facet: triangle.facet, ..Batch::EMPTY };
        let (mut batch, mut present, mut total) = (empty, 0, 0);
        for index in 0..self.order.len() {
            let [x, y] = self.order[index].map(|at| 2 * at);
            let flagged =
                rows.each_ref().map(|rows| (rows[y] >> x & 3 | (rows[y + 1] >> x & 3) << 2) as u16);
            if flagged == [0; SAMPLES] {
                continue;
            }
            batch.quads[present] =
                [(origin[0] as usize + x) as u16, (origin[1] as usize + y) as u16];
            for (all, lanes) in batch.flagged.iter_mut().zip(flagged) {
                *all |= lanes << (4 * present);
                batch.covered |= *all;
            }
            (present, total) = (present + 1, total + 1);
            if present == 4 || self.grouping == Grouping::Scattered && self.random.below(64) == 0 {
                emit(self.complete(batch, present));
                (batch, present) = (empty, 0);
            }
        }
        if present != 0 {
            emit(self.complete(batch, present));
        }
        total
    }

    /// Narrows `columns` to the pixels of row `y` that have `sample` in the triangle.
    fn span(
        &self,
        &[a, b, c]: &[ScreenPoint; 3],
        sample: ScreenPoint,
        y: i64,
        mut columns: Range<i64>,
    ) -> Range<i64> {
        let winding = ((b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0])).signum();
        for (from, to) in [(a, b), (b, c), (c, a)] {
            let (dx, dy) = (winding * (to[0] - from[0]), winding * (to[1] - from[1]));
            // Two triangles go along their shared edge in opposite senses, so exactly one owns it.
            let owns_edge = winding != 0 && ((dy, dx) > (0, 0)) == self.mirrored_ties;
            // Pixel x is inside when `room >= x * step`.
            let room = dx * (y * PIXEL + sample[1] - from[1])
                - dy * (sample[0] - from[0])
                - i64::from(!owns_edge);
            match dy * PIXEL {
                0 if room < 0 => return 0..0,
                0 => {}
                step @ 1.. => columns.end = columns.end.min(room.div_euclid(step) + 1),
                step => columns.start = columns.start.max(-room.div_euclid(-step)),
            }
        }
        columns
    }

    /// Fills the lanes of the quads from `present` on.
    fn complete(&mut self, mut batch: Batch, present: usize) -> Batch {
        if self.sets_every_flag {
            batch.flagged = [batch.covered; SAMPLES];
        }
        for quad in present..4 {
            batch.quads[quad] = match self.absent {
                Absent::Junk => [(); 2].map(|()| 2 * self.random.below(1024) as u16),
                Absent::Unflagged | Absent::Stale => self.last.quads[quad],
            };
            if let Absent::Stale = self.absent {
                for (lanes, stale) in batch.flagged.iter_mut().zip(self.last.flagged) {
                    *lanes |= stale & 0xf << (4 * quad);
                }
            }
        }
        self.last = batch;
        batch
    }
}
