//! The product on `drm`, where the unfolded input is `[step][row][column][k in the step]`.
//!
//! The compiler gives a quad of pixels four channels of four positions, so each load serves two
//! products. Addresses step evenly, and a step of the four positions fills a cache line.

use vc4_runtime::{BufferSlice, Device, Result, qpu_module};

use super::{LANES, Lines, STEP};
use crate::network::convolution::Run;

#[qpu_module(checks = false, cpu(deny), floats(native), targets(drm))]
mod kernels {
    use vc4_runtime::{Item, qpu_kernel};

    use crate::network::geometry::Slide;
    use crate::network::product::shared::{Lines, STEP, Slab};

    /// `x` is a value of a position, and `y` the step.
    #[qpu_kernel]
    pub fn unfold(
        item: Item,
        slide: Slide,
        lines: Lines,
        width: usize,
        input: &[f32],
        value: &mut f32,
    ) {
        let (k, position) = (item.y() * STEP + item.x() % STEP, item.x() / STEP);
        *value = lines.value(slide, input, k, position % width, position / width);
    }

    /// `x` is the channel and `y` the position.
    #[qpu_kernel]
    #[allow(clippy::too_many_arguments)]
    pub fn multiply(
        item: Item,
        lines: Lines,
        slab: Slab,
        pitches: [u32; 3],
        unfolded: &[f32],
        weights: &[f32],
        earlier: &[f32],
        residual: &[f32],
        output: &mut f32,
    ) {
        let [width, plane, panel] = pitches.map(|pitch| pitch as usize);
        let mut sum = 0.0;
        for line in 0..lines.count as usize {
            for step in 0..slab.steps as usize {
                let values = step * plane + (line * width + item.y()) * STEP;
                let taps = (line * lines.steps as usize + step) * STEP;
                for k in 0..STEP {
                    sum += unfolded[values + k] * weights[(taps + k) * panel + item.x()];
                }
            }
        }
        sum += earlier[item.y() * slab.earlier_pitch as usize + item.x()];
        *output = slab.epilogue.finish(sum, residual, item.index());
    }
}

/// Room for a row of so many words. An odd number of cache lines keeps successive rows in different sets.
pub fn pitch(words: usize) -> usize {
    if words < LANES { words } else { (words.div_ceil(LANES) | 1) * LANES }
}

pub fn convolve(gpu: &Device, run: Run, lines: Lines, output: &mut BufferSlice<f32>) -> Result<()> {
    let Run { slide, output: shape, epilogue, weights, bias, input, residual } = run;
    let plane = pitch(lines.height(shape.height).saturating_mul(shape.width * STEP));
    let range = [plane, lines.steps as usize];
    let mut unfolded = gpu.zeros(plane.saturating_mul(range[1]))?;
    kernels::unfold::launch(gpu, range, slide, lines, shape.width, input, &mut unfolded)?;

    let range = [shape.channels, shape.height * shape.width];
    let panel = pitch(shape.channels);
    let pitches = [shape.width, plane, panel].map(|pitch| pitch as u32);
    lines.in_slabs(gpu, (bias, shape.channels), epilogue, output, |k, slab, earlier, sums| {
        let (values, weights) = (unfolded.view(k / STEP * plane..)?, weights.view(k * panel..)?);
        kernels::multiply::launch(
            gpu, range, lines, slab, pitches, &values, &weights, earlier, residual, sums,
        )
        .map(drop)
    })
}
