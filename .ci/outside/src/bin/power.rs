//! A kernel that computes with a type of `vc4-ops`, followed by one of its operations.

#![forbid(unsafe_code)]
#![deny(warnings, clippy::pedantic)]

use vc4_ops::Complex;
use vc4_runtime::{Device, Item, qpu_kernel};

#[qpu_kernel]
fn powers(item: Item, signal: &[Complex], power: &mut f32) {
    *power = signal[item.x()].norm_sqr();
}

fn main() -> vc4_runtime::Result<()> {
    let gpu = Device::open_or_emulate()?;
    let (signal, mut each) = (gpu.upload(&vec![Complex::new(3.0, 4.0); 4000])?, gpu.zeros(4000)?);
    powers::launch(&gpu, 4000, &signal, &mut each)?;
    assert!((vc4_ops::sum(&gpu, &each)? - 100_000.0).abs() < 0.5);
    Ok(())
}
