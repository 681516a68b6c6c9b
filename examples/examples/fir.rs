//! A low-pass FIR filter that takes a whistle out of a low tone.

use std::f32::consts::{PI, TAU};

use vc4_examples::dot;
use vc4_runtime::{Device, Item, Result, qpu_kernel};

const SAMPLE_RATE: f32 = 48_000.0;
const TAPS: usize = 63;

/// Each item makes one output sample.
#[qpu_kernel]
fn fir(item: Item, taps: &[f32], signal: &[f32], out: &mut f32) {
    *out = dot(taps.len(), |k| taps[k], |k| signal[item.index() + k]);
}

/// A sinc under a Hamming window, with a gain of 1.
fn low_pass(cutoff: f32) -> Vec<f32> {
    let tap = |k: usize| {
        let phase = TAU * cutoff / SAMPLE_RATE * (k as f32 - (TAPS / 2) as f32);
        let window = 0.54 - 0.46 * (2.0 * PI * k as f32 / (TAPS - 1) as f32).cos();
        window * if phase == 0.0 { 1.0 } else { phase.sin() / phase }
    };
    let gain: f32 = (0..TAPS).map(tap).sum();
    (0..TAPS).map(|k| tap(k) / gain).collect()
}

fn tone(frequency: f32, sample: usize) -> f32 {
    (TAU * (frequency * sample as f32 / SAMPLE_RATE).fract()).sin()
}

/// How far the filtered mix ever is from the low tone alone.
fn worst_error(gpu: &Device, samples: usize) -> Result<f32> {
    let mix: Vec<f32> = (0..samples + TAPS - 1).map(|n| tone(300.0, n) + tone(9000.0, n)).collect();
    let mut filtered = gpu.zeros::<f32>(samples)?;
    fir::launch(gpu, samples, &gpu.upload(&low_pass(3000.0))?, &gpu.upload(&mix)?, &mut filtered)?;
    let errors = filtered
        .to_vec()?
        .into_iter()
        .zip(TAPS / 2..)
        .map(|(sample, n)| (sample - tone(300.0, n)).abs());
    Ok(errors.fold(0.0, f32::max))
}

fn main() -> Result<()> {
    let gpu = Device::open_or_emulate()?;
    let error = worst_error(&gpu, SAMPLE_RATE as usize)?;
    println!(
        "Filtered a second of sound on {gpu}. What is left of the whistle is below {error:.4}."
    );
    Ok(())
}

#[test]
fn only_the_low_tone_is_left() -> Result<()> {
    use vc4_runtime::Target;
    for gpu in [Device::emulator(Target::Drm), Device::emulator(Target::Firmware), Device::cpu()] {
        let error = worst_error(&gpu, 500)?;
        assert!(error < 0.01, "{gpu}: {error}");
    }
    Ok(())
}
