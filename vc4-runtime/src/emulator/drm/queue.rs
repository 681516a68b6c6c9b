//! Linux's queue of jobs, at its least kind.
//!
//! A job holds a binner slot until it is waited for. It runs as it is submitted, unless one before
//! it hangs. The reset then comes with the next wait, and moves the first waiting job to the back.

use std::collections::VecDeque;

use super::EmulatedBo;
use crate::driver::{DriverError, DriverResult, Submit};

const BINNER_SLOTS: u64 = 32;

#[derive(Default)]
pub(super) struct LinuxQueue {
    submitted: u64,
    /// The highest seqno that has been waited for.
    awaited: u64,
    /// Whether a job has hung, and the reset is still to come.
    hung: bool,
    waiting: VecDeque<Queued>,
}

/// A job, which keeps its buffer objects though their handles be closed.
pub(super) struct Queued {
    pub submit: Submit,
    pub bos: Vec<EmulatedBo>,
}

impl LinuxQueue {
    /// With no slot free Linux sleeps, and reports a signal that wakes it as `EINVAL`.
    pub fn check_free_slot(&self) -> DriverResult<()> {
        if self.submitted - self.awaited >= BINNER_SLOTS {
            return Err(DriverError::invalid("queued jobs hold all 32 binner slots"));
        }
        Ok(())
    }

    /// Whether a new job would run at once.
    pub fn is_idle(&self) -> bool {
        !self.hung && self.waiting.is_empty()
    }

    /// Counts a new job, and gives its seqno.
    pub fn next_seqno(&mut self) -> u64 {
        self.submitted += 1;
        self.submitted
    }

    pub fn was_submitted(&self, seqno: u64) -> bool {
        seqno <= self.submitted
    }

    pub fn push(&mut self, job: Queued) {
        self.waiting.push_back(job);
    }

    pub fn hang(&mut self) {
        self.hung = true;
    }

    /// The next job to run for a wait on `seqno`, or `None` once so many have finished.
    pub fn next_for(&mut self, seqno: u64) -> Option<Queued> {
        let started = self.submitted - self.waiting.len() as u64;
        if self.hung && seqno >= started {
            self.hung = false;
            self.waiting.rotate_left(self.waiting.len().min(1));
        }
        if seqno > started {
            return self.waiting.pop_front();
        }
        self.awaited = self.awaited.max(seqno);
        None
    }
}
