//! The frame and its colour surfaces: checks them, and moves tiles between them and the tile buffer.

use std::ops::{Range, RangeInclusive};

use vc4_core::isa::SAMPLES;

use super::control_list::ControlList;
use super::{EmulatedBo, JobBos, require, require_emulated, require_safe};
use crate::driver::{DriverError, DriverResult, Submit, Surface};
use crate::emulator::chip::SharedUnits;
use crate::emulator::tile::{MULTISAMPLED_TILE, TILE, sample_place, tile_side};
use crate::emulator::timing::Clock;
use crate::emulator::timing::parameters::{DUMP_WORDS_PER_CLOCK, TILE_PIXELS_PER_CLOCK};

/// Clear, and the three flags that fix the order of tiles.
const KNOWN_FLAGS: u32 = 0xf;
/// Linux accepts twice as much, but pixel coordinates have 11 bits.
const LARGEST_FRAME: usize = 2048;
const DUMP_WORDS: usize = TILE * TILE;

pub(super) struct RenderTarget<'a> {
    size: [usize; 2],
    pub multisampled: bool,
    /// The columns and rows of tiles to render.
    pub tiles: [RangeInclusive<usize>; 2],
    clear: Option<u32>,
    read: Option<ColorSurface<'a>>,
    pub write: ColorSurface<'a>,
}

#[derive(Clone, Copy)]
pub(super) struct ColorSurface<'a> {
    pub bo: &'a EmulatedBo,
    offset: u32,
    /// Whether it holds whole tiles of samples one after another, and not rows of pixels.
    is_dump: bool,
}

impl<'a> RenderTarget<'a> {
    pub fn validate(submit: &Submit, list: &ControlList, bos: &JobBos<'a>) -> DriverResult<Self> {
        require(submit.flags & !KNOWN_FLAGS == 0, "the job has unknown flags")?;
        let size = [submit.width, submit.height].map(usize::from);
        let mode = submit.color_write.map_or(0, |write| write.bits & Surface::FOUR_SAMPLES);
        let multisampled = mode == Surface::FOUR_SAMPLES;
        require_safe(
            list.tiles.is_none() || list.multisampled == multisampled,
            "the binner and the renderer disagree about multisampling",
        )?;
        let tiles = tiles_to_render(submit, size, tile_side(multisampled), list.tiles)?;
        let others = [submit.zs_read, submit.zs_write, submit.msaa_zs_write];
        require_emulated(others == [None; 3], "depth surfaces")?;
        let linear = |Surface { hindex, offset, bits, flags }, expected| {
            let bo = bos.data(hindex)?;
            require_emulated(
                bits == expected && flags == 0,
                "surfaces other than linear RGBA8888",
            )?;
            let bytes = 4 * size[0].next_multiple_of(4) * size[1];
            require(bo.holds(offset, bytes as u64), "a surface does not fit its buffer")?;
            DriverResult::Ok(ColorSurface { bo, offset, is_dump: false })
        };
        let dump = |Surface { hindex, offset, bits, flags }, expected| {
            let bo = bos.data(hindex)?;
            require(bits == 0 && flags == expected, "a dump has bits or flags")?;
            let last = dump_start(size, tiles.each_ref().map(|along| *along.end()));
            require(bo.holds(offset, 4 * last as u64), "a dump does not fit its buffer")?;
            let has_room = bo.holds(offset, 4 * (last + DUMP_WORDS) as u64);
            require_safe(has_room, "a dump's last tile lies outside its buffer")?;
            require_emulated(multisampled, "dumps of frames that are not multisampled")?;
            DriverResult::Ok(ColorSurface { bo, offset, is_dump: true })
        };
        let pixels = submit.color_write.filter(|write| write.hindex != Surface::NO_BUFFER);
        let write = match (submit.msaa_color_write, pixels) {
            (None, None) => return Err(DriverError::invalid("the job writes no surface")),
            (None, Some(write)) => {
                let mode = if multisampled { Surface::FOUR_SAMPLES } else { 0 };
                linear(write, Surface::WRITE_LINEAR_RGBA8888 | mode)?
            }
            (Some(write), _) => {
                require_emulated(pixels.is_none(), "jobs that store two surfaces")?;
                require(write.offset.is_multiple_of(16), "a dump is not aligned to 16 bytes")?;
                dump(write, 0)?
            }
        };
        let read = submit.color_read.map(|read| {
            if read.flags & Surface::FULL_RESOLUTION != 0 {
                require_safe(read.offset.is_multiple_of(16), "a dump is not aligned to 16 bytes")?;
                return dump(read, Surface::FULL_RESOLUTION);
            }
            require_emulated(!multisampled, "loads of pixels into samples")?;
            require(read.offset.is_multiple_of(16), "`color_read` is not aligned to 16 bytes")?;
            linear(read, Surface::READ_LINEAR_RGBA8888)
        });
        let read = read.transpose()?;
        require_safe(write.offset.is_multiple_of(16), "`color_write` is not aligned to 16 bytes")?;
        let clear = (submit.flags & Submit::USE_CLEAR_COLOR != 0).then_some(submit.clear_color[0]);
        require_safe(clear.is_some() || read.is_some(), "tiles are neither cleared nor loaded")?;
        require_safe(
            clear.is_none_or(|color| color == submit.clear_color[1]),
            "the two clear colours differ",
        )?;
        Ok(Self { size, multisampled, tiles, clear, read, write })
    }

    /// For each row of a tile that a surface holds: its place in the tile buffer, and its first word
    /// in the surface's buffer. With `padded`, rows of pixels reach to a multiple of 4.
    fn rows(
        &self,
        tile: [usize; 2],
        surface: ColorSurface<'_>,
        padded: bool,
    ) -> impl Iterator<Item = (Range<usize>, usize)> + use<> {
        let (first, stride, [width, height]) = if surface.is_dump {
            (dump_start(self.size, tile), TILE, [TILE; 2])
        } else {
            let side = tile_side(self.multisampled);
            let ([x, y], stride) = (tile.map(|at| at * side), self.size[0].next_multiple_of(4));
            let right = if padded { stride } else { self.size[0] };
            (y * stride + x, stride, [right - x, self.size[1] - y].map(|left| left.min(side)))
        };
        let first = surface.offset as usize / 4 + first;
        (0..height).map(move |row| (row * TILE..row * TILE + width, first + row * stride))
    }

    /// Fills the tile buffer as soon as it is free.
    pub fn load(&self, tile: [usize; 2], shared: &mut SharedUnits, now: Clock) {
        if let Some(color) = self.clear {
            shared.tile.colors.fill(color);
        }
        let Some(read @ ColorSurface { bo, .. }) = self.read else { return };
        for (pixels, word) in self.rows(tile, read, false) {
            occupy(shared, read, bo.address + 4 * word as u32, pixels.len(), now);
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
        let ColorSurface { bo, is_dump, .. } = self.write;
        if self.multisampled && !is_dump {
            resolve(&mut shared.tile.colors);
        }
        for (pixels, word) in self.rows(tile, self.write, padded) {
            let address = bo.address + 4 * word as u32;
            occupy(shared, self.write, address, pixels.len(), now);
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

/// The word of a dump at which a tile starts.
fn dump_start([width, _]: [usize; 2], [column, row]: [usize; 2]) -> usize {
    DUMP_WORDS * (row * width.div_ceil(MULTISAMPLED_TILE) + column)
}

/// Turns a tile of samples into rows of pixels, each byte of which is the mean of its samples.
fn resolve(colors: &mut [u32; TILE * TILE]) {
    let samples = colors.map(u32::to_le_bytes);
    for y in 0..MULTISAMPLED_TILE {
        for x in 0..MULTISAMPLED_TILE {
            colors[y * TILE + x] = u32::from_le_bytes(std::array::from_fn(|byte| {
                let each = (0..SAMPLES).map(|sample| samples[sample_place([x, y], sample)][byte]);
                (each.map(usize::from).sum::<usize>() / SAMPLES) as u8
            }));
        }
    }
}

/// Books the time for moving a row to or from the tile buffer.
fn occupy(
    shared: &mut SharedUnits,
    surface: ColorSurface<'_>,
    address: u32,
    pixels: usize,
    now: Clock,
) {
    let rate = if surface.is_dump { DUMP_WORDS_PER_CLOCK } else { TILE_PIXELS_PER_CLOCK };
    let begin = shared.tile.ready.max(now);
    let done = shared.caches.transfer(address, 4 * pixels as u32, begin);
    shared.tile.ready = done.max(begin + (pixels as Clock).div_ceil(rate));
    shared.stats.busy.tile_transfers += shared.tile.ready - begin;
}

fn tiles_to_render(
    submit: &Submit,
    size: [usize; 2],
    side: usize,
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
        require_safe(last * side < size[axis], "the last tile lies outside the frame")?;
        require_safe(size[axis] <= LARGEST_FRAME, "pixel coordinates end at 2047")?;
    }
    Ok(tiles)
}
