//! IEEE 754's arithmetic from the QPU's: rounded to the nearest float, with NaN and signed zeros.
//!
//! Each formula takes the result rounded toward zero, finds out exactly what that lost, and steps to
//! the next float if it is the nearer.

use super::exact::{Quotient, Root};
use crate::builtins::emit::{
    BIAS, Bool, EXPONENT, Float, FloatBounds, HIDDEN_BIT, Int, MANTISSA, MANTISSA_BITS, SIGN,
    two_to,
};
use crate::ir::ScalarOp::{FAddNearest, FDivNearest, FMulNearest};

pub fn sum<'a>(x: Float<'a>, y: Float<'a>) -> Float<'a> {
    let (a, b) = (x.bounds, y.bounds);
    let result = FloatBounds::nearest(FAddNearest, a, b, false);
    // The sign of a zero, which is also that of any other sum of two negative numbers.
    let mut sign =
        if a.may_flush() && b.may_flush() { x.bits() & y.bits() & SIGN } else { x.with(0) };
    let rounded = if result.needs_no_rounding() {
        x + y
    } else if result.grain > -100 && result.within(-two_to(126), two_to(126)) {
        moderate_sum(x, y)
    } else {
        // Scaled, the sum does not overflow and its error does not underflow.
        let unit = x.abs().max(y.abs()).min(two_to(64)).bits() & EXPONENT;
        let scale = (two_to(BIAS).to_bits() as i32 - unit).reinterpret();
        let scaled = moderate_sum(x * scale, y * scale);
        if result.may_underflow() {
            sign = sign | scaled.bits() & SIGN;
        }
        scaled * unit.reinterpret()
    };
    // Of two infinities the second wins, so the order matters just where they cancel.
    let may_cancel = a.may_be_special() && b.may_be_special();
    let cancels = if may_cancel { (x + y).bits().ne((y + x).bits()) } else { x.with(false) };
    signed(rounded, sign)
        .unless(either_is_nan(x.abs(), y.abs()), f32::NAN)
        .unless(cancels, f32::NAN)
}

/// Compares the true sum's distances from the two floats around it. Either is exact if it is the
/// smaller, and a tie goes to the even float.
fn moderate_sum<'a>(x: Float<'a>, y: Float<'a>) -> Float<'a> {
    let x_leads = x.abs().above(y.abs());
    let (major, minor) = (x_leads.select(x, y), x_leads.select(y, x));
    let inner = x + y;
    let outer = inner.stepped(1);
    let (lost, gained) = (minor - (inner - major), (outer - major) - minor);
    inner.unless(lost.stepped(inner.bits() & 1).abs().above(gained.abs()), outer)
}

pub fn product<'a>(x: Float<'a>, y: Float<'a>) -> Float<'a> {
    let (x, y) = if x.is_known() { (y, x) } else { (x, y) };
    let result = FloatBounds::nearest(FMulNearest, x.bounds, y.bounds, x.value == y.value);
    let (a, b) = (x.abs(), y.abs());
    let truncated = a * b;
    let is_exact = result.needs_no_rounding() || is_power_of_two(y);
    if is_exact && !result.negative_zero && !result.may_underflow() {
        return (x * y).unless(is_undefined_product(a, b, truncated), f32::NAN);
    }
    let differing = if x.value == y.value { x.with(0) } else { x.bits() ^ y.bits() };
    let mut size = truncated;
    if !is_exact {
        // The product of the mantissas has 47 bits, or 48 if it carried into the exponent.
        let low = (x.bits() | HIDDEN_BIT).mul24(y.bits() | HIDDEN_BIT);
        let has_carried = ((truncated.bits() ^ differing) & HIDDEN_BIT).eq(0);
        let lost = has_carried.select(low << 8, low << 9);
        let rounds_up = x.with(SIGN).ult(lost | truncated.bits() & 1);
        // A step from zero or infinity is flushed away.
        size = truncated.unless(rounds_up, truncated.stepped(1)).flushed();
    }
    if result.may_underflow() && !b.bounds.within(1.0, f32::INFINITY) {
        size = at_least_normal(size, (a + a) * b);
    }
    signed(size, sign_of_product(x, y)).unless(is_undefined_product(a, b, truncated), f32::NAN)
}

/// Whether either size is NaN, or they are zero and infinity.
fn is_undefined_product<'a>(a: Float<'a>, b: Float<'a>, product: Float<'a>) -> Bool<'a> {
    let may_meet = |zero: Float, infinite: Float| {
        zero.bounds.may_be_zero() && infinite.bounds.may_be_special()
    };
    if a.value == b.value || !may_meet(a, b) && !may_meet(b, a) {
        return either_is_nan(a, b);
    }
    if b.is_known() {
        // The sizes that give a number lie in an interval, which the CPU works out.
        let least = b.is_special().select(HIDDEN_BIT, 0);
        let end = b.is_zero().select(EXPONENT, EXPONENT + 1).unless(b.is_nan(), least);
        return (end - least).ule(a.bits() - least);
    }
    a.with(EXPONENT).le(a.max(b).bits() - product.bits().min(1))
}

pub fn quotient<'a>(x: Float<'a>, y: Float<'a>) -> Float<'a> {
    if let Some(reciprocal) = y.constant().map(|bits| f32::from_bits(bits).recip())
        && is_power_of_two(y)
        && reciprocal.is_normal()
    {
        return product(x, x.with(reciprocal));
    }
    let parts = Quotient::of(x, y);
    // No quotient is a tie. With 25 bits in `units`, adding 1 and dropping the last one rounds.
    let rounds_up = parts.divisor.le(parts.left + parts.left) | x.with(1 << 24).le(parts.units);
    let rounded = parts.units.unless(rounds_up, parts.units + 1);
    let mut size = parts.scaled(rounded.float() * two_to(-25));
    if FloatBounds::nearest(FDivNearest, x.bounds, y.bounds, false).may_underflow() {
        size = at_least_normal(size, parts.scaled(parts.units.float() * two_to(-24)));
    }
    let (a, b) = (x.abs(), y.abs());
    let may_both_be_infinite = x.bounds.may_be_special() && y.bounds.may_be_special();
    let are_infinite = if may_both_be_infinite { a.min(b).above(f32::MAX) } else { x.with(false) };
    let result = signed(size, sign_of_product(x, y)).unless(either_is_nan(a, b), f32::NAN);
    result.unless(are_zeros(x, y), f32::NAN).unless(are_infinite, f32::NAN)
}

pub fn are_zeros<'a>(x: Float<'a>, y: Float<'a>) -> Bool<'a> {
    x.abs().max(y.abs()).below(f32::MIN_POSITIVE)
}

pub fn root(x: Float) -> Float {
    let parts = Root::of(x);
    // Halfway to the next integer, the square is `units^2 + units + 1/4`.
    let left = parts.square - parts.units.mul24(parts.units);
    let root = parts.scaled(parts.units - (parts.units - left).sign_mask());
    let root = root.unless(x.below(f32::MIN_POSITIVE), x.sign().reinterpret());
    let root = root.unless(x.above(f32::MAX), f32::INFINITY);
    root.unless(x.below(0.0), f32::NAN).unless(x.above(f32::INFINITY), f32::NAN)
}

fn either_is_nan<'a>(a: Float<'a>, b: Float<'a>) -> Bool<'a> {
    match (a.bounds.may_be_nan(), b.bounds.may_be_nan() && a.value != b.value) {
        (true, true) => a.max(b).is_nan(),
        (true, false) => a.is_nan(),
        (false, _) => b.is_nan(),
    }
}

fn is_power_of_two(x: Float) -> bool {
    x.constant().is_some_and(|bits| bits as i32 & MANTISSA == 0)
}

/// A size within half a denormal's step of the least normal float rounds up to it, though the QPU
/// has flushed it. `twice` is twice the true size, rounded toward zero.
fn at_least_normal<'a>(size: Float<'a>, twice: Float<'a>) -> Float<'a> {
    size.unless(twice.bits().eq(1 << MANTISSA_BITS | MANTISSA), f32::MIN_POSITIVE)
}

fn sign_of_product<'a>(x: Float<'a>, y: Float<'a>) -> Int<'a> {
    match (x.sign(), y.sign()) {
        _ if x.value == y.value => x.with(0),
        (a, b) if a.constant().is_some() || b.constant().is_some() => a ^ b,
        _ => (x.bits() ^ y.bits()) & SIGN,
    }
}

fn signed<'a>(number: Float<'a>, sign: Int<'a>) -> Float<'a> {
    if sign.constant() == Some(0) { number } else { (number.bits() | sign).reinterpret() }
}
