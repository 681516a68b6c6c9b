//! The small butterflies with which a long transform starts.

use vc4_runtime::{Buffer, BufferSlice, Device, Result, qpu_module};

use super::{Rows, SMALL_RADIX};
use crate::Complex;
use crate::signal::fft::Step;
use crate::signal::{Direction, Stage};

#[qpu_module(checks = false, cpu(deny), targets(drm))]
mod kernels {
    use vc4_runtime::{Item, qpu_kernel};

    use crate::Complex;
    use crate::signal::drm::small::{SMALL_RADIX, negated_if};

    /// An item computes word `x` of row `y`. A signal has `stride` butterflies, and a row `per_row`.
    #[qpu_kernel]
    pub fn start(
        item: Item,
        stride: usize,
        per_row: usize,
        is_inverse: bool,
        twiddles: &[Complex],
        from: &[Complex],
        into: &mut f32,
    ) {
        let (in_row, k) = (item.x() / (2 * SMALL_RADIX), item.x() / 2 % SMALL_RADIX);
        let of_all = item.y() * per_row + in_row.min(per_row - 1);
        let butterfly = of_all & (stride - 1);
        let input = |m: usize| from[(of_all - butterfly) * SMALL_RADIX + butterfly + m * stride];
        let (half, quarter) = (negated_if(k % 2 == 1, 1.0), negated_if(!is_inverse, 1.0));
        let (even, odd) = (input(0) + input(2) * half, input(1) + input(3) * half);
        let odd = if k % 2 == 1 { Complex::new(-odd.im, odd.re) * quarter } else { odd };
        let sum = even + odd * negated_if(k >= 2, 1.0);
        let point = sum * twiddles[butterfly * SMALL_RADIX + k];
        *into = if item.x().is_multiple_of(2) { point.re } else { point.im };
    }
}

pub struct Start {
    stage: Stage,
    into: Rows,
    twiddles: Buffer<Complex>,
}

impl Start {
    pub fn new(gpu: &Device, stage: Stage, into: Rows) -> Result<Self> {
        let row = |p| (0..SMALL_RADIX).map(move |k| stage.twiddle(k, p));
        let twiddles = gpu.upload(&Vec::from_iter((0..stage.rest).flat_map(row)))?;
        Ok(Self { stage, into, twiddles })
    }
}

impl Step for Start {
    fn room(&self) -> usize {
        self.into.room()
    }

    fn launch(
        &self,
        gpu: &Device,
        signals: usize,
        from: &BufferSlice<Complex>,
        into: &mut BufferSlice<Complex>,
    ) -> Result<()> {
        let Self { stage, into: rows, twiddles } = self;
        let (range, per_row) = ([2 * rows.pitch, rows.count * signals], rows.len / SMALL_RADIX);
        let (is_inverse, into) = (stage.direction == Direction::Inverse, &mut into.cast_mut()?);
        kernels::start::launch(gpu, range, stage.rest, per_row, is_inverse, twiddles, from, into)?;
        Ok(())
    }
}
