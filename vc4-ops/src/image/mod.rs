//! Conversions, resizing and blurring of 8-bit pictures.
//!
//! A picture is a buffer of bytes, and a [`Layout`] that says what they mean. An operation leaves
//! the bytes between the rows of its output as they are.
//!
//! ```
//! use vc4_ops::image::{self, Encoding, Format, Layout};
//!
//! let gpu = vc4_runtime::Device::open_or_emulate()?;
//! let camera = Layout::new(Format::Nv12(Encoding::Bt601), [30, 20]).with_pitch(32);
//! let frame = gpu.upload(&vec![128; camera.bytes()])?;
//!
//! let colour = Layout::new(Format::Rgb, [30, 20]);
//! let mut rgb = gpu.zeros(colour.bytes())?;
//! image::convert(&gpu, camera, &frame, colour, &mut rgb)?;
//! assert_eq!(rgb.to_vec()?[..3], [130, 130, 130]);
//! # Ok::<(), vc4_runtime::Error>(())
//! ```

mod colour;
mod convert;
mod filter;
mod layout;
mod separable;

pub use colour::Encoding;
pub use convert::{convert, normalise};
pub use filter::{Filter, blur, gaussian, resize};
pub use layout::{Format, Layout};
