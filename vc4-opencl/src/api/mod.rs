//! The C boundary: every function of the API, and all the driver's use of raw pointers.
//!
//! # Safety
//!
//! Each `unsafe` block here rests on one promise, which the standard has the client make: a pointer
//! that is not null points to as many elements as the call says, for as long as the call or its
//! command uses them, and a callback may be called from any thread. Handles need no promise, since
//! they are looked up and never followed.
//!
//! Every function runs inside [`status`] or [`created`], so no panic reaches the client.

#![allow(unsafe_code)]

mod absent;
mod context;
mod dispatch;
mod enqueue;
mod event;
pub mod exports;
mod host;
mod kernel;
mod memory;
mod platform;
pub mod process;
mod program;
mod queue;
mod transfer;

use std::ffi::{CStr, c_char, c_void};

pub use dispatch::DISPATCH;
pub use host::HostBytes;
use opencl_sys::*;

use crate::error::{Result, ensure, without_panic};
use crate::info::Info;
use crate::object::{self, Counted, Handle, Ref, find};

/// The body of a function that returns an error code.
fn status(body: impl FnOnce() -> Result<()>) -> cl_int {
    without_panic(body).err().unwrap_or(CL_SUCCESS)
}

/// The body of a function that returns a pointer, and puts its error code in `code`.
unsafe fn returned(code: *mut cl_int, body: impl FnOnce() -> Result<Handle>) -> Handle {
    let outcome = without_panic(body);
    unsafe { put(code, outcome.err().unwrap_or(CL_SUCCESS)) };
    outcome.unwrap_or_default()
}

/// The body of a function that returns a new object.
unsafe fn created<T: Counted>(code: *mut cl_int, body: impl FnOnce() -> Result<Ref<T>>) -> Handle {
    unsafe { returned(code, || Ok(object::retain(&body()?))) }
}

/// The body of a `clGet…Info` function, which has room for `size` bytes at `value`.
unsafe fn answer(
    (size, value, size_needed): (usize, *mut c_void, *mut usize),
    body: impl FnOnce() -> Result<Info>,
) -> cl_int {
    status(|| unsafe {
        let Info(bytes) = body()?;
        if !value.is_null() {
            ensure(size >= bytes.len(), CL_INVALID_VALUE)?;
            value.cast::<u8>().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
        }
        put(size_needed, bytes.len());
        Ok(())
    })
}

extern "C" fn retain<T: Counted>(handle: Handle) -> cl_int {
    status(|| {
        object::retain(&find::<T>(handle)?);
        Ok(())
    })
}

extern "C" fn release<T: Counted>(handle: Handle) -> cl_int {
    status(|| object::release(&find::<T>(handle)?))
}

/// Sets a result that the client may not want.
unsafe fn put<T>(place: *mut T, value: T) {
    if !place.is_null() {
        unsafe { place.write_unaligned(value) };
    }
}

unsafe fn slice<'a, T>(first: *const T, count: usize) -> Option<&'a [T]> {
    (!first.is_null()).then(|| unsafe { std::slice::from_raw_parts(first, count) })
}

/// A list that is null if, and only if, it is empty.
unsafe fn list<'a, T>(first: *const T, count: cl_uint) -> Result<&'a [T]> {
    ensure(first.is_null() == (count == 0), CL_INVALID_VALUE)?;
    Ok(unsafe { slice(first, count as usize) }.unwrap_or_default())
}

/// The objects of a list that may not be empty.
unsafe fn objects<T: Counted>(first: *const Handle, count: cl_uint) -> Result<Vec<Ref<T>>> {
    ensure(count > 0, CL_INVALID_VALUE)?;
    unsafe { list(first, count) }?.iter().map(|&handle| find(handle)).collect()
}

unsafe fn text(first: *const c_char) -> Option<String> {
    (!first.is_null()).then(|| unsafe { CStr::from_ptr(first) }.to_string_lossy().into())
}

/// A pointer that is only handed back to a callback.
#[derive(Clone, Copy)]
struct Opaque(usize);

impl Opaque {
    fn new(pointer: *mut c_void) -> Self {
        Self(pointer.expose_provenance())
    }

    fn get(self) -> *mut c_void {
        std::ptr::with_exposed_provenance_mut(self.0)
    }
}
