//! The way from a QPU to memory: slice caches, the level 2 cache, and the channel to DRAM.

use std::mem::take;

use super::Clock;
use super::cache::Cache;
use super::dram::Dram;
use super::parameters::*;
use crate::emulator::SLICES;
use crate::emulator::memory::{ADDRESS_MASK, LINE_BYTES, line_masks};
use crate::stats::Counters;

/// A slice's first-level cache.
#[derive(Clone, Copy)]
pub(in crate::emulator) enum CacheClient {
    Instructions,
    Uniforms,
    Tmu(usize),
}

pub(in crate::emulator) struct Hierarchy {
    slices: [[Cache; 4]; SLICES],
    l2: Cache,
    dram: Dram,
}

/// The outcome of looking up one line.
pub(in crate::emulator) struct CacheLookup {
    pub ready: Clock,
    pub missed_slice: bool,
    pub missed_l2: bool,
}

impl Hierarchy {
    pub fn new() -> Self {
        let slice = |_| [INSTRUCTION_CACHE, UNIFORM_CACHE, TMU_CACHE, TMU_CACHE].map(Cache::new);
        Self { slices: std::array::from_fn(slice), l2: Cache::new(L2_CACHE), dram: Dram::new() }
    }

    /// Empties the caches of the 3D block, as the host does before a launch.
    pub fn clear(&mut self) {
        self.slices.iter_mut().flatten().for_each(Cache::clear);
        self.l2.clear();
    }

    /// Looks up the line of `address`, which is at hand at once on a hit.
    #[inline]
    pub fn read(
        &mut self,
        slice: usize,
        reader: CacheClient,
        address: u32,
        now: Clock,
    ) -> CacheLookup {
        let line = (address & ADDRESS_MASK) / LINE_BYTES;
        let (cache, refill) = match reader {
            CacheClient::Instructions => (0, INSTRUCTION_REFILL),
            CacheClient::Uniforms => (1, 0),
            CacheClient::Tmu(unit) => (2 + unit, 0),
        };
        let (mut missed_slice, mut missed_l2) = (false, false);
        let ready = self.slices[slice][cache].access(line, || {
            missed_slice = true;
            let in_l2 = self.l2.access(line, || {
                missed_l2 = true;
                now + self.dram.transfer(line, now) + MEMORY_LATENCY
            });
            in_l2.max(now) + L2_LATENCY + refill
        });
        CacheLookup { ready: ready.max(now), missed_slice, missed_l2 }
    }

    /// Moves bytes past the 3D block's caches, for a DMA or the tile buffer. Returns when the
    /// memory is done with them.
    pub fn transfer(&mut self, address: u32, bytes: u32, now: Clock) -> Clock {
        line_masks(address, bytes).fold(now, |done, (address, _)| {
            let line = (address & ADDRESS_MASK) / LINE_BYTES;
            done.max(now + self.dram.transfer(line, now))
        })
    }

    /// Moves the counts since the last call into `counters`, and returns the DRAM's busy time.
    pub fn take_counts(&mut self, counters: &mut Counters) -> Clock {
        for [instructions, uniforms, tmu0, tmu1] in &mut self.slices {
            counters.instruction_cache_reads += take(&mut instructions.reads);
            counters.instruction_cache_misses += take(&mut instructions.misses);
            counters.uniform_cache_reads += take(&mut uniforms.reads);
            counters.uniform_cache_misses += take(&mut uniforms.misses);
            counters.tmu_cache_misses += take(&mut tmu0.misses) + take(&mut tmu1.misses);
        }
        counters.l2_hits += take(&mut self.l2.reads) - self.l2.misses;
        counters.l2_misses += take(&mut self.l2.misses);
        take(&mut self.dram.busy)
    }
}
