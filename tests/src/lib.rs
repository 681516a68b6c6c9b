//! What the tests share.

pub mod groups;
pub mod kernels;
mod random;

pub use random::{Random, seeds};

#[cfg(doctest)]
#[doc = include_str!("../../docs/kernels.md")]
struct KernelsPage;
