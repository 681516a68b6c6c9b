//! Filters with a finite impulse response.

use vc4_runtime::{BufferSlice, Device, Result, qpu_module};

use crate::shape::Operation;

/// An item takes a step for each tap, and may run only so long.
const MOST_TAPS: usize = 1 << 14;

#[qpu_module(checks = false, cpu(deny))]
mod kernels {
    use vc4_runtime::{Item, qpu_kernel};

    #[qpu_kernel]
    pub fn filter(item: Item, taps: &[f32], signal: &[f32], filtered: &mut f32) {
        let last = taps.len() - 1;
        *filtered = (0..taps.len()).map(|k| taps[last - k] * signal[item.x() + k]).sum();
    }
}

/// Convolves `signal` with `taps`, wherever all the taps meet a sample: `filtered[i]` is the sum of
/// `taps[k] * signal[i + taps.len() - 1 - k]`.
///
/// So `filtered` is shorter than `signal` by `taps.len() - 1`. To filter a stream, start each block
/// with that many samples of the one before, and the first block with zeros.
///
/// # Errors
///
/// Unless there are 1 to 16,384 taps, and `filtered` has that length.
pub fn fir(
    gpu: &Device,
    taps: &BufferSlice<f32>,
    signal: &BufferSlice<f32>,
    filtered: &mut BufferSlice<f32>,
) -> Result<()> {
    let (operation, count) = (Operation("fir"), taps.len());
    if !(1..=MOST_TAPS).contains(&count) {
        let problem = format!("`taps` has {count} elements, but must have 1 to {MOST_TAPS}");
        return Err(operation.error(problem));
    }
    operation.check("filtered", filtered, &[signal.len().saturating_sub(count - 1)])?;
    kernels::filter::launch(gpu, filtered.len(), taps, signal, filtered)?;
    Ok(())
}
