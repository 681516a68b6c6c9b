//! Dense layers, in which every output depends on every input.

use vc4_runtime::{Buffer, BufferSlice, Device, Result, qpu_module};

use super::{Activation, Convolution, Filters, Shape, Window, grouped};
use crate::shape::Operation;

/// One item sums them all, and must end in the time that Linux allows.
const MOST_I8_INPUTS: usize = 1 << 16;

/// A dense layer of floats, as PyTorch's `Linear`, whose weights are on the GPU.
#[derive(Debug)]
pub struct Dense {
    sizes: [usize; 2],
    /// It takes the samples for a row of positions.
    convolution: Convolution,
}

impl Dense {
    /// Uploads a layer. `weights` has a row of `inputs` values for each output.
    ///
    /// # Errors
    ///
    /// If a length is wrong.
    pub fn new(
        gpu: &Device,
        [inputs, outputs]: [usize; 2],
        weights: &[f32],
        bias: &[f32],
        activation: Activation,
    ) -> Result<Self> {
        let op = Operation("Dense::new");
        op.check_length("weights", weights.len(), &[outputs, inputs])?;
        op.check_length("bias", bias.len(), &[outputs])?;
        let filters = Filters::new(inputs, outputs, Window::square(1, 1, 0));
        let convolution = Convolution::new(gpu, filters, weights, bias, activation)?;
        Ok(Self { sizes: [inputs, outputs], convolution })
    }

    /// Stores `activation(weights * sample + bias)` for each of the `samples` rows of `input`.
    ///
    /// # Errors
    ///
    /// If a length is wrong, or the GPU's memory is used up.
    pub fn run(
        &self,
        gpu: &Device,
        samples: usize,
        input: &BufferSlice<f32>,
        output: &mut BufferSlice<f32>,
    ) -> Result<()> {
        let (op, [inputs, outputs]) = (Operation("Dense::run"), self.sizes);
        op.check("input", input, &[samples, inputs])?;
        op.check("output", output, &[samples, outputs])?;
        let shape = Shape { height: 1, width: samples, channels: inputs };
        self.convolution.run(gpu, shape, input, None, output)
    }
}

/// How a [`DenseI8`] turns its 32-bit sums into bytes. An output is
///
/// ```text
/// round(scale * (bias + sum of weight * (input - input_zero))) + output_zero
/// ```
///
/// held within `least..=127`. The product is an `f32`, and a half rounds away from zero.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Quantisation<'a> {
    /// For each output: the input's scale, times that of its weights, over the output's.
    pub scales: &'a [f32],
    /// The input that stands for 0.
    pub input_zero: i8,
    /// The output that stands for 0.
    pub output_zero: i8,
    /// The least output: `output_zero` for a ReLU, and otherwise `i8::MIN`.
    pub least: i8,
}

/// A dense layer of 8-bit integers, whose weights are on the GPU.
#[derive(Debug)]
pub struct DenseI8 {
    sizes: [usize; 2],
    weights: Buffer<u32>,
    bias: Buffer<i32>,
    scales: Buffer<f32>,
    zero_and_least: [i8; 2],
}

#[qpu_module(checks = false, cpu(deny))]
mod kernels {
    use vc4_runtime::{Item, qpu_kernel};

    /// `x` is the output and `y` the sample. A word of `weights` has four inputs' weights.
    ///
    /// The GPU multiplies unsigned numbers, so 128 is added to both factors. `bias` makes up for that,
    /// but for the part that depends on the input. Blocks would waste most of their work on one sample.
    #[qpu_kernel(floats(exact), disable("batches", "blocks"))]
    #[allow(clippy::too_many_arguments)]
    pub fn dense_i8(
        item: Item,
        inputs: usize,
        [zero, least]: [i8; 2],
        input: &[i8],
        weights: &[u32],
        bias: &[i32],
        scales: &[f32],
        output: &mut i8,
    ) {
        let word = |nth: usize| weights[nth * item.width() + item.x()];
        let level = |k: usize| u32::from(input[item.y() * inputs + k] as u8 ^ 128);
        let (mut products, mut levels) = (0u32, 0u32);
        let mut add = |weight: u8, level: u32| {
            products = products.wrapping_add(u32::from(weight) * level);
            levels = levels.wrapping_add(level);
        };
        for nth in 0..inputs / 4 {
            for (k, weight) in word(nth).to_le_bytes().into_iter().enumerate() {
                add(weight, level(4 * nth + k));
            }
        }
        for k in 0..inputs % 4 {
            add((word(inputs / 4) >> (8 * k)) as u8, level(inputs / 4 * 4 + k));
        }
        let sum = bias[item.x()].wrapping_add(products.wrapping_sub(levels << 7) as i32);
        let scaled = (sum as f32 * scales[item.x()]).round() as i16;
        *output = (i32::from(scaled) + i32::from(zero)).max(least.into()).min(127) as i8;
    }
}

impl DenseI8 {
    /// Uploads a layer. `weights` has a row of `inputs` values for each output.
    ///
    /// # Errors
    ///
    /// If a length is wrong, there are over 65,536 inputs, or some input could make a sum overflow 32 bits.
    pub fn new(
        gpu: &Device,
        [inputs, outputs]: [usize; 2],
        weights: &[i8],
        bias: &[i32],
        quantisation: Quantisation,
    ) -> Result<Self> {
        let op = Operation("DenseI8::new");
        let Quantisation { scales, input_zero, output_zero, least } = quantisation;
        op.check_length("weights", weights.len(), &[outputs, inputs])?;
        op.check_length("bias", bias.len(), &[outputs])?;
        op.check_length("scales", scales.len(), &[outputs])?;
        if inputs > MOST_I8_INPUTS {
            return Err(op.error(format_args!("{inputs} inputs are over {MOST_I8_INPUTS}")));
        }

        let (mut words, mut offsets) = (Vec::new(), Vec::new());
        for (output, &bias) in bias.iter().enumerate() {
            let row = &weights[output * inputs..][..inputs];
            let total = |of: fn(i64) -> i64| row.iter().map(|&it| of(it.into())).sum::<i64>();
            let (sum, zero) = (total(|it| it), i64::from(input_zero));
            if (i64::from(bias) - zero * sum).abs() + 128 * total(i64::abs) > i32::MAX.into() {
                return Err(op.error(format_args!("the sum of output {output} may pass 32 bits")));
            }
            offsets.push((i64::from(bias) - (zero + 128) * sum) as i32);
            let pack = |word, &weight: &i8| word << 8 | u32::from(weight as u8 ^ 128);
            words.extend(row.chunks(4).map(|four| four.iter().rfold(0, pack)));
        }
        Ok(Self {
            sizes: [inputs, outputs],
            weights: gpu.upload(&grouped::arrange(outputs, &words))?,
            bias: gpu.upload(&offsets)?,
            scales: gpu.upload(scales)?,
            zero_and_least: [output_zero, least],
        })
    }

    /// Stores the outputs for each of the `samples` rows of `input`.
    ///
    /// # Errors
    ///
    /// If a length is wrong.
    pub fn run(
        &self,
        gpu: &Device,
        samples: usize,
        input: &BufferSlice<i8>,
        output: &mut BufferSlice<i8>,
    ) -> Result<()> {
        let Self { sizes: [inputs, outputs], weights, bias, scales, zero_and_least: ends } = self;
        let (op, range) = (Operation("DenseI8::run"), [*outputs, samples]);
        op.check("input", input, &[samples, *inputs])?;
        op.check("output", output, &[samples, *outputs])?;
        kernels::dense_i8::launch(
            gpu, range, *inputs, *ends, input, weights, bias, scales, output,
        )?;
        Ok(())
    }
}
