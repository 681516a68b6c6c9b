//! What `floats(exact)` costs a kernel that waits for memory.

use vc4_runtime::{Device, Item, Result, Stats, qpu_kernel};

const ITEMS: usize = 1 << 20;

#[qpu_kernel(floats(exact), checks = false)]
fn exact(item: Item, a: f32, x: &[f32], y: &mut f32) {
    *y += a * x[item.index()];
}

#[qpu_kernel(floats(native), checks = false)]
fn native(item: Item, a: f32, x: &[f32], y: &mut f32) {
    *y += a * x[item.index()];
}

pub fn run(device: &Device, is_exact: bool) -> Result<Stats> {
    let (x, mut y) = (device.upload(&vec![2.0; ITEMS])?, device.upload(&vec![0.5; ITEMS])?);
    let job = if is_exact {
        exact::launch(device, ITEMS, 2.5, &x, &mut y)?
    } else {
        native::launch(device, ITEMS, 2.5, &x, &mut y)?
    };
    assert!(y.to_vec()?.iter().all(|&sum| sum == 5.5), "a sum is wrong");
    job.wait()
}
