//! The timing model: its parameters, and the caches and shared units that use them.
//!
//! Times are V3D clocks at 250 MHz, on a Pi 1 or Zero. The model only says *when* things happen;
//! data never passes through it. `docs/emulator.md` compares it with published measurements.

mod cache;
mod dram;
mod hierarchy;
pub(super) mod parameters;

pub(super) use hierarchy::{CacheClient, CacheLookup, Hierarchy};

/// A moment or a duration, in V3D clocks.
pub(super) type Clock = u64;
