//! Counts of values by bin.

use std::ops::Range;

use vc4_runtime::{BufferSlice, Device, Result, qpu_module};

use self::kernels::OUTSIDE;
use crate::shape::Operation;

const BYTE_VALUES: usize = 256;

#[qpu_module(checks = false, cpu(deny))]
mod kernels {
    use vc4_runtime::{Atomics, Item, qpu_kernel};

    /// Stands for any bin that is not being counted.
    pub const OUTSIDE: u8 = u8::MAX;

    #[qpu_kernel]
    pub fn count(item: Item, values: &[u8], counts: &Atomics<u32>) {
        counts.fetch_add(usize::from(values[item.x()]), 1);
    }

    /// Each value's bin, counted from `first`.
    #[qpu_kernel]
    pub fn bins(item: Item, range: [f32; 3], first: u32, last: u32, values: &[f32], bin: &mut u8) {
        let ([low, high, scale], value) = (range, values[item.x()]);
        let own = (((value - low) * scale) as u32).min(last).wrapping_sub(first);
        *bin = if low <= value && value < high { own.min(OUTSIDE.into()) as u8 } else { OUTSIDE };
    }
}

/// Sets `counts[v]` to the number of `values` that equal `v`.
///
/// # Errors
///
/// Unless there are 256 counts.
pub fn histogram(
    gpu: &Device,
    values: &BufferSlice<u8>,
    counts: &mut BufferSlice<u32>,
) -> Result<()> {
    Operation("histogram").check("counts", counts, &[BYTE_VALUES])?;
    gpu.fill(counts, 0)?;
    kernels::count::launch(gpu, values.len(), values, counts)?;
    Ok(())
}

/// Cuts `range` into one equal bin for each of `counts`, and counts the `values` in each.
///
/// A value's bin is `(value - range.start) * (bins / width)` in the CPU's `f32` arithmetic, rounded
/// down. NaN and values outside the range are left out.
///
/// # Errors
///
/// If the range is empty or not finite, or too narrow for so many bins.
pub fn histogram_in(
    gpu: &Device,
    values: &BufferSlice<f32>,
    range: Range<f32>,
    counts: &mut BufferSlice<u32>,
) -> Result<()> {
    let bins = counts.len();
    let scale = bins as f32 / (range.end - range.start);
    if bins > 0 && !(scale.is_normal() && scale > 0.0) {
        let problem = format_args!("`range` is {range:?}, which cannot be cut into {bins} bins");
        return Err(Operation("histogram_in").error(problem));
    }
    let (mut bytes, mut some) = (gpu.zeros(values.len())?, gpu.zeros(BYTE_VALUES)?);
    for first in (0..bins).step_by(OUTSIDE.into()) {
        let (range, last) = ([range.start, range.end, scale], bins as u32 - 1);
        kernels::bins::launch(gpu, values.len(), range, first as u32, last, values, &mut bytes)?;
        histogram(gpu, &bytes, &mut some)?;
        let len = (bins - first).min(OUTSIDE.into());
        gpu.copy(&*some.view(..len)?, &mut *counts.view_mut(first..first + len)?)?;
    }
    Ok(())
}
