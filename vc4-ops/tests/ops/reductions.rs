use vc4_ops::{argmax, argmin, dot, histogram, histogram_in, max, min, prefix_sum, sum};
use vc4_runtime::{Device, Result};

use crate::harness::{assert_close, assert_refused, floats, on_each_device, words};

/// Among them are primes, and one more than each block: a run, four runs, a scan's longest block,
/// what is read back, and four runs for each of the most items.
const LENGTHS: [usize; 11] = [0, 1, 2, 9, 33, 97, 513, 2048, 2049, 10_007, 65_537];

fn exact_sum(values: impl IntoIterator<Item = f32>) -> f32 {
    values.into_iter().map(f64::from).sum::<f64>() as f32
}

fn check_sums(gpu: &Device, len: usize) -> Result<()> {
    let (a, b, words) = (floats(1, len), floats(2, len), words(3, len));
    let (on_a, on_words) = (gpu.upload(&a)?, gpu.upload(&words)?);
    let tolerance = 2e-6 * (len as f32).sqrt();
    assert_close(&[sum(gpu, &on_a)?], &[exact_sum(a.clone())], tolerance, len);
    let products = a.iter().zip(&b).map(|(a, b)| a * b);
    assert_close(&[dot(gpu, &on_a, &gpu.upload(&b)?)?], &[exact_sum(products)], tolerance, len);
    let total = words.into_iter().fold(0, u32::wrapping_add);
    assert_eq!(sum(gpu, &on_words)?, total, "{len}");
    assert_eq!(sum(gpu, &on_words.cast::<i32>()?)?, total.cast_signed(), "{len}");
    Ok(())
}

#[test]
fn sums_match_a_loop() {
    on_each_device(|gpu| LENGTHS.into_iter().try_for_each(|len| check_sums(gpu, len)));
}

#[test]
#[ignore = "slow"]
fn sums_of_more_than_one_launch_match_a_loop() {
    on_each_device(|gpu| check_sums(gpu, (1 << 20) + 1));
}

/// A plain loop is out by 0.1% here, and by more where it rounds toward zero.
#[test]
fn float_sums_do_not_drift() {
    on_each_device(|gpu| {
        let values = gpu.upload(&vec![0.1f32; 200_000])?;
        assert_close(&[sum(gpu, &values)?], &[20_000.0], 0.02, "sum");
        let mut sums = gpu.zeros(20_000)?;
        prefix_sum(gpu, &values.view(..20_000)?, &mut sums)?;
        assert_close(&sums.to_vec()?[19_999..], &[2000.0], 0.002, "prefix_sum");
        Ok(())
    });
}

fn check_prefix_sums(gpu: &Device, len: usize) -> Result<()> {
    // The views start at odd places, and the elements around the output must stay.
    let (words, mut sums) = (words(1, len + 1), gpu.upload(&vec![7u32; len + 4])?);
    prefix_sum(gpu, &gpu.upload(&words)?.view(1..)?, &mut sums.view_mut(3..len + 3)?)?;
    let running = words[1..].iter().scan(0u32, |sum, &word| {
        *sum = sum.wrapping_add(word);
        Some(*sum)
    });
    assert!(sums.to_vec()?.into_iter().eq([7; 3].into_iter().chain(running).chain([7])), "{len}");
    Ok(())
}

#[test]
fn prefix_sums_match_a_loop() {
    on_each_device(|gpu| {
        LENGTHS.into_iter().try_for_each(|len| check_prefix_sums(gpu, len))?;
        let (values, mut sums) = (floats(2, 1031), gpu.zeros(1031)?);
        prefix_sum(gpu, &gpu.upload(&values)?, &mut sums)?;
        let expected: Vec<_> = (1..=1031).map(|end| exact_sum(values[..end].to_vec())).collect();
        assert_close(&sums.to_vec()?, &expected, 2e-5, "floats");
        Ok(())
    });
}

#[test]
#[ignore = "slow"]
fn prefix_sums_of_several_levels_match_a_loop() {
    on_each_device(|gpu| check_prefix_sums(gpu, (1 << 20) + 9));
}

fn check_extremes<T: vc4_ops::Element>(gpu: &Device, values: &[T]) -> Result<()> {
    let first = |is_better: fn(&T, &T) -> bool| {
        (0..values.len()).reduce(|best, at| match is_better(&values[at], &values[best]) {
            true => at,
            false => best,
        })
    };
    let (buffer, places) = (gpu.upload(values)?, [first(T::lt), first(T::gt)]);
    assert_eq!([argmin(gpu, &buffer)?, argmax(gpu, &buffer)?], places, "{}", values.len());
    if values.len() < 100 {
        assert_eq!([min(gpu, &buffer)?, max(gpu, &buffer)?], places.map(|at| Some(values[at?])));
    }
    Ok(())
}

#[test]
fn extremes_match_a_loop() {
    on_each_device(|gpu| {
        for len in LENGTHS {
            check_extremes(gpu, &floats(1, len))?;
            // With so few different values, the first of many must win.
            let words: Vec<_> = words(2, len.min(2049)).iter().map(|it| it & 0xc000_0003).collect();
            check_extremes(gpu, &words)?;
            check_extremes::<i32>(gpu, bytemuck::cast_slice(&words))?;
        }
        check_extremes(gpu, &Vec::from_iter(0..10_007u32))?;
        check_extremes(gpu, &[u32::MAX; 40])?;
        check_extremes(gpu, &[0, i32::MAX, i32::MIN])?;
        check_extremes(gpu, &[0.0, -0.0, 0.0])?;
        check_extremes(gpu, &[1.0, f32::NEG_INFINITY, 1e-40, f32::INFINITY])
    });
}

#[test]
fn extremes_pass_over_nan() {
    on_each_device(|gpu| {
        let values = gpu.upload(&[f32::NAN, -f32::NAN, 2.0, -3.0, f32::NAN])?;
        assert_eq!([min(gpu, &values)?, max(gpu, &values)?], [Some(-3.0), Some(2.0)]);
        assert!(max(gpu, &values.view(..2)?)?.is_some_and(f32::is_nan));
        Ok(())
    });
}

#[test]
fn histograms_match_a_loop() {
    on_each_device(|gpu| {
        let mut counts = gpu.upload(&[9; 256])?;
        for (start, len) in [(0, 0), (0, 1), (1, 3), (0, 33), (3, 1021), (0, 4097)] {
            let bytes: Vec<_> = words(1, start + len).iter().map(|&word| word as u8).collect();
            histogram(gpu, &gpu.upload(&bytes)?.view(start..)?, &mut counts)?;
            let mut expected = [0; 256];
            bytes[start..].iter().for_each(|&byte| expected[usize::from(byte)] += 1);
            assert_eq!(counts.to_vec()?, expected, "{len}");
        }
        Ok(())
    });
}

#[test]
fn histograms_of_floats_match_a_loop() {
    let (low, high) = (-0.5f32, 0.75f32);
    let mut values = floats(1, 500);
    values.extend([low, low.next_down(), high, high.next_down(), f32::NAN, f32::INFINITY, 0.0]);
    on_each_device(|gpu| {
        for bins in [0, 1, 10, 255, 256] {
            let (mut counts, mut expected) = (gpu.upload(&vec![9; bins])?, vec![0; bins]);
            histogram_in(gpu, &gpu.upload(&values)?, low..high, &mut counts)?;
            for value in values.iter().filter(|value| bins > 0 && (low..high).contains(value)) {
                let bin = ((value - low) * (bins as f32 / (high - low))) as usize;
                expected[bin.min(bins - 1)] += 1;
            }
            assert_eq!(counts.to_vec()?, expected, "{bins}");
        }
        Ok(())
    });
}

#[test]
fn wrong_shapes_are_named() -> Result<()> {
    let gpu = &Device::cpu();
    let (two, mut three, mut counts) = (gpu.zeros(2)?, gpu.zeros(3)?, gpu.zeros(4)?);
    assert_refused(dot(gpu, &two, &three), "dot: `b` has 3 elements, but must have 2");
    assert_refused(
        prefix_sum(gpu, &two, &mut three),
        "prefix_sum: `sums` has 3 elements, but must have 2",
    );
    assert_refused(
        histogram(gpu, &gpu.zeros(1)?, &mut counts),
        "histogram: `counts` has 4 elements, but must have 256",
    );
    for range in [1.0..1.0, 1.0..0.0, 0.0..f32::INFINITY, f32::NAN..1.0] {
        let message =
            format!("histogram_in: `range` is {range:?}, which cannot be cut into 4 bins");
        assert_refused(histogram_in(gpu, &two, range, &mut counts), &message);
    }
    Ok(())
}
