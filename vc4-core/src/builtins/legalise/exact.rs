//! Float quotients and roots that are exact to the last bit, rounded toward zero.
//!
//! The SFU and one Newton step come within a few units. The remainder of that estimate is small,
//! so its low 32 bits, which `mul24` gives, are all of it, and they settle the last units.

use crate::builtins::emit::{BIAS, EXPONENT, Float, Int, MANTISSA, MANTISSA_BITS, SIGN, two_to};
use crate::ir::ScalarOp::FDiv;

pub fn quotient<'a>(x: Float<'a>, y: Float<'a>) -> Float<'a> {
    if let Some(divisor) = y.constant().filter(|&bits| bits as i32 & MANTISSA == 0) {
        let reciprocal = f32::from_bits(divisor).recip();
        if reciprocal.is_normal() {
            return x * reciprocal;
        }
    }
    let y = if y.bounds.may_flush() { y.flushed() } else { y };
    let parts = Quotient::of(x, y);
    let unit = (x.bits() ^ y.bits()) & SIGN | two_to(-25).to_bits() as i32;
    parts.scaled(parts.units.float() * unit.reinterpret())
}

/// The division of two floats' mantissas.
pub struct Quotient<'a> {
    /// The quotient in units of 2^-24, rounded down, and the remainder.
    pub units: Int<'a>,
    pub left: Int<'a>,
    pub divisor: Int<'a>,
    /// The dividend's power of two, and twice the reciprocal of the divisor's.
    powers: [Int<'a>; 2],
}

impl<'a> Quotient<'a> {
    pub fn of(x: Float<'a>, y: Float<'a>) -> Self {
        let divisor = y.mantissa();
        let reciprocal = if y.is_known() {
            y.with(1.0).binary(FDiv, divisor.float())
        } else {
            divisor.float().low_reciprocal(two_to(-22))
        };
        // The quotient in units of 2^-23 and then of 2^-24, never too large.
        let dividend = (x.bits() & MANTISSA | two_to(46).to_bits() as i32).reinterpret();
        let first = (dividend * reciprocal).integer();
        let left = (x.bits() << 24) - (first.mul24(divisor) << 1);
        let second = (left.float() * reciprocal).integer();
        let units = first + first + second;
        let left = left - second.mul24(divisor);
        let is_short = divisor.le(left);
        Self {
            units: units.unless(is_short, units + 1),
            left: left.unless(is_short, left - divisor),
            divisor,
            // Zeros and infinities are their own powers, and flipping an exponent's bits inverts it.
            powers: [x.bits() & EXPONENT, y.bits() & EXPONENT ^ EXPONENT],
        }
    }

    /// The floats' quotient, from half that of their mantissas.
    pub fn scaled(&self, half: Float<'a>) -> Float<'a> {
        // Multiplying by the larger power first overflows and underflows only if the result does.
        let [power, inverse] = self.powers;
        half * power.max(inverse).reinterpret() * power.min(inverse).reinterpret()
    }
}

pub fn root(x: Float) -> Float {
    let parts = Root::of(x);
    let root = parts.scaled(parts.units);
    let root =
        root.unless(x.below(f32::MIN_POSITIVE), 0.0).unless(x.above(f32::MAX), f32::INFINITY);
    root.unless(x.below(0.0), f32::NAN)
}

/// The root of a positive normal float that is scaled to between 2^46 and 2^48.
pub struct Root<'a> {
    /// The root rounded down, a 24-bit integer.
    pub units: Int<'a>,
    /// The low word of the scaled float.
    pub square: Int<'a>,
    even_exponent: Int<'a>,
}

impl<'a> Root<'a> {
    pub fn of(x: Float<'a>) -> Self {
        let even_exponent = (x.bits() - (BIAS << MANTISSA_BITS)) & !0xff_ffff;
        let square = (x.bits() - even_exponent + (46 << MANTISSA_BITS)).reinterpret();
        let inverse = square.sfu_rsqrt();
        let rough = square * inverse;
        let estimate = (rough + (square - rough * rough) * (inverse * 0.5)).integer();
        let square = (square * two_to(-23)).integer() << 23;
        let left = square - estimate.mul24(estimate);
        let units = estimate + left.sign_mask() - (estimate + estimate - left).sign_mask();
        Self { units, square, even_exponent }
    }

    /// The float's root, from the scaled one's.
    pub fn scaled(&self, units: Int<'a>) -> Float<'a> {
        units.float().stepped(self.even_exponent.sshr(1) - (23 << MANTISSA_BITS))
    }
}
