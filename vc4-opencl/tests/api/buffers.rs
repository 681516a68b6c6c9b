//! Transfers, mappings and sub-buffers.

use std::ptr::{null, null_mut};

use crate::client::*;

fn counting(bytes: usize) -> Vec<u8> {
    (0..bytes).map(|byte| (byte % 251) as u8).collect()
}

#[test]
fn copies_and_fills_touch_only_their_bytes() {
    let (client, mut expected) = (Client::new(), counting(5003));
    let (source, whole) = (client.buffer(&expected), client.buffer(&expected));
    let (queue, tail) = (client.queue, part(whole, 128, 4875).unwrap());
    ok!(clEnqueueCopyBuffer(queue, source, tail, 7, 2, 3001, 0, null(), null_mut()));
    expected.copy_within(7..3008, 130);
    ok!(clEnqueueCopyBuffer(queue, whole, tail, 1, 4000, 875, 0, null(), null_mut()));
    expected.copy_within(1..876, 4128);
    assert_eq!(client.read::<u8>(whole), expected);
    for size in [128, 64, 32, 16, 8, 4, 2, 1] {
        let pattern = counting(size + 3).split_off(3);
        let first = pattern.as_ptr().cast();
        ok!(clEnqueueFillBuffer(
            queue,
            tail,
            first,
            size,
            3 * size,
            9 * size,
            0,
            null(),
            null_mut()
        ));
        expected[128 + 3 * size..][..9 * size].copy_from_slice(&pattern.repeat(9));
    }
    assert_eq!(client.read::<u8>(whole), expected);
    let overlapping =
        cl!(clEnqueueCopyBuffer(queue, whole, tail, 120, 0, 9, 0, null(), null_mut()));
    assert_eq!(overlapping, CL_MEM_COPY_OVERLAP);
}

#[test]
fn rectangles_follow_the_pitches_of_each_side() {
    let (client, host, mut back) = (Client::new(), counting(100), [0u8; 8]);
    let (queue, [first, second]) = (client.queue, [(); 2].map(|()| client.buffer(&[0u8; 64])));
    let [size, zero, inside] = [&[2usize, 2, 2], &[0; 3], &[1; 3]].map(|triple| triple.as_ptr());
    let (from, into) = (host.as_ptr().cast(), back.as_mut_ptr().cast());
    ok!(clEnqueueWriteBufferRect(
        queue,
        first,
        0,
        zero,
        inside,
        size,
        3,
        9,
        10,
        30,
        from,
        0,
        null(),
        null_mut()
    ));
    ok!(clEnqueueCopyBufferRect(
        queue,
        first,
        second,
        zero,
        inside,
        size,
        3,
        9,
        4,
        16,
        0,
        null(),
        null_mut()
    ));
    ok!(clEnqueueReadBufferRect(
        queue,
        second,
        1,
        inside,
        zero,
        size,
        4,
        16,
        0,
        0,
        into,
        0,
        null(),
        null_mut()
    ));
    assert_eq!(back, [41, 42, 51, 52, 71, 72, 81, 82]);
    assert_eq!(client.read::<u8>(second)[20..27], [0, 41, 42, 0, 0, 51, 52]);
}

#[test]
fn a_mapping_shows_a_kernels_stores_and_takes_the_hosts() {
    let client = Client::new();
    let kernel = client.kernel("kernel void k(global int *a) { a[get_global_id(0)] += 1; }");
    let copied = CL_MEM_COPY_HOST_PTR;
    for flags in [CL_MEM_USE_HOST_PTR, copied, copied | CL_MEM_ALLOC_HOST_PTR] {
        let mut host = [5i32; 64];
        let whole =
            create!(clCreateBuffer(client.context, flags, 256, host.as_mut_ptr().cast())).unwrap();
        let half = part(whole, 128, 128).unwrap();
        client.launch(kernel, 32, &[half]);
        let access = CL_MAP_READ | CL_MAP_WRITE;
        let mapped =
            create!(clEnqueueMapBuffer(client.queue, half, 1, access, 4, 8, 0, null(), null_mut()))
                .unwrap();
        assert_eq!(mapped == (&raw mut host[33]).cast(), flags == CL_MEM_USE_HOST_PTR);
        assert_eq!(unsafe { mapped.cast::<[i32; 2]>().replace([7, 8]) }, [6, 6]);
        let unmap =
            || cl!(clEnqueueUnmapMemObject(client.queue, half, mapped, 0, null(), null_mut()));
        assert_eq!([unmap(), unmap()], [CL_SUCCESS, CL_INVALID_VALUE]);
        assert_eq!(client.read::<i32>(whole)[31..36], [5, 6, 7, 8, 6]);
    }
}

#[test]
fn vectors_work_in_a_sub_buffer_and_in_a_buffer_of_odd_length() {
    let client = Client::new();
    let kernel = client.kernel(
        "kernel void k(global long16 *wide, global uchar *bytes) {
            *wide += 1;
            vstore4(vload4(0, bytes + 1) + (uchar)1, 0, bytes + 7);
        }",
    );
    let (whole, bytes) = (client.buffer(&[u32::MAX as i64; 48]), client.buffer(&counting(11)));
    assert_eq!(part(whole, 64, 128), Err(CL_MISALIGNED_SUB_BUFFER_OFFSET));
    client.launch(kernel, 1, &[part(whole, 128, 128).unwrap(), bytes]);
    assert_eq!(
        client.read::<i64>(whole),
        [[(1 << 32) - 1; 16], [1 << 32; 16], [(1 << 32) - 1; 16]].concat()
    );
    assert_eq!(client.read::<u8>(bytes), [0, 1, 2, 3, 4, 5, 6, 2, 3, 4, 5]);
}

#[test]
fn a_buffer_is_destroyed_after_its_last_sub_buffer() {
    extern "C" fn count(_: cl_mem, calls: Handle) {
        unsafe { *calls.cast::<u32>() += 1 };
    }
    let (client, mut calls) = (Client::new(), 0u32);
    let whole = client.buffer(&[0u8; 256]);
    let half = part(whole, 0, 128).unwrap();
    ok!(clSetMemObjectDestructorCallback(whole, Some(count), (&raw mut calls).cast()));
    ok!(clReleaseMemObject(whole));
    assert_eq!(calls, 0);
    ok!(clReleaseMemObject(half));
    assert_eq!(calls, 1);
}
