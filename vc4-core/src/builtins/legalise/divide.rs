//! Integer division, by floats.
//!
//! Products round toward zero, so a small dividend times a reciprocal that was rounded *up*
//! truncates to the exact quotient. A large dividend is first brought down by an underestimate.
//! The reciprocal of a constant or launch value comes from the CPU. A remainder that nobody uses
//! is dead code, and a quotient and remainder of the same operands share all their steps.

use super::multiply::{self, sign_extend_24};
use crate::builtins::emit::{Float, Int, two_to};
use crate::ir::ScalarOp::{FDiv, UToFUp};

pub struct Division<'a> {
    pub quotient: Int<'a>,
    pub remainder: Int<'a>,
}

/// Below this, a dividend times a reciprocal that is one float too large stays short of the next
/// integer.
const EXACT_DIVIDEND: u32 = 1 << 23;
/// With a divisor below this, what an underestimate leaves is such a dividend.
const SMALL_DIVISOR: u32 = 1 << 22;
/// An underestimate is short by less than 2^-19, so up to here it is short by at most one.
const ESTIMATED_QUOTIENT: u32 = 1 << 19;
/// Below this, half a unit is more than the SFU's error.
const SFU_DIVIDEND: u32 = 4000;

pub fn unsigned<'a>(a: Int<'a>, d: Int<'a>) -> Division<'a> {
    let finish = |quotient: Int<'a>| Division { quotient, remainder: a - quotient.mul24(d) };
    let greatest = a.range.umax;
    let is_narrow = d.range.is_non_negative();
    if let Some(divisor) = d.constant().filter(|&divisor| divisor != 0) {
        if divisor.is_power_of_two() {
            return Division { quotient: a >> divisor.ilog2() as i32, remainder: a & (d - 1) };
        } else if divisor > greatest / 2 {
            let fits = d.ule(a);
            return Division { quotient: fits.select(1, 0), remainder: a.unless(fits, a - d) };
        } else if let Some((factor, shift)) = magic(greatest, divisor) {
            return finish(a.mul24(factor) >> shift);
        }
    }
    if d.is_known() && greatest < EXACT_DIVIDEND {
        finish((a.float() * exact_reciprocal(d.unary(UToFUp)).stepped(1)).integer())
    } else if d.is_known() && d.range.umax < SMALL_DIVISOR {
        let reciprocal = exact_reciprocal(d.float());
        // Halving loses at most one, and keeps the estimate of a quotient by 1 a signed number.
        let first = match a.range.is_non_negative() {
            true => (a.float() * reciprocal).integer(),
            false if d.range.umin >= 2 => ((a >> 1).float() * (reciprocal * 2.0)).integer(),
            false => ((a >> 1).float() * reciprocal).integer() << 1,
        };
        let first = first.between(0, (greatest / d.range.umin.max(1)).into());
        let left = a - first.mul24(d);
        let left = if first.range.fits_mul24() { left } else { left & 0xff_ffff };
        let second = (left.float() * reciprocal.stepped(1)).integer();
        Division { quotient: first + second, remainder: left - second.mul24(d) }
    } else if is_narrow && greatest < SFU_DIVIDEND {
        finish(((a.float() + 0.5) * d.float().sfu_recip()).integer())
    } else if is_narrow && greatest < ESTIMATED_QUOTIENT {
        finish(((a.float() + 0.5) * low_reciprocal(d)).integer())
    } else {
        general(a, d)
    }
}

/// Estimates the quotient in steps of 256, which one `mul24` can multiply by any divisor, then
/// what is left, and then corrects that by one.
fn general<'a>(a: Int<'a>, d: Int<'a>) -> Division<'a> {
    let reciprocal = low_reciprocal(d);
    let (mut first, mut left) = (a.with(0), a);
    if a.range.umax / d.range.umin.max(1) > ESTIMATED_QUOTIENT {
        let dividend = if a.range.is_non_negative() { a } else { a >> 1 };
        let scale = if a.range.is_non_negative() { two_to(-8) } else { two_to(-7) };
        let steps = (dividend.float() * (reciprocal * scale)).integer();
        let greatest = (u64::from(d.range.umax) * 258 + (1 << 14)).min(a.range.umax.into());
        (first, left) = (steps << 8, (a - (steps.mul24(d) << 8)).between(0, greatest as i64));
    }
    let second = (approximate(left) * reciprocal).integer().between(0, ESTIMATED_QUOTIENT.into());
    let (quotient, left) = (first + second, left - multiply::low(second, d));
    let is_short = d.ule(left);
    Division {
        quotient: quotient.unless(is_short, quotient + 1),
        remainder: left.unless(is_short, left - d),
    }
}

pub fn signed<'a>(a: Int<'a>, d: Int<'a>) -> Division<'a> {
    let (size, magnitude) = (a.unsigned_abs(), d.unsigned_abs());
    let with_divisor_sign = |quotient: Int<'a>| match d.range.max < 0 {
        true => 0 - quotient,
        false => quotient.negated_by(d.sign_mask()),
    };
    if a.range.is_non_negative() {
        let Division { quotient, remainder } = unsigned(a, magnitude);
        return Division { quotient: with_divisor_sign(quotient), remainder };
    }
    if let Some(power) = magnitude.constant().filter(|power| power.is_power_of_two()) {
        let rounded = a + (a.sign_mask() & (magnitude - 1));
        let quotient = with_divisor_sign(rounded.sshr(power.ilog2() as i32));
        return Division { quotient, remainder: a - (rounded & (0 - magnitude)) };
    }
    let is_small = size.range.umax < EXACT_DIVIDEND;
    if d.is_known() && (is_small || magnitude.range.umax < SMALL_DIVISOR) {
        let reciprocal = exact_reciprocal(d.float());
        let (mut first, mut left) = (a.with(0), a);
        if !is_small {
            // One float less keeps the least integer over -1 within `ftos`'s range.
            first = (a.float() * reciprocal.stepped(-1)).integer();
            left = sign_extend_24(a - first.mul24(d));
        }
        let second = (left.float() * reciprocal.stepped(1)).integer();
        return Division {
            quotient: first + second,
            remainder: left - sign_extend_24(second.mul24(d)),
        };
    }
    let Division { quotient, remainder } = unsigned(size, magnitude);
    let sign = if d.range.is_non_negative() { a.sign_mask() } else { (a ^ d).sign_mask() };
    Division { quotient: quotient.negated_by(sign), remainder: remainder.negated_by(a.sign_mask()) }
}

/// A factor and shift that divide every number up to `greatest` with one `mul24`.
fn magic(greatest: u32, divisor: u32) -> Option<(i32, i32)> {
    let (greatest, divisor) = (u64::from(greatest), u64::from(divisor));
    (0..32).find_map(|shift| {
        let factor = (1u64 << shift).div_ceil(divisor);
        let fits = greatest.max(factor) < 1 << 24 && greatest * factor < 1 << 32;
        let excess = factor * divisor - (1 << shift);
        (fits && greatest * excess < 1 << shift).then_some((factor as i32, shift))
    })
}

/// Rounded toward zero, by the CPU.
fn exact_reciprocal(known: Float) -> Float {
    known.with(1.0).binary(FDiv, known)
}

/// A little less than the reciprocal: enough to outweigh every rounding that could raise a quotient.
fn low_reciprocal(d: Int) -> Float {
    if d.is_known() {
        return exact_reciprocal(d.unary(UToFUp)).stepped(-4);
    }
    approximate(d).low_reciprocal(two_to(-21))
}

/// An unsigned number, within 2^-23.
fn approximate(x: Int) -> Float {
    if x.range.is_non_negative() {
        x.float()
    } else if x.range.umax == 1 << 31 {
        x.float().abs()
    } else {
        x.float() + (x.sign_mask() & two_to(32).to_bits() as i32).reinterpret()
    }
}
