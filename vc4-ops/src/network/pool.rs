//! Pooling.

use vc4_runtime::{BufferSlice, Device, Result, qpu_module};

use super::geometry::{Axis, Slide};
use super::{Shape, Window};
use crate::shape::Operation;

/// A window that covers more than this much of a whole axis is pooled in parts of this length.
const PART: u32 = 32;

#[qpu_module(checks = false, cpu(deny), floats(native))]
mod kernels {
    use vc4_runtime::{Item, qpu_kernel};

    use crate::network::geometry::Slide;

    /// The loads take the time, so one kernel computes both kinds.
    #[qpu_kernel]
    pub fn pool(
        item: Item,
        slide: Slide,
        averages: bool,
        area: f32,
        input: &[f32],
        output: &mut f32,
    ) {
        let (mut total, mut most) = (0.0, f32::NEG_INFINITY);
        let padding = if averages { 0.0 } else { f32::NEG_INFINITY };
        for row in 0..slide.down.size {
            let (y, mut sum) = (slide.down.position(item.z(), row), 0.0);
            for column in 0..slide.across.size {
                let x = slide.across.position(item.y(), column);
                let value = slide.sample(input, y, x, item.x() as u32).unwrap_or(padding);
                sum += value;
                most = most.max(value);
            }
            total += sum;
        }
        *output = if averages { total / area } else { most };
    }
}

/// Stores the greatest value of each channel in each window, as PyTorch's `MaxPool2d` does.
/// `shape` is the input's, and [`Window::output_shape`] gives the output's.
///
/// # Errors
///
/// If a shape is wrong, or the padding is more than half the window.
pub fn max_pool(
    gpu: &Device,
    shape: Shape,
    window: Window,
    input: &BufferSlice<f32>,
    output: &mut BufferSlice<f32>,
) -> Result<()> {
    pool(gpu, false, shape, window, input, output)
}

/// The same for the mean, in which the padding counts as zeros, as in PyTorch's `AvgPool2d`.
///
/// # Errors
///
/// If a shape is wrong, or the padding is more than half the window.
pub fn average_pool(
    gpu: &Device,
    shape: Shape,
    window: Window,
    input: &BufferSlice<f32>,
    output: &mut BufferSlice<f32>,
) -> Result<()> {
    pool(gpu, true, shape, window, input, output)
}

fn pool(
    gpu: &Device,
    averages: bool,
    shape: Shape,
    window: Window,
    input: &BufferSlice<f32>,
    output: &mut BufferSlice<f32>,
) -> Result<()> {
    let op = Operation(if averages { "average_pool" } else { "max_pool" });
    let (pooled, slide) = window.slide(op, shape)?;
    if (0..2).any(|axis| window.padding[axis] > window.size[axis] / 2) {
        return Err(op.error(format_args!("the padding of {window:?} is over half its size")));
    }
    shape.check(op, "input", input)?;
    pooled.check(op, "output", output)?;
    let area = window.size[0] as f32 * window.size[1] as f32;
    in_parts(gpu, slide, pooled, (averages, area), input, output)
}

/// Global pooling has few outputs. So it first shrinks the input, which gives the GPU more and shorter items.
fn in_parts(
    gpu: &Device,
    slide: Slide,
    pooled: Shape,
    (averages, area): (bool, f32),
    input: &BufferSlice<f32>,
    output: &mut BufferSlice<f32>,
) -> Result<()> {
    let [[down, rest_down], [across, rest_across]] = [slide.down, slide.across].map(split);
    if output.is_empty() || [down.size, across.size] == [1, 1] {
        return kernels::pool::launch(gpu, pooled.range(), slide, averages, area, input, output)
            .map(drop);
    }
    let parts =
        Shape { height: rest_down.length as usize, width: rest_across.length as usize, ..pooled };
    let (first, mut shrunk) = (Slide { down, across, ..slide }, gpu.zeros(parts.elements())?);
    kernels::pool::launch(gpu, parts.range(), first, averages, 1.0, input, &mut shrunk)?;
    let rest = Slide { down: rest_down, across: rest_across, ..slide };
    in_parts(gpu, rest, pooled, (averages, area), &shrunk, output)
}

/// Two windows that together do what this one does. The first has a size of 1 if it is not worth splitting.
fn split(axis: Axis) -> [Axis; 2] {
    if axis.size <= PART || (axis.size, axis.padding) != (axis.length, 0) {
        return [Axis { size: 1, stride: 1, padding: 0, ..axis }, axis];
    }
    let parts = axis.length.div_ceil(PART);
    [Axis { size: PART, stride: PART, ..axis }, Axis { length: parts, size: parts, ..axis }]
}
