//! ResNet-18, with the names that timm and torchvision give its tensors.

use std::error::Error;

use vc4_ops::network::{
    Activation, Convolution, Dense, Filters, Shape, Window, average_pool, max_pool,
};
use vc4_runtime::{Buffer, Device};

pub type Result<T> = std::result::Result<T, Box<dyn Error>>;
/// Gives the values of the tensor that has this name and shape.
pub type Tensors<'a> = dyn FnMut(&str, &[usize]) -> Result<Vec<f32>> + 'a;

pub const INPUT: Shape = Shape { height: 224, width: 224, channels: 3 };
pub const CLASSES: usize = 1000;
const STAGES: [usize; 4] = [64, 128, 256, 512];
/// What batch normalisation adds to a variance.
const EPSILON: f32 = 1e-5;

struct Tensor {
    shape: Shape,
    values: Buffer<f32>,
}

/// A convolution, with the batch normalisation after it folded into its weights.
struct Layer {
    name: String,
    convolution: Convolution,
}

/// Two layers, whose result is added to their input.
struct Block {
    first: Layer,
    second: Layer,
    /// Gives the input the result's shape, if it has another.
    shortcut: Option<Layer>,
}

pub struct ResNet18 {
    stem: Layer,
    blocks: Vec<Block>,
    classifier: Dense,
}

impl ResNet18 {
    pub fn new(gpu: &Device, tensors: &mut Tensors) -> Result<Self> {
        use Activation::{Identity, Relu};
        let mut layer =
            |prefix: &str, names: [&str; 2], [inputs, outputs]: [usize; 2], size, stride| {
                let [name, norm] = names.map(|name| format!("{prefix}{name}"));
                let mut weights =
                    tensors(&format!("{name}.weight"), &[outputs, inputs, size, size])?;
                let [gain, shift, mean, variance] =
                    ["weight", "bias", "running_mean", "running_var"]
                        .map(|part| tensors(&format!("{norm}.{part}"), &[outputs]));
                let (gain, mut bias, mean, variance) = (gain?, shift?, mean?, variance?);
                for (output, filter) in weights.chunks_mut(inputs * size * size).enumerate() {
                    let scale = gain[output] / (variance[output] + EPSILON).sqrt();
                    filter.iter_mut().for_each(|weight| *weight *= scale);
                    bias[output] -= mean[output] * scale;
                }
                let filters = Filters::new(inputs, outputs, Window::square(size, stride, size / 2));
                // Only a shortcut is 1 x 1.
                let activation = if size == 1 { Identity } else { Relu };
                let convolution = Convolution::new(gpu, filters, &weights, &bias, activation)?;
                Result::Ok(Layer { name, convolution })
            };

        let stem = layer("", ["conv1", "bn1"], [INPUT.channels, STAGES[0]], 7, 2)?;
        let (mut blocks, mut inputs) = (Vec::new(), STAGES[0]);
        for (stage, outputs) in (1..).zip(STAGES) {
            for prefix in [0, 1].map(|block| format!("layer{stage}.{block}.")) {
                let (channels, stride) = ([inputs, outputs], outputs / inputs);
                let shortcut = (stride > 1)
                    .then(|| layer(&prefix, ["downsample.0", "downsample.1"], channels, 1, stride));
                blocks.push(Block {
                    first: layer(&prefix, ["conv1", "bn1"], channels, 3, stride)?,
                    second: layer(&prefix, ["conv2", "bn2"], [outputs; 2], 3, 1)?,
                    shortcut: shortcut.transpose()?,
                });
                inputs = outputs;
            }
        }
        let weights = tensors("fc.weight", &[CLASSES, inputs])?;
        let bias = tensors("fc.bias", &[CLASSES])?;
        let classifier = Dense::new(gpu, [inputs, CLASSES], &weights, &bias, Identity)?;
        Ok(Self { stem, blocks, classifier })
    }

    /// The logits of a normalised picture. `queued` is told the name of each layer in turn.
    pub fn run(
        &self,
        gpu: &Device,
        picture: Buffer<f32>,
        queued: &mut dyn FnMut(&str) -> Result<()>,
    ) -> Result<Buffer<f32>> {
        let input = Tensor { shape: INPUT, values: picture };
        let stem = self.stem.run(gpu, &input, None, queued)?;

        let window = Window::square(3, 2, 1);
        let mut x = Tensor::zeros(gpu, window.output_shape(stem.shape)?)?;
        max_pool(gpu, stem.shape, window, &stem.values, &mut x.values)?;
        queued("maxpool")?;

        for Block { first, second, shortcut } in &self.blocks {
            let between = first.run(gpu, &x, None, queued)?;
            if let Some(shortcut) = shortcut {
                x = shortcut.run(gpu, &x, None, queued)?;
            }
            x = second.run(gpu, &between, Some(&x), queued)?;
        }

        let (mut features, mut logits) = (gpu.zeros(x.shape.channels)?, gpu.zeros(CLASSES)?);
        average_pool(gpu, x.shape, Window::covering(x.shape), &x.values, &mut features)?;
        queued("global_pool")?;
        self.classifier.run(gpu, 1, &features, &mut logits)?;
        queued("fc")?;
        Ok(logits)
    }
}

impl Tensor {
    fn zeros(gpu: &Device, shape: Shape) -> Result<Self> {
        Ok(Self { shape, values: gpu.zeros(shape.elements())? })
    }
}

impl Layer {
    fn run(
        &self,
        gpu: &Device,
        input: &Tensor,
        residual: Option<&Tensor>,
        queued: &mut dyn FnMut(&str) -> Result<()>,
    ) -> Result<Tensor> {
        let mut output = Tensor::zeros(gpu, self.convolution.output_shape(input.shape)?)?;
        let residual = residual.map(|residual| &*residual.values);
        self.convolution.run(gpu, input.shape, &input.values, residual, &mut output.values)?;
        queued(&self.name)?;
        Ok(output)
    }
}
