//! What the tests share.

mod cliffs;
pub mod groups;
pub mod kernels;
pub mod library;
mod random;

pub use cliffs::report_cliff;
pub use random::{Random, seeds};

/// Loads a binary that a test has compiled, stored or damaged.
pub fn load(binary: &[u8]) -> vc4_runtime::Result<vc4_runtime::Program> {
    // SAFETY: tests run their programs only on the emulator, which checks every access.
    unsafe { vc4_runtime::Program::from_bytes(binary) }
}

#[cfg(doctest)]
#[doc = include_str!("../../docs/kernels.md")]
struct KernelsPage;

#[cfg(doctest)]
#[doc = include_str!("../../docs/printing.md")]
struct PrintingPage;

#[cfg(doctest)]
#[doc = include_str!("../../docs/cpu.md")]
struct CpuPage;

#[cfg(doctest)]
#[doc = include_str!("../../docs/ops.md")]
struct OperationsPage;
