//! Memory as the CPU changes it: in copies, since the GPU's own is not cached.

use std::collections::btree_map::{BTreeMap, Entry};

use vc4_core::binary::drm::MemoryId;
use vc4_core::binary::{Scalar, ScalarOp};

use super::Run;
use crate::Result;

pub(super) type Copies = BTreeMap<MemoryId, Vec<u8>>;

impl Run<'_> {
    /// Waits for the queued work that writes these memories.
    pub(super) fn copy_out(&self, memories: impl IntoIterator<Item = MemoryId>) -> Result<Copies> {
        let mut copies = Copies::new();
        for memory in memories {
            if let Entry::Vacant(entry) = copies.entry(memory) {
                let region = self.memory(memory)?;
                region
                    .allocation
                    .read(region.offset, entry.insert(vec![0; region.bytes as usize]))?;
            }
        }
        Ok(copies)
    }

    pub(super) fn copy_back(&self, memory: MemoryId, copy: &[u8]) -> Result<()> {
        let region = self.memory(memory)?;
        region.allocation.write(region.offset, copy)
    }
}

/// A store, or an atomic operation.
pub(super) struct Update {
    pub offset: u32,
    pub bytes: u8,
    pub value: u32,
    pub combiner: Option<ScalarOp>,
    pub expected: Option<u32>,
}

impl Update {
    /// Gives the old value. Outside the memory it does nothing.
    pub fn apply(self, memory: &mut [u8]) -> Option<u32> {
        let element =
            memory.get_mut(self.offset as usize..)?.get_mut(..usize::from(self.bytes).min(4))?;
        let old = word(element);
        let new = self.combiner.map_or(self.value, |op| {
            op.evaluate(Scalar::I32, Scalar::I32, [old.into(), self.value.into(), 0]) as u32
        });
        if self.expected.is_none_or(|expected| expected == old) {
            element.copy_from_slice(&new.to_le_bytes()[..element.len()]);
        }
        Some(old)
    }
}

/// Up to four bytes as a number.
pub(in crate::launch) fn word(bytes: &[u8]) -> u32 {
    bytes.iter().rev().fold(0, |word, &byte| word << 8 | u32::from(byte))
}
