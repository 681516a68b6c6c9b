//! The expansions of operations and library functions, run by the interpreter with an SFU that
//! strays across its whole error band.
//!
//! `VC4_SWEEP=N` runs N times as many samples.

#[path = "../common/mod.rs"]
mod common;
mod division;
mod exact;
mod harness;
mod math;
mod operations;
mod references;
