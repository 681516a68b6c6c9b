//! What the GPU has been asked to do to one allocation, and whether that failed.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use crate::Error;

/// Shared between an allocation and the queued jobs that use it, which may outlive it.
pub(super) type SharedHistory = Arc<Mutex<History>>;

#[derive(Default)]
pub(super) struct History {
    /// The seqno of the last job that reads or writes the allocation, or 0.
    pub last_use: u64,
    /// The seqno of the last job that writes it, or 0.
    pub last_write: u64,
    /// Why its contents are not to be trusted.
    pub failure: Option<Arc<Failure>>,
}

impl History {
    /// A launch into a spoilt buffer is a retry if the user has seen the error, and starts afresh.
    pub fn forgive_reported_failure(&mut self) {
        self.failure.take_if(|failure| failure.reported.load(Relaxed));
    }
}

/// An error of queued work. It passes from each job's inputs to its output.
pub(crate) struct Failure {
    error: Error,
    reported: AtomicBool,
}

impl Failure {
    pub(super) fn new(error: Error) -> Arc<Self> {
        Arc::new(Self { error, reported: AtomicBool::new(false) })
    }

    /// The error, for returning to the user.
    pub fn report(&self) -> Error {
        self.reported.store(true, Relaxed);
        self.error.clone()
    }
}
