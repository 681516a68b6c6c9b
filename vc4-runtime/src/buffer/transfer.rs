//! Copying and filling buffers.

use bytemuck::Pod;

use super::BufferSlice;
use crate::Result;

impl<T: Pod> BufferSlice<T> {
    /// Copies another buffer of the same length into this one.
    pub fn copy_from(&mut self, source: &BufferSlice<T>) -> Result<()> {
        self.write(&source.to_vec()?)
    }

    /// Sets every element to `value`.
    pub fn fill(&mut self, value: T) -> Result<()> {
        self.write(&vec![value; self.len])
    }
}
