//! What the GPU has been asked to do to one allocation, and which bytes of it are spoilt.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use rangemap::RangeMap;

use super::lock;
use crate::ledger::Ledger;

/// Shared between an allocation and the queued jobs that use it, which may outlive it.
pub(super) type SharedUsage = Arc<Mutex<Usage>>;

#[derive(Default)]
pub(super) struct Usage {
    /// The seqno of the last job that reads or writes the allocation, or 0.
    pub last_use: u64,
    /// The seqno of the last job that writes it, or 0.
    pub last_write: u64,
    /// The bytes that failed work was to store, or that were computed from such bytes.
    spoilt: RangeMap<u32, Spoilage>,
}

/// Why some bytes are not to be trusted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Spoilage {
    Reset,
    /// A launch was given up half-way.
    Stopped,
    /// A launch failed a check, with this message.
    Failed(Arc<str>),
}

/// What spoils a launch that ran to its end, if anything does.
pub(crate) type Judge = Box<dyn FnOnce() -> Option<Spoilage> + Send>;

/// Some bytes of an allocation, which may have been dropped since.
pub(super) struct TrackedBytes {
    pub usage: SharedUsage,
    pub bytes: Range<u32>,
}

/// What is left to do for a launch once its last pass has ended.
pub(super) struct Closing {
    pub judge: Judge,
    pub outputs: Vec<TrackedBytes>,
    pub ledger: Arc<Ledger>,
}

impl Closing {
    pub fn close(self) {
        // Items that worked on spoilt data may have failed for that reason alone.
        let Some(why) = (self.judge)() else { return };
        let why = self.ledger.spoil(why);
        for TrackedBytes { usage, bytes } in self.outputs {
            lock(&usage).spoil(bytes, why.clone());
        }
    }
}

impl Usage {
    /// Why, if any of `bytes` is spoilt.
    pub fn spoilage(&self, bytes: &Range<u32>) -> Option<Spoilage> {
        self.spoilt
            .overlapping(bytes)
            .next()
            .filter(|_| !bytes.is_empty())
            .map(|(_, why)| why.clone())
    }

    pub fn spoil(&mut self, bytes: Range<u32>, why: Spoilage) {
        if !bytes.is_empty() {
            self.spoilt.insert(bytes, why);
        }
    }

    /// Records that every one of `bytes` was overwritten with good data.
    pub fn mend(&mut self, bytes: Range<u32>) {
        if !bytes.is_empty() {
            self.spoilt.remove(bytes);
        }
    }
}
