//! Copies, fills and searches on the GPU.
//!
//! Their small programs are written by hand. As kernels they would cost every application's
//! build a run of the compiler, and the runtime could not be built to debug a broken compiler.

mod cpu;
pub(crate) mod drm;
mod firmware;
pub(crate) mod search;

use bytemuck::Pod;

use crate::gpu::{Gpu, Region};
use crate::profile::Subject;
use crate::{BufferSlice, Device, Error, Job, Result};

impl Device {
    /// Copies one buffer into another of the same length. It is queued like a launch.
    ///
    /// # Errors
    ///
    /// If the lengths differ, or a buffer belongs to another device.
    pub fn copy<T: Pod>(&self, from: &BufferSlice<T>, into: &mut BufferSlice<T>) -> Result<Job> {
        into.check_same_length(from.len())?;
        self.check_owns(from.region())?;
        self.transfer(Payload::Buffer(from.region()), into.region())
    }

    /// Sets every element of a buffer to `value`. It is queued like a launch.
    ///
    /// # Errors
    ///
    /// If the buffer belongs to another device.
    pub fn fill<T: Pod>(&self, buffer: &mut BufferSlice<T>, value: T) -> Result<Job> {
        self.transfer(Payload::Repeat(bytemuck::bytes_of(&value)), buffer.region())
    }

    fn transfer(&self, source: Payload<'_>, into: Region<'_>) -> Result<Job> {
        self.check_owns(into)?;
        let inputs = Vec::from_iter(match source {
            Payload::Buffer(from) => Some(from),
            Payload::Repeat(_) => None,
        });
        self.account(Subject::Transfer, |ledger| {
            let tracked = |work: &dyn Fn() -> Result<()>| {
                self.gpu().tracking_spoilage(ledger, [&inputs, &[into], &[into]], work)
            };
            match self.gpu() {
                _ if into.bytes == 0 => Ok(()),
                Gpu::Drm(gpu) => drm::transfer(gpu, ledger, source, into, true),
                Gpu::Firmware(gpu) => tracked(&|| firmware::transfer(gpu, ledger, source, into)),
                Gpu::Cpu(_) => tracked(&|| cpu::transfer(ledger, source, into)),
            }
        })
    }

    fn check_owns(&self, region: Region<'_>) -> Result<()> {
        if !region.allocation.gpu().is(self.gpu()) {
            return Err(Error::invalid("the buffer belongs to another device"));
        }
        Ok(())
    }
}

/// The bytes to write. A *position* in them counts from the destination's first byte.
#[derive(Clone, Copy)]
pub(crate) enum Payload<'a> {
    Buffer(Region<'a>),
    /// These bytes, over and over.
    Repeat(&'a [u8]),
}

/// Where the GPU finds a stretch of a [`Payload`]: row `n` is at byte `first + n * pitch` of
/// the allocation.
struct Rows<'a> {
    source: Region<'a>,
    first: i32,
    pitch: u32,
}

impl Payload<'_> {
    /// Lets `work` read `rows` rows of `row_bytes` bytes from `position` on, which may be negative.
    ///
    /// Rows of a pattern differ only in their phase, so they overlap in a small scratch buffer.
    fn with_rows(
        self,
        gpu: &Gpu,
        position: i32,
        [rows, row_bytes]: [u32; 2],
        work: impl FnOnce(Rows<'_>) -> Result<()>,
    ) -> Result<()> {
        match self {
            Self::Buffer(source) => {
                work(Rows { source, first: source.offset as i32 + position, pitch: row_bytes })
            }
            Self::Repeat(pattern) => {
                // Four copies of the pattern, so that every row starts on a word.
                let pitch = row_bytes % (4 * pattern.len() as u32);
                let bytes = self.bytes(position, (rows - 1) * pitch + row_bytes)?;
                let scratch = gpu.allocate(bytes.len())?;
                scratch.write(0, &bytes)?;
                work(Rows { source: scratch.region(), first: 0, pitch })
            }
        }
    }

    /// `count` bytes from `position` on, for the CPU.
    fn bytes(self, position: i32, count: u32) -> Result<Vec<u8>> {
        match self {
            Self::Buffer(Region { allocation, offset, .. }) => {
                let mut bytes = vec![0; count as usize];
                allocation.read(offset + position as u32, &mut bytes)?;
                Ok(bytes)
            }
            Self::Repeat(pattern) => {
                let phase = position.rem_euclid(pattern.len() as i32) as usize;
                Ok(pattern.iter().copied().cycle().skip(phase).take(count as usize).collect())
            }
        }
    }
}

fn assemble(text: &str) -> Vec<u64> {
    vc4_core::isa::assemble(text).expect("the runtime's own programs assemble")
}
