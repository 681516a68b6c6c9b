//! The steps of a Fourier transform on `firmware`, where the stores are the limit.
//!
//! A stage puts its digit of the frequency in front of the index, as Stockham's method does, so the
//! last one leaves the natural order. Two neighbouring lanes compute the same points, and each keeps
//! one part: then every store is a whole row, and several rows share a DMA.

use vc4_runtime::{Buffer, BufferSlice, Device, Result, qpu_module};

use self::kernels::{OWN, Roots};
use super::fft::Step;
use super::{Direction, Stage, radices};
use crate::Complex;

const MOST_RADIX_BITS: u32 = 5;

#[qpu_module(checks = false, targets(firmware))]
mod kernels {
    use core::f32::consts::FRAC_1_SQRT_2;

    use vc4_runtime::{Item, Scatter, qpu_kernel};

    use crate::Complex;

    /// The outputs of a butterfly that one item computes.
    pub const OWN: usize = 8;

    /// The powers of an item's root, from the first.
    pub type Roots = [Complex; OWN];

    fn times_minus_i(z: Complex) -> Complex {
        Complex::new(z.im, -z.re)
    }

    fn forward_4(a: Complex, b: Complex, c: Complex, d: Complex) -> [Complex; 4] {
        let (even, odd) = (a - c, times_minus_i(b - d));
        [(a + c) + (b + d), even + odd, (a + c) - (b + d), even - odd]
    }

    fn forward_8(x: [Complex; 8]) -> [Complex; 8] {
        let eighth = |z: Complex| (z + times_minus_i(z)) * FRAC_1_SQRT_2;
        let even = forward_4(x[0] + x[4], x[1] + x[5], x[2] + x[6], x[3] + x[7]);
        let last = times_minus_i(eighth(x[3] - x[7]));
        let odd = forward_4(x[0] - x[4], eighth(x[1] - x[5]), times_minus_i(x[2] - x[6]), last);
        [even[0], odd[0], even[1], odd[1], even[2], odd[2], even[3], odd[3]]
    }

    /// `x` is a part of a butterfly, `y` the first of the item's outputs, and `z` the signal.
    #[qpu_kernel]
    pub fn stage(
        item: Item,
        rest: usize,
        mirror: bool,
        roots: &[Roots],
        twiddles: &[Complex],
        from: &[Complex],
        into: &Scatter<f32>,
    ) {
        let (butterfly, rounds, roots) = (item.x() / 2, item.height(), &roots[item.y()]);
        let (words, p) = (item.width() * rounds * OWN, butterfly & (rest - 1));
        let first = item.z() * (words / 2) + (butterfly - p) * rounds * OWN + p;

        // Horner's rule folds the inputs into eight. Mirroring those makes the transform the inverse.
        let mut x = [Complex::ZERO; OWN];
        for round in (0..rounds).rev() {
            for (m, x) in x.iter_mut().enumerate() {
                *x = *x * roots[OWN - 1] + from[first + (round * OWN + m) * rest];
            }
        }
        for m in 1..OWN {
            x[m] *= roots[m - 1];
        }
        for m in 1..OWN / 2 {
            (x[m], x[OWN - m]) = if mirror { (x[OWN - m], x[m]) } else { (x[m], x[OWN - m]) };
        }
        for (nth, &point) in forward_8(x).iter().enumerate() {
            let k = item.y() + nth * rounds;
            let point = point * twiddles[k * rest + p];
            let part = if item.x().is_multiple_of(2) { point.re } else { point.im };
            into.store(item.z() * words + k * item.width() + item.x(), part);
        }
    }
}

struct Butterflies {
    stage: Stage,
    points: usize,
    roots: Buffer<Roots>,
    twiddles: Buffer<Complex>,
}

pub fn steps(gpu: &Device, points: usize, direction: Direction) -> Result<Vec<Box<dyn Step>>> {
    let step = |stage: Stage| -> Result<Box<dyn Step>> {
        let powers = |k| std::array::from_fn(|m| stage.root((m + 1) * k));
        let roots: Vec<Roots> = (0..stage.radix / OWN).map(powers).collect();
        let row = |k| (0..stage.rest).map(move |p| stage.twiddle(k, p));
        let twiddles: Vec<_> = (0..stage.radix).flat_map(row).collect();
        let (roots, twiddles) = (gpu.upload(&roots)?, gpu.upload(&twiddles)?);
        Ok(Box::new(Butterflies { stage, points, roots, twiddles }))
    };
    let radices = radices(points.ilog2(), MOST_RADIX_BITS);
    Stage::all(direction, points, &radices).into_iter().map(step).collect()
}

impl Step for Butterflies {
    fn room(&self) -> usize {
        self.points
    }

    fn launch(
        &self,
        gpu: &Device,
        signals: usize,
        from: &BufferSlice<Complex>,
        into: &mut BufferSlice<Complex>,
    ) -> Result<()> {
        let Self { stage: Stage { direction, radix, rest, .. }, points, roots, twiddles } = self;
        let range = [2 * points / radix, radix / OWN, signals];
        let (mirror, mut into) = (*direction == Direction::Inverse, into.cast_mut::<f32>()?);
        kernels::stage::launch(gpu, range, *rest, mirror, roots, twiddles, from, &mut into)?;
        Ok(())
    }
}
