//! Compares each operation with an outside oracle or a plain loop, on every kind of device.

#[allow(dead_code, reason = "each group uses a part of it")]
mod harness;
mod linear_algebra;
mod reductions;
mod signals;
mod types;
