//! Tuned operations for the Raspberry Pi's VideoCore IV GPU.
//!
//! Each takes a [`Device`](vc4_runtime::Device) and its buffers or views. One that fills a buffer
//! queues its launches and returns, so operations chain without waiting. A buffer of the wrong
//! length is an [`Err`] that names it.
//!
//! ```
//! # #[cfg(feature = "reductions")] {
//! let gpu = vc4_runtime::Device::open_or_emulate()?;
//! let values = gpu.upload(&[0.5f32; 10_000])?;
//! assert_eq!(vc4_ops::sum(&gpu, &values)?, 5000.0);
//! # }
//! # Ok::<(), vc4_runtime::Error>(())
//! ```
//!
//! Each group of operations is a cargo feature, and all are on by default: `reductions`,
//! `linear-algebra`, `signals`, `images` and `networks`.

#![forbid(unsafe_code)]
#![deny(missing_docs)]

#[cfg(any(feature = "reductions", feature = "linear-algebra"))]
mod element;
#[cfg(any(feature = "reductions", feature = "linear-algebra"))]
#[cfg_attr(not(all(feature = "reductions", feature = "linear-algebra")), allow(dead_code))]
mod fold;
#[cfg(feature = "images")]
pub mod image;
#[cfg(feature = "linear-algebra")]
mod linear;
#[cfg(feature = "networks")]
pub mod network;
#[cfg(feature = "reductions")]
mod reduce;
#[allow(dead_code, reason = "each group uses a part of it")]
mod shape;
#[cfg(feature = "signals")]
mod signal;
mod types;

#[cfg(any(feature = "reductions", feature = "linear-algebra"))]
pub use element::Element;
#[cfg(feature = "linear-algebra")]
pub use linear::*;
#[cfg(feature = "reductions")]
pub use reduce::*;
#[cfg(feature = "signals")]
pub use signal::*;
pub use types::{Complex, Vec2, Vec3, Vec4};
