//! The product on `firmware`, where the unfolded input is `[row][strip][k][position in the strip]`.
//!
//! A batch computes a *strip* of positions for a *panel* of channels. All its lanes read the same
//! words of the input, one after another, so those come through the uniform stream.

use vc4_runtime::{BufferSlice, Device, Result, qpu_module};

pub use self::kernels::PANEL;
use self::kernels::STRIP;
use super::{LANES, Lines};
use crate::network::Activation;
use crate::network::convolution::Run;

#[qpu_module(checks = false, floats(native), targets(firmware))]
mod kernels {
    use vc4_runtime::{Item, Scatter, qpu_kernel};

    use crate::network::epilogue::Epilogue;
    use crate::network::geometry::Slide;
    use crate::network::product::shared::{LANES, Lines, STEP, Slab};

    /// It divides the widths of the usual networks, whose input is 224 wide.
    pub const STRIP: usize = 7;
    /// A batch's sums then take 14 registers.
    pub const PANEL: usize = 2 * LANES;

    /// `x` is `k`, so that a batch loads whole cache lines. `y` is the strip and `z` the row.
    #[qpu_kernel]
    pub fn unfold(item: Item, slide: Slide, lines: Lines, input: &[f32], strip: &mut [f32; STRIP]) {
        for (nth, value) in strip.iter_mut().enumerate() {
            *value = lines.value(slide, input, item.x(), item.y() * STRIP + nth, item.z());
        }
    }

    /// `x` is the lane, `y` the strip and `z` the panel, so QPUs that run together share a panel.
    /// A row has so many `strips`.
    #[qpu_kernel]
    #[allow(clippy::too_many_arguments)]
    pub fn multiply(
        item: Item,
        lines: Lines,
        slab: Slab,
        strips: usize,
        unfolded: &[f32],
        weights: &[f32],
        earlier: &[f32],
        residual: &[f32],
        output: &Scatter<f32>,
    ) {
        let (steps, count) = (lines.steps as usize, lines.count as usize);
        let mut sums = [[0.0f32; STRIP]; PANEL / LANES];
        for line in 0..count {
            let values = (item.y() + line * strips) * steps * STEP * STRIP;
            let taps = (item.z() * count + line) * steps * STEP * PANEL + item.x();
            for step in 0..slab.steps as usize {
                let (values, taps) = (values + step * (STEP * STRIP), taps + step * (STEP * PANEL));
                for k in 0..STEP {
                    for place in 0..STRIP {
                        let value = unfolded[values + k * STRIP + place];
                        for (half, sums) in sums.iter_mut().enumerate() {
                            sums[place] += value * weights[taps + k * PANEL + half * LANES];
                        }
                    }
                }
            }
        }
        for (half, sums) in sums.iter().enumerate() {
            let channel = item.z() * PANEL + half * LANES + item.x();
            for (place, sum) in sums.iter().enumerate() {
                let position = item.y() * STRIP + place;
                let sum = sum + earlier[position * slab.earlier_pitch as usize + channel];
                let at = position * item.depth() * PANEL + channel;
                output.store(at, slab.epilogue.finish(sum, residual, at));
            }
        }
    }

    /// Takes the output from a tensor of whole strips and panels.
    #[qpu_kernel]
    pub fn crop(
        item: Item,
        [width, channels]: [u32; 2],
        epilogue: Epilogue,
        whole: &[f32],
        residual: &[f32],
        output: &mut f32,
    ) {
        let sum = whole[(item.z() * width as usize + item.y()) * channels as usize + item.x()];
        *output = epilogue.finish(sum, residual, item.index());
    }
}

pub fn convolve(gpu: &Device, run: Run, lines: Lines, output: &mut BufferSlice<f32>) -> Result<()> {
    let Run { slide, output: shape, epilogue, weights, bias, input, residual } = run;
    let strips = shape.width.div_ceil(STRIP);
    let range = [lines.length(), strips, lines.height(shape.height)];
    let mut unfolded = gpu.zeros(range.into_iter().fold(STRIP, usize::saturating_mul))?;
    kernels::unfold::launch(gpu, range, slide, lines, input, &mut unfolded.cast_mut()?)?;

    let (width, channels) = (strips * STRIP, shape.channels.next_multiple_of(PANEL));
    let range = [LANES, shape.height * strips, channels / PANEL];
    let multiply = |epilogue, output: &mut BufferSlice<f32>| {
        lines.in_slabs(gpu, (bias, channels), epilogue, output, |k, slab, earlier, sums| {
            let (values, weights) = (unfolded.view(k * STRIP..)?, weights.view(k * PANEL..)?);
            kernels::multiply::launch(
                gpu, range, lines, slab, strips, &values, &weights, earlier, residual, sums,
            )
            .map(drop)
        })
    };
    if (width, channels) == (shape.width, shape.channels) {
        return multiply(epilogue, output);
    }
    let mut whole = gpu.zeros((shape.height * width).saturating_mul(channels))?;
    multiply(Activation::Identity.epilogue(false), &mut whole)?;
    let sizes = [width as u32, channels as u32];
    kernels::crop::launch(gpu, shape.range(), sizes, epilogue, &whole, residual, output).map(drop)
}
