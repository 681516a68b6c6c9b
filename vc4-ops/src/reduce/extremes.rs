//! The least and the greatest element, and where they are.

use vc4_runtime::{BufferSlice, Device, Result, qpu_module};

use self::kernels::RUN;
use super::READ_BACK;
use crate::element::Element;
use crate::element::sealed::Kind;

#[qpu_module(checks = false, cpu(deny))]
mod kernels {
    use vc4_runtime::{Item, qpu_kernel};

    /// The neighbouring words that an item reads in one round.
    pub const RUN: usize = 8;
    const INFINITY: i32 = 0x7f80_0000;

    /// A number that is less for the word to prefer. Both zeros get the same, and NaN the greatest.
    fn rank(word: i32, is_float: bool, flip: i32) -> i32 {
        let magnitude = word & i32::MAX;
        let ordered = if is_float && word < 0 { -magnitude } else { word };
        if is_float && magnitude > INFINITY { i32::MAX } else { ordered ^ flip }
    }

    /// The least rank in every so-manyth run, and its first place. With four words a pixel, a batch
    /// would read more lines at once than the caches hold.
    #[qpu_kernel(disable("four-words"))]
    pub fn least(item: Item, is_float: bool, flip: i32, words: &[i32], best: &mut [i32; 2]) {
        let (first, jump) = (item.x() * RUN, item.width() * RUN);
        let (mut least, mut place) = (i32::MAX, first);
        for round in 0..words.len().div_ceil(jump) {
            for nth in 0..RUN {
                let at = (first + round * jump + nth).min(words.len() - 1);
                let rank = rank(words[at], is_float, flip);
                place = if rank < least { at } else { place };
                least = least.min(rank);
            }
        }
        *best = [least, place as i32];
    }
}

/// The least of `values`, for which it waits. It is NaN only if they all are, and `None` if there
/// are none.
pub fn min<T: Element>(gpu: &Device, values: &BufferSlice<T>) -> Result<Option<T>> {
    argmin(gpu, values)?.map(|at| element(values, at)).transpose()
}

/// Like [`min`], for the greatest.
pub fn max<T: Element>(gpu: &Device, values: &BufferSlice<T>) -> Result<Option<T>> {
    argmax(gpu, values)?.map(|at| element(values, at)).transpose()
}

/// The first position of [`min`].
pub fn argmin<T: Element>(gpu: &Device, values: &BufferSlice<T>) -> Result<Option<usize>> {
    position(gpu, &values.cast()?, T::KIND, false)
}

/// The first position of [`max`].
pub fn argmax<T: Element>(gpu: &Device, values: &BufferSlice<T>) -> Result<Option<usize>> {
    position(gpu, &values.cast()?, T::KIND, true)
}

fn position(
    gpu: &Device,
    words: &BufferSlice<i32>,
    kind: Kind,
    wants_greatest: bool,
) -> Result<Option<usize>> {
    let sign = if kind == Kind::Unsigned { i32::MIN } else { 0 };
    let flip = if wants_greatest { !sign } else { sign };
    let mut candidates = gpu.zeros(words.len().div_ceil(4 * RUN).min(READ_BACK))?;
    kernels::least::launch(
        gpu,
        candidates.len(),
        kind == Kind::Float,
        flip,
        words,
        &mut candidates,
    )?;
    Ok(candidates.to_vec()?.into_iter().min().map(|[_, place]| place as usize))
}

fn element<T: Element>(values: &BufferSlice<T>, at: usize) -> Result<T> {
    Ok(values.view(at..=at)?.to_vec()?[0])
}
