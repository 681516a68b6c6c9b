use num_complex::Complex32;
use rustfft::{FftDirection, FftPlanner};
use vc4_ops::{Fft, InverseRealFft, RealFft, fir};
use vc4_runtime::{Device, Result};

use crate::harness::{assert_close, assert_refused, floats, on_each_device};

/// What `rustfft` makes of interleaved parts, divided by `points` if it is the inverse.
fn oracle(parts: &[f32], points: usize, direction: FftDirection) -> Vec<f32> {
    let mut values = bytemuck::cast_slice::<_, Complex32>(parts).to_vec();
    let fft = FftPlanner::new().plan_fft(points, direction);
    values.chunks_mut(points).for_each(|signal| fft.process(signal));
    let divisor = if direction == FftDirection::Inverse { points as f32 } else { 1.0 };
    values.iter().flat_map(|value| [value.re / divisor, value.im / divisor]).collect()
}

fn root_mean_square(values: impl ExactSizeIterator<Item = f32>) -> f32 {
    let count = values.len().max(1) as f64;
    (values.map(|value| f64::from(value).powi(2)).sum::<f64>() / count).sqrt() as f32
}

/// The errors' root mean square may be 4 millionths of the parts', and no error over 20 millionths.
#[track_caller]
fn assert_transformed(got: &[f32], expected: &[f32], case: impl std::fmt::Debug) {
    let size = root_mean_square(expected.iter().copied());
    assert_close(got, expected, 2e-5 * size, &case);
    let error = root_mean_square(got.iter().zip(expected).map(|(got, expected)| got - expected));
    assert!(error <= 4e-6 * size, "{case:?}: the error is {error}, of {size}");
}

fn check_one_way(gpu: &Device, points: usize, batches: &[usize], way: FftDirection) -> Result<()> {
    let mut fft = match way {
        FftDirection::Forward => Fft::forward(gpu, points)?,
        FftDirection::Inverse => Fft::inverse(gpu, points)?,
    };
    for &signals in batches {
        let parts = floats(1, 2 * signals * points);
        let mut output = gpu.zeros::<f32>(parts.len())?;
        fft.run(&gpu.upload(&parts)?.cast()?, &mut output.cast_mut()?)?;
        assert_transformed(&output.to_vec()?, &oracle(&parts, points, way), (points, signals, way));
    }
    Ok(())
}

fn check_complex(gpu: &Device, points: usize, batches: &[usize]) -> Result<()> {
    check_one_way(gpu, points, batches, FftDirection::Forward)?;
    check_one_way(gpu, points, batches, FftDirection::Inverse)
}

fn check_real(gpu: &Device, points: usize, signals: usize) -> Result<()> {
    let (samples, bins) = (floats(2, signals * points), points / 2 + 1);
    let parts: Vec<_> = samples.iter().flat_map(|&sample| [sample, 0.0]).collect();
    let whole = oracle(&parts, points, FftDirection::Forward);
    let mut halves: Vec<_> =
        whole.chunks(2 * points).flat_map(|it| &it[..2 * bins]).copied().collect();

    // The samples start at an odd place.
    let (input, mut output) =
        (gpu.upload(&[&[0.0], &*samples].concat())?, gpu.zeros(signals * bins)?);
    RealFft::new(gpu, points)?.run(&input.view(1..)?, &mut output)?;
    assert_transformed(&output.cast()?.to_vec()?, &halves, ("real", points, signals));

    for spectrum in halves.chunks_mut(2 * bins) {
        (spectrum[1], spectrum[2 * bins - 1]) = (5.0, -9.0);
    }
    let mut output = gpu.zeros(samples.len())?;
    InverseRealFft::new(gpu, points)?.run(&gpu.upload(&halves)?.cast()?, &mut output)?;
    assert_transformed(&output.to_vec()?, &samples, ("inverse real", points, signals));
    Ok(())
}

#[test]
fn complex_transforms_match_rustfft() {
    on_each_device(|gpu| {
        check_complex(gpu, 64, &[0, 1, 17, 1])?;
        check_complex(gpu, 1024, &[11])?;
        [7, 8, 9, 11, 12, 13, 14]
            .into_iter()
            .try_for_each(|bits| check_complex(gpu, 1 << bits, &[2]))
    });
}

#[test]
fn real_transforms_match_rustfft() {
    on_each_device(|gpu| {
        let cases = [(64, 0), (64, 1), (128, 17), (256, 2), (4096, 3)];
        cases.into_iter().try_for_each(|(points, signals)| check_real(gpu, points, signals))
    });
}

#[test]
#[ignore = "slow"]
fn long_transforms_match_rustfft() {
    on_each_device(|gpu| {
        check_one_way(gpu, 1 << 15, &[1], FftDirection::Inverse)?;
        check_one_way(gpu, 1 << 16, &[1], FftDirection::Forward)?;
        check_one_way(gpu, 1 << 17, &[2], FftDirection::Inverse)?;
        check_real(gpu, 1 << 17, 1)
    });
}

#[test]
#[ignore = "slow"]
fn the_longest_transform_matches_rustfft() {
    on_each_device(|gpu| check_one_way(gpu, 1 << 20, &[1], FftDirection::Forward));
}

#[test]
fn filters_match_a_loop() {
    let cases = [(1, 0), (1, 1), (5, 3), (5, 5), (2, 18), (9, 1031), (131, 4099), (16_384, 16_400)];
    on_each_device(|gpu| {
        for (count, len) in cases {
            let (taps, signal) = (floats(1, count), floats(2, len));
            let dot = |window: &[f32]| {
                window.iter().rev().zip(&taps).map(|(a, b)| f64::from(a * b)).sum::<f64>() as f32
            };
            let expected: Vec<_> = signal.windows(count).map(dot).collect();
            let mut filtered = gpu.zeros(expected.len())?;
            fir(gpu, &gpu.upload(&taps)?, &gpu.upload(&signal)?, &mut filtered)?;
            assert_close(&filtered.to_vec()?, &expected, 1e-7 * (count as f32).powf(1.5), count);
        }
        Ok(())
    });
}

#[test]
fn wrong_shapes_are_named() -> Result<()> {
    let gpu = &Device::cpu();
    for points in [0, 32, 100, 1 << 21] {
        let problem =
            format!("`points` is {points}, but must be a power of two from 64 to 1048576");
        assert_refused(Fft::forward(gpu, points), &format!("Fft::forward: {problem}"));
        assert_refused(RealFft::new(gpu, points), &format!("RealFft::new: {problem}"));
    }
    assert_refused(
        Fft::inverse(gpu, 64)?.run(&gpu.zeros(65)?, &mut gpu.zeros(65)?),
        "Fft::run: `input` has 65 elements, but must have a multiple of 64",
    );
    assert_refused(
        RealFft::new(gpu, 64)?.run(&gpu.zeros(128)?, &mut gpu.zeros(64)?),
        "RealFft::run: `output` has 64 elements, but must have 2 x 33",
    );
    assert_refused(
        InverseRealFft::new(gpu, 64)?.run(&gpu.zeros(33)?, &mut gpu.zeros(66)?),
        "InverseRealFft::run: `output` has 66 elements, but must have 1 x 64",
    );
    assert_refused(
        fir(gpu, &gpu.zeros(0)?, &gpu.zeros(9)?, &mut gpu.zeros(9)?),
        "fir: `taps` has 0 elements, but must have 1 to 16384",
    );
    assert_refused(
        fir(gpu, &gpu.zeros(3)?, &gpu.zeros(9)?, &mut gpu.zeros(9)?),
        "fir: `filtered` has 9 elements, but must have 7",
    );
    Ok(())
}
