//! Repeats launches, and the life of each kind of object, and counts the memory and threads left.
//!
//! `VC4_CYCLES` sets how many lives; there are ten times as many launches. The emulator's GPU memory
//! is on the heap, so it is counted too.

#![cfg(target_os = "linux")]

#[macro_use]
#[allow(dead_code)]
#[path = "api/client.rs"]
mod client;

use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use client::*;

const TEXT: &str = "kernel void k(global int *a) { *a += 1; }";
/// Pools and queues keep room for the most that they have held, which varies a little.
const SLACK_BYTES: usize = 4096;

struct Counting;
static LIVE_BYTES: AtomicUsize = AtomicUsize::new(0);
#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: it only counts what the system's allocator does.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LIVE_BYTES.fetch_add(layout.size(), Relaxed);
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        LIVE_BYTES.fetch_sub(layout.size(), Relaxed);
        unsafe { System.dealloc(pointer, layout) }
    }
}

fn threads() -> usize {
    std::fs::read_dir("/proc/self/task").unwrap().count()
}

/// The bytes in use after `work`, once the threads of its queues have ended.
fn bytes_after(work: impl FnOnce()) -> usize {
    let before = threads();
    work();
    let start = Instant::now();
    while threads() > before {
        assert!(start.elapsed() < Duration::from_secs(60), "a thread is left");
        std::thread::sleep(Duration::from_millis(1));
    }
    LIVE_BYTES.load(Relaxed)
}

fn launches(count: usize) {
    let client = Client::new();
    let (kernel, buffer) = (client.kernel(TEXT), client.buffer(&[0u32]));
    for _ in 0..count {
        ok!(clReleaseEvent(client.launch(kernel, 1, &[buffer])));
    }
    assert_eq!(client.read::<u32>(buffer), [count as u32]);
    ok!(clReleaseKernel(kernel));
    ok!(clReleaseMemObject(buffer));
}

fn one_of_each() {
    let client = Client::new();
    let (kernel, whole) = (client.kernel(TEXT), client.buffer(&[0u8; 256]));
    let (half, gate) =
        (part(whole, 128, 128).unwrap(), create!(clCreateUserEvent(client.context)).unwrap());
    let (queue, mut event) = (client.queue, null_mut());
    let mapped =
        create!(clEnqueueMapBuffer(queue, half, 0, CL_MAP_WRITE, 0, 64, 1, &gate, &mut event))
            .unwrap();
    ok!(clEnqueueUnmapMemObject(queue, half, mapped, 0, null(), null_mut()));
    ok!(clSetUserEventStatus(gate, CL_COMPLETE));
    ok!(clReleaseEvent(client.launch(kernel, 1, &[half])));
    ok!(clFinish(queue));
    ok!(clReleaseKernel(kernel));
    [gate, event].into_iter().for_each(|event| ok!(clReleaseEvent(event)));
    [whole, half].into_iter().for_each(|buffer| ok!(clReleaseMemObject(buffer)));
}

#[test]
fn nothing_is_left() {
    // SAFETY: this is the only test, and it has started no thread.
    unsafe { std::env::remove_var("VC4_DUMP_JOBS") };
    let cycles: usize = std::env::var("VC4_CYCLES").map_or(200, |cycles| cycles.parse().unwrap());
    let work = |cycles| {
        launches(10 * cycles);
        (0..cycles).for_each(|_| one_of_each());
    };
    let before = bytes_after(|| work(50));
    let after = bytes_after(|| work(cycles));
    println!("{before} bytes before {cycles} cycles, and {after} after");
    assert!(after <= before + SLACK_BYTES, "{before} bytes became {after}");
}
