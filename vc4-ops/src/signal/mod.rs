//! Fourier transforms and filters.

mod drm;
mod fft;
mod fir;
mod firmware;
mod real;

use std::f64::consts::TAU;

pub use fft::Fft;
pub use fir::fir;
pub use real::{InverseRealFft, RealFft};

use crate::Complex;

/// Which way a transform goes. Only its tables differ.
#[derive(Clone, Copy, PartialEq)]
enum Direction {
    Forward,
    Inverse,
}

impl Direction {
    /// The `power` of the first `order`-th root of 1.
    fn root(self, power: usize, order: usize) -> Complex {
        // Quarter turns are taken exactly.
        let quarters = power % order * 4;
        let (sin, cos) = (TAU * (quarters % order) as f64 / (4 * order) as f64).sin_cos();
        let (re, im) = [(cos, sin), (-sin, cos), (-cos, -sin), (sin, -cos)][quarters / order];
        let root = Complex::new(re as f32, im as f32);
        if self == Self::Forward { root.conj() } else { root }
    }
}

/// One step of a decimation in frequency: it turns each transform into `radix` shorter ones.
///
/// Point `p` of the `k`-th of those is `twiddle(k, p)` times the sum of `root(m * k)` times point
/// `p + m * rest`, for each `m` below the radix.
#[derive(Clone, Copy)]
struct Stage {
    direction: Direction,
    radix: usize,
    /// The length of the shorter transforms.
    rest: usize,
    scale: f32,
}

impl Stage {
    /// The first stages of a transform. Its scale is in the first one's twiddles.
    fn all(direction: Direction, points: usize, radices: &[usize]) -> Vec<Self> {
        let mut rest = points;
        let mut scale = if direction == Direction::Inverse { (points as f32).recip() } else { 1.0 };
        let stage = |&radix: &usize| {
            rest /= radix;
            Self { direction, radix, rest, scale: std::mem::replace(&mut scale, 1.0) }
        };
        radices.iter().map(stage).collect()
    }

    fn root(self, power: usize) -> Complex {
        self.direction.root(power, self.radix)
    }

    fn twiddle(self, k: usize, p: usize) -> Complex {
        self.direction.root(k * p, self.radix * self.rest) * self.scale
    }
}

/// The fewest radices of at most `most_bits` each that have `bits` in all, as equal as can be.
fn radices(bits: u32, most_bits: u32) -> Vec<usize> {
    let count = bits.div_ceil(most_bits);
    (0..count).map(|nth| 1 << ((bits + nth) / count)).collect()
}
