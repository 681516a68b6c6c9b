//! The gamma and error functions.

use std::f32::consts::PI;
use std::f64::consts::LOG2_E;

use super::algebraic::reciprocal;
use super::coefficients::{ERF, ERF_TAIL, ERFC, LOG_GAMMA, RECIPROCAL_GAMMA, STIRLING};
use super::division::divide_approximately;
use super::exponential::{Base, exp, exp2_wide};
use super::logarithm::{log, log2_wide};
use super::trigonometric::sinpi;
use super::wide::Wide;
use super::{nan_where, polynomial, rounding};
use crate::builtins::emit::{Float, Int, two_to};

const LN_PI: f32 = 1.144_729_9;

pub fn erf(x: Float) -> Float {
    let size = x.abs();
    let near = size * polynomial(x * x, &ERF);
    let far = 1.0 - exp(polynomial(size - 1.0, &ERF_TAIL), Base::Two);
    far.unless(size.above(4.0), 1.0).unless(size.below(1.0), near).flipped_by(x.sign()).or_nan(x)
}

pub fn erfc(x: Float) -> Float {
    let size = x.abs().min(10.0);
    let parts = Wide::exactly(size);
    let exponent = parts.times(parts).normalised().times(Wide::constant(x, -LOG2_E));
    let t = reciprocal(size * 0.5 + 1.0);
    let tail = exp2_wide(exponent) * (polynomial(t - 0.5, &ERFC) * t);
    tail.unless(x.below(0.0), 2.0 - tail).unless(size.below(two_to(-25)), 1.0).or_nan(x)
}

/// From 1 up, `gamma x = x^(x - 1/2) e^-x S(1 / x)`; from -1 down, that is reflected.
pub fn tgamma(x: Float) -> Float {
    let size = x.abs().min(50.0);
    let power = log2_wide(size).normalised().times(Wide::exactly(size - 0.5));
    let decay = Wide::exactly(size).times(Wide::constant(x, -LOG2_E));
    let high = power.high + decay.high;
    let low = ((power.high - high) + decay.high) + (power.low + decay.low);
    let series = polynomial(reciprocal(size), &STIRLING);

    // The reflection is scaled up, as a small sine can bring it back from below the floats.
    let is_far = size.above(20.0);
    let (headroom, scale) = (is_far.select(32.0, 0.0), is_far.select(two_to(32), 1.0));
    let is_negative = x.below(0.0);
    let high = high.unless(is_negative, headroom - high);
    let growth = exp2_wide(Wide { high, low: low.flipped_by(x.sign()) });
    let sine = sinpi(x);
    let is_small = size.below(1.0);
    let of_next = reciprocal((x + 1.0) * polynomial(x, &RECIPROCAL_GAMMA));
    let dividend = is_small.select(of_next, growth * PI);
    let quotient = divide_approximately(dividend, is_small.select(x, size * series * sine * scale));
    let result = (growth * series).unless(is_negative | is_small, quotient);

    let result = result.unless(x.is_zero(), x.with(f32::INFINITY).flipped_by(x.sign()));
    nan_where(result.or_nan(x), is_negative & (sine.is_zero() | x.is_special()))
}

/// Near its zeros below -2 the error is small only beside 1; OpenCL sets no limit.
pub fn lgamma(x: Float) -> Float {
    let size = x.abs();
    let logarithm = log(size, Base::E);
    // Below 1, gamma x = gamma(x + 1) / x.
    let is_small = size.below(1.0);
    let (past_one, past_two) =
        (is_small.select(size, size - 1.0), size - is_small.select(1.0, 2.0));
    let near =
        polynomial(past_two, &LOG_GAMMA) * (past_one * past_two) - is_small.select(logarithm, 0.0);
    let sine = sinpi(size).abs();
    let is_negative = x.below(0.0);
    let series = polynomial(reciprocal(size), &STIRLING);
    let far = (size - 0.5) * (logarithm - 1.0) + (log(series, Base::E) - 0.5);
    let positive = far.unless(size.below(3.0), near);
    let reflected = (LN_PI - logarithm - positive) - log(sine, Base::E);
    positive.unless(is_negative, reflected).unless(x.is_special(), size)
}

/// The sign of the gamma function, or 0 where it has none.
pub fn sign(x: Float) -> Int {
    let whole = rounding::floor(x);
    let is_negative = x.bits().lt(0) & (x.is_zero() | (whole.integer() & 1).ne(0));
    let is_pole = x.below(0.0) & !x.above(whole);
    is_negative.select(-1, 1).unless(is_pole | x.is_nan(), 0)
}
