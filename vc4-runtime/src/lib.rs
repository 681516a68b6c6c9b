//! Runs compute kernels on the Raspberry Pi's VideoCore IV GPU, or on an emulator of it.

#![deny(unsafe_code)]

#[doc(hidden)]
pub mod driver;
mod stats;

#[doc(hidden)]
pub use stats::InstructionCost;
pub use stats::{Counters, Modelled, Stalls, Stats};
