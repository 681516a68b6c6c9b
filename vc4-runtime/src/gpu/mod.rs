//! An open GPU: its memory, and the order of the work on it.
//!
//! This layer sits between the drivers and the plans' executors. It knows frames, user programs
//! and allocations, but no kernels. It sees to it that the host never touches memory that the GPU
//! is using, and never takes the output of failed work for a result.

mod allocation;
mod code_cache;
pub(crate) mod cpu;
pub(crate) mod drm;
pub(crate) mod firmware;
pub(crate) mod usage;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

pub(crate) use allocation::{Allocation, HostAccess, Region};

use self::cpu::Cpu;
use self::drm::DrmGpu;
use self::firmware::FirmwareGpu;
use self::usage::{Closing, Judge, TrackedBytes};
use crate::ledger::Ledger;
use crate::{ErrorKind, Result};

/// A GPU, by the way it is reached, or the CPU in its place.
#[derive(Clone)]
pub(crate) enum Gpu {
    Drm(Arc<DrmGpu>),
    Firmware(Arc<FirmwareGpu>),
    Cpu(Arc<Cpu>),
}

impl Gpu {
    /// Zeroed memory, padded to at least one whole page.
    pub fn allocate(&self, bytes: usize) -> Result<Allocation> {
        match self {
            Self::Drm(gpu) => gpu.allocate(bytes),
            Self::Firmware(gpu) => gpu.allocate(bytes),
            Self::Cpu(cpu) => cpu.allocate(bytes),
        }
    }

    /// Waits for the queued work up to `seqno`. Only DRM queues any.
    pub fn wait(&self, seqno: u64) -> Result<()> {
        match self {
            Self::Drm(gpu) => gpu.wait(seqno),
            Self::Firmware(gpu) => gpu.check_usable(),
            Self::Cpu(_) => Ok(()),
        }
    }

    /// Once a launch is over, asks `judge` whether it has spoilt its outputs. It does not wait.
    pub fn when_finished(&self, ledger: &Arc<Ledger>, outputs: &[Region<'_>], judge: Judge) {
        let track =
            |it: &Region| TrackedBytes { usage: it.allocation.usage.clone(), bytes: it.range() };
        let closing =
            Closing { judge, outputs: outputs.iter().map(track).collect(), ledger: ledger.clone() };
        match self {
            Self::Drm(gpu) => gpu.close_in_turn(closing),
            _ => closing.close(),
        }
    }

    /// Does work that is over when it returns, and mends what it has `overwritten`. If an input is
    /// spoilt, it spoils the outputs instead.
    pub fn tracking_spoilage(
        &self,
        ledger: &Arc<Ledger>,
        [inputs, outputs, overwritten]: [&[Region<'_>]; 3],
        work: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let inherited =
            inputs.iter().find_map(|it| lock(&it.allocation.usage).spoilage(&it.range()));
        if inherited.is_some() {
            self.when_finished(ledger, outputs, Box::new(|| inherited));
            return Ok(());
        }
        work()?;
        overwritten.iter().for_each(|it| lock(&it.allocation.usage).mend(it.range()));
        Ok(())
    }

    pub fn is(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Drm(this), Self::Drm(other)) => Arc::ptr_eq(this, other),
            (Self::Firmware(this), Self::Firmware(other)) => Arc::ptr_eq(this, other),
            (Self::Cpu(this), Self::Cpu(other)) => Arc::ptr_eq(this, other),
            _ => false,
        }
    }
}

/// Repeats `attempt` a few times while memory is short, each time after `reclaim` and a pause. Linux
/// frees memory a little after its last use: from a workqueue, or once the firmware has let go of it.
fn until_memory_is_free<T>(
    mut attempt: impl FnMut() -> Result<T>,
    reclaim: impl Fn() -> Result<()>,
) -> Result<T> {
    const PAUSES_MS: [u64; 4] = [0, 1, 10, 50];
    for pause in PAUSES_MS {
        match attempt() {
            Err(error) if error.kind() == ErrorKind::OutOfMemory => reclaim()?,
            result => return result,
        }
        std::thread::sleep(Duration::from_millis(pause));
    }
    attempt()
}

/// Locks a mutex even after a panic in another thread, so that `Drop` still frees memory.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
