//! The shapes of tensors, and the windows that slide over them.

use vc4_runtime::{BufferSlice, Result, qpu_module};

pub(super) use self::shared::{Axis, Slide};
use crate::shape::Operation;

/// No size, stride or padded row is longer, so a kernel's coordinates fit an `i32`.
const LONGEST: usize = 1 << 28;

/// The size of a tensor. Element `(y * width + x) * channels + c` is channel `c` at `(x, y)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    /// The number of rows.
    pub height: usize,
    /// The number of positions in a row.
    pub width: usize,
    /// The number of values at a position.
    pub channels: usize,
}

impl Shape {
    /// The length of a buffer that holds such a tensor.
    pub fn elements(self) -> usize {
        self.height.saturating_mul(self.width).saturating_mul(self.channels)
    }

    pub(super) fn check(self, op: Operation, name: &str, tensor: &BufferSlice<f32>) -> Result<()> {
        op.check(name, tensor, &[self.height, self.width, self.channels])
    }

    /// The range that has an item for each element.
    pub(super) fn range(self) -> [usize; 3] {
        [self.channels, self.width, self.height]
    }
}

/// The part of its input that each output of a layer sees. Every pair is `[height, width]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    /// How many positions it covers.
    pub size: [usize; 2],
    /// How far it moves from one output to the next.
    pub stride: [usize; 2],
    /// How far it may reach past each edge.
    pub padding: [usize; 2],
}

impl Window {
    /// A window that is the same in both directions.
    pub const fn square(size: usize, stride: usize, padding: usize) -> Self {
        Self { size: [size; 2], stride: [stride; 2], padding: [padding; 2] }
    }

    /// The window that covers all of a tensor at once, for global pooling.
    pub const fn covering(shape: Shape) -> Self {
        Self { size: [shape.height, shape.width], ..Self::square(1, 1, 0) }
    }

    /// The shape that pooling gives: a position for each place where the whole window fits.
    ///
    /// # Errors
    ///
    /// If its size or stride is 0.
    pub fn output_shape(self, input: Shape) -> Result<Shape> {
        Ok(self.slide(Operation("Window::output_shape"), input)?.0)
    }

    pub(super) fn check(self, op: Operation) -> Result<()> {
        if self.size.contains(&0) || self.stride.contains(&0) {
            return Err(op.error(format_args!("{self:?} has a size or a stride of 0")));
        }
        Ok(())
    }

    /// The output's shape, and what a kernel must know to compute it.
    pub(super) fn slide(self, op: Operation, input: Shape) -> Result<(Shape, Slide)> {
        self.check(op)?;
        let along = |at: usize, length: usize, words: usize| {
            let (size, stride, padding) = (self.size[at], self.stride[at], self.padding[at]);
            let padded = length.saturating_add(padding.saturating_mul(2));
            if padded.max(size).max(stride).saturating_mul(words.max(1)) > LONGEST {
                return Err(op.error(format_args!("{self:?} over {input:?} is too large")));
            }
            let places = padded.checked_sub(size).map_or(0, |spare| spare / stride + 1);
            let [length, size, stride, padding] =
                [length, size, stride, padding].map(|it| it as u32);
            Ok((places, Axis { length, size, stride, padding }))
        };
        let (height, down) = along(0, input.height, 1)?;
        let (width, across) = along(1, input.width, input.channels)?;
        let slide = Slide { down, across, channels: input.channels as u32 };
        Ok((Shape { height, width, ..input }, slide))
    }
}

#[qpu_module]
mod shared {
    /// A window's way along one of the input's axes.
    #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
    #[repr(C)]
    pub struct Axis {
        pub length: u32,
        pub size: u32,
        pub stride: u32,
        pub padding: u32,
    }

    impl Axis {
        /// What `tap` of the window covers at `place`. In the padding it is `length` or more.
        pub fn position(self, place: usize, tap: u32) -> u32 {
            (place as u32 * self.stride + tap).wrapping_sub(self.padding)
        }
    }

    #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
    #[repr(C)]
    pub struct Slide {
        pub down: Axis,
        pub across: Axis,
        pub channels: u32,
    }

    impl Slide {
        /// An element of the input, or `None` in the padding.
        pub fn sample(self, input: &[f32], y: u32, x: u32, channel: u32) -> Option<f32> {
            let is_inside = y < self.down.length && x < self.across.length;
            is_inside
                .then(|| input[((y * self.across.length + x) * self.channels + channel) as usize])
        }
    }
}
