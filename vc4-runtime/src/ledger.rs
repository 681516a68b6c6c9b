//! The account in which the passes of a launch record how they went.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use crate::gpu::lock;
use crate::gpu::usage::Spoilage;
use crate::{Counters, Error, Modelled, Result, Stats};

/// The running account of one launch.
pub(crate) struct Ledger {
    started: Instant,
    entries: Mutex<Entries>,
}

#[derive(Default)]
struct Entries {
    stats: Stats,
    last_seqno: u64,
    spoilage: Option<Spoilage>,
}

impl Ledger {
    /// Opens the account. On an emulator even a launch of no passes has modelled figures.
    pub fn new(emulated: bool) -> Arc<Self> {
        let stats = Stats { modelled: emulated.then(Modelled::default), ..Stats::default() };
        let entries = Mutex::new(Entries { stats, ..Entries::default() });
        Arc::new(Self { started: Instant::now(), entries })
    }

    /// Lets a plan's executor record what only it knows: the code's length and the CPU's share.
    pub fn update(&self, change: impl FnOnce(&mut Stats)) {
        let stats = &mut lock(&self.entries).stats;
        change(stats);
        stats.elapsed = self.started.elapsed();
    }

    /// Records a pass, whose code starts at `first_instruction` of the kernel's listing, if it is there.
    pub fn pass_started(
        &self,
        seqno: u64,
        modelled: Option<&Modelled>,
        first_instruction: Option<usize>,
    ) {
        lock(&self.entries).last_seqno = seqno;
        self.update(|stats| {
            stats.passes += 1;
            if let Some(modelled) = modelled {
                stats.modelled.get_or_insert_default().append(modelled, first_instruction);
            }
        });
    }

    /// Records the end of a pass that was queued.
    pub fn pass_ended(&self, counters: Counters, spoilage: Option<Spoilage>) {
        self.update(|stats| *stats.counters.get_or_insert_default() += counters);
        if let Some(why) = spoilage {
            self.spoil(why);
        }
    }

    /// Records that the launch is spoilt, and gives the first reason that it had.
    pub fn spoil(&self, why: Spoilage) -> Spoilage {
        lock(&self.entries).spoilage.get_or_insert(why).clone()
    }

    /// The seqno of the last pass, or 0.
    pub fn last_seqno(&self) -> u64 {
        lock(&self.entries).last_seqno
    }

    /// What the launch cost, unless one of its passes is spoilt.
    pub fn outcome(&self) -> Result<Stats> {
        let entries = lock(&self.entries);
        entries
            .spoilage
            .clone()
            .map_or_else(|| Ok(entries.stats.clone()), |why| Err(Error::spoilt(why)))
    }
}
