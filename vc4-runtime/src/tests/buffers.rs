//! Buffers and views, from the host's side.

use super::programs::{ITEMS, increment};
use super::{TARGETS, assert_fails};
use crate::{Buffer, Device, ErrorKind, Job, Target, ViewMut};

#[test]
fn handles_can_cross_threads() {
    fn crosses(_: impl Send + Sync) {}
    let device = Device::emulator(Target::Drm);
    crosses(None::<(Buffer<f32>, ViewMut<f32>, Job)>);
    let sum: u32 = std::thread::scope(|scope| {
        let threads = [1, 2].map(|n| {
            let device = &device;
            scope.spawn(move || device.upload(&[n; 3]).unwrap())
        });
        threads.into_iter().flat_map(|thread| thread.join().unwrap().to_vec().unwrap()).sum()
    });
    assert_eq!(sum, 9);
}

#[test]
fn views_reach_only_their_own_elements() {
    for target in TARGETS {
        let mut buffer = Device::emulator(target).upload(b"abcdefgh").unwrap();
        buffer.view_mut(1..).unwrap().view_mut(2..=3).unwrap().write(b"XY").unwrap();
        buffer.view_mut(6..).unwrap().map_mut().unwrap()[1] = b'Z';
        assert_eq!(buffer.map().unwrap(), b"abcXYfgZ");
        assert_eq!(buffer.view(3..6).unwrap().to_vec().unwrap(), b"XYf");
        assert!(buffer.view(8..).unwrap().to_vec().unwrap().is_empty());
        assert_fails(buffer.view(4..9), ErrorKind::InvalidArgument, "4..9 is not within");
        assert_fails(buffer.view(9..), ErrorKind::InvalidArgument, "9..8 is not within");
        assert_fails(buffer.view(..=usize::MAX), ErrorKind::InvalidArgument, "is not within");
        assert_fails(buffer.write(b"short"), ErrorKind::InvalidArgument, "8 elements and 5");
    }
}

#[test]
fn casts_need_whole_aligned_elements() {
    let mut buffer = Device::emulator(Target::Drm).zeros::<u8>(12).unwrap();
    buffer.view_mut(4..8).unwrap().cast_mut::<f32>().unwrap().write(&[1.0]).unwrap();
    assert_eq!(buffer.cast::<u32>().unwrap().map().unwrap(), [0, 0x3f80_0000, 0]);
    assert_eq!(buffer.view(1..10).unwrap().cast::<[u8; 3]>().unwrap().len(), 3);

    let invalid = ErrorKind::InvalidArgument;
    assert_fails(buffer.cast::<u64>(), invalid, "12 bytes are not a whole number of `u64`");
    assert_fails(buffer.view(2..6).unwrap().cast::<[u8; 4]>(), invalid, "multiple of 4 bytes");
    assert_fails(buffer.view(4..).unwrap().cast::<u64>(), invalid, "multiple of 8 bytes");
    assert_fails(buffer.cast::<()>(), invalid, "size 0");
}

#[test]
fn absurd_sizes_are_refused() {
    for target in TARGETS {
        let device = Device::emulator(target);
        assert_fails(device.zeros::<u64>(usize::MAX), ErrorKind::OutOfMemory, "no buffer holds");
        assert_fails(device.zeros::<u8>(usize::MAX), ErrorKind::OutOfMemory, "at most");
        assert_fails(device.zeros::<u8>(1 << 30), ErrorKind::OutOfMemory, "at most");
        assert!(device.zeros::<u8>(0).unwrap().to_vec().unwrap().is_empty());
    }
}

#[test]
fn a_buffer_outlives_its_device() {
    for target in TARGETS {
        let device = Device::emulator(target);
        let mut output = device.zeros(ITEMS).unwrap();
        let job = increment(&device, &device.upload(&[6; ITEMS]).unwrap(), &mut output).unwrap();
        drop(device);
        assert_eq!(output.to_vec().unwrap(), [7; ITEMS]);
        assert!(job.wait().unwrap().modelled.unwrap().instructions > 0);
    }
}
