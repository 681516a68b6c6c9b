//! A convolution in several groups, in which each output loads its own inputs.

use vc4_runtime::{BufferSlice, Device, Result, qpu_module};

use super::convolution::Run;

#[qpu_module(checks = false, cpu(deny), floats(native))]
mod kernels {
    use vc4_runtime::{Item, qpu_kernel};

    use crate::network::epilogue::Epilogue;
    use crate::network::geometry::Slide;

    #[qpu_kernel]
    #[allow(clippy::too_many_arguments)]
    pub fn convolve(
        item: Item,
        slide: Slide,
        [group_inputs, group_outputs]: [u32; 2],
        epilogue: Epilogue,
        input: &[f32],
        weights: &[f32],
        bias: &[f32],
        residual: &[f32],
        output: &mut f32,
    ) {
        let (first, mut sum) = (item.x() as u32 / group_outputs * group_inputs, 0.0);
        for channel in 0..group_inputs {
            for row in 0..slide.down.size {
                let y = slide.down.position(item.z(), row);
                for column in 0..slide.across.size {
                    let x = slide.across.position(item.y(), column);
                    let tap = (channel * slide.down.size + row) * slide.across.size + column;
                    let value = slide.sample(input, y, x, first + channel).unwrap_or(0.0);
                    sum += value * weights[tap as usize * item.width() + item.x()];
                }
            }
        }
        *output = epilogue.finish(sum + bias[item.x()], residual, item.index());
    }
}

/// Turns a row of weights for each output into a column, so that neighbouring items load neighbours.
pub fn arrange<T: Copy>(outputs: usize, weights: &[T]) -> Vec<T> {
    let depth = weights.len().checked_div(outputs).unwrap_or(0);
    (0..weights.len()).map(|at| weights[at % outputs * depth + at / outputs]).collect()
}

pub fn convolve(
    gpu: &Device,
    run: Run,
    groups: usize,
    output: &mut BufferSlice<f32>,
) -> Result<()> {
    let Run { slide, output: shape, epilogue, weights, bias, input, residual } = run;
    let group = [slide.channels as usize, shape.channels].map(|all| (all / groups) as u32);
    let range = shape.range();
    kernels::convolve::launch(
        gpu, range, slide, group, epilogue, input, weights, bias, residual, output,
    )?;
    Ok(())
}
