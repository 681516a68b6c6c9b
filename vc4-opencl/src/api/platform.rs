//! The calls on the platform and the device.

use std::ffi::{c_char, c_void};
use std::sync::LazyLock;

use opencl_sys::*;

use super::{answer, put, returned, status, text};
use crate::cache::CACHE;
use crate::device::{Device, PLATFORM, Platform};
use crate::error::{Result, ensure};
use crate::object::Handle;

pub unsafe extern "C" fn platforms(
    room: cl_uint,
    platforms: *mut cl_platform_id,
    count: *mut cl_uint,
) -> cl_int {
    status(|| {
        // It notes which file the driver came from, before an upgrade can replace that.
        LazyLock::force(&CACHE);
        unsafe { list_one(room, platforms, count, || Ok(PLATFORM.handle())) }
    })
}

pub unsafe extern "C" fn devices(
    platform: cl_platform_id,
    types: cl_device_type,
    room: cl_uint,
    devices: *mut cl_device_id,
    count: *mut cl_uint,
) -> cl_int {
    status(|| unsafe {
        Platform::check(platform)?;
        list_one(room, devices, count, || Ok(Device::of_type(types)?.handle()))
    })
}

unsafe fn list_one(
    room: cl_uint,
    list: *mut Handle,
    count: *mut cl_uint,
    only: impl FnOnce() -> Result<Handle>,
) -> Result<()> {
    ensure(if list.is_null() { !count.is_null() } else { room > 0 }, CL_INVALID_VALUE)?;
    let only = only();
    unsafe {
        put(count, only.is_ok().into());
        put(list, only?);
    }
    Ok(())
}

pub unsafe extern "C" fn platform_info(
    platform: cl_platform_id,
    name: cl_platform_info,
    size: usize,
    value: *mut c_void,
    size_needed: *mut usize,
) -> cl_int {
    unsafe {
        answer((size, value, size_needed), || Platform::check(platform).and(Platform::info(name)))
    }
}

pub unsafe extern "C" fn device_info(
    device: cl_device_id,
    name: cl_device_info,
    size: usize,
    value: *mut c_void,
    size_needed: *mut usize,
) -> cl_int {
    unsafe { answer((size, value, size_needed), || Device::find(device)?.info(name)) }
}

/// Retains or releases the device, which lives as long as the process.
pub extern "C" fn hold_device(device: cl_device_id) -> cl_int {
    status(|| Device::find(device).map(drop))
}

pub extern "C" fn divide_device(
    device: cl_device_id,
    _: *const cl_device_partition_property,
    _: cl_uint,
    _: *mut cl_device_id,
    _: *mut cl_uint,
) -> cl_int {
    status(|| Device::find(device).and(Err(CL_INVALID_VALUE)))
}

pub extern "C" fn unload_compiler() -> cl_int {
    CL_SUCCESS
}

pub extern "C" fn unload_platform_compiler(platform: cl_platform_id) -> cl_int {
    status(|| Platform::check(platform))
}

pub unsafe extern "C" fn extension(name: *const c_char) -> *mut c_void {
    unsafe { platform_extension(Handle::default(), name) }
}

pub unsafe extern "C" fn platform_extension(
    platform: cl_platform_id,
    name: *const c_char,
) -> *mut c_void {
    let look_up = || {
        Platform::check(platform)?;
        match unsafe { text(name) }.as_deref() {
            Some("clIcdGetPlatformIDsKHR") => Ok(platforms as *mut c_void),
            // Loaders ask for this one too.
            Some("clGetPlatformInfo") => Ok(platform_info as *mut c_void),
            _ => Err(CL_INVALID_VALUE),
        }
    };
    unsafe { returned(std::ptr::null_mut(), look_up) }
}
