//! Facts about functions. An analysis changes no code.

pub mod uniformity;
pub mod affine;
pub mod loops;
pub mod polynomial;
mod range;
pub mod ranges;
