//! Runs compute kernels on the Raspberry Pi's VideoCore IV GPU, or on an emulator of it.
//!
//! Open a [`Device`], put data in [`Buffer`]s, and call a kernel's launcher with a [`Range`] of
//! work-items. A launch is queued and gives a [`Job`]; reading a buffer waits for it.
//!
//! ```
//! use vc4_runtime::{Device, Item, qpu_kernel};
//!
//! #[qpu_kernel]
//! fn saxpy(item: Item, a: f32, x: &[f32], y: &mut f32) {
//!     *y += a * x[item.index()];
//! }
//!
//! fn main() -> vc4_runtime::Result<()> {
//!     let gpu = Device::open_or_emulate()?;
//!     let x = gpu.upload(&[1.0f32; 4096])?;
//!     let mut y = gpu.zeros::<f32>(4096)?;
//!     saxpy::launch(&gpu, 4096, 2.0, &x, &mut y)?;
//!     assert_eq!(y.to_vec()?[0], 2.0);
//!     Ok(())
//! }
//! ```
//!
//! [`macro@qpu_kernel`] compiles a Rust function for the GPU, and [`include_kernels!`] brings in
//! OpenCL C kernels that a build script has compiled. The cargo feature `emulator`, on by default,
//! provides `Device::emulator` and `Device::open_or_emulate`. [`Device::cpu`] runs the same launches
//! on any machine, and [`Stats::profile`] says why one is slow.

#![deny(unsafe_code)]
#![deny(missing_docs)]

mod buffer;
mod device;
// These two are no part of the public API, and may change in any release.
#[doc(hidden)]
pub mod driver;
#[cfg(feature = "emulator")]
#[doc(hidden)]
pub mod emulator;
mod error;
mod gpu;
mod job;
mod kernel;
mod launch;
mod ledger;
mod profile;
mod program;
mod progress;
mod range;
mod stats;
mod sys;
mod transfer;

pub use buffer::{Buffer, BufferSlice, Holds, HoldsMut, View, ViewMut};
pub use device::Device;
pub use error::{Error, ErrorKind, Result};
pub use job::Job;
pub use kernel::{
    AtomicInteger, Atomics, FastMath, Group, GroupMemory, Item, Listing, Number, Scatter,
    run_groups,
};
pub use launch::Arg;
pub use profile::Profile;
pub use program::Program;
pub use range::{Extent, Range};
pub use stats::{Counters, Modelled, Stats};
pub use vc4_core::binary::Target;
pub use vc4_macros::{qpu_fn, qpu_kernel, qpu_module};

/// What generated launchers and the `vc4` command use. It may change in any release.
#[doc(hidden)]
pub mod __private {
    pub use bytemuck;
    pub use vc4_core::binary::drm::Feature;

    #[cfg(feature = "emulator")]
    pub use crate::device::emulated::emulator_with;
    pub use crate::device::ident1;
    pub use crate::device::probes::{has_feature, run_known_answer};
    pub use crate::gpu::drm::{KnownAnswer, Samples};
    pub use crate::kernel::sharing::*;
    pub use crate::kernel::support::*;
    pub use crate::launch::Arg;
    pub use crate::program::LazyProgram;
    pub use crate::progress::{Progress, watch_progress};
}

#[cfg(all(test, feature = "emulator"))]
mod tests;
