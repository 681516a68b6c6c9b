//! One buffer as several arguments, and other pointers that only a host program can give.

use std::ptr::null_mut;

use crate::client::*;

fn counting(len: i32) -> Vec<i32> {
    (0..len).collect()
}

#[test]
fn an_item_reads_through_one_argument_what_it_stored_through_another() {
    let client = Client::new();
    let kernel = client.kernel(
        "kernel void k(global const int *in, global int *out) {
            int i = get_global_id(0);
            out[i] = in[i] + 1;
            out[i] = in[i] * 2 + (in == out);
        }",
    );
    let [shared, apart] = [(); 2].map(|()| client.buffer(&counting(40)));
    client.launch(kernel, 40, &[shared, shared]);
    assert_eq!(client.read::<i32>(shared), Vec::from_iter((0..40).map(|i| 2 * i + 3)));
    client.launch(kernel, 40, &[shared, apart]);
    assert_eq!(client.read::<i32>(apart), Vec::from_iter((0..40).map(|i| 4 * i + 6)));
}

#[test]
fn sub_buffers_of_one_buffer_may_overlap_or_lie_apart() {
    let client = Client::new();
    let kernel = client.kernel(
        "kernel void k(global int *a, global const int *b, global int *c) {
            int i = get_global_id(0);
            a[i + 32] = 1000 + i;
            c[i] = b[i];
        }",
    );
    for [a, b, c] in [[0, 32, 96], [64, 96, 0], [32, 0, 128], [0, 64, 64]] {
        let (whole, mut expected) = (client.buffer(&counting(192)), counting(192));
        client.launch(kernel, 32, &[a, b, c].map(|word| part(whole, 4 * word, 256).unwrap()));
        for i in 0..32 {
            expected[a + i + 32] = 1000 + i as i32;
            expected[c + i] = expected[b + i];
        }
        assert_eq!(client.read::<i32>(whole), expected, "{a} {b} {c}");
    }
}

#[test]
fn a_group_reverses_a_buffer_in_place_through_local_memory() {
    let client = Client::new();
    let kernel = client.kernel(
        "kernel void k(global const uchar *in, global int *out) {
            local int tile[16];
            int l = get_local_id(0);
            tile[l] = ((global const int *)in)[l];
            barrier(CLK_LOCAL_MEM_FENCE);
            out[l] = tile[15 - l];
        }",
    );
    let buffer = client.buffer(&counting(16));
    client.launch(kernel, 16, &[buffer, buffer]);
    assert_eq!(client.read::<i32>(buffer), Vec::from_iter((0..16).rev()));
}

#[test]
fn a_null_buffer_is_a_null_pointer() {
    let client = Client::new();
    let kernel = client
        .kernel("kernel void k(global int *out, global const int *in) { *out = in ? *in : -1; }");
    let out = client.buffer(&[0]);
    for (given, expected) in [(null_mut(), -1), (client.buffer(&[7]), 7)] {
        client.launch(kernel, 1, &[out, given]);
        assert_eq!(client.read::<i32>(out), [expected]);
    }
}

#[test]
fn a_cast_may_remove_const() {
    let client = Client::new();
    let kernel = client.kernel(
        "kernel void k(global const int *a, global const int *b) {
            *(global int *)a = 5;
            ((global int *)a)[1] = *b;
        }",
    );
    let buffer = client.buffer(&[0, 0]);
    client.launch(kernel, 1, &[buffer, buffer]);
    assert_eq!(client.read::<i32>(buffer), [5, 5]);
}
