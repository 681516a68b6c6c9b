//! Wrong handles, sizes and arguments.

use std::ptr::{null, null_mut};

use crate::client::*;

#[test]
fn a_handle_must_be_live_and_of_the_right_kind_and_context() {
    let (client, other) = (Client::new(), Client::new());
    let kernel = client.kernel("kernel void k(global int *a) { *a = 1; }");
    let wild: Handle = std::ptr::without_provenance_mut(0x1234);
    for handle in [wild, client.queue, other.buffer(&[0])] {
        let set = cl!(clSetKernelArg(kernel, 0, size_of::<cl_mem>(), (&raw const handle).cast()));
        assert_eq!(set, CL_INVALID_MEM_OBJECT);
        let marked = cl!(clEnqueueMarkerWithWaitList(client.queue, 1, &handle, null_mut()));
        assert_eq!(marked, CL_INVALID_EVENT_WAIT_LIST);
        assert_eq!(cl!(clReleaseProgram(handle)), CL_INVALID_PROGRAM);
    }
    let task = |queue| cl!(clEnqueueTask(queue, kernel, 0, null(), null_mut()));
    assert_eq!(
        [task(other.queue), task(client.queue)],
        [CL_INVALID_CONTEXT, CL_INVALID_KERNEL_ARGS]
    );
    // The sub-buffer keeps the address from going to another test's object.
    let buffer = client.buffer(&[0]);
    part(buffer, 0, 4).unwrap();
    assert_eq!(
        [(); 2].map(|()| cl!(clReleaseMemObject(buffer))),
        [CL_SUCCESS, CL_INVALID_MEM_OBJECT]
    );
}

#[test]
fn a_wrong_range_is_refused_at_once() {
    let client = Client::new();
    let kernel = client.kernel("kernel void k() {}");
    for (size, group, offset, code) in [
        ([0, 1], [1, 1], 0, CL_INVALID_GLOBAL_WORK_SIZE),
        ([usize::MAX; 2], [1, 1], 0, CL_INVALID_GLOBAL_WORK_SIZE),
        ([4, 4], [1, 1], usize::MAX, CL_INVALID_GLOBAL_OFFSET),
        ([4, 4], [3, 1], 0, CL_INVALID_WORK_GROUP_SIZE),
        ([4, 4], [0, 1], 0, CL_INVALID_WORK_GROUP_SIZE),
        ([32, 32], [32, 32], 0, CL_INVALID_WORK_GROUP_SIZE),
        ([512, 1], [512, 1], 0, CL_INVALID_WORK_ITEM_SIZE),
        ([4, 4], [2, 2], 9, CL_SUCCESS),
    ] {
        let offset = [offset; 2];
        let [offset, size, group] = [&offset, &size, &group].map(|sides| sides.as_ptr());
        assert_eq!(
            cl!(clEnqueueNDRangeKernel(
                client.queue,
                kernel,
                2,
                offset,
                size,
                group,
                0,
                null(),
                null_mut()
            )),
            code
        );
    }
}

#[test]
fn a_transfer_stays_within_its_buffer() {
    let (client, mut host) = (Client::new(), [0u8; 16]);
    let (buffer, host) =
        (part(client.buffer(&[0u8; 256]), 0, 10).unwrap(), host.as_mut_ptr().cast());
    for (offset, size) in [(0, 11), (10, 1), (usize::MAX, 2), (2, usize::MAX), (0, 0)] {
        let read = cl!(clEnqueueReadBuffer(
            client.queue,
            buffer,
            1,
            offset,
            size,
            host,
            0,
            null(),
            null_mut()
        ));
        assert_eq!(read, CL_INVALID_VALUE);
    }
    assert_eq!(
        create!(clCreateBuffer(client.context, 0, usize::MAX, null_mut())),
        Err(CL_INVALID_BUFFER_SIZE)
    );
}

#[test]
fn what_the_driver_lacks_is_an_error() {
    let client = Client::new();
    assert_eq!(
        create!(clCreateImage(client.context, 0, null(), null(), null_mut())),
        Err(CL_INVALID_OPERATION)
    );
    assert_eq!(cl!(clGetHostTimer(client.device, null_mut())), CL_INVALID_OPERATION);
}
