//! What a reset of the GPU spoils, and what makes a buffer good again.

use std::time::Duration;

use vc4_runtime::__private::emulator_with;
use vc4_runtime::emulator::Options;
use vc4_runtime::{Atomics, Buffer, BufferSlice, Device, ErrorKind, Item, Target, qpu_kernel};

/// Never ends for 0.
#[qpu_kernel(checks = false)]
fn collatz_steps(item: Item, starts: &[u32], steps: &mut u32) {
    let (mut value, mut count) = (starts[item.index()], 0u32);
    while value != 1 {
        value = if value & 1 == 0 { value / 2 } else { 3 * value + 1 };
        count += 1;
    }
    *steps = count;
}

#[qpu_kernel(checks = false)]
fn stir(item: Item, rounds: u32, value: &mut u32) {
    let mut stirred = item.index() as u32;
    for round in 0..rounds {
        stirred = stirred.rotate_left(5) ^ round;
    }
    *value = stirred;
}

#[qpu_kernel(checks = false)]
fn increment(value: &mut u32) {
    *value += 1;
}

#[qpu_kernel(checks = false)]
fn invert(byte: &mut u8) {
    *byte = !*byte;
}

#[qpu_kernel(checks = false)]
fn set_odd(item: Item, value: &mut u32) {
    if item.index() & 1 == 1 {
        *value = 5;
    }
}

/// The atomic's result keeps it on the CPU.
#[qpu_kernel(checks = false, cpu(allow))]
fn take_tickets(counter: &Atomics<u32>, ticket: &mut u32) {
    *ticket = counter.fetch_add(0, 1);
}

fn impatient_gpu() -> Device {
    let time_limit = Some(Duration::from_millis(1));
    emulator_with(Target::Drm, Options { time_limit, ..Options::default() })
}

fn hang_into(gpu: &Device, mut output: &mut BufferSlice<u32>) {
    stir::launch(gpu, output.len(), 100_000, &mut output).unwrap();
}

/// Four elements whose error has been reported.
fn spoilt(gpu: &Device) -> Buffer<u32> {
    let mut buffer = gpu.upload(&[77; 4]).unwrap();
    hang_into(gpu, &mut buffer);
    assert_spoilt(&buffer);
    buffer
}

#[track_caller]
fn assert_spoilt(buffer: &BufferSlice<u32>) {
    assert_eq!(buffer.to_vec().map_err(|error| error.kind()), Err(ErrorKind::Reset));
}

#[test]
fn an_update_in_place_or_of_some_elements_mends_nothing() {
    let gpu = impatient_gpu();
    let mut buffer = spoilt(&gpu);
    let job = increment::launch(&gpu, 4, &mut buffer).unwrap();
    assert_eq!(job.wait().unwrap_err().kind(), ErrorKind::Reset);
    invert::launch(&gpu, 16, &mut buffer.cast_mut::<u8>().unwrap()).unwrap();
    set_odd::launch(&gpu, 4, &mut buffer).unwrap();
    assert_spoilt(&buffer.view(..1).unwrap());
    assert_eq!(buffer.map_mut().unwrap_err().kind(), ErrorKind::Reset);
}

#[test]
fn each_element_is_good_once_it_is_overwritten() {
    let gpu = impatient_gpu();
    let mut buffer = spoilt(&gpu);
    collatz_steps::launch(&gpu, 1, &gpu.upload(&[3]).unwrap(), &mut buffer).unwrap();
    assert_spoilt(&buffer);
    gpu.fill(&mut buffer.view_mut(1..2).unwrap(), 8).unwrap();
    assert_spoilt(&buffer);
    buffer.view_mut(2..3).unwrap().write(&[9]).unwrap();
    assert_spoilt(&buffer);
    assert_eq!(buffer.view(..3).unwrap().to_vec().unwrap(), [7, 8, 9]);
    gpu.copy(&gpu.upload(&[10]).unwrap(), &mut buffer.view_mut(3..).unwrap()).unwrap();
    assert_eq!(buffer.to_vec().unwrap(), [7, 8, 9, 10]);
}

#[test]
fn the_same_launch_on_good_input_mends_its_output() {
    let gpu = impatient_gpu();
    let mut buffer = spoilt(&gpu);
    collatz_steps::launch(&gpu, 4, &gpu.upload(&[3, 1, 5, 6]).unwrap(), &mut buffer).unwrap();
    assert_eq!(buffer.to_vec().unwrap(), [7, 0, 5, 8]);
}

#[test]
fn a_launch_on_the_cpu_spoils_and_mends_as_any_other() {
    let gpu = impatient_gpu();
    let mut tickets = gpu.zeros(4).unwrap();
    let job = take_tickets::launch(&gpu, 4, &mut spoilt(&gpu), &mut tickets).unwrap();
    assert_eq!(job.wait().unwrap_err().kind(), ErrorKind::Reset);
    assert_spoilt(&tickets);
    take_tickets::launch(&gpu, 3, &mut gpu.upload(&[5]).unwrap(), &mut tickets).unwrap();
    assert_eq!(tickets.view(..3).unwrap().to_vec().unwrap(), [5, 6, 7]);
    assert_spoilt(&tickets.view(3..).unwrap());
}

#[test]
fn a_reset_spoils_a_launch_that_meters_its_loops() {
    let gpu = impatient_gpu();
    let [zeros, mut steps] = [(); 2].map(|()| gpu.zeros::<u32>(4).unwrap());
    let job = collatz_steps::launch(&gpu, 4, &zeros, &mut steps).unwrap();
    assert_eq!(job.wait().unwrap_err().kind(), ErrorKind::Reset);
    assert_spoilt(&steps);
}

#[test]
fn only_a_copy_of_the_spoilt_part_is_spoilt() {
    let gpu = impatient_gpu();
    let [mut buffer, mut copy] = [8, 4].map(|len| gpu.upload(&vec![1u32; len]).unwrap());
    hang_into(&gpu, &mut buffer.view_mut(4..).unwrap());
    assert_spoilt(&buffer);
    gpu.copy(&buffer.view(1..5).unwrap(), &mut copy).unwrap();
    assert_spoilt(&copy);
    gpu.copy(&buffer.view(..4).unwrap(), &mut copy).unwrap();
    assert_eq!(copy.to_vec().unwrap(), [1; 4]);
}

#[test]
fn launches_that_a_reset_may_have_reordered_are_spoilt() {
    let gpu = impatient_gpu();
    let [mut hung, mut first, mut second] = [(); 3].map(|()| gpu.zeros::<u32>(4).unwrap());
    hang_into(&gpu, &mut hung);
    gpu.fill(&mut first, 1).unwrap();
    gpu.copy(&first, &mut second).unwrap();
    assert_spoilt(&second);

    // The fill, which ran last, is over too.
    first.write(&[2; 4]).unwrap();
    gpu.copy(&first, &mut second).unwrap();
    assert_eq!(second.to_vec().unwrap(), [2; 4]);
}

#[test]
fn a_long_chain_of_launches_leaves_binner_slots_free() {
    let gpu = impatient_gpu();
    let mut buffer = gpu.zeros::<u32>(4).unwrap();
    for _ in 0..100 {
        increment::launch(&gpu, 4, &mut buffer).unwrap();
    }
    assert_eq!(buffer.to_vec().unwrap(), [100; 4]);
}
