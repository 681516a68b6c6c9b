//! The large butterflies. A pixel computes two outputs, and its quad shares the loads of the inputs.

use vc4_runtime::{Buffer, BufferSlice, Device, Result, qpu_module};

use self::kernels::{ROUND, Walk};
use super::Rows;
use crate::Complex;
use crate::signal::Stage;
use crate::signal::fft::Step;

/// A taller range than this misses the variant in which the pixels share their work.
const MOST_BUTTERFLIES: usize = 1 << 15;

#[qpu_module(checks = false, cpu(deny), targets(drm))]
mod kernels {
    use vc4_runtime::{Item, qpu_kernel};

    use crate::Complex;
    use crate::signal::drm::small::negated_if;

    /// The inputs of a butterfly that one round takes.
    pub const ROUND: usize = 8;

    /// Where a stage finds its inputs, and how its outputs are cut into rows.
    #[repr(C)]
    #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
    pub struct Walk {
        /// From one input of a butterfly to the next.
        pub stride: u32,
        /// The butterflies in a row, without its padding and with it.
        pub per_row: u32,
        pub pitch: u32,
        /// The bits that count a signal's butterflies, and those of them that are of the frequency.
        pub bits: u32,
        pub done_bits: u32,
    }

    /// `skipped + y` is a butterfly, and the item computes its outputs `x` and `x + width`. Their root comes
    /// with its square.
    #[qpu_kernel]
    pub fn stage(
        item: Item,
        walk: Walk,
        skipped: usize,
        roots: &[[Complex; 2]],
        twiddles: &[[Complex; 2]],
        from: &[Complex],
        into: &mut [Complex; 2],
    ) {
        let [stride, per_row, pitch] =
            [walk.stride, walk.per_row, walk.pitch].map(|it| it as usize);
        let y = skipped + item.y();
        let of_all = y / pitch * per_row + (y % pitch).min(per_row - 1);
        let (signal, butterfly) = (of_all >> walk.bits, of_all & ((1 << walk.bits) - 1));
        let (radix, [root, square]) = (2 * item.width(), roots[item.x()]);
        let input = |m: usize| from[signal * (radix * stride) + m * stride + butterfly];
        let four = |first: usize| -> [Complex; 4] { core::array::from_fn(|m| input(first + m)) };

        // The two halves of the inputs are folded together, and then summed by Horner's rule.
        let half = negated_if(item.x() % 2 == 1, 1.0);
        let (mut even, mut odd) = (Complex::ZERO, Complex::ZERO);
        for round in (0..radix / ROUND).rev() {
            let (low, high) = (four(4 * round), four(4 * round + item.width()));
            let folded = |m: usize| high[m] * half + low[m];
            even = (even * square + folded(2)) * square + folded(0);
            odd = (odd * square + folded(3)) * square + folded(1);
        }
        odd *= root;
        let [first, second] = twiddles[(butterfly >> walk.done_bits) * item.width() + item.x()];
        *into = [(even + odd) * first, (even - odd) * second];
    }
}

pub struct Butterflies {
    radix: usize,
    walk: Walk,
    into: Rows,
    roots: Buffer<[Complex; 2]>,
    twiddles: Buffer<[Complex; 2]>,
}

impl Butterflies {
    pub fn new(gpu: &Device, stage: Stage, from: Rows, into: Rows) -> Result<Self> {
        let (radix, half) = (stage.radix, stage.radix / 2);
        debug_assert!(radix >= ROUND && into.len >= radix);
        let walk = Walk {
            stride: from.pitch as u32,
            per_row: (into.len / radix) as u32,
            pitch: (into.pitch / radix) as u32,
            bits: from.len.ilog2(),
            done_bits: (from.len / stage.rest).ilog2(),
        };
        let powers = |k| [k, 2 * k].map(|power| stage.root(power));
        let roots = gpu.upload(&Vec::from_iter((0..half).map(powers)))?;
        let row = |p| (0..half).map(move |k| [k, k + half].map(|k| stage.twiddle(k, p)));
        let twiddles = gpu.upload(&Vec::from_iter((0..stage.rest).flat_map(row)))?;
        Ok(Self { radix, walk, into, roots, twiddles })
    }

    /// Where among a butterfly's outputs the `k`-th lies.
    pub fn place(radix: usize, k: usize) -> usize {
        k % (radix / 2) * 2 + k / (radix / 2)
    }
}

impl Step for Butterflies {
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
        let Self { radix, walk, roots, twiddles, .. } = self;
        let count = self.room() / radix * signals;
        for skipped in (0..count).step_by(MOST_BUTTERFLIES) {
            let range = [radix / 2, MOST_BUTTERFLIES.min(count - skipped)];
            let mut rest = into.view_mut(skipped * radix..)?;
            let into = &mut rest.cast_mut()?;
            kernels::stage::launch(gpu, range, *walk, skipped, roots, twiddles, from, into)?;
        }
        Ok(())
    }
}
