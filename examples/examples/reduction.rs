//! Sums a buffer by folding it again and again, with one launch for each fold and no barrier.

use vc4_runtime::{Buffer, Device, Item, Result, qpu_kernel};

/// Each launch makes the buffer this many times shorter.
const FOLD: usize = 64;

/// Neighbouring items read neighbouring words, which is what the caches like.
#[qpu_kernel]
fn fold(item: Item, values: &[u32], sum: &mut u32) {
    let mut total = 0u32;
    for index in (item.index()..values.len()).step_by(item.width()) {
        total = total.wrapping_add(values[index]);
    }
    *sum = total;
}

fn sum(gpu: &Device, mut values: Buffer<u32>) -> Result<u32> {
    // The last few are not worth a launch.
    while values.len() > FOLD {
        let mut sums = gpu.zeros(values.len().div_ceil(FOLD))?;
        fold::launch(gpu, sums.len(), &values, &mut sums)?;
        values = sums;
    }
    Ok(values.to_vec()?.into_iter().fold(0, u32::wrapping_add))
}

fn main() -> Result<()> {
    let gpu = Device::open_or_emulate()?;
    let total = sum(&gpu, gpu.upload(&(1..=90_000).collect::<Vec<u32>>())?)?;
    println!("On {gpu}, the numbers from 1 to 90,000 add up to {total}.");
    Ok(())
}

#[test]
fn sums_follow_the_formula() -> Result<()> {
    use vc4_runtime::Target;
    for gpu in [Device::emulator(Target::Drm), Device::emulator(Target::Firmware), Device::cpu()] {
        for last in [0, 65, 10_001] {
            assert_eq!(
                sum(&gpu, gpu.upload(&(1..=last).collect::<Vec<u32>>())?)?,
                last * (last + 1) / 2,
                "{gpu}"
            );
        }
    }
    Ok(())
}
