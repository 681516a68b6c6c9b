//! A product of two 256 x 256 matrices in the Rust subset, as in a textbook and blocked by hand.

use vc4_runtime::{Device, Result, Stats, qpu_module};
use vc4_tests::Random;

const SIZE: usize = 256;
pub const FLOPS: f64 = 2.0 * (SIZE * SIZE * SIZE) as f64;

#[qpu_module(checks = false)]
mod kernels {
    use vc4_runtime::{Item, Scatter, qpu_kernel};

    pub const ROWS: usize = 16;
    const STEP: usize = 8;

    #[qpu_kernel]
    pub fn textbook(item: Item, depth: usize, a: &[f32], b: &[f32], c: &mut f32) {
        let mut sum = 0.0;
        for k in 0..depth {
            sum += a[item.y() * depth + k] * b[k * item.width() + item.x()];
        }
        *c = sum;
    }

    /// An item computes `ROWS` rows of one column. It keeps a piece of its column of `b` in
    /// registers, and all 16 items of a QPU read the same words of `a`.
    #[qpu_kernel(targets(firmware))]
    pub fn blocked(item: Item, depth: usize, a: &[f32], b: &[f32], c: &Scatter<f32>) {
        let (top, width) = (item.y() * ROWS, item.width());
        let mut sums = [0.0f32; ROWS];
        for step in 0..depth / STEP {
            let mut column = [0.0f32; STEP];
            for k in 0..STEP {
                column[k] = b[(step * STEP + k) * width + item.x()];
            }
            for row in 0..ROWS {
                for k in 0..STEP {
                    sums[row] += a[(top + row) * depth + step * STEP + k] * column[k];
                }
            }
        }
        for (row, &sum) in sums.iter().enumerate() {
            c.store((top + row) * width + item.x(), sum);
        }
    }
}

pub fn run(device: &Device, blocked: bool) -> Result<Stats> {
    // Small integers, so that every product and sum is exact.
    let mut random = Random::new(0);
    let [a, b] =
        [(); 2].map(|()| (0..SIZE * SIZE).map(|_| random.below(16) as f32).collect::<Vec<_>>());
    let (on_a, on_b, mut c) =
        (device.upload(&a)?, device.upload(&b)?, device.zeros::<f32>(SIZE * SIZE)?);
    let job = if blocked {
        kernels::blocked::launch(device, [SIZE, SIZE / kernels::ROWS], SIZE, &on_a, &on_b, &mut c)?
    } else {
        kernels::textbook::launch(device, [SIZE, SIZE], SIZE, &on_a, &on_b, &mut c)?
    };
    let element = |at: usize| {
        (0..SIZE).map(|k| a[at / SIZE * SIZE + k] * b[k * SIZE + at % SIZE]).sum::<f32>()
    };
    assert!(c.to_vec()?.into_iter().eq((0..SIZE * SIZE).map(element)), "the product is wrong");
    job.wait()
}
