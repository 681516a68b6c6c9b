//! The compiler for the VideoCore IV GPU.

#![forbid(unsafe_code)]

#[doc(hidden)]
pub mod binary;
mod hash;
#[doc(hidden)]
pub mod isa;
mod named;

#[cfg(feature = "compiler")]
#[doc(hidden)]
pub mod analysis;
#[cfg(feature = "compiler")]
#[doc(hidden)]
pub mod backend;
#[cfg(feature = "opencl")]
mod build;
#[cfg(feature = "compiler")]
#[doc(hidden)]
pub mod builtins;
#[cfg(feature = "compiler")]
#[doc(hidden)]
pub mod compile;
#[cfg(feature = "compiler")]
#[doc(hidden)]
pub mod diagnostic;
#[cfg(feature = "compiler")]
#[doc(hidden)]
pub mod ir;
#[cfg(feature = "compiler")]
#[doc(hidden)]
pub mod launcher;
#[cfg(feature = "compiler")]
mod lower;
#[cfg(feature = "opencl")]
#[doc(hidden)]
pub mod opencl;
#[cfg(feature = "compiler")]
#[doc(hidden)]
pub mod opt;
#[cfg(feature = "compiler")]
mod options;

#[cfg(feature = "opencl")]
pub use build::{Build, BuildError};
