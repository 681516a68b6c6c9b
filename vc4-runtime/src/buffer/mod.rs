//! Typed GPU memory: owned buffers, borrowed views, and the slice type that both are seen as.

mod holds;
mod map;
mod view;

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use bytemuck::Pod;
pub use holds::{Holds, HoldsMut};
pub use view::{View, ViewMut};

use crate::gpu::{Allocation, Region};
use crate::{Error, ErrorKind, Result};

/// An array in GPU memory, made by [`Device::upload`] or [`Device::zeros`].
///
/// Its methods are those of [`BufferSlice`]. Each waits for just the launches that it must, so
/// launches can be chained without waiting, and a buffer can be dropped while they use it.
///
/// [`Device::upload`]: crate::Device::upload
/// [`Device::zeros`]: crate::Device::zeros
pub struct Buffer<T>(BufferSlice<T, [Opaque; 0]>);

/// A run of elements in GPU memory: what `[T]` is to `Vec<T>`, this is to [`Buffer<T>`].
///
/// Buffers and views dereference to it. The type of its second parameter cannot be named: it
/// makes the type unsized, so that it cannot be moved out of a view.
pub struct BufferSlice<T, Unsized: ?Sized = [Opaque]> {
    allocation: Arc<Allocation>,
    /// In bytes.
    offset: u32,
    len: usize,
    element: PhantomData<T>,
    _unsized: Unsized,
}

/// Not exported, so that applications cannot name the second parameter of [`BufferSlice`].
pub struct Opaque;

impl<T: Pod> Buffer<T> {
    /// A buffer of `len` elements at the start of what `allocate` gives for their size in bytes.
    pub(crate) fn new(
        len: usize,
        allocate: impl FnOnce(usize) -> Result<Allocation>,
    ) -> Result<Self> {
        let size = element_size::<T>()?;
        let bytes = len.checked_mul(size).ok_or_else(|| {
            let message = format!("no buffer holds {len} elements of {size} bytes");
            Error::new(ErrorKind::OutOfMemory, message)
        })?;
        Ok(Self(BufferSlice::new(Arc::new(allocate(bytes)?), 0, len)))
    }

    /// Shares the buffer's memory with other devices or processes, once the launches that write it
    /// are over. Wait for later ones before the other side looks.
    ///
    /// From now on the buffer can be copied from and to, but [`map`](BufferSlice::map) refuses it.
    ///
    /// # Errors
    ///
    /// Unless the device is a real GPU reached through DRM.
    #[cfg(target_os = "linux")]
    pub fn export_dma_buf(&mut self) -> Result<std::os::fd::OwnedFd> {
        self.allocation.export()
    }
}

fn element_size<T>() -> Result<usize> {
    match size_of::<T>() {
        0 => Err(Error::invalid("a buffer's elements cannot have size 0")),
        size => Ok(size),
    }
}

impl<T> BufferSlice<T, [Opaque; 0]> {
    fn new(allocation: Arc<Allocation>, offset: u32, len: usize) -> Self {
        Self { allocation, offset, len, element: PhantomData, _unsized: [] }
    }
}

impl<T> BufferSlice<T> {
    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub(crate) fn region(&self) -> Region<'_> {
        let bytes = (self.len * size_of::<T>()) as u32;
        Region { allocation: &self.allocation, offset: self.offset, bytes }
    }
}

impl<T: Pod> BufferSlice<T> {
    /// Copies the elements out, once the launches that write them are over.
    ///
    /// # Errors
    ///
    /// If a reset of the GPU has spoilt any of them. An element is good again once it has been
    /// overwritten with good data: by [`write`](Self::write), a copy, a fill, or a launch that
    /// stores to all of its range and reads nothing spoilt.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        let mut elements = vec![T::zeroed(); self.len];
        self.read(&mut elements)?;
        Ok(elements)
    }

    /// Like [`to_vec`](Self::to_vec), into a slice of the same length.
    pub fn read(&self, into: &mut [T]) -> Result<()> {
        self.check_same_length(into.len())?;
        self.allocation.read(self.offset, bytemuck::cast_slice_mut(into))
    }

    /// Overwrites the elements with a slice of the same length, once the launches that use them
    /// are over. To write a part, take a [`view_mut`](Self::view_mut).
    pub fn write(&mut self, from: &[T]) -> Result<()> {
        self.check_same_length(from.len())?;
        self.allocation.write(self.offset, bytemuck::cast_slice(from))
    }

    pub(crate) fn check_same_length(&self, other: usize) -> Result<()> {
        if other != self.len {
            let message =
                format!("cannot copy between a buffer of {} elements and {other}", self.len);
            return Err(Error::invalid(message));
        }
        Ok(())
    }
}

impl<T> Deref for Buffer<T> {
    type Target = BufferSlice<T>;

    fn deref(&self) -> &BufferSlice<T> {
        &self.0
    }
}

impl<T> DerefMut for Buffer<T> {
    fn deref_mut(&mut self) -> &mut BufferSlice<T> {
        &mut self.0
    }
}

impl<T> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}

impl<T> fmt::Debug for BufferSlice<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{}; {}] on the GPU", std::any::type_name::<T>(), self.len)
    }
}
