//! The order of commands, and several threads.

use std::ptr::{null, null_mut};
use std::sync::mpsc::{Sender, channel};

use crate::client::*;

const INCREMENT: &str = "kernel void k(global int *a) { a[get_global_id(0)] += 1; }";

fn status(event: cl_event) -> cl_int {
    number(info!(clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS)))
}

#[test]
fn a_user_event_holds_back_a_queue_and_another_that_waits_for_it() {
    extern "C" fn send(_: cl_event, status: cl_int, sender: Handle) {
        unsafe { Box::from_raw(sender.cast::<Sender<cl_int>>()) }.send(status).unwrap();
    }
    let (client, (sender, receiver)) = (Client::new(), channel::<cl_int>());
    let (gate, buffer) = (create!(clCreateUserEvent(client.context)).unwrap(), client.buffer(&[1]));
    ok!(clEnqueueBarrierWithWaitList(client.queue, 1, &gate, null_mut()));
    let launched = client.launch(client.kernel(INCREMENT), 1, &[buffer]);
    let other = create!(clCreateCommandQueue(client.context, client.device, 0)).unwrap();
    let (mut value, mut read) = (0, null_mut());
    ok!(clEnqueueReadBuffer(
        other,
        buffer,
        0,
        0,
        4,
        (&raw mut value).cast(),
        1,
        &launched,
        &mut read
    ));
    ok!(clSetEventCallback(read, CL_COMPLETE, Some(send), Box::into_raw(Box::new(sender)).cast()));
    ok!(clReleaseCommandQueue(other));
    ok!(clReleaseMemObject(buffer));
    assert_eq!([launched, read].map(status), [CL_QUEUED; 2]);
    ok!(clSetUserEventStatus(gate, CL_COMPLETE));
    assert_eq!(receiver.recv().unwrap(), CL_COMPLETE);
    assert_eq!(value, 2);
    assert_eq!(cl!(clSetUserEventStatus(gate, CL_COMPLETE)), CL_INVALID_OPERATION);
}

#[test]
fn a_failed_event_cancels_what_waits_for_it() {
    let client = Client::new();
    let (gate, buffer) = (create!(clCreateUserEvent(client.context)).unwrap(), client.buffer(&[1]));
    let (value, mut written) = (2, null_mut());
    ok!(clEnqueueWriteBuffer(
        client.queue,
        buffer,
        0,
        0,
        4,
        (&raw const value).cast(),
        1,
        &gate,
        &mut written
    ));
    ok!(clSetUserEventStatus(gate, -1));
    assert_eq!(cl!(clWaitForEvents(1, &written)), CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    assert_eq!(client.read::<i32>(buffer), [1]);
}

#[test]
fn a_failed_launch_reaches_the_client_once_even_if_it_ignores_events() {
    let client = Client::new();
    let stray =
        client.kernel("kernel void k(global int *a) { a[get_global_id(0) * 1000000] = 1; }");
    let buffer = client.buffer(&[1]);
    client.launch(stray, 2, &[buffer]);
    assert_eq!(client.try_read::<i32>(buffer), Err(CL_OUT_OF_RESOURCES));
    let failed = client.launch(stray, 2, &[buffer]);
    assert_eq!(cl!(clWaitForEvents(1, &failed)), CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    assert_eq!(status(failed), CL_OUT_OF_RESOURCES);
    assert_eq!(client.read::<i32>(buffer), [1]);
}

#[test]
fn only_a_profiling_queue_gives_times_and_they_rise() {
    let mut client = Client::new();
    let (kernel, buffer) = (client.kernel(INCREMENT), client.buffer(&[0; 64]));
    let untimed = client.launch(kernel, 64, &[buffer]);
    ok!(clFinish(client.queue));
    let asked =
        cl!(clGetEventProfilingInfo(untimed, CL_PROFILING_COMMAND_END, 0, null_mut(), null_mut()));
    assert_eq!(asked, CL_PROFILING_INFO_NOT_AVAILABLE);
    client.queue =
        create!(clCreateCommandQueue(client.context, client.device, CL_QUEUE_PROFILING_ENABLE))
            .unwrap();
    let events = [(); 2].map(|()| client.launch(kernel, 64, &[buffer]));
    ok!(clFinish(client.queue));
    let [first, second] = events.map(|event| {
        let names = CL_PROFILING_COMMAND_QUEUED..=CL_PROFILING_COMMAND_END;
        Vec::from_iter(names.map(|name| number::<u64>(info!(clGetEventProfilingInfo(event, name)))))
    });
    assert!(
        first.is_sorted() && first[2] < first[3] && first[3] <= second[2],
        "{first:?} {second:?}"
    );
}

#[test]
fn threads_share_a_queue_and_buffers() {
    let client = &Client::new();
    let shared = [(); 2].map(|()| client.buffer(&[0; 16]).expose_provenance());
    let buffers = move || shared.map(std::ptr::with_exposed_provenance_mut);
    std::thread::scope(|scope| {
        for thread in 0..4 {
            scope.spawn(move || {
                let kernel =
                    client.kernel("kernel void k(global int *a, global int *b) { ++*a; ++*b; }");
                let own = create!(clCreateCommandQueue(client.context, client.device, 0)).unwrap();
                let [a, b] = buffers();
                for _ in 0..20 {
                    client.launch(kernel, 1, &if thread % 2 == 0 { [a, b] } else { [b, a] });
                    ok!(clEnqueueNDRangeKernel(
                        own,
                        kernel,
                        1,
                        null(),
                        &1,
                        null(),
                        0,
                        null(),
                        null_mut()
                    ));
                }
                ok!(clFinish(own));
            });
        }
    });
    assert_eq!(buffers().map(|buffer| client.read::<i32>(buffer)[0]), [160; 2]);
}
