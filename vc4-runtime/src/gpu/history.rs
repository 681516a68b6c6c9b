//! What the GPU has been asked to do to one allocation, and whether that failed.

use std::sync::{Arc, Mutex, OnceLock};
use std::time::Instant;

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

/// An error of queued work. It passes from each job's inputs to its output.
pub(crate) struct Failure {
    error: Error,
    reported: OnceLock<Instant>,
}

impl Failure {
    pub(super) fn new(error: Error) -> Arc<Self> {
        Arc::new(Self { error, reported: OnceLock::new() })
    }

    /// The error, for returning to the user.
    pub fn report(&self) -> Error {
        self.reported.get_or_init(Instant::now);
        self.error.clone()
    }

    /// Whether the user had been told by `then`.
    pub(super) fn was_known(&self, then: Instant) -> bool {
        self.reported.get().is_some_and(|&reported| reported <= then)
    }
}
