//! The account in which the passes of a launch record how they went.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use crate::gpu::lock;
use crate::gpu::usage::Spoilage;
use crate::profile::{PassCost, Subject};
use crate::{Counters, Error, Modelled, Result, Stats};

/// The running account of one launch.
pub(crate) struct Ledger {
    entries: Mutex<Entries>,
}

struct Entries {
    started: Instant,
    stats: Stats,
    last_seqno: u64,
    /// How many of its passes are queued.
    in_flight: usize,
    spoilage: Option<Spoilage>,
}

impl Ledger {
    /// Opens the account. On an emulator even a launch of no passes has modelled figures.
    pub fn new(emulated: bool) -> Arc<Self> {
        let stats = Stats { modelled: emulated.then(Modelled::default), ..Stats::default() };
        let entries =
            Entries { started: Instant::now(), stats, last_seqno: 0, in_flight: 0, spoilage: None };
        Arc::new(Self { entries: entries.into() })
    }

    pub fn started(&self) -> Instant {
        lock(&self.entries).started
    }

    /// Leaves out of the launch's time all that it has spent so far.
    pub fn restart_clock(&self) {
        lock(&self.entries).started = Instant::now();
    }

    /// Lets a plan's executor record what only it knows: the code's length and the CPU's share.
    pub fn update(&self, change: impl FnOnce(&mut Stats)) {
        let Entries { started, stats, .. } = &mut *lock(&self.entries);
        change(stats);
        stats.elapsed = started.elapsed();
    }

    /// Records a pass, whose code starts at `first_instruction` of the kernel's listing, if it is there.
    pub fn pass_started(
        &self,
        seqno: u64,
        modelled: Option<&Modelled>,
        first_instruction: Option<usize>,
    ) {
        let mut entries = lock(&self.entries);
        // The firmware queues nothing, and has no seqnos.
        (entries.last_seqno, entries.in_flight) =
            (seqno, entries.in_flight + usize::from(seqno != 0));
        drop(entries);
        self.update(|stats| {
            stats.passes += 1;
            if let Subject::Kernel(launch) = &mut stats.subject {
                let cycles = modelled.map_or(0, |modelled| modelled.cycles);
                launch.add_passes(first_instruction, PassCost { count: 1, cycles });
            }
            if let Some(modelled) = modelled {
                stats.modelled.get_or_insert_default().append(modelled, first_instruction);
            }
        });
    }

    /// Records the end of a pass that was queued.
    pub fn pass_ended(&self, counters: Counters, spoilage: Option<Spoilage>) {
        self.update(|stats| *stats.counters.get_or_insert_default() += counters);
        lock(&self.entries).in_flight -= 1;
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

    /// Whether none of its passes is queued.
    pub fn is_over(&self) -> bool {
        lock(&self.entries).in_flight == 0
    }

    /// Whether the GPU or the CPU has run any of the launch.
    pub fn did_work(&self) -> bool {
        let stats = &lock(&self.entries).stats;
        stats.passes > 0 || stats.used_cpu()
    }

    /// What the launch has cost so far.
    pub fn stats(&self) -> Stats {
        lock(&self.entries).stats.clone()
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
