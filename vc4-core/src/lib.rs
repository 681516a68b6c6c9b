//! The compiler for the Raspberry Pi's VideoCore IV GPU.
//!
//! An application takes it as a build dependency, to compile OpenCL C files with `Build`, and runs
//! them with `vc4-runtime`. Kernels in Rust need only that crate.
//!
//! `Compiler` does the same at run time. Those two, with `Source`, `Compilation` and `BuildError`, are
//! the whole public API. The hidden modules are for this project's other crates, and may change in
//! any release.

#![forbid(unsafe_code)]
#![deny(missing_docs)]

#[doc(hidden)]
pub mod binary;
#[doc(hidden)]
pub mod interface;
#[doc(hidden)]
pub mod isa;
mod named;

#[cfg(feature = "compiler")]
mod analysis;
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
mod cost;
#[cfg(feature = "compiler")]
#[doc(hidden)]
pub mod diagnostic;
#[cfg(feature = "tools")]
#[doc(hidden)]
pub mod inspect;
#[cfg(feature = "tools")]
#[doc(hidden)]
pub mod interpret;
#[cfg(feature = "compiler")]
#[doc(hidden)]
pub mod ir;
#[cfg(feature = "compiler")]
#[doc(hidden)]
pub mod launcher;
#[cfg(feature = "compiler")]
mod limits;
#[cfg(feature = "compiler")]
mod lower;
#[cfg(feature = "compiler")]
mod mapping;
#[cfg(feature = "opencl")]
#[doc(hidden)]
pub mod opencl;
#[cfg(feature = "compiler")]
#[doc(hidden)]
pub mod opt;
#[cfg(feature = "compiler")]
#[doc(hidden)] // Its types are re-exported by `compile`.
mod options;
#[cfg(feature = "opencl")]
#[doc(hidden)]
pub mod run_time;
#[cfg(feature = "compiler")]
mod runner;
#[cfg(feature = "compiler")]
mod stages;
#[cfg(feature = "compiler")]
mod target;
#[cfg(feature = "compiler")]
mod watch;

#[cfg(feature = "opencl")]
pub use build::{Build, BuildError};
#[cfg(feature = "opencl")]
pub use run_time::{Compilation, Compiler, Source};
