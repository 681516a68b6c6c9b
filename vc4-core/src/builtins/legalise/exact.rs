//! Float quotients and roots that are exact to the last bit, rounded toward zero.
//!
//! The SFU and one Newton step come within a few units. The remainder of that estimate is small,
//! so its low 32 bits, which `mul24` gives, are all of it, and they settle the last units.

use crate::builtins::emit::{BIAS, EXPONENT, Float, MANTISSA, MANTISSA_BITS, SIGN, two_to};
use crate::ir::ScalarOp::FDiv;

pub fn quotient<'a>(x: Float<'a>, y: Float<'a>) -> Float<'a> {
    if let Some(divisor) = y.constant().filter(|&bits| bits as i32 & MANTISSA == 0) {
        let reciprocal = f32::from_bits(divisor).recip();
        if reciprocal.is_normal() {
            return x * reciprocal;
        }
    }
    let y = if y.bounds.may_flush() { y.flushed() } else { y };
    let divisor = y.mantissa();
    let reciprocal = if y.is_known() {
        y.with(1.0).binary(FDiv, divisor.float())
    } else {
        divisor.float().low_reciprocal(two_to(-22))
    };
    // The quotient of the mantissas, in units of 2^-23 and then of 2^-24, never too large.
    let dividend = (x.bits() & MANTISSA | two_to(46).to_bits() as i32).reinterpret();
    let first = (dividend * reciprocal).integer();
    let left = (x.bits() << 24) - (first.mul24(divisor) << 1);
    let second = (left.float() * reciprocal).integer();
    let units = first + first + second;
    let units = units.unless(divisor.le(left - second.mul24(divisor)), units + 1);

    // Multiplying by the larger power first overflows and underflows only if the result does.
    // Zeros and infinities are their own powers, and flipping an exponent's bits inverts it.
    let (power, inverse) = (x.bits() & EXPONENT, y.bits() & EXPONENT ^ EXPONENT);
    let unit = (x.bits() ^ y.bits()) & SIGN | two_to(-25).to_bits() as i32;
    let scaled = units.float() * unit.reinterpret();
    scaled * power.max(inverse).reinterpret() * power.min(inverse).reinterpret()
}

pub fn root(x: Float) -> Float {
    let even_exponent = (x.bits() - (BIAS << MANTISSA_BITS)) & !0xff_ffff;
    // From 2^46 to 2^48, so that the root is a 24-bit integer.
    let square = (x.bits() - even_exponent + (46 << MANTISSA_BITS)).reinterpret();
    let inverse = square.sfu_rsqrt();
    let rough = square * inverse;
    let estimate = (rough + (square - rough * rough) * (inverse * 0.5)).integer();
    let left = ((square * two_to(-23)).integer() << 23) - estimate.mul24(estimate);
    let units = estimate + left.sign_mask() - (estimate + estimate - left).sign_mask();
    let root = units.float().stepped(even_exponent.sshr(1) - (23 << MANTISSA_BITS));
    let root =
        root.unless(x.below(f32::MIN_POSITIVE), 0.0).unless(x.above(f32::MAX), f32::INFINITY);
    root.unless(x.below(0.0), f32::NAN)
}
