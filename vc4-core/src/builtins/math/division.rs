//! OpenCL's `/`. A quotient that a float can hold is exact, and any other is within three units in
//! the last place. That takes half the operations of rounding every quotient correctly.

use crate::builtins::emit::{EXPONENT, Float, HIDDEN_BIT, MANTISSA, two_to};
use crate::ir::ScalarOp::FDiv;

/// Like the other operators, it takes NaN for infinity and gives no NaN.
pub fn divide<'a>(x: Float<'a>, y: Float<'a>) -> Float<'a> {
    match (y.is_known(), x.emitter.is_relaxed) {
        (true, _) if x.is_known() => x.binary(FDiv, y),
        (true, true) => x * reciprocal_rounded_up(y),
        (true, false) => by_known(x, y),
        (false, true) => {
            let estimate = y.sfu_recip();
            x * (estimate * (2.0 - y * estimate))
        }
        // Only a power of two divides another exactly.
        (false, false) if x.constant().is_some_and(|bits| bits as i32 & MANTISSA == 0) => {
            times_reciprocal(x, y)
        }
        (false, false) => by_unknown(x, y),
    }
}

/// A shorter form for the library's own use, which may miss an exact quotient like any other.
pub fn divide_approximately<'a>(x: Float<'a>, y: Float<'a>) -> Float<'a> {
    if y.is_known() || x.emitter.is_relaxed { divide(x, y) } else { times_reciprocal(x, y) }
}

/// A product is rounded down, so with this most whole quotients come out whole.
fn reciprocal_rounded_up(y: Float) -> Float {
    let is_exact = (y.bits() & MANTISSA).eq(0) | y.is_zero() | y.is_special();
    y.with(1.0).binary::<f32>(FDiv, y).stepped(is_exact.select(0, 1))
}

/// Two products, or one for most constants. The CPU computes the factors.
///
/// One of the two floats beside `1 / y` is within 2^-24 of it, relatively. If that is the upper one,
/// the product rounds down to an exact quotient. If it is the lower, the product is one float short,
/// and the second factor steps it up.
fn by_known<'a>(x: Float<'a>, y: Float<'a>) -> Float<'a> {
    let y = y.flushed();
    // It keeps the reciprocal and the first product from underflowing, and cannot make them overflow.
    let scale = power_below(y).clamp(1.0, 4.0);
    let lower: Float = scale.binary(FDiv, y);
    // The mantissas' product is just below a power of two, so its low word says by how much.
    let shortfall = 0 - lower.mantissa().mul24(y.mantissa());
    let (is_inexact, upper_is_close) = (shortfall.ne(0), (y.mantissa() - shortfall).le(HIDDEN_BIT));
    let first = lower.stepped((is_inexact & upper_is_close).select(1, 0));
    let falls_short = is_inexact & !upper_is_close;
    let second = falls_short.select(1f32.next_up(), 1.0).binary(FDiv, scale);
    let needs_both = falls_short | (first * second).is_zero();
    x * needs_both.select(first, first * second) * needs_both.select(second, 1.0)
}

/// Divides numbers of moderate size, so that no step underflows, and scales the quotient back.
fn by_unknown<'a>(x: Float<'a>, y: Float<'a>) -> Float<'a> {
    let shrink = shrinking_factor(y);
    let divisor = y * shrink;
    let estimate = divisor.sfu_recip();
    // Newton's step, aimed high: never below the reciprocal, and within 2^-20 of it.
    let inverse = estimate * ((2.0 + two_to(-22)) - divisor * estimate);
    long_division(x.rescaled(1.0), divisor, inverse) * (power_below(x) * shrink)
}

fn times_reciprocal<'a>(x: Float<'a>, y: Float<'a>) -> Float<'a> {
    let shrink = shrinking_factor(y);
    let divisor = y * shrink;
    let estimate = divisor.sfu_recip();
    // The constant offsets what Newton's step and the roundings lose, so that the reciprocal of a
    // power of two is exact.
    (estimate * ((1.0 - divisor * estimate) + two_to(-25)) + estimate) * (x * shrink)
}

/// A power of two that brings a divisor down far enough for its reciprocal to be refined.
fn shrinking_factor(y: Float) -> Float {
    if y.bounds.within(-two_to(64), two_to(64)) {
        return y.with(1.0);
    }
    // Flipping an exponent's bits inverts it, which takes `y` to between 2 and 4.
    (y.bits() & EXPONENT ^ EXPONENT).reinterpret().min(1.0)
}

/// Finds the quotient as two digits. Each is estimated a little high, and then cut short.
///
/// An exact quotient and its divisor have at most 25 significant bits between them. So either the
/// first digit is the whole quotient, or the divisor is so short that their product is exact. The
/// remainder is then exact too, and the second digit has room for all that is left.
fn long_division<'a>(x: Float<'a>, y: Float<'a>, inverse: Float<'a>) -> Float<'a> {
    let leading_bits = |number: Float<'a>, count: u32| {
        (number.bits() & -1 << (f32::MANTISSA_DIGITS - count)).reinterpret()
    };
    let first = leading_bits(x * inverse, 16);
    let second = leading_bits((x - first * y) * inverse, 16);
    // If both are infinite, the sum takes the sign of its second operand.
    second + first
}

/// The greatest power of two that is not above `|x|`. Zeros and infinities are their own.
fn power_below(x: Float) -> Float {
    (x.bits() & EXPONENT).reinterpret()
}
