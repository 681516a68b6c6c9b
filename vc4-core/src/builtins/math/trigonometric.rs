//! Sines, cosines and tangents.
//!
//! An angle is reduced by Cody and Waite's method: a multiple of pi is taken away in parts short
//! enough for their products to be exact. A large one takes Payne and Hanek's, out of the way.

use std::f64::consts::PI;

use super::algebraic::reciprocal;
use super::coefficients::{SIN, TAN};
use super::wide::{Wide, product, shortened};
use super::{SmallInteger, nan_where, polynomial};
use crate::builtins::emit::{BIAS, Float, Int, SIGN, two_to};
use crate::builtins::long::Long;

/// They add up to pi. The first three have at most 13 bits.
const PI_PARTS: [f32; 4] =
    [6434.0 * two_to(-11), -75.0 * two_to(-23), 2184.0 * two_to(-36), 5.126_688e-12];
/// Up to here, an angle has at most 11 bits of quarter turns.
const MODERATE: f32 = 3200.0;
/// The bits of 1 / pi, after a word of zeros for those before the point.
const INVERSE_PI: [u32; 7] =
    [0, 0x517c_c1b7, 0x2722_0a94, 0xfe13_abe8, 0xfa9a_6ee0, 0x6db1_4acc, 0x9e21_c820];
/// Pi times 2^29.
const FIXED_PI: i32 = 0x6487_ed51;

/// Which multiples of pi are taken away.
#[derive(Clone, Copy, PartialEq)]
enum Multiples {
    Whole,
    /// These leave a cosine as a sine.
    OddHalves,
    Halves,
}

/// What is left of an angle, and the sign bit if an odd number of steps was taken away.
struct Reduced<'a> {
    angle: Wide<'a>,
    parity: Int<'a>,
}

pub fn sin(x: Float) -> Float {
    let Reduced { angle, parity } = reduce(x, Multiples::Whole);
    sine(angle.high, Some(angle.low)).flipped_by(parity)
}

pub fn cos(x: Float) -> Float {
    let Reduced { angle, parity } = reduce(x, Multiples::OddHalves);
    sine(angle.high, Some(angle.low)).flipped_by(parity)
}

pub fn tan(x: Float) -> Float {
    let Reduced { angle, parity } = reduce(x, Multiples::Halves);
    nan_where(tangent(angle, parity), x.is_special())
}

pub fn sinpi(x: Float) -> Float {
    let (fraction, parity) = half_turns(x);
    let size = sine(fraction.min(1.0 - fraction) * PI as f32, None);
    let sign = parity.unless(size.is_zero(), 0) ^ x.sign();
    nan_where(size.flipped_by(sign), x.is_special())
}

pub fn cospi(x: Float) -> Float {
    let (fraction, parity) = half_turns(x);
    nan_where(sine((0.5 - fraction).flipped_by(parity) * PI as f32, None), x.is_special())
}

pub fn tanpi(x: Float) -> Float {
    let (fraction, parity) = half_turns(x);
    let n = SmallInteger::nearest(fraction + fraction);
    let left = fraction - n.float * 0.5;
    let result = tangent(product(left, PI), n.parity());
    // Zeros and poles take their sign from the whole part.
    let exact = n.parity().eq(0).select(0.0, f32::INFINITY).flipped_by(parity);
    nan_where(result.unless(left.is_zero(), exact).flipped_by(x.sign()), x.is_special())
}

/// The fraction of `|x|`, and the sign bit if its whole part is odd.
fn half_turns(x: Float) -> (Float, Int) {
    let size = x.abs().min(two_to(24));
    let whole = size.integer();
    (size - whole.float(), whole << 31)
}

/// For an angle of up to a quarter turn. `rest` is added as if the slope were 1, so it must be tiny.
fn sine<'a>(angle: Float<'a>, rest: Option<Float<'a>>) -> Float<'a> {
    let square = angle * angle;
    let tail = polynomial(square, &SIN) * (square * angle);
    (angle + rest.map_or(tail, |rest| tail + rest)).clamp(-1.0, 1.0)
}

/// For an angle of up to an eighth of a turn, plus a quarter turn if `parity` is set.
fn tangent<'a>(Wide { high, low }: Wide<'a>, parity: Int<'a>) -> Float<'a> {
    let square = high * high;
    let tail = polynomial(square, &TAN) * (square * high) + (low * square + low);
    let tangent = high + tail;
    // -1 / tangent, corrected by a remainder that short factors make exact.
    let (short, inverse) = (shortened(tangent), reciprocal(tangent));
    let estimate = shortened(inverse);
    let excess = (estimate * short - 1.0) + estimate * ((high - short) + tail);
    tangent.unless(parity.ne(0), excess * inverse - estimate)
}

fn reduce(x: Float, multiples: Multiples) -> Reduced {
    let step = if multiples == Multiples::Halves { 0.5 } else { 1.0 };
    let steps = x * (1.0 / (PI * f64::from(step))) as f32;
    let (n, count) = if multiples == Multiples::OddHalves {
        let n = SmallInteger::floor(steps + 1.0);
        (n, n.float - 0.5)
    } else {
        let n = SmallInteger::nearest(steps);
        (n, n.float)
    };
    let [first, second, third, fourth] = PI_PARTS.map(|part| count * (part * -step));
    let exact = (x + first) + second;
    let high = exact + third;
    // A tangent is steep enough to show what the last sum rounded off.
    let low =
        if multiples == Multiples::Halves { ((exact - high) + third) + fourth } else { fourth };

    let usual = [high, low, n.parity().reinterpret()];
    let [high, low, parity] = x.emitter.rarely(x.abs().above(MODERATE), usual, || {
        let Reduced { angle, parity } = reduce_large(x, multiples);
        // A sine is clamped to 1, whose bits these turn into a NaN's.
        let parity = parity.unless(x.is_special(), (f32::NAN.to_bits() ^ 1f32.to_bits()) as i32);
        [angle.high, angle.low.unless(x.is_special(), f32::INFINITY), parity.reinterpret()]
    });
    Reduced { angle: Wide { high, low }, parity: parity.bits() }
}

/// Multiplies the mantissa by just those 96 bits of 1 / pi that decide the last whole step and the
/// 63 bits after it.
fn reduce_large(x: Float, multiples: Multiples) -> Reduced {
    let in_quarters = i32::from(multiples == Multiples::Halves);
    // The mantissa's unit is 2^(field - BIAS - 23), and the table's first bit is worth 2^31.
    let start = x.exponent_field() - (BIAS + 23 - 31 - in_quarters);
    let start = start.clamp(0, 32 * 5 - 1);
    let words = [0, 1, 2, 3].map(|offset| {
        let word = |index: usize| INVERSE_PI.get(index + offset).map_or(0, |&bits| bits as i32);
        (1..5).fold(x.with(word(0)), |chosen, k| chosen.unless((start >> 5).eq(k as i32), word(k)))
    });
    let [top, middle, bottom] =
        [0, 1, 2].map(|k| Long { high: words[k], low: words[k + 1] }.shifted_left(start & 31).high);
    let mantissa = x.mantissa();
    let steps = Long::product(mantissa, middle)
        + Long { low: mantissa.umulhi(bottom), high: mantissa * top };

    // In the upper word, bit 31 is one step. Round to the nearest, and keep a signed fraction.
    const HALF: i32 = 1 << 30;
    let upper = if multiples == Multiples::OddHalves { steps.high + HALF } else { steps.high };
    let fraction = Long { low: steps.low, high: (upper << 1).sshr(1) };
    let size = fraction.negated_by(fraction.sign_mask());
    // No float is within 2^-31 steps of a multiple, so the upper word has a bit, or nearly.
    let zeros = size.high.leading_zeros();
    let fixed = size.shifted_left(zeros).high.umulhi(x.with(FIXED_PI));
    let mut sign = fraction.high & SIGN;
    if multiples != Multiples::OddHalves {
        sign = sign ^ x.sign();
    }
    let unit = ((-28 - in_quarters) - zeros).power_of_two().flipped_by(sign);
    let high = fixed.float();
    let low = if in_quarters == 1 { (fixed - high.integer()).float() * unit } else { x.with(0.0) };
    let angle = Wide { high: high * unit, low };
    Reduced { angle, parity: (upper + HALF) & SIGN }
}
