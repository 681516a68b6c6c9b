//! Powers, as `2^(y log2 |x|)` with the exponent in two floats. Zeros, infinities and negative
//! bases are put right afterwards, out of the way.

use super::algebraic::reciprocal;
use super::division::divide;
use super::exponential::exp2_wide;
use super::logarithm::log2_wide;
use super::wide::{Wide, shortened};
use super::{native, rounding};
use crate::builtins::emit::{Bool, EXPONENT, Float, HIDDEN_BIT, Int, two_to};

pub fn pow<'a>(x: Float<'a>, y: Float<'a>) -> Float<'a> {
    if let Some(product) = y.constant().and_then(|y| by_multiplying(x, f32::from_bits(y))) {
        return product;
    }
    let parity = || y.abs().min(two_to(24)).integer() << 31;
    if x.emitter.is_relaxed {
        return native::powr(x, y).flipped_by(parity() & x.sign());
    }
    let usual = magnitude(x, exponent(y));
    unusually(x, y.is_nan(), usual, || {
        let is_fraction = rounding::trunc(y).abs().below(y.flushed().abs());
        let is_invalid = x.below(0.0) & !x.is_special() & is_fraction;
        let signed = at_limits(x, y, usual).flipped_by(parity().unless(is_fraction, 0) & x.sign());
        let is_one = y.is_zero() | x.bits().eq(1f32.to_bits() as i32);
        signed.unless(is_invalid | x.is_nan() | y.is_nan(), f32::NAN).unless(is_one, 1.0)
    })
}

pub fn powr<'a>(x: Float<'a>, y: Float<'a>) -> Float<'a> {
    let usual = magnitude(x, exponent(y));
    unusually(x, y.is_special(), usual, || {
        let is_one = x.bits().eq(1f32.to_bits() as i32);
        let is_undefined = (x.is_zero() | x.is_special()) & y.is_zero() | is_one & y.is_special();
        at_limits(x, y, usual)
            .unless(is_undefined | x.below(0.0) | x.is_nan() | y.is_nan(), f32::NAN)
    })
}

pub fn pown<'a>(x: Float<'a>, n: Int<'a>) -> Float<'a> {
    if let Some(product) = n.constant().and_then(|n| by_multiplying(x, n as i32 as f32)) {
        return product;
    }
    let sign = x.sign() & n << 31;
    if x.emitter.is_relaxed {
        return native::powr(x, n.float()).flipped_by(sign);
    }
    let high = shortened(n.float());
    let usual = magnitude(x, Wide { high, low: (n - high.integer()).float() });
    let size = unusually(x.abs(), x.with(false), usual, || {
        at_limits(x, high, usual).or_nan(x).unless(n.eq(0), 1.0)
    });
    size.flipped_by(sign)
}

pub fn rootn<'a>(x: Float<'a>, n: Int<'a>) -> Float<'a> {
    // Where `n` is too long for this remainder to be exact, the exponent is too small to suffer.
    let inverse = reciprocal(n.float());
    let high = shortened(inverse);
    let usual = magnitude(x, Wide { high, low: (1.0 - high * n.float()) * inverse });
    unusually(x, n.eq(0), usual, || {
        let is_invalid = n.eq(0) | x.below(0.0) & (n & 1).eq(0) | x.is_nan();
        at_limits(x, high, usual).flipped_by(x.sign() & n << 31).unless(is_invalid, f32::NAN)
    })
}

/// Small whole powers. Each product loses at most two units in the last place.
fn by_multiplying(x: Float, exponent: f32) -> Option<Float> {
    if exponent == 0.0 {
        return Some(x.with(1.0));
    } else if exponent == -1.0 {
        return Some(divide(x.with(1.0), x.abs()).flipped_by(x.sign()).or_nan(x));
    }
    let count = (1..=8u32).find(|&count| count as f32 == exponent)?;
    let power = (0..count.ilog2()).rev().fold(x, |power, bit| {
        if count >> bit & 1 == 1 { power * power * x } else { power * power }
    });
    Some(power.or_nan(x))
}

/// A larger exponent overflows or underflows all the same, unless the base is 1.
fn exponent(y: Float) -> Wide {
    Wide::exactly(y.clamp(-two_to(40), two_to(40)))
}

/// `|x|^y`, for a normal `x`.
fn magnitude<'a>(x: Float<'a>, y: Wide<'a>) -> Float<'a> {
    exp2_wide(log2_wide(x.abs()).times(y))
}

/// `|x|^y` for any `x` that is a number, and a `y` that is not zero.
fn at_limits<'a>(x: Float<'a>, y: Float<'a>, usual: Float<'a>) -> Float<'a> {
    let limit = (x.is_zero() ^ y.below(0.0)).select(0.0, f32::INFINITY);
    usual.unless(x.is_zero() | x.is_special(), limit)
}

/// `usual` if `x` is positive and normal and nothing else `is_odd`.
fn unusually<'a>(
    x: Float<'a>,
    is_odd: Bool<'a>,
    usual: Float<'a>,
    unusual: impl FnOnce() -> Float<'a>,
) -> Float<'a> {
    let is_normal = match x.bounds.within(f32::MIN_POSITIVE, f32::MAX) {
        true => x.with(true),
        false => (x.bits() - HIDDEN_BIT).ult(EXPONENT - HIDDEN_BIT),
    };
    let [result] = x.emitter.rarely(!is_normal | is_odd, [usual], || [unusual()]);
    result
}
