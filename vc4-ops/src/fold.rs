//! Pairwise sums along the rows or columns of a matrix, which many operations are made of.

use vc4_runtime::{Buffer, BufferSlice, Device, Result, qpu_module};

pub use self::kernels::Summand;
use self::kernels::{Compiled, Instance, MOST_ROUNDS, RUN, Walk};

/// So many items keep every QPU busy, and leave few enough sums to read back.
const ITEMS: usize = 2048;
/// Neighbouring items read neighbouring runs, so this many make good use of the caches.
const NEIGHBOURS: usize = 16;

#[qpu_module(checks = false, cpu(deny))]
pub mod kernels {
    use vc4_runtime::{Item, Number, qpu_kernel};

    pub use self::sums::{Compiled, Instance};

    /// The terms that an item adds in one round, as a tree.
    pub const RUN: usize = 8;
    /// Rounds are added in fours, on this many levels.
    const LEVELS: usize = 3;
    pub const MOST_ROUNDS: usize = 1 << (2 * LEVELS);

    /// A number whose sums wrap, also on the CPU.
    pub trait Summand: Number {
        fn plus(self, other: Self) -> Self;
    }

    impl Summand for f32 {
        fn plus(self, other: Self) -> Self {
            self + other
        }
    }

    impl Summand for u32 {
        fn plus(self, other: Self) -> Self {
            self.wrapping_add(other)
        }
    }

    /// The sum of `term(round, nth)` for each round and each `nth` of a run.
    pub fn pairwise<T: Summand>(rounds: usize, term: impl Fn(usize, usize) -> T) -> T {
        let mut levels = [T::ZERO; LEVELS];
        for round in 0..rounds {
            let two = |nth: usize| term(round, nth).plus(term(round, nth + 1));
            let four = |nth: usize| two(nth).plus(two(nth + 2));
            levels[0] = levels[0].plus(four(0).plus(four(4)));
            for level in 1..LEVELS {
                let is_full = (round + 1).is_multiple_of(1 << (2 * level));
                let carry = if is_full { levels[level - 1] } else { T::ZERO };
                levels[level] = levels[level].plus(carry);
                levels[level - 1] = if is_full { T::ZERO } else { levels[level - 1] };
            }
        }
        levels[0].plus(levels[1]).plus(levels[2])
    }

    /// How the items share out some lines: each adds every so-manyth run of one.
    #[repr(C)]
    #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
    pub struct Walk {
        pub len: u32,
        /// From one line to the next, and from one term to the next.
        pub pitch: u32,
        pub stride: u32,
        /// The items for each line.
        pub parts: u32,
        pub rounds: u32,
        /// These bits of a pair of lines' number reorder their rounds, so that lines whose pitch is
        /// a power of two are not all in the same sets of the caches at once.
        pub stagger: u32,
        /// The sums are laid out as the terms are. This is the length of their rows.
        pub width: u32,
        pub is_columns: u32,
    }

    impl Walk {
        /// `term` gets a term's place in the buffer, and that in its line.
        fn sum<T: Summand>(self, item: Item, term: impl Fn(usize, usize) -> T) -> T {
            let (x, y) = (item.x() % self.width as usize, item.x() / self.width as usize);
            let (line, part) = if self.is_columns != 0 { (x, y) } else { (y, x) };
            let (stride, jump) = (self.stride as usize, self.parts as usize * RUN);
            let first = line * self.pitch as usize + part * RUN * stride;
            pairwise(self.rounds as usize, |round, nth| {
                let round = round ^ ((line / 2) & self.stagger as usize);
                let along = part * RUN + round * jump + nth;
                if along < self.len as usize {
                    term(first + round * (jump * stride) + nth * stride, along)
                } else {
                    T::ZERO
                }
            })
        }
    }

    #[qpu_kernel(instances(<f32>, <u32>))]
    pub fn sums<T: Summand>(item: Item, walk: Walk, values: &[T], sum: &mut T) {
        *sum = walk.sum(item, |at, _| values[at]);
    }

    #[qpu_kernel]
    pub fn weighted_sums(item: Item, walk: Walk, values: &[f32], weights: &[f32], sum: &mut f32) {
        *sum = walk.sum(item, |at, along| values[at] * weights[along]);
    }
}

/// The rows or the columns of a row-major matrix, whose size a buffer's length has confirmed.
#[derive(Clone, Copy)]
pub struct Lines {
    pub count: usize,
    pub len: usize,
    pub are_columns: bool,
}

impl Lines {
    pub fn rows(count: usize, len: usize) -> Self {
        Self { count, len, are_columns: false }
    }

    /// The lines of partial sums that one launch should make of these.
    pub fn shortened(self) -> Self {
        let runs = self.len.div_ceil(RUN);
        let least = if self.are_columns { 1 } else { NEIGHBOURS };
        let parts = (ITEMS / self.count.max(1)).max(least).min(runs / 4);
        Self { len: parts.max(runs.div_ceil(MOST_ROUNDS)).max(1), ..self }
    }

    /// Whether one item should add a whole line, even though more would be faster than it.
    fn is_short(self) -> bool {
        self.len <= 16 * RUN || self.shortened().len == 1
    }

    fn walk(self, parts: usize) -> Walk {
        let Self { count, len, are_columns } = self;
        let (pitch, stride, width) = if are_columns { (1, count, count) } else { (len, 1, parts) };
        let rounds = len.div_ceil(parts * RUN);
        let stagger = if are_columns { 0 } else { (1 << rounds.max(1).trailing_zeros()) - 1 };
        let [len, pitch, stride, parts, rounds, width] =
            [len, pitch, stride, parts, rounds, width.max(1)].map(|size| size as u32);
        Walk { len, pitch, stride, parts, rounds, stagger, width, is_columns: are_columns.into() }
    }

    /// Adds each line into `parts` sums, in one launch.
    pub fn partial_sums<T: Summand>(
        self,
        gpu: &Device,
        values: &BufferSlice<T>,
        parts: usize,
    ) -> Result<Buffer<T>>
    where
        Instance<T>: Compiled,
    {
        let mut sums = gpu.zeros(self.count * parts)?;
        kernels::sums::launch::<T>(gpu, sums.len(), self.walk(parts), values, &mut sums)?;
        Ok(sums)
    }

    /// The same, with each term multiplied by the weight of its place in the line.
    pub fn partial_products(
        self,
        gpu: &Device,
        [values, weights]: [&BufferSlice<f32>; 2],
        parts: usize,
    ) -> Result<Buffer<f32>> {
        let (walk, mut sums) = (self.walk(parts), gpu.zeros(self.count * parts)?);
        kernels::weighted_sums::launch(gpu, sums.len(), walk, values, weights, &mut sums)?;
        Ok(sums)
    }

    /// Gives each line's sum.
    pub fn sums(
        self,
        gpu: &Device,
        values: &BufferSlice<f32>,
        sums: &mut BufferSlice<f32>,
    ) -> Result<()> {
        if self.is_short() {
            kernels::sums::launch::<f32>(gpu, self.count, self.walk(1), values, sums)?;
            return Ok(());
        }
        let shorter = self.shortened();
        shorter.sums(gpu, &self.partial_sums(gpu, values, shorter.len)?, sums)
    }

    /// Gives each line's dot product with the weights.
    pub fn products(
        self,
        gpu: &Device,
        [values, weights]: [&BufferSlice<f32>; 2],
        sums: &mut BufferSlice<f32>,
    ) -> Result<()> {
        if self.is_short() {
            kernels::weighted_sums::launch(gpu, self.count, self.walk(1), values, weights, sums)?;
            return Ok(());
        }
        let shorter = self.shortened();
        shorter.sums(gpu, &self.partial_products(gpu, [values, weights], shorter.len)?, sums)
    }
}
