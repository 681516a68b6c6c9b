//! Functions that only give an error, for the parts of the API that the driver lacks.
//!
//! The loader calls whatever the table holds, so a gap in it would crash a client that only probes.

use std::ffi::c_void;

use opencl_sys::cl_int;

use super::put;

/// The type of a function that can report an error.
pub trait Fallible {
    fn failing<const CODE: cl_int>() -> Self;
}

/// A function of whichever type the table needs, which fails with `CODE`.
pub fn fails<const CODE: cl_int, F: Fallible>() -> Option<F> {
    Some(F::failing::<CODE>())
}

/// Implements [`Fallible`] for each number of parameters, and both ways of reporting.
macro_rules! fallible {
    () => {};
    ($first:ident $($rest:ident)*) => {
        fallible!(@each $first $($rest)*);
        fallible!($($rest)*);
    };
    (@each $($parameter:ident)*) => {
        impl<$($parameter),*> Fallible for unsafe extern "C" fn($($parameter),*) -> cl_int {
            fn failing<const CODE: cl_int>() -> Self {
                extern "C" fn fail<const CODE: cl_int, $($parameter),*>($(_: $parameter),*) -> cl_int {
                    CODE
                }
                fail::<CODE, $($parameter),*>
            }
        }

        impl<$($parameter),*> Fallible for unsafe extern "C" fn($($parameter),*, *mut cl_int) -> *mut c_void {
            fn failing<const CODE: cl_int>() -> Self {
                unsafe extern "C" fn fail<const CODE: cl_int, $($parameter),*>(
                    $(_: $parameter),*,
                    code: *mut cl_int,
                ) -> *mut c_void {
                    unsafe { put(code, CODE) };
                    std::ptr::null_mut()
                }
                fail::<CODE, $($parameter),*>
            }
        }
    };
}
fallible!(A B C D E F G H I J K);

pub extern "C" fn allocate_shared(_: *mut c_void, _: u64, _: usize, _: u32) -> *mut c_void {
    std::ptr::null_mut()
}

pub extern "C" fn free_shared(_: *mut c_void, _: *mut c_void) {}
