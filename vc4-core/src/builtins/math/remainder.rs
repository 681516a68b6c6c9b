//! Exact remainders, by long division of the mantissas.

use super::nan_where;
use crate::builtins::emit::{Bool, EXPONENT, Float, Int, SIGN, two_to};

/// The bits of the quotient that a step takes: few enough for its estimate to be short by at most 1.
const STEP_BITS: i32 = 18;

/// `|x|` over `|y|`. What is left and the divisor are to be multiplied by `scale`: until then, neither
/// is so small as to be flushed.
struct ScaledRemainder<'a> {
    left: Float<'a>,
    divisor: Float<'a>,
    scale: Float<'a>,
    /// Only its low bits.
    quotient: Int<'a>,
}

pub fn fmod<'a>(x: Float<'a>, y: Float<'a>) -> Float<'a> {
    let ScaledRemainder { left, scale, .. } = divide_sizes(x, y);
    nan_where((left * scale).flipped_by(x.sign()), is_invalid(x, y))
}

/// The remainder from the nearest quotient, and that quotient's sign and last seven bits.
pub fn remquo<'a>(x: Float<'a>, y: Float<'a>) -> (Float<'a>, Int<'a>) {
    let ScaledRemainder { left, divisor, scale, quotient } = divide_sizes(x, y);
    // For an odd quotient a tie rounds up too.
    let rounds_up = (divisor.bits() - (quotient & 1)).lt((left + left).bits());
    let size = left.unless(rounds_up, divisor - left) * scale;
    let remainder = size.flipped_by(x.sign() ^ rounds_up.select(SIGN, 0));
    let quotient = (quotient.unless(rounds_up, quotient + 1) & 0x7f)
        .negated_by((x.bits() ^ y.bits()).sign_mask());
    (nan_where(remainder, is_invalid(x, y)), quotient.unless(is_invalid(x, y), 0))
}

fn is_invalid<'a>(x: Float<'a>, y: Float<'a>) -> Bool<'a> {
    x.is_special() | y.is_zero() | y.is_nan()
}

fn divide_sizes<'a>(x: Float<'a>, y: Float<'a>) -> ScaledRemainder<'a> {
    let divisor = y.mantissa();
    let reciprocal = divisor.float().low_reciprocal(two_to(-22));
    let step = |[left, quotient, distance]: [Int<'a>; 3]| {
        let bits = distance.min(STEP_BITS);
        let digit = (left.float() * reciprocal.stepped(bits << 23)).integer();
        let (left, quotient) = ((left << bits) - digit.mul24(divisor), (quotient << bits) + digit);
        let is_short = divisor.le(left);
        [
            left.unless(is_short, left - divisor),
            quotient.unless(is_short, quotient + 1),
            distance - bits,
        ]
    };
    let distance = x.exponent_field() - y.exponent_field();
    let first = step([x.mantissa(), x.with(0), distance.max(0)]);
    let [left, quotient, _] = x.emitter.rarely(first[2].ne(0), first, || {
        x.emitter.repeat(first, |state| {
            let next = step(state);
            (next, next[2].ne(0))
        })
    });
    let is_smaller = distance.lt(0);
    ScaledRemainder {
        left: (left.float() * two_to(-23)).unless(is_smaller, x.abs()),
        divisor: (divisor.float() * two_to(-23)).unless(is_smaller, y.abs()),
        scale: (y.bits() & EXPONENT).reinterpret().unless(is_smaller, 1.0),
        quotient: quotient.unless(is_smaller, 0),
    }
}
