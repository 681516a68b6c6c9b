//! The product of two matrices.

use vc4_runtime::{BufferSlice, Device, Result, Target, qpu_module};

use self::kernels::{BAND, STEP};
use super::arrange::Matrix;
use crate::fold::Lines;

/// A longer sum is made in slabs, so that no item runs for too long.
const SLAB: usize = 4096;

#[qpu_module(checks = false, cpu(deny))]
mod kernels {
    use vc4_runtime::{Item, Scatter, qpu_kernel};

    /// A product takes its terms this many at a time.
    pub const STEP: usize = 8;
    /// The most sums that leave the registers for loading `b` a step ahead.
    pub const BAND: usize = 26;

    /// The compiler gives a pixel four rows, and has the pixels of a quad share their words of `a`.
    #[qpu_kernel(targets(drm))]
    pub fn elements(item: Item, steps: usize, a: &[f32], b: &[f32], c: &mut f32) {
        let mut sum = 0.0;
        for step in 0..steps {
            for nth in 0..STEP {
                let k = step * STEP + nth;
                sum += a[item.y() * steps * STEP + k] * b[k * item.width() + item.x()];
            }
        }
        *c = sum;
    }

    /// An item computes a column of a band of rows. `a` is cut into strips of `rows` by a step, so
    /// a band's step lies in one piece, and comes through the uniform stream.
    #[qpu_kernel(targets(firmware))]
    pub fn bands(item: Item, steps: usize, rows: usize, a: &[f32], b: &[f32], c: &Scatter<f32>) {
        let mut sums = [0.0f32; BAND];
        for step in 0..steps {
            let column: [f32; STEP] =
                core::array::from_fn(|nth| b[(step * STEP + nth) * item.width() + item.x()]);
            for (row, sum) in sums.iter_mut().enumerate() {
                let first = (step * rows + item.y() * BAND + row) * STEP;
                for (nth, factor) in column.iter().enumerate() {
                    *sum += a[first + nth] * factor;
                }
            }
        }
        for (row, &sum) in sums.iter().enumerate() {
            c.store((item.y() * BAND + row) * item.width() + item.x(), sum);
        }
    }
}

/// For whole matrices whose sizes agree.
pub fn multiply(gpu: &Device, a: Matrix, b: Matrix, c: &mut BufferSlice<f32>) -> Result<()> {
    let ([m, k], n) = (a.size, b.size[1]);
    if c.is_empty() || k == 0 {
        return gpu.fill(c, 0.0).map(drop);
    }
    if n == 1 {
        return a.times_vector(gpu, b.elements, c);
    }
    if m == 1 {
        return b.transposed().times_vector(gpu, a.elements, c);
    }
    if k <= SLAB {
        return multiply_slab(gpu, a, b, c);
    }
    let slabs = Lines { count: c.len(), len: k.div_ceil(SLAB), are_columns: true };
    let mut products = gpu.zeros(slabs.len.saturating_mul(c.len()))?;
    for slab in 0..slabs.len {
        let terms = slab * SLAB..k.min((slab + 1) * SLAB);
        let (a, b) = (a.transposed().rows(terms.clone()).transposed(), b.rows(terms));
        multiply_slab(gpu, a, b, &mut products.view_mut(slab * c.len()..(slab + 1) * c.len())?)?;
    }
    slabs.sums(gpu, &products, c)
}

fn multiply_slab(gpu: &Device, a: Matrix, b: Matrix, c: &mut BufferSlice<f32>) -> Result<()> {
    let ([m, k], n) = (a.size, b.size[1]);
    let steps = k.div_ceil(STEP);
    b.with_size(gpu, [steps * STEP, n], |b| match gpu.target() {
        Target::Firmware => in_bands(gpu, a, b, c),
        _ => a.with_size(gpu, [m, steps * STEP], |a| {
            kernels::elements::launch(gpu, [n, m], steps, a, b, c).map(drop)
        }),
    })
}

fn in_bands(gpu: &Device, a: Matrix, b: &BufferSlice<f32>, c: &mut BufferSlice<f32>) -> Result<()> {
    let [m, k] = a.size;
    let (n, steps, whole) = (c.len() / m, k.div_ceil(STEP), m / BAND);
    // With a power of two, all the steps of a band would fall in the same sets of the caches.
    let rows = (m.div_ceil(BAND) | 1) * BAND;
    let a = a.in_strips(gpu, [rows, STEP])?;
    kernels::bands::launch(gpu, [n, whole], steps, rows, &a, b, c)?;

    let mut rest = c.view_mut(whole * BAND * n..)?;
    if !rest.is_empty() {
        let (a, mut band) = (a.view(whole * BAND * STEP..)?, gpu.zeros(BAND * n)?);
        kernels::bands::launch(gpu, [n, 1], steps, rows, &a, b, &mut band)?;
        gpu.copy(&*band.view(..rest.len())?, &mut rest)?;
    }
    Ok(())
}
