//! Sums.

use vc4_runtime::{BufferSlice, Device, Result, qpu_module};

/// Each launch makes the buffer this many times shorter.
const FOLD: usize = 64;

// The operation has checked the shapes, so a launch has no checks to wait for.
#[qpu_module(checks = false, cpu(deny))]
mod kernels {
    use vc4_runtime::{Item, qpu_kernel};

    #[qpu_kernel]
    pub fn fold(item: Item, values: &[f32], sum: &mut f32) {
        *sum = (item.index()..values.len()).step_by(item.width()).map(|at| values[at]).sum();
    }
}

/// The sum of `values`. It waits for the GPU.
///
/// # Errors
///
/// If the GPU fails, or its memory is used up.
pub fn sum(gpu: &Device, values: &BufferSlice<f32>) -> Result<f32> {
    if values.len() <= FOLD {
        return Ok(values.to_vec()?.into_iter().sum());
    }
    let mut sums = gpu.zeros(values.len().div_ceil(FOLD))?;
    kernels::fold::launch(gpu, sums.len(), values, &mut sums)?;
    sum(gpu, &sums)
}
