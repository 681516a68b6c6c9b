//! A buffer's own memory as a Rust slice.
//!
//! The slice borrows the buffer, and whatever writes a buffer (a launch, `write`, `map_mut`, an
//! export) needs it mutably. So once the queued work is over, only the other users of a dma-buf
//! could touch the memory behind the slice's back.

#![allow(unsafe_code)]

use std::ptr::NonNull;

use bytemuck::Pod;

use super::BufferSlice;
use crate::gpu::HostAccess;
use crate::{Error, Result};

impl<T: Pod> BufferSlice<T> {
    /// The elements in place, with no copy, once the launches that write them are over.
    ///
    /// A real GPU's memory is not cached, so reading much of it this way is slower than
    /// [`to_vec`](Self::to_vec).
    ///
    /// # Errors
    ///
    /// If one of those launches failed, or the buffer is shared as a dma-buf.
    pub fn map(&self) -> Result<&[T]> {
        self.check_private()?;
        // SAFETY: the buffer has no other users.
        unsafe { self.map_shared() }
    }

    /// The elements in place, to change, once the launches that use them are over.
    ///
    /// # Errors
    ///
    /// As for [`map`](Self::map).
    pub fn map_mut(&mut self) -> Result<&mut [T]> {
        self.check_private()?;
        // SAFETY: the buffer has no other users.
        unsafe { self.map_shared_mut() }
    }

    /// [`map`](Self::map) for a buffer that is shared as a dma-buf.
    ///
    /// # Safety
    ///
    /// Nothing else may write the memory while the slice lives. If it was imported and is cached,
    /// the caller brackets the access with `DMA_BUF_IOCTL_SYNC`.
    pub unsafe fn map_shared(&self) -> Result<&[T]> {
        // SAFETY: the elements are valid, and nothing writes them while `self` is borrowed.
        Ok(unsafe { self.elements(HostAccess::Read)?.as_ref() })
    }

    /// [`map_mut`](Self::map_mut) for a buffer that is shared as a dma-buf.
    ///
    /// # Safety
    ///
    /// As for [`map_shared`](Self::map_shared), and nothing else may read the memory either.
    pub unsafe fn map_shared_mut(&mut self) -> Result<&mut [T]> {
        // SAFETY: the elements are valid, and nothing uses them while `self` is borrowed mutably.
        Ok(unsafe { self.elements(HostAccess::Update)?.as_mut() })
    }

    /// The elements: in bounds, aligned, and initialised, as any bytes are a `T`.
    fn elements(&self, access: HostAccess) -> Result<NonNull<[T]>> {
        let mapping = self.allocation.acquire(access, self.region().range())?;
        let first = mapping.pointer(self.offset as usize, self.region().bytes as usize).cast::<T>();
        if !first.is_aligned() {
            return Err(Error::invalid("elements aligned to more than a page cannot be mapped"));
        }
        Ok(NonNull::slice_from_raw_parts(first, self.len))
    }

    fn check_private(&self) -> Result<()> {
        if self.allocation.is_shared() {
            return Err(Error::invalid(
                "others may change a buffer that is shared as a dma-buf; copy it with `to_vec` or \
                 `write`, or use `map_shared`",
            ));
        }
        Ok(())
    }
}
