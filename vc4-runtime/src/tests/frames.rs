//! The DRM job builder, on the emulator.

use std::time::Duration;

use super::assert_fails;
use super::programs::{draw, drm};
use crate::device::emulated::emulator_with;
use crate::emulator::Options;
use crate::gpu::drm::{Background, Frame, Samples, Window};
use crate::{Buffer, Device, ErrorKind, Target};

fn counting(device: &Device, len: u32) -> Buffer<u32> {
    device.upload(&Vec::from_iter(0..len)).unwrap()
}

#[test]
fn every_pixel_of_a_frame_is_shaded() {
    let sizes = [[4, 1], [64, 64], [68, 65], [1024, 3], [4, 1024]];
    for (seed, [width, height]) in (0..).zip(sizes) {
        let device = Device::emulator_with_seed(Target::Drm, seed);
        let (input, output) =
            (counting(&device, width * height), counting(&device, width * height));
        let stats =
            draw(&device, &input, &output, [width, height], |_| {}).unwrap().wait().unwrap();
        assert_eq!(output.to_vec().unwrap(), Vec::from_iter(1..=width * height));
        assert_eq!(stats.passes, 1);
        assert!(stats.counters.unwrap().quads_written >= u64::from(width * height / 4));
    }
}

#[test]
fn pixels_outside_the_window_are_kept_or_cleared() {
    const OLD: u32 = 0xdead_beef;
    let (width, height, skipped) = (200, 140, 4);
    let window = Window { x: 65, y: 67, width: 70, height: 3 };
    for (background, outside) in [(Background::Keep, OLD), (Background::Clear, 0)] {
        let device = Device::emulator(Target::Drm);
        let input = counting(&device, width * height);
        let output = device.upload(&vec![OLD; input.len() + 2 * skipped]).unwrap();
        let adjust = |frame: &mut Frame| (frame.window, frame.background) = (window, background);
        draw(&device, &input, &output.view(skipped..).unwrap(), [width, height], adjust).unwrap();

        let inside = |i: &u32| (65..135).contains(&(i % width)) && (67..70).contains(&(i / width));
        let pixels = (0..width * height).map(|i| if inside(&i) { i + 1 } else { outside });
        let expected: Vec<u32> = [OLD; 4].into_iter().chain(pixels).chain([OLD; 4]).collect();
        assert!(output.to_vec().unwrap() == expected, "{background:?}");
    }
}

#[test]
fn samples_outside_the_window_are_kept_or_cleared() {
    const OLD: u32 = 0xdead_beef;
    for (background, outside) in [(Background::Keep, OLD), (Background::Clear, 0)] {
        let device = Device::emulator(Target::Drm);
        let (input, output) =
            (counting(&device, 64 * 64), device.upload(&[OLD; 4 * 4096 + 8]).unwrap());
        let adjust = |frame: &mut Frame| {
            (frame.samples, frame.background) = (Samples::Four, background);
            frame.window = Window { x: 34, y: 32, width: 2, height: 2 };
        };
        draw(&device, &input, &output.view(4..).unwrap(), [64, 64], adjust).unwrap();

        // The second quad of the fourth tile.
        let mut expected = [&[OLD; 4][..], &[outside; 4 * 4096], &[OLD; 4]].concat();
        let quad = [32 * 64 + 35, 32 * 64 + 36, 33 * 64 + 35, 33 * 64 + 36];
        expected[4 + 3 * 4096 + 16..][..16].copy_from_slice([quad; 4].as_flattened());
        assert!(output.to_vec().unwrap() == expected, "{background:?}");
    }
}

#[test]
fn a_reset_spoils_a_frame_of_samples() {
    let time_limit = Some(Duration::from_micros(3));
    let device = emulator_with(Target::Drm, Options { time_limit, ..Options::default() });
    let (input, output) = (counting(&device, 1024), counting(&device, 4096));
    let job = draw(&device, &input, &output, [32, 32], |frame| frame.samples = Samples::Four);
    assert_fails(job.unwrap().wait(), ErrorKind::Reset, "reset");
    assert_fails(output.to_vec(), ErrorKind::Reset, "reset");
}

#[test]
fn a_buffer_that_is_both_input_and_output_is_listed_once() {
    let device = Device::emulator(Target::Drm);
    let buffer = counting(&device, 64);
    for _ in 0..200 {
        draw(&device, &buffer, &buffer, [8, 8], |_| {}).unwrap();
    }
    assert_eq!(buffer.to_vec().unwrap(), Vec::from_iter(200..264));
}

#[test]
fn an_empty_window_is_never_sent() {
    let device = Device::emulator(Target::Drm);
    let buffer = counting(&device, 64);
    let job = draw(&device, &buffer, &buffer, [8, 8], |frame| frame.window.height = 0).unwrap();
    assert_eq!(job.wait().unwrap().passes, 0);
}

#[test]
fn what_linux_overlooks_is_refused() {
    let device = Device::emulator(Target::Drm);
    let buffer = counting(&device, 1024);
    let refused = |text, adjust: fn(&mut Frame)| {
        let result = draw(&device, &buffer, &buffer, [32, 32], adjust);
        assert_fails(result, ErrorKind::InvalidProgram, text);
    };
    refused("2 uniforms for a shader with 3", |frame| frame.uniforms = &[0, 0]);
    refused("0 buffers for a shader with 1 loads", |frame| frame.loads = &[]);
    refused("not a multiple of 16", |frame| frame.offset = 4);
    refused("past the end of its buffer", |frame| frame.offset = 16);
    refused("past the end of its buffer", |frame| frame.offset = !15);
    refused("not a multiple of 4", |frame| frame.width = 30);
    refused("a frame of 2048 × 32", |frame| frame.width = 2048);
    refused("past the end of its buffer", |frame| frame.samples = Samples::Four);
    refused("not whole tiles", |frame| (frame.samples, frame.height) = (Samples::Four, 8));
    refused("outside its frame", |frame| frame.window.x = 1);
    refused("outside its frame", |frame| frame.window.y = u32::MAX);
    assert_fails(drm(&device).shader(&[0; 4]), ErrorKind::InvalidProgram, "unsound");
    assert_eq!(buffer.to_vec().unwrap(), Vec::from_iter(0..1024));
}
