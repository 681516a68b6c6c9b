//! Facts about functions. An analysis changes no code.

pub mod affine;
pub mod components;
pub mod conditions;
pub mod graph;
pub mod loops;
pub mod place;
mod range;
pub mod ranges;
pub mod slots;
pub mod uniformity;
pub mod uses;
