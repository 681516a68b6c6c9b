//! A launch in progress, and the ledger in which its passes record how they went.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use crate::gpu::{Failure, Gpu, lock};
use crate::{Counters, Modelled, Result, Stats};

/// A launch that has been queued.
///
/// There is no need to keep it: reading a buffer waits for the launches that write it, and reports
/// their errors.
pub struct Job {
    gpu: Gpu,
    ledger: Arc<Ledger>,
}

impl Job {
    pub(crate) fn new(gpu: Gpu, ledger: Arc<Ledger>) -> Self {
        Self { gpu, ledger }
    }

    /// Waits until the launch is over, and says what it cost.
    ///
    /// # Errors
    ///
    /// If the GPU was reset during this launch or one that made its input, or does not answer.
    pub fn wait(&self) -> Result<Stats> {
        let seqno = lock(&self.ledger.entries).last_seqno;
        self.gpu.wait(seqno)?;
        let entries = lock(&self.ledger.entries);
        match &entries.failure {
            Some(failure) => Err(failure.report()),
            None => Ok(entries.stats.clone()),
        }
    }
}

impl std::fmt::Debug for Job {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Job").finish_non_exhaustive()
    }
}

/// The running account of one launch.
pub(crate) struct Ledger {
    started: Instant,
    entries: Mutex<Entries>,
}

#[derive(Default)]
struct Entries {
    stats: Stats,
    last_seqno: u64,
    failure: Option<Arc<Failure>>,
}

impl Ledger {
    /// Opens the account. On an emulator even a launch of no passes has modelled figures.
    pub fn new(emulated: bool) -> Arc<Self> {
        let stats = Stats { modelled: emulated.then(Modelled::default), ..Stats::default() };
        let entries = Mutex::new(Entries { stats, ..Entries::default() });
        Arc::new(Self { started: Instant::now(), entries })
    }

    /// Lets a plan's executor record what only it knows: `static_instructions` and `host_stores`.
    pub fn update(&self, change: impl FnOnce(&mut Stats)) {
        let stats = &mut lock(&self.entries).stats;
        change(stats);
        stats.elapsed = self.started.elapsed();
    }

    /// Records a pass, whose code starts at `first_instruction` of the kernel's listing.
    pub fn pass_started(&self, seqno: u64, modelled: Option<&Modelled>, first_instruction: usize) {
        lock(&self.entries).last_seqno = seqno;
        self.update(|stats| {
            stats.passes += 1;
            if let Some(modelled) = modelled {
                stats.modelled.get_or_insert_default().append(modelled, first_instruction);
            }
        });
    }

    /// Records the end of a pass that was queued.
    pub fn pass_ended(&self, counters: Counters, failure: Option<Arc<Failure>>) {
        self.update(|stats| *stats.counters.get_or_insert_default() += counters);
        let first = &mut lock(&self.entries).failure;
        *first = first.take().or(failure);
    }
}
