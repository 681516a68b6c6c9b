//! Softmax.

use vc4_runtime::{Buffer, BufferSlice, Device, Result, qpu_module};

use crate::shape::Operation;

/// Each launch makes the rows this many times shorter.
const FOLD: usize = 32;

#[qpu_module(checks = false, cpu(deny), floats(native))]
mod kernels {
    use vc4_runtime::{Item, qpu_kernel};

    /// Sums up a part of row `y` as its greatest score, and the sum of `exp(score - greatest)`.
    /// The row has `length` scores, or with `of_parts` that many such pairs.
    #[qpu_kernel]
    pub fn fold(item: Item, length: usize, of_parts: bool, rows: &[f32], part: &mut [f32; 2]) {
        let words: usize = if of_parts { 2 } else { 1 };
        let place = |nth: usize| nth * item.width() + item.x();
        let at = |nth: usize| (item.y() * length + place(nth).min(length - 1)) * words;
        let rounds = length.div_ceil(item.width());
        // It is finite, so that a score of minus infinity has a weight of 0.
        let most = (0..rounds).fold(f32::MIN, |most, nth| most.max(rows[at(nth)]));
        let mut sum = 0.0;
        for nth in 0..rounds {
            let weight = if of_parts { rows[at(nth) + 1] } else { 1.0 };
            let term = weight * (rows[at(nth)] - most).exp();
            sum += if place(nth) < length { term } else { 0.0 };
        }
        *part = [most, sum];
    }

    #[qpu_kernel]
    pub fn share(item: Item, scores: &[f32], wholes: &[[f32; 2]], probability: &mut f32) {
        let [most, sum] = wholes[item.y()];
        *probability = (scores[item.index()] - most).exp() / sum;
    }
}

/// Turns each row of `scores` into probabilities that add up to 1. A score of minus infinity
/// gives 0, provided that its row has a finite one.
///
/// # Errors
///
/// If a buffer is not `rows` x `classes`, or the GPU's memory is used up.
pub fn softmax(
    gpu: &Device,
    [rows, classes]: [usize; 2],
    scores: &BufferSlice<f32>,
    probabilities: &mut BufferSlice<f32>,
) -> Result<()> {
    let op = Operation("softmax");
    op.check("scores", scores, &[rows, classes])?;
    op.check("probabilities", probabilities, &[rows, classes])?;
    if scores.is_empty() {
        return Ok(());
    }
    let fold = |length: usize, of_parts, from: &BufferSlice<f32>| -> Result<Buffer<[f32; 2]>> {
        let range = [length.div_ceil(FOLD), rows];
        let mut parts = gpu.zeros(range[0] * rows)?;
        kernels::fold::launch(gpu, range, length, of_parts, from, &mut parts)?;
        Ok(parts)
    };
    let mut parts = fold(classes, false, scores)?;
    while parts.len() > rows {
        let shorter = fold(parts.len() / rows, true, &parts.cast()?)?;
        parts = shorter;
    }
    kernels::share::launch(gpu, [classes, rows], scores, &parts, probabilities)?;
    Ok(())
}
