//! Parts of a buffer, and its bytes as another type.
//!
//! A view borrows its *whole* buffer, because a tile store rewrites the words around those that a
//! kernel writes. That is why there is no `split_at_mut`.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Bound, Deref, DerefMut, RangeBounds};

use bytemuck::Pod;

use super::{BufferSlice, Opaque, element_size};
use crate::gpu::Region;
use crate::{Error, Result};

/// A part of a buffer, or the buffer as another type, to read.
pub struct View<'a, T>(BufferSlice<T, [Opaque; 0]>, PhantomData<&'a ()>);

/// A part of a buffer, or the buffer as another type, to read and write.
pub struct ViewMut<'a, T>(BufferSlice<T, [Opaque; 0]>, PhantomData<&'a mut ()>);

impl<T: Pod> BufferSlice<T> {
    /// The elements in `range`, which a kernel sees as a whole buffer.
    ///
    /// # Errors
    ///
    /// If the range is not within the buffer.
    pub fn view(&self, range: impl RangeBounds<usize>) -> Result<View<'_, T>> {
        Ok(View(self.part(range)?, PhantomData))
    }

    /// Like [`view`](Self::view), to write. Elements outside the range keep their values.
    pub fn view_mut(&mut self, range: impl RangeBounds<usize>) -> Result<ViewMut<'_, T>> {
        Ok(ViewMut(self.part(range)?, PhantomData))
    }

    /// The same bytes as elements of type `U`.
    ///
    /// # Errors
    ///
    /// If they are not a whole number of `U`s, or start at a byte where no `U` can.
    pub fn cast<U: Pod>(&self) -> Result<View<'_, U>> {
        Ok(View(self.retyped()?, PhantomData))
    }

    /// Like [`cast`](Self::cast), to write.
    pub fn cast_mut<U: Pod>(&mut self) -> Result<ViewMut<'_, U>> {
        Ok(ViewMut(self.retyped()?, PhantomData))
    }

    fn part(&self, range: impl RangeBounds<usize>) -> Result<BufferSlice<T, [Opaque; 0]>> {
        let start = match range.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(&before) => before.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&last) => last.saturating_add(1),
            Bound::Excluded(&end) => end,
            Bound::Unbounded => self.len,
        };
        if start > end || end > self.len {
            let message = format!("{start}..{end} is not within a buffer of {} elements", self.len);
            return Err(Error::invalid(message));
        }
        let offset = self.offset + (start * size_of::<T>()) as u32;
        Ok(BufferSlice::new(self.allocation.clone(), offset, end - start))
    }

    fn retyped<U>(&self) -> Result<BufferSlice<U, [Opaque; 0]>> {
        let (name, size) = (std::any::type_name::<U>(), element_size::<U>()?);
        let (offset, bytes) = (self.offset as usize, self.region().bytes as usize);
        let alignment = align_of::<U>().max(Region::alignment_for(size));
        if !bytes.is_multiple_of(size) {
            return Err(Error::invalid(format!(
                "{bytes} bytes are not a whole number of `{name}`"
            )));
        }
        if !offset.is_multiple_of(alignment) {
            return Err(Error::invalid(format!(
                "a view of `{name}` must start at a multiple of {alignment} bytes, not at {offset}"
            )));
        }
        Ok(BufferSlice::new(self.allocation.clone(), self.offset, bytes / size))
    }
}

impl<T> Deref for View<'_, T> {
    type Target = BufferSlice<T>;

    fn deref(&self) -> &BufferSlice<T> {
        &self.0
    }
}

impl<T> Deref for ViewMut<'_, T> {
    type Target = BufferSlice<T>;

    fn deref(&self) -> &BufferSlice<T> {
        &self.0
    }
}

impl<T> DerefMut for ViewMut<'_, T> {
    fn deref_mut(&mut self) -> &mut BufferSlice<T> {
        &mut self.0
    }
}

impl<T> fmt::Debug for View<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}

impl<T> fmt::Debug for ViewMut<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}
