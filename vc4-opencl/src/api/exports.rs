//! The symbols that loaders look for.
//!
//! The loader exports two of these names too, and the dynamic linker may take our use of such a name
//! for a use of the loader's. So nothing else in the driver refers to those two.

#![allow(non_snake_case)]

use std::ffi::{c_char, c_void};

use opencl_sys::*;

use super::platform;

/// Lists the driver's one platform, whose first word points to the table of all its functions.
///
/// # Safety
///
/// As for `clGetPlatformIDs`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clIcdGetPlatformIDsKHR(
    room: cl_uint,
    platforms: *mut cl_platform_id,
    count: *mut cl_uint,
) -> cl_int {
    unsafe { platform::platforms(room, platforms, count) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn clGetExtensionFunctionAddress(name: *const c_char) -> *mut c_void {
    unsafe { platform::extension(name) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn clGetPlatformInfo(
    platform: cl_platform_id,
    name: cl_platform_info,
    size: usize,
    value: *mut c_void,
    size_needed: *mut usize,
) -> cl_int {
    unsafe { platform::platform_info(platform, name, size, value, size_needed) }
}
