//! The steps of a Fourier transform on `drm`, where passes and loads are the limit.
//!
//! In a stage, a pixel computes two outputs of a butterfly, and its quad shares the loads of the
//! inputs. That needs the outputs side by side, so each stage puts its digit of the frequency at the
//! end of the index, as Pease's method does. A last, small butterfly brings the digits into order.

use vc4_runtime::{Buffer, BufferSlice, Device, Result, qpu_module};

use self::kernels::{LAST_RADIX, ROUND};
use super::fft::Step;
use super::{Direction, Stage};
use crate::Complex;

const MOST_RADIX_BITS: u32 = 5;

#[qpu_module(checks = false, cpu(deny), targets(drm))]
mod kernels {
    use vc4_runtime::{Item, qpu_kernel};

    use crate::Complex;

    /// The inputs of a butterfly that one round takes.
    pub const ROUND: usize = 8;
    pub const LAST_RADIX: usize = 4;

    /// `y` is a butterfly of signal `z`, and the item computes its outputs `x` and `x + width`.
    /// Their root comes with its square and with its power for a quarter of the radix.
    #[qpu_kernel]
    pub fn stage(
        item: Item,
        done_bits: u32,
        roots: &[[Complex; 3]],
        twiddles: &[[Complex; 2]],
        from: &[Complex],
        into: &mut [Complex; 2],
    ) {
        let (radix, stride) = (2 * item.width(), item.height());
        let [root, square, quarter] = roots[item.x()];
        let half = if item.x().is_multiple_of(2) { 1.0f32 } else { -1.0f32 };
        let four = |m: usize| {
            let first = item.z() * radix * stride + m * stride + item.y();
            let input = |nth: usize| from[first + nth * (radix / 4 * stride)];
            (input(2) * half + input(0)) + (input(3) * half + input(1)) * quarter
        };
        let (mut even, mut odd) = (Complex::ZERO, Complex::ZERO);
        for round in (0..radix / ROUND).rev() {
            even = even * square + four(2 * round);
            odd = odd * square + four(2 * round + 1);
        }
        odd *= root;
        let [first, second] = twiddles[(item.y() >> done_bits) * item.width() + item.x()];
        *into = [(even + odd) * first, (even - odd) * second];
    }

    /// An item computes one word. The tables say where its first input is, by its `x` and by its `y`,
    /// of which `y >> last_bits` is the last digit. `turn` is the root, in clockwise quarter turns.
    #[qpu_kernel]
    pub fn finish(
        item: Item,
        last_bits: u32,
        turn: usize,
        places: &[u32],
        from: &[f32],
        into: &mut f32,
    ) {
        let words = item.width() * item.height();
        let place = places[item.x()] + places[item.width() + item.y()];
        let (first, turn) = (item.z() * words + place as usize, (item.y() >> last_bits) * turn);
        let term = |m: usize| {
            // Each quarter turn brings the next of re, im, -re and -im to the place of re.
            let turns = m * turn + item.x() % 2;
            let part = from[first + m * (words / LAST_RADIX) + turns % 2];
            if turns & 2 == 0 { part } else { -part }
        };
        *into = (term(0) + term(2)) + (term(1) + term(3));
    }
}

pub fn steps(gpu: &Device, points: usize, direction: Direction) -> Result<Vec<Box<dyn Step>>> {
    let stages = Stage::all(direction, points, LAST_RADIX, MOST_RADIX_BITS);
    let mut steps: Vec<Box<dyn Step>> = Vec::new();
    for &stage in &stages {
        steps.push(Box::new(Butterflies::new(gpu, points, stage)?));
    }
    steps.push(Box::new(Finish::new(gpu, points, &stages)?));
    Ok(steps)
}

struct Butterflies {
    stage: Stage,
    points: usize,
    roots: Buffer<[Complex; 3]>,
    twiddles: Buffer<[Complex; 2]>,
}

impl Butterflies {
    fn new(gpu: &Device, points: usize, stage: Stage) -> Result<Self> {
        debug_assert!(stage.radix >= ROUND);
        let half = stage.radix / 2;
        let powers = |k| [1, 2, half / 2].map(|power| stage.root(power * k));
        let roots: Vec<_> = (0..half).map(powers).collect();
        let row = |p| (0..half).map(move |k| [k, k + half].map(|k| stage.twiddle(k, p)));
        let twiddles: Vec<_> = (0..stage.rest).flat_map(row).collect();
        Ok(Self { stage, points, roots: gpu.upload(&roots)?, twiddles: gpu.upload(&twiddles)? })
    }
}

impl Step for Butterflies {
    fn launch(
        &self,
        gpu: &Device,
        from: &BufferSlice<Complex>,
        into: &mut BufferSlice<Complex>,
    ) -> Result<()> {
        let Self { stage: Stage { radix, rest, .. }, points, roots, twiddles } = self;
        let range = [radix / 2, points / radix, from.len() / points];
        let (done_bits, mut into) = ((points / radix / rest).ilog2(), into.cast_mut()?);
        kernels::stage::launch(gpu, range, done_bits, roots, twiddles, from, &mut into)?;
        Ok(())
    }
}

struct Finish {
    /// A signal's words as a rectangle, whose rows differ in the digit that the stages left last.
    size: [usize; 2],
    turn: usize,
    places: Buffer<u32>,
}

impl Finish {
    fn new(gpu: &Device, points: usize, stages: &[Stage]) -> Result<Self> {
        let place = |mut frequency: usize| {
            let add_digit = |place, &Stage { radix, .. }: &Stage| {
                let k = frequency % radix;
                frequency /= radix;
                place * radix + k % (radix / 2) * 2 + k / (radix / 2)
            };
            2 * stages.iter().fold(0, add_digit) as u32
        };
        let last = stages[stages.len() - 1];
        let height = last.radix * LAST_RADIX;
        let columns = points / height;
        let by_x = (0..2 * columns).map(|x| place(x / 2));
        let places: Vec<_> = by_x.chain((0..height).map(|y| place(y * columns))).collect();
        let turn = if last.direction == Direction::Forward { 1 } else { 3 };
        Ok(Self { size: [2 * columns, height], turn, places: gpu.upload(&places)? })
    }
}

impl Step for Finish {
    fn launch(
        &self,
        gpu: &Device,
        from: &BufferSlice<Complex>,
        into: &mut BufferSlice<Complex>,
    ) -> Result<()> {
        let Self { size: [width, height], turn, ref places } = *self;
        let (from, mut into) = (from.cast::<f32>()?, into.cast_mut::<f32>()?);
        let range = [width, height, from.len() / (width * height)];
        let last_bits = (height / LAST_RADIX).ilog2();
        kernels::finish::launch(gpu, range, last_bits, turn, places, &from, &mut into)?;
        Ok(())
    }
}
