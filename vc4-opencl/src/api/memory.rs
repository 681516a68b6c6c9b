//! The calls that create buffers and ask about them.

use std::ffi::c_void;

use opencl_sys::*;

use super::{HostBytes, Opaque, answer, created, put, status};
use crate::context::Context;
use crate::memory::Memory;
use crate::object::find;

pub unsafe extern "C" fn create(
    context: cl_context,
    flags: cl_mem_flags,
    size: usize,
    host: *mut c_void,
    code: *mut cl_int,
) -> cl_mem {
    unsafe {
        created(code, || Memory::new(find(context)?, flags, size, HostBytes::of_client(host, size)))
    }
}

pub unsafe extern "C" fn create_part(
    parent: cl_mem,
    flags: cl_mem_flags,
    kind: cl_buffer_create_type,
    region: *const c_void,
    code: *mut cl_int,
) -> cl_mem {
    let is_region = kind == CL_BUFFER_CREATE_TYPE_REGION && !region.is_null();
    unsafe {
        let region = is_region.then(|| region.cast::<cl_buffer_region>().read_unaligned());
        created(code, || Memory::part_of(find(parent)?, flags, region))
    }
}

pub unsafe extern "C" fn info(
    memory: cl_mem,
    name: cl_mem_info,
    size: usize,
    value: *mut c_void,
    size_needed: *mut usize,
) -> cl_int {
    unsafe { answer((size, value, size_needed), || find::<Memory>(memory)?.info(name)) }
}

pub unsafe extern "C" fn set_destructor(
    memory: cl_mem,
    notify: Option<unsafe extern "C" fn(cl_mem, *mut c_void)>,
    data: *mut c_void,
) -> cl_int {
    let (handle, data) = (Opaque::new(memory), Opaque::new(data));
    status(|| {
        let (memory, notify) = (find::<Memory>(memory)?, notify.ok_or(CL_INVALID_VALUE)?);
        memory.call_when_dropped(Box::new(move || unsafe { notify(handle.get(), data.get()) }));
        Ok(())
    })
}

/// There are none.
pub unsafe extern "C" fn image_formats(
    context: cl_context,
    _: cl_mem_flags,
    _: cl_mem_object_type,
    _: cl_uint,
    _: *mut cl_image_format,
    count: *mut cl_uint,
) -> cl_int {
    status(|| find::<Context>(context).map(|_| unsafe { put(count, 0) }))
}
