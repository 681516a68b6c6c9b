//! What launchers take for a buffer. It is a trait so that a mistake gets a message of our own.

use std::ops::{Deref, DerefMut};

use super::BufferSlice;

/// A [`Buffer<T>`](crate::Buffer), a view of one, or a pointer to either, for a kernel to read.
#[diagnostic::on_unimplemented(
    message = "the kernel takes a buffer of `{T}`, and `{Self}` is not one",
    label = "not a buffer of `{T}`",
    note = "make it with `upload` or `zeros::<{T}>`, or pass `&buffer.cast::<{T}>()?` to read its bytes as `{T}`"
)]
pub trait Holds<T> {
    #[doc(hidden)]
    fn elements(&self) -> &BufferSlice<T>;
}

/// Like [`Holds`], for a kernel to write.
#[diagnostic::on_unimplemented(
    message = "the kernel writes a buffer of `{T}`, and `{Self}` is not one",
    label = "not a writable buffer of `{T}`",
    note = "make it with `upload` or `zeros::<{T}>`, or pass `&mut buffer.cast_mut::<{T}>()?` to write its bytes as `{T}`"
)]
pub trait HoldsMut<T> {
    #[doc(hidden)]
    fn elements_mut(&mut self) -> &mut BufferSlice<T>;
}

#[diagnostic::do_not_recommend]
impl<T> Holds<T> for BufferSlice<T> {
    fn elements(&self) -> &BufferSlice<T> {
        self
    }
}

#[diagnostic::do_not_recommend]
impl<T, P: Deref<Target: Holds<T>>> Holds<T> for P {
    fn elements(&self) -> &BufferSlice<T> {
        (**self).elements()
    }
}

#[diagnostic::do_not_recommend]
impl<T> HoldsMut<T> for BufferSlice<T> {
    fn elements_mut(&mut self) -> &mut BufferSlice<T> {
        self
    }
}

#[diagnostic::do_not_recommend]
impl<T, P: DerefMut<Target: HoldsMut<T>>> HoldsMut<T> for P {
    fn elements_mut(&mut self) -> &mut BufferSlice<T> {
        (**self).elements_mut()
    }
}
