//! The calls on contexts.

use std::ffi::{CString, c_char, c_void};

use opencl_sys::*;

use super::{Opaque, answer, created, list};
use crate::context::{Context, Listener};
use crate::device::Device;
use crate::error::{Result, ensure};
use crate::object::find;

type Notify = Option<unsafe extern "C" fn(*const c_char, *const c_void, usize, *mut c_void)>;

pub unsafe extern "C" fn create(
    properties: *const cl_context_properties,
    count: cl_uint,
    devices: *const cl_device_id,
    notify: Notify,
    data: *mut c_void,
    code: *mut cl_int,
) -> cl_context {
    unsafe {
        created(code, || {
            let device = || {
                let devices = list(devices, count)?.iter().map(|&device| Device::find(device));
                devices.reduce(Result::and).unwrap_or(Err(CL_INVALID_VALUE))
            };
            Context::new(property_list(properties), device, listener(notify, data)?)
        })
    }
}

pub unsafe extern "C" fn create_from_type(
    properties: *const cl_context_properties,
    types: cl_device_type,
    notify: Notify,
    data: *mut c_void,
    code: *mut cl_int,
) -> cl_context {
    unsafe {
        created(code, || {
            Context::new(
                property_list(properties),
                || Device::of_type(types),
                listener(notify, data)?,
            )
        })
    }
}

pub unsafe extern "C" fn info(
    context: cl_context,
    name: cl_context_info,
    size: usize,
    value: *mut c_void,
    size_needed: *mut usize,
) -> cl_int {
    unsafe { answer((size, value, size_needed), || find::<Context>(context)?.info(name)) }
}

/// Names and their values, and then a zero.
unsafe fn property_list(first: *const cl_context_properties) -> Vec<cl_context_properties> {
    if first.is_null() {
        return Vec::new();
    }
    let mut length = 0;
    unsafe {
        while *first.add(length) != 0 {
            length += 2;
        }
        std::slice::from_raw_parts(first, length + 1).into()
    }
}

unsafe fn listener(notify: Notify, data: *mut c_void) -> Result<Option<Listener>> {
    ensure(notify.is_some() || data.is_null(), CL_INVALID_VALUE)?;
    let data = Opaque::new(data);
    Ok(notify.map(|notify| -> Listener {
        Box::new(move |message| {
            let message = CString::new(message).unwrap_or_default();
            unsafe { notify(message.as_ptr(), std::ptr::null(), 0, data.get()) }
        })
    }))
}
