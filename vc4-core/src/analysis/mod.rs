//! Facts about functions. An analysis changes no code.

pub mod uniformity;
pub mod affine;
pub mod loops;
pub mod polynomial;
mod range;
pub mod ranges;
pub mod components;
pub mod graph;
pub mod slots;
pub mod uses;
