//! Memory that the client and a queue's thread take turns to use.

use std::alloc::{self, Layout};
use std::ffi::c_void;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::Arc;

use vc4_runtime::{BufferSlice, Result};

use crate::device::BASE_ALIGNMENT;

/// Bytes that the standard has the client leave alone while a command uses them.
#[derive(Clone)]
pub struct HostBytes {
    first: NonNull<u8>,
    len: usize,
    /// Keeps the bytes of a mapping alive. Others are the client's.
    _allocation: Option<Arc<Allocation>>,
}

struct Allocation(NonNull<u8>, Layout);

// SAFETY: these are plain bytes, and events order the turns that threads take with them.
unsafe impl Send for HostBytes {}
unsafe impl Sync for HostBytes {}
unsafe impl Send for Allocation {}
unsafe impl Sync for Allocation {}

impl HostBytes {
    /// # Safety
    ///
    /// Unless it is null, `first` must point to `len` bytes for as long as they are copied.
    pub(super) unsafe fn of_client(first: *const c_void, len: usize) -> Option<Self> {
        Some(Self { first: NonNull::new(first.cast_mut().cast())?, len, _allocation: None })
    }

    /// Zeroed bytes that are aligned for any type. `None` if memory is short.
    pub fn allocate(len: usize) -> Option<Self> {
        let layout = Layout::from_size_align(len.max(1), BASE_ALIGNMENT).ok()?;
        // SAFETY: the size is not zero.
        let first = NonNull::new(unsafe { alloc::alloc_zeroed(layout) })?;
        Some(Self { first, len, _allocation: Some(Arc::new(Allocation(first, layout))) })
    }

    pub fn address(&self) -> *mut c_void {
        self.first.as_ptr().cast()
    }

    pub fn part(&self, bytes: Range<usize>) -> Self {
        Self { len: bytes.len(), first: self.slice(bytes).cast(), ..self.clone() }
    }

    pub fn copy_to(&self, bytes: Range<usize>, buffer: &mut BufferSlice<u8>) -> Result<()> {
        // SAFETY: the bytes are in bounds, and it is the command's turn.
        buffer.write(unsafe { self.slice(bytes).as_ref() })
    }

    pub fn copy_from(&self, bytes: Range<usize>, buffer: &BufferSlice<u8>) -> Result<()> {
        // SAFETY: the same, and the client gave them to a call that writes.
        buffer.read(unsafe { self.slice(bytes).as_mut() })
    }

    fn slice(&self, bytes: Range<usize>) -> NonNull<[u8]> {
        assert!(bytes.start <= bytes.end && bytes.end <= self.len);
        // SAFETY: the offset is in bounds.
        NonNull::slice_from_raw_parts(unsafe { self.first.add(bytes.start) }, bytes.len())
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: `allocate` made it with this layout.
        unsafe { alloc::dealloc(self.0.as_ptr(), self.1) }
    }
}
