//! Compares each operation with an outside oracle or a plain loop, on every kind of device.

#[allow(dead_code, reason = "each group uses a part of it")]
mod harness;
mod images;
mod linear_algebra;
mod networks;
mod reductions;
mod signals;
mod types;
