//! Events: how far a command has got, since when, and who is waiting to hear.

use std::sync::{Condvar, LazyLock, Mutex, PoisonError};
use std::time::Instant;

use opencl_sys::*;

use crate::context::Context;
use crate::error::{Result, ensure};
use crate::info::Info;
use crate::lock;
use crate::object::{Counted, Handle, Object, Ref};
use crate::queue::Queue;

/// It is given the status that it waited for, or an error.
pub type Callback = Box<dyn FnOnce(cl_int) + Send>;

pub struct Event {
    pub context: Ref<Context>,
    /// A user event has none.
    pub queue: Option<Ref<Queue>>,
    command: cl_command_type,
    state: Mutex<State>,
    ended: Condvar,
}

struct State {
    /// It falls from `CL_QUEUED` to `CL_COMPLETE`, which is zero, or further to an error.
    status: cl_int,
    /// When each status was reached, in nanoseconds.
    times: [cl_ulong; CL_QUEUED as usize + 1],
    callbacks: Vec<(cl_int, Callback)>,
}

impl Counted for Event {
    const INVALID: cl_int = CL_INVALID_EVENT;
}

impl Event {
    pub fn of_command(queue: &Ref<Queue>, command: cl_command_type) -> Ref<Self> {
        Self::new(queue.context.clone(), Some(queue.clone()), command, CL_QUEUED)
    }

    pub fn of_user(context: Ref<Context>) -> Ref<Self> {
        Self::new(context, None, CL_COMMAND_USER, CL_SUBMITTED)
    }

    fn new(
        context: Ref<Context>,
        queue: Option<Ref<Queue>>,
        command: cl_command_type,
        status: cl_int,
    ) -> Ref<Self> {
        let state = Mutex::new(State { status, times: [now(); _], callbacks: Vec::new() });
        Object::new(Self { context, queue, command, state, ended: Condvar::new() })
    }

    pub fn status(&self) -> cl_int {
        lock(&self.state).status
    }

    /// Moves on to `status`, and makes the calls that are then due. It is false if the event had ended.
    pub fn advance(&self, status: cl_int) -> bool {
        let mut state = lock(&self.state);
        if state.status <= CL_COMPLETE {
            return false;
        }
        let reached = state.status as usize;
        state.times[..reached].fill(now());
        state.status = status;
        let due: Vec<_> = state.callbacks.extract_if(.., |call| status <= call.0).collect();
        drop(state);
        if status <= CL_COMPLETE {
            self.ended.notify_all();
        }
        due.into_iter().for_each(|(awaited, callback)| call(callback, awaited, status));
        true
    }

    pub fn set_by_user(&self, status: cl_int) -> Result<()> {
        ensure(self.queue.is_none(), CL_INVALID_EVENT)?;
        ensure(status <= CL_COMPLETE, CL_INVALID_VALUE)?;
        ensure(self.advance(status), CL_INVALID_OPERATION)
    }

    pub fn call_at(&self, awaited: cl_int, callback: Callback) -> Result<()> {
        ensure(matches!(awaited, CL_SUBMITTED | CL_RUNNING | CL_COMPLETE), CL_INVALID_VALUE)?;
        let mut state = lock(&self.state);
        let status = state.status;
        if status > awaited {
            state.callbacks.push((awaited, callback));
        } else {
            drop(state);
            call(callback, awaited, status);
        }
        Ok(())
    }

    /// Waits for the end, and gives the error if there was one.
    pub fn wait(&self) -> Result<()> {
        let state = self.ended.wait_while(lock(&self.state), |state| state.status > CL_COMPLETE);
        let status = state.unwrap_or_else(PoisonError::into_inner).status;
        ensure(status == CL_COMPLETE, status)
    }

    /// Waits for every one, even if some fail.
    pub fn wait_for_all(events: &[Ref<Self>]) -> Result<()> {
        let failures = events.iter().filter(|event| event.wait().is_err()).count();
        ensure(failures == 0, CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST)
    }

    pub fn profile(&self, name: cl_profiling_info) -> Result<Info> {
        let status = match name {
            CL_PROFILING_COMMAND_QUEUED => CL_QUEUED,
            CL_PROFILING_COMMAND_SUBMIT => CL_SUBMITTED,
            CL_PROFILING_COMMAND_START => CL_RUNNING,
            CL_PROFILING_COMMAND_END => CL_COMPLETE,
            _ => return Err(CL_INVALID_VALUE),
        };
        let (state, is_timed) =
            (lock(&self.state), self.queue.as_ref().is_some_and(|q| q.is_timed));
        ensure(is_timed && state.status == CL_COMPLETE, CL_PROFILING_INFO_NOT_AVAILABLE)?;
        Ok(Info::of::<cl_ulong>(state.times[status as usize]))
    }
}

impl Object<Event> {
    pub fn info(&self, name: cl_event_info) -> Result<Info> {
        Ok(match name {
            CL_EVENT_COMMAND_QUEUE => {
                Info::pointer(self.queue.as_ref().map_or(Handle::default(), |queue| queue.handle()))
            }
            CL_EVENT_CONTEXT => Info::pointer(self.context.handle()),
            CL_EVENT_COMMAND_TYPE => Info::of::<cl_command_type>(self.command),
            CL_EVENT_COMMAND_EXECUTION_STATUS => Info::of::<cl_int>(self.status()),
            CL_EVENT_REFERENCE_COUNT => Info::of::<cl_uint>(self.references()),
            _ => return Err(CL_INVALID_VALUE),
        })
    }
}

fn call(callback: Callback, awaited: cl_int, status: cl_int) {
    callback(if status < CL_COMPLETE { status } else { awaited });
}

fn now() -> cl_ulong {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed().as_nanos() as cl_ulong
}
