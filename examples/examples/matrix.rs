//! A matrix product, with an item for each element of the result.

use vc4_examples::dot;
use vc4_runtime::{Device, Item, Result, qpu_kernel};

/// `a` has `depth` columns, and `b` has `depth` rows. The range is the size of the result.
#[qpu_kernel]
fn multiply(item: Item, depth: usize, a: &[f32], b: &[f32], c: &mut f32) {
    *c = dot(depth, |k| a[item.y() * depth + k], |k| b[k * item.width() + item.x()]);
}

fn product(gpu: &Device, a: &[f32], b: &[f32], depth: usize) -> Result<Vec<f32>> {
    let (rows, columns) = (a.len() / depth, b.len() / depth);
    let mut c = gpu.zeros(rows * columns)?;
    multiply::launch(gpu, [columns, rows], depth, &gpu.upload(a)?, &gpu.upload(b)?, &mut c)?;
    c.to_vec()
}

fn main() -> Result<()> {
    let (gpu, size) = (Device::open_or_emulate()?, 96);
    let a: Vec<f32> = (0..size * size).map(|at| (at % 7) as f32).collect();
    let trace: f32 = product(&gpu, &a, &a, size)?.into_iter().step_by(size + 1).sum();
    println!("Squared a {size} x {size} matrix on {gpu}. The trace is {trace}.");
    Ok(())
}

#[test]
fn a_small_product_is_right() -> Result<()> {
    use vc4_runtime::Target;
    let (a, b) = ([1.0, 2.0, 3.0, 4.0, 5.0, 6.0], [7.0, 8.0, 9.0, 10.0, 11.0, 12.0]);
    for gpu in [Device::emulator(Target::Drm), Device::emulator(Target::Firmware), Device::cpu()] {
        assert_eq!(product(&gpu, &a, &b, 3)?, [58.0, 64.0, 139.0, 154.0], "{gpu}");
    }
    Ok(())
}
