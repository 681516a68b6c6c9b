//! The forms of functions that give the true result wherever a float can hold it.
//!
//! Most compute a few more bits than a float has, and round to the nearest.

use std::f64::consts::LOG10_2;

use super::algebraic::{self, root, with_scaled_sides};
use super::logarithm::log2_wide;
use super::wide::Wide;
use super::{nan_where, power, rounding};
use crate::builtins::emit::{Float, Int, SIGN};
use crate::ir::ScalarOp::{FDivNearest, FMulNearest, FSqrtNearest};

/// Unless the base is a power of two, for which `pow` is exact already, a power that a float can hold
/// is a whole power of a square, fourth or eighth root: 3^16 has too many bits.
const MAX_ROOT: f32 = 8.0;
const MAX_POWER: f32 = 15.0;
/// More floats than `pow` is ever off by.
const POW_ERROR: i32 = 6;

/// As the CPU's `1.0 / x.sqrt()`.
pub fn rsqrt(x: Float) -> Float {
    x.with(1.0).binary(FDivNearest, x.unary::<f32>(FSqrtNearest))
}

pub fn log2(x: Float) -> Float {
    logarithm(x, log2_wide(x))
}

pub fn log10(x: Float) -> Float {
    logarithm(x, log2_wide(x).times(Wide::constant(x, LOG10_2)))
}

fn logarithm<'a>(x: Float<'a>, usual: Wide<'a>) -> Float<'a> {
    let result = nearest(usual).unless(x.below(f32::MIN_POSITIVE), f32::NEG_INFINITY);
    nan_where(result.unless(x.above(f32::MAX), x), x.below(0.0))
}

/// For a number of moderate size whose `low` is the smaller part. A tie goes away from zero.
fn nearest(number: Wide) -> Float {
    let truncated = number.value();
    let lost = (number.high - truncated) + number.low;
    truncated + (lost + lost)
}

/// A root whose cube is a float has at most 8 bits, so the QPU cubes it exactly.
pub fn cbrt(x: Float) -> Float {
    let estimate = algebraic::cbrt(x);
    let short = ((estimate.bits() + 0x8000) & !0xffff).reinterpret();
    estimate.unless((short * short * short).bits().eq(x.bits()), short)
}

/// A Newton step, with the squares in two floats.
pub fn hypot<'a>(x: Float<'a>, y: Float<'a>) -> Float<'a> {
    with_scaled_sides(x, y, |a, b| {
        let estimate = root(a * a + b * b);
        let sides = [a.abs().max(b.abs()), a.abs().min(b.abs()), estimate];
        let [long, short, found] = sides.map(Wide::exactly).map(|side| side.times(side));
        let excess = ((long.high - found.high) + short.high) + ((long.low - found.low) + short.low);
        nearest(Wide { high: estimate, low: excess * (estimate.sfu_recip() * 0.5) })
    })
}

/// By repeated squaring, as Rust's `powi` does it.
pub fn pown<'a>(x: Float<'a>, n: Int<'a>) -> Float<'a> {
    // 2^127 is a float, though its reciprocal would be flushed.
    let is_half = (x.bits() & !SIGN).eq(0.5f32.to_bits() as i32);
    let is_negative = n.lt(0);
    let power = whole_power(x.unless(is_half & is_negative, x * 4.0), n.unsigned_abs());
    power.unless(is_negative & !is_half, x.with(1.0).binary::<f32>(FDivNearest, power))
}

/// Where the true power may be a float it is also found by roots and products, which are exact if it is.
pub fn pow<'a>(x: Float<'a>, y: Float<'a>) -> Float<'a> {
    match y.constant().map(f32::from_bits) {
        Some(-1.0) => return x.with(1.0).binary(FDivNearest, x),
        Some(count) if (0.0..=MAX_ROOT).contains(&count) && count.fract() == 0.0 => {
            return whole_power(x, x.with(count as i32));
        }
        _ => {}
    }
    let usual = power::pow(x, y);
    let steps = y.clamp(0.0, MAX_POWER + 1.0) * MAX_ROOT;
    let is_fraction = rounding::trunc(steps).below(steps);
    let may_be_exact = y.above(0.0) & !y.above(MAX_POWER) & !is_fraction;
    let [result] = x.emitter.rarely(may_be_exact, [usual], || {
        let (mut base, mut count) = (x.abs(), steps.integer());
        for bit in [1, 2, 4] {
            let is_root = (steps.integer() & (2 * bit - 1)).ne(0);
            [base] = x.emitter.rarely(is_root, [base], || [base.unary(FSqrtNearest)]);
            count = count.unless(!is_root, count >> 1);
        }
        let found = whole_power(base, count);
        // The errors of an inexact root or product would grow.
        let [a, b] = [found, usual.abs()].map(|size| size.max(f32::MIN_POSITIVE).bits());
        let is_close = (a - b + POW_ERROR).ule(2 * POW_ERROR) & count.le(MAX_POWER as i32);
        [usual.unless(is_close, found.flipped_by(usual.sign()))]
    });
    result
}

/// `count` is unsigned.
fn whole_power<'a>(x: Float<'a>, count: Int<'a>) -> Float<'a> {
    let times = |a: Float<'a>, b: Float<'a>| a.binary::<f32>(FMulNearest, b);
    if let Some(count) = count.constant() {
        let squares = std::iter::successors(Some(x), |&square| Some(times(square, square)));
        let bits = (0..u32::BITS - count.leading_zeros()).zip(squares);
        let factors = bits.filter(|(bit, _)| count >> bit & 1 == 1).map(|(_, square)| square);
        return factors.reduce(times).unwrap_or(x.with(1.0));
    }
    let first = [x.with(1.0).bits(), x.bits(), count];
    let [power, ..] = x.emitter.repeat(first, |[power, square, count]| {
        let (power, square) = (power.reinterpret(), square.reinterpret());
        let power = power.unless((count & 1).ne(0), times(power, square));
        ([power.bits(), times(square, square).bits(), count >> 1], (count >> 1).ne(0))
    });
    power.reinterpret()
}
