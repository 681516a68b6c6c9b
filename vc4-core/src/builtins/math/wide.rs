//! Numbers of about 34 bits, as the sum of two floats.

use crate::builtins::emit::{Float, MANTISSA, two_to};

/// A factor's `high` has 12 bits, so that the product of two is exact.
#[derive(Clone, Copy)]
pub struct Wide<'a> {
    pub high: Float<'a>,
    pub low: Float<'a>,
}

/// The first 12 bits.
pub fn shortened(x: Float) -> Float {
    (x.bits() & !0xfff).reinterpret()
}

/// A constant's first `bits` bits, and the rest.
pub fn split(constant: f64, bits: u32) -> [f32; 2] {
    let high = f32::from_bits((constant as f32).to_bits() & u32::MAX << (24 - bits));
    [high, (constant - f64::from(high)) as f32]
}

/// A product with a constant, as a float, and what that lacks.
pub fn product(x: Float, constant: f64) -> Wide {
    let high = x * constant as f32;
    let exact = Wide::exactly(x).times(Wide::constant(x, constant));
    // The parts of a tiny number underflow.
    let is_tiny = x.abs().below(two_to(-90));
    Wide { high, low: ((exact.high - high) + exact.low).unless(is_tiny, 0.0) }
}

/// A product with a constant, rounded to the nearest float, so that whole degrees come out whole.
pub fn nearest_product(x: Float, constant: f64) -> Float {
    if x.emitter.is_relaxed {
        return x * constant as f32;
    }
    let Wide { high, low } = product(x, constant);
    let half_unit = (high.bits() & !MANTISSA).reinterpret() * two_to(-24);
    ((low + half_unit) + high).or_nan(x)
}

impl<'a> Wide<'a> {
    pub fn exactly(x: Float<'a>) -> Self {
        let high = shortened(x);
        Self { high, low: x - high }
    }

    /// A constant beside another term.
    pub fn constant(beside: Float<'a>, constant: f64) -> Self {
        let [high, low] = split(constant, 12).map(|part| beside.with(part));
        Self { high, low }
    }

    pub fn value(self) -> Float<'a> {
        self.high + self.low
    }

    /// The same number, fit to be a factor.
    pub fn normalised(self) -> Self {
        let high = shortened(self.value());
        Self { high, low: (self.high - high) + self.low }
    }

    pub fn times(self, other: Self) -> Self {
        Self { high: self.high * other.high, low: self.high * other.low + self.low * other.value() }
    }
}
