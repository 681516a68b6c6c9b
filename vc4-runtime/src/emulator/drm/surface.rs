//! The frame and its colour surfaces: checks them, and moves tiles between them and the tile buffer.

use std::ops::RangeInclusive;

use super::{EmulatedBo, JobBos, require, require_emulated, require_safe};
use crate::driver::{DriverError, DriverResult, Submit, Surface};
use crate::emulator::chip::SharedUnits;
use crate::emulator::tile::TILE;
use crate::emulator::timing::Clock;
use crate::emulator::timing::parameters::TILE_PIXELS_PER_CLOCK;

/// Clear, and the three flags that fix the order of tiles.
const KNOWN_FLAGS: u32 = 0xf;
/// Linux accepts twice as much, but pixel coordinates have 11 bits.
const LARGEST_FRAME: usize = 2048;

pub(super) struct RenderTarget<'a> {
    size: [usize; 2],
    /// The columns and rows of tiles to render.
    pub tiles: [RangeInclusive<usize>; 2],
    clear: Option<u32>,
    read: Option<(&'a EmulatedBo, u32)>,
    pub write: (&'a EmulatedBo, u32),
}

impl<'a> RenderTarget<'a> {
    /// `binned` is the columns and rows of tiles that the control list has, if there is one.
    pub fn validate(
        submit: &Submit,
        binned: Option<[u8; 2]>,
        bos: &JobBos<'a>,
    ) -> DriverResult<Self> {
        require(submit.flags & !KNOWN_FLAGS == 0, "the job has unknown flags")?;
        let size = [submit.width, submit.height].map(usize::from);
        let tiles = tiles_to_render(submit, size, binned)?;
        let others =
            [submit.zs_read, submit.zs_write, submit.msaa_color_write, submit.msaa_zs_write];
        require_emulated(others == [None; 4], "depth and multisample surfaces")?;
        let surface = |surface: Surface, bits| {
            let bo = bos.data(surface.hindex)?;
            require_emulated(
                surface.bits == bits && surface.flags == 0,
                "surfaces other than linear RGBA8888",
            )?;
            let bytes = 4 * size[0].next_multiple_of(4) * size[1];
            require(bo.holds(surface.offset, bytes as u64), "a surface does not fit its buffer")?;
            DriverResult::Ok((bo, surface.offset))
        };
        let write =
            submit.color_write.ok_or_else(|| DriverError::invalid("the job writes no surface"))?;
        let write = surface(write, Surface::WRITE_LINEAR_RGBA8888)?;
        let read = submit
            .color_read
            .map(|read| surface(read, Surface::READ_LINEAR_RGBA8888))
            .transpose()?;
        require(
            read.is_none_or(|read| read.1.is_multiple_of(16)),
            "`color_read` is not aligned to 16 bytes",
        )?;
        require_safe(write.1.is_multiple_of(16), "`color_write` is not aligned to 16 bytes")?;
        let clear = (submit.flags & Submit::USE_CLEAR_COLOR != 0).then_some(submit.clear_color[0]);
        require_safe(clear.is_some() || read.is_some(), "tiles are neither cleared nor loaded")?;
        require_safe(
            clear.is_none_or(|color| color == submit.clear_color[1]),
            "the two clear colours differ",
        )?;
        Ok(Self { size, tiles, clear, read, write })
    }

    /// For each row of a tile that lies in the frame: its place in the tile buffer, and its first
    /// word in a surface at `offset`. With `padded`, rows reach to a multiple of 4 pixels.
    fn rows(
        &self,
        tile: [usize; 2],
        offset: u32,
        padded: bool,
    ) -> impl Iterator<Item = (std::ops::Range<usize>, usize)> {
        let ([x, y], stride) = (tile.map(|at| at * TILE), self.size[0].next_multiple_of(4));
        let width = TILE.min(if padded { stride } else { self.size[0] } - x);
        (0..TILE.min(self.size[1] - y)).map(move |row| {
            (row * TILE..row * TILE + width, offset as usize / 4 + (y + row) * stride + x)
        })
    }

    /// Fills the tile buffer as soon as it is free.
    pub fn load(&self, tile: [usize; 2], shared: &mut SharedUnits, now: Clock) {
        if let Some(color) = self.clear {
            shared.tile.colors.fill(color);
        }
        let Some((bo, offset)) = self.read else { return };
        for (pixels, word) in self.rows(tile, offset, false) {
            occupy(shared, bo.address + 4 * word as u32, pixels.len(), now);
            bo.mapping.read_words(word, &mut shared.tile.colors[pixels]);
        }
    }

    /// Stores the tile buffer. With `is_loaded`, shaders read the same buffer through their caches.
    pub fn store(
        &self,
        tile: [usize; 2],
        shared: &mut SharedUnits,
        now: Clock,
        is_loaded: bool,
        padded: bool,
    ) {
        let (bo, offset) = self.write;
        for (pixels, word) in self.rows(tile, offset, padded) {
            let address = bo.address + 4 * word as u32;
            occupy(shared, address, pixels.len(), now);
            let new = &shared.tile.colors[pixels];
            if is_loaded {
                let mut old = [0; TILE];
                bo.mapping.read_words(word, &mut old[..new.len()]);
                for column in (0..new.len()).filter(|column| old[*column] != new[*column]) {
                    shared.memory.note_unordered_store(address + 4 * column as u32, 4);
                }
            }
            bo.mapping.write_words(word, new);
        }
    }
}

/// Books the time for moving a row to or from the tile buffer.
fn occupy(shared: &mut SharedUnits, address: u32, pixels: usize, now: Clock) {
    let begin = shared.tile.ready.max(now);
    let done = shared.caches.transfer(address, 4 * pixels as u32, begin);
    shared.tile.ready = done.max(begin + (pixels as Clock).div_ceil(TILE_PIXELS_PER_CLOCK));
    shared.stats.busy.tile_transfers += shared.tile.ready - begin;
}

fn tiles_to_render(
    submit: &Submit,
    size: [usize; 2],
    binned: Option<[u8; 2]>,
) -> DriverResult<[RangeInclusive<usize>; 2]> {
    let tiles =
        [0, 1].map(|axis| usize::from(submit.min_tile[axis])..=usize::from(submit.max_tile[axis]));
    for axis in 0..2 {
        let (last, binned) =
            (*tiles[axis].end(), binned.map_or(usize::MAX, |tiles| tiles[axis].into()));
        require(!tiles[axis].is_empty(), "the first tile comes after the last")?;
        require(
            last <= binned && size[axis] <= 2 * LARGEST_FRAME,
            "the frame or its tiles are too large",
        )?;
        require_safe(last < binned, "the last tile lies outside the binned area")?;
        require_safe(last * TILE < size[axis], "the last tile lies outside the frame")?;
        require_safe(size[axis] <= LARGEST_FRAME, "pixel coordinates end at 2047")?;
    }
    Ok(tiles)
}
