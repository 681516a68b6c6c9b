//! One pass of a launch: a fragment shader run over a rectangle of words.

use std::ops::Range;

use vc4_core::isa::SAMPLES;

use super::LoadedShader;
use crate::gpu::{Allocation, Region};
use crate::{Error, ErrorKind, Result};

/// The most pixels across or down. The chip's limit is 2048, but draws that wide are reported to go
/// wrong.
pub(crate) const MAX_FRAME_SIDE: u32 = 1024;

/// The pixels across and down a tile.
pub(crate) const TILE_SIDE: u32 = 64;

/// The tile buffer stores whole groups of this many bytes.
const STORE_ALIGNMENT: u32 = 16;

/// Its pixels start at byte `offset` of `output`, and lie as `samples` says.
pub(crate) struct Frame<'a> {
    pub shader: &'a LoadedShader,
    /// Where the shader starts in the kernel's listing, for the profile. The runtime's own are not in it.
    pub first_instruction: Option<usize>,
    /// What each load instruction reads, in program order.
    pub loads: &'a [Region<'a>],
    /// The shader's uniforms, with a slot for each one that Linux fills in.
    pub uniforms: &'a [u32],
    pub output: &'a Allocation,
    /// A multiple of 16.
    pub offset: u32,
    pub samples: Samples,
    /// A multiple of 4.
    pub width: u32,
    pub height: u32,
    /// The pixels that are shaded.
    pub window: Window,
    pub background: Background,
    /// Whether the shader writes every pixel of the window, so that a reset shows in the counters.
    pub writes_every_pixel: bool,
    /// The bytes of `output` that the pass may change, and which are spoilt if it fails.
    pub stores: Range<u32>,
    /// Whether it stores to every one of them, so that nothing of their old contents is left.
    pub overwrites: bool,
}

/// How many words a pixel stores.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Samples {
    /// Pixel (x, y) is word `y * width + x`.
    One,
    /// The frame is whole tiles of 32 × 32 pixels, each stored as 16 KiB, row after row. A tile holds
    /// its quads row after row too, and a quad its pixels' first words, then their second, and so on.
    Four,
}

impl Samples {
    /// The pixels across and down a tile.
    pub(crate) const fn tile_side(self) -> u32 {
        match self {
            Self::One => TILE_SIDE,
            Self::Four => TILE_SIDE / 2,
        }
    }

    pub(crate) const fn pixel_bytes(self) -> u32 {
        match self {
            Self::One => 4,
            Self::Four => 4 * SAMPLES as u32,
        }
    }
}

/// A rectangle of pixels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Window {
    pub x: u32,
    pub y: u32,
    pub width: u32,
    pub height: u32,
}

/// What becomes of the frame's pixels that the shader does not write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Background {
    /// They become zero.
    Clear,
    /// They are loaded and stored back. The shader may load its pixel, and may skip its write.
    Keep,
}

impl Window {
    pub fn is_empty(&self) -> bool {
        self.width == 0 || self.height == 0
    }

    /// The first and last column, then row, of the `side` × `side` squares that it touches.
    pub(super) fn squares(&self, side: u32) -> [[u32; 2]; 2] {
        [(self.x, self.width), (self.y, self.height)]
            .map(|(start, length)| [start / side, (start + length - 1) / side])
    }
}

impl Frame<'_> {
    /// Refuses what Linux would let through, and which, with no MMU, could corrupt the system.
    pub(super) fn check(&self) -> Result<()> {
        let Self { width, height, offset, window, shader, samples, .. } = *self;
        let is_whole_tiles = |side: u32| side.is_multiple_of(samples.tile_side());
        let sides = 1..=MAX_FRAME_SIDE;
        let fits = |start: u32, length: u32, side: u32| start <= side && length <= side - start;
        let fault = if !sides.contains(&width) || !sides.contains(&height) {
            format!("a frame of {width} × {height} pixels")
        } else if !(4 * width).is_multiple_of(STORE_ALIGNMENT) {
            format!("a frame {width} pixels wide, which is not a multiple of 4")
        } else if samples == Samples::Four && !(is_whole_tiles(width) && is_whole_tiles(height)) {
            format!("four words a pixel in a frame of {width} × {height}, which is not whole tiles")
        } else if samples == Samples::One && shader.writes_samples {
            "a shader that writes samples, in a frame that has none".into()
        } else if !offset.is_multiple_of(STORE_ALIGNMENT) {
            format!("an output at byte {offset}, which is not a multiple of {STORE_ALIGNMENT}")
        } else if !fits(offset, samples.pixel_bytes() * width * height, self.output.capacity()) {
            format!("a frame of {width} × {height} at byte {offset}, past the end of its buffer")
        } else if !fits(window.x, window.width, width) || !fits(window.y, window.height, height) {
            format!("{window:?}, outside its frame of {width} × {height}")
        } else if self.loads.len() != shader.layout.loads.len() {
            format!(
                "{} buffers for a shader with {} loads",
                self.loads.len(),
                shader.layout.loads.len()
            )
        } else if self.uniforms.len() != shader.layout.uniforms {
            format!("{} uniforms for a shader with {}", self.uniforms.len(), shader.layout.uniforms)
        } else {
            return Ok(());
        };
        Err(Error::new(ErrorKind::InvalidProgram, format!("the launch plan asks for {fault}")))
    }
}
