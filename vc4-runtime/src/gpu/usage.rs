//! What the GPU has been asked to do to one allocation, and which bytes of it a reset has spoilt.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use rangemap::RangeSet;

/// Shared between an allocation and the queued jobs that use it, which may outlive it.
pub(super) type SharedUsage = Arc<Mutex<Usage>>;

#[derive(Default)]
pub(super) struct Usage {
    /// The seqno of the last job that reads or writes the allocation, or 0.
    pub last_use: u64,
    /// The seqno of the last job that writes it, or 0.
    pub last_write: u64,
    /// The bytes that a failed job was to store, or that were computed from such bytes.
    spoilt: RangeSet<u32>,
}

impl Usage {
    pub fn is_any_spoilt(&self, bytes: &Range<u32>) -> bool {
        !bytes.is_empty() && self.spoilt.overlaps(bytes)
    }

    pub fn spoil(&mut self, bytes: Range<u32>) {
        if !bytes.is_empty() {
            self.spoilt.insert(bytes);
        }
    }

    /// Records that every one of `bytes` was overwritten with good data.
    pub fn mend(&mut self, bytes: Range<u32>) {
        if !bytes.is_empty() {
            self.spoilt.remove(bytes);
        }
    }
}
