//! Chooses the rectangle of pixels that covers a stretch of words.

use std::ops::Range;

use vc4_core::binary::drm::TILE_BUDGET;

use crate::gpu::drm::{MAX_FRAME_SIDE, TILE_SIDE};

const QPUS: u32 = 12;
/// A batch of 16 pixels is taken to be a square of this side.
const BATCH_SIDE: u32 = 4;
/// A frame starts at a multiple of this many words, and so does each row.
const ROW_ALIGNMENT: u32 = 4;
pub(super) const CACHE_LINE_WORDS: u32 = 16;

/// A frame, in words of its buffer object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Rectangle {
    pub start: u32,
    pub width: u32,
    pub height: u32,
}

/// What limits or guides the choice.
#[derive(Clone, Copy)]
pub(super) struct FrameLimits {
    /// The size of the buffer object in words: whole pages.
    pub capacity: u32,
    pub most_words: u32,
    /// The output's own row length, if it has rows.
    pub pitch: Option<u32>,
    /// The length of each item's own row, if the words of that may run different code.
    pub cell_pitch: Option<u32>,
    /// The instruction times that a pixel takes.
    pub cost: u32,
}

impl Rectangle {
    /// A frame that covers the first of `words`, and as many more as one frame should.
    pub fn covering(words: Range<u32>, limits: FrameLimits) -> Self {
        let allowed = QPUS * (TILE_BUDGET / limits.cost.max(1)).clamp(1, TILE_SIDE * TILE_SIDE);
        // The widest that a tile of full height may be, as a power of two.
        let columns = (BATCH_SIDE.ilog2()..=TILE_SIDE.ilog2())
            .map(|bits| 1 << bits)
            .rfind(|&columns| most_batches(columns, TILE_SIDE) <= allowed);
        let (widest, tallest) = match columns {
            Some(TILE_SIDE) => (MAX_FRAME_SIDE, MAX_FRAME_SIDE),
            Some(columns) => (columns, MAX_FRAME_SIDE),
            // In a single column, the diagonal may cross every square.
            None => (BATCH_SIDE, allowed / 2 * BATCH_SIDE),
        };
        let from = |start: u32, width: u32| {
            let rows = (words.end - start).div_ceil(width);
            Self { start, width, height: rows.min(tallest).min(limits.most_words / width) }
        };
        let length = words.len() as u32;
        let start = words.start - words.start % CACHE_LINE_WORDS;
        // With the output's own rows, a batch is a block of neighbours in both directions.
        // Rows that are a little too long make such blocks too, but sheared.
        let own_rows =
            limits.pitch.map(|pitch| pitch.next_multiple_of(ROW_ALIGNMENT)).filter(|&pitch| {
                (CACHE_LINE_WORDS..=widest).contains(&pitch)
                    && (BATCH_SIDE..=tallest).contains(&length.div_ceil(pitch))
            });
        // With whole cells in each row, all the rows of a batch run the same code.
        let whole_cells = limits.cell_pitch.and_then(|pitch| {
            let mut widths = (pitch..=widest).step_by(pitch.max(1) as usize);
            let fits = |width: u32| length.min(limits.most_words).div_ceil(width) <= tallest;
            widths.find(|&width| width > 0 && width.is_multiple_of(ROW_ALIGNMENT) && fits(width))
        });
        let width =
            own_rows.or(whole_cells).unwrap_or_else(|| plain_width(words.end - start, widest));
        let start = if own_rows.is_some() { words.start - words.start % width } else { start };
        let rectangle = from(start, width);
        if rectangle.end() <= limits.capacity {
            return rectangle;
        }
        // A power of two divides a page, so such rows end with the buffer object.
        let width = width.next_power_of_two().min(widest);
        from(words.start - words.start % width, width)
    }

    pub fn end(&self) -> u32 {
        self.start + self.width * self.height
    }

    /// The words in its fullest tile.
    pub fn tile_words(&self) -> u32 {
        self.width.min(TILE_SIDE) * self.height.min(TILE_SIDE)
    }

    /// The most batches in one of its tiles.
    pub fn batches(&self) -> u32 {
        most_batches(self.width.min(TILE_SIDE), self.height.min(TILE_SIDE))
    }

    /// The most of them that one QPU shades.
    pub fn rounds(&self) -> u32 {
        self.batches().div_ceil(QPUS)
    }

    /// Whether no frame has fewer batches.
    pub fn is_narrowest(&self) -> bool {
        self.width.max(self.height) <= BATCH_SIDE
    }
}

/// The most batches in a tile of this size. A square on the frame's diagonal makes one for each
/// triangle, and the diagonal enters a new square with each row or column.
fn most_batches(width: u32, height: u32) -> u32 {
    let [columns, rows] = [width, height].map(|side| side.div_ceil(BATCH_SIDE));
    columns * rows + (columns + rows - 1)
}

/// The width for words that have no rows of their own.
fn plain_width(words: u32, widest: u32) -> u32 {
    if words <= TILE_SIDE * TILE_SIDE {
        let tiles = |width: u32| words.div_ceil(width * TILE_SIDE);
        let batches = |width: u32| width / BATCH_SIDE * words.div_ceil(width * BATCH_SIDE);
        let widths = (2..=TILE_SIDE.min(widest).ilog2()).rev().map(|bits| 1 << bits);
        return widths.min_by_key(|&width| (tiles(width), batches(width))).unwrap_or(BATCH_SIDE);
    }
    // An odd number of tiles keeps a tile's rows in different sets of the caches.
    let tiles = words.div_ceil(TILE_SIDE * MAX_FRAME_SIDE) | 1;
    (tiles * TILE_SIDE).min(widest)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    /// The batches of the fullest tile in the first column of tiles, found pixel by pixel.
    fn batches(Rectangle { width, height, .. }: Rectangle) -> u32 {
        let in_tile = |top: u32| {
            let rows = top..height.min(top + TILE_SIDE);
            let pixels = rows.flat_map(|y| (0..width.min(TILE_SIDE)).map(move |x| (x, y)));
            let squares = pixels.map(|(x, y)| {
                let triangle = (2 * x + 1) * height + (2 * y + 1) * width < 2 * width * height;
                (triangle, x / BATCH_SIDE, y / BATCH_SIDE)
            });
            squares.collect::<BTreeSet<_>>().len() as u32
        };
        (0..height).step_by(TILE_SIDE as usize).map(in_tile).max().unwrap()
    }

    #[test]
    fn every_shape_is_legal_and_makes_progress() {
        let costs = [1, 136_000, 150_000, 270_000, 1_000_000, 1_500_000, u32::MAX];
        for (start, length) in [
            (0u32, 1),
            (3, 17),
            (0, 192),
            (0, 4096),
            (1021, 3),
            (5, 4097),
            (100, 70_000),
            (7, 3 << 20),
        ] {
            let pitches =
                [[None, None], [Some(96), None], [Some(1000), Some(50)], [None, Some(33)]];
            for ([pitch, cell_pitch], cost) in
                pitches.into_iter().flat_map(|p| costs.map(|c| (p, c)))
            {
                let capacity = (start + length).next_multiple_of(1024);
                let limits = FrameLimits { capacity, most_words: 1 << 19, pitch, cell_pitch, cost };
                let rectangle = Rectangle::covering(start..start + length, limits);
                assert!(rectangle.start <= start && start < rectangle.end(), "{rectangle:?}");
                assert!(
                    rectangle.end() <= capacity && rectangle.width * rectangle.height <= 1 << 19
                );
                assert_eq!((rectangle.start % 4, rectangle.width % 4), (0, 0));
                let rounds = batches(rectangle).div_ceil(QPUS);
                assert!(
                    rounds == 1 || rounds.saturating_mul(cost) <= TILE_BUDGET,
                    "{rectangle:?} at {cost}"
                );
            }
        }
    }
}
