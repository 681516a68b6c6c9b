//! A VideoCore IV in software, behind the same interfaces as the real one and fed the same bytes.
//!
//! It is stricter than the chip: whatever could go wrong there is a [`Trap`](crate::driver::Trap)
//! here, and whatever nobody knows about the chip varies with a seed. `docs/emulator.md` lists both.
//!
//! The three fronts, [`Drm`], [`Mailbox`] and [`run_image`], turn a request into programs for the
//! `chip`, which interleaves twelve `qpu`s in order of modelled time around what they share:
//! `memory`, the `vpm`, the `tile` buffer and `sync`. `timing` says how long each step takes.
//!
//! This module is no part of the public API, and may change in any release.

mod chip;
mod drm;
mod fault;
mod image;
mod mailbox;
mod memory;
mod qpu;
mod random;
mod sync;
#[cfg(test)]
mod tests;
mod tile;
mod timing;
mod vpm;

use std::time::Duration;

pub use self::drm::Drm;
pub use image::run_image;
pub use mailbox::Mailbox;
pub use vc4_core::isa::check::Strictness;

pub use crate::driver::Start;
use crate::stats::Modelled;

const SLICES: usize = 3;
const QPUS_PER_SLICE: usize = 4;
const QPUS: usize = SLICES * QPUS_PER_SLICE;

/// How an emulator behaves.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Options {
    /// Picks one of the behaviours that the chip may have. Seed 0 is the most plausible.
    pub seed: u64,
    /// Which rules are enforced.
    pub strictness: Strictness,
    /// Replaces the modelled time that Linux allows a tile (200 ms) or a mailbox call (1 s).
    pub time_limit: Option<Duration>,
}

impl Options {
    fn limit_or(&self, default: timing::Clock) -> timing::Clock {
        // Far beyond any run, but safe to add to a clock.
        const LONGEST: u128 = 1 << 52;
        self.time_limit.map_or(default, |limit| {
            (limit.as_nanos() * u128::from(Modelled::CLOCK_HZ) / 1_000_000_000).min(LONGEST) as u64
        })
    }
}
