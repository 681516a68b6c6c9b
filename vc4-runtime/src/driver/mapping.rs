//! Memory that the host shares with a GPU, real or emulated.
//!
//! It is seen as atomic words, so that sharing it is safe whoever else writes to it.

#![allow(unsafe_code)]

use std::alloc::{self, Layout};
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::{DriverResult, Errno, PAGE_BYTES};

/// Whole pages of shared memory. Clones see the same pages, which live until the last is dropped.
#[derive(Clone, Debug)]
pub struct Mapping(Arc<Pages>);

#[derive(Debug)]
struct Pages {
    start: NonNull<u8>,
    layout: Layout,
}

// SAFETY: the pages belong to no thread, and safe code reaches them only as atomics.
unsafe impl Send for Pages {}
// SAFETY: as above.
unsafe impl Sync for Pages {}

impl Mapping {
    /// Zeroed host memory, rounded up to at least one whole page: what an emulator hands out.
    pub fn zeroed(bytes: usize) -> DriverResult<Self> {
        let layout = Layout::from_size_align(bytes.max(1), PAGE_BYTES).map_err(|_| Errno::NOMEM)?;
        let layout = layout.pad_to_align();
        // SAFETY: the size is not zero.
        let start = NonNull::new(unsafe { alloc::alloc_zeroed(layout) }).ok_or(Errno::NOMEM)?;
        Ok(Self(Arc::new(Pages { start, layout })))
    }

    /// The size in bytes.
    pub fn bytes(&self) -> usize {
        self.0.layout.size()
    }

    /// The memory itself. Relaxed loads and stores cost what plain ones do.
    #[inline]
    pub fn words(&self) -> &[AtomicU32] {
        // SAFETY: the pages are aligned, initialised, and live as long as `self`.
        unsafe { std::slice::from_raw_parts(self.0.start.as_ptr().cast(), self.bytes() / 4) }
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
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: `zeroed` allocated them with this layout, and nothing refers to them any more.
        unsafe { alloc::dealloc(self.start.as_ptr(), self.layout) }
    }
}
