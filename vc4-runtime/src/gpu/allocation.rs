//! One piece of GPU memory, and the host's access to it.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::drm::Bo;
use super::firmware::FirmwareMemory;
use super::usage::{SharedUsage, Spoilage};
use super::{Gpu, lock};
use crate::driver::{Mapping, PAGE_BYTES};
use crate::{Error, ErrorKind, Result};

/// No Raspberry Pi with this GPU has more memory, and compiled code relies on the bound.
const MAX_BYTES: usize = (1 << 30) - PAGE_BYTES;

/// Contiguous GPU memory, padded to at least one whole page. It may be dropped while queued work
/// uses it.
pub(crate) struct Allocation {
    pub(super) gpu: Gpu,
    pub(super) mapping: Mapping,
    pub(super) backing: Backing,
    pub(super) usage: SharedUsage,
    /// Whether another device or process may reach it, as a dma-buf.
    pub(super) shared: AtomicBool,
    bytes: u32,
}

pub(super) enum Backing {
    Drm(Bo),
    Firmware(FirmwareMemory),
    Heap,
}

/// What the host is about to do to a part of an allocation.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum HostAccess {
    Read,
    /// Reads and writes it.
    Update,
    /// Overwrites it without reading.
    Write,
}

impl Allocation {
    /// The size to ask a driver for, to hold `bytes`.
    pub(super) fn padded(bytes: usize) -> Result<u32> {
        if bytes > MAX_BYTES {
            let message = format!("a buffer holds at most {MAX_BYTES} bytes, not {bytes}");
            return Err(Error::new(ErrorKind::OutOfMemory, message));
        }
        Ok(bytes.max(1).next_multiple_of(PAGE_BYTES) as u32)
    }

    pub(super) fn new(gpu: Gpu, backing: Backing, mapping: Mapping, bytes: usize) -> Self {
        let (usage, shared) = Default::default();
        Self { gpu, mapping, backing, usage, shared, bytes: bytes as u32 }
    }

    pub fn gpu(&self) -> &Gpu {
        &self.gpu
    }

    /// The size that was asked for. What follows is padding, which the GPU may overwrite.
    pub fn bytes(&self) -> u32 {
        self.bytes
    }

    /// The size with padding, against which Linux checks accesses.
    pub fn capacity(&self) -> u32 {
        self.mapping.bytes() as u32
    }

    pub fn is_shared(&self) -> bool {
        self.shared.load(Relaxed)
    }

    /// All of it but the padding.
    pub fn region(&self) -> Region<'_> {
        Region { allocation: self, offset: 0, bytes: self.bytes }
    }

    /// Waits until no queued work conflicts with `access`.
    ///
    /// Fails if `access` reads, and any of `bytes` is spoilt.
    pub fn acquire(&self, access: HostAccess, bytes: Range<u32>) -> Result<&Mapping> {
        let seqno = match (access, lock(&self.usage)) {
            (HostAccess::Read, usage) => usage.last_write,
            (_, usage) => usage.last_use,
        };
        self.gpu.wait(seqno)?;
        match lock(&self.usage).spoilage(&bytes) {
            Some(why) if access != HostAccess::Write => Err(Error::spoilt(why)),
            _ => Ok(&self.mapping),
        }
    }

    /// Copies out the bytes from `offset` on, once queued work has written them.
    pub fn read(&self, offset: u32, into: &mut [u8]) -> Result<()> {
        let mapping = self.acquire(HostAccess::Read, offset..offset + into.len() as u32)?;
        mapping.read(offset as usize, into).map_err(|error| Error::driver("read a buffer", error))
    }

    /// Overwrites the bytes from `offset` on, once queued work is done with them.
    ///
    /// The caller has the allocation to itself: it made it, or holds its buffer mutably.
    pub fn write(&self, offset: u32, from: &[u8]) -> Result<()> {
        let bytes = offset..offset + from.len() as u32;
        self.acquire(HostAccess::Write, bytes.clone())?
            .write(offset as usize, from)
            .map_err(|error| Error::driver("write a buffer", error))?;
        lock(&self.usage).mend(bytes);
        Ok(())
    }

    /// Marks bytes as spoilt, once queued work is done with them.
    pub fn spoil(&self, bytes: Range<u32>, why: Spoilage) -> Result<()> {
        self.acquire(HostAccess::Write, bytes.clone())?;
        lock(&self.usage).spoil(bytes, why);
        Ok(())
    }
}

/// The bytes of an allocation that a buffer or a view covers.
///
/// `offset` is a multiple of 4, 2 or 1: the first of them that divides the size of an element.
#[derive(Clone, Copy)]
pub(crate) struct Region<'a> {
    pub allocation: &'a Allocation,
    pub offset: u32,
    pub bytes: u32,
}

impl<'a> Region<'a> {
    /// A source from `offset` on, for work whose output is good even if the source is spoilt.
    pub fn regardless(allocation: &'a Allocation, offset: u32) -> Self {
        Self { allocation, offset, bytes: 0 }
    }

    /// The alignment that kernels count on for elements of `size` bytes. They may load a `[u8; 4]`
    /// as one word, though Rust would put it anywhere.
    pub fn alignment_for(size: usize) -> usize {
        1 << size.trailing_zeros().min(2)
    }

    /// Where it lies in its allocation.
    pub fn range(&self) -> Range<u32> {
        self.offset..self.offset + self.bytes
    }

    /// See [`Input::Room`](vc4_core::binary::Input::Room).
    pub fn room(&self) -> u32 {
        let may_round = self.owns_tail() && self.offset.is_multiple_of(4);
        if may_round { self.bytes.next_multiple_of(4) } else { self.bytes }
    }

    /// Whether only padding follows, so that surplus pixels may land there.
    pub fn owns_tail(&self) -> bool {
        self.offset + self.bytes == self.allocation.bytes
    }
}
