//! The layers of neural networks.
//!
//! A tensor lies row by row, and the channels of each position lie side by side, as a picture's
//! colours do. Weights are given in PyTorch's order, and a layer rearranges them once.
//!
//! ```
//! use vc4_ops::network::{Activation, Convolution, Filters, Shape, Window};
//!
//! let gpu = vc4_runtime::Device::open_or_emulate()?;
//! let filters = Filters::new(1, 1, Window::square(3, 1, 1));
//! let layer = Convolution::new(&gpu, filters, &[1.0; 9], &[-5.0], Activation::Relu)?;
//!
//! let shape = Shape { height: 2, width: 3, channels: 1 };
//! let mut output = gpu.zeros(layer.output_shape(shape)?.elements())?;
//! layer.run(&gpu, shape, &gpu.upload(&[1.0; 6])?, None, &mut output)?;
//! assert_eq!(output.to_vec()?, [0.0, 1.0, 0.0, 0.0, 1.0, 0.0]);
//! # Ok::<(), vc4_runtime::Error>(())
//! ```

mod convolution;
mod dense;
mod epilogue;
mod geometry;
mod grouped;
mod pool;
mod product;
mod softmax;

pub use convolution::{Convolution, Filters};
pub use dense::{Dense, DenseI8, Quantisation};
pub use epilogue::Activation;
pub use geometry::{Shape, Window};
pub use pool::{average_pool, max_pool};
pub use softmax::softmax;
