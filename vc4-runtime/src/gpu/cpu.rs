//! The CPU in a GPU's place. Its memory is the heap, and it queues nothing.

use std::sync::Arc;
use std::thread;

use super::allocation::Backing;
use super::{Allocation, Gpu};
use crate::driver::Mapping;
use crate::{Error, ErrorKind, Result};

pub(crate) struct Cpu {
    pub cores: usize,
}

impl Cpu {
    pub fn new() -> Arc<Self> {
        Arc::new(Self { cores: thread::available_parallelism().map_or(1, usize::from) })
    }

    /// Zeroed memory, padded to at least one whole page.
    pub fn allocate(self: &Arc<Self>, bytes: usize) -> Result<Allocation> {
        let mapping = Mapping::zeroed(Allocation::padded(bytes)? as usize).map_err(|_| {
            Error::new(ErrorKind::OutOfMemory, format!("cannot allocate {bytes} bytes"))
        })?;
        Ok(Allocation::new(Gpu::Cpu(self.clone()), Backing::Heap, mapping, bytes))
    }
}
