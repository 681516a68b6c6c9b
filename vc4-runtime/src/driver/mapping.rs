//! Memory that the host shares with a GPU, real or emulated.
//!
//! It is seen as atomic words, so that sharing it is safe whoever else writes to it.

#![allow(unsafe_code)]

use std::alloc::{self, Layout};
use std::fmt::Debug;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::{DriverResult, Errno, PAGE_BYTES};

/// Whole pages of shared memory. Clones see the same pages, which live until the last is dropped.
#[derive(Clone, Debug)]
pub struct Mapping {
    start: NonNull<u8>,
    bytes: usize,
    owner: Arc<dyn Owner>,
}

// SAFETY: the pages belong to no thread, and safe code reaches them only as atomics.
unsafe impl Send for Mapping {}
// SAFETY: as above.
unsafe impl Sync for Mapping {}

/// Whatever keeps a mapping's pages alive, and frees them when it is dropped.
pub(crate) trait Owner: Debug + Send + Sync {
    /// Runs `copy`, with whatever cache maintenance the memory needs before and after.
    fn with_cpu_access(&self, _writes: bool, copy: &mut dyn FnMut()) -> DriverResult<()> {
        copy();
        Ok(())
    }
}

impl Mapping {
    /// Zeroed host memory, rounded up to at least one whole page: what an emulator hands out.
    pub fn zeroed(bytes: usize) -> DriverResult<Self> {
        let layout = Layout::from_size_align(bytes.max(1), PAGE_BYTES).map_err(|_| Errno::NOMEM)?;
        let layout = layout.pad_to_align();
        // SAFETY: the size is not zero.
        let start = NonNull::new(unsafe { alloc::alloc_zeroed(layout) }).ok_or(Errno::NOMEM)?;
        // SAFETY: the pages are zeroed, and `Heap` frees them.
        Ok(unsafe { Self::new(start, layout.size(), Heap { start, layout }) })
    }

    /// # Safety
    ///
    /// `start` is the first of `bytes` readable, writable and initialised bytes on a page boundary,
    /// which stay so until `owner` is dropped.
    pub(crate) unsafe fn new(
        start: NonNull<u8>,
        bytes: usize,
        owner: impl Owner + 'static,
    ) -> Self {
        Self { start, bytes, owner: Arc::new(owner) }
    }

    /// Some of the pages. Panics if they are out of range, or start inside a page.
    pub(crate) fn pages(&self, offset: usize, bytes: usize) -> Self {
        assert!(offset.is_multiple_of(PAGE_BYTES), "inside a page");
        Self { start: self.pointer(offset, bytes), bytes, owner: self.owner.clone() }
    }

    /// The size in bytes.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// The memory itself. Relaxed loads and stores cost what plain ones do.
    #[inline]
    pub fn words(&self) -> &[AtomicU32] {
        // SAFETY: the pages are aligned, initialised, and live as long as `self`.
        unsafe { std::slice::from_raw_parts(self.start.as_ptr().cast(), self.bytes / 4) }
    }

    /// Copies out the words from word `first` on. Panics if they are out of range.
    pub fn read_words(&self, first: usize, into: &mut [u32]) {
        for (word, into) in self.words()[first..][..into.len()].iter().zip(into) {
            *into = word.load(Relaxed);
        }
    }

    /// Overwrites the words from word `first` on. Panics if they are out of range.
    pub fn write_words(&self, first: usize, from: &[u32]) {
        for (word, from) in self.words()[first..][..from.len()].iter().zip(from) {
            word.store(*from, Relaxed);
        }
    }

    /// Copies out the bytes from `offset` on, while no thread of this process writes them.
    ///
    /// This is a `memcpy`, which reads uncached memory several times faster than a loop of words.
    pub(crate) fn read(&self, offset: usize, into: &mut [u8]) -> DriverResult<()> {
        let from = self.pointer(offset, into.len()).as_ptr();
        // SAFETY: `from` is in bounds.
        let mut copy = || unsafe { from.copy_to(into.as_mut_ptr(), into.len()) };
        self.owner.with_cpu_access(false, &mut copy)
    }

    /// Overwrites the bytes from `offset` on, while no thread of this process uses them.
    pub(crate) fn write(&self, offset: usize, from: &[u8]) -> DriverResult<()> {
        let into = self.pointer(offset, from.len()).as_ptr();
        // SAFETY: `into` is in bounds.
        let mut copy = || unsafe { into.copy_from(from.as_ptr(), from.len()) };
        self.owner.with_cpu_access(true, &mut copy)
    }

    /// The address of the `bytes` bytes at `offset`. Panics if they are out of range.
    pub(crate) fn pointer(&self, offset: usize, bytes: usize) -> NonNull<u8> {
        assert!(offset <= self.bytes && bytes <= self.bytes - offset, "outside the mapping");
        // SAFETY: `offset` is in bounds.
        unsafe { self.start.add(offset) }
    }
}

#[derive(Debug)]
struct Heap {
    start: NonNull<u8>,
    layout: Layout,
}

// SAFETY: the pointer is used only to free the pages, which any thread may do.
unsafe impl Send for Heap {}
// SAFETY: as above.
unsafe impl Sync for Heap {}

impl Owner for Heap {}

impl Drop for Heap {
    fn drop(&mut self) {
        // SAFETY: `zeroed` allocated them with this layout, and nothing refers to them any more.
        unsafe { alloc::dealloc(self.start.as_ptr(), self.layout) }
    }
}
