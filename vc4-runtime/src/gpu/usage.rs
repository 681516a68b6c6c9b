//! What the GPU has been asked to do to one allocation, and which bytes of it are spoilt.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use rangemap::RangeMap;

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
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Spoilage {
    Reset,
    /// A launch was given up half-way.
    Stopped,
}

impl Usage {
    /// Why, if any of `bytes` is spoilt.
    pub fn spoilage(&self, bytes: &Range<u32>) -> Option<Spoilage> {
        self.spoilt.overlapping(bytes).next().filter(|_| !bytes.is_empty()).map(|(_, &why)| why)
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
