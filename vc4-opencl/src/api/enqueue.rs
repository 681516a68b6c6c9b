//! What every `clEnqueue…` call does: find the queue, check the wait list, and give an event.

use opencl_sys::*;

use super::{list, put, status};
use crate::error::Result;
use crate::event::Event;
use crate::memory::Memory;
use crate::object::{self, Ref, find};
use crate::queue::{Queue, Work};

/// The arguments that every such call has.
pub struct Request {
    pub queue: cl_command_queue,
    pub command: cl_command_type,
    pub blocks: cl_bool,
    /// The wait list's length and its start, and the place for the new event.
    pub events: (cl_uint, *const cl_event, *mut cl_event),
}

impl Request {
    /// The body of a call that returns only an error code.
    pub unsafe fn run(self, prepare: impl FnOnce(&Queue) -> Result<Work>) -> cl_int {
        status(|| unsafe { self.submit(prepare) })
    }

    /// `prepare` checks the call's own arguments. Nothing after it refuses the command.
    pub unsafe fn submit(self, prepare: impl FnOnce(&Queue) -> Result<Work>) -> Result<()> {
        let (queue, (count, first, place)) = (find::<Queue>(self.queue)?, self.events);
        let handles = unsafe { list(first, count) };
        let after: Result<Vec<Ref<Event>>> =
            handles.and_then(|handles| handles.iter().map(|&handle| find(handle)).collect());
        let after = after.map_err(|_| CL_INVALID_EVENT_WAIT_LIST)?;
        after.iter().try_for_each(|event| event.context.check_same(&queue.context))?;
        let event = Queue::submit(&queue, self.command, after, prepare(&queue)?)?;
        if self.blocks != CL_FALSE {
            queue.wait_for(&event)?;
        }
        if !place.is_null() {
            unsafe { put(place, object::retain(&event)) };
        }
        Ok(())
    }
}

/// A buffer that this queue may use.
pub fn buffer_for(queue: &Queue, handle: cl_mem) -> Result<Ref<Memory>> {
    let memory = find::<Memory>(handle)?;
    memory.context.check_same(&queue.context)?;
    Ok(memory)
}
