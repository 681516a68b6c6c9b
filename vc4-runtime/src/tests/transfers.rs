//! Copies and fills, against the same on the CPU.

use bytemuck::Pod;

use super::{TARGETS, assert_fails};
use crate::{Device, ErrorKind, Target};

fn noise(len: usize, seed: usize) -> Vec<u8> {
    (0..len).map(|i| ((i + seed) as u32).wrapping_mul(0x9e37_79b9).to_be_bytes()[0]).collect()
}

fn check_copy(device: &Device, from: usize, into: usize, len: usize) {
    let (source, mut expected) = (noise(from + len, 1), noise(into + len + 9, 77));
    let (input, mut output) = (device.upload(&source).unwrap(), device.upload(&expected).unwrap());
    let mut view = output.view_mut(into..into + len).unwrap();
    device.copy(&input.view(from..).unwrap(), &mut view).unwrap();
    expected[into..into + len].copy_from_slice(&source[from..]);
    assert!(output.to_vec().unwrap() == expected, "{device}: {len} bytes from {from} to {into}");
}

fn check_fill<T: Pod>(device: &Device, start: usize, len: usize) {
    let value: T = bytemuck::pod_read_unaligned(&noise(size_of::<T>(), 5));
    let mut expected = noise((start + len + 2) * size_of::<T>(), 9);
    let mut bytes = device.upload(&expected).unwrap();
    let mut elements = bytes.cast_mut::<T>().unwrap();
    device.fill(&mut elements.view_mut(start..start + len).unwrap(), value).unwrap();
    for element in expected.chunks_mut(size_of::<T>()).skip(start).take(len) {
        element.copy_from_slice(bytemuck::bytes_of(&value));
    }
    let size = size_of::<T>();
    assert!(bytes.to_vec().unwrap() == expected, "{device}: {len} of {size} bytes from {start}");
}

#[test]
fn a_copy_is_exact_at_every_alignment() {
    for target in TARGETS {
        for (seed, (from, into)) in (0..).zip((0..16).map(|n| (n % 4, 4089 + n / 4))) {
            let device = Device::emulator_with_seed(target, seed);
            for len in [0, 1, 2, 7, 1024, 5003] {
                check_copy(&device, from, into, len);
                check_copy(&device, into, from, len);
            }
        }
    }
}

#[test]
fn a_fill_repeats_an_element_of_any_size() {
    for device in TARGETS.map(Device::emulator) {
        for (start, len) in [(0, 0), (1, 1), (3, 6), (1365, 3001)] {
            check_fill::<u8>(&device, start, len);
            check_fill::<[u8; 3]>(&device, start, len);
            check_fill::<u32>(&device, start, len);
            check_fill::<[u16; 7]>(&device, start, len);
        }
        check_fill::<[u8; 4999]>(&device, 1, 5);
    }
}

#[test]
fn a_long_transfer_takes_several_passes() {
    for device in TARGETS.map(Device::emulator) {
        check_copy(&device, 1, 5, (4 << 20) + 3000);
        check_fill::<[u8; 3]>(&device, 1, 1_400_000);
    }
}

#[test]
fn the_gpu_does_the_work() {
    for device in TARGETS.map(Device::emulator) {
        let [mut first, mut second] = [(); 2].map(|()| device.zeros::<f32>(4096).unwrap());
        let jobs = [device.fill(&mut first, 1.5), device.copy(&first, &mut second)];
        assert_eq!(jobs.map(|job| job.unwrap().wait().unwrap().passes), [1, 1]);
        assert_eq!(second.to_vec().unwrap(), [1.5; 4096]);
    }
}

#[test]
fn buffers_must_match() {
    let [device, other] = [Target::Drm; 2].map(Device::emulator);
    let (mut ours, theirs) = (device.zeros::<u8>(4).unwrap(), other.zeros::<u8>(4).unwrap());
    let invalid = ErrorKind::InvalidArgument;
    assert_fails(device.copy(&theirs, &mut ours), invalid, "another device");
    assert_fails(other.fill(&mut ours, 0), invalid, "another device");
    assert_fails(device.copy(&device.zeros(5).unwrap(), &mut ours), invalid, "4 elements and 5");
}
