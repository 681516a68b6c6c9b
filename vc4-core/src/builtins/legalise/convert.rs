//! Conversions, from the QPU's two: both are signed, and round toward zero.

use crate::builtins::emit::{Float, Int, two_to};
use crate::ir::ScalarOp::{self, *};

/// Every integer up to this is a float.
const EXACT: i64 = 1 << 24;

pub fn from_signed(rounding: ScalarOp, x: Int) -> Float {
    let truncated = x.float();
    if x.range.within(-EXACT, EXACT) || matches!(rounding, SToFTowardZero | UToFTowardZero) {
        return truncated;
    }
    let kept = truncated.integer();
    match rounding {
        SToFUp | UToFUp => truncated.stepped((kept - x) >> 31),
        SToFDown => truncated.stepped((x - kept) >> 31),
        UToFDown => truncated,
        // Adding twice what was lost reaches the next float from halfway on. For an even float
        // the factor is just under 2, so that a tie stays.
        _ => {
            let factor = (truncated.bits() & 1) + 2f32.next_down().to_bits() as i32;
            truncated + (x - kept).float() * factor.reinterpret()
        }
    }
}

pub fn from_unsigned(rounding: ScalarOp, x: Int) -> Float {
    if x.range.is_non_negative() {
        return from_signed(rounding, x);
    }
    // A large number is halved. Its last bit is far below a float's, and matters only if it is set.
    let is_large = x >> 31;
    let halved = if matches!(rounding, UToFNearest | UToFUp) {
        x >> is_large | x & is_large
    } else {
        x >> is_large
    };
    from_signed(rounding, halved).stepped(is_large << 23)
}

pub fn to_signed(x: Float) -> Int {
    let integer = x.max(-two_to(31)).integer();
    integer.unless(x.at_least(two_to(31)), i32::MAX).unless(x.is_nan(), 0)
}

pub fn to_unsigned(x: Float) -> Int {
    let positive = if x.bounds.low >= 0 { x } else { x.max(0.0) };
    let wrapped = positive.unless(x.at_least(two_to(31)), x - two_to(32));
    wrapped.integer().unless(x.at_least(two_to(32)), -1).unless(x.above(f32::INFINITY), 0)
}
