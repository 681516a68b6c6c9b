//! The answer to one of the `clGet…Info` calls.

use bytemuck::Pod;
use opencl_sys::cl_bool;

/// The bytes that the client gets.
pub struct Info(pub Vec<u8>);

impl Info {
    /// Name `T`, since its size is a part of the answer.
    pub fn of<T: Pod>(value: T) -> Self {
        Self::list(&[value])
    }

    pub fn list<T: Pod>(values: &[T]) -> Self {
        Self(bytemuck::cast_slice(values).into())
    }

    pub fn flag(value: bool) -> Self {
        Self::of::<cl_bool>(value.into())
    }

    pub fn text(text: impl AsRef<[u8]>) -> Self {
        Self([text.as_ref(), &[0]].concat())
    }

    pub fn pointer<T>(pointer: *mut T) -> Self {
        Self::of::<usize>(pointer.expose_provenance())
    }
}
