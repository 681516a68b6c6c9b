//! Devices, inputs and comparisons that all the tests share.

use std::fmt::Debug;

use vc4_runtime::{Device, ErrorKind, Result, Target};

/// Runs `test` on every kind of device, and checks that a GPU left nothing to the CPU.
pub fn on_each_device(test: impl Fn(&Device) -> Result<()>) {
    for gpu in [Device::cpu(), Device::emulator(Target::Drm), Device::emulator(Target::Firmware)] {
        // The test harness shows this if the test fails.
        println!("on {gpu}");
        test(&gpu).unwrap();
        assert!(gpu.is_cpu() || !gpu.stats().unwrap().used_cpu(), "the CPU helped");
    }
}

/// Words that look random, and are the same for the same `seed`.
pub fn words(seed: u64, count: usize) -> Vec<u32> {
    let mut state = seed;
    let next = || {
        state =
            state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        ((state ^ state >> 29).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as u32
    };
    std::iter::repeat_with(next).take(count).collect()
}

/// The same for floats from -1 to 1.
pub fn floats(seed: u64, count: usize) -> Vec<f32> {
    words(seed, count).into_iter().map(|word| word.cast_signed() as f32 / 2f32.powi(31)).collect()
}

#[track_caller]
pub fn assert_close(got: &[f32], expected: &[f32], tolerance: f32, case: impl Debug) {
    assert_eq!(got.len(), expected.len(), "{case:?}");
    for (at, (got, expected)) in got.iter().zip(expected).enumerate() {
        assert!((got - expected).abs() <= tolerance, "{case:?}: [{at}] is {got}, not {expected}");
    }
}

/// Asserts that an operation refused its arguments with `message`.
#[track_caller]
pub fn assert_refused<T>(result: Result<T>, message: &str) {
    let Err(error) = result else { panic!("no error, where this was expected: {message}") };
    assert_eq!((error.kind(), &*error.to_string()), (ErrorKind::InvalidArgument, message));
}
