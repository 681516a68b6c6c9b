//! Where the bytes of a picture lie.

use vc4_runtime::{BufferSlice, Result, qpu_module};

use self::limits::LARGEST;
use super::Encoding;
use crate::shape::Operation;

#[qpu_module]
pub mod limits {
    /// No picture has more rows, or a longer pitch, since the GPU multiplies 24 bits at a time.
    pub const LARGEST: usize = (1 << 24) - 1;
}

/// The bytes of a pixel, in the order of their addresses.
///
/// In the YUV formats, neighbouring pixels share their U and V. At an odd edge a pixel has its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// Brightness alone, from 0 to 255.
    Grey,
    /// Red, green and blue.
    Rgb,
    /// Blue, green and red.
    Bgr,
    /// Red, green, blue and alpha.
    Rgba,
    /// Blue, green, red and alpha.
    Bgra,
    /// A plane of Y, then one of U and one of V. Those have half the width, height and pitch.
    Yuv420(Encoding),
    /// A plane of Y, then one of half the height with U and V for every two columns.
    Nv12(Encoding),
    /// Y, U, Y and V for every two pixels of a row.
    Yuyv(Encoding),
}

/// A picture's format and size, and the distance between its rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    /// What its bytes mean.
    pub format: Format,
    /// The pixels of a row.
    pub width: usize,
    /// The number of rows.
    pub height: usize,
    /// The bytes from one row of the first plane to the next, which V4L2 calls `bytesperline`.
    pub pitch: usize,
}

/// Rows of cells, each of which is the bytes of a pixel or of several that share them.
#[derive(Clone, Copy)]
pub(super) struct Plane {
    pub start: usize,
    pub pitch: usize,
    pub cell: usize,
    pub width: usize,
    pub height: usize,
}

impl Plane {
    pub fn row(self) -> usize {
        self.width.saturating_mul(self.cell)
    }

    /// The end of its last cell.
    pub fn end(self) -> usize {
        let before = self.pitch.saturating_mul(self.height.saturating_sub(1));
        self.start.saturating_add(before).saturating_add(self.row())
    }

    /// The end of its last row's padding.
    fn padded_end(self) -> usize {
        self.start.saturating_add(self.pitch.saturating_mul(self.height))
    }
}

impl Layout {
    /// A picture whose rows follow one another without a gap.
    pub fn new(format: Format, [width, height]: [usize; 2]) -> Self {
        let layout = Self { format, width, height, pitch: 0 };
        layout.with_pitch(layout.least_pitch())
    }

    /// The same picture with its rows `pitch` bytes apart.
    #[must_use]
    pub fn with_pitch(self, pitch: usize) -> Self {
        Self { pitch, ..self }
    }

    /// The length of a buffer for it. A longer one will do, and so will one that ends with the last pixel.
    pub fn bytes(self) -> usize {
        self.planes().last().map_or(0, |plane| plane.padded_end())
    }

    pub(super) fn is_empty(self) -> bool {
        self.width == 0 || self.height == 0
    }

    pub(super) fn planes(self) -> Vec<Plane> {
        let Self { format, width, height, pitch } = self;
        let first = |cell| Plane { start: 0, pitch, cell, width, height };
        let chroma = |before: Plane, cell, pitch| {
            let [width, height] = [width, height].map(|size| size.div_ceil(2));
            Plane { start: before.padded_end(), pitch, cell, width, height }
        };
        match format {
            Format::Grey => vec![first(1)],
            Format::Rgb | Format::Bgr => vec![first(3)],
            Format::Rgba | Format::Bgra => vec![first(4)],
            Format::Yuyv(_) => vec![Plane { width: width.div_ceil(2), ..first(4) }],
            // With an odd width and no gaps, a row of U and V is a byte longer than one of Y.
            Format::Nv12(_) => {
                let least = width.saturating_add(width % 2);
                vec![first(1), chroma(first(1), 2, pitch.max(least))]
            }
            Format::Yuv420(_) => {
                let u = chroma(first(1), 1, pitch.div_ceil(2));
                vec![first(1), u, chroma(u, 1, u.pitch)]
            }
        }
    }

    /// Fails unless the argument `name` can hold such a picture.
    pub(super) fn check(self, op: Operation, name: &str, buffer: &BufferSlice<u8>) -> Result<()> {
        let (Self { format, width, height, pitch }, row) = (self, self.least_pitch());
        if pitch < row {
            let problem = format_args!("`{name}` has a pitch of {pitch} for rows of {row} bytes");
            return Err(op.error(problem));
        }
        if pitch.max(height) > LARGEST {
            return Err(op.error(format_args!("`{name}` has a height or a pitch over {LARGEST}")));
        }
        let (length, needed) = (buffer.len(), self.planes().last().map_or(0, |last| last.end()));
        if length < needed && !self.is_empty() {
            let picture = format_args!("{width} x {height} {format:?} at a pitch of {pitch}");
            let problem = format_args!("`{name}` has {length} bytes, but {picture} needs {needed}");
            return Err(op.error(problem));
        }
        Ok(())
    }

    pub(super) fn check_same_size(self, op: Operation, input: Self) -> Result<()> {
        if [self.width, self.height] == [input.width, input.height] {
            return Ok(());
        }
        let [input, output] = [input, self].map(|it| format!("{} x {}", it.width, it.height));
        Err(op.error(format_args!("`input` is {input}, but `output` is {output}")))
    }

    fn least_pitch(self) -> usize {
        self.planes()[0].row()
    }
}
