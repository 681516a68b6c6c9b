//! Logarithms and inverse hyperbolic functions: `x = 2^n (1 + f)`, with a polynomial for `f`.

use std::f32::consts::{FRAC_1_SQRT_2, LN_2};
use std::f64::consts::LOG2_E;

use super::algebraic::{quotient, reciprocal, root};
use super::coefficients::{LOG, LOG2_RATIO};
use super::exponential::Base;
use super::wide::{Wide, shortened};
use super::{SmallInteger, nan_where, polynomial};
use crate::builtins::emit::{Float, two_to};

/// `n` and `f`, with `1 + f` between the roots of 1/2 and 2. The SFU makes `n` infinite for zero and
/// infinity, and that carries through to the result.
fn reduce(x: Float) -> (Float, Float) {
    let n = SmallInteger::nearest(x.sfu_log2());
    (n.float, (x.bits() - n.in_exponent()).reinterpret() - 1.0)
}

pub fn log(x: Float, base: Base) -> Float {
    let (n, f) = reduce(x);
    let slope = LOG2_E / base.log2();
    let curve = polynomial(f, &LOG.map(|coefficient| (f64::from(coefficient) * slope) as f32));
    // The largest term is a power of two times `f`, which is exact.
    let result = match base {
        Base::E => (f + curve * (f * f)) + n * LN_2,
        Base::Two => (f + (curve * f + (slope - 1.0) as f32) * f) + n,
        Base::Ten => {
            (f * 0.5 + (curve * f + (slope - 0.5) as f32) * f) + n * base.log2().recip() as f32
        }
    };
    nan_where(result.unless(x.above(f32::INFINITY), x), x.below(0.0))
}

pub fn log1p(x: Float) -> Float {
    let result = log_of_one_plus(x.min(f32::MAX), x.with(0.0));
    nan_where(result.unless(x.above(f32::MAX), x), x.below(-1.0))
}

/// `ln(1 + x + rest)`, where `rest` is below the last bit of `x`.
fn log_of_one_plus<'a>(x: Float<'a>, rest: Float<'a>) -> Float<'a> {
    let sum = x + 1.0;
    let (n, f) = reduce(sum);
    let is_near = n.bits().eq(0);
    let f = f.unless(is_near, x);
    let lost = (x - (sum - 1.0)).unless(is_near, 0.0);
    let lost = if rest.constant().is_some() { lost } else { lost + rest };
    (f + (polynomial(f, &LOG) * (f * f) + lost * sum.sfu_recip())) + n * LN_2
}

/// `ln(1 + a + b)`, for positive `a` and `b`.
fn log_of_sum<'a>(a: Float<'a>, b: Float<'a>) -> Float<'a> {
    let sum = a + b;
    log_of_one_plus(sum, (a.max(b) - sum) + a.min(b))
}

/// From here on, `asinh x` and `acosh x` are `ln 2x`, and squaring must not be tried.
const LARGE: f32 = two_to(13);

/// `ln(1 + a + b)`, or `ln 2x` for a large `x`.
fn area<'a>(x: Float<'a>, a: Float<'a>, b: Float<'a>) -> Float<'a> {
    let is_large = x.above(LARGE);
    let logarithm = log_of_sum(a, b.unless(is_large, 0.0));
    logarithm.unless(is_large, logarithm + LN_2).unless(x.above(f32::MAX), x)
}

pub fn asinh(x: Float) -> Float {
    let size = x.abs();
    let square = size * size;
    let excess = quotient(square, root(square + 1.0) + 1.0);
    area(size, size.unless(size.above(LARGE), size - 1.0), excess).flipped_by(x.sign())
}

pub fn acosh(x: Float) -> Float {
    let excess = x - 1.0;
    nan_where(area(x, excess, root(excess * excess + (excess + excess))), x.below(1.0))
}

pub fn atanh(x: Float) -> Float {
    let size = x.abs();
    let twice = size + size;
    let result = log_of_sum(twice, quotient(twice * size, 1.0 - size)) * 0.5;
    nan_where(
        result.unless(size.at_least(1.0), f32::INFINITY).flipped_by(x.sign()),
        size.above(1.0),
    )
}

/// `log2 x` within 2^-28 of itself, for a positive normal `x`, by the series in `s = f / (2 + f)`.
pub fn log2_wide(x: Float) -> Wide {
    let exponent = (x.bits() - FRAC_1_SQRT_2.to_bits() as i32).sshr(23);
    let f = (x.bits() - (exponent << 23)).reinterpret() - 1.0;
    let inverse = reciprocal(f + 2.0);
    let (high, parts) = (shortened(f * inverse), Wide::exactly(f));
    let low = (((f - (high + high)) - high * parts.high) - high * parts.low) * inverse;
    let s = high + low;
    let square = s * s;

    let slope = Wide::constant(x, 2.0 * LOG2_E);
    let head = high * slope.high;
    let linear = high * slope.low + low * (2.0 * LOG2_E) as f32;
    let tail = polynomial(square, &LOG2_RATIO) * (square * s) + linear;
    let n = exponent.float();
    let total = shortened((n + head) + tail);
    Wide { high: total, low: ((n - total) + head) + tail }
}
