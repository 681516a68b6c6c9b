//! The `drm` target: each shape of store gives the interpreter's bytes, at the cost that the docs state.

mod affine;
mod features;
mod groups;
mod harness;
mod libraries;
mod limits;
mod memory;
mod metered;
mod rewrites;
mod sharing;
