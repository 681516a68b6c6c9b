//! Facts about functions. An analysis changes no code.

pub mod affine;
pub mod atomics;
pub mod components;
pub mod conditions;
pub mod dependencies;
pub mod graph;
pub mod loops;
pub mod needed;
pub mod overlap;
pub mod place;
pub mod pressure;
pub mod proofs;
pub mod ranges;
pub mod sample;
pub mod sites;
pub mod slots;
pub mod uniformity;
pub mod uses;
