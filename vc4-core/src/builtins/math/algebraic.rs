//! Quotients and roots, by one Newton step from the SFU's estimate, and the fused multiply-add.

use super::{nan_where, parts};
use crate::builtins::emit::{BIAS, EXPONENT, Float, two_to};
use crate::builtins::long::Long;
use crate::ir::ScalarOp::{SToFNearest, UShr};

/// `1 / x`, for a divisor of moderate size.
pub fn reciprocal(x: Float) -> Float {
    let estimate = x.sfu_recip();
    estimate * (1.0 - x * estimate) + estimate
}

/// `x / y`, for a divisor of moderate size and a dividend that is zero or not tiny.
pub fn quotient<'a>(x: Float<'a>, y: Float<'a>) -> Float<'a> {
    let inverse = y.sfu_recip();
    let estimate = x * inverse;
    (x - estimate * y) * inverse + estimate
}

pub fn sqrt(x: Float) -> Float {
    if x.emitter.is_relaxed {
        return root(x);
    }
    nan_where(root(x).unless(x.above(f32::MAX), x), x.below(0.0))
}

/// The root of a finite number that is not negative.
pub fn root(x: Float) -> Float {
    let inverse = x.sfu_rsqrt();
    let estimate = x * inverse;
    // Just over 1, so that the root of a square is seldom rounded down past it.
    (estimate * 0.5) * (1f32.next_up() - estimate * inverse) + estimate
}

pub fn rsqrt(x: Float) -> Float {
    let estimate = x.sfu_rsqrt();
    let refined = (estimate * 0.5) * (1.0 - x * estimate * estimate) + estimate;
    nan_where(refined.unless(x.above(f32::INFINITY), x), x.below(0.0))
}

pub fn cbrt(x: Float) -> Float {
    let size = x.abs();
    let inverse = (size.sfu_log2() * (-1.0 / 3.0)).sfu_exp2();
    let estimate = size * inverse * inverse;
    // (1 - e)^(-2/3), to second order.
    let error = 1.0 - estimate * inverse;
    let root = estimate + estimate * (error * (error * (5.0 / 9.0) + 2.0 / 3.0) + two_to(-24));
    root.flipped_by(x.sign()).unless(x.is_special(), x)
}

pub fn hypot<'a>(x: Float<'a>, y: Float<'a>) -> Float<'a> {
    with_scaled_sides(x, y, |a, b| root(a * a + b * b))
}

/// `hypot`, given it for sides of which the longer is between 1 and 4.
pub fn with_scaled_sides<'a>(
    x: Float<'a>,
    y: Float<'a>,
    length: impl FnOnce(Float<'a>, Float<'a>) -> Float<'a>,
) -> Float<'a> {
    let larger = x.abs().max(y.abs());
    let exponent = larger.clamp(f32::MIN_POSITIVE, two_to(126)).bits() & EXPONENT;
    let shrink = (two_to(BIAS).to_bits() as i32 - exponent).reinterpret();
    let length = length(x * shrink, y * shrink) * exponent.reinterpret();
    // An infinity beats a NaN.
    let is_infinite = x.abs().bits().eq(EXPONENT) | y.abs().bits().eq(EXPONENT);
    length.unless(larger.above(f32::MAX), is_infinite.select(f32::INFINITY, f32::NAN))
}

/// `x * y + z`, rounded once, by default toward zero. The mantissas are added as 64-bit integers.
pub fn fma<'a>(x: Float<'a>, y: Float<'a>, z: Float<'a>, to_nearest: bool) -> Float<'a> {
    if x.emitter.is_relaxed {
        return x * y + z;
    }
    // Both are below 2^62, and are in units of 2^(exponent - 60 - BIAS).
    let product = Long::product(x.mantissa() << 7, y.mantissa() << 7);
    let product_exponent = x.exponent_field() + y.exponent_field() - BIAS;
    let addend = Long { low: z.with(0), high: (z.mantissa() << 5).unless(z.is_zero(), 0) };
    let addend_exponent = z.exponent_field().unless(z.is_zero(), -2 * BIAS);

    let product_leads = addend_exponent.lt(product_exponent);
    let (major, minor) =
        (addend.unless(product_leads, product), product.unless(product_leads, addend));
    let distance = (product_exponent - addend_exponent).unsigned_abs().min(63);
    let product_sign = x.sign() ^ y.sign();
    let is_difference = (product_sign ^ z.sign()).sign_mask();
    let sum = major + minor.shifted_sticky(UShr, distance).negated_by(is_difference);
    let (narrow, shift) = sum.narrowed(true);
    let rounded = if to_nearest { narrow.unary(SToFNearest) } else { narrow.float() };
    let signed = rounded.flipped_by(product_leads.select(product_sign, z.sign()));
    let fused = parts::ldexp(signed, product_exponent.max(addend_exponent) + shift - (60 + BIAS));

    let has_zero = x.is_zero() | y.is_zero();
    let is_infinite = x.is_special() | y.is_special();
    let usual = if to_nearest {
        let fused = (fused.bits() | signed.flushed().sign()).reinterpret();
        fused.unless(has_zero, z.unless(z.is_zero(), (product_sign & z.sign()).reinterpret()))
    } else {
        fused.unless(has_zero, z)
    };
    let [result] = x.emitter.rarely(is_infinite | z.is_special(), [usual], || {
        let cancels = is_infinite & (has_zero | z.is_special() & is_difference.ne(0));
        [(x * y + z).unless(cancels, f32::NAN).or_nan(x).or_nan(y).or_nan(z)]
    });
    result
}
