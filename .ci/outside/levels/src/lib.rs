//! Helpers for kernels, which the application reaches only through `curves`.

#![forbid(unsafe_code)]
#![deny(warnings, missing_docs, clippy::pedantic)]

use vc4_runtime::qpu_fn;

const WHITE: u32 = 255;

/// `curves` has a private function of this name too.
#[qpu_fn]
fn adjust(level: u32) -> u32 {
    level + 1
}

/// A little brighter, up to white.
#[qpu_fn]
#[must_use]
pub fn lift(level: u32) -> u32 {
    adjust(level).min(WHITE)
}
