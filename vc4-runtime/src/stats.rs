//! What a launch cost: facts about the launch, the emulator's model, and the chip's counters.

use std::fmt;
use std::ops::AddAssign;
use std::time::Duration;

use crate::profile::{Profile, Subject};

/// What a launch cost.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// How many times the GPU was started: DRM jobs, or mailbox launches.
    pub passes: u64,
    /// The length of the kernel's code, over all its shaders.
    pub static_instructions: u64,
    /// Stores that the GPU computed and the CPU had to apply.
    pub host_stores: u64,
    /// Items that the CPU ran, because the GPU could not or there is none. Modelled times leave the CPU's work out.
    pub host_items: u64,
    /// Host time from the launch until it was seen to be over. On an emulator this is the time
    /// that emulating took, and says nothing of a Raspberry Pi.
    pub elapsed: Duration,
    /// The emulator's counts and modelled times; `None` on a real GPU.
    pub modelled: Option<Modelled>,
    /// The GPU's own performance counters, where the driver offers them (DRM only).
    pub counters: Option<Counters>,
    pub(crate) subject: Subject,
}

impl Stats {
    /// Whether the CPU ran items or applied stores. A modelled time then leaves that work out.
    pub fn used_cpu(&self) -> bool {
        self.host_items > 0 || self.host_stores > 0
    }

    /// Where the time went, and what would make it less. Print it with `{}`.
    ///
    /// Setting the environment variable `VC4_PROFILE` to 1 prints this for every launch.
    pub fn profile(&self) -> Profile<'_> {
        Profile(self)
    }

    /// The modelled time if there is one, and else the measured.
    pub(crate) fn time(&self) -> Duration {
        self.modelled.as_ref().map_or(self.elapsed, Modelled::time)
    }

    /// Adds all but the code's length. See [`Modelled::append`] for `first_instruction`.
    pub(crate) fn add(&mut self, later: &Self, first_instruction: Option<usize>) {
        self.passes += later.passes;
        self.host_stores += later.host_stores;
        self.host_items += later.host_items;
        self.elapsed += later.elapsed;
        if let Some(modelled) = &later.modelled {
            self.modelled.get_or_insert_default().append(modelled, first_instruction);
        }
        if let Some(counters) = later.counters {
            *self.counters.get_or_insert_default() += counters;
        }
        self.subject.absorb(&later.subject);
    }
}

/// One line: the time, whether it is modelled, the passes, and the CPU's share.
impl fmt::Display for Stats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.modelled {
            Some(modelled) => write!(f, "{:.1?} modelled", modelled.time())?,
            None if self.passes == 0 && self.host_items > 0 => {
                let plural = if self.host_items == 1 { "" } else { "s" };
                return write!(
                    f,
                    "{:.1?} for {} item{plural} on the CPU",
                    self.elapsed, self.host_items
                );
            }
            None => write!(f, "{:.1?}", self.elapsed)?,
        }
        write!(f, " in {} pass{}", self.passes, if self.passes == 1 { "" } else { "es" })?;
        let relation = if self.modelled.is_some() { "leaving out" } else { "including" };
        for (count, work) in [(self.host_items, "item"), (self.host_stores, "store")] {
            if count > 0 {
                let plural = if count == 1 { "" } else { "s" };
                write!(f, ", {relation} the CPU's time for {count} {work}{plural}")?;
            }
        }
        Ok(())
    }
}

/// Declares a struct of counts that can be summed, and listed by name.
macro_rules! counts {
    ($(#[$doc:meta])* $name:ident { $($(#[$field_doc:meta])* $field:ident,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        #[non_exhaustive]
        pub struct $name {
            $($(#[$field_doc])* pub $field: u64,)*
        }

        impl $name {
            /// Each field's name and value.
            pub fn fields(&self) -> impl Iterator<Item = (&'static str, u64)> + use<> {
                [$((stringify!($field), self.$field)),*].into_iter()
            }
        }

        impl AddAssign for $name {
            fn add_assign(&mut self, other: Self) {
                $(self.$field += other.$field;)*
            }
        }
    };
}

/// What the emulator saw. Counts are exact; clocks come from a model, not from a Raspberry Pi.
#[derive(Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Modelled {
    /// Instructions issued on all QPUs, with nops and delay slots but without stalls.
    pub instructions: u64,
    /// Modelled V3D clocks from start to end, the cost of launching included.
    pub cycles: u64,
    /// The part of `cycles` that is the cost of launching.
    pub launch_cycles: u64,
    /// DMA transfers from the VPM to memory.
    pub dma_stores: u64,
    /// DMA transfers from memory to the VPM.
    pub dma_loads: u64,
    /// Delay slots of the branches that were executed.
    pub delay_slots: u64,
    /// Those of them that held something other than a nop.
    pub delay_slots_filled: u64,
    /// Where the QPUs waited.
    #[doc(hidden)]
    pub stalls: Stalls,
    /// How long each kind of unit worked.
    #[doc(hidden)]
    pub busy: Busy,
    /// The cost of each instruction, by its index in the fragment shader or user program. A launch
    /// with several shaders lists them one after another.
    #[doc(hidden)]
    pub profile: Vec<InstructionCost>,
}

impl Modelled {
    /// The V3D clock rate that the model assumes.
    pub const CLOCK_HZ: u64 = 250_000_000;

    /// `cycles` as a time.
    pub fn time(&self) -> Duration {
        Self::time_of(self.cycles)
    }

    pub(crate) fn time_of(cycles: u64) -> Duration {
        Duration::from_nanos(cycles.saturating_mul(1_000_000_000 / Self::CLOCK_HZ))
    }

    /// Adds work that ran afterwards, whose code starts at index `first_instruction` of `profile`.
    pub(crate) fn append(&mut self, later: &Self, first_instruction: Option<usize>) {
        self.instructions += later.instructions;
        self.cycles += later.cycles;
        self.launch_cycles += later.launch_cycles;
        self.dma_stores += later.dma_stores;
        self.dma_loads += later.dma_loads;
        self.delay_slots += later.delay_slots;
        self.delay_slots_filled += later.delay_slots_filled;
        self.stalls += later.stalls;
        self.busy += later.busy;
        let Some(first_instruction) = first_instruction else { return };
        let end = first_instruction + later.profile.len();
        if self.profile.len() < end {
            self.profile.resize(end, InstructionCost::default());
        }
        for (sum, &cost) in self.profile[first_instruction..].iter_mut().zip(&later.profile) {
            *sum += cost;
        }
    }
}

/// Leaves out the hidden fields: the profile has an entry for every instruction.
impl fmt::Debug for Modelled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Modelled")
            .field("instructions", &self.instructions)
            .field("cycles", &self.cycles)
            .field("launch_cycles", &self.launch_cycles)
            .field("dma_stores", &self.dma_stores)
            .field("dma_loads", &self.dma_loads)
            .field("delay_slots", &self.delay_slots)
            .field("delay_slots_filled", &self.delay_slots_filled)
            .finish_non_exhaustive()
    }
}

/// What one instruction cost, over all QPUs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct InstructionCost {
    /// How often it was issued.
    pub issued: u64,
    /// How long it waited.
    pub stalls: Stalls,
}

impl AddAssign for InstructionCost {
    fn add_assign(&mut self, other: Self) {
        self.issued += other.issued;
        self.stalls += other.stalls;
    }
}

counts! {
    /// Modelled V3D clocks that QPUs spent waiting, summed over the QPUs, by cause.
    Stalls {
        /// For a load through a TMU.
        tmu,
        /// For a uniform.
        uniforms,
        /// For the instruction cache.
        instruction_cache,
        /// For the special function unit.
        sfu,
        /// For the VPM.
        vpm,
        /// For a DMA load.
        dma_load,
        /// For a DMA store.
        dma_store,
        /// For the mutex or a semaphore.
        synchronisation,
        /// For the tile buffer or its scoreboard.
        tile_buffer,
    }
}

counts! {
    /// Modelled V3D clocks that units spent working, summed over the units of each kind.
    Busy {
        /// The 12 QPUs, issuing instructions.
        qpus,
        /// The 6 TMUs, looking up addresses.
        tmus,
        /// The engine for DMA loads.
        dma_load,
        /// The engine for DMA stores.
        dma_store,
        /// The tile buffer, loading and storing tiles.
        tile_transfers,
        /// The DRAM.
        dram,
    }
}

counts! {
    /// The performance counters of the GPU (Broadcom's *VideoCore IV 3D Architecture Reference
    /// Guide*, section 10), summed over the QPUs. An emulator fills them from its model.
    Counters {
        /// Quads of 2 × 2 pixels that were rasterised.
        quads_rasterised,
        /// Quads written to the tile buffer.
        quads_written,
        /// Clocks spent idle.
        idle_cycles,
        /// Clocks spent in fragment shaders.
        fragment_cycles,
        /// Clocks spent executing instructions.
        executing_cycles,
        /// Clocks spent waiting for a TMU.
        tmu_stall_cycles,
        /// Clocks spent waiting for the scoreboard.
        scoreboard_stall_cycles,
        /// Reads of the instruction caches, hit or miss.
        instruction_cache_reads,
        /// Misses of the instruction caches.
        instruction_cache_misses,
        /// Reads of the uniform caches, hit or miss.
        uniform_cache_reads,
        /// Misses of the uniform caches.
        uniform_cache_misses,
        /// Requests to the TMUs.
        tmu_requests,
        /// Misses of the TMUs' caches.
        tmu_cache_misses,
        /// Hits of the level 2 cache.
        l2_hits,
        /// Misses of the level 2 cache.
        l2_misses,
    }
}

impl Counters {
    /// The chip's number for each field, in order.
    pub(crate) const EVENTS: [u8; 15] = [3, 9, 13, 15, 16, 17, 18, 20, 21, 22, 23, 24, 25, 28, 29];

    /// The counters from the values of [`Self::EVENTS`].
    pub(crate) fn from_values(values: &[u64; 16]) -> Self {
        Self {
            quads_rasterised: values[0],
            quads_written: values[1],
            idle_cycles: values[2],
            fragment_cycles: values[3],
            executing_cycles: values[4],
            tmu_stall_cycles: values[5],
            scoreboard_stall_cycles: values[6],
            instruction_cache_reads: values[7],
            instruction_cache_misses: values[8],
            uniform_cache_reads: values[9],
            uniform_cache_misses: values[10],
            tmu_requests: values[11],
            tmu_cache_misses: values[12],
            l2_hits: values[13],
            l2_misses: values[14],
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn debug_leaves_out_the_profile() {
        let profile = vec![InstructionCost::default(); 100];
        let text = format!("{:?}", Modelled { cycles: 7, profile, ..Modelled::default() });
        assert!(text.contains("cycles: 7") && text.len() < 1000, "{text}");
    }
}
