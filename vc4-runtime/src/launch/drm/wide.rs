//! Draws the passes in which each pixel stores four words.

use vc4_core::binary::Expr;
use vc4_core::binary::drm::{Backing, Given, MemoryId, Shader, WIDE_TILE_POINTS};

use super::Run;
use crate::gpu::drm::{Background, Frame, MAX_FRAME_SIDE, Samples, Window};
use crate::launch::damaged;
use crate::{Result, progress};

const TILE_SIDE: u32 = Samples::Four.tile_side();
const POINT_BYTES: u32 = Samples::Four.pixel_bytes();
/// The most tiles across or down a frame.
const MOST_TILES: u32 = MAX_FRAME_SIDE / TILE_SIDE;

impl Run<'_> {
    pub(super) fn wide(&self, shader: &Shader, output: MemoryId, points: Expr) -> Result<()> {
        let backing = self.plan.memories.get(usize::from(output.0));
        if shader.metered || !matches!(backing, Some(Backing::Scratch { .. })) {
            return Err(damaged("has a wide pass that is metered, or stores to more than scratch"));
        }
        let (output, points) = (self.memory(output)?.allocation, self.cursor.values.word(points));
        if points > output.bytes() / POINT_BYTES {
            return Err(damaged("has a wide pass with more points than its output"));
        }
        let mut first = 0;
        while first < points {
            let window = first_window(points - first);
            let [width, height] =
                [window.width, window.height].map(|side| side.next_multiple_of(TILE_SIDE));
            let end = first + width * height;
            let _frame = progress::part(first.into()..end.min(points).into(), 0..points.into());
            let uniforms = self.uniforms(shader, |given, _| match given {
                Given::Width => Some(width),
                Given::Position => Some(first),
                _ => None,
            })?;
            let frame = Frame {
                shader: &*self.drm()?.shader(&shader.code.words)?,
                first_instruction: Some(self.first_instruction()),
                loads: &self.loads(shader)?,
                uniforms: &uniforms,
                output,
                offset: first * POINT_BYTES,
                samples: Samples::Four,
                width,
                height,
                window,
                background: Background::Clear,
                writes_every_pixel: true,
                stores: first * POINT_BYTES..end * POINT_BYTES,
                overwrites: true,
            };
            let drawn = self.drm()?.draw(self.launch.ledger, &frame);
            drawn.map_err(|error| self.launch.locate_trap(error, &shader.code))?;
            first = end;
        }
        Ok(())
    }
}

/// The pixels to shade in the first frame over some points. The frame is the tiles that they touch.
///
/// It leaves the fewest frames to follow, and then shades the fewest quads in vain.
fn first_window(points: u32) -> Window {
    let tiles = points.div_ceil(WIDE_TILE_POINTS);
    let choices = (1..=tiles.min(MOST_TILES)).map(|columns| {
        let rows = (tiles / columns).min(MOST_TILES);
        let [mut across, mut down] = [columns, rows].map(|tiles| tiles * TILE_SIDE / 2);
        let quads = points.div_ceil(4);
        // Only in a single column of tiles do the points follow the rows of quads.
        if columns == 1 {
            (across, down) = (across.min(quads), down.min(quads.div_ceil(across)));
        }
        // The diagonal enters a quad with each row and column, and both triangles shade it.
        let in_vain = (across * down).saturating_sub(quads) + across + down;
        let window = Window { x: 0, y: 0, width: 2 * across, height: 2 * down };
        ((frames(tiles - columns * rows), in_vain), window)
    });
    choices.min_by_key(|&(cost, _)| cost).expect("there are points").1
}

/// How many frames some tiles take at most.
fn frames(tiles: u32) -> u32 {
    let (full, rest) = (tiles / MOST_TILES.pow(2), tiles % MOST_TILES.pow(2));
    let is_rectangle = |columns| rest.is_multiple_of(columns) && rest / columns <= MOST_TILES;
    full + u32::from(rest != 0) + u32::from(!(1..=MOST_TILES).any(is_rectangle))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn windows(mut points: u32) -> Vec<[u32; 2]> {
        let mut windows = Vec::new();
        while points > 0 {
            let Window { width, height, .. } = first_window(points);
            let tiles = width.div_ceil(TILE_SIDE) * height.div_ceil(TILE_SIDE);
            assert!(tiles <= points.div_ceil(WIDE_TILE_POINTS), "it stays in its memory");
            points = points.saturating_sub(tiles * WIDE_TILE_POINTS);
            windows.push([width, height]);
        }
        windows
    }

    #[test]
    fn frames_are_few_and_shade_little_in_vain() {
        assert_eq!(windows(5), [[4, 2]]);
        assert_eq!(windows(1024 + 65), [[32, 36]]);
        assert_eq!(windows(16 * 1024), [[128, 128]]);
        assert_eq!(windows(3 << 20), [[1024, 1024]; 3]);
        for (tiles, count) in [(31, 1), (37, 2), (1023, 2), (1024 + 37, 2), (2047, 3)] {
            assert_eq!(windows(tiles * 1024 - 7).len(), count, "{tiles}");
        }
    }
}
