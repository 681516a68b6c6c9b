//! Every number of the timing model, with its source.
//!
//! - *guide*: Broadcom's *VideoCore IV 3D Architecture Reference Guide*.
//! - *vc4asm*: that assembler's addendum to the guide. *VC4C*: that compiler and its thesis.
//! - *PIton*: that project's probes and counters on a Pi Zero W.
//! - *fitted*: chosen to match GPU_FFT's published times.
//! - *assumed*: nothing is published.

use super::Clock;
use crate::stats::Modelled;

const MICROSECOND: Clock = Modelled::CLOCK_HZ / 1_000_000;
pub const MILLISECOND: Clock = 1000 * MICROSECOND;

/// One instruction: 16 lanes, 4 at a time (guide).
pub const SLOT: Clock = 4;
/// From a program being given a QPU to its first fetch (assumed).
pub const THREAD_START: Clock = 2 * SLOT;
/// An SFU serves four QPUs, each for one slot (assumed from its 4-lane width in the guide).
pub const SFU_OCCUPANCY: Clock = SLOT;

/// Bytes and ways of a slice's instruction cache (vc4asm, PIton).
pub const INSTRUCTION_CACHE: (usize, usize) = (4 << 10, 4);
/// The same for a slice's uniforms cache (assumed).
pub const UNIFORM_CACHE: (usize, usize) = (1 << 10, 4);
/// The same for each TMU's cache (vc4asm).
pub const TMU_CACHE: (usize, usize) = (4 << 10, 1);
/// The same for the 3D block's level 2 cache (vc4asm).
pub const L2_CACHE: (usize, usize) = (32 << 10, 4);
/// The same for the system's level 2 cache (size: PIton; ways: assumed).
pub const SYSTEM_CACHE: (usize, usize) = (128 << 10, 4);

/// From a TMU request to its result, on a hit: 9 slots (VC4C).
pub const TMU_LATENCY: Clock = 9 * SLOT;
/// A TMU looks up one lane a clock (guide, PIton).
pub const TMU_OCCUPANCY: Clock = 16;
/// A TMU's extra time for each line that misses (fitted).
pub const TMU_MISS_OCCUPANCY: Clock = 4;
/// What the level 2 cache adds to a lookup: 12 slots in all (VC4C).
pub const L2_LATENCY: Clock = 3 * SLOT;
/// What leaving the 3D block adds to that: 20 slots in all (VC4C).
pub const MEMORY_LATENCY: Clock = 8 * SLOT;
/// What an instruction miss adds to its line's fetch, for about 45 clocks in all (PIton).
pub const INSTRUCTION_REFILL: Clock = 32;

/// The memory's time for one line, even from the system's cache: 2.3 GB/s (PIton).
pub const DRAM_LINE: Clock = 7;
/// Its extra time for opening another row (fitted).
pub const DRAM_ROW_MISS: Clock = 8;
/// The size of a DRAM row (assumed).
pub const DRAM_ROW_BYTES: u32 = 4096;
/// How many rows can be open at once (assumed).
pub const DRAM_BANKS: usize = 8;

/// From a VPM read setup to its first vector (VC4C).
pub const VPM_READ_LATENCY: Clock = 5 * SLOT;
/// A DMA store takes 0.18 µs, then 0.85 ns a byte in rows of 64 bytes (PIton).
pub const DMA_STORE: DmaCost =
    DmaCost { start: 45, sixteenths_per_row: 115, sixteenths_per_full_row: 218 };
/// A DMA load takes 0.24 µs, then 1.2 ns a byte in rows of 64 bytes (VC4C).
pub const DMA_LOAD: DmaCost =
    DmaCost { start: 60, sixteenths_per_row: 115, sixteenths_per_full_row: 307 };

/// From the mailbox call to the first program, and from the interrupt to its return (GPU_FFT).
pub const MAILBOX_LAUNCH: Clock = 100 * MICROSECOND;
/// The same for programs started through the registers: 10 to 20 µs with the caches' filling
/// (GPU_FFT).
pub const DIRECT_LAUNCH: Clock = 10 * MICROSECOND;
/// Between one queued program and the next: 0.74 µs (PIton).
pub const PROGRAM_INTERVAL: Clock = 185;
/// Linux abandons a mailbox call after this long (its `raspberrypi` firmware driver).
pub const MAILBOX_LIMIT: Clock = 1000 * MILLISECOND;

/// Validating, binning and signalling a DRM job: a small draw through Mesa on a Pi Zero
/// (vc4-gles2-inference), so an upper estimate.
pub const DRM_LAUNCH: Clock = 500 * MICROSECOND;
/// The rasteriser makes a quad a clock (guide).
pub const BATCH_INTERVAL: Clock = 4;
/// Reading a tile's lists and starting its rasteriser (assumed).
pub const TILE_START: Clock = 100;
/// The tile buffer loads and stores at the fill rate, unless memory is slower (guide).
pub const TILE_PIXELS_PER_CLOCK: Clock = 4;
/// A dump of samples moves a word a clock: no faster than the fastest stores that anybody has
/// measured from the 3D block, which are the DMA engine's (assumed).
pub const DUMP_WORDS_PER_CLOCK: Clock = 1;
/// What writing one sample adds to its instruction (assumed).
pub const SAMPLE_WRITE: Clock = SLOT;
/// Linux resets the GPU when one tile takes this long (its vc4 driver).
pub const TILE_LIMIT: Clock = 200 * MILLISECOND;

/// The time for which one transfer holds a DMA engine.
#[derive(Clone, Copy)]
pub struct DmaCost {
    pub start: Clock,
    /// The least that a row costs, in sixteenths of a clock. Sixteen stores of one word take
    /// about 0.64 µs (derived from QPULib's Rot3D and HeatMap); loads are assumed alike.
    pub sixteenths_per_row: Clock,
    /// What 64 bytes cost, in the same unit.
    pub sixteenths_per_full_row: Clock,
}

impl DmaCost {
    /// The time for a row of `bytes`, in sixteenths of a clock.
    pub fn row(self, bytes: u32) -> Clock {
        (self.sixteenths_per_full_row * Clock::from(bytes) / 64).max(self.sixteenths_per_row)
    }
}
