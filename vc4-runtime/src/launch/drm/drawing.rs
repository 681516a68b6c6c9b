//! Lays frames over a lattice, and tells a shader about each.

use std::ops::Range;

use vc4_core::binary::drm::{Given, Shader};
use vc4_core::binary::lattice::{Lattice, MAX_FRAME_UNITS};

use super::Run;
use super::metered::Attempt;
use super::rectangle::{FrameLimits, Rectangle};
use crate::Result;
use crate::gpu::Region;
use crate::gpu::drm::{Background, Frame, Samples, Window};

/// Memory that holds a part of a lattice.
pub(super) struct Canvas<'a> {
    pub output: Region<'a>,
    /// In bytes.
    pub unit: u32,
    /// The units that it holds.
    pub units: Range<i64>,
    /// Whether the old contents of every stretch are overwritten.
    pub disposable: bool,
}

impl Canvas<'_> {
    /// From the lattice's units to those of the buffer object.
    pub fn shift(&self) -> i64 {
        i64::from(self.output.offset / self.unit) - self.units.start
    }
}

/// A frame, and the part of a lattice that it is to store.
pub(super) struct Placed {
    pub rectangle: Rectangle,
    /// See [`Given::Start`].
    pub start: u32,
    pub units: Range<i64>,
    pub background: Background,
    /// Where the units lie in the buffer object.
    pub bytes: Range<u32>,
    /// Whether every unit is stored.
    pub overwrites: bool,
}

impl Placed {
    /// The words of the buffer object that hold its units.
    pub fn words(&self) -> Range<u32> {
        self.bytes.start / 4..self.bytes.end.div_ceil(4)
    }
}

/// A shader, and what it is drawn over.
pub(super) struct Drawing<'a> {
    pub run: &'a Run<'a>,
    pub shader: &'a Shader,
    pub lattice: &'a Lattice,
    pub canvas: &'a Canvas<'a>,
}

impl Drawing<'_> {
    /// The first frame over some units of the buffer object, which lie in one stretch.
    pub fn place(&self, Range { start: next, end }: Range<u32>, cost: u32) -> Placed {
        let Canvas { output, unit, disposable, .. } = *self.canvas;
        let (per_word, shift) = (4 / unit, self.canvas.shift());
        let pitches =
            self.lattice.ranks.iter().filter(|rank| rank.count > 1).map(|rank| rank.pitch);
        let limits = FrameLimits {
            capacity: output.allocation.capacity() / 4,
            most_words: MAX_FRAME_UNITS as u32 / per_word,
            pitch: pitches.skip(1).map(|pitch| pitch as u32 / per_word).next(),
            cell_pitch: self.lattice.long_cell_pitch().map(|pitch| pitch as u32 / per_word),
            cost,
        };
        let rectangle = Rectangle::covering(next / per_word..end.div_ceil(per_word), limits);
        let covered = rectangle.start * per_word..rectangle.end() * per_word;
        let only_padding_follows = output.owns_tail() && end * unit == output.offset + output.bytes;
        let clears =
            disposable && covered.start == next && (covered.end <= end || only_padding_follows);
        let wanted = next..covered.end.min(end);
        Placed {
            rectangle,
            start: covered.start.wrapping_sub(next),
            units: i64::from(wanted.start) - shift..i64::from(wanted.end) - shift,
            background: if clears { Background::Clear } else { Background::Keep },
            bytes: wanted.start * unit..wanted.end * unit,
            overwrites: disposable,
        }
    }

    /// Queues a frame.
    pub fn frame(&self, placed: &Placed, attempt: Attempt) -> Result<()> {
        let Self { run, shader, lattice, canvas } = *self;
        let Placed { rectangle: Rectangle { start: first_word, width, height }, ref units, .. } =
            *placed;
        let output = canvas.output.allocation;
        let start = lattice.start(units.start);
        let uniforms = run.uniforms(shader, |given, index| {
            let rank = lattice.ranks.get(index);
            match given {
                Given::Width => Some(width),
                Given::Start => Some(placed.start),
                Given::Wanted => Some((units.end - units.start) as u32),
                Given::Position => Some(units.start as u32),
                Given::Phase => Some(start.phase as u32),
                Given::Pitch => rank.map(|rank| rank.pitch as u32),
                Given::Reciprocal => rank.map(|rank| rank.reciprocal()),
                Given::Count => rank.map(|rank| rank.count as u32),
                Given::Step => start.steps.get(index).map(|&step| step as u32),
                Given::Rank => {
                    lattice.ranks.iter().position(|rank| rank.level == index).map(|at| at as u32)
                }
                Given::RecordBytes => Some(output.bytes()),
                Given::State | Given::SourceOffset => None,
                Given::Budget => Some(attempt.budget),
                Given::Programs => Some(attempt.programs),
                Given::Sentinel => Some(attempt.sentinel),
            }
        })?;
        let frame = Frame {
            shader: &*run.drm()?.shader(&shader.code.words)?,
            first_instruction: Some(run.first_instruction()),
            loads: &run.loads(shader)?,
            uniforms: &uniforms,
            output,
            offset: 4 * first_word,
            samples: Samples::One,
            width,
            height,
            window: Window { x: 0, y: 0, width, height },
            background: placed.background,
            writes_every_pixel: shader.writes_every_pixel,
            stores: placed.bytes.clone(),
            overwrites: placed.overwrites,
        };
        let drawn = run.drm()?.draw(run.launch.ledger, &frame);
        drawn.map_err(|error| run.launch.locate_trap(error, &shader.code))
    }
}
