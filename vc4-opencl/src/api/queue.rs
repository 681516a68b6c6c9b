//! The calls on queues, and the commands that only order others.

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use opencl_sys::*;

use super::enqueue::Request;
use super::{answer, created, objects, status};
use crate::device::Device;
use crate::error::ensure;
use crate::event::Event;
use crate::object::find;
use crate::queue::{Queue, nothing};

pub unsafe extern "C" fn create(
    context: cl_context,
    device: cl_device_id,
    properties: cl_command_queue_properties,
    code: *mut cl_int,
) -> cl_command_queue {
    unsafe {
        created(code, || {
            let context = find(context)?;
            Device::find(device)?;
            Queue::new(context, properties)
        })
    }
}

/// It belongs to OpenCL 2.0, but programs that are built with later headers call it unawares.
pub unsafe extern "C" fn create_with_properties(
    context: cl_context,
    device: cl_device_id,
    mut list: *const cl_queue_properties,
    code: *mut cl_int,
) -> cl_command_queue {
    const UNKNOWN: cl_command_queue_properties = !0;
    let mut properties = 0;
    unsafe {
        while !list.is_null() && *list != 0 {
            properties |= if *list == CL_QUEUE_PROPERTIES.into() { *list.add(1) } else { UNKNOWN };
            list = list.add(2);
        }
        create(context, device, properties, code)
    }
}

pub unsafe extern "C" fn info(
    queue: cl_command_queue,
    name: cl_command_queue_info,
    size: usize,
    value: *mut c_void,
    size_needed: *mut usize,
) -> cl_int {
    unsafe { answer((size, value, size_needed), || find::<Queue>(queue)?.info(name)) }
}

/// A queue's thread takes each command as it comes, so there is nothing to flush.
pub extern "C" fn flush(queue: cl_command_queue) -> cl_int {
    status(|| find::<Queue>(queue).map(drop))
}

pub extern "C" fn finish(queue: cl_command_queue) -> cl_int {
    let events = (0, null(), null_mut());
    let request = Request { queue, command: CL_COMMAND_MARKER, blocks: CL_TRUE, events };
    unsafe { request.run(|_| Ok(nothing())) }
}

/// In an in-order queue, a marker and a barrier differ only in name.
pub unsafe extern "C" fn mark<const COMMAND: cl_command_type>(
    queue: cl_command_queue,
    count: cl_uint,
    after: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    let request =
        Request { queue, command: COMMAND, blocks: CL_FALSE, events: (count, after, event) };
    unsafe { request.run(|_| Ok(nothing())) }
}

pub unsafe extern "C" fn marker(queue: cl_command_queue, event: *mut cl_event) -> cl_int {
    let events = (0, null(), event);
    let request = Request { queue, command: CL_COMMAND_MARKER, blocks: CL_FALSE, events };
    unsafe { request.run(|_| ensure(!event.is_null(), CL_INVALID_VALUE).map(|()| nothing())) }
}

pub extern "C" fn barrier(queue: cl_command_queue) -> cl_int {
    unsafe { mark::<CL_COMMAND_BARRIER>(queue, 0, null(), null_mut()) }
}

pub unsafe extern "C" fn wait_for_events(
    queue: cl_command_queue,
    count: cl_uint,
    after: *const cl_event,
) -> cl_int {
    let events = (count, after, null_mut());
    status(|| unsafe {
        find::<Queue>(queue)?;
        objects::<Event>(after, count)?;
        Request { queue, command: CL_COMMAND_BARRIER, blocks: CL_FALSE, events }
            .submit(|_| Ok(nothing()))
    })
}
