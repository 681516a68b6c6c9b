//! Numbers of about 34 bits, as the sum of two floats.

use crate::builtins::emit::Float;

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
