//! A launch in progress.

use std::sync::Arc;

use crate::gpu::Gpu;
use crate::ledger::Ledger;
use crate::{Result, Stats};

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
        self.gpu.wait(self.ledger.last_seqno())?;
        self.ledger.outcome()
    }
}

impl std::fmt::Debug for Job {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Job").finish_non_exhaustive()
    }
}
