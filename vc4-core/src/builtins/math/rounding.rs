//! Rounding to whole numbers, by adding and taking away a number whose last bit is worth 1.

use crate::builtins::emit::{Bool, Float, two_to};

/// From here on every float is whole.
const WHOLE: f32 = two_to(23);

pub fn floor(x: Float) -> Float {
    let shifter = x.below(0.0).select(2.0 * WHOLE, WHOLE);
    let rounded = (x + shifter) - shifter;
    // Only -0 needs its sign back.
    if x.bounds.may_flush() { finish(x, rounded) } else { rounded.unless(is_whole(x), x) }
}

pub fn ceil(x: Float) -> Float {
    let shifter = x.above(f32::MIN_POSITIVE.next_down()).select(2.0 * WHOLE, WHOLE);
    finish(x, (x - shifter) + shifter)
}

pub fn trunc(x: Float) -> Float {
    finish(x, (x.abs() + WHOLE) - WHOLE)
}

pub fn round(x: Float) -> Float {
    finish(x, ((x.abs() + 0.5) + WHOLE) - WHOLE)
}

pub fn rint(x: Float) -> Float {
    let shifted = (x.abs() + 0.5) + WHOLE;
    let is_tie = ((shifted - WHOLE) - x.abs()).at_least(0.5);
    finish(x, shifted.unless(is_tie, (shifted.bits() & !1).reinterpret()) - WHOLE)
}

fn is_whole(x: Float) -> Bool {
    x.abs().at_least(WHOLE)
}

/// Gives `rounded`, which is not negative unless `x` is, the sign of `x`.
fn finish<'a>(x: Float<'a>, rounded: Float<'a>) -> Float<'a> {
    (rounded.bits() | x.sign()).reinterpret().unless(is_whole(x), x)
}

pub fn fract(x: Float) -> Float {
    let whole = floor(x);
    let fraction = x - whole;
    if x.emitter.is_relaxed {
        return fraction;
    }
    // Only a sum of 1 and a small negative number is inexact. It is rounded to the nearest float.
    let lost = x - (fraction + whole);
    let nearest = fraction.stepped(lost.above(two_to(-25)).select(1, 0)).min(1f32.next_down());
    nearest.unless(x.is_special(), 0.0).or_nan(x)
}

pub fn modf(x: Float) -> Float {
    let size = x.abs().min(WHOLE);
    (size - ((size + WHOLE) - WHOLE)).flipped_by(x.sign()).or_nan(x)
}
