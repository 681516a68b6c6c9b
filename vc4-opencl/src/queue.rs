//! In-order command queues. Each has a thread, which starts its commands and ends their events.

use std::collections::VecDeque;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Mutex, Weak};
use std::thread;

use opencl_sys::*;
use vc4_runtime::Job;

use crate::context::Context;
use crate::error::{Result, ensure, without_panic};
use crate::event::Event;
use crate::info::Info;
use crate::lock;
use crate::object::{Counted, Object, Ref};

/// How many commands may be on the GPU while the thread prepares the next.
const MAX_RUNNING: usize = 8;

/// Does a command, or starts it on the GPU and gives its job.
pub type Work = Box<dyn FnOnce() -> vc4_runtime::Result<Option<Job>> + Send>;

pub struct Queue {
    pub context: Ref<Context>,
    pub is_timed: bool,
    /// Each command's event holds the queue, so the thread outlives the last command.
    commands: Sender<Command>,
    /// The first error that the client has not been given, and its command. Few clients look at
    /// events, and none may take a failed launch's buffers for results.
    unseen_failure: Mutex<Option<(cl_int, Weak<Object<Event>>)>>,
}

struct Command {
    event: Ref<Event>,
    after: Vec<Ref<Event>>,
    work: Work,
}

impl Counted for Queue {
    const INVALID: cl_int = CL_INVALID_COMMAND_QUEUE;
}

/// The work of a command that only marks a place in the queue.
pub fn nothing() -> Work {
    Box::new(|| Ok(None))
}

impl Queue {
    pub fn new(
        context: Ref<Context>,
        properties: cl_command_queue_properties,
    ) -> Result<Ref<Self>> {
        let unsupported = properties & !CL_QUEUE_PROFILING_ENABLE;
        ensure(unsupported & !CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE == 0, CL_INVALID_VALUE)?;
        ensure(unsupported == 0, CL_INVALID_QUEUE_PROPERTIES)?;
        let (commands, receiver) = mpsc::channel();
        let thread = thread::Builder::new().name("vc4-opencl".into());
        thread.spawn(move || serve(&receiver)).map_err(|_| CL_OUT_OF_HOST_MEMORY)?;
        let is_timed = properties != 0;
        Ok(Object::new(Self { context, is_timed, commands, unseen_failure: Mutex::default() }))
    }

    pub fn submit(
        queue: &Ref<Self>,
        command: cl_command_type,
        after: Vec<Ref<Event>>,
        work: Work,
    ) -> Result<Ref<Event>> {
        let event = Event::of_command(queue, command);
        let command = Command { event: event.clone(), after, work };
        queue.commands.send(command).map_err(|_| CL_OUT_OF_RESOURCES)?;
        Ok(event)
    }

    /// Waits for one of its commands, and gives any failure that the client has not been given.
    pub fn wait_for(&self, event: &Event) -> Result<()> {
        let outcome = event.wait();
        lock(&self.unseen_failure).take().map_or(outcome, |(code, _)| Err(code))
    }

    /// Notes that the client has learnt how this command ended.
    pub fn acknowledge(&self, event: &Object<Event>) {
        lock(&self.unseen_failure).take_if(|(_, failed)| std::ptr::eq(failed.as_ptr(), event));
    }
}

impl Object<Queue> {
    pub fn info(&self, name: cl_command_queue_info) -> Result<Info> {
        let properties = if self.is_timed { CL_QUEUE_PROFILING_ENABLE } else { 0 };
        Ok(match name {
            CL_QUEUE_CONTEXT => Info::pointer(self.context.handle()),
            CL_QUEUE_DEVICE => Info::pointer(self.context.device.handle()),
            CL_QUEUE_REFERENCE_COUNT => Info::of::<cl_uint>(self.references()),
            CL_QUEUE_PROPERTIES => Info::of::<cl_command_queue_properties>(properties),
            _ => return Err(CL_INVALID_VALUE),
        })
    }
}

/// A command that has been started, and its job or its error.
type Started = (Ref<Event>, Result<Option<Job>>);

fn serve(commands: &Receiver<Command>) {
    let mut running: VecDeque<Started> = VecDeque::new();
    loop {
        let next = if running.is_empty() { commands.recv().ok() } else { commands.try_recv().ok() };
        let Some(Command { event, after, work }) = next else {
            let Some(oldest) = running.pop_front() else { return };
            end(oldest);
            continue;
        };
        if after.iter().any(|earlier| earlier.status() != CL_COMPLETE) {
            running.drain(..).for_each(end);
        }
        if let Err(code) = Event::wait_for_all(&after) {
            event.advance(code);
            continue;
        }
        event.advance(CL_SUBMITTED);
        event.advance(CL_RUNNING);
        let job = without_panic(|| work().map_err(|error| event.context.failure(error)));
        // A timed command has the GPU to itself, so that its times are its own.
        let is_timed = event.queue.as_ref().is_some_and(|queue| queue.is_timed);
        let kept = if matches!(job, Ok(Some(_))) && !is_timed { MAX_RUNNING } else { 0 };
        running.push_back((event, job));
        running.drain(..running.len().saturating_sub(kept)).for_each(end);
    }
}

fn end((event, job): Started) {
    let outcome = without_panic(|| {
        job?.map_or(Ok(()), |job| {
            job.wait().map(drop).map_err(|error| event.context.failure(error))
        })
    });
    if let (Err(code), Some(queue)) = (outcome, &event.queue) {
        lock(&queue.unseen_failure).get_or_insert((code, Ref::downgrade(&event)));
    }
    event.advance(outcome.err().unwrap_or(CL_COMPLETE));
}
