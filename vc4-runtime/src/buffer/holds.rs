//! What launchers take for a buffer. It is a trait so that a mistake gets a message of our own.

use std::ops::{Deref, DerefMut};

use super::BufferSlice;

/// A [`Buffer<T>`](crate::Buffer), a view of one, or a pointer to either, for a kernel to read.
///
/// It is sealed. A type of your own gets it by dereferencing to a buffer.
///
/// ```compile_fail,E0277
/// struct Image(vc4_runtime::Buffer<u8>);
/// impl vc4_runtime::Holds<u8> for Image {
///     fn elements(&self) -> &vc4_runtime::BufferSlice<u8> {
///         &self.0
///     }
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "the kernel takes a buffer of `{T}`, and `{Self}` is not one",
    label = "not a buffer of `{T}`",
    note = "make it with `upload` or `zeros::<{T}>`, or pass `&buffer.cast::<{T}>()?` to read its bytes as `{T}`"
)]
pub trait Holds<T>: sealed::Readable<T> {
    #[doc(hidden)]
    fn elements(&self) -> &BufferSlice<T>;
}

/// Like [`Holds`], for a kernel to write.
#[diagnostic::on_unimplemented(
    message = "the kernel writes a buffer of `{T}`, and `{Self}` is not one",
    label = "not a writable buffer of `{T}`",
    note = "make it with `upload` or `zeros::<{T}>`, or pass `&mut buffer.cast_mut::<{T}>()?` to write its bytes as `{T}`"
)]
pub trait HoldsMut<T>: sealed::Writable<T> {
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

mod sealed {
    use super::{BufferSlice, Deref, DerefMut, Holds, HoldsMut};

    pub trait Readable<T> {}
    impl<T> Readable<T> for BufferSlice<T> {}
    impl<T, P: Deref<Target: Holds<T>>> Readable<T> for P {}

    pub trait Writable<T> {}
    impl<T> Writable<T> for BufferSlice<T> {}
    impl<T, P: DerefMut<Target: HoldsMut<T>>> Writable<T> for P {}
}
