//! The calls on events.

use std::ffi::c_void;

use opencl_sys::*;

use super::{Opaque, answer, created, objects, status};
use crate::event::Event;
use crate::object::find;

pub unsafe extern "C" fn create(context: cl_context, code: *mut cl_int) -> cl_event {
    unsafe { created(code, || Ok(Event::of_user(find(context)?))) }
}

pub extern "C" fn set_status(event: cl_event, new: cl_int) -> cl_int {
    status(|| find::<Event>(event)?.set_by_user(new))
}

pub unsafe extern "C" fn wait(count: cl_uint, events: *const cl_event) -> cl_int {
    status(|| {
        let events = unsafe { objects::<Event>(events, count) }?;
        events.iter().try_for_each(|event| event.context.check_same(&events[0].context))?;
        let outcome = Event::wait_for_all(&events);
        for event in &events {
            event.queue.iter().for_each(|queue| queue.acknowledge(event));
        }
        outcome
    })
}

pub unsafe extern "C" fn set_callback(
    event: cl_event,
    awaited: cl_int,
    notify: Option<unsafe extern "C" fn(cl_event, cl_int, *mut c_void)>,
    data: *mut c_void,
) -> cl_int {
    let (handle, data) = (Opaque::new(event), Opaque::new(data));
    status(|| {
        let (event, notify) = (find::<Event>(event)?, notify.ok_or(CL_INVALID_VALUE)?);
        let call = move |reached| unsafe { notify(handle.get(), reached, data.get()) };
        event.call_at(awaited, Box::new(call))
    })
}

pub unsafe extern "C" fn info(
    event: cl_event,
    name: cl_event_info,
    size: usize,
    value: *mut c_void,
    size_needed: *mut usize,
) -> cl_int {
    unsafe { answer((size, value, size_needed), || find::<Event>(event)?.info(name)) }
}

pub unsafe extern "C" fn profile(
    event: cl_event,
    name: cl_profiling_info,
    size: usize,
    value: *mut c_void,
    size_needed: *mut usize,
) -> cl_int {
    unsafe { answer((size, value, size_needed), || find::<Event>(event)?.profile(name)) }
}
