//! Convolution: its arguments, and the choice of a way to compute it.

use vc4_runtime::{Buffer, BufferSlice, Device, Result};

use super::epilogue::Epilogue;
use super::geometry::Slide;
use super::{Activation, Shape, Window, grouped, product};
use crate::shape::Operation;

/// The sizes of a convolution's weights, and how they slide.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Filters {
    /// The channels of the input.
    pub inputs: usize,
    /// The channels of the output.
    pub outputs: usize,
    /// Both are split into this many parts, and each part of the output sees one of the input.
    pub groups: usize,
    /// What each output sees. The padding holds zeros.
    pub window: Window,
}

impl Filters {
    /// Filters in one group, so that every output channel sees every input channel.
    pub const fn new(inputs: usize, outputs: usize, window: Window) -> Self {
        Self { inputs, outputs, groups: 1, window }
    }

    fn weight_shape(self) -> [usize; 4] {
        [self.outputs, self.inputs / self.groups, self.window.size[0], self.window.size[1]]
    }
}

/// A two-dimensional convolution, as PyTorch's `Conv2d`, whose weights are on the GPU.
#[derive(Debug)]
pub struct Convolution {
    filters: Filters,
    activation: Activation,
    weights: Buffer<f32>,
    bias: Buffer<f32>,
}

/// One run of a convolution, whose shapes have been checked.
#[derive(Clone, Copy)]
pub(super) struct Run<'a> {
    pub slide: Slide,
    pub output: Shape,
    pub epilogue: Epilogue,
    pub weights: &'a BufferSlice<f32>,
    pub bias: &'a BufferSlice<f32>,
    pub input: &'a BufferSlice<f32>,
    pub residual: &'a BufferSlice<f32>,
}

impl Convolution {
    /// Uploads a layer. `weights` is `outputs` x `inputs / groups` x height x width, and `bias`
    /// has a value for each output channel.
    ///
    /// # Errors
    ///
    /// If a length is wrong, or `groups` does not divide the channels.
    pub fn new(
        gpu: &Device,
        filters: Filters,
        weights: &[f32],
        bias: &[f32],
        activation: Activation,
    ) -> Result<Self> {
        let (op, Filters { inputs, outputs, groups, window }) =
            (Operation("Convolution::new"), filters);
        window.check(op)?;
        if groups == 0 || !inputs.is_multiple_of(groups) || !outputs.is_multiple_of(groups) {
            let channels = format_args!("{inputs} inputs and {outputs} outputs");
            return Err(op.error(format_args!("{channels} do not make {groups} equal groups")));
        }
        let shape = filters.weight_shape();
        op.check_length("weights", weights.len(), &shape)?;
        op.check_length("bias", bias.len(), &[outputs])?;

        let (weights, bias) = if is_product(filters) {
            product::arrange(gpu.target(), shape, window, weights, bias)
        } else {
            (grouped::arrange(outputs, weights), bias.to_vec())
        };
        Ok(Self { filters, activation, weights: gpu.upload(&weights)?, bias: gpu.upload(&bias)? })
    }

    /// The shape of the output for an input of that shape.
    ///
    /// # Errors
    ///
    /// If the input has the wrong number of channels.
    pub fn output_shape(&self, input: Shape) -> Result<Shape> {
        Ok(self.slide(Operation("Convolution::output_shape"), input)?.0)
    }

    /// Stores `activation(convolution + bias + residual)`. `shape` is the input's, and a residual
    /// has the output's.
    ///
    /// # Errors
    ///
    /// If a shape is wrong, or the GPU's memory is used up.
    pub fn run(
        &self,
        gpu: &Device,
        shape: Shape,
        input: &BufferSlice<f32>,
        residual: Option<&BufferSlice<f32>>,
        output: &mut BufferSlice<f32>,
    ) -> Result<()> {
        let op = Operation("Convolution::run");
        let (output_shape, slide) = self.slide(op, shape)?;
        shape.check(op, "input", input)?;
        output_shape.check(op, "output", output)?;
        residual.map_or(Ok(()), |residual| output_shape.check(op, "residual", residual))?;
        if output.is_empty() {
            return Ok(());
        }
        let run = Run {
            slide,
            output: output_shape,
            epilogue: self.activation.epilogue(residual.is_some()),
            weights: &self.weights,
            bias: &self.bias,
            input,
            residual: residual.unwrap_or(&self.bias),
        };
        if is_product(self.filters) {
            product::convolve(gpu, run, self.filters.window, output)
        } else {
            grouped::convolve(gpu, run, self.filters.groups, output)
        }
    }

    fn slide(&self, op: Operation, input: Shape) -> Result<(Shape, Slide)> {
        let Filters { inputs, outputs, window, .. } = self.filters;
        if input.channels != inputs {
            return Err(op.error(format_args!("{input:?} must have {inputs} channels")));
        }
        let (shape, slide) = window.slide(op, input)?;
        Ok((Shape { channels: outputs, ..shape }, slide))
    }
}

/// Whether all the outputs of a position have the same inputs, and there are some.
fn is_product(filters: Filters) -> bool {
    filters.groups == 1 && filters.inputs > 0 && filters.outputs > 0
}
