//! The types that kernels name, as they work on the CPU.
//!
//! The macro gives each method its meaning on the GPU; nothing here runs there.

mod cells;
mod group;
mod item;
mod listing;
mod memory;
pub(crate) mod native;
mod number;
mod plain_struct;
pub(crate) mod sharing;
pub(crate) mod support;
#[cfg_attr(all(windows, target_arch = "aarch64"), path = "no_turns.rs")]
mod turns;

pub use group::{Group, run_groups};
pub use item::Item;
pub use listing::Listing;
pub use memory::{Atomics, GroupMemory, Scatter};
pub use number::{AtomicInteger, FastMath, Number};

/// Brings in the launchers of the OpenCL kernels that `vc4_core::Build::compile` built under this
/// name in the package's `build.rs`. Each kernel becomes a module with a `launch` function.
///
/// ```text
/// mod filters {
///     vc4_runtime::include_kernels!("filters");
/// }
/// // For `kernel void blur(global const uchar *src, global uchar *dst, int width)`:
/// filters::blur::launch(&gpu, [640, 480], &src, &mut dst, 640)?;
/// ```
#[macro_export]
macro_rules! include_kernels {
    ($name:literal) => {
        ::core::include!(::core::concat!(::core::env!("OUT_DIR"), "/", $name, ".rs"));
    };
}
